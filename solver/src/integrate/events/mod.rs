//! The crossings that end a smooth interval of a run: of the time, of a branch that depends on the state, and of the conditions of
//! the stop and of the model's events.
//!
//! Those of the time are found ahead. For the others, each step is taken on the branches that held at its start, and is
//! then searched along its interpolant.

pub mod filippov;
pub mod time;

use super::{field::Field, methods::Step, recorder::point};
use crate::{
    error::Error,
    exec::evaluator::jumps::Triggers,
    numerics::{
        bisection::{Outcome, Resolution, Sample, first_event},
        real::Real,
    },
    results::point::Point,
};

/// A switch counts as past zero only by so many times its rounding, so that flicker restarts nothing.
const HYSTERESIS: f64 = 4.0;
/// A function that saturates is flat beyond this argument. Within it, no step may change the argument by more than the second.
const PULSE: (f64, f64) = (25.0, 8.0);
/// The pace of crossings is judged from this many on.
const BATCH: usize = 2048;
/// In parts of a step.
const RESOLUTION: Resolution = Resolution { relative: 4.0 * f64::EPSILON, absolute: 1e-40 };

pub enum Event {
    Stop,
    /// The condition of one of the model's own events has turned.
    Trigger,
    /// The comparison with this lock has changed sides.
    Branch(usize),
    /// A surface no longer attracts from both sides.
    Release,
    /// The step is too long for a smooth pulse, and must be taken again.
    Pulse,
    /// The switches vary too much for one step.
    Unresolved,
    Fault(Error),
}

/// An event, and the first fraction of the step by which it has happened.
pub type Crossing = (f64, Event);

pub type Condition<'a> = Box<dyn FnMut(Point) -> bool + 'a>;

/// What is watched along a run.
pub struct Events<'e, 'a> {
    condition: Option<&'e mut Condition<'a>>,
    pub triggers: Triggers,
    /// The sample at the end of the last step, while that still holds.
    last: Option<Sample<Event>>,
    /// The crossings so far, and the time that the run had taken at the ends of the last two batches of them.
    crossings: usize,
    batches: [f64; 2],
}

impl<'e, 'a> Events<'e, 'a> {
    pub fn new(condition: Option<&'e mut Condition<'a>>) -> Self {
        Self { condition, triggers: Triggers::default(), last: None, crossings: 0, batches: [0.0; 2] }
    }

    /// Fails where crossings accumulate, so that no number of them would reach the end.
    pub fn count_crossing(&mut self, elapsed: f64) -> Result<(), String> {
        self.crossings += 1;
        if self.crossings < BATCH || !self.crossings.is_power_of_two() {
            return Ok(());
        }
        let [earlier, last] = self.batches;
        self.batches = [last, elapsed];
        // Each batch is as large as all before it, and so at a steady pace takes twice as long as the last.
        if self.crossings >= 16 * BATCH && elapsed - last < 1.2 * (last - earlier) || elapsed == last {
            return Err("its branches change ever faster, as where an oscillation about a jump dies out".to_owned());
        }
        Ok(())
    }

