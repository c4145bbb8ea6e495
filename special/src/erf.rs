//! The error function and its complement, from Chebyshev fits that are good to 1e-16.

use fearless_simd::{Simd, f64x8, prelude::*};

use crate::exp::{exp, polynomial};

/// (1 + 2x) exp(x²) erfc x, in powers of (x − 4) / (x + 4), for x from 0 to `UNDERFLOW`.
const SCALED: [f64; 22] = [
    1.2329951186255526,
    -0.13962111684056255,
    0.015379652102606133,
    0.06809705425470212,
    -0.10103906603558063,
    0.09373283499798463,
    -0.06633036582729279,
    0.03716751554242076,
    -0.016197733895959854,
    0.005031969952329153,
    -0.0007577743061693371,
    -0.00019925669640425623,
    0.00015062567141369432,
    -2.4398609353512906e-05,
    -1.1232086023404734e-05,
    5.706827475068264e-06,
    3.0994402010831546e-07,
    -8.187662562915786e-07,
    5.883230632914435e-08,
    1.0181247475149971e-07,
    -9.456271524915692e-09,
    -8.906208663934622e-09,
];
const UNDERFLOW: f64 = 28.0;
/// erf x / x in powers of x², for x up to `SMALL`.
const NEAR_ZERO: [f64; 10] = [
    std::f64::consts::FRAC_2_SQRT_PI,
    -0.3761263890318375,
    0.1128379167095487,
    -0.02686617064499972,
    0.0052239776220169365,
    -0.0008548326510724796,
    0.00012055286202005714,
    -1.4923003368152099e-05,
    1.637123442577e-06,
    -1.462091340945175e-07,
];
const SMALL: f64 = 0.5;

/// erfc |x|.
#[inline(always)]
fn tail<S: Simd>(x: f64x8<S>) -> f64x8<S> {
    let size = x.abs().simd_gt(UNDERFLOW).select(f64x8::splat(x.simd, UNDERFLOW), x.abs());
    let (shifted, linear) = (size + 4.0, size.mul_add(2.0, 1.0));
    let reciprocal = f64x8::splat(x.simd, 1.0) / (shifted * linear);
    polynomial(&SCALED, (size - 4.0) * linear * reciprocal) * shifted * reciprocal * exp(-size * size)
}

/// 1 − erf x of each lane. Its relative error grows as x² times the rounding.
#[inline(always)]
pub fn erfc<S: Simd>(x: f64x8<S>) -> f64x8<S> {
    let tail = tail(x);
    x.simd_lt(0.0).select(-tail + 2.0, tail)
}

/// The error function of each lane.
#[inline(always)]
pub fn erf<S: Simd>(x: f64x8<S>) -> f64x8<S> {
    x.abs().simd_lt(SMALL).select(x * polynomial(&NEAR_ZERO, x * x), (-tail(x) + 1.0).copysign(x))
}

#[cfg(test)]
mod tests {
    use macrodyn_program::Function;

    use crate::testing::{check, lanewise};

    #[test]
    fn they_are_the_scalar_functions() {
        let within = |end: f64| (-20_000..20_000).map(move |step| f64::from(step) * end / 20_001.0);
        let edges = [1e-200, 1e300, f64::NEG_INFINITY, f64::NAN];
        check(within(7.0).chain(edges), |x| Function::Erf.apply(&[x]), 6.0, lanewise!(super::erf));
        check(within(2.0).chain(edges), |x| Function::Erfc.apply(&[x]), 10.0, lanewise!(super::erfc));
        check(within(26.0), |x| Function::Erfc.apply(&[x]), 600.0, lanewise!(super::erfc));
    }
}
