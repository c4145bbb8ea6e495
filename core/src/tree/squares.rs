//! Which outputs are means of squares. Closed, they are differences of large terms, and can round to below zero.

use std::collections::HashMap;

use itertools::Itertools;

use super::{Expr, Form, Head, Model, Role, Symbol};
use crate::deep;

/// What the form of a value shows. That of a sum or a product is the greatest of its parts'.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Sign {
    NotNegative,
    MeanSquare,
    Any,
}

struct Signs<'m> {
    model: &'m Model,
    definitions: HashMap<usize, Sign>,
}

impl Model {
    /// The places of the mean squares among some outputs.
    pub(crate) fn mean_squares<'h>(&self, outputs: impl Iterator<Item = &'h Head>) -> Vec<usize> {
        let numbers: HashMap<_, _> = self.definitions.iter().map(|own| &own.head.name).zip(0..).collect();
        let mut signs = Signs { model: self, definitions: HashMap::new() };
        outputs
            .positions(|head| numbers.get(&head.name).is_some_and(|&at| signs.defined(at) == Sign::MeanSquare))
            .collect()
    }
}

impl Signs<'_> {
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
            Form::Average(inner) => self.of(inner).max(Sign::MeanSquare),
            Form::SumOver(_, term) => self.of(term),
            Form::If(parts) => self.of_all(&parts[1..]),
            Form::Sum(terms) if terms.iter().all(|own| !own.0) => self.of_all(terms.iter().map(|own| &own.1)),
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
