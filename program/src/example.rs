//! One example: the law that it is drawn from, and where a program reads it.
//!
//! Derivation, averaging, simulation and verification each take an [`InputLaw`] apart wherever they rest on it, with no
//! wildcard. So a new variant or field is a compile error at each place that must learn of it.

/// The law of the input ξ, which has N Gaussian components.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct InputLaw {
    /// ⟨ξ⟩.
    pub mean: Mean,
    /// ⟨ξ ξᵀ⟩ − ⟨ξ⟩⟨ξ⟩ᵀ.
    pub covariance: Covariance,
    /// The independent inputs that one step sees.
    pub batch: Batch,
}

/// The mean of an input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mean {
    /// Every field is centred.
    #[default]
    Zero,
}

/// The covariance of an input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Covariance {
    /// The covariance of two fields is the overlap of their vectors.
    #[default]
    Identity,
}

/// The inputs of one step.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Batch {
    /// One example, with one input.
    #[default]
    Single,
}

/// The law of a noise, whose components are independent of each other and of the input. A discrete one is a class label.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoiseLaw {
    /// Centred, with a given variance.
    Gaussian,
    /// 1 with a given chance, and otherwise 0.
    Bernoulli,
}

/// A part of one example, as a program at finite N reads it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Variable {
    /// The vectors of a family times the input.
    Field(usize),
    /// A standard Gaussian for each component of a noise, of which the program makes the noise.
    Noise(usize),
    /// ξ·ξ.
    InputNorm,
    /// N.
    Dimension,
}

/// The slot of each number of an example, among the states of such a program.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ExampleLayout {
    /// For each vector, in the order of the families.
    pub fields: Vec<usize>,
    /// For each component of each noise.
    pub noises: Vec<usize>,
    /// That of ξ·ξ.
    pub input_norm: usize,
    /// That of N.
    pub dimension: usize,
}

impl InputLaw {
    /// Draws the components of an input, from a source of standard Gaussians.
    pub fn draw<'c>(self, components: impl IntoIterator<Item = &'c mut f64>, mut standard: impl FnMut() -> f64) {
        let Self { mean: Mean::Zero, covariance: Covariance::Identity, batch: Batch::Single } = self;
        components.into_iter().for_each(|component| *component = standard());
    }
}

impl ExampleLayout {
    /// From the slots of each variable, with the families and the noises in their order.
    pub fn new(variables: impl IntoIterator<Item = (Variable, std::ops::Range<usize>)>) -> Self {
        let mut layout = Self::default();
        for (variable, slots) in variables {
            match variable {
                Variable::Field(_) => layout.fields.extend(slots),
                Variable::Noise(_) => layout.noises.extend(slots),
                Variable::InputNorm => layout.input_norm = slots.start,
                Variable::Dimension => layout.dimension = slots.start,
            }
        }
        layout
    }
}
