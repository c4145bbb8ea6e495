//! `diff`: what the derivative is on the leaves, by a number or by a vector.

use std::collections::HashMap;

use itertools::Itertools;

use super::Lowering;
use crate::{
    ensemble::{leaves, leaves::Indices, levels},
    fault::Fallible,
    language::{
        Diagnostic, Span,
        tree::{Expr, Kind, Roughness, Symbol},
    },
    tensor::{ForwardMode, Index, Leaf, NodeId, Poly, Slot, TooLarge, Var},
};

impl Lowering<'_> {
    pub(super) fn diff(&mut self, function: &Expr, by: Symbol, args: &[Index], span: Span) -> Fallible<Poly> {
        let outer = std::mem::take(&mut self.defers_products);
        let value = self.expression(function);
        self.defers_products = outer;
        let value = value?;
        // A fixed component takes no variable, so that repeated derivatives by it add no indices.
        let at = args.iter().map(|arg| arg.var().map_or(*arg, |own| self.graph.fresh(own.size).into())).collect_vec();
        let variables = at.iter().filter_map(|own| own.var()).collect_vec();
        let args = &args.iter().copied().filter(|arg| arg.var().is_some()).collect_vec();
        let seeds = match by {
            Symbol::Family(family) => self.vector_seeds(family, &at, Slot::from(function.kind == Kind::Vector))?,
            Symbol::Tensor(tensor) if self.model.levels.is_some() && self.model.tensors[tensor].overlap.is_some() => {
                let message =
                    format!("with a spectrum, nothing is a function of the whole `{}` alone", self.model.head(by).name);
                return Err(Diagnostic::new(span, message).help("take the `diff` by a vector").into());
            }
            Symbol::Tensor(tensor) => {
                let leaf = leaves::tensor_leaf(self.model, &mut self.graph, tensor);
                HashMap::from([(leaf, self.component_seed(leaf, &at)?)])
            }
            _ => {
                let parameter = self.value(by, span)?;
                HashMap::from([(self.graph.intern(&parameter).node, Poly::integer(1))])
            }
        };
        let mut forward = ForwardMode::new(seeds, at);
        let averaging = self.is_averaged.then(|| self.averaging(&value, span)).transpose()?;
        let derivative = match averaging.filter(|own| own.roughness(&value) > Roughness::Smooth) {
            Some(mut averaging) => averaging.diff_of_pieces(&value, &mut forward)?,
            None => forward.of(&mut self.graph, &value)?,
        };
        Ok(self.graph.rename(&derivative, Index::replacing(&variables, args)))
    }

    /// 1 at the component `at`, and at its mirror image if the two are one variable.
    fn component_seed(&mut self, leaf: NodeId, at: &[Index]) -> Result<Poly, TooLarge> {
        let own = self.graph.whole(leaf).args;
        let direct = self.graph.krons(&own, at);
        if self.graph.tensor(leaf).symmetry.is_empty() {
            return Ok(direct);
        }
        let (rows, columns) = at.split_at(at.len() / 2);
        let mirrored = self.graph.krons(&own, &[columns, rows].concat());
        let both = self.graph.distribute(&direct, &mirrored)?.negated();
        Ok(self.graph.sum([direct, mirrored, both]))
    }

    /// The derivatives by the vector `at` of a family, with the new index in `slot`.
    fn vector_seeds(&mut self, family: usize, at: &[Index], slot: Slot) -> Result<HashMap<NodeId, Poly>, TooLarge> {
        let model = self.model;
        let shape_of = |family: usize| model.ranges(&model.families[family].head);
        let mut seeds = HashMap::new();
        // The formal indices of a leaf with the family's, an input's and perhaps a level.
        let (own, levels) = (shape_of(family), self.graph.levels);
        let formals = |input: &[usize], level: Option<usize>| {
            let mut all = Var::formals(&[&own[..], input, level.as_slice()].concat());
            let level = level.and_then(|_| all.pop()).map(Index::from);
            Indices::whole(&all).at(level)
        };
        let mut rules = vec![(Leaf::Vector(0, family), formals(&[], levels), Leaf::Identity(0, 1))];
        for (input, level) in (0..model.inputs.len()).cartesian_product([None, levels].into_iter().dedup()) {
            rules.push((
                Leaf::Field(family, input),
                formals(&model.ranges(&model.inputs[input].head), level),
                Leaf::Input(slot, input),
            ));
        }
        for (leaf, indices, derivative) in rules {
            let (leaf, [moved, others]) = (indices.leaf(&mut self.graph, leaf).node, indices.split(own.len()));
            let factors = [self.graph.krons(&moved.args, at), others.value(&mut self.graph, derivative)];
            seeds.insert(leaf, self.graph.product(factors)?);
        }
        for (tensor, (rows, columns)) in
            model.tensors.iter().enumerate().filter_map(|(at, tensor)| Some((at, tensor.overlap?)))
        {
            let leaf = leaves::tensor_leaf(self.model, &mut self.graph, tensor);
            let [row, column] = &Indices::of(&self.graph, &self.graph.whole(leaf)).split(shape_of(rows).len());
            let mut parts = Vec::new();
            for ((moved, moved_at), (other, other_at)) in
                [((rows, row), (columns, column)), ((columns, column), (rows, row))]
            {
                if moved == family {
                    let other = other_at.leaf(&mut self.graph, Leaf::Vector(slot, other));
                    let other = levels::weighted(model, &mut self.graph, other.into(), row.level, -1)?;
                    let same = self.graph.krons(&moved_at.args, at);
                    parts.push(self.graph.multiply(&same, &other)?);
                }
            }
            seeds.insert(leaf, self.graph.sum(parts));
        }
        Ok(seeds)
    }
}
