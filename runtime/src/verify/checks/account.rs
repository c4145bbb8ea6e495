//! What is said of an identity that fails.

use macrodyn_core::{Diagnostic, Place};

use super::{Findings, Identity, component, posed};
use crate::verify::{
    blame::Inquiry,
    compare::{self, Pair},
    trial::{Setup, Trial},
};

impl Findings {
    pub(super) fn account(&mut self, setup: &Setup, identity: &Identity, pair: &Pair, trials: &[&Trial]) -> Diagnostic {
        let (model, place) = (setup.models[identity.sides[0].0], &identity.sides[0].1);
        let ((subject, span), value) = (model.title(place), model.value_at(place));
        let mut component = component(model, &value, &pair.at);
        if !pair.basis.is_empty() {
            component += &format!("in the coefficient of {}, ", model.basis_at(&pair.basis, &pair.at[value.rank()..]));
        }
        let ([left, right], standard) = (pair.sides.map(|side| side.value), &identity.standard);
        let message = match place {
            Place::Claim(..) => {
                format!("this claim is false: {component}the left side is {left:?} and the right side {right:?}")
            }
            _ => {
                format!("`{subject}` differs from {standard}: {component}it is {left:?} and {standard} gives {right:?}")
            }
        };
        let mut help = vec![format!("that is with {}", trials[0].describe())];
        let mut error = Diagnostic::new(span, message);
        let blame = (self.budget > 0.0).then(|| {
            Inquiry { models: &setup.models, sides: &identity.sides, trials, budget: &mut self.budget }.find()
        });
        match blame.flatten() {
            Some(blame) if let Some(part) = blame.span.filter(|part| *part != span) => {
                error = error.related(part, blame.advice)
            }
            Some(blame) => help.push(blame.advice),
            None if matches!(place, Place::Claim(..)) => {
                let tables = compare::lower(model, &identity.sides.clone().map(|side| side.1));
                let read = model.constant_names().find(|name| tables.as_ref().is_ok_and(|own| own.reads(name)));
                help.extend(read.map(|name| format!("`{name}` is drawn too: its `init` plays no part")));
            }
            None => {}
        }
        let (other, other_place) = (setup.models[identity.sides[1].0], &identity.sides[1].1);
        if other.is_derived(other_place) {
            help.push(format!(
                "{standard} gives {} = {}",
                other.title(other_place).0,
                other.spelling(&other.value_at(other_place))
            ));
        }
        let unfollowed = model.parameter_views().filter(|own| own.1.is_none() && trials[0].parameter(own.0).is_some());
        help.extend(unfollowed.map(|own| {
            format!("`{}` can be set, so it was drawn; if it must follow its expression, make it a `let`", own.0)
        }));
        if let Some(posed) = posed(model) {
            help.push(format!("those few sites stand in for {posed}, where an evaluation takes too long"));
        }
        error.help(help.join("\n"))
    }
}
