//! Follows `use` from one text to all that it takes in.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    ast::{Body, Name, Statement},
    statement,
};
use crate::{
    language::{Diagnostic, Source},
    limits,
};

/// The statements of a model and of everything that it takes in.
#[derive(Default)]
pub struct Loaded {
    pub sources: Vec<Source>,
    /// The files among them but the first, under each path by which one was used.
    pub files: BTreeMap<String, Source>,
    /// Those of a used file come before those of its user.
    pub statements: Vec<Statement>,
    /// For each source, all that it takes in, directly or not.
    taken_in: Vec<BTreeSet<usize>>,
    /// The sources being read, outermost first.
    open: Vec<usize>,
    tokens_left: usize,
    /// Whether a limit was passed, after which no more is read.
    is_refused: bool,
    /// Whether a text could not be read, so that unknown names are to be expected.
    pub incomplete: bool,
}

pub fn load(root: Source, errors: &mut Vec<Diagnostic>) -> Loaded {
    let mut loaded = Loaded { tokens_left: limits::TOKENS, ..Loaded::default() };
    loaded.add(root, errors);
    loaded
}

impl Loaded {
    /// Whether `used` came to the file of `user` through `use`.
    pub fn takes_in(&self, user: &Statement, used: &Statement) -> bool {
        self.taken_in[user.head.name.span.source].contains(&used.head.name.span.source)
    }

    /// Whether a statement stands in a source, or in one that it takes in.
    pub fn holds(&self, source: usize, statement: &Statement) -> bool {
        let own = statement.head.name.span.source;
        own == source || self.taken_in[source].contains(&own)
    }

    /// Takes in statements that the compiler has written, as a text that no other uses.
    pub fn imply(&mut self, source: Source, errors: &mut Vec<Diagnostic>) {
        self.tokens_left = limits::TOKENS;
        self.add(Source { is_implied: true, ..source }, errors);
    }

    fn add(&mut self, source: Source, errors: &mut Vec<Diagnostic>) -> usize {
        let number = self.sources.len();
        let oversized = source.text.len() > limits::FILE_BYTES;
        self.sources.push(source);
        self.taken_in.push(BTreeSet::new());
        if oversized {
            let limit = limits::FILE_BYTES >> 20;
            self.refuse(
                Diagnostic::new(None, format!("the model is larger than the limit of {limit} MiB")).past_limit(),
                errors,
            );
            return number;
        }
        let Some(statements) = statement::parse(&self.sources, number, &mut self.tokens_left, errors) else {
            self.refuse(statement::too_long(), errors);
            return number;
        };
        self.open.push(number);
        let (mut own, mut seen) = (Vec::new(), BTreeSet::new());
        for statement in statements {
            let Body::Use { is_path } = statement.body else {
                own.push(statement);
                continue;
            };
            if self.is_refused || !seen.insert((statement.head.name.text.clone(), is_path)) {
                continue;
            }
            match self.take_in(&statement.head.name, is_path, errors) {
                Ok(used) => {
                    let indirect = self.taken_in[used].clone();
                    self.taken_in[number].extend(indirect.into_iter().chain([used]));
                }
                Err(error) => {
                    self.incomplete = true;
                    self.is_refused |= errors.len() > limits::FILES;
                    errors.push(error);
                }
            }
        }
        self.statements.extend(own);
        self.open.pop();
        number
    }

    fn refuse(&mut self, error: Diagnostic, errors: &mut Vec<Diagnostic>) {
        (self.incomplete, self.is_refused) = (true, true);
        errors.push(error);
    }

    fn take_in(&mut self, name: &Name, is_path: bool, errors: &mut Vec<Diagnostic>) -> Result<usize, Diagnostic> {
        let error = |message: String| Diagnostic::new(name.span, message);
        let source = if is_path {
            let path = self.sources[name.span.source].folder.join(&name.text);
            let shown = path.display().to_string();
            let source = self.sources[0].carried.get(&shown).cloned().map_or_else(|| Source::read(&path), Ok);
            let source = source.map_err(|cause| error(format!("cannot read `{shown}`: {cause}")))?;
            self.files.insert(shown, source.clone());
            source
        } else {
            Source::built_in(&name.text).ok_or_else(|| {
                error(format!("there is no built-in model `{}`", name.text))
                    .help(format!("for a file, write `use \"{}.eq\";`", name.text))
                    .suggest(&name.text, macrodyn_equations::MODELS.iter().map(|model| model.0))
            })?
        };
        let same = |known: &Source| known.path == source.path && (is_path || known.name == source.name);
        match self.sources.iter().position(same) {
            Some(known) if self.open.contains(&known) => {
                let cycle = self.open.iter().skip_while(|&&open| open != known).chain([&known]);
                let names: Vec<_> = cycle.map(|&open| self.sources[open].name.as_str()).collect();
                Err(error(format!("these files use each other in a cycle: {}", names.join(" → "))))
            }
            Some(known) => Ok(known),
            None if self.sources.len() >= limits::FILES => {
                Err(error(format!("the model uses more than the limit of {} files", limits::FILES)))
            }
            None => Ok(self.add(source, errors)),
        }
    }
}

/// A text with all the files that it takes in, so that it needs none of them again.
pub fn self_contained(source: Source) -> Source {
    Source { carried: load(source.clone(), &mut Vec::new()).files.into(), ..source }
}
