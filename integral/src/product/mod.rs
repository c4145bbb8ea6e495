//! Averages of products of functions of one field each.
//!
//! Fields that are parallel make one *axis*. The first of these that serves then takes the average:
//! 1. Mehler's series in Hermite coefficients, which all terms share (`series`).
//! 2. Truncated Gaussian moments, for functions that are polynomials and exponentials between their breaks (`truncated`).
//! 3. Quadrature along one axis, with the conditional average of the others as its integrand.

mod axis;
mod curve;
mod hermite;
mod orthant;
mod pair;
mod pieces;
mod profile;
mod rule;
mod series;
mod truncated;

use std::iter::repeat_n;

use indexmap::IndexMap;
use itertools::Itertools;
use macrodyn_program::{IntegralTensors, IntegrandFactor};
use macrodyn_special::VectorLevel;
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

use self::{
    axis::{Axis, Member, Members},
    curve::Curves,
    hermite::{Expansions, REACHES},
    orthant::Orthants,
    pair::Pair,
};
use crate::{Failure, Jumps, derivative, each_orbit};

/// A bound on the error of an average at the default tolerance, beside 1 and the average itself.
pub const ERROR: f64 = 1e-11;
/// Fields whose correlation is this near to ±1 are parallel but for rounding.
const PARALLEL: f64 = 2e-15;
/// The part of an average that the end of a line may have.
const TAIL: f64 = 1e-14;
/// The numbers that are kept for later terms.
const KEPT: usize = 6_000_000;
/// With two, three and four axes, closed forms cost less than a series of a higher degree.
const SHORT_SERIES: [usize; 3] = [0, 16, 48];

type Averaged<T = f64> = Result<T, Failure>;
type Cache<K, V> = IndexMap<K, V, FxBuildHasher>;

/// Functions of correlated standard Gaussians.
#[derive(Clone, Default)]
struct Term {
    axes: SmallVec<[Members; 4]>,
    /// Row by row.
    correlations: SmallVec<[f64; 16]>,
}

/// Takes the averages of the separable tensors.
pub struct Products {
    /// For each result of each tensor, the function of each factor.
    functions: Vec<Vec<Vec<usize>>>,
    curves: Curves,
    expansions: Expansions,
    axes: Cache<Members, Axis>,
    pairs: Cache<(usize, usize, u64), Pair>,
    orthants: Orthants,
    /// The numbers in `axes` and `pairs`.
    kept: usize,
    level: VectorLevel,
    /// Of a series, as a part of the functions' norms.
    tolerance: f64,
    log_tolerance: f64,
    scratch: Vec<f64>,
}

impl Term {
    fn correlation(&self, row: usize, column: usize) -> f64 {
        self.correlations[row * self.axes.len() + column]
    }

    /// The same with one axis for each set of axes whose correlations `are_parallel`.
    fn merged(self, are_parallel: impl Fn(f64) -> bool) -> Self {
        let parallel = |axis: usize| (0..axis).find(|&earlier| are_parallel(self.correlation(earlier, axis)));
        if (0..self.axes.len()).all(|axis| parallel(axis).is_none()) {
            return self;
        }
        let (mut kept, mut axes) = (SmallVec::<[usize; 4]>::new(), SmallVec::<[Members; 4]>::new());
        for (axis, members) in self.axes.iter().enumerate() {
            match kept.iter().position(|&earlier| are_parallel(self.correlation(earlier, axis))) {
                Some(place) => axes[place]
                    .extend(members.iter().map(|own| own.given(0.0, self.correlation(kept[place], axis).signum()))),
                None => {
                    kept.push(axis);
                    axes.push(members.clone());
                }
            }
        }
        axes.iter_mut().for_each(|members| members.sort_unstable_by_key(Member::bits));
        Self {
            axes,
            correlations: kept
                .iter()
                .cartesian_product(&kept)
                .map(|(&row, &column)| self.correlation(row, column))
                .collect(),
        }
    }

    /// The other axes, where one has this value.
    fn given(&self, axis: usize, value: f64) -> Self {
        let others = (0..self.axes.len()).filter(|&other| other != axis).collect_vec();
        let [along, across] =
            [|own| own, residual].map(|part: fn(f64) -> f64| move |other: usize| part(self.correlation(axis, other)));
        let partial = |(&row, &column): (&usize, &usize)| {
            (self.correlation(row, column) - along(row) * along(column)) / (across(row) * across(column))
        };
        let members = |&other: &usize| {
            self.axes[other].iter().map(|own| own.given(along(other) * value, across(other))).collect()
        };
        Self {
            axes: others.iter().map(members).collect(),
            correlations: others.iter().cartesian_product(&others).map(partial).collect(),
        }
    }
}

