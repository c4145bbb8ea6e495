//! Arithmetic on long vectors, which are padded with zeros to whole packets.

use std::borrow::Borrow;

use fearless_simd::{Simd, f64x8, prelude::*};
use macrodyn_program::LANES;
use macrodyn_special::VectorLevel;

use super::Cell;

/// Cells that are worked on at once, enough to hide the latency of a multiply-add.
pub const UNROLLED: usize = 4;
/// The numbers in a packet.
pub const PACKET: usize = UNROLLED * LANES;

pub type Packet = [Cell; UNROLLED];

impl Borrow<[f64; LANES]> for Cell {
    #[inline(always)]
    fn borrow(&self) -> &[f64; LANES] {
        &self.0
    }
}

/// The components of a vector without its padding, a cell at a time.
pub fn runs_mut(vector: &mut [Packet], dimension: usize) -> impl Iterator<Item = &mut [f64]> {
    let cells = vector.as_flattened_mut().iter_mut().zip((0..dimension).step_by(LANES));
    cells.map(move |(cell, first)| &mut cell.0[..LANES.min(dimension - first)])
}

pub fn components(vector: &[Packet]) -> impl Iterator<Item = f64> {
    vector.as_flattened().iter().flat_map(|cell| cell.0)
}

pub fn dot(level: VectorLevel, left: &[Packet], right: &[Packet]) -> f64 {
    macrodyn_special::dispatch!(level, simd => dot_with(simd, left, right))
}

#[inline(always)]
pub fn dot_with<S: Simd, C: Borrow<[f64; LANES]>>(simd: S, left: &[[C; UNROLLED]], right: &[[C; UNROLLED]]) -> f64 {
    let mut totals = [f64x8::splat(simd, 0.0); UNROLLED];
    for (left, right) in left.iter().zip(right) {
        for part in 0..UNROLLED {
            totals[part] = f64x8::simd_from(simd, *left[part].borrow()).mul_add(*right[part].borrow(), totals[part]);
        }
    }
    let (low, high) = (totals[0] + totals[1] + (totals[2] + totals[3])).split();
    let lanes: [f64; 4] = (low + high).into();
    (lanes[0] + lanes[2]) + (lanes[1] + lanes[3])
}

/// Sets `target` to a sum of multiples of the vectors in `vectors`, each given by its number.
pub fn combine(level: VectorLevel, target: &mut [Packet], vectors: &[Packet], multiples: &[(f64, usize)]) {
    macrodyn_special::dispatch!(level, simd => combine_with(simd, target, vectors, multiples));
}

#[inline(always)]
fn combine_with<S: Simd>(simd: S, target: &mut [Packet], vectors: &[Packet], multiples: &[(f64, usize)]) {
    let packets = target.len();
    for (position, packet) in target.iter_mut().enumerate() {
        let mut totals = [f64x8::splat(simd, 0.0); UNROLLED];
        for &(multiple, vector) in multiples {
            let source = &vectors[vector * packets + position];
            for part in 0..UNROLLED {
                let values: f64x8<S> = source[part].0.simd_into(simd);
                totals[part] = values.mul_add(multiple, totals[part]);
            }
        }
        *packet = totals.map(|total| Cell(total.into()));
    }
}
