//! The term at fault in a false identity: the one whose change would make it true.

use itertools::Itertools;
use macrodyn_core::{Model, Span};
use macrodyn_solver::short;

use super::{
    compare::{self, Pair},
    edit::{Change, Site},
    evaluate::{Coefficients, Formulas},
    sizes::WIDEST_WORK,
    statement::Side,
    trial::Trial,
};

/// About how many operations are spent on all the failures of one verification.
pub const BUDGET: f64 = 2e7;
/// The operations of a numerical average that take as long as one that is recorded and run with its error.
const RECORDED: f64 = 50.0;
/// What lowering an edited model counts as.
const LOWERING: f64 = 2e4;
/// A fitted factor has errors of its own, so it is given this much more room.
const FITTED: f64 = 10.0;

pub struct Blame {
    pub span: Option<Span>,
    pub advice: String,
}

pub struct Inquiry<'a> {
    pub models: &'a [&'a Model],
    pub sides: &'a [Side; 2],
    /// The one that failed, and some others, so that no change fits by chance.
    pub trials: &'a [&'a Trial<'a>],
    pub budget: &'a mut f64,
}

/// For each trial, the values of both sides.
type Values = Vec<[Coefficients; 2]>;

/// A term, its side, and what it adds to the left side less the right at each component of each trial.
struct Term {
    side: usize,
    site: Site,
    share: Vec<Vec<f64>>,
}

