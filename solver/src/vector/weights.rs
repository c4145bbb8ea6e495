//! Arithmetic on vectors of dimension N, which are padded with zeros to whole blocks.

use fearless_simd::{Simd, f64x8, prelude::*};

use super::{LANES, VectorLevel};

/// Vectors that are worked on at once, enough to hide the latency of a multiply-add.
const UNROLLED: usize = 4;
/// The numbers in a block.
pub const BLOCK: usize = UNROLLED * LANES;

#[inline(always)]
fn load<S: Simd>(simd: S, block: &[f64; BLOCK]) -> [f64x8<S>; UNROLLED] {
    let vectors = block.as_chunks::<LANES>().0;
    [vectors[0].simd_into(simd), vectors[1].simd_into(simd), vectors[2].simd_into(simd), vectors[3].simd_into(simd)]
}

pub fn dot(level: VectorLevel, left: &[f64], right: &[f64]) -> f64 {
    dispatch!(level.0, simd => dot_with(simd, left, right))
}

#[inline(always)]
fn dot_with<S: Simd>(simd: S, left: &[f64], right: &[f64]) -> f64 {
    let mut totals = [f64x8::splat(simd, 0.0); UNROLLED];
    for (left, right) in left.as_chunks().0.iter().zip(right.as_chunks().0) {
        let (left, right) = (load(simd, left), load(simd, right));
        for part in 0..UNROLLED {
            totals[part] = left[part].mul_add(right[part], totals[part]);
        }
    }
    let lanes: [f64; LANES] = (totals[0] + totals[1] + (totals[2] + totals[3])).into();
    lanes.iter().sum()
}

/// Sets `target` to a sum of multiples of the vectors in `vectors`, each given by its number.
pub fn combine(level: VectorLevel, target: &mut [f64], vectors: &[f64], multiples: &[(f64, usize)]) {
    dispatch!(level.0, simd => combine_with(simd, target, vectors, multiples));
}

#[inline(always)]
fn combine_with<S: Simd>(simd: S, target: &mut [f64], vectors: &[f64], multiples: &[(f64, usize)]) {
    let (target, vectors) = (target.as_chunks_mut::<BLOCK>().0, vectors.as_chunks().0);
    let blocks = target.len();
    for (position, block) in target.iter_mut().enumerate() {
        let mut totals = [f64x8::splat(simd, 0.0); UNROLLED];
        for &(multiple, vector) in multiples {
            let values = load(simd, &vectors[vector * blocks + position]);
            for part in 0..UNROLLED {
                totals[part] = values[part].mul_add(multiple, totals[part]);
            }
        }
        for (place, total) in block.as_chunks_mut::<LANES>().0.iter_mut().zip(totals) {
            *place = total.into();
        }
    }
}
