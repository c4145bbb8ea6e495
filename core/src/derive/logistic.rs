//! Softplus and the logistic function, which are expanded as wholes because their parts overflow and cancel far out.

use macrodyn_program::Function;

use super::{Derivation, Derived, series::Series, smooth::Smooth};
use crate::{
    language::tree::{Expr, Form, Role, Symbol},
    rational::integer,
};

impl Derivation<'_> {
    pub(super) fn one_plus_exp(&self, exponent: Expr) -> Expr {
        let terms = [Form::Number(integer(1)), Form::Function(Function::Exp, vec![exponent])];
        self.scalar(Form::Sum(terms.map(|term| (false, self.scalar(term))).into()))
    }

    /// What a value stands for, if it is the name of a `let`.
    fn unnamed(&self, value: &Expr) -> Expr {
        let mut value = value.clone();
        while let Form::Symbol(Symbol::Definition(at), subscripts) = &value.form
            && let definition = &self.model.definitions[*at]
            && definition.role != Role::Solve
        {
            let renaming = definition.head.indices.iter().copied().zip(subscripts.iter().copied()).collect();
            value = self.renamed(&definition.value, &renaming);
        }
        value
    }

    /// u, if the value is exp(u).
    fn exponent_of(&self, value: &Expr) -> Option<Expr> {
        if let Form::Function(Function::Exp, mut exponent) = self.unnamed(value).form { exponent.pop() } else { None }
    }

    /// u, if the value is 1 + exp(u).
    fn exponent_beside_one(&self, value: &Expr) -> Option<Expr> {
        let Form::Sum(terms) = self.unnamed(value).form else { return None };
        let [(false, first), (false, second)] = &terms[..] else { return None };
        let (_, other) = [(first, second), (second, first)].into_iter().find(|own| own.0.constant() == Some(1.0))?;
        self.exponent_of(other)
    }

    /// u, if the value is ln(1 + exp(u)).
    pub(super) fn softplus_argument(&self, value: &Expr) -> Option<Expr> {
        match &value.form {
            Form::Function(Function::Ln, sum) => self.exponent_beside_one(&sum[0]),
            Form::Function(Function::Ln1p, term) => self.exponent_of(&term[0]),
            _ => None,
        }
    }

    /// The series of softplus, or of a product that divides by 1 + exp(u).
    pub(super) fn with_logistic(&mut self, expr: &Expr) -> Derived<Option<Series>> {
        if let Some(argument) = self.softplus_argument(expr) {
            let argument = self.expand(&argument)?;
            return self.smooth(&Smooth::Softplus, &argument, expr).map(Some);
        }
        let Form::Product(factors) = &expr.form else { return Ok(None) };
        let divisor = |(at, own): (usize, &(bool, Expr))| Some((at, own.0.then(|| self.exponent_beside_one(&own.1))??));
        let Some((below, argument)) = factors.iter().enumerate().find_map(divisor) else { return Ok(None) };
        let above = factors.iter().position(|own| !own.0 && self.exponent_of(&own.1).as_ref() == Some(&argument));
        let rest = factors.iter().enumerate().filter(|own| own.0 != below && Some(own.0) != above);
        let rest = Expr { form: Form::Product(rest.map(|own| own.1.clone()).collect()), ..expr.clone() };
        let argument = self.expand(&argument)?;
        let logistic = self.smooth(&Smooth::Logistic { is_mirrored: above.is_none() }, &argument, expr)?;
        let rest = self.expand(&rest)?;
        self.multiply(&rest, &logistic).map(Some)
    }
}
