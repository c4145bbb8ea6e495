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

impl Model {
    /// The same model, in which each activation that hides a function has another first letter: `erf` becomes `Erf`.
    /// The length stays, so every span still holds.
    pub fn with_functions_unhidden(mut self) -> Self {
        for at in 0..self.activations.len() {
            let old = self.activations[at].head.name.clone();
            if !function_names().any(|function| calls(function, &old)) {
                continue;
            }
            let heads = self.declared().chain(self.definitions.iter().map(|own| &own.head));
            let taken = heads.map(|head| head.name.clone()).collect_vec();
            let letters = old.chars().take(1).map(|first| first.to_ascii_uppercase()).chain('A'..='Z');
            let mut names = letters.map(|letter| format!("{letter}{}", &old[1..]));
            let Some(new) = names.find(|name| !taken.iter().any(|other| calls(other, name))) else { continue };
            let is_shadowed = |called: &str| {
                self.activations
                    .iter()
                    .any(|other| other.head.name.len() > old.len() && calls(called, &other.head.name))
            };
            for source in &mut self.sources {
                for ((token, span), (next, _)) in tokens(&source.text, 0, &mut Vec::new()).iter().tuple_windows() {
                    if matches!(token, Token::Name(called) if calls(called, &old) && !is_shadowed(called))
                        && matches!(next, Token::Symbol("(" | "'" | "''"))
                    {
                        source.text.replace_range(span.end - old.len()..span.end, &new);
                    }
                }
            }
            self.activations[at].head.name = new;
        }
        self
    }
}
