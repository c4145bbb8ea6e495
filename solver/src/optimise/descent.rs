//! The quasi-Newton method of Broyden, Fletcher, Goldfarb and Shanno, on one set of knots.
//!
//! It is written here because a step that goes too far has no value at all: its run diverges or
//! never stops. So the line search only backs off, and asks for a gradient once it has accepted.

use nalgebra::{DMatrix, DVector};

use super::{
    adjoint,
    trial::{ROUNDINGS, Runner, Trial},
};

/// The most that one coordinate changes in a step.
pub const STRIDE: f64 = 1.0;
pub const BACKTRACKS: usize = 14;
/// The part of the expected gain that a step must realise.
pub const SUFFICIENT: f64 = 1e-3;
/// The descent ends once so many steps together have gained less than the tolerance.
pub const PATIENCE: usize = 3;

/// The function of a trial's value that is descended. A positive value may fall by orders, so it is its logarithm.
#[derive(Clone, Copy)]
pub enum Cost {
    /// Below `floor`, the value has too few digits to steer by.
    Logarithm {
        floor: f64,
    },
    Multiple {
        unit: f64,
    },
}

impl Cost {
    fn suiting(trial: &Trial) -> Self {
        match trial.value {
            // It may only be passing zero, which the gradient shows beside the size of its terms.
            _ if trial.is_near_rounding() => Self::Multiple { unit: trial.floor / (ROUNDINGS * f64::EPSILON) },
            value if value > 0.0 => Self::Logarithm { floor: trial.floor },
            value => Self::Multiple { unit: -value },
        }
    }

    pub fn of(self, value: f64) -> f64 {
        match self {
            Self::Logarithm { floor } => value.max(floor).ln(),
            Self::Multiple { unit } => value / unit,
        }
    }

    /// Whether a value has left the range that this cost was chosen for.
    pub fn is_outgrown(self, value: f64) -> bool {
        match self {
            Self::Logarithm { floor } => value <= floor,
            Self::Multiple { unit } => value < -10.0 * unit,
        }
    }

    /// The change of a value that changes the cost by 1.
    pub fn unit(self, value: f64) -> f64 {
        if let Self::Multiple { unit } = self { unit } else { value }
    }
}

/// Where a descent has ended.
pub struct Descended {
    pub trial: Trial,
    /// The gain that a whole step of steepest descent still promises, or why there is no gradient.
    pub predicted_gain: Result<f64, String>,
    /// Of each constraint's excess in the Lagrangian, unless there is no gradient.
    pub multipliers: Vec<f64>,
}

/// Improves a trial until the relative gain falls below `tolerance`, in at most so many steps.
pub fn descend(runner: &mut Runner, mut trial: Trial, tolerance: f64, steps: usize) -> Descended {
    let predicted_gain = improve(runner, &mut trial, tolerance, steps);
    Descended { trial, predicted_gain, multipliers: Vec::new() }
}

/// The first guess of the inverse Hessian's diagonal. The Hamiltonian is the same at all times, so the curvature at a
/// knot goes as the time that it governs.
pub fn metric(trial: &Trial) -> DVector<f64> {
    DVector::from(trial.plan.shares()).map(|share| 0.5 / share)
}

/// Takes a step and the change of the gradient along it into the inverse Hessian, if they show an upward curvature.
pub fn update(
    inverse: &mut Option<DMatrix<f64>>,
    metric: &DVector<f64>,
    step: &DVector<f64>,
    change: &DVector<f64>,
) -> bool {
    let curvature = step.dot(change);
    if curvature > 0.0 {
        let scaled = || DMatrix::from_diagonal(metric) * (curvature / metric.component_mul(change).dot(change));
        let inverse = inverse.get_or_insert_with(scaled);
        let image = &*inverse * change;
        inverse.ger((1.0 + image.dot(change) / curvature) / curvature, step, step, 1.0);
        inverse.ger(-1.0 / curvature, step, &image, 1.0);
        inverse.ger(-1.0 / curvature, &image, step, 1.0);
    }
    curvature > 0.0
}

fn improve(runner: &mut Runner, trial: &mut Trial, tolerance: f64, steps: usize) -> Result<f64, String> {
    let cost = Cost::suiting(trial);
    let gradient_of = |runner: &mut Runner, trial: &Trial| {
        let unit = cost.unit(trial.value);
        adjoint::gradient(runner, trial, unit).map(|gradient| DVector::from(gradient) / unit)
    };
    let metric = metric(trial);
    let mut gradient = gradient_of(runner, trial)?;
    let mut inverse: Option<DMatrix<f64>> = None;
    let mut costs = vec![cost.of(trial.value)];
    for left in (0..steps).rev() {
        let direction =
            -inverse.as_ref().map_or_else(|| metric.component_mul(&gradient), |inverse| inverse * &gradient);
        let Some((next, step)) = search_line(runner, trial, cost, &gradient, direction) else {
            if inverse.take().is_none() {
                break;
            }
            continue;
        };
        *trial = next;
        if cost.is_outgrown(trial.value) {
            return improve(runner, trial, tolerance, left);
        }
        let change = -std::mem::replace(&mut gradient, gradient_of(runner, trial)?) + &gradient;
        update(&mut inverse, &metric, &step, &change);
        costs.push(cost.of(trial.value));
        if costs.len() > PATIENCE && costs[costs.len() - 1 - PATIENCE] - costs[costs.len() - 1] < tolerance {
            break;
        }
    }
    Ok(metric.component_mul(&gradient).dot(&gradient))
}

/// A better trial along a direction, and the step to it.
fn search_line(
    runner: &mut Runner,
    trial: &Trial,
    cost: Cost,
    gradient: &DVector<f64>,
    direction: DVector<f64>,
) -> Option<(Trial, DVector<f64>)> {
    let clamped = direction.map(|change| change.clamp(-STRIDE, STRIDE));
    let mut step = if clamped.dot(gradient) < 0.0 { clamped } else { &direction * (STRIDE / direction.amax()) };
    let attempt = |runner: &mut Runner, step: &DVector<f64>| {
        let coordinates = trial.plan.coordinates.iter().zip(step).map(|(at, change)| at + change).collect();
        let next = runner.run(trial.plan.with(coordinates), Some(trial)).ok()?;
        Some((cost.of(next.value) - cost.of(trial.value), next))
    };
    for _ in 0..BACKTRACKS {
        let expected = step.dot(gradient);
        if runner.is_interrupted || expected.is_nan() || expected > -1e-13 {
            return None;
        }
        match attempt(runner, &step) {
            Some(mut best) if best.0 <= SUFFICIENT * expected || cost.is_outgrown(best.1.value) => {
                // Where the cost is still straight, a longer step gains more and shows the curvature.
                while best.0 < 0.85 * step.dot(gradient) && 3.0 * step.amax() <= STRIDE {
                    let Some(further) = attempt(runner, &(&step * 3.0)).filter(|own| own.0 < best.0) else { break };
                    (best, step) = (further, step * 3.0);
                }
                return Some((best.1, step));
            }
            // The least of the parabola through what is known.
            Some((change, _)) => step *= (0.5 * expected / (expected - change)).clamp(0.1, 0.5),
            None => step *= 0.25,
        }
    }
    None
}
