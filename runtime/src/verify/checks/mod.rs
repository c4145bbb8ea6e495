//! The checks at one set of sizes.

mod account;
mod averages;

use itertools::Itertools;
use macrodyn_core::{self as compiler, Diagnostic, Equation, Model, Place, Span, Tables};
use macrodyn_solver::Point;

use super::{
    agreement::{self, Agreement},
    blame::BUDGET,
    compare::{self, Pair, Side},
    trial::{Length, Setup, TAME, Trial},
};
use crate::{
    Error,
    verdict::{Check, Report},
};

/// Trials that are looked through for new branches, and how many of them are kept.
const CANDIDATES: usize = 120;
const BRANCHES: usize = 24;
/// The operations that a glance spends on tame trials, though it has one at least.
const GLANCE: f64 = 5e3;
/// The longest subject that the list of checks shows whole.
const SUBJECT: usize = 60;

/// Two values that should be equal.
#[derive(Clone, PartialEq)]
pub struct Identity {
    pub sides: [Side; 2],
    /// What the second is called in the list of checks.
    pub standard: String,
}

impl Identity {
    /// For each of some models, the places that the sides have in it.
    pub fn places(identities: &[Self], models: usize) -> Vec<Vec<Place>> {
        let sides = identities.iter().flat_map(|identity| &identity.sides);
        let of_model = |model| sides.clone().filter(|side| side.0 == model).map(|side| side.1.clone()).collect();
        (0..models).map(of_model).collect()
    }
}

/// Which states are drawn at one set of sizes.
pub struct Scope<'a> {
    pub seed: u64,
    /// The parameters that are not drawn.
    pub held: &'a [&'a str],
    pub is_symmetric: bool,
    /// The constants, if they are not drawn.
    pub start: Option<&'a Point>,
    /// Those of the vectors in further trials, and in quadrature.
    pub lengths: &'a [Length],
    /// Whether it is only the sizes that are new, so that few states will do.
    pub is_glance: bool,
}

/// What is known of a check, beside what the report says.
struct Record {
    /// What tells it from the others.
    key: (Span, String, String),
    difference: Option<Diagnostic>,
    /// Why no value may have been compared, unless none was finite.
    obstacle: Option<String>,
    /// Its account if none was.
    unfinite: String,
}

/// What is known of the checks so far.
#[derive(Default)]
pub struct Findings {
    pub report: Report,
    /// Whether an integrand has had a ReLU unit or a condition.
    pub has_kinks: bool,
    records: Vec<Record>,
    /// Each comparison in a condition, and whether it has been false and true.
    branches: Vec<(String, [bool; 2])>,
    /// Each time that an average was not integrated: its check, the sizes and lengths, and why.
    skipped: Vec<(usize, String, String)>,
    /// What is left to spend on finding terms at fault.
    budget: f64,
    is_quick: bool,
    /// Whether a difference counts as one where few sites stand in for many.
    trusts_posing: bool,
}

const UNFINITE: &str = "this is not finite at any state that was drawn, so it cannot be checked";

fn place(model: &Model, span: Span) -> String {
    let source = &model.sources[span.source];
    format!("{}:{}", source.name.trim_end_matches(" (built in)"), source.text[..span.start].matches('\n').count() + 1)
}

/// The sizes that a model's few sites stand in for, if they do.
pub fn posed(model: &Model) -> Option<String> {
    Some(model.posed_sizes().map(|(name, value)| format!("{name}={value}")).join(" ")).filter(|own| !own.is_empty())
}

/// The values of the free indices, as the start of a phrase.
fn component(model: &Model, value: &Equation, at: &[usize]) -> String {
    if value.rank() == 0 { String::new() } else { format!("at {}, ", model.indices_at(value, at)) }
}

impl Findings {
    pub fn new(is_quick: bool) -> Self {
        Self { budget: if is_quick { 0.0 } else { BUDGET }, is_quick, ..Self::default() }
    }

    /// For [`Self::agreement`].
    pub fn of_agreement() -> Self {
        Self { trusts_posing: true, ..Self::new(true) }
    }

    /// Says that an identity was not checked where it may fail.
    pub fn leave_unchecked(&mut self, model: &Model, identity: &Identity, why: String) {
        let (subject, span) = model.title(&identity.sides[0].1);
        let check = self.check(model, span, subject, &identity.standard);
        self.report.checks[check].unchecked.get_or_insert(why);
    }

    fn check(&mut self, model: &Model, span: Span, subject: String, standard: &str) -> usize {
        let key = (span, subject.clone(), standard.to_owned());
        self.records.iter().position(|known| known.key == key).unwrap_or_else(|| {
            let advice = "a parameter is drawn from its range, if it has one: `param p = 2 in 1..3;`";
            let unfinite = Diagnostic::new(span, UNFINITE).help(advice).render(&model.sources);
            self.records.push(Record { key, difference: None, obstacle: None, unfinite });
            let cut = subject.char_indices().nth(SUBJECT).map(|(cut, _)| format!("{}…", &subject[..cut]));
            let (subject, place, standard) = (cut.unwrap_or(subject), place(model, span), standard.to_owned());
            self.report.checks.push(Check {
                subject,
                place,
                standard,
                values: 0,
                dimensions: 0,
                failure: None,
                unchecked: None,
            });
            self.records.len() - 1
        })
    }

    fn fail(&mut self, check: usize, model: &Model, difference: Diagnostic) {
        self.report.checks[check].failure.get_or_insert_with(|| difference.render(&model.sources));
        self.records[check].difference.get_or_insert(difference);
    }

