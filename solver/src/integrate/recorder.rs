//! What happens after each step: rows, the stop condition, and progress.

use std::marker::PhantomData;

use super::{Condition, Progress, Trajectory, Watcher, limits, rows::Rows};
use crate::{Curve, Error, Ode, Point};

/// The stop condition is also tested inside a step, at its end and so many evenly spaced times
/// before, so that one that holds only briefly is not stepped over.
const TESTS_IN_A_STEP: u32 = 3;

/// More than this is rounding that flickers around zero.
const CHANGES_BETWEEN_TESTS: usize = 16;

/// Writes the state at a time within the last step.
pub type Interpolant<'a> = &'a mut dyn FnMut(f64, &mut [f64]);

pub struct Recorder<'r, 'a> {
    ode: Ode,
    times: Rows,
    rows: Vec<Vec<f64>>,
    start: f64,
    end: Option<f64>,
    condition: Option<&'r mut Condition<'a>>,
    watcher: Option<&'r mut Watcher<'a>>,
    pub trajectory: Option<&'r mut Trajectory>,
    /// The tolerance of a step, if the run must end where its overlaps stray from possible ones.
    pub overlap_tolerance: Option<f64>,
    /// The latest time and state that are known to be good.
    pub alpha: f64,
    pub state: Vec<f64>,
    trial: Vec<f64>,
    pub stopped: bool,
}

impl<'r, 'a> Recorder<'r, 'a> {
    pub fn new(
        ode: Ode,
        times: Rows,
        end: Option<f64>,
        condition: Option<&'r mut Condition<'a>>,
        watcher: Option<&'r mut Watcher<'a>>,
    ) -> Self {
        let (start, state) = {
            let evaluator = ode.evaluator();
            (evaluator.start().0, evaluator.start().1.to_vec())
        };
        Self {
            ode,
            times,
            rows: Vec::new(),
            start,
            end,
            condition,
            watcher,
            trajectory: None,
            overlap_tolerance: None,
            alpha: start,
            trial: state.clone(),
            state,
            stopped: false,
        }
    }

    /// Moves on to `alpha` with the state unchanged: at the start, and across a jump.
    pub fn hold(&mut self, alpha: f64) -> Result<(), String> {
        let state = self.state.clone();
        self.trajectory.iter_mut().for_each(|own| own.gaps.push((self.alpha, alpha)));
        self.take_in(alpha, &mut |_, target| target.copy_from_slice(&state))
    }

    /// Takes in a step that ends at `alpha`.
    pub fn advance(&mut self, alpha: f64, interpolant: Interpolant) -> Result<(), String> {
        if let Some(trajectory) = &mut self.trajectory {
            trajectory.push(self.alpha, alpha, self.state.len(), interpolant)?;
        }
        self.take_in(alpha, interpolant)
    }

    fn take_in(&mut self, alpha: f64, interpolant: Interpolant) -> Result<(), String> {
        let crossing = self.crossing(alpha, interpolant).map_err(|error| error.to_string())?;
        let reached = crossing.unwrap_or(alpha);
        interpolant(reached, &mut self.trial);
        if let Some(tolerance) = self.overlap_tolerance
            && let Some(fault) = self.ode.evaluator().impossible_overlaps(reached, &self.trial, tolerance)
        {
            return Err(format!("{fault}; rounding can grow to that where two students start equal"));
        }
        let negative = self.ode.evaluator().impossible_noise(reached, &self.trial);
        while let Some(time) = self.times.next().filter(|&time| time <= reached) {
            self.record(time, interpolant)?;
            self.times.advance();
        }
        self.alpha = reached;
        self.state.copy_from_slice(&self.trial);
        negative.map_or(Ok(()), Err)?;
        if crossing.is_some() {
            self.times.thin(&mut self.rows);
            if self.rows.last().is_none_or(|last| last[0] < reached) {
                self.record(reached, interpolant)?;
            }
            self.stopped = true;
        }
        let steps = self.ode.evaluator().statistics.steps();
        let fraction =
            self.end.map(|end| if end > self.start { (reached - self.start) / (end - self.start) } else { 1.0 });
        match self.watcher.as_mut().map(|watcher| watcher(Progress { alpha: reached, fraction, steps, best: None })) {
            Some(flow) if flow.is_break() => Err("it was interrupted".to_owned()),
            _ => Ok(()),
        }
    }

    fn record(&mut self, time: f64, interpolant: Interpolant) -> Result<(), String> {
        if self.rows.len() * self.state.len() > limits::CURVE_NUMBERS {
            return Err(format!("its curve has reached the limit of {} numbers", limits::CURVE_NUMBERS));
        }
        self.alpha = time;
        interpolant(time, &mut self.state);
        let mut evaluator = self.ode.evaluator();
        evaluator.impossible_noise(time, &self.state).map_or(Ok(()), Err)?;
        let outputs = evaluator.outputs(time, &self.state).map_err(|error| error.to_string())?;
        self.rows.push([&[time], outputs, &self.state].concat());
        Ok(())
    }

    /// Whether the stop condition holds, and the sign at each of its branches.
    fn test(&mut self, alpha: f64, interpolant: Interpolant) -> Result<(bool, Vec<bool>), Error> {
        interpolant(alpha, &mut self.trial);
        let mut evaluator = self.ode.evaluator();
        let given =
            self.condition.as_mut().map(|condition| evaluator.point(alpha, &self.trial).map(condition)).transpose()?;
        let values = evaluator.stop_values(alpha, &self.trial)?;
        Ok((given == Some(true) || values.first() == Some(&1.0), values.iter().map(|value| *value > 0.0).collect()))
    }

    /// The first time in the step up to `end` at which the stop condition holds. It is tested
    /// after each change of a branch, so that a narrow window is found by its edges.
    fn crossing(&mut self, end: f64, interpolant: Interpolant) -> Result<Option<f64>, Error> {
        if self.condition.is_none() && self.ode.evaluator().system().program().stop.len == 0 {
            return Ok(None);
        }
        let (start, mut before) = (self.alpha, self.alpha);
        let mut known = self.test(start, interpolant)?;
        for left in (0..=TESTS_IN_A_STEP).rev() {
            let next = end - (end - start) * f64::from(left) / f64::from(TESTS_IN_A_STEP + 1);
            let at_next = self.test(next, interpolant)?;
            for _ in 0..CHANGES_BETWEEN_TESTS {
                if known.0 || known == at_next {
                    break;
                }
                let mut after = next;
                while before < before.midpoint(after) && before.midpoint(after) < after {
                    let middle = before.midpoint(after);
                    *(if self.test(middle, interpolant)? == known { &mut before } else { &mut after }) = middle;
                }
                (before, known) = (after, self.test(after, interpolant)?);
            }
            if known.0 || at_next.0 {
                return Ok(Some(if known.0 { before } else { next }));
            }
            (before, known) = (next, at_next);
        }
        Ok(None)
    }

    pub fn finish(mut self) -> Curve {
        if !self.stopped {
            self.times.thin(&mut self.rows);
        }
        let mut evaluator = self.ode.evaluator();
        // After a failure the outputs may not be finite, and the point shows them as they are.
        let end: Point =
            evaluator.point(self.alpha, &self.state).unwrap_or_else(|_| evaluator.last_point(self.alpha, &self.state));
        let (statistics, warnings) = (evaluator.statistics, evaluator.warnings().to_vec());
        Curve { rows: self.rows, end, stopped: self.stopped, statistics, warnings, view: PhantomData }
    }
}
