//! Special functions on vectors of eight lanes. [`macrodyn_program::Function`] defines their values on scalars.
//!
//! Internal to macrodyn; depend on the `macrodyn` crate instead.

#[macro_use]
mod level;

mod apply;
mod arcsine;
mod erf;
mod exp;
mod inverse_sqrt;
mod logarithm;
mod tanh;
#[cfg(test)]
mod testing;
mod tetrachoric;

pub use apply::apply;
pub use arcsine::{ArcsineSum, Ranges, arcsine, arcsines};
pub use erf::{erf, erfc};
pub use exp::{exp, expm1, sech};
pub use inverse_sqrt::inverse_sqrt;
pub use level::VectorLevel;
pub use logarithm::{ln, ln1p, log_add_exp};
pub use tanh::{tanh, tanhs};
pub use tetrachoric::tetrachoric;
