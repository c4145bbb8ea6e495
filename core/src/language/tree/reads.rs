//! What a value reads through its definitions.

use std::collections::BTreeSet;

use super::{Claim, Expr, Form, Model, Role, Symbol};

impl Model {
    /// The definitions that some expressions read, directly or not. An output counts as given.
    pub fn definitions_read<'a>(&'a self, mut pending: Vec<&'a Expr>) -> BTreeSet<usize> {
        let mut found = BTreeSet::new();
        while let Some(expr) = pending.pop() {
            pending.extend(expr.children());
            if let Form::Symbol(Symbol::Definition(at), _) | Form::Inverse(Symbol::Definition(at), ..) = expr.form
                && self.definitions[at].role != Role::Output
                && found.insert(at)
            {
                pending.push(&self.definitions[at].value);
            }
        }
        found
    }

    /// The activations that some expressions apply, directly or not.
    pub fn activations_read<'a>(&'a self, roots: Vec<&'a Expr>) -> BTreeSet<usize> {
        let definitions = self.definitions_read(roots.clone()).into_iter().map(|at| &self.definitions[at].value);
        let applied =
            |part: &Expr| if let Form::Activation { activation, .. } = part.form { Some(activation) } else { None };
        definitions.chain(roots).flat_map(Expr::parts).filter_map(applied).collect()
    }

    /// The definitions that some expressions read, outputs and what those read among them.
    pub(super) fn all_read<'a>(&'a self, mut pending: Vec<&'a Expr>) -> BTreeSet<usize> {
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

    pub fn has_units(&self, value: &Expr) -> bool {
        let read = self.all_read(vec![value]).into_iter().map(|at| &self.definitions[at].value);
        read.chain([value]).flat_map(Expr::parts).any(|part| matches!(part.form, Form::Activation { .. }))
    }

    /// The claims that tie a formula with no activation in it, which `users` or the outputs read, to one with.
    pub fn claims_rested_on<'a>(&'a self, users: impl Iterator<Item = &'a Expr>) -> Vec<usize> {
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
}
