//! Averages where a field is zero for every example, because a factor of it is or because two vectors are equal.
//!
//! No step is on there, so terms that vanish with the field would lose their derivatives. Nothing here changes a value.

use itertools::Itertools;
use macrodyn_program::Function;
use num_traits::Signed;

use super::Averaging;
use crate::{
    rational::{Rational, integer},
    tensor::{Depends, Factor, Node, Operation, Poly, Ref, Term, TooLarge},
};

impl Averaging<'_> {
    /// Whether a factor is a parameter or a state, or a function of some.
    fn may_vanish(&self, factor: &Factor) -> bool {
        let varies = !(self.graph.depends(factor.tensor.node) - Depends::SIZES).is_empty();
        varies && factor.power > 0 && self.graph.is_plain(factor) && !self.graph.is_gate(factor)
    }

    /// A fixed factor of all the terms, which may be zero.
    pub(super) fn common_scale<'t>(&self, terms: &'t [Term]) -> Option<&'t Ref> {
        let is_in = |term: &Term, tensor: &Ref| term.factors.iter().any(|own| own.tensor == *tensor && own.power > 0);
        let candidates = terms.first()?.factors.iter().filter(|own| self.may_vanish(own) && is_free(&own.tensor));
        candidates.map(|own| &own.tensor).find(|tensor| terms.iter().all(|term| is_in(term, tensor)))
    }

    /// Whether ReLU or its step is taken apart at this argument: one that is no field, or a field with such a factor.
    pub(super) fn is_taken_apart(&self, argument: &Ref) -> bool {
        matches!(self.graph.node(argument.node), Node::Sum(terms) if self.common_scale(terms).is_some())
            || self.memo.not_fields.contains(&argument.node)
    }

    /// v, if a factor is the gate of the comparison of 0 with a fixed v.
    fn gated_value(&self, factor: &Factor, comparison: Function) -> Option<Ref> {
        let condition = self.graph.is_gate(factor).then(|| self.graph.node(factor.tensor.node).refs()[0])?;
        let [zero, value] = self.graph.arguments_of(comparison, &condition.at(&factor.tensor.args))?.try_into().ok()?;
        (self.graph.number(zero.node) == Some(integer(0)) && !self.graph.is_random(&value) && is_free(&value))
            .then_some(value)
    }

    /// Makes v > 0 into v ≥ 0 in each term that is zero with v, so that at v = 0 the derivative is that from the right.
    /// Terms that need v to have both signs go.
    pub(super) fn with_ties_broken(&mut self, mut poly: Poly) -> Poly {
        let mut is_changed = false;
        for term in &mut poly.terms {
            for position in 0..term.factors.len() {
                let Some(value) = self.gated_value(&term.factors[position], Function::Less) else { continue };
                let opened = self.graph.expand(&value);
                let opposite = self.graph.intern(&opened.clone().negated());
                let mut gates = term.factors.iter().cartesian_product([Function::Less, Function::LessOrEqual]);
                let has = |tensor: &Ref| term.factors.iter().any(|own| own.tensor == *tensor && own.power > 0);
                let has_factors = |own: &Term| own.factors.iter().all(|own| own.power < 0 || has(&own.tensor));
                let vanishes =
                    has(&value) || has(&opposite) || matches!(&opened.terms[..], [only] if has_factors(only));
                if gates.any(|(gate, comparison)| self.gated_value(gate, comparison).as_ref() == Some(&opposite)) {
                    term.coefficient = integer(0);
                    is_changed = true;
                // Of v and −v, the one whose first term is positive takes the tie.
                } else if vanishes && opened.terms.first().is_some_and(|first| first.coefficient.is_positive()) {
                    let condition = self.graph.function(Function::LessOrEqual, &[Poly::default(), value.into()]);
                    term.factors[position] = self.gate(&condition).into();
                    is_changed = true;
                }
            }
        }
        if is_changed { self.graph.poly(poly.terms) } else { poly }
    }

    fn gate(&mut self, condition: &Poly) -> Ref {
        let condition = self.graph.intern(condition);
        self.graph.operation(Operation::Gate, vec![condition])
    }

    /// What a `max`, `min` or `abs` that turns on a field gains where the field has no variance, so that each branch
    /// has half the weight. If the average has a derivative there, that is the mean of the branches' derivatives.
    ///
    /// It is for the first of `power` equal factors. As it costs time, a field of plain vectors has it only in a model with a `diff`.
    pub(super) fn at_tie(&mut self, factor: &Factor) -> Result<Option<Poly>, TooLarge> {
        let Node::Apply(Operation::Function(function), arguments) = self.graph.node(factor.tensor.node).clone() else {
            return Ok(None);
        };
        let parts = arguments.iter().map(|own| self.graph.expand(&own.at(&factor.tensor.args))).collect_vec();
        let [taken, left] = match function {
            Function::Max => [parts[0].clone(), parts[1].clone()],
            Function::Min => [parts[1].clone(), parts[0].clone()],
            Function::Abs => [parts[0].clone(), parts[0].clone().negated()],
            _ => return Ok(None),
        };
        let gap = self.graph.sum([taken.clone(), left.negated()]);
        let has_weights = gap.terms.iter().all(|term| term.factors.iter().any(|own| self.may_vanish(own)));
        if gap.is_zero() || !has_weights && !self.memo.has_diff {
            return Ok(None);
        }
        // A fixed factor of the whole field has its tie broken by its gates.
        let parts = self.common_factor(&gap).into_iter().flatten().collect_vec();
        if parts.iter().any(|own| own.as_number().is_none() && !self.graph.poly_depends(own).contains(Depends::RANDOM))
        {
            return Ok(None);
        }
        let field = self.graph.intern(&gap);
        let centred = self.ensemble.field_terms(self.graph, &field);
        let Some(Ok(variance)) = centred.map(|_| self.ensemble.covariance(self.graph, &field, &field)) else {
            return Ok(None);
        };
        let is_zero = self.graph.function(Function::LessOrEqual, &[variance, Poly::default()]);
        let factors = [self.gate(&is_zero).into(), gap, self.graph.power(&taken, factor.power - 1)?];
        Ok(Some(self.graph.product(factors)?.scaled(&Rational::new(1.into(), 2.into()))))
    }
}

/// Whether a factor stands outside the sums of its term.
pub(super) fn is_free(tensor: &Ref) -> bool {
    tensor.variables().all(|variable| variable.dummy_position().is_none())
}
