//! Curves to pictures: SVG, PNG, and text for a terminal.

mod axis;
mod error;
mod figure;
mod picture;
mod terminal;

pub use error::Error;
pub use figure::Figure;
