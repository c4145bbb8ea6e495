//! Means over a batch. Different examples are independent, and their inputs are nearly orthogonal.
//!
//! A batch of b is the first b examples of a step, and a value outside any is the first. So two batches share the smaller.

use macrodyn_program::Function;

use super::{
    Derivation, Derived, Stop,
    series::{Atom, Series, Term},
};
use crate::{
    language::{
        Diagnostic,
        tree::{Expr, Form, Kind, Subscript},
    },
    rational::integer,
};

/// The size and the inside of a batch.
fn as_batch(value: &Expr) -> Option<(&Expr, &Expr)> {
    if let Form::Batch(size, inner) = &value.form { Some((size, inner)) } else { None }
}

/// Whether a factor is of one example.
pub(super) fn is_single((atom, _): &(Atom, crate::rational::Rational)) -> bool {
    atom.expr().is_some_and(|own| own.random && as_batch(own).is_none())
}

impl Derivation<'_> {
    /// The mean of a series over a batch, or with no size, the series itself.
    pub(super) fn batched(&mut self, size: Option<&Expr>, series: &Series) -> Derived<Series> {
        let Some(size) = size else { return Ok(series.clone()) };
        self.termwise(series, |own, mut term| {
            let (factors, input) = (
                term.factors.extract_if(.., |own| is_single(own)).collect::<Vec<_>>(),
                term.chain.pop_if(|own| own.is_input()),
            );
            if term.chain.iter().any(|link| link.random && as_batch(link).is_none()) {
                let error = Diagnostic::new(size.span, "a batch of operators cannot be expanded in 1/N");
                return Err(Stop::Fault(error.help("apply the operator to its vector inside the `batch`")));
            }
            let kind = if input.is_some() { Kind::Vector } else { Kind::Scalar };
            let inner = own.spelt_term(&Term { factors, chain: Vec::from_iter(input), ..Term::one() }, kind);
            let mean = Expr::new(Form::Batch(size.clone().into(), inner.into()), kind, own.span);
            match kind {
                Kind::Vector => term.chain.push(mean),
                _ if mean.random => term.factors.push((Atom::Value(mean), integer(1))),
                _ => {}
            }
            Ok(term.into())
        })
    }

    /// The size of the smaller of two batches, and one over that of the larger.
    fn shared(&mut self, sizes: [Option<&Expr>; 2]) -> Derived<(Option<Expr>, Series)> {
        let (smaller, larger) = match sizes {
            [Some(left), Some(right)] if left != right => {
                let [least, most] = [Function::Min, Function::Max]
                    .map(|own| self.scalar(Form::Function(own, vec![left.clone(), right.clone()])));
                (Some(least), most)
            }
            [left, right] => (left.and(right).cloned(), left.or(right).expect("one is a batch").clone()),
        };
        let size = self.expand(&larger)?;
        Ok((smaller, self.power(&size, &integer(-1), &larger)?))
    }

    /// `None` if neither chain ends in a batch.
    pub(super) fn dot_of_batches(&mut self, chains: [&[Expr]; 2], place: Option<Subscript>) -> Derived<Option<Series>> {
        let batches = chains.map(|chain| chain.last().and_then(as_batch));
        if batches.iter().all(Option::is_none) {
            return Ok(None);
        }
        let mut sides = Vec::new();
        for (chain, batch) in chains.into_iter().zip(batches) {
            sides.push(match batch {
                Some((_, inner)) => {
                    let factors = [Series::chain(chain[..chain.len() - 1].to_vec()), self.expand(inner)?];
                    self.product(factors)?
                }
                None => Series::chain(chain.to_vec()),
            });
        }
        let (single, sizes) = (
            self.bilinear([&sides[0], &sides[1]], |own, left, right| own.dot_at(left, right, place))?,
            batches.map(|own| Some(own?.0)),
        );
        if !chains.iter().all(|chain| chain.iter().any(|link| link.random)) {
            return self.batched(sizes[0].or(sizes[1]), &single).map(Some);
        }
        // The pairs of different examples are in the remainder, of the order √N.
        let (smaller, share) = self.shared(sizes)?;
        let mean = self.batched(smaller.as_ref(), &single)?;
        self.multiply(&share, &mean).map(Some)
    }

    /// The average of a term that has a batch. That of a product of two is ⟨f⟩⟨h⟩ + (⟨f h⟩ − ⟨f⟩⟨h⟩) / b.
    pub(super) fn average_of_batches(&mut self, mut term: Term) -> Derived<Series> {
        let single: Vec<_> = term.factors.extract_if(.., |own| is_single(own)).collect();
        let mut means =
            Vec::from_iter((!single.is_empty()).then(|| (None, Series::from(Term { factors: single, ..Term::one() }))));
        let mut is_polynomial = term.chain.iter().all(|link| !link.random);
        for (atom, power) in
            term.factors.extract_if(.., |own| own.0.expr().is_some_and(|own| own.random)).collect::<Vec<_>>()
        {
            let (size, inner) = atom.expr().and_then(as_batch).expect("the others are single");
            let count = [1, 2].into_iter().find(|&count| power == integer(count));
            is_polynomial &= count.is_some();
            means.extend(vec![(Some(size.clone()), self.expand(inner)?); count.unwrap_or(0) as usize]);
        }
        if !is_polynomial || means.len() > 2 || means.iter().flat_map(|own| &own.1.terms).any(has_batch) {
            let error = Diagnostic::new(
                self.span,
                "the equations would need a function of a batch's mean, or a product of three such means",
            );
            let help = "for that, write the examples as `input xi[t];` with a size, and sum over them; `simulate` takes it as it is";
            return Err(Stop::Fault(error.help(help)));
        }
        let average =
            |own: &mut Self, series: &Series| own.termwise(series, |own, term| own.averaged(term, Kind::Scalar));
        let apart: Vec<_> = means.iter().map(|own| average(self, &own.1)).collect::<Derived<_>>()?;
        let mut total = self.product(apart)?;
        if let [(left_size, left), (right_size, right)] = &means[..] {
            let (product, share) =
                (self.multiply(left, right)?, self.shared([left_size.as_ref(), right_size.as_ref()])?.1);
            let terms = [average(self, &product)?, total.clone().scaled(&integer(-1))];
            let covariance = self.sum(terms)?;
            let terms = [total, self.multiply(&share, &covariance)?];
            total = self.sum(terms)?;
        }
        self.multiply(&term.into(), &total)
    }
}

pub(super) fn has_batch(term: &Term) -> bool {
    term.factors
        .iter()
        .filter_map(|own| own.0.expr())
        .chain(&term.chain)
        .flat_map(Expr::parts)
        .any(|part| as_batch(part).is_some())
}
