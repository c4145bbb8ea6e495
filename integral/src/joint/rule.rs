//! Rules along one standard Gaussian, each with an estimate of its error from the same points.

use std::f64::consts::TAU;

use fearless_simd::{f64x8, prelude::*};
use macrodyn_program::LANES;
use macrodyn_special::{VectorLevel, dispatch};

use crate::{
    code::{Cell, POINTS},
    panel::panel,
    vectors::{padded, weigh},
};

/// The nodes of a trapezoid rule are off centre, so that no symmetry hides its error.
const OFFSET: f64 = 0.3;

/// Nodes, and rows of weights with the density in them: that of the average, and two each for a high and a middle mode.
pub struct Rule {
    pub len: usize,
    pub nodes: Vec<f64>,
    /// For each vector of nodes.
    rows: Vec<[Cell; 5]>,
    /// At the first and at the last node.
    end_densities: [f64; 2],
}

/// What a rule makes of one integrand.
#[derive(Clone, Copy, Default)]
pub struct Sums {
    pub value: f64,
    pub size: f64,
    /// The amplitudes of the high and of the middle mode.
    pub modes: [f64; 2],
    /// The weighted sizes at the first and at the last node, for a unit of length.
    pub ends: [f64; 2],
    /// The errors that the values at the nodes came with.
    pub inherited: f64,
}

impl Rule {
    fn new(level: VectorLevel, len: usize, node: impl Fn(usize) -> f64, weights: impl Fn(usize) -> [f64; 5]) -> Self {
        let nodes: Vec<_> = (0..padded(len)).map(|at| node(if at < len { at } else { 0 })).collect();
        let (mut rows, mut densities) = (vec![[[0.0; LANES]; 5]; nodes.len() / LANES], [1.0; POINTS]);
        weigh(level, &nodes, &mut densities);
        for (at, density) in densities[..len].iter().enumerate() {
            rows[at / LANES].iter_mut().zip(weights(at)).for_each(|(row, weight)| row[at % LANES] = weight * density);
        }
        let end_densities = [densities[0], densities[len - 1]];
        Self { len, nodes, rows, end_densities }
    }

    /// With `half` nodes each way. Its modes are at 2/5 and 1/5 of the frequency that it mistakes for zero.
    /// `None` if it would be too long.
    pub fn trapezoid(level: VectorLevel, half: usize, step: f64) -> Option<Self> {
        let waves: [_; 5] = std::array::from_fn(|at| (TAU * at as f64 / 5.0).sin_cos());
        let weights = |at: usize| {
            let (high, middle) = (waves[2 * at % 5], waves[at % 5]);
            [1.0, high.0, high.1, middle.0, middle.1].map(|own| own * step)
        };
        (2 * half < POINTS)
            .then(|| Self::new(level, 2 * half + 1, |at| (at as f64 - half as f64 + OFFSET) * step, weights))
    }

    pub fn legendre(level: VectorLevel, [low, high]: [f64; 2], len: usize) -> Self {
        let panel = panel(len);
        let weights = |at: usize| panel.rows.each_ref().map(|row| row[at] * (high - low));
        Self::new(level, len, |at| low + (high - low) * panel.nodes[at], weights)
    }

    pub fn weight(&self, node: usize) -> f64 {
        self.rows[node / LANES][0][node % LANES]
    }

    /// For values at the nodes and their sizes. One cell stands for all.
    pub fn apply(&self, level: VectorLevel, values: &[Cell], sizes: &[Cell]) -> Sums {
        let last = values.len() - 1;
        let [value, high_sin, high_cos, sin, cos, size] = dispatch!(level, simd => {
            let mut totals = [f64x8::splat(simd, 0.0); 6];
            for (cell, rows) in self.rows.iter().enumerate() {
                let (value, size) = (f64x8::simd_from(simd, values[cell.min(last)]), f64x8::simd_from(simd, sizes[cell.min(last)]));
                for (total, row) in totals.iter_mut().zip(rows) {
                    *total = value.mul_add(f64x8::simd_from(simd, *row), *total);
                }
                totals[5] = size.abs().mul_add(f64x8::simd_from(simd, rows[0]), totals[5]);
            }
            let mut sums = [0.0; 6];
            for (sum, total) in sums.iter_mut().zip(totals) {
                *sum = total.reduce_sum();
            }
            sums
        });
        let ends = [sizes[0][0], sizes[last][(self.len - 1) % LANES]];
        Sums {
            value,
            size,
            modes: [high_sin.abs() + high_cos.abs(), sin.abs() + cos.abs()],
            ends: [0, 1].map(|end| ends[end].abs() * self.end_densities[end]),
            inherited: 0.0,
        }
    }
}

impl Sums {
    /// The ratio of the high mode to the middle one.
    pub fn decay(&self) -> f64 {
        (self.modes[0] / self.modes[1]).min(1.0)
    }

    /// The size of the first mode that the rule gets wrong, if the modes go on falling by so many such ratios.
    pub fn error(&self, ratios: i32) -> f64 {
        self.modes[0] * self.decay().powi(ratios)
    }
}
