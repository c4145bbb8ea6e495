//! What an evaluation or a search has found, as JSON.

use std::{
    hint::black_box,
    time::{Duration, Instant},
};

use macrodyn_solver::{
    Bifurcation, Branch, BranchEnd, Equilibrium, Error as SolverError, Evaluator, FixedPoint, Optimum, Point, Problem,
};
use serde_json::{Map, Value, json};

use crate::{
    error::Error,
    io::state_file::{self, tensors_to_json},
};

const BATCH: Duration = Duration::from_millis(20);
const BATCHES: usize = 9;

/// What to report beside the outputs and the right-hand side.
#[derive(Clone, Copy, Debug, Default)]
pub struct Extras {
    /// The names of the components, and the Jacobian by rows.
    pub jacobian: bool,
    /// The time that a right-hand side takes.
    pub time: bool,
}

/// Evaluates a problem at its start. If a numerical average misses the tolerance, `warning` says by how much.
pub fn evaluate(problem: &Problem, extras: Extras) -> Result<Value, Error> {
    let mut evaluator = problem.clone().without_band().evaluator()?;
    let (layout, (alpha, state)) = (evaluator.layout().whole(), evaluator.start());
    let state = state.to_vec();
    let mut report = Map::new();
    report.insert("outputs".into(), tensors_to_json(&layout.outputs, evaluator.outputs(alpha, &state)?).into());
    let rhs = evaluator.point(alpha, &state)?.wholes_of(evaluator.rhs(alpha, &state)?);
    report.insert("rhs".into(), tensors_to_json(&layout.states, &rhs).into());
    if extras.jacobian {
        let (names, jacobian) = (evaluator.components(), evaluator.jacobian(alpha, &state)?);
        report.insert("components".into(), json!(names));
        report
            .insert("jacobian".into(), jacobian.row_iter().map(|row| row.iter().copied().collect::<Value>()).collect());
    }
    if extras.time {
        report.insert("ns_per_call".into(), nanoseconds_per_call(&mut evaluator, alpha, &state)?.into());
    }
    report.extend(evaluator.accuracy_warning().map(|warning| ("warning".into(), warning.into())));
    Ok(report.into())
}

fn outputs(point: &Point) -> Value {
    tensors_to_json(&point.layout().outputs, point.outputs()).into()
}

/// The state of a fixed point, which has no time unless the equations read that.
fn state_at_rest(point: &Point, is_timed: bool) -> Value {
    let mut state = state_file::to_json(point);
    if let Some(entries) = state.as_object_mut().filter(|_| !is_timed) {
        entries.shift_remove("alpha");
    }
    state
}

/// A fixed point's state, outputs and spectrum, and the parameter that was chosen for it.
pub fn fixed_point(found: &FixedPoint) -> Value {
    let mut report = json!({
        "state": state_at_rest(&found.state, found.is_timed),
        "outputs": outputs(&found.state),
        "eigenvalues": found.eigenvalues.iter().map(|value| [value.re, value.im]).collect::<Vec<_>>(),
        "escape_rate": found.escape_rate,
    });
    if !found.params.is_empty() {
        report["params"] = found.params.iter().cloned().collect();
    }
    report
}

/// A branch's bifurcations, and its two ends.
pub fn branch(branch: &Branch) -> Value {
    let bifurcation = |own: &Bifurcation| {
        let point = &branch.points[own.point].state;
        json!({
            "kind": own.kind.name(), "value": own.value, "multiplicity": own.multiplicity, "frequency": own.frequency,
            "state": state_at_rest(point, branch.is_timed), "outputs": outputs(point),
        })
    };
    let end = |(end, point): (&BranchEnd, &Equilibrium)| json!({ "reason": end.name(), "value": point.value, "unstable": point.unstable });
    json!({
        "parameter": branch.parameter,
        "points": branch.points.len(),
        "bifurcations": branch.bifurcations.iter().map(bifurcation).collect::<Value>(),
        "ends": branch.ends.iter().zip(branch.points.first().into_iter().chain(branch.points.last())).map(end).collect::<Value>(),
    })
}

/// The time, the outputs and the controls at the end of the best run, its objective and its constraints, and the schedules
/// unless they are constant.
pub fn optimum(best: &Optimum) -> Value {
    let end = best.curve.last();
    let params: Value = best.params().into_iter().collect();
    let mut report =
        json!({ "alpha": end.alpha(), "outputs": outputs(&end), "params": params, "objective": best.objective });
    if !best.constraints.is_empty() {
        let constraints = best.constraints.iter();
        report["constraints"] = constraints
            .map(
                |own| json!({ "text": own.text, "value": own.value, "bound": own.bound, "multiplier": own.multiplier }),
            )
            .collect();
    }
    if best.times.len() > 1 {
        report["schedule"] =
            [("alpha".to_owned(), best.times.clone())].into_iter().chain(best.controls.clone()).collect();
    }
    report
}

/// The best of several batches, each long enough for the clock.
fn nanoseconds_per_call(evaluator: &mut Evaluator, alpha: f64, state: &[f64]) -> Result<f64, SolverError> {
    let mut batch = |calls: u32| {
        let start = Instant::now();
        (0..calls).try_for_each(|_| evaluator.rhs(alpha, black_box(state)).map(|rhs| _ = black_box(rhs)))?;
        Ok(start.elapsed())
    };
    let mut calls = 1;
    while batch(calls)? < BATCH {
        calls *= 2;
    }
    let best = (0..BATCHES).try_fold(Duration::MAX, |best, _| Ok::<_, SolverError>(best.min(batch(calls)?)))?;
    Ok(best.as_secs_f64() * 1e9 / f64::from(calls))
}

/// The times at which the runs of a simulation stopped, with their mean, spread and quantiles.
pub fn stopping_times(times: &macrodyn_solver::StoppingTimes) -> Value {
    let quantiles =
        macrodyn_solver::StoppingTimes::CHANCES.map(|chance| (chance.to_string(), json!(times.quantile(chance))));
    json!({
        "mean": times.mean(), "sd": times.sd(), "se": times.se(), "quantiles": Map::from_iter(quantiles),
        "unstopped": times.unstopped(), "times": times.times(),
    })
}
