//! A rule that normalises its vector, as Oja's does.
//!
//! To leading order its step multiplies the vector by a factor, which is 1 at one length alone. From a start of that
//! length it is the rule that keeps whatever length the vector has, and that one has a limit.

use macrodyn_program::Watch;
use num_traits::Zero;

use super::step_of;
use crate::{
    derive::{
        Derivation, Derived, Stop,
        series::{Series, Term},
    },
    language::tree::{Equation, Expr, Form, Kind, Model, Symbol},
    rational::integer,
};

impl Derivation<'_> {
    /// The terms of a value from the order 1 up. They are all known.
    pub(super) fn large_part(&mut self, value: &Expr) -> Derived<Series> {
        self.span = value.span;
        self.long_enough(&|own: &mut Self| {
            let mut series = own.expand(value)?;
            series.terms.retain(|term| term.order >= integer(0));
            if series.is_known() { Ok(series) } else { Err(Stop::Shallow(value.span)) }
        })
    }

    /// Whether a variable's step is of order one or more.
    pub(super) fn has_large_step(&mut self, variable: Symbol) -> bool {
        let step = step_of(self.model, variable).value;
        self.large_part(&step).is_ok_and(|large| !large.terms.is_empty() && !self.cancels(&large, step.kind))
    }

    /// Makes the rule of a normalised vector keep its length, and gives the vector's name. `None` if it is no such rule.
    pub(super) fn keep_length(&mut self, variable: Symbol) -> Option<String> {
        let Symbol::Family(family) = variable else { return None };
        let length = self.model.tensors.iter().position(|own| own.overlap == Some((family, family)))?;
        let Equation { head, value: step } = step_of(self.model, variable);
        let vector = Model::at(variable, &head.indices, step.span);
        let moved = Expr::sum(vec![(false, vector.clone()), (false, step)]);
        let scalar = |term: Term| {
            (term.order.is_zero() && term.chain == [vector.clone()]).then(|| Term { chain: Vec::new(), ..term })
        };
        let terms = self.large_part(&moved).ok()?.terms.into_iter().map(scalar).collect::<Option<Vec<_>>>()?;
        let factor = self.named(self.spelt(&Series { terms }, Kind::Scalar), &head.indices);
        // A vector of twice the length must end as the same one.
        let mut of_double = factor.clone();
        of_double.transform(&mut |part| {
            if matches!(part.form, Form::Symbol(own, _) if own == Symbol::Tensor(length)) {
                *part = Expr::sum(vec![(false, part.clone()); 4]);
            }
        });
        let gap = Expr::sum(vec![(false, of_double.clone()), (false, of_double.clone()), (true, factor.clone())]);
        (!factor.random && of_double != factor && self.is_zero(&gap)).then_some(())?;

        self.model.families[family].is_normalised = factor.parts().all(|part| part.bound_indices().is_empty());
        let value = Expr::sum(vec![(false, moved.over(factor.clone())), (true, vector)]);
        self.model.updates.retain(|own| own.0 != variable);
        self.model.updates.push((variable, Equation { head: head.clone(), value }));
        self.model.premises.push((Watch::Rescaling, Equation { head: head.clone(), value: factor }));
        Some(head.name)
    }
}
