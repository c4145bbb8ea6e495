//! Forward derivatives, for the user's `diff` and for the solver's J·v alike.

use std::{collections::HashMap, rc::Rc};

use itertools::Itertools;
use macrodyn_program::Function;

use super::{
    Depends, Graph, Index, Leaf, LinearSolve, Node, NodeId, Operation, Poly, Ref, Rewrite, Tensor, Var, integer,
};
use crate::Rational;

/// One derivative of every tensor that has been asked for.
pub struct Derivative {
    /// Each in the tensor's formal indices and `variables`. A leaf that is absent is constant.
    known: HashMap<NodeId, Poly>,
    /// The indices of what the derivative is by.
    variables: Vec<Var>,
    /// Whether the result goes straight to the scheduler, which alone knows [`Operation::ArcsineSlope`].
    is_final: bool,
}

impl Derivative {
    /// The derivative that takes the values `seeds` on some tensors.
    pub fn new(seeds: HashMap<NodeId, Poly>, variables: Vec<Var>) -> Self {
        Self { known: seeds, variables, is_final: false }
    }

    pub fn of(&mut self, graph: &mut Graph, poly: &Poly) -> Poly {
        for node in graph.reachable(&poly.nodes()) {
            if !self.known.contains_key(&node) {
                let derivative = self.of_definition(graph, node);
                let shared = self.share(graph, node, derivative);
                self.known.insert(node, shared);
            }
        }
        self.product_rule(graph, poly)
    }

    /// Seals a derivative as far as it can without hiding its deltas, gates or vectors.
    fn share(&self, graph: &mut Graph, node: NodeId, derivative: Poly) -> Poly {
        let symmetry = graph.tensor(node).symmetry.clone();
        let mut factors = derivative.terms.iter().flat_map(|term| &term.factors);
        let is_whole = factors.all(|factor| graph.is_plain(factor) && (!graph.is_gate(factor) || !symmetry.is_empty()));
        if is_whole && self.variables.is_empty() && !derivative.is_zero() {
            let sealed = graph.seal_symmetric(&derivative, &graph.formals(node), &symmetry);
            return graph.poly(Poly::from(sealed).terms);
        }
        graph.compress(&derivative)
    }

    fn of_tensor(&self, graph: &mut Graph, tensor: &Ref) -> Poly {
        graph.rename(&self.known[&tensor.node], Index::binding(&tensor.args))
    }

    fn product_rule(&self, graph: &mut Graph, poly: &Poly) -> Poly {
        let mut parts = Vec::new();
        for term in &poly.terms {
            let (opened, dummies) = graph.open(term);
            for (position, factor) in opened.factors.iter().enumerate() {
                let mut rest = Poly::from(opened.without(position)).scaled(&integer(factor.power.into()));
                let inner = match graph.node(factor.tensor.node) {
                    // The root cancels at once, so that x^1.5 has its slope at zero.
                    Node::Apply(Operation::Function(Function::Sqrt), radicand)
                        if factor.power > 1 && !self.known[&factor.tensor.node].is_zero() =>
                    {
                        let radicand = radicand[0].at(&factor.tensor.args);
                        rest = Poly::from(rest.terms[0].without(position)).scaled(&Rational::new(1.into(), 2.into()));
                        self.of_tensor(graph, &radicand)
                    }
                    _ => self.of_tensor(graph, &factor.tensor),
                };
                let product = graph.distribute(&rest, &inner);
                parts.push(graph.sum_over(&dummies, &product));
            }
        }
        graph.sum(parts)
    }

