//! The site-symmetric equations for the interpreter, which takes numbers of any length.

use std::collections::HashMap;

use macrodyn_program::Layout;

use crate::{
    Number, System,
    compile::linearise,
    graph::{Graph, Leaf, NodeId},
    interpreter::Interpreter,
    reduce::reduce,
};

/// The right-hand side and J·v of a site-symmetric form.
pub struct Scalars {
    graph: Graph,
    layout: Layout,
    /// The first slot of each state and constant.
    offsets: HashMap<Leaf, usize>,
    rhs: Vec<NodeId>,
    tangent: Vec<NodeId>,
}

impl System<'_> {
    /// The equations of a model that has been compiled to the site-symmetric form with this layout.
    pub fn scalars(&self, layout: &Layout) -> Scalars {
        let (mut graph, roots) = reduce(&self.graph, &self.roots(), true);
        let tangent = linearise(&mut graph, &roots.rhs);
        let offsets = self.stored(layout).into_iter().map(|(leaf, tensor)| (leaf, tensor.offset)).collect();
        Scalars { graph, layout: layout.clone(), offsets, rhs: roots.rhs, tangent }
    }
}

impl Scalars {
    /// The right-hand side, or with a direction J·v. `inputs` is the start of a workspace.
    pub fn evaluate<T: Number>(&self, inputs: &[f64], direction: Option<&[f64]>) -> Vec<T> {
        let layout = &self.layout;
        let input = |leaf, at: &[usize]| {
            let slot = |leaf| self.offsets[&leaf] + at.first().unwrap_or(&0);
            T::from(match leaf {
                Leaf::Time => inputs[layout.time_slot()],
                Leaf::Parameter(parameter) => inputs[layout.parameter_slot(parameter)],
                Leaf::IsSet(parameter) => inputs[layout.is_set_slot(parameter)],
                Leaf::Direction(state) => direction.map_or(0.0, |own| own[slot(Leaf::State(state))]),
                _ => inputs[slot(leaf)],
            })
        };
        let mut extents = self.graph.extents.clone();
        extents[0] = inputs[layout.sites_slot()] as usize;
        let mut interpreter = Interpreter::new(&self.graph, extents, &input);
        let roots = if direction.is_some() { &self.tangent } else { &self.rhs };
        roots.iter().map(|&root| interpreter.component(root, &[])).collect()
    }
}
