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
const SIZES: [usize; 3] = [POINTS, 1 << 13, 1 << 16];
/// A set is cut into so many parts, whose spread estimates the error.
const PARTS: usize = 8;
/// Past this many fields, each point also counts with the opposite sign, and past the second, in another scrambling too.
const MANY: [usize; 2] = [8, 14];
/// That of a line, whose error averages out with the sampling's.
const LINE_TOLERANCE: f64 = 1e-4;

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

/// A batch of points, and the sums of the values and of their sizes so far.
struct Batch<'a> {
    level: VectorLevel,
    frame: &'a Frame,
    coordinates: Vec<&'static [f64]>,
    sign: f64,
    totals: &'a mut [[f64; 2]],
}

impl Client for Batch<'_> {
    fn input(&mut self, input: usize, cells: &mut [Cell]) {
        if let Some(parameter) = input.checked_sub(PARAMETERS) {
            return cells[0].fill(self.frame.parameters[parameter]);
        }
        cells.fill([self.frame.centre[input]; LANES]);
        dispatch!(self.level, simd => for (column, own) in self.frame.columns.iter().zip(&self.coordinates) {
            for (number, cell) in cells.iter_mut().enumerate().filter(|_| column[input] != 0.0) {
                *cell = load(simd, own, number * LANES).mul_add(self.sign * column[input], f64x8::simd_from(simd, *cell)).into();
            }
        });
    }

    fn root(&mut self, root: usize, cells: &[Cell]) {
        dispatch!(self.level, simd => {
            let (mut value, mut size) = (f64x8::splat(simd, 0.0), f64x8::splat(simd, 0.0));
            for &cell in cells {
                let own = f64x8::simd_from(simd, cell);
                (value, size) = (value + own, size + own.abs());
            }
            self.totals[root][0] += value.reduce_sum() / (LANES * cells.len()) as f64;
            self.totals[root][1] += size.reduce_sum() / (LANES * cells.len()) as f64;
        });
    }
}

/// Adds the means over the batch that starts at a point of a set.
fn add_batch(
    level: VectorLevel,
    integrands: &mut Integrands,
    frame: &Frame,
    (set, copy, first): (usize, usize, usize),
    totals: &mut [[f64; 2]],
) {
    let coordinates = (0..frame.columns.len()).map(|own| &coordinates(set, copy / 2, own)[first..]).collect();
    let sign = if copy.is_multiple_of(2) { 1.0 } else { -1.0 };
    integrands.code(u128::MAX).run(level, POINTS, &mut Batch { level, frame, coordinates, sign, totals });
}

/// Rough values, from a few points.
pub fn glance(level: VectorLevel, integrands: &mut Integrands, frame: &Frame) -> impl Iterator<Item = Mean> + use<> {
    let mut totals = vec![[0.0; 2]; integrands.roots.len()];
    add_batch(level, integrands, frame, (0, 0, 0), &mut totals);
    totals.into_iter().map(|[value, size]| Mean { value, size, error: size })
}

/// Reflects the Gaussians so that the last moves all fields, each by another amount, and so crosses every jump.
fn with_oblique_line(mut frame: Frame) -> Frame {
    let share =
        |number: usize| (0.6 + (0.618_033_988_75 * number as f64).fract()) * if number % 3 == 1 { -1.0 } else { 1.0 };
    let unit = |vector: Vec<f64>| {
        let length = vector.iter().map(|own| own * own).sum::<f64>().sqrt();
        vector.into_iter().map(|own| own / length).collect_vec()
    };
    let mut normal = unit((0..frame.columns.len()).map(share).collect());
    normal[frame.columns.len() - 1] -= 1.0;
    let normal = unit(normal);
    for row in 0..frame.centre.len() {
        let along = frame.columns.iter().zip(&normal).map(|(column, own)| column[row] * own).sum::<f64>();
        frame.columns.iter_mut().zip(&normal).for_each(|(column, own)| column[row] -= 2.0 * along * own);
    }
    frame
}

pub fn integrate(level: VectorLevel, integrands: &mut Integrands, frame: Frame) -> Vec<Mean> {
    let (fields, roots) = (frame.columns.len(), integrands.roots.len());
    let copies = 1 << MANY.iter().filter(|&&many| fields > many).count();
    let mut parts = vec![vec![[0.0; 2]; roots]; PARTS];
    let terms = if integrands.roots.iter().any(|&root| integrands.expressions.jumps(root) != 0) {
        let frame = with_oblique_line(frame);
        let mut lines = Nested::new(level, integrands, &frame, LINE_TOLERANCE);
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
