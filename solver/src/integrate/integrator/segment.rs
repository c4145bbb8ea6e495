//! A segment of a run, which has one method, one kind of number and no event.

use itertools::Itertools;

use super::{Halt, Integrator, jump::coincident};
use crate::{
    integrate::{
        diagnosis, digits,
        events::Event,
        methods::{Method, Step, bdf::Bdf, cost, runge_kutta::RungeKutta},
        tolerance::Tolerance,
        zeros,
    },
    limits,
    numerics::{
        real::Real,
        slices::{largest, rounded},
    },
};

/// A step shorter than this part of α leads nowhere, and neither do so many in a row that are shorter than `IDLE`.
const SHORTEST: f64 = 1e-26;
const IDLE: f64 = 1e-14;
const IDLE_STEPS: usize = 5000;
/// A run crawls after so many steps in a row that are below these parts of α, and of the time of its fastest mode.
const CRAWLING: (usize, f64, f64) = (30, 1e-4, 1e-2);
/// The part of the state that a crawling run on the edge of the possible overlaps may then err by.
const EDGE: f64 = 1e-13;
/// The first step of a segment frees the components that rest at zero once it has shrunk by this factor.
const SHRUNK: f64 = 1e-7;

/// Why a segment ended.
pub enum Ending {
    Reached,
    Event,
    SwitchMethod,
    /// The method can take no further step.
    Stuck,
}

impl<T: Real> Integrator<'_, '_, T> {
    pub(super) fn segment(&mut self) -> Result<Ending, Halt> {
        let alpha = self.clock.after(0.0);
        let rhs = self.finite_rhs(alpha)?;
        let span = self.clock.until(self.clock.latest);
        let natural = Some(largest(&rounded(&self.state)) / largest(&rounded(&rhs))).filter(|own| own.is_normal());
        let usual = self.length.unwrap_or_else(|| 0.01 * natural.unwrap_or(1e-3).min(alpha.abs().max(1.0)));
        let wanted = if self.is_implicit { 1e-3 * usual } else { usual };
        let length = wanted.min(span);
        self.tolerance.usual_length = if self.is_implicit { usual.min(span) } else { 0.0 };
        self.tolerance.restart(&mut self.field, (alpha, &self.state), &rhs, self.is_implicit, length);
        if !self.monitor.has_inspected || self.monitor.count_event() {
            let ahead = self.state.iter().zip(&rhs).map(|(&value, &rate)| value + rate * length.into()).collect_vec();
            let (field, tolerance, ends) = (&mut self.field, &mut self.tolerance, [&self.state[..], &ahead]);
            // The modes can wait for a segment that has room for a step.
            if span < 1e-3 * usual {
                tolerance.noise.measure(field, self.clock, ends, &tolerance.accumulated);
            } else {
                self.monitor.inspect(field, tolerance, self.clock, ends, false);
            }
        }
        if self.is_implicit {
            self.steps(&mut Bdf::new(self.state.clone(), rhs, self.cost), wanted)
        } else {
            self.steps(&mut RungeKutta::new(self.state.clone(), rhs), wanted)
        }
    }

