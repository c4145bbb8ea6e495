//! The uses of a fast variable that have no limit, or one that its rest does not give.

use itertools::Itertools;
use macrodyn_program::Function;

use super::{
    History, define,
    reading::{marked, reads},
    relaxation::{Relaxation, Rest},
    step_of, tensors_of,
};
use crate::{
    derive::{Derivation, series::Term},
    language::{
        Span,
        tree::{Event, Expr, Form, Head, Model, Role, Subscript, Symbol},
    },
    rational::integer,
};

/// Refuses the uses of a variable for which its rest is not enough.
pub fn require_plain_uses(model: &Model, relaxation: &Relaxation) -> Result<(), String> {
    let (variable, is_zero) = (relaxation.variable, matches!(relaxation.rest, Rest::Zero));
    let (own, is_read) = (tensors_of(model, variable), |value: &Expr| reads(model, value, variable));
    let is_own =
        |symbol: Symbol| symbol == variable || matches!(symbol, Symbol::Tensor(tensor) if own.contains(&tensor));
    if let Some(tensor) =
        own.iter().map(|&own| &model.tensors[own]).find(|own| own.derivative.is_some() || own.addition.is_some())
    {
        return Err(format!("`{}` has a `d` line", tensor.head.name));
    }
    let others = model.tensors.iter().enumerate().filter(|tensor| !own.contains(&tensor.0)).map(|own| own.1);
    let given = (others.filter_map(|own| Some(&own.init.as_ref()?.value)).chain(model.laws()))
        .chain(model.parameters.iter().map(|own| &own.value))
        .chain(model.noises.iter().filter(|own| !own.is_derived).map(|own| &own.argument))
        .chain(model.claims.iter().flat_map(|own| [&own.left, &own.right]));
    let is_unsafe = |part: &&Expr| match &part.form {
        Form::Diff(inner, by, _) => is_own(*by) || !is_zero && is_read(inner),
        Form::Limit(_) => is_read(part),
        Form::At(inner, _) => matches!(inner.form, Form::Symbol(symbol @ Symbol::Tensor(_), _) if is_own(symbol)),
        Form::Inverse(symbol, _) => is_own(*symbol),
        _ => false,
    };
    if let Some(value) =
        given.into_iter().find(|own| is_read(own)).or(model.expressions().flat_map(Expr::parts).find(is_unsafe))
    {
        return Err(format!("`{}` needs more of it than its mean", model.text(value.span)));
    }
    let assignments = model.assignments_to(variable);
    if assignments.into_iter().any(|own| !is_zero || own.1.value.constant() != Some(0.0)) {
        return Err("an event sets it".to_owned());
    }
    // After a jump of what it follows, it needs some steps, and an event at the same time would see it on its way.
    let moves_rest = |event: &Event| event.assignments.iter().any(|own| reads(model, &relaxation.source, own.0));
    let mut pairs = model.events.iter().permutations(2);
    if pairs.any(|own| moves_rest(own[0]) && own[1].lines().any(|line| is_read(&line.value))) {
        return Err("one event sets what it follows, and another reads it".to_owned());
    }
    if !relaxation.fluctuates() {
        return Ok(());
    }
    let declared =
        own.iter().map(|&own| &model.tensors[own]).find(|own| own.overlap.is_some() && !model.is_implied(own));

    match declared
        .map(|own| own.head.name.as_str())
        .or(results(model).into_iter().find(|own| is_read(own)).map(|own| model.text(own.span)))
    {
        Some(reader) => Err(format!("it fluctuates from step to step, so `{reader}` has no limit")),
        None => Ok(()),
    }
}

/// Where a step takes up the remainder whole, a variable that is not at rest would make the others jump.
pub fn require_start_at_rest(model: &Model, relaxation: &Relaxation, history: &History) -> Result<(), String> {
    let name = |symbol| &model.head(symbol).name;
    let mut inits =
        tensors_of(model, relaxation.variable).into_iter().filter_map(|own| model.tensors[own].init.as_ref());
    if let Some(init) = inits.next().filter(|_| !matches!(relaxation.rest, Rest::Zero)) {
        return Err(format!("it must start at rest, so leave out the `init` of `{}`", init.head.name));
    }
    match &relaxation.rest {
        _ if history.coupled.contains(name(relaxation.variable)) => Err("another fast variable follows it".to_owned()),
        Rest::Zero => Ok(()),
        Rest::Value(_) if relaxation.fluctuates() => {
            Err("it fluctuates from step to step, and another step takes that up whole".to_owned())
        }
        Rest::Value(_) => {
            Err("another step takes it up whole, so it must relax to zero or to one other variable".to_owned())
        }
        Rest::Follows(leader, _) if history.coupled.contains(name(*leader)) => {
            Err(format!("another fast variable also acts back on `{}`", name(*leader)))
        }
        Rest::Follows(leader, _) if model.assignments_to(*leader).next().is_some() => {
            Err(format!("an event sets `{}`, which it follows", name(*leader)))
        }
        Rest::Follows(leader @ Symbol::Tensor(own), _) if model.tensors[*own].addition.is_some() => Err(format!(
            "it gives `{}` inertia, so what a `d` line adds to that belongs in its `update`",
            name(*leader)
        )),
        Rest::Follows(..) => Ok(()),
    }
}

