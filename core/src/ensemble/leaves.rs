//! A model's indices and tensors in the graph.

use crate::{
    language::tree::{Head, Model},
    tensor::{Graph, Index, Leaf, Node, NodeId, Permutation, Poly, Ref, Tensor, Var},
};

pub fn variable(model: &Model, index: usize) -> Var {
    Var::named(index, model.indices[index].size)
}

pub fn variables(model: &Model, head: &Head) -> Vec<Var> {
    head.indices.iter().map(|&index| variable(model, index)).collect()
}

pub fn symmetry(model: &Model, tensor: usize) -> Vec<Permutation> {
    let own = &model.tensors[tensor];
    let (rank, stored) = (own.head.indices.len(), model.stored_head(tensor, &own.head).indices.len());
    let mirror = || (0..rank).map(|position| (position + rank / 2) % rank).chain(rank..stored).collect();
    own.symmetric.then(mirror).into_iter().collect()
}

/// The leaf of a draw in the `init` of a tensor, which is the same in all levels.
pub fn draw_leaf(model: &Model, graph: &mut Graph, tensor: usize, leaf: Leaf) -> NodeId {
    let shape = model.ranges(&model.tensors[tensor].head);
    let symmetry = symmetry(model, tensor).into_iter().map(|own| own[..shape.len()].to_vec()).collect();
    graph.insert(Tensor { node: Node::Leaf(leaf), shape, symmetry })
}

/// The leaf of what is stored of a tensor.
pub fn tensor_leaf(model: &Model, graph: &mut Graph, tensor: usize) -> NodeId {
    let leaf = if model.tensors[tensor].constant { Leaf::Constant(tensor) } else { Leaf::State(tensor) };
    let shape = model.ranges(&model.stored_head(tensor, &model.tensors[tensor].head));
    graph.insert(Tensor { node: Node::Leaf(leaf), shape, symmetry: symmetry(model, tensor) })
}

/// The indices of a vector, an input or a field, apart from its level.
#[derive(Clone, Default)]
pub struct Indices {
    pub shape: Vec<usize>,
    pub args: Vec<Index>,
    /// If it is a part.
    pub level: Option<Index>,
}

impl Indices {
    pub fn of(graph: &Graph, leaf: &Ref) -> Self {
        let (mut shape, mut args) = (graph.tensor(leaf.node).shape.clone(), leaf.args.clone());
        let level = shape.pop_if(|size| Some(*size) == graph.levels).and_then(|_| args.pop());
        Self { shape, args, level }
    }

    pub fn whole(variables: &[Var]) -> Self {
        Self { shape: variables.iter().map(|own| own.size).collect(), args: Index::all(variables), level: None }
    }

    pub fn at(&self, level: Option<Index>) -> Self {
        Self { level, ..self.clone() }
    }

    /// The first so many and the others, in the same level.
    pub fn split(&self, count: usize) -> [Self; 2] {
        [0..count, count..self.args.len()].map(|own| Self {
            shape: self.shape[own.clone()].to_vec(),
            args: self.args[own].to_vec(),
            level: self.level,
        })
    }

    pub fn joined(&self, other: &Self) -> Self {
        Self {
            shape: [&self.shape[..], &other.shape].concat(),
            args: [&self.args[..], &other.args].concat(),
            level: self.level,
        }
    }

    /// A leaf at these indices.
    pub fn leaf(&self, graph: &mut Graph, leaf: Leaf) -> Ref {
        let (rank, shape) =
            (self.shape.len(), self.shape.iter().copied().chain(self.level.and(graph.levels)).collect::<Vec<_>>());
        let is_symmetric = matches!(leaf, Leaf::InputProduct(first, second) if first == second) && rank > 0;
        let mirror = || (rank / 2..rank).chain(0..rank / 2).chain(rank..shape.len()).collect();
        let node = graph.insert(Tensor {
            node: Node::Leaf(leaf),
            symmetry: is_symmetric.then(mirror).into_iter().collect(),
            shape,
        });
        Ref { node, args: self.args.iter().copied().chain(self.level).collect() }
    }

    /// The same as a poly, in which a whole leaf with slots is the sum of its parts.
    pub fn value(&self, graph: &mut Graph, leaf: Leaf) -> Poly {
        let Some(size) = graph.levels.filter(|_| self.level.is_none() && !leaf.slots().is_empty()) else {
            return self.leaf(graph, leaf).into();
        };
        let level = graph.fresh(size);
        let part = self.at(Some(level.into())).leaf(graph, leaf);
        graph.sum_over(&[level], &part.into())
    }
}
