//! Averages by quadrature of the integrand as it is written.
//!
//! A closed form holds in any dimension, so the vectors are drawn in a space of so few that one can
//! integrate over the input itself. Nothing here knows about fields' covariances, or how averages close.
//!
//! The tolerance is fixed. The rules are refined until they meet the closed form, or settle on another value.

use itertools::Itertools;
use macrodyn_core::{Basis, Equation, Input, Meaning, Model, Part, Tables};
use macrodyn_program::components;
use macrodyn_solver::{self as solver, System};

use super::{
    bounded::Bounded,
    cones::{Cones, Unit, Vector},
    integrand::{Axis, Integrand, Measure, Sums, inputs_in},
    trial::{Length, Setup, Trial},
};
use crate::{Error, jit};

/// Four fields at most are in an average that closes, so more dimensions would show no more.
const DIMENSIONS: usize = 4;
/// Long vectors make the integrand so steep that the rules for more dimensions would be too long.
const LONG_DIMENSIONS: usize = 2;
/// How closely a closed form must agree, as a part of the largest mean of the integrand's size.
const ACCURACY: f64 = 1e-9;
/// The rounding of a sum, as a part of its terms. The derivatives of a δ may magnify it so many times.
const ROUNDING: f64 = 1e-14;
const MAGNIFICATION: f64 = 1e7;
/// The nodes along each edge of a cone, at each refinement.
const ANGULAR_NODES: [usize; 8] = [16, 21, 28, 38, 52, 72, 100, 140];
/// Cones are refined alone so many times, since their first rules are not expected to be enough.
const ANGULAR_REFINEMENTS: usize = 1;
/// A value is settled if it is this many times further from the closed form than from the last rule's.
const SETTLED: f64 = 100.0;
/// A miss by this many tolerances and that many such changes is not put down to the rules, nor tried in fewer dimensions.
const GROSS: f64 = 1e5;
const DOUBTED: f64 = 30.0;
/// Operations in the first quadrature, without kinks and with them, and how many times more a refined one may take.
const BUDGET: f64 = 1e8;
const KINKED_BUDGET: f64 = 1e9;
const REFINED: f64 = 6.0;
/// What a point costs beside its integrand, and the most points of cones that are kept.
const OVERHEAD: f64 = 50.0;
const STORED_POINTS: f64 = 3e6;
/// Of this many draws of the vectors, that with the fewest cones is taken.
const DRAWS: usize = 12;

/// An average at one value of its free indices, as a number, a vector or a matrix.
#[derive(Clone)]
pub struct Outcome {
    pub at: Vec<usize>,
    /// The component in the input's space.
    pub component: Vec<usize>,
    pub closed: f64,
    pub integrated: f64,
    tolerance: f64,
}

impl Outcome {
    fn miss(&self) -> f64 {
        (self.closed - self.integrated).abs()
    }
}

/// What quadrature says of one average.
#[derive(Clone)]
pub enum Finding {
    /// In so many numbers, with an input of so many dimensions.
    Agrees(usize, usize),
    /// With the sizes, the time and the parameters.
    Differs(Outcome, String),
    /// The rules missed the closed form by far, and could not be refined until they settled.
    Doubted,
    /// Why it was not integrated.
    Skipped(String),
}

/// Adds a part to a dense value. `sums` has a number for each coefficient and each product of the input's components.
fn add_part(dense: &mut [f64], model: &Model, trial: &Trial, part: &Part, sums: impl Iterator<Item = f64>) {
    let slots = if part.basis == [Basis::Identity] { 2 } else { part.basis.len() };
    let space = components(&vec![trial.dimension; slots]).collect_vec();
    let inputs = vec![trial.dimension; inputs_in(part)];
    let per_value = part.shape.iter().chain(&inputs).product::<usize>() / (dense.len() / space.len());
    for (position, (at, sum)) in components(&[&part.shape[..], &inputs].concat()).zip(sums).enumerate() {
        for (offset, component) in space.iter().enumerate() {
            let (mut families, mut inputs) = at.split_at(part.shape.len());
            let factors = part.basis.iter().enumerate().rev().map(|(slot, factor)| match *factor {
                Basis::Identity => f64::from(component[0] == component[1]),
                Basis::Input => f64::from(inputs.split_off_last() == Some(&component[slot])),
                Basis::Family(family) => {
                    let (name, shape) = model.family(family);
                    let own = families.split_off(families.len() - shape.len()..).unwrap_or_default();
                    trial.vector(name, own)[component[slot]]
                }
            });
            dense[position / per_value * space.len() + offset] += sum * factors.product::<f64>();
        }
    }
}

