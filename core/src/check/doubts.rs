//! Which claims may have been written for another network than the model ends up with.

use super::reads::names_read;
use crate::{
    Span,
    syntax::{
        Loaded,
        ast::{Body, Statement},
    },
};

/// For each claim, the statement that puts it in doubt.
pub fn doubts(loaded: &Loaded, statements: &[Statement]) -> Vec<Option<Span>> {
    let motion = statements.iter().filter_map(|own| match &own.body {
        Body::Derivative(value) | Body::Update(value) => Some(value),
        _ => None,
    });
    let in_use = names_read(statements, motion);
    let doubt = |claim: &Statement| {
        let Body::Claim(left, right) = &claim.body else { return None };
        let is_outside = |own: &Statement| !loaded.holds(claim.head.name.span.source, own);
        let is_let = |own: &Statement| matches!(own.body, Body::Let { .. });
        // The claim spoke of the old one.
        if statements.iter().any(|own| is_let(own) && is_outside(own) && left.names().contains(&name(own))) {
            return Some(None);
        }
        let new_units = statements.iter().find(|own| is_activation(own) && is_outside(own));
        // A formula that the equations use has stayed as it was, and what it stands for has not.
        let moved_ground = || {
            let [formula, meaning] = [left, right].map(|side| names_read(statements, [side]));
            let is_used =
                statements.iter().any(|own| is_let(own) && formula.contains(name(own)) && in_use.contains(name(own)));
            let changes = statements.iter().filter(|own| is_let(own) && own.overrides || replaces_units(loaded, own));
            let is_kept = changes.clone().all(|own| !formula.contains(name(own)));
            changes.clone().find(|own| is_used && is_kept && meaning.contains(name(own)))
        };
        Some(new_units.or_else(moved_ground).map(|own| own.head.name.span))
    };
    statements.iter().filter_map(doubt).collect()
}

fn name(statement: &Statement) -> &str {
    &statement.head.name.text
}

fn is_activation(statement: &Statement) -> bool {
    matches!(statement.body, Body::Activation { .. })
}

fn replaces_units(loaded: &Loaded, statement: &Statement) -> bool {
    is_activation(statement)
        && loaded.statements.iter().filter(|own| is_activation(own) && name(own) == name(statement)).count() > 1
}
