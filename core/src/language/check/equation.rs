//! The statements that say something about a declared name: `d`, `init`, `update`, `claim`.

use super::{Checked, Checker, Scope, all};
use crate::language::{
    Diagnostic,
    syntax::ast::{self, Body, Statement},
    tree::{Claim, Equation, Expr, Head, Kind, Symbol},
};

impl Checker<'_> {
    pub(super) fn equations(&mut self, statements: &[Statement]) {
        for statement in statements {
            // The error is recorded, and the other statements are still checked.
            let _ = match &statement.body {
                Body::Derivative(value) => self.derivative(&statement.head, value).map(|(tensor, line)| {
                    self.model.tensors[tensor].derivative = Some(line);
                }),
                Body::Addition(value) => self.derivative(&statement.head, value).map(|(tensor, line)| {
                    let own = &mut self.model.tensors[tensor].addition;
                    *own = own.take().into_iter().chain([line]).reduce(|sum, line| sum.plus(&line));
                }),
                Body::Event(event) => self.event(event),
                Body::Init(value) => self.init(&statement.head, value),
                Body::Update(step) => self.update(&statement.head, step),
                Body::Law { mean, covariance } => self.law(&statement.head, Some(mean), covariance),
                Body::NoiseVector(variance) => self.law(&statement.head, None, variance),
                Body::Claim(left, right) => self.claim(&statement.head, left, right),
                _ => Ok(()),
            };
        }
        for tensor in &mut self.model.tensors {
            tensor.derivative = tensor.derivative.take().map(|line| tensor.with_addition(line));
        }
    }

    pub(super) fn stop_condition(&mut self, condition: &ast::Expr) -> Checked<Expr> {
        let checked = self.expression(condition, &mut Scope { may_name_columns: true, ..Scope::default() })?;
        self.require(checked.kind == Kind::Condition && !checked.random, || {
            Diagnostic::new(condition.span, "a stop condition compares fixed values")
                .help("for example, `eps_g < 1e-4`")
        })?;
        Ok(checked)
    }

    /// What the left side names, with indices that fit its declaration.
    pub(super) fn target(&mut self, written: &ast::Head) -> Checked<(Symbol, Head)> {
        let (declared, head) = (self.symbol(&written.name), self.head(written));
        let ((symbol, declared), head) = (declared?, head?);
        self.subscript_count(&declared, written.indices.len(), head.span)?;
        let is_overlap = || matches!(self.statement_of(symbol).body, Body::Tensor { overlap: Some(_), .. });
        self.require(written.places.is_empty() || written.places.len() == 1 && is_overlap(), || {
            Diagnostic::new(
                head.span,
                format!("`{}` has no such density: only an overlap has one, over one place", head.name),
            )
        })?;
        for (position, (&index, name)) in head.indices.iter().zip(&written.indices).enumerate() {
            self.index_fits(index, name.span, &declared, position)?;
        }
        Ok((symbol, head))
    }

    fn derivative(&mut self, written: &ast::Head, value: &ast::Expr) -> Checked<(usize, Equation)> {
        let (symbol, head) = self.target(written)?;
        let tensor = match symbol {
            Symbol::Tensor(tensor) if !self.is_constant(symbol) => tensor,
            _ => {
                let error = Diagnostic::new(head.span, format!("`{}` is not a state, so it takes no `d`", head.name));
                let is_vector = matches!(symbol, Symbol::Family(_));
                return self.fail(if is_vector { error.help("a vector takes an `update`") } else { error });
            }
        };
        let stored = self.model.stored_head(tensor, &head);
        if stored.indices != head.indices {
            let message = format!("with a spectrum, the whole `{}` has no equation of its own", head.name);
            let help =
                format!("leave the line out, and the rule gives one; or write `d {} = …;`", self.model.show(&stored));
            return self.fail(Diagnostic::new(head.span, message).help(help));
        }
        let value = self.fixed_scalar(value, &mut Scope::of(&head), "a derivative")?;
        Ok((tensor, Equation { head, value }))
    }

    fn init(&mut self, written: &ast::Head, value: &ast::Expr) -> Checked<()> {
        let (symbol, head) = self.target(written)?;
        if let Symbol::Family(family) = symbol {
            return self.random_start(family, head, value);
        }
        let Symbol::Tensor(tensor) = symbol else {
            let message = format!("`{}` is neither a `state` nor a `const` tensor, so it takes no `init`", head.name);
            return self.fail(Diagnostic::new(head.span, message));
        };
        let value = self.fixed_scalar(value, &mut Scope { may_draw: true, ..Scope::of(&head) }, "a starting value")?;
        self.model.tensors[tensor].init = Some(Equation { head, value });
        Ok(())
    }

    fn update(&mut self, written: &ast::Head, step: &ast::Expr) -> Checked<()> {
        let (symbol, head) = self.target(written)?;
        let kind = match self.statement_of(symbol).body {
            Body::Vector { constant: false } => Kind::Vector,
            Body::Tensor { constant: false, overlap: None, .. } => Kind::Scalar,
            _ => {
                let error = Diagnostic::new(head.span, format!("`{}` cannot be updated", head.name));
                let help = match self.statement_of(symbol).body {
                    Body::Vector { .. } => format!(
                        "it is fixed; declare it as `vector {};`, with `override` if it came from `use`",
                        self.model.show(&head)
                    ),
                    _ => "an `update` is for a vector that learns, or a plain state".to_owned(),
                };
                return self.fail(error.help(help));
            }
        };
        let value = self.expression(step, &mut Scope::of(&head))?;
        self.require(value.kind == kind, || {
            Diagnostic::new(step.span, format!("`{}` is {kind}, but this step is {}", head.name, value.kind))
        })?;
        self.model.updates.push((symbol, Equation { head, value }));
        Ok(())
    }

    fn claim(&mut self, keyword: &ast::Head, left: &ast::Expr, right: &ast::Expr) -> Checked<()> {
        let mut scope = Scope { free: Some(Vec::new()), ..Scope::default() };
        let sides = all([left, right].map(|side| self.value(side, &mut scope)))?;
        let [left, right] = sides.try_into().expect("there are two sides");
        let span = left.span.to(right.span);
        self.require(left.kind == right.kind || left.constant() == Some(0.0) || right.constant() == Some(0.0), || {
            Diagnostic::new(span, format!("this claim compares {} with {}", left.kind, right.kind))
        })?;
        let head = Head { name: keyword.name.text.clone(), span, indices: scope.free.unwrap_or_default() };
        self.model.claims.push(Claim { head, left, right, doubt: None });
        Ok(())
    }
}
