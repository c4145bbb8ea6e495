//! What an optimisation asks of a run.

use macrodyn_program::Constraint;

use super::{Expr, Model};

/// The numbers that an optimisation reads at the end of a run.
#[derive(Clone, Debug, Default)]
pub struct Goal {
    /// What is made least, unless that is the time.
    pub objective: Option<Expr>,
    /// Each with its left and its right side.
    pub constraints: Vec<(Constraint, [Expr; 2])>,
    /// How many of the last tensors are states that accumulate an `integral(f)`.
    pub accumulators: usize,
}

impl Goal {
    /// In the order of [`macrodyn_program::Adjoint::objective`].
    pub fn values(&self) -> impl Iterator<Item = &Expr> {
        self.objective.iter().chain(self.constraints.iter().flat_map(|(_, sides)| sides))
    }
}

impl Model {
    /// The model with the user's own states alone. A goal that needs others is left out.
    pub fn without_accumulators(mut self) -> Self {
        if self.goal.accumulators > 0 {
            self.tensors.truncate(self.tensors.len() - self.goal.accumulators);
            self.goal = Goal::default();
        }
        self
    }
}
