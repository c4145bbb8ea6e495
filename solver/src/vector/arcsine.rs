//! The arcsine: x + x³ P(x²) up to |x| = ½, and π/2 − 2 asin(√((1 − |x|)/2)) beyond.
//!
//! Each P is the Chebyshev interpolant of (asin(x)/x − 1)/x² on its range, with an error below
//! 0.06 ulp of the result. Most arguments are small, and a vector of those takes a shorter one.

use std::f64::consts::FRAC_PI_2;

use fearless_simd::{Simd, f64x8, prelude::*};
use macrodyn_program::ARCSINE_SLACK;

use super::LANES;

const UP_TO_A_QUARTER: [f64; 8] = [
    0.166_666_666_666_666_57,
    0.075_000_000_000_176_88,
    0.044_642_857_083_550_42,
    0.030_381_952_004_095_39,
    0.022_371_687_216_026_347,
    0.017_368_686_775_692_064,
    0.013_669_798_147_060_716,
    0.014_337_761_921_532_908,
];

const UP_TO_A_HALF: [f64; 13] = [
    0.166_666_666_666_666_69,
    0.074_999_999_999_984_33,
    0.044_642_857_146_355_43,
    0.030_381_944_138_531_247,
    0.022_372_172_942_149_89,
    0.017_352_392_720_869_973,
    0.013_971_212_973_552_933,
    0.011_479_177_415_184_906,
    0.010_322_814_350_185_78,
    0.005_457_506_718_640_358,
    0.017_400_879_442_694_02,
    -0.014_851_887_071_247_204,
    0.028_757_851_367_421_566,
];

/// What π/2 has beyond its nearest float.
const FRAC_PI_2_TAIL: f64 = 6.123_233_995_736_766e-17;

/// Horner's scheme on the even and the odd powers apart, which halves the chain of dependencies.
#[inline(always)]
fn polynomial<S: Simd, const TERMS: usize>(t: f64x8<S>, coefficients: &[f64; TERMS]) -> f64x8<S> {
    let square = t * t;
    let mut halves = [coefficients[TERMS - 1].simd_into(t.simd), coefficients[TERMS - 2].simd_into(t.simd)];
    for step in 2..TERMS {
        halves[step % 2] = f64x8::mul_add(halves[step % 2], square, coefficients[TERMS - 1 - step]);
    }
    halves[TERMS % 2].mul_add(t, halves[(TERMS - 1) % 2])
}

#[inline(always)]
pub fn arcsine<S: Simd>(x: f64x8<S>) -> f64x8<S> {
    let square = x * x;
    if !square.simd_gt(0.0625).any_true() {
        return (x * square).mul_add(polynomial(square, &UP_TO_A_QUARTER), x);
    }
    let is_large = square.simd_gt(0.25);
    if !is_large.any_true() {
        return (x * square).mul_add(polynomial(square, &UP_TO_A_HALF), x);
    }
    let size = x.abs();
    // Past the slack this is negative, and its root is NaN.
    let reflected = (f64x8::splat(x.simd, 1.0) - size) * 0.5;
    let reflected = reflected.simd_lt(-0.5 * ARCSINE_SLACK).select(reflected, reflected.max(0.0));
    let (t, base) = (is_large.select(reflected, square), is_large.select(reflected.sqrt(), size));
    let correction = base * t * polynomial(t, &UP_TO_A_HALF);
    let large = base.mul_add(-2.0, FRAC_PI_2) + correction.mul_add(-2.0, FRAC_PI_2_TAIL);
    is_large.select(large, base + correction).copysign(x)
}

#[inline(always)]
pub fn in_place<S: Simd>(simd: S, vectors: &mut [[f64; LANES]]) {
    for vector in vectors {
        *vector = arcsine((*vector).simd_into(simd)).into();
    }
}
