//! A nest's lanes, cut into vectors, and where each vector's numbers lie in the workspace.

use std::{cell::RefCell, collections::HashMap, sync::Arc};

use itertools::Itertools;
use macrodyn_program::{LANES, Nest, strides};

/// An access pattern: where the eight lanes of one vector are, from some first slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Side by side, from this slot on.
    Contiguous(u32),
    /// All in this slot.
    Broadcast(u32),
    Scattered([u32; LANES]),
}

impl Access {
    fn of(slots: [u32; LANES]) -> Self {
        if slots.iter().all_equal() {
            Self::Broadcast(slots[0])
        } else if slots.iter().tuple_windows().all(|(slot, next)| slot + 1 == *next) {
            Self::Contiguous(slots[0])
        } else {
            Self::Scattered(slots)
        }
    }

    pub fn slots(&self) -> [u32; LANES] {
        match *self {
            Self::Contiguous(first) => std::array::from_fn(|lane| first + lane as u32),
            Self::Broadcast(slot) => [slot; LANES],
            Self::Scattered(slots) => slots,
        }
    }

    /// The highest slot.
    pub fn reach(&self) -> usize {
        self.slots().into_iter().fold(0, u32::max) as usize
    }

    /// The lowest slot, and the pattern from there.
    pub fn anchored(&self) -> (usize, Self) {
        let lowest = self.slots().into_iter().fold(u32::MAX, u32::min);
        (lowest as usize, Self::of(self.slots().map(|slot| slot - lowest)))
    }
}

pub struct Lanes {
    rank: usize,
    /// The indices of each lane's component, one after another.
    indices: Vec<u32>,
    pub count: usize,
    /// By their strides.
    accesses: RefCell<HashMap<Vec<usize>, Arc<[Access]>>>,
}

impl Lanes {
    pub fn of(nest: &Nest) -> Self {
        let mut lanes = Self { rank: nest.shape.len(), indices: Vec::new(), count: 0, accesses: RefCell::default() };
        for lane in nest.lanes() {
            lanes.indices.extend(lane.into_iter().map(|index| index as u32));
            lanes.count += 1;
        }
        lanes
    }

    pub fn vectors(&self) -> usize {
        self.count.div_ceil(LANES)
    }

    /// The slots at these strides, for each vector. Spare lanes repeat the last one.
    pub fn accesses(&self, strides: &[usize]) -> Arc<[Access]> {
        let slot = |lane: usize| {
            let indices = &self.indices[lane.min(self.count - 1) * self.rank..];
            indices.iter().zip(strides).map(|(&index, stride)| index as usize * stride).sum::<usize>() as u32
        };
        let access = |vector: usize| Access::of(std::array::from_fn(|lane| slot(vector * LANES + lane)));
        let mut known = self.accesses.borrow_mut();
        known.entry(strides.to_vec()).or_insert_with(|| (0..self.vectors()).map(access).collect()).clone()
    }

    /// Where the results go: to each lane's own component, and to each of its mirror images.
    pub fn images(&self, nest: &Nest) -> Vec<Arc<[Access]>> {
        let own = strides(&nest.shape);
        let mirrored = nest.symmetry.iter().map(|permutation| {
            let mut mirrored = vec![0; self.rank];
            permutation.iter().zip(&own).for_each(|(&from, &stride)| mirrored[from] = stride);
            mirrored
        });
        std::iter::once(own.clone()).chain(mirrored).map(|strides| self.accesses(&strides)).collect()
    }
}
