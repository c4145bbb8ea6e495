//! The noise of a rule: the covariance D of N times one step of the states.
//!
//! To first order in 1/N it is that of the terms whose averages are the equations.

use itertools::Itertools;

use super::{Derivation, Derived, series::Series};
use crate::{
    language::{
        Diagnostic, Errors,
        tree::{Definition, Expr, Form, Head, Kind, Model, Role, Subscript},
    },
    limits,
};

/// A block of D. Its indices are the sites of both states, and then their places in the spectrum.
#[derive(Clone, Copy, Debug)]
pub struct Covariance {
    /// Two of the model's tensors.
    pub states: [usize; 2],
    /// The definition that holds it.
    pub definition: usize,
}

/// The model with a definition for each block of D that is not zero. Without a spectrum, those are outputs.
pub fn with_noise(written: &Model) -> Result<(Model, Vec<Covariance>), Errors> {
    let mut model = written.clone();
    let blocks = Derivation::new(&mut model).covariances();
    blocks.map(|blocks| (model, blocks)).map_err(|error| Errors::new(vec![error], &written.sources))
}

impl Derivation<'_> {
    fn covariances(&mut self) -> Result<Vec<Covariance>, Diagnostic> {
        let mut changes = Vec::new();
        for tensor in (0..self.model.tensors.len()).filter(|&own| self.model.has_rule(own)).collect_vec() {
            let mut kept = self.sorted_change(tensor)?.0;
            kept.terms.retain(|term| term.factors.iter().any(|own| own.0.expr().is_some_and(|own| own.random)));
            changes.extend((!kept.terms.is_empty()).then_some((tensor, kept)));
        }
        let mut blocks = Vec::new();
        for (position, (first, left)) in changes.iter().enumerate() {
            for (second, right) in &changes[position..] {
                let states = [*first, *second];
                let (head, from, to) = self.block_head(states)?;
                let value = self
                    .substituted(right, &from, &Subscript::all(&to))
                    .and_then(|right| self.covariance_of([left, &right]))
                    .map_err(|stop| self.explain(stop, None))?;
                let role = if self.model.levels.is_some() { Role::Let } else { Role::Output };
                let value = self.named(value, &head.indices);
                blocks.push(Covariance { states, definition: self.model.definitions.len() });
                self.model.definitions.push(Definition { head, role, is_derived: true, value });
            }
        }
        Ok(blocks)
    }

    /// The head of a block, the indices of its second state, and those that it has there.
    fn block_head(&mut self, states: [usize; 2]) -> Result<(Head, Vec<usize>, Vec<usize>), Diagnostic> {
        let [left, right] = states.map(|own| self.model.stored_head(own, &self.model.tensors[own].head));
        let mut indices = left.indices.clone();
        for size in self.model.ranges(&right) {
            let is_free = |own: &usize| self.model.indices[*own].size == size && !indices.contains(own);
            indices.push((0..self.model.indices.len()).find(is_free).unwrap_or_else(|| self.model.new_index(size)));
        }
        if indices.len() > limits::RANK {
            let message = format!("the noise of `{}` would have more than {} indices", right.name, limits::RANK);
            return Err(Diagnostic::new(right.span, message).past_limit());
        }
        let renamed = indices[left.indices.len()..].to_vec();
        indices.sort_by_key(|&own| self.model.is_place(own));
        let mut name = format!("D_{}_{}", left.name, right.name);
        while self
            .model
            .declared()
            .chain(self.model.definitions.iter().map(|own| &own.head))
            .any(|own| own.name == name)
        {
            name.push('_');
        }
        Ok((Head { name, span: self.span, indices }, right.indices, renamed))
    }

    fn covariance_of(&mut self, [left, right]: [&Series; 2]) -> Derived<Expr> {
        let product = self.multiply(left, right)?;
        let mut means = Vec::new();
        for series in [&product, left, right] {
            let mean = self.termwise(series, |own, term| own.averaged(term, Kind::Scalar))?;
            means.push((false, self.spelt(&mean, Kind::Scalar)));
        }
        let apart = self.scalar(Form::Product(means.split_off(1)));
        means.push((true, apart));
        Ok(self.scalar(Form::Sum(means)))
    }
}
