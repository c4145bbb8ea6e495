//! Perceptrons on real data: the trainer, with its rates as settings of the equation language, and its record.

use std::{ops::ControlFlow, path::Path, sync::Mutex};

pub use macrodyn_train::*;
use serde_json::json;

use crate::{
    error,
    io::json::{Record, extended},
    model::builder::ModelBuilder,
};

/// A model whose parameters are the rates, so that they are read, and refused, as any model's settings are.
const RATES: &str = "param eta = 1; param k = 1; param damping = 1; state unused; d unused = eta + k + damping;";

/// Sets `eta`, `k` and `damping` by what `set` does to a model: each to a number, an expression of `alpha` or a schedule.
pub fn set_rates(options: &mut Options, set: impl FnOnce(ModelBuilder) -> ModelBuilder) -> Result<(), error::Error> {
    let builder = set(ModelBuilder::parse(RATES));
    if builder.assignments.is_empty() {
        return Ok(());
    }
    let problem = builder.compile()?.problem();
    for (number, (name, rate)) in
        [("eta", &mut options.eta), ("k", &mut options.k), ("damping", &mut options.damping)].into_iter().enumerate()
    {
        if builder.names_set().any(|given| given == name) {
            let evaluator = Mutex::new(problem.evaluator()?);
            *rate = Some(Rate::function(move |alpha| {
                evaluator.lock().expect("no holder panics").parameter(number, alpha, &[0.0])
            }));
        }
    }
    Ok(())
}

/// Trains, and gives the rows so far even if it fails on the way. The watcher is given the steps done and those in all.
pub fn solve(
    data: &Data,
    options: &Options,
    mut watcher: impl FnMut(usize, usize) -> ControlFlow<()>,
) -> Result<Trained, error::Error> {
    match data.train().options(options.clone()).watch(move |done, all| watcher(done as usize, all as usize)).solve() {
        Err(Error::Failed(trained)) => Ok(*trained),
        outcome => Ok(outcome?),
    }
}

/// Whether a column is one of those that a training's plot shows.
pub fn is_plotted(column: &str) -> bool {
    column.ends_with("_error")
}

/// The data's name, the method and the settings: `wine mm_ngd k=0.5`.
pub fn title(data: &Path, settings: &[String], options: &Options) -> String {
    [&[data.file_stem().unwrap_or_default().to_string_lossy().into_owned(), options.method.to_string()], settings]
        .concat()
        .join(" ")
}

/// All that is needed to repeat a training, beside its data.
pub fn record(data: &Path, settings: &[String], options: &Options, trained: &Trained) -> Record {
    let (weights, shape) = (&trained.weights, trained.weights.shape());
    let entries = json!({
        "data": data.to_string_lossy(),
        "inputs": weights.inputs().iter().map(|input| &input.name).collect::<Vec<_>>(),
        "target": weights.target(),
        "labels": weights.labels(),
        "hidden": shape.hidden,
        "outputs": shape.outputs,
        "method": options.method.to_string(),
        "settings": settings,
        "rates": trained.rates.iter().copied().collect::<serde_json::Value>(),
        "scaling": options.scaling.map(|scaling| scaling.to_string()),
        "fisher": options.fisher.map(|fisher| fisher.to_string()),
        "batch": options.batch,
        "rtol": options.rtol,
        "steps": options.steps,
        "held_out": options.held_out,
        "runs": options.runs,
        "seed": options.seed,
        "failure": trained.failure,
    });
    extended(Record::new(), entries)
}
