//! The rate λ at which a fast variable relaxes: a number for each component, or a matrix that couples them.

use macrodyn_program::Function;

use super::{
    define,
    reading::{diagonal, is_random},
};
use crate::{
    derive::{
        Derivation,
        series::{Atom, Term},
    },
    language::tree::{Equation, Expr, Form, Head, Kind, Model, Role, Subscript, Symbol},
    rational::{Rational, integer},
};

/// A matrix is squared so often to find its spectral radius, which leaves an error of a few parts in a million.
const SQUARINGS: u32 = 20;

#[derive(Clone)]
pub struct Rate {
    /// In the indices of the variable, and for a matrix that of the column.
    pub value: Expr,
    pub column: Option<usize>,
}

fn product(factors: [Expr; 2]) -> Expr {
    let Expr { kind, span, .. } = factors[1];
    Expr::new(Form::Product(factors.map(|own| (false, own)).into()), kind, span)
}

fn sum_over(indices: &[usize], term: Expr) -> Expr {
    let Expr { kind, span, .. } = term;
    Expr::new(Form::SumOver(indices.to_vec(), term.into()), kind, span)
}

/// 1 − β for −(β − 1).
fn without_outer_minus(value: Expr) -> Expr {
    let Form::Sum(outer) = &value.form else { return value };
    let [(true, Expr { form: Form::Sum(terms), .. })] = &outer[..] else { return value };
    Expr::sum(terms.iter().rev().map(|(subtract, term)| (!subtract, term.clone())).collect())
}

impl Rate {
    /// From the terms of a step that are linear in its own variable. `None` if they are random or have an operator.
    pub fn of(derivation: &mut Derivation, terms: &[(Term, Vec<Subscript>)], indices: &[usize]) -> Option<Self> {
        if let Some(multiple) = diagonal(terms, indices) {
            let value = derivation.value_of(multiple.scaled(&integer(-1)).terms, Kind::Scalar, indices);
            return Some(Self { value: without_outer_minus(value), column: None });
        }
        let &[row] = indices else { return None };
        let column = derivation.model.new_index(derivation.size_of(row));
        let entry = |(term, subscripts): &(Term, Vec<Subscript>)| {
            let mut term = Term { coefficient: -&term.coefficient, ..term.clone() };
            let kron = derivation.scalar(Form::Kron(subscripts[0], Subscript::Index(column)));
            term.factors.push((Atom::Value(kron), integer(1)));
            (!is_random(&term) && term.chain.is_empty()).then_some(term)
        };
        let entries = terms.iter().map(entry).collect::<Option<_>>()?;
        let entries = derivation.series(entries).ok()?;
        Some(Self { value: derivation.value_of(entries.terms, Kind::Scalar, &[row, column]), column: Some(column) })
    }

    /// λ times a value in the variable's `indices`.
    pub fn times(&self, value: &Expr, indices: &[usize]) -> Expr {
        match self.column {
            None => product([self.value.clone(), value.clone()]),
            Some(column) => sum_over(&[column], product([self.value.clone(), value.relabelled(indices, &[column])])),
        }
    }

    /// λ⁻¹ times such a value.
    pub fn divide(&self, value: Expr, model: &mut Model, variable: &Head) -> Expr {
        let Some(column) = self.column else { return value.over(self.value.clone()) };
        let indices = vec![variable.indices[0], column];
        let name = format!("{}_rate", variable.name);
        let known = model
            .definitions
            .iter()
            .position(|own| own.is_derived && own.head.indices == indices && own.value == self.value);
        let matrix = known.map_or_else(
            || {
                define(
                    model,
                    Head { name: model.free_name(&name), span: variable.span, indices: indices.clone() },
                    Role::Let,
                    self.value.clone(),
                )
            },
            Symbol::Definition,
        );
        let inverse = Expr::scalar(Form::Inverse(matrix, Subscript::all(&indices)), value.span);
        Self { value: inverse, column: Some(column) }.times(&value, &variable.indices)
    }

    /// What must lie between 0 and 2 for the variable to relax: λ itself, or 1 less the spectral radius of 1 − λ. That is the
    /// limit of ‖Mⁿ‖^(1/n), and each square is scaled to the norm 1 so that none overflows.
    pub fn premise(&self, model: &mut Model, variable: &Head) -> Equation {
        let Some(column) = self.column else { return Equation { head: variable.clone(), value: self.value.clone() } };
        let (row, span) = (variable.indices[0], self.value.span);
        let (both, middle) = ([row, column], model.new_index(model.indices[row].size));
        let mut named = |indices: &[usize], value: Expr| {
            let name = model.free_name(&format!("{}_power{}", variable.name, model.definitions.len()));
            Model::at(define(model, Head { name, span, indices: indices.to_vec() }, Role::Let, value), indices, span)
        };
        let number =
            |above: i64, below: i64| Expr::scalar(Form::Number(Rational::new(above.into(), below.into())), span);
        let identity = Expr::scalar(Form::Kron(Subscript::Index(row), Subscript::Index(column)), span);
        // A little more than 1, so that a mode that is left as it is does not pass by rounding.
        let (mut power, mut radius) =
            (Expr::sum(vec![(false, identity), (true, self.value.clone())]), number(1_000_001, 1_000_000));
        for squarings in 0..SQUARINGS {
            let matrix = named(&both, power);
            let sides = vec![sum_over(&both, product([matrix.clone(), matrix.clone()])), number(1, i64::MAX)];
            let square = named(&[], Expr::scalar(Form::Function(Function::Max, sides), span));
            radius = product([
                radius,
                Expr::scalar(Form::Power(square.clone().into(), number(1, 2 << squarings).into()), span),
            ]);
            let factors = [[row, middle], [middle, column]].map(|own| matrix.relabelled(&both, &own));
            // No entry is below −1. The bound only keeps the algebra from taking the scale out again.
            let sides = vec![sum_over(&[middle], product(factors)).over(square), Expr::integer(-2, span)];
            power = Expr::scalar(Form::Function(Function::Max, sides), span);
        }
        Equation {
            head: Head { indices: Vec::new(), ..variable.clone() },
            value: Expr::sum(vec![(false, number(1, 1)), (true, radius)]),
        }
    }
}
