//! A model's indices and tensors in the graph.

use crate::{
    language::tree::{Head, Model},
    tensor::{Graph, Leaf, Node, NodeId, Permutation, Tensor, Var},
};

pub fn variable(model: &Model, index: usize) -> Var {
    Var::named(index, model.indices[index].size)
}

pub fn variables(model: &Model, head: &Head) -> Vec<Var> {
    head.indices.iter().map(|&index| variable(model, index)).collect()
}

pub fn symmetry(model: &Model, tensor: usize) -> Vec<Permutation> {
    let tensor = &model.tensors[tensor];
    let rank = tensor.head.indices.len();
    tensor.symmetric.then(|| (0..rank).map(|position| (position + rank / 2) % rank).collect()).into_iter().collect()
}

/// A leaf with the shape and the symmetry of one of the model's tensors.
pub fn leaf_like(model: &Model, graph: &mut Graph, tensor: usize, leaf: Leaf) -> NodeId {
    let shape = model.ranges(&model.tensors[tensor].head);
    graph.insert(Tensor { node: Node::Leaf(leaf), shape, symmetry: symmetry(model, tensor) })
}

pub fn tensor_leaf(model: &Model, graph: &mut Graph, tensor: usize) -> NodeId {
    let leaf = if model.tensors[tensor].constant { Leaf::Constant(tensor) } else { Leaf::State(tensor) };
    leaf_like(model, graph, tensor, leaf)
}
