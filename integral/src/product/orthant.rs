//! The chance that up to four Gaussian fields with any means are all positive.
//!
//! A field is a vector of independent Gaussians, so that conditioning is a projection, and no variance is a difference.

use std::f64::consts::{FRAC_1_SQRT_2, TAU};

use fearless_simd::{Simd, f64x8, prelude::*};
use itertools::Itertools;
use macrodyn_program::{Function, LANES};
use macrodyn_special::{VectorLevel, dispatch, erfc, exp, tetrachoric};
use smallvec::SmallVec;

use super::PARALLEL;
use crate::{
    expression::Map,
    panel::panel,
    vectors::{density, load, store},
};

/// Below this variance, the δs of other fields have fixed a standard one.
pub const VANISHED: f64 = 1e-24;
/// A field whose mean is so many standard deviations is positive but for rounding.
const CERTAIN: f64 = 8.5;
/// Between two opposite fields, a gap of this width is rounding.
const NARROW: f64 = 1e-11;
const NODES: usize = 16;
/// The error of one panel of Plackett's integral, the most panels, and the ratio of the first ones' ends.
const TOLERANCE: f64 = 1e-14;
const PANELS: usize = 80;
const GRADING: f64 = 5.0;

#[derive(Clone, Copy, Default)]
pub struct Field {
    pub mean: f64,
    pub vector: [f64; 4],
    /// A tiny shift of the mean, which gives a sign to a field that δs have fixed at zero. Two such fields are not
    /// independent, so a half for each would be wrong.
    pub tie: f64,
}

/// Those of three and four fields that have been found, by their means and correlations.
#[derive(Default)]
pub struct Orthants(Map<SmallVec<[u64; 10]>, f64>);

pub fn inner(left: &[f64; 4], right: &[f64; 4]) -> f64 {
    left.iter().zip(right).map(|(left, right)| left * right).sum()
}

fn below(x: f64) -> f64 {
    Function::Erfc.apply(&[-x * FRAC_1_SQRT_2]) / 2.0
}

impl Field {
    fn variance(&self) -> f64 {
        inner(&self.vector, &self.vector)
    }

    pub fn given_zero(&self, held: &Self) -> Self {
        let slope = inner(&self.vector, &held.vector) / held.variance().max(VANISHED);
        Self {
            mean: self.mean - slope * held.mean,
            tie: self.tie - slope * held.tie,
            vector: std::array::from_fn(|own| self.vector[own] - slope * held.vector[own]),
        }
    }

    fn standardised(self) -> Self {
        let scale = 1.0 / self.variance().sqrt();
        Self { mean: self.mean * scale, vector: self.vector.map(|own| own * scale), tie: 0.0 }
    }
}

/// Those of some standard fields whose signs do not follow from another's, or `None` if they are never all positive.
/// Plackett's integral would leave the sign of a parallel field to rounding.
fn binding(fields: impl Iterator<Item = Field>) -> Option<SmallVec<[Field; 4]>> {
    let mut kept = SmallVec::<[Field; 4]>::new();
    'fields: for field in fields.filter(|own| own.mean < CERTAIN) {
        for other in kept.iter_mut().filter(|other| field.given_zero(other).variance() < VANISHED) {
            if inner(&field.vector, &other.vector) > 0.0 {
                other.mean = other.mean.min(field.mean);
                continue 'fields;
            }
        }
        kept.push(field);
    }
    let exclude = |(left, right): (&Field, &Field)| {
        left.given_zero(right).variance() < VANISHED && left.mean + right.mean < NARROW
    };
    (!kept.iter().tuple_combinations().any(exclude)).then_some(kept)
}

impl Orthants {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub fn chance(&mut self, level: VectorLevel, fields: impl Iterator<Item = Field>) -> f64 {
        let (fixed, open): (SmallVec<[Field; 4]>, SmallVec<[Field; 4]>) =
            fields.partition(|own| own.variance() < VANISHED);
        let Some(fields) = binding(open.into_iter().map(Field::standardised)) else { return 0.0 };
        let are_positive = |side: f64| f64::from(fixed.iter().all(|own| own.mean + side * own.tie > 0.0));
        let fixed = (are_positive(1.0) + are_positive(-1.0)) / 2.0;
        let correlation = |left: &Field, right: &Field| inner(&left.vector, &right.vector);
        fixed
            * match &fields[..] {
                [] => 1.0,
                [only] => below(only.mean),
                _ if fixed == 0.0 || fields.iter().any(|own| own.mean < -1.5 * CERTAIN) => 0.0,
                [left, right] => {
                    let arguments = [left.mean, right.mean, correlation(left, right)];
                    below(left.mean) * below(right.mean) + Function::Tetrachoric.apply(&arguments)
                }
                _ => {
                    let correlations = fields.iter().tuple_combinations().map(|(left, right)| correlation(left, right));
                    let key = fields.iter().map(|own| own.mean).chain(correlations).map(f64::to_bits).collect();
                    self.0.get(&key).copied().unwrap_or_else(|| {
                        let chance = self.by_plackett(level, fields);
                        self.0.insert(key, chance);
                        chance
                    })
                }
            }
    }

