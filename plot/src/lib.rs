//! Curves and heat maps to pictures: SVG, PNG, and text for a terminal.

mod axis;
mod error;
mod figure;
mod heat_map;
mod picture;
mod scale;
mod terminal;

pub use error::Error;
pub use figure::Figure;
pub use heat_map::HeatMap;
