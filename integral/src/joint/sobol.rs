//! Averages over a fixed set of scrambled Sobol points, which makes them repeatable and smooth in the state.
//!
//! A jump would make such an average a staircase. So an integrand with one is integrated exactly along a line through
//! each point (A. Griewank, F. Y. Kuo, H. Leövey and I. H. Sloan, J. Comput. Appl. Math. 344, 259 (2018)).

use std::{f64::consts::FRAC_1_SQRT_2, sync::OnceLock};

use fearless_simd::{f64x8, prelude::*};
use itertools::Itertools;
use macrodyn_program::{Function, Integrand, LANES};
use macrodyn_special::{VectorLevel, dispatch};

use super::{
    Frame, Integrands, Mean,
    line::{Line, Nested},
};
use crate::{
    code::{Cell, Client, POINTS},
    expression::PARAMETERS,
    vectors::{density, load},
};

/// The sizes of the sets: for a glance at an integrand's size, for lines, and for points.
const SIZES: [usize; 3] = [POINTS, 1 << 15, 1 << 16];
/// A set is cut into so many parts, whose spread estimates the error.
const PARTS: usize = 8;
/// Past this many fields, each point also counts with the opposite sign, and past the second, in another scrambling too.
/// An integrand with kinks takes all four copies.
const MANY: [usize; 2] = [8, 14];
/// That of a line, whose error averages out with the sampling's.
const LINE_TOLERANCE: f64 = 1e-4;
/// The steps of the power method for the direction across the breaks, and the multiple of the identity that it adds.
const POWER_STEPS: usize = 3;
const SHIFT: f64 = 0.2;

/// The mean of a standard Gaussian in each of so many parts of equal weight, scaled to a variance of 1.
fn strata(count: usize) -> Vec<f64> {
    let mut edge = 0.0;
    let edges = (0..count / 2).map(|part| {
        let tail = 0.5 - part as f64 / count as f64;
        for _ in 0..if part + 64 > count / 2 { 8 } else { 3 } {
            edge += (Function::Erfc.apply(&[edge * FRAC_1_SQRT_2]) / 2.0 - tail) / density(edge);
        }
        density(edge)
    });
    let upper = edges.chain([0.0]).tuple_windows().map(|(inner, outer)| inner - outer).collect_vec();
    let scale = (upper.iter().map(|own| own * own).sum::<f64>() / upper.len() as f64).sqrt();
    upper.iter().rev().map(|own| -own / scale).chain(upper.iter().map(|own| own / scale)).collect()
}

/// One coordinate of all points of a set. It takes each stratum once.
fn coordinates(set: usize, scrambling: usize, dimension: usize) -> &'static [f64] {
    static STRATA: [OnceLock<Vec<f64>>; SIZES.len()] = [const { OnceLock::new() }; _];
    static COORDINATES: [OnceLock<Vec<f64>>; 2 * SIZES.len() * Integrand::FIELDS] = [const { OnceLock::new() }; _];
    COORDINATES[(2 * set + scrambling) * Integrand::FIELDS + dimension].get_or_init(|| {
        let strata = STRATA[set].get_or_init(|| strata(SIZES[set]));
        let uniform = |point: usize| sobol_burley::sample(point as u32, dimension as u32, scrambling as u32);
        (0..SIZES[set]).map(|point| strata[(uniform(point) * SIZES[set] as f32) as usize]).collect()
    })
}

/// One coordinate of 2¹⁶ scrambled Sobol points of a standard Gaussian, for dimensions below [`Integrand::FIELDS`].
pub fn gaussian_points(dimension: usize) -> &'static [f64] {
    coordinates(2, 0, dimension)
}

/// A batch of points, and what takes each root's values there.
struct Batch<'a, F> {
    level: VectorLevel,
    frame: &'a Frame,
    coordinates: &'a [&'static [f64]],
    sign: f64,
    take: F,
}

