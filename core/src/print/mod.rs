//! The back ends that write text. They hold no mathematics.

mod data;
mod declarations;
pub mod derivation;
pub mod eq;
pub mod export;
mod formula;
mod hiding;
pub mod latex;
mod listing;
pub mod rust;
mod rust_block;
mod summary;
mod written;

pub use summary::summary;
