//! Tests of what a spelling does not show: that a right side is symmetric, or that terms cancel.
//!
//! At each of the sizes that matter, the first of these that can decide does so:
//! 1. Exact arithmetic, with the functions and the conditions as unknowns.
//! 2. Real numbers, with the branches of each condition blended.
//! 3. Real numbers, at states that take each condition both ways.

mod indices;
mod perturbed;
mod residue;
mod states;
mod symmetry;

use std::collections::HashMap;

use itertools::Itertools;
use macrodyn_program::{Function, components};
use num_traits::Signed;

pub use self::{indices::distinct_indices, symmetry::require_symmetric};
use self::{perturbed::Perturbed, residue::Residue, states::State};
use crate::{
    language::tree::Model,
    stack::deep,
    tensor::{
        Graph, Leaf, Node, NodeId, Operation, Ref,
        interpreter::{Interpreter, Number, Sizing},
        survey::{Survey, compared},
    },
};

/// Enough for a condition on three to turn.
const COMPARED_SITES: usize = 3;
/// The operations in an evaluation at the model's own sizes, past which smaller ones stand in, and in one at those.
const OWN_WORK: f64 = 2e4;
const WORK: f64 = 2e6;
/// The components that are tested of a tensor that has more.
const COMPONENTS: usize = 20_000;
/// The operations that are spent on states with blended branches and with true ones, and the least and the most states.
const BLENDED_TRIALS: (f64, [usize; 2]) = (1e4, [4, 32]);
const BRANCHED_TRIALS: (f64, [usize; 2]) = (2e5, [8, 400]);

/// Whether a sum is zero.
pub enum Verdict {
    Zero,
    /// It is not, at this component.
    Differs(Vec<usize>),
    /// Why it cannot be told.
    Undecided(String),
}

/// The sizes at which an identity must hold.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sizes {
    Own,
    All,
}

/// Tensors of one shape that should add up to zero.
pub struct Identity<'a> {
    model: &'a Model,
    survey: Survey<'a>,
    terms: Vec<NodeId>,
    /// The part of the terms' size that may be left over.
    slack: f64,
}

/// For each condition that a state decides, whether it has failed and whether it has held.
type Ways = HashMap<NodeId, [bool; 2]>;

impl<'a> Identity<'a> {
    pub fn new(model: &'a Model, graph: &'a Graph, terms: Vec<NodeId>, slack: f64) -> Self {
        Self { model, survey: Survey::new(graph, &terms), terms, slack }
    }

    fn shown(&self, sizes: &[usize]) -> String {
        self.model.sizes.iter().zip(sizes).map(|(size, value)| format!("{} = {value}", size.head.name)).join(", ")
    }

    /// `distinct` is the most indices that the terms can require to differ.
    pub fn decide(&self, sizes: Sizes, distinct: usize) -> Verdict {
        let own = &self.survey.graph.extents;
        let (mut sizings, mut undecided) = (Vec::new(), None);
        if self.survey.work(own) <= OWN_WORK {
            sizings.push(Sizing::whole(own.clone()));
        }
        if sizings.is_empty() || sizes == Sizes::All {
            let coverage = self.survey.coverage(distinct, (sizes == Sizes::Own).then_some(own), WORK);
            let wider = coverage.wider.into_iter().find(|sizes| self.survey.work(sizes) <= OWN_WORK);
            let smaller = coverage.polynomial.into_iter().chain([wider.unwrap_or(coverage.widest)]).map(Sizing::whole);
            sizings.extend(smaller.chain(coverage.turning));
            undecided = coverage.unreached.map(|needed| {
                format!("its terms have enough indices to need {}, where it takes too long", self.shown(&needed))
            });
        }
        self.decide_at(sizings).unwrap_or_else(|| undecided.map_or(Verdict::Zero, Verdict::Undecided))
    }

