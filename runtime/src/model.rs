//! A model that was compiled at run time.

use macrodyn_core::Source;
use macrodyn_solver::{Problem, Run, System};
use serde_json::{Map, Value, json};

use crate::ModelBuilder;

/// A model in machine code, with the settings that it was compiled with.
#[derive(Clone, Debug)]
pub struct Model {
    pub(crate) builder: ModelBuilder,
    pub(crate) sources: Vec<Source>,
    /// The rows of each schedule that came from a file.
    pub(crate) schedules: Vec<(String, Vec<(f64, f64)>)>,
    pub(crate) warnings: Vec<String>,
    pub(crate) system: System,
    pub(crate) problem: Problem,
}

impl Model {
    /// The equations with their settings, to evaluate or to give other parameters and starts.
    pub fn problem(&self) -> Problem {
        self.problem.clone()
    }

    /// An integration, to be given an end and solved.
    pub fn run<'a>(&self) -> Run<'a> {
        self.problem().run()
    }

    /// What is doubtful about its settings, but not wrong enough to refuse.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The model's name and its settings: `gd K=3 eta=0.5`.
    pub fn title(&self) -> String {
        [std::slice::from_ref(&self.builder.name), &self.builder.assignments].concat().join(" ")
    }

    /// All that went into this model, for a curve's file.
    pub(crate) fn record(&self) -> Map<String, Value> {
        let (builder, layout) = (&self.builder, self.system.layout());
        let texts = self
            .sources
            .iter()
            .filter(|source| !source.is_setting)
            .map(|source| json!({ "name": source.name, "text": source.text }));
        let entries = [
            ("model", json!(builder.name)),
            ("sources", texts.collect()),
            ("settings", json!(builder.assignments)),
            ("sizes", layout.sizes.iter().map(|size| (size.name.clone(), size.value)).collect()),
            ("schedules", self.schedules.iter().map(|(name, rows)| (name.clone(), json!(rows))).collect()),
            ("symmetric", json!(layout.site_symmetric)),
            ("stop", json!(builder.stop)),
        ];
        entries.into_iter().map(|(key, value)| (key.to_owned(), value)).collect()
    }
}
