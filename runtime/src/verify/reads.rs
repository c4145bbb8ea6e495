//! What some values of a model read: their parts, their averages and their comparisons.

use std::collections::HashSet;

use itertools::Itertools;
use macrodyn_core::tree::{Equation, Expr, Form, Head, Kind, Model, Role, Symbol};
use macrodyn_program::Function;

/// A part of a statement, with the indices that it leaves free.
pub fn equation(value: &Expr) -> Equation {
    let head = Head { name: "a part".to_owned(), span: value.span, indices: value.free_indices() };
    Equation { head, value: value.clone() }
}

/// What a part comes to, if it is a `limit` that has been taken.
pub fn limit<'m>(model: &'m Model, part: &Expr) -> Option<&'m Expr> {
    if let Form::Limit(_) = part.form { model.limits.get(&part.span)?.as_ref().ok() } else { None }
}

/// Whether a part is an average that needs a closed form.
pub fn is_average(part: &Expr) -> bool {
    matches!(&part.form, Form::Average(inner) if inner.random)
}

pub fn distinct<'e>(parts: impl IntoIterator<Item = &'e Expr>) -> Vec<&'e Expr> {
    parts.into_iter().fold(Vec::new(), |mut found, part| {
        found.extend((!found.contains(&part)).then_some(part));
        found
    })
}

/// The parts that an evaluation of some roots meets, if it goes into those that it `enters`.
pub fn parts<'m>(
    model: &'m Model,
    roots: impl IntoIterator<Item = &'m Expr>,
    enters: impl Fn(&Expr) -> bool,
) -> Vec<&'m Expr> {
    let (mut pending, mut found, mut seen) = (roots.into_iter().collect_vec(), Vec::new(), HashSet::new());
    while let Some(part) = pending.pop() {
        found.push(part);
        let symbol = match part.form {
            _ if !enters(part) => continue,
            Form::Symbol(symbol, _) | Form::Inverse(symbol, _) => Some(symbol),
            Form::Activation { activation, .. } => Some(Symbol::Activation(activation)),
            Form::Input(input, _) => {
                let is_new = seen.insert(Symbol::Input(input));
                pending.extend(model.inputs[input].law().filter(|_| is_new).map(|own| &own.value));
                None
            }
            _ => None,
        };
        pending.extend(limit(model, part).map_or_else(|| part.children(), |limit| vec![limit]));
        pending.extend(symbol.filter(|&symbol| seen.insert(symbol)).and_then(|symbol| match symbol {
            Symbol::Definition(at) => Some(&model.definitions[at].value),
            Symbol::Parameter(at) => Some(&model.parameters[at].value),
            Symbol::Noise(at) => Some(&model.noises[at].argument),
            Symbol::Activation(at) => Some(&model.activations[at].value),
            Symbol::Size(_) | Symbol::Family(_) | Symbol::Input(_) | Symbol::Tensor(_) => None,
        }));
    }
    found
}

/// Some values, and the outputs, the parameters and the noises, which any run has.
fn roots<'m>(model: &'m Model, values: &'m [Equation]) -> Vec<&'m Expr> {
    let outputs = model.definitions.iter().filter(|own| own.role == Role::Output).map(|own| &own.value);
    (values.iter().map(|own| &own.value).chain(outputs))
        .chain(model.parameters.iter().map(|parameter| &parameter.value))
        .chain(model.noises.iter().map(|noise| &noise.argument))
        .collect()
}

/// All parts of those and of the definitions that they read, as they are written and in their order.
fn written<'m>(model: &'m Model, values: &'m [Equation]) -> impl Iterator<Item = &'m Expr> {
    let roots = roots(model, values);
    let definitions = model.definitions_read(roots.clone()).into_iter().map(|at| &model.definitions[at].value);
    roots.into_iter().chain(definitions).flat_map(Expr::parts)
}

/// Each average that is written in some values, and each that their limits come to.
pub fn averages(model: &Model, values: &[Equation]) -> Vec<Equation> {
    let all = written(model, values).chain(parts(model, roots(model, values), |_| true));
    distinct(all.filter(|part| is_average(part))).into_iter().map(equation).collect()
}

/// Each comparison that decides a branch of some values, also in `min`, `max` and `abs`.
pub fn comparisons(model: &Model, values: &[Equation]) -> Vec<Equation> {
    let of_part = |part: &Expr| {
        let less = |sides| equation(&Expr::new(Form::Function(Function::Less, sides), Kind::Condition, part.span));
        let zero = || Expr::scalar(Form::Number(Default::default()), part.span);
        match &part.form {
            Form::Function(Function::Less | Function::LessOrEqual, _) => vec![equation(part)],
            Form::Function(Function::Min | Function::Max, all) => {
                all.windows(2).map(|pair| less(pair.to_vec())).collect()
            }
            Form::Function(Function::Abs, only) => vec![less(vec![only[0].clone(), zero()])],
            _ => Vec::new(),
        }
    };
    written(model, values).flat_map(of_part).collect()
}
