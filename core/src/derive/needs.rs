//! Which of the overlaps that declare themselves a model needs: those that it names, and all that those and its own
//! statements lead to.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::Derivation;
use crate::{
    language::tree::{Equation, Event, Expr, Form, Head, Model, Role, Symbol},
    sample::Tables,
};

struct Needs<'m> {
    derivation: Derivation<'m>,
    is_kept: Vec<bool>,
    /// Those whose equations are still to be read.
    pending: Vec<usize>,
}

/// Removes the others.
pub fn keep_needed_overlaps(model: &mut Model) {
    if !model.tensors.iter().any(|own| model.is_implied(own)) {
        return;
    }
    let mut trial = model.clone();
    let mut needs = Needs {
        derivation: Derivation::new(&mut trial),
        is_kept: vec![false; model.tensors.len()],
        pending: Vec::new(),
    };
    needs.derivation.find_limits();
    named(model).into_iter().for_each(|own| needs.keep(own));
    let unnamed = |value: &Expr| Equation {
        head: Head { name: String::new(), span: value.span, indices: value.free_indices() },
        value: value.clone(),
    };
    let outputs = model.definitions.iter().filter(|own| own.role == Role::Output).map(|own| &own.value);
    (outputs.chain(model.events.iter().flat_map(Event::lines).map(|own| &own.value)).chain(model.laws()))
        .chain(model.parameters.iter().map(|own| &own.value))
        .chain(model.noises.iter().map(|own| &own.argument))
        .chain(model.claims.iter().flat_map(|own| [&own.left, &own.right]))
        .chain(model.stop.iter().chain(model.goal.values()))
        .for_each(|value| needs.read(&unnamed(value)));
    // With nothing else to follow, a run follows the lengths.
    if model.tensors.iter().zip(&needs.is_kept).all(|(own, is_kept)| own.constant || !is_kept) {
        let moving = model.families.iter().positions(|own| !own.constant);
        moving.for_each(|own| needs.keep_pairs(&[own].into(), &[own].into()));
    }
    while let Some(tensor) = needs.pending.pop() {
        needs.follow(tensor);
    }
    model.remove_tensors(&needs.is_kept.iter().positions(|own| !own).collect_vec());
    // A vector of which nothing is kept moves unseen.
    let is_seen = |target: Symbol| match target {
        Symbol::Family(family) => {
            model.tensors.iter().filter_map(|own| own.overlap).any(|own| own.0 == family || own.1 == family)
        }
        _ => true,
    };
    let seen = model.updates.iter().filter(|own| is_seen(own.0)).cloned().collect_vec();
    if !seen.is_empty() {
        model.updates = seen;
    }
}

fn tensor_named(part: &Expr) -> Option<usize> {
    match part.form {
        Form::Symbol(Symbol::Tensor(own), _)
        | Form::Diff(_, Symbol::Tensor(own), _)
        | Form::Inverse(Symbol::Tensor(own), _) => Some(own),
        _ => None,
    }
}

/// The tensors that the model declares, reads by name, or gives a line.
fn named(model: &Model) -> Vec<usize> {
    let has_line =
        |own: &Option<Equation>| own.as_ref().is_some_and(|own| !model.sources[own.head.span.source].is_implied);
    let stated = model.tensors.iter().positions(|own| {
        !model.is_implied(own) || [&own.derivative, &own.addition, &own.init].into_iter().any(has_line)
    });
    let read = model.clone().expressions_mut().flat_map(|own| own.parts()).filter_map(tensor_named).collect_vec();
    stated.chain(read).collect()
}