    fn of_definition(&mut self, graph: &mut Graph, node: NodeId) -> Poly {
        let definition = graph.node(node).clone();
        if definition.children().iter().all(|child| self.known[child].is_zero()) {
            return Poly::default();
        }
        match definition {
            Node::Leaf(_) | Node::Apply(Operation::Gate, _) => Poly::default(),
            Node::View(inner) => self.of_tensor(graph, &inner),
            Node::Sum(terms) => self.product_rule(graph, &Poly { terms }),
            Node::Apply(Operation::Activation { activation, order }, arguments) => {
                let inner = self.of_tensor(graph, &arguments[0]);
                let slope = graph.operation(Operation::Activation { activation, order: order + 1 }, arguments);
                graph.multiply(&slope.into(), &inner)
            }
            Node::Apply(Operation::Function(function), arguments) => {
                let inner = arguments.iter().map(|argument| self.of_tensor(graph, argument)).collect_vec();
                let values =
                    arguments.iter().map(|argument| graph.poly(Poly::from(argument.clone()).terms)).collect_vec();
                let slope = chain_rule(graph, function, graph.whole(node).into(), &values, &inner);
                let is_summed = self.is_final && function == Function::Asin && graph.formals(node).len() > 2;
                is_summed.then(|| self.with_parts(graph, &arguments[0], &slope)).flatten().unwrap_or(slope)
            }
            Node::Apply(Operation::ArcsineSlope, arguments) => self.of_tensor(graph, &arguments[0]),
            Node::Solve(solve, part) => self.of_solution(graph, node, &solve, part),
        }
    }

    /// The slope of an arcsine, marked with the parts of its argument if that is a correlation.
    fn with_parts(&self, graph: &mut Graph, argument: &Ref, slope: &Poly) -> Option<Poly> {
        let parts = graph.as_correlation(argument)?.into_list().collect_vec();
        let mut slopes = parts.iter().map(|part| self.of_tensor(graph, part)).collect_vec();
        for (norm, rate) in parts.iter().zip(&mut slopes).skip(1).take(2) {
            // d ln n = −n² dr / 2 for n = 1/√r, with no division.
            let moved = self.of_tensor(graph, &graph.radicand(norm)?);
            let square = graph.power(&norm.clone().into(), 2).scaled(&Rational::new((-1).into(), 2.into()));
            *rate = graph.multiply(&square, &moved);
        }
        let mut arguments = vec![graph.seal(slope)];
        arguments.extend(parts);
        arguments.extend(slopes.iter().map(|slope| graph.seal(slope)));
        Some(graph.operation(Operation::ArcsineSlope, arguments).into())
    }

    /// From L x = b follows L dx = db − dL x: the same map, with other sources.
    fn of_solution(&self, graph: &mut Graph, node: NodeId, solve: &Rc<LinearSolve>, part: usize) -> Poly {
        let formals = graph.formals(node);
        let (own, batch) = formals.split_at(graph.tensor(solve.probes[part]).shape.len());
        let shared = graph.fresh_like(&batch.iter().map(|variable| variable.size).collect_vec());
        let mut solution = Rewrite::default();
        for (part, &probe) in solve.probes.iter().enumerate() {
            let value = graph.solution(solve.clone(), part);
            solution.replacements.insert(probe, Ref::new(value, &[graph.formals(probe), shared.clone()].concat()));
        }
        let mut leaf_variables = HashMap::new();
        let mut sources = Vec::new();
        for (&source, image) in solve.sources.iter().zip(&solve.images) {
            let moved_source =
                self.of_tensor(graph, &Ref::new(source, &[graph.formals(*image), shared.clone()].concat()));
            let moved_map = solution.fill_probes(graph, self.known[image].clone());
            let source = graph.sum([moved_source, moved_map.negated()]);
            sources.push(graph.coefficients(&source, &mut leaf_variables));
        }
        let mut parts = Vec::new();
        for basis in sources.iter().flat_map(|source| source.keys()).unique() {
            let extra = self.variables.iter().copied().chain(basis.iter().flat_map(Ref::variables)).collect_vec();
            let views = sources.iter().zip(&solve.probes).map(|(source, &probe)| {
                let variables = [&graph.formals(probe)[..], &shared, &extra].concat();
                graph.view(&source.get(basis).cloned().unwrap_or_default(), &variables, Vec::new())
            });
            let moved = LinearSolve { sources: views.collect(), ..(**solve).clone() };
            let coefficient = Ref::new(graph.solution(Rc::new(moved), part), &[own, batch, &extra].concat());
            parts.push(graph.combination(coefficient, basis));
        }
        graph.sum(parts)
    }
}

impl Graph {
    /// One part of the solution of a linear system.
    pub fn solution(&mut self, solve: Rc<LinearSolve>, part: usize) -> NodeId {
        let shape = self.tensor(solve.sources[part]).shape.clone();
        self.intern(Tensor { node: Node::Solve(solve, part), shape, symmetry: Vec::new() })
    }

