//! The functions of the place u in the spectrum, from which a run chooses its *levels*.
//!
//! A level is a share of the input's directions that the equations treat as one eigenspace. An overlap is kept as its
//! density in each.

use crate::Tape;

/// What a function of u is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Profile {
    /// A spectrum in the covariance of an input.
    Variance,
    /// Any other spectrum.
    Eigenvalue,
    /// A factor of a starting density.
    Density,
    /// A factor of anything else.
    Weight,
    /// What changes sign where one of those changes its branch.
    Gap,
}

/// All of a model's functions of u.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Spectra {
    /// Its inputs are u, α, the value of each parameter, a 1 for each that is set, and the value of each listed spectrum.
    pub tape: Tape,
    /// What each of its results is.
    pub profiles: Vec<Profile>,
    /// What the model calls each.
    pub names: Vec<String>,
    /// The spectra that are given as lists of eigenvalues.
    pub listed: Vec<String>,
    /// The parameters that the tape reads.
    pub parameters: Vec<usize>,
    /// Those of them that move a break. Directions cannot pass from level to level, so these must not change in a run.
    pub break_parameters: Vec<usize>,
    /// Whether each level is one direction of a simulation.
    pub are_directions: bool,
}