/// The families that some values can meet. A `diff` by a vector brings in the other vector of each overlap that it
/// meets, and an input those of its mean.
fn families_in<'m>(model: &'m Model, values: Vec<&'m Expr>) -> BTreeSet<usize> {
    let laws = model.laws().chain(model.noises.iter().map(|own| &own.argument));
    let parts = model.with_definitions(values.into_iter().chain(laws).collect()).collect_vec();
    let has_gradient = parts.iter().any(|part| matches!(part.form, Form::Diff(_, Symbol::Family(_), _)));
    let families = |part: &&Expr| match part.form {
        Form::Symbol(Symbol::Family(own), _) | Form::Diff(_, Symbol::Family(own), _) => vec![own],
        Form::Symbol(Symbol::Tensor(own), _) if has_gradient => {
            model.tensors[own].overlap.into_iter().flat_map(<[usize; 2]>::from).collect()
        }
        _ => Vec::new(),
    };
    parts.iter().flat_map(families).collect()
}

impl Needs<'_> {
    fn keep(&mut self, tensor: usize) {
        self.pending.extend((!std::mem::replace(&mut self.is_kept[tensor], true)).then_some(tensor));
    }

    /// The overlaps between two sets of families that are not yet kept.
    fn open(&self, left: &BTreeSet<usize>, right: &BTreeSet<usize>) -> Vec<usize> {
        let joins = |(rows, columns)| left.contains(&rows) && right.contains(&columns);
        let overlaps = self
            .derivation
            .model
            .tensors
            .iter()
            .positions(|own| own.overlap.is_some_and(|own| joins(own) || joins((own.1, own.0))));
        overlaps.filter(|&own| !self.is_kept[own]).collect()
    }

    fn keep_pairs(&mut self, left: &BTreeSet<usize>, right: &BTreeSet<usize>) {
        self.open(left, right).into_iter().for_each(|own| self.keep(own));
    }

    /// Keeps what a value reads. If it cannot be lowered, that is all that it might, so that its own fault is the one told.
    fn read(&mut self, line: &Equation) {
        let model = &*self.derivation.model;
        let families = families_in(model, vec![&line.value]);
        let mut open = self.open(&families, &families);
        let has_draw = line.value.parts().any(|part| matches!(part.form, Form::Draw(..)));
        if let Some(Ok(tables)) =
            (!open.is_empty() && !has_draw).then(|| Tables::new(model, std::slice::from_ref(line)))
        {
            let (tensors, fields) = (tables.tensors_read(), tables.fields_read());

            open.retain(|&own| {
                tensors.contains(&own)
                    || fields.iter().any(|&family| model.tensors[own].overlap == Some((family, family)))
            });
        }
        // A derived equation has the names of overlaps in the place of their vectors.
        open.extend(line.value.parts().filter_map(tensor_named));
        open.into_iter().for_each(|own| self.keep(own));
    }

    /// Keeps what the start, the rule, the equation and the jumps of a tensor read.
    fn follow(&mut self, tensor: usize) {
        let own = self.derivation.model.tensors[tensor].clone();
        [&own.derivative, &own.addition, &own.init].into_iter().flatten().for_each(|line| self.read(line));
        let updates = self.derivation.updates_of(&self.derivation.targets(tensor));
        updates.iter().for_each(|line| self.read(line));
        if own.derivative.is_none() && !updates.is_empty() {
            match self.derivation.equation(tensor) {
                Ok(line) => self.read(&line),
                Err(_) => {
                    let mut families =
                        families_in(self.derivation.model, updates.iter().map(|own| &own.value).collect());
                    families.extend(own.overlap.into_iter().flat_map(<[usize; 2]>::from));
                    self.keep_pairs(&families, &families);
                }
            }
        }
        let Some(vectors) = own.overlap else { return };
        let model = &*self.derivation.model;
        let [left, right] = <[usize; 2]>::from(vectors).map(|family| {
            let values = model.assignments_to(Symbol::Family(family)).map(|own| &own.1.value).collect_vec();
            let sources = if values.is_empty() { BTreeSet::new() } else { families_in(model, values) };
            sources.into_iter().chain([family]).collect()
        });
        self.keep_pairs(&left, &right);
    }
}
