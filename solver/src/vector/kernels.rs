//! Runs a plan.
//!
//! A bounds check on each operand would cost as much as the arithmetic, so the kernels use raw
//! pointers. [`Plan::new`] has checked every address against the plan's `cells` and `reach`,
//! and [`run_nest`] checks those two against the memory that it is given.
//!
//! Each specialised kernel is a function of its own: in one function they take minutes to compile.

#![allow(unsafe_code, reason = "see above")]

use std::{
    ops::Range,
    sync::atomic::{AtomicUsize, Ordering},
};

use fearless_simd::{Simd, f64x8, prelude::*};
use macrodyn_program::Function;
use rayon::prelude::*;

use super::{
    Cell, LANES, Plan, VectorLevel,
    arcsine::Arcsine,
    inverse_sqrt::inverse_sqrt,
    plan::{Kernel, Op, Weight},
    strips::{Spread, Spreads},
};

/// Terms of a sum that are computed side by side.
const GROUP: usize = 2;

/// The workspace, which threads share: each writes only the components of its own strips, and
/// no nest reads the tensor that it writes.
#[derive(Clone, Copy)]
struct Shared(*mut f64);

// SAFETY: see above.
unsafe impl Sync for Shared {}

/// Fills a nest's tensor. There is a scratch area for each thread that may take part.
pub fn run_nest(
    level: VectorLevel,
    plan: &Plan,
    workspace: &mut [f64],
    scratch: &mut [Vec<Cell>],
    threads: Option<&rayon::ThreadPool>,
) {
    assert!(plan.reach < workspace.len() && scratch.iter().all(|cells| plan.cells <= cells.len()));
    let workspace = Shared(workspace.as_mut_ptr());
    let run = |cells: &mut Vec<Cell>, next: &mut dyn FnMut() -> usize| {
        cells.iter_mut().zip(&plan.numbers).for_each(|(cell, &number)| *cell = Cell([number; LANES]));
        let workspace = &workspace;
        dispatch!(level.0, simd => Memory { simd, cells: cells.as_mut_ptr(), slots: workspace.0 }.strips(plan, next));
    };
    match threads {
        Some(threads) => {
            let next = AtomicUsize::new(0);
            threads.install(|| {
                scratch.par_iter_mut().for_each(|cells| run(cells, &mut || next.fetch_add(1, Ordering::Relaxed)))
            });
        }
        None => {
            let mut strips = 0..;
            run(&mut scratch[0], &mut || strips.next().unwrap_or(usize::MAX));
        }
    }
}

/// The scratch area and the workspace. Its methods take addresses from a checked plan only.
#[derive(Clone, Copy)]
struct Memory<S> {
    simd: S,
    cells: *mut Cell,
    slots: *mut f64,
}

/// Calls a method with the first of its const parameters that equal the given values.
macro_rules! specialised {
    ($memory:ident.$method:ident $arguments:tt, [$($known:tt)*]) => {
        $memory.$method::<$($known)*> $arguments
    };
    ($memory:ident.$method:ident $arguments:tt, [$($known:tt)*] $value:expr => [$($choice:literal),*] $($rest:tt)*) => {
        specialised!(@choose ($memory.$method $arguments), [$($known)*], $value, [$($choice),*], ($($rest)*))
    };
    (@choose $call:tt, $known:tt, $value:expr, [$($choice:literal),*], $rest:tt) => {
        match $value {
            $($choice => specialised!(@next $call, $known, $choice, $rest),)*
            #[allow(unreachable_patterns, reason = "two booleans leave nothing")]
            _ => unreachable!("a nest has no such instruction"),
        }
    };
    (@next ($($call:tt)*), [$($known:tt)*], $choice:literal, ($(, $($rest:tt)*)?)) => {
        specialised!($($call)*, [$($known)* $choice,] $($($rest)*)?)
    };
}

