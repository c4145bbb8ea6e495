//! Takes a run from its start to its end, through its restarts and its changes of method.

mod jump;
mod segment;

use itertools::Itertools;
use macrodyn_program::DoubleDouble;

use self::segment::Ending;
use super::{
    diagnosis,
    digits::Digits,
    events::{Events, filippov, time},
    field::{Clock, Field},
    methods::{cost::CostModel, stiffness::StiffnessDetector},
    monitor::Monitor,
    options::{Integration, Solver},
    recorder::Recorder,
    tolerance::Tolerance,
    trajectory::Restart,
};
use crate::{
    limits,
    numerics::{real::Real, slices::rounded},
    results::curve::Curve,
};

/// A state beyond this has diverged. Its square is still a float.
const DIVERGED: f64 = 1e100;

/// Why a run ended before its time.
pub enum Halt {
    Failed(String),
    /// It must go on in double-doubles.
    NeedsDigits,
    /// It must start again in them.
    LostDigits,
}

impl From<String> for Halt {
    fn from(reason: String) -> Self {
        Self::Failed(reason)
    }
}

pub struct Integrator<'r, 'a, T> {
    pub field: Field,
    events: Events<'r, 'a>,
    recorder: Recorder<'r, 'a>,
    tolerance: Tolerance<T>,
    monitor: Monitor,
    pub digits: Digits,
    /// Whether the run is to halt where it could use double-doubles.
    may_widen: bool,
    cost: CostModel,
    /// Only if the method is to be chosen along the way.
    stiffness: Option<StiffnessDetector>,
    is_implicit: bool,
    /// The latest time and state that are known to be good.
    clock: Clock,
    state: Vec<T>,
    /// That of the next explicit step, once there has been one.
    length: Option<f64>,
    end: f64,
}

impl<'r, 'a, T: Real> Integrator<'r, 'a, T> {
    pub fn new(
        field: Field,
        events: Events<'r, 'a>,
        recorder: Recorder<'r, 'a>,
        options: &Integration,
        end: f64,
    ) -> Self {
        let (alpha, start) = field.evaluator.start();
        let cost = CostModel::new(start.len(), field.evaluator.work());
        let typed = |&value: &f64| {
            if T::EPSILON < f64::EPSILON { T::narrowed(DoubleDouble::from_decimal(value)) } else { value.into() }
        };
        Self {
            monitor: Monitor::new(start),
            tolerance: Tolerance::new(&field, options.rtol, options.atol),
            digits: Digits::default(),
            may_widen: T::EPSILON == f64::EPSILON && recorder.trajectory.is_none(),
            cost,
            stiffness: (options.solver == Solver::Auto).then(|| StiffnessDetector::new(cost.switch_cost)),
            is_implicit: options.solver == Solver::Bdf,
            clock: Clock { time: alpha.into(), earliest: alpha, latest: alpha },
            state: start.iter().map(typed).collect(),
            length: None,
            end,
            field,
            events,
            recorder,
        }
    }

    /// The same run, to be continued in double-doubles.
    pub fn widened(self) -> Integrator<'r, 'a, DoubleDouble> {
        let (tolerance, state) =
            (self.tolerance.widened(&self.field), self.state.iter().map(|own| own.widened()).collect());
        let Self { field, events, recorder, monitor, digits, cost, stiffness, is_implicit, clock, length, end, .. } =
            self;
        Integrator {
            field,
            events,
            recorder,
            tolerance,
            monitor,
            digits,
            may_widen: false,
            cost,
            stiffness,
            is_implicit,
            clock,
            state,
            length,
            end,
        }
    }

    fn can_widen(&self) -> bool {
        self.may_widen && self.field.evaluator.system().tapes().is_some()
    }

    pub fn alpha(&self) -> f64 {
        self.clock.time.0
    }

    pub fn finish(mut self) -> Curve {
        let mut curve = self.recorder.finish(&mut self.field, (self.clock.time.0, &self.state));
        curve.rounding = self.digits.rounding();
        curve.warnings.extend(self.digits.warnings(self.field.evaluator.layout()));
        curve
    }

    /// Runs to the end or to the stop condition.
    pub fn integrate(&mut self) -> Result<(), Halt> {
        self.restart(self.alpha(), None)?;
        // A singularity at the start must not pass for a jump.
        if !self.recorder.stopped && self.alpha() < self.end {
            self.finite_rhs(self.alpha())?;
        }
        let mut origin = self.alpha();
        while !self.recorder.stopped && self.alpha() < self.end {
            let start = self.alpha();
            let next = time::next(&mut self.field.evaluator, origin, start, self.end);
            (self.clock.earliest, self.clock.latest) = (start, next.map_or(self.end, |next| next.before));
            self.interval()?;
            if let Some(next) = next.filter(|_| !self.recorder.stopped) {
                self.field.evaluator.statistics.restarts += usize::from(next.before > start);
                self.restart(next.after.min(self.end), None)?;
                origin = if next.is_scheduled { origin } else { self.alpha() };
            }
        }
        if self.digits.is_doubtful() && self.can_widen() { Err(Halt::LostDigits) } else { Ok(()) }
    }

