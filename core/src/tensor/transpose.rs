//! The transpose of a linear part of the graph: from J·v to Jᵀw.
//!
//! Each linear tensor gets a *weight*, the derivative of w·(J v) by it, and hands that on to the
//! tensors that it reads. Ids are in dependency order, so the highest has all its weight.

use std::{
    collections::{BTreeMap, HashMap},
    rc::Rc,
};

use itertools::Itertools;
use macrodyn_program::Function;

use super::{Depends, Graph, Index, Leaf, LinearSolve, Node, NodeId, Operation, Poly, Ref, Term, TooLarge, Var};

/// A tensor's weight, in its formal indices.
#[derive(Default)]
struct Weight {
    parts: Vec<Poly>,
    /// Whether a component may go unused. Its derivatives may then be NaN, which a zero weight must not pass on.
    may_be_idle: bool,
}

struct Sweep<'g> {
    graph: &'g mut Graph,
    /// What the linear tensors depend on.
    linear: Depends,
    pending: BTreeMap<NodeId, Weight>,
    /// The probes and the images of each transposed map, by the images of the map itself.
    maps: HashMap<Vec<NodeId>, (Vec<NodeId>, Vec<NodeId>)>,
}

impl Graph {
    /// Given the weights of some tensors that are linear in the leaves with `linear`, finds those of the leaves.
    /// With `may_be_idle`, a tensor whose weight is zero spoils nothing.
    pub fn transpose(
        &mut self,
        seeds: Vec<(NodeId, Poly)>,
        linear: Depends,
        may_be_idle: bool,
    ) -> Result<HashMap<NodeId, Poly>, TooLarge> {
        let mut sweep = Sweep { graph: self, linear, pending: BTreeMap::new(), maps: HashMap::new() };
        seeds.into_iter().for_each(|(node, weight)| sweep.add(node, weight, may_be_idle));
        let mut leaves = HashMap::new();
        while let Some((node, weight)) = sweep.pending.pop_last() {
            match sweep.graph.node(node).clone() {
                Node::Leaf(_) => drop(leaves.insert(node, sweep.graph.sum(weight.parts))),
                Node::Solve(solve, _) => {
                    sweep.pending.insert(node, weight);
                    sweep.solve(&solve)?;
                }
                definition => sweep.hand_on(node, definition, weight)?,
            }
        }
        Ok(leaves)
    }
}

