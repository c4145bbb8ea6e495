//! Sequential quadratic programming under constraints, on one set of knots: Han and Powell's method, with Fletcher's
//! second-order correction.
//!
//! The crates for it (`slsqp`, `nlopt`, `optimization_engine`, `ipopt`) do not fit. Here a step that goes too far has no
//! value, a gradient costs several runs, and the knots need a metric and a bound on each step.

use itertools::{Itertools, izip};
use macrodyn_program::Relation;
use nalgebra::{DMatrix, DVector};

use super::{
    adjoint,
    descent::{BACKTRACKS, Cost, Descended, PATIENCE, STRIDE, SUFFICIENT, metric, update},
    trial::{Runner, Trial},
};
use crate::numerics::box_qp;

/// The largest multiplier. Constraints that cannot all be met are then met as nearly as they can be.
const ELASTIC: f64 = 1e6;
/// A penalty is at least this many times its multiplier, so that the step descends.
const PENALTY: f64 = 1.5;
/// How often the metric is shrunk at the coordinates whose steps are too long.
const SHRINKINGS: usize = 4;
/// Newton's steps onto the constraints, and the halvings of each.
const RESTORATIONS: usize = 30;
const HALVINGS: i32 = 5;

/// The constraints near one trial, each in units of its size.
struct Linearised {
    /// A row for each.
    normals: DMatrix<f64>,
    sizes: DVector<f64>,
    /// An inequality is aimed at from just inside, so that it holds as it is printed.
    margins: DVector<f64>,
    /// Those of the multipliers.
    bounds: Vec<[f64; 2]>,
}

/// A change of the coordinates, with the multipliers that give it.
struct Step {
    change: DVector<f64>,
    multipliers: DVector<f64>,
}

impl Linearised {
    /// Also gives the trial its spans.
    fn new(runner: &mut Runner, trial: &mut Trial) -> Result<Self, String> {
        let count = trial.sides.len();
        let mut normals = DMatrix::zeros(count, trial.plan.coordinates.len());
        for own in 0..count {
            let weights = (0..count).map(|at| f64::from(at == own)).collect_vec();
            let unit = Some(trial.sides[own].size()).filter(|&size| size > f64::MIN_POSITIVE).unwrap_or(1.0);
            let normal = DVector::from(adjoint::of_sum(runner, trial, 0.0, &weights, unit)?);
            trial.sides[own].span = normal.lp_norm(1);
            normals.set_row(own, &(normal / trial.sides[own].size()).transpose());
        }
        let is_equal = || trial.sides.iter().map(|own| own.relation == Relation::Equal);
        Ok(Self {
            normals,
            sizes: DVector::from_iterator(count, trial.sides.iter().map(|own| own.size())),
            margins: DVector::from_iterator(count, is_equal().map(|own| f64::from(!own) * 0.1 * runner.tolerance())),
            bounds: is_equal().map(|own| [if own { -ELASTIC } else { 0.0 }, ELASTIC]).collect(),
        })
    }

    fn residuals(&self, trial: &Trial) -> DVector<f64> {
        self.margins.clone() + DVector::from_fn(self.sizes.len(), |at, _| trial.sides[at].excess() / self.sizes[at])
    }

    /// The least of the quadratic model with this inverse Hessian, under the linear constraints. It comes from the dual.
    fn step(&self, inverse: &DMatrix<f64>, gradient: &DVector<f64>, residuals: &DVector<f64>) -> Step {
        let images = &self.normals * inverse;
        let source = residuals - &images * gradient;
        let multipliers = box_qp::minimise(&(&images * self.normals.transpose()), &source, &self.bounds);
        Step { change: -(inverse * gradient + images.tr_mul(&multipliers)), multipliers }
    }

    /// The same within the stride. To cut single coordinates short would lead off the constraints.
    fn short_step(&self, inverse: &DMatrix<f64>, gradient: &DVector<f64>, residuals: &DVector<f64>) -> Step {
        let (mut step, mut inverse) = (self.step(inverse, gradient, residuals), inverse.clone());
        for _ in 0..SHRINKINGS {
            if step.change.amax() <= 1.5 * STRIDE {
                break;
            }
            let factors = step.change.map(|change| (STRIDE / change.abs()).min(1.0).sqrt());
            inverse.component_mul_assign(&(&factors * factors.transpose()));
            step = self.step(&inverse, gradient, residuals);
        }
        step.change *= (STRIDE / step.change.amax()).min(1.0);
        step
    }

