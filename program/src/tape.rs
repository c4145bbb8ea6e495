//! A small model's routines as lists of scalar operations, which are run in double-double arithmetic.

use std::ops::{Div, Mul, Sub};

use crate::{DoubleDouble, Function};

/// One operation, whose operands are the places of earlier values. Each but `Solve` makes one value.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Operation {
    /// The number in a slot of the workspace.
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
#[derive(Clone, Debug, Default, PartialEq)]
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

/// Gauss–Jordan elimination with partial pivoting, on any kind of number. Each row is that of a square matrix followed
/// by its sources, and becomes a row of the solutions.
pub fn eliminate<T>(mut rows: Vec<Vec<T>>, value: impl Fn(T) -> f64) -> Vec<Vec<T>>
where
    T: Copy + Sub<Output = T> + Mul<Output = T> + Div<Output = T>,
{
    let side = rows.len();
    for column in 0..side {
        let size = |row: &usize| value(rows[*row][column]).abs();
        let best = (column..side).max_by(|left, right| size(left).total_cmp(&size(right))).unwrap_or(column);
        rows.swap(column, best);
        let mut pivot = std::mem::take(&mut rows[column]);
        let divisor = pivot[column];
        pivot[column..].iter_mut().for_each(|entry| *entry = *entry / divisor);
        for row in rows.iter_mut().filter(|row| !row.is_empty()) {
            let multiple = row[column];
            row.iter_mut().zip(&pivot).skip(column).for_each(|(entry, &above)| *entry = *entry - multiple * above);
        }
        rows[column] = pivot;
    }
    rows.into_iter().map(|mut row| row.split_off(side)).collect()
}
