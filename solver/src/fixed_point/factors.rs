//! LU factors with complete pivoting, which reveal a matrix's rank.
//!
//! Each row carries its own uncertainty through the elimination, so a row that is small but exact still counts. Singular
//! values would measure every row by the largest.

use itertools::Itertools;
use nalgebra::{DMatrix, DVector};

use crate::numerics::{
    real::Real,
    slices::{add_multiple, dot},
};

#[derive(Clone)]
pub struct Row<T> {
    pub entries: Vec<T>,
    /// The uncertainty of each entry, and that of the row's right-hand side.
    pub error: f64,
    pub rounding: f64,
    /// Its place before the pivoting.
    pub number: usize,
}

pub struct Factors<T> {
    /// The multipliers lie left of the diagonal.
    rows: Vec<Row<T>>,
    columns: Vec<usize>,
    pub rank: usize,
}

impl<T: Real> Factors<T> {
    /// Takes the largest pivots that are above their errors, up to `most` of them.
    pub fn new(mut rows: Vec<Row<T>>, most: usize) -> Self {
        let (mut columns, mut rank) = ((0..rows.len()).collect_vec(), 0);
        let size = |entry: &T| entry.rounded().abs();
        while rank < most {
            let peaks = rows.iter().map(|row| row.entries[rank..].iter().map(size).fold(0.0, f64::max));
            let peaks = peaks.enumerate().skip(rank).filter(|&(row, peak)| peak > rows[row].error);
            let Some((row, peak)) = peaks.max_by(|left, right| left.1.total_cmp(&right.1)) else { break };
            let column = rank + rows[row].entries[rank..].iter().position(|own| size(own) == peak).unwrap_or(0);
            rows.swap(rank, row);
            columns.swap(rank, column);
            rows.iter_mut().for_each(|row| row.entries.swap(rank, column));
            let (pivot, below) = rows[rank..].split_first_mut().expect("the pivot's row is there");
            for row in below.iter_mut().filter(|row| row.entries[rank] != T::default()) {
                let multiplier = row.entries[rank] / pivot.entries[rank];
                add_multiple(&mut row.entries[rank + 1..], -multiplier, &pivot.entries[rank + 1..]);
                row.entries[rank] = multiplier;
                row.error = row.error.hypot(multiplier.rounded() * pivot.error);
                row.rounding = row.rounding.hypot(multiplier.rounded() * pivot.rounding);
            }
            rank += 1;
        }
        Self { rows, columns, rank }
    }

    /// The largest part of a pivot that an uncertainty of its row is.
    pub fn worst(&self, uncertainty: impl Fn(&Row<T>) -> f64) -> f64 {
        let part = |(at, row): (usize, &Row<T>)| uncertainty(row) / row.entries[at].rounded().abs();
        self.rows[..self.rank].iter().enumerate().map(part).fold(0.0, f64::max)
    }

    /// A solution for the parts of a source that are above their rounding, and whether it leaves any such part.
    pub fn solve(&self, source: &[T]) -> (DVector<f64>, bool) {
        let mut parts = Vec::with_capacity(source.len());
        for row in &self.rows {
            parts.push(source[row.number] - dot(&row.entries[..self.rank], &parts));
        }
        let rows = || self.rows.iter().zip(&parts);
        let is_left = rows().skip(self.rank).any(|(row, part)| part.rounded().abs() > row.error + row.rounding);
        let is_real = |(at, (row, &part)): (usize, (&Row<T>, &T))| {
            if at < self.rank && part.rounded().abs() > row.rounding { part } else { T::default() }
        };
        (self.substitute(rows().enumerate().map(is_real).collect()), is_left)
    }

    /// Solves with the upper factor, for the given values of the unknowns that have no pivot.
    fn substitute(&self, mut values: Vec<T>) -> DVector<f64> {
        for (at, row) in self.rows[..self.rank].iter().enumerate().rev() {
            values[at] = (values[at] - dot(&row.entries[at + 1..], &values[at + 1..])) / row.entries[at];
        }
        unpivoted(self.columns.iter().copied(), &values)
    }

    /// Orthonormal bases of the left and the right null space, which must not be empty.
    pub fn null_spaces(&self) -> [DMatrix<f64>; 2] {
        let side = self.rows.len();
        let unit = |free: usize| (0..side).map(|at| f64::from(at == free).into()).collect::<Vec<T>>();
        let left = |free: usize| {
            let mut weights = unit(free);
            for at in (0..self.rank).chain([free]).rev() {
                let weight = weights[at];
                add_multiple(&mut weights[..at.min(self.rank)], -weight, &self.rows[at].entries);
            }
            unpivoted(self.rows.iter().map(|row| row.number), &weights)
        };
        let bases: [Vec<_>; 2] = [
            (self.rank..side).map(left).collect(),
            (self.rank..side).map(|free| self.substitute(unit(free))).collect(),
        ];
        bases.map(|basis| DMatrix::from_columns(&basis).qr().q())
    }
}

fn unpivoted<T: Real>(places: impl Iterator<Item = usize>, values: &[T]) -> DVector<f64> {
    let mut vector = DVector::zeros(values.len());
    places.zip(values).for_each(|(place, value)| vector[place] = value.rounded());
    vector
}
