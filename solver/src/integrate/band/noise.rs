//! The covariance D of one step along a curve. It is dear and smooth, so it is interpolated on panels.

use std::f64::consts::PI;

use itertools::Itertools;
use macrodyn_program::components;
use nalgebra::DMatrix;

use super::linear::Linearisation;
use crate::{
    error::Error,
    example::moments::Sampler,
    exec::{
        evaluator::Evaluator,
        setup::Setup,
        system::{BandPrograms, DerivedNoise},
    },
    numerics::slices::generic,
};

const NODES: usize = 10;
/// What the last coefficients of a panel may be, for derived averages and for sampled ones.
const TOLERANCES: [f64; 2] = [2e-4, 4e-3];
/// The most that rounding may change a derived variance by.
const ROUNDING: f64 = 3e-5;

/// A row and a column of D, and its place among the outputs.
type Entry = ([usize; 2], usize);

/// D from its derived averages, or from examples.
pub struct Noise {
    derived: Option<(Evaluator, Vec<Entry>)>,
    sampler: Sampler,
    /// The model's own number of states, which D has.
    state_len: usize,
    /// The largest relative standard error that independent examples would have left in a variance that matters.
    pub roughness: f64,
}

/// D between two times, in Chebyshev's polynomials.
pub struct Panel {
    pub ends: [f64; 2],
    coefficients: Vec<DMatrix<f64>>,
}

impl Panel {
    pub fn at(&self, alpha: f64) -> DMatrix<f64> {
        let angle = (2.0 * (alpha - self.ends[0]) / (self.ends[1] - self.ends[0]) - 1.0).clamp(-1.0, 1.0).acos();
        self.coefficients.iter().zip(0..).map(|(own, degree)| own * (f64::from(degree) * angle).cos()).sum()
    }
}

impl Noise {
    /// `setup` is that of the full form.
    pub fn new(setup: &Setup, programs: &BandPrograms, shares: &[f64]) -> Result<Self, Error> {
        let derived = |DerivedNoise { system, blocks, tolerance }: &DerivedNoise| {
            let (layout, mut entries) = (system.layout(), Vec::new());
            for (output, states) in layout.outputs.iter().zip(blocks) {
                let [left, right] = states.map(|own| &layout.states[own]);
                for at in components(&output.shape) {
                    let (row, column) = at.split_at(left.shape.len());
                    let slots = [left.offset + left.position(row), right.offset + right.position(column)];
                    entries.push((slots, output.offset + output.position(&at)));
                }
            }
            Ok::<_, Error>((Evaluator::new(&Setup { tolerance: *tolerance, ..setup.with_system(system) })?, entries))
        };
        let (derived, sampler) =
            (programs.noise.as_ref().map(derived).transpose()?, Sampler::new(setup, &programs.rule, shares)?);
        Ok(Self { derived, sampler, state_len: setup.layout.state_len(), roughness: 0.0 })
    }

    /// `None` if it is not derived, or has no value there.
    pub fn derived(&mut self, alpha: f64, stored: &[f64]) -> Option<DMatrix<f64>> {
        let ((evaluator, entries), mut noise) =
            (self.derived.as_mut()?, DMatrix::zeros(self.state_len, self.state_len));
        let values = evaluator.outputs(alpha, &stored[..self.state_len]).ok()?;
        for &([row, column], place) in &*entries {
            (noise[(row, column)], noise[(column, row)]) = (values[place], values[place]);
        }
        Some(noise)
    }

    /// With the standard errors, if they are asked for.
    pub fn sampled(&mut self, alpha: f64, stored: &[f64], with_errors: bool) -> Result<[DMatrix<f64>; 2], Error> {
        self.sampler.load(stored);
        self.sampler.covariance(alpha, with_errors)
    }

    /// D at some times, unless it lacks digits at the first. Near a perfect student the derived averages cancel to their
    /// rounding, where examples keep their digits.
    fn with_digits(&mut self, linear: &mut Linearisation, times: &[f64]) -> Option<Vec<DMatrix<f64>>> {
        let stored = linear.stored(times[0]);
        let moved = stored.iter().enumerate().map(|(at, own)| own * (1.0 + 1e-15 * generic(at, 0))).collect_vec();
        let (noise, other) = (self.derived(times[0], &stored)?, self.derived(times[0], &moved)?);
        let change =
            linear.at(times[0]).gradients.relative(&linear.padded(&noise - other), &linear.padded(noise.clone()), 0.0);
        let others = times[1..].iter().map(|&own| self.derived(own, &linear.stored(own)));
        std::iter::once((change < ROUNDING).then_some(noise)).chain(others).collect()
    }

    /// A panel, and how many tolerances its error is. Variances below `floor` need no digits.
    pub fn panel(&mut self, linear: &mut Linearisation, ends: [f64; 2], floor: f64) -> Result<(Panel, f64), Error> {
        let angles = (0..NODES).map(|node| PI * (node as f64 + 0.5) / NODES as f64).collect_vec();
        let times = angles.iter().map(|angle| ends[0] + (ends[1] - ends[0]) * (1.0 + angle.cos()) / 2.0).collect_vec();
        let (values, tolerance) = match self.with_digits(linear, &times) {
            Some(values) => (values, TOLERANCES[0]),
            None => {
                let [first, errors] = self.sampled(times[0], &linear.stored(times[0]), true)?;
                let relative = errors
                    .diagonal()
                    .zip_map(&first.diagonal(), |error, own| if own > 1e3 * floor { error / own } else { 0.0 });
                self.roughness = self.roughness.max(relative.amax());
                let sampled = |&own: &f64| self.sampled(own, &linear.stored(own), false).map(|[noise, _]| noise);
                (std::iter::once(Ok(first)).chain(times[1..].iter().map(sampled)).try_collect()?, TOLERANCES[1])
            }
        };
        let values = values.into_iter().map(|own| linear.padded(own)).collect_vec();
        let coefficient = |degree: usize| {
            let weight =
                |angle: &f64| (degree as f64 * angle).cos() * if degree == 0 { 1.0 } else { 2.0 } / NODES as f64;
            values.iter().zip(&angles).map(|(value, angle)| value * weight(angle)).sum::<DMatrix<f64>>()
        };
        let (coefficients, mut error) = ((0..NODES).map(coefficient).collect_vec(), 0.0_f64);
        // The last node is the earliest. D may be zero at the start, so that end is judged from further in.
        for node in [0, NODES / 2 + 1] {
            let gradients = linear.at(times[node]).gradients;
            error = coefficients[NODES - 2..]
                .iter()
                .fold(error, |most, own| most.max(gradients.relative(own, &values[node], floor)));
        }
        Ok((Panel { ends, coefficients }, error / tolerance))
    }
}
