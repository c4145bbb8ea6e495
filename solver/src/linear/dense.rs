//! Gaussian elimination, with partial pivoting on scaled rows.

use std::ops::Range;

use super::{Map, Trouble};

/// A pivot is zero if it is this small beside the terms that were subtracted to make it.
const CANCELLED: f64 = 64.0 * f64::EPSILON;

#[derive(Default)]
pub struct Factors {
    /// L below the diagonal and U from it on, by rows.
    matrix: Vec<f64>,
    /// The row that was exchanged with each.
    exchanges: Vec<usize>,
    /// A unit vector while the map is tabulated, and then the size of each row.
    scales: Vec<f64>,
    image: Vec<f64>,
    /// The least pivot, as a part of the terms that were subtracted to make it: near 0 if the map is nearly singular.
    pub margin: f64,
}

impl Factors {
    fn tabulate(&mut self, side: usize, map: Map) {
        self.matrix.resize(side * side, 0.0);
        self.image.resize(side, 0.0);
        self.scales.clear();
        self.scales.resize(side, 0.0);
        for column in 0..side {
            self.scales[column] = 1.0;
            map(&self.scales, &mut self.image);
            self.scales[column] = 0.0;
            self.matrix[column..].iter_mut().step_by(side).zip(&self.image).for_each(|(entry, value)| *entry = *value);
        }
        for (scale, row) in self.scales.iter_mut().zip(self.matrix.chunks(side)) {
            *scale = row.iter().fold(f64::MIN_POSITIVE, |scale, entry| scale.max(entry.abs()));
        }
    }

    pub fn factor(&mut self, side: usize, map: Map) -> Result<(), Trouble> {
        self.tabulate(side, map);
        self.exchanges.clear();
        self.margin = 1.0;
        let Self { matrix, exchanges, scales, margin, .. } = self;
        for step in 0..side {
            let size = |row: &usize| matrix[row * side + step].abs() / scales[*row];
            let best = (step..side).max_by(|left, right| size(left).total_cmp(&size(right))).unwrap_or(step);
            exchanges.push(best);
            scales.swap(step, best);
            exchange_rows(matrix, side, 0..side, step, best);
            let pivot = matrix[step * side + step];
            let subtracted: f64 = (0..step).map(|at| (matrix[step * side + at] * matrix[at * side + step]).abs()).sum();
            *margin = margin.min((pivot / subtracted).abs());
            if pivot.abs() <= CANCELLED * subtracted && subtracted.is_finite() {
                return Err(Trouble::Singular);
            }
            let (above, below) = matrix.split_at_mut((step + 1) * side);
            for row in below.chunks_exact_mut(side) {
                row[step] /= pivot;
                let multiple = row[step];
                subtract(&mut row[step + 1..], multiple, &above[step * side + step + 1..]);
            }
        }
        Ok(())
    }

    /// Replaces some columns of a matrix of sources by the solutions.
    pub fn solve(&self, sources: &mut [f64], columns: Range<usize>) {
        let side = self.exchanges.len();
        let width = sources.len() / side;
        for (row, &other) in self.exchanges.iter().enumerate() {
            exchange_rows(sources, width, columns.clone(), row, other);
        }
        for (row, factors) in self.matrix.chunks(side).enumerate() {
            let (above, own) = sources.split_at_mut(row * width);
            for (&multiple, known) in factors.iter().zip(above.chunks(width)) {
                subtract(&mut own[columns.clone()], multiple, &known[columns.clone()]);
            }
        }
        for (row, factors) in self.matrix.chunks(side).enumerate().rev() {
            let (own, below) = sources[row * width..].split_at_mut(width);
            for (&multiple, known) in factors[row + 1..].iter().zip(below.chunks(width)) {
                subtract(&mut own[columns.clone()], multiple, &known[columns.clone()]);
            }
            own[columns.clone()].iter_mut().for_each(|entry| *entry /= factors[row]);
        }
    }
}

fn exchange_rows(matrix: &mut [f64], width: usize, columns: Range<usize>, first: usize, second: usize) {
    columns.for_each(|column| matrix.swap(first * width + column, second * width + column));
}

pub fn subtract(from: &mut [f64], multiple: f64, row: &[f64]) {
    from.iter_mut().zip(row).for_each(|(entry, other)| *entry -= multiple * other);
}
