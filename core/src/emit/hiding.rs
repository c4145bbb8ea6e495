//! An activation may have a function's name, and a printed model may need that function.

use itertools::Itertools;

use crate::language::{
    check::function_names,
    syntax::{Token, tokens},
    tree::Model,
};

/// Whether a call is of an activation, or of a derivative that is written with `d`s.
fn calls(called: &str, activation: &str) -> bool {
    called.strip_suffix(activation).is_some_and(|orders| orders.chars().all(|own| own == 'd'))
}

/// The same model, in which each activation that hides a function has another first letter: `erf` becomes `Erf`.
/// The length stays, so every span still holds.
pub fn with_functions_unhidden(mut model: Model) -> Model {
    for at in 0..model.activations.len() {
        let old = model.activations[at].head.name.clone();
        if !function_names().any(|function| calls(function, &old)) {
            continue;
        }
        let heads = model.declared().chain(model.definitions.iter().map(|own| &own.head));
        let taken = heads.map(|head| head.name.clone()).collect_vec();
        let letters = old.chars().take(1).map(|first| first.to_ascii_uppercase()).chain('A'..='Z');
        let mut names = letters.map(|letter| format!("{letter}{}", &old[1..]));
        let Some(new) = names.find(|name| !taken.iter().any(|other| calls(other, name))) else { continue };
        let is_shadowed = |called: &str| {
            model.activations.iter().any(|other| other.head.name.len() > old.len() && calls(called, &other.head.name))
        };
        for source in &mut model.sources {
            for ((token, span), (next, _)) in tokens(&source.text, 0, &mut Vec::new()).iter().tuple_windows() {
                if matches!(token, Token::Name(called) if calls(called, &old) && !is_shadowed(called))
                    && matches!(next, Token::Symbol("(" | "'" | "''"))
                {
                    source.text.replace_range(span.end - old.len()..span.end, &new);
                }
            }
        }
        model.activations[at].head.name = new;
    }
    model
}
