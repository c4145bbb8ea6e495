//! Numerical methods that know no model.

pub mod arnoldi;
pub mod bisection;
pub mod box_qp;
pub mod golden_section;
pub mod real;
pub mod slices;
pub mod spectrum;
