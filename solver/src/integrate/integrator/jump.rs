//! The model's own events, at a restart.

use macrodyn_program::RoutineId;

use super::{Halt, Integrator};
use crate::numerics::{real::Real, slices::rounded};

/// The earliest time that counts as that of an event. A row that was meant for the same time so shows the state after it,
/// whichever way the crossing has rounded.
pub fn coincident(alpha: f64) -> f64 {
    alpha - 1e-13 * alpha.abs()
}

impl<T: Real> Integrator<'_, '_, T> {
    /// Lets the events happen that are due, one after another. Gives the input of each jump.
    pub(super) fn jump(&mut self, alpha: f64) -> Result<Vec<Vec<f64>>, Halt> {
        let (field, mut inputs) = (&mut self.field, Vec::new());
        while field.evaluator.jumps.is_some() {
            let values = rounded(&field.evaluate(RoutineId::Stop, (alpha, &self.state), &[]));
            let Some((event, masks)) = self.events.triggers.next(&field.evaluator, alpha, &values)? else { break };
            let input: Vec<_> = self.state.iter().copied().chain(masks.into_iter().map(T::from)).collect();
            self.state = field.evaluator.jumps.as_mut().expect("the model has events").after(alpha, &input)?;
            self.recorder.events.push(event);
            inputs.push(rounded(&input));
        }
        if !inputs.is_empty() {
            field.begin((alpha, &self.state));
            self.tolerance.pairs.clear();
            self.monitor.has_inspected = false;
        }
        Ok(inputs)
    }
}
