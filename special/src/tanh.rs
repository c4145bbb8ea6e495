//! tanh |x| = m / (m + 2) with m = e²ˣ − 1, which keeps the digits of a small x.

use fearless_simd::{Simd, f64x8, prelude::*};
use macrodyn_program::LANES;

use crate::{exp::reduced, level::VectorLevel};

/// Past this, tanh rounds to 1.
const SATURATED: f64 = 20.0;

/// The hyperbolic tangent of each lane.
#[inline(always)]
pub fn tanh<S: Simd>(x: f64x8<S>) -> f64x8<S> {
    let (one, two) = (f64x8::splat(x.simd, 1.0), f64x8::splat(x.simd, 2.0));
    let doubled = x.abs().simd_gt(SATURATED).select(f64x8::splat(x.simd, SATURATED), x.abs()) * 2.0;
    let (power, rest) = reduced(doubled, 0);
    let excess = power.mul_add(rest, power - 1.0);
    // Near 1, the form 1 − 2 / (m + 2) is rounded only once.
    let is_large = excess.simd_gt(2.0);
    let quotient = is_large.select(two, excess) / (excess + two);
    is_large.select(one - quotient, quotient).copysign(x)
}

/// Replaces any count of numbers by their hyperbolic tangents.
pub fn tanhs(level: VectorLevel, values: &mut [f64]) {
    let (vectors, rest) = values.as_chunks_mut::<LANES>();
    let mut padded = [[0.0; LANES]];
    padded[0][..rest.len()].copy_from_slice(rest);
    dispatch!(level, simd => for part in [vectors, &mut padded] {
        for vector in part {
            *vector = tanh((*vector).simd_into(simd)).into();
        }
    });
    rest.copy_from_slice(&padded[0][..rest.len()]);
}

#[cfg(test)]
mod tests {
    use crate::testing::check;

    #[test]
    fn it_is_the_systems_tanh() {
        let even = (-250_000..250_000).map(|step| f64::from(step) * 1.01e-4);
        let small = (0..1000).map(|step| 0.51_f64.powi(step));
        check(even.chain(small).chain([-0.0, 1e300, f64::NEG_INFINITY, f64::NAN, 0.3]), f64::tanh, 4.0, super::tanhs);
    }
}
