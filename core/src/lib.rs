//! The equation compiler: text in, program out. It knows no solver, and no algorithm by name.
//!
//! Internal to macrodyn; depend on the `macrodyn` crate instead.
//!
//! [`check`] makes the checked tree, [`lower`] the tensor graph, and [`compile`] the program.

mod adjoint;
mod assemble;
mod block;
mod check;
mod compile;
mod cost;
mod derive;
mod diagnostic;
mod edit;
mod exchange;
mod graph;
mod inspect;
mod interpreter;
mod layout;
pub mod limits;
mod lower;
pub mod print;
mod reduce;
mod rule;
mod schedule;
mod source;
mod switches;
mod syntax;
mod tape;
mod tree;

pub use block::{Block, Scalar};
pub use check::{Settable, Settings, check, settable};
pub use compile::{Compiled, Options, compile, tapes};
pub use cost::Cost;
pub use diagnostic::{Diagnostic, Errors, nearest};
pub use edit::{Change, Site};
pub use inspect::{Meaning, NoiseView, ParameterView, Place};
pub use interpreter::Number;
pub use lower::{Basis, Coverage, Input, Integrands, Part, Sizing, System, Table, Tables, lower};
pub use rule::{CompiledRule, compile_rule, compile_start};
pub use source::{Source, Span, read_text};
pub use tree::{Equation, Model};

type Rational = num_rational::BigRational;

/// Runs one level of a recursion whose depth the model decides, on a new stack if need be.
fn deep<T>(level: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(256 << 10, 4 << 20, level)
}
