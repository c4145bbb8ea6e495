//! What an evaluation or a search has found, as JSON.

use std::{
    hint::black_box,
    io::{self, Write},
    time::{Duration, Instant},
};

use macrodyn_solver::{Error as SolverError, Evaluator, FixedPoint, Optimum, Point, Problem};
use serde_json::{Map, Value, json};

use crate::{
    Error,
    state_file::{self, tensors_to_json},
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

/// Evaluates a problem at its start.
pub fn evaluate(problem: &Problem, extras: Extras) -> Result<Value, Error> {
    let mut evaluator = problem.evaluator()?;
    let (layout, (alpha, state)) = (evaluator.layout().clone(), evaluator.start());
    let state = state.to_vec();
    let mut report = Map::new();
    report.insert("outputs".into(), tensors_to_json(&layout.outputs, evaluator.outputs(alpha, &state)?).into());
    report.insert("rhs".into(), tensors_to_json(&layout.states, evaluator.rhs(alpha, &state)?).into());
    if extras.jacobian {
        let (names, jacobian) = (evaluator.components(), evaluator.jacobian(alpha, &state)?);
        report.insert("components".into(), json!(names));
        report
            .insert("jacobian".into(), jacobian.row_iter().map(|row| row.iter().copied().collect::<Value>()).collect());
    }
    if extras.time {
        report.insert("ns_per_call".into(), nanoseconds_per_call(&mut evaluator, alpha, &state)?.into());
    }
    Ok(report.into())
}

fn outputs(point: &Point) -> Value {
    tensors_to_json(&point.layout().outputs, point.outputs()).into()
}

/// A fixed point's state, outputs and spectrum, and the parameter that was chosen for it.
pub fn fixed_point(found: &FixedPoint) -> Value {
    let mut state = state_file::to_json(&found.state);
    if let Some(entries) = state.as_object_mut().filter(|_| !found.is_timed) {
        entries.shift_remove("alpha");
    }
    let mut report = json!({
        "state": state,
        "outputs": outputs(&found.state),
        "eigenvalues": found.eigenvalues.iter().map(|value| [value.re, value.im]).collect::<Vec<_>>(),
        "escape_rate": found.escape_rate,
    });
    if !found.params.is_empty() {
        report["params"] = found.params.iter().cloned().collect();
    }
    report
}

/// The time, the outputs and the controls at the end of the best run, and the schedules unless they are constant.
pub fn optimum(best: &Optimum) -> Value {
    let end = best.curve.last();
    let params: Value = best.params().into_iter().collect();
    let mut report = json!({ "alpha": end.alpha(), "outputs": outputs(&end), "params": params });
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

/// Writes an object with each of its entries on a line, and each row of a long matrix too.
pub fn write_json(file: &mut dyn Write, object: &Value) -> io::Result<()> {
    write_indented(file, object, 0)?;
    writeln!(file)
}

/// The same, as a text.
pub fn to_text(object: &Value) -> String {
    let mut bytes = Vec::new();
    write_json(&mut bytes, object).expect("memory can be written to");
    String::from_utf8(bytes).expect("JSON is UTF-8")
}

fn write_indented(file: &mut dyn Write, value: &Value, depth: usize) -> io::Result<()> {
    let is_nested = |item: &Value| item.is_array() || item.is_object();
    let (brackets, items): (_, Vec<_>) = match value {
        Value::Object(entries) if depth == 0 || entries.values().any(is_nested) => {
            (["{", "}"], entries.iter().map(|(key, item)| (format!("{}: ", json!(key)), item)).collect())
        }
        Value::Array(items) if items.iter().any(is_nested) => {
            (["[", "]"], items.iter().map(|item| (String::new(), item)).collect())
        }
        _ => return write!(file, "{value}"),
    };
    write!(file, "{}", brackets[0])?;
    for (position, (key, item)) in items.into_iter().enumerate() {
        write!(file, "{}\n{}{key}", if position > 0 { "," } else { "" }, "  ".repeat(depth + 1))?;
        write_indented(file, item, depth + 1)?;
    }
    write!(file, "\n{}{}", "  ".repeat(depth), brackets[1])
}
