//! `input` and `noise vector`: the indices of the random vectors, and what their laws may read.

use macrodyn_program::NoiseLaw;

use super::{Checked, Checker, Scope};
use crate::{
    Span,
    language::{
        Diagnostic,
        syntax::ast::{self, Body, Statement},
        tree::{Equation, Expr, Form, Head, Input, Kind, Symbol},
    },
};

impl Checker<'_> {
    /// Enters `xi`, with the indices of its statement if it has one.
    pub(super) fn declare_input(&mut self, statements: &[Statement]) {
        let declared =
            statements.iter().find(|own| matches!(own.body, Body::Input)).and_then(|own| self.head(&own.head).ok());
        let head = declared.unwrap_or(Head { name: "xi".to_owned(), span: Span::default(), indices: Vec::new() });
        self.model.inputs.push(Input { head, mean: None, covariance: None });
    }

    pub(super) fn law(&mut self, written: &ast::Head, mean: Option<&ast::Expr>, covariance: &ast::Expr) -> Checked<()> {
        let number =
            self.model.inputs.iter().position(|own| own.head.name == written.name.text).ok_or(super::Reported)?;
        let head = self.head(written)?;
        let declared = self.model.inputs[number].head.clone();
        self.require(head.indices.is_empty() || self.model.ranges(&head) == self.model.ranges(&declared), || {
            Diagnostic::new(head.span, "this law is for other indices than `xi` has")
                .related(declared.span, "declared here")
        })?;
        let head = if head.indices.is_empty() { declared } else { head };
        let scope = &mut if written.indices.is_empty() { Scope::default() } else { Scope::of(&head) };
        let mean = mean
            .filter(|own| !own.is_number(0))
            .map(|own| self.of_kind(Kind::Vector, own, scope, "a mean that is not 0"));
        let covariance = (!covariance.is_number(1)).then(|| self.value(covariance, scope));
        let (mean, covariance) = (mean.transpose()?, covariance.transpose()?);
        if let Some(vector) = covariance.as_ref().filter(|own| own.kind == Kind::Vector) {
            return self.fail(Diagnostic::new(
                vector.span,
                "a covariance is a scalar or a combination of spectra, but this is a vector",
            ));
        }
        // After an error, the definitions are not all there.
        if self.errors.is_empty() {
            let faults = [(&mean, "mean"), (&covariance, "covariance")]
                .map(|(value, what)| self.fault_in_law(value.as_ref()?, what));
            self.errors.extend(faults.into_iter().flatten());
        }
        let equation = |value| Equation { head: head.clone(), value };
        (self.model.inputs[number].mean, self.model.inputs[number].covariance) =
            (mean.map(equation), covariance.map(equation));
        Ok(())
    }

    fn fault_in_law(&self, value: &Expr, what: &str) -> Option<Diagnostic> {
        const SPIKE: &str = "a spike is a mean with a Gaussian noise c in it, as in `normal(c * B, 1)`";
        let fault = |part: &Expr| match part.form {
            Form::Dimension => Some((
                "must not grow or shrink with N",
                "a mean is of order one, as a declared vector is, and so is the variance of each component",
            )),
            Form::Input(..) | Form::Batch(..) => {
                Some(("cannot read an input", "it may read noises, parameters and states"))
            }
            Form::Outer(..) if what != "mean" => Some(("is a scalar or a combination of spectra", SPIKE)),
            Form::Symbol(Symbol::Noise(noise), _)
                if what != "mean" && self.model.noises[noise].law == NoiseLaw::Gaussian =>
            {
                Some(("may read only discrete noises", SPIKE))
            }
            _ => None,
        };
        let (why, help) = self.model.with_definitions(vec![value]).find_map(fault)?;
        Some(Diagnostic::new(value.span, format!("the {what} of an input {why}")).help(help))
    }
}
