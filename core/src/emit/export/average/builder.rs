//! Tapes that are being written, and how their values depend on their inputs.

use indexmap::IndexSet;
use itertools::Itertools;
use macrodyn_program::{Function, Operation, Tape};

use crate::emit::listing::operands;

/// How a value depends on some inputs.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Degree {
    Fixed,
    Affine,
    Curved,
}

/// A tape on which equal operations are one.
#[derive(Default)]
pub struct Builder(pub IndexSet<Operation>);

pub fn is_comparison(operation: &Operation) -> bool {
    matches!(operation, Operation::Call(Function::Less | Function::LessOrEqual, _))
}

/// The degree of each value in the inputs that vary.
pub fn degrees<'o>(operations: impl IntoIterator<Item = &'o Operation>, varies: impl Fn(usize) -> bool) -> Vec<Degree> {
    let mut degrees = Vec::<Degree>::new();
    for operation in operations {
        let own = operands(operation).into_iter().map(|operand| degrees[operand]).collect_vec();
        let most = own.iter().copied().max().unwrap_or(Degree::Fixed);
        degrees.push(match operation {
            &Operation::Input(input) if varies(input) => Degree::Affine,
            Operation::Add(..) => most,
            Operation::Multiply(..) | Operation::Call(Function::Times, _) if own.contains(&Degree::Fixed) => most,
            Operation::Call(Function::Divide, _) if own[1] == Degree::Fixed => most,
            Operation::Call(Function::Select, _) if own[0] == Degree::Fixed => most,
            _ if most == Degree::Fixed => most,
            _ => Degree::Curved,
        });
    }
    degrees
}

impl Builder {
    pub fn push(&mut self, operation: Operation) -> usize {
        self.0.insert_full(operation).0
    }

    pub fn inputs(&mut self, inputs: impl Iterator<Item = usize>) -> Vec<usize> {
        inputs.map(|input| self.push(Operation::Input(input))).collect()
    }

    pub fn number(&mut self, value: f64) -> usize {
        self.push(Operation::Number(value.to_bits(), 0))
    }

    pub fn difference(&mut self, left: usize, right: usize) -> usize {
        let sign = self.number(-1.0);
        let negated = self.push(Operation::Multiply(sign, right));
        self.push(Operation::Add(left, negated))
    }

    /// The places here of all the values of another tape.
    pub fn import(&mut self, tape: &Tape, inputs: &[usize]) -> Vec<usize> {
        let mut places = Vec::<usize>::new();
        for operation in &tape.operations {
            places.push(match *operation {
                Operation::Input(input) => inputs[input],
                Operation::Add(left, right) => self.push(Operation::Add(places[left], places[right])),
                Operation::Multiply(left, right) => self.push(Operation::Multiply(places[left], places[right])),
                Operation::Call(function, ref all) => {
                    self.push(Operation::Call(function, all.iter().map(|&own| places[own]).collect()))
                }
                _ => self.push(operation.clone()),
            });
        }
        places
    }

    pub fn tape(&self, results: Vec<usize>) -> Tape {
        Tape { operations: self.0.iter().cloned().collect(), results }
    }
}
