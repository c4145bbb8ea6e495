//! A rule as a program that takes one step at finite N. It shares nothing with derivation, and so checks it.

use itertools::Itertools;
use macrodyn_program::{Along, ExampleLayout, Increment, Layout, Rule, Target, Variable};

use super::{Basis, Tables};
use crate::language::{
    Diagnostic, Errors,
    tree::{Equation, Expr, Form, Kind, Model, Symbol, Tensor},
};

/// What each `update` moves, and by how much. A plain state that has only a `d` line moves by 1/N of that.
pub fn steps(model: &Model) -> Result<(Vec<Symbol>, Vec<Equation>), Errors> {
    let states = (0..model.tensors.len()).filter(|&tensor| !model.tensors[tensor].constant).collect_vec();
    let (mut steps, mut errors) = (model.updates.clone(), Vec::new());
    for &number in states.iter().filter(|&&state| !model.has_rule(state)) {
        let state = &model.tensors[number];
        match &state.derivative {
            Some(Equation { head, value }) if state.overlap.is_none() => {
                let factors =
                    vec![(false, value.clone()), (true, Expr::new(Form::Dimension, Kind::Scalar, value.span))];
                let value = Expr::new(Form::Product(factors), Kind::Scalar, value.span);
                steps.push((Symbol::Tensor(number), Equation { head: head.clone(), value }));
            }
            _ => errors.push(Diagnostic::new(state.head.span, format!("no `update` moves `{}`", state.head.name))),
        }
    }
    if !model.has_updates() {
        let error = Diagnostic::new(None, "the model has no rule to simulate");
        errors = vec![error.help("write one, as in `update J[i] += eta / N * delta[i] * xi;`")];
    }
    if !errors.is_empty() {
        return Err(Errors::new(errors, &model.sources));
    }
    for (_, step) in &mut steps {
        step.head.name = format!("the step of {}", step.head.name);
    }
    Ok(steps.into_iter().unzip())
}

/// What the outputs of the steps' tables mean. `layout` is that of their program.
pub fn meaning(tables: &Tables, targets: &[Symbol], layout: &Layout) -> Result<Rule, Errors> {
    let model = &tables.model;
    let states = (0..model.tensors.len()).filter(|&tensor| !model.tensors[tensor].constant).collect_vec();
    let is_read = |state: &Tensor| tables.reads(&state.head.name);
    let read = model.tensors.iter().filter_map(|state| state.example.filter(|_| is_read(state))).collect_vec();
    for (number, family) in model.families.iter().map(|family| &family.head).enumerate() {
        let has_length = model.tensors.iter().any(|tensor| tensor.overlap == Some((number, number)));
        if !has_length && read.contains(&Variable::Field(number)) {
            let message = format!("the rule reads the field of `{}`, but its length is not known", family.name);
            let error = Diagnostic::new(family.span, message).help("declare its overlap with itself, and an `init`");
            return Err(Errors::new(vec![error], &model.sources));
        }
    }
    let increments = targets.iter().zip(&tables.tables).flat_map(|(target, table)| {
        let target = match *target {
            Symbol::Family(family) => Target::Family(family),
            _ => {
                Target::State(states.iter().position(|&state| *target == Symbol::Tensor(state)).expect("it is a state"))
            }
        };
        table.parts.iter().map(move |part| {
            let along = match part.basis[..] {
                [] => Along::Itself,
                [Basis::Family(family)] => Along::Family(family),
                [Basis::Input] => Along::Input,
                _ => unreachable!("a step is a scalar or a vector"),
            };
            Increment { target, along }
        })
    });
    let states = states.iter().map(|&state| &model.tensors[state]);
    let variables = states.clone().zip(&layout.states).filter_map(|(state, own)| Some((state.example?, own.slots())));
    Ok(Rule {
        input: model.input,
        example: ExampleLayout::new(variables),
        increments: increments.collect(),
        states_read: states.positions(|state| state.example.is_none() && is_read(state)).collect(),
    })
}
