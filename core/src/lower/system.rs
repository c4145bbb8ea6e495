//! A whole model as a graph.

use macrodyn_program::Watch;

use crate::{
    language::tree::{Head, Model},
    tensor::{Graph, Leaf, Node, NodeId},
};

/// A model as a graph. Each root is a view with the indices and the symmetry of what it gives.
#[derive(Clone, Debug)]
pub struct System<'m> {
    pub(crate) model: &'m Model,
    pub(crate) graph: Graph,
    /// Each `avg` as it is written, with the tensors that it came to.
    pub(crate) averages: Vec<(String, Vec<NodeId>)>,
    /// For each tensor of the model, its derivative if it has a `d` line.
    pub(crate) derivatives: Vec<Option<NodeId>>,
    /// For each tensor of the model, its starting value.
    pub(crate) inits: Vec<NodeId>,
    pub(crate) outputs: Vec<(&'m Head, NodeId)>,
    pub(crate) stop: Option<NodeId>,
    /// Those of the events.
    pub(crate) conditions: Vec<NodeId>,
    /// The values of the goal.
    pub(crate) objective: Vec<NodeId>,
    /// The values that explain a failure or have a range, each with its name.
    pub(crate) watched: Vec<(String, Watch, NodeId)>,
}

/// For each routine, the tensors whose stored components make up its result.
#[derive(Clone, Default)]
pub struct Roots {
    /// In the order of the layout.
    pub inits: Vec<Vec<NodeId>>,
    pub watched: Vec<Vec<NodeId>>,
    pub rhs: Vec<NodeId>,
    pub outputs: Vec<NodeId>,
    pub stop: Vec<NodeId>,
    pub switches: Vec<NodeId>,
    pub branches: Vec<NodeId>,
    /// How many of the last of `branches` are the arguments of smooth pulses.
    pub pulses: usize,
    pub branch_rates: Vec<NodeId>,
    pub objective: Vec<NodeId>,
    pub tangent: Vec<NodeId>,
    /// In the order of [`macrodyn_program::Adjoint::routines`].
    pub transposed: Vec<Vec<NodeId>>,
}

impl Roots {
    pub fn lists(&mut self) -> impl Iterator<Item = &mut Vec<NodeId>> {
        self.inits.iter_mut().chain(&mut self.watched).chain(&mut self.transposed).chain([
            &mut self.rhs,
            &mut self.outputs,
            &mut self.stop,
            &mut self.switches,
            &mut self.branches,
            &mut self.branch_rates,
            &mut self.objective,
            &mut self.tangent,
        ])
    }
}

impl System<'_> {
    pub(crate) fn roots(&self) -> Roots {
        Roots {
            inits: self.tensor_order().into_iter().map(|tensor| vec![self.inits[tensor]]).collect(),
            rhs: self.derivatives.iter().flatten().copied().collect(),
            outputs: self.outputs.iter().map(|output| output.1).collect(),
            stop: self.stop.iter().chain(&self.conditions).copied().collect(),
            objective: self.objective.clone(),
            watched: self.watched.iter().map(|watched| vec![watched.2]).collect(),
            ..Roots::default()
        }
    }

    /// The parameters that `roots` read.
    pub(crate) fn parameters_read(&self, roots: &[NodeId]) -> Vec<usize> {
        let parameter =
            |node| if let Node::Leaf(Leaf::Parameter(at)) = self.graph.node(node) { Some(*at) } else { None };
        self.graph.reachable(roots).into_iter().filter_map(parameter).collect()
    }

    /// The model's tensors in the order of the layout: the states, then the constants.
    pub(crate) fn tensor_order(&self) -> Vec<usize> {
        let (constants, states): (Vec<_>, _) =
            (0..self.model.tensors.len()).partition(|&at| self.model.tensors[at].constant);
        [states, constants].concat()
    }
}
