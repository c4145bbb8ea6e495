//! The average of a term of an equation, in the form that is simplest to read and cheapest to take.

use super::{
    Derivation, Derived,
    batches::{has_batch, is_single},
    series::{Atom, Series, Term},
};
use crate::{
    language::tree::{Expr, Form, Kind},
    rational::integer,
};

/// The fixed vector of a field, the operators on its input, and that input.
fn as_field(atom: &Atom) -> Option<(&Expr, Vec<Expr>, Expr)> {
    let Atom::Value(Expr { form: Form::Dot(vector, other), .. }) = atom else { return None };
    let mut links = match &other.form {
        Form::Product(links) => links.iter().map(|link| link.1.clone()).collect(),
        _ => vec![(**other).clone()],
    };
    let input = links.pop().filter(|own| own.is_input() && !vector.random && links.iter().all(|link| !link.random))?;
    Some((vector, links, input))
}

impl Derivation<'_> {
    /// For a term with no dummies. A field at one place in the spectrum is taken out as a `dot` with a mean vector, which
    /// all places share.
    pub(super) fn averaged(&mut self, mut term: Term, kind: Kind) -> Derived<Series> {
        if has_batch(&term) {
            return self.average_of_batches(term);
        }
        let field =
            term.factors.iter().enumerate().filter(|(_, own)| own.1 == integer(1) && term.chain.is_empty()).find_map(
                |(position, own)| {
                    let (vector, operators, input) = as_field(&own.0)?;
                    let is_centred =
                        matches!(input.form, Form::Input(number, _) if self.model.inputs[number].mean.is_none());
                    let is_zero = is_centred
                        && term.factors.iter().filter(|own| is_single(own)).count() == 1
                        && self.model.inputs.len() > 1;
                    (is_zero || matches!(vector.form, Form::At(..)))
                        .then(|| (position, is_zero, vector.clone(), operators, input))
                },
            );
        match field {
            None => Ok(self.average(term, kind).into()),
            Some((_, true, ..)) => Ok(Series::default()),
            Some((position, false, vector, operators, input)) => {
                term.factors.remove(position);
                let mut term = self.average(Term { chain: vec![input], ..term }, Kind::Vector);
                let mean = self.spelt_chain(&[operators, std::mem::take(&mut term.chain)].concat(), Kind::Vector);
                term.factors.push((Atom::Value(self.scalar(Form::Dot(vector.into(), mean.into()))), integer(1)));
                Ok(term.into())
            }
        }
    }
}
