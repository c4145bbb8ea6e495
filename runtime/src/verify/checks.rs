//! The checks at one set of sizes.

use itertools::Itertools;
use macrodyn_core::{Diagnostic, Equation, Model, Place, Span, Tables};

use super::{
    Check, Report,
    blame::{BUDGET, Inquiry},
    compare::{self, Pair, Side},
    quadrature::Averages,
    trial::{Setup, TAME, Trial},
};
use crate::Error;

/// Trials that are looked through for new branches, and how many of them are kept.
const CANDIDATES: usize = 120;
const BRANCHES: usize = 24;
/// The longest subject that the list of checks shows whole.
const SUBJECT: usize = 60;

/// Two values that should be equal.
pub struct Identity {
    pub sides: [Side; 2],
    /// What the second is called in the list of checks.
    pub standard: String,
}

/// What is known of the checks so far.
#[derive(Default)]
pub struct Findings {
    pub report: Report,
    /// For each of the report's checks, what tells it from the others, and its account if nothing was finite.
    keys: Vec<((Span, String, String), String)>,
    /// Each comparison in a condition, and whether it has been false and true.
    branches: Vec<(String, [bool; 2])>,
    /// What is left to spend on finding terms at fault.
    budget: f64,
    is_quick: bool,
}

fn place(model: &Model, span: Span) -> String {
    let source = &model.sources[span.source];
    format!("{}:{}", source.name.trim_end_matches(" (built in)"), source.text[..span.start].matches('\n').count() + 1)
}

/// The values of the free indices, as the start of a phrase.
fn component(model: &Model, value: &Equation, at: &[usize]) -> String {
    if value.rank() == 0 { String::new() } else { format!("at {}, ", model.indices_at(value, at)) }
}

impl Findings {
    pub fn new(is_quick: bool) -> Self {
        Self { budget: if is_quick { 0.0 } else { BUDGET }, is_quick, ..Self::default() }
    }

    fn check(&mut self, model: &Model, span: Span, subject: String, standard: &str) -> usize {
        let key = (span, subject.clone(), standard.to_owned());
        self.keys.iter().position(|known| known.0 == key).unwrap_or_else(|| {
            let unfinite =
                Diagnostic::new(span, "this is not finite at any state that was drawn, so it cannot be checked");
            let unfinite = unfinite.help("a parameter is drawn from its range, if it has one: `param p = 2 in 1..3;`");
            self.keys.push((key, unfinite.render(&model.sources)));
            let cut = subject.char_indices().nth(SUBJECT).map(|(cut, _)| format!("{}…", &subject[..cut]));
            let (subject, place, standard) = (cut.unwrap_or(subject), place(model, span), standard.to_owned());
            self.report.checks.push(Check { subject, place, standard, values: 0, failure: None });
            self.keys.len() - 1
        })
    }

