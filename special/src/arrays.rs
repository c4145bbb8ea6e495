//! A function at many arguments, as an unrolled routine gathers them.

use fearless_simd::{f64x4, f64x8, prelude::*};
use macrodyn_program::{Function, HALF_LANES, LANES};

use crate::{Ranges, VectorLevel, arcsines, erf, erfc, exp, inverse_sqrt::inverse_sqrt_of_four, rectified, tanh};

/// Fills `values` with a function's. `arguments` has as many numbers for each argument, one array after another.
///
/// # Panics
/// If that count is not a multiple of 4.
pub fn apply_to_arrays(level: VectorLevel, function: Function, arguments: &[f64], values: &mut [f64]) {
    let count = values.len();
    assert!(count.is_multiple_of(HALF_LANES) && arguments.len() >= count, "arguments come in whole vectors");
    macro_rules! each_vector {
        ($(let mut $state:ident = $first:expr;)? |$x:ident| $value:expr) => {
            dispatch!(level, simd => {
                $(let mut $state = $first;)?
                let halves = arguments.as_chunks::<HALF_LANES>().0.chunks(2);
                for (halves, values) in halves.zip(values.as_chunks_mut::<HALF_LANES>().0.chunks_mut(2)) {
                    let $x: f64x8<_> = f64x4::simd_from(simd, halves[0]).combine(halves[halves.len() - 1]);
                    let (low, high) = $value.split();
                    values[values.len() - 1] = high.into();
                    values[0] = low.into();
                }
            })
        };
    }
    match function {
        Function::InverseSqrt => dispatch!(level, simd => {
            for (x, value) in arguments.as_chunks::<HALF_LANES>().0.iter().zip(values.as_chunks_mut().0) {
                *value = inverse_sqrt_of_four((*x).simd_into(simd)).into();
            }
        }),
        Function::Asin => each_vector!(let mut ranges = Ranges::new(count / LANES); |x| arcsines([x], &mut ranges)[0]),
        Function::Exp => each_vector!(|x| exp(x)),
        Function::Tanh => each_vector!(|x| tanh(x)),
        Function::Erf => each_vector!(|x| erf(x)),
        Function::Erfc => each_vector!(|x| erfc(x)),
        Function::Rectified(product) => {
            let (halves, height) = (arguments.as_chunks::<HALF_LANES>().0, count / HALF_LANES);
            let read = |first: usize| {
                (0..usize::from(product.count * (product.count + 1) / 2)).map(move |argument| {
                    let own = [first, (first + 1).min(height - 1)].map(|half| halves[argument * height + half]);
                    std::array::from_fn(|lane| own[lane / HALF_LANES][lane % HALF_LANES])
                })
            };
            rectified(level, product, (0..height).step_by(2).map(read), &mut |lane, value| {
                values.get_mut(lane).into_iter().for_each(|own| *own = value)
            });
        }
        _ => {
            for (lane, value) in values.iter_mut().enumerate() {
                *value = function.apply_to(arguments[lane..].iter().copied().step_by(count));
            }
        }
    }
}
