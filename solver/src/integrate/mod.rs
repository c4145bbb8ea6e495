//! Integration: a run, from its options to its curve.

mod breaks;
mod krylov;
mod leg;
mod noise;
mod options;
mod prices;
mod recorder;
mod resolution;
mod rows;
mod stiffness;
mod trajectory;

use std::ops::ControlFlow;

use self::{leg::Integrator, recorder::Recorder, rows::Rows};
pub(crate) use self::{noise::noise, trajectory::Trajectory};
pub use self::{
    options::{Integration, Solver},
    rows::Times,
};
use crate::{Curve, Error, Evaluator, Failure, Ode, Point, Problem, limits, overlaps, short};

/// How far a run, or work that is built on runs, has come.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// The time that it has reached.
    pub alpha: f64,
    /// The part of its span that it has covered, if its end is known.
    pub fraction: Option<f64>,
    /// The steps that it has taken; for a search, its iterations or its trial runs.
    pub steps: usize,
    /// For a search, the best value so far.
    pub best: Option<f64>,
}

type Condition<'a> = Box<dyn FnMut(Point) -> bool + 'a>;
pub(crate) type Watcher<'a> = Box<dyn FnMut(Progress) -> ControlFlow<()> + 'a>;

/// An integration that is being set up. [`Self::solve`] does it.
#[must_use]
pub struct Run<'a, P = Point> {
    problem: Problem<P>,
    options: Integration,
    condition: Option<Condition<'a>>,
    watcher: Option<Watcher<'a>>,
}

impl<'a, P: From<Point>> Run<'a, P> {
    pub(crate) fn new(problem: Problem<P>) -> Self {
        Self { problem, options: Integration::default(), condition: None, watcher: None }
    }

    crate::time_setters!(options.times);
    crate::solver_setters!(options);

    /// Ends where a condition first holds. That crossing is the last row.
    #[doc(alias = "stop")]
    pub fn stop_when(self, mut condition: impl FnMut(&P) -> bool + 'a) -> Self {
        Self { condition: Some(Box::new(move |point| condition(&point.into()))), ..self }
    }

    /// Calls a function after each step, which may break the run off.
    pub fn watch(self, watcher: impl FnMut(Progress) -> ControlFlow<()> + 'a) -> Self {
        Self { watcher: Some(Box::new(watcher)), ..self }
    }

    /// Integrates. If the run fails on the way, [`Error::Failed`] holds the rows that it had.
    pub fn solve(self) -> Result<Curve<P>, Error> {
        self.trace(None)
    }

    /// Integrates, and keeps the state at all times if there is a place for that.
    pub(crate) fn trace(mut self, trajectory: Option<&mut Trajectory>) -> Result<Curve<P>, Error> {
        let start = self.problem.start.alpha;
        let end = self.checked_end(start)?;
        let rows = match self.options.times.rows(start, end) {
            Some(rows) => rows,
            // A given number of rows can be placed only once the end is known.
            None => {
                let Times { points, log, .. } = self.options.times;
                let crossing = self.pass(Rows::open(start, log), None, None)?.end.alpha;
                let mut times = Rows::times(start, crossing, points.unwrap_or(limits::POINTS), log);
                times.pop();
                Rows::listed(times)
            }
        };
        Ok(self.pass(rows, end, trajectory)?.cast())
    }

    /// The end of the run, which is `None` if only its stop condition knows.
    fn checked_end(&self, start: f64) -> Result<Option<f64>, Error> {
        let refuse = |why: String| Err(Error::Setting(why));
        let layout = &self.problem.layout;
        if !(limits::LEAST_RTOL..1.0).contains(&self.options.rtol) {
            return refuse(format!(
                "rtol must be from {:e} to below 1, not {}",
                limits::LEAST_RTOL,
                short(self.options.rtol)
            ));
        }
        if !(limits::LEAST_ATOL..f64::INFINITY).contains(&self.options.atol) {
            let (least, given) = (limits::LEAST_ATOL, short(self.options.atol));
            return refuse(format!("atol must be a number of at least {least:e}, not {given}"));
        }
        let has_condition = self.condition.is_some() || self.problem.system.program().stop.len > 0;
        self.options.times.checked_end(start, 1 + layout.output_len() + layout.state_len(), has_condition)
    }

    fn pass(&mut self, rows: Rows, end: Option<f64>, trajectory: Option<&mut Trajectory>) -> Result<Curve, Error> {
        let ode = Ode::new(Evaluator::new(&self.problem)?);
        let mut recorder = Recorder::new(ode.clone(), rows, end, self.condition.as_mut(), self.watcher.as_mut());
        recorder.trajectory = trajectory;
        let tolerance = self.options.rtol.max(self.options.atol);
        recorder.overlap_tolerance = self.problem.system.program().needs_real_overlaps.then_some(tolerance);
        let mut integrator = Integrator::new(ode.clone(), self.options.solver, self.options.rtol, self.options.atol);
        let outcome = integrator.integrate(&mut recorder, end.unwrap_or(limits::HORIZON));
        let mut curve = recorder.finish();
        let mean_squares = &self.problem.system.program().mean_squares;
        resolution::settle(&mut curve, mean_squares, self.options.rtol, integrator.highest_atol());
        if integrator.highest_atol() > self.options.atol {
            let highest = integrator.highest_atol();
            curve.warnings.push(format!(
                "rounding in the right-hand side is above the tolerance, so atol was raised, at most to {highest:.0e}"
            ));
        }
        if outcome.is_ok() {
            let doubt = resolution::doubt(&curve, &mut ode.evaluator(), self.options.rtol, integrator.highest_atol());
            curve.warnings.extend(doubt);
            let fault = overlaps::strayed(&curve.end.layout, &curve.end.stored, tolerance);
            curve.warnings.extend(fault.map(|fault| format!("at the end of the run, {fault}")));
        }
        let reason = match outcome {
            Ok(()) if end.is_some() || curve.stopped => return Ok(curve),
            Ok(()) => "the stop condition has not held, and a run with no other end goes no further".to_owned(),
            Err(reason) => reason,
        };
        Err(Error::Failed(Box::new(Failure { alpha: curve.end.alpha, reason, curve })))
    }
}
