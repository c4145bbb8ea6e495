//! Whole tensors in the workspace: inputs, matrix products, solutions and the results of nests.

use itertools::Itertools;
use macrodyn_program::{Matrix, Step, Storage, Tensor, strides};

use super::{Item, Pending, PendingSystem, Scheduler, Stage, stage_of};
use crate::{
    stack::deep,
    tensor::{Depends, Graph, Index, Leaf, LinearSolve, Node, NodeId, Ref, Var, interpreter::component_of},
};

/// The slot of a reference is `start` plus each variable's value times its stride.
pub struct Address {
    pub start: usize,
    steps: Vec<(Var, usize)>,
}

impl Address {
    pub fn stride(&self, variable: Var) -> usize {
        self.steps.iter().filter(|step| step.0 == variable).map(|step| step.1).sum()
    }

    pub fn matrix(&self, row: Var, column: Var) -> Matrix {
        Matrix { start: self.start, row_stride: self.stride(row), column_stride: self.stride(column) }
    }
}

/// How an input or a root is stored. Its only symmetry can be that of its two halves, which a level may follow.
pub(super) fn stored_form(graph: &Graph, node: NodeId) -> Tensor {
    let mut shape = graph.dimensions(node);
    if graph.tensor(node).symmetry.is_empty() {
        return Tensor::plain(shape, Storage::Dense);
    }
    let levels = shape.pop_if(|_| graph.has_levels(node));
    Tensor { levels, ..Tensor::plain(shape, Storage::Triangle) }
}

