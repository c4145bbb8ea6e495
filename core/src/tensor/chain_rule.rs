//! The derivative of each function.

use itertools::Itertools;
use macrodyn_program::{
    Function,
    derivative_table::{self, Base},
};

use super::{ForwardMode, Graph, Leaf, Node, NodeId, Operation, Poly, Ref, TooLarge, regularity::Marks};
use crate::rational::{Rational, exact, integer};

impl ForwardMode {
    /// The derivative of `node`, which is `function` of `tensors`.
    pub(super) fn chain_rule(
        &self,
        graph: &mut Graph,
        node: NodeId,
        function: Function,
        tensors: &[Ref],
    ) -> Result<Poly, TooLarge> {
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
            Function::NotNegative => return Ok(inner[0].clone()),
            Function::Times => vec![graph.times(&inner[0], &arguments[1])?, graph.times(x, &inner[1])?],
            Function::Ln if overflows(0) => return Ok(self.relative_derivative(graph, &tensors[0], x)?.0),
            Function::Ln1p if overflows(0) => {
                let terms = [Poly::integer(1), graph.expand(&tensors[0])];
                let divisor = graph.sum(terms);
                return Ok(self.relative_derivative(graph, &tensors[0], &divisor)?.0);
            }
            Function::Divide if overflows(1) => {
                let reciprocal = graph.power(&arguments[1], -1)?;
                let by_divisor = self.times_relative_derivative(graph, &value, &tensors[1])?.negated();
                vec![graph.multiply(&reciprocal, &inner[0])?, by_divisor]
            }
            // An even function of a root is a smooth function of the radicand.
            Function::Cos if let Some(radicand) = graph.arguments_of(Function::Sqrt, &tensors[0]) => {
                let (ratio, moved) = (graph.sine_over_angle(x, 1), self.of_tensor(graph, &radicand[0]));
                vec![graph.multiply(&ratio, &moved)?.scaled(&-half())]
            }
            Function::Sqrt | Function::Power => {
                let derivatives = partial_derivatives(graph, function, &value, &arguments)?;
                let exponent = arguments.get(1).cloned().unwrap_or_else(|| Poly::number(half()));
                let moved = self.by_branches(graph, &tensors[0])?.unwrap_or_else(|| inner[0].clone());
                let by_base = if overflows(0) && self.regularities.of(tensors[0].node).zero_order.is_infinite() {
                    let scaled = graph.multiply(&exponent, &value)?;
                    self.times_relative_derivative(graph, &scaled, &tensors[0])?
                } else {
                    self.chained(graph, function, &derivatives[0], &tensors[0], &moved)?
                };
                let by_exponent =
                    derivatives.get(1).map(|derivative| graph.multiply(derivative, &inner[1])).transpose()?;
                by_exponent.into_iter().chain([self.flat_at_zero(graph, &tensors[0], &exponent, by_base)?]).collect()
            }
            _ => {
                let derivatives = partial_derivatives(graph, function, &value, &arguments)?;
                let part = |at: usize| self.chained(graph, function, &derivatives[at], &tensors[at], &inner[at]);
                (0..derivatives.len()).map(part).try_collect()?
            }
        };
        Ok(graph.sum(parts))
    }

    /// A function's derivative times that of its argument.
    pub(super) fn chained(
        &self,
        graph: &mut Graph,
        function: Function,
        derivative: &Poly,
        of: &Ref,
        inner: &Poly,
    ) -> Result<Poly, TooLarge> {
        Ok(if self.regularities.of(of.node).is_outrun_by(function) {
            graph.times(derivative, inner)?
        } else {
            graph.multiply(derivative, inner)?
        })
    }

    /// The derivative of a selection with its gates in sight, so that a constant branch takes no infinite derivative.
    fn by_branches(&self, graph: &mut Graph, tensor: &Ref) -> Result<Option<Poly>, TooLarge> {
        use Function::{Max, Min, Select};
        let Node::Apply(Operation::Function(function @ (Max | Min | Select)), parts) = graph.node(tensor.node).clone()
        else {
            return Ok(None);
        };
        let derivative = self.chain_rule(graph, tensor.node, function, &parts)?;
        Ok(Some(graph.rename(&derivative, super::Index::binding(&tensor.args))))
    }
}

fn half() -> Rational {
    Rational::new(1.into(), 2.into())
}

