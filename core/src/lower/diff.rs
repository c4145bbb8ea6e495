//! `diff`: what the derivative is on the leaves, by a number or by a vector.

use std::collections::HashMap;

use itertools::Itertools;

use super::Lowering;
use crate::{
    ensemble::leaves,
    fault::Fallible,
    language::{
        Span,
        tree::{Expr, Kind, Roughness, Symbol},
    },
    tensor::{ForwardMode, Index, Leaf, NodeId, Poly, Ref, Slot, TooLarge},
};

impl Lowering<'_> {
    pub(super) fn diff(&mut self, function: &Expr, by: Symbol, args: &[Index], span: Span) -> Fallible<Poly> {
        let value = self.expression(function)?;
        // A fixed component takes no variable, so that repeated derivatives by it add no indices.
        let at = args.iter().map(|arg| arg.var().map_or(*arg, |own| self.graph.fresh(own.size).into())).collect_vec();
        let variables = at.iter().filter_map(|own| own.var()).collect_vec();
        let args = &args.iter().copied().filter(|arg| arg.var().is_some()).collect_vec();
        let seeds = match by {
            Symbol::Family(family) => self.vector_seeds(family, &at, Slot::from(function.kind == Kind::Vector))?,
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
        for (leaf, derivative) in
            [(Leaf::Vector(0, family), Leaf::Identity(0, 1)), (Leaf::Field(family), Leaf::Input(slot))]
        {
            let leaf = self.graph.leaf(leaf, &shape_of(family));
            let factors = [self.graph.krons(&self.graph.whole(leaf).args, at), self.graph.scalar(derivative)];
            seeds.insert(leaf, self.graph.product(factors)?);
        }
        for (tensor, (rows, columns)) in
            model.tensors.iter().enumerate().filter_map(|(at, tensor)| Some((at, tensor.overlap?)))
        {
            let leaf = leaves::tensor_leaf(self.model, &mut self.graph, tensor);
            let own = self.graph.whole(leaf).args;
            let (row, column) = own.split_at(shape_of(rows).len());
            let mut parts = Vec::new();
            for ((moved, moved_at), (other, other_at)) in
                [((rows, row), (columns, column)), ((columns, column), (rows, row))]
            {
                if moved == family {
                    let other = Ref {
                        node: self.graph.leaf(Leaf::Vector(slot, other), &shape_of(other)),
                        args: other_at.to_vec(),
                    };
                    let same = self.graph.krons(moved_at, at);
                    parts.push(self.graph.multiply(&same, &other.into())?);
                }
            }
            seeds.insert(leaf, self.graph.sum(parts));
        }
        Ok(seeds)
    }
}
