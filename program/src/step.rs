//! The steps that routines are made of.

use crate::{
    function::Function,
    integral::IntegralTensors,
    nest::{Matrix, Nest, PairSum},
};

/// Steps that leave a result in consecutive slots.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Routine {
    /// The steps, in order.
    pub steps: Vec<Step>,
    /// The first slot of the result.
    pub result: usize,
    /// The length of the result.
    pub len: usize,
}

/// Some components of one sum over pairs.
#[derive(Clone, Debug, PartialEq)]
pub struct GatheredSum {
    /// The first slot of the results.
    pub target: usize,
    /// How many there are. They, and the lanes of each point of a row, are padded to a multiple of 4.
    pub lanes: usize,
    /// With the first slot of each row.
    pub sum: PairSum<usize>,
}

/// One piece of work. `source` and `target` are first slots.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs, reason = "each variant describes its fields")]
pub enum Step {
    /// Runs the numbered piece of straight-line code, which a back end supplies.
    Block(usize),
    /// Writes `len` values of a function, from an array for each argument. All are padded to a multiple of 4, and the
    /// arguments come first.
    Map { function: Function, source: usize, target: usize, len: usize },
    /// Takes sums over pairs of fields, from rows that blocks have written.
    PairSums(Vec<GatheredSum>),
    /// Fills one tensor.
    Fill(Nest),
    /// Writes the dense `rows` × `columns` product of two matrices.
    Product { target: usize, left: Matrix, right: Matrix, rows: usize, inner: usize, columns: usize },
    /// Takes numerical averages, which share their work.
    Integrate(Vec<IntegralTensors>),
    /// Writes 1, 2, …, `len`.
    Count { target: usize, len: usize },
    /// Copies `len` numbers.
    Move { source: usize, target: usize, len: usize },
    /// Spreads an upper triangle over a square, whose entries have `depth` numbers each.
    Unpack { source: usize, target: usize, side: usize, depth: usize },
    /// Keeps the upper triangle of such a square.
    Pack { source: usize, target: usize, side: usize, depth: usize },
    /// Marks the numbered linear system as changed since it was last solved.
    Renew(usize),
    /// Solves a linear system for each column of a dense matrix.
    Solve { system: usize, source: usize, target: usize, columns: usize },
}
