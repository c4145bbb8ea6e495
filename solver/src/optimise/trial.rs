//! One run under a plan, and what it scores.

use std::{collections::BTreeSet, ops::ControlFlow};

use super::plan::Plan;
use crate::{
    error::Error,
    integrate::{noise, options::Integration, trajectory::Trajectory},
    limits,
    problem::Problem,
    progress::{Progress, Watcher},
    results::{curve::Curve, point::Point},
};

/// A trial may take this many times the steps of the best so far, and for least time, last this many times as long.
const MORE_STEPS: usize = 8;
const LONGER: f64 = 3.0;
/// A value must be so many times its rounding to guide a descent.
pub const ROUNDINGS: f64 = 1e4;
/// The part of a trial's value that may be due to rounding.
const AGREEMENT: f64 = 1e-3;
/// A smaller gain is taken for a step along the gradient, which rounding does not steer.
const LEAP: f64 = 0.1;
/// The steps that every trial may take.
pub const FEW_STEPS: usize = 3000;

pub struct Trial {
    pub plan: Plan,
    /// What is made least: the objective, or the time since the start.
    pub value: f64,
    /// The least size of a value that rounding leaves enough digits.
    pub floor: f64,
    pub end: Point,
    pub trajectory: Trajectory,
}

impl Trial {
    pub fn is_near_rounding(&self) -> bool {
        (-100.0 * self.floor..=self.floor).contains(&self.value)
    }

    /// The comparisons of the state that change sides in the run.
    pub fn crossings(&self) -> BTreeSet<usize> {
        self.trajectory.restarts.iter().filter_map(|restart| restart.crossed).collect()
    }
}

pub struct Runner<'a> {
    pub problem: Problem,
    pub integration: Integration,
    /// `None` if the time to the stop condition is made least.
    pub horizon: Option<f64>,
    pub watcher: Watcher<'a>,
    /// The steps of a trial that has no other to beat.
    pub budget: usize,
    /// Whether a trial has been given up for its steps.
    pub was_spent: bool,
    pub runs: usize,
    pub best: Option<f64>,
    pub is_interrupted: bool,
}

impl Runner<'_> {
    pub fn start(&self) -> f64 {
        self.problem.setup.start.alpha
    }

    /// Shows progress, and says whether to go on.
    pub fn report(&mut self, alpha: f64) -> bool {
        let offset = if self.horizon.is_some() { 0.0 } else { self.start() };
        let progress = Progress { alpha, fraction: None, steps: self.runs, best: self.best.map(|best| best + offset) };
        self.is_interrupted |= (self.watcher)(progress).is_break();
        !self.is_interrupted
    }

    /// Runs a plan. One that takes far more steps or time than `incumbent` is given up, since a bad rate can take for ever.
    pub fn run(&mut self, plan: Plan, incumbent: Option<&Trial>) -> Result<Trial, Error> {
        let (start, problem) = (self.start(), plan.applied(&self.problem)?);
        // Without the limit, a control that is better the larger it is would raise its own budget for ever.
        let most = if plan.is_constant() { limits::SCAN_STEPS } else { MORE_STEPS * limits::SCAN_STEPS };
        let budget = incumbent
            .map_or(self.budget, |incumbent| most.min(FEW_STEPS + MORE_STEPS * incumbent.trajectory.steps.len()));
        let end =
            self.horizon.unwrap_or(incumbent.map_or(limits::HORIZON, |incumbent| start + LONGER * incumbent.value));
        let mut trajectory = Trajectory::default();
        self.runs += 1;
        let (curve, mut value) = self.score(&problem, end, budget, Some(&mut trajectory))?;
        // A search seeks out whatever lowers the value, and so too the runs in which rounding does.
        let least_gain = if curve.rounding.stop_uncertainty > 0.0 { 0.0 } else { LEAP };
        if curve.rounding.is_doubtful && incumbent.is_none_or(|best| value < best.value - least_gain * best.value.abs())
        {
            // With no trajectory to keep, it may go on in double-doubles.
            let (check, checked) = self.score(&problem, end, budget, None)?;
            if check.rounding.stop_uncertainty > AGREEMENT * checked.abs() {
                return Err(Error::NotFound("rounding decides when the stop condition holds".to_owned()));
            } else if checked > value + AGREEMENT * value.abs() {
                value = checked;
            }
        }
        let last = curve.last();
        let floor = match self.horizon {
            Some(_) => {
                let mut evaluator = problem.evaluator()?;
                let rounding =
                    noise::near(last.state(), |state| Some(vec![evaluator.objective(last.alpha, state).ok()?]));
                (ROUNDINGS * rounding.map_or(0.0, |own| own[0])).max(limits::UNDERFLOW).max(self.integration.atol)
            }
            None => 0.0,
        };
        self.best = Some(self.best.map_or(value, |best| best.min(value)));
        Ok(Trial { plan, value, floor, end: last, trajectory })
    }

    /// A run of at most `budget` steps, and the value at its end.
    fn score(
        &mut self,
        problem: &Problem,
        end: f64,
        budget: usize,
        trajectory: Option<&mut Trajectory>,
    ) -> Result<(Curve, f64), Error> {
        let curve = self.watched(problem, self.integration.ending_at(end), budget, trajectory)?;
        let last = curve.last();
        let value = match self.horizon {
            Some(_) => problem.evaluator()?.objective(last.alpha, last.state())?,
            None if curve.stopped() => last.alpha - self.start(),
            None => return Err(Error::NotFound("the stop condition never holds".to_owned())),
        };
        Ok((curve, value))
    }

    /// The run under the best plan, with the rows that were asked for. After an interruption it is the trial's own, in
    /// floats, which is known to end soon.
    pub fn replay(&mut self, plan: &Plan) -> Result<Curve, Error> {
        let problem = plan.applied(&self.problem)?;
        match self.watched(&problem, self.integration.clone(), usize::MAX, None) {
            Err(_) if self.is_interrupted => {
                problem.run().options(self.integration.clone()).trace(Some(&mut Trajectory::default()))
            }
            outcome => outcome,
        }
    }

    fn watched(
        &mut self,
        problem: &Problem,
        options: Integration,
        budget: usize,
        trajectory: Option<&mut Trajectory>,
    ) -> Result<Curve, Error> {
        let mut is_spent = false;
        let run = problem.clone().run().options(options).watch(|progress| {
            is_spent = progress.steps > budget;
            let is_due = progress.steps.is_multiple_of(16);
            if is_spent || is_due && !self.report(progress.alpha) {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        });
        match run.trace(trajectory) {
            Err(_) if is_spent => {
                self.was_spent = true;
                Err(Error::NotFound(format!("the run takes more than {budget} steps")))
            }
            outcome => outcome,
        }
    }
}
