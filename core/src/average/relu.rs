//! The closing rule for products with a ReLU unit in them.
//!
//! The derivative of order n is h_{1−n}, so the product is one [`Rectified`] of its fields' covariances. An erf unit
//! joins in as a step with noise: erf(u/√2) = ⟨2 θ(u + z) − 1⟩ over a standard Gaussian z of its own.

use std::collections::HashMap;

use itertools::Itertools;
use macrodyn_program::{Function, Rectified};

use crate::{
    language::{Diagnostic, Span, tree::Shape},
    lower::{Lowered, Lowering},
    rational::{Rational, integer},
    tensor::{Depends, Node, NodeId, Operation, Poly, Ref, Term},
};

/// One h_p of a field.
#[derive(Clone)]
struct Unit {
    field: Ref,
    power: i32,
    is_noisy: bool,
}

impl Lowering<'_> {
    /// The number after the model's own stands for ReLU, since a condition needs its step in any model.
    pub(crate) fn is_relu(&self, activation: usize) -> bool {
        self.model.activations.get(activation).is_none_or(|own| matches!(own.shape, Shape::Unit(1)))
    }

    /// The average of `term`, a product of activations that is the definition of `product`.
    pub(crate) fn close_relu(&mut self, product: NodeId, term: &Term, span: Span) -> Lowered<Poly> {
        let (steps, smooth): (Vec<_>, Vec<_>) =
            self.activations_in(term).into_iter().partition(|own| self.is_relu(own.0));
        let (mut units, mut coefficient) = (Vec::new(), integer(1));
        for field in steps.iter().map(|own| &own.2).unique() {
            let powers = steps.iter().filter(|own| own.2 == *field).map(|own| 1 - own.1 as i32).collect_vec();
            let [above, below] = Rectified::merging(&powers).map(|part| Rational::from_float(part).unwrap_or_default());
            coefficient *= above / below;
            units.push(Unit { field: field.clone(), power: powers.iter().sum(), is_noisy: false });
        }
        let noisy = smooth.into_iter().map(|(_, order, field)| Unit { field, power: -(order as i32), is_noisy: true });
        let (plain, derived): (Vec<_>, Vec<_>) = noisy.partition(|unit| unit.power == 0);
        units.extend(derived);

        let mut parts = Vec::new();
        for kept in plain.iter().cloned().powerset() {
            let sign = integer(if (plain.len() - kept.len()) % 2 == 0 { 1 } else { -1 });
            let units = [units.clone(), kept].concat();
            let Some(function) = Rectified::new(&units.iter().map(|unit| unit.power).collect_vec()) else {
                let why =
                    format!("with `relu`, a term may have units of four fields, and of degree {}", Rectified::DEGREE);
                return Err(self.no_closed_form(term, span, &why));
            };
            let twos = integer(1 << units.iter().filter(|unit| unit.is_noisy).count());
            parts.push(self.rectified(function, &units, span)?.scaled(&(sign * twos)));
        }
        let total = self.graph.sum(parts);
        let total = self.seal_average(product, &total);
        Ok(self.graph.multiply(&Poly::number(coefficient), &total))
    }

    fn rectified(&mut self, function: Rectified, units: &[Unit], span: Span) -> Lowered<Poly> {
        let covariance = |(row, column): (usize, usize)| {
            let covariance = self.covariance(&units[row].field, &units[column].field, span)?;
            Ok(self.graph.sum([covariance, Poly::integer((row == column && units[row].is_noisy).into())]))
        };
        let covariances = function.pairs().map(covariance).collect::<Lowered<Vec<_>>>()?;
        Ok(self.graph.function(Function::Rectified(function), &covariances))
    }

    /// Refuses a product of two δs, whose average is infinite where their fields are the same.
    /// Those that Stein's lemma makes are different: they come in sums that are finite.
    pub(crate) fn require_one_delta(&self, averaged: &Poly, span: Span) -> Lowered<()> {
        let mut deltas: HashMap<NodeId, i32> = HashMap::new();
        let most = |terms: &[Term], deltas: &HashMap<NodeId, i32>| {
            let of_term = |term: &Term| {
                let factors =
                    term.factors.iter().filter_map(|own| Some(own.power.abs().min(2) * deltas.get(&own.tensor.node)?));
                factors.sum::<i32>().min(2)
            };
            terms.iter().map(of_term).max().unwrap_or(0)
        };
        for node in self.graph.reachable_with(&averaged.nodes(), Depends::RANDOM) {
            let count = match self.graph.node(node) {
                &Node::Apply(Operation::Activation { activation, order }, _) => {
                    (order > 1 && self.is_relu(activation)).into()
                }
                _ if self.joined_deltas.contains(&node) => 1,
                Node::Sum(terms) => most(terms, &deltas),
                Node::Apply(Operation::Function(Function::Select), parts) => {
                    parts.iter().filter_map(|part| deltas.get(&part.node).copied()).max().unwrap_or(0)
                }
                _ => 0,
            };
            deltas.insert(node, count);
        }
        if most(&averaged.terms, &deltas) > 1 {
            let error = Diagnostic::new(span, "this averages a product of two of Dirac's δs");
            return Err(
                error.help("δ is the derivative of a step, and the second of `relu`; its square has no finite average")
            );
        }
        Ok(())
    }

    /// ReLU or its step at a value, with θ(0) = 0.
    pub(crate) fn relu_of_number(&mut self, order: usize, argument: Poly, span: Span) -> Lowered<Poly> {
        match order {
            0 => Ok(self.graph.function(Function::Max, &[argument, Poly::default()])),
            1 => Ok(self.graph.function(Function::Less, &[Poly::default(), argument])),
            _ => Err(Diagnostic::new(span, "this needs the second derivative of `relu` at a single value")
                .help("that is Dirac's δ, which has a value only inside an `avg`")),
        }
    }
}
