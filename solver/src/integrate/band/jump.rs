//! The covariance across an event.
//!
//! A run that is δx off the curve meets the condition's surface s = 0 later by δα = −∇s·δx / s′. So the event takes δx to
//! G δx + (G f⁻ + ∂ₜG − f⁺) δα, where G is the Jacobian of the jump and f the right-hand side. This is the saltation matrix.

use macrodyn_program::Layout;
use nalgebra::{DMatrix, DVector};

use super::linear::{Linearisation, slots_in};
use crate::{integrate::trajectory::Restart, numerics::slices::largest};

/// The step of a central difference, as a part of its variable.
const STEP: f64 = 1e-6;

/// The matrix, and whether it leaves out that several units meet their surfaces at different times. `jumps` is the layout of
/// the curve's own jumps.
pub fn saltation(
    linear: &mut Linearisation,
    jumps: &Layout,
    restart: &Restart,
    is_start: bool,
) -> Result<(DMatrix<f64>, bool), String> {
    let (alpha, before, all) = (restart.after, linear.state_from(&restart.jumps[0]), linear.evaluator.start().1.len());
    let rhs = |linear: &mut Linearisation, alpha, state: &[f64]| {
        linear.evaluator.rhs(alpha, state).map(DVector::from_column_slice).map_err(|error| error.to_string())
    };
    let entering = rhs(linear, restart.before, &before)?;
    let (mut matrix, mut velocity, mut state, mut units) =
        (DMatrix::identity(all, all), entering.clone(), before.clone(), Vec::new());
    for given in &restart.jumps {
        let first = linear.evaluator.layout().states.len();
        let own = linear.evaluator.jumps.as_mut().expect("the model has events");
        let masks = slots_in(jumps, own.evaluator.layout().states[first..].iter()).into_iter().map(|slot| given[slot]);
        let input: Vec<_> = state.iter().copied().chain(masks).collect();
        let mut columns = DMatrix::zeros(input.len(), input.len());
        own.evaluator.usable_jacobian(alpha, &input, columns.as_mut_slice());
        let jacobian = columns.view((0, 0), (all, all));
        (matrix, velocity) =
            (jacobian * matrix, jacobian * velocity + DVector::from(own.time_derivative(alpha, &input)?));
        units.push(input[all..].iter().sum::<f64>());
        state = own.after(alpha, &input)?;
    }
    let delay = if is_start { None } else { delay(linear, restart.before, &before, &entering) };
    let is_rough = units[0] > 1.0 && delay.as_ref().is_some_and(|own| own.amax() > 0.0);
    if let Some(delay) = delay {
        matrix += (velocity - rhs(linear, alpha, &state)?) * delay.transpose();
    }
    Ok((matrix.view((0, 0), (linear.len(), linear.len())).into(), is_rough))
}

/// The gradient of the event's time, if a switch passes zero there.
fn delay(linear: &mut Linearisation, alpha: f64, state: &[f64], rhs: &DVector<f64>) -> Option<DVector<f64>> {
    let program = linear.evaluator.system().program();
    let first = usize::from(program.has_stop) + linear.evaluator.jumps.as_ref()?.truths();
    let mut switches = |alpha, state: &[f64]| {
        Some(DVector::from_column_slice(&linear.evaluator.stop_values(alpha, state).ok()?[first..]))
    };
    let (values, span) = (switches(alpha, state)?, alpha.abs().max(1.0));
    let by_time = (switches(alpha + STEP * span, state)? - switches(alpha - STEP * span, state)?) / (2.0 * STEP * span);
    let mut gradients = DMatrix::zeros(values.len(), state.len());
    for (component, mut column) in gradients.column_iter_mut().enumerate() {
        let step = STEP * state[component].abs().max(1e-3 * largest(state)).max(f64::MIN_POSITIVE);
        let [ahead, behind] = [step, -step].map(|step| {
            let mut moved = state.to_vec();
            moved[component] += step;
            switches(alpha, &moved)
        });
        column.copy_from(&((ahead? - behind?) / (2.0 * step)));
    }
    let rates = &gradients * rhs + by_time;
    let nearest = (0..values.len()).find(|&own| values[own].abs() < Restart::reach(alpha) * rates[own].abs())?;
    Some(gradients.row(nearest).transpose() / -rates[nearest])
}
