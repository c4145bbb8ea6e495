//! The checks at one set of sizes.

mod account;
mod averages;
mod lowering;

use itertools::Itertools;
use macrodyn_core::{
    self as compiler, Diagnostic, Span, show_expr,
    tree::{Equation, Form, Head, Model},
};
use macrodyn_solver::Point;

use super::{
    blame::BUDGET,
    compare::{self, Pair},
    evaluate::{Coefficients, Failure, Formulas, Leaf, Vector},
    quadrature::Obstacle,
    reads,
    sizes::{WIDEST_WORK, posed},
    statement::{self, Identity, Place},
    symmetry::{Blocks, Groups},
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
/// The operations that the trials at one set of sizes may spend on averages that are not separable.
const JOINT_WORK: f64 = 1e9;
/// The longest subject that the list of checks shows whole.
const SUBJECT: usize = 60;

/// Which states are drawn at one set of sizes.
#[derive(Default)]
pub struct Scope<'a> {
    pub seed: u64,
    /// The parameters that are not drawn.
    pub held: &'a [&'a str],
    /// Those whose permutations leave the states unchanged, if they are to be site-symmetric.
    pub groups: Option<&'a Groups>,
    /// The constants, if they are not drawn.
    pub start: Option<&'a Point>,
    /// Those of the vectors in further trials, and in quadrature.
    pub lengths: &'a [Length],
    /// Whether it is only the sizes that are new, so that few states will do.
    pub is_glance: bool,
    /// Whether the lowering of the first model is checked too, and its averages.
    pub checks_compiler: bool,
}

/// How one check has come out.
pub enum Outcome {
    Agrees,
    Differs(Diagnostic),
    NotCompared(String),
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
    /// Whether one has broken elsewhere than on planes through the origin.
    pub has_thresholds: bool,
    records: Vec<Record>,
    /// Each comparison in a condition, and whether it has been false and true.
    branches: Vec<(String, [bool; 2])>,
    /// Each time that an average was not integrated: its check, the sizes and lengths, and why.
    skipped: Vec<(usize, String, Obstacle)>,
    /// What is left to spend on finding terms at fault.
    budget: f64,
    is_quick: bool,
    has_checked_lowering: bool,
    /// Whether a difference counts as one where few sites stand in for many.
    trusts_posing: bool,
}

const UNFINITE: &str = "this is not finite at any state that was drawn, so it cannot be checked";
const OWN_FAULT: &str = "this is a fault of macrodyn, and not of the model";

pub fn place(model: &Model, span: Span) -> String {
    let source = &model.sources[span.source];
    format!("{}:{}", source.name.trim_end_matches(" (built in)"), source.text[..span.start].matches('\n').count() + 1)
}

/// The values of the free indices, as the start of a phrase.
fn component(model: &Model, head: &Head, at: &[usize]) -> String {
    let index = |(&index, site): (&usize, &usize)| format!("{} = {}, ", model.indices[index].name, site + 1);
    if at.is_empty() { String::new() } else { format!("at {}", head.indices.iter().zip(at).map(index).join("")) }
}

/// The trials to make, where such averages take this `work` in each. Past the budget the vectors lie in a plane, where
/// an average of any number of fields is quick and has all its digits. There is one trial at least.
fn affordable<'s>(trials: &[Trial<'s>], work: f64) -> Vec<Trial<'s>> {
    let (whole, rest) = trials.split_at(((JOINT_WORK / work) as usize).min(trials.len()));
    let all = whole.iter().cloned().chain(rest.iter().filter_map(Trial::in_a_plane)).collect_vec();
    if all.is_empty() { trials.iter().take(1).cloned().collect() } else { all }
}

impl Findings {
    pub fn new(is_quick: bool) -> Self {
        Self { budget: if is_quick { 0.0 } else { BUDGET }, is_quick, ..Self::default() }
    }

    /// For [`Self::outcomes`].
    pub fn of_agreement() -> Self {
        Self { trusts_posing: true, ..Self::new(true) }
    }

    /// Says that an identity was not checked where it may fail.
    pub fn leave_unchecked(&mut self, model: &Model, identity: &Identity, why: String) {
        let (subject, span) = identity.sides[0].1.title(model);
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
                is_average: false,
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
        let (mut formulas, mut needed) = (Vec::new(), 0.0);
        for (&model, places) in models.iter().zip(&places) {
            match Formulas::new(model, &statement::values(model, places), work - needed) {
                Ok(own) => formulas.push(own),
                Err(Failure::TooLarge) => return Ok(None),
                // An error in a derived equation is best told by the lowering that a run would make.
                Err(Failure::Refused(errors)) => return Err(compiler::lower(model).err().unwrap_or(errors).into()),
            }
            needed = formulas.iter().map(|own| own.work).sum();
        }
        let comparisons = models.iter().zip(&places).map(|(model, own)| {
            let places = if scope.is_glance { own.clone() } else { Place::all(model) };
            reads::comparisons(model, &statement::values(model, &places))
        });
        let comparisons = comparisons.collect_vec();
        let compared = (models.iter().zip(&comparisons))
            .flat_map(|(&model, own)| own.iter().flat_map(|own| own.value.parts()).map(move |part| (model, part)));
        let compared = compared.collect_vec();
        let numbers = compared.iter().map(|own| own.1).filter(|part| matches!(part.form, Form::Number(_)));
        let names = compared.iter().filter_map(|(model, part)| match part.form {
            Form::Symbol(symbol, _) => Some(model.head(symbol).name.clone()),
            _ => None,
        });
        let held =
            models.iter().flat_map(|model| &model.parameters).filter(|own| scope.held.contains(&&*own.head.name));
        let mut leaves = formulas.iter().flat_map(|own| own.tape.leaves());
        let setup = Setup {
            seed: scope.seed,
            held: scope.held,
            thresholds: numbers.chain(held.map(|own| &own.value)).filter_map(|own| own.constant()).collect(),
            compared: names.collect(),
            blocks: scope.groups.map(|groups| Blocks::new(groups, &models)),
            reads_dimension: leaves.any(|leaf| matches!(leaf, Leaf::Dimension | Leaf::Dot(Vector::Input(..), _))),
            start: scope.start,
            models: models.clone(),
        };
        let tame = if scope.is_glance { ((GLANCE / needed) as usize).clamp(1, TAME) } else { TAME };
        let mut trials = self.trials(&setup, &comparisons, tame);
        let extremes = scope.lengths.iter().filter(|&&length| length != Length::Ordinary);
        trials.extend(extremes.map(|&length| Trial::of_length(&setup, length)));
        let joint_work = formulas.iter().map(Formulas::joint_work).fold(0.0, |total, own| total + own);
        if joint_work * trials.len() as f64 > JOINT_WORK && comparisons.iter().flatten().any(|own| !own.value.random) {
            let note = "where numerical averages take long, other states were drawn, so a branch may have been missed";
            self.report.notes.push(note.to_owned());
        }
        self.compare(&setup, identities, &places, &formulas, &affordable(&trials, joint_work));
        if scope.checks_compiler && !self.has_checked_lowering {
            self.check_lowering(models[0], &trials);
        }
        drop(trials);
        Ok(Some(setup))
    }

