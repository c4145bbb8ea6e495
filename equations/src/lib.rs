//! The built-in models.
//!
//! Internal to macrodyn; depend on the `macrodyn` crate instead.

/// The name and the text of each model, in order of name.
pub const MODELS: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/models.rs"));
