//! The sizes whose sites the equations cannot tell apart, so that sites which start equal stay equal.

use itertools::Itertools;
use macrodyn_program::Exchange;

use crate::{
    language::tree::{Expr, Form},
    lower::System,
    tensor::{Index, Leaf, Node},
};

pub fn exchanges(system: &System) -> Vec<Exchange> {
    let graph = &system.graph;
    let (mut singled_out, mut compared) = (Vec::new(), Vec::new());
    for node in graph.reachable(&system.derivatives.iter().flatten().copied().collect_vec()) {
        let shape = &graph.tensor(node).shape;
        match graph.node(node) {
            Node::Leaf(Leaf::Position) => singled_out.push(shape[0]),
            Node::Leaf(Leaf::Kron) => compared.push((shape[0], shape[1])),
            definition => {
                let args =
                    definition.refs().into_iter().flat_map(|own| own.args.iter().zip(&graph.tensor(own.node).shape));
                singled_out.extend(args.filter(|(arg, _)| matches!(arg, Index::Fixed(_))).map(|(_, &size)| size));
            }
        }
    }
    // A sum that has been written out has fixed components, and still treats all sites alike.
    let is_fixed = |part: &Expr| {
        matches!(part.form, Form::Position(_)) || part.subscripts().iter().any(|own| own.index().is_none())
    };
    if !graph.unrolled.is_empty() && !system.model.expressions().flat_map(Expr::parts).any(is_fixed) {
        singled_out.clear();
    }
    singled_out.extend(graph.levels);
    let shapes = system.tensor_order().into_iter().map(|at| system.model.ranges(&system.model.tensors[at].head));
    let shapes = shapes.collect_vec();
    let free = shapes.iter().flatten().copied().unique().filter(|size| !singled_out.contains(size)).collect_vec();
    // Equal sizes are also permuted together, as students are with their teachers.
    let value = |size: &usize| system.model.sizes[*size].value;
    let equals = |size: &usize| free.iter().copied().filter(|other| value(other) == value(size)).collect_vec();
    let groups = free.iter().map(|&size| vec![size]).chain(free.iter().map(equals)).unique();
    // A delta between two sizes ties each site of one to a site of the other.
    let is_closed = |sizes: &Vec<usize>| compared.iter().all(|pair| sizes.contains(&pair.0) == sizes.contains(&pair.1));
    let exchange = |sizes: Vec<usize>| Exchange {
        has_deltas: sizes.len() > 1 || compared.contains(&(sizes[0], sizes[0])),
        axes: shapes.iter().map(|shape| shape.iter().positions(|own| sizes.contains(own)).collect()).collect(),
    };
    groups.filter(is_closed).map(exchange).collect()
}
