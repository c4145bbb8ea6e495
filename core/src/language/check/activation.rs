//! What an `activation` may be.

use super::{Checked, Checker, Scope};
use crate::{
    language::{
        Diagnostic,
        syntax::ast,
        tree::{Expr, Form, Kind, Shape},
    },
    rational::Rational,
};

impl Checker<'_> {
    pub(super) fn activation_shape(&mut self, argument: Option<&ast::Name>, value: &ast::Expr) -> Checked<Shape> {
        let choices = "an activation is `erf`, `relu`, `linear`, `square`, or a polynomial as in `h(u) = u^3 - 3*u`";
        if let Some(argument) = argument {
            let scope = &mut Scope { argument: Some(argument.text.clone()), ..Scope::default() };
            let polynomial = self.fixed_scalar(value, scope, "an activation")?;
            self.require(is_polynomial(&polynomial), || {
                Diagnostic::new(value.span, format!("this is not a polynomial in `{}`", argument.text)).help(choices)
            })?;
            return Ok(Shape::Polynomial { argument: Some(argument.text.clone()), value: polynomial });
        }
        let scalar = |form| Box::new(Expr { form, kind: Kind::Scalar, random: false, span: value.span });
        let power = |exponent: i32| {
            let exponent = Form::Number(Rational::from_integer(exponent.into()));
            Shape::Polynomial { argument: None, value: *scalar(Form::Power(scalar(Form::Argument), scalar(exponent))) }
        };
        match value.as_name().map(|name| name.text.as_str()) {
            Some("erf") => Ok(Shape::Erf),
            Some("relu") => Ok(Shape::Relu),
            Some("linear") => Ok(power(1)),
            Some("square") => Ok(power(2)),
            _ => {
                let message = format!("there is no activation `{}`", self.model.text(value.span));
                let is_function = ["sign", "step"].contains(&self.model.text(value.span));
                let help = if is_function {
                    "`sign(x)` and `step(x)` are functions, and need no declaration"
                } else {
                    choices
                };
                self.fail(Diagnostic::new(value.span, message).help(help))
            }
        }
    }
}

fn is_polynomial(expr: &Expr) -> bool {
    let is_coefficient = |expr: &Expr| expr.evaluate(&|_| Some(1.0)).is_some();
    match &expr.form {
        Form::Argument => true,
        _ if is_coefficient(expr) => true,
        Form::Sum(terms) => terms.iter().all(|(_, term)| is_polynomial(term)),
        Form::Product(factors) => factors
            .iter()
            .all(|(divides, factor)| if *divides { is_coefficient(factor) } else { is_polynomial(factor) }),
        Form::Power(base, exponent) => {
            is_polynomial(base) && exponent.constant().is_some_and(|power| power >= 0.0 && power.fract() == 0.0)
        }
        _ => false,
    }
}
