//! A nest's lanes, cut into vectors, and where each vector's numbers lie in the workspace.

use itertools::Itertools;
use macrodyn_program::{Nest, strides};

use super::LANES;

/// Where the eight lanes of one vector are, from some first slot.
#[derive(Clone, Copy, Debug)]
pub enum Spread {
    /// Side by side, from this slot on.
    Run(u32),
    /// All in this slot.
    Same(u32),
    /// In the slots that this entry of [`Spreads::scattered`] lists.
    Scattered(u32),
}

/// One way to reach the workspace, for every vector of a nest.
#[derive(Debug, Default)]
pub struct Spreads {
    pub vectors: Vec<Spread>,
    pub scattered: Vec<[u32; LANES]>,
    /// The highest slot that is reached.
    pub reach: usize,
}

pub struct Lanes {
    rank: usize,
    /// The indices of each lane's component, one after another.
    indices: Vec<u32>,
    count: usize,
}

impl Lanes {
    pub fn of(nest: &Nest) -> Self {
        let mut lanes = Self { rank: nest.shape.len(), indices: Vec::new(), count: 0 };
        for lane in nest.lanes() {
            lanes.indices.extend(lane.into_iter().map(|index| index as u32));
            lanes.count += 1;
        }
        lanes
    }

    pub fn vectors(&self) -> usize {
        self.count.div_ceil(LANES)
    }

    /// The slots at these strides. Spare lanes repeat the last one.
    pub fn spreads(&self, strides: &[usize]) -> Spreads {
        let slot = |lane: usize| {
            let indices = &self.indices[lane.min(self.count - 1) * self.rank..];
            indices.iter().zip(strides).map(|(&index, stride)| index as usize * stride).sum::<usize>() as u32
        };
        let mut spreads = Spreads::default();
        for vector in 0..self.vectors() {
            let slots: [u32; LANES] = std::array::from_fn(|lane| slot(vector * LANES + lane));
            spreads.reach = slots.iter().fold(spreads.reach, |reach, &slot| reach.max(slot as usize));
            spreads.vectors.push(if slots.iter().all_equal() {
                Spread::Same(slots[0])
            } else if slots.iter().tuple_windows().all(|(slot, next)| slot + 1 == *next) {
                Spread::Run(slots[0])
            } else {
                spreads.scattered.push(slots);
                Spread::Scattered(spreads.scattered.len() as u32 - 1)
            });
        }
        spreads
    }

    /// Where the results go: to each lane's own component, and to each of its mirror images.
    pub fn targets(&self, nest: &Nest) -> Vec<Spreads> {
        let own = strides(&nest.shape);
        let mirrored = nest.symmetry.iter().map(|permutation| {
            let mut mirrored = vec![0; self.rank];
            permutation.iter().zip(&own).for_each(|(&from, &stride)| mirrored[from] = stride);
            mirrored
        });
        std::iter::once(own.clone()).chain(mirrored).map(|strides| self.spreads(&strides)).collect()
    }
}
