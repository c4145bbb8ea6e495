//! The unit max(u, 0), and the closing rule for products with one in them.
//!
//! The derivative of order n is h_{1−n}, so the product is one [`Rectified`] of its fields' covariances. An erf unit
//! joins in as a step with noise: erf(u/√2) = ⟨2 θ(u + z) − 1⟩ over a standard Gaussian z of its own.

use itertools::Itertools;
use macrodyn_program::{Function, Rectified};

use super::{ERF, Product, RELU, Signs, Unit};
use crate::{
    average::Averaging,
    fault::Fallible,
    language::{
        Diagnostic, Span,
        tree::{Expr, Form, UnitKind},
    },
    rational::{Rational, integer},
    tensor::{Graph, Poly, Ref},
};

/// One h_p of a field.
#[derive(Clone)]
struct RectifiedPower {
    field: Ref,
    power: i32,
    is_noisy: bool,
}

pub struct Relu;

impl Unit for Relu {
    fn kind(&self) -> UnitKind {
        let definition = |argument: Expr| {
            let span = argument.span;
            let zero = Expr::scalar(Form::Number(integer(0)), span);
            Expr::scalar(Form::Function(Function::Max, vec![argument, zero]), span)
        };
        UnitKind { name: "relu", has_kink: true, definition }
    }

    /// With θ(0) = 0.
    fn at(&self, graph: &mut Graph, order: usize, argument: &Poly, span: Span) -> Fallible<Poly> {
        match order {
            0 => Ok(graph.function(Function::Max, &[argument.clone(), Poly::default()])),
            1 => Ok(graph.function(Function::Less, &[Poly::default(), argument.clone()])),
            _ => {
                let error = Diagnostic::new(span, "this needs the second derivative of `relu` at a single value");
                Err(error.help("that is Dirac's δ, which has a value only inside an `avg`").into())
            }
        }
    }

    fn signs(&self, [positive, _]: Signs) -> Option<Signs> {
        Some([positive, Poly::default()])
    }

    fn closes(&self, unit: usize) -> bool {
        [RELU, ERF].contains(&unit)
    }

    fn average(
        &self,
        averaging: &mut Averaging,
        Product { node, factors, is_centred }: &Product,
    ) -> Fallible<Option<Poly>> {
        if !is_centred {
            return Ok(None);
        }
        let (steps, smooth): (Vec<_>, Vec<_>) = factors.iter().partition(|own| own.unit == RELU);
        let (mut units, mut coefficient) = (Vec::new(), integer(1));
        for field in steps.iter().map(|own| &own.argument).unique() {
            let powers =
                steps.iter().filter(|own| own.argument == *field).map(|own| 1 - own.order as i32).collect_vec();
            let [above, below] = Rectified::merging(&powers).map(|part| Rational::from_float(part).unwrap_or_default());
            coefficient *= above / below;
            units.push(RectifiedPower { field: field.clone(), power: powers.iter().sum(), is_noisy: false });
        }
        let noisy = smooth.into_iter().map(|own| RectifiedPower {
            field: own.argument.clone(),
            power: -(own.order as i32),
            is_noisy: true,
        });
        let (plain, derived): (Vec<_>, Vec<_>) = noisy.partition(|unit| unit.power == 0);
        units.extend(derived);

        if units.len() + plain.len() > 4 {
            return Ok(None);
        }
        let mut parts = Vec::new();
        for kept in plain.iter().cloned().powerset() {
            let sign = integer(if (plain.len() - kept.len()) % 2 == 0 { 1 } else { -1 });
            let units = [units.clone(), kept].concat();
            let Some(function) = Rectified::new(&units.iter().map(|unit| unit.power).collect_vec()) else {
                return Ok(None);
            };
            let twos = integer(1 << units.iter().filter(|unit| unit.is_noisy).count());
            parts.push(rectified(averaging, function, &units)?.scaled(&(sign * twos)));
        }
        let total = averaging.graph.sum(parts);
        let total = averaging.intern_average(*node, &total);
        Ok(Some(averaging.graph.multiply(&Poly::number(coefficient), &total)?))
    }
}

fn rectified(averaging: &mut Averaging, function: Rectified, units: &[RectifiedPower]) -> Fallible<Poly> {
    let covariance = |(row, column): (usize, usize)| {
        let covariance = averaging.ensemble.covariance(averaging.graph, &units[row].field, &units[column].field)?;
        Ok(averaging.graph.sum([covariance, Poly::integer((row == column && units[row].is_noisy).into())]))
    };
    let covariances = function.pairs().map(covariance).collect::<Fallible<Vec<_>>>()?;
    Ok(averaging.graph.function(Function::Rectified(function), &covariances))
}
