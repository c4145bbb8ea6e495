//! The fuzzer's work on a fixed budget: built-in models with a few words changed.

use macrodyn_equations::MODELS;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

const MUTANTS: u64 = 3000;

/// Cuts a text so that each name or number is one piece.
fn pieces(text: &str) -> Vec<&str> {
    let is_word = |letter: char| letter.is_alphanumeric() || letter == '_';
    let mut rest = text;
    std::iter::from_fn(|| {
        let end = rest.find(|letter| !is_word(letter)).unwrap_or(rest.len()).max(rest.chars().next()?.len_utf8());
        let piece;
        (piece, rest) = rest.split_at(end);
        Some(piece)
    })
    .collect()
}

fn mutant(seed: u64) -> String {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let words: Vec<_> =
        include_str!("../words.txt").lines().filter_map(|line| line.strip_prefix('"')?.strip_suffix('"')).collect();
    let (_, model) = MODELS[random.random_range(0..MODELS.len())];
    let code: String = model.lines().map(|line| line.split("//").next().unwrap().to_owned() + "\n").collect();
    let mut text = pieces(&code);
    let places: Vec<_> = (0..text.len()).filter(|&at| !text[at].trim().is_empty()).collect();
    for _ in 0..random.random_range(1..=2) {
        let [at, other] = [0; 2].map(|_| places[random.random_range(0..places.len())]);
        // A name in the place of a name most often gets past the parser.
        let is_name = |own: usize| text[own].starts_with(char::is_alphabetic);
        let alike = places.iter().cycle().skip(other).find(|&&own| is_name(own) == is_name(at)).unwrap();
        text[at] =
            [text[*alike], text[other], words[random.random_range(0..words.len())], ""][random.random_range(0..4)];
    }
    text.concat()
}

#[test]
fn a_changed_model_compiles_or_gets_an_error() {
    let compiled = (0..MUTANTS).filter(|&seed| {
        let text = mutant(seed);
        std::panic::catch_unwind(|| macrodyn_fuzz::compile(&text)).unwrap_or_else(|_| panic!("seed {seed}:\n{text}"))
    });
    // Both outcomes must be common, or the search is shallow.
    let count = compiled.count();
    assert!((50..MUTANTS as usize / 2).contains(&count), "{count} compiled");
}