    fn steps(&mut self, method: &mut dyn Method<T>, mut length: f64) -> Result<Ending, Halt> {
        let (mut idle_steps, mut short_steps, mut is_first) = (0, 0, true);
        loop {
            if idle_steps == 0 {
                self.field.fault = None;
            }
            let left = self.clock.until(self.clock.latest);
            let wanted = length.min(self.monitor.longest(&self.field, &self.tolerance, self.alpha(), self.is_implicit));
            let Some((taken, error)) =
                self.attempt(method, if 1.02 * wanted >= left { left } else { wanted }, is_first)
            else {
                return Ok(Ending::Stuck);
            };
            self.tolerance.accept(method.ends(), taken);
            length = taken * method.accept(&self.tolerance, error);
            self.length = Some(if taken == left { length.max(wanted) } else { length });
            if let Some(ending) = self.commit(method, taken, taken == left)? {
                return Ok(ending);
            }
            let (alpha, zeros) = (self.alpha(), zeros::underflows(&self.tolerance, method.ends(), self.alpha()));
            if let Some(ending) = self.inspect(method)? {
                return Ok(ending);
            }
            zeros.iter().for_each(|&component| self.state[component] = T::default());
            method.advance(&mut self.field, alpha, &zeros);
            self.tolerance.advance();
            // Perfect students lie on that edge. The averages of kinked units have roots of zero there, which turn a
            // rounding into jumps that come too seldom to be measured as noise.
            let is_short = taken < CRAWLING.1 * alpha.abs() && taken * self.tolerance.noise.radius < CRAWLING.2;
            short_steps = if is_short { short_steps + 1 } else { 0 };
            if short_steps == CRAWLING.0 && self.field.evaluator.system().program().needs_real_overlaps {
                self.tolerance.allow(EDGE * largest(&rounded(&self.state)));
            }
            // At the edge of a function's domain, steps too short to change the state succeed for ever.
            (idle_steps, is_first) = (if taken < IDLE * alpha.abs() { idle_steps + 1 } else { 0 }, false);
            if idle_steps > IDLE_STEPS {
                return Ok(Ending::Stuck);
            }
        }
    }

    /// Shortens a step until it is within the tolerance, and gives its length and its error.
    fn attempt(&mut self, method: &mut dyn Method<T>, first: f64, starts_segment: bool) -> Option<(f64, f64)> {
        let mut length = first;
        for rejections in 1.. {
            self.tolerance.frees_zeros = starts_segment && length < SHRUNK * first;
            let mut error = method.attempt(&mut self.field, &mut self.tolerance, self.clock, length);
            if let Some(within) = error.filter(|&error| error <= 1.0) {
                if !zeros::leaps_over(&mut self.field, &self.tolerance, self.clock.after(length), method.ends()) {
                    return Some((length, within));
                }
                error = None;
            }
            self.monitor.rejections += 1;
            if rejections % 3 == 0 {
                let ahead = self
                    .state
                    .iter()
                    .zip(&self.tolerance.velocities)
                    .map(|(&value, rate)| value + (rate * length).into());
                let (ahead, Tolerance { noise, accumulated, .. }) = (ahead.collect_vec(), &mut self.tolerance);
                noise.measure(&mut self.field, self.clock, [&self.state, &ahead], accumulated);
            }
            length *= method.reject(error);
            (length > (SHORTEST * self.alpha().abs()).max(limits::UNDERFLOW)).then_some(())?;
        }
        None
    }