    /// `None` if the sum is zero.
    fn decide_at(&self, sizings: Vec<Sizing>) -> Option<Verdict> {
        let (mut ways, mut undecided) = (Ways::new(), None);
        for sizing in sizings.into_iter().unique() {
            match self.test(&sizing, &mut ways) {
                Verdict::Zero => {}
                Verdict::Differs(_) if !sizing.is_whole() => {
                    let sizes = self.shown(&sizing.values);
                    undecided = Some(format!("it may fail at {sizes}, where an evaluation takes too long"));
                }
                Verdict::Undecided(why) => undecided = Some(why),
                differs @ Verdict::Differs(_) => return Some(differs),
            }
        }
        let unturned = ways
            .values()
            .any(|ways| *ways != [true; 2])
            .then(|| "it rests on a condition that went the same way at every state that was tried".to_owned());
        undecided.or(unturned).map(Verdict::Undecided)
    }

    /// All components, or of a large tensor those among its first, its last and its fixed sites.
    fn components(&self, sizing: &Sizing) -> Vec<Vec<usize>> {
        let shape = self.survey.graph.tensor(self.terms[0]).shape.iter().map(|&size| sizing.extents[size]);
        let shape = shape.collect_vec();
        if shape.iter().map(|&extent| extent as f64).product::<f64>() <= COMPONENTS as f64 {
            return components(&shape).collect();
        }
        let fixed = self.survey.fixed();
        let sites = |&extent: &usize| {
            let sites = (0..shape.len()).chain(fixed.iter().map(|own| own.1)).chain([extent - 1]);
            sites.filter(|&site| site < extent).unique().collect_vec()
        };
        shape.iter().map(sites).multi_cartesian_product().collect()
    }

