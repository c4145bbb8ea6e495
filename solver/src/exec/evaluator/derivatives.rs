//! The derivatives of a model's functions: J·v, and the transposed routines.

use macrodyn_program::{Of, RoutineId};
use nalgebra::DMatrix;

use super::Evaluator;
use crate::{
    error::Error,
    limits,
    numerics::slices::{is_finite, largest, tabulate},
    results::point::Point,
};

impl<P: From<Point>> Evaluator<P> {
    /// The exact product of the Jacobian with a direction, or an error that names a component that is not finite.
    /// Products in a row at one state share part of their work.
    pub fn jacobian_product(&mut self, alpha: f64, state: &[f64], direction: &[f64]) -> Result<&[f64], Error> {
        self.linearise(alpha, state);
        self.tangent(direction);
        self.tangent_fault().map_or(Ok(self.machine.result(&self.system, RoutineId::Tangent)), Err)
    }

    fn tangent_fault(&self) -> Option<Error> {
        self.fault("the Jacobian in the row of ", &self.layout.states, RoutineId::Tangent)
    }

    /// The exact Jacobian: row r, column c is the derivative of component r of the right-hand side by component c.
    pub fn jacobian(&mut self, alpha: f64, state: &[f64]) -> Result<DMatrix<f64>, Error> {
        if self.state_len > limits::DENSE_EQUATIONS {
            return Err(Error::Setting(format!(
                "a dense Jacobian is limited to {} equations, and this model has {}",
                limits::DENSE_EQUATIONS,
                self.state_len
            )));
        }
        let (mut jacobian, mut unit) = (DMatrix::zeros(self.state_len, self.state_len), vec![0.0; self.state_len]);
        self.linearise(alpha, state);
        for (position, mut column) in jacobian.column_iter_mut().enumerate() {
            unit[position] = 1.0;
            column.copy_from_slice(self.tangent(&unit));
            unit[position] = 0.0;
            self.tangent_fault().map_or(Ok(()), Err)?;
        }
        Ok(jacobian)
    }

    pub(crate) fn linearise(&mut self, alpha: f64, state: &[f64]) {
        self.set_inputs(alpha, state);
        let last = &mut self.linearised;
        if (last.alpha, &last.state[..]) != (alpha, state) {
            self.machine.run(&self.system, RoutineId::Linearise);
            (last.alpha, last.solve_error) = (alpha, self.machine.solve_error);
            state.clone_into(&mut last.state);
        }
        self.machine.solve_error = last.solve_error;
    }

    /// J·v at the state of the last [`Self::linearise`].
    fn tangent(&mut self, direction: &[f64]) -> &[f64] {
        self.statistics.jacobian_products += 1;
        self.machine.workspace[self.direction_slot..][..self.state_len].copy_from_slice(direction);
        self.machine.run(&self.system, RoutineId::Tangent)
    }

    /// J·v for the integrator, which needs only an estimate. Where there is no derivative, as at √0,
    /// a difference quotient stands in, and where there is none of that either, zero.
    pub(crate) fn usable_tangent(&mut self, alpha: f64, state: &[f64], direction: &[f64], product: &mut [f64]) {
        product.copy_from_slice(self.tangent(direction));
        if is_finite(product) {
            return;
        }
        let length = f64::EPSILON.sqrt() * largest(state).max(1e-3);
        let moved = [length, -length].into_iter().find_map(|step| {
            let moved: Vec<_> = state.iter().zip(direction).map(|(value, along)| value + step * along).collect();
            self.rhs(alpha, &moved).ok().map(|rhs| (step, rhs.to_vec()))
        });
        // Last, so that the workspace holds the state again.
        let centre = self.rhs(alpha, state).ok();
        for (component, entry) in product.iter_mut().enumerate().filter(|(_, entry)| !entry.is_finite()) {
            *entry = moved
                .as_ref()
                .zip(centre)
                .map_or(0.0, |((step, moved), centre)| (moved[component] - centre[component]) / step);
        }
    }

    /// The Jacobian for an integrator, by columns. Where there is no derivative, an estimate stands in.
    #[doc(hidden)]
    pub fn usable_jacobian(&mut self, alpha: f64, state: &[f64], columns: &mut [f64]) {
        self.linearise(alpha, state);
        let columns = columns.chunks_exact_mut(state.len());
        tabulate(&mut vec![0.0; state.len()], columns, |unit, column| self.usable_tangent(alpha, state, unit, column));
    }

    /// The gradient of a weighted sum of a routine's results. `gradient` has a number for each of [`Self::inputs`].
    ///
    /// It panics unless the model was compiled with a control.
    #[doc(hidden)]
    pub fn gradient(&mut self, of: Of, alpha: f64, state: &[f64], weights: &[f64], gradient: &mut [f64]) {
        self.set_inputs(alpha, state);
        let transposed = &self.system.program().adjoint.routines[of.place()];
        self.machine.workspace[transposed.weights..][..weights.len()].copy_from_slice(weights);
        gradient.fill(0.0);
        for (&slot, &entry) in
            transposed.slots.iter().zip(self.machine.run(&self.system, RoutineId::Transposed(of.place())))
        {
            gradient[slot] = entry;
        }
    }
}
