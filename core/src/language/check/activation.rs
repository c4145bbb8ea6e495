//! What an `activation` may be.

use super::{Checked, Checker, Scope};
use crate::{
    language::{
        Diagnostic,
        syntax::ast,
        tree::{Expr, Form, Shape},
    },
    rational::integer,
};

impl Checker<'_> {
    /// What an activation is, and its value.
    pub(super) fn activation(&mut self, argument: Option<&ast::Name>, value: &ast::Expr) -> Checked<(Shape, Expr)> {
        let names: String = self.model.units.iter().map(|unit| format!("`{}`, ", unit.name)).collect();
        let choices = &format!("an activation is {names}`linear`, `square`, or a polynomial as in `h(u) = u^3 - 3*u`");
        if let Some(argument) = argument {
            let scope = &mut Scope { argument: Some(argument.text.clone()), ..Scope::default() };
            let polynomial = self.fixed_scalar(value, scope, "an activation")?;
            self.require(is_polynomial(&polynomial), || {
                Diagnostic::new(value.span, format!("this is not a polynomial in `{}`", argument.text)).help(choices)
            })?;
            return Ok((Shape::Polynomial { argument: Some(argument.text.clone()) }, polynomial));
        }
        let scalar = |form| Expr::scalar(form, value.span);
        let power = |exponent| {
            let [base, exponent] = [Form::Argument, Form::Number(integer(exponent))].map(|form| scalar(form).into());
            (Shape::Polynomial { argument: None }, scalar(Form::Power(base, exponent)))
        };
        match value.as_name().map(|name| name.text.as_str()) {
            Some(name) if let Some(unit) = self.model.units.iter().position(|unit| unit.name == name) => {
                Ok((Shape::Unit(unit), (self.model.units[unit].definition)(scalar(Form::Argument))))
            }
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
