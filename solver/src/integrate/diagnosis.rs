//! Why a run goes no further.

use super::field::Field;
use crate::{exec::evaluator::Evaluator, format::short, limits, numerics::slices::largest};

/// Names the largest component, if it has grown a millionfold.
fn runaway(evaluator: &Evaluator, state: &[f64]) -> Option<String> {
    let (component, value) = state.iter().enumerate().max_by(|left, right| left.1.abs().total_cmp(&right.1.abs()))?;
    (value.abs() > 1e6 * largest(evaluator.start().1).max(1.0))
        .then(|| format!("`{}` diverges: it has reached {}", evaluator.components()[component], short(*value)))
}

/// Why no step can be taken from a state: what failed in the last try, or what changes fastest.
pub fn stuck(field: &mut Field, alpha: f64, state: &[f64]) -> String {
    if let Some(growth) = runaway(&field.evaluator, state) {
        return growth;
    }
    let names = field.evaluator.components();
    let rhs = match (field.fault.take(), field.evaluator.rhs(alpha, state)) {
        (_, Err(error)) => return error.to_string(),
        (Some(error), _) => return format!("just past there, {error}"),
        (None, Ok(rhs)) => rhs,
    };
    let rate = |component: &usize| rhs[*component].abs() / (state[*component].abs() + limits::UNDERFLOW);
    let fastest = (0..state.len()).max_by(|left, right| rate(left).total_cmp(&rate(right))).unwrap_or_default();
    let (value, derivative) = (short(state[fastest]), short(rhs[fastest]));
    format!("no step is small enough: `{}` is {value} and its derivative is {derivative}", names[fastest])
}

pub fn out_of_steps(evaluator: &Evaluator, state: &[f64], is_only_explicit: bool) -> String {
    if let Some(growth) = runaway(evaluator, state) {
        return format!("{growth} in the limit of {} steps", limits::STEPS);
    }
    let advice = if 50 * evaluator.statistics.restarts > limits::STEPS {
        "; its conditions change again and again"
    } else if is_only_explicit {
        "; if the model is stiff, let the solver be auto or bdf"
    } else {
        ""
    };
    format!("it has taken the limit of {} steps{advice}", limits::STEPS)
}

pub fn nearly_singular(system: &str) -> String {
    format!(
        "the linear system of `{system}` is so nearly singular that rounding swamps its solution, \
         as where two vectors come to coincide or to be opposite"
    )
}
