//! An activation at an argument. A polynomial is multiplied out, and any other waits for its average.

use super::Lowering;
use crate::{
    average::units::UNITS,
    ensemble::Ensemble,
    fault::Fallible,
    language::{
        Diagnostic, Span,
        tree::{Activation, Expr, Form, Shape, Symbol},
    },
    limits,
    rational::integer,
    stack::deep,
    tensor::{Depends, Poly, TooLarge},
};

/// The coefficient of each power, from the constant up.
type Coefficients = Vec<Poly>;

impl Lowering<'_> {
    pub(super) fn activation(&mut self, activation: usize, order: usize, argument: Poly, span: Span) -> Fallible<Poly> {
        let Activation { shape, value, .. } = &self.model.activations[activation];
        let &Shape::Unit(unit) = shape else { return self.polynomial(activation, value, order, &argument, span) };
        if !self.graph.poly_depends(&argument).contains(Depends::RANDOM) {
            return UNITS[unit].at(&mut self.graph, order, &argument, span);
        }
        let argument = self.graph.intern(&argument);
        if let Err(fault) = Ensemble::new(self.model, span).field_terms(&mut self.graph, &argument) {
            self.averages.not_fields.entry(argument.node).or_insert(fault);
        }
        Ok(self.graph.unit(unit, order, argument).into())
    }

    fn polynomial(
        &mut self,
        activation: usize,
        value: &Expr,
        order: usize,
        argument: &Poly,
        span: Span,
    ) -> Fallible<Poly> {
        let symbol = Symbol::Activation(activation);
        if !self.open.insert(symbol) {
            let head = self.model.head(symbol);
            let error = Diagnostic::new(span, format!("`{}` is defined in terms of itself", head.name));
            return Err(error.related(head.span, "defined here").into());
        }
        let coefficients = self.coefficients(value);
        self.open.remove(&symbol);
        let coefficients = coefficients?;
        self.averages.degree = self.averages.degree.max(coefficients.len().saturating_sub(1));
        let mut total = Poly::default();
        for (power, coefficient) in coefficients.into_iter().enumerate().skip(order).rev() {
            let falling = (power - order + 1..=power).map(|factor| integer(factor as i64)).product();
            let raised = self.graph.multiply(&total, argument)?;
            total = self.graph.sum([raised, coefficient.scaled(&falling)]);
        }
        Ok(total)
    }

    /// The checker has seen that this is a polynomial.
    fn coefficients(&mut self, expr: &Expr) -> Fallible<Coefficients> {
        let mut total = Vec::new();
        match &expr.form {
            _ if expr.parts().all(|part| part.form != Form::Argument) => total.push(self.expression(expr)?),
            Form::Sum(terms) => {
                for (subtract, term) in terms {
                    let own = deep(|| self.coefficients(term))?;
                    self.add_shifted(&mut total, &own, 0, &Poly::integer(if *subtract { -1 } else { 1 }))?;
                }
            }
            Form::Product(factors) => {
                total.push(Poly::integer(1));
                for (divides, factor) in factors {
                    let mut own = deep(|| self.coefficients(factor))?;
                    if *divides {
                        own[0] = self.reciprocal(&own[0], factor.span)?;
                    }
                    total = self.convolved(&total, &own, expr.span)?;
                }
            }
            Form::Power(base, exponent) => {
                let base = deep(|| self.coefficients(base))?;
                total.push(Poly::integer(1));
                for _ in 0..exponent.constant().unwrap_or_default().min(f64::from(limits::DEGREE + 1)) as usize {
                    total = self.convolved(&total, &base, expr.span)?;
                }
            }
            _ => total.extend([0, 1].map(Poly::integer)),
        }
        Ok(total)
    }

    fn add_shifted(
        &mut self,
        total: &mut Coefficients,
        added: &[Poly],
        shift: usize,
        factor: &Poly,
    ) -> Result<(), TooLarge> {
        total.resize(total.len().max(shift + added.len()), Poly::default());
        for (total, added) in total[shift..].iter_mut().zip(added) {
            let term = self.graph.multiply(factor, added)?;
            *total = self.graph.sum([std::mem::take(total), term]);
        }
        Ok(())
    }

    fn convolved(&mut self, left: &[Poly], right: &[Poly], span: Span) -> Fallible<Coefficients> {
        if left.len() + right.len() - 2 > limits::DEGREE as usize {
            return Err(Diagnostic::new(span, format!("an activation is limited to degree {}", limits::DEGREE)).into());
        }
        let mut total = Vec::new();
        left.iter().enumerate().try_for_each(|(power, factor)| self.add_shifted(&mut total, right, power, factor))?;
        Ok(total)
    }
}
