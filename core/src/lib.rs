//! The equation compiler: text in, program out. It knows no solver, and no algorithm by name.
//!
//! Internal to macrodyn; depend on the `macrodyn` crate instead.
//!
//! [`check`] makes the checked tree, [`lower`] the tensor graph, and [`compile`] the program.

mod block;
mod check;
mod compile;
mod cost;
mod diagnostic;
mod graph;
mod interpreter;
mod layout;
pub mod limits;
mod lower;
pub mod print;
mod reduce;
mod schedule;
mod source;
mod switches;
mod syntax;
mod tree;

pub use block::{Block, Scalar};
pub use check::{Settings, check};
pub use compile::{Compiled, Options, compile};
pub use cost::Cost;
pub use diagnostic::{Diagnostic, Errors, nearest};
pub use interpreter::Number;
pub use lower::{System, lower};
pub use source::{Source, Span, read_text};
pub use tree::Model;

type Rational = num_rational::BigRational;

/// Runs one level of a recursion whose depth the model decides, on a new stack if need be.
fn deep<T>(level: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(256 << 10, 4 << 20, level)
}
