//! From the workspace into cells, and back.

use std::sync::Arc;

use fearless_simd::{Simd, f64x4, f64x8, prelude::*};
use macrodyn_program::LANES;

use super::{Address, Memory, Op};
use crate::exec::vector::strips::Access;

/// The points of a [`Moves::quartets`].
pub const QUARTET: usize = 4;

/// Loads with one access pattern. Each is a cell, and the slot that the pattern starts from.
#[derive(Default)]
pub struct Moves {
    pub singles: Vec<[Address; 2]>,
    /// Each stands for four points that lie side by side in the workspace, so it is a transposition.
    pub quartets: Vec<[Address; 2]>,
}

/// A load whose lanes all come from two cache lines.
pub struct Permute {
    pub cell: Address,
    pub lines: [Address; 2],
    /// For each lane, its place in the two.
    #[cfg_attr(not(target_arch = "x86_64"), expect(dead_code, reason = "only AVX-512 permutes"))]
    pub places: [u8; LANES],
    /// The same from the first line alone, for a processor that cannot permute.
    pub offsets: [u32; LANES],
}

/// Loads that are done in one op.
#[derive(Default)]
pub struct Loads {
    pub numbers: Vec<(Address, f64)>,
    /// Each is a cell, and the one slot that all its lanes get.
    pub broadcasts: Vec<[Address; 2]>,
    pub permutes: Vec<Permute>,
    /// Those whose pattern is known.
    pub fixed: Vec<(Access, Moves)>,
    /// Those with a pattern for each vector of the nest. They fill a cell for each vector of the strip.
    pub by_vector: Vec<(Arc<[Access]>, Moves)>,
}

impl Loads {
    /// Gives `None` if there is nothing to do.
    pub fn into_op(self, width: usize) -> Option<Op> {
        let Self { numbers, broadcasts, permutes, fixed, by_vector } = self;
        let is_empty = numbers.len() + broadcasts.len() + permutes.len() + fixed.len() + by_vector.len() == 0;
        (!is_empty).then(|| -> Op {
            op!(|memory| {
                for &(cell, number) in &numbers {
                    memory.set_cell(cell, memory.splat(number));
                }
                for &[cell, slot] in &broadcasts {
                    memory.set_cell(cell, memory.splat(memory.read(slot, 0)));
                }
                for own in &permutes {
                    memory.set_cell(own.cell, permuted(memory, own));
                }
                for (access, moves) in &fixed {
                    load_alike(memory, access, moves, 0, width);
                }
                for (accesses, moves) in &by_vector {
                    for (vector, access) in accesses[memory.first_vector..][..width].iter().enumerate() {
                        load_alike(memory, access, moves, vector, width);
                    }
                }
            })
        })
    }
}

#[cfg(target_arch = "x86_64")]
fearless_simd::kernel!(
    #[inline]
    fn permute(avx512: Avx512, lines: [[f64; LANES]; 2], places: [u8; LANES]) -> [f64; LANES] {
        use std::arch::x86_64::{_mm_cvtsi64_si128, _mm512_cvtepu8_epi64, _mm512_permutex2var_pd};
        let (first, second): (f64x8<_>, f64x8<_>) = (lines[0].simd_into(avx512), lines[1].simd_into(avx512));
        let places = _mm512_cvtepu8_epi64(_mm_cvtsi64_si128(i64::from_le_bytes(places)));
        f64x8::simd_from(avx512, _mm512_permutex2var_pd(first.into(), places, second.into())).into()
    }
);

#[inline(always)]
fn permuted<S: Simd>(memory: Memory<S>, load: &Permute) -> f64x8<S> {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx512) = memory.simd.level().as_avx512() {
        let lines = [memory.read(load.lines[0], 0), memory.read(load.lines[1], 0)];
        return permute(avx512, lines, load.places).simd_into(memory.simd);
    }
    memory.gather(load.lines[0], load.offsets)
}

#[inline(always)]
fn load_alike<S: Simd>(memory: Memory<S>, access: &Access, moves: &Moves, vector: usize, width: usize) {
    let offsets = match *access {
        Access::Contiguous(offset) => {
            for &[cell, slot] in &moves.singles {
                let run: [f64; LANES] = memory.read(slot, offset as usize);
                memory.set_cell_past(cell, vector, run.simd_into(memory.simd));
            }
            std::array::from_fn(|lane| offset + lane as u32)
        }
        Access::Broadcast(offset) => {
            for &[cell, slot] in &moves.singles {
                memory.set_cell_past(cell, vector, memory.splat(memory.read(slot, offset as usize)));
            }
            for &[cell, slot] in &moves.quartets {
                for point in 0..QUARTET {
                    let number = memory.read(slot, offset as usize + point);
                    memory.set_cell_past(cell, vector + point * width, memory.splat(number));
                }
            }
            return;
        }
        Access::Scattered(offsets) => {
            for &[cell, slot] in &moves.singles {
                memory.set_cell_past(cell, vector, memory.gather(slot, offsets));
            }
            offsets
        }
    };
    for &[cell, slot] in &moves.quartets {
        for (point, values) in transposed(memory, slot, offsets).into_iter().enumerate() {
            memory.set_cell_past(cell, vector + point * width, values);
        }
    }
}

/// The lanes at some offsets from a slot, and from each of the next three.
#[inline(always)]
pub(super) fn transposed<S: Simd>(memory: Memory<S>, slot: Address, offsets: [u32; LANES]) -> [f64x8<S>; QUARTET] {
    let mut rows = [memory.splat(0.0); QUARTET];
    for (row, lanes) in rows.iter_mut().zip(offsets.as_chunks::<2>().0) {
        let first = f64x4::simd_from(memory.simd, memory.read::<[f64; QUARTET]>(slot, lanes[0] as usize));
        *row = first.combine(memory.read::<[f64; QUARTET]>(slot, lanes[1] as usize));
    }
    let ((early_even, early_odd), (late_even, late_odd)) =
        (rows[0].deinterleave(rows[1]), rows[2].deinterleave(rows[3]));
    let ((first, third), (second, fourth)) = (early_even.deinterleave(late_even), early_odd.deinterleave(late_odd));
    [first, second, third, fourth]
}

/// Writes the cell of each vector of the strip to each of its images in the tensor at `target`.
pub fn store(results: Vec<Address>, target: Address, images: Vec<Arc<[Access]>>) -> Op {
    op!(|memory| {
        for accesses in &images {
            for (&result, access) in results.iter().zip(&accesses[memory.first_vector..]) {
                let values: [f64; LANES] = memory.cell(result).into();
                match *access {
                    Access::Contiguous(offset) => memory.write(target, offset as usize, values),
                    Access::Broadcast(offset) => memory.write(target, offset as usize, values[0]),
                    Access::Scattered(offsets) => {
                        for (offset, value) in offsets.into_iter().zip(values) {
                            memory.write(target, offset as usize, value);
                        }
                    }
                }
            }
        }
    })
}
