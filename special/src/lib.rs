//! Special functions on vectors of eight lanes. [`macrodyn_program::Function`] defines their values on scalars.
//!
//! Internal to macrodyn; depend on the `macrodyn` crate instead.

#[macro_use]
mod level;

mod arcsine;
mod inverse_sqrt;
mod tanh;
#[cfg(test)]
mod testing;

pub use arcsine::{ArcsineSum, Ranges, arcsine, arcsines};
pub use inverse_sqrt::inverse_sqrt;
pub use level::VectorLevel;
pub use tanh::{tanh, tanhs};
