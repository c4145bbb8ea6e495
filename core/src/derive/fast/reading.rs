//! How a step depends on one variable.

use itertools::Itertools;
use num_traits::{One, Zero};

use super::tensors_of;
use crate::{
    derive::{
        Derivation,
        series::{Series, Term},
    },
    language::{
        Span,
        tree::{Expr, Form, Kind, Model, Subscript, Symbol},
    },
    rational::Rational,
};

/// A term, by its dependence on the variable.
pub enum Reading {
    None,
    /// A coefficient, which may have dummies and a chain, times the variable at these subscripts.
    Linear(Box<Term>, Vec<Subscript>),
    /// Any other, or an unknown one.
    Other,
}

/// Whether a value reads a variable, or one of its overlaps.
pub fn reads(model: &Model, value: &Expr, variable: Symbol) -> bool {
    let tensors = tensors_of(model, variable);
    model.with_definitions(vec![value]).any(|part| match part.form {
        Form::Symbol(own, _) | Form::Diff(_, own, _) | Form::Inverse(own, _) => {
            own == variable || matches!(own, Symbol::Tensor(own) if tensors.contains(&own))
        }
        _ => false,
    })
}

/// The model with `rest` + N^`size` times the variable in the place of a variable. With an N in it, no expansion takes a
/// value that reads the variable as a whole.
pub fn marked(model: &Model, variable: Symbol, size: &Rational, rest: &dyn Fn(&[Subscript], Span) -> Expr) -> Model {
    let mut model = model.clone();
    model.substitute(variable, &|subscripts, span| {
        let rest = rest(subscripts, span);
        let [dimension, size] = [Form::Dimension, Form::Number(size.clone())].map(|own| Expr::scalar(own, span).into());
        let own = Expr::new(Form::Symbol(variable, subscripts.to_vec()), rest.kind, span);
        let factors = vec![(false, Expr::scalar(Form::Power(dimension, size), span)), (false, own)];
        let scaled = Expr::new(Form::Product(factors), rest.kind, span);
        Expr::sum(vec![(false, rest), (false, scaled)])
    });
    model
}

/// The order of a term's value, or of its length: an input is √N long.
pub fn size(term: &Term) -> Rational {
    let is_long = term.chain.iter().any(|link| link.random);
    &term.order + Rational::new(i64::from(is_long).into(), 2.into())
}

pub fn is_random(term: &Term) -> bool {
    term.factors.iter().filter_map(|own| own.0.expr()).chain(&term.chain).any(|own| own.random)
}

impl Derivation<'_> {
    pub(super) fn reading(&self, term: &Term, variable: Symbol) -> Reading {
        let own =
            |value: &Expr| matches!(value.form, Form::Symbol(own, _) if own == variable).then(|| value.subscripts());
        let factors =
            term.factors.iter().positions(|own| own.0.expr().is_some_and(|own| reads(self.model, own, variable)));
        let (factors, mut coefficient) = (factors.collect_vec(), term.clone());
        let subscripts = match (&factors[..], term.chain.iter().any(|link| reads(self.model, link, variable))) {
            _ if !term.is_known() => None,
            ([], false) => return Reading::None,
            ([], true) if term.chain.len() == 1 => own(&coefficient.chain.remove(0)),
            (&[at], false) if term.factors[at].1.is_one() => coefficient.factors.remove(at).0.expr().and_then(own),
            _ => None,
        };
        subscripts.map_or(Reading::Other, |own| Reading::Linear(coefficient.into(), own))
    }

    /// Some terms as one value, with names for their dummies that `indices` do not have.
    pub(super) fn value_of(&mut self, terms: Vec<Term>, kind: Kind, indices: &[usize]) -> Expr {
        Expr { kind, ..self.named(self.spelt(&Series { terms }, kind), indices) }
    }
}

/// The coefficients of a variable in some terms, if they are fixed numbers for the component at these indices alone.
pub fn diagonal(terms: &[(Term, Vec<Subscript>)], at: &[usize]) -> Option<Series> {
    let coefficient = |(term, subscripts): &(Term, Vec<Subscript>)| {
        let is_plain = *subscripts == Subscript::all(at) && !is_random(term) && term.chain.is_empty();
        (is_plain && term.order.is_zero()).then(|| term.clone())
    };
    Some(Series { terms: terms.iter().map(coefficient).collect::<Option<_>>()? })
}