impl<F: FnMut(usize, &[Cell])> Client for Batch<'_, F> {
    fn input(&mut self, input: usize, cells: &mut [Cell]) {
        if let Some(parameter) = input.checked_sub(PARAMETERS) {
            return cells[0].fill(self.frame.parameters[parameter]);
        }
        cells.fill([self.frame.centre[input]; LANES]);
        dispatch!(self.level, simd => for (column, own) in self.frame.columns.iter().zip(self.coordinates) {
            for (number, cell) in cells.iter_mut().enumerate().filter(|_| column[input] != 0.0) {
                *cell = load(simd, own, number * LANES).mul_add(self.sign * column[input], f64x8::simd_from(simd, *cell)).into();
            }
        });
    }

    fn root(&mut self, root: usize, cells: &[Cell]) {
        (self.take)(root, cells);
    }
}

/// Adds the means of the values and of their sizes, over the batch that starts at a point of a set.
fn add_batch(
    level: VectorLevel,
    integrands: &mut Integrands,
    frame: &Frame,
    (set, copy, first): (usize, usize, usize),
    totals: &mut [[f64; 2]],
) {
    let coordinates = &(0..frame.columns.len()).map(|own| &coordinates(set, copy / 2, own)[first..]).collect_vec();
    let take = |root: usize, cells: &[Cell]| {
        dispatch!(level, simd => {
            let (mut value, mut size) = (f64x8::splat(simd, 0.0), f64x8::splat(simd, 0.0));
            for &cell in cells {
                let own = f64x8::simd_from(simd, cell);
                (value, size) = (value + own, size + own.abs());
            }
            totals[root][0] += value.reduce_sum() / (LANES * cells.len()) as f64;
            totals[root][1] += size.reduce_sum() / (LANES * cells.len()) as f64;
        })
    };
    let sign = if copy.is_multiple_of(2) { 1.0 } else { -1.0 };
    integrands.code(u128::MAX).run(level, POINTS, &mut Batch { level, frame, coordinates, sign, take });
}

/// Rough values, from a few points. They are exact if no field varies.
pub fn glance(level: VectorLevel, integrands: &mut Integrands, frame: &Frame) -> Vec<Mean> {
    let mut totals = vec![[0.0; 2]; integrands.roots.len()];
    add_batch(level, integrands, frame, (0, 0, 0), &mut totals);
    totals.into_iter().map(|[value, size]| Mean { value, size, error: 0.0 }).collect()
}

fn inner(left: &[f64], right: &[f64]) -> f64 {
    left.iter().zip(right).map(|(left, right)| left * right).sum()
}

fn unit(vector: Vec<f64>) -> Vec<f64> {
    let length = inner(&vector, &vector).sqrt().max(f64::MIN_POSITIVE);
    vector.into_iter().map(|own| own / length).collect()
}

/// For each continuous switch, its correlation with each Gaussian.
fn slopes(level: VectorLevel, integrands: &mut Integrands, frame: &Frame) -> Vec<Vec<f64>> {
    let watches = integrands.watch_code(u128::MAX).0.clone();
    let counts = watches.iter().map(|own| own.is_switch && integrands.expressions.jumps(own.node) == 0).collect_vec();
    let coordinates = &(0..frame.columns.len()).map(|own| coordinates(0, 0, own)).collect_vec();
    let mut slopes = Vec::new();
    let take = |watch: usize, cells: &[Cell]| {
        let mean = cells.as_flattened().iter().sum::<f64>() / POINTS as f64;
        let values = unit(cells.as_flattened().iter().map(|own| own - mean).collect());
        let slope = coordinates.iter().map(|own| inner(own, &values) / (POINTS as f64).sqrt()).collect_vec();
        slopes.extend((counts[watch] && inner(&slope, &slope).is_finite()).then_some(slope));
    };
    integrands.watch_code(u128::MAX).1.run(level, POINTS, &mut Batch { level, frame, coordinates, sign: 1.0, take });
    slopes
}

