//! What a JSON file says of how its rows were made: all that is needed to repeat them.

use macrodyn_solver::{Curve, Integration, Optimum, Point, Times};
use serde_json::{Map, Value, json};

use crate::{Model, report, state_file};

/// The entries that come before `columns` and `rows`.
pub type Record = Map<String, Value>;

fn extended(mut record: Record, entries: Value) -> Record {
    record.extend(if let Value::Object(entries) = entries { entries } else { Map::new() });
    record
}

fn integration(model: &Model, options: &Integration) -> Record {
    let start = model.problem.evaluator().and_then(|mut evaluator| evaluator.first_point());
    let entries = json!({
        "start": start.ok().map(|start| state_file::to_json(&start)),
        "until": options.times.until,
        "solver": options.solver.to_string(),
        "rtol": options.rtol,
        "atol": options.atol,
    });
    extended(model.record(), entries)
}

/// Of a run, which may have failed.
pub fn run(model: &Model, options: &Integration, curve: &Curve, failure: Option<&str>) -> Record {
    let statistics = curve.statistics();
    let counts = json!({
        "tsit45_steps": statistics.explicit_steps,
        "bdf_steps": statistics.implicit_steps,
        "evaluations": statistics.evaluations,
        "jacobian_products": statistics.jacobian_products,
        "restarts": statistics.restarts,
    });
    extended(integration(model, options), json!({ "failure": failure, "counts": counts }))
}

/// Of the schedules that an optimisation found.
pub fn optimum(model: &Model, options: &Integration, best: &Optimum) -> Record {
    let report = report::optimum(best);
    let found = ["alpha", "outputs", "params"].into_iter().map(|key| (key, report[key].clone()));
    extended(integration(model, options), found.collect())
}

/// Of a simulation with this dimension and this number of runs.
pub fn simulation(
    model: &Model,
    start: &Point,
    times: &Times,
    [dimension, runs]: [usize; 2],
    failure: Option<&str>,
) -> Record {
    let entries = json!({
        "start": state_file::to_json(start),
        "until": times.until,
        "N": dimension,
        "runs": runs,
        "failure": failure,
    });
    extended(model.record(), entries)
}
