//! Loops over slices, in the processor's widest vectors.

use std::f64::consts::TAU;

use fearless_simd::{Simd, f64x8, prelude::*};
use macrodyn_program::LANES;
use macrodyn_special::{VectorLevel, dispatch, exp};

/// A length that is a whole number of vectors.
pub fn padded(len: usize) -> usize {
    len.next_multiple_of(LANES)
}

/// The vector that starts at a place.
#[inline(always)]
pub fn load<S: Simd>(simd: S, values: &[f64], at: usize) -> f64x8<S> {
    f64x8::from_slice(simd, &values[at..at + LANES])
}

#[inline(always)]
pub fn store<S: Simd>(value: f64x8<S>, values: &mut [f64], at: usize) {
    value.store_slice(&mut values[at..at + LANES]);
}

/// For slices of whole vectors, of which the second may be longer.
#[inline(always)]
pub fn dot<S: Simd>(simd: S, left: &[f64], right: &[f64]) -> f64 {
    let mut total = f64x8::splat(simd, 0.0);
    for (left, right) in left.as_chunks::<LANES>().0.iter().zip(right.as_chunks::<LANES>().0) {
        total = f64x8::simd_from(simd, *left).mul_add(f64x8::simd_from(simd, *right), total);
    }
    total.reduce_sum()
}

/// The standard Gaussian density.
pub fn density(z: f64) -> f64 {
    (-0.5 * z * z).exp() / TAU.sqrt()
}

/// Multiplies each weight by the standard Gaussian density at its node. Both are whole vectors.
pub fn weigh(level: VectorLevel, nodes: &[f64], weights: &mut [f64]) {
    dispatch!(level, simd => for at in (0..nodes.len()).step_by(LANES) {
        let z = load(simd, nodes, at);
        store(load(simd, weights, at) * exp(z * z * -0.5) * (1.0 / TAU.sqrt()), weights, at);
    });
}
