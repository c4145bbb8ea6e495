//! The way from a rule to its equations, for a reader.

use itertools::Itertools;

use super::{Derivation, series::Series};
use crate::{
    language::{
        Diagnostic,
        tree::{Expr, Form, Head, Kind, Model},
    },
    rational::Rational,
};

/// The known terms of a series, and the order in N of what is not known.
pub struct Expansion {
    pub value: Expr,
    pub remainder: Option<Rational>,
}

#[derive(Default)]
pub struct Steps {
    /// The step of each vector and plain state, for one example.
    pub increments: Vec<(Head, Expansion)>,
    /// Each `dot`, and what it comes to.
    pub contractions: Vec<(Expr, Expansion)>,
    /// For each state, the terms of N times its step that are kept, and those that are dropped.
    pub changes: Vec<(Head, [Expansion; 2])>,
}

impl Steps {
    /// The model gains the index names that the steps need.
    pub fn of(model: &mut Model) -> Result<Self, Diagnostic> {
        let mut derivation = Derivation::new(model);
        let (mut steps, mut depth, mut keeps_fluctuation) = (Self::default(), 0, false);
        for tensor in 0..derivation.model.tensors.len() {
            if !derivation.model.has_rule(tensor) {
                continue;
            }
            let (kept, mut dropped) = derivation.sorted_change(tensor)?;
            depth = derivation.depth.max(depth);
            keeps_fluctuation |= derivation.keeps_fluctuation;
            if derivation.depth == 0 {
                derivation.keeps_hidden = true;
                dropped = derivation.sorted_change(tensor).map_or(dropped, |sorted| sorted.1);
                derivation.keeps_hidden = false;
            }
            let head = derivation.model.stored_head(tensor, &derivation.model.tensors[tensor].head);
            let sorted = [kept, dropped].map(|terms| derivation.expansion(terms, Kind::Scalar, &head.indices));
            steps.changes.push((head, sorted));
            for (written, value) in std::mem::take(&mut derivation.contractions) {
                let contraction = derivation.contraction(&written, &value);
                if steps.contractions.iter().all(|known| known.0 != contraction.0) {
                    steps.contractions.push(contraction);
                }
            }
        }
        (derivation.depth, derivation.keeps_fluctuation) = (depth, keeps_fluctuation);
        derivation.expansions.clear();
        for (target, update) in derivation.model.updates.clone().into_iter().unique_by(|update| update.0) {
            let increment = derivation.increment(target, &update.head.indices);
            let increment = increment.map_err(|stop| derivation.explain(stop, None))?;
            let expansion = derivation.expansion(increment, update.value.kind, &update.head.indices);
            steps.increments.push((update.head, expansion));
        }
        Ok(steps)
    }
}

impl Derivation<'_> {
    fn unnamed_expansion(&self, series: Series, kind: Kind) -> Expansion {
        let (known, unknown) = series.terms.into_iter().partition(|term| term.is_known());
        Expansion { value: self.spelt(&Series { terms: known }, kind), remainder: Series { terms: unknown }.order() }
    }

    fn expansion(&mut self, series: Series, kind: Kind, reserved: &[usize]) -> Expansion {
        let expansion = self.unnamed_expansion(series, kind);
        Expansion { value: self.named(expansion.value, reserved), ..expansion }
    }

    /// Both sides with the first index names, so that one contraction is shown once.
    fn contraction(&mut self, written: &Expr, value: &Series) -> (Expr, Expansion) {
        let expansion = self.unnamed_expansion(value.clone(), Kind::Scalar);
        let both = self.scalar(Form::Power(written.clone().into(), expansion.value.into()));
        let anonymous = |index| (index, crate::language::tree::Subscript::Index(self.fresh(index)));
        let renaming = both.free_indices().into_iter().map(anonymous).collect();
        let Form::Power(written, value) = self.named(self.renamed(&both, &renaming), &[]).form else {
            unreachable!("naming keeps the form")
        };
        (*written, Expansion { value: *value, ..expansion })
    }
}