    fn finite_rhs(&mut self, alpha: f64) -> Result<Vec<T>, Halt> {
        let mut rhs = Vec::new();
        self.field.rhs((alpha, &self.state), &mut rhs).map(|_| rhs).ok_or_else(|| self.stuck(alpha))
    }

    fn stuck(&mut self, alpha: f64) -> Halt {
        diagnosis::stuck(&mut self.field, alpha, &rounded(&self.state)).into()
    }

    /// Chooses the branches that hold from a time on. `before` is the time of the state.
    fn settle(&mut self, before: f64, alpha: f64, crossed: Option<usize>) -> Result<(), Halt> {
        let field = &mut self.field;
        if !field.branches.is_empty() {
            let (differences, noise) = (field.differences((before, &self.state)), &self.tolerance.noise.observed);
            let noise = noise[noise.len() - field.evaluator.system().program().branches.len..]
                .iter()
                .map(|own| 4.0 * own)
                .collect_vec();
            filippov::settle(field, (alpha, &mut self.state), self.monitor.length, crossed, (&differences, &noise))?;
        }
        Ok(())
    }

    /// Moves on to `alpha`, lets the events happen that are due, and chooses the branches anew: at the start, across a jump
    /// in time, and at a crossing of the state.
    fn restart(&mut self, alpha: f64, crossed: Option<usize>) -> Result<(), Halt> {
        let before = self.alpha();
        let jumps = self.jump(alpha)?;
        if jumps.is_empty() {
            self.settle(before, alpha, crossed)?
        } else {
            self.settle(alpha, alpha, None)?
        }
        if alpha != before {
            self.clock.time = alpha.into();
        }
        self.digits.forget_motion();
        self.monitor.has_jumped = true;
        let field = &mut self.field;
        if let Some(trajectory) = &mut self.recorder.trajectory {
            // The state has two values at one time, and each side must find its own.
            let after = if jumps.is_empty() { alpha } else { alpha.max(before.next_up()) };
            let shown_from = if alpha == before { jump::coincident(alpha) } else { alpha };
            trajectory.restarts.push(Restart {
                before,
                after,
                crossed,
                branches: field.branches.clone(),
                jumps,
                shown_from,
            });
        }
        let stops = self.events.stops(field, alpha, &self.state).map_err(|error| error.to_string())?;
        while let Some(time) = self.recorder.due(alpha) {
            self.recorder.record(field, (time, &self.state))?;
        }
        if stops {
            self.recorder.stop(field, (alpha, &self.state))?;
        }
        self.conclude()
    }

    /// What is asked after each step and each restart.
    fn conclude(&mut self) -> Result<(), Halt> {
        let (alpha, evaluator) = (self.alpha(), &mut self.field.evaluator);
        if evaluator.has_moving_limits {
            self.monitor.plain.clear();
            self.monitor.plain.extend(self.state.iter().map(|own| own.rounded()));
            evaluator.impossible_noise(alpha, &self.monitor.plain).map_or(Ok(()), Err)?;
        }
        self.recorder.report(alpha, evaluator.statistics.steps())?;
        if self.state.iter().any(|value| value.rounded().abs() > DIVERGED) {
            return Err(self.stuck(alpha));
        } else if evaluator.statistics.steps() + evaluator.statistics.restarts >= limits::STEPS
            && !self.recorder.stopped
        {
            let is_only_explicit = self.stiffness.is_none() && !self.is_implicit;
            return Err(diagnosis::out_of_steps(evaluator, &rounded(&self.state), is_only_explicit).into());
        }
        Ok(())
    }

    /// Integrates up to the next jump in time.
    fn interval(&mut self) -> Result<(), Halt> {
        // A function of the time that jumps unannounced is passed, and a new segment gets a try, by the other method if it may.
        let (mut stuck_at, mut tries) = (f64::NEG_INFINITY, 0);
        while !self.recorder.stopped && self.clock.until(self.clock.latest) > 0.0 {
            match self.segment()? {
                Ending::Reached | Ending::Event => continue,
                Ending::SwitchMethod if !self.is_implicit => {}
                Ending::SwitchMethod => self.stiffness.iter_mut().for_each(StiffnessDetector::back_off),
                Ending::Stuck => {
                    let alpha = self.alpha();
                    tries = if alpha - stuck_at > 1e-6 * alpha.abs() { 1 } else { tries + 1 };
                    (stuck_at, self.length) = (alpha, None);
                    if tries == 1 && self.field.fault.is_none() && self.field.evaluator.is_timed() {
                        self.restart(alpha.next_up().min(self.clock.latest), None)?;
                        continue;
                    }
                    if tries > 2 {
                        return Err(self.stuck(alpha));
                    }
                    let Some(stiffness) = &mut self.stiffness else { continue };
                    stiffness.back_off();
                }
            }
            self.is_implicit = !self.is_implicit;
        }
        Ok(())
    }
}
