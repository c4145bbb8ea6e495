//! Some runs that one thread takes together, and what is observed of them.

use macrodyn_program::LANES;

use crate::{
    error::Error,
    example::{draws::Draws, moments::Sampler},
    exec::evaluator::{Evaluator, jumps::Triggers},
};

/// The examples of one estimate.
const EXAMPLES: usize = 1 << 14;

/// When and why a run failed.
pub type Fault = (f64, String);

pub struct Member {
    /// The states and the constants, as they were last read.
    pub stored: Vec<f64>,
    /// When the stop condition held.
    pub stopped: Option<f64>,
    triggers: Triggers,
    /// The outputs and the whole states of its last row.
    pub values: Vec<f64>,
    /// Whether those are from where it stopped.
    is_final: bool,
    /// For the examples of its estimates.
    draws: Option<Draws>,
}

pub struct Observer {
    pub members: Vec<Member>,
    evaluator: Evaluator,
    /// What estimates the last so many numbers of the state.
    estimator: Option<(Sampler, usize)>,
}

/// One way to simulate.
pub trait Runs: Send {
    /// Goes on towards the time of the next row, and pauses about at an earlier one if that is given. It leaves the
    /// state of each run, and the time of each stop, with the observer. No number depends on the pauses.
    fn advance(&mut self, row: f64, pause: f64, observer: &mut Observer) -> Result<(), Fault>;

    /// Stops the runs whose condition holds at the time that they have reached, and lets their events happen.
    fn check(&mut self, alpha: f64, observer: &mut Observer) -> Result<(), Fault>;
}

impl Observer {
    /// `starts` has each run's number and its stored numbers.
    pub fn new(
        evaluator: Evaluator,
        estimator: Option<(Sampler, usize)>,
        seed: u64,
        starts: Vec<(usize, Vec<f64>)>,
    ) -> Self {
        let member = |(run, stored)| {
            let draws = estimator
                .as_ref()
                .map(|_| Draws::new(seed, "an estimate", std::array::from_fn(|lane| LANES * run + lane)));
            Member { stored, stopped: None, triggers: Triggers::default(), values: Vec::new(), is_final: false, draws }
        };
        Self { members: starts.into_iter().map(member).collect(), evaluator, estimator }
    }

    pub fn has_stop(&self) -> bool {
        self.evaluator.system().program().has_stop
    }

    pub fn has_events(&self) -> bool {
        self.evaluator.jumps.is_some()
    }

    /// The truth of the stop condition and of those of the events, for some states and constants.
    fn conditions(&mut self, alpha: f64, stored: &[f64]) -> Result<Vec<f64>, Fault> {
        let (state, constants) = stored.split_at(self.evaluator.start().1.len());
        self.evaluator.set_constants(constants);
        self.evaluator.stop_values(alpha, state).map(<[f64]>::to_vec).map_err(|fault| (alpha, fault.to_string()))
    }

    /// Whether a run would stop at some states and constants, or one of its events' conditions would turn.
    pub fn has_crossed(&mut self, member: usize, alpha: f64, stored: &[f64]) -> Result<bool, Fault> {
        let values = self.conditions(alpha, stored)?;
        Ok(self.has_stop() && values[0] == 1.0 || self.members[member].triggers.have_turned(&self.evaluator, &values))
    }

    /// Stops a run or lets its events happen, where it was last read. `follow` is told the input of each jump, once the
    /// run's numbers are those after it.
    pub fn check(
        &mut self,
        member: usize,
        alpha: f64,
        mut follow: impl FnMut(&[f64], &mut [f64]) -> Result<(), Error>,
    ) -> Result<(), Fault> {
        while self.members[member].stopped.is_none() && (self.has_stop() || self.has_events()) {
            let (values, has_stop) = (self.conditions(alpha, &self.members[member].stored.clone())?, self.has_stop());
            let Member { stored, stopped, triggers, .. } = &mut self.members[member];
            if has_stop && values[0] == 1.0 {
                *stopped = Some(alpha);
                break;
            }
            let Some((_, masks)) = triggers.next(&self.evaluator, alpha, &values).map_err(|why| (alpha, why))? else {
                break;
            };
            let input = [&stored[..self.evaluator.start().1.len()], &masks].concat();
            let state = self
                .evaluator
                .jumps
                .as_mut()
                .expect("it has events")
                .after(alpha, &input)
                .map_err(|why| (alpha, why))?;
            stored[..state.len()].copy_from_slice(&state);
            follow(&input, stored).map_err(|fault| (alpha, fault.to_string()))?;
        }
        Ok(())
    }

    /// Finds the values of each run. One that has stopped keeps those of that time.
    pub fn evaluate(&mut self, row: f64) -> Result<(), Error> {
        let state_len = self.evaluator.start().1.len();
        for member in self.members.iter_mut().filter(|own| !own.is_final) {
            let (alpha, mut state) = (member.stopped.unwrap_or(row), member.stored[..state_len].to_vec());
            self.evaluator.set_constants(&member.stored[state_len..]);
            self.evaluator.impossible_noise(alpha, &state).map_or(Ok(()), |reason| Err(Error::Setting(reason)))?;
            if let Some(((sampler, count), draws)) = self.estimator.as_mut().zip(member.draws.as_mut()) {
                sampler.load(&member.stored);
                let first = state_len - *count;
                state[first..].copy_from_slice(&sampler.mean_steps(alpha, draws, EXAMPLES)?[first..]);
            }
            member.values = self.evaluator.point(alpha, &state)?.row().split_off(1);
            member.is_final = member.stopped.is_some();
        }
        Ok(())
    }
}