    /// The gradient of the Lagrangian, for multipliers in the constraints' own units.
    fn lagrangian(&self, gradient: &DVector<f64>, multipliers: &DVector<f64>) -> DVector<f64> {
        gradient + self.normals.tr_mul(&multipliers.component_mul(&self.sizes))
    }
}

fn violations(trial: &Trial, residuals: &DVector<f64>) -> DVector<f64> {
    DVector::from_fn(residuals.len(), |at, _| trial.sides[at].violation(residuals[at]))
}

/// The trial at the end of a step, which is near enough to have the same spans.
fn attempt(runner: &mut Runner, trial: &Trial, change: &DVector<f64>) -> Option<Trial> {
    let coordinates = trial.plan.coordinates.iter().zip(change).map(|(at, change)| at + change).collect();
    let mut next = runner.run(trial.plan.with(coordinates), Some(trial)).ok()?;
    izip!(&mut next.sides, &trial.sides).for_each(|(own, near)| own.span = near.span);
    Some(next)
}

/// Improves a trial until the relative gain falls below `tolerance`, and then puts it on the constraints.
pub fn descend(runner: &mut Runner, mut trial: Trial, tolerance: f64, steps: usize) -> Descended {
    let improved = improve(runner, &mut trial, tolerance, steps);
    let restored = restore(runner, &mut trial);
    match improved.and(restored).and_then(|()| assess(runner, &mut trial)) {
        Ok((gain, multipliers)) => Descended { trial, predicted_gain: Ok(gain), multipliers },
        Err(reason) => Descended { trial, predicted_gain: Err(reason), multipliers: Vec::new() },
    }
}

/// The cost that suits a trial, and its gradient.
fn cost_of(runner: &mut Runner, trial: &Trial) -> Result<(Cost, DVector<f64>), String> {
    let size = Some(trial.value.abs()).filter(|own| own.is_normal()).unwrap_or(1.0);
    let gradient = DVector::from(adjoint::gradient(runner, trial, size)?);
    // The constraints may push the value through zero, where it has no scale of its own.
    let cost = match gradient.lp_norm(1) {
        span if trial.value > trial.floor.max(1e-3 * span) => Cost::Logarithm { floor: trial.floor },
        span => Cost::Multiple { unit: Some(span.max(trial.value.abs())).filter(|own| own.is_normal()).unwrap_or(1.0) },
    };
    Ok((cost, gradient / cost.unit(trial.value)))
}

fn improve(runner: &mut Runner, trial: &mut Trial, tolerance: f64, steps: usize) -> Result<(), String> {
    let (cost, mut gradient) = cost_of(runner, trial)?;
    let (metric, mut near) = (metric(trial), Linearised::new(runner, trial)?);
    let (mut inverse, mut gains): (Option<DMatrix<f64>>, _) = (None, Vec::new());
    // In the constraints' own units, since their sizes change.
    let (mut penalties, mut boldness) = (DVector::zeros(trial.sides.len()), 1.0);
    for left in (0..steps).rev() {
        let matrix = inverse.clone().unwrap_or_else(|| DMatrix::from_diagonal(&metric) * boldness);
        let residuals = near.residuals(trial);
        let multipliers = near.step(&matrix, &gradient, &residuals).multipliers.component_div(&near.sizes);
        let step = near.short_step(&matrix, &gradient, &residuals);
        let needed = step.multipliers.abs().component_div(&near.sizes) * PENALTY;
        penalties = needed.sup(&((&penalties + &needed) / 2.0));
        let line = Line { near: &near, cost, penalties: penalties.component_mul(&near.sizes), gradient: &gradient };
        let Some((next, change, gain)) = line.search(runner, trial, &matrix, step.change) else {
            if inverse.take().is_none() {
                break;
            }
            boldness = 1.0;
            continue;
        };
        *trial = next;
        if cost.is_outgrown(trial.value) {
            return improve(runner, trial, tolerance, left);
        }
        let (before, unit) = (near.lagrangian(&gradient, &multipliers), cost.unit(trial.value));
        gradient = DVector::from(adjoint::gradient(runner, trial, unit)?) / unit;
        near = Linearised::new(runner, trial)?;
        // Where the Lagrangian does not curve upwards, as on the way to a bound, longer steps are due.
        if !update(&mut inverse, &metric, &change, &(near.lagrangian(&gradient, &multipliers) - before)) {
            boldness *= 3.0;
            inverse.iter_mut().for_each(|own| *own *= 3.0);
        }
        gains.push(gain);
        if gains.len() >= PATIENCE && gains[gains.len() - PATIENCE..].iter().sum::<f64>() < tolerance {
            break;
        }
    }
    Ok(())
}

