//! The error that a step may make.
//!
//! The questions of the field are about small things, so nothing is measured in absolute terms. A step's error estimate
//! must be small beside each of these, by the maximum norm, unless it is as small as the step's rounding:
//! - each component;
//! - the step's own motion, since a small mode that ends a plateau shows there first, and one that dies out may come back;
//! - the difference of two components that are nearly equal, as those of two students are;
//! - each output, and each switch of a branch or of the stop condition.

use std::ops::Range;

use itertools::{Itertools, izip};

use super::{
    field::{At, Field},
    noise::{self, Noise},
    pairs::Pair,
};
use crate::{
    limits,
    numerics::{
        real::Real,
        slices::{larger, largest, lesser},
    },
};

/// Multiples of rtol, and of a step's rounding.
#[derive(Clone, Copy)]
struct Multiples {
    motion: f64,
    observed: f64,
    rounding: f64,
}

/// The explicit pair goes on with the better of its two results, so its true error is far below the estimate.
const EXPLICIT: Multiples = Multiples { motion: 500.0, observed: 20.0, rounding: 16.0 };
const IMPLICIT: Multiples = Multiples { motion: 40.0, observed: 2.0, rounding: 12.0 };
/// A component may be this much less accurate than the largest of its tensor, which keeps its zeros from costing steps.
const LESSER: f64 = 50.0;
/// A motion or a difference that passes zero is as large as its change over so many steps.
const PASSING: f64 = 10.0;
/// A component that has never been above this part of its tensor is only being fed, as the far end of a chain is.
const NEGLIGIBLE: f64 = 1e-20;
/// No output can ask for an error below this part of the motion.
const FINEST: f64 = 1e-13;
/// An output is followed once it is so many times its errors so far. One that an invariant keeps at zero never is.
const SIGNIFICANT: f64 = 30.0;
/// A component has all but come to rest at this part of its top speed.
const SLOWED: f64 = 1e-6;
/// bdf starts with so many short steps of low order, whose errors need only be small beside the motion of a usual one.
const STARTING_STEPS: usize = 12;
/// A measurement of the rounding counts for about so many steps.
const NOISE_STEPS: usize = 40;

/// One of [`Field::observe`].
#[derive(Clone, Copy, Default)]
pub struct Observed {
    /// Its values at the ends of the last attempt, and the error estimate of that.
    pub ends: [f64; 2],
    pub error: f64,
    total_error: f64,
    pub is_followed: bool,
}

impl Observed {
    pub fn size(&self) -> f64 {
        self.ends[0].abs().max(self.ends[1].abs())
    }
}

pub struct Tolerance<T> {
    rtol: f64,
    atol: f64,
    /// How much longer steps are than at the default tolerance.
    pub looseness: f64,
    multiples: Multiples,
    tensors: Vec<Range<usize>>,
    pub noise: Noise,
    /// What the right-hand side's rounding leaves in each component after a step.
    pub accumulated: Vec<f64>,
    /// The velocity of each component in the last step, or at the start of a segment.
    pub velocities: Vec<f64>,
    /// The part by which they changed in that step.
    pub turn: f64,
    /// The greatest size and speed that each has had.
    pub peaks: Vec<f64>,
    top_speeds: Vec<f64>,
    /// The steps since the segment began, and the length of those before it.
    steps: usize,
    pub usual_length: f64,
    /// Whether a component at rest at zero may start with any error, as it must if it grows as a high power of the time.
    pub frees_zeros: bool,
    /// For each component in the last attempt: its size, its motion, the error that it may have, and the least that can be asked of it.
    sizes: Vec<f64>,
    motions: Vec<f64>,
    allowed: Vec<f64>,
    pub floors: Vec<f64>,
    pub pairs: Vec<Pair>,
    pub observed: Vec<Observed>,
    scratch: [Vec<T>; 3],
}

impl<T: Real> Tolerance<T> {
    pub fn new(field: &Field, rtol: f64, atol: f64) -> Self {
        let (layout, program) = (field.evaluator.layout(), field.evaluator.system().program());
        let (zeros, count) =
            (vec![0.0; layout.state_len()], layout.output_len() + program.stop.len + program.branches.len);
        let mut observed = vec![Observed::default(); count];
        let squares = program.mean_squares.iter().flat_map(|&output| layout.outputs[output].slots());
        squares.for_each(|at| observed[at].is_followed = true);
        Self {
            rtol,
            atol: atol.max(0.01 * limits::UNDERFLOW),
            looseness: (rtol / limits::RTOL).powf(0.2).min(4.0),
            multiples: EXPLICIT,
            tensors: layout.states.iter().map(|tensor| tensor.slots()).collect(),
            noise: Noise::new(zeros.len(), count),
            accumulated: zeros.clone(),
            velocities: zeros.clone(),
            turn: 1.0,
            peaks: zeros.clone(),
            top_speeds: zeros.clone(),
            steps: 0,
            usual_length: 0.0,
            frees_zeros: false,
            sizes: zeros.clone(),
            motions: zeros.clone(),
            allowed: zeros.clone(),
            floors: zeros,
            pairs: Vec::new(),
            observed,
            scratch: Default::default(),
        }
    }

