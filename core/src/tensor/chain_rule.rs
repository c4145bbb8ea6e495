//! The derivative of each function.

use itertools::Itertools;
use macrodyn_program::Function;

use super::{Derivative, Graph, Leaf, Node, NodeId, Operation, Poly, Ref, regularity::Marks};
use crate::rational::{Rational, integer};

impl Derivative {
    /// The derivative of `node`, which is `function` of `tensors`.
    pub(super) fn chain_rule(&self, graph: &mut Graph, node: NodeId, function: Function, tensors: &[Ref]) -> Poly {
        let inner = tensors.iter().map(|tensor| self.of_tensor(graph, tensor)).collect_vec();
        let arguments = tensors.iter().map(|tensor| graph.poly(Poly::from(tensor.clone()).terms)).collect_vec();
        let (value, x) = (Poly::from(graph.whole(node)), &arguments[0]);
        let overflows = |position: usize| self.regularities.of(tensors[position].node).marks.contains(Marks::OVERFLOWS);
        let parts = match function {
            Function::Less | Function::LessOrEqual | Function::Equal => Vec::new(),
            Function::Select => return graph.gated(x, &inner[1], &inner[2]),
            Function::Min | Function::Max => {
                let less = graph.function(Function::Less, &arguments);
                let first = usize::from(function == Function::Max);
                return graph.gated(&less, &inner[first], &inner[1 - first]);
            }
            Function::Abs => {
                let negative = graph.function(Function::Less, &[x.clone(), Poly::default()]);
                return graph.gated(&negative, &inner[0].clone().negated(), &inner[0]);
            }
            Function::NotNegative => return inner[0].clone(),
            Function::Times => vec![graph.times(&inner[0], &arguments[1]), graph.times(x, &inner[1])],
            Function::Ln if overflows(0) => return self.relative_slope(graph, &tensors[0], x).0,
            Function::Ln1p if overflows(0) => {
                let terms = [Poly::integer(1), graph.expand(&tensors[0])];
                let divisor = graph.sum(terms);
                return self.relative_slope(graph, &tensors[0], &divisor).0;
            }
            Function::Divide if overflows(1) => {
                let reciprocal = graph.power(&arguments[1], -1);
                let by_divisor = self.times_relative_slope(graph, &value, &tensors[1]).negated();
                vec![graph.multiply(&reciprocal, &inner[0]), by_divisor]
            }
            // An even function of a root is a smooth function of the radicand.
            Function::Cos if let Some(radicand) = graph.arguments_of(Function::Sqrt, &tensors[0]) => {
                let (ratio, moved) = (graph.sine_over_angle(x, 1), self.of_tensor(graph, &radicand[0]));
                vec![graph.multiply(&ratio, &moved).scaled(&-half())]
            }
            Function::Sqrt | Function::Power => {
                let slopes = partial_slopes(graph, function, &value, &arguments);
                let exponent = arguments.get(1).cloned().unwrap_or_else(|| Poly::number(half()));
                let moved = self.by_branches(graph, &tensors[0]).unwrap_or_else(|| inner[0].clone());
                let by_base = if overflows(0) && self.regularities.of(tensors[0].node).zero_order.is_infinite() {
                    let scaled = graph.multiply(&exponent, &value);
                    self.times_relative_slope(graph, &scaled, &tensors[0])
                } else {
                    self.chained(graph, function, &slopes[0], &tensors[0], &moved)
                };
                let by_exponent = slopes.get(1).map(|slope| graph.multiply(slope, &inner[1]));
                by_exponent.into_iter().chain([self.flat_at_zero(graph, &tensors[0], &exponent, by_base)]).collect()
            }
            _ => {
                let slopes = partial_slopes(graph, function, &value, &arguments);
                let part = |at: usize| self.chained(graph, function, &slopes[at], &tensors[at], &inner[at]);
                (0..slopes.len()).map(part).collect()
            }
        };
        graph.sum(parts)
    }

