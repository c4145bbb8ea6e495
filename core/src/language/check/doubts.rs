//! Which claims may have been written for another network than the model ends up with.

use itertools::Itertools;

use super::reads::Definitions;
use crate::language::{
    Span,
    syntax::{
        Loaded,
        ast::{Body, Statement},
    },
    tree::Doubt,
};

/// For each claim, what may have made it false.
pub fn doubts<'a>(loaded: &Loaded, statements: &'a [Statement]) -> Vec<Option<Doubt>> {
    let motion = statements.iter().filter_map(|own| match &own.body {
        Body::Derivative(value) | Body::Addition(value) | Body::Update(value) => Some(value),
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
    let structure = statements.iter().filter(|own| own.is_structure()).collect_vec();
    let doubt = |claim: &'a Statement| {
        let Body::Claim(left, right) = &claim.body else { return None };
        let is_outside = |own: &Statement| !loaded.holds(claim.head.name.span.source, own);
        // The claim spoke of the old one.
        if definitions.lets(left.names()).any(is_outside) {
            return Some(None);
        }
        let new_units = activations.iter().chain(&structure).find(|own| is_outside(own));
        // A formula that the equations use has stayed as it was, and what it stands for has not.
        let moved_ground = || {
            changes.first()?;
            let [formula, meaning] = [left, right].map(|side| definitions.names_read([side]));
            let is_used = definitions.lets(formula.iter().copied()).any(|own| in_use.contains(name(own)));
            let is_kept = changes.iter().all(|own| !formula.contains(name(own)));
            changes.iter().find(|own| is_used && is_kept && meaning.contains(name(own)))
        };
        let change = new_units.or_else(moved_ground).map(|own| Doubt::Changed(own.head.name.span));
        let is_built_in = loaded.sources[claim.head.name.span.source].is_built_in();
        let own = structure.first().map_or(Doubt::Editable, |own| Doubt::Structured(own.head.name.span));
        Some(change.or((!is_built_in).then_some(own)))
    };
    statements.iter().filter_map(doubt).collect()
}

/// An activation that a setting or another file has replaced.
pub fn replaced_activation(loaded: &Loaded, statements: &[Statement]) -> Option<Span> {
    let versions = loaded.statements.iter().filter(|own| is_activation(own)).counts_by(name);
    let is_replaced =
        |own: &&Statement| versions[name(own)] > 1 || loaded.sources[own.head.name.span.source].is_setting;
    statements.iter().filter(|own| is_activation(own)).find(is_replaced).map(|own| own.head.name.span)
}

fn name(statement: &Statement) -> &str {
    &statement.head.name.text
}

fn is_activation(statement: &Statement) -> bool {
    matches!(statement.body, Body::Activation { .. })
}