    /// Scales the covariances of one field with the others by cos φ. At φ = π/2 it is independent, and the derivative by c_ab
    /// is ⟨δ_a δ_b θ θ⟩ (R. L. Plackett, Biometrika 41, 351 (1954)). The integral is over tan(φ/2).
    fn by_plackett(&mut self, level: VectorLevel, mut fields: SmallVec<[Field; 4]>) -> f64 {
        // What the others leave of a field sets the finest scale of the integrand.
        let unexplained = |&own: &usize| {
            let mut rest = fields.clone();
            for other in (0..fields.len()).filter(|&other| other != own) {
                let held = rest[other];
                rest.iter_mut().for_each(|field| *field = field.given_zero(&held));
            }
            (rest[own].variance().sqrt(), own)
        };
        let (left, own) = (0..fields.len())
            .map(|own| unexplained(&own))
            .max_by(|left, right| left.0.total_cmp(&right.0))
            .unwrap_or_default();
        let own = fields.remove(own);
        let partners = (0..fields.len()).map(|partner| Partner::new(&own, &fields, partner)).collect_vec();
        let nearest = partners.iter().map(|own| own.variance.sqrt()).fold(left.max(1e-5), f64::min).max(1e-10);
        let edges = std::iter::successors(Some(1.0), |edge| Some(edge / GRADING).filter(|&next| next > 0.15 * nearest));
        let mut pending = edges.chain([0.0]).tuple_windows().map(|(high, low)| [low, high]).collect_vec();
        let (rule, mut integral, mut count) = (panel(NODES), 0.0, 0);
        while let Some([low, high]) = pending.pop() {
            let mut values = [0.0; NODES];
            dispatch!(level, simd => for at in (0..NODES).step_by(LANES) {
                let tangent = load(simd, &rule.nodes, at).mul_add(high - low, low);
                let scale = f64x8::splat(simd, 2.0) / tangent.mul_add(tangent, 1.0);
                let mut total = f64x8::splat(simd, 0.0);
                for partner in &partners {
                    total += partner.derivative(scale - 1.0, scale * tangent);
                }
                store(total * scale * scale * tangent, &mut values, at);
            });
            let [mean, tail, middle] = rule.analyse(&values);
            count += 1;
            if (high - low) * tail * (tail / middle).min(1.0).powi(2) > TOLERANCE && count < PANELS {
                pending.extend([[low, (low + high) / 2.0], [(low + high) / 2.0, high]]);
            } else {
                integral += (high - low) * mean;
            }
        }
        below(own.mean) * self.chance(level, fields.into_iter()) + integral
    }
}

/// The fields where one partner of the scaled field is zero.
struct Partner {
    /// Their correlation, times the partner's density.
    weight: f64,
    /// The scaled field's own mean, what the partner takes off that at φ = 0, and its variance there.
    means: [f64; 2],
    variance: f64,
    /// The mean of each other field, and its covariance with the scaled one at φ = 0.
    others: SmallVec<[[f64; 2]; 2]>,
    /// Their two variances and their covariance, times the scaled field's variance, where that is zero too: at φ = 0 and at π/2.
    minors: [[f64; 2]; 3],
}

impl Partner {
    fn new(own: &Field, fields: &[Field], partner: usize) -> Self {
        let (held, correlation) = (&fields[partner], inner(&own.vector, &fields[partner].vector));
        let scaled = own.given_zero(held);
        let others = (0..fields.len())
            .filter(|&other| other != partner)
            .map(|other| fields[other].given_zero(held))
            .collect_vec();
        let minor = |(row, column): (usize, usize)| {
            let pair = [row, column].map(|at| others[at.min(others.len() - 1)]);
            let [left, right] = pair.map(|own| own.given_zero(&scaled));
            [scaled.variance() * inner(&left.vector, &right.vector), inner(&pair[0].vector, &pair[1].vector)]
        };
        Self {
            weight: correlation * density(held.mean),
            means: [own.mean, correlation * held.mean],
            variance: scaled.variance(),
            others: others.iter().map(|other| [other.mean, inner(&other.vector, &scaled.vector)]).collect(),
            minors: [(0, 0), (1, 1), (0, 1)].map(minor),
        }
    }

    /// Its part of the derivative by cos φ.
    #[inline(always)]
    fn derivative<S: Simd>(&self, cos: f64x8<S>, sin: f64x8<S>) -> f64x8<S> {
        let (near, far, one) = (cos * cos, sin * sin, f64x8::splat(cos.simd, 1.0));
        let (precision, mean) = (one / near.mul_add(self.variance, far), cos.mul_add(-self.means[1], self.means[0]));
        let density = exp(mean * mean * precision * -0.5) * precision.sqrt() * (self.weight / TAU.sqrt());
        let (mut norms, mut heights, mut chance) = ([one; 2], [one; 2], one);
        for (number, &[own, covariance]) in self.others.iter().enumerate() {
            let variance = near.mul_add(self.minors[number][0], far * self.minors[number][1]) * precision;
            norms[number] = one / (variance + VANISHED).sqrt();
            heights[number] = (cos * mean * precision).mul_add(-covariance, own) * norms[number];
            chance *= erfc(heights[number] * -FRAC_1_SQRT_2) * 0.5;
        }
        if self.others.len() == 2 {
            let correlation =
                near.mul_add(self.minors[2][0], far * self.minors[2][1]) * precision * norms[0] * norms[1];
            // It has a root's slope at ±1, which would magnify the rounding of parallel fields.
            let is_parallel = correlation.abs().simd_gt(1.0 - PARALLEL);
            chance += tetrachoric(heights[0], heights[1], is_parallel.select(one.copysign(correlation), correlation));
        }
        density * chance
    }
}
