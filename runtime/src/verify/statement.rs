//! The statements of a model that can be compared, and what messages call them.

use itertools::Itertools;
use macrodyn_core::{
    Span, show_expr,
    tree::{Equation, Model, Role},
};

/// A value that one statement gives.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Place {
    /// The derivative of a state.
    Equation(String),
    Output(String),
    /// The left side of a claim, or if `true` the right.
    Claim(usize, bool),
}

impl Place {
    pub fn all(model: &Model) -> Vec<Self> {
        let states = model.tensors.iter().filter(|tensor| tensor.derivative.is_some());
        let outputs = model.definitions.iter().filter(|definition| definition.role == Role::Output);
        (states.map(|state| Self::Equation(state.head.name.clone())))
            .chain(outputs.map(|output| Self::Output(output.head.name.clone())))
            .chain((0..model.claims.len()).flat_map(|claim| [false, true].map(|side| Self::Claim(claim, side))))
            .collect()
    }

    /// The equations and the outputs.
    pub fn computed(model: &Model) -> Vec<Self> {
        Self::all(model).into_iter().filter(|place| !matches!(place, Self::Claim(..))).collect()
    }

    pub fn state(&self, model: &Model) -> Option<usize> {
        model.tensors.iter().position(|tensor| matches!(self, Self::Equation(name) if *name == tensor.head.name))
    }

    /// Whether it is an equation that the rule has given.
    pub fn is_derived(&self, model: &Model) -> bool {
        self.state(model).is_some_and(|state| model.tensors[state].is_derived)
    }

    /// Whether it is an equation that was written for a state that the rule moves.
    pub fn is_beside_rule(&self, model: &Model) -> bool {
        self.state(model).is_some_and(|state| model.has_rule(state) && !model.tensors[state].is_derived)
    }

    pub fn value(&self, model: &Model) -> Equation {
        let found = match *self {
            Self::Equation(_) => self.state(model).and_then(|state| model.tensors[state].derivative.clone()),
            Self::Output(ref name) => (model.definitions.iter().find(|output| output.head.name == *name))
                .map(|output| Equation { head: output.head.clone(), value: output.value.clone() }),
            Self::Claim(claim, is_right) => model.claims.get(claim).map(|claim| Equation {
                head: claim.head.clone(),
                value: if is_right { claim.right.clone() } else { claim.left.clone() },
            }),
        };
        found.expect("the model has this place")
    }

    /// What the statement is called, such as `d Q[i,k]`, and all of it that a message points at.
    pub fn title(&self, model: &Model) -> (String, Span) {
        let Equation { head, value } = self.value(model);
        match self {
            Self::Equation(_) => (format!("d {}", model.show(&head)), value.span),
            Self::Output(_) => (format!("output {}", model.show(&head)), value.span),
            Self::Claim(..) => (format!("claim {} == …", show_expr(model, &value)), head.span),
        }
    }
}

pub fn values(model: &Model, places: &[Place]) -> Vec<Equation> {
    places.iter().map(|place| place.value(model)).collect()
}

/// One side of an identity: which of the models, and where in it.
pub type Side = (usize, Place);

/// Two values that should be equal.
#[derive(Clone, PartialEq)]
pub struct Identity {
    pub sides: [Side; 2],
    /// What the second is called in the list of checks.
    pub standard: String,
}

impl Identity {
    /// For each of some models, the places that the sides have in it.
    pub fn places(identities: &[Self], models: usize) -> Vec<Vec<Place>> {
        let sides = identities.iter().flat_map(|identity| &identity.sides);
        let of_model = |model| sides.clone().filter(|side| side.0 == model).map(|side| side.1.clone()).collect_vec();
        (0..models).map(of_model).collect()
    }
}