/// The standard deviation that a correlation leaves.
fn residual(correlation: f64) -> f64 {
    ((1.0 - correlation) * (1.0 + correlation)).abs().sqrt()
}

impl Products {
    pub fn new(tensors: &[IntegralTensors]) -> Self {
        let mut curves = Curves::default();
        let of_tensors = |own: &IntegralTensors| {
            let results = own.results.iter().filter(|_| own.integrand.is_separable()).map(|result| {
                let mut orders = &result.orders[own.integrand.fields()..];
                let function = |factor: &IntegrandFactor| {
                    let own =
                        [&[0], orders.split_off(..factor.parameters).expect("each parameter has an order")].concat();
                    curves.function(derivative(&IntegrandFactor { order: 0, ..factor.clone() }, &own, Jumps::Counted))
                };
                own.integrand.factors.iter().map(function).collect()
            });
            results.collect()
        };
        let functions = tensors.iter().map(of_tensors).collect();
        let (expansions, axes, pairs, orthants, scratch) = Default::default();
        Self {
            functions,
            curves,
            expansions,
            axes,
            pairs,
            orthants,
            kept: 0,
            level: VectorLevel::best(),
            tolerance: 0.0,
            log_tolerance: 0.0,
            scratch,
        }
    }

    fn forget(&mut self) {
        self.axes.clear();
        self.pairs.clear();
        self.orthants.clear();
        self.curves.trim();
        self.kept = 0;
    }

    /// Gives the first that failed.
    pub fn run(
        &mut self,
        level: VectorLevel,
        tolerance: f64,
        tensors: &[IntegralTensors],
        workspace: &mut [f64],
    ) -> Option<(usize, Failure)> {
        (self.level, self.curves.level) = (level, level);
        self.tolerance = (ERROR * tolerance / crate::TOLERANCE).clamp(1e-15, ERROR);
        self.log_tolerance = self.tolerance.ln();
        self.forget();
        let (mut failure, mut arguments) = (None, Vec::new());
        for (number, own) in tensors.iter().enumerate() {
            for (result, functions) in own.results.iter().zip(self.functions[number].clone()) {
                each_orbit(&own.shape, result, |at, slots| {
                    if self.kept > KEPT {
                        self.forget();
                    }
                    arguments.clear();
                    arguments.extend(own.arguments.iter().map(|argument| workspace[argument.slot(at)]));
                    let value = match arguments.iter().all(|own| own.is_finite()) {
                        true => self.component(own, &functions, &result.orders, &arguments),
                        false => Ok(f64::NAN),
                    };
                    failure = failure.or(value.err().map(|cause| (number, cause)));
                    slots.iter().for_each(|&slot| workspace[slot] = value.unwrap_or(f64::NAN));
                });
            }
        }
        failure
    }

    fn component(
        &mut self,
        IntegralTensors { integrand, .. }: &IntegralTensors,
        functions: &[usize],
        orders: &[usize],
        arguments: &[f64],
    ) -> Averaged {
        let count = functions.len();
        let (mut covariances, mut parameters) = arguments[count..].split_at(count * (count + 1) / 2);
        let (mut term, mut constant, mut rows) = (Term::default(), 1.0, SmallVec::<[(usize, &[f64], f64); 4]>::new());
        for (field, factor) in integrand.factors.iter().enumerate() {
            let row = covariances.split_off(..count - field).expect("each field has a row");
            let own = parameters.split_off(..factor.parameters).expect("each factor has its parameters");
            let (mean, scale, orders) =
                (arguments[field], row[0].max(0.0).sqrt(), [factor.order, factor.order + orders[field]]);
            let curve = self.curves.curve(functions[field], orders, own, mean.abs() + 2.0 * REACHES[0] * scale);
            if scale == 0.0 {
                constant *= self.curves.at(curve, 0, mean);
                continue;
            }
            rows.push((field, row, 1.0 / scale));
            term.axes.push([Member { curve, mean, scale }][..].into());
        }
        term.correlations.extend(repeat_n(1.0, rows.len() * rows.len()));
        for (place, &(first, row, norm)) in rows.iter().enumerate() {
            for (other, &(second, _, other_norm)) in rows.iter().enumerate().skip(place + 1) {
                let correlation = row[second - first] * norm * other_norm;
                (term.correlations[place * rows.len() + other], term.correlations[other * rows.len() + place]) =
                    (correlation, correlation);
            }
        }
        Some(constant * self.average(term)?).filter(|value| value.is_finite()).ok_or(Failure::Undefined)
    }

