//! Runs compiled models: the vector executor, integration, and the analyses built on them. It knows no syntax.
//!
//! Internal to macrodyn; depend on the `macrodyn` crate instead.

mod crew;
mod curve;
mod draw;
mod error;
mod evaluator;
mod fixed_point;
mod integrate;
pub mod limits;
mod linear;
mod machine;
mod ode;
mod optimise;
mod overlaps;
mod point;
mod problem;
mod scale;
mod schedule;
mod simulate;
mod spectrum;
mod start;
mod system;
mod vector;

pub use crew::cores;
pub use curve::{Curve, Statistics};
pub use diffsol;
pub use draw::draw;
pub use error::{Error, Failure, short};
pub use evaluator::Evaluator;
pub use fixed_point::{FixedPoint, Search};
pub use integrate::{Integration, Progress, Run, Solver, Times};
pub use macrodyn_program as program;
pub use nalgebra;
pub use ode::Ode;
pub use optimise::{Optimisation, Optimum, ends};
pub use point::{Point, SiteMatrix};
pub use problem::{Problem, problem};
pub use schedule::Schedule;
pub use simulate::{Means, Simulation, simulation};
pub use start::{Start, Values};
pub use system::{Blocks, MacroModel, System};
pub use vector::{VectorLevel, arcsines};
