//! The executor: it runs a program's routines, and knows no analysis.

pub mod evaluator;
mod integrals;
pub mod linear;
mod machine;
pub mod pool;
pub mod setup;
pub mod system;
pub mod vector;
