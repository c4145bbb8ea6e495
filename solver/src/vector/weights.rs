//! Arithmetic on vectors of dimension N, which are padded with zeros to whole blocks.

use fearless_simd::{Simd, f64x8, prelude::*};

use super::{Cell, LANES, VectorLevel};

/// Cells that are worked on at once, enough to hide the latency of a multiply-add.
const UNROLLED: usize = 4;
/// The numbers in a block.
pub const BLOCK: usize = UNROLLED * LANES;

pub type Block = [Cell; UNROLLED];

/// The components of a vector without its padding, a cell at a time.
pub fn runs_mut(vector: &mut [Block], dimension: usize) -> impl Iterator<Item = &mut [f64]> {
    let cells = vector.as_flattened_mut().iter_mut().zip((0..dimension).step_by(LANES));
    cells.map(move |(cell, first)| &mut cell.0[..LANES.min(dimension - first)])
}

pub fn dot(level: VectorLevel, left: &[Block], right: &[Block]) -> f64 {
    dispatch!(level.0, simd => dot_with(simd, left, right))
}

#[inline(always)]
fn dot_with<S: Simd>(simd: S, left: &[Block], right: &[Block]) -> f64 {
    let mut totals = [f64x8::splat(simd, 0.0); UNROLLED];
    for (left, right) in left.iter().zip(right) {
        for part in 0..UNROLLED {
            let (left, right): (f64x8<S>, f64x8<S>) = (left[part].0.simd_into(simd), right[part].0.simd_into(simd));
            totals[part] = left.mul_add(right, totals[part]);
        }
    }
    let lanes: [f64; LANES] = (totals[0] + totals[1] + (totals[2] + totals[3])).into();
    lanes.iter().sum()
}

/// Sets `target` to a sum of multiples of the vectors in `vectors`, each given by its number.
pub fn combine(level: VectorLevel, target: &mut [Block], vectors: &[Block], multiples: &[(f64, usize)]) {
    dispatch!(level.0, simd => combine_with(simd, target, vectors, multiples));
}

#[inline(always)]
fn combine_with<S: Simd>(simd: S, target: &mut [Block], vectors: &[Block], multiples: &[(f64, usize)]) {
    let blocks = target.len();
    for (position, block) in target.iter_mut().enumerate() {
        let mut totals = [f64x8::splat(simd, 0.0); UNROLLED];
        for &(multiple, vector) in multiples {
            let source = &vectors[vector * blocks + position];
            for part in 0..UNROLLED {
                let values: f64x8<S> = source[part].0.simd_into(simd);
                totals[part] = values.mul_add(multiple, totals[part]);
            }
        }
        *block = totals.map(|total| Cell(total.into()));
    }
}
