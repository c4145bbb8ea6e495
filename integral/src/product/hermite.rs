//! The coefficients of an axis in the orthonormal Hermite polynomials hₙ, and its matrix as a multiplier of them.

use std::{f64::consts::TAU, sync::LazyLock};

use fearless_simd::{f64x8, prelude::*};
use itertools::Itertools;
use macrodyn_program::LANES;
use macrodyn_special::{VectorLevel, dispatch};

use super::{
    DEGREES, Expansion, Products, REACHES,
    axis::{self, Axis, Member},
    curve::Curves,
    rule::{self, Samples},
};
use crate::{
    expression::Map,
    vectors::{dot, load, padded, store, weigh},
};

/// That of a first expansion.
const FIRST: usize = 32;
/// A term may hold a function four times, so this part of its fourth moment may lie at the ends.
const TAIL: f64 = 1e-13;
/// The lowest and the highest frequency of an even grid, and the ratio of one to the next.
const GRIDS: (f64, f64, f64) = (16.0, 130.0, 1.15);
/// A coefficient that is this part of the norm is rounding.
const ROUNDING: f64 = 1e-15;

/// √n.
pub static ROOTS: LazyLock<Vec<f64>> = LazyLock::new(|| (0..1024).map(|own| f64::from(own).sqrt()).collect());

/// The first place in [`DEGREES`] at which a series may end, given the logarithms of the bounds on its later coefficients
/// and of the error that it may leave.
pub fn needed(correlation: f64, tails: impl Fn(usize) -> f64, least: f64) -> Option<usize> {
    let decay = correlation.ln();
    (0..DEGREES.len()).find(|&rung| (DEGREES[rung] + 1) as f64 * decay + tails(rung) + 0.15 * rung as f64 <= least)
}

/// The polynomials at some nodes, row by row.
#[derive(Default)]
pub struct Polynomials {
    nodes: Vec<f64>,
    rows: Vec<f64>,
}

/// The trapezoid rule, which a smooth function needs fewer nodes of than of any other.
struct Grid {
    polynomials: Polynomials,
    weights: Vec<f64>,
    regular: usize,
}

/// What all expansions share.
#[derive(Default)]
pub struct Expansions {
    /// By the number of the frequency and the reach.
    grids: Map<(i32, u64), Grid>,
    scratch: Polynomials,
}

impl Polynomials {
    pub fn at(nodes: Vec<f64>) -> Self {
        Self { nodes, rows: Vec::new() }
    }

    /// Makes sure of the rows up to a degree.
    pub fn grow(&mut self, level: VectorLevel, degree: usize) {
        let (len, known) = (self.nodes.len(), self.rows.len() / self.nodes.len());
        self.rows.resize(len * known.max(degree + 1), 1.0);
        dispatch!(level, simd => for row in known.max(1)..=degree {
            let (scale, lower) = (1.0 / (row as f64).sqrt(), ((row - 1) as f64).sqrt());
            for at in (0..len).step_by(LANES) {
                let [last, before] = [load(simd, &self.rows, (row - 1) * len + at), load(simd, &self.rows, row.saturating_sub(2) * len + at)];
                store(load(simd, &self.nodes, at).mul_sub(last, before * lower) * scale, &mut self.rows, row * len + at);
            }
        });
    }

    pub fn row(&self, degree: usize) -> &[f64] {
        &self.rows[degree * self.nodes.len()..][..self.nodes.len()]
    }

    /// The sum of the masses times each polynomial up to a degree.
    pub fn project(&self, level: VectorLevel, masses: &[f64], degree: usize) -> Vec<f64> {
        let mut sums = vec![0.0; degree + 1];
        dispatch!(level, simd => for (row, sum) in sums.iter_mut().enumerate() {
            *sum = dot(simd, masses, self.row(row));
        });
        sums
    }

    /// The same times each polynomial up to a second degree, in rows of `columns`, which is a whole number of vectors.
    fn gram(&self, level: VectorLevel, masses: &[f64], rows: usize, columns: usize) -> Vec<f64> {
        const BLOCK: usize = 4;
        let (len, mut gram) = (masses.len(), vec![0.0; rows.next_multiple_of(BLOCK) * columns]);
        let mut weighted = vec![[0.0; LANES]; len];
        for first_column in (0..columns).step_by(LANES) {
            for lane in 0..LANES {
                let row = self.row(first_column + lane);
                weighted.iter_mut().zip(row).zip(masses).for_each(|((cell, own), mass)| cell[lane] = own * mass);
            }
            // What lies above the diagonal has been found as its mirror image.
            let start = first_column.min(rows.next_multiple_of(BLOCK));
            for (row, lane) in (0..start).cartesian_product(0..LANES).filter(|own| first_column + own.1 < rows) {
                gram[row * columns + first_column + lane] = gram[(first_column + lane) * columns + row];
            }
            let start = if first_column + LANES <= rows { start } else { 0 };
            dispatch!(level, simd => for first in (start..rows).step_by(BLOCK) {
                let (mut totals, block) = ([f64x8::splat(simd, 0.0); BLOCK], [0, 1, 2, 3].map(|row| &self.row(first + row)[..len]));
                for (at, &cell) in weighted.iter().enumerate() {
                    for (total, row) in totals.iter_mut().zip(block) {
                        *total = f64x8::simd_from(simd, cell).mul_add(row[at], *total);
                    }
                }
                for (row, total) in totals.into_iter().enumerate() {
                    store(total, &mut gram, (first + row) * columns + first_column);
                }
            });
        }
        gram
    }
}