/// The derivatives of `value`, which is a smooth `function` of `arguments`, by each of them.
fn partial_derivatives(
    graph: &mut Graph,
    function: Function,
    value: &Poly,
    arguments: &[Poly],
) -> Result<Vec<Poly>, TooLarge> {
    let x = &arguments[0];
    Ok(match function {
        Function::LogAddExp => {
            let share = |own: usize| {
                let gap = graph.sum([arguments[1 - own].clone(), arguments[own].clone().negated()]);
                let ratio = graph.function(Function::Exp, &[gap]);
                let divisor = graph.sum([Poly::integer(1), ratio]);
                graph.power(&divisor, -1)
            };
            (0..2).map(share).try_collect()?
        }
        Function::Rectified(product) => {
            let derivative = |pair: (usize, usize)| {
                let lowered = graph.function(Function::Rectified(product.lowered(pair)), arguments);
                if pair.0 == pair.1 { lowered.scaled(&half()) } else { lowered }
            };
            product.pairs().map(derivative).collect()
        }
        Function::Tetrachoric => of_tetrachoric(graph, arguments)?,
        Function::Divide => {
            let reciprocal = graph.power(&arguments[1], -1)?;
            vec![reciprocal.clone(), graph.multiply(value, &reciprocal)?.negated()]
        }
        // At x = 0, x⁰ is 1 and so has no derivative, and for a positive exponent the power outweighs the logarithm.
        Function::Power => {
            let lower = graph.sum([arguments[1].clone(), Poly::integer(-1)]);
            let lower = graph.function(Function::Power, &[x.clone(), lower]);
            let logarithm = graph.function(Function::Ln, &arguments[..1]);
            vec![graph.times(&arguments[1], &lower)?, graph.times(value, &logarithm)?]
        }
        _ => {
            let monomial = derivative_table::derivative(function).expect("the others go by their branches");
            let factors: Vec<_> =
                monomial.factors.iter().map(|&(base, power)| power_of(graph, base, power, x)).try_collect()?;
            vec![graph.product(factors)?.scaled(&exact(monomial.coefficient))]
        }
    })
}

fn power_of(graph: &mut Graph, base: Base, power: f64, x: &Poly) -> Result<Poly, TooLarge> {
    let base = match base {
        Base::Argument => x.clone(),
        Base::Of(function) => graph.function(function, std::slice::from_ref(x)),
        Base::OnePlus { sign, degree } => {
            let term = graph.power(x, degree)?.scaled(&integer(sign));
            graph.sum([Poly::integer(1), term])
        }
        Base::Gaussian => {
            let exponent = graph.power(x, 2)?.negated();
            graph.function(Function::Exp, &[exponent])
        }
        Base::Pi => graph.scalar(Leaf::Pi),
    };
    if power.fract() == 0.0 {
        graph.power(&base, power as i32)
    } else {
        Ok(graph.function(Function::InverseSqrt, &[base]))
    }
}

/// With s = (k − ρh) / √(1 − ρ²), the derivative by h is φ(h) (Φ(s) − Φ(k)), and that by ρ is the density φ(h) φ(s) / √(1 − ρ²).
fn of_tetrachoric(graph: &mut Graph, arguments: &[Poly]) -> Result<Vec<Poly>, TooLarge> {
    let norm = power_of(graph, Base::OnePlus { sign: -1, degree: 2 }, -0.5, &arguments[2])?;
    let tau = graph.scalar(Leaf::Pi).scaled(&integer(2));
    let [root_half, height] = [Poly::integer(2), tau].map(|own| graph.function(Function::InverseSqrt, &[own]));
    let (mut derivatives, mut densities) = (Vec::new(), Vec::new());
    for [own, other] in [[0, 1], [1, 0]].map(|places| places.map(|place| &arguments[place])) {
        let terms = [other.clone(), graph.multiply(&arguments[2], own)?.negated()];
        let gap = graph.sum(terms);
        let given = graph.multiply(&gap, &norm)?;
        densities.clear();
        for point in [own, &given] {
            let exponent = graph.power(point, 2)?.scaled(&-half());
            let gaussian = graph.function(Function::Exp, &[exponent]);
            densities.push(graph.multiply(&height, &gaussian)?);
        }
        let scaled = [graph.multiply(&given, &root_half)?, graph.multiply(other, &root_half)?];
        let [upper, lower] = scaled.map(|own| graph.function(Function::Erf, &[own]));
        let difference = graph.sum([upper, lower.negated()]).scaled(&half());
        derivatives.push(graph.multiply(&densities[0], &difference)?);
    }
    derivatives.push(graph.product(densities.into_iter().chain([norm]))?);
    Ok(derivatives)
}