    /// Moves through an accepted step up to its first event, and records what is due on the way.
    fn commit(&mut self, method: &dyn Method<T>, length: f64, is_last: bool) -> Result<Option<Ending>, Halt> {
        let (field, clock) = (&mut self.field, self.clock);
        let statistics = &mut field.evaluator.statistics;
        *(if self.is_implicit { &mut statistics.implicit_steps } else { &mut statistics.explicit_steps }) += 1;
        self.monitor.length = length;
        let step = Step { method, clock, length, end: if is_last { clock.latest } else { clock.after(length) } };
        let outputs = field.evaluator.output_len;
        let crossing = self.events.first(field, &step, &self.tolerance.noise.observed[outputs..]);
        let fraction = crossing.as_ref().map_or(1.0, |own| own.0);
        if let Some((_, Event::Pulse)) = crossing {
            self.length = Some(0.5 * fraction * length);
            return self.conclude().map(|()| Some(Ending::Event));
        }
        let reached = step.alpha(fraction);
        self.recorder.require_possible(field, (step.end, method.ends()[1]))?;
        if let Some(trajectory) = &mut self.recorder.trajectory {
            trajectory.push(&step, reached)?;
        }
        let is_triggered = matches!(crossing, Some((_, Event::Trigger)));
        while let Some(time) = self.recorder.due(if is_triggered { coincident(reached).next_down() } else { reached }) {
            self.clock.time = time.into();
            step.interpolate(step.fraction(time), &mut self.state);
            self.recorder.record(field, (time, &self.state))?;
            self.digits.check_row(field.evaluator.layout(), &self.tolerance, time);
        }
        self.clock.time =
            if is_last && fraction == 1.0 { reached.into() } else { clock.time + (fraction * length).into() };
        step.interpolate(fraction, &mut self.state);
        let crossed = match crossing {
            None => return self.conclude().map(|()| is_last.then_some(Ending::Reached)),
            Some((_, Event::Fault(error))) => return Err(error.to_string().into()),
            Some((_, Event::Stop)) => {
                let switches = outputs..outputs + field.evaluator.system().program().stop.len;
                self.digits.check_stop(&self.tolerance, switches, length, reached - self.recorder.start);
                self.digits.check_row(field.evaluator.layout(), &self.tolerance, reached);
                self.clock.time = reached.into();
                self.recorder.stop(field, (reached, &self.state))?;
                return self.conclude().map(|()| Some(Ending::Reached));
            }
            Some((_, Event::Unresolved)) => {
                self.length = Some(fraction * length);
                None
            }
            Some((_, Event::Pulse)) => unreachable!("its step is taken again"),
            Some((_, Event::Release)) => None,
            Some((_, event @ (Event::Branch(_) | Event::Trigger))) => {
                // The rounding of a step far longer than the time between crossings would hide them.
                self.length = self.length.map(|own| own.min(length * (100.0 * fraction).max(0.01)));
                if let Event::Branch(lock) = event { Some(lock) } else { None }
            }
        };
        field.evaluator.statistics.restarts += 1;
        self.events.count_crossing(reached - self.recorder.start)?;
        self.restart(self.alpha(), crossed).map(|()| Some(Ending::Event))
    }

    /// Looks at the rounding and the modes where that is due, and says whether they call for another segment.
    fn inspect(&mut self, method: &dyn Method<T>) -> Result<Option<Ending>, Halt> {
        let (alpha, length, program) = (self.alpha(), self.monitor.length, self.field.evaluator.system().program());
        let results = self.field.evaluator.output_len + program.stop.len;
        if self.digits.needs_measurement(&self.tolerance, results) {
            let Tolerance { noise, accumulated, .. } = &mut self.tolerance;
            noise.measure(&mut self.field, self.clock, [&self.state, method.ends()[0]], accumulated);
        }
        if self.may_widen && self.digits.is_running_out(&self.tolerance, results) && self.can_widen() {
            return Err(if self.digits.is_doubtful() { Halt::LostDigits } else { Halt::NeedsDigits });
        }
        let Some(steps) = self.monitor.count_step(&self.tolerance, alpha) else { return Ok(None) };
        let is_slow = self.digits.check_motion(&self.tolerance, alpha, length, self.field.evaluator.is_timed());
        let modes = self.monitor.inspect(
            &mut self.field,
            &mut self.tolerance,
            self.clock,
            [&self.state, method.ends()[0]],
            is_slow,
        );
        let growth = modes.growth.as_ref().filter(|own| own.eigenvalue.re * (self.end - alpha) > digits::E_FOLDS);
        self.digits.check_growth(&self.tolerance, &self.state, growth, alpha, self.field.evaluator.is_timed());
        if let Some(system) = self.monitor.swamped(&self.field, &self.tolerance) {
            return Err(diagnosis::nearly_singular(system).into());
        } else if self.digits.is_amplified() && self.can_widen() {
            return Err(Halt::LostDigits);
        }
        let (h_rho, steps_left) = (length * modes.radius, (self.end - alpha) / length);
        let should_switch = self
            .stiffness
            .as_mut()
            .is_some_and(|own| own.should_switch(self.is_implicit, steps, h_rho, self.tolerance.turn))
            && (self.is_implicit || cost::is_repaid_within(steps_left));
        Ok(should_switch.then_some(Ending::SwitchMethod))
    }
}