    fn axis(&mut self, members: &Members) -> Averaged<usize> {
        match self.axes.get_index_of(members) {
            Some(known) => Ok(known),
            None => {
                self.kept += 100;
                Ok(self.axes.insert_full(members.clone(), Axis::new(&mut self.curves, members)?).0)
            }
        }
    }

    fn average(&mut self, term: Term) -> Averaged {
        let term = term.merged(|correlation| (correlation.abs() - 1.0).abs() < PARALLEL);
        let axes: SmallVec<[usize; 4]> = term.axes.iter().map(|members| self.axis(members)).try_collect()?;
        let has_closed_form = axes.len() <= 4 && axes.iter().all(|&axis| self.axes[axis].has_pieces);
        let is_rough = axes.iter().any(|&axis| !self.axes[axis].breaks.is_empty());
        match axes[..] {
            [] => return Ok(1.0),
            [only] if let Some(known) = self.axes[only].mean => return Ok(known),
            _ => {}
        }
        let short = SHORT_SERIES.get(axes.len().wrapping_sub(2)).copied().filter(|_| has_closed_form && is_rough);
        if let Some(sum) = self.series(&term, &axes, short.unwrap_or(usize::MAX)) {
            return Ok(sum);
        }
        // A smooth function's series goes on past a correlation of 1, where no other method does.
        let count = axes.len();
        let term = term.merged(|correlation| correlation.abs() > 1.0);
        if term.axes.len() < count {
            return self.average(term);
        }
        let value = match has_closed_form.then(|| self.by_moments(&term, &axes)).flatten() {
            Some(value) => value,
            None if let Some(sum) = short.and_then(|_| self.series(&term, &axes, usize::MAX)) => sum,
            None => self.by_conditioning(&term, &axes)?,
        };
        if let [only] = axes[..] {
            self.axes[only].mean = Some(value);
        }
        Ok(value)
    }

    /// The sharpest axis goes first. One that has no value somewhere goes last, since the others may keep it from there.
    fn by_conditioning(&mut self, term: &Term, axes: &[usize]) -> Averaged {
        let rank = |&place: &usize| (self.axes[axes[place]].is_defined, self.axes[axes[place]].frequency.to_bits());
        let outer = (0..axes.len()).max_by_key(rank).expect("a term has an axis");
        let limits = rule::limits_of_others(term, &axes.iter().map(|&axis| &self.axes[axis]).collect_vec(), outer);
        let mut reaches = REACHES.into_iter().chain([36.0]);
        while let Some(reach) = reaches.next() {
            let mut samples = rule::samples(
                self.level,
                &mut self.curves,
                &term.axes[outer],
                &self.axes[axes[outer]],
                (reach, 0),
                &limits,
            );
            let (known, kept) = ((self.axes.len(), self.pairs.len()), self.kept);
            for ((value, &weight), &node) in samples.values.iter_mut().zip(&samples.weights).zip(&samples.nodes) {
                if axes.len() > 1 && *value != 0.0 && weight != 0.0 {
                    *value *= self.average(term.given(outer, node))?;
                    self.axes.truncate(known.0);
                    self.pairs.truncate(known.1);
                }
            }
            self.kept = kept;
            let (total, size) = samples.masses().fold((0.0, 0.0), |(total, size), own| (total + own, size + own.abs()));
            match () {
                () if !size.is_finite() && (size.is_infinite() || reach > REACHES[0]) => break,
                () if size.is_nan() => return Err(Failure::Undefined),
                () if samples.at_ends(1) <= TAIL * size => return Ok(total),
                // That so little is left at the last reach shows that it converges.
                () if reaches.size_hint().0 == 0 && samples.at_ends(1) <= crate::TOLERANCE * size => return Ok(total),
                () => {}
            }
        }
        Err(Failure::Diverges)
    }
}
