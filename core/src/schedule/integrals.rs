//! The numerical averages of a routine, gathered into as few steps as can be, since those of one step share their work.

use std::collections::{BTreeMap, HashMap};

use indexmap::IndexMap;
use macrodyn_integral::QUADRATURE_FIELDS;
use macrodyn_program::{Integral, IntegralResult, IntegralTensors, Integrand, Step, Strided, strides};

use super::{Item, Scheduler};
use crate::tensor::{Graph, Index, Node, NodeId, Operation, Ref};

/// About the operations in a separable average, and the points of any other in each dimension.
const SEPARABLE: f64 = 3000.0;
const POINTS: [f64; QUADRATURE_FIELDS + 2] = [1.0, 60.0, 3e3, 1e5, 2e6, 7e4];

/// About how many operations the numerical averages among some tensors take.
pub fn work(graph: &Graph, nodes: &[NodeId]) -> f64 {
    let of_node = |&node: &NodeId| {
        let &Node::Apply(Operation::Integral(number), _) = graph.node(node) else { return 0.0 };
        let integrand = &graph.integral_of(number).integrand;
        let each = if integrand.is_separable() {
            SEPARABLE
        } else {
            10.0 * POINTS[graph.origins[integrand].fields.min(POINTS.len() - 1)]
        };
        each * graph.dimensions(node).iter().map(|&own| own as f64).product::<f64>()
            / (1 + graph.tensor(node).symmetry.len()) as f64
    };
    nodes.iter().map(of_node).sum()
}

impl Scheduler<'_> {
    /// Places those among some tensors, which are in dependency order. One that reads another waits for a later step.
    pub(super) fn place_integrals(&mut self, nodes: &[NodeId]) {
        let (graph, mut depths, mut rounds) =
            (self.graph, HashMap::<NodeId, usize>::new(), BTreeMap::<_, Vec<NodeId>>::new());
        if !nodes.iter().any(|&node| graph.is_integral(node)) {
            return;
        }
        for &node in nodes {
            let depth = graph.node(node).children().iter().map(|child| depths[child]).max().unwrap_or(0);
            depths.insert(node, depth + usize::from(graph.is_integral(node)));
            if graph.is_integral(node) && !self.memo.placed.contains_key(&node) {
                rounds.entry((depth, self.stage(node))).or_default().push(node);
            }
        }
        for ((_, stage), round) in rounds {
            let mut all = IndexMap::<(&Integrand, &[Ref]), IntegralTensors>::new();
            for node in round {
                let Node::Apply(Operation::Integral(number), arguments) = graph.node(node) else { continue };
                let (Integral { integrand, orders }, shape) = (graph.integral_of(*number), graph.dimensions(node));
                let tensors = all.entry((integrand, arguments)).or_insert_with(|| IntegralTensors {
                    name: graph.origins[integrand].name.clone(),
                    integrand: Integrand::clone(integrand),
                    arguments: arguments.iter().map(|own| self.strided(own, shape.len())).collect(),
                    shape: shape.clone(),
                    results: Vec::new(),
                });
                let target = self.allocate(shape.into_iter().fold(1, usize::saturating_mul));
                tensors.results.push(IntegralResult {
                    orders: orders.clone(),
                    symmetry: graph.tensor(node).symmetry.clone(),
                    target,
                });
                self.memo.placed.insert(node, target);
            }
            self.push(stage, Item::Step(Step::Integrate(all.into_values().collect())));
        }
    }

    /// A component is in the same slot whether its indices are fixed or not.
    fn strided(&mut self, tensor: &Ref, rank: usize) -> Strided {
        let tensor = self.graph.through_views(tensor);
        let start = if tensor.args.is_empty() { self.address(&tensor, None).start } else { self.place(tensor.node) };
        let mut own = Strided { start, strides: vec![0; rank] };
        for (arg, stride) in tensor.args.iter().zip(strides(&self.graph.dimensions(tensor.node))) {
            match *arg {
                Index::Fixed(site) => own.start += site * stride,
                Index::Var(variable) => own.strides[variable.id as usize] += stride,
            }
        }
        own
    }
}

/// The most fields of a function that is no product of functions of one each, or of any that is sampled.
pub fn joint_fields(graph: &Graph, nodes: &[NodeId]) -> usize {
    let fields = |&node: &NodeId| {
        let Node::Apply(Operation::Integral(number), _) = graph.node(node) else { return None };
        let integrand = &graph.integral_of(*number).integrand;
        Some(graph.origins[integrand].fields).filter(|&fields| !integrand.is_separable() || fields > QUADRATURE_FIELDS)
    };
    nodes.iter().filter_map(fields).max().unwrap_or(0)
}