    fn interpreter<'i, T: Number>(
        &'i self,
        sizing: &Sizing,
        input: &'i dyn Fn(Leaf, &[usize]) -> T,
    ) -> Interpreter<'i, T> {
        let mut interpreter = Interpreter::at(self.survey.graph, sizing, input);
        interpreter.trusts_symmetries = true;
        interpreter
    }

    /// The sum at a component, and the size of its largest term.
    fn sum<T: Number>(&self, interpreter: &mut Interpreter<T>, at: &[usize]) -> (T, f64) {
        let values = self.terms.iter().map(|&node| interpreter.component(node, at));
        values.fold((T::from(0.0), 0.0), |(total, size), value| (total + value, value.value().abs().max(size)))
    }

    fn test(&self, sizing: &Sizing, ways: &mut Ways) -> Verdict {
        let mut conditions = self.survey.conditions();
        conditions.retain(|own| !own.1.iter().all(|side| self.survey.is_count(side.node)));
        let input = |leaf: Leaf, at: &[usize]| Residue::drawn((leaf, at));
        let interpreter = &mut self.interpreter(sizing, &input);
        let (mut open, mut has_values) = (Vec::new(), false);
        for at in self.components(sizing) {
            let residue = self.sum(interpreter, &at).0;
            match residue.is_zero() {
                Some(true) => {}
                Some(false) if residue.is_rational() && self.slack == 0.0 => return Verdict::Differs(at),
                // It divides by zero at every state.
                None if conditions.is_empty() => continue,
                _ => open.push(at),
            }
            has_values = true;
        }
        if open.is_empty() && has_values {
            return Verdict::Zero;
        }
        let thresholds = self.survey.thresholds(&conditions);
        let states = |(work, [least, most]): (f64, [usize; 2])| {
            let trials = ((work / self.survey.work(&sizing.extents)) as usize).clamp(least, most);
            (0..trials).map(|trial| State { model: self.model, thresholds: &thresholds, trial })
        };
        let blended = self.sample::<true>(sizing, &open, states(BLENDED_TRIALS), conditions.is_empty());
        if conditions.is_empty() || matches!(blended, Verdict::Zero) {
            return blended;
        }
        conditions.retain(|&(node, _)| !self.is_settled(node));
        // A condition that compares sites cannot turn where there are too few.
        let [values, extents] =
            [&sizing.values, &sizing.extents].map(|own| own.iter().map(|&own| own.max(COMPARED_SITES)).collect());
        let roomy = Sizing { values, extents };
        for state in states(BRANCHED_TRIALS) {
            if conditions.iter().all(|own| ways.get(&own.0) == Some(&[true; 2])) {
                break;
            }
            let input = |leaf: Leaf, at: &[usize]| state.value(leaf, at);
            let interpreter = &mut Interpreter::at(self.survey.graph, &roomy, &input);
            for &condition in &conditions {
                let (known, seen) = (ways.entry(condition.0).or_default(), self.survey.ways(interpreter, condition));
                *known = [0, 1].map(|way| known[way] || seen[way]);
            }
        }
        self.sample::<false>(sizing, &open, states(BRANCHED_TRIALS), false)
    }

    /// With `is_inexact`, the sum is known not to be zero unless the functions' values make it so.
    fn sample<'s, const BLENDS: bool>(
        &self,
        sizing: &Sizing,
        open: &[Vec<usize>],
        states: impl Iterator<Item = State<'s>>,
        is_inexact: bool,
    ) -> Verdict {
        let (mut is_finite, mut is_perturbed) = (false, false);
        for state in states {
            let input = |leaf: Leaf, at: &[usize]| Perturbed::<BLENDS>::drawn(state.value(leaf, at));
            let interpreter = &mut self.interpreter(sizing, &input);
            for at in open {
                let (total, size) = self.sum(interpreter, at);
                if total.is_finite() && !total.is_within(self.slack * size) {
                    return Verdict::Differs(at.clone());
                }
                is_finite |= total.is_finite();
                is_perturbed |= total.is_finite() && total.is_perturbed();
            }
        }
        match () {
            () if !is_finite => Verdict::Undecided("it is not finite at any state that was tried".to_owned()),
            () if is_inexact && !is_perturbed && self.slack == 0.0 => {
                Verdict::Undecided("a term is left over that is too small to evaluate beside the others".to_owned())
            }
            () => Verdict::Zero,
        }
    }

    /// Whether a condition goes one way by its form, or is only whether a parameter has been set.
    fn is_settled(&self, condition: NodeId) -> bool {
        let graph = self.survey.graph;
        let Node::Apply(operation, sides) = graph.node(condition) else { return false };
        if *operation == Operation::Function(Function::Select) {
            let inner = graph.through_views(&sides[0]).node;
            // A lone comparison is followed by itself.
            return matches!(graph.node(inner), Node::Leaf(_)) || compared(graph.node(inner)).is_some();
        }
        let is_zero = |side: &Ref| matches!(graph.node(side.node), Node::Sum(terms) if terms.is_empty());
        let known = &mut HashMap::new();
        sides.iter().filter(|side| !is_zero(side)).exactly_one().is_ok_and(|only| self.is_never_negative(only, known))
    }

    fn is_never_negative(&self, tensor: &Ref, known: &mut HashMap<Ref, bool>) -> bool {
        if let Some(&known) = known.get(tensor) {
            return known;
        }
        let mut holds_for = |inner: &Ref| deep(|| self.is_never_negative(inner, known));
        let holds = match self.survey.graph.node(tensor.node) {
            Node::Leaf(Leaf::State(own) | Leaf::Constant(own)) => {
                let (rows, columns) = tensor.args[..tensor.args.len() / 2 * 2].split_at(tensor.args.len() / 2);
                rows == columns && self.model.tensors[*own].overlap.is_some_and(|(first, second)| first == second)
            }
            Node::Leaf(leaf) => matches!(leaf, Leaf::Time | Leaf::Pi | Leaf::Size(_) | Leaf::Kron | Leaf::Position),
            Node::Apply(Operation::Function(function), _) => {
                matches!(function, Function::Sqrt | Function::InverseSqrt | Function::Exp | Function::Abs)
            }
            Node::Sum(terms) => terms.iter().all(|term| {
                let mut odd = term.factors.iter().filter(|factor| factor.power % 2 != 0);
                term.coefficient.is_positive() && odd.all(|factor| holds_for(&factor.tensor))
            }),
            _ => false,
        };
        known.insert(tensor.clone(), holds);
        holds
    }
}
