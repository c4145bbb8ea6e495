//! Sums of terms that each have an order in N.
//!
//! A factor is an expression of order one, kept as the user wrote it. What an expansion leaves
//! out is a term too, so that it goes through all later steps and bounds what they can tell.

use num_traits::Zero;

use crate::{
    language::tree::Expr,
    rational::{Rational, integer},
};

#[derive(Clone, Debug, PartialEq)]
pub enum Atom {
    Value(Expr),
    /// 1 where the condition has this truth value. Elsewhere its term is zero, whatever else it holds.
    Gate(Expr, bool),
    /// Something of order one that is not known, and so never cancels.
    Rest,
}

/// `coefficient` × N^`order` × the sum over `dummies` of the factors times the chain.
#[derive(Clone, Debug)]
pub struct Term {
    pub coefficient: Rational,
    pub order: Rational,
    pub dummies: Vec<usize>,
    /// Each with its power.
    pub factors: Vec<(Atom, Rational)>,
    /// Operators, and last the vector that they act on if there is one. All are fixed, but for
    /// the input and one outer product. It is empty for a scalar and for the identity.
    pub chain: Vec<Expr>,
}

#[derive(Clone, Debug, Default)]
pub struct Series {
    pub terms: Vec<Term>,
}

impl Atom {
    pub fn expr(&self) -> Option<&Expr> {
        if let Self::Value(expr) | Self::Gate(expr, _) = self { Some(expr) } else { None }
    }
}

impl Term {
    pub fn one() -> Self {
        Self { coefficient: integer(1), order: integer(0), dummies: Vec::new(), factors: Vec::new(), chain: Vec::new() }
    }

    pub fn of(atom: Atom) -> Self {
        Self { factors: vec![(atom, integer(1))], ..Self::one() }
    }

    /// O(N^order).
    pub fn rest(order: Rational) -> Self {
        Self { order, ..Self::of(Atom::Rest) }
    }

    pub fn has(&self, atom: &Atom) -> bool {
        self.factors.iter().any(|(own, _)| own == atom)
    }

    pub fn is_known(&self) -> bool {
        !self.has(&Atom::Rest)
    }
}

impl From<Term> for Series {
    fn from(term: Term) -> Self {
        Self { terms: if term.coefficient.is_zero() { Vec::new() } else { vec![term] } }
    }
}

impl Series {
    pub fn number(coefficient: Rational) -> Self {
        Term { coefficient, ..Term::one() }.into()
    }

    pub fn chain(chain: Vec<Expr>) -> Self {
        Term { chain, ..Term::one() }.into()
    }

    pub fn as_number(&self) -> Option<Rational> {
        match &self.terms[..] {
            [] => Some(integer(0)),
            [term] if term.factors.is_empty() && term.order.is_zero() => Some(term.coefficient.clone()),
            _ => None,
        }
    }

    /// The highest order, unless it is zero altogether.
    pub fn order(&self) -> Option<Rational> {
        self.terms.iter().map(|term| &term.order).max().cloned()
    }

    pub fn is_known(&self) -> bool {
        self.terms.iter().all(Term::is_known)
    }

    /// The series times a number that is not zero.
    pub fn scaled(mut self, factor: &Rational) -> Self {
        self.terms.iter_mut().for_each(|term| term.coefficient *= factor);
        self
    }

    /// The series times N^`order`.
    pub fn shifted(mut self, order: &Rational) -> Self {
        self.terms.iter_mut().for_each(|term| term.order += order);
        self
    }

    /// The terms of one order, and the others.
    pub fn split(self, order: &Rational) -> (Self, Self) {
        let (own, others) = self.terms.into_iter().partition(|term| term.order == *order);
        (Self { terms: own }, Self { terms: others })
    }
}
