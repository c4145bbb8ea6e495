//! Runs a formula on eight lanes.

use fearless_simd::{Simd, f64x8, prelude::*};
use macrodyn_program::LANES;

use super::{
    Arguments,
    angle::angle,
    formula::{Elimination, Formula, ONE, Operation},
    orthant::orthant,
};
use crate::{inverse_sqrt::inverse_sqrt, level::VectorLevel};

/// A field depends on the others, or nearly, if they leave less than this part of its variance.
const DEPENDENT: f64 = 1e-12;
/// Within this factor of 1, no power of the variances leaves the range of floats.
const SCALE: f64 = 1e20;

#[derive(Default)]
pub struct Registers {
    values: Vec<[f64; LANES]>,
    /// What each conditional covariance has beyond its float, where that is computed.
    tails: Vec<[f64; LANES]>,
}

/// The sum, and its rounding error.
#[inline(always)]
fn exact_sum<S: Simd>(left: f64x8<S>, right: f64x8<S>) -> (f64x8<S>, f64x8<S>) {
    let sum = left + right;
    let part = sum - left;
    (sum, (left - (sum - part)) + (right - part))
}

impl Registers {
    /// The averages of the first `len` lanes. One that the formula is not for is NaN.
    pub fn run(&mut self, level: VectorLevel, formula: &Formula, covariances: &Arguments, len: usize) -> [f64; LANES] {
        if self.values.len() < formula.places {
            self.values.resize(formula.places, [0.0; LANES]);
            self.tails.resize(formula.places, [0.0; LANES]);
            self.values[ONE] = [1.0; LANES];
        }
        dispatch!(level, simd => {
            // Spare lanes repeat the first, so that nothing depends on what they held before.
            let is_used = f64x8::simd_from(simd, [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]).simd_lt(len as f64);
            for (value, &lanes) in self.values.iter_mut().zip(&covariances[..formula.fields * (formula.fields + 1) / 2]) {
                *value = is_used.select(lanes.simd_into(simd), f64x8::splat(simd, lanes[0])).into();
            }
            self.run_with(simd, formula).into()
        })
    }

    #[inline(always)]
    fn run_with<S: Simd>(&mut self, simd: S, formula: &Formula) -> f64x8<S> {
        let values = &mut self.values[..];
        macro_rules! value {
            ($place:expr) => {
                f64x8::simd_from(simd, values[$place])
            };
        }
        for &(target, step) in &formula.eliminations {
            values[target] = match step {
                Elimination::Quotient(above, below) => value!(above) / value!(below),
                Elimination::Remainder(own, left, right) => (-value!(left)).mul_add(value!(right), value!(own)),
            }
            .into();
        }
        let (mut determinant, mut diagonal) = (f64x8::splat(simd, 1.0), f64x8::splat(simd, formula.well_apart));
        for &(conditional, own) in &formula.variances[..formula.fields] {
            (determinant, diagonal) = (determinant * value!(conditional), diagonal * value!(own));
        }
        if determinant.simd_lt(diagonal).any_true() {
            in_double_doubles(simd, &formula.eliminations, values, &mut self.tails);
        }
        let mut is_regular = value!(0).simd_lt(SCALE);
        for &(conditional, own) in &formula.variances {
            let is_in_range = value!(own).simd_gt(SCALE.recip()) & value!(own).simd_lt(SCALE);
            is_regular &= is_in_range & value!(conditional).simd_gt(value!(own) * DEPENDENT);
        }
        for &(target, operation) in &formula.operations {
            values[target] = match (operation, &formula.choices) {
                (Operation::MultiplyAdd(factor, left, right, term), _) => {
                    (value!(right) * factor).mul_add(value!(left), value!(term))
                }
                (Operation::InverseSqrt(radicand), _) => inverse_sqrt(value!(radicand)),
                (Operation::Angle(covariance, own, other), _) => {
                    angle(value!(covariance), (value!(own) * value!(other)).sqrt())
                }
                (Operation::Orthant, choices) => {
                    orthant(simd, choices.as_ref().expect("it has them"), values, is_regular)
                }
            }
            .into();
        }
        is_regular.select(value!(formula.result.1) * formula.result.0, f64x8::splat(simd, f64::NAN))
    }
}

#[inline(always)]
fn in_double_doubles<S: Simd>(
    simd: S,
    eliminations: &[(usize, Elimination)],
    values: &mut [[f64; LANES]],
    tails: &mut [[f64; LANES]],
) {
    macro_rules! value {
        ($place:expr) => {
            (f64x8::simd_from(simd, values[$place]), f64x8::simd_from(simd, tails[$place]))
        };
    }
    for &(target, step) in eliminations {
        let (head, tail) = match step {
            Elimination::Quotient(above, below) => {
                let (above, below) = (value!(above), value!(below));
                let quotient = above.0 / below.0;
                let remainder = (-quotient).mul_add_precise(below.0, above.0) + (-quotient).mul_add(below.1, above.1);
                (quotient, remainder / below.0)
            }
            Elimination::Remainder(own, left, right) => {
                let (own, left, right) = (value!(own), value!(left), value!(right));
                let product = left.0 * right.0;
                let rest = left.0.mul_add(right.1, left.1.mul_add(right.0, left.0.mul_add_precise(right.0, -product)));
                let (difference, error) = exact_sum(own.0, -product);
                exact_sum(difference, error + (own.1 - rest))
            }
        };
        (values[target], tails[target]) = (head.into(), tail.into());
    }
}
