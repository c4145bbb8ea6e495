//! The loops that fill one tensor, with as much inside them as is not needed elsewhere.
//!
//! Each value is computed in the outermost loop that it can be: once for a lane, once for each
//! index of one loop, or at each point of two.

use std::collections::HashMap;

use itertools::Itertools;
use macrodyn_program::{Function, Instruction, Nest, Operand};
use num_traits::{One, Signed};

use super::{
    Scheduler, Stage,
    fusion::{Draft, Loops},
};
use crate::{
    rational::to_float,
    stack::deep,
    tensor::{Factor, Index, Node, NodeId, Operation, Ref, Term, Var, interpreter::component_of},
};

pub(super) struct Builder<'s, 'a> {
    pub scheduler: &'s mut Scheduler<'a>,
    stage: Stage,
    pub lanes: Vec<Var>,
    pub draft: Draft,
    /// The instruction that makes each tensor. One that needs one loop is named by the first.
    known: HashMap<Ref, Operand>,
}

impl Scheduler<'_> {
    pub(super) fn nest(&mut self, node: NodeId, target: usize) -> Nest {
        let graph = self.graph;
        let (stage, lanes) = (self.stage(node), graph.formals(node));
        let mut builder = Builder { scheduler: self, stage, lanes, draft: Draft::default(), known: HashMap::new() };
        let result = builder.compute(&graph.whole(node));
        let (passes, result) = builder.draft.finish(result);
        // Half the lanes come with scattered loads and stores, which only costly work repays.
        let is_costly = |instruction: &Instruction| match instruction {
            Instruction::Sum { .. } | Instruction::Correlations(_) => true,
            Instruction::Apply { function, .. } => !matches!(
                function,
                Function::Sqrt | Function::InverseSqrt | Function::Times | Function::Divide | Function::Select
            ),
            _ => false,
        };
        let halved = passes.iter().flat_map(|pass| &pass.code).any(is_costly);
        let symmetry = if halved { graph.tensor(node).symmetry.clone() } else { Vec::new() };
        Nest { target, shape: graph.dimensions(node), symmetry, passes, result }
    }
}

pub(super) fn loop_variables(tensor: &Ref) -> Vec<Var> {
    tensor.variables().filter(|variable| variable.dummy_position().is_some()).sorted().dedup().collect()
}

impl Builder<'_, '_> {
    fn loops(&self, variables: &[Var]) -> Loops {
        match variables {
            [] => Loops::None,
            [only] => Loops::One(self.scheduler.graph.extents[only.size]),
            _ => Loops::Two,
        }
    }

    pub(super) fn operand(&mut self, tensor: &Ref) -> Operand {
        if tensor.variables().next().is_none() {
            let value = self.scheduler.component(tensor.node, &component_of(tensor, &[], &[]));
            if let Some(number) = self.scheduler.as_number(value) {
                return Operand::Number(number);
            }
        }
        let (tensor, along) = match loop_variables(tensor)[..] {
            [only] => {
                (tensor.renamed(Index::replacing(&[only], &[Var::dummy(0, only.size).into()])), only.dummy_position())
            }
            _ => (tensor.clone(), None),
        };
        let tensor = self.scheduler.graph.normal_ref(tensor);
        let operand = self.known.get(&tensor).copied().unwrap_or_else(|| {
            let operand = deep(|| if self.is_inside(&tensor) { self.compute(&tensor) } else { self.load(&tensor) });
            self.known.insert(tensor, operand);
            operand
        });
        match (operand.source(), along) {
            (Some(source), Some(along)) if self.draft.has_one_loop(source) => Operand::Along(source, along),
            _ => operand,
        }
    }

