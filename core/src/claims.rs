//! The claims of a model whose network has been changed.
//!
//! Closed forms that were written by hand hold for one activation, and a model says so in its claims.

use std::collections::BTreeSet;

use crate::{
    emit::eq::show_expr,
    identity::{Sizes, Verdict, cancels, differ},
    language::{
        Diagnostic, Errors,
        tree::{Claim, Doubt, Expr, Form, Model, Role, Symbol},
    },
};

/// A constant that was typed with a dozen digits is taken as exact, as `verify` takes it.
pub(crate) const TYPED: f64 = 1e-12;

impl Model {
    /// The definitions that some expressions read, outputs and what those read among them.
    fn all_read<'a>(&'a self, mut pending: Vec<&'a Expr>) -> BTreeSet<usize> {
        let mut found = BTreeSet::new();
        while let Some(expr) = pending.pop() {
            for part in expr.parts() {
                if let Form::Symbol(Symbol::Definition(at), _) | Form::Inverse(Symbol::Definition(at), ..) = part.form
                    && found.insert(at)
                {
                    pending.push(&self.definitions[at].value);
                }
            }
        }
        found
    }

    fn has_units(&self, value: &Expr) -> bool {
        let read = self.all_read(vec![value]).into_iter().map(|at| &self.definitions[at].value);
        read.chain([value]).flat_map(Expr::parts).any(|part| matches!(part.form, Form::Activation { .. }))
    }

    /// The claims that tie a formula with no activation in it, which `users` or the outputs read, to one with.
    pub(crate) fn claims_rested_on<'a>(&'a self, users: impl Iterator<Item = &'a Expr>) -> Vec<usize> {
        let outputs = (0..self.definitions.len()).filter(|&at| self.definitions[at].role == Role::Output);
        let mut in_use = self.all_read(users.chain(outputs.clone().map(|at| &self.definitions[at].value)).collect());
        in_use.extend(outputs);
        let ties = |formula: &Expr, meaning: &Expr| {
            let named = self.all_read(vec![formula]);
            !named.is_empty() && named.is_subset(&in_use) && !self.has_units(formula) && self.has_units(meaning)
        };
        let is_rested_on = |claim: &Claim| ties(&claim.left, &claim.right) || ties(&claim.right, &claim.left);
        (0..self.claims.len()).filter(|&claim| is_rested_on(&self.claims[claim])).collect()
    }

    /// Gives each claim its doubt. That it could be edited matters only if the model rests on it.
    pub(crate) fn doubt_claims(&mut self) {
        let equations = self.tensors.iter().filter_map(|tensor| tensor.derivative.as_ref());
        let rested_on = match self.claims.iter().any(|claim| matches!(claim.doubt, Some(Doubt::Editable))) {
            true => self.claims_rested_on(equations.chain(self.updates.iter().map(|own| &own.1)).map(|own| &own.value)),
            false => Vec::new(),
        };
        for (number, claim) in self.claims.iter_mut().enumerate() {
            claim.doubt = claim.doubt.filter(|doubt| matches!(doubt, Doubt::Changed(_)) || rested_on.contains(&number));
        }
    }

    /// Refuses a model if a claim that may have been made for another network does not hold for this one.
    pub fn require_claims(&self) -> Result<(), Errors> {
        let broken = self.claims.iter().find_map(|claim| {
            let (doubt, sides) = (claim.doubt?, vec![(false, claim.left.clone()), (true, claim.right.clone())]);
            let difference = Expr::new(Form::Sum(sides), claim.left.kind, claim.head.span);
            let fault = match (cancels(self, &difference, Sizes::Own, TYPED), doubt) {
                (Verdict::Zero, _) => return None,
                (Verdict::Undecided(why), _) => format!("cannot be decided: {why}"),
                (_, Doubt::Changed(_)) => "does not hold with another activation or network".to_owned(),
                (_, Doubt::Editable) => "does not hold for its activation and its network".to_owned(),
            };
            Some(self.refusal(claim, doubt, &fault))
        });
        broken.or_else(|| self.outdated_line()).map_or(Ok(()), |error| Err(Errors::new(vec![error], &self.sources)))
    }

    /// A `d` line beside a rule claims to be that rule's. One with no activation in it does not follow a change of that.
    fn outdated_line(&self) -> Option<Diagnostic> {
        let change = self.replaced_activation.filter(|_| !self.is_built_in())?;
        let written = self.tensors.iter().enumerate().filter(|(state, own)| self.has_rule(*state) && !own.is_derived);
        let lines = written.filter_map(|(state, own)| Some((state, own.derivative.as_ref()?)));
        let closed: Vec<_> = lines.filter(|(_, line)| !self.has_units(&line.value)).collect();
        let ruled = closed.first().and_then(|_| self.rederived().ok())?;
        closed.into_iter().find_map(|(state, line)| {
            let derived = ruled.tensors[state].derivative.as_ref().filter(|own| ruled.has_units(&own.value))?;
            differ(&ruled, [line, derived]).then(|| {
                let message =
                    format!("`d {}` has no activation in it, and is not the rule's with this one", line.head.name);
                let error = Diagnostic::new(line.value.span, message).related(change, "the change is made here");
                error.help("leave the line out, and the equation is derived from the rule")
            })
        })
    }

    fn refusal(&self, claim: &Claim, doubt: Doubt, fault: &str) -> Diagnostic {
        let error =
            Diagnostic::new(claim.head.span, format!("the model's equations rest on this claim, which {fault}"));
        let Doubt::Changed(change) = doubt else {
            return error.help(
                "`verify` shows how it fails; equations that were derived for other units must be derived again",
            );
        };
        let remedy = match claim.left.form {
            Form::Symbol(Symbol::Definition(_), _) if self.has_updates() => {
                let [left, right] = [&claim.left, &claim.right].map(|side| show_expr(self, side));
                format!("to derive the equations anew, `use` the model in a file with `override let {left} = {right};`")
            }
            _ => "`verify` shows how it fails".to_owned(),
        };
        error.related(change, "the change is made here").help(remedy)
    }
}
