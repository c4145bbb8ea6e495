//! The orthonormal vectors of a Krylov method.

use fearless_simd::{Simd, f64x8, prelude::*};
use macrodyn_program::LANES;
use macrodyn_special::VectorLevel;

use super::{
    arena::Arena,
    packets::{PACKET, UNROLLED, dot_with},
};

/// A packet that is not aligned by its type.
type Plain = [[f64; LANES]; UNROLLED];

/// Each vector is aligned, and padded with zeros to whole packets.
#[derive(Default)]
pub struct Basis {
    numbers: Arena,
    len: usize,
    stride: usize,
}

fn packets(vector: &[f64]) -> &[Plain] {
    vector.as_chunks().0.as_chunks().0
}

impl Basis {
    /// Makes room for `count` vectors. Those of another length are lost.
    pub fn reserve(&mut self, count: usize, len: usize) {
        let stride = len.next_multiple_of(PACKET);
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
        macrodyn_special::dispatch!(level, simd => orthonormalise(simd, packets(known), next, overlaps))
    }
}

#[inline(always)]
fn orthonormalise<S: Simd>(simd: S, known: &[Plain], next: &mut [Plain], overlaps: &mut [f64]) -> f64 {
    for (overlap, vector) in overlaps.iter_mut().zip(known.chunks_exact(next.len())) {
        *overlap = dot_with(simd, next, vector);
        for (next, vector) in next.as_flattened_mut().iter_mut().zip(vector.as_flattened()) {
            *next = f64x8::simd_from(simd, *vector).mul_add(-*overlap, *next).into();
        }
    }
    let length = dot_with(simd, next, next).sqrt();
    if length.is_normal() {
        for next in next.as_flattened_mut() {
            *next = (f64x8::simd_from(simd, *next) * length.recip()).into();
        }
    }
    length
}