impl Scheduler<'_> {
    pub(super) fn stored_form(&self, node: NodeId) -> Tensor {
        stored_form(self.graph, node)
    }

    pub(super) fn stored_len(&self, node: NodeId) -> usize {
        if self.volume(node) > crate::limits::WORKSPACE {
            self.volume(node)
        } else {
            self.stored_form(node).stored_len()
        }
    }

    fn volume(&self, node: NodeId) -> usize {
        self.graph.dimensions(node).into_iter().fold(1, usize::saturating_mul)
    }

    /// Gives a leaf the next free slots.
    pub fn place_input(&mut self, node: NodeId) {
        let Node::Leaf(leaf) = *self.graph.node(node) else { unreachable!("an input is a leaf") };
        let start = self.allocate(self.stored_len(node));
        self.inputs.insert(leaf, start);
    }

    /// Writes the stored components of a root from `target` on.
    pub(super) fn store(&mut self, root: NodeId, target: usize, stage: Stage) {
        let form = self.stored_form(root);
        if self.unrolled || form.shape.is_empty() {
            for (slot, at) in (target..).zip(form.stored_components()) {
                let value = self.component(root, &at);
                self.push(stage, Item::Store(slot, value));
            }
            return;
        }
        let source = self.place(root);
        let step = match form.storage {
            Storage::Triangle => Step::Pack { source, target, side: form.side(), depth: form.depth() },
            _ => Step::Move { source, target, len: self.volume(root) },
        };
        self.push(stage, Item::Step(step));
    }

    /// If the tensor's symmetry allows it, `fastest` runs through consecutive slots.
    pub(super) fn address(&mut self, tensor: &Ref, fastest: Option<Var>) -> Address {
        if tensor.variables().next().is_none() {
            let value = self.component(tensor.node, &component_of(tensor, &[], &[]));
            return Address { start: self.slot_of(value), steps: Vec::new() };
        }
        let mut address = Address { start: self.place(tensor.node), steps: Vec::new() };
        let images = self.graph.tensor(tensor.node).symmetry.iter();
        let mut images = images.map(|permutation| permutation.iter().map(|&from| tensor.args[from]).collect_vec());
        let args =
            images.find(|args| args.last().and_then(|last| last.var()) == fastest).unwrap_or(tensor.args.clone());
        for (arg, stride) in args.iter().zip(strides(&self.graph.dimensions(tensor.node))) {
            match *arg {
                Index::Fixed(site) => address.start += site * stride,
                Index::Var(variable) => address.steps.push((variable, stride)),
            }
        }
        address
    }

    /// The first slot of a tensor, with all its components in order.
    pub(super) fn place(&mut self, node: NodeId) -> usize {
        if let Some(&known) = self.memo.placed.get(&node) {
            return known;
        }
        let start = deep(|| self.find_place(node));
        self.memo.placed.insert(node, start);
        start
    }

    fn find_place(&mut self, node: NodeId) -> usize {
        let graph = self.graph;
        match graph.node(node) {
            Node::Leaf(leaf) if *leaf != Leaf::Position && graph.tensor(node).symmetry.is_empty() => {
                return self.inputs[leaf];
            }
            Node::View(inner)
                if *inner == graph.whole(inner.node)
                    && graph.formals(node) == graph.formals(inner.node)
                    && !self.adds_symmetry(node) =>
            {
                return self.place(inner.node);
            }
            Node::Solve(solve, part) => {
                let before: usize = solve.sources[..*part].iter().map(|&source| self.volume(source)).sum();
                return self.solution(solve, self.stage(node)) + before;
            }
            _ => {}
        }
        let target = self.allocate_padded(self.volume(node));
        let step = match (graph.node(node), self.as_product(node)) {
            (Node::Leaf(Leaf::Position), _) => Step::Count { target, len: self.volume(node) },
            (Node::Leaf(leaf), _) => {
                let form = self.stored_form(node);
                Step::Unpack { source: self.inputs[leaf], target, side: form.side(), depth: form.depth() }
            }
            (_, Some(product)) => {
                for step in self.product_steps(&product, target) {
                    self.push(self.stage(node), Item::Step(step));
                }
                return target;
            }
            _ => Step::Fill(self.nest(node, target)),
        };
        self.push(self.stage(node), Item::Step(step));
        target
    }

    /// Whether a view knows a symmetry that would save work in placing what it shows.
    pub(super) fn adds_symmetry(&self, view: NodeId) -> bool {
        let inner = self.graph.through_views(&self.graph.whole(view)).node;
        let is_nest =
            matches!(self.graph.node(inner), Node::Sum(_) | Node::Apply(..)) && self.as_product(inner).is_none();
        is_nest && self.graph.tensor(view).symmetry.len() > self.graph.tensor(inner).symmetry.len()
    }

    /// The first slot of all parts of a solution.
    fn solution(&mut self, solve: &LinearSolve, stage: Stage) -> usize {
        let key = (solve.images.clone(), solve.sources.clone());
        if !self.memo.solutions.contains_key(&key) {
            let system = self.linear_map(solve);
            let sources = self.gather(&solve.sources, stage);
            let target = self.allocate(sources.len);
            let columns = sources.len / self.systems[system].unknowns;
            self.push(stage, Item::Step(Step::Solve { system, source: sources.result, target, columns }));
            self.memo.solutions.insert(key.clone(), (stage, target));
        }
        self.memo.solutions[&key].1
    }

    fn linear_map(&mut self, solve: &LinearSolve) -> usize {
        if let Some(&(_, known)) = self.memo.maps.get(&solve.images) {
            return known;
        }
        let stage =
            stage_of(solve.images.iter().map(|&image| self.graph.depends(image)).collect::<Depends>() - Depends::PROBE);
        let unknowns = solve.probes.iter().map(|&part| self.stored_len(part)).fold(0, usize::saturating_add);
        let (matrix, probe, section) = (self.matrix(solve, unknowns, stage), self.workspace, self.new_section());
        let mut image = Pending { section, result: 0, len: 0 };
        if matrix.is_none() {
            solve.probes.iter().for_each(|&part| self.place_input(part));
            let outer = std::mem::replace(&mut self.current[Stage::Probe as usize], section);
            image = self.gather(&solve.images, Stage::Probe);
            self.current[Stage::Probe as usize] = outer;
            self.forget(Stage::Probe);
        }
        let system = self.systems.len();
        self.systems.push(PendingSystem { name: solve.name.clone(), unknowns, matrix, probe, image });
        self.push(stage, Item::Step(Step::Renew(system)));
        self.memo.maps.insert(solve.images.clone(), (stage, system));
        system
    }
}
