//! What is minimised, the constraints, and the integrals over α that they may hold.

use macrodyn_program::{Constraint, Relation};

use super::{Checked, Checker, Scope, Typed};
use crate::language::{
    Diagnostic, Span,
    syntax::ast,
    tree::{Equation, Expr, Form, Head, Kind, Subscript, Symbol, Tensor},
};

impl Checker<'_> {
    /// It records its errors.
    pub(super) fn goal(&mut self, objective: Option<&ast::Expr>, constraints: &[(Relation, [ast::Expr; 2])]) {
        let refusal = ["only a fixed number can be minimised", "for example, `eps_g` or `-R_1_1`"];
        self.model.goal.objective = objective.and_then(|value| self.at_end(value, refusal).ok());
        for (relation, sides) in constraints {
            let refusal = ["a constraint compares fixed numbers", "for example, `integral(eta) <= 100`"];
            if let [Ok(left), Ok(right)] = sides.each_ref().map(|side| self.at_end(side, refusal)) {
                let text = self.model.sources[left.span.source].text.trim().to_owned();
                self.model.goal.constraints.push((Constraint { text, relation: *relation }, [left, right]));
            }
        }
    }

    fn at_end(&mut self, value: &ast::Expr, [message, help]: [&str; 2]) -> Checked<Expr> {
        let mut scope = Scope { may_name_columns: true, may_accumulate: true, ..Scope::default() };
        let checked = self.expression(value, &mut scope)?;
        self.require(checked.kind == Kind::Scalar && !checked.random, || {
            Diagnostic::new(value.span, message).help(help)
        })?;
        Ok(checked)
    }

    /// `integral(f)` is a further state that starts at 0 and has the derivative f. So the steps, the events and the
    /// adjoint equations treat a running cost as they do the model.
    pub(super) fn accumulator(&mut self, term: &ast::Expr, span: Span, scope: &mut Scope) -> Checked<Typed> {
        self.require(scope.may_accumulate, || {
            Diagnostic::new(span, "an integral over `alpha` can stand only in what is minimised, or in a constraint")
                .help("elsewhere, give a `state` this derivative; over a spectrum, write `integral(u, expr)`")
        })?;
        let value = self.fixed_scalar(term, scope, "a running cost")?;
        let indices = value.free_indices();
        self.require(!indices.iter().any(|&own| self.model.is_place(own)), || {
            Diagnostic::new(span, "this integral over `alpha` depends on a place in the spectrum")
                .help("take the integral over the spectrum inside it")
        })?;
        let head = Head { name: self.model.text(span).to_owned(), span, indices };
        let subscripts = Subscript::all(&head.indices);
        let tensor = self.model.tensors.iter().position(|own| own.head.name == head.name).unwrap_or_else(|| {
            let derivative = Some(Equation { head: head.clone(), value });
            self.model.tensors.push(Tensor { derivative, ..Tensor::plain(head) });
            self.model.goal.accumulators += 1;
            self.model.tensors.len() - 1
        });
        Ok((Form::Symbol(Symbol::Tensor(tensor), subscripts), Kind::Scalar, false))
    }
}