impl<S: Simd> Memory<S> {
    #[inline(always)]
    fn cell(self, address: u32) -> f64x8<S> {
        // SAFETY: the address is that of a cell of the scratch area.
        unsafe { self.cells.byte_add(address as usize).read() }.0.simd_into(self.simd)
    }

    #[inline(always)]
    fn set_cell(self, address: u32, value: f64x8<S>) {
        // SAFETY: the address is that of a cell of this thread's own scratch area.
        unsafe { self.cells.byte_add(address as usize).write(Cell(value.into())) }
    }

    /// What is at `offset` slots past the address of a slot.
    #[inline(always)]
    fn read<T>(self, address: u32, offset: u32) -> T {
        // SAFETY: all lanes of a load are within the plan's reach.
        unsafe { self.slots.byte_add(address as usize).add(offset as usize).cast::<T>().read() }
    }

    /// Volatile, so that the compiler keeps eight plain loads: a gather instruction is several
    /// times slower on many processors.
    #[inline(always)]
    fn gather(self, address: u32, offsets: [u32; LANES]) -> f64x8<S> {
        let mut lanes = [0.0; LANES];
        for (lane, offset) in lanes.iter_mut().zip(offsets) {
            // SAFETY: all lanes of a load are within the plan's reach.
            *lane = unsafe { self.slots.byte_add(address as usize).add(offset as usize).read_volatile() };
        }
        lanes.simd_into(self.simd)
    }

    #[inline(always)]
    fn write<T>(self, slot: usize, value: T) {
        // SAFETY: all targets are within the plan's reach, and belong to this thread's strip.
        unsafe { self.slots.add(slot).cast::<T>().write(value) }
    }

    #[inline(always)]
    fn cell_or_slot<const IS_SLOT: bool>(self, address: u32) -> f64x8<S> {
        if IS_SLOT { f64x8::splat(self.simd, self.read(address, 0)) } else { self.cell(address) }
    }

    #[inline(always)]
    fn strips(self, plan: &Plan, next: &mut dyn FnMut() -> usize) {
        loop {
            let strip = next();
            if strip >= plan.strips {
                return;
            }
            let first_vector = strip * plan.width;
            for op in &plan.ops {
                self.op(plan, op, first_vector);
            }
            for targets in &plan.targets {
                self.store(plan, targets, first_vector);
            }
        }
    }

    #[inline(always)]
    fn op(self, plan: &Plan, op: &Op, first_vector: usize) {
        let vectors =
            plan.vectors.min(first_vector + op.vectors.start)..plan.vectors.min(first_vector + op.vectors.end);
        let (memory, stream) = (self, &plan.stream[op.start..][..op.stride * vectors.len()]);
        match op.kernel {
            Kernel::Load { spreads } => self.load(&plan.loads[spreads], vectors, op.points, stream),
            Kernel::Combine { products, scales, subtract, first_is_slot } => specialised!(memory.combine(stream), []
                products => [0, 1, 2], scales => [0, 1, 2], subtract => [false, true], first_is_slot => [false, true]),
            Kernel::Apply { function, arguments } => self.apply(function, arguments, stream),
            Kernel::Sum { arcsine, weight, is_first_chunk } => {
                specialised!(memory.sum(op.points, is_first_chunk, stream), []
                    arcsine => [false, true], 0 => [0], weight as usize => [0, 1, 2]);
            }
            Kernel::Correlations { products, weight, is_first_chunk } => {
                specialised!(memory.sum(op.points, is_first_chunk, stream), []
                    true => [true], products => [1, 2], weight as usize => [0, 1, 2]);
            }
        }
    }

