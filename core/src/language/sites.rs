//! Which sizes the site-symmetric form permutes together, and which stay in full because the model tells their sites apart.

use itertools::Itertools;
use macrodyn_program::Sites;

use super::{
    Span,
    tree::{Equation, Event, Expr, Form, Model, Role, Subscript, Symbol},
};

/// What a model says of its sites.
#[derive(Default)]
struct Survey {
    /// Each size whose sites are told apart, and where.
    singled_out: Vec<(usize, Span)>,
    /// Equal sizes that a `kron` compares.
    tied: Vec<[usize; 2]>,
}

/// The sizes of the two indices of a `kron`.
fn compared(model: &Model, part: &Expr) -> Option<[usize; 2]> {
    let Form::Kron(left, right) = part.form else { return None };
    Some([left.index()?, right.index()?].map(|own| model.indices[own].size))
}

/// The sizes of which an expression names a site or reads its number.
fn named(model: &Model, part: &Expr) -> Vec<usize> {
    let subscripts = part.subscripts();
    let of_indices = || subscripts.iter().filter_map(|own| Some(model.indices[own.index()?].size)).collect();
    let fixed = subscripts.iter().positions(|own| own.index().is_none()).collect_vec();
    let head = match part.form {
        Form::Position(_) => return of_indices(),
        _ if fixed.is_empty() => return Vec::new(),
        Form::Symbol(symbol, _) | Form::Diff(_, symbol, _) | Form::Inverse(symbol, _) => model.head(symbol),
        Form::Input(input, _) => &model.inputs[input].head,
        _ => return of_indices(),
    };
    fixed.into_iter().filter_map(|place| Some(model.indices[*head.indices.get(place)?].size)).collect()
}

impl Survey {
    fn of(model: &Model) -> Self {
        let (mut survey, model) = (Self::default(), model.origin.as_deref().unwrap_or(model));
        let (tensors, accumulators) = model.tensors.split_at(model.tensors.len() - model.goal.accumulators);
        let equations = tensors.iter().flat_map(|own| &own.derivative).collect_vec();
        // A simulation has the rule in the place of the equations.
        let updates = model.updates.iter().map(|own| &own.1).filter(|_| equations.is_empty());
        let outputs = model.definitions.iter().filter(|own| own.role == Role::Output).map(|own| &own.value);
        let numbers = (model.parameters.iter().map(|own| &own.value))
            .chain(model.noises.iter().map(|own| &own.argument))
            .chain(model.laws());
        let running = equations
            .iter()
            .copied()
            .chain(updates)
            .chain(model.events.iter().flat_map(Event::lines))
            .map(|own| &own.value)
            .chain(outputs)
            .chain(numbers);
        let (running, inits) = (running.collect_vec(), model.tensors.iter().flat_map(|own| &own.init));
        let costs = accumulators.iter().flat_map(|own| &own.derivative).map(|own| &own.value);
        let goals = model.stop.iter().chain(model.goal.values()).chain(costs).collect_vec();
        let all = running.iter().copied().chain(inits.clone().map(|own| &own.value)).chain(goals.iter().copied());
        let read = model.definitions_read(all.collect()).into_iter().map(|at| &model.definitions[at].value);
        running.iter().copied().chain(read).flat_map(Expr::parts).for_each(|part| survey.add(model, part));
        // A component that a stop or a goal names is a column of the curve, and has the value of its pattern.
        let is_column = |part: &&Expr| matches!(&part.form, Form::Symbol(Symbol::Tensor(_), at) if at.iter().all(|own| own.index().is_none()));
        goals.into_iter().flat_map(Expr::parts).filter(|own| !is_column(own)).for_each(|part| survey.add(model, part));
        inits.for_each(|init| survey.add_init(model, init));
        survey.follow_ties();
        survey
    }

    fn add(&mut self, model: &Model, part: &Expr) {
        let sizes = match compared(model, part) {
            Some(pair) if pair.iter().map(|&own| model.sizes[own].value).all_equal() => return self.tied.push(pair),
            Some(pair) => pair.to_vec(),
            None => named(model, part),
        };
        self.singled_out.extend(sizes.into_iter().map(|size| (size, part.span)));
    }

    /// A start may compare one pair of its own indices whose sizes differ. It is then replaced by its mean.
    fn add_init(&mut self, model: &Model, init: &Equation) {
        let own = Subscript::all(&init.head.indices);
        let crosses = |part: &&Expr| {
            compared(model, part).is_some_and(|[left, right]| model.sizes[left].value != model.sizes[right].value)
        };
        let pairs = init.value.parts().filter(crosses).map(|part| part.subscripts().into_iter().sorted().collect_vec());
        let has_mean = pairs.dedup().exactly_one().is_ok_and(|pair| pair.iter().all(|index| own.contains(index)));
        init.value.parts().filter(|part| !(has_mean && crosses(part))).for_each(|part| self.add(model, part));
    }

    fn follow_ties(&mut self) {
        let ties = self.tied.iter().flat_map(|&[left, right]| [(left, right), (right, left)]).unique().collect_vec();
        let mut next = 0;
        while let Some(&(size, span)) = self.singled_out.get(next) {
            for &(_, other) in ties.iter().filter(|tie| tie.0 == size) {
                if !self.has(other) {
                    self.singled_out.push((other, span));
                }
            }
            next += 1;
        }
    }

    fn has(&self, size: usize) -> bool {
        self.singled_out.iter().any(|own| own.0 == size)
    }

    fn sites(&self, model: &Model) -> Vec<Sites> {
        let mut values = indexmap::IndexSet::new();
        let of_size = |(size, value): (usize, usize)| match self.has(size) {
            true => Sites::in_full(value),
            false => Sites::permuted(values.insert_full(value).0),
        };
        let declared = model.declared_sizes().iter().map(|own| own.value).enumerate().map(of_size);
        // An index over the levels stays an index, so it adds no patterns.
        declared.pad_using(model.sizes.len(), |_| Sites::in_full(1)).collect()
    }
}

/// How the site-symmetric form would treat each size. Equal sizes are one group, and groups are numbered from 0.
pub fn site_groups(model: &Model) -> Vec<Sites> {
    Survey::of(model).sites(model)
}

/// Each size that stays in full, with each place at which the model tells its sites apart.
pub fn singled_out(model: &Model) -> Vec<(usize, Span)> {
    Survey::of(model).singled_out
}
