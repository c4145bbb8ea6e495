//! The angle of a point in the upper half of the plane.

use std::f64::consts::{FRAC_PI_2, FRAC_PI_4, PI, SQRT_2};

use fearless_simd::{Simd, f64x8, prelude::*};

use crate::exp::polynomial;

/// The Chebyshev interpolant of (atan(t)/t − 1)/t² in t², up to t = tan(π/8).
const ARCTANGENT: [f64; 12] = [
    -0.333_333_333_333_333_3,
    0.199_999_999_999_998_04,
    -0.142_857_142_856_597_79,
    0.111_111_111_051_505_88,
    -0.090_909_087_532_591_12,
    0.076_922_963_680_422_96,
    -0.066_664_247_602_005_2,
    0.058_789_275_544_738_07,
    -0.052_304_436_406_869_48,
    0.045_515_447_340_221_615,
    -0.034_569_315_063_326_09,
    0.016_284_375_050_043_393,
];

/// atan2(y, x), for y > 0.
#[inline(always)]
pub fn angle<S: Simd>(x: f64x8<S>, y: f64x8<S>) -> f64x8<S> {
    let (less, more) = (x.abs().min(y), x.abs().max(y));
    let is_turned = less.simd_gt(more * (SQRT_2 - 1.0));
    let t = is_turned.select(less - more, less) / is_turned.select(less + more, more);
    let small = (t * t * t).mul_add(polynomial(&ARCTANGENT, t * t), t);
    let octant = is_turned.select(small + FRAC_PI_4, small);
    let quadrant = y.simd_gt(x.abs()).select(-octant + FRAC_PI_2, octant);
    x.simd_lt(0.0).select(-quadrant + PI, quadrant)
}