    /// Starts a segment, whose first step is about this long.
    pub fn restart(&mut self, field: &mut Field, at: At<T>, rhs: &[T], is_implicit: bool, length: f64) {
        self.multiples = if is_implicit { IMPLICIT } else { EXPLICIT };
        (self.steps, self.noise.is_stale) = (0, true);
        izip!(&mut self.velocities, rhs).for_each(|(velocity, own)| *velocity = own.rounded());
        izip!(&mut self.peaks, at.1).for_each(|(peak, own)| *peak = peak.max(own.rounded().abs()));
        field.observe(at, &mut self.scratch[0]);
        izip!(&mut self.observed, &self.scratch[0]).for_each(|(own, value)| own.ends = [value.rounded(); 2]);
        let next = izip!(at.1, rhs).map(|(&value, &rate)| value + rate * length.into()).collect_vec();
        self.expect_rounding(length);
        self.set_weights(at.1, &next, length);
    }

    /// Asks for no error below this from now on.
    pub fn allow(&mut self, error: f64) {
        self.atol = self.atol.max(error);
    }

    /// An explicit step adds up the rounding of its stages.
    pub fn expect_rounding(&mut self, length: f64) {
        izip!(&mut self.accumulated, &self.noise.rhs).for_each(|(accumulated, noise)| *accumulated = length * noise);
    }

    /// An implicit step with the matrix I − cJ damps that of the stiff components, as it has these samples.
    pub fn expect_filtered_rounding(&mut self, samples: &[Vec<f64>], c: f64) {
        let least = if self.noise.radius > 0.0 { c / (1.0 + c * self.noise.radius) } else { 0.0 };
        self.accumulated =
            izip!(noise::sizes(samples), &self.noise.rhs).map(|(size, own)| 2.0 * size.max(least * own)).collect();
    }

    /// Sets the errors that a step between two states may have.
    pub fn set_weights(&mut self, state: &[T], next: &[T], length: f64) {
        self.noise.length = length;
        for (size, motion, &old, &new) in izip!(&mut self.sizes, &mut self.motions, state, next) {
            (*size, *motion) = (larger(old.rounded().abs(), new.rounded().abs()), (new - old).rounded().abs());
        }
        let Multiples { motion: of_motion, rounding, .. } = self.multiples;
        let starting = if self.steps < STARTING_STEPS { (self.usual_length / length).max(1.0) } else { 1.0 };
        for slots in &self.tensors {
            let [sizes, motions, velocities, peaks, accumulated] =
                [&self.sizes, &self.motions, &self.velocities, &self.peaks, &self.accumulated]
                    .map(|own| &own[slots.clone()]);
            let (floors, allowed) = (&mut self.floors[slots.clone()], &mut self.allowed[slots.clone()]);
            let (state, next, greatest, fastest) =
                (&state[slots.clone()], &next[slots.clone()], largest(sizes), largest(motions));
            for at in 0..sizes.len() {
                let turn = ((next[at] - state[at]).rounded() - length * velocities[at]).abs();
                let by_motion = of_motion * starting * lesser(fastest, LESSER * larger(motions[at], PASSING * turn));
                let fed = if peaks[at] < NEGLIGIBLE * greatest { NEGLIGIBLE * greatest * self.rtol } else { 0.0 };
                floors[at] = rounding * (accumulated[at] + 0.5 * T::EPSILON * sizes[at]) + self.atol;
                allowed[at] = self.rtol * lesser(lesser(greatest, LESSER * sizes[at]), by_motion) + floors[at] + fed;
            }
        }
        if self.frees_zeros {
            let at_rest = (0..state.len()).filter(|&at| state[at] == T::default() && self.velocities[at] == 0.0);
            at_rest.for_each(|at| self.allowed[at] = f64::INFINITY);
        }
        for &mut Pair { left, right, ref mut allowed } in &mut self.pairs {
            let [old, new] = [state, next].map(|own| (own[left] - own[right]).rounded());
            let size = old.abs().max(new.abs()).max(PASSING * (new - old).abs());
            *allowed = 10.0 * self.multiples.observed * self.rtol * size + self.floors[left] + self.floors[right];
        }
    }

