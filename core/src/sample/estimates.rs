//! Averages in outputs that a simulation estimates from examples.

use crate::{
    language::tree::{Equation, Expr, Form, Head, Kind, Model, Role, Subscript, Symbol, Tensor},
    rational::integer,
    stack::deep,
};

/// Whether an output only reports, so that an estimate of it changes no run. A `diff` would lose its meaning.
pub fn may_estimate(model: &Model, output: usize) -> bool {
    let own = &model.definitions[output];
    let has = |is_it: fn(&Form) -> bool| model.with_definitions(vec![&own.value]).any(|part| is_it(&part.form));
    let reads_it = |part: &Expr| matches!(part.form, Form::Symbol(Symbol::Definition(at), _) if at == output);
    own.role == Role::Output
        && has(|form| matches!(form, Form::Average(_)))
        && !has(|form| matches!(form, Form::Diff(..) | Form::Limit(_) | Form::At(..)))
        && !model.expressions().flat_map(Expr::parts).any(reads_it)
}

/// Puts a new state in the place of each average in an output. Gives each with the value whose mean it stands for.
pub fn replace_averages(model: &mut Model, output: usize) -> Vec<(Symbol, Equation)> {
    let (mut value, mut measured) = (model.definitions[output].value.clone(), Vec::new());
    replace(model, &mut value, &mut measured);
    model.definitions[output].value = value;
    measured
}

fn replace(model: &mut Model, value: &mut Expr, measured: &mut Vec<(Symbol, Equation)>) {
    let (Form::Average(inner), Kind::Scalar) = (&value.form, value.kind) else {
        return value.children_mut().into_iter().for_each(|own| deep(|| replace(model, own, measured)));
    };
    // With a space, the name is no user's.
    let head =
        Head { name: format!("estimate {}", model.tensors.len()), span: value.span, indices: value.free_indices() };
    let (symbol, zero) = (Symbol::Tensor(model.tensors.len()), Expr::scalar(Form::Number(integer(0)), value.span));
    measured.push((symbol, Equation { head: head.clone(), value: (**inner).clone() }));
    *value = Expr::scalar(Form::Symbol(symbol, Subscript::all(&head.indices)), value.span);
    model
        .tensors
        .push(Tensor { derivative: Some(Equation { head: head.clone(), value: zero }), ..Tensor::plain(head) });
}
