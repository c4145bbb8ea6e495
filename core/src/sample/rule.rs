//! A rule as a program that takes one step at finite N. It shares nothing with derivation, and so checks it.

use itertools::Itertools;
use macrodyn_program::{Along, Increment, LawPart, Layout, Rule, Target};

use super::{Basis, Tables};
use crate::language::{
    Diagnostic, Errors,
    tree::{Equation, Expr, Form, Head, Input, Model, Symbol},
};

/// What each `update` moves, and by how much. A plain state also moves by 1/N of what `d` lines give it beyond its rule.
pub fn steps(model: &Model) -> Result<(Vec<Symbol>, Vec<Equation>), Errors> {
    let states = (0..model.tensors.len()).filter(|&tensor| !model.tensors[tensor].constant).collect_vec();
    let (mut steps, mut errors) = (model.updates.clone(), Vec::new());
    for &number in &states {
        let state = &model.tensors[number];
        let is_ruled = model.has_rule(number) || state.is_derived;
        match if is_ruled { &state.addition } else { &state.derivative } {
            Some(Equation { head, value }) if state.overlap.is_none() => {
                let value = value.clone().over(Expr::scalar(Form::Dimension, value.span));
                steps.push((Symbol::Tensor(number), Equation { head: head.clone(), value }));
            }
            _ if is_ruled => {}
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

/// Each mean and covariance that is not the standard one, with its input.
pub fn laws(model: &Model) -> (Vec<usize>, Vec<Equation>) {
    let named = |input: &Input, line: &Equation| Equation {
        head: Head { name: format!("the law of {}", input.head.name), ..line.head.clone() },
        ..line.clone()
    };
    model
        .inputs
        .iter()
        .enumerate()
        .flat_map(|(number, input)| input.law().map(move |line| (number, named(input, line))))
        .unzip()
}

/// What the outputs mean of the steps' tables, and of those of the [`laws`] after them. `layout` is that of their programs.
pub fn meaning(tables: &Tables, targets: &[Symbol], layout: &Layout) -> Result<Rule, Errors> {
    let model = &tables.model;
    let states = (0..model.tensors.len()).filter(|&tensor| !model.tensors[tensor].constant).collect_vec();
    let (tensors_read, fields) = (tables.tensors_read(), tables.fields_read());
    for (number, family) in model.families.iter().map(|family| &family.head).enumerate() {
        let has_length = model.tensors.iter().any(|tensor| tensor.overlap == Some((number, number)));
        if !has_length && fields.contains(&number) {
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
                [Basis::Input(input)] => Along::Input(input),
                _ => unreachable!("a step is a scalar or a vector"),
            };
            Increment { target, along }
        })
    });
    let law = laws(model).0.into_iter().zip(&tables.tables[targets.len()..]).flat_map(|(input, table)| {
        table.parts.iter().map(move |part| match part.basis[..] {
            [Basis::Family(family)] => LawPart::Mean { input, family },
            _ => LawPart::Variance { input },
        })
    });
    let variables = states.iter().zip(&layout.states).filter(|own| tensors_read.contains(own.0));
    Ok(Rule {
        inputs: model
            .inputs
            .iter()
            .map(|own| (model.shape(&own.head).iter().product(), own.covariance.is_none()))
            .collect(),
        law: law.collect(),
        example: variables.filter_map(|(&state, own)| Some((model.tensors[state].example?, own.slots()))).collect(),
        increments: increments.collect(),
        states_read: states
            .iter()
            .positions(|state| model.tensors[*state].example.is_none() && tensors_read.contains(state))
            .collect(),
    })
}