    #[inline(always)]
    fn load(self, spreads: &Spreads, vectors: Range<usize>, count: usize, stream: &[u32]) {
        let (mut rest, _) = stream.as_chunks::<2>();
        for spread in &spreads.vectors[vectors] {
            let points;
            (points, rest) = rest.split_at(count);
            match *spread {
                Spread::Run(offset) => {
                    for &[target, slot] in points {
                        self.set_cell(target, self.read::<[f64; LANES]>(slot, offset).simd_into(self.simd));
                    }
                }
                Spread::Same(offset) => {
                    for &[target, slot] in points {
                        self.set_cell(target, f64x8::splat(self.simd, self.read(slot, offset)));
                    }
                }
                Spread::Scattered(entry) => {
                    let offsets = spreads.scattered[entry as usize];
                    for &[target, slot] in points {
                        self.set_cell(target, self.gather(slot, offsets));
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn store(self, plan: &Plan, targets: &Spreads, first_vector: usize) {
        for (&result, spread) in plan.results.iter().zip(&targets.vectors[first_vector..]) {
            let values: [f64; LANES] = self.cell(result).into();
            match *spread {
                Spread::Run(offset) => self.write(plan.target + offset as usize, values),
                Spread::Same(offset) => self.write(plan.target + offset as usize, values[0]),
                Spread::Scattered(entry) => {
                    for (offset, value) in targets.scattered[entry as usize].into_iter().zip(values) {
                        self.write(plan.target + offset as usize, value);
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn combination<const PRODUCTS: usize, const SCALES: usize, const SUBTRACT: bool, const FIRST_IS_SLOT: bool>(
        self,
        operands: &[u32],
    ) -> f64x8<S> {
        let mut value = self.cell_or_slot::<FIRST_IS_SLOT>(operands[0]);
        for product in 0..PRODUCTS {
            let (left, right) = (self.cell(operands[1 + 2 * product]), self.cell(operands[2 + 2 * product]));
            value = if SUBTRACT { -left } else { left }.mul_add(right, value);
        }
        match SCALES {
            0 => value,
            1 => value * self.cell(operands[1 + 2 * PRODUCTS]),
            _ => value * (self.cell(operands[1 + 2 * PRODUCTS]) * self.cell(operands[2 + 2 * PRODUCTS])),
        }
    }

    #[inline(never)]
    fn combine<const PRODUCTS: usize, const SCALES: usize, const SUBTRACT: bool, const FIRST_IS_SLOT: bool>(
        self,
        stream: &[u32],
    ) {
        vectorised!(self.simd, {
            for point in stream.chunks_exact(2 + 2 * PRODUCTS + SCALES) {
                self.set_cell(point[0], self.combination::<PRODUCTS, SCALES, SUBTRACT, FIRST_IS_SLOT>(&point[1..]));
            }
        });
    }

    /// With `PRODUCTS`, the terms are correlations.
    #[inline(never)]
    fn sum<const ARCSINE: bool, const PRODUCTS: usize, const WEIGHT: usize>(
        self,
        points: usize,
        is_first_chunk: bool,
        stream: &[u32],
    ) {
        vectorised!(self.simd, self.sum_inline::<ARCSINE, PRODUCTS, WEIGHT>(points, is_first_chunk, stream));
    }

    #[inline(always)]
    fn sum_inline<const ARCSINE: bool, const PRODUCTS: usize, const WEIGHT: usize>(
        self,
        points: usize,
        is_first_chunk: bool,
        mut stream: &[u32],
    ) {
        let each = if PRODUCTS == 0 { 1 } else { 3 + 2 * PRODUCTS } + usize::from(WEIGHT != Weight::None as usize);
        while let Some((&target, rest)) = stream.split_first() {
            let own;
            (own, stream) = rest.split_at(points * each);
            let mut total = if is_first_chunk { f64x8::splat(self.simd, 0.0) } else { self.cell(target) };
            let (mut groups, mut arcsine) = (own.chunks_exact(GROUP * each), Arcsine::new(points / GROUP));
            let rest = groups.remainder().chunks_exact(each);
            if let Some(group) = groups.next() {
                // Each group is read one turn early, so that its arcsines need not wait for it.
                let mut terms = self.terms::<GROUP, PRODUCTS, WEIGHT>(group, each);
                for group in groups {
                    let next = self.terms::<GROUP, PRODUCTS, WEIGHT>(group, each);
                    total = terms.add_to::<ARCSINE, WEIGHT>(total, &mut arcsine);
                    terms = next;
                }
                total = terms.add_to::<ARCSINE, WEIGHT>(total, &mut arcsine);
            }
            for point in rest {
                total = self.terms::<1, PRODUCTS, WEIGHT>(point, each).add_to::<ARCSINE, WEIGHT>(total, &mut arcsine);
            }
            self.set_cell(target, total);
        }
    }

    /// The terms of `COUNT` points, which have `each` addresses.
    #[inline(always)]
    fn terms<const COUNT: usize, const PRODUCTS: usize, const WEIGHT: usize>(
        self,
        points: &[u32],
        each: usize,
    ) -> Terms<S, COUNT> {
        let zeros = [f64x8::splat(self.simd, 0.0); COUNT];
        let mut terms = Terms { values: zeros, weights: zeros };
        for member in 0..COUNT {
            let point = &points[member * each..][..each];
            terms.values[member] =
                if PRODUCTS == 0 { self.cell(point[0]) } else { self.combination::<PRODUCTS, 2, true, true>(point) };
            if WEIGHT == Weight::Slot as usize {
                terms.weights[member] = self.cell_or_slot::<true>(point[each - 1]);
            } else if WEIGHT == Weight::Cell as usize {
                terms.weights[member] = self.cell(point[each - 1]);
            }
        }
        terms
    }

    #[inline(always)]
    fn apply(self, function: Function, arguments: usize, stream: &[u32]) {
        macro_rules! each_point {
            (|$($argument:ident),*| $value:expr) => {
                for &[target, $($argument),*] in stream.as_chunks().0 {
                    $(let $argument = self.cell($argument);)*
                    self.set_cell(target, $value);
                }
            };
        }
        match function {
            Function::Sqrt => each_point!(|x| x.sqrt()),
            Function::InverseSqrt => each_point!(|x| inverse_sqrt(x)),
            Function::Asin => {
                let mut arcsine = Arcsine::new(stream.len() / 2);
                each_point!(|x| arcsine.of([x])[0]);
            }
            Function::Abs => each_point!(|x| x.abs()),
            Function::Divide => each_point!(|x, y| x / y),
            Function::Select => {
                each_point!(|condition, then, otherwise| condition.simd_eq(1.0).select(then, otherwise + condition))
            }
            _ => {
                for point in stream.chunks_exact(1 + arguments) {
                    let arguments = [1, 2, 3].map(|argument| self.cell(point[argument.min(arguments)]).into());
                    self.set_cell(point[0], lane_by_lane(function, &arguments).simd_into(self.simd));
                }
            }
        }
    }
}

/// Some terms of a sum, in registers.
#[derive(Clone, Copy)]
struct Terms<S: Simd, const COUNT: usize> {
    values: [f64x8<S>; COUNT],
    weights: [f64x8<S>; COUNT],
}

impl<S: Simd, const COUNT: usize> Terms<S, COUNT> {
    #[inline(always)]
    fn add_to<const ARCSINE: bool, const WEIGHT: usize>(self, mut total: f64x8<S>, arcsine: &mut Arcsine) -> f64x8<S> {
        let values = if ARCSINE { arcsine.of(self.values) } else { self.values };
        for (&value, &weight) in values.iter().zip(&self.weights) {
            total = if WEIGHT == Weight::None as usize { total + value } else { value.mul_add(weight, total) };
        }
        total
    }
}

#[inline(never)]
fn lane_by_lane(function: Function, arguments: &[[f64; LANES]; 3]) -> [f64; LANES] {
    std::array::from_fn(|lane| function.apply([0, 1, 2].map(|argument| arguments[argument][lane])))
}
