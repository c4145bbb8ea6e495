//! The equation compiler: text in, program out. It knows no solver, and no algorithm by name.
//!
//! Internal to macrodyn; depend on the `macrodyn` crate instead.
//!
//! [`check`] makes the checked tree, [`lower`] the tensor graph, and [`compile`] the program.

mod average;
mod claims;
mod derive;
pub mod emit;
mod ensemble;
mod fault;
mod identity;
mod language;
pub mod limits;
mod lower;
mod pipeline;
mod rational;
mod sample;
mod schedule;
mod stack;
mod tensor;

pub use derive::{rederived, rederived_for_all_sizes, with_noise};
pub use identity::distinct_indices;
pub use language::{
    Diagnostic, Errors, Source, Span,
    check::{Purpose, Settable, Settings, require_equations, require_site_symmetry, settable},
    nearest, read_text,
    sites::site_groups,
    syntax::self_contained,
    tree::{self, Equation, Model},
    written::show_expr,
};
pub use lower::System;
pub use pipeline::{
    CompiledNoise, CompiledRule, check, compile, compile_noise, compile_rule, compile_start, estimate_outputs, lower,
    resolve, tables, tables_for_all_sizes, tapes,
};
pub use sample::{Basis, Input, Part, Table, Tables};
pub use schedule::{
    Compiled, Options,
    block::{Block, Scalar},
    cost::Cost,
    layout::{interpret, layout},
};
pub use stack::deep;
pub use tensor::{
    interpreter::{Number, Sizing},
    survey::Coverage,
};
