//! The transposed routines, which give gradients by the state and by some parameters.

use std::collections::HashMap;

use itertools::Itertools;
use macrodyn_program::Layout;

use crate::{
    rational::Rational,
    tensor::{Depends, ForwardMode, Graph, Index, Leaf, Node, NodeId, Poly, Ref, Tensor, TooLarge},
};

/// The gradient of a weighted sum of the stored components of a routine's roots.
pub struct Gradient {
    /// Each root's weights: a leaf of the root's own shape.
    pub weights: Vec<NodeId>,
    /// What the gradient is by, in the order of its roots.
    pub inputs: Vec<Leaf>,
}

/// The gradient by the leaves that are `wanted`, and its roots.
pub fn gradient(
    graph: &mut Graph,
    roots: &[NodeId],
    wanted: impl Fn(Leaf) -> bool,
    may_be_idle: bool,
) -> Result<(Gradient, Vec<NodeId>), TooLarge> {
    let like =
        |graph: &mut Graph, leaf, node| graph.insert(Tensor { node: Node::Leaf(leaf), ..graph.tensor(node).clone() });
    let as_input = |node| graph.as_leaf(&graph.whole(node)).filter(|&leaf| wanted(leaf)).map(|leaf| (leaf, node));
    let (inputs, nodes): (Vec<_>, Vec<_>) = graph.reachable(roots).into_iter().filter_map(as_input).unzip();
    let directions = nodes.iter().enumerate().map(|(at, &node)| like(graph, Leaf::Direction(at), node)).collect_vec();
    let seeds = nodes.iter().zip(&directions).map(|(&node, &direction)| (node, graph.whole(direction).into()));
    let mut forward = ForwardMode::new(seeds.collect(), Vec::new());

    let weights = roots.iter().enumerate().map(|(at, &root)| like(graph, Leaf::Weight(at), root)).collect_vec();
    let seed = |(&root, &weight): (&NodeId, &NodeId)| {
        let tangent = forward.of(graph, &graph.whole(root).into())?;
        Ok((graph.view(&tangent, &graph.formals(root), Vec::new()), spread(graph, weight)?))
    };
    let seeds = roots.iter().zip(&weights).map(seed).collect::<Result<_, TooLarge>>()?;
    let mut found = graph.transpose(seeds, Depends::DIRECTION, may_be_idle)?;
    let derivatives =
        directions.iter().map(|direction| fold(graph, *direction, &found.remove(direction).unwrap_or_default()));
    Ok((Gradient { weights, inputs }, derivatives.try_collect()?))
}

/// For a tensor that is stored as a triangle: its indices mirrored, and the delta that marks its diagonal.
fn mirror(graph: &mut Graph, node: NodeId) -> Option<(Vec<Index>, Poly)> {
    let formals = Index::all(&graph.formals(node));
    let mirrored = graph.tensor(node).symmetry.first()?.iter().map(|&from| formals[from]).collect_vec();
    let (rows, columns) = formals[..formals.len() / 2 * 2].split_at(formals.len() / 2);
    Some((mirrored, graph.krons(rows, columns)))
}

/// The weights of all components, from those of the stored ones. Two mirror images share one.
fn spread(graph: &mut Graph, stored: NodeId) -> Result<Poly, TooLarge> {
    let weights = Poly::from(graph.whole(stored));
    let Some((_, diagonal)) = mirror(graph, stored) else { return Ok(weights) };
    let on_diagonal = graph.distribute(&weights, &diagonal)?;
    let shared = graph.sum([weights, on_diagonal]).scaled(&Rational::new(1.into(), 2.into()));
    Ok(graph.intern_symmetric(&shared, &graph.formals(stored), &graph.tensor(stored).symmetry.clone()).into())
}

/// The derivatives by the stored components, from those by all. One stands for both its mirror images.
fn fold(graph: &mut Graph, leaf: NodeId, derivatives: &Poly) -> Result<NodeId, TooLarge> {
    let interned: Ref = graph.intern(derivatives);
    let mut derivatives = Poly::from(interned.clone());
    if let Some((mirrored, diagonal)) = mirror(graph, leaf) {
        let twice_counted = graph.distribute(&derivatives, &diagonal)?.negated();
        derivatives = graph.sum([derivatives, interned.at(&mirrored).into(), twice_counted]);
    }
    Ok(graph.view(&derivatives, &graph.formals(leaf), graph.tensor(leaf).symmetry.clone()))
}

impl Gradient {
    /// The slot of the input that each number of the gradient is by.
    pub fn slots(&self, layout: &Layout, stored: &HashMap<Leaf, &macrodyn_program::Tensor>) -> Vec<usize> {
        let slots = |leaf: &Leaf| match *leaf {
            Leaf::Time => vec![layout.time_slot()],
            Leaf::Parameter(parameter) => vec![layout.parameter_slot(parameter)],
            _ => stored[leaf].slots().collect(),
        };
        self.inputs.iter().flat_map(slots).collect()
    }
}
