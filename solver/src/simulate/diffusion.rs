//! The equations with their noise D/N.
//!
//! A step is half its drift, a kick, and the other half. The kick is a sum of differences between the changes that pairs of
//! examples would make. So it has the covariance D with no average to take, and to first order keeps the overlaps possible.

use itertools::izip;
use macrodyn_program::LANES;

use super::group::{Fault, Observer, Runs};
use crate::{
    error::Error,
    example::{draws::Draws, moments::Sampler},
    exec::evaluator::Evaluator,
    integrate::events::time,
    limits,
    numerics::slices::{add_multiple, dot, generic, largest},
};

/// A step times the quickest rate. That mode's spread is then too small by half a percent.
const RESOLVED: f64 = 0.25;
/// The error of one step of the drift, and the size of a kick, as parts of the largest number of the state.
const TOLERANCE: f64 = 1e-6;
const KICK: f64 = 0.05;
/// The first step, and the most that one is of the time gone by.
const FIRST: f64 = 0.01;
const GROWTH: f64 = 0.1;
/// The pairs of examples in a kick.
const PAIRS: usize = 2 * LANES;
/// The times that a step is halved to find a crossing in it.
const BISECTIONS: usize = 8;
/// A level has its full noise from so many directions for each vector.
const THIN: f64 = 10.0;

pub struct Path {
    alpha: f64,
    draws: Draws,
    /// The next step, and that of the drift.
    step: f64,
    drift_step: f64,
    /// The quickest mode so far as the power method has found it, and its rate.
    mode: Vec<f64>,
    rate: f64,
    steps: usize,
}

pub struct Diffusion {
    equations: Evaluator,
    sampler: Sampler,
    paths: Vec<Path>,
    start: f64,
    /// The time of one example, below which the noise asks for no step.
    example: f64,
    /// What each number's change is multiplied by, for a step of length 1.
    weights: Vec<f64>,
    /// The slopes of a step of the drift, and a trial state.
    scratch: [Vec<f64>; 5],
}

impl Diffusion {
    pub fn new(
        equations: Evaluator,
        sampler: Sampler,
        dimension: usize,
        seed: u64,
        runs: impl Iterator<Item = usize>,
    ) -> Self {
        let ((start, state), geometry) = (equations.start(), &sampler.frame.geometry);
        let vectors = geometry.layout().families.iter().sum::<usize>() as f64;
        let mut weights = vec![1.0 / (2.0 * (PAIRS * dimension) as f64).sqrt(); state.len()];
        for tensor in geometry.layout().states.iter().filter(|own| own.levels.is_some()) {
            for (slot, share) in tensor.slots().zip(geometry.shares().collect::<Vec<_>>().into_iter().cycle()) {
                weights[slot] *= (share * dimension as f64 / (THIN * vectors)).sqrt().min(1.0);
            }
        }
        let path = |run: usize| Path {
            alpha: start,
            draws: Draws::new(seed, "a kick", std::array::from_fn(|lane| LANES * run + lane)),
            step: FIRST,
            drift_step: FIRST,
            mode: (0..state.len()).map(|at| generic(at, 0)).collect(),
            rate: 0.0,
            steps: 0,
        };
        let (paths, scratch) = (runs.map(path).collect(), std::array::from_fn(|_| state.to_vec()));
        Self { equations, sampler, paths, start, example: 1.0 / dimension as f64, weights, scratch }
    }

    /// Follows the equations by Bogacki and Shampine's pair.
    fn drift(&mut self, step: &mut f64, [mut alpha, end]: [f64; 2], state: &mut [f64]) -> Result<(), Error> {
        let ([first, second, third, fourth, trial], shortest) = (&mut self.scratch, 1e-3 * (end - alpha));
        first.copy_from_slice(self.equations.rhs(alpha, state)?);
        while alpha < end {
            let length = step.max(shortest).min(end - alpha);
            let mut stage = |node: f64, terms: &[(f64, &[f64])], slope: &mut [f64]| {
                trial.copy_from_slice(state);
                terms.iter().for_each(|(weight, own)| add_multiple(trial, length * weight, own));
                self.equations
                    .rhs((alpha + node * length).min(end.next_down()), trial)
                    .map(|own| slope.copy_from_slice(own))
            };
            let staged = stage(0.5, &[(0.5, first)], second)
                .and_then(|()| stage(0.75, &[(0.75, second)], third))
                .and_then(|()| stage(1.0, &[(2.0 / 9.0, first), (1.0 / 3.0, second), (4.0 / 9.0, third)], fourth));
            let errors = izip!(&*first, &*second, &*third, &*fourth)
                .map(|(a, b, c, d)| (-5.0 * a / 72.0 + b / 12.0 + c / 9.0 - d / 8.0).abs());
            let error = match staged {
                Ok(()) => length * errors.fold(0.0, f64::max) / (TOLERANCE * largest(trial)).max(f64::MIN_POSITIVE),
                Err(fault) if length <= shortest => return Err(fault),
                Err(_) => f64::INFINITY,
            };
            if error > 1.0 || length == *step {
                *step = length * (0.9 / error.cbrt()).clamp(0.2, 3.0);
            }
            // At a jump of the equations, no step is short enough.
            if error <= 1.0 || length <= shortest {
                alpha = if length == end - alpha { end } else { alpha + length };
                state.copy_from_slice(trial);
                std::mem::swap(first, fourth);
            }
        }
        Ok(())
    }

