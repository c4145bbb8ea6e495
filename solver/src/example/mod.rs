//! One example at finite N, with no vectors of that length.

pub mod columns;
pub mod draws;
pub mod frame;
mod lanes;
pub mod moments;
pub mod wiring;

/// One number for each of the examples or runs that are taken together.
pub type Lanes = [f64; macrodyn_program::LANES];