    /// The tame trials, and each further one that takes the conditions another way.
    fn trials<'s>(&mut self, setup: &'s Setup, comparisons: &[Vec<Equation>]) -> Vec<Trial<'s>> {
        let lowered = setup.models.iter().zip(comparisons).filter(|(_, own)| !own.is_empty());
        let lowered =
            lowered.filter_map(|(model, own)| Some((model, own, Tables::new(model, own).ok()?))).collect_vec();
        let (mut trials, mut seen) = (Vec::new(), Vec::new());
        for number in 0..if lowered.is_empty() { TAME } else { CANDIDATES } {
            let trial = Trial::new(setup, number);
            let outcomes = lowered.iter().flat_map(|(model, comparisons, tables)| {
                let truths = |parts: Vec<Vec<f64>>| [0.0, 1.0].map(|truth| parts.iter().flatten().contains(&truth));
                let values = tables.values(&|input, at| trial.input(input, at)).into_iter().map(truths);
                comparisons
                    .iter()
                    .map(|own| format!("`{}` at {}", model.spelling(own), place(model, own.span())))
                    .zip(values)
            });
            let outcomes = outcomes.collect_vec();
            if number < TAME || !seen.contains(&outcomes) && trials.len() < TAME + BRANCHES {
                for (comparison, truths) in &outcomes {
                    match self.branches.iter_mut().find(|known| known.0 == *comparison) {
                        Some((_, known)) => *known = [0, 1].map(|truth| known[truth] || truths[truth]),
                        None => self.branches.push((comparison.clone(), *truths)),
                    }
                }
                seen.push(outcomes);
                trials.push(trial);
            }
        }
        trials
    }

    /// `tables` has, for each model, the values at its `places`.
    pub fn compare(
        &mut self,
        setup: &Setup,
        identities: &[Identity],
        places: &[Vec<Place>],
        tables: &[Tables],
        comparisons: &[Vec<Equation>],
    ) {
        let trials = self.trials(setup, comparisons);
        for trial in &trials {
            if self.is_quick && self.report.failures().next().is_some() {
                return;
            }
            let values = tables.iter().map(|tables| compare::evaluate(tables, trial)).collect_vec();
            for identity in identities {
                let (model, place) = (setup.models[identity.sides[0].0], &identity.sides[0].1);
                let (subject, span) = model.title(place);
                let check = self.check(model, span, subject, &identity.standard);
                let pairs = compare::pairs(identity.sides.each_ref().map(|(model, place)| {
                    &values[*model][places[*model].iter().position(|own| own == place).expect("it was lowered")]
                }));
                // Sides that the algebra has found to be zero have no components.
                self.report.checks[check].values +=
                    pairs.iter().filter(|pair| pair.is_finite()).count() + usize::from(pairs.is_empty());
                if pairs.iter().any(|pair| pair.sides[0].value.is_nan() != pair.sides[1].value.is_nan()) {
                    let place = &self.report.checks[check].place;
                    let note =
                        format!("at {place}, one side alone is not a number at some states, which were passed over");
                    self.report.notes.push(note);
                }
                let worst = pairs
                    .iter()
                    .filter(|pair| pair.differs())
                    .max_by(|left, right| left.difference().abs().total_cmp(&right.difference().abs()));
                if let Some(pair) = worst.filter(|_| self.report.checks[check].failure.is_none()) {
                    let others = trials.iter().filter(|other| !std::ptr::eq(*other, trial));
                    let trials = [trial].into_iter().chain(others).take(3).collect_vec();
                    self.report.checks[check].failure = Some(self.account(setup, identity, pair, &trials));
                }
            }
        }
    }

    fn account(&mut self, setup: &Setup, identity: &Identity, pair: &Pair, trials: &[&Trial]) -> String {
        let (model, place) = (setup.models[identity.sides[0].0], &identity.sides[0].1);
        let ((subject, span), value) = (model.title(place), model.value_at(place));
        let mut component = component(model, &value, &pair.at);
        if !pair.basis.is_empty() {
            component += &format!("in the coefficient of {}, ", model.basis_at(&pair.basis, &pair.at[value.rank()..]));
        }
        let ([left, right], standard) = (pair.sides.map(|side| side.value), &identity.standard);
        let message = match place {
            Place::Claim(..) => {
                format!("this claim is false: {component}the left side is {left:?} and the right side {right:?}")
            }
            _ => {
                format!("`{subject}` differs from {standard}: {component}it is {left:?} and {standard} gives {right:?}")
            }
        };
        let mut help = vec![format!("that is with {}", trials[0].describe())];
        let mut error = Diagnostic::new(span, message);
        let blame = (self.budget > 0.0).then(|| {
            Inquiry { models: &setup.models, sides: &identity.sides, trials, budget: &mut self.budget }.find()
        });
        match blame.flatten() {
            Some(blame) if let Some(part) = blame.span.filter(|part| *part != span) => {
                error = error.related(part, blame.advice)
            }
            Some(blame) => help.push(blame.advice),
            None if matches!(place, Place::Claim(..)) => {
                let tables = compare::lower(model, &identity.sides.clone().map(|side| side.1));
                let read = model.constant_names().find(|name| tables.as_ref().is_ok_and(|own| own.reads(name)));
                help.extend(read.map(|name| format!("`{name}` is drawn too: its `init` plays no part")));
            }
            None => {}
        }
        let (other, other_place) = (setup.models[identity.sides[1].0], &identity.sides[1].1);
        if other.is_derived(other_place) {
            help.push(format!(
                "{standard} gives {} = {}",
                other.title(other_place).0,
                other.spelling(&other.value_at(other_place))
            ));
        }
        let unfollowed = model.parameter_views().filter(|own| own.1.is_none() && trials[0].parameter(own.0).is_some());
        help.extend(unfollowed.map(|own| {
            format!("`{}` can be set, so it was drawn; if it must follow its expression, make it a `let`", own.0)
        }));
        error.help(help.join("\n")).render(&model.sources)
    }

    /// Holds each average that some values need against quadrature.
    pub fn integrate(&mut self, setup: &Setup, model: &Model, values: &[Equation]) -> Result<(), Error> {
        let averages = model.averages(values);
        if averages.is_empty() {
            return Ok(());
        }
        let compiled = Averages::new(model, &averages, super::WORK)?;
        let (trial, outcomes) = match compiled.and_then(|compiled| compiled.compare(setup)) {
            Ok(found) => found,
            Err(reason) => {
                self.report.notes.push(format!("at one of the sizes the averages were not integrated: {reason}"));
                return Ok(());
            }
        };
        for ([average, _], outcomes) in averages.iter().zip(outcomes) {
            let whole = model.spelling(average);
            let check = self.check(model, average.span(), whole.clone(), "quadrature");
            let check = &mut self.report.checks[check];
            check.values += outcomes.iter().filter(|outcome| outcome.closed.is_finite()).count();
            if let Some(own) = outcomes.iter().find(|own| (own.closed - own.integrated).abs() > own.tolerance) {
                let along = own.component.iter().map(|component| format!("along axis {}, ", component + 1)).join("");
                let values = format!("it is {:?} and quadrature gives {:?}", own.closed, own.integrated);
                let message = format!(
                    "the closed form of `{whole}` is wrong: {}{along}{values}",
                    component(model, average, &own.at)
                );
                let help =
                    format!("that is with {}\nthis is a fault of macrodyn, and not of the model", trial.describe());
                check.failure.get_or_insert(Diagnostic::new(average.span(), message).help(help).render(&model.sources));
            }
        }
        Ok(())
    }

    pub fn finish(mut self) -> Report {
        for (check, (_, unfinite)) in
            self.report.checks.iter_mut().zip(self.keys).filter(|(check, _)| check.values == 0)
        {
            check.failure.get_or_insert(unfinite);
        }
        for (comparison, truths) in self.branches {
            let missing =
                ["false", "true"].iter().zip(truths).filter(|(_, is_seen)| !is_seen).map(|truth| truth.0).join(" or ");
            if !missing.is_empty() {
                self.report.notes.push(format!("{comparison} was never {missing}, so that branch is not checked"));
            }
        }
        self.report.checks.sort_by_key(|check| check.standard == "quadrature");
        self.report.notes = self.report.notes.into_iter().unique().collect();
        self.report
    }
}
