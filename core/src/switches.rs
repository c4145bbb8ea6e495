//! The functions whose changes of sign an integrator must not step over.

use std::collections::HashMap;

use itertools::Itertools;
use macrodyn_program::Function;

use crate::graph::{Depends, Derivative, Graph, Leaf, Node, NodeId, Operation, Poly};

/// What changes sign where a comparison, a `min`, a `max` or an `abs` changes its branch.
fn branch(graph: &mut Graph, node: NodeId) -> Option<Poly> {
    let Node::Apply(
        Operation::Function(Function::Less | Function::LessOrEqual | Function::Min | Function::Max | Function::Abs),
        arguments,
    ) = graph.node(node).clone()
    else {
        return None;
    };
    let mut sides = arguments.into_iter().map(Poly::from);
    Some(graph.sum(sides.next().into_iter().chain(sides.map(Poly::negated))))
}

fn view(graph: &mut Graph, poly: &Poly) -> NodeId {
    graph.view(poly, &poly.free_variables(), Vec::new())
}

/// The branches inside a condition, whatever they depend on.
pub fn of_condition(graph: &mut Graph, roots: &[NodeId]) -> Vec<NodeId> {
    let mut switches = Vec::new();
    for node in graph.reachable(roots) {
        if !graph.depends(node).contains(Depends::PROBE) {
            switches.extend(branch(graph, node).map(|switch| view(graph, &switch)));
        }
    }
    switches
}

/// The branches that depend on the time and not on the state. A smooth pulse, such as
/// exp(−u²), 1/(1 + u²) or a difference of two tanh, is centred where an argument or a
/// denominator turns or passes zero, so those are switches too.
pub fn in_time(graph: &mut Graph, roots: &[NodeId]) -> Vec<NodeId> {
    let is_timed = |graph: &Graph, node: NodeId, by: Depends| {
        graph.depends(node).intersects(by) && !graph.depends(node).intersects(Depends::STATE | Depends::PROBE)
    };
    let mut slope = Derivative::new(HashMap::from([(graph.leaf(Leaf::Time, &[]), Poly::integer(1))]), Vec::new());
    let mut switches = Vec::new();
    for node in graph.reachable(roots) {
        if is_timed(graph, node, Depends::TIME | Depends::PARAMETERS)
            && let Some(switch) = branch(graph, node)
        {
            switches.push(switch);
            continue;
        }
        let inner = match graph.node(node) {
            Node::Apply(Operation::Function(function), arguments) if *function != Function::Select => arguments.clone(),
            Node::Sum(terms) => terms
                .iter()
                .flat_map(|term| &term.factors)
                .filter(|factor| factor.power < 0)
                .map(|factor| factor.tensor.clone())
                .collect(),
            _ => Vec::new(),
        };
        for argument in inner.into_iter().filter(|argument| is_timed(graph, argument.node, Depends::TIME)).collect_vec()
        {
            let argument = Poly::from(graph.whole(argument.node));
            switches.extend([slope.of(graph, &argument), argument]);
        }
    }
    switches.retain(|switch| graph.poly_depends(switch).intersects(Depends::TIME | Depends::PARAMETERS));
    switches.iter().map(|switch| view(graph, switch)).unique().collect()
}
