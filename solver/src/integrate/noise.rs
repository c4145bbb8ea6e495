//! The rounding errors of the equations and of what is observed, as measured along a run.
//!
//! A right-hand side that is a small difference of large terms is noisy, and an error estimate cannot tell that from
//! truncation. Over points that lie close on a line, the smooth part of a function has no fourth differences, so those
//! are its rounding (J. J. Moré and S. M. Wild, SIAM J. Sci. Comput. 33, 1292 (2011)).

use itertools::Itertools;

use super::field::{Clock, Field};
use crate::numerics::{real::Real, slices::generic};

const SAMPLES: usize = 3;
const POINTS: usize = SAMPLES + 4;
/// A noise that has risen by this factor is measured again, so many points further on.
const SUDDEN: f64 = 30.0;
const FURTHER: usize = 50;
/// Jumps below this part of a value are rounding once there have been so many.
const STAIRS: (f64, usize) = (0.003, 30);
/// A noise hides a change of the state of up to this many times itself over the spectral radius.
const LOST: f64 = 10.0;

/// Samples of the rounding in each component of a function, which is given the number of a point.
fn samples<T: Real>(function: impl FnMut(usize) -> Option<Vec<T>>) -> Option<[Vec<f64>; SAMPLES]> {
    let values: Vec<_> = (0..POINTS).map(function).collect::<Option<_>>()?;
    let sample = |first: usize, at: usize| {
        let mut row: [T; 5] = std::array::from_fn(|point| values[first + point][at]);
        for order in (1..5).rev() {
            (0..order).for_each(|point| row[point] = row[point + 1] - row[point]);
        }
        // Independent errors add up to √70 times one.
        Some(row[0].rounded() / 8.0).filter(|noise| noise.is_finite()).unwrap_or(0.0)
    };
    Some(std::array::from_fn(|first| (0..values[0].len()).map(|at| sample(first, at)).collect()))
}

/// The same, where a steep part of the function must not pass for rounding. That is the same further along the line, so
/// what is far above the `known` sizes is looked for there too. But small jumps that keep coming are the `stairs` of a
/// difference that has few digits.
fn confirmed_samples<T: Real>(
    (known, stairs): (&[f64], &mut usize),
    mut function: impl FnMut(usize) -> Option<Vec<T>>,
) -> Option<[Vec<f64>; SAMPLES]> {
    let mut near = samples(&mut function)?;
    let found = sizes(&near);
    let is_sudden = found.iter().zip(known).any(|(found, known)| *found > SUDDEN * known);
    let Some(far) = is_sudden.then(|| samples(|number| function(FURTHER + number))).flatten() else {
        return Some(near);
    };
    let steep = sizes(&far).iter().zip(&found).positions(|(far, found)| *found > SUDDEN * far).collect_vec();
    let values = if steep.is_empty() { Vec::new() } else { function(0)? };
    let is_small = |&at: &usize| found[at] < STAIRS.0 * values[at].rounded().abs();
    *stairs += usize::from(steep.iter().any(is_small));
    for &at in steep.iter().filter(|at| !is_small(at) || *stairs < STAIRS.1) {
        near.iter_mut().zip(&far).for_each(|(near, far)| near[at] = far[at]);
    }
    Some(near)
}

/// The largest of some samples, for each component.
pub fn sizes(samples: &[Vec<f64>]) -> Vec<f64> {
    (0..samples[0].len()).map(|at| samples.iter().fold(0.0, |size, sample| sample[at].abs().max(size))).collect()
}

/// The rounding in each component of a function of the state, at states that are not rounded themselves.
pub fn near(state: &[f64], mut function: impl FnMut(&[f64]) -> Option<Vec<f64>>) -> Option<Vec<f64>> {
    let stride = |(at, value): (usize, &f64)| (value + 1e-13 * generic(at, 0) * value) - value;
    let strides = state.iter().enumerate().map(stride).collect_vec();
    let moved = |point: usize| state.iter().zip(&strides).map(|(value, own)| value - point as f64 * own).collect_vec();
    samples(|point| function(&moved(point))).map(|own| sizes(&own))
}

/// Both kinds include what the rounding of the state and of the time do.
#[derive(Default)]
pub struct Noise {
    /// That of each component of the right-hand side, and signed samples of it.
    pub rhs: Vec<f64>,
    pub samples: [Vec<f64>; SAMPLES],
    /// That of each of [`Field::observe`], with the effect of the rounding that a step accumulates.
    pub observed: Vec<f64>,
    /// That effect alone.
    pub effects: Vec<f64>,
    pub measurements: usize,
    stairs: usize,
    /// The greatest `rhs` since the run last moved on, and whether it has again.
    recent: Vec<f64>,
    pub is_stale: bool,
    /// The spectral radius, or 0 until it is known.
    pub radius: f64,
    /// The length of the last attempt at a step.
    pub length: f64,
}

