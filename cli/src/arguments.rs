//! The commands and their options.

use std::{num::NonZero, path::PathBuf};

use clap::{Args, Parser, ValueEnum};
use macrodyn_runtime::{
    Error, Model, ModelBuilder,
    solver::{self, Method, Problem, limits},
    state_file,
};

use crate::{exit::Exit, output};

/// A compiler for the order-parameter equations of on-line learning
#[derive(Parser)]
#[command(
    name = "macrodyn",
    version,
    after_help = "Example: macrodyn run mm_ngd K=2 eta=0.15 k=10 --until 100 -o curve.png"
)]
pub enum Command {
    /// List the built-in models
    List,
    /// Check a model, and show its sizes, parameters, states and outputs
    Check {
        #[command(flatten)]
        model: ModelArguments,
    },
    /// Integrate a model
    Run(RunArguments),
    /// Evaluate the outputs and the right-hand side once
    Eval {
        #[command(flatten)]
        model: ModelArguments,
        /// Add the exact Jacobian
        #[arg(long)]
        jacobian: bool,
        /// Add the time that one right-hand side takes
        #[arg(long)]
        time: bool,
        /// Also save the result as .json
        #[arg(short, long, value_name = "FILE")]
        output: Vec<PathBuf>,
    },
    /// Print the specialised model
    Expand {
        #[command(flatten)]
        model: ModelArguments,
        /// What to print it as
        #[arg(long, value_enum, default_value_t = Target::Rust)]
        to: Target,
        /// Save it instead
        #[arg(short, long, value_name = "FILE")]
        output: Vec<PathBuf>,
    },
    /// Print the equations that a model's rule gives, as a complete model
    Derive {
        #[command(flatten)]
        model: ModelArguments,
        /// What to print them as
        #[arg(long, value_enum, default_value_t = DerivedTarget::Eq)]
        to: DerivedTarget,
        /// Show the way: the increments, the contractions, the terms kept and dropped, and the averages
        #[arg(long)]
        steps: bool,
        /// Save it instead
        #[arg(short, long, value_name = "FILE")]
        output: Vec<PathBuf>,
    },
    /// Check a model's claims, its equations against its rule, and its averages
    Verify {
        #[command(flatten)]
        model: ModelArguments,
        /// Also hold the equations and the outputs against those of another model
        #[arg(long, value_name = "OTHER_MODEL")]
        against: Option<PathBuf>,
    },
    /// Run a model's rule on real weight vectors, whose dimension is a setting: N=1000
    Simulate(SimulateArguments),
    /// Draw saved curves on one set of axes
    Plot(PlotArguments),
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Target {
    /// The items that the macro expands to
    Rust,
    /// A model with every average closed and every vector contracted
    Eq,
    /// The same equations, for a paper
    Latex,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum DerivedTarget {
    /// A model that runs
    Eq,
    /// The same equations, for a paper
    Latex,
}

#[derive(Args, Clone)]
pub struct ModelArguments {
    /// A built-in model, or the path of a .eq file
    model: PathBuf,
    /// A size, a parameter or an activation: K=10, eta=0.15, 'eta=min(0.15, 1/alpha)', eta=@schedule.csv
    #[arg(value_name = "NAME=VALUE")]
    pub settings: Vec<String>,
    /// Use the site-symmetric form, whose cost does not depend on K
    #[arg(long)]
    pub symmetric: bool,
    /// Start from a state file
    #[arg(long, value_name = "FILE")]
    init: Option<PathBuf>,
    /// Choose the random draws
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
    /// Use up to this many threads, which changes no number [default: all cores]
    #[arg(long, value_name = "N")]
    threads: Option<NonZero<usize>>,
}

#[derive(Args)]
#[command(allow_negative_numbers = true)]
pub struct RunArguments {
    #[command(flatten)]
    pub model: ModelArguments,
    #[command(flatten)]
    pub times: TimeArguments,
    /// End where a condition first holds, such as 'eps_g < 1e-4*K'
    #[arg(long, value_name = "CONDITION", allow_hyphen_values = true)]
    pub stop: Option<String>,
    /// The relative tolerance of a step
    #[arg(long, default_value_t = limits::RTOL, value_parser = number)]
    pub rtol: f64,
    /// The absolute tolerance of a step
    #[arg(long, default_value_t = limits::ATOL, value_parser = number)]
    pub atol: f64,
    /// The integrator
    #[arg(long, value_name = "auto|tsit45|bdf", default_value_t)]
    pub solver: Method,
    /// Tell the time that the integration takes, without the compilation, and record it in JSON
    #[arg(long)]
    pub time: bool,
    /// Save the state at the end, for --init
    #[arg(long = "final", value_name = "FILE")]
    pub final_state: Option<PathBuf>,
    /// Save the curve as .csv or .json, or draw it as .svg or .png; repeatable
    #[arg(short, long, value_name = "FILE")]
    pub output: Vec<PathBuf>,
}

#[derive(Args)]
pub struct TimeArguments {
    /// End at this absolute time [default: 200]
    #[arg(long, value_name = "ALPHA", value_parser = number)]
    pub until: Option<f64>,
    /// Record rows at exactly these times
    #[arg(long, value_name = "A,B,…", value_delimiter = ',', value_parser = number, conflicts_with_all = ["points", "log"])]
    pub at: Vec<f64>,
    /// Record this many rows [default: 201]
    #[arg(long, value_name = "N")]
    pub points: Option<usize>,
    /// Space the rows logarithmically
    #[arg(long)]
    pub log: bool,
}

#[derive(Args)]
#[command(allow_negative_numbers = true)]
pub struct SimulateArguments {
    #[command(flatten)]
    pub model: ModelArguments,
    #[command(flatten)]
    pub times: TimeArguments,
    /// Average over this many runs, which start alike and see different examples
    #[arg(long, value_name = "R", default_value_t = limits::RUNS)]
    pub runs: usize,
    /// Save the means as .csv or .json, or draw them over the equations' curve as .svg or .png; repeatable
    #[arg(short, long, value_name = "FILE")]
    pub output: Vec<PathBuf>,
}

#[derive(Args)]
pub struct PlotArguments {
    /// Curves, as .csv or .json
    #[arg(value_name = "FILE", required = true)]
    pub files: Vec<PathBuf>,
    /// The column along the horizontal axis
    #[arg(long, value_name = "COLUMN", default_value = "alpha")]
    pub x: String,
    /// The columns to draw; a tensor's name draws all its components [default: the one after x]
    #[arg(long, value_name = "COLUMN,…")]
    pub y: Vec<String>,
    /// Make the horizontal axis logarithmic
    #[arg(long)]
    pub log_x: bool,
    /// Make the vertical axis logarithmic
    #[arg(long)]
    pub log_y: bool,
    /// Save the picture as .svg or .png, instead of drawing it as text; repeatable
    #[arg(short, long, value_name = "FILE")]
    pub output: Vec<PathBuf>,
}

pub fn number(text: &str) -> Result<f64, String> {
    let advice = if text.contains(',') {
        "decimals take a point, and thousands no separator"
    } else {
        "write a number such as 100 or 1e8"
    };
    text.trim().replace('−', "-").parse().ok().filter(|value: &f64| value.is_finite()).ok_or_else(|| advice.to_owned())
}

impl ModelArguments {
    pub fn builder(&self) -> Result<ModelBuilder, Exit> {
        let builder = self.settings.iter().fold(ModelBuilder::open(&self.model)?, ModelBuilder::set);
        let builder = if self.symmetric { builder.symmetric() } else { builder };
        Ok(builder.start(self.init.as_deref().map(state_file::read).transpose()?.unwrap_or_default()))
    }

    /// Refuses files for the results that the model is read from. A final state may replace the first.
    pub fn protect(
        &self,
        builder: &ModelBuilder,
        results: &[PathBuf],
        final_state: Option<&PathBuf>,
    ) -> Result<(), Exit> {
        if results.is_empty() && final_state.is_none() {
            return Ok(());
        }
        output::protect(results.iter().chain(final_state), &builder.files()?, "an input of the model")?;
        output::protect(results, self.init.as_slice(), "the starting state")?;
        output::protect(final_state, results, "named by -o too")
    }

    /// Names the state file in an error about the start.
    pub fn blame(&self, error: Error) -> Exit {
        match (error, &self.init) {
            (Error::Solver(solver::Error::Start(reason)), Some(path)) => {
                Error::File { path: path.clone(), reason }.into()
            }
            (error, _) => error.into(),
        }
    }

    pub fn threads(&self) -> usize {
        self.threads.or_else(|| std::thread::available_parallelism().ok()).map_or(1, usize::from)
    }

    /// The model's problem with its start checked, and how many warnings about that have been shown.
    pub fn problem(&self, model: &Model) -> Result<(Problem, usize), Exit> {
        let problem = model.problem().seed(self.seed).threads(self.threads());
        let evaluator = problem.evaluator().map_err(|error| self.blame(error.into()))?;
        model
            .warnings()
            .iter()
            .chain(evaluator.warnings())
            .for_each(|warning| output::tell(&format!("warning: {warning}")));
        Ok((problem, evaluator.warnings().len()))
    }
}

/// Gives a run or a simulation the rows that were asked for. The two have the same methods for that.
macro_rules! with_times {
    ($builder:expr, $times:expr) => {{
        let (mut builder, times) = ($builder, $times);
        if let Some(until) = times.until {
            builder = builder.until(until);
        }
        if let Some(points) = times.points {
            builder = builder.points(points);
        }
        if !times.at.is_empty() {
            builder = builder.at(times.at.iter().copied());
        }
        if times.log { builder.logarithmic() } else { builder }
    }};
}
pub(crate) use with_times;