/// Closed forms, and the compiled integrands of the same averages.
pub struct Averages<'a> {
    model: &'a Model,
    averages: &'a [[Equation; 2]],
    closed: Tables,
    integrands: Tables,
    /// The arguments of ReLU units and of steps.
    kinks: Tables,
    /// Those of the steps and δs whose values the integrands are given, and which derivative of ReLU each is.
    units: (Tables, Vec<usize>),
    /// Those of the noises that are 0 or 1.
    chances: Tables,
    system: System,
}

/// A number that is integrated over: its place in a point, and the noise and its component unless it is of the input.
type Coordinate<'m> = (usize, Option<(&'m str, Vec<usize>)>);

impl<'a> Averages<'a> {
    /// The inner error says why these averages cannot be integrated, as where they take more than `work` operations.
    pub fn new(model: &'a Model, averages: &'a [[Equation; 2]], work: f64) -> Result<Result<Self, String>, Error> {
        let [closed, integrands] = [0, 1].map(|side| averages.iter().map(|pair| pair[side].clone()).collect_vec());
        let chances = model.noise_views().filter_map(|noise| noise.chance).collect_vec();
        let (kinks, chances) = (macrodyn_core::old_kinks(model, &closed)?, macrodyn_core::tables(model, &chances)?);
        let (closed, lowered) =
            (macrodyn_core::tables(model, &closed)?, macrodyn_core::old_integrands(model, &integrands)?);
        if lowered.multiplies_deltas {
            return Ok(Err("it has a product of δs; a claim can hold it against the `diff` of the average".to_owned()));
        }
        let (integrands, units) = (lowered.tables, (lowered.arguments, lowered.orders));
        if closed.work() > work {
            return Ok(Err("the sizes are too large".to_owned()));
        }
        let system = jit::system(macrodyn_core::old_compile(&integrands)?)?;
        Ok(Ok(Self { model, averages, closed, integrands, kinks, units, chances, system }))
    }

    pub fn has_kinks(&self) -> bool {
        !self.kinks.tables.is_empty()
    }

    /// For each table of fields, their slopes along a coordinate.
    fn slopes(&self, fields: &Tables, trial: &Trial, (slot, noise): &Coordinate) -> Vec<Vec<f64>> {
        let input = |input: Input, at: &[usize]| match input {
            Input::Tensor(name) if let Some(Meaning::Field(family)) = self.model.meaning(name) => {
                trial.vector(family, at).get(*slot).copied().unwrap_or(0.0)
            }
            Input::Tensor(name) if let Some(Meaning::Noise) = self.model.meaning(name) => {
                f64::from(noise.as_ref().is_some_and(|own| own.0 == name && own.1 == at))
            }
            _ => trial.input(input, at),
        };
        fields.values(&input).into_iter().map(|parts| parts.concat()).collect()
    }

    /// The cones in the space of the input and of the noises that stand in a kink, if there are kinks; and the other axes.
    fn axes(&self, trial: &Trial) -> Result<Vec<Axis>, String> {
        let mut gaussians: Vec<Coordinate> = (0..trial.dimension).map(|slot| (slot, None)).collect();
        let mut chances = self.chances.values(&|input, at| trial.input(input, at)).into_iter();
        let (mut axes, mut slots) = (Vec::new(), trial.dimension..);
        for noise in self.model.noise_views() {
            let chances = noise.chance.map(|_| chances.next().unwrap_or_default().concat());
            let is_read = self.integrands.reads(noise.name) || self.units.0.reads(noise.name);
            for ((number, at), slot) in components(&noise.shape).enumerate().zip(slots.by_ref()).filter(|_| is_read) {
                match chances.as_ref().map(|chances| chances.get(number).copied().unwrap_or(0.0)) {
                    None => gaussians.push((slot, Some((noise.name, at)))),
                    Some(chance @ 0.0..=1.0) => {
                        axes.push(Axis { slots: vec![slot], measure: Measure::Bernoulli(chance) })
                    }
                    Some(_) => {
                        return Err("a chance was drawn that is not from 0 to 1; give its parameters ranges".to_owned());
                    }
                }
            }
        }
        let is_kinked = |own: &Coordinate| {
            self.has_kinks()
                && (own.1.is_none() || self.slopes(&self.kinks, trial, own).concat().iter().any(|&own| own != 0.0))
        };
        let (kinked, smooth): (Vec<_>, Vec<_>) = gaussians.into_iter().partition(is_kinked);
        axes.extend(smooth.into_iter().map(|(slot, _)| Axis { slots: vec![slot], measure: Measure::Gaussian }));
        if kinked.len() > DIMENSIONS {
            return Err("too many noises stand inside `relu` or a condition".to_owned());
        }
        if !kinked.is_empty() {
            let cones = self.cones(trial, &kinked)?;
            let given = self.units.0.parts().map(|part| part.shape.iter().product::<usize>()).sum();
            let slots = kinked.iter().map(|own| own.0).chain(slots.take(given)).collect();
            axes.insert(0, Axis { slots, measure: Measure::Kinked(cones) });
        }
        Ok(axes)
    }

