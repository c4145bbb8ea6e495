//! An activation at an argument. A polynomial is multiplied out, and any other waits for its average.

use super::{Lowered, Lowering};
use crate::{
    language::{
        Diagnostic, Span,
        tree::{Expr, Form, Shape, Symbol},
    },
    limits,
    rational::integer,
    stack::deep,
    tensor::{Depends, Node, Operation, Poly, Ref, Term},
};

/// The coefficient of each power, from the constant up.
type Coefficients = Vec<Poly>;

impl Lowering<'_> {
    pub(crate) fn activation(&mut self, activation: usize, order: usize, argument: Poly, span: Span) -> Lowered<Poly> {
        let shape = &self.model.activations[activation].shape;
        let is_random = self.graph.poly_depends(&argument).contains(Depends::RANDOM);
        match shape {
            Shape::Polynomial { .. } => {
                self.polynomial(activation, &self.model.activations[activation].value, order, &argument, span)
            }
            Shape::Unit(0) if !is_random => Ok(self.erf_of_number(order, &argument)),
            Shape::Unit(1) if !is_random => self.relu_of_number(order, argument, span),
            _ => {
                let argument = self.graph.seal(&argument);
                if let Err(error) = self.field_terms(&argument, span) {
                    self.not_fields.entry(argument.node).or_insert(error);
                }
                // Activations of one shape are one function, whatever their names.
                let first = (0..activation).find(|&first| {
                    matches!((&self.model.activations[first].shape, shape), (Shape::Unit(a), Shape::Unit(b)) if a == b)
                });
                let operation = Operation::Activation { activation: first.unwrap_or(activation), order };
                Ok(self.graph.operation(operation, vec![argument]).into())
            }
        }
    }

    /// The activation, the order of its derivative and its field.
    pub(crate) fn as_activation(&self, tensor: &Ref) -> Option<(usize, usize, Ref)> {
        match self.graph.node(tensor.node) {
            &Node::Apply(Operation::Activation { activation, order }, ref field) => {
                Some((activation, order, field[0].at(&tensor.args)))
            }
            _ => None,
        }
    }

    /// Those of a product, each as often as its power says.
    pub(crate) fn activations_in(&self, term: &Term) -> Vec<(usize, usize, Ref)> {
        let repeated =
            term.factors.iter().flat_map(|factor| std::iter::repeat_n(&factor.tensor, factor.power as usize));
        repeated.filter_map(|tensor| self.as_activation(tensor)).collect()
    }

    fn polynomial(
        &mut self,
        activation: usize,
        value: &Expr,
        order: usize,
        argument: &Poly,
        span: Span,
    ) -> Lowered<Poly> {
        let symbol = Symbol::Activation(activation);
        if !self.open.insert(symbol) {
            let head = self.model.head(symbol);
            let error = Diagnostic::new(span, format!("`{}` is defined in terms of itself", head.name));
            return Err(error.related(head.span, "defined here"));
        }
        let coefficients = self.coefficients(value);
        self.open.remove(&symbol);
        let coefficients = coefficients?;
        self.degree = self.degree.max(coefficients.len().saturating_sub(1));
        let mut total = Poly::default();
        for (power, coefficient) in coefficients.into_iter().enumerate().skip(order).rev() {
            let falling = (power - order + 1..=power).map(|factor| integer(factor as i64)).product();
            let raised = self.graph.multiply(&total, argument);
            total = self.graph.sum([raised, coefficient.scaled(&falling)]);
        }
        Ok(total)
    }

    /// The checker has seen that this is a polynomial.
    fn coefficients(&mut self, expr: &Expr) -> Lowered<Coefficients> {
        let mut total = Vec::new();
        match &expr.form {
            _ if expr.parts().all(|part| part.form != Form::Argument) => total.push(self.expression(expr)?),
            Form::Sum(terms) => {
                for (subtract, term) in terms {
                    let own = deep(|| self.coefficients(term))?;
                    self.add_shifted(&mut total, &own, 0, &Poly::integer(if *subtract { -1 } else { 1 }));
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

    fn add_shifted(&mut self, total: &mut Coefficients, added: &[Poly], shift: usize, factor: &Poly) {
        total.resize(total.len().max(shift + added.len()), Poly::default());
        for (total, added) in total[shift..].iter_mut().zip(added) {
            let term = self.graph.multiply(factor, added);
            *total = self.graph.sum([std::mem::take(total), term]);
        }
    }

    fn convolved(&mut self, left: &[Poly], right: &[Poly], span: Span) -> Lowered<Coefficients> {
        if left.len() + right.len() - 2 > limits::DEGREE as usize {
            return Err(Diagnostic::new(span, format!("an activation is limited to degree {}", limits::DEGREE)));
        }
        let mut total = Vec::new();
        left.iter().enumerate().for_each(|(power, factor)| self.add_shifted(&mut total, right, power, factor));
        Ok(total)
    }
}
