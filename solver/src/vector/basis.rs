//! The orthonormal vectors of a Krylov method.

use fearless_simd::{Simd, f64x8, prelude::*};

use super::{Arena, LANES, VectorLevel};

/// Vectors of lanes that are summed at once, enough to hide the latency of a multiply-add.
const UNROLLED: usize = 4;

type Block = [[f64; LANES]; UNROLLED];

/// Each vector is aligned, and padded with zeros to whole blocks.
#[derive(Default)]
pub struct Basis {
    numbers: Arena,
    len: usize,
    stride: usize,
}

fn blocks(vector: &[f64]) -> &[Block] {
    vector.as_chunks().0.as_chunks().0
}

impl Basis {
    /// Makes room for `count` vectors. Those of another length are lost.
    pub fn reserve(&mut self, count: usize, len: usize) {
        let stride = len.next_multiple_of(UNROLLED * LANES);
        if len != self.len || self.numbers.len() < count * stride {
            *self = Self { numbers: Arena::new(count * stride), len, stride };
        }
    }

    pub fn vector(&self, number: usize) -> &[f64] {
        &self.numbers[number * self.stride..][..self.len]
    }

    /// A vector to be written, and the one before it if there is one.
    pub fn last_two(&mut self, number: usize) -> (&[f64], &mut [f64]) {
        let (known, rest) = self.numbers.split_at_mut(number * self.stride);
        (known.rchunks(self.stride).next().map_or(&[], |last| &last[..self.len]), &mut rest[..self.len])
    }

    /// Makes the vector after the first `overlaps.len()` orthonormal to them, by modified
    /// Gram–Schmidt. Gives the length that was left of it.
    pub fn orthonormalise(&mut self, level: VectorLevel, overlaps: &mut [f64]) -> f64 {
        let (known, rest) = self.numbers.split_at_mut(overlaps.len() * self.stride);
        // An earlier NaN may have reached the padding.
        rest[self.len..self.stride].fill(0.0);
        let next = rest[..self.stride].as_chunks_mut().0.as_chunks_mut().0;
        dispatch!(level.0, simd => orthonormalise(simd, blocks(known), next, overlaps))
    }
}

#[inline(always)]
fn orthonormalise<S: Simd>(simd: S, known: &[Block], next: &mut [Block], overlaps: &mut [f64]) -> f64 {
    for (overlap, vector) in overlaps.iter_mut().zip(known.chunks_exact(next.len())) {
        *overlap = dot(simd, next, vector);
        for (next, vector) in next.as_flattened_mut().iter_mut().zip(vector.as_flattened()) {
            *next = f64x8::simd_from(simd, *vector).mul_add(-*overlap, *next).into();
        }
    }
    let length = dot(simd, next, next).sqrt();
    if length.is_normal() {
        for next in next.as_flattened_mut() {
            *next = (f64x8::simd_from(simd, *next) * length.recip()).into();
        }
    }
    length
}

#[inline(always)]
fn dot<S: Simd>(simd: S, left: &[Block], right: &[Block]) -> f64 {
    let mut totals = [f64x8::splat(simd, 0.0); UNROLLED];
    for (left, right) in left.iter().zip(right) {
        for part in 0..UNROLLED {
            totals[part] = f64x8::simd_from(simd, left[part]).mul_add(right[part], totals[part]);
        }
    }
    let (low, high) = (totals[0] + totals[1] + (totals[2] + totals[3])).split();
    let lanes: [f64; 4] = (low + high).into();
    (lanes[0] + lanes[2]) + (lanes[1] + lanes[3])
}