impl Sweep<'_> {
    fn is_linear(&self, node: NodeId) -> bool {
        self.graph.depends(node).contains(self.linear)
    }

    fn add(&mut self, node: NodeId, part: Poly, may_be_idle: bool) {
        if self.is_linear(node) && !part.is_zero() {
            let weight = self.pending.entry(node).or_default();
            weight.parts.push(part);
            weight.may_be_idle |= may_be_idle;
        }
    }

    /// Adds `part`, which is in `variables`, to the weight of the components that `tensor` reads.
    fn scatter(&mut self, tensor: &Ref, part: &Poly, variables: &[Var], may_be_idle: bool) -> Result<(), TooLarge> {
        let krons = self.graph.krons(&Index::all(&self.graph.formals(tensor.node)), &tensor.args);
        let placed = self.graph.distribute(part, &krons)?;
        let part = self.graph.sum_over(variables, &placed);
        let reads_all = tensor.variables().unique().count() == tensor.args.len();
        self.add(tensor.node, part, may_be_idle || !reads_all);
        Ok(())
    }

    fn is_zero(&mut self, weight: &Poly) -> Poly {
        self.graph.function(Function::Equal, &[weight.clone(), Poly::default()])
    }

    fn hand_on(
        &mut self,
        node: NodeId,
        definition: Node,
        Weight { parts, may_be_idle }: Weight,
    ) -> Result<(), TooLarge> {
        let own = self.graph.fresh_like(&self.graph.tensor(node).shape.clone());
        let (at, total, zero) = (Index::all(&own), self.graph.sum(parts), Poly::default());
        let interned = self.graph.intern(&total).at(&at);
        let weight = self.graph.poly(Poly::from(interned).terms);
        match definition {
            Node::View(inner) => self.scatter(&inner.at(&at), &weight, &own, may_be_idle)?,
            Node::Sum(terms) => {
                for term in terms {
                    self.term(&term.renamed(Index::binding(&at)), &weight, &own, may_be_idle)?;
                }
            }
            Node::Apply(Operation::Function(Function::Select), arguments) => {
                let condition = Poly::from(arguments[0].at(&at));
                for (branch, choices) in [(1, [&weight, &zero]), (2, [&zero, &weight])] {
                    let mut part = self.graph.select(&condition, choices[0], choices[1])?;
                    if may_be_idle {
                        // An inner condition may be NaN where an outer one fails.
                        let is_idle = self.is_zero(&weight);
                        part = self.graph.select(&is_idle, &zero, &part)?;
                    }
                    self.scatter(&arguments[branch].at(&at), &part, &own, true)?;
                }
            }
            Node::Apply(Operation::Function(Function::Times), arguments) => {
                let [left, right] = [0, 1].map(|side| arguments[side].at(&at));
                if self.is_linear(right.node) {
                    let part = self.graph.times(&weight, &left.into())?;
                    self.scatter(&right, &part, &own, true)?;
                } else {
                    self.term(&Term::product(vec![left.into(), right.into()]), &weight, &own, may_be_idle)?;
                }
            }
            _ => unreachable!("no other tensor is linear"),
        }
        Ok(())
    }

    fn term(&mut self, term: &Term, weight: &Poly, own: &[Var], may_be_idle: bool) -> Result<(), TooLarge> {
        let (opened, dummies) = self.graph.open(term);
        let Some(position) = opened.factors.iter().position(|factor| self.is_linear(factor.tensor.node)) else {
            return Ok(());
        };
        let derivative = opened.without(position);
        let is_finite =
            derivative.factors.iter().all(|factor| factor.power > 0 && self.graph.as_leaf(&factor.tensor).is_some());
        let mut part = self.graph.distribute(&derivative.into(), weight)?;
        if may_be_idle && !is_finite {
            let is_idle = self.is_zero(weight);
            part = self.graph.gated(&is_idle, &Poly::default(), &part)?;
        }
        self.scatter(&opened.factors[position].tensor, &part, &[own, &dummies].concat(), may_be_idle)?;
        Ok(())
    }

    /// For x = L⁻¹ b, the weight of b is L⁻ᵀ times that of x.
    fn solve(&mut self, solve: &Rc<LinearSolve>) -> Result<(), TooLarge> {
        let (mut sources, mut may_be_idle) = (Vec::new(), false);
        for part in 0..solve.probes.len() {
            let node = self.graph.solution(solve.clone(), part);
            let weight = self.pending.remove(&node).unwrap_or_default();
            may_be_idle |= weight.may_be_idle;
            let total = self.graph.sum(weight.parts);
            sources.push(self.graph.view(&total, &self.graph.formals(node), Vec::new()));
        }
        // A singular map gives NaN even for no sources.
        let is_idle = may_be_idle.then(|| {
            let size = |&source: &NodeId| {
                let size = self.graph.function(Function::Abs, &[self.graph.whole(source).into()]);
                self.graph.sum_over(&self.graph.formals(source), &size)
            };
            let sizes = sources.iter().map(size).collect_vec();
            let total = self.graph.sum(sizes);
            self.is_zero(&total)
        });
        let (probes, images) = self.transposed_map(solve)?;
        let transposed = Rc::new(LinearSolve { name: solve.name.clone(), probes, images, sources });
        for (part, &source) in solve.sources.iter().enumerate() {
            let solution = self.graph.solution(transposed.clone(), part);
            let mut weight = Poly::from(self.graph.whole(solution));
            if let Some(is_idle) = &is_idle {
                weight = self.graph.select(is_idle, &Poly::default(), &weight)?;
            }
            self.add(source, weight, may_be_idle);
        }
        Ok(())
    }

    fn transposed_map(&mut self, solve: &LinearSolve) -> Result<(Vec<NodeId>, Vec<NodeId>), TooLarge> {
        let graph = &mut *self.graph;
        if !self.maps.contains_key(&solve.images) {
            // Every earlier system has at least one node, so none has this number.
            let system = graph.tensors.len() + 1;
            let probe = |(part, &probe)| graph.leaf(Leaf::Probe { system, part }, &graph.tensor(probe).shape.clone());
            let probes = solve.probes.iter().enumerate().map(probe).collect_vec();
            let seeds = solve.images.iter().zip(&probes).map(|(&image, &probe)| (image, graph.whole(probe).into()));
            let mut weights = graph.transpose(seeds.collect(), Depends::PROBE, false)?;
            let image = |probe: &NodeId| {
                graph.view(&weights.remove(probe).unwrap_or_default(), &graph.formals(*probe), Vec::new())
            };
            self.maps.insert(solve.images.clone(), (probes, solve.probes.iter().map(image).collect()));
        }
        Ok(self.maps[&solve.images].clone())
    }
}

#[cfg(test)]
mod tests {
    use crate::tensor::{
        Depends, Leaf,
        testing::{SITES, assert_close, graph, input, tensor, values},
    };

    #[test]
    fn the_weight_of_a_vector_under_a_matrix_is_by_the_transpose() {
        let (mut graph, [i, j, _]) = graph();
        let (matrix, vector, weight) = (Leaf::State(0), Leaf::Direction(0), Leaf::State(1));
        let factors = [tensor(&mut graph, matrix, &[i, j]), tensor(&mut graph, vector, &[j])];
        let product = graph.product(factors).unwrap();
        let image = graph.sum_over(&[j], &product);
        let image = graph.view(&image, &[i], Vec::new());
        let own = graph.formals(image);
        let seed = tensor(&mut graph, weight, &own);
        let found = graph.transpose(vec![(image, seed)], Depends::DIRECTION, false).unwrap();
        let column = |column| (0..SITES).map(|row| input(weight, &[row]) * input(matrix, &[row, column])).sum();
        let found = &found[&graph.leaf(vector, &[0])];
        assert_close(&values(&mut graph, found, &own, &input), &(0..SITES).map(column).collect::<Vec<_>>(), 1e-15);
    }
}
