//! What is said of an identity that fails.

use macrodyn_core::{Diagnostic, show_expr};

use super::{Findings, component};
use crate::verify::{
    blame::Inquiry,
    compare::Pair,
    evaluate::{Element, Formulas, sites},
    sizes::{WIDEST_WORK, posed},
    statement::{self, Identity, Place},
    trial::{Setup, Trial},
};

impl Findings {
    pub(super) fn account(&mut self, setup: &Setup, identity: &Identity, pair: &Pair, trials: &[&Trial]) -> Diagnostic {
        let (model, place) = (setup.models[identity.sides[0].0], &identity.sides[0].1);
        let ((subject, span), head) = (place.title(model), place.value(model).head);
        let mut component = component(model, &head, &sites(model, &head, pair.position));
        if pair.element != Element::One {
            component += &format!("in the coefficient of {}, ", pair.element.show(model));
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
                let sides = statement::values(model, &identity.sides.clone().map(|side| side.1));
                let formulas = Formulas::new(model, &sides, WIDEST_WORK);
                let read = formulas.iter().flat_map(|own| own.tape.leaves()).filter_map(|leaf| leaf.component(model));
                let constant = read.map(|own| own.0).filter(|&tensor| model.tensors[tensor].constant).min();
                let name = constant.map(|tensor| &model.tensors[tensor].head.name);
                help.extend(name.map(|name| format!("`{name}` is drawn too: its `init` plays no part")));
            }
            None => {}
        }
        let (other, other_place) = (setup.models[identity.sides[1].0], &identity.sides[1].1);
        if other_place.is_derived(other) {
            help.push(format!(
                "{standard} gives {} = {}",
                other_place.title(other).0,
                show_expr(other, &other_place.value(other).value)
            ));
        }
        let unfollowed = model.parameters.iter().filter(|own| own.value.constant().is_none()).map(|own| &own.head.name);
        help.extend(unfollowed.filter(|name| trials[0].parameter(name).is_some()).map(|name| {
            format!("`{name}` can be set, so it was drawn; if it must follow its expression, make it a `let`")
        }));
        if let Some(posed) = posed(model) {
            help.push(format!("those few sites stand in for {posed}, where an evaluation takes too long"));
        }
        error.help(help.join("\n"))
    }
}
