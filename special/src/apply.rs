//! Any function of the language, on vectors.

use fearless_simd::{Simd, f64x8, prelude::*};
use macrodyn_program::{Function, LANES};

use crate::{erf, erfc, exp, expm1, ln, ln1p, log_add_exp, sech, tanh};

/// A function of up to three arguments. Those that it does not take are ignored.
#[inline(always)]
pub fn apply<S: Simd>(function: Function, [x, y, z]: [f64x8<S>; 3]) -> f64x8<S> {
    let (zero, one) = (f64x8::splat(x.simd, 0.0), f64x8::splat(x.simd, 1.0));
    match function {
        Function::Divide => x / y,
        Function::Times => x.simd_eq(zero).select(zero, x * y),
        Function::Select => x.simd_eq(one).select(y, z + x),
        Function::Less => x.simd_lt(y).select(one, x.simd_ge(y).select(zero, x + y)),
        Function::LessOrEqual => x.simd_le(y).select(one, x.simd_gt(y).select(zero, x + y)),
        Function::Min => (x.simd_lt(y) | x.is_nan()).select(x, y),
        Function::Max => (x.simd_gt(y) | x.is_nan()).select(x, y),
        Function::Abs => x.abs(),
        Function::Sqrt => x.sqrt(),
        Function::InverseSqrt => one / x.sqrt(),
        Function::Exp => exp(x),
        Function::Expm1 => expm1(x),
        Function::Ln => ln(x),
        Function::Ln1p => ln1p(x),
        Function::LogAddExp => log_add_exp(x, y),
        Function::Tanh => tanh(x),
        Function::Sech => sech(x),
        Function::Erf => erf(x),
        Function::Erfc => erfc(x),
        _ => lane_by_lane(function, [x.into(), y.into(), z.into()]).simd_into(x.simd),
    }
}

#[inline(never)]
fn lane_by_lane(function: Function, arguments: [[f64; LANES]; 3]) -> [f64; LANES] {
    std::array::from_fn(|lane| function.apply(&arguments.map(|own| own[lane])))
}