    /// Whether a tensor is computed in this nest, and not loaded from a place of its own.
    fn is_inside(&self, tensor: &Ref) -> bool {
        let (scheduler, node) = (&*self.scheduler, tensor.node);
        let in_every_lane = self.lanes.iter().all(|&lane| tensor.args.contains(&lane.into()));
        let is_own = scheduler.uses[&node] == 1 && scheduler.stage(node) == self.stage;
        match scheduler.graph.node(node) {
            _ if tensor.variables().next().is_none() || scheduler.memo.placed.contains_key(&node) => false,
            Node::Leaf(_) | Node::Solve(..) => false,
            Node::View(_) if !scheduler.adds_symmetry(node) => true,
            Node::Sum(terms) if terms.iter().any(|term| !term.dummies.is_empty()) => {
                is_own && in_every_lane && loop_variables(tensor).is_empty() && scheduler.as_product(node).is_none()
            }
            // Three indices are cheaper to compute again than to store and gather, and four are too many to store.
            _ => match tensor.args.len() {
                ..3 => is_own && in_every_lane,
                3 => in_every_lane && (is_own || scheduler.stage(node) > Stage::Run),
                _ => true,
            },
        }
    }

    fn load(&mut self, tensor: &Ref) -> Operand {
        let variables = loop_variables(tensor);
        let last_lane = self.lanes.iter().rfind(|&&lane| tensor.args.contains(&lane.into()));
        let address = self.scheduler.address(tensor, last_lane.copied());
        let strides = |variables: &[Var]| variables.iter().map(|&variable| address.stride(variable)).collect();
        let instruction = Instruction::Load {
            start: address.start,
            strides: strides(&self.lanes),
            loop_strides: strides(&variables),
        };
        self.draft.push(self.loops(&variables), instruction)
    }

    fn compute(&mut self, tensor: &Ref) -> Operand {
        let loops = self.loops(&loop_variables(tensor));
        let bound = |term: &Term| term.renamed(Index::binding(&tensor.args));
        match self.scheduler.graph.node(tensor.node) {
            Node::View(inner) => self.operand(&inner.at(&tensor.args)),
            Node::Apply(Operation::Function(function), arguments) => {
                let arguments = arguments.iter().map(|argument| self.operand(&argument.at(&tensor.args))).collect();
                self.draft.push(loops, Instruction::Apply { function: *function, arguments })
            }
            Node::Apply(Operation::ArcsineDerivative, arguments) => self.operand(&arguments[0].at(&tensor.args)),
            Node::Sum(terms) if terms.len() == 1 && !terms[0].dummies.is_empty() => self.reduction(&bound(&terms[0])),
            Node::Sum(terms) => {
                let terms =
                    terms.iter().map(|term| (term.coefficient.is_negative(), self.factors(&bound(term)))).collect();
                self.draft.sum_of_products(loops, terms)
            }
            _ => unreachable!("other tensors are loaded"),
        }
    }

    /// The operands whose product is a term, but for its sign.
    fn factors(&mut self, term: &Term) -> Vec<Operand> {
        let repeated = |factor: &Factor| vec![self.operand(&factor.tensor); factor.power as usize];
        let mut operands = term.factors.iter().flat_map(repeated).collect_vec();
        if operands.is_empty() || !term.coefficient.abs().is_one() {
            operands.push(Operand::Number(to_float(&term.coefficient.abs())));
        }
        operands
    }

    fn reduction(&mut self, term: &Term) -> Operand {
        if let Some(sum) = self.correlations(term) {
            return sum;
        }
        let graph = self.scheduler.graph;
        match term.dummy_variables()[..] {
            [first, second] if graph.symmetric_in(term, first, second) => {
                let above = self.sum(term, &[first, second], true);
                let diagonal = self.sum(&term.renamed(Index::replacing(&[second], &[first.into()])), &[first], false);
                let terms = vec![(false, vec![diagonal]), (false, vec![above, Operand::Number(2.0)])];
                self.draft.sum_of_products(Loops::None, terms)
            }
            ref dummies => self.sum(term, dummies, false),
        }
    }

    fn sum(&mut self, term: &Term, dummies: &[Var], triangular: bool) -> Operand {
        let loops = self.loops(dummies);
        let mut factors = self.factors(term);
        let weight = (factors.len() > 1).then(|| factors.remove(0));
        let term = self.draft.product(loops, factors);
        let sum = self.draft.push(loops, Instruction::Sum { term, weight });
        if loops == Loops::Two {
            self.draft.close_two_loops(
                dummies.iter().map(|dummy| self.scheduler.graph.extents[dummy.size]).collect(),
                triangular,
            );
            self.known.retain(|tensor, _| loop_variables(tensor).len() < 2);
        }
        sum
    }
}
