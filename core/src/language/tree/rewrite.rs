//! Changes to a checked tree: new expressions, other indices, and symbols that are replaced or removed.

use super::{Equation, Expr, Form, Head, Kind, Model, Subscript, Symbol};
use crate::{language::Span, rational::integer, stack::deep};

impl Expr {
    pub fn integer(value: i64, span: Span) -> Self {
        Self::scalar(Form::Number(integer(value)), span)
    }

    /// Each term with whether it is subtracted. The first gives the kind and the place.
    pub fn sum(terms: Vec<(bool, Self)>) -> Self {
        let Self { kind, span, .. } = terms[0].1;
        Self::new(Form::Sum(terms), kind, span)
    }

    pub fn over(self, denominator: Self) -> Self {
        let Self { kind, span, .. } = self;
        Self::new(Form::Product(vec![(false, self), (true, denominator)]), kind, span)
    }

    /// Applies a change to all its parts, each after its children.
    pub fn transform(&mut self, change: &mut dyn FnMut(&mut Self)) {
        self.children_mut().into_iter().for_each(|child| deep(|| child.transform(change)));
        change(self);
    }

    /// The same with other free indices. They are exchanged for the old ones everywhere, so no sum can capture them.
    pub fn relabelled(&self, from: &[usize], to: &[usize]) -> Self {
        let (mut expr, mut from) = (self.clone(), from.to_vec());
        for (position, &new) in to.iter().enumerate() {
            let old = from[position];
            let exchange = |own: &mut usize| {
                *own = if *own == old {
                    new
                } else if *own == new {
                    old
                } else {
                    *own
                }
            };
            from.iter_mut().for_each(exchange);
            expr.transform(&mut |part| {
                part.bound_indices_mut().iter_mut().for_each(exchange);
                for subscript in part.subscripts_mut() {
                    if let Subscript::Index(index) = subscript {
                        exchange(index);
                    }
                }
            });
        }
        expr
    }

    /// Leaves out the terms of a sum that are a plain 0, and becomes one if a factor is.
    pub fn drop_zeros(&mut self) {
        let is_zero = |own: &Self| own.form == Form::Number(integer(0));
        let vanishes = match &mut self.form {
            Form::Sum(terms) => {
                terms.retain(|own| !is_zero(&own.1));
                if let [(false, _)] = terms[..] {
                    *self = terms.remove(0).1;
                    return;
                }
                terms.is_empty()
            }
            Form::Product(factors) => factors.iter().any(|(divides, own)| !divides && is_zero(own)),
            Form::Dot(left, right) | Form::Outer(left, right) => is_zero(left) || is_zero(right),
            Form::SumOver(_, only) | Form::Average(only) | Form::At(only, _) => is_zero(only),
            _ => false,
        };
        if vanishes {
            *self = Self { kind: self.kind, ..Self::integer(0, self.span) };
        }
    }
}

impl Equation {
    /// The sum of two values of one tensor, in the indices of the first.
    pub fn plus(self, other: &Self) -> Self {
        let term = other.value.relabelled(&other.head.indices, &self.head.indices);
        Self { value: Expr::sum(vec![(false, self.value), (false, term)]), head: self.head }
    }
}

impl Model {
    /// A vector or a fixed scalar at some indices.
    pub fn at(symbol: Symbol, indices: &[usize], span: Span) -> Expr {
        let kind = if let Symbol::Family(_) = symbol { Kind::Vector } else { Kind::Scalar };
        Expr::new(Form::Symbol(symbol, Subscript::all(indices)), kind, span)
    }

    /// The two families of an overlap, each with its share of a head's indices.
    pub fn vectors_of<'h>(&self, tensor: usize, head: &'h Head) -> Option<[(usize, &'h [usize]); 2]> {
        let (rows, columns) = self.tensors[tensor].overlap?;
        let (row, column) = self.site_indices(head).split_at(self.families[rows].head.indices.len());
        Some([(rows, row), (columns, column)])
    }

    /// As [`Self::expressions`], with the activations and the random starts.
    pub fn expressions_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        let tensors = self.tensors.iter_mut().flat_map(|own| [&mut own.derivative, &mut own.addition, &mut own.init]);
        let inputs = self.inputs.iter_mut().flat_map(|own| [&mut own.mean, &mut own.covariance]);
        let events = self
            .events
            .iter_mut()
            .flat_map(|own| own.assignments.iter_mut().map(|own| &mut own.1).chain([&mut own.condition]));
        let lines = (tensors.chain(inputs).chain(self.families.iter_mut().map(|own| &mut own.random)).flatten())
            .chain(self.updates.iter_mut().map(|own| &mut own.1))
            .chain(self.premises.iter_mut().map(|own| &mut own.1))
            .chain(events);
        (lines.map(|line| &mut line.value))
            .chain(self.parameters.iter_mut().map(|own| &mut own.value))
            .chain(self.activations.iter_mut().map(|own| &mut own.value))
            .chain(self.noises.iter_mut().map(|own| &mut own.argument))
            .chain(self.definitions.iter_mut().map(|own| &mut own.value))
            .chain(self.claims.iter_mut().flat_map(|own| [&mut own.left, &mut own.right]))
            .chain(&mut self.stop)
            .chain(&mut self.goal.objective)
            .chain(self.goal.constraints.iter_mut().flat_map(|own| &mut own.1))
    }

    /// Puts a value in the place of each use of a symbol, from the subscripts of that use.
    pub fn substitute(&mut self, symbol: Symbol, value: &dyn Fn(&[Subscript], Span) -> Expr) {
        let is_use = |part: &Expr| matches!(part.form, Form::Symbol(own, _) if own == symbol);
        self.definitions.iter_mut().for_each(|own| own.is_derived |= own.value.parts().any(is_use));
        for expr in self.expressions_mut().filter(|own| own.parts().any(is_use)) {
            expr.transform(&mut |part| match is_use(part) {
                true => *part = value(&part.subscripts(), part.span),
                false => part.drop_zeros(),
            });
        }
    }

    fn renumber(&mut self, new: &dyn Fn(Symbol) -> Symbol) {
        for expr in self.expressions_mut() {
            expr.transform(&mut |part| {
                if let Form::Symbol(symbol, _) | Form::Diff(_, symbol, _) | Form::Inverse(symbol, _) = &mut part.form {
                    *symbol = new(*symbol);
                }
            });
        }
        let targets = self.updates.iter_mut().chain(self.events.iter_mut().flat_map(|own| &mut own.assignments));
        targets.for_each(|own| own.0 = new(own.0));
    }

    /// Removes some tensors, in order, that nothing reads or moves.
    pub fn remove_tensors(&mut self, removed: &[usize]) {
        let new = |own: usize| own - removed.partition_point(|&other| other < own);
        removed.iter().rev().for_each(|&own| drop(self.tensors.remove(own)));
        self.renumber(&|symbol| if let Symbol::Tensor(own) = symbol { Symbol::Tensor(new(own)) } else { symbol });
        self.levels.iter_mut().for_each(|own| (own.positions, own.widths) = (new(own.positions), new(own.widths)));
    }

    /// Removes a family that has no overlaps, and that nothing reads or moves.
    pub fn remove_family(&mut self, removed: usize) {
        let new = |own: usize| own - usize::from(removed < own);
        self.families.remove(removed);
        self.renumber(&|symbol| if let Symbol::Family(own) = symbol { Symbol::Family(new(own)) } else { symbol });
        self.tensors.iter_mut().filter_map(|own| own.overlap.as_mut()).for_each(|own| *own = (new(own.0), new(own.1)));
    }
}
