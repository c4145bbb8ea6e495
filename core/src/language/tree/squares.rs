//! Which values are means of squares. Closed, they are differences of large terms, and can round to below zero.

use std::collections::HashMap;

use itertools::Itertools;

use super::{Expr, Form, Head, Kind, Model, Role, Symbol};
use crate::stack::deep;

/// What the form of a value shows. That of a sum or a product is the greatest of its parts'.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Sign {
    NotNegative,
    MeanSquare,
    /// A sum or a choice that has a mean square among its parts.
    WithMeanSquare,
    Any,
}

/// What has been found of each definition.
pub struct MeanSquares<'m> {
    model: &'m Model,
    definitions: HashMap<usize, Sign>,
    readers: HashMap<usize, bool>,
}

impl Model {
    /// The places of the mean squares among some outputs.
    pub(crate) fn mean_squares<'h>(&self, outputs: impl Iterator<Item = &'h Head>) -> Vec<usize> {
        let numbers: HashMap<_, _> = self.definitions.iter().map(|own| &own.head.name).zip(0..).collect();
        let mut squares = MeanSquares::new(self);
        outputs.positions(|head| numbers.get(&head.name).is_some_and(|&at| squares.is_one(at))).collect()
    }
}

impl<'m> MeanSquares<'m> {
    pub fn new(model: &'m Model) -> Self {
        Self { model, definitions: HashMap::new(), readers: HashMap::new() }
    }

    /// Whether a definition is a mean square, or a sum of some and of what is not negative.
    pub fn is_one(&mut self, definition: usize) -> bool {
        matches!(self.defined(definition), Sign::MeanSquare | Sign::WithMeanSquare)
    }

    /// Whether a value is a fixed scalar that is zero where one mean square is.
    pub fn is_multiple_of_one(&mut self, expr: &Expr) -> bool {
        !expr.random && expr.kind == Kind::Scalar && self.of(expr) == Sign::MeanSquare
    }

    /// Whether a definition holds a mean square, directly or through `let`s, and outside any `diff`.
    pub fn are_read_by(&mut self, number: usize) -> bool {
        if let Some(&known) = self.readers.get(&number) {
            return known;
        }
        let definition = &self.model.definitions[number];
        let reads = definition.role != Role::Solve && self.are_in(&definition.value);
        self.readers.insert(number, reads);
        reads
    }

    fn are_in(&mut self, expr: &Expr) -> bool {
        deep(|| match expr.form {
            Form::Diff(..) => false,
            Form::Symbol(Symbol::Definition(number), _) => self.are_read_by(number),
            Form::Average(_) | Form::Dot(..) if self.is_multiple_of_one(expr) => true,
            _ => expr.children().into_iter().any(|child| self.are_in(child)),
        })
    }

    fn of_alternatives<'e>(&mut self, parts: impl IntoIterator<Item = &'e Expr>) -> Sign {
        match self.of_all(parts) {
            Sign::MeanSquare => Sign::WithMeanSquare,
            sign => sign,
        }
    }

    fn defined(&mut self, number: usize) -> Sign {
        let definition = &self.model.definitions[number];
        if let Some(&known) = self.definitions.get(&number) {
            return known;
        }
        let sign = if definition.role == Role::Solve { Sign::Any } else { self.of(&definition.value) };
        self.definitions.insert(number, sign);
        sign
    }

    fn of_all<'e>(&mut self, parts: impl IntoIterator<Item = &'e Expr>) -> Sign {
        parts.into_iter().map(|part| self.of(part)).max().unwrap_or(Sign::NotNegative)
    }

    fn of(&mut self, expr: &Expr) -> Sign {
        deep(|| match &expr.form {
            Form::Number(_) | Form::Pi if expr.constant() >= Some(0.0) => Sign::NotNegative,
            Form::Symbol(Symbol::Size(_), _) => Sign::NotNegative,
            &Form::Symbol(Symbol::Definition(number), _) => self.defined(number),
            Form::Power(_, exponent) if exponent.constant().is_some_and(|own| own % 2.0 == 0.0) => Sign::NotNegative,
            Form::Dot(left, right) if left == right => Sign::MeanSquare,
            Form::Average(inner) if self.of(inner) != Sign::Any => Sign::MeanSquare,
            Form::SumOver(_, term) => self.of(term),
            Form::If(parts) => self.of_alternatives(&parts[1..]),
            Form::Sum(terms) if terms.iter().all(|own| !own.0) => self.of_alternatives(terms.iter().map(|own| &own.1)),
            Form::Product(factors) => {
                let mut factors = factors.iter().map(|own| &own.1).peekable();
                // Equal neighbours are a square.
                let unpaired = std::iter::from_fn(|| {
                    factors.next().map(|first| factors.next_if_eq(&first).is_none().then_some(first))
                });
                self.of_all(unpaired.flatten())
            }
            _ => Sign::Any,
        })
    }
}
