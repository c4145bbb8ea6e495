//! One aligned allocation: the workspace, and then a scratch area for each thread.
//! So a single offset reaches a vector in either.

use std::ops::{Deref, DerefMut};

use macrodyn_program::LANES;

use super::Cell;

/// It dereferences to the workspace.
#[derive(Default)]
pub struct Arena {
    numbers: Vec<f64>,
    /// The numbers before the first cache line.
    skipped: usize,
    slots: usize,
    /// The length of each scratch area.
    pub(super) cells: usize,
    areas: usize,
}

impl Arena {
    pub fn new(slots: usize) -> Self {
        Self::with_scratch(Self::padded(slots), 0, 1)
    }

    /// How far the first scratch area is from the first slot. A vector may be read from any slot.
    pub(super) fn padded(slots: usize) -> usize {
        slots.next_multiple_of(LANES) + LANES
    }

    fn with_scratch(slots: usize, cells: usize, areas: usize) -> Self {
        let numbers = vec![0.0; slots + (cells * areas + 1) * LANES];
        let skipped = numbers.as_ptr().addr().wrapping_neg() % size_of::<Cell>() / size_of::<f64>();
        Self { numbers, skipped, slots, cells, areas }
    }

    /// Makes sure of so many scratch areas of so many cells.
    #[inline]
    pub(super) fn reserve(&mut self, cells: usize, areas: usize) {
        if cells > self.cells || areas > self.areas {
            self.grow(cells, areas);
        }
    }

    #[cold]
    fn grow(&mut self, cells: usize, areas: usize) {
        let mut larger = Self::with_scratch(self.slots, self.cells.max(cells), self.areas.max(areas));
        larger.copy_from_slice(self);
        *self = larger;
    }

    /// The first slot, as a pointer that may reach the scratch areas too.
    pub(super) fn start(&mut self) -> *mut f64 {
        self.numbers[self.skipped..].as_mut_ptr()
    }
}

impl Deref for Arena {
    type Target = [f64];

    #[inline]
    fn deref(&self) -> &[f64] {
        &self.numbers[self.skipped..][..self.slots]
    }
}

impl DerefMut for Arena {
    #[inline]
    fn deref_mut(&mut self) -> &mut [f64] {
        &mut self.numbers[self.skipped..][..self.slots]
    }
}
