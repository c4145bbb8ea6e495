//! The ops of one nest or product, and the loop that runs them on one thread or several.

use std::sync::Arc;

use macrodyn_program::LANES;
use macrodyn_special::VectorLevel;

use super::{Frame, Op};
use crate::exec::{
    pool::{Job, ThreadPool},
    vector::arena::Arena,
};

#[derive(Clone, Copy)]
pub struct Strip {
    pub first_vector: usize,
    pub code: usize,
}

/// Only the planner makes one, so its addresses are within `slots` and `cells`.
pub struct Plan {
    pub(in crate::exec::vector) strips: Vec<Strip>,
    pub(in crate::exec::vector) codes: Vec<Vec<Op>>,
    /// The length of the workspace, with its padding.
    pub(in crate::exec::vector) slots: usize,
    /// Cells of scratch.
    pub(in crate::exec::vector) cells: usize,
    /// How many threads it can keep busy.
    pub(in crate::exec::vector) threads: usize,
}

/// A plan at work on an arena.
pub struct Task {
    plan: Arc<Plan>,
    level: VectorLevel,
    start: *mut f64,
    area: usize,
}

// SAFETY: each thread writes only its own scratch area and the components of its own strips, no
// nest reads the tensor that it writes, and the arena is borrowed until the last strip is done.
unsafe impl Send for Task {}
// SAFETY: as above.
unsafe impl Sync for Task {}

impl Job for Task {
    fn run(&self, thread: usize, part: usize) {
        // Parts count down, and the widest strips should go first.
        let strip = self.plan.strips.len() - 1 - part;
        run_strip(&self.plan, strip, self.level, self.start, thread * self.area);
    }
}

#[inline(always)]
fn run_strip(plan: &Plan, strip: usize, level: VectorLevel, slots: *mut f64, area: usize) {
    let strip = plan.strips[strip];
    let cells = slots.wrapping_add(plan.slots + area * LANES);
    let frame = Frame { level, slots, cells, first_vector: strip.first_vector };
    plan.codes[strip.code].iter().for_each(|op| op(&frame));
}

impl Plan {
    /// Fills the tensor.
    #[inline]
    pub fn run(self: &Arc<Self>, level: VectorLevel, arena: &mut Arena, pool: &mut ThreadPool<Task>) {
        assert_eq!(self.slots, arena.len());
        let threads = if self.threads > 1 { pool.grow_to(self.threads) } else { 1 };
        arena.reserve(self.cells, threads);
        let start = arena.start();
        if threads > 1 {
            pool.run(Task { plan: self.clone(), level, start, area: arena.cells }, self.strips.len());
        } else {
            (0..self.strips.len()).for_each(|strip| run_strip(self, strip, level, start, 0));
        }
    }
}
