//! What the step of a fast variable says of it: how quickly it relaxes, to what, and how far it strays.

use itertools::Itertools;
use num_traits::Zero;

use super::{
    rate::Rate,
    reading::{Reading, is_random, marked, reads, size},
    refusal, step_of, tensors_of,
};
use crate::{
    derive::{Derivation, series::Term},
    language::{
        Diagnostic,
        tree::{Equation, Expr, Form, IndexName, Kind, Model, Subscript, Symbol},
    },
    rational::{Rational, integer},
};

/// What a variable relaxes to, in the indices of its declaration.
pub enum Rest {
    Zero,
    /// Another vector or state, at these indices.
    Follows(Symbol, Vec<usize>),
    /// This value over the rate.
    Value(Expr),
}

pub struct Relaxation {
    pub variable: Symbol,
    /// λ, the part of its remainder that one step takes away.
    pub rate: Rate,
    pub rest: Rest,
    /// The order in N of that remainder, or of its length.
    pub size: Rational,
    /// The part of its step that is of order one, and does not read it.
    pub source: Expr,
    /// What that reads.
    pub drivers: Vec<Symbol>,
    /// The model's index names, with those that these values need.
    pub indices: Vec<IndexName>,
}

impl Relaxation {
    /// `None` if no term of order one in its step reads it.
    pub fn of(model: &Model, variable: Symbol) -> Result<Option<Self>, Diagnostic> {
        let kind = step_of(model, variable).value.kind;
        let mut own = marked(model, variable, &integer(0), &|_, span| Expr { kind, ..Expr::integer(0, span) });
        let Equation { head, value: step } = step_of(&own, variable);
        let derivation = &mut Derivation::new(&mut own);
        let Ok(large) = derivation.large_part(&step) else { return Ok(None) };
        let (mut linear, mut sources, mut others) = (Vec::new(), Vec::new(), Vec::new());
        for term in large.terms {
            match derivation.reading(&term, variable) {
                Reading::None => sources.push(term),
                Reading::Linear(coefficient, subscripts) if term.order.is_zero() => {
                    linear.push((*coefficient, subscripts))
                }
                _ => others.push(term),
            }
        }
        let refuse = |why: &str| Err(refusal(model, variable, why));
        if linear.is_empty() {
            return Ok(None);
        }
        let has_operator =
            |term: &Term| term.chain.len() > 1 && term.chain.last().is_some_and(|own| reads(model, own, variable));
        let Some(rate) = Rate::of(derivation, &linear, &head.indices).filter(|_| !others.iter().any(has_operator))
        else {
            return refuse(
                "its rate must be a fixed number, or a matrix over its one index, and not an operator or a random value",
            );
        };
        if derivation.is_zero(&rate.value) {
            return Ok(None);
        }
        // The steps of the others add at least 1/N of an input, or of a number.
        let least = if kind == Kind::Vector { Rational::new((-1).into(), 2.into()) } else { integer(-1) };
        let small = derivation.expand(&step).map(|own| own.terms).unwrap_or_default().into_iter();
        let small =
            small.filter(|term| term.order < integer(0) && matches!(derivation.reading(term, variable), Reading::None));
        let is_steady = sources.iter().all(|term| term.order.is_zero() && !is_random(term));
        let strays = small.chain(sources.iter().filter(|_| !is_steady).cloned());
        let size = strays.map(|term| size(&term)).fold(least, Rational::max);
        let source = derivation.value_of(sources.clone(), kind, &head.indices);
        let rest = match kind {
            _ if sources.is_empty() => Rest::Zero,
            _ if is_steady => {
                leader(derivation, &source, &rate, &head.indices).unwrap_or_else(|| Rest::Value(source.clone()))
            }
            Kind::Scalar if size.is_zero() => {
                Rest::Value(Expr::scalar(Form::Average(source.clone().into()), step.span))
            }
            _ => Rest::Zero,
        };

        // What the model starts elsewhere is not meant to vanish at once. Its step lacks a factor 1/N.
        let starts = tensors_of(model, variable).into_iter().filter_map(|own| model.tensors[own].init.as_ref());
        if matches!(rest, Rest::Zero) && starts.into_iter().any(|own| own.value.constant() != Some(0.0)) {
            return Ok(None);
        }
        if own.definitions.len() > model.definitions.len() {
            return refuse("its step holds the trace of an operator");
        }
        let drivers = model.symbols_read(vec![&source]).unique().collect();
        Ok(Some(Self { variable, rate, rest, size, source, drivers, indices: own.indices }))
    }

    /// Whether its remainder is as large as the other variables.
    pub fn fluctuates(&self) -> bool {
        self.size >= integer(0)
    }
}

/// The variable that moves by a rule, if the source is that times the rate.
fn leader(derivation: &Derivation, source: &Expr, rate: &Rate, own: &[usize]) -> Option<Rest> {
    source.parts().filter(|part| part.kind == source.kind).find_map(|part| {
        let Form::Symbol(symbol, subscripts) = &part.form else { return None };
        let indices = subscripts.iter().copied().map(Subscript::index).collect::<Option<Vec<_>>>();
        let indices = indices.filter(|indices| indices.iter().all(|index| own.contains(index)))?;
        let multiple = rate.times(part, own);
        (derivation.model.updates.iter().any(|own| own.0 == *symbol)
            && derivation.is_zero(&Expr::sum(vec![(false, source.clone()), (true, multiple)])))
        .then_some(Rest::Follows(*symbol, indices))
    })
}