    /// A function's slope times that of its argument.
    pub(super) fn chained(&self, graph: &mut Graph, function: Function, slope: &Poly, of: &Ref, inner: &Poly) -> Poly {
        if self.regularities.of(of.node).is_outrun_by(function) {
            graph.times(slope, inner)
        } else {
            graph.multiply(slope, inner)
        }
    }

    /// The derivative of a selection with its gates in sight, so that a constant branch takes no infinite slope.
    fn by_branches(&self, graph: &mut Graph, tensor: &Ref) -> Option<Poly> {
        use Function::{Max, Min, Select};
        let Node::Apply(Operation::Function(function @ (Max | Min | Select)), parts) = graph.node(tensor.node).clone()
        else {
            return None;
        };
        let derivative = self.chain_rule(graph, tensor.node, function, &parts);
        Some(graph.rename(&derivative, super::Index::binding(&tensor.args)))
    }
}

fn half() -> Rational {
    Rational::new(1.into(), 2.into())
}

/// The derivatives of `value`, which is a smooth `function` of `arguments`, by each of them.
fn partial_slopes(graph: &mut Graph, function: Function, value: &Poly, arguments: &[Poly]) -> Vec<Poly> {
    let x = &arguments[0];
    let one_plus_square = |graph: &mut Graph, sign: i64| {
        let square = graph.power(x, 2).scaled(&integer(sign));
        graph.sum([Poly::integer(1), square])
    };
    let over_one_plus = |graph: &mut Graph, term: Poly| {
        let divisor = graph.sum([Poly::integer(1), term]);
        graph.power(&divisor, -1)
    };
    match function {
        Function::Sqrt => vec![graph.power(value, -1).scaled(&half())],
        Function::InverseSqrt => vec![graph.power(value, 3).scaled(&-half())],
        Function::Exp => vec![value.clone()],
        Function::Expm1 => vec![graph.function(Function::Exp, arguments)],
        Function::Ln => vec![graph.power(x, -1)],
        Function::Ln1p => vec![over_one_plus(graph, x.clone())],
        Function::LogAddExp => {
            let share = |own: usize| {
                let gap = graph.sum([arguments[1 - own].clone(), arguments[own].clone().negated()]);
                let ratio = graph.function(Function::Exp, &[gap]);
                over_one_plus(graph, ratio)
            };
            [0, 1].map(share).into()
        }
        Function::Sin => vec![graph.function(Function::Cos, arguments)],
        Function::Cos => vec![graph.function(Function::Sin, arguments).negated()],
        // Far out, 1 − tanh² has no digits.
        Function::Tanh => {
            let sech = graph.function(Function::Sech, arguments);
            vec![graph.power(&sech, 2)]
        }
        Function::Sech => {
            let tanh = graph.function(Function::Tanh, arguments);
            vec![graph.multiply(value, &tanh).negated()]
        }
        Function::Asin | Function::Acos => {
            let radicand = one_plus_square(graph, -1);
            let slope = graph.function(Function::InverseSqrt, &[radicand]);
            vec![if function == Function::Asin { slope } else { slope.negated() }]
        }
        Function::Atan => {
            let denominator = one_plus_square(graph, 1);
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
                if pair.0 == pair.1 { lowered.scaled(&half()) } else { lowered }
            };
            product.pairs().map(slope).collect()
        }
        Function::Divide => {
            let reciprocal = graph.power(&arguments[1], -1);
            vec![reciprocal.clone(), graph.multiply(value, &reciprocal).negated()]
        }
        // At x = 0, x⁰ is 1 and so has no slope, and for a positive exponent the power outweighs the logarithm.
        Function::Power => {
            let lower = graph.sum([arguments[1].clone(), Poly::integer(-1)]);
            let lower = graph.function(Function::Power, &[x.clone(), lower]);
            let logarithm = graph.function(Function::Ln, &arguments[..1]);
            vec![graph.times(&arguments[1], &lower), graph.times(value, &logarithm)]
        }
        Function::Less | Function::LessOrEqual | Function::Equal => unreachable!("a comparison has no slope"),
        Function::Select | Function::Min | Function::Max | Function::Abs | Function::NotNegative | Function::Times => {
            unreachable!("these go by their branches")
        }
    }
}
