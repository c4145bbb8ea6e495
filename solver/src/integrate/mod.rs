//! Integration: the options of a run, and the loop over its smooth stretches.

mod breaks;
mod krylov;
mod leg;
mod noise;
mod prices;
mod recorder;
mod rows;
mod stiffness;

use std::{fmt, ops::ControlFlow, str::FromStr};

pub(crate) use self::rows::Times;
use self::{leg::Integrator, recorder::Recorder, rows::Rows};
use crate::{Curve, Error, Evaluator, Failure, Ode, Point, Problem, short};

/// The defaults and the limits of a run.
pub mod limits {
    /// The relative tolerance of a step.
    pub const RTOL: f64 = 1e-8;
    /// The absolute tolerance of a step.
    pub const ATOL: f64 = 1e-10;
    /// The least relative tolerance that 64-bit floats can meet.
    pub const LEAST_RTOL: f64 = 1e-14;
    /// The least absolute tolerance. A component that starts at zero needs a first step about as short.
    pub const LEAST_ATOL: f64 = 1e-100;
    /// Where a run ends if it is told nothing.
    pub const END: f64 = 200.0;
    /// The rows of a run that is told nothing.
    pub const POINTS: usize = 201;
    /// Where a run gives up on a stop condition, if it has no other end.
    pub const HORIZON: f64 = 1e20;
    /// Steps in one run.
    pub const STEPS: usize = 2_000_000;
    /// Numbers in one curve.
    pub const CURVE_NUMBERS: usize = 100_000_000;
    /// Equations for which a whole Jacobian is formed.
    pub const DENSE_EQUATIONS: usize = 6000;
    /// The input dimension of a simulation that is told nothing.
    pub const DIMENSION: usize = 1000;
    /// The runs of a simulation that is told nothing.
    pub const RUNS: usize = 8;
    /// Runs in one simulation.
    pub const MOST_RUNS: usize = 10_000;
    /// Numbers in the weights of all runs of a simulation.
    pub const WEIGHTS: usize = 100_000_000;
    /// Weights times examples in a simulation.
    pub const SIMULATED_WORK: f64 = 1e15;
}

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

/// How far a run has come.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// The time that it has reached.
    pub alpha: f64,
    /// The part of its span that it has covered, if its end is known.
    pub fraction: Option<f64>,
    /// The steps that it has taken.
    pub steps: usize,
}

type Condition<'a> = Box<dyn FnMut(Point) -> bool + 'a>;
type Watcher<'a> = Box<dyn FnMut(Progress) -> ControlFlow<()> + 'a>;

/// An integration that is being set up. [`Self::solve`] does it.
#[must_use]
pub struct Run<'a, P = Point> {
    problem: Problem<P>,
    times: Times,
    rtol: f64,
    atol: f64,
    method: Method,
    condition: Option<Condition<'a>>,
    watcher: Option<Watcher<'a>>,
}

impl<'a, P: From<Point>> Run<'a, P> {
    pub(crate) fn new(problem: Problem<P>) -> Self {
        let (rtol, atol, method) = (limits::RTOL, limits::ATOL, Method::Auto);
        Self { problem, times: Times::default(), rtol, atol, method, condition: None, watcher: None }
    }

    /// Ends at this absolute time. With no end of any kind, a run goes to α = 200.
    pub fn until(self, alpha: f64) -> Self {
        Self { times: Times { until: Some(alpha), ..self.times }, ..self }
    }

    /// Records rows at exactly these times.
    pub fn at(self, times: impl IntoIterator<Item = f64>) -> Self {
        Self { times: Times { at: Some(times.into_iter().collect()), ..self.times }, ..self }
    }

    /// Records this many rows, from the start to the end.
    pub fn points(self, points: usize) -> Self {
        Self { times: Times { points: Some(points), ..self.times }, ..self }
    }

    /// Spaces the rows after the first logarithmically.
    pub fn logarithmic(self) -> Self {
        Self { times: Times { logarithmic: true, ..self.times }, ..self }
    }

    /// The relative tolerance of a step, by default 1e-8.
    pub fn rtol(self, rtol: f64) -> Self {
        Self { rtol, ..self }
    }

    /// The absolute tolerance of a step, by default 1e-10.
    pub fn atol(self, atol: f64) -> Self {
        Self { atol, ..self }
    }

    /// Chooses the integrator.
    pub fn method(self, method: Method) -> Self {
        Self { method, ..self }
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
    pub fn solve(mut self) -> Result<Curve<P>, Error> {
        let start = self.problem.start.alpha;
        let end = self.checked_end(start)?;
        let rows = match self.times.rows(start, end) {
            Some(rows) => rows,
            // A given number of rows can be placed only once the end is known.
            None => {
                let Times { points, logarithmic, .. } = self.times;
                let crossing = self.pass(Rows::open(start, logarithmic), None)?.end.alpha;
                let mut times = Rows::times(start, crossing, points.unwrap_or(limits::POINTS), logarithmic);
                times.pop();
                Rows::listed(times)
            }
        };
        Ok(self.pass(rows, end)?.cast())
    }

    /// The end of the run, which is `None` if only its stop condition knows.
    fn checked_end(&self, start: f64) -> Result<Option<f64>, Error> {
        let refuse = |why: String| Err(Error::Setting(why));
        let layout = &self.problem.layout;
        if !(limits::LEAST_RTOL..1.0).contains(&self.rtol) {
            return refuse(format!("rtol must be from {:e} to below 1, not {}", limits::LEAST_RTOL, short(self.rtol)));
        }
        if !(limits::LEAST_ATOL..f64::INFINITY).contains(&self.atol) {
            let (least, given) = (limits::LEAST_ATOL, short(self.atol));
            return refuse(format!("atol must be a number of at least {least:e}, not {given}"));
        }
        let has_condition = self.condition.is_some() || self.problem.system.program().stop.len > 0;
        self.times.checked_end(start, 1 + layout.output_len() + layout.state_len(), has_condition)
    }

    fn pass(&mut self, rows: Rows, end: Option<f64>) -> Result<Curve, Error> {
        let ode = Ode::new(Evaluator::new(&self.problem)?);
        let mut recorder = Recorder::new(ode.clone(), rows, end, self.condition.as_mut(), self.watcher.as_mut());
        let mut integrator = Integrator::new(ode, self.method, self.rtol, self.atol);
        let outcome = integrator.integrate(&mut recorder, end.unwrap_or(limits::HORIZON));
        let mut curve = recorder.finish();
        if integrator.highest_atol() > self.atol {
            let highest = integrator.highest_atol();
            curve.warnings.push(format!(
                "rounding in the right-hand side is above the tolerance, so atol was raised, at most to {highest:.0e}"
            ));
        }
        let reason = match outcome {
            Ok(()) if end.is_some() || curve.stopped => return Ok(curve),
            Ok(()) => "the stop condition has not held, and a run with no other end goes no further".to_owned(),
            Err(reason) => reason,
        };
        Err(Error::Failed(Box::new(Failure { alpha: curve.end.alpha, reason, curve })))
    }
}
