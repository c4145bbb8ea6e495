//! One run under a plan, and what it scores.

use std::{collections::BTreeSet, ops::ControlFlow};

use itertools::izip;
use macrodyn_program::{Adjoint, RoutineId};

use super::{
    plan::Plan,
    score::{Score, Sides},
};
use crate::{
    error::Error,
    exec::evaluator::Evaluator,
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
    pub sides: Vec<Sides>,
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

/// The number that is made least, if that is not the time, and then the sides of the constraints.
pub fn goal(evaluator: &mut Evaluator, alpha: f64, state: &[f64]) -> Result<Vec<f64>, Error> {
    let mut values = Vec::new();
    evaluator.evaluate(RoutineId::Objective, (alpha, state), &[], &mut values);
    let Some(at) = values.iter().position(|value| !value.is_finite()) else { return Ok(values) };
    let constraint = evaluator.system().program().adjoint.constraints.iter().rev().nth((values.len() - 1 - at) / 2);
    let name = constraint.map_or("what is minimised".to_owned(), |own| format!("a side of `{}`", own.text));
    Err(Error::NotFinite { name, value: values[at] })
}

pub struct Runner<'a> {
    pub problem: Problem,
    pub integration: Integration,
    /// `None` if the stop condition ends the runs.
    pub horizon: Option<f64>,
    pub watcher: Watcher<'a>,
    /// The steps of a trial that has no other to beat.
    pub budget: usize,
    /// Whether a trial has been given up for its steps.
    pub was_spent: bool,
    pub runs: usize,
    pub best: Option<f64>,
    /// What each constraint's violation is measured in, so that those of any two trials compare.
    pub units: Vec<f64>,
    pub is_interrupted: bool,
}

impl Runner<'_> {
    pub fn start(&self) -> f64 {
        self.problem.setup.start.alpha
    }

    fn adjoint(&self) -> &Adjoint {
        &self.problem.setup.system.program().adjoint
    }

    /// What turns a trial's value into the one that is shown: the time is absolute.
    pub fn offset(&self) -> f64 {
        if self.adjoint().has_objective() { 0.0 } else { self.start() }
    }

    /// The part of its size by which a constraint may be missed. A run's own error is not far below it.
    pub fn tolerance(&self) -> f64 {
        (100.0 * self.integration.rtol).clamp(1e-9, 1e-4)
    }

    pub fn score(&self, trial: &Trial) -> Score {
        let missed = izip!(&trial.sides, &self.units).filter(|(own, _)| !own.holds(self.tolerance()));
        let violation = missed.map(|(own, unit)| (own.excess().abs() / unit).ln_1p()).sum();
        Score { violation, value: trial.value }
    }

    /// Shows progress, and says whether to go on.
    pub fn report(&mut self, alpha: f64) -> bool {
        let offset = self.offset();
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
        let has_objective = self.adjoint().has_objective();
        let fastest = incumbent.filter(|own| !has_objective && self.score(own).is_feasible());
        let end = self.horizon.unwrap_or(fastest.map_or(limits::HORIZON, |own| start + LONGER * own.value));
        let mut trajectory = Trajectory::default();
        self.runs += 1;
        let (curve, mut value, sides) = self.measure(&problem, end, budget, Some(&mut trajectory))?;
        // A search seeks out whatever lowers the value, and so too the runs in which rounding does.
        let least_gain = if curve.rounding.stop_uncertainty > 0.0 { 0.0 } else { LEAP };
        if curve.rounding.is_doubtful && incumbent.is_none_or(|best| value < best.value - least_gain * best.value.abs())
        {
            // With no trajectory to keep, it may go on in double-doubles.
            let (check, checked, _) = self.measure(&problem, end, budget, None)?;
            if check.rounding.stop_uncertainty > AGREEMENT * (check.last().alpha - start) {
                return Err(Error::NotFound("rounding decides when the stop condition holds".to_owned()));
            } else if checked > value + AGREEMENT * value.abs() {
                value = checked;
            }
        }
        let last = curve.last();
        let floor = match has_objective {
            true => {
                let mut evaluator = problem.evaluator()?;
                let rounding = noise::near(last.state(), |state| goal(&mut evaluator, last.alpha, state).ok());
                (ROUNDINGS * rounding.map_or(0.0, |own| own[0])).max(limits::UNDERFLOW).max(self.integration.atol)
            }
            false => 0.0,
        };
        if self.units.is_empty() {
            let unit =
                |own: &Sides| [own.right, own.left].into_iter().find(|side| side.is_normal()).unwrap_or(1.0).abs();
            self.units = sides.iter().map(unit).collect();
        }
        let trial = Trial { plan, value, floor, sides, end: last, trajectory };
        if self.score(&trial).is_feasible() {
            self.best = Some(self.best.map_or(value, |best| best.min(value)));
        }
        Ok(trial)
    }

    /// A run of at most `budget` steps, and the value and the constraints at its end.
    fn measure(
        &mut self,
        problem: &Problem,
        end: f64,
        budget: usize,
        trajectory: Option<&mut Trajectory>,
    ) -> Result<(Curve, f64, Vec<Sides>), Error> {
        let curve = self.watched(problem, self.integration.ending_at(end), budget, trajectory)?;
        let last = curve.last();
        if self.horizon.is_none() && !curve.stopped() {
            return Err(Error::NotFound("the stop condition never holds".to_owned()));
        }
        let (adjoint, mut values) = (self.adjoint(), Vec::new());
        if adjoint.objective.len > 0 {
            values = goal(&mut problem.evaluator()?, last.alpha, last.state())?;
        }
        let value = if adjoint.has_objective() { values.remove(0) } else { last.alpha - self.start() };
        let sides = izip!(&adjoint.constraints, values.chunks(2)).map(|(own, pair)| Sides {
            relation: own.relation,
            left: pair[0],
            right: pair[1],
            span: 0.0,
        });
        Ok((curve, value, sides.collect()))
    }

    /// The run under the best plan, with the rows that were asked for. After an interruption it is the trial's own, in
    /// floats, which is known to end soon.
    pub fn replay(&mut self, plan: &Plan, shown: &Problem) -> Result<Curve, Error> {
        let problem = plan.applied(shown)?;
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
