//! The claims of a model whose network has been changed.
//!
//! Closed forms that were written by hand hold for one activation, and a model says so in its claims.

use itertools::Itertools;

use crate::{
    derive::rederived,
    identity::{Sizes, Verdict},
    language::{
        Diagnostic, Errors,
        tree::{Claim, Doubt, Expr, Form, Model, Role, Symbol},
        written::show_expr,
    },
    sample::cancel::{TYPED, cancels, differ},
};

/// That a claim could be edited matters only if the model rests on it.
pub fn doubt_claims(model: &mut Model) {
    let equations = model.tensors.iter().filter_map(|tensor| tensor.derivative.as_ref());
    let rested_on = match model.claims.iter().any(|claim| matches!(claim.doubt, Some(Doubt::Editable))) {
        true => model.claims_rested_on(equations.chain(model.updates.iter().map(|own| &own.1)).map(|own| &own.value)),
        false => Vec::new(),
    };
    for (number, claim) in model.claims.iter_mut().enumerate() {
        claim.doubt = claim.doubt.filter(|doubt| !matches!(doubt, Doubt::Editable) || rested_on.contains(&number));
    }
}

/// Where a change has broken a claim that gives the meaning of a `let`, and the model has a rule, the `let` takes that
/// meaning. The equations and the other broken claims rested on its old formula, so they go. Says whether it did this.
pub fn restore_meanings(model: &mut Model) -> bool {
    let defined = |claim: &Claim| match &claim.left.form {
        Form::Symbol(Symbol::Definition(at), subscripts)
            if model.definitions[*at].role != Role::Solve && model.has_updates() =>
        {
            let indices: Vec<_> = subscripts.iter().filter_map(|own| own.index()).unique().collect();
            let is_circular = model.definitions_read(vec![&claim.right]).contains(at);
            (indices.len() == subscripts.len() && indices.len() == claim.head.indices.len() && !is_circular)
                .then_some((*at, indices))
        }
        _ => None,
    };
    let is_broken = |claim: &Claim| {
        matches!(claim.doubt, Some(Doubt::Changed(_))) && matches!(verdict(model, claim), Verdict::Differs(_))
    };
    let meanings: Vec<_> = model
        .claims
        .iter()
        .filter_map(|claim| Some((defined(claim).filter(|_| is_broken(claim))?, claim.right.clone())))
        .collect();
    if meanings.is_empty() {
        return false;
    }
    let restored: Vec<_> = meanings.iter().map(|own| own.0.0).collect();
    let rests_on_one = |claim: &Claim| {
        model
            .symbols_read(vec![&claim.left, &claim.right])
            .any(|own| matches!(own, Symbol::Definition(at) if restored.contains(&at)))
    };
    model.claims = model.claims.iter().filter(|claim| !rests_on_one(claim)).cloned().collect();
    for ((at, indices), meaning) in meanings {
        (model.definitions[at].head.indices, model.definitions[at].value) = (indices, meaning);
    }
    for state in (0..model.tensors.len()).filter(|&state| model.has_rule(state)).collect::<Vec<_>>() {
        model.tensors[state].derivative = None;
    }
    true
}

fn verdict(model: &Model, claim: &Claim) -> Verdict {
    let sides = vec![(false, claim.left.clone()), (true, claim.right.clone())];
    cancels(model, &Expr::new(Form::Sum(sides), claim.left.kind, claim.head.span), Sizes::Own, TYPED)
}

/// Refuses a model if a claim that may have been made for another network does not hold for this one.
pub fn require_claims(model: &Model) -> Result<(), Errors> {
    let broken = model.claims.iter().find_map(|claim| {
        let doubt = claim.doubt?;
        let fault = match (verdict(model, claim), doubt) {
            (Verdict::Zero, _) => return None,
            (Verdict::Undecided(why), _) => format!("cannot be decided: {why}"),
            (_, Doubt::Changed(_)) => "does not hold with another activation, network or input".to_owned(),
            (_, Doubt::Structured(_)) => "does not hold for its input".to_owned(),
            (_, Doubt::Editable) => "does not hold for its activation and its network".to_owned(),
        };
        Some(refusal(model, claim, doubt, &fault))
    });
    broken
        .or_else(|| outdated_line(model))
        .or_else(|| isotropic_line(model))
        .map_or(Ok(()), |error| Err(Errors::new(vec![error], &model.sources)))
}

/// A `d` line beside a rule claims to be that rule's. One with no activation in it does not follow a change of that.
fn outdated_line(model: &Model) -> Option<Diagnostic> {
    let change = model.replaced_activation.filter(|_| !model.is_built_in())?;
    let written = model.tensors.iter().enumerate().filter(|(state, own)| model.has_rule(*state) && !own.is_derived);
    let lines = written.filter_map(|(state, own)| Some((state, own.derivative.as_ref()?)));
    let closed: Vec<_> = lines.filter(|(_, line)| !model.has_units(&line.value)).collect();
    let ruled = closed.first().and_then(|_| rederived(model).ok())?;
    closed.into_iter().find_map(|(state, line)| {
        let derived = ruled.tensors[state].derivative.as_ref().filter(|own| ruled.has_units(&own.value))?;
        differ(&ruled, [line, derived]).then(|| {
            let message =
                format!("`d {}` has no activation in it, and is not the rule's with this one", line.head.name);
            let error = Diagnostic::new(line.value.span, message).related(change, "the change is made here");
            error.help("leave the line out, and the equation is derived from the rule")
        })
    })
}

/// With a structured input, a `d` line beside a rule must be that rule's, since it may have been copied from a model with none.
fn isotropic_line(model: &Model) -> Option<Diagnostic> {
    let structure = model.structure?;
    let written = model.tensors.iter().enumerate().filter(|(state, own)| model.has_rule(*state) && !own.is_derived);
    let lines: Vec<_> = written.filter_map(|(state, own)| Some((state, own.derivative.as_ref()?))).collect();
    let ruled = lines.first().and_then(|_| rederived(model).ok())?;
    let (_, line) = lines.into_iter().find(|(state, line)| {
        ruled.tensors[*state].derivative.as_ref().is_some_and(|derived| differ(&ruled, [line, derived]))
    })?;
    let error =
        Diagnostic::new(line.value.span, format!("`d {}` is not what the rule gives with this input", line.head.name));
    Some(
        error
            .related(structure, "the input is given here")
            .help("leave the line out, and the equation is derived from the rule"),
    )
}

fn refusal(model: &Model, claim: &Claim, doubt: Doubt, fault: &str) -> Diagnostic {
    let error = Diagnostic::new(claim.head.span, format!("the model's equations rest on this claim, which {fault}"));
    let (Doubt::Changed(change) | Doubt::Structured(change)) = doubt else {
        return error
            .help("`verify` shows how it fails; equations that were derived for other units must be derived again");
    };
    let remedy = match claim.left.form {
        Form::Symbol(Symbol::Definition(_), _) if model.has_updates() && matches!(doubt, Doubt::Changed(_)) => {
            let [left, right] = [&claim.left, &claim.right].map(|side| show_expr(model, side));
            format!("to derive the equations anew, `use` the model in a file with `override let {left} = {right};`")
        }
        _ => "`verify` shows how it fails".to_owned(),
    };
    error.related(change, "the change is made here").help(remedy)
}
