//! The arcsine: x + x³ P(x²) up to |x| = ½, and π/2 − 2 asin(√((1 − |x|)/2)) beyond.
//!
//! Each P is the Chebyshev interpolant of (asin(x)/x − 1)/x² on its range, with an error below
//! 0.3 ulp of the result. Most arguments are small, and a vector of those takes a shorter one.

use std::f64::consts::FRAC_PI_2;

use fearless_simd::{Simd, f64x8, prelude::*};
use macrodyn_program::ARCSINE_SLACK;

use super::LANES;

const UP_TO_A_TENTH: [f64; 5] = [
    0.166_666_666_666_670_13,
    0.074_999_999_982_711_15,
    0.044_642_870_962_242_51,
    0.030_378_082_245_879_665,
    0.022_811_715_247_815_35,
];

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

/// P at several vectors, side by side, since each alone is one chain of dependencies.
#[inline(always)]
fn polynomial<S: Simd, const GROUP: usize, const TERMS: usize>(
    t: [f64x8<S>; GROUP],
    coefficients: &[f64; TERMS],
) -> [f64x8<S>; GROUP] {
    let mut values = [f64x8::splat(t[0].simd, coefficients[TERMS - 1]); GROUP];
    for step in 1..TERMS {
        for member in 0..GROUP {
            values[member] = values[member].mul_add(t[member], coefficients[TERMS - 1 - step]);
        }
    }
    values
}

#[inline(always)]
fn series<S: Simd, const GROUP: usize, const TERMS: usize>(
    mut x: [f64x8<S>; GROUP],
    squares: [f64x8<S>; GROUP],
    coefficients: &[f64; TERMS],
) -> [f64x8<S>; GROUP] {
    let values = polynomial(squares, coefficients);
    for member in 0..GROUP {
        x[member] = (x[member] * squares[member]).mul_add(values[member], x[member]);
    }
    x
}

/// Long, but inlined: around a call, the callers would keep their vectors in memory.
#[inline(always)]
fn at_any_size<S: Simd>(x: f64x8<S>) -> f64x8<S> {
    let size = x.abs();
    let is_large = size.simd_gt(0.5);
    // Past the slack this stays negative, and its root is NaN.
    let reflected = (f64x8::splat(x.simd, 1.0) - size) * 0.5;
    let reflected = reflected.simd_lt(-0.5 * ARCSINE_SLACK).select(reflected, reflected.max(0.0));
    let (t, base) = (is_large.select(reflected, x * x), is_large.select(reflected.sqrt(), size));
    let correction = base * t * polynomial([t], &UP_TO_A_HALF)[0];
    let large = base.mul_add(-2.0, FRAC_PI_2) + correction.mul_add(-2.0, FRAC_PI_2_TAIL);
    is_large.select(large, base + correction).copysign(x)
}

/// The arcsines of one loop. A mispredicted branch costs more than a shorter polynomial saves,
/// so a range that has been missed too often is tried no more.
pub struct Arcsine {
    /// How many more misses each of the two short ranges may have.
    credit: [usize; 2],
}

impl Arcsine {
    /// For a loop of this many calls.
    #[inline(always)]
    pub fn new(calls: usize) -> Self {
        Self { credit: [2 + calls / 6; 2] }
    }

    #[inline(always)]
    fn fits<S: Simd>(&mut self, range: usize, largest: f64x8<S>, limit: f64) -> bool {
        if self.credit[range] == 0 {
            return false;
        }
        if !largest.simd_gt(limit).any_true() {
            return true;
        }
        self.credit[range] -= 1;
        false
    }

    #[inline(always)]
    pub fn of<S: Simd, const GROUP: usize>(&mut self, mut x: [f64x8<S>; GROUP]) -> [f64x8<S>; GROUP] {
        let mut squares = x;
        for member in 0..GROUP {
            squares[member] *= x[member];
        }
        // A NaN may hide the other vectors' values in its lane, but a group is only ever summed.
        let mut largest = squares[0];
        for square in &squares[1..] {
            largest = largest.max(*square);
        }
        if self.fits(0, largest, 0.01) {
            series(x, squares, &UP_TO_A_TENTH)
        } else if self.fits(1, largest, 0.0625) {
            series(x, squares, &UP_TO_A_QUARTER)
        } else if !largest.simd_gt(0.25).any_true() {
            series(x, squares, &UP_TO_A_HALF)
        } else {
            std::hint::cold_path();
            const { assert!(GROUP <= 2) };
            // Written out, because a loop would keep the group in memory on the fast paths too.
            x[0] = at_any_size(x[0]);
            if GROUP == 2 {
                x[GROUP - 1] = at_any_size(x[GROUP - 1]);
            }
            x
        }
    }
}

#[inline(always)]
pub fn in_place<S: Simd>(simd: S, vectors: &mut [[f64; LANES]]) {
    let mut arcsine = Arcsine::new(vectors.len());
    for vector in vectors {
        *vector = arcsine.of([(*vector).simd_into(simd)])[0].into();
    }
}
