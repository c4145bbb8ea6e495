//! Keeps a tolerance that rounding cannot meet from stalling a run.
//!
//! A right-hand side that is a small difference of large terms is noisy. An error estimate
//! cannot tell that noise from truncation, and shrinks the step until the noise that it gathers
//! is within the tolerance. Where a run has taken many steps and the measured noise of a step is
//! that large, the tolerance of the noisy components is raised, never far above that noise.

use crate::Evaluator;

/// A run of fewer steps is cheap, and keeps the tolerance that it was given.
const FIRST_TEST: usize = 2000;
const STEPS_BETWEEN_TESTS: usize = 500;
/// The relative change of the state that redraws the rounding and leaves no curvature.
const NUDGE: f64 = 1e-13;
const SAMPLES: usize = 4;
/// The tolerance grows by at most `GROWTH` a test, up to `MARGIN` times the noise of a step.
const GROWTH: f64 = 10.0;
const MARGIN: f64 = 30.0;

/// Noise that first shows where elimination cancels this many digits is put down to that.
const NEARLY_SINGULAR: f64 = 1e-5;

pub struct NoiseFloor {
    rtol: f64,
    asked: f64,
    /// The absolute tolerance of each component.
    pub atol: Vec<f64>,
    /// The largest that any has been.
    pub highest: f64,
    steps: usize,
}

impl NoiseFloor {
    pub fn new(equations: usize, rtol: f64, atol: f64) -> Self {
        Self { rtol, asked: atol, atol: vec![atol; equations], highest: atol, steps: 0 }
    }

    /// Takes in one step, and says whether the tolerances have changed, or why the run must end.
    pub fn adapt(&mut self, evaluator: &mut Evaluator, alpha: f64, state: &[f64], step: f64) -> Result<bool, String> {
        self.steps += 1;
        if self.steps < FIRST_TEST || !self.steps.is_multiple_of(STEPS_BETWEEN_TESTS) {
            return Ok(false);
        }
        let Some(noise) = noise(evaluator, alpha, state) else { return Ok(false) };
        let (mut has_changed, was_raised) = (false, self.highest > self.asked);
        for ((atol, noise), value) in self.atol.iter_mut().zip(noise).zip(state) {
            let relative = self.rtol * value.abs();
            let (now, wanted) = (*atol + relative, (MARGIN * step * noise).max(self.asked + relative));
            if wanted > 3.0 * now || wanted < now / GROWTH {
                *atol = (wanted.min(GROWTH * now) - relative).max(self.asked);
                self.highest = self.highest.max(*atol);
                has_changed = true;
            }
        }
        // A looser tolerance would carry the run through the singularity, to states that cannot be.
        let least_margin = if has_changed && !was_raised { NEARLY_SINGULAR } else { self.highest };
        match evaluator.least_margin() {
            Some((name, margin)) if margin < least_margin && self.highest > self.asked => Err(format!(
                "the linear system of `{name}` is so nearly singular that rounding swamps its solution, \
                 as where two vectors come to coincide or to be opposite"
            )),
            _ => Ok(has_changed),
        }
    }
}

/// The rounding error of each component of the right-hand side, from second differences.
pub fn noise(evaluator: &mut Evaluator, alpha: f64, state: &[f64]) -> Option<Vec<f64>> {
    let centre = evaluator.rhs(alpha, state).ok()?.to_vec();
    let mut noise = vec![0.0; state.len()];
    for sample in 1..=SAMPLES {
        let mut nudged = |sign: f64| {
            let moved =
                state.iter().zip(1..).map(|(value, at)| value + sign * NUDGE * value * ((at * sample) as f64).sin());
            evaluator.rhs(alpha, &moved.collect::<Vec<_>>()).ok().map(<[f64]>::to_vec)
        };
        let (up, down) = (nudged(1.0)?, nudged(-1.0)?);
        for (component, noise) in noise.iter_mut().enumerate() {
            *noise += (up[component] + down[component] - 2.0 * centre[component]).abs() / (2 * SAMPLES) as f64;
        }
    }
    // A jump of the model's own is as large as its values, and is no rounding.
    let largest = centre.iter().fold(1.0, |largest: f64, value| largest.max(value.abs()));
    noise.iter().all(|noise| *noise < 1e-4 * largest).then_some(noise)
}
