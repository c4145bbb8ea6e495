//! Lists of scalar operations: an integrand, or a small model's routine, which is run in double-double arithmetic.

use crate::{double_double::DoubleDouble, elimination::eliminate, function::Function};

/// One operation, whose operands are the places of earlier values. Each but `Solve` makes one value.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Operation {
    /// The number in a slot of the workspace, or an integrand's field or parameter.
    Input(usize),
    /// The bits of a double-double.
    Number(u64, u64),
    /// A sum.
    Add(usize, usize),
    /// A product.
    Multiply(usize, usize),
    /// A function of its arguments.
    Call(Function, Vec<usize>),
    /// From the rows of a square matrix, each followed by its sources, makes the rows of the solutions.
    Solve(Vec<Vec<usize>>),
}

/// One routine.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Tape {
    /// The operations, in order.
    pub operations: Vec<Operation>,
    /// The places of the values that make up the result.
    pub results: Vec<usize>,
}

/// The routines of a [`Program`](crate::Program) that a run or a search for a fixed point needs.
#[derive(Clone, Debug, Default, PartialEq)]
#[allow(missing_docs, reason = "each is the program's routine of that name")]
pub struct Tapes {
    pub rhs: Tape,
    pub outputs: Tape,
    pub stop: Tape,
    pub branches: Tape,
    pub branch_rates: Tape,
    pub tangent: Tape,
}

impl Tape {
    /// Runs the operations on `values`, and gives the result.
    pub fn run<'t>(
        &'t self,
        inputs: &[DoubleDouble],
        values: &'t mut Vec<DoubleDouble>,
    ) -> impl Iterator<Item = DoubleDouble> + use<'t> {
        values.clear();
        let mut arguments = [DoubleDouble::default(); Function::ARGUMENTS];
        for operation in &self.operations {
            let value = match *operation {
                Operation::Input(slot) => inputs[slot],
                Operation::Number(high, low) => DoubleDouble(f64::from_bits(high), f64::from_bits(low)),
                Operation::Add(left, right) => values[left] + values[right],
                Operation::Multiply(left, right) => values[left] * values[right],
                Operation::Call(function, ref places) => {
                    arguments.iter_mut().zip(places).for_each(|(argument, &place)| *argument = values[place]);
                    DoubleDouble::apply(function, &arguments[..places.len()])
                }
                Operation::Solve(ref rows) => {
                    let rows = rows.iter().map(|row| row.iter().map(|&place| values[place]).collect());
                    values.extend(eliminate(rows.collect(), |entry| entry.0).into_iter().flatten());
                    continue;
                }
            };
            values.push(value);
        }
        self.results.iter().map(|&place| values[place])
    }
}
