//! From text to the checked tree, and the spelling of that tree. It derives nothing.

pub mod check;
mod diagnostic;
pub mod formula;
mod notation;
pub mod sites;
mod source;
pub mod syntax;
#[allow(missing_docs, reason = "its items are named as the language names them")]
pub mod tree;
pub mod written;

pub use self::{
    diagnostic::{Diagnostic, Errors, nearest},
    source::{Source, Span, read_text},
};
