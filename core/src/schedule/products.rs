//! Sums that are matrix products, also at each level of a spectrum.

use itertools::Itertools;
use macrodyn_program::{LANES, Matrix, Step};

use super::Scheduler;
use crate::tensor::{Node, NodeId, Ref, Var};

pub(super) struct Product<'a> {
    factors: [&'a Ref; 2],
    /// The row, inner and column index.
    indices: [Var; 3],
    /// An index of the right factor beside the column, which is then the level.
    third: Third,
}

enum Third {
    None,
    /// It comes before the rows, and each of its values has a product.
    Outer(Var),
    /// It comes before the column in the result and the factor, and the two run as one.
    Joined(Var),
}

impl<'a> Scheduler<'a> {
    pub(super) fn as_product(&self, node: NodeId) -> Option<Product<'a>> {
        let graph = self.graph;
        let Node::Sum(terms) = graph.node(node) else { return None };
        let (term, formals) = (terms.iter().exactly_one().ok()?, graph.formals(node));
        let inner = term.dummy_variables().into_iter().exactly_one().ok()?;
        let (first, second) = term.factors.iter().collect_tuple()?;
        let (row, column, third) = match formals[..] {
            [row, column] => (row, column, Third::None),
            [left, right, level] if graph.has_levels(node) && graph.extents[level.size] >= LANES => {
                let own = graph.through_views(&if first.mentions(level) { first } else { second }.tensor);
                let is_joined = own.args[..] == [inner, right, level].map(Into::into)
                    || own.args[..] == [right, inner, level].map(Into::into)
                        && !graph.tensor(own.node).symmetry.is_empty();
                if is_joined { (left, level, Third::Joined(right)) } else { (right, level, Third::Outer(left)) }
            }
            _ => return None,
        };
        let (left, right) = if first.mentions(row) { (first, second) } else { (second, first) };
        let is_plain = !matches!(third, Third::Outer(own) | Third::Joined(own) if left.mentions(own));
        let is_product =
            is_plain && !left.mentions(column) && !right.mentions(row) && left.power == 1 && right.power == 1;
        is_product.then_some(Product { factors: [&left.tensor, &right.tensor], indices: [row, inner, column], third })
    }

    pub(super) fn product_steps(&mut self, product: &Product, target: usize) -> Vec<Step> {
        let (graph, [row, inner, column]) = (self.graph, product.indices);
        let [left, mut right] = product.factors.map(|own| graph.through_views(own));
        if let Third::Joined(joined) = product.third {
            right.args = [inner, joined, column].into_iter().map(Into::into).collect();
        }
        // With no index to prefer, a symmetric factor is read as it is written.
        let fastest = matches!(product.third, Third::None).then_some(column);
        let (left, address) = (self.address(&left, Some(inner)).matrix(row, inner), self.address(&right, fastest));
        let right = address.matrix(inner, column);
        let [rows, inner, columns] = product.indices.map(|own| graph.extents[own.size]);
        match product.third {
            Third::None => vec![Step::Product { target, left, right, rows, inner, columns }],
            Third::Joined(own) => {
                vec![Step::Product { target, left, right, rows, inner, columns: columns * graph.extents[own.size] }]
            }
            Third::Outer(own) => {
                let step = |site: usize| {
                    let right = Matrix { start: right.start + site * address.stride(own), ..right };
                    Step::Product { target: target + site * rows * columns, left, right, rows, inner, columns }
                };
                (0..graph.extents[own.size]).map(step).collect()
            }
        }
    }
}
