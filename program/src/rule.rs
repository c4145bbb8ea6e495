//! What the outputs of a compiled rule mean.

use crate::example::ExampleLayout;

/// One step of a learning rule, as the outputs of a program whose states are the model's and an example's.
#[derive(Clone, Debug, PartialEq)]
pub struct Rule {
    /// How many vectors each input has, and whether their covariance is 1.
    pub inputs: Vec<(usize, bool)>,
    /// One for each output of a second program, which gives the inputs' law from the noises. What it lacks is zero.
    pub law: Vec<LawPart>,
    /// Where the programs read an example.
    pub example: ExampleLayout,
    /// One for each output.
    pub increments: Vec<Increment>,
    /// The model's states that the outputs depend on.
    pub states_read: Vec<usize>,
}

/// A part of a step. Its output has the indices of the target, then those of what it is along. With a spectrum,
/// the step of a vector then has a number for each direction.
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
    /// The vectors of an input.
    Input(usize),
    /// The vectors of a family.
    Family(usize),
}

/// A part of the law of an input. Its output has the indices of the input, and then as for an [`Increment`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each variant describes its fields")]
pub enum LawPart {
    /// The variance of its components: one number, or one for each direction.
    Variance { input: usize },
    /// The coefficients of a family's vectors in its mean.
    Mean { input: usize, family: usize },
}