    /// Compares the sides of some identities. Gives `None` if an evaluation takes more than `work` operations.
    pub fn compare_at<'a>(
        &mut self,
        models: Vec<&'a Model>,
        identities: &[Identity],
        scope: &Scope<'a>,
        work: f64,
    ) -> Result<Option<Setup<'a>>, Error> {
        let places = Identity::places(identities, models.len());
        let lowered = models.iter().zip(&places).map(|(model, places)| {
            // An error in a derived equation is best told by the lowering that a run would make.
            compare::lower(model, places).map_err(|errors| compiler::lower(model).err().unwrap_or(errors))
        });
        let tables: Vec<_> = lowered.try_collect()?;
        let needed = tables.iter().map(Tables::work).sum::<f64>();
        if needed > work {
            return Ok(None);
        }
        let comparisons = models.iter().zip(&places).map(|(model, own)| {
            let places = if scope.is_glance { own.clone() } else { model.places() };
            model.comparisons(&places.iter().map(|place| model.value_at(place)).collect_vec())
        });
        let comparisons = comparisons.collect_vec();
        let parameters = models.iter().flat_map(|model| model.parameter_views());
        let defaults = parameters.filter_map(|own| own.1.filter(|_| scope.held.contains(&own.0)));
        let setup = Setup {
            seed: scope.seed,
            held: scope.held,
            thresholds: comparisons.iter().flat_map(|own| Model::numbers(own)).chain(defaults).collect(),
            compared: models.iter().zip(&comparisons).flat_map(|(model, own)| model.names_in(own)).collect(),
            sites: models[0].size_values().iter().map(|size| size.1).max().filter(|_| scope.is_symmetric),
            reads_dimension: tables.iter().any(|tables| tables.reads("N") || tables.reads("dot(xi, xi)")),
            start: scope.start,
            models,
        };
        let tame = if scope.is_glance { ((GLANCE / needed) as usize).clamp(1, TAME) } else { TAME };
        let mut trials = self.trials(&setup, &comparisons, tame);
        let extremes = scope.lengths.iter().filter(|&&length| length != Length::Ordinary);
        trials.extend(extremes.map(|&length| Trial::of_length(&setup, length)));
        self.compare(&setup, identities, &places, &tables, &trials);
        drop(trials);
        Ok(Some(setup))
    }

    /// Some tame trials, and each further one that takes the conditions another way.
    fn trials<'s>(&mut self, setup: &'s Setup, comparisons: &[Vec<Equation>], tame: usize) -> Vec<Trial<'s>> {
        let lowered = setup.models.iter().zip(comparisons).filter(|(_, own)| !own.is_empty());
        let lowered = lowered
            .filter_map(|(model, own)| Some((model, own, macrodyn_core::tables(model, own).ok()?)))
            .collect_vec();
        let (mut trials, mut seen) = (Vec::new(), Vec::new());
        for number in 0..if lowered.is_empty() { tame } else { CANDIDATES } {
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
            if number < tame || !seen.contains(&outcomes) && trials.len() < TAME + BRANCHES {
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
    fn compare(
        &mut self,
        setup: &Setup,
        identities: &[Identity],
        places: &[Vec<Place>],
        tables: &[Tables],
        trials: &[Trial],
    ) {
        for trial in trials {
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
                    pairs.iter().filter(|pair| pair.is_telling()).count() + usize::from(pairs.is_empty());
                if pairs.iter().any(Pair::is_finite) {
                    self.records[check].obstacle =
                        Some("rounding leaves too few digits at every state that was drawn".to_owned());
                }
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
                if let (Some(_), Some(posed)) = (worst, posed(model).filter(|_| !self.trusts_posing)) {
                    let why = format!("it seems to fail at {posed}, where a whole evaluation takes too long");
                    self.report.checks[check].unchecked.get_or_insert(why);
                } else if let Some(pair) = worst.filter(|_| self.report.checks[check].failure.is_none()) {
                    let others = trials.iter().filter(|other| !std::ptr::eq(*other, trial));
                    let trials = [trial].into_iter().chain(others).take(3).collect_vec();
                    let account = self.account(setup, identity, pair, &trials);
                    self.fail(check, model, account);
                }
            }
        }
    }

    pub fn agreement(self) -> Agreement {
        let mut agreement = Agreement::default();
        for (check, record) in self.report.checks.into_iter().zip(self.records) {
            let why = (check.values == 0).then(|| record.obstacle.unwrap_or(UNFINITE.to_owned()));
            match record.difference {
                Some(difference) => agreement.differences.push((check.subject, difference)),
                None => agreement.doubts.extend(why.map(|why| agreement::not_compared(&check.subject, &why))),
            }
        }
        agreement
    }

    pub fn finish(mut self) -> Report {
        for (check, record) in self.report.checks.iter_mut().zip(self.records) {
            let why = check.unchecked.take().or(record.obstacle.filter(|_| check.values == 0));
            if why.is_none() && check.values == 0 {
                check.failure.get_or_insert(record.unfinite);
            }
            check.unchecked = why.filter(|_| check.failure.is_none());
        }
        let skipped = self.skipped.into_iter().filter(|own| self.report.checks[own.0].unchecked.is_none());
        let skipped = skipped.sorted_by(|left, right| (left.0, &left.2).cmp(&(right.0, &right.2)));
        for ((check, why), times) in &skipped.chunk_by(|own| (own.0, own.2.clone())) {
            let (Check { subject, place, .. }, times) = (&self.report.checks[check], times.map(|own| own.1).join(";"));
            self.report.notes.push(format!("`{subject}` at {place} was not integrated{times}: {why}"));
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
