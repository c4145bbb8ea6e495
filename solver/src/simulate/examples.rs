//! Runs that learn from one example after another.

use macrodyn_program::LANES;

use super::{
    group::{Fault, Member, Observer, Runs},
    learner::Learner,
};
use crate::{
    error::Error,
    example::{draws::Draws, frame::Frame},
};

/// The conditions of the stop and of the events are tested so often in a unit of α, or after each example.
const TESTS: usize = 100;

pub trait Learners: Send {
    fn step(&mut self, alpha: f64, active: [bool; LANES]) -> Result<(), Error>;

    /// Writes the state of each run that has not stopped.
    fn read(&mut self, members: &mut [Member]);

    /// Follows one run through an event. `stored` has the numbers that its overlaps give for after the jump of this `input`.
    fn jump(&mut self, run: usize, alpha: f64, input: &[f64], stored: &mut [f64]) -> Result<(), Error>;
}

/// A run in each lane, by its overlaps.
pub struct Chains {
    pub frame: Frame,
    pub draws: Draws,
}

impl Learners for Chains {
    fn step(&mut self, alpha: f64, active: [bool; LANES]) -> Result<(), Error> {
        self.frame.example(alpha, &mut self.draws, active)?;
        self.frame.learn();
        Ok(())
    }

    fn read(&mut self, members: &mut [Member]) {
        self.frame.measure_state();
        for (lane, member) in members.iter_mut().enumerate().filter(|own| own.1.stopped.is_none()) {
            self.frame.read_state(lane, &mut member.stored);
        }
    }

    fn jump(&mut self, lane: usize, _: f64, _: &[f64], stored: &mut [f64]) -> Result<(), Error> {
        self.frame.reload(lane, stored);
        Ok(())
    }
}

impl Learners for Learner {
    fn step(&mut self, alpha: f64, _: [bool; LANES]) -> Result<(), Error> {
        self.learn(alpha)
    }

    fn read(&mut self, members: &mut [Member]) {
        let state = self.state();
        members[0].stored[..state.len()].copy_from_slice(state);
    }

    fn jump(&mut self, _: usize, alpha: f64, input: &[f64], stored: &mut [f64]) -> Result<(), Error> {
        let state = self.undergo(alpha, input)?;
        stored[..state.len()].copy_from_slice(state);
        Ok(())
    }
}

/// Learners with their clock. A row is taken after the nearest whole number of examples.
pub struct Examples<L> {
    pub learners: L,
    pub start: f64,
    pub dimension: usize,
    pub done: usize,
}

impl<L: Learners> Runs for Examples<L> {
    fn advance(&mut self, _: f64, pause: f64, observer: &mut Observer) -> Result<(), Fault> {
        let (start, dimension) = (self.start, self.dimension as f64);
        let time = |step: usize| start + step as f64 / dimension;
        let wanted = ((pause - self.start) * self.dimension as f64).round() as usize;
        let interval =
            if observer.has_stop() || observer.has_events() { (self.dimension / TESTS).max(1) } else { usize::MAX };
        while self.done < wanted {
            let active =
                std::array::from_fn(|lane| observer.members.get(lane).is_some_and(|own| own.stopped.is_none()));
            if !active.contains(&true) {
                break;
            }
            let end = (self.done + 1).checked_next_multiple_of(interval).map_or(wanted, |own| own.min(wanted));
            for step in self.done..end {
                self.learners.step(time(step), active).map_err(|fault| (time(step), fault.to_string()))?;
            }
            self.done = end;
            self.learners.read(&mut observer.members);
            if end.is_multiple_of(interval) {
                self.check(time(end), observer)?;
            }
        }
        Ok(())
    }

    fn check(&mut self, alpha: f64, observer: &mut Observer) -> Result<(), Fault> {
        (0..observer.members.len()).try_for_each(|run| {
            observer.check(run, alpha, |input, stored| self.learners.jump(run, alpha, input, stored))
        })
    }
}