/// A line search on the cost plus a penalty for each violation.
struct Line<'l> {
    near: &'l Linearised,
    cost: Cost,
    penalties: DVector<f64>,
    gradient: &'l DVector<f64>,
}

impl Line<'_> {
    fn merit(&self, trial: &Trial) -> f64 {
        self.cost.of(trial.value) + self.penalties.dot(&violations(trial, &self.near.residuals(trial)))
    }

    /// A better trial, the step to it, and what that gains.
    fn search(
        &self,
        runner: &mut Runner,
        trial: &Trial,
        inverse: &DMatrix<f64>,
        mut change: DVector<f64>,
    ) -> Option<(Trial, DVector<f64>, f64)> {
        let (near, residuals, first) = (self.near, self.near.residuals(trial), self.merit(trial));
        for backtrack in 0..BACKTRACKS {
            let relief = violations(trial, &(&residuals + &near.normals * &change)) - violations(trial, &residuals);
            let expected = change.dot(self.gradient) + self.penalties.dot(&relief);
            if runner.is_interrupted || expected.is_nan() || expected > -1e-13 {
                return None;
            }
            let Some(next) = attempt(runner, trial, &change) else {
                change *= 0.25;
                continue;
            };
            let rise = self.merit(&next) - first;
            if rise <= SUFFICIENT * expected {
                return Some((next, change, -rise));
            } else if backtrack == 0 {
                // The constraints' curvature alone may have spoilt a good step.
                let bent = near.residuals(&next) - &near.normals * &change;
                let corrected = near.short_step(inverse, self.gradient, &bent).change;
                let next = attempt(runner, trial, &corrected).map(|next| (self.merit(&next) - first, next));
                if let Some((rise, next)) = next.filter(|own| own.0 <= SUFFICIENT * expected) {
                    return Some((next, corrected, -rise));
                }
            }
            change *= (0.5 * expected / (expected - rise)).clamp(0.1, 0.5);
        }
        None
    }
}

/// Newton's method for the nearest plan that meets the constraints, for as long as it comes nearer.
fn restore(runner: &mut Runner, trial: &mut Trial) -> Result<(), String> {
    let (inverse, level) = (DMatrix::from_diagonal(&metric(trial)), DVector::zeros(trial.plan.coordinates.len()));
    for _ in 0..RESTORATIONS {
        let aim = |relation| if relation == Relation::Equal { 1e-3 * runner.tolerance() } else { 0.0 };
        if trial.sides.iter().all(|own| own.holds(aim(own.relation))) {
            break;
        }
        let near = Linearised::new(runner, trial)?;
        let distance = |trial: &Trial| violations(trial, &near.residuals(trial)).sum();
        let change = near.short_step(&inverse, &level, &near.residuals(trial)).change;
        let mut halved = (0..HALVINGS).filter_map(|own| attempt(runner, trial, &(&change * 0.5_f64.powi(own))));
        let Some(nearer) = halved.find(|next| distance(next) < 0.99 * distance(trial)) else { break };
        *trial = nearer;
    }
    Ok(())
}

/// What a whole step of steepest descent still promises, and the multipliers of the excesses in the Lagrangian.
fn assess(runner: &mut Runner, trial: &mut Trial) -> Result<(f64, Vec<f64>), String> {
    let ((cost, gradient), near) = (cost_of(runner, trial)?, Linearised::new(runner, trial)?);
    let metric = metric(trial);
    let step = near.step(&DMatrix::from_diagonal(&metric), &gradient, &near.residuals(trial));
    let multipliers = step.multipliers.component_div(&near.sizes) * cost.unit(trial.value);
    Ok((step.change.component_div(&metric).dot(&step.change), multipliers.data.into()))
}