impl Expansions {
    /// An axis on nodes that resolve its product with polynomials of two degrees, and the polynomials there.
    pub fn sample(
        &mut self,
        curves: &mut Curves,
        (members, axis): (&[Member], &Axis),
        reach: f64,
        degrees: [usize; 2],
    ) -> (Samples, &Polynomials) {
        // hₙ times the density has frequencies up to about √n + 6.
        let (level, wavenumber) = (curves.level, degrees.iter().map(|&own| (own as f64).sqrt()).sum::<f64>());
        let frequency = axis.frequency + wavenumber + 6.5;
        let (samples, polynomials) = if frequency > GRIDS.1 {
            let samples = rule::samples(level, curves, members, axis, (reach, wavenumber.powi(2) as usize), &[]);
            self.scratch.nodes.clone_from(&samples.nodes);
            self.scratch.rows.clear();
            (samples, &mut self.scratch)
        } else {
            let rung = (frequency / GRIDS.0).log(GRIDS.2).ceil().max(0.0) as i32;
            let grid = self
                .grids
                .entry((rung, reach.to_bits()))
                .or_insert_with(|| Grid::new(level, TAU / (GRIDS.0 * GRIDS.2.powi(rung)), reach));
            let nodes = grid.polynomials.nodes.clone();
            let samples = Samples {
                values: axis::values(curves, members, &nodes),
                nodes,
                weights: grid.weights.clone(),
                regular: grid.regular,
            };
            (samples, &mut grid.polynomials)
        };
        polynomials.grow(level, degrees[0].max(degrees[1]));
        (samples, polynomials)
    }
}

impl Grid {
    fn new(level: VectorLevel, step: f64, reach: f64) -> Self {
        let len = padded((2.0 * reach / step).ceil() as usize);
        let (nodes, mut weights) =
            ((0..len).map(|at| (at as f64 - (len - 1) as f64 / 2.0) * step).collect_vec(), vec![step; len]);
        weigh(level, &nodes, &mut weights);
        Self { polynomials: Polynomials::at(nodes), weights, regular: len }
    }
}

impl Expansion {
    fn new(
        level: VectorLevel,
        (samples, polynomials): (Samples, &Polynomials),
        reach: f64,
        degree: usize,
    ) -> Option<Self> {
        let moment = |power: i32| {
            samples
                .values
                .iter()
                .zip(&samples.weights)
                .take(samples.regular)
                .map(|(own, weight)| own.powi(power) * weight)
                .sum::<f64>()
        };
        if !(moment(4).is_finite() && samples.at_ends(4) <= TAIL * moment(4)) {
            return None;
        }
        let coefficients = polynomials.project(level, &samples.masses().collect_vec(), degree);
        let norm = coefficients.iter().take(FIRST).fold(moment(2).sqrt(), |most, own| own.abs().max(most));
        let mut largest = coefficients.iter().map(|own| own.abs()).collect_vec();
        (0..degree).rev().for_each(|lower| largest[lower] = largest[lower].max(largest[lower + 1]));
        let tail = |lowest: usize| (largest[lowest] / norm).max(0.01 * ROUNDING).ln();
        // The coefficients of a function that has poles fall as exp(−c √n).
        let (middle, last) = (degree / 3, degree - 4);
        let slope = (tail(last) - tail(middle)) / ((last as f64).sqrt() - (middle as f64).sqrt());
        let tails = DEGREES.map(|end| match end + 1 {
            next if largest[next.min(last)] <= ROUNDING * norm => f64::NEG_INFINITY,
            next if next <= last => tail(next),
            next => tail(last) + slope * ((next as f64).sqrt() - (last as f64).sqrt()),
        });
        Some(Self { coefficients, norm, tails, reach, gram: Default::default() })
    }
}

impl Products {
    /// That of an axis, up to at least a degree. `None` if it is not finite, or grows too quickly.
    pub(super) fn expand(&mut self, axis: usize, degree: usize) -> Option<&Expansion> {
        let (members, own) = self.axes.get_index_mut(axis)?;
        let least = match &own.expansion {
            Some(Some(known)) if known.coefficients.len() <= degree => Some(known.reach),
            Some(_) => None,
            None => Some(if own.is_defined { 0.0 } else { f64::INFINITY }),
        };
        if let Some(least) = least {
            let degree = if degree <= FIRST { FIRST } else { degree + degree / 4 };
            let mut expansion = REACHES.into_iter().filter(|&reach| reach >= least).find_map(|reach| {
                Expansion::new(
                    self.level,
                    self.expansions.sample(&mut self.curves, (members, own), reach, [degree, 0]),
                    reach,
                    degree,
                )
            });
            if let (Some(new), Some(Some(old))) = (&mut expansion, own.expansion.take()) {
                new.gram = old.gram;
            }
            self.kept += degree;
            own.expansion = Some(expansion);
        }
        self.expansion(axis)
    }

    pub(super) fn expansion(&self, axis: usize) -> Option<&Expansion> {
        self.axes[axis].expansion.as_ref()?.as_ref()
    }

    /// Makes sure of so many rows and columns of an axis's Gram matrix.
    pub(super) fn grow_gram(&mut self, axis: usize, rows: usize, columns: usize) -> Option<()> {
        let Expansion { gram: (known, width), reach, .. } = self.expansion(axis)?;
        let (height, reach) = (known.len().checked_div(*width).unwrap_or(0), *reach);
        if height < rows || *width < columns {
            let (rows, columns) = (padded(rows.max(height)), padded(columns.max(*width)));
            let (members, own) = self.axes.get_index_mut(axis)?;
            let (samples, polynomials) =
                self.expansions.sample(&mut self.curves, (members, own), reach, [rows, columns]);
            own.expansion.as_mut()?.as_mut()?.gram =
                (polynomials.gram(self.level, &samples.masses().collect_vec(), rows, columns), columns);
            self.kept += rows * columns;
        }
        Some(())
    }
}
