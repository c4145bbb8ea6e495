//! A model that was compiled at run time.

use std::sync::Arc;

use macrodyn_core::Source;
use macrodyn_solver::{LazyBand, LazyTransverse, Optimisation, Problem, Run, Search, System};

use super::builder::ModelBuilder;

/// A model in machine code, with the settings that it was compiled with.
#[derive(Clone, Debug)]
pub struct Model {
    pub(crate) builder: ModelBuilder,
    pub(crate) code: Code,
    /// The rows of each schedule that came from a file.
    pub(crate) schedules: Vec<(String, Vec<(f64, f64)>)>,
    pub(crate) problem: Problem,
}

/// The part of a model that its parameters' values and its starting values do not change.
#[derive(Clone, Debug)]
pub(crate) struct Code {
    pub system: System,
    pub sources: Vec<Source>,
    pub warnings: Vec<String>,
    pub band: Arc<LazyBand>,
    pub transverse: Option<Arc<LazyTransverse>>,
}

impl Code {
    /// The parameters by which the levels of its spectrum are placed. With other values it may need more.
    pub fn shaping(&self) -> impl Iterator<Item = &str> {
        let program = self.system.program();
        program.spectra.iter().flat_map(|own| &own.parameters).map(|&at| &*program.layout.parameters[at].name)
    }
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

    /// A search for the fixed point near the start.
    pub fn fixed_point<'a>(&self) -> Search<'a> {
        self.problem().fixed_point()
    }

    /// A search for the best values of the parameters that were named by [`ModelBuilder::control`].
    pub fn optimise<'a>(&self) -> Optimisation<'a> {
        self.problem().optimise()
    }

    /// What is doubtful about its settings, but not wrong enough to refuse.
    pub fn warnings(&self) -> &[String] {
        &self.code.warnings
    }

    /// The model's name and its settings: `gd K=3 eta=0.5`.
    pub fn title(&self) -> String {
        self.builder.title()
    }
}
