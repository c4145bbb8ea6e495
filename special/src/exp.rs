//! The exponential, reduced to 2ⁿ eʳ, and the functions that are made of it.

use std::f64::consts::LOG2_E;

use fearless_simd::{Simd, f64x8, prelude::*, u64x8};

/// Adding this rounds to a whole number, which is left in the lowest bits.
const ROUNDER: f64 = (3_u64 << 51) as f64;
/// ln 2, in a part whose multiples are exact and a rest.
pub(crate) const LN_2: [f64; 2] = [0.693_147_180_369_123_8, 1.908_214_929_270_587_7e-10];
/// Below the first, eˣ is taken as zero. Above the second it has overflowed.
const RANGE: (f64, f64) = (-707.0, 710.0);

/// 1/n!, as far as eʳ needs for |r| ≤ ln 2 / 2.
const SERIES: [f64; 14] = {
    let (mut series, mut power) = ([1.0; 14], 1);
    while power < series.len() {
        series[power] = series[power - 1] / power as f64;
        power += 1;
    }
    series
};

/// Σ cₙ xⁿ, in two chains that do not wait for each other. The number of coefficients is even.
#[inline(always)]
pub(crate) fn polynomial<S: Simd, const COUNT: usize>(coefficients: &[f64; COUNT], x: f64x8<S>) -> f64x8<S> {
    let square = x * x;
    let (mut even, mut odd) =
        (f64x8::splat(x.simd, coefficients[COUNT - 2]), f64x8::splat(x.simd, coefficients[COUNT - 1]));
    for half in (0..COUNT / 2 - 1).rev() {
        (even, odd) = (even.mul_add(square, coefficients[2 * half]), odd.mul_add(square, coefficients[2 * half + 1]));
    }
    odd.mul_add(x, even)
}

/// 2ⁿ⁻ʰᵃˡᵛᶦⁿᵍˢ and eʳ − 1, for an x within the range.
#[inline(always)]
pub(crate) fn reduced<S: Simd>(x: f64x8<S>, halvings: u64) -> (f64x8<S>, f64x8<S>) {
    let rounded = x.mul_add(LOG2_E, ROUNDER);
    let rest = (rounded - ROUNDER).mul_add(-LN_2[1], (rounded - ROUNDER).mul_add(-LN_2[0], x));
    let higher = polynomial(const { SERIES.last_chunk::<12>().unwrap() }, rest);
    (((rounded.bitcast::<u64x8<S>>() + (1023 - halvings)) << 52).bitcast(), higher.mul_add(rest * rest, rest))
}

/// eˣ for an x that is not positive. It stays above 1e-307, and NaN may be lost.
#[inline(always)]
pub(crate) fn decay<S: Simd>(x: f64x8<S>) -> f64x8<S> {
    let (power, excess) = reduced(x.max(RANGE.0), 0);
    power.mul_add(excess, power)
}

#[inline(always)]
fn clamped<S: Simd>(x: f64x8<S>) -> f64x8<S> {
    let (low, high) = (f64x8::splat(x.simd, RANGE.0), f64x8::splat(x.simd, RANGE.1));
    x.simd_lt(low).select(low, x.simd_gt(high).select(high, x))
}

/// eˣ of each lane, which is zero below 1e-307.
#[inline(always)]
pub fn exp<S: Simd>(x: f64x8<S>) -> f64x8<S> {
    let (half, excess) = reduced(clamped(x), 1);
    x.simd_lt(RANGE.0).select(f64x8::splat(x.simd, 0.0), half.mul_add(excess, half) * 2.0)
}

/// eˣ − 1 of each lane.
#[inline(always)]
pub fn expm1<S: Simd>(x: f64x8<S>) -> f64x8<S> {
    let (half, excess) = reduced(clamped(x), 1);
    half.mul_add(excess, half - 0.5) * 2.0
}

/// 1 / cosh x of each lane.
#[inline(always)]
pub fn sech<S: Simd>(x: f64x8<S>) -> f64x8<S> {
    let small = exp(-x.abs());
    (small + small) / small.mul_add(small, 1.0)
}

#[cfg(test)]
mod tests {
    use crate::testing::{check, lanewise};

    #[test]
    fn they_are_the_systems_functions() {
        let arguments = || {
            let even = (-70_000..70_400).map(|step| f64::from(step) * 1.0091e-2);
            even.chain((0..900).map(|step| -0.51_f64.powi(step))).chain([1e300, f64::NEG_INFINITY, f64::NAN])
        };
        check(arguments(), f64::exp, 2.0, lanewise!(super::exp));
        check(arguments(), f64::exp_m1, 3.0, lanewise!(super::expm1));
        check(arguments().filter(|x| !(707.0..1e3).contains(x)), |x| 1.0 / x.cosh(), 4.0, lanewise!(super::sech));
    }
}
