//! The arcsine: x + x³ P(x²) up to |x| = 0.6, and π/2 − 2 asin(√((1 − |x|)/2)) beyond.
//!
//! Each P is the Chebyshev interpolant of (asin(x)/x − 1)/x² on its range, with an error of about
//! 0.3 ulp of the result. Most arguments are small, and a vector of those takes a shorter one.

use std::f64::consts::FRAC_PI_2;

use fearless_simd::{Simd, f64x8, prelude::*, u32x16, u64x8};
use macrodyn_program::{ARCSINE_SLACK, LANES};

use crate::{inverse_sqrt::inverse_sqrt, level::VectorLevel};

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

/// Past a half, which is the correlation of a teacher of unit length with itself.
const UP_TO_THREE_FIFTHS: [f64; 15] = [
    0.166_666_666_666_666_69,
    0.074_999_999_999_961_33,
    0.044_642_857_150_846_25,
    0.030_381_943_794_998_225,
    0.022_372_186_639_372_297,
    0.017_352_063_618_159_528,
    0.013_976_421_888_983_695,
    0.011_421_446_555_339_138,
    0.010_790_350_067_697_22,
    0.002_623_596_161_121_560_7,
    0.030_262_886_099_907_103,
    -0.057_344_048_056_586_196,
    0.124_692_285_385_764_27,
    -0.131_195_908_548_906_6,
    0.081_323_126_116_977_65,
];

