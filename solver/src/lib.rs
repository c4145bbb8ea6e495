//! Runs compiled models: the vector executor, integration, and the analyses built on them. It knows no syntax.
//!
//! Internal to macrodyn; depend on the `macrodyn` crate instead.

mod draw;
mod error;
mod example;
mod exec;
mod fixed_point;
mod format;
mod gram;
mod integrate;
pub mod limits;
mod numerics;
mod ode;
mod optimise;
mod overlaps;
mod problem;
mod progress;
mod results;
mod scale;
mod schedule;
mod simulate;
mod start;
#[cfg(test)]
mod testing;

pub use diffsol;
pub use draw::draw;
pub use error::{Error, Failure};
pub use exec::{
    evaluator::Evaluator,
    pool::cores,
    setup::LazyBand,
    system::{BandPrograms, Blocks, DerivedNoise, MacroModel, RulePrograms, System},
};
/// For the benchmark that holds them against other crates.
#[doc(hidden)]
pub use exec::{
    linear::lu::Lu,
    pool::{Job, ThreadPool},
};
pub use fixed_point::{Bifurcation, BifurcationKind, Branch, BranchEnd, Continuation, Equilibrium, FixedPoint, Search};
pub use format::short;
pub use integrate::{
    Run, noise_at_start,
    options::{Integration, Solver},
    rows::Times,
};
pub use macrodyn_program as program;
pub use macrodyn_special::{VectorLevel, apply_to_arrays};
pub use nalgebra;
pub use ode::Ode;
pub use optimise::{Constraint, Optimisation, Optimum};
pub use problem::{LazyTransverse, Problem, problem};
pub use progress::Progress;
pub use results::{
    curve::{Curve, Occurrence, Statistics, deviation_names},
    means::Means,
    method::By,
    point::{Point, SiteMatrix},
    stopping::StoppingTimes,
};
pub use scale::ends;
pub use schedule::Schedule;
pub use simulate::{Compiler, Programs, Simulation, simulation};
pub use start::{Densities, Start, Values};
