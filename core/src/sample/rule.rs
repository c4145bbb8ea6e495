//! A rule as a program that takes one step at finite N. It shares nothing with derivation, and so checks it.

use itertools::Itertools;
use macrodyn_program::{Along, ExampleLayout, Increment, Rule, Target, Variable};

use super::{Basis, Tables};
use crate::{
    language::{
        Diagnostic, Errors,
        tree::{Equation, Expr, Form, Head, Kind, Model, Symbol},
    },
    lower::lower,
    pipeline::{Compiled, Options, compile_routines},
};

/// The program that gives the coefficients of a step, and what they mean.
pub struct CompiledRule {
    /// Its outputs are the coefficients.
    pub compiled: Compiled,
    /// How they move the vectors and the plain states.
    pub rule: Rule,
}

/// Compiles a model's starting values and outputs alone.
pub fn compile_start(model: &Model, options: &Options) -> Result<Compiled, Errors> {
    model.require_claims()?;
    compile_routines(&lower(&model.without_equations())?, options)
}

/// Compiles a model's updates. A plain state that has only a `d` line moves by 1/N of that.
pub fn compile_rule(model: &Model) -> Result<CompiledRule, Errors> {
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
    let named = |(_, step): &(Symbol, Equation)| Equation {
        head: Head { name: format!("the step of {}", step.head.name), ..step.head.clone() },
        value: step.value.clone(),
    };
    let tables = Tables::new(model, &steps.iter().map(named).collect_vec())?;
    for (number, family) in model.families.iter().map(|family| &family.head).enumerate() {
        let has_length = model.tensors.iter().any(|tensor| tensor.overlap == Some((number, number)));
        if !has_length && tables.reads(&model.example_heads()[number].name) {
            let message = format!("the rule reads the field of `{}`, but its length is not known", family.name);
            let error = Diagnostic::new(family.span, message).help("declare its overlap with itself, and an `init`");
            return Err(Errors::new(vec![error], &model.sources));
        }
    }
    let increments = steps.iter().zip(&tables.tables).flat_map(|((target, _), table)| {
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
                _ => Along::Input,
            };
            Increment { target, along }
        })
    });
    let compiled = tables.compile()?;
    let variables = (0..model.families.len())
        .map(Variable::Field)
        .chain((0..model.noises.len()).map(Variable::Noise))
        .chain([Variable::InputNorm, Variable::Dimension]);
    let example =
        ExampleLayout::new(variables.zip(compiled.program.layout.states[states.len()..].iter().map(|own| own.slots())));
    let rule = Rule {
        input: model.input,
        example,
        increments: increments.collect(),
        states_read: states.iter().positions(|&state| tables.reads(&model.tensors[state].head.name)).collect(),
    };
    Ok(CompiledRule { compiled, rule })
}
