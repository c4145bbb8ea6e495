//! What a run or a simulation gives, as plain data.

pub mod curve;
pub mod means;
pub mod method;
pub mod point;
pub mod stopping;
