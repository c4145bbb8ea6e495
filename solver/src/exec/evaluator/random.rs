//! The overlaps of vectors that start at random, as real ones of dimension N have them.

use nalgebra::DMatrix;
use rand::RngExt;
use rand_distr::{ChiSquared, StandardNormal};

use super::Evaluator;
use crate::{draw::stream, exec::setup::Setup, gram, overlaps::in_level, results::point::Point};

impl<P: From<Point>> Evaluator<P> {
    /// Replaces their limits. A random vector has a Gaussian component along each earlier vector's new direction, and the rest
    /// of its squared length is χ² (Bartlett's decomposition).
    pub(super) fn draw_random_start(&mut self, setup: &Setup, dimension: usize) {
        let (layout, whole, is_random) = (&*setup.layout, setup.layout.whole(), setup.random_vectors());
        let (side, mut generator) = (is_random.len(), stream(setup.seed, "the start", setup.run));
        let (mut rows, fixed) = (DMatrix::zeros(side, side), is_random.iter().filter(|&&own| !own).count());
        for (level, share) in self.shares().into_iter().enumerate() {
            let limit = gram::gram(&whole, &in_level(layout, &self.machine.workspace, level));
            let directions = (share * dimension as f64).round().max(side as f64);
            gram::coordinates(&limit, |vector| !is_random[vector], &mut rows);
            for (vector, last) in (0..side).filter(|&own| is_random[own]).zip(fixed..) {
                let scale = (limit[(vector, vector)] / directions).sqrt();
                let rest = ChiSquared::new(directions - last as f64).expect("there is a direction for each vector");
                rows.row_mut(vector).fill(0.0);
                (0..last).for_each(|axis| rows[(vector, axis)] = scale * generator.sample::<f64, _>(StandardNormal));
                rows[(vector, last)] = scale * generator.sample(rest).sqrt();
                if layout.normalised.iter().any(|&own| gram::members(layout, own).contains(&vector)) {
                    let factor = limit[(vector, vector)].sqrt() / rows.row(vector).norm().max(f64::MIN_POSITIVE);
                    rows.row_mut(vector).scale_mut(factor);
                }
            }
            for ([left, right], slot) in gram::declared(layout).filter(|own| own.0.iter().any(|&own| is_random[own])) {
                self.machine.workspace[slot + level] = rows.row(left).dot(&rows.row(right));
            }
        }
    }
}
