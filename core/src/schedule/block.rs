//! Straight-line scalar code: the part of a program that a back end translates.

use macrodyn_program::Function;

/// Statements over the workspace. No slot is read after the same block has written it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Block {
    /// The values, each after those that it reads, with the user's name where there is one.
    pub values: Vec<(Scalar<usize>, Option<String>)>,
    /// Each slot that is written, and the place in `values` of what it gets.
    pub stores: Vec<(usize, usize)>,
}

/// One scalar operation on operands of type `V`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "arithmetic needs no description")]
pub enum Scalar<V> {
    /// The bits of a float.
    Number(u64),
    /// The number in a slot.
    Load(usize),
    Negate(V),
    Add(V, V),
    Subtract(V, V),
    Multiply(V, V),
    Call(Function, Vec<V>),
}

impl<V: Copy> Scalar<V> {
    /// What the operation reads.
    pub fn operands(&self) -> Vec<V> {
        let mut operands = Vec::new();
        self.map(|operand| operands.push(operand));
        operands
    }

    pub(crate) fn map<W>(&self, mut change: impl FnMut(V) -> W) -> Scalar<W> {
        match *self {
            Self::Number(bits) => Scalar::Number(bits),
            Self::Load(slot) => Scalar::Load(slot),
            Self::Negate(only) => Scalar::Negate(change(only)),
            Self::Add(left, right) => Scalar::Add(change(left), change(right)),
            Self::Subtract(left, right) => Scalar::Subtract(change(left), change(right)),
            Self::Multiply(left, right) => Scalar::Multiply(change(left), change(right)),
            Self::Call(function, ref arguments) => {
                Scalar::Call(function, arguments.iter().copied().map(change).collect())
            }
        }
    }
}
