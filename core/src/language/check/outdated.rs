//! Which `d` lines were written for another rule or another input than the model ends up with.

use std::collections::HashSet;

use super::reads::Definitions;
use crate::language::{
    Diagnostic,
    syntax::{
        Loaded,
        ast::{Body, Statement},
    },
};

pub struct StandingRule<'a> {
    loaded: &'a Loaded,
    /// The states that it moves.
    states: HashSet<&'a str>,
    /// The sources that had a rule, to which a statement from outside them was added.
    changed: Vec<usize>,
    /// The statements that make the input other than isotropic.
    structure: Vec<&'a Statement>,
    overlaps: HashSet<&'a str>,
    /// Each overlap of a vector that an `override` has let move and an `update` moves, with that `override`.
    released: Vec<(&'a str, &'a Statement)>,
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
        let structure: Vec<_> = standing.clone().filter(|own| own.is_structure()).collect();
        let parts: Vec<_> = standing.clone().filter(is_part).collect();
        let mut states: HashSet<_> = standing.clone().filter(is_update).map(name).collect();
        let is_moved = |statement: &&Statement| match &statement.body {
            Body::Tensor { overlap: Some(overlap), .. } => overlap.names().iter().any(|name| states.contains(name)),
            _ => false,
        };
        let freed = standing.clone().filter(|own| own.overrides && matches!(own.body, Body::Vector { .. }));
        let released = freed.filter(|own| states.contains(name(own))).flat_map(|vector| {
            let has_it = move |own: &&Statement| matches!(&own.body, Body::Tensor { overlap: Some(own), .. } if own.names().contains(&name(vector)));
            standing.clone().filter(has_it).map(move |own| (name(own), vector))
        });
        let released = released.collect();
        let moved: Vec<_> = standing.clone().filter(is_moved).map(name).collect();
        states.extend(moved);
        let overlaps =
            standing.filter(|own| matches!(own.body, Body::Tensor { overlap: Some(_), .. })).map(name).collect();
        let has_changed = |&source: &usize| {
            loaded.statements.iter().filter(is_update).any(|update| loaded.holds(source, update))
                && parts
                    .iter()
                    .chain(structure.iter().filter(|own| !matches!(own.body, Body::Derivative(_))))
                    .any(|part| !loaded.holds(source, part))
        };
        let changed = (0..loaded.sources.len()).filter(has_changed).collect();
        Self { loaded, states, changed, structure, overlaps, released }
    }

    /// Refuses the equation of an overlap that was written for another input, and that no rule can give again.
    pub fn isotropic_line(&self, line: &Statement) -> Option<Diagnostic> {
        let name = &line.head.name;
        let is_whole = matches!(line.body, Body::Derivative(_))
            && line.head.places.is_empty()
            && self.overlaps.contains(&*name.text);
        let change = self.structure.iter().find(|own| is_whole && !self.loaded.holds(name.span.source, own))?;
        let error = Diagnostic::new(
            name.span,
            format!("`d {}` was written for another input, and has no rule to be derived from", name.text),
        );
        Some(error.related(change.head.name.span, "the change is made here").help("use a model that has an `update`"))
    }

    /// Refuses the equation of an overlap that was written while one of its vectors was fixed.
    pub fn line_of_fixed_vector(&self, line: &Statement) -> Option<Diagnostic> {
        let name = &line.head.name;
        let is_older = |own: &&(&str, &Statement)| own.0 == name.text && self.loaded.takes_in(own.1, line);
        let vector =
            &self.released.iter().find(is_older).filter(|_| matches!(line.body, Body::Derivative(_)))?.1.head.name;
        let message =
            format!("`d {}` was written for a fixed `{}`, and has no rule to be derived from", name.text, vector.text);
        let error = Diagnostic::new(name.span, message).related(vector.span, "the change is made here");
        Some(error.help("use a model that has an `update`, or `override` this line"))
    }

    pub fn outdates(&self, line: &Statement) -> bool {
        matches!(line.body, Body::Derivative(_))
            && self.states.contains(line.head.name.text.as_str())
            && self.changed.iter().any(|&source| self.loaded.holds(source, line))
    }
}
