//! Conditions in an integrand, as polynomials in the steps of fields.
//!
//! Quadrature needs the planes on which an integrand breaks, and `diff` needs a δ on each. So the sign of a value is
//! found by multiplying it out, and then by its factors, or case by case where it has steps itself.
//! If it turns on more than the signs of fields, the step is that of the value as it stands, or of each of its
//! affine pieces.

use std::collections::BTreeMap;

use itertools::Itertools;
use macrodyn_core::deep;
use macrodyn_program::Function;

use super::{
    continuity,
    leaf::{Leaf, Vector},
    substitution::substitute,
    tape::{Arithmetic, Map, Node, Nodes, ONE, Op, Tape, ZERO},
};

/// The terms that may be handled for all the conditions of some integrands.
const TERMS: usize = 2_000_000;
/// A value that is affine but for this many steps is taken case by case.
const CASES: usize = 3;

/// For each sorted product of random nodes that are not taken apart, its fixed coefficient.
type Polynomial = BTreeMap<Nodes, Node>;

/// The indicators of where a value is positive, and of where it is negative.
type Signs = [Node; 2];

#[derive(Default)]
pub struct Steps {
    expanded: Map<Node, Option<Polynomial>>,
    terms: usize,
    /// Whether steps must read the argument of an activation, which multiplying out would lose.
    pub keeps_arguments: bool,
}

fn is_binary(tape: &Tape, node: Node) -> bool {
    matches!(tape.op(node), Op::Step(0, _) | Op::Bernoulli { .. })
}

fn is_field(tape: &Tape, polynomial: &Polynomial) -> bool {
    let is_gaussian = |node| matches!(tape.as_leaf(node), Some(Leaf::Dot(Vector::Declared(..), _) | Leaf::Draw(..)));
    !polynomial.is_empty() && polynomial.keys().all(|factors| matches!(factors[..], [only] if is_gaussian(only)))
}

fn alone(node: Node) -> Polynomial {
    [(Nodes::from_elem(node, 1), ONE)].into()
}

/// The steps in a value, in the order of the tape, if they are few and it is affine where they are constant.
fn few_steps(tape: &Tape, polynomial: &Polynomial) -> Option<Vec<Node>> {
    let is_affine = |factors: &Nodes| {
        let others = factors.iter().copied().filter(|&own| !is_binary(tape, own));
        others.at_most_one().is_ok_and(|only| only.is_none_or(|own| is_field(tape, &alone(own))))
    };
    let steps = polynomial.keys().flatten().copied().filter(|&own| matches!(tape.op(own), Op::Step(0, _)));
    Some(steps.sorted().dedup().collect_vec()).filter(|own| own.len() <= CASES && polynomial.keys().all(is_affine))
}

/// The step of a value, for each case of some steps in it.
fn is_positive(tape: &mut Tape, value: Node, steps: &[Node]) -> Node {
    match steps.split_last() {
        _ if !tape.is_random(value) => tape.call(Function::Less, &[ZERO, value]),
        None => tape.push(Op::Step(0, value)),
        Some((&last, others)) => {
            let cases = [ONE, ZERO].map(|case| {
                let value = substitute(tape, value, [last, case]);
                is_positive(tape, value, others)
            });
            tape.blend(last, cases, false)
        }
    }
}

impl Steps {
    /// A function of random arguments in terms of steps. `None` if it is smooth.
    pub fn call(&mut self, tape: &mut Tape, function: Function, arguments: &[Node]) -> Option<Node> {
        let is_continuous = arguments.iter().all(|&argument| !tape.marks(argument).has_jump);
        let ([above, below], branches, is_continuous) = match (function, arguments) {
            (Function::Select, &[condition, then, otherwise]) => {
                let is_continuous = continuity::branches_meet(tape, condition, [then, otherwise]);
                return Some(tape.blend(condition, [then, otherwise], is_continuous));
            }
            (Function::Less, &[left, right]) => ([right, left], [ONE, ZERO], false),
            (Function::LessOrEqual, &[left, right]) => ([left, right], [ZERO, ONE], false),
            (Function::Max, &[left, right]) => ([left, right], [left, right], is_continuous),
            (Function::Min, &[left, right]) => ([left, right], [right, left], is_continuous),
            (Function::Abs, &[only]) => ([only, ZERO], [only, tape.subtract(ZERO, only)], is_continuous),
            _ => return None,
        };
        let gap = tape.subtract(above, below);
        // A field stays as it was written, since a prime differentiates by a node of it.
        let expanded = self.expand(tape, gap).filter(|own| !is_field(tape, own));
        let cases = expanded.as_ref().and_then(|own| few_steps(tape, own)).unwrap_or_default();
        let signs = expanded.filter(|_| !self.keeps_arguments).and_then(|own| self.signs(tape, own));
        let is_above = signs.map_or_else(|| is_positive(tape, gap, &cases), |signs| signs[0]);
        Some(tape.blend(is_above, branches, is_continuous))
    }

    pub fn is_field(&mut self, tape: &mut Tape, node: Node) -> bool {
        self.expand(tape, node).is_some_and(|own| is_field(tape, &own))
    }

    fn collect(&mut self, tape: &mut Tape, terms: Vec<(Nodes, Node)>) -> Option<Polynomial> {
        let mut total = Polynomial::new();
        self.terms += terms.len() + 1;
        for (factors, coefficient) in terms {
            let known = total.entry(factors).or_insert(ZERO);
            *known = tape.add(*known, coefficient);
        }
        total.retain(|_, coefficient| *coefficient != ZERO);
        (self.terms <= TERMS).then_some(total)
    }

