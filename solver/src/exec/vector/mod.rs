//! The vector executor, which both back ends share.
//!
//! All code works on logical vectors of eight lanes, whatever the width of the processor's, so
//! that one plan serves every level.

pub mod arena;
pub mod basis;
mod buffers;
pub mod kernels;
pub mod packets;
mod pairs;
pub mod planner;
mod strips;
mod writer;

use macrodyn_program::LANES;

/// One vector in memory, on a cache line of its own.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C, align(64))]
pub struct Cell([f64; LANES]);