impl Noise {
    pub fn new(equations: usize, observed: usize) -> Self {
        let zeros = vec![0.0; equations];
        Self {
            samples: std::array::from_fn(|_| zeros.clone()),
            recent: zeros.clone(),
            rhs: zeros,
            observed: vec![0.0; observed],
            effects: vec![0.0; observed],
            ..Self::default()
        }
    }

    /// Measures on the line from a state towards another. `accumulated` is the rounding that a step leaves in each component.
    pub fn measure<T: Real>(
        &mut self,
        field: &mut Field,
        clock: Clock,
        [state, towards]: [&[T]; 2],
        accumulated: &[f64],
    ) {
        self.measurements += 1;
        let (spacing, draw) = (8.0 * T::EPSILON.sqrt().sqrt(), self.measurements);
        let coarsest = 3.0 * T::EPSILON * state.iter().fold(0.0, |most, own| own.rounded().abs().max(most));
        // A few units in the last place more, so that a state at rest is rounded anew too. A small component that is
        // added to large terms has their last place, which the noise so far shows.
        let stride = |(at, (&own, &other)): (usize, (&T, &T))| {
            let lost = Some(LOST * self.rhs[at] / self.radius).filter(|lost| lost.is_finite() && own != T::default());
            let own_places = 3.0 * T::EPSILON * own.rounded();
            let places = match lost.unwrap_or(0.0).min(coarsest) {
                lost if lost > 100.0 * own_places.abs() => lost.copysign(own_places),
                _ => own_places * (generic(at, draw) - 1.5).signum(),
            };
            (other - own) * spacing.into() + (places * generic(at, 0)).into()
        };
        let mut stride = state.iter().zip(towards).enumerate().map(stride).collect_vec();
        field.symmetry.impose(&mut stride);
        let inwards = if clock.until(clock.latest) > -clock.until(clock.earliest) { 1.0 } else { -1.0 };
        let tick = inwards * (spacing * self.length + 1.3 * f64::EPSILON * clock.time.0.abs());
        let point = |number: usize| {
            let moved = state.iter().zip(&stride).map(|(&value, &stride)| value + stride * (number as f64).into());
            (clock.after(tick * number as f64), moved.collect_vec())
        };
        let fault = field.fault.take();
        let of_rhs = confirmed_samples((&self.rhs, &mut self.stairs), |number| {
            let ((alpha, state), mut rhs) = (point(number), Vec::new());
            field.rhs((alpha, &state), &mut rhs).map(|()| rhs)
        });
        if let Some(samples) = of_rhs {
            // One measurement may be small by chance. Steps then fail, which brings more of them.
            let kept = if std::mem::take(&mut self.is_stale) { 0.0 } else { 1.0 };
            for (rhs, recent, new) in itertools::izip!(&mut self.rhs, &mut self.recent, sizes(&samples)) {
                let earlier = (0.5 * *recent).max(kept * *rhs);
                *recent = new.max(kept * *recent);
                *rhs = recent.max(earlier);
            }
            self.samples = samples;
        }
        field.fault = fault;
        if self.observed.is_empty() {
            return;
        }
        let mut observe = |alpha: f64, state: &[T]| {
            let mut observed = Vec::new();
            field.observe((alpha, state), &mut observed);
            observed
        };
        let centre = observe(clock.after(0.0), state);
        let effects = (1..=SAMPLES).map(|sample| {
            let shift = |(at, &value): (usize, &T)| {
                let size = accumulated[at] + 0.25 * T::EPSILON * value.rounded().abs();
                value + (3.0 * (generic(at, draw + sample) - 1.5) * size).into()
            };
            let shifted = observe(clock.after(0.0), &state.iter().enumerate().map(shift).collect_vec());
            centre.iter().zip(shifted).map(|(&centre, shifted)| (shifted - centre).rounded()).collect_vec()
        });
        self.effects = sizes(&effects.collect_vec());
        let of_observed = confirmed_samples((&self.observed, &mut self.stairs), |number| {
            Some(point(number)).map(|(alpha, state)| observe(alpha, &state))
        })
        .expect("each point has values");
        self.observed =
            sizes(&of_observed).into_iter().zip(&self.effects).map(|(own, effect)| own.max(*effect)).collect();
    }
}
