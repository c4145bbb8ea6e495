//! One example: the laws of its noises, and where a program at finite N reads it.

use std::ops::Range;

/// The law of a noise, which is independent of all other noises. A discrete one is a class label.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoiseLaw {
    /// Each component is centred, with a given variance.
    Gaussian,
    /// Each is 1 with a given chance, and otherwise 0.
    Bernoulli,
    /// Along the last index one is 1, with a given chance, and the others are 0.
    Categorical,
}

/// A part of one example, as a program at finite N reads it. An *input* is ξ or a noise vector, with any indices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each variant describes its fields")]
pub enum Variable {
    /// The vectors of a family times an input: as a whole, or in each level of the spectrum.
    Field { family: usize, input: usize, by_level: bool },
    /// A standard Gaussian for each component of a noise, of which the program makes the noise.
    Noise(usize),
    /// One input times another, or itself.
    InputProduct { inputs: [usize; 2], by_level: bool },
    /// N.
    Dimension,
}

/// The slots of each variable that such a program reads, among its states.
pub type ExampleLayout = Vec<(Variable, Range<usize>)>;
