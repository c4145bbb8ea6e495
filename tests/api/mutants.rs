//! `verify` on the built-in models with one sign, index, factor or term changed, in every place.

use itertools::Itertools;
use macrodyn::runtime::{Error, ModelBuilder, Notation};

use crate::{
    common::{SYSTEMS, statements},
    states::Overlaps,
};

const INDICES: [&[&str]; 2] = [&["i", "j", "k", "l"], &["n", "m"]];

fn tokens(statement: &str) -> Vec<String> {
    let is_word = |letter: char| letter.is_alphanumeric() || "_'".contains(letter);
    let mut tokens: Vec<String> = Vec::new();
    for letter in statement.chars() {
        match tokens.last_mut() {
            Some(last) if is_word(letter) && last.ends_with(is_word) || letter == '=' && last == "=" => {
                last.push(letter)
            }
            _ => tokens.push(letter.to_string()),
        }
    }
    tokens
}

/// The statement with each change that can be made to it. Some are no valid statements.
fn mutants(statement: &str) -> Vec<String> {
    let tokens = tokens(statement);
    let first =
        if tokens[0] == "claim" { 0 } else { tokens.iter().position(|token| token == "=" || token == ":").unwrap() };
    let mut mutants = Vec::new();
    for (position, token) in tokens.iter().enumerate().skip(first) {
        let before = tokens[..position].concat();
        let is_subscript =
            before.rfind('[') > before.rfind(']') || before.ends_with("kron(") || before.ends_with("kron(i,");
        let replacements = match token.as_str() {
            _ if is_subscript => {
                let alike =
                    INDICES.iter().filter(|names| names.contains(&token.as_str())).flat_map(|names| names.iter());
                alike.filter(|name| *name != token).map(|name| name.to_string()).collect()
            }
            "+" | "-" => ["- ", "+ "][usize::from(token == "-")..][..1]
                .iter()
                .map(|sign| sign.to_string())
                .chain(["1.000001", "0"].map(|factor| format!("{token} {factor} * ")))
                .collect(),
            "=" | "==" | ":" | "(" | "," | "claim" => {
                ["-", "1.000001 *", "0 *"].map(|factor| format!("{token} {factor} ")).into()
            }
            _ if token.parse::<f64>().is_ok() => vec![format!("({token} * 1.000001)")],
            _ => Vec::new(),
        };
        mutants.extend(replacements.into_iter().map(|new| format!("{before}{new}{}", tokens[position + 1..].concat())));
    }
    mutants
}

/// What a model's equations and its rule compute at one state, by the compiled program, if they compile.
fn fingerprint(text: &str, momenta: bool) -> Option<Vec<f64>> {
    let derived = ModelBuilder::parse(text).derive(Notation::Eq).ok()?;
    let rhs = |text: &str| {
        let model =
            ModelBuilder::parse(text).set("sigma2=0.3").start(Overlaps::random(3, 2).start(momenta)).compile().ok()?;
        let mut evaluator = model.problem().evaluator().ok()?;
        let state = evaluator.start().1.to_vec();
        evaluator.rhs(0.0, &state).ok().map(<[f64]>::to_vec)
    };
    Some([rhs(text)?, rhs(&derived)?].concat())
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Fate {
    Invalid,
    Caught,
    /// The rule and the equations have changed together, so that only the original can tell.
    CaughtByTheOriginal,
    Survived,
}

fn fate(mutant: &str, original: &str) -> Fate {
    let verifier = ModelBuilder::parse(mutant).verifier().quickly();
    match verifier.verify() {
        Err(Error::Refuted(_)) => Fate::Caught,
        Err(_) => Fate::Invalid,
        Ok(_) if verifier.against(ModelBuilder::parse(original)).verify().is_err() => Fate::CaughtByTheOriginal,
        Ok(_) => Fate::Survived,
    }
}

/// The counts of each fate, and the mutants that `verify` alone has passed.
fn trial(name: &str, momenta: bool, is_kept: impl Fn(&str, &str) -> bool + Sync) -> String {
    let statements = statements(name);
    let of_statement = |statement: &String| {
        let kept = statements.iter().filter(|other| is_kept(other, statement));
        let text = |new: &str| kept.clone().map(|other| if other == statement { new } else { other }).join("\n");
        let (original, mut fates) = (text(statement), Vec::new());
        let expected = fingerprint(&original, momenta).unwrap();
        for mutant in mutants(statement) {
            let fate = fate(&text(&mutant), &original);
            assert!(fate != Fate::CaughtByTheOriginal || statement.starts_with("let "), "{mutant}");
            if fate == Fate::Survived {
                crate::common::assert_close(&fingerprint(&text(&mutant), momenta).unwrap(), &expected, 1e-12, &mutant);
            }
            fates.push((fate, mutant));
        }
        fates
    };
    let mutated = statements.iter().filter(|statement| !statement.starts_with("use "));
    let fates = std::thread::scope(|scope| {
        let threads = mutated.map(|statement| (statement, scope.spawn(|| of_statement(statement)))).collect_vec();
        threads.into_iter().map(|(statement, thread)| (statement, thread.join().unwrap())).collect_vec()
    });
    let counts = fates.iter().flat_map(|(_, fates)| fates).map(|fate| fate.0).counts().into_iter().sorted();
    let survivors = fates.iter().flat_map(|(statement, fates)| {
        fates.iter().filter(|fate| fate.0 == Fate::Survived).map(move |(_, mutant)| {
            let change = statement.bytes().zip(mutant.bytes()).take_while(|(old, new)| old == new).count();
            let around = &mutant[change.saturating_sub(25)..mutant.len().min(change + 25)];
            format!("  {}: {around}\n", statement.split(['=', ':']).next().unwrap().trim())
        })
    });
    format!("{name}: {:?}\n{}", counts.collect_vec(), survivors.format(""))
}

/// A survivor computes what the original does. The snapshot lists them, to be read as the same mathematics.
#[test]
fn the_five_systems() {
    insta::assert_snapshot!(SYSTEMS.map(|(name, momenta)| trial(name, momenta, |_, _| true)).concat());
}

#[test]
fn the_appendix() {
    // A claim or an equation is tried without the others, which its mutants do not change.
    let is_statement = |text: &str| text.starts_with("claim ") || text.starts_with("d ");
    insta::assert_snapshot!(trial("appendix_b", true, |other, mutated| other == mutated
        || !is_statement(other)
        || !is_statement(mutated)));
}
