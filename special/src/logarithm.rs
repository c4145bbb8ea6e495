//! ln x = n ln 2 + 2 artanh((m − 1) / (m + 1)), where x = 2ⁿ m and m is within a factor √2 of 1.

use std::f64::consts::FRAC_1_SQRT_2;

use fearless_simd::{Simd, f64x8, prelude::*, u64x8};

use crate::exp::{LN_2, exp, polynomial};

/// (2 artanh s − 2s) / s³, in powers of s².
const SERIES: [f64; 10] = {
    let (mut series, mut power) = ([0.0; 10], 0);
    while power < series.len() {
        series[power] = 2.0 / (2 * power + 3) as f64;
        power += 1;
    }
    series
};
/// A whole number in the lowest bits of this is added to it.
const WHOLE: f64 = (1_u64 << 52) as f64;

/// The natural logarithm of each lane.
#[inline(always)]
pub fn ln<S: Simd>(x: f64x8<S>) -> f64x8<S> {
    let is_subnormal = x.simd_lt(f64::MIN_POSITIVE);
    let bits = is_subnormal.select(x * WHOLE, x).bitcast::<u64x8<S>>() + (1_f64.to_bits() - FRAC_1_SQRT_2.to_bits());
    let exponent = ((bits >> 52) + WHOLE.to_bits()).bitcast::<f64x8<S>>() - (WHOLE + 1023.0);
    let exponent = is_subnormal.select(exponent - 52.0, exponent);
    let mantissa = ((bits & ((1 << 52) - 1)) + FRAC_1_SQRT_2.to_bits()).bitcast::<f64x8<S>>();
    let ratio = (mantissa - 1.0) / (mantissa + 1.0);
    let small = polynomial(&SERIES, ratio * ratio).mul_add(ratio * ratio * ratio, exponent * LN_2[1]);
    let value = exponent.mul_add(LN_2[0], ratio.mul_add(2.0, small));
    let at_edge = x.simd_eq(0.0).select(f64x8::splat(x.simd, f64::NEG_INFINITY), x.sqrt());
    (x.simd_gt(0.0) & x.simd_lt(f64::INFINITY)).select(value, at_edge)
}

/// ln(1 + x) of each lane.
#[inline(always)]
pub fn ln1p<S: Simd>(x: f64x8<S>) -> f64x8<S> {
    let sum = x + 1.0;
    let lost = (x - (sum - 1.0)) / sum;
    ln(sum) + lost.is_nan().select(f64x8::splat(x.simd, 0.0), lost)
}

/// ln(eˣ + eʸ) of each lane.
#[inline(always)]
pub fn log_add_exp<S: Simd>(x: f64x8<S>, y: f64x8<S>) -> f64x8<S> {
    // Two infinities have no difference.
    let gap = x.simd_eq(y).select(f64x8::splat(x.simd, 0.0), (x - y).abs());
    x.simd_gt(y).select(x, y) + ln1p(exp(-gap))
}

#[cfg(test)]
mod tests {
    use crate::testing::{check, lanewise};

    #[test]
    fn they_are_the_systems_functions() {
        let arguments = || {
            let even = (-1100..5000).map(|step| f64::from(step) * 1.003e-3);
            even.chain((-3400..3400).map(|step| 1.23_f64.powi(step))).chain([-1.0, f64::INFINITY, f64::NAN])
        };
        check(arguments().chain([5e-324, 3e-310]), f64::ln, 3.0, lanewise!(super::ln));
        check(arguments(), f64::ln_1p, 3.0, lanewise!(super::ln1p));
    }
}
