//! The back ends that write text. They hold no mathematics.

mod declarations;
pub mod derivation;
pub mod eq;
pub mod export;
mod hiding;
pub mod latex;
mod listing;
pub mod rust;
mod summary;

pub use summary::summary;
