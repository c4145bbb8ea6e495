//! A system in the site-symmetric form, from a start that has that symmetry.

use macrodyn_program::{Function, Sites};

use super::{Roots, System};
use crate::{
    language::sites::site_groups,
    tensor::{Graph, Leaf, Node, NodeId, Poly, Ref, Rewrite, TooLarge, reduce::reduce},
};

impl System<'_> {
    /// The equations alone, whose site-symmetric form permutes all sites of each group but the first. It has the modes in
    /// which one site differs from the others.
    #[must_use]
    pub fn with_first_sites_apart(mut self) -> Self {
        self.graph.held_sites = 1;
        Self { outputs: Vec::new(), stop: None, objective: Vec::new(), ..self }
    }

    /// How the site-symmetric form treats each size.
    pub(crate) fn sites(&self) -> Vec<Sites> {
        let held = |own: Sites| own.group.map_or(own, |_| Sites { fixed: self.graph.held_sites, ..own });
        site_groups(self.model).into_iter().map(held).collect()
    }

    /// The graph of the patterns, and its roots. `is_guarded` keeps a pattern that needs more sites than there are from spoiling any.
    pub(crate) fn reduced(&self, sites: &[Sites], is_guarded: bool) -> Result<(Graph, Roots), TooLarge> {
        let (mut graph, mut roots) = (self.graph.clone(), self.roots());
        for init in roots.inits.iter_mut().flatten() {
            if let Some(kron) = self.kron_across(*init, sites) {
                *init = mean(&mut graph, *init, kron, sites)?;
            }
        }
        Ok((reduce(graph, sites, roots.lists().collect(), is_guarded)?, roots))
    }

    /// The delta by which a starting value compares sites that are not permuted together. The checker allows one.
    pub(crate) fn kron_across(&self, init: NodeId, sites: &[Sites]) -> Option<NodeId> {
        self.graph.reachable(&[init]).into_iter().find(|&node| {
            let shape = &self.graph.tensor(node).shape;
            *self.graph.node(node) == Node::Leaf(Leaf::Kron) && sites[shape[0]].group != sites[shape[1]].group
        })
    }
}

/// The mean of a tensor over the permutations. A mean of Gram matrices is one too, so real vectors stay real.
fn mean(graph: &mut Graph, root: NodeId, kron: NodeId, sites: &[Sites]) -> Result<NodeId, TooLarge> {
    let nodes = graph.reachable(&[root]);
    let [alike, apart] = [1, 0].map(|value| {
        let mut rewrite = Rewrite::default();
        rewrite.replacements.insert(kron, graph.intern(&Poly::integer(value)));
        rewrite.run(graph, &nodes, |_, poly| poly);
        Poly::from(rewrite.tensor(&graph.whole(root)))
    });
    let mut sizes = graph.tensor(kron).shape.clone();
    sizes.sort_by_key(|&size| sites[size].group);
    let [first, second] = [0, 1].map(|own| Poly::from(graph.size(sizes[own])));
    let formals = graph.formals(root);
    // Of K M pairs, min(K, M) are alike. A site of a size in full has its like among K others, or has none.
    let (has_like, among) = match formals.iter().find(|own| own.size == sizes[0] && sites[own.size].group.is_none()) {
        Some(&index) => {
            let position = Ref::new(graph.leaf(Leaf::Position, &[index.size]), &[index]);
            (Some(graph.function(Function::LessOrEqual, &[position.into(), second.clone()])), second)
        }
        None => (None, graph.function(Function::Max, &[first, second])),
    };
    let excess = graph.sum([alike, apart.clone().negated()]);
    let share = graph.function(Function::Power, &[among, Poly::integer(-1)]);
    let mut part = graph.multiply(&share, &excess)?;
    if let Some(has_like) = has_like {
        part = graph.select(&has_like, &part, &Poly::default())?;
    }
    let mean = graph.sum([apart, part]);
    Ok(graph.view(&mean, &formals, graph.tensor(root).symmetry.clone()))
}
