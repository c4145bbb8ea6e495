//! A compiled model.

use crate::{
    Spectra,
    adjoint::Adjoint,
    layout::Layout,
    step::{Routine, Step},
};

/// Everything that is computed for one model at given sizes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Program {
    /// What the model takes and gives.
    pub layout: Layout,
    /// The length of the workspace.
    pub workspace: usize,
    /// About how many operations one right-hand side takes, to weigh one method against another.
    pub work: usize,
    /// The groups of sizes that the site-symmetric form cannot change at run time, since a sum over one is written out.
    pub fixed_groups: Vec<usize>,
    /// Whether the right-hand side reads α.
    pub is_timed: bool,
    /// Whether it has averages that mean nothing at overlaps that no vectors could have, and yet are finite there.
    pub needs_real_overlaps: bool,
    /// The outputs that are means of squares, by their places in the layout. Only errors can make one negative.
    pub mean_squares: Vec<usize>,
    /// The starting values, each after those that it reads.
    pub inits: Vec<Init>,
    /// What depends on the constants alone, and so is done once for a run.
    pub prepare: Vec<Step>,
    /// The derivative of the state by α.
    pub rhs: Routine,
    /// The outputs.
    pub outputs: Routine,
    /// Whether a stop condition was compiled in.
    pub has_stop: bool,
    /// The events, whose jumps are a program of their own.
    pub events: Vec<Event>,
    /// The truth value of the stop condition and of each component of the events' conditions, and then what changes sign at
    /// each of their branches.
    pub stop: Routine,
    /// Functions of α and not of the state, which change sign at each jump or kink.
    pub switches: Routine,
    /// How many comparisons of the equations depend on the state. Each has a *lock*, a slot from [`Layout::lock_slot`] on
    /// that is added to its difference: ∓∞ holds it on one side, and 0 leaves it free.
    pub locks: usize,
    /// The difference of each of those comparisons, and then values near whose zeros one may change quickly.
    pub branches: Routine,
    /// How many of those last values are arguments of functions that saturate, and so may make a pulse near their zeros.
    pub pulses: usize,
    /// The derivative of each of those differences, along the direction.
    pub branch_rates: Routine,
    /// The sizes whose sites the equations treat alike.
    pub exchanges: Vec<Exchange>,
    /// What all Jacobian products at one state share.
    pub linearise: Vec<Step>,
    /// J·v, after `linearise`.
    pub tangent: Routine,
    /// What an optimisation needs, which is empty unless it was asked for.
    pub adjoint: Adjoint,
    /// The values that explain a failure, or that must not be negative.
    pub watched: Vec<Watched>,
    /// What places the levels, if the model has a spectrum.
    pub spectra: Option<Spectra>,
    /// The linear systems that the steps solve.
    pub systems: Vec<LinearSystem>,
}

/// A size whose sites can be permuted, or equal sizes whose sites can be permuted together, without changing the equations.
#[derive(Clone, Debug, PartialEq)]
pub struct Exchange {
    /// Whether it matters if two sites are the same one. Without that, equal vectors stay equal.
    pub has_deltas: bool,
    /// For each of [`Layout::tensors`], the places of its indices that run over the size.
    pub axes: Vec<Vec<usize>>,
}

/// A jump of the state, where a condition comes to hold.
#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    /// As it was written.
    pub condition: String,
    /// Whether it also happens where a run is continued.
    pub is_initial: bool,
}

/// What a watched value is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Watch {
    /// A parameter that follows an expression.
    Parameter,
    /// The variance of a Gaussian noise.
    Variance,
    /// The chance that a discrete noise is 1.
    Chance,
    /// The sum of the chances of a categorical noise.
    TotalChance,
    /// The eigenvalues of a spectrum.
    Eigenvalue,
    /// The chance that the covariance of an input is negative.
    NegativeCovariance,
    /// The size of a batch.
    Batch,
    /// The part of a fast variable that one step takes away.
    Relaxation,
    /// The factor by which a normalising step scales its vector.
    Rescaling,
}

/// A value that a run must keep in its range.
#[derive(Clone, Debug, PartialEq)]
pub struct Watched {
    /// What the model calls it.
    pub name: String,
    /// What it is.
    pub kind: Watch,
    /// Whether it reads the state or α.
    pub moves: bool,
    /// Computes its components.
    pub routine: Routine,
}

/// The starting value of one tensor.
#[derive(Clone, Debug, PartialEq)]
pub struct Init {
    /// The tensor's place in [`Layout::tensors`].
    pub tensor: usize,
    /// The random numbers that the routine reads.
    pub draws: Vec<Draw>,
    /// The parameters that the routine reads.
    pub parameters: Vec<usize>,
    /// Whether it is the mean of what the model says, which lacks the symmetry of the site-symmetric form.
    pub is_averaged: bool,
    /// Computes the stored components.
    pub routine: Routine,
}

/// One random number for each stored component of a tensor.
#[derive(Clone, Debug, PartialEq)]
pub struct Draw {
    /// What is drawn.
    pub distribution: Distribution,
    /// The first slot.
    pub target: usize,
}

/// A standard distribution, which the program shifts and scales.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Distribution {
    /// Uniform from 0 to 1.
    Uniform,
    /// Gaussian with mean 0 and variance 1.
    Normal,
}

/// A linear map, known by its matrix or by its action.
#[derive(Clone, Debug, PartialEq)]
pub struct LinearSystem {
    /// What the model calls it, for the message when it is singular.
    pub name: String,
    /// How many there are.
    pub unknowns: usize,
    /// The first slot of its matrix, by columns, if blocks write that. There is then no `image`.
    pub matrix: Option<usize>,
    /// The first slot of the vector to which `image` applies the map.
    pub probe: usize,
    /// Applies the map.
    pub image: Routine,
}
