//! The transposed routines, from which the gradient of a whole run follows.

use crate::step::Routine;

/// What an optimisation needs beside the equations.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Adjoint {
    /// The parameters that the routines give derivatives by.
    pub controls: Vec<usize>,
    /// The number that is to be made least, if one was given, and then the left and the right side of each constraint.
    pub objective: Routine,
    /// What must hold at the end of a run.
    pub constraints: Vec<Constraint>,
    /// In the order of [`Of`]. Those of the starting values are there only if one reads a control.
    pub routines: Vec<Transposed>,
}

/// A comparison of two numbers at the end of a run.
#[derive(Clone, Debug, PartialEq)]
pub struct Constraint {
    /// As it was written.
    pub text: String,
    /// How its left side must stand to its right.
    pub relation: Relation,
}

/// `==`, `<=` or `>=`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each names a sign")]
pub enum Relation {
    Equal,
    AtMost,
    AtLeast,
}

/// The gradient of a weighted sum of another routine's results.
#[derive(Clone, Debug, PartialEq)]
pub struct Transposed {
    /// The first slot of the weights.
    pub weights: usize,
    /// For each number of the result, the slot of the input that it is the derivative by.
    pub slots: Vec<usize>,
    /// Computes the derivatives.
    pub routine: Routine,
}

/// A routine that has a transpose.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "each names a routine of the program")]
pub enum Of {
    Rhs,
    Objective,
    Stop,
    Switches,
    Branches,
    /// The starting value of the tensor at this place in the layout.
    Init(usize),
}

impl Of {
    /// Its place in [`Adjoint::routines`].
    pub fn place(self) -> usize {
        match self {
            Self::Rhs => 0,
            Self::Objective => 1,
            Self::Stop => 2,
            Self::Switches => 3,
            Self::Branches => 4,
            Self::Init(tensor) => 5 + tensor,
        }
    }
}

impl Adjoint {
    /// Whether a number is made least, and not the time.
    pub fn has_objective(&self) -> bool {
        self.objective.len > 2 * self.constraints.len()
    }

    /// Whether a starting value reads a control.
    pub fn moves_start(&self) -> bool {
        self.routines.len() > Of::Init(0).place()
    }
}
