//! Runs compiled models: the vector executor, and integration on diffsol. It knows no syntax.
//!
//! Internal to macrodyn; depend on the `macrodyn` crate instead.

mod crew;
mod curve;
mod draw;
mod error;
mod evaluator;
mod integrate;
mod linear;
mod machine;
mod ode;
mod overlaps;
mod point;
mod problem;
mod schedule;
mod simulate;
mod start;
mod system;
mod vector;

pub use curve::{Curve, Statistics};
pub use diffsol;
pub use draw::draw;
pub use error::{Error, Failure, short};
pub use evaluator::Evaluator;
pub use integrate::{Method, Progress, Run, limits};
pub use macrodyn_program as program;
pub use nalgebra;
pub use ode::Ode;
pub use point::{Point, SiteMatrix};
pub use problem::{Problem, problem};
pub use schedule::Schedule;
pub use simulate::{Means, Simulation, simulation};
pub use start::{Start, Values};
pub use system::{Blocks, System, Written};
pub use vector::{VectorLevel, arcsines};
