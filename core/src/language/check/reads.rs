//! What expressions read, by name, before a model is checked.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use crate::language::syntax::ast::{Body, Expr, Statement};

/// The `let`s and `solve`s of a model, by name.
pub struct Definitions<'a>(HashMap<&'a str, Vec<&'a Statement>>);

impl<'a> Definitions<'a> {
    pub fn among(statements: impl IntoIterator<Item = &'a Statement>) -> Self {
        let definitions = statements
            .into_iter()
            .filter(|own| matches!(own.body, Body::Let { .. } | Body::Solve(..) | Body::Spectrum(_)));
        Self(definitions.into_group_map_by(|&own| own.head.name.text.as_str()))
    }

    /// The `let`s of these names.
    pub fn lets<'n>(&self, names: impl IntoIterator<Item = &'n str>) -> impl Iterator<Item = &'a Statement> {
        let named = names.into_iter().filter_map(|name| self.0.get(name)).flatten().copied();
        named.filter(|own| matches!(own.body, Body::Let { .. }))
    }

    /// The names in some expressions, and in the definitions that they read.
    pub fn names_read(&self, roots: impl IntoIterator<Item = &'a Expr>) -> HashSet<&'a str> {
        let (mut found, mut pending) = (HashSet::new(), roots.into_iter().collect_vec());
        while let Some(expr) = pending.pop() {
            let new = expr.names().into_iter().filter(|&name| found.insert(name));
            for own in new.filter_map(|name| self.0.get(name)).flatten() {
                match &own.body {
                    Body::Let { value, .. } | Body::Spectrum(value) => pending.push(value),
                    Body::Solve(left, right) => pending.extend([left, right]),
                    _ => {}
                }
            }
        }
        found
    }
}
