//! From a model's text and settings to machine code.

pub mod builder;
pub mod cache;
pub mod compiled;
mod load;
mod texts;
