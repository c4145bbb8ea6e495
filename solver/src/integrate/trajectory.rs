//! The state at every time of a run, for the adjoint equations to read.

use super::{branches::Branches, methods::Step};
use crate::{
    limits,
    numerics::{real::Real, slices::add_multiple},
};

/// Chebyshev's points on a step, and their barycentric weights. Six reproduce either method's own polynomial.
const NODES: [f64; 6] =
    [0.0, 0.095_491_502_812_526_3, 0.345_491_502_812_526_3, 0.654_508_497_187_473_7, 0.904_508_497_187_473_7, 1.0];
const WEIGHTS: [f64; 6] = [0.5, -1.0, 1.0, -1.0, 1.0, -0.5];

/// Where a smooth interval begins: at the start, after a jump or a kink in time, or at a crossing of the state.
pub struct Restart {
    /// The times on both sides.
    pub before: f64,
    pub after: f64,
    /// The lock whose crossing it is, if it is one.
    pub crossed: Option<usize>,
    /// Those of the interval that follows.
    pub branches: Branches,
    /// The input of the jump of each event that happens here, and the first time at which a row shows their result.
    pub jumps: Vec<Vec<f64>>,
    pub shown_from: f64,
}

impl Restart {
    /// A switch is what has set an event off if it passes zero within so long of that.
    pub fn reach(alpha: f64) -> f64 {
        1e-8 * alpha.abs().max(1.0)
    }
}

#[derive(Default)]
pub struct Trajectory {
    /// The first and the last time of each step.
    pub steps: Vec<(f64, f64)>,
    pub restarts: Vec<Restart>,
    /// For each step, the state at each node.
    states: Vec<f64>,
}

impl Trajectory {
    /// Keeps a step up to a time.
    pub(super) fn push<T: Real>(&mut self, step: &Step<T>, end: f64) -> Result<(), String> {
        let (first, start, mut state) = (self.states.len(), step.alpha(0.0), Vec::new());
        if first > limits::CURVE_NUMBERS {
            return Err(format!("its states have reached the limit of {} numbers", limits::CURVE_NUMBERS));
        }
        if end > start {
            self.steps.push((start, end));
            for node in NODES {
                step.interpolate(step.fraction(start + node * (end - start)), &mut state);
                self.states.extend(state.iter().map(|value| value.rounded()));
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
            add_multiple(state, weight / total, known);
        }
    }
}
