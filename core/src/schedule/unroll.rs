//! Tensors as scalar values, one component at a time, with numbers folded and repeats shared.

use indexmap::IndexMap;
use itertools::Itertools;
use macrodyn_program::{Function, components};

use super::{Item, Scheduler, Stage, Value, ValueId, block::Scalar, correlations::Form};
use crate::{
    rational::to_float,
    stack::deep,
    tensor::{Leaf, Node, NodeId, Operation, Term, interpreter::component_of},
};

/// In a large routine, a sum to one number is unrolled up to this many terms.
const UNROLLED_TERMS: usize = 16;

/// A number times some values.
#[derive(Clone)]
pub struct Product {
    pub weight: f64,
    factors: Vec<ValueId>,
}

/// The weight of each product in a sum.
pub type Products = IndexMap<Vec<ValueId>, f64>;

impl Scheduler<'_> {
    pub(super) fn component(&mut self, node: NodeId, at: &[usize]) -> ValueId {
        let key = (node, self.graph.first_equal(node, at));
        if let Some(&known) = self.memo.components.get(&key) {
            return known;
        }
        let value = deep(|| self.find_component(node, &key.1));
        if let (Some((name, order)), None) = (self.graph.names.get(&node), &self.values[value].name) {
            let positions = order.iter().map(|&position| (key.1[position] + 1).to_string());
            self.values[value].name = Some(std::iter::once(name.clone()).chain(positions).join("_"));
        }
        self.memo.components.insert(key, value);
        value
    }

    fn find_component(&mut self, node: NodeId, at: &[usize]) -> ValueId {
        let graph = self.graph;
        let is_long = |term: &Term| {
            term.dummies.iter().any(|&size| graph.extents[size] > UNROLLED_TERMS) || term.dummies.len() > 1
        };
        let unrolled = self.unrolled || at.is_empty();
        if let Some(form) = self.unrolled.then(|| Form::of_unrolled(graph, node)).flatten() {
            return self.pair_sum(node, &form, at);
        }
        match graph.node(node) {
            Node::Leaf(leaf) => self.leaf(node, *leaf, at),
            Node::View(inner) => self.component(inner.node, &component_of(inner, at, &[])),
            Node::Apply(Operation::ArcsineDerivative, arguments) => {
                self.component(arguments[0].node, &component_of(&arguments[0], at, &[]))
            }
            Node::Sum(terms) if self.unrolled || unrolled && !terms.iter().any(is_long) => self.sum(terms, at),
            Node::Apply(Operation::Function(function), arguments) if unrolled => {
                let mut argument = |position: usize| {
                    let value = self.component(arguments[position].node, &component_of(&arguments[position], at, &[]));
                    (value, self.as_number(value))
                };
                match (function, argument(0).1) {
                    (Function::Select, Some(1.0)) => argument(1).0,
                    (Function::Select, Some(0.0)) => argument(2).0,
                    (Function::Times, Some(0.0)) => self.number(0.0),
                    (Function::Times, Some(1.0)) => argument(1).0,
                    _ => {
                        let values = (0..arguments.len()).map(|position| argument(position).0).collect();
                        self.scalar(Scalar::Call(*function, values))
                    }
                }
            }
            _ => {
                let slot = self.place(node) + flat(&graph.dimensions(node), at);
                self.load(slot, self.stage(node))
            }
        }
    }

    /// Its slot is known once it has been gathered with the other components.
    fn pair_sum(&mut self, node: NodeId, form: &Form, at: &[usize]) -> ValueId {
        let (sum, stage) = (self.unrolled_sum(node, form, at), self.stage(node));
        let value = self.values.len();
        self.values.push(Value { scalar: Scalar::Load(usize::MAX), stage, name: None });
        self.pair_sums.insert(value, sum);
        self.push(stage, Item::Compute(value));
        value
    }

    fn leaf(&mut self, node: NodeId, leaf: Leaf, at: &[usize]) -> ValueId {
        let slot = match leaf {
            Leaf::Pi => return self.number(std::f64::consts::PI),
            Leaf::Position => return self.number(at[0] as f64 + 1.0),
            Leaf::Size(size) if let Some(slot) = self.layout.size_slot(size) => slot,
            Leaf::Size(size) => return self.number(self.graph.extents[size] as f64),
            Leaf::Time => self.layout.time_slot(),
            Leaf::Parameter(parameter) => self.layout.parameter_slot(parameter),
            Leaf::IsSet(parameter) => self.layout.is_set_slot(parameter),
            _ => self.inputs[&leaf] + self.stored_form(node).position(at),
        };
        self.load(slot, self.stage(node))
    }

    fn sum(&mut self, terms: &[Term], at: &[usize]) -> ValueId {
        let mut products = Products::new();
        for term in terms {
            for dummies in components(&term.dummies.iter().map(|&size| self.graph.extents[size]).collect_vec()) {
                let product = self.product(term, at, &dummies);
                self.count(&mut products, product);
            }
        }
        self.total(products)
    }

    pub(super) fn product(&mut self, term: &Term, at: &[usize], dummies: &[usize]) -> Product {
        let mut product = Product { weight: to_float(&term.coefficient), factors: Vec::new() };
        for factor in &term.factors {
            let value = self.component(factor.tensor.node, &component_of(&factor.tensor, at, dummies));
            self.multiply(&mut product, value, factor.power);
        }
        product
    }

    pub(super) fn multiply(&self, product: &mut Product, value: ValueId, power: i32) {
        let (number, rest) = match self.values[value].scalar {
            Scalar::Number(bits) => (f64::from_bits(bits), None),
            Scalar::Negate(magnitude) => (-1.0, Some(magnitude)),
            _ => (1.0, Some(value)),
        };
        product.weight *= number.powi(power);
        product.factors.extend(rest.into_iter().cycle().take(power as usize));
    }

    pub(super) fn count(&self, products: &mut Products, Product { weight, mut factors }: Product) {
        factors.sort_by_key(|&value| (self.values[value].stage, value));
        *products.entry(factors).or_default() += weight;
    }

    /// Products with equal weights are added before that is applied.
    pub(super) fn total(&mut self, products: Products) -> ValueId {
        let mut by_weight: IndexMap<u64, Vec<(bool, ValueId)>> = IndexMap::new();
        for (factors, weight) in products.into_iter().filter(|(_, weight)| *weight != 0.0) {
            let (weight, product) =
                match factors.into_iter().reduce(|left, right| self.scalar(Scalar::Multiply(left, right))) {
                    Some(product) => (weight, product),
                    None => (1.0, self.number(weight)),
                };
            by_weight.entry(weight.abs().to_bits()).or_default().push((weight < 0.0, product));
        }
        let mut parts = Vec::new();
        for (weight, products) in by_weight {
            let ((negative, total), weight) = (self.add_up(products), f64::from_bits(weight));
            let factor = self.number(weight);
            parts.push((negative, if weight == 1.0 { total } else { self.scalar(Scalar::Multiply(factor, total)) }));
        }
        match self.add_up(parts) {
            (true, total) => self.scalar(Scalar::Negate(total)),
            (false, total) => total,
        }
    }

    /// Adds values, each with whether it is negated, and leaves the sign of the total open.
    fn add_up(&mut self, mut parts: Vec<(bool, ValueId)>) -> (bool, ValueId) {
        parts.sort_by_key(|&(_, value)| self.values[value].stage);
        let total = parts.into_iter().reduce(|(left_negative, left), (right_negative, right)| {
            match (left_negative, right_negative) {
                (false, true) => (false, self.scalar(Scalar::Subtract(left, right))),
                (true, false) => (false, self.scalar(Scalar::Subtract(right, left))),
                (negative, _) => (negative, self.scalar(Scalar::Add(left, right))),
            }
        });
        total.unwrap_or_else(|| (false, self.number(0.0)))
    }

    pub(super) fn as_number(&self, value: ValueId) -> Option<f64> {
        if let Scalar::Number(bits) = self.values[value].scalar { Some(f64::from_bits(bits)) } else { None }
    }

    pub(super) fn number(&mut self, number: f64) -> ValueId {
        self.insert(Scalar::Number(number.to_bits()), Stage::Run)
    }

    fn load(&mut self, slot: usize, stage: Stage) -> ValueId {
        self.insert(Scalar::Load(slot), stage)
    }

    fn scalar(&mut self, scalar: Scalar<ValueId>) -> ValueId {
        let operands = scalar.operands();
        if let Some(numbers) = operands.iter().map(|&operand| self.as_number(operand)).collect::<Option<Vec<_>>>() {
            return self.number(match scalar {
                Scalar::Negate(_) => -numbers[0],
                Scalar::Add(..) => numbers[0] + numbers[1],
                Scalar::Subtract(..) => numbers[0] - numbers[1],
                Scalar::Multiply(..) => numbers[0] * numbers[1],
                Scalar::Call(function, _) => function.apply_to(numbers),
                Scalar::Number(_) | Scalar::Load(_) => unreachable!("they have their own constructors"),
            });
        }
        let stage = operands.iter().map(|&operand| self.values[operand].stage).fold(Stage::Run, Stage::max);
        self.insert(scalar, stage)
    }

    fn insert(&mut self, scalar: Scalar<ValueId>, stage: Stage) -> ValueId {
        if let Some(&known) = self.memo.scalars.get(&scalar) {
            return known;
        }
        let value = self.values.len();
        // Numbers and loads cost nothing to repeat, so each block makes its own.
        if !scalar.operands().is_empty() {
            self.push(stage, Item::Compute(value));
        }
        self.memo.scalars.insert(scalar.clone(), value);
        self.values.push(Value { scalar, stage, name: None });
        value
    }

    /// A slot that holds a value.
    pub(super) fn slot_of(&mut self, value: ValueId) -> usize {
        if let (Scalar::Load(slot), None) = (&self.values[value].scalar, self.pair_sums.get(&value)) {
            return *slot;
        }
        if !self.memo.stored.contains_key(&value) {
            let slot = self.allocate(1);
            self.push(self.values[value].stage, Item::Store(slot, value));
            self.memo.stored.insert(value, slot);
        }
        self.memo.stored[&value]
    }
}

fn flat(shape: &[usize], at: &[usize]) -> usize {
    at.iter().zip(shape).fold(0, |flat, (at, extent)| flat * extent + at)
}
