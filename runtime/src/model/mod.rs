//! From a model's text and settings to machine code.

pub mod builder;
pub mod cache;
pub mod compiled;
pub mod finite;
mod load;
mod texts;
mod transverse;
