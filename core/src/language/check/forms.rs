//! What a checked model needs in order to run, and to have the site-symmetric form.

use itertools::Itertools;

use crate::language::{
    Diagnostic, Errors,
    tree::{Expr, Form, Model, Role, Subscript},
};

/// Checks that every state has an equation of motion.
pub fn require_equations(model: &Model) -> Result<(), Errors> {
    let states = model.tensors.iter().filter(|tensor| !tensor.constant).collect_vec();
    let missing = states.iter().filter(|state| state.derivative.is_none()).map(|state| {
        let error =
            Diagnostic::new(state.head.span, format!("the state `{}` has no equation of motion", state.head.name));
        let how = if state.overlap.is_some() { "one of its vectors" } else { "it" };
        error.help(format!("write `d {} = …;`, or give {how} an `update`", model.show(&state.head)))
    });
    let mut errors = missing.collect_vec();
    if states.is_empty() {
        errors.push(Diagnostic::new(None, "the model has no `state`, so there is nothing to integrate"));
    }
    if errors.is_empty() { Ok(()) } else { Err(Errors::new(errors, &model.sources)) }
}

/// Checks that nothing in the model tells one site from another.
pub fn require_site_symmetry(model: &Model) -> Result<(), Errors> {
    let mut errors = Vec::new();
    for (first, other) in model
        .sizes
        .iter()
        .take(1)
        .cartesian_product(model.declared_sizes())
        .filter(|(first, other)| first.value != other.value)
    {
        let values = format!("{} is {} and {} is {}", first.head.name, first.value, other.head.name, other.value);
        errors.push(Diagnostic::new(
            other.head.span,
            format!("the site-symmetric form needs all sizes equal, but {values}"),
        ));
    }
    let lines =
        model.tensors.iter().flat_map(|tensor| tensor.derivative.iter().chain(&tensor.init)).map(|line| &line.value);
    let outputs =
        model.definitions.iter().filter(|definition| definition.role == Role::Output).map(|output| &output.value);
    let numbers = model
        .parameters
        .iter()
        .map(|parameter| &parameter.value)
        .chain(model.noises.iter().map(|noise| &noise.argument));
    let mut pending: Vec<&Expr> =
        lines.chain(outputs).chain(numbers).chain(model.laws()).chain(&model.stop).chain(model.goal.values()).collect();
    pending.extend(model.definitions_read(pending.clone()).into_iter().map(|at| &model.definitions[at].value));
    while let Some(expr) = pending.pop() {
        pending.extend(expr.children());
        let is_fixed = |subscript: &Subscript| matches!(subscript, Subscript::Fixed(_));
        let singles_out = expr.subscripts().iter().any(is_fixed) != matches!(expr.form, Form::Position(_));
        if singles_out {
            let message =
                format!("`{}` tells the sites apart, which the site-symmetric form cannot", model.text(expr.span));
            errors.push(Diagnostic::new(expr.span, message));
        }
    }
    if errors.is_empty() { Ok(()) } else { Err(Errors::new(errors, &model.sources)) }
}
