//! The operations that plans are made of.
//!
//! A bounds check on each operand would cost as much as the arithmetic, so the kernels use raw
//! pointers. The planner has checked every address against the plan's `cells` and `slots`, and
//! [`plan::Plan::run`] makes sure of that much memory.

#![allow(unsafe_code, reason = "see above")]

/// An [`Op`] that evaluates an expression with `$memory` at the level of the call. Each is a
/// function of its own: in one function the kernels take minutes to compile.
macro_rules! op {
    (|$memory:ident| $body:expr) => {
        Box::new(move |frame: &$crate::exec::vector::kernels::Frame| {
            macrodyn_special::dispatch!(frame.level, simd => {
                let $memory = $crate::exec::vector::kernels::Memory::new(simd, frame);
                $body
            })
        })
    };
}

pub mod arithmetic;
pub mod correlations;
pub mod listed_pairs;
pub mod moves;
pub mod plan;
pub mod product;

use fearless_simd::{Simd, f64x4, f64x8, prelude::*};
use macrodyn_program::{HALF_LANES, LANES};
use macrodyn_special::VectorLevel;

/// In bytes: of a cell from the start of the scratch area, or of a slot from the start of the
/// workspace. In a plan for one thread, a negative cell is eight slots of the workspace.
pub type Address = i32;

pub type Op = Box<dyn Fn(&Frame) + Send + Sync>;

/// Where an op runs.
#[derive(Clone, Copy)]
pub struct Frame {
    level: VectorLevel,
    slots: *mut f64,
    cells: *mut f64,
    first_vector: usize,
}

/// As those of [`Memory`], for numbers of any width.
impl Frame {
    /// What is so many lanes past a cell.
    #[inline(always)]
    fn lanes<T>(&self, address: Address, lane: usize) -> T {
        // SAFETY: the lanes are within the arena.
        unsafe { self.cells.byte_offset(address as isize).add(lane).cast::<T>().read() }
    }

    #[inline(always)]
    fn set_lanes<T>(&self, address: Address, lane: usize, value: T) {
        // SAFETY: they are in this thread's own scratch area, or in the workspace of a plan for one thread.
        unsafe { self.cells.byte_offset(address as isize).add(lane).cast::<T>().write(value) }
    }

    #[inline(always)]
    fn slot(&self, slot: usize) -> f64 {
        // SAFETY: all that a plan reads is within the workspace.
        unsafe { self.slots.add(slot).read() }
    }
}

/// The scratch area and the workspace. Its methods take addresses from a checked plan only.
#[derive(Clone, Copy)]
struct Memory<S> {
    simd: S,
    slots: *mut f64,
    cells: *mut f64,
    first_vector: usize,
}

impl<S: Simd> Memory<S> {
    #[inline(always)]
    fn new(simd: S, frame: &Frame) -> Self {
        Self { simd, slots: frame.slots, cells: frame.cells, first_vector: frame.first_vector }
    }

    #[inline(always)]
    fn splat(self, number: f64) -> f64x8<S> {
        f64x8::splat(self.simd, number)
    }

    #[inline(always)]
    fn cell(self, address: Address) -> f64x8<S> {
        self.cell_past(address, 0)
    }

    /// The cell that is `cells` past an address.
    #[inline(always)]
    fn cell_past(self, address: Address, cells: usize) -> f64x8<S> {
        // SAFETY: the cell is within the arena.
        unsafe { self.cells.byte_offset(address as isize).cast::<[f64; LANES]>().add(cells).read() }
            .simd_into(self.simd)
    }

    #[inline(always)]
    fn set_cell(self, address: Address, value: f64x8<S>) {
        self.set_cell_past(address, 0, value);
    }

    #[inline(always)]
    fn set_cell_past(self, address: Address, cells: usize, value: f64x8<S>) {
        // SAFETY: the cell is a cache line of this thread's own scratch area, or of the tensor of a plan for one thread.
        unsafe { self.cells.byte_offset(address as isize).add(cells * LANES).cast::<f64x8<S>>().write(value) }
    }

    /// What is `offset` slots past an address.
    #[inline(always)]
    fn read<T>(self, address: Address, offset: usize) -> T {
        // SAFETY: all that a plan reads is within the workspace.
        unsafe { self.slots.byte_offset(address as isize).add(offset).cast::<T>().read() }
    }

    /// By plain loads and blends. A gather instruction is several times slower on many processors, and lanes that are
    /// stored one by one hold up the load of their vector.
    #[inline(always)]
    fn gather(self, address: Address, offsets: [u32; LANES]) -> f64x8<S> {
        let mut halves = [f64x4::splat(self.simd, 0.0); 2];
        for (half, offsets) in halves.iter_mut().zip(offsets.as_chunks::<HALF_LANES>().0) {
            for (lane, &offset) in offsets.iter().enumerate() {
                // SAFETY: as in `read`. It is volatile so that the compiler makes no gather of it.
                let number = unsafe { self.slots.byte_offset(address as isize).add(offset as usize).read_volatile() };
                let (places, own) =
                    (f64x4::simd_from(self.simd, [0.0, 1.0, 2.0, 3.0]), f64x4::splat(self.simd, number));
                *half = if lane == 0 { own } else { places.simd_ge(lane as f64).select(own, *half) };
            }
        }
        halves[0].combine(halves[1])
    }

    #[inline(always)]
    fn write<T>(self, address: Address, offset: usize, value: T) {
        // SAFETY: all targets are within the workspace, and belong to this thread's strip.
        unsafe { self.slots.byte_offset(address as isize).add(offset).cast::<T>().write(value) }
    }
}
