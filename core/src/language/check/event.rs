//! Events: what each one sets, and for which components.

use itertools::Itertools;

use super::{Checked, Checker, Scope, all};
use crate::language::{
    Diagnostic,
    syntax::ast::{self, Body},
    tree::{Equation, Event, Head, Kind, Symbol},
};

impl Checker<'_> {
    pub(super) fn event(&mut self, written: &ast::Event) -> Checked<()> {
        let mut scope = Scope { free: Some(Vec::new()), ..Scope::default() };
        let (condition, span) = (self.expression(&written.condition, &mut scope)?, written.condition.span);
        self.require(condition.kind == Kind::Condition && !condition.random, || {
            Diagnostic::new(span, "an event's condition compares fixed values")
                .help("for example, `alpha >= 100` or `eps_g < 1e-3`; what one example decides belongs in an `update`")
        })?;
        let name = self.model.text(span).split_whitespace().join(" ");
        let head = Head { name, span, indices: scope.free.unwrap_or_default() };
        let assignments = all(written.assignments.iter().map(|(target, value)| self.assignment(&head, target, value)))?;
        if let Some((_, again)) = assignments.iter().duplicates_by(|own| own.0).next() {
            return self.fail(Diagnostic::new(again.head.span, format!("this event sets `{}` twice", again.head.name)));
        }
        self.model.events.push(Event {
            condition: Equation { head, value: condition },
            assignments,
            is_initial: false,
        });
        Ok(())
    }

    fn assignment(&mut self, condition: &Head, target: &ast::Head, value: &ast::Expr) -> Checked<(Symbol, Equation)> {
        let (symbol, head) = self.target(target)?;
        let refusal =
            |help: String| Diagnostic::new(head.span, format!("an event cannot set `{}`", head.name)).help(help);
        let kind = match self.statement_of(symbol).body {
            Body::Vector { constant: false } => Kind::Vector,
            Body::Tensor { constant: false, overlap: None, .. } => Kind::Scalar,
            Body::Vector { .. } => {
                let shown = self.model.show(&head);
                return self.fail(refusal(format!(
                    "it is fixed; declare it as `vector {shown};`, with `override` if it came from `use`"
                )));
            }
            Body::Tensor { overlap: Some(_), .. } => {
                return self.fail(refusal("an overlap follows its vectors, so set one of those".to_owned()));
            }
            _ => return self.fail(refusal("it sets a vector or a plain state; declare a `state` for this".to_owned())),
        };
        if let Some(&index) = condition.indices.iter().find(|own| !head.indices.contains(own)) {
            let index = &self.model.indices[index].name;
            let message =
                format!("the event happens for each `{index}` by itself, but `{}` has no such index", head.name);
            let help = format!("give it the index, or make the condition one for all, as with `min({index}, …)`");
            return self.fail(Diagnostic::new(head.span, message).help(help));
        }
        let mut checked = self.value(value, &mut Scope::of(&head))?;
        if checked.constant() == Some(0.0) {
            checked.kind = kind;
        }
        self.require(checked.kind == kind, || {
            Diagnostic::new(value.span, format!("`{}` is {kind}, but this is {}", head.name, checked.kind))
        })?;
        self.require(!checked.random, || {
            Diagnostic::new(value.span, "an event sets fixed values, but this is random")
                .help("for a fresh random vector, declare one with `init W[i] = random(q);`, and set this to it")
        })?;
        Ok((symbol, Equation { head, value: checked }))
    }
}