    /// J·v: the derivative along [`Leaf::Direction`] of everything that `roots` read.
    pub fn linearisation(&mut self, roots: &[NodeId]) -> Derivative {
        let mut seeds = HashMap::new();
        for node in self.reachable_with(roots, Depends::STATE) {
            if let Node::Leaf(Leaf::State(state)) = *self.node(node) {
                let direction =
                    self.intern(Tensor { node: Node::Leaf(Leaf::Direction(state)), ..self.tensor(node).clone() });
                seeds.insert(node, self.whole(direction).into());
            }
        }
        Derivative { is_final: true, ..Derivative::new(seeds, Vec::new()) }
    }
}

/// The derivative of `value`, which is `function` of `arguments`, given theirs as `inner`.
fn chain_rule(graph: &mut Graph, function: Function, value: Poly, arguments: &[Poly], inner: &[Poly]) -> Poly {
    let half = Rational::new(1.into(), 2.into());
    let x = &arguments[0];
    let one_plus = |graph: &mut Graph, sign: i64, base: &Poly| {
        let square = graph.power(base, 2).scaled(&integer(sign));
        graph.sum([Poly::integer(1), square])
    };
    let slopes = match function {
        Function::Less | Function::LessOrEqual | Function::Equal => return Poly::default(),
        Function::Select => return graph.gated(x, &inner[1], &inner[2]),
        Function::Min | Function::Max => {
            let less = graph.function(Function::Less, arguments);
            let first = usize::from(function == Function::Max);
            return graph.gated(&less, &inner[first], &inner[1 - first]);
        }
        Function::Abs => {
            let negative = graph.function(Function::Less, &[x.clone(), Poly::default()]);
            return graph.gated(&negative, &inner[0].clone().negated(), &inner[0]);
        }
        Function::Sqrt => vec![graph.power(&value, -1).scaled(&half)],
        Function::InverseSqrt => vec![graph.power(&value, 3).scaled(&-half)],
        Function::Exp => vec![value],
        Function::Ln => vec![graph.power(x, -1)],
        Function::Sin => vec![graph.function(Function::Cos, arguments)],
        Function::Cos => vec![graph.function(Function::Sin, arguments).negated()],
        Function::Tanh => vec![one_plus(graph, -1, &value)],
        Function::Asin | Function::Acos => {
            let radicand = one_plus(graph, -1, x);
            let slope = graph.function(Function::InverseSqrt, &[radicand]);
            vec![if function == Function::Asin { slope } else { slope.negated() }]
        }
        Function::Atan => {
            let denominator = one_plus(graph, 1, x);
            vec![graph.power(&denominator, -1)]
        }
        Function::Erf => {
            let (exponent, pi) = (graph.power(x, 2).negated(), graph.scalar(Leaf::Pi));
            let factors = [graph.function(Function::Exp, &[exponent]), graph.function(Function::InverseSqrt, &[pi])];
            vec![graph.product(factors).scaled(&integer(2))]
        }
        Function::Rectified(product) => {
            let slope = |pair: (usize, usize)| {
                let lowered = graph.function(Function::Rectified(product.lowered(pair)), arguments);
                if pair.0 == pair.1 { lowered.scaled(&half) } else { lowered }
            };
            product.pairs().map(slope).collect()
        }
        Function::Divide => {
            let reciprocal = graph.power(&arguments[1], -1);
            vec![reciprocal.clone(), graph.multiply(&value, &reciprocal).negated()]
        }
        Function::Power => {
            let lower = graph.sum([arguments[1].clone(), Poly::integer(-1)]);
            let lower = graph.function(Function::Power, &[x.clone(), lower]);
            // At x = 0 the power is zero for every positive exponent, and its logarithm is −∞.
            let size = graph.function(Function::Abs, std::slice::from_ref(&value));
            let is_nonzero = graph.function(Function::Less, &[Poly::default(), size]);
            let logarithm = graph.function(Function::Ln, &arguments[..1]);
            let logarithm = graph.select(&is_nonzero, &logarithm, &Poly::default());
            vec![graph.multiply(&arguments[1], &lower), graph.multiply(&value, &logarithm)]
        }
    };
    let parts = slopes.iter().zip(inner).map(|(slope, inner)| graph.multiply(slope, inner)).collect_vec();
    graph.sum(parts)
}