    fn expand(&mut self, tape: &mut Tape, node: Node) -> Option<Polynomial> {
        if !self.expanded.contains_key(&node) {
            let expanded = deep(|| self.terms_of(tape, node)).and_then(|terms| self.collect(tape, terms));
            self.expanded.insert(node, expanded);
        }
        self.expanded[&node].clone()
    }

    /// The terms of a node, with a change to each coefficient.
    fn changed(
        &mut self,
        tape: &mut Tape,
        node: Node,
        change: impl Fn(&mut Tape, Node) -> Node,
    ) -> Option<Vec<(Nodes, Node)>> {
        Some(self.expand(tape, node)?.into_iter().map(|(factors, own)| (factors, change(tape, own))).collect())
    }

    fn product(&mut self, tape: &mut Tape, left: Node, right: Node) -> Option<Vec<(Nodes, Node)>> {
        let (left, right) = (self.expand(tape, left)?, self.expand(tape, right)?);
        let terms = (left.len() * right.len() <= TERMS).then(|| left.iter().cartesian_product(&right))?;
        let product = |(left, right): ((&Nodes, &Node), (&Nodes, &Node))| {
            (left.0.iter().merge(right.0).copied().collect(), tape.multiply(*left.1, *right.1))
        };
        Some(terms.map(product).collect())
    }

    fn terms_of(&mut self, tape: &mut Tape, node: Node) -> Option<Vec<(Nodes, Node)>> {
        let op = tape.op(node);
        match (op, &tape.operands(op)[..]) {
            _ if !tape.is_random(node) => Some(vec![(Nodes::new(), node)]),
            (Op::Argument(..), &[only]) => self.changed(tape, only, |_, own| own),
            (Op::Arithmetic(operation @ (Arithmetic::Add | Arithmetic::Subtract), ..), &[left, right]) => {
                let right = self.changed(tape, right, |tape, own| tape.arithmetic(operation, ZERO, own))?;
                Some(self.expand(tape, left)?.into_iter().chain(right).collect())
            }
            (Op::Arithmetic(Arithmetic::Multiply, ..) | Op::Call(Function::Times, _), &[left, right]) => {
                self.product(tape, left, right)
            }
            (Op::Arithmetic(Arithmetic::Divide, ..), &[left, right]) if !tape.is_random(right) => {
                self.changed(tape, left, |tape, own| tape.divide(own, right))
            }
            (Op::Call(Function::Select, _), &[condition, then, otherwise]) => {
                let then =
                    self.changed(tape, then, |tape, own| tape.call(Function::Select, &[condition, own, ZERO]))?;
                let otherwise =
                    self.changed(tape, otherwise, |tape, own| tape.call(Function::Select, &[condition, ZERO, own]))?;
                Some([then, otherwise].concat())
            }
            (Op::Blend { .. }, &[weight, then, otherwise]) => {
                let rest = tape.subtract(ONE, weight);
                Some([self.product(tape, weight, then)?, self.product(tape, rest, otherwise)?].concat())
            }
            _ => Some(alone(node).into_iter().collect()),
        }
    }

    fn signs(&mut self, tape: &mut Tape, value: Polynomial) -> Option<Signs> {
        if value.keys().all(|factors| factors.is_empty()) {
            let fixed = value.into_values().next().unwrap_or(ZERO);
            return Some([[ZERO, fixed], [fixed, ZERO]].map(|sides| tape.call(Function::Less, &sides)));
        }
        if is_field(tape, &value) {
            let field = value.iter().fold(ZERO, |total, (factors, &own)| tape.add_product(total, own, factors[0]));
            return Some([field, tape.subtract(ZERO, field)].map(|side| tape.push(Op::Step(0, side))));
        }
        let factors = || value.keys().flatten().copied();
        if let Some(common) = factors().find(|factor| value.keys().all(|factors| factors.contains(factor))) {
            let without = |(factors, &own): (&Nodes, &Node)| {
                let mut factors = factors.clone();
                factors.remove(factors.partition_point(|&factor| factor < common));
                (factors, own)
            };
            let rest = self.collect(tape, value.iter().map(without).collect())?;
            let (first, rest) = (self.signs_of_factor(tape, common)?, deep(|| self.signs(tape, rest))?);
            return Some([0, 1].map(|sign| {
                let alike = tape.multiply(first[0], rest[sign]);
                tape.add_product(alike, first[1], rest[1 - sign])
            }));
        }
        let binary = factors().find(|&factor| is_binary(tape, factor))?;
        let mut case = |is_on: bool| {
            let kept = value.iter().filter(|term| is_on || !term.0.contains(&binary));
            let terms =
                kept.map(|(factors, &own)| (factors.iter().copied().filter(|&own| own != binary).collect(), own));
            let value = self.collect(tape, terms.collect())?;
            deep(|| self.signs(tape, value))
        };
        let (on, off) = (case(true)?, case(false)?);
        Some([0, 1].map(|sign| tape.blend(binary, [on[sign], off[sign]], false)))
    }

    fn signs_of_factor(&mut self, tape: &mut Tape, factor: Node) -> Option<Signs> {
        match tape.op(factor) {
            _ if is_binary(tape, factor) => Some([factor, ZERO]),
            _ if is_field(tape, &alone(factor)) => self.signs(tape, alone(factor)),
            Op::Call(Function::Exp | Function::Sech, _) => Some([ONE, ZERO]),
            // These have the sign of their argument.
            Op::Call(Function::Erf | Function::Tanh | Function::Atan | Function::Expm1, only) => {
                let argument = self.expand(tape, tape.list(only)[0])?;
                deep(|| self.signs(tape, argument))
            }
            _ => None,
        }
    }
}
