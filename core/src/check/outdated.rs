//! Which `d` lines were written for another rule than the model ends up with.

use std::collections::{HashMap, HashSet};

use crate::syntax::{
    Loaded,
    ast::{Body, Statement},
};

pub struct Rule<'a> {
    loaded: &'a Loaded,
    /// The states that it moves.
    states: HashSet<&'a str>,
    /// The sources that had a rule, to which a statement from outside them was added.
    changed: Vec<usize>,
}

impl<'a> Rule<'a> {
    /// The rule among the statements that stand: its updates, and the definitions that they read.
    pub fn of(loaded: &'a Loaded, standing: impl Iterator<Item = &'a Statement> + Clone) -> Self {
        let is_update = |statement: &&Statement| matches!(statement.body, Body::Update(_));
        let name = |statement: &'a Statement| statement.head.name.text.as_str();
        let is_definition = |statement: &&Statement| matches!(statement.body, Body::Let { .. } | Body::Solve(..));
        let mut unread: HashMap<_, _> = standing.clone().filter(is_definition).map(|own| (name(own), own)).collect();
        let mut pending: Vec<_> = standing.clone().filter(is_update).collect();
        let mut states: HashSet<_> = pending.iter().copied().map(name).collect();
        let mut parts = Vec::new();
        while let Some(part) = pending.pop() {
            let read = match &part.body {
                Body::Update(value) | Body::Let { value, .. } => value.names(),
                Body::Solve(left, right) => [left.names(), right.names()].concat(),
                _ => Vec::new(),
            };
            pending.extend(read.into_iter().filter_map(|name| unread.remove(name)));
            if is_update(&part) || part.overrides {
                parts.push(part);
            }
        }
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
