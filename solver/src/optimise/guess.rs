//! The first guesses: constant controls, from a scan outwards from the values that the model gives.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::{
    plan::Plan,
    score::Score,
    trial::{Runner, Trial},
};
use crate::{error::Error, limits, scale::Scale};

/// The scan doubles and halves a value up to this many times.
const REACH: i32 = 48;
/// A direction ends after so many values in a row that fail, or that are no better. At a
/// horizon, the rates that stay on a plateau lie between those that are slow and those that escape.
const FAILURES: usize = 2;
const PATIENCE: usize = 14;
/// A smaller relative gain may be the integrator's error.
const GAIN: f64 = 1e-6;

/// A plan that ran.
pub struct Tried {
    pub plan: Plan,
    pub score: Score,
    pub crossings: BTreeSet<usize>,
}

pub struct Scan<'r, 'a> {
    runner: &'r mut Runner<'a>,
    best: Option<Trial>,
    tried: Vec<Tried>,
    first_failure: Option<Error>,
}

/// The best trial of a scan of each control in turn, and all plans that ran.
pub fn scan(runner: &mut Runner, first: &Plan, unbounded: &[bool]) -> Result<(Trial, Vec<Tried>), Error> {
    let mut scan = Scan { runner, best: None, tried: Vec::new(), first_failure: None };
    loop {
        scan.runner.was_spent = false;
        scan.attempt(first.clone());
        if let Some(mistake @ (Error::Setting(_) | Error::Start(_))) = scan.first_failure {
            return Err(mistake);
        }
        let controls = 0..first.controls.len();
        for control in controls.clone().chain(controls.rev().skip(1)) {
            let centre = scan.best.as_ref().map_or(first, |best| &best.plan).clone();
            scan.outwards(&centre, control);
            if unbounded[control] {
                scan.other_sign(&centre, control);
            }
        }
        match (scan.best, scan.first_failure.take()) {
            (Some(best), _) => return Ok((best, scan.tried)),
            _ if scan.runner.is_interrupted => return Err(Error::NotFound("it was interrupted".to_owned())),
            _ if scan.runner.was_spent && scan.runner.budget < limits::SCAN_STEPS => scan.runner.budget *= 10,
            (None, failure) => {
                let names = first.controls.iter().map(|control| format!("`{}`", control.name)).join(" and ");
                let failure = failure.map(|own| own.to_string()).unwrap_or_default();
                return Err(Error::NotFound(format!(
                    "no constant value of {names} gives a first guess; at the model's own, {failure}"
                )));
            }
        }
        scan.best = None;
    }
}

impl Scan<'_, '_> {
    /// Whether a plan is the best so far, unless it fails.
    fn attempt(&mut self, plan: Plan) -> Option<bool> {
        let trial = self
            .runner
            .run(plan, self.best.as_ref())
            .map_err(|error| _ = self.first_failure.get_or_insert(error))
            .ok()?;
        let score = self.runner.score(&trial);
        self.tried.push(Tried { plan: trial.plan.clone(), score, crossings: trial.crossings() });
        let is_best = self.best.as_ref().is_none_or(|best| score.beats(self.runner.score(best), GAIN));
        if is_best {
            self.best = Some(trial);
        }
        Some(is_best)
    }

    fn outwards(&mut self, centre: &Plan, control: usize) {
        // For each direction: its sign, and its failures and its disappointments in a row.
        let mut directions = [(1.0, 0, 0), (-1.0, 0, 0)];
        for distance in 1..=REACH {
            for (sign, failures, disappointments) in &mut directions {
                let is_hopeless = self.best.is_some() && (*failures >= FAILURES || *disappointments >= PATIENCE);
                if is_hopeless || self.runner.is_interrupted {
                    continue;
                }
                let mut plan = centre.clone();
                plan.coordinates[control] += *sign * f64::from(distance) * std::f64::consts::LN_2;
                (*failures, *disappointments) = match self.attempt(plan) {
                    Some(true) => (0, 0),
                    Some(false) => (0, *disappointments + 1),
                    None => (*failures + 1, *disappointments + 1),
                };
            }
        }
    }

    /// Where no value runs, or the best is as good as zero, the true one may lie beyond. The control is then free of its sign.
    fn other_sign(&mut self, centre: &Plan, control: usize) {
        let given = centre.value(control, 0.0);
        if centre.controls[control].scale.only_sign().is_none() {
            return;
        }
        let freed = |plan: &Plan, part: f64| {
            let (mut plan, scale) = (plan.clone(), Scale::free(given.abs()));
            (plan.controls[control].scale, plan.coordinates[control]) = (scale, scale.coordinate(-part * given));
            plan
        };
        let Some(best) = &self.best else {
            let mirrored = freed(centre, 1.0);
            self.attempt(mirrored.clone());
            return self.outwards(&mirrored, control);
        };
        let size = |plan: &Plan| plan.value(control, 0.0).abs();
        let smallest = self.tried.iter().min_by(|left, right| size(&left.plan).total_cmp(&size(&right.plan)));
        if smallest.is_none_or(|own| self.runner.score(best).beats(own.score, 10.0 * GAIN)) {
            return;
        }
        for plan in [1.0, 0.1, 0.01].map(|part| freed(&best.plan, part)) {
            self.attempt(plan);
        }
    }
}
