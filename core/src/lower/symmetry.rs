//! Whether a right side is symmetric when its spelling does not show it: a numerical test.

use std::hash::{DefaultHasher, Hash, Hasher};

use itertools::Itertools;
use macrodyn_program::{Function, components};

use super::{Lowered, Lowering};
use crate::{
    Diagnostic, Span,
    graph::{Index, Leaf, Node, NodeId, Operation},
    interpreter::Interpreter,
    tree::{Head, to_float},
};

/// A trial for each, so that a condition on the time is seen from both sides.
const TIMES: [f64; 4] = [0.01, 3.0, 300.0, 1e7];
/// Enough sites for three indices to differ, and for a condition on `pos` to change.
const SITES: usize = 3;
const SITES_WITH_POSITIONS: usize = 12;
const THRESHOLDS: usize = 8;
const TOLERANCE: f64 = 1e-9;

/// A number from 0 to 1 that looks random.
fn scatter(key: impl Hash) -> f64 {
    let mut hasher = DefaultHasher::new();
    key.hash(&mut hasher);
    hasher.finish() as f64 / u64::MAX as f64
}

impl Lowering<'_> {
    pub(super) fn require_symmetric(&self, value: NodeId, head: &Head, span: Span) -> Lowered<()> {
        let graph = &self.graph;
        let nodes = graph.reachable(&[value]);
        let args = nodes.iter().flat_map(|&node| graph.node(node).refs()).flat_map(|tensor| &tensor.args);
        let fixed = args.filter_map(|&arg| if let Index::Fixed(at) = arg { Some(at) } else { None }).collect_vec();
        let has_positions = nodes.iter().any(|&node| *graph.node(node) == Node::Leaf(Leaf::Position));
        let sites = if has_positions { SITES_WITH_POSITIONS } else { SITES };
        let needed = fixed.iter().max().map_or(0, |last| last + 1);
        let extents = graph.extents.iter().map(|&extent| extent.clamp(SITES, sites.max(needed))).collect_vec();
        let shape = graph.tensor(value).shape.iter().map(|&size| extents[size]).collect_vec();
        let half = shape.len() / 2;
        let spread = 0.5 / (extents.iter().sum::<usize>() * self.model.families.len().max(1)) as f64;

        // Just to either side of each number that something is compared with.
        let compared = nodes.iter().filter_map(|&node| match graph.node(node) {
            Node::Apply(Operation::Function(Function::Less | Function::LessOrEqual), sides) => Some(sides),
            _ => None,
        });
        let thresholds = compared.flatten().filter_map(|side| graph.number(side.node)).unique().take(THRESHOLDS);
        let near = thresholds.flat_map(|number| {
            [-1e-3, 1e-3].map(|shift| to_float(&number) + shift * to_float(&number).abs().max(1e-3))
        });
        let trials = TIMES.map(|time| (time, None)).into_iter().chain(near.map(|value| (value, Some(value))));

        for (trial, (time, level)) in trials.enumerate() {
            let input = |leaf: Leaf, at: &[usize]| match leaf {
                Leaf::Time => time,
                Leaf::IsSet(_) => (trial % 2) as f64,
                // Nearly orthonormal vectors, so that the overlaps are ones that vectors could have.
                Leaf::State(tensor) | Leaf::Constant(tensor) if self.model.tensors[tensor].overlap.is_some() => {
                    let (rows, columns) = at.split_at(at.len() / 2);
                    let is_length = self.model.tensors[tensor].overlap.is_some_and(|(first, second)| first == second)
                        && rows == columns;
                    f64::from(is_length) + spread * scatter((trial, leaf, at))
                }
                _ => level.map_or(0.2 + 0.6 * scatter((trial, leaf, at)), |level| {
                    level * (1.0 + 1e-4 * scatter((trial, leaf, at)))
                }),
            };
            let mut interpreter = Interpreter::new(graph, extents.clone(), &input);
            let tested = components(&shape).filter(|at| at.iter().all(|site| *site < sites || fixed.contains(site)));
            let mut pair = |at: Vec<usize>| {
                let mirror = [&at[half..], &at[..half]].concat();
                (interpreter.component(value, &at), interpreter.component(value, &mirror), at, mirror)
            };
            let pairs = tested.take(1000).map(&mut pair).collect_vec();
            let scale = pairs.iter().map(|pair| pair.0.abs()).filter(|size| size.is_finite()).fold(0.0, f64::max);
            if let Some((.., at, mirror)) = pairs.iter().find(|pair| (pair.0 - pair.1).abs() > TOLERANCE * scale) {
                let [at, mirror] = [at, mirror].map(|at| at.iter().map(|site| site + 1).join(","));
                let message = format!("`{}` is symmetric, but this right side is not", head.name);
                return Err(Diagnostic::new(span, message).help(format!("its components [{at}] and [{mirror}] differ")));
            }
        }
        Ok(())
    }
}
