//! The arguments that choose a model, its settings and its start.

use std::{num::NonZero, path::PathBuf};

use clap::Args;
use macrodyn_runtime::{
    Error, Model, ModelBuilder,
    io::state_file,
    solver::{self, Problem, Start},
};

use crate::{exit::Exit, output, terminal};

#[derive(Args, Clone)]
pub struct ModelArguments {
    /// A built-in model, or the path of a .eq file
    model: PathBuf,
    /// A size, parameter, activation or spectrum, or the input dimension N: K=10, eta=0.15, 'eta=min(0.15, 1/alpha)', eta=@schedule.csv, 'Sigma(u)=u^2'
    #[arg(value_name = "NAME=VALUE")]
    pub settings: Vec<String>,
    /// Use the site-symmetric form, whose cost does not depend on K
    #[arg(long)]
    pub symmetric: bool,
    /// Start from a state file
    #[arg(long, value_name = "FILE")]
    init: Option<PathBuf>,
    /// Move the start at random by about this part, such as 0.001, so that no two units are alike
    #[arg(long, value_name = "SIZE", allow_negative_numbers = true)]
    perturb: Option<f64>,
    /// Use up to this many threads, which changes no number [default: all cores]
    #[arg(long, value_name = "N")]
    threads: Option<NonZero<usize>>,
}

#[derive(Args)]
pub struct SeedArgument {
    /// Choose the random draws
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
}

impl ModelArguments {
    pub fn builder(&self) -> Result<ModelBuilder, Exit> {
        let builder = self.settings.iter().fold(ModelBuilder::load(&self.model)?, ModelBuilder::set);
        let builder = if self.symmetric { builder.symmetric() } else { builder };
        let start = self.init.as_deref().map(state_file::read).transpose()?.unwrap_or_default();
        Ok(builder.start(self.perturb.into_iter().fold(start, Start::perturb)))
    }

    /// Refuses files for the results that the model is read from. A final state may replace the first.
    pub fn refuse_overwrite(
        &self,
        inputs: impl FnOnce() -> Result<Vec<PathBuf>, Error>,
        results: &[PathBuf],
        final_state: Option<&PathBuf>,
    ) -> Result<(), Exit> {
        if results.is_empty() && final_state.is_none() {
            return Ok(());
        }
        output::refuse_overwrite(results.iter().chain(final_state), &inputs()?, "an input of the model")?;
        output::refuse_overwrite(results, self.init.as_slice(), "the starting state")?;
        output::refuse_overwrite(final_state, results, "named by -o too")
    }

    /// Names the state file in an error about the start.
    pub fn locate_error(&self, error: Error) -> Exit {
        match (error, &self.init) {
            (Error::Solver(solver::Error::Start(reason)), Some(path)) => Error::file(path, reason).into(),
            (error, _) => error.into(),
        }
    }

    pub fn threads(&self) -> usize {
        super::options::threads(self.threads)
    }

    /// The model's problem with its start checked, and how many warnings about that have been shown.
    pub fn problem(&self, model: &Model) -> Result<(Problem, usize), Exit> {
        let problem = model.problem().threads(self.threads());
        let evaluator = problem.evaluator().map_err(|error| self.locate_error(error.into()))?;
        terminal::warn(model.warnings().iter().chain(evaluator.warnings()));
        Ok((problem, evaluator.warnings().len()))
    }
}
