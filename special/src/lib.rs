//! Special functions on vectors of eight lanes. [`macrodyn_program::Function`] defines their values on scalars.
//!
//! Internal to macrodyn; depend on the `macrodyn` crate instead.

#[macro_use]
mod level;

mod apply;
mod arcsine;
mod arrays;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod erf;
mod exp;
mod inverse_sqrt;
mod logarithm;
mod rectified;
mod tanh;
#[cfg(test)]
mod testing;
mod tetrachoric;
mod vector;

pub use apply::apply;
pub use arcsine::{ArcsineSum, BATCH, Ranges, arcsines};
pub use arrays::apply_to_arrays;
#[cfg(target_arch = "x86_64")]
pub use avx512::Avx512Vector;
pub use erf::{erf, erfc};
pub use exp::{exp, expm1, sech};
pub use inverse_sqrt::inverse_sqrt;
pub use level::VectorLevel;
pub use logarithm::{ln, ln1p, log_add_exp};
pub use rectified::rectified;
pub use tanh::{tanh, tanhs};
pub use tetrachoric::tetrachoric;
pub use vector::Vector;
