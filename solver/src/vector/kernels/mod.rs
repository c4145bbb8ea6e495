//! The operations that plans are made of, and the loop that runs them.
//!
//! A bounds check on each operand would cost as much as the arithmetic, so the kernels use raw
//! pointers. The planner has checked every address against the plan's `cells` and `slots`, and
//! [`run`] makes sure of that much memory.

#![allow(unsafe_code, reason = "see above")]

/// An [`Op`] that evaluates an expression with `$memory` at the level of the call. Each is a
/// function of its own: in one function the kernels take minutes to compile.
macro_rules! op {
    (|$memory:ident| $body:expr) => {
        Box::new(move |site: &$crate::vector::kernels::Site| {
            dispatch!(site.level.0, simd => {
                let $memory = $crate::vector::kernels::Memory::new(simd, site);
                $body
            })
        })
    };
}

pub mod arithmetic;
pub mod correlations;
pub mod moves;
pub mod product;

use std::sync::Arc;

use fearless_simd::{Simd, f64x8, prelude::*};

use super::{Arena, LANES, Plan, VectorLevel};
use crate::crew::{Crew, Job};

/// In bytes: of a cell from the start of the scratch area, or of a slot from the start of the
/// workspace. In a plan for one thread, a negative cell is eight slots of the workspace.
pub type Address = i32;

pub type Op = Box<dyn Fn(&Site) + Send + Sync>;

/// Where an op runs.
pub struct Site {
    level: VectorLevel,
    slots: *mut f64,
    cells: *mut f64,
    first_vector: usize,
}

/// A plan at work on an arena.
pub struct Shared {
    plan: Arc<Plan>,
    level: VectorLevel,
    start: *mut f64,
    area: usize,
}

// SAFETY: each thread writes only its own scratch area and the components of its own strips, no
// nest reads the tensor that it writes, and the arena is borrowed until the last strip is done.
unsafe impl Send for Shared {}
// SAFETY: as above.
unsafe impl Sync for Shared {}

impl Job for Shared {
    fn run(&self, member: usize, part: usize) {
        // Parts count down, and the widest strips should go first.
        let strip = self.plan.strips.len() - 1 - part;
        run_strip(&self.plan, strip, self.level, self.start, member * self.area);
    }
}

#[inline(always)]
fn run_strip(plan: &Plan, strip: usize, level: VectorLevel, slots: *mut f64, area: usize) {
    let strip = plan.strips[strip];
    let cells = slots.wrapping_add(plan.slots + area * LANES);
    let site = Site { level, slots, cells, first_vector: strip.first_vector };
    plan.codes[strip.code].iter().for_each(|op| op(&site));
}

/// Fills a plan's tensor.
#[inline]
pub fn run(level: VectorLevel, plan: &Arc<Plan>, arena: &mut Arena, crew: &mut Crew<Shared>) {
    assert_eq!(plan.slots, arena.len());
    let members = if plan.threads > 1 { crew.recruit(plan.threads) } else { 1 };
    arena.reserve(plan.cells, members);
    let start = arena.start();
    if members > 1 {
        crew.run(Shared { plan: plan.clone(), level, start, area: arena.cells }, plan.strips.len());
    } else {
        (0..plan.strips.len()).for_each(|strip| run_strip(plan, strip, level, start, 0));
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
    fn new(simd: S, site: &Site) -> Self {
        Self { simd, slots: site.slots, cells: site.cells, first_vector: site.first_vector }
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

    /// Volatile, so that the compiler keeps eight plain loads: a gather instruction is several
    /// times slower on many processors.
    #[inline(always)]
    fn gather(self, address: Address, offsets: [u32; LANES]) -> f64x8<S> {
        let mut lanes = [0.0; LANES];
        for (lane, offset) in lanes.iter_mut().zip(offsets) {
            // SAFETY: as in `read`.
            *lane = unsafe { self.slots.byte_offset(address as isize).add(offset as usize).read_volatile() };
        }
        lanes.simd_into(self.simd)
    }

    #[inline(always)]
    fn write<T>(self, address: Address, offset: usize, value: T) {
        // SAFETY: all targets are within the workspace, and belong to this thread's strip.
        unsafe { self.slots.byte_offset(address as isize).add(offset).cast::<T>().write(value) }
    }
}
