//! What the outputs of a compiled rule mean.

use crate::example::{ExampleLayout, InputLaw};

/// One step of a learning rule, as the outputs of a program whose states are the model's and an example's.
#[derive(Clone, Debug, PartialEq)]
pub struct Rule {
    /// What the examples are drawn from.
    pub input: InputLaw,
    /// Where the program reads one.
    pub example: ExampleLayout,
    /// One for each output.
    pub increments: Vec<Increment>,
    /// The model's states that the outputs depend on.
    pub states_read: Vec<usize>,
}

/// A part of a step. Its output has the indices of the target, then those of what it is along.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Increment {
    /// What moves.
    pub target: Target,
    /// What the output multiplies.
    pub along: Along,
}

/// What a rule moves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    /// The vectors of a family.
    Family(usize),
    /// A plain state.
    State(usize),
}

/// The direction of a part of a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Along {
    /// The output is the step of a plain state.
    Itself,
    /// The input.
    Input,
    /// The vectors of a family.
    Family(usize),
}