    /// The errors that are allowed, within a range in which they can serve as units.
    pub fn units(&self) -> Vec<f64> {
        let most = self.allowed.iter().filter(|own| own.is_finite()).fold(self.atol, |most, own| own.max(most));
        self.allowed.iter().map(|own| own.clamp(1e-100 * most, most)).collect()
    }

    /// A change of the state, over what is allowed.
    pub fn norm(&self, change: &[T]) -> f64 {
        let of_pairs = self
            .pairs
            .iter()
            .map(|&Pair { left, right, allowed }| (change[left] - change[right]).rounded().abs() / allowed);
        let of_components = izip!(change, &self.allowed).map(|(own, allowed)| own.rounded().abs() / allowed);
        of_components.chain(of_pairs).fold(0.0, larger)
    }

    /// Whether a change is well within what is allowed, but for what rounding can make of it.
    pub fn is_rounding(&self, change: &[T]) -> bool {
        let is_within = |size: T, allowed: f64, floor: f64| size.rounded().abs() <= 0.3 * allowed + 2.0 * floor;
        izip!(change, &self.allowed, &self.floors).all(|(&own, &allowed, &floor)| is_within(own, allowed, floor))
            && self.pairs.iter().all(|&Pair { left, right, allowed }| {
                is_within(change[left] - change[right], allowed, self.floors[left] + self.floors[right])
            })
    }

    /// The error estimate of a step to a state, over what is allowed.
    pub fn error_norm(&mut self, field: &mut Field, at: At<T>, error: &[T]) -> f64 {
        let of_state = self.norm(error);
        if of_state > 1.0 || self.observed.is_empty() {
            return of_state;
        }
        let [values, others, other] = &mut self.scratch;
        other.clear();
        other.extend(izip!(at.1, error).map(|(&value, &error)| value - error));
        field.observe(at, values);
        field.observe((at.0, other), others);
        let mut of_observed = 0.0_f64;
        for (own, &value, &other, noise) in izip!(&mut self.observed, &*values, &*others, &self.noise.observed) {
            (own.ends[1], own.error) = (value.rounded(), (value - other).rounded().abs());
            let allowed =
                self.multiples.observed * self.rtol * own.size() + self.multiples.rounding * noise + self.atol;
            of_observed = of_observed.max(if own.is_followed { own.error / allowed } else { 0.0 });
        }
        if of_observed <= of_state {
            return of_state;
        }
        let finest = izip!(error, &self.floors, &self.motions)
            .map(|(error, floor, motion)| error.rounded().abs() / (floor + FINEST * motion));
        of_state.max(of_observed.min(finest.fold(0.0, larger)))
    }

    /// Takes in a step that is accepted.
    pub fn accept(&mut self, [state, next]: [&[T]; 2], length: f64) {
        let (mut speed, mut change) = (0.0_f64, 0.0_f64);
        for (velocity, top, &old, &new) in izip!(&mut self.velocities, &mut self.top_speeds, state, next) {
            let before = std::mem::replace(velocity, (new - old).rounded() / length);
            (speed, change) = (larger(speed, velocity.abs()), larger(change, (*velocity - before).abs()));
            *top = larger(*top, velocity.abs());
        }
        self.turn = change / speed;
        izip!(&mut self.peaks, &self.sizes).for_each(|(peak, size)| *peak = larger(*peak, *size));
        for (own, noise) in izip!(&mut self.observed, &self.noise.observed) {
            own.total_error += own.error.max(0.0);
            own.is_followed |= own.size() > SIGNIFICANT * (own.total_error + noise);
        }
        (self.frees_zeros, self.steps) = (false, self.steps + 1);
        self.noise.is_stale |= self.steps.is_multiple_of(NOISE_STEPS);
    }

    /// Whether some component had all but come to rest in that step, so that its motion is near its rounding.
    pub fn has_slowed(&self) -> bool {
        izip!(&self.velocities, &self.top_speeds, &self.motions, &self.floors)
            .any(|(velocity, top, motion, floor)| velocity.abs() < SLOWED * top && SLOWED * motion < *floor)
    }

    /// Moves to the end of that step.
    pub fn advance(&mut self) {
        self.observed.iter_mut().for_each(|own| own.ends[0] = own.ends[1]);
    }

    /// The same history, for other numbers.
    pub fn widened<U: Real>(&self, field: &Field) -> Tolerance<U> {
        Tolerance {
            peaks: self.peaks.clone(),
            top_speeds: self.top_speeds.clone(),
            observed: self.observed.clone(),
            ..Tolerance::new(field, self.rtol, self.atol)
        }
    }
}
