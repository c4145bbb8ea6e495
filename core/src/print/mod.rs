//! The back ends that write text. They hold no mathematics.

mod data;
pub mod eq;
mod formula;
pub mod latex;
mod listing;
pub mod rust;
mod rust_block;
mod summary;

pub use summary::summary;