    /// Improves the estimate of the quickest rate.
    fn find_rate(&mut self, path: &mut Path, state: &[f64]) {
        self.equations.linearise(path.alpha, state);
        for _ in 0..if path.steps == 0 { 10 } else { 1 } {
            let image = &mut self.scratch[0];
            self.equations.usable_tangent(path.alpha, state, &path.mode, image);
            let length = dot(image, image).sqrt();
            // A pair of complex modes makes the estimate swing.
            path.rate = (length / dot(&path.mode, &path.mode).sqrt()).max(0.8 * path.rate);
            if length > 0.0 {
                path.mode
                    .iter_mut()
                    .zip(image)
                    .enumerate()
                    .for_each(|(at, (own, image))| *own = *image / length + 1e-6 * generic(at, 1));
            }
        }
    }

    /// Gives its size, as a part of the state's.
    fn kick(&mut self, path: &mut Path, alpha: f64, length: f64, stored: &mut [f64]) -> Result<f64, Error> {
        let kick = &mut self.scratch[0];
        kick.fill(0.0);
        self.sampler.load(stored);
        for sign in [1.0, -1.0].repeat(PAIRS / LANES) {
            let changes = self.sampler.changes(alpha, &mut path.draws)?;
            kick.iter_mut().zip(changes).for_each(|(own, change)| *own += sign * change.iter().sum::<f64>());
        }
        kick.iter_mut().zip(&self.weights).for_each(|(own, weight)| *own *= weight * length.sqrt());
        let size = largest(kick) / largest(stored).max(f64::MIN_POSITIVE);
        add_multiple(stored, 1.0, kick);
        // What is left of second order may be overlaps that no vectors have. Those that the frame takes are the nearest.
        self.sampler.load(stored);
        self.sampler.frame.measure_state();
        self.sampler.frame.read_state(0, stored);
        Ok(size)
    }

    fn step(&mut self, path: &mut Path, row: f64, stored: &mut [f64]) -> Result<(), Error> {
        let len = self.weights.len();
        self.find_rate(path, &stored[..len]);
        let limit = self.equations.next_scheduled_break(path.alpha.next_up()).map_or(row, |own| own.min(row));
        let natural = path.step.min(RESOLVED / path.rate).min(8.0 * path.drift_step);
        let end = if path.alpha + natural < limit { path.alpha + natural } else { limit };
        let (middle, length) = (path.alpha.midpoint(end), end - path.alpha);
        self.drift(&mut path.drift_step, [path.alpha, middle], &mut stored[..len])?;
        let size = self.kick(path, middle, length, stored)?;
        // A state that starts at zero is all noise for its first examples.
        if size * (self.example / length).sqrt() > 1.0 && middle - self.start > 10.0 * self.example {
            let why = "one example changes the state by more than its size, so it is no diffusion; raise N, or simulate by overlaps";
            return Err(Error::Setting(why.to_owned()));
        }
        self.drift(&mut path.drift_step, [middle, end], &mut stored[..len])?;
        let by_noise = (length * (KICK / size).powi(2)).max(0.5 * natural).max(self.example);
        path.step = (1.5 * natural).min(by_noise).min(FIRST + GROWTH * (end - self.start));
        (path.alpha, path.steps) = (end, path.steps + 1);
        match path.steps < limits::STEPS {
            true => Ok(()),
            false => Err(Error::Setting(format!(
                "a run has taken the limit of {} steps, which its quickest mode keeps short",
                limits::STEPS
            ))),
        }
    }

    /// Goes on to a pause, or to where the run stops or the condition of an event turns. Says whether it is such a crossing.
    fn follow(
        &mut self,
        (member, path): (usize, &mut Path),
        [row, pause]: [f64; 2],
        stored: &mut Vec<f64>,
        observer: &mut Observer,
    ) -> Result<bool, Fault> {
        self.equations.set_constants(&stored[self.weights.len()..]);
        let timed =
            observer.has_events().then(|| time::next(&mut self.equations, path.alpha, path.alpha, row)).flatten();
        let (mut before, limit) = (stored.clone(), timed.map_or(row, |own| own.after.min(row)));
        while path.alpha < pause {
            let mut earlier = path.alpha;
            before.copy_from_slice(stored);
            self.step(path, limit, stored).map_err(|fault| (earlier, fault.to_string()))?;
            let is_timed = timed.is_some() && path.alpha == limit;
            if (observer.has_stop() || observer.has_events()) && observer.has_crossed(member, path.alpha, stored)? {
                for _ in 0..BISECTIONS {
                    let (alpha, between) = (
                        earlier.midpoint(path.alpha),
                        izip!(&before, &*stored).map(|own| own.0.midpoint(*own.1)).collect::<Vec<_>>(),
                    );
                    match observer.has_crossed(member, alpha, &between)? {
                        true => (path.alpha, *stored) = (alpha, between),
                        false => (earlier, before) = (alpha, between),
                    }
                }
                return Ok(true);
            } else if is_timed {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

impl Runs for Diffusion {
    fn advance(&mut self, row: f64, pause: f64, observer: &mut Observer) -> Result<(), Fault> {
        let mut paths = std::mem::take(&mut self.paths);
        for (member, path) in paths.iter_mut().enumerate() {
            while observer.members[member].stopped.is_none() && path.alpha < pause {
                let mut stored = std::mem::take(&mut observer.members[member].stored);
                let has_crossed = self.follow((member, path), [row, pause], &mut stored, observer)?;
                observer.members[member].stored = stored;
                if has_crossed {
                    observer.check(member, path.alpha, |_, _| Ok(()))?;
                }
            }
        }
        self.paths = paths;
        Ok(())
    }

    fn check(&mut self, alpha: f64, observer: &mut Observer) -> Result<(), Fault> {
        (0..self.paths.len()).try_for_each(|run| observer.check(run, alpha, |_, _| Ok(())))
    }
}