/// The same for the derivative, (1/√(1 − x²) − 1)/x², which it gives to 2 ulp.
const DERIVATIVE_UP_TO_A_TENTH: [f64; 5] = [
    0.500_000_000_000_045_1,
    0.374_999_999_774_550_1,
    0.312_500_180_184_013_15,
    0.273_387_157_195_684_6,
    0.251_819_583_111_790_5,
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

/// A quartic over its leading coefficient, in two multiplications for Horner's four
/// (Knuth, The Art of Computer Programming, 4.6.4). The additions run on other ports.
#[inline(always)]
fn monic<S: Simd>(t: f64x8<S>, [a0, a1, a2, a3, a4]: [f64; 5]) -> f64x8<S> {
    let shift = (a3 / a4 - 1.0) / 2.0;
    let beta = a2 / a4 - shift * (shift + 1.0);
    let inner = a1 / a4 - shift * beta;
    let outer = beta - 2.0 * inner;
    let y = (t + shift).mul_add(t, inner);
    (y + (t + outer)).mul_add(y, a0 / a4 - inner * (inner + outer))
}

/// Long, but inlined: around a call, the callers would keep their vectors in memory.
#[inline(always)]
fn at_any_size<S: Simd>(x: f64x8<S>) -> f64x8<S> {
    let size = x.abs();
    let is_large = size.simd_gt(0.6);
    // Past the slack this stays negative, and its root is NaN.
    let reflected = (f64x8::splat(x.simd, 1.0) - size) * 0.5;
    let reflected = reflected.simd_lt(-0.5 * ARCSINE_SLACK).select(reflected, reflected.max(0.0));
    let (t, base) = (is_large.select(reflected, x * x), is_large.select(reflected.sqrt(), size));
    let correction = base * t * polynomial([t], &UP_TO_THREE_FIFTHS)[0];
    let large = base.mul_add(-2.0, FRAC_PI_2) + correction.mul_add(-2.0, FRAC_PI_2_TAIL);
    is_large.select(large, base + correction).copysign(x)
}

/// The largest of some squares, by their bits: integer comparisons leave the multipliers free,
/// and put NaN above all.
#[derive(Clone, Copy)]
struct Largest<S: Simd>(u32x16<S>);

impl<S: Simd> Largest<S> {
    #[inline(always)]
    fn of(squares: &[f64x8<S>]) -> Self {
        let mut largest: u32x16<S> = squares[0].bitcast();
        for square in &squares[1..] {
            largest = largest.max(square.bitcast::<u32x16<S>>());
        }
        Self(largest)
    }

    /// To six digits, since only the upper half of each float counts.
    #[inline(always)]
    fn is_within(self, size: f64) -> bool {
        let limit: u32x16<S> = u64x8::splat(self.0.simd, (size * size).to_bits() | u64::from(u32::MAX)).bitcast();
        !self.0.simd_gt(limit).any_true()
    }
}

/// The short ranges, in one loop. A mispredicted branch costs more than a shorter polynomial
/// saves, so a range that has been missed too often is tried no more.
pub struct Ranges {
    /// How many more misses each may have.
    credit: [usize; 2],
}

impl Ranges {
    /// For a loop of this many turns.
    #[inline(always)]
    pub fn new(turns: usize) -> Self {
        Self { credit: [2 + turns / 4; 2] }
    }

    #[inline(always)]
    fn fits<S: Simd>(&mut self, range: usize, largest: Largest<S>) -> bool {
        if self.credit[range] == 0 {
            return false;
        }
        if largest.is_within([0.1, 0.25][range]) {
            return true;
        }
        self.credit[range] -= 1;
        false
    }
}

/// The arcsine of each lane, good to 2 ulp.
#[inline(always)]
pub fn arcsine<S: Simd>(x: f64x8<S>, ranges: &mut Ranges) -> f64x8<S> {
    let square = [x * x];
    let largest = Largest::of(&square);
    let [series] = if ranges.fits(0, largest) {
        polynomial(square, &UP_TO_A_TENTH)
    } else if ranges.fits(1, largest) {
        polynomial(square, &UP_TO_A_QUARTER)
    } else if largest.is_within(0.6) {
        polynomial(square, &UP_TO_THREE_FIFTHS)
    } else {
        return at_any_size(x);
    };
    (x * square[0]).mul_add(series, x)
}

/// Replaces numbers by their arcsines, good to 2 ulp.
///
/// # Panics
/// If their count is not a multiple of 8.
pub fn arcsines(level: VectorLevel, values: &mut [f64]) {
    let (vectors, []) = values.as_chunks_mut::<LANES>() else { panic!("arcsines come in whole vectors") };
    let mut ranges = Ranges::new(vectors.len());
    dispatch!(level, simd => for vector in vectors {
        *vector = arcsine((*vector).simd_into(simd), &mut ranges).into();
    });
}

/// `W` sums side by side, of asin(x), or with `TANGENT` of dx / √(1 − x²).
pub struct ArcsineSum<S: Simd, const W: usize, const TANGENT: bool> {
    plain: [f64x8<S>; W],
    /// What the shortest range adds to x or dx, over its polynomial's leading coefficient.
    cubic: [f64x8<S>; W],
}

impl<S: Simd, const W: usize, const TANGENT: bool> ArcsineSum<S, W, TANGENT> {
    const SHORTEST: [f64; 5] = if TANGENT { DERIVATIVE_UP_TO_A_TENTH } else { UP_TO_A_TENTH };

    /// Zeros.
    #[inline(always)]
    pub fn new(simd: S) -> Self {
        Self { plain: [f64x8::splat(simd, 0.0); W], cubic: [f64x8::splat(simd, 0.0); W] }
    }

    /// Adds a term to each sum. `linear` is dx with `TANGENT`, and otherwise x again.
    #[inline(always)]
    pub fn add(&mut self, x: [f64x8<S>; W], mut linear: [f64x8<S>; W], weight: Option<f64x8<S>>, ranges: &mut Ranges) {
        let mut squares = x;
        for member in 0..W {
            squares[member] *= x[member];
            if let Some(weight) = weight {
                linear[member] *= weight;
            }
        }
        let largest = Largest::of(&squares);
        if ranges.fits(0, largest) {
            for member in 0..W {
                let series = monic(squares[member], Self::SHORTEST);
                self.plain[member] += linear[member];
                self.cubic[member] = (linear[member] * squares[member]).mul_add(series, self.cubic[member]);
            }
            return;
        }
        // Not rare, but otherwise the longer polynomials take the shortest one's registers.
        std::hint::cold_path();
        if TANGENT {
            for member in 0..W {
                let derivative = inverse_sqrt((-x[member]).mul_add(x[member], 1.0));
                self.plain[member] = linear[member].mul_add(derivative, self.plain[member]);
            }
        } else if ranges.fits(1, largest) {
            self.add_series(linear, squares, &UP_TO_A_QUARTER);
        } else if largest.is_within(0.6) {
            self.add_series(linear, squares, &UP_TO_THREE_FIFTHS);
        } else {
            std::hint::cold_path();
            const { assert!(W <= 3) };
            // Written out, because a loop would keep the group in memory on the fast paths too.
            self.add_any(0, &x, weight);
            self.add_any(1, &x, weight);
            self.add_any(2, &x, weight);
        }
    }

    #[inline(always)]
    fn add_series<const TERMS: usize>(&mut self, linear: [f64x8<S>; W], squares: [f64x8<S>; W], terms: &[f64; TERMS]) {
        let series = polynomial(squares, terms);
        for member in 0..W {
            let total = self.plain[member] + linear[member];
            self.plain[member] = (linear[member] * squares[member]).mul_add(series[member], total);
        }
    }

    #[inline(always)]
    fn add_any(&mut self, member: usize, x: &[f64x8<S>; W], weight: Option<f64x8<S>>) {
        if member < W {
            let angle = at_any_size(x[member]);
            self.plain[member] += if let Some(weight) = weight { angle * weight } else { angle };
        }
    }

    /// Counts the terms so far twice.
    #[inline(always)]
    pub fn double(&mut self) {
        for member in 0..W {
            self.plain[member] *= 2.0;
            self.cubic[member] *= 2.0;
        }
    }

    /// The sums.
    #[inline(always)]
    pub fn finish(mut self) -> [f64x8<S>; W] {
        for member in 0..W {
            self.plain[member] = self.cubic[member].mul_add(Self::SHORTEST[4], self.plain[member]);
        }
        self.plain
    }
}
