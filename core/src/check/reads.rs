//! What expressions read, by name, before a model is checked.

use std::collections::HashSet;

use itertools::Itertools;

use crate::syntax::ast::{Body, Expr, Statement};

/// The names in some expressions, and in the definitions that they read.
pub fn names_read<'a>(
    statements: impl IntoIterator<Item = &'a Statement>,
    roots: impl IntoIterator<Item = &'a Expr>,
) -> HashSet<&'a str> {
    let named = statements.into_iter().into_group_map_by(|&own| own.head.name.text.as_str());
    let (mut found, mut pending) = (HashSet::new(), roots.into_iter().collect_vec());
    while let Some(expr) = pending.pop() {
        let new = expr.names().into_iter().filter(|&name| found.insert(name));
        for own in new.filter_map(|name| named.get(name)).flatten() {
            match &own.body {
                Body::Let { value, .. } => pending.push(value),
                Body::Solve(left, right) => pending.extend([left, right]),
                _ => {}
            }
        }
    }
    found
}
