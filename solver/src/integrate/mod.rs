//! Integration: the options of a run, and the loop over its smooth stretches.

mod breaks;
mod krylov;
mod leg;
mod noise;
mod prices;
mod recorder;
mod rows;
mod stiffness;
mod trajectory;

use std::{fmt, ops::ControlFlow, str::FromStr};

pub use self::rows::Times;
use self::{leg::Integrator, recorder::Recorder, rows::Rows};
pub(crate) use self::{noise::noise, trajectory::Trajectory};
use crate::{Curve, Error, Evaluator, Failure, Ode, Point, Problem, limits, overlaps, short};

/// How to integrate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Method {
    /// Moves between the other two as the stiffness and their costs require.
    #[default]
    Auto,
    /// Tsitouras's explicit Runge–Kutta pair.
    Tsit45,
    /// Backward differences of variable order, on the exact Jacobian: as a matrix, or for a large model by its products.
    Bdf,
}

impl fmt::Display for Method {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&format!("{self:?}").to_lowercase())
    }
}

impl FromStr for Method {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let known = [Self::Auto, Self::Tsit45, Self::Bdf].into_iter().find(|method| method.to_string() == name);
        known.ok_or_else(|| Error::Setting(format!("there is no solver `{name}`; choose auto, tsit45 or bdf")))
    }
}

/// The options of a run, as plain data.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Integration {
    /// The end and the rows.
    pub times: Times,
    /// The relative tolerance of a step.
    pub rtol: f64,
    /// The absolute tolerance of a step.
    pub atol: f64,
    /// The integrator.
    pub method: Method,
}

impl Default for Integration {
    fn default() -> Self {
        Self { times: Times::default(), rtol: limits::RTOL, atol: limits::ATOL, method: Method::Auto }
    }
}

impl Integration {
    /// The same tolerances, for a run whose only row is at this end.
    pub(crate) fn ending_at(&self, alpha: f64) -> Self {
        Self { times: Times { until: Some(alpha), points: Some(1), ..Times::default() }, ..*self }
    }
}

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

    /// Sets all that the next seven methods do.
    pub fn options(self, options: Integration) -> Self {
        Self { options, ..self }
    }

    /// Ends at this absolute time. With no end of any kind, a run goes to α = 200.
    pub fn until(mut self, alpha: f64) -> Self {
        self.options.times.until = Some(alpha);
        self
    }

    /// Records rows at exactly these times.
    pub fn at(mut self, times: impl IntoIterator<Item = f64>) -> Self {
        self.options.times.at = Some(times.into_iter().collect());
        self
    }

    /// Records this many rows, from the start to the end.
    pub fn points(mut self, points: usize) -> Self {
        self.options.times.points = Some(points);
        self
    }

    /// Spaces the rows after the first logarithmically.
    pub fn logarithmic(mut self) -> Self {
        self.options.times.logarithmic = true;
        self
    }

    /// The relative tolerance of a step, by default 1e-8.
    pub fn rtol(mut self, rtol: f64) -> Self {
        self.options.rtol = rtol;
        self
    }

    /// The absolute tolerance of a step, by default 1e-10.
    pub fn atol(mut self, atol: f64) -> Self {
        self.options.atol = atol;
        self
    }

    /// Chooses the integrator.
    pub fn method(mut self, method: Method) -> Self {
        self.options.method = method;
        self
    }

    /// Ends where a condition first holds. That crossing is the last row.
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
                let Times { points, logarithmic, .. } = self.options.times;
                let crossing = self.pass(Rows::open(start, logarithmic), None, None)?.end.alpha;
                let mut times = Rows::times(start, crossing, points.unwrap_or(limits::POINTS), logarithmic);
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
        let mut integrator = Integrator::new(ode, self.options.method, self.options.rtol, self.options.atol);
        let outcome = integrator.integrate(&mut recorder, end.unwrap_or(limits::HORIZON));
        let mut curve = recorder.finish();
        if integrator.highest_atol() > self.options.atol {
            let highest = integrator.highest_atol();
            curve.warnings.push(format!(
                "rounding in the right-hand side is above the tolerance, so atol was raised, at most to {highest:.0e}"
            ));
        }
        if outcome.is_ok() {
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
