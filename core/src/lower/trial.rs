//! Numerical tests of what a spelling does not show: that a right side is symmetric, or that terms cancel.

use std::hash::{DefaultHasher, Hash, Hasher};

use itertools::Itertools;
use macrodyn_program::{Function, components};

use super::{Lowered, Lowering, Tables};
use crate::{
    Diagnostic, Model, Span,
    graph::{Graph, Index, Leaf, Node, NodeId, Operation, Ref},
    interpreter::Interpreter,
    tree::{Equation, Expr, Form, Head, to_float},
};

/// A trial for each, so that a condition on the time is seen from both sides.
const TIMES: [f64; 4] = [0.01, 3.0, 300.0, 1e7];
/// Enough sites for three indices to differ, and for a condition on `pos` to change.
const SITES: usize = 3;
const SITES_WITH_POSITIONS: usize = 12;
const THRESHOLDS: usize = 8;
const COMPONENTS: usize = 1000;
const TOLERANCE: f64 = 1e-9;
/// What is left of terms that cancel, as a part of their size.
const ROUNDING: f64 = 1e-12;

/// A number from 0 to 1 that looks random.
fn scatter(key: impl Hash) -> f64 {
    let mut hasher = DefaultHasher::new();
    key.hash(&mut hasher);
    hasher.finish() as f64 / u64::MAX as f64
}

/// The sides of each comparison that some tensors read.
fn compared<'g>(graph: &'g Graph, roots: &[NodeId]) -> impl Iterator<Item = &'g Ref> + use<'g> {
    let sides = |node| match graph.node(node) {
        Node::Apply(Operation::Function(Function::Less | Function::LessOrEqual), sides) => Some(sides),
        _ => None,
    };
    graph.reachable(roots).into_iter().filter_map(sides).flatten()
}

/// The first finding of `test` at several made-up states. It is given some components of the first root.
fn find_in_trials<T>(
    model: &Model,
    graph: &Graph,
    roots: &[NodeId],
    mut test: impl FnMut(&mut Interpreter<f64>, &[Vec<usize>]) -> Option<T>,
) -> Option<T> {
    let nodes = graph.reachable(roots);
    let args = nodes.iter().flat_map(|&node| graph.node(node).refs()).flat_map(|tensor| &tensor.args);
    let fixed = args.filter_map(|&arg| if let Index::Fixed(at) = arg { Some(at) } else { None }).collect_vec();
    let has_positions = nodes.iter().any(|&node| *graph.node(node) == Node::Leaf(Leaf::Position));
    let sites = if has_positions { SITES_WITH_POSITIONS } else { SITES };
    let needed = fixed.iter().max().map_or(0, |last| last + 1);
    let extents = graph.extents.iter().map(|&extent| extent.clamp(SITES, sites.max(needed))).collect_vec();
    let shape = graph.tensor(roots[0]).shape.iter().map(|&size| extents[size]).collect_vec();
    let tested = components(&shape).filter(|at| at.iter().all(|site| *site < sites || fixed.contains(site)));
    let tested = tested.take(COMPONENTS).collect_vec();
    let spread = 0.5 / (extents.iter().sum::<usize>().max(1) * model.families.len().max(1)) as f64;

    // Just to either side of each number that something is compared with.
    let thresholds = compared(graph, roots).filter_map(|side| graph.number(side.node)).unique().take(THRESHOLDS);
    let near = thresholds
        .flat_map(|number| [-1e-3, 1e-3].map(|shift| to_float(&number) + shift * to_float(&number).abs().max(1e-3)));
    let trials = TIMES.map(|time| (time, None)).into_iter().chain(near.map(|value| (value, Some(value))));

    trials.enumerate().find_map(|(trial, (time, level))| {
        let input = |leaf: Leaf, at: &[usize]| match leaf {
            Leaf::Time => time,
            Leaf::IsSet(_) => (trial % 2) as f64,
            // Nearly orthonormal vectors, so that the overlaps are ones that vectors could have.
            Leaf::State(tensor) | Leaf::Constant(tensor) if model.tensors[tensor].overlap.is_some() => {
                let (rows, columns) = at.split_at(at.len() / 2);
                let is_length =
                    model.tensors[tensor].overlap.is_some_and(|(first, second)| first == second) && rows == columns;
                f64::from(is_length) + spread * (scatter((trial, leaf, at)) - [0.0, 0.5, 1.0, 0.5][trial % 4])
            }
            _ => level.map_or(0.2 + 0.6 * scatter((trial, leaf, at)), |level| {
                level * (1.0 + 1e-4 * scatter((trial, leaf, at)))
            }),
        };
        test(&mut Interpreter::new(graph, extents.clone(), &input), &tested)
    })
}

impl Lowering<'_> {
    pub(super) fn require_symmetric(&self, value: NodeId, head: &Head, span: Span) -> Lowered<()> {
        let differing = find_in_trials(self.model, &self.graph, &[value], |interpreter, tested| {
            let pair = |at: &Vec<usize>| {
                let (rows, columns) = at.split_at(at.len() / 2);
                let both = [at.clone(), [columns, rows].concat()];
                (both.each_ref().map(|at| interpreter.component(value, at)), both)
            };
            let pairs = tested.iter().map(pair).collect_vec();
            let scale = pairs.iter().map(|pair| pair.0[0].abs()).filter(|size| size.is_finite()).fold(0.0, f64::max);
            pairs.into_iter().find(|([own, mirror], _)| (own - mirror).abs() > TOLERANCE * scale).map(|pair| pair.1)
        });
        let Some(both) = differing else { return Ok(()) };
        let [at, mirror] = both.map(|at| at.iter().map(|site| site + 1).join(","));
        let message = format!("`{}` is symmetric, but this right side is not", head.name);
        Err(Diagnostic::new(span, message).help(format!("its components [{at}] and [{mirror}] differ")))
    }
}

/// Whether the terms of a sum are seen to add up to zero.
pub fn cancels(model: &Model, sum: &Expr) -> bool {
    let head = Head { name: String::new(), span: sum.span, indices: sum.free_indices() };
    let Form::Sum(terms) = &sum.form else { return false };
    let signed = |term: &(bool, Expr)| Equation {
        head: head.clone(),
        value: Expr { form: Form::Sum(vec![term.clone()]), ..sum.clone() },
    };
    let Ok(tables) = Tables::new(model, &terms.iter().map(signed).collect_vec()) else { return false };
    let parts = tables.tables.iter().flat_map(|table| &table.parts);
    parts.into_group_map_by(|part| &part.basis).into_values().all(|parts| {
        let roots = parts.iter().map(|part| part.node).collect_vec();
        // A term that a condition has kept at zero in every trial has not been tested.
        let mut is_seen = roots.iter().map(|&root| compared(&tables.graph, &[root]).next().is_none()).collect_vec();
        let mut is_finite = false;
        let remains = find_in_trials(&tables.model, &tables.graph, &roots, |interpreter, tested| {
            let remains = |at: &Vec<usize>| {
                let values = roots.iter().map(|&root| interpreter.component(root, at)).collect_vec();
                is_seen.iter_mut().zip(&values).for_each(|(is_seen, value)| *is_seen |= value.is_normal());
                let (total, size) = (values.iter().sum::<f64>(), values.iter().map(|value| value.abs()).sum::<f64>());
                is_finite |= total.is_finite();
                total.abs() > ROUNDING * size
            };
            tested.iter().any(remains).then_some(())
        });
        remains.is_none() && is_finite && is_seen.iter().all(|&is_seen| is_seen)
    })
}
