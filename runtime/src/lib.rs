//! Models without rustc: loading, settings, Cranelift, sweeps, and the files of states, schedules and curves.
//!
//! Internal to macrodyn; depend on the `macrodyn` crate with its `runtime` feature instead.

mod builder;
pub mod curve_file;
mod error;
mod files;
mod jit;
mod model;
mod precise;
mod print;
pub mod report;
mod schedule_file;
mod simulate;
pub mod state_file;
mod sweep;
mod table;
mod verify;

pub use builder::{ModelBuilder, built_in_models};
pub use error::Error;
pub use files::{check_writable, write_whole};
pub use macrodyn_solver as solver;
pub use model::Model;
pub use print::Notation;
pub use sweep::{Sweep, SweepTable, Task, parse_seeds, setting};
pub use table::Table;
pub use verify::{Check, Report, Verifier};
