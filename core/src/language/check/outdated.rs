//! Which `d` lines were written for another rule than the model ends up with.

use std::collections::HashSet;

use super::reads::Definitions;
use crate::language::syntax::{
    Loaded,
    ast::{Body, Statement},
};

pub struct StandingRule<'a> {
    loaded: &'a Loaded,
    /// The states that it moves.
    states: HashSet<&'a str>,
    /// The sources that had a rule, to which a statement from outside them was added.
    changed: Vec<usize>,
}

impl<'a> StandingRule<'a> {
    /// The rule among the statements that stand: its updates, and the definitions that they read.
    pub fn of(loaded: &'a Loaded, standing: impl Iterator<Item = &'a Statement> + Clone) -> Self {
        let is_update = |statement: &&Statement| matches!(statement.body, Body::Update(_));
        let name = |statement: &'a Statement| statement.head.name.text.as_str();
        let is_definition = |statement: &&Statement| matches!(statement.body, Body::Let { .. } | Body::Solve(..));
        let steps =
            standing.clone().filter_map(|own| if let Body::Update(step) = &own.body { Some(step) } else { None });
        let read = Definitions::among(standing.clone()).names_read(steps);
        let is_part =
            |own: &&'a Statement| is_update(own) || is_definition(own) && own.overrides && read.contains(name(own));
        let parts: Vec<_> = standing.clone().filter(is_part).collect();
        let mut states: HashSet<_> = standing.clone().filter(is_update).map(name).collect();
        let is_moved = |statement: &&Statement| match &statement.body {
            Body::Tensor { overlap: Some(overlap), .. } => overlap.names().iter().any(|name| states.contains(name)),
            _ => false,
        };
        let overlaps: Vec<_> = standing.filter(is_moved).map(name).collect();
        states.extend(overlaps);
        let has_changed = |&source: &usize| {
            loaded.statements.iter().filter(is_update).any(|update| loaded.holds(source, update))
                && parts.iter().any(|part| !loaded.holds(source, part))
        };
        Self { loaded, states, changed: (0..loaded.sources.len()).filter(has_changed).collect() }
    }

    pub fn outdates(&self, line: &Statement) -> bool {
        matches!(line.body, Body::Derivative(_))
            && self.states.contains(line.head.name.text.as_str())
            && self.changed.iter().any(|&source| self.loaded.holds(source, line))
    }
}
