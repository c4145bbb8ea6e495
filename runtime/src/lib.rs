//! Models without rustc: loading, settings, Cranelift, sweeps, and the files of states, schedules and curves.
//!
//! Internal to macrodyn; depend on the `macrodyn` crate with its `runtime` feature instead.

mod builder;
mod cache;
pub mod curve_file;
pub mod drawing;
mod error;
mod files;
mod jit;
mod load;
mod model;
mod print;
pub mod record;
pub mod report;
pub mod schedule_file;
mod simulate;
pub mod state_file;
mod sweep;
mod table;
mod texts;
pub mod train;
mod verdict;
mod verify;

pub use builder::{ModelBuilder, models};
pub use cache::Cache;
pub use error::Error;
pub use files::{check_writable, identity, write_whole};
pub use macrodyn_solver as solver;
pub use model::Model;
pub use print::Notation;
pub use sweep::{Sweep, SweepTable, Tally, Task, Worker, close_inherited_journals, parse_seeds};
pub use table::Table;
pub use verdict::{Check, Report};
pub use verify::Verifier;
