//! The functions whose changes of sign an integrator must not step over.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;
use macrodyn_program::{Function, Layout};

use crate::{
    lower::Roots,
    tensor::{Depends, ForwardMode, Graph, Leaf, Node, NodeId, Operation, Poly, Ref, Rewrite, Tensor, TooLarge},
};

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
    let sentinels = sentinels(graph, &switches);
    [switches, sentinels].concat()
}

/// What a node is a function of, other than by sums and products: its arguments, or its denominators.
fn arguments(graph: &Graph, node: NodeId, is_wanted: fn(Function) -> bool) -> Vec<NodeId> {
    match graph.node(node) {
        Node::Apply(Operation::Function(function), arguments) if is_wanted(*function) => {
            arguments.iter().map(|argument| argument.node).collect()
        }
        Node::Sum(terms) => {
            let factors = terms.iter().flat_map(|term| &term.factors);
            factors.filter(|factor| factor.power < 0).map(|factor| factor.tensor.node).collect()
        }
        _ => Vec::new(),
    }
}

/// A switch such as exp(−u²) − ½ looks flat from afar. These are the values, as u² there, near whose zeros it may not be.
fn sentinels(graph: &mut Graph, switches: &[NodeId]) -> Vec<NodeId> {
    let nodes = graph.reachable_with(switches, Depends::STATE);
    saturated_arguments(graph, nodes, |function| function == Function::Atan || saturates(function))
}

/// The arguments of the functions of the state that are flat to all digits far from zero. A step must not leap over a
/// pulse that they make, such as exp(−u²) or a difference of two tanh.
pub fn pulses(graph: &mut Graph, rhs: &[NodeId]) -> Vec<NodeId> {
    let mut nodes = graph.reachable_with(rhs, Depends::STATE);
    nodes.retain(|&node| matches!(graph.node(node), Node::Apply(..)));
    // Only the compiler writes an inverse root. What it scales so is a height in a closed average, which has no pulse.
    let mut heights = HashSet::new();
    for node in graph.reachable_with(rhs, Depends::STATE) {
        let is_norm = matches!(graph.node(node), Node::Apply(Operation::Function(Function::InverseSqrt), _));
        let is_scaled = matches!(graph.node(node), Node::Sum(terms) if terms.len() == 1 && graph.node(node).children().iter().all(|own| heights.contains(own) || !follows_state(graph, *own)));
        let is_height = matches!(graph.node(node), Node::Sum(terms) if terms.iter().all(|term| term.factors.iter().any(|own| graph.radicand(&own.tensor).is_some() && follows_state(graph, own.tensor.node))));
        heights.extend((is_norm || is_scaled || is_height).then_some(node));
    }
    nodes.retain(|&node| !graph.node(node).children().iter().all(|own| heights.contains(own)));
    saturated_arguments(graph, nodes, saturates)
}

fn saturates(function: Function) -> bool {
    matches!(function, Function::Exp | Function::Tanh | Function::Sech | Function::Erf | Function::Erfc)
}

fn saturated_arguments(graph: &mut Graph, nodes: Vec<NodeId>, is_wanted: fn(Function) -> bool) -> Vec<NodeId> {
    let inner = nodes.into_iter().flat_map(|node| arguments(graph, node, is_wanted));
    let inner = inner.unique().filter(|&node| follows_state(graph, node)).collect_vec();
    inner.into_iter().map(|node| view(graph, &graph.whole(node).into())).collect()
}

fn follows_state(graph: &Graph, node: NodeId) -> bool {
    graph.depends(node).contains(Depends::STATE) && !graph.depends(node).contains(Depends::PROBE)
}