/// Reflects the Gaussians so that one of them crosses the breaks as squarely as can be: along the first
/// eigenvector of the slopes' outer products. A few steps of the power method follow the state smoothly, as an eigenvector would not.
/// They start from a direction that moves all fields, each by another amount.
fn turned(mut frame: Frame, slopes: &[Vec<f64>], gaussian: usize) -> Frame {
    let share =
        |number: usize| (0.6 + (0.618_033_988_75 * number as f64).fract()) * if number % 3 == 1 { -1.0 } else { 1.0 };
    let mut normal = (0..POWER_STEPS).fold(unit((0..frame.columns.len()).map(share).collect()), |last, _| {
        let pull = |at: usize| slopes.iter().map(|slope| slope[at] * inner(slope, &last)).sum::<f64>();
        unit((0..last.len()).map(|at| SHIFT * last[at] + pull(at)).collect())
    });
    normal[gaussian] -= 1.0;
    let normal = unit(normal);
    for row in 0..frame.centre.len() {
        let along = frame.columns.iter().zip(&normal).map(|(column, own)| column[row] * own).sum::<f64>();
        frame.columns.iter_mut().zip(&normal).for_each(|(column, own)| column[row] -= 2.0 * along * own);
    }
    frame
}

pub fn integrate(level: VectorLevel, integrands: &mut Integrands, frame: Frame) -> Vec<Mean> {
    let (fields, roots) = (frame.columns.len(), integrands.roots.len());
    let has_jumps = integrands.roots.iter().any(|&root| integrands.expressions.jumps(root) != 0);
    let is_smooth = !integrands.watches.iter().any(|own| own.is_switch);
    let copies = if is_smooth || has_jumps { 1 << MANY.iter().filter(|&&many| fields > many).count() } else { 4 };
    let frame = if is_smooth {
        frame
    } else {
        let slopes = slopes(level, integrands, &frame);
        turned(frame, &slopes, if has_jumps { fields - 1 } else { 0 })
    };
    let mut parts = vec![vec![[0.0; 2]; roots]; PARTS];
    let terms = if has_jumps {
        let rough = glance(level, integrands, &frame);
        let mut lines = Nested::new(level, integrands, &frame, &rough, LINE_TOLERANCE);
        for (copy, point) in (0..copies).cartesian_product(0..SIZES[1]) {
            let mut centre = frame.centre.clone();
            for (dimension, column) in frame.columns[..fields - 1].iter().enumerate() {
                let z = coordinates(1, copy / 2, dimension)[point] * if copy % 2 == 0 { 1.0 } else { -1.0 };
                centre.iter_mut().zip(column).for_each(|(centre, entry)| *centre += z * entry);
            }
            let means = lines.line(Line { depth: fields - 1, centre: &centre, distance: 0.0 });
            for (totals, mean) in parts[point * PARTS / SIZES[1]].iter_mut().zip(means) {
                *totals = [totals[0] + mean.value, totals[1] + mean.size];
            }
        }
        SIZES[1]
    } else {
        for (copy, first) in (0..copies).cartesian_product((0..SIZES[2]).step_by(POINTS)) {
            add_batch(level, integrands, &frame, (2, copy, first), &mut parts[first * PARTS / SIZES[2]]);
        }
        SIZES[2] / POINTS
    };
    let mean = |root: usize| {
        let [value, size] =
            [0, 1].map(|kind| parts.iter().map(|part| part[root][kind]).sum::<f64>() / (copies * terms) as f64);
        let squares = parts.iter().map(|part| (part[root][0] * PARTS as f64 / (copies * terms) as f64 - value).powi(2));
        Mean { value, size, error: (squares.sum::<f64>() / (PARTS * (PARTS - 1)) as f64).sqrt() }
    };
    (0..roots).map(mean).collect()
}
