//! LU factors with partial pivoting on scaled rows: by faer, unless the matrix is small. Nothing is allocated while the size stays the same.

use std::ops::Range;

use faer::{
    MatMut, MatRef, Par,
    dyn_stack::{MemBuffer, MemStack},
    linalg::{
        lu::partial_pivoting::factor::{lu_in_place, lu_in_place_scratch},
        triangular_solve::{solve_unit_lower_triangular_in_place, solve_upper_triangular_in_place},
    },
};
use itertools::izip;

use crate::numerics::slices::{add_multiple, is_finite};

/// A pivot is zero if it is this small beside the terms that were subtracted to make it.
const CANCELLED: f64 = 64.0 * f64::EPSILON;

/// Up to this size, plain loops do the work. On an AMD EPYC with AVX2, faer takes 1.5 to 1.9 times as long up to 16
/// rows, and a right-hand side of `ngd` at K = 2 a fifth longer. It draws level at 32, and is 3 times as fast at 256.
/// `benches/crates.rs` compares them.
const SMALL: usize = 32;

/// A square matrix, and then its factors. Those of more than `UNBLOCKED` rows are faer's.
#[derive(Default)]
pub struct Lu<const UNBLOCKED: usize = SMALL> {
    side: usize,
    /// By columns: the matrix, and then L below the diagonal and U from it on.
    matrix: Vec<f64>,
    /// Powers of two, so that scaling rounds nothing.
    row_scales: Vec<f64>,
    /// The row of each pivot, and the pivot of each row.
    permutations: [Vec<usize>; 2],
    scratch: Option<MemBuffer>,
    /// The right-hand sides of a solve, by columns.
    columns: Vec<f64>,
}

impl<const UNBLOCKED: usize> Lu<UNBLOCKED> {
    /// Room for the matrix that is to be factored, by columns.
    pub fn matrix_mut(&mut self, side: usize) -> &mut [f64] {
        if side != self.side {
            let scratch = lu_in_place_scratch::<usize, f64>(side, side, Par::Seq, Default::default());
            (self.side, self.scratch) = (side, Some(MemBuffer::new(scratch)));
            self.matrix.resize(side * side, 0.0);
            self.row_scales.resize(side, 0.0);
            self.permutations.iter_mut().for_each(|permutation| permutation.resize(side, 0));
        }
        &mut self.matrix
    }

    /// Each row is first scaled by the size of its terms, with each unknown in its unit. Pivoting then keeps the digits
    /// of small components.
    pub fn factor(&mut self, units: impl IntoIterator<Item = f64>) {
        let Self { side, matrix, row_scales, permutations: [forward, inverse], scratch, .. } = self;
        row_scales.fill(0.0);
        for (column, unit) in matrix.chunks_exact(*side).zip(units) {
            izip!(&mut *row_scales, column).for_each(|(size, entry)| *size += entry.abs() * unit);
        }
        let exponent = f64::INFINITY.to_bits();
        for scale in &mut *row_scales {
            *scale = f64::from_bits(scale.recip().clamp(1e-300, 1e300).to_bits() & exponent);
        }
        for column in matrix.chunks_exact_mut(*side) {
            izip!(column, &*row_scales).for_each(|(entry, scale)| *entry *= scale);
        }
        if *side <= UNBLOCKED {
            return eliminate(matrix, forward);
        }
        let matrix = MatMut::from_column_major_slice_mut(matrix, *side, *side);
        let stack = MemStack::new(scratch.as_mut().expect("there is a matrix"));
        lu_in_place(matrix, forward, inverse, Par::Seq, stack, Default::default());
    }

    /// The least pivot, as a part of the terms that were subtracted to make it: from 1 down to nearly 0, or `None` if the
    /// matrix is singular. One that holds a NaN is not, since its solutions show that.
    pub fn margin(&self) -> Option<f64> {
        let (entry, mut margin) = (|row: usize, column: usize| self.matrix[column * self.side + row], 1.0_f64);
        for step in 0..self.side {
            let pivot = entry(step, step).abs();
            let subtracted: f64 = (0..step).map(|at| (entry(step, at) * entry(at, step)).abs()).sum();
            if pivot <= CANCELLED * subtracted && subtracted.is_finite() && is_finite(&self.row_scales) {
                return None;
            }
            margin = margin.min((pivot / subtracted).abs());
        }
        Some(margin)
    }

