//! The state at every time of a run, for the adjoint equations to read.

use super::{limits, recorder::Interpolant};

/// Chebyshev's points on a step, and their barycentric weights. Six reproduce either method's own polynomial.
const NODES: [f64; 6] =
    [0.0, 0.095_491_502_812_526_3, 0.345_491_502_812_526_3, 0.654_508_497_187_473_7, 0.904_508_497_187_473_7, 1.0];
const WEIGHTS: [f64; 6] = [0.5, -1.0, 1.0, -1.0, 1.0, -0.5];

#[derive(Default)]
pub struct Trajectory {
    /// The first and the last time of each step.
    pub steps: Vec<(f64, f64)>,
    /// The times on both sides of the start, and of each jump or kink.
    pub gaps: Vec<(f64, f64)>,
    /// For each step, the state at each node.
    states: Vec<f64>,
}

impl Trajectory {
    pub(super) fn push(&mut self, start: f64, end: f64, len: usize, interpolant: Interpolant) -> Result<(), String> {
        let first = self.states.len();
        if first > limits::CURVE_NUMBERS {
            return Err(format!("its states have reached the limit of {} numbers", limits::CURVE_NUMBERS));
        }
        if end > start {
            self.steps.push((start, end));
            self.states.resize(first + NODES.len() * len, 0.0);
            for (node, state) in NODES.iter().zip(self.states[first..].chunks_mut(len)) {
                interpolant(start + node * (end - start), state);
            }
        }
        Ok(())
    }

    /// Writes the state at a time. There must be a step.
    pub fn at(&self, alpha: f64, state: &mut [f64]) {
        let step = self.steps.partition_point(|step| step.1 < alpha).min(self.steps.len() - 1);
        let (start, end) = self.steps[step];
        let place = ((alpha - start) / (end - start)).clamp(0.0, 1.0);
        let mut weights: [f64; 6] = std::array::from_fn(|node| WEIGHTS[node] / (place - NODES[node]));
        if weights.iter().any(|weight| weight.is_infinite()) {
            weights = weights.map(|weight| weight.is_infinite().into());
        }
        let total: f64 = weights.iter().sum();
        state.fill(0.0);
        for (weight, known) in weights.iter().zip(self.states[step * NODES.len() * state.len()..].chunks(state.len())) {
            state.iter_mut().zip(known).for_each(|(value, known)| *value += weight / total * known);
        }
    }
}