    /// The first crossing in a step. `noise` is the rounding of each of [`Field::switches`].
    pub fn first<T: Real>(&mut self, field: &mut Field, step: &Step<T>, noise: &[f64]) -> Option<Crossing> {
        if self.condition.is_none() && noise.is_empty() {
            return None;
        }
        let pulses = noise.len() - field.evaluator.system().program().pulses..noise.len();
        let (mut state, mut origins, last) = (Vec::new(), Vec::new(), self.last.take().filter(|_| pulses.is_empty()));
        let noise = noise.iter().map(|noise| HYSTERESIS * noise).collect::<Vec<_>>();
        let mut sample = |fraction: f64| {
            step.interpolate(fraction, &mut state);
            let (mut values, event) = self.test(field, step.alpha(fraction), &state, &noise);
            let arguments = &mut values[pulses.clone()];
            if fraction == 0.0 {
                origins = arguments.to_vec();
            }
            for (argument, origin) in arguments.iter_mut().zip(&origins) {
                let outside = if origin.abs() > PULSE.0 { *argument * origin.signum() - PULSE.0 } else { f64::MIN };
                *argument = outside.max(PULSE.1 - (*argument - origin).abs());
            }
            // Where the argument leaps from one float to the next, it is a jump, and no shorter step would help.
            let margin = arguments.iter().copied().fold(0.0, f64::min);
            let pulse = if margin < -0.5 * PULSE.1 { Event::Unresolved } else { Event::Pulse };
            let event = event.or((margin < 0.0).then_some(pulse));
            Sample { at: fraction, values, event }
        };
        let ends = [last.map_or_else(|| sample(0.0), |last| Sample { at: 0.0, ..last }), sample(1.0)];
        let noise_of = |switch: usize| noise.get(switch).copied().unwrap_or(filippov::WEIGHT_SLACK);
        match first_event(ends, RESOLUTION, noise_of, sample) {
            Outcome::Event { after, event, .. } => Some((after, event)),
            Outcome::Unresolved(fraction) => Some((fraction, Event::Unresolved)),
            Outcome::Clear(last) => {
                field.branches.tighten(&last.values[field.evaluator.system().program().stop.len..]);
                self.last = Some(last);
                None
            }
        }
    }

    /// Whether the run stops at a state that no step has led to: at the start, and after a jump.
    pub fn stops<T: Real>(&mut self, field: &mut Field, alpha: f64, state: &[T]) -> Result<bool, Error> {
        self.last = None;
        let mut values = Vec::new();
        field.switches((alpha, state), &mut values);
        self.holds(field, alpha, state, &values)
    }

    fn holds<T: Real>(&mut self, field: &mut Field, alpha: f64, state: &[T], switches: &[T]) -> Result<bool, Error> {
        let truth = if field.evaluator.system().program().has_stop { switches[0].rounded() } else { 0.0 };
        if truth.is_nan() {
            return Err(Error::NotFinite { name: "a side of the stop condition".to_owned(), value: truth });
        }
        let given = self.condition.as_mut().map(|condition| point(field, (alpha, state)).map(condition)).transpose()?;
        Ok(truth == 1.0 || given == Some(true))
    }

    /// The values whose zeros may be events, and the event that has happened by a state.
    fn test<T: Real>(
        &mut self,
        field: &mut Field,
        alpha: f64,
        state: &[T],
        noise: &[f64],
    ) -> (Vec<f64>, Option<Event>) {
        let mut switches = Vec::with_capacity(noise.len());
        field.switches((alpha, state), &mut switches);
        let stop = self
            .holds(field, alpha, state, &switches)
            .map_or_else(|error| Some(Event::Fault(error)), |holds| holds.then_some(Event::Stop));
        let mut values: Vec<_> = switches.into_iter().map(T::rounded).collect();
        let first = field.evaluator.system().program().stop.len;
        let turned = self.triggers.have_turned(&field.evaluator, &values).then_some(Event::Trigger);
        let crossed = field.branches.crossed(&values[first..], &noise[first..]).map(Event::Branch);
        // On its surface a difference is zero but for errors, and what is watched is the weight of each side.
        field.branches.sliding().for_each(|lock| values[first + lock] = 0.0);
        let weights = field
            .branches
            .is_sliding()
            .then(|| field.sliding_mode((alpha, state)))
            .flatten()
            .map(|sliding| sliding.weights);
        let weights = weights.iter().flatten().map(|weight| weight.rounded());
        values.extend(weights.clone().flat_map(|weight| [weight, 1.0 - weight]));
        let released = weights.clone().any(filippov::is_released).then_some(Event::Release);
        (values, stop.or(crossed).or(turned).or(released))
    }
}