    /// Some tame trials, and each further one that takes the conditions another way.
    fn trials<'s>(&mut self, setup: &'s Setup, comparisons: &[Vec<Equation>], tame: usize) -> Vec<Trial<'s>> {
        let conditions = setup.models.iter().zip(comparisons).filter(|(_, own)| !own.is_empty());
        let (formulas, names): (Vec<_>, Vec<_>) = conditions
            .filter_map(|(model, own)| {
                let name =
                    |own: &Equation| format!("`{}` at {}", show_expr(model, &own.value), place(model, own.value.span));
                Some((Formulas::new(model, own, WIDEST_WORK).ok()?, own.iter().map(name).collect_vec()))
            })
            .unzip();
        let (mut trials, mut seen, names) = (Vec::new(), Vec::new(), names.concat());
        for number in 0..if formulas.is_empty() { tame } else { CANDIDATES } {
            let trial = Trial::new(setup, number);
            let truths = |(known, components): (Coefficients, usize)| {
                let has = |truth: f64| known.values().any(|own| own.value == truth);
                [has(0.0) || known.len() < components, has(1.0)]
            };
            let outcomes =
                formulas.iter().flat_map(|own| trial.evaluate(own).into_iter().zip(own.values.iter().map(Vec::len)));
            let outcomes = outcomes.map(truths).collect_vec();
            if number < tame || !seen.contains(&outcomes) && trials.len() < TAME + BRANCHES {
                for (comparison, truths) in names.iter().zip(&outcomes) {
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

    /// `formulas` has, for each model, the values at its `places`.
    fn compare(
        &mut self,
        setup: &Setup,
        identities: &[Identity],
        places: &[Vec<Place>],
        formulas: &[Formulas],
        trials: &[Trial],
    ) {
        let mut checks = vec![None; identities.len()];
        for trial in trials {
            if self.is_quick && self.report.failures().next().is_some() {
                return;
            }
            let values = formulas.iter().map(|own| trial.evaluate(own)).collect_vec();
            for (identity, check) in identities.iter().zip(&mut checks) {
                let (model, place) = (setup.models[identity.sides[0].0], &identity.sides[0].1);
                let check = *check.get_or_insert_with(|| {
                    let (subject, span) = place.title(model);
                    self.check(model, span, subject, &identity.standard)
                });
                let pairs = compare::pairs(identity.sides.each_ref().map(|(model, place)| {
                    &values[*model][places[*model].iter().position(|own| own == place).expect("it was evaluated")]
                }));
                // Sides that are zero by their form have no coefficients.
                self.report.checks[check].values +=
                    pairs.iter().filter(|pair| pair.is_telling()).count() + usize::from(pairs.is_empty());
                if pairs.iter().any(Pair::is_finite) {
                    self.records[check].obstacle = Some(
                        "rounding or numerical averages leave too few digits at every state that was drawn".to_owned(),
                    );
                }
                if pairs.iter().any(|pair| pair.sides[0].value.is_nan() != pair.sides[1].value.is_nan()) {
                    let place = &self.report.checks[check].place;
                    let note =
                        format!("at {place}, one side alone is not a number at some states, which were passed over");
                    self.report.notes.push(note);
                }
                let worst = compare::worst(&pairs);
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

    /// The subject of each check, with its outcome.
    pub fn outcomes(self) -> impl Iterator<Item = (String, Outcome)> {
        self.report.checks.into_iter().zip(self.records).map(|(check, record)| {
            let outcome = match record.difference {
                Some(difference) => Outcome::Differs(difference),
                None if check.values == 0 => Outcome::NotCompared(record.obstacle.unwrap_or(UNFINITE.to_owned())),
                None => Outcome::Agrees,
            };
            (check.subject, outcome)
        })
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
        for ((check, why), times) in &skipped.chunk_by(|own| (own.0, own.2)) {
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
        self.report.checks.sort_by_key(|check| check.is_average);
        self.report.notes = self.report.notes.into_iter().unique().collect();
        self.report
    }
}
