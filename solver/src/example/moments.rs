//! The mean and the covariance of N times one step, from examples.

use macrodyn_program::LANES;
use nalgebra::{DMatrix, DVector};

use super::{
    draws::Draws,
    frame::{Frame, Geometry},
};
use crate::{
    error::Error,
    exec::{setup::Setup, system::RulePrograms},
};

/// The N of examples that stand for the limit. A larger one would cost a normalised step its digits.
const LARGE: usize = 100_000_000;
/// The Sobol points of a covariance, and the multiplications past which it takes fewer.
const POINTS: std::ops::RangeInclusive<usize> = 1 << 12..=1 << 16;
const PRODUCTS: usize = 1 << 31;
const BATCH: usize = 512;

/// Takes examples at a state, without learning from them.
pub struct Sampler {
    pub frame: Frame,
    change: Vec<super::Lanes>,
}

impl Sampler {
    pub fn new(setup: &Setup, programs: &RulePrograms, shares: &[f64]) -> Result<Self, Error> {
        let frame = Frame::new(Geometry::new(setup, programs, shares, LARGE))?;
        Ok(Self { frame, change: vec![[0.0; LANES]; setup.layout.state_len()] })
    }

    pub fn load(&mut self, stored: &[f64]) {
        self.frame.load(0..LANES, stored);
        self.frame.begin();
    }

    /// N times the step of each number of the state, for new examples.
    pub fn changes(&mut self, alpha: f64, draws: &mut Draws) -> Result<&[super::Lanes], Error> {
        self.frame.example(alpha, draws, [true; LANES])?;
        self.frame.change(&mut self.change);
        Ok(&self.change)
    }

    /// The mean step of each number of the state, over so many examples.
    pub fn mean_steps(&mut self, alpha: f64, draws: &mut Draws, examples: usize) -> Result<Vec<f64>, Error> {
        let mut totals = vec![0.0; self.change.len()];
        for _ in 0..examples / LANES {
            totals
                .iter_mut()
                .zip(self.changes(alpha, draws)?)
                .for_each(|(total, own)| *total += own.iter().sum::<f64>());
        }
        Ok(totals.into_iter().map(|total| total / examples as f64 / LARGE as f64).collect())
    }

    /// The covariance of the changes, and the standard error that each entry would have with independent examples. The
    /// examples are always the same, so that it follows the state smoothly.
    pub fn covariance(&mut self, alpha: f64, with_errors: bool) -> Result<[DMatrix<f64>; 2], Error> {
        let len = self.change.len();
        let points = (PRODUCTS / len.pow(2).max(1)).next_power_of_two().clamp(*POINTS.start(), *POINTS.end());
        let mut draws = Draws::new(0, "the noise", std::array::from_fn(|lane| lane));
        let (mut batch, mut centre, mut mean) = (DMatrix::zeros(BATCH, len), None, DVector::zeros(len));
        let [mut products, mut squares] = [(); 2].map(|()| DMatrix::zeros(len, len));
        for first in (0..points).step_by(BATCH) {
            for row in (0..BATCH).step_by(LANES) {
                draws.at_points(first + row);
                for (mut column, own) in batch.column_iter_mut().zip(self.changes(alpha, &mut draws)?) {
                    column.as_mut_slice()[row..][..LANES].copy_from_slice(own);
                }
            }
            // About a rough mean, so that nothing cancels.
            let centre = centre.get_or_insert_with(|| batch.row_mean());
            batch.column_iter_mut().zip(centre.iter()).for_each(|(mut column, own)| column.add_scalar_mut(-own));
            mean += batch.row_sum_tr() / points as f64;
            products.gemm(1.0 / points as f64, &batch.transpose(), &batch, 1.0);
            if with_errors {
                let own = batch.component_mul(&batch);
                squares.gemm(1.0 / points as f64, &own.transpose(), &own, 1.0);
            }
        }
        Ok([products - &mean * mean.transpose(), squares.map(|own| (own / points as f64).sqrt())])
    }
}