    fn cones(&self, trial: &Trial, coordinates: &[Coordinate]) -> Result<Cones, String> {
        let normals = |fields: &Tables| {
            let slopes = coordinates.iter().map(|own| self.slopes(fields, trial, own)).collect_vec();
            let places =
                slopes[0].iter().enumerate().flat_map(|(table, own)| (0..own.len()).map(move |at| (table, at)));
            // A field has no value only in a branch that is not taken.
            let normal = |table: usize, at: usize| {
                Vector::from_fn(slopes.len(), |axis, _| {
                    Some(slopes[axis][table][at]).filter(|own| own.is_finite()).unwrap_or(0.0)
                })
            };
            places.map(|(table, at)| (table, normal(table, at))).collect_vec()
        };
        let units =
            normals(&self.units.0).into_iter().map(|(table, normal)| Unit { order: self.units.1[table], normal });
        let kinks = normals(&self.kinks).into_iter().map(|own| own.1).collect_vec();
        let cones = Cones::new(coordinates.len(), &kinks, units.collect()).ok_or("the integrand has too many kinks")?;
        if cones.magnification() > MAGNIFICATION {
            return Err("so high a derivative of δ leaves too few digits".to_owned());
        }
        Ok(cones)
    }

    /// A finding for each average, in as many dimensions as the budget allows.
    pub fn compare(&self, setup: &Setup, length: Length) -> Vec<Finding> {
        let mut findings = vec![Finding::Skipped(String::new()); self.averages.len()];
        let most = if length == Length::Long { LONG_DIMENSIONS } else { DIMENSIONS };
        // One more than the vectors leaves a direction that none of them has.
        for dimension in (1..=most.min(self.model.vector_count() + 1)).rev() {
            let draws = (0..if self.has_kinks() && dimension > 2 { DRAWS } else { 1 }).map(|draw| {
                let trial = Trial::flat(setup, dimension, length, draw);
                Ok((self.axes(&trial)?, trial))
            });
            let points = |axes: &[Axis]| axes[0].points(0, ANGULAR_NODES[0]) * magnification(axes);
            let best = draws.min_by_key(|own| own.as_ref().map_or(u64::MAX, |(axes, _)| points(axes) as u64));
            let new = best.expect("there is a draw").and_then(|(axes, trial)| self.refine(&trial, &axes));
            let new = new.unwrap_or_else(|why| vec![Finding::Skipped(why); self.averages.len()]);
            let open = findings.iter_mut().zip(new).filter(|(known, _)| matches!(known, Finding::Skipped(_)));
            open.for_each(|(known, new)| *known = new);
            if !findings.iter().any(|finding| matches!(finding, Finding::Skipped(_))) {
                break;
            }
        }
        findings
    }

    fn refine(&self, trial: &Trial, axes: &[Axis]) -> Result<Vec<Finding>, String> {
        let said = |error: solver::Error| format!("its integrand cannot be evaluated: {error}");
        let work = OVERHEAD + self.integrands.work() + self.system.layout().output_len() as f64;
        let budget = if self.has_kinks() { KINKED_BUDGET } else { BUDGET };
        let fits = |rungs: &[usize], angular: usize, budget: f64| {
            let points = axes.iter().zip(rungs).map(|(axis, &rung)| axis.points(rung, angular)).collect_vec();
            points[0] <= STORED_POINTS && points.iter().product::<f64>() * work <= budget
        };
        let too_long = "it has too many noises or kinks to integrate over";
        if !fits(&vec![0; axes.len()], ANGULAR_NODES[0], budget / axes.len() as f64) {
            return Err(too_long.to_owned());
        }
        let mut integrand = Integrand::new(self.model, &self.integrands, &self.system, trial).map_err(said)?;
        let magnification = magnification(axes);
        let first = integrand.rungs(axes, magnification.powf(-0.5)).map_err(said)?;
        if axes.iter().zip(&first).any(|(axis, &rung)| rung > 0 && rung + 1 == axis.ladder().len()) {
            return Err("its integrand is too steep for the longest rule".to_owned());
        }
        if !fits(&first, ANGULAR_NODES[0], budget) {
            return Err(too_long.to_owned());
        }
        let closed = self.closed.values(&|input, at| Bounded::from(trial.input(input, at)));
        let (mut findings, mut last) = (vec![None; self.averages.len()], Vec::<Vec<Outcome>>::new());
        let mut before = Vec::new();
        for (level, angular) in ANGULAR_NODES.into_iter().enumerate() {
            let raised = level.saturating_sub(if self.has_kinks() { ANGULAR_REFINEMENTS } else { 0 });
            let rungs = first.iter().map(|rung| rung + raised).collect_vec();
            if findings.iter().all(Option::is_some) || !fits(&rungs, angular, REFINED * budget) {
                break;
            }
            // A value has settled only if every rule has been made longer.
            let is_longer = |(axis, &rung): (&Axis, &usize)| rung < axis.ladder().len() || axis.ladder().len() == 1;
            let may_settle = raised > 0 && axes.iter().zip(&rungs).all(is_longer);
            let rules = axes.iter().zip(rungs).map(|(axis, rung)| axis.rule(rung, angular)).collect_vec();
            let sums = integrand.integrate(axes, &rules.iter().collect_vec()).map_err(said)?;
            let outcomes = self.outcomes(trial, &closed, sums, magnification);
            for (number, finding) in findings.iter_mut().enumerate().filter(|own| own.1.is_none()) {
                *finding = judge(&outcomes[number], last.get(number).filter(|_| may_settle), trial);
            }
            before = std::mem::replace(&mut last, outcomes);
        }
        let unsettled = |number: usize| {
            let change = before.get(number).map_or(0.0, |before: &Vec<Outcome>| change(&last[number], before));
            match last[number].iter().any(|own| own.miss() > GROSS * own.tolerance + DOUBTED * change) {
                true => Finding::Doubted,
                false => Finding::Skipped("the quadrature does not reach its tolerance".to_owned()),
            }
        };
        Ok(findings.into_iter().enumerate().map(|(number, own)| own.unwrap_or_else(|| unsettled(number))).collect())
    }

