//! What an `activation` may be.

use itertools::Itertools;

use super::{Checked, Checker, Scope};
use crate::{
    language::{
        Diagnostic, Source, Span,
        syntax::{
            self,
            ast::{self, Body, Statement},
        },
        tree::{Expr, Form, Shape},
    },
    stack::deep,
};

/// The activations that have names, beside the kinds of unit. Nothing but the checker knows them by those.
const NAMED: [(&str, &str); 10] = [
    ("linear", "u^1"),
    ("square", "u^2"),
    ("tanh", "tanh(u)"),
    ("sigmoid", "1 / (1 + exp(-u))"),
    ("gelu", "u * erfc(-u / sqrt(2)) / 2"),
    ("softplus", "ln(1 + exp(u))"),
    ("silu", "u / (1 + exp(-u))"),
    ("elu", "if(u > 0, u, expm1(u))"),
    ("leaky_relu", "max(u, 0.01 * u)"),
    ("sign", "sign(u)"),
];

/// Those that a model may call without declaring them.
pub(super) const CALLABLE: [&str; 7] = ["relu", "sigmoid", "gelu", "softplus", "silu", "elu", "leaky_relu"];

/// A declaration of each named activation that some expressions call, and that the model has no other meaning for.
pub(super) fn implied<'e>(statements: &'e [Statement], others: impl Iterator<Item = &'e ast::Expr>) -> Vec<Statement> {
    let calls = statements.iter().flat_map(|own| own.body.expressions()).chain(others).flat_map(ast::Expr::calls);
    let is_free = |name: &&ast::Name| {
        CALLABLE.contains(&&*name.text) && statements.iter().all(|own| own.head.name.text != name.text)
    };
    let declaration = |name: &ast::Name| Statement {
        head: ast::Head::new(name.clone(), Vec::new()),
        body: Body::Activation {
            argument: None,
            value: ast::Expr { form: ast::Form::Name(name.clone(), Vec::new()), span: name.span },
        },
        overrides: false,
    };
    calls.unique_by(|name| &name.text).filter(is_free).map(declaration).collect()
}

fn place(expr: &mut Expr, span: Span) {
    expr.span = span;
    expr.children_mut().into_iter().for_each(|child| deep(|| place(child, span)));
}

impl Checker<'_> {
    /// What an activation is, and its value.
    pub(super) fn activation(&mut self, argument: Option<&ast::Name>, value: &ast::Expr) -> Checked<(Shape, Expr)> {
        let scope = |argument: &str| Scope { argument: Some(argument.to_owned()), ..Scope::default() };
        if let Some(argument) = argument {
            let function = self.fixed_scalar(value, &mut scope(&argument.text), "an activation")?;
            return Ok((Shape::Written { argument: Some(argument.text.clone()) }, function));
        }
        let name = value.as_name().map_or("", |name| name.text.as_str());
        if let Some(unit) = self.model.units.iter().position(|unit| unit.name == name) {
            return Ok((
                Shape::Unit(unit),
                (self.model.units[unit].definition)(Expr::scalar(Form::Argument, value.span)),
            ));
        }
        let Some((_, text)) = NAMED.iter().find(|own| own.0 == name) else {
            let names = self.model.units.iter().map(|unit| unit.name).chain(NAMED.map(|own| own.0)).collect_vec();
            let choices =
                format!("an activation is `{}`, or any function, as in `g(u) = u^3 - 3*u`", names.join("`, `"));
            let error =
                Diagnostic::new(value.span, format!("there is no activation `{}`", self.model.text(value.span)));
            return self.fail(error.help(choices).suggest(name, names));
        };
        // By a checker of its own, so that no name of the model's gets in the way.
        let written =
            syntax::parse_expression(&[Source::new(name, text)], 0, &mut Vec::new()).expect("it is an expression");
        let mut function = Checker::default().expression(&written, &mut scope("u"))?;
        place(&mut function, value.span);
        Ok((Shape::Written { argument: None }, function))
    }
}
