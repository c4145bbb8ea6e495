//! A mean of squares is a difference of large terms once it is closed, so what reads one gets it floored at zero.
//!
//! It stays as computed where it is linear in the equation of an overlap, whose terms must cancel at a fixed point,
//! and in its own output, so that the solver sees how far below zero it has come.

use macrodyn_program::Function;
use num_traits::Signed;

use super::Lowering;
use crate::{
    fault::Fallible,
    language::tree::{Expr, Form, Symbol},
    tensor::{Depends, Node, Operation, Poly},
};

/// Which mean squares are floored in the value that is being found.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Floors {
    None,
    /// In a difference, the others stay open, so that their common terms cancel exactly.
    Named,
    All,
}

impl Lowering<'_> {
    pub(super) fn with_floors<T>(&mut self, floors: Floors, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.floors, floors);
        let value = work(self);
        self.floors = outer;
        value
    }

    /// Those that make a difference to a symbol's value.
    pub(super) fn floors_of(&mut self, symbol: Symbol) -> Floors {
        match symbol {
            Symbol::Parameter(_) => Floors::All,
            Symbol::Definition(at) if self.floors > Floors::None && self.squares.are_read_by(at) => self.floors,
            _ => Floors::None,
        }
    }

    /// Those for an output's own value.
    pub(super) fn floors_of_output(&mut self, at: usize) -> Floors {
        if self.squares.is_one(at) { Floors::None } else { Floors::All }
    }

    pub(super) fn floored_form(&mut self, expr: &Expr) -> Fallible<Poly> {
        let is_wanted = match expr.form {
            Form::Symbol(Symbol::Definition(_), _) => self.floors >= Floors::Named,
            Form::Average(_) | Form::Dot(..) => self.floors == Floors::All,
            _ => false,
        };
        if is_wanted && self.squares.is_multiple_of_one(expr) {
            let value = self.with_floors(Floors::None, |own| own.form(expr))?;
            return Ok(self.floored(value));
        }
        let inside = match &expr.form {
            Form::Diff(..) | Form::Inverse(..) => Floors::None,
            Form::Function(Function::Max, sides) if sides.iter().any(|side| side.constant() >= Some(0.0)) => {
                Floors::None
            }
            Form::Function(..) | Form::Power(..) => Floors::All,
            Form::Sum(terms) if terms.len() > 1 && terms.iter().any(|term| term.0) => self.floors.min(Floors::Named),
            _ => self.floors,
        };
        self.with_floors(inside, |own| own.form(expr))
    }

    fn floored(&mut self, value: Poly) -> Poly {
        let is_safe = |node| match self.graph.node(node) {
            Node::Apply(Operation::Function(function), _) => matches!(function, Function::Sqrt | Function::InverseSqrt),
            definition => matches!(definition, Node::Leaf(_)),
        };
        let cannot_cancel = match &value.terms[..] {
            [] => true,
            [term] => {
                term.coefficient.is_positive() && term.dummies.is_empty() && value.nodes().into_iter().all(is_safe)
            }
            _ => false,
        };
        // N may yet cancel.
        if cannot_cancel || self.graph.poly_depends(&value).contains(Depends::DIMENSION) {
            return value;
        }
        self.graph.function(Function::NotNegative, &[value])
    }
}
