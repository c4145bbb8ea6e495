//! Components that are nearly equal. Their difference may be the mode that ends a plateau, so it has a tolerance of its own.

use itertools::{Itertools, izip};

use super::field::{At, Field};
use crate::numerics::{real::Real, slices::rounded};

/// Components are a pair if they agree to this part.
const NEARLY_EQUAL: f64 = 1e-4;
/// The length of a step times the rate of a difference, from which on that may be slaved.
pub const SLAVED: f64 = 0.2;
/// The unit of a difference is within these parts of its components' units.
const FINER: (f64, f64) = (1e-13, 0.1);

/// Neighbours by size. In a *chain* of pairs, each `right` is the next `left`.
#[derive(Clone, Copy)]
pub struct Pair {
    pub left: usize,
    pub right: usize,
    /// The error that their difference may have.
    pub allowed: f64,
}

pub fn find<T: Real>(state: &[T]) -> Vec<Pair> {
    let order =
        (0..state.len()).sorted_unstable_by(|&left, &right| state[left].rounded().total_cmp(&state[right].rounded()));
    let is_near = |&(left, right): &(usize, usize)| {
        let difference = (state[left] - state[right]).rounded().abs();
        difference > 0.0 && difference < NEARLY_EQUAL * state[left].rounded().abs()
    };
    order.tuple_windows().filter(is_near).map(|(left, right)| Pair { left, right, allowed: f64::INFINITY }).collect()
}

/// Drops those whose difference would die within a few steps of this length, but is driven. It has no memory, and may be
/// no more than the errors of two fast components that follow one value.
pub fn drop_slaved<T: Real>(pairs: &mut Vec<Pair>, field: &mut Field, at: At<T>, velocities: &[f64], length: f64) {
    let (alpha, state) = at;
    let (mut deviations, mut image) = (vec![0.0; state.len()], vec![0.0; state.len()]);
    for chain in pairs.chunk_by(|first, second| first.right == second.left) {
        let members = [chain[0].left].into_iter().chain(chain.iter().map(|pair| pair.right));
        members.for_each(|at| deviations[at] = (state[at] - state[chain[chain.len() / 2].left]).rounded());
    }
    field.tangent((alpha, &rounded(state)), &deviations, &mut image);
    pairs.retain(|pair| {
        let [size, free, actual] = [&deviations, &image, velocities].map(|own| own[pair.left] - own[pair.right]);
        length * free.abs() < SLAVED * size.abs() || (actual - free).abs() < 0.5 * free.abs()
    });
}

/// Each component in its unit, or for the second of a pair, their difference. In these, the maximum norm is nearly the
/// one that steps are judged by.
pub struct Coordinates {
    units: Vec<f64>,
    differences: Vec<Pair>,
}

impl Coordinates {
    pub fn new(mut units: Vec<f64>, pairs: &[Pair]) -> Self {
        let differences = pairs.iter().copied().filter(|pair| pair.allowed < FINER.1 * units[pair.right]).collect_vec();
        differences.iter().for_each(|pair| units[pair.right] = pair.allowed.max(FINER.0 * units[pair.right]));
        Self { units, differences }
    }

    pub fn enter(&self, vector: &mut [f64]) {
        self.differences.iter().rev().for_each(|pair| vector[pair.right] -= vector[pair.left]);
        izip!(vector, &self.units).for_each(|(entry, unit)| *entry /= unit);
    }

    pub fn leave(&self, vector: &mut [f64]) {
        izip!(&mut *vector, &self.units).for_each(|(entry, unit)| *entry *= unit);
        self.differences.iter().for_each(|pair| vector[pair.right] += vector[pair.left]);
    }
}