    /// Replaces some columns of a matrix of sources, which is stored by rows, by the solutions.
    pub fn solve(&mut self, sources: &mut [f64], columns: Range<usize>) {
        let (side, width) = (self.side, sources.len() / self.side);
        self.columns.clear();
        for column in columns.clone() {
            let scaled = |&row: &usize| sources[row * width + column] * self.row_scales[row];
            self.columns.extend(self.permutations[0].iter().map(scaled));
        }
        if side <= UNBLOCKED {
            self.columns.chunks_exact_mut(side).for_each(|column| substitute(&self.matrix, column));
        } else {
            let factors = MatRef::from_column_major_slice(&self.matrix, side, side);
            let mut solutions = MatMut::from_column_major_slice_mut(&mut self.columns, side, columns.len());
            solve_unit_lower_triangular_in_place(factors, solutions.as_mut(), Par::Seq);
            solve_upper_triangular_in_place(factors, solutions, Par::Seq);
        }
        for (column, solution) in columns.zip(self.columns.chunks_exact(side)) {
            izip!(sources.chunks_exact_mut(width), solution).for_each(|(row, value)| row[column] = *value);
        }
    }
}

/// Right-looking Gaussian elimination.
fn eliminate(matrix: &mut [f64], rows: &mut [usize]) {
    let side = rows.len();
    izip!(&mut *rows, 0..).for_each(|(row, number)| *row = number);
    for step in 0..side {
        let size = |row: usize| matrix[step * side + row].abs();
        let best = (step + 1..side).fold(step, |best, row| if size(row) > size(best) { row } else { best });
        if best != step {
            rows.swap(step, best);
            matrix.chunks_exact_mut(side).for_each(|column| column.swap(step, best));
        }
        let (done, rest) = matrix.split_at_mut((step + 1) * side);
        let (pivot, multipliers) = done[step * side + step..].split_first_mut().expect("the pivot is there");
        multipliers.iter_mut().for_each(|entry| *entry /= *pivot);
        for column in rest.chunks_exact_mut(side) {
            let multiple = -column[step];
            add_multiple(&mut column[step + 1..], multiple, multipliers);
        }
    }
}

/// Forward and back substitution.
fn substitute(factors: &[f64], vector: &mut [f64]) {
    let columns = factors.chunks_exact(vector.len()).enumerate();
    for (step, column) in columns.clone() {
        let known = vector[step];
        add_multiple(&mut vector[step + 1..], -known, &column[step + 1..]);
    }
    for (step, column) in columns.rev() {
        let known = vector[step] / column[step];
        vector[step] = known;
        add_multiple(&mut vector[..step], -known, column);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        numerics::slices::tabulate,
        testing::{assert_close, green, laplacian},
    };

    fn factored<const UNBLOCKED: usize>(columns: [f64; 4]) -> Lu<UNBLOCKED> {
        let mut lu = Lu::default();
        lu.matrix_mut(2).copy_from_slice(&columns);
        lu.factor(std::iter::repeat(1.0));
        lu
    }

    /// The sizes lie on both sides of `SMALL`.
    #[test]
    fn the_laplacian_has_its_greens_function() {
        let mut lu = <Lu>::default();
        for side in [3, 70, 5] {
            tabulate(&mut vec![0.0; side], lu.matrix_mut(side), laplacian);
            lu.factor(std::iter::repeat(1.0));
            let mut sources: Vec<_> =
                (0..side).flat_map(|row| [7.0, f64::from(row == 0), f64::from(row == 2)]).collect();
            lu.solve(&mut sources, 1..3);
            let exact: Vec<_> = (0..side).flat_map(|row| [7.0, green(side, row, 0), green(side, row, 2)]).collect();
            assert_close(&sources, &exact, 1e-12);
        }
    }

    /// Unscaled, the first row would be the pivot, and the first unknown would come out as 0.
    #[test]
    fn a_large_row_does_not_win_the_pivot() {
        let (matrix, mut sources) = ([10.0, 1.0, 1e21, 1.0], [1e21, 1e21, 2.0, 2.0]);
        factored::<0>(matrix).solve(&mut sources, 0..1);
        factored::<2>(matrix).solve(&mut sources, 1..2);
        assert_close(&sources, &[1.0; 4], 1e-15);
    }

    #[test]
    fn the_margin_is_what_cancellation_leaves() {
        for margin in [|columns| factored::<0>(columns).margin(), |columns| factored::<2>(columns).margin()] {
            assert_eq!(margin([1e-200, 0.0, 0.0, 1e200]), Some(1.0));
            assert_close(&[margin([1.0, 1.0, 1.0, 1.0 + 1e-6]).unwrap()], &[1e-6], 1e-9);
            assert_eq!([margin([0.1, 0.3, 0.7, 2.1]), margin([0.0, 0.0, 1.0, 2.0])], [None; 2]);
            assert!(margin([0.0, f64::NAN, 1.0, 1.0]).is_some());
        }
    }
}