/// The values that a model reads outside its steps.
fn results(model: &Model) -> Vec<&Expr> {
    let lines = model.tensors.iter().flat_map(|own| own.derivative.iter().chain(&own.addition));
    let lines = lines.chain(model.events.iter().flat_map(Event::lines)).map(|own| &own.value);
    let outputs = model.definitions.iter().filter(|own| own.role == Role::Output).map(|own| &own.value);
    lines.chain(outputs).chain(model.stop.iter().chain(model.goal.values())).collect()
}

/// The values at whose zeros a part jumps or has a pole.
fn singular_at(part: &Expr) -> Vec<Expr> {
    fn factors(value: &Expr) -> Vec<Expr> {
        match &value.form {
            Form::Product(own) => own.iter().filter(|own| !own.0).flat_map(|own| factors(&own.1)).collect(),
            Form::Power(base, _) => factors(base),
            Form::Function(Function::Sqrt, own) => factors(&own[0]),
            _ => vec![value.clone()],
        }
    }
    match &part.form {
        Form::Function(Function::Less | Function::LessOrEqual, sides) => {
            vec![Expr::sum(vec![(false, sides[0].clone()), (true, sides[1].clone())])]
        }
        Form::Product(own) => own.iter().filter(|own| own.0).flat_map(|own| factors(&own.1)).collect(),
        Form::Power(base, power) if power.constant().is_some_and(|own| own < 0.0) => factors(base),
        _ => Vec::new(),
    }
}

/// Refuses a result that the small remainder decides, as it does the sign of a momentum's overlap.
pub fn require_continuity(
    model: &Model,
    variable: Symbol,
    rest: &dyn Fn(&[Subscript], Span) -> Expr,
) -> Result<(), String> {
    let mut at_rest = model.clone();
    let parts = model.with_definitions(results(model));
    for (span, value) in parts.flat_map(|part| singular_at(part).into_iter().map(|own| (part.span, own))) {
        if reads(model, &value, variable) {
            define(&mut at_rest, Head { name: String::new(), span, indices: value.free_indices() }, Role::Let, value);
        }
    }
    at_rest.substitute(variable, rest);
    let candidates = at_rest.definitions[model.definitions.len()..].to_vec();
    let derivation = Derivation::new(&mut at_rest);
    match candidates.iter().find(|own| derivation.is_zero(&own.value)) {
        Some(own) => Err(format!("what it strays by from step to step decides `{}`", model.text(own.head.span))),
        None => Ok(()),
    }
}

/// Refuses a step that multiplies two remainders. They come from the same examples, so their product has a mean of its own.
/// In `trial` the variable is marked.
pub fn require_no_product(trial: &Model, variable: Symbol, others: &[Relaxation]) -> Result<(), String> {
    for other in others.iter().filter(|own| own.fluctuates()) {
        let zero = |_: &[Subscript], span| Expr { kind: other.source.kind, ..Expr::integer(0, span) };
        let mut model = marked(trial, other.variable, &other.size, &zero);
        for target in trial.updates.iter().map(|own| own.0).unique().filter(|&own| own != variable) {
            let step = step_of(&model, target);
            if ![variable, other.variable].iter().all(|&own| reads(&model, &step.value, own)) {
                continue;
            }
            let mut derivation = Derivation::new(&mut model);
            let terms = derivation.expand(&step.value).map(|own| own.terms).unwrap_or_default();
            let has = |term: &Term, own| {
                term.factors
                    .iter()
                    .filter_map(|own| own.0.expr())
                    .chain(&term.chain)
                    .any(|part| reads(&model, part, own))
            };
            if terms.iter().any(|term| term.order >= integer(-1) && has(term, variable) && has(term, other.variable)) {
                let (reader, other) = (step.head.name, &trial.head(other.variable).name);
                return Err(format!("the step of `{reader}` multiplies it by `{other}`, which fluctuates with it"));
            }
        }
    }
    Ok(())
}