/// Gives a lock to each branch of the right-hand side that depends on the state, so that a run can hold the equations
/// smooth between crossings. Fills the routines of those branches, and gives the locks' leaves.
pub fn lock(graph: &mut Graph, roots: &mut Roots, layout: &Layout) -> Result<Vec<NodeId>, TooLarge> {
    let mut nodes = graph.reachable_with(&roots.rhs, Depends::STATE);
    nodes.retain(|&node| follows_state(graph, node) && branch(graph, node).is_some());
    if nodes.is_empty() {
        return Ok(Vec::new());
    }
    let (mut rewrite, mut locks) = (Rewrite::default(), Vec::new());
    for node in graph.reachable_with(&[&roots.rhs[..], &roots.outputs].concat(), Depends::STATE) {
        let Tensor { node: definition, shape, symmetry } = graph.tensor(node).clone();
        let (Node::Apply(Operation::Function(function), sides), Ok(_)) = (definition, nodes.binary_search(&node))
        else {
            rewrite.run(graph, &[node], |_, poly| poly);
            continue;
        };
        let mut sides = sides.iter().map(|side| graph.poly(Poly::from(rewrite.tensor(side)).terms)).collect_vec();
        sides.resize(2, Poly::default());
        // With a ≤ b as not b < a, every tie is on the side of the positive differences.
        if function == Function::LessOrEqual {
            sides.swap(0, 1);
        }
        let (formals, lock) = (graph.formals(node), graph.leaf(Leaf::Lock(locks.len()), &shape));
        let interned = sides.iter().map(|side| Poly::from(graph.intern(side))).collect_vec();
        let difference = graph.sum([interned[0].clone(), interned[1].clone().negated()]);
        roots.branches.push(graph.view(&difference, &formals, Vec::new()));
        let shifted = graph.sum([interned[0].clone(), Ref::new(lock, &formals).into()]);
        let less = graph.function(Function::Less, &[shifted, sides[1].clone()]);
        let (first, second) = (sides[0].clone(), sides[1].clone());
        let value = match function {
            Function::Less => less,
            Function::LessOrEqual => graph.not(&less),
            Function::Min => graph.function(Function::Select, &[less, first, second]),
            Function::Max => graph.function(Function::Select, &[less, second, first]),
            _ => graph.function(Function::Select, &[less, first.clone().negated(), first]),
        };
        rewrite.replacements.insert(node, graph.intern_symmetric(&value, &formals, &symmetry));
        locks.push(lock);
    }
    roots.rhs.iter_mut().chain(&mut roots.outputs).for_each(|root| *root = rewrite.exact(graph, *root));
    roots.branch_rates = rates(graph, &roots.branches, layout)?;
    roots.branches.extend(sentinels(graph, &roots.branches));
    Ok(locks)
}

/// The derivatives along a direction in the state, the time and the parameters.
fn rates(graph: &mut Graph, roots: &[NodeId], layout: &Layout) -> Result<Vec<NodeId>, TooLarge> {
    let mut seeds = HashMap::new();
    for node in graph.reachable(roots) {
        let rate = match *graph.node(node) {
            Node::Leaf(Leaf::State(state)) => Leaf::Direction(state),
            Node::Leaf(Leaf::Time) => Leaf::Rate(layout.time_slot()),
            Node::Leaf(Leaf::Parameter(parameter)) => Leaf::Rate(layout.parameter_slot(parameter)),
            _ => continue,
        };
        let rate = graph.insert(Tensor { node: Node::Leaf(rate), ..graph.tensor(node).clone() });
        seeds.insert(node, graph.whole(rate).into());
    }
    let mut forward = ForwardMode::new(seeds, Vec::new());
    let rate = |&root: &NodeId| {
        let rate = forward.of(graph, &graph.whole(root).into())?;
        Ok(graph.view(&rate, &graph.formals(root), Vec::new()))
    };
    roots.iter().map(rate).collect()
}

/// The branches that depend on the time and not on the state. A smooth pulse, such as
/// exp(−u²), 1/(1 + u²) or a difference of two tanh, is centred where an argument or a
/// denominator turns or passes zero, so those are switches too.
pub fn in_time(graph: &mut Graph, roots: &[NodeId]) -> Result<Vec<NodeId>, TooLarge> {
    let is_timed = |graph: &Graph, node: NodeId, by: Depends| {
        graph.depends(node).intersects(by) && !graph.depends(node).intersects(Depends::STATE | Depends::PROBE)
    };
    let mut forward = ForwardMode::new(HashMap::from([(graph.leaf(Leaf::Time, &[]), Poly::integer(1))]), Vec::new());
    let mut switches = Vec::new();
    for node in graph.reachable(roots) {
        if is_timed(graph, node, Depends::TIME | Depends::PARAMETERS)
            && let Some(switch) = branch(graph, node)
        {
            switches.push(switch);
            continue;
        }
        let inner = arguments(graph, node, |function| function != Function::Select);
        for argument in inner.into_iter().filter(|&argument| is_timed(graph, argument, Depends::TIME)).collect_vec() {
            let argument = Poly::from(graph.whole(argument));
            switches.extend([forward.of(graph, &argument)?, argument]);
        }
    }
    switches.retain(|switch| graph.poly_depends(switch).intersects(Depends::TIME | Depends::PARAMETERS));
    Ok(switches.iter().map(|switch| view(graph, switch)).unique().collect())
}