    fn outcomes(&self, trial: &Trial, closed: &[Vec<Vec<Bounded>>], sums: Sums, magnified: f64) -> Vec<Vec<Outcome>> {
        let mut sums = sums.into_iter();
        let of_average = |(number, [average, _]): (usize, &[Equation; 2])| {
            let (free, space) = (self.model.extents(average), vec![trial.dimension; average.slots()]);
            let mut dense = [0, 1].map(|_| vec![0.0; free.iter().chain(&space).product()]);
            // An integrand may be zero up to rounding.
            let mut rounding = f64::EPSILON;
            for (part, values) in self.closed.tables[number].parts.iter().zip(&closed[number]) {
                rounding = values.iter().fold(rounding, |rounding, value| rounding.max(value.margin()));
                add_part(&mut dense[0], self.model, trial, part, values.iter().map(|value| value.value));
            }
            let (mut value, mut size) = (0.0_f64, 0.0_f64);
            for (part, sums) in self.integrands.tables[number].parts.iter().zip(sums.by_ref()) {
                (value, size) =
                    sums.iter().fold((value, size), |most, own| (most.0.max(own[0].abs()), most.1.max(own[1])));
                add_part(&mut dense[1], self.model, trial, part, sums.iter().map(|sums| sums[0]));
            }
            // The closed form's own rounding excuses no more than that of numbers near 1.
            let tolerance = ACCURACY * value.max(size / magnified) + ROUNDING * size + rounding.min(100.0 * ROUNDING);
            let outcome = |(position, (at, component))| Outcome {
                at,
                component,
                closed: dense[0][position],
                integrated: dense[1][position],
                tolerance,
            };
            components(&free).cartesian_product(components(&space).collect_vec()).enumerate().map(outcome).collect()
        };
        self.averages.iter().enumerate().map(of_average).collect()
    }
}

fn magnification(axes: &[Axis]) -> f64 {
    if let Measure::Kinked(cones) = &axes[0].measure { cones.magnification() } else { 1.0 }
}

/// `None` if a longer rule is needed. `last` is what a shorter one gave.
fn judge(outcomes: &[Outcome], last: Option<&Vec<Outcome>>, trial: &Trial) -> Option<Finding> {
    if !outcomes.iter().all(|own| (own.miss() + own.tolerance).is_finite()) {
        return Some(Finding::Skipped("it is not finite at the state that was drawn".to_owned()));
    }
    let worst = outcomes.iter().max_by(|left, right| left.miss().total_cmp(&right.miss()));
    let Some(worst) = worst.filter(|own| own.miss() > own.tolerance) else {
        return Some(Finding::Agrees(outcomes.len(), trial.dimension));
    };
    let is_settled = worst.miss() > worst.tolerance + SETTLED * change(outcomes, last?);
    is_settled.then(|| Finding::Differs(worst.clone(), trial.describe()))
}

fn change(outcomes: &[Outcome], last: &[Outcome]) -> f64 {
    outcomes.iter().zip(last).map(|(own, last)| (own.integrated - last.integrated).abs()).fold(0.0, f64::max)
}
