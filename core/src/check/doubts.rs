//! Which claims may have been written for another network than the model ends up with.

use itertools::Itertools;

use super::reads::Definitions;
use crate::{
    Span,
    syntax::{
        Loaded,
        ast::{Body, Statement},
    },
};

/// For each claim, the statement that puts it in doubt.
pub fn doubts<'a>(loaded: &Loaded, statements: &'a [Statement]) -> Vec<Option<Span>> {
    let motion = statements.iter().filter_map(|own| match &own.body {
        Body::Derivative(value) | Body::Update(value) => Some(value),
        _ => None,
    });
    let definitions = Definitions::among(statements);
    let in_use = definitions.names_read(motion);
    let activations = statements.iter().filter(|own| is_activation(own)).collect_vec();
    let versions = loaded.statements.iter().filter(|own| is_activation(own)).counts_by(name);
    let is_change = |own: &&Statement| {
        matches!(own.body, Body::Let { .. }) && own.overrides || is_activation(own) && versions[name(own)] > 1
    };
    let changes = statements.iter().filter(is_change).collect_vec();
    let doubt = |claim: &'a Statement| {
        let Body::Claim(left, right) = &claim.body else { return None };
        let is_outside = |own: &Statement| !loaded.holds(claim.head.name.span.source, own);
        // The claim spoke of the old one.
        if definitions.lets(left.names()).any(is_outside) {
            return Some(None);
        }
        let new_units = activations.iter().find(|own| is_outside(own));
        // A formula that the equations use has stayed as it was, and what it stands for has not.
        let moved_ground = || {
            changes.first()?;
            let [formula, meaning] = [left, right].map(|side| definitions.names_read([side]));
            let is_used = definitions.lets(formula.iter().copied()).any(|own| in_use.contains(name(own)));
            let is_kept = changes.iter().all(|own| !formula.contains(name(own)));
            changes.iter().find(|own| is_used && is_kept && meaning.contains(name(own)))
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
