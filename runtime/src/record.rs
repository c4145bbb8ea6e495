//! What a JSON file says of how its rows were made: all that is needed to repeat them.

use macrodyn_core::Source;
use macrodyn_solver::{Branch, Curve, Integration, Means, Occurrence, Optimum, Point, Times};
use serde_json::json;

use crate::{
    io::{
        json::{Record, extended},
        state_file,
    },
    model::{builder::ModelBuilder, compiled::Model},
    report,
};

/// The model's texts and settings, with the rows of each schedule, for a file of results.
pub(crate) fn inputs(builder: &ModelBuilder, sources: &[Source], schedules: &[(String, Vec<(f64, f64)>)]) -> Record {
    let texts = sources
        .iter()
        .filter(|source| !source.is_setting && !source.is_implied)
        .map(|source| json!({ "name": source.name, "text": source.text }));
    let entries = [
        ("model", json!(builder.name)),
        ("sources", texts.collect()),
        ("settings", json!(builder.assignments)),
        ("schedules", schedules.iter().map(|(name, rows)| (name.clone(), json!(rows))).collect()),
        ("symmetric", json!(builder.options.site_symmetric)),
        ("stop", json!(builder.stop)),
    ];
    let controls = &builder.options.controls;
    let optimised = [
        ("controls", json!(controls)),
        ("minimise", json!(builder.objective)),
        ("subject_to", json!(builder.constraints)),
    ];
    let entries = entries.into_iter().chain(optimised.into_iter().filter(|_| !controls.is_empty()));
    entries.map(|(key, value)| (key.to_owned(), value)).collect()
}

/// All that went into a compiled model.
fn compiled(model: &Model) -> Record {
    let mut record = inputs(&model.builder, &model.code.sources, &model.schedules);
    let sizes = model.code.system.layout().sizes.iter().map(|size| (size.name.clone(), size.value));
    record.insert("seed".to_owned(), model.builder.seed.into());
    record.insert("sizes".to_owned(), sizes.collect());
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
    extended(compiled(model), entries)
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
    let event = |own: &Occurrence| json!({ "alpha": own.alpha, "condition": own.condition, "sites": own.sites });
    let mut record = extended(integration(model, options), json!({ "failure": failure, "counts": counts }));
    if model.code.system.jumps().is_some() {
        record.insert("events".to_owned(), curve.events().iter().map(event).collect());
    }
    record
}

/// Of the schedules that an optimisation found.
pub fn optimum(model: &Model, options: &Integration, best: &Optimum) -> Record {
    let report = report::optimum(best);
    let found = ["alpha", "outputs", "params", "objective", "constraints"].into_iter();
    let found = found.filter_map(|key| Some((key, report.get(key)?.clone())));
    extended(integration(model, options), found.collect())
}

/// Of a branch that was followed with these options.
pub fn branch(model: &Model, options: &Integration, after: Option<f64>, range: [f64; 2], branch: &Branch) -> Record {
    let asked = extended(integration(model, options), json!({ "after": after, "range": range }));
    extended(asked, report::branch(branch))
}

/// Of a simulation with this dimension and this number of runs.
pub fn simulation(model: &Model, start: &Point, times: &Times, [dimension, runs]: [usize; 2], means: &Means) -> Record {
    let mut start = state_file::to_json(start);
    let is_shown = |name: &String| !name.starts_with("estimate ");
    start.as_object_mut().into_iter().for_each(|own| own.retain(|name, _| is_shown(name)));
    let entries = json!({
        "start": start,
        "until": times.until,
        "N": dimension,
        "runs": runs,
        "by": means.by().to_string(),
        "stopping_times": means.stopping_times().map(report::stopping_times),
        "failure": means.failure(),
    });
    extended(compiled(model), entries)
}