impl Inquiry<'_> {
    fn evaluate(&mut self, model: &Model, side: usize) -> Option<Vec<Coefficients>> {
        let formulas = Formulas::new(model, &[self.sides[side].1.value(model)], WIDEST_WORK).ok();
        *self.budget -= LOWERING
            + formulas.as_ref().map_or(0.0, |own| (own.work + own.joint_work() / RECORDED) * self.trials.len() as f64);
        let formulas = formulas?;
        Some(self.trials.iter().map(|trial| trial.evaluate(&formulas).remove(0)).collect())
    }

    /// Both sides after an edit. A definition of one model may be read by both.
    fn edited(&mut self, values: &Values, side: usize, site: &Site, change: &Change) -> Option<Values> {
        if *self.budget < 0.0 {
            return None;
        }
        let (model, mut values) = (site.edited(self.models[self.sides[side].0], change), values.clone());
        for own in (0..2).filter(|&own| self.sides[own].0 == self.sides[side].0).collect_vec() {
            values.iter_mut().zip(self.evaluate(&model, own)?).for_each(|(values, new)| values[own] = new);
        }
        Some(values)
    }

    fn blame(&self, side: usize, site: &Site, advice: impl Fn(&str) -> String) -> Blame {
        let text = site.show(self.models[self.sides[side].0], None);
        // Both models of a rule have the same texts, and a model that is compared with has its own.
        let is_own = self.models[self.sides[side].0].sources[0].text == self.models[0].sources[0].text;
        Blame { span: Some(site.span()).filter(|_| site.is_written && is_own), advice: advice(&text) }
    }

    pub fn find(&mut self) -> Option<Blame> {
        let [left, right] = [0, 1].map(|side| self.evaluate(self.models[self.sides[side].0], side));
        let values: Values = left?.into_iter().zip(right?).map(<[Coefficients; 2]>::from).collect();
        let pairs = values.iter().map(|sides| compare::pairs(sides.each_ref())).collect_vec();
        let sites = [0, 1].map(|side| Site::all(self.models[self.sides[side].0], &self.sides[side].1));
        // What the rule reads too, or the other model, is not at fault. A statement comes before its definitions.
        let is_common = |(side, site): &(usize, &Site)| {
            site.is_in_definition()
                && self.sides[0].0 != self.sides[1].0
                && sites[1 - side].iter().any(|other| other.is_like(site))
        };
        let sites =
            (0..2).flat_map(|side| sites[side].iter().map(move |site| (side, site))).filter(|site| !is_common(site));
        let (own, defined): (Vec<_>, Vec<_>) = sites.partition(|(_, site)| !site.is_in_definition());

        let mut terms = Vec::new();
        for sites in [own, defined] {
            for &(side, site) in sites.iter().filter(|(_, site)| site.is_term) {
                let Some(without) = self.edited(&values, side, site, &Change::Drop) else { continue };
                let share = |((frame, without), pairs): ((&[Coefficients; 2], &[Coefficients; 2]), &Vec<Pair>)| {
                    let without = compare::pairs_in(frame.each_ref(), without.each_ref());
                    pairs.iter().zip(without).map(|(with, without)| with.difference() - without.difference()).collect()
                };
                let term = Term {
                    side,
                    site: site.clone(),
                    share: values.iter().zip(&without).zip(&pairs).map(share).collect(),
                };
                if let Some(blame) = self.rescaled(&term, &pairs) {
                    return Some(blame);
                }
                terms.push(term);
            }
            for &(side, site) in sites.iter().filter(|(_, site)| site.is_written) {
                let model = self.models[self.sides[side].0];
                // A sign inside a root or a denominator does not act linearly, so no factor has fitted it.
                let negation = (site.is_term && !site.is_outermost()).then_some(Change::Negate);
                for change in site.misreadings(model).into_iter().chain(negation) {
                    if self.edited(&values, side, site, &change).is_some_and(|values| holds(&values)) {
                        return Some(self.blame(side, site, |text| match change {
                            Change::Negate => format!("it holds if `{text}` has the other sign"),
                            _ => format!("it holds with `{}` for `{text}`", site.show(model, Some(&change))),
                        }));
                    }
                }
            }
        }
        self.unmatched(&terms, &pairs)
    }

    /// Whether the identity holds with a multiple of a term, and which.
    fn rescaled(&self, term: &Term, pairs: &[Vec<Pair>]) -> Option<Blame> {
        let fit = |(shares, pairs): (&Vec<f64>, &Vec<Pair>)| {
            let known = || shares.iter().zip(pairs).filter(|(share, pair)| share.is_finite() && pair.is_finite());
            let (along, size) = known()
                .fold((0.0, 0.0), |sums, (share, pair)| (sums.0 + share * pair.difference(), sums.1 + share * share));
            let excess: f64 = if size > 0.0 { along / size } else { 0.0 };
            let room = FITTED * known().map(|(_, pair)| pair.tolerance()).fold(0.0, f64::max);
            let fits = known().all(|(share, pair)| (pair.difference() - excess * share).abs() <= room);
            fits.then_some((size > 0.0).then_some(1.0 - excess))
        };
        let factors: Vec<Option<f64>> = term.share.iter().zip(pairs).map(fit).collect::<Option<_>>()?;
        let factors =
            factors.iter().zip(self.trials).filter_map(|(factor, trial)| Some(((*factor)?, *trial))).collect_vec();
        let constant = |scale: &dyn Fn(&Trial) -> Option<f64>| {
            let values: Vec<f64> =
                factors.iter().map(|(factor, trial)| Some(factor / scale(trial)?)).collect::<Option<_>>()?;
            let is_steady = values.len() > 1
                && values.iter().all(|value| (value - values[0]).abs() <= 1e-7 * values[0].abs().max(1.0));
            is_steady.then(|| (values[0] * 1e8).round() / 1e8)
        };
        let advice = match (constant(&|_| Some(1.0)), term.site.is_written) {
            // That everything is zero is no explanation.
            (Some(0.0), _) if term.site.is_whole() => return None,
            (Some(0.0), true) => "it holds without the term `@`".to_owned(),
            (Some(0.0), false) => "the term `@` is missing".to_owned(),
            (Some(-1.0), true) => "it holds if `@` has the other sign".to_owned(),
            (Some(factor), true) => format!("it holds if `@` is multiplied by {factor}"),
            (Some(factor), false) => format!("the term `@` has come out {factor} times too large"),
            (None, false) => return None,
            (None, true) => {
                let names = self.trials[0].parameters().map(|parameter| parameter.0).cartesian_product([1, -1]);
                let (name, power, number) = names.collect_vec().into_iter().find_map(|(name, power)| {
                    Some((name, power, constant(&|trial| Some(trial.parameter(name)?.powi(power)))?))
                })?;
                let number =
                    if number == 1.0 { String::new() } else { format!(" and multiplied by {}", short(number)) };
                format!("it holds if `@` is {} by `{name}`{number}", if power > 0 { "multiplied" } else { "divided" })
            }
        };
        Some(self.blame(term.side, &term.site, |text| advice.replace('@', text)))
    }

    /// The one term of a written sum that nothing on the other side cancels.
    fn unmatched(&self, terms: &[Term], pairs: &[Vec<Pair>]) -> Option<Blame> {
        let cancel = |first: &Term, second: &Term| {
            let mut shares =
                first.share.iter().flatten().zip(second.share.iter().flatten()).zip(pairs.iter().flatten());
            first.side != second.side
                && shares.all(|((first, second), pair)| (first + second).abs() <= FITTED * pair.tolerance())
        };
        (0..2).rev().find_map(|side| {
            let own = terms.iter().filter(|term| term.side == side && term.site.is_outermost() && term.site.is_written);
            let (matched, unmatched): (Vec<_>, Vec<_>) =
                own.partition(|term| terms.iter().any(|other| cancel(term, other)));
            let [only] = unmatched[..] else { return None };
            (!matched.is_empty()).then(|| {
                self.blame(side, &only.site, |_| "every term but this one has its equal on the other side".to_owned())
            })
        })
    }
}

fn holds(values: &Values) -> bool {
    let pairs = values.iter().map(|sides| compare::pairs(sides.each_ref())).collect_vec();
    pairs[0].iter().all(Pair::is_finite) && !pairs.iter().flatten().any(Pair::differs)
}
