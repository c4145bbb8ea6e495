//! The tests of the Rust interface and of the compiler behind it, in one program that links once.

mod averages;
mod calculus;
mod common;
mod corpus;
mod cost;
mod errors;
mod integration;
mod language;
mod macros;
mod random_models;
mod reference;
mod snapshots;
mod starts;
mod stiffness;
mod symmetric;
mod vector;

#[path = "../../benches/support/baseline.rs"]
mod baseline;
#[path = "../../benches/support/states.rs"]
mod states;
#[path = "../../benches/support/variants.rs"]
mod variants;
