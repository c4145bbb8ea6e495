//! The equation compiler: text in, program out. It knows no solver, and no algorithm by name.
//!
//! Internal to macrodyn; depend on the `macrodyn` crate instead.
//!
//! [`check`] makes the checked tree, [`lower`] the tensor graph, and [`compile`] the program.

mod average;
mod claims;
mod derive;
mod edit;
pub mod emit;
mod ensemble;
mod identity;
mod inspect;
mod language;
pub mod limits;
mod lower;
mod pipeline;
mod rational;
mod sample;
mod schedule;
mod stack;
mod tensor;

pub use edit::{Change, Site};
pub use inspect::{Meaning, NoiseView, ParameterView, Place};
pub use language::{
    Diagnostic, Errors, Source, Span,
    check::{Settable, Settings, settable},
    nearest, read_text,
    tree::{self, Equation, Model},
};
pub use lower::{System, lower};
pub use pipeline::{Compiled, Options, check, compile, tapes};
pub use sample::{
    Basis, Input, Integrands, Part, Table, Tables,
    rule::{CompiledRule, compile_rule, compile_start},
};
pub use schedule::{
    block::{Block, Scalar},
    cost::Cost,
};
pub use tensor::{
    interpreter::Number,
    survey::{Coverage, Sizing},
};
