//! Variables that relax within a few steps, and the rule that is left without them.
//!
//! Let ΔF = −λ (F − F*) + s, with λ of order one. Then F stays at its *rest* F*, but for a small or quickly changing
//! remainder f, which adds up to s / λ over the steps after each example. A step c f is so worth c s / λ: momentum becomes
//! gradient descent at η / (1 − β). The length of a normalised vector is such a variable too.

mod length;
mod rate;
mod reading;
mod relaxation;
mod removal;
mod uses;

use itertools::Itertools;

use self::relaxation::{Relaxation, Rest};
use super::Derivation;
use crate::language::{
    Diagnostic,
    tree::{Definition, Equation, Event, Expr, Head, Model, Role, Symbol},
};

/// What becomes of a model with fast variables.
pub struct Limit {
    /// The model without them.
    pub reduced: Model,
    /// The model as it was written, with events that start them at rest.
    pub literal: Model,
}

/// What earlier eliminations forbid, by the names of variables.
#[derive(Default)]
struct History {
    /// Those that have taken up another's remainder, which is not independent from step to step.
    fed: Vec<String>,
    /// Those that share a mode with a variable that has gone.
    coupled: Vec<String>,
}

/// `None` if the model has no fast variables.
pub fn without_fast_variables(written: &Model) -> Option<Result<Limit, Diagnostic>> {
    let mut limit: Option<Limit> = None;
    let mut history = History::default();
    loop {
        let mut model = limit.as_ref().map_or(written, |own| &own.reduced).clone();
        let targets = model.updates.iter().map(|own| own.0).unique().collect_vec();
        let mut derivation = Derivation::new(&mut model);
        let large = targets
            .into_iter()
            .filter(|&own| !has_equation(derivation.model, own) && derivation.has_large_step(own))
            .collect_vec();
        let mut start = None;
        let name = if let Some(name) = large.iter().find_map(|&own| derivation.keep_length(own)) {
            name
        } else {
            let chosen =
                large.iter().map(|&own| Relaxation::of(&model, own)).flatten_ok().collect::<Result<Vec<_>, _>>();
            let eliminated = chosen.and_then(|mut others| {
                let Some(own) = next(&model, &mut others)? else { return Ok(None) };
                start = starting_event(&model, written, &own);
                let name = model.head(own.variable).name.clone();
                removal::eliminate(&mut model, &own, &others, &mut history).map(|()| Some(name))
            });
            match eliminated {
                Ok(Some(name)) => name,
                Ok(None) => return limit.map(Ok),
                Err(error) => return Some(Err(error)),
            }
        };
        let mut literal = limit.map_or_else(|| written.clone(), |own| own.literal);
        literal.events.splice(..0, start);
        for family in &mut literal.families {
            family.is_normalised |=
                model.families.iter().any(|own| own.is_normalised && own.head.name == family.head.name);
        }
        model.fast.push(name);
        literal.fast.clone_from(&model.fast);
        limit = Some(Limit { reduced: model, literal });
    }
}

/// The tensors that hold a variable: a plain state itself, or the overlaps of a vector.
fn tensors_of(model: &Model, variable: Symbol) -> Vec<usize> {
    match variable {
        Symbol::Family(family) => model
            .tensors
            .iter()
            .positions(|own| own.overlap.is_some_and(|own| own.0 == family || own.1 == family))
            .collect(),
        Symbol::Tensor(tensor) => vec![tensor],
        _ => unreachable!("only vectors and states are updated"),
    }
}

fn define(model: &mut Model, head: Head, role: Role, value: Expr) -> Symbol {
    model.definitions.push(Definition { head, role, is_derived: true, value });
    Symbol::Definition(model.definitions.len() - 1)
}

/// Whether the model says itself how a plain state moves.
fn has_equation(model: &Model, variable: Symbol) -> bool {
    matches!(variable, Symbol::Tensor(own) if model.tensors[own].derivative.is_some())
}

/// The sum of a variable's updates, in the indices of its declaration.
fn step_of(model: &Model, variable: Symbol) -> Equation {
    let updates = model.updates.iter().filter(|own| own.0 == variable).map(|own| own.1.clone());
    let Equation { head, value } = updates.reduce(|sum, own| sum.plus(&own)).expect("it has an update");
    let indices = model.head(variable).indices.clone();
    Equation { value: value.relabelled(&head.indices, &indices), head: Head { indices, ..head } }
}

/// Takes one that no other drives. Of two that follow each other, it is the one of which the model says less.
fn next(model: &Model, all: &mut Vec<Relaxation>) -> Result<Option<Relaxation>, Diagnostic> {
    let variables = all.iter().map(|own| own.variable).collect_vec();
    let stated = |own: &Relaxation| {
        let tensors = tensors_of(model, own.variable).into_iter().map(|own| &model.tensors[own]);
        tensors.map(|own| 2 * usize::from(own.init.is_some()) + usize::from(!model.is_implied(own))).sum::<usize>()
    };
    let undriven = all.iter().position(|own| own.drivers.iter().all(|other| !variables.contains(other)));
    let followers = all.iter().enumerate().rev().filter(|own| matches!(own.1.rest, Rest::Follows(..)));
    match undriven.or(followers.min_by_key(|own| stated(own.1)).map(|own| own.0)) {
        None if !all.is_empty() => {
            let names = variables.iter().map(|&own| format!("`{}`", model.head(own).name)).join(" and ");
            Err(refusal(model, variables[0], &format!("{names} drive each other")))
        }
        chosen => Ok(chosen.map(|own| all.swap_remove(own))),
    }
}

/// Sets a variable to the one that it follows, in the model as it was written.
fn starting_event(model: &Model, written: &Model, relaxation: &Relaxation) -> Option<Event> {
    let Rest::Follows(leader, indices) = &relaxation.rest else { return None };
    let symbols = (0..written.families.len()).map(Symbol::Family).chain((0..written.tensors.len()).map(Symbol::Tensor));
    let original = |symbol| symbols.clone().find(|&own| written.head(own).name == model.head(symbol).name);
    let head = model.head(relaxation.variable).clone();
    let value = Model::at(original(*leader)?, indices, head.span);
    Some(Event::initial(original(relaxation.variable)?, Equation { head, value }))
}

fn refusal(model: &Model, variable: Symbol, why: &str) -> Diagnostic {
    let message =
        format!("`{}` relaxes within a few steps, but cannot be eliminated: {why}", model.head(variable).name);
    Diagnostic::new(step_of(model, variable).value.span, message)
        .help("let it relax over N steps instead, with a rate such as `gamma / N`; `simulate` runs the rule as it is")
}
