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
use fearless_simd::{f64x4, prelude::*};
use itertools::izip;
use macrodyn_special::{VectorLevel, dispatch};

use super::elimination::{PANEL, eliminate, substitute};
use crate::{exec::vector::arena::Arena, numerics::slices::is_finite};

/// A pivot is zero if it is this small beside the terms that were subtracted to make it.
const CANCELLED: f64 = 64.0 * f64::EPSILON;

/// Up to this size, our own elimination is faster than faer's. `benches/crates.rs` compares them.
const SMALL: usize = 160;

/// A square matrix, and then its factors. Those of more than `OWN` rows are faer's.
#[derive(Default)]
pub struct Lu<const OWN: usize = SMALL> {
    side: usize,
    /// The same in whole panels.
    stride: usize,
    /// By columns: the matrix, and then L below the diagonal and U from it on.
    matrix: Arena,
    /// Powers of two, so that scaling rounds nothing.
    row_scales: Vec<f64>,
    /// The row of each pivot, and the pivot of each row.
    permutations: [Vec<usize>; 2],
    scratch: Option<MemBuffer>,
    /// The right-hand sides of a solve, by columns.
    columns: Vec<f64>,
}

impl<const OWN: usize> Lu<OWN> {
    /// Room for the matrix that is to be factored.
    pub fn columns_mut(&mut self, side: usize) -> impl Iterator<Item = &mut [f64]> {
        if side != self.side {
            let scratch = || lu_in_place_scratch::<usize, f64>(side, side, Par::Seq, Default::default());
            (self.side, self.stride) = (side, side.next_multiple_of(PANEL));
            self.scratch = (side > OWN).then(|| MemBuffer::new(scratch()));
            self.matrix = Arena::new(self.stride * self.stride);
            self.row_scales.resize(self.stride, 0.0);
            self.permutations.iter_mut().for_each(|permutation| permutation.resize(side, 0));
        }
        let (stride, matrix) = (self.stride, &mut self.matrix[..]);
        // A NaN of an earlier matrix may have reached the padding.
        matrix[side * stride..].fill(0.0);
        matrix.chunks_mut(stride).take(side).map(move |column| {
            *column.last_chunk_mut().expect("it has whole panels") = [0.0; PANEL];
            &mut column[..side]
        })
    }

    /// Each row is first scaled by the size of its terms, with each unknown in its unit. Pivoting then keeps the digits
    /// of small components.
    pub fn factor(&mut self, level: VectorLevel, units: impl IntoIterator<Item = f64>) {
        let &mut Self { side, stride, .. } = self;
        let Self { matrix, row_scales, permutations: [forward, inverse], scratch, .. } = self;
        let matrix = &mut matrix[..stride * stride];
        dispatch!(level, simd => {
            let (scales, columns) = (row_scales.as_chunks_mut::<PANEL>().0, matrix.as_chunks_mut::<PANEL>().0);
            let height = scales.len();
            scales.fill([0.0; PANEL]);
            for (column, unit) in (0..side).zip(units) {
                for (size, entries) in izip!(&mut *scales, &columns[column * height..]) {
                    *size = f64x4::simd_from(simd, *entries).abs().mul_add(unit, *size).into();
                }
            }
            for scale in scales.as_flattened_mut() {
                *scale = f64::from_bits(scale.recip().clamp(1e-300, 1e300).to_bits() & f64::INFINITY.to_bits());
            }
            for column in 0..side {
                for (scale, entries) in izip!(&*scales, &mut columns[column * height..]) {
                    *entries = (f64x4::simd_from(simd, *entries) * f64x4::simd_from(simd, *scale)).into();
                }
            }
            if side <= OWN {
                eliminate(simd, columns, forward);
            }
        });
        if let Some(scratch) = scratch {
            let matrix = MatMut::from_column_major_slice_mut(matrix, stride, stride).submatrix_mut(0, 0, side, side);
            lu_in_place(matrix, forward, inverse, Par::Seq, MemStack::new(scratch), Default::default());
        }
    }

    /// The least pivot, as a part of the terms that were subtracted to make it: from 1 down to nearly 0, or `None` if the
    /// matrix is singular. One that holds a NaN is not, since its solutions show that.
    pub fn margin(&self) -> Option<f64> {
        let (matrix, mut margin) = (&self.matrix[..], 1.0_f64);
        for step in 0..self.side {
            let (above, pivot) = (&matrix[step * self.stride..][..step], matrix[step * self.stride + step].abs());
            let terms = above.iter().enumerate().map(|(at, upper)| (matrix[at * self.stride + step] * upper).abs());
            let subtracted = terms.fold(0.0, |total, term| total + term);
            if pivot <= CANCELLED * subtracted && subtracted.is_finite() && is_finite(&self.row_scales) {
                return None;
            } else if pivot < margin * subtracted {
                margin = pivot / subtracted;
            }
        }
        Some(margin)
    }

    /// Replaces some columns of a matrix of sources, which is stored by rows, by the solutions.
    pub fn solve(&mut self, level: VectorLevel, sources: &mut [f64], columns: Range<usize>) {
        let (side, stride, width) = (self.side, self.stride, sources.len() / self.side);
        self.columns.resize(columns.len() * stride, 0.0);
        for (first, column) in (0..).step_by(stride).zip(columns.clone()) {
            for (entry, &row) in self.columns[first..].iter_mut().zip(&self.permutations[0]) {
                *entry = sources[row * width + column] * self.row_scales[row];
            }
        }
        let factors = &self.matrix[..stride * stride];
        if side <= OWN {
            dispatch!(level, simd => for column in 0..columns.len() {
                let vector = self.columns[column * stride..][..stride].as_chunks_mut().0;
                substitute(simd, factors.as_chunks().0, side, vector);
            });
        } else {
            let factors = MatRef::from_column_major_slice(factors, stride, stride).submatrix(0, 0, side, side);
            let mut solutions =
                MatMut::from_column_major_slice_mut(&mut self.columns, stride, columns.len()).subrows_mut(0, side);
            solve_unit_lower_triangular_in_place(factors, solutions.as_mut(), Par::Seq);
            solve_upper_triangular_in_place(factors, solutions, Par::Seq);
        }
        for (first, column) in (0..).step_by(stride).zip(columns) {
            let solution = self.columns[first..][..side].iter().enumerate();
            solution.for_each(|(row, value)| sources[row * width + column] = *value);
        }
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;
    use crate::{
        numerics::slices::{generic, tabulate},
        testing::{assert_close, green, laplacian},
    };

    fn factored<const UNBLOCKED: usize>(columns: [f64; 4]) -> Lu<UNBLOCKED> {
        let mut lu = Lu::default();
        lu.columns_mut(2).zip(columns.chunks(2)).for_each(|(own, given)| own.copy_from_slice(given));
        lu.factor(VectorLevel::best(), std::iter::repeat(1.0));
        lu
    }

    /// The sizes lie on both sides of `SMALL`.
    #[test]
    fn the_laplacian_has_its_greens_function() {
        let mut lu = <Lu>::default();
        for side in [3, 70, 170, 5] {
            tabulate(&mut vec![0.0; side], lu.columns_mut(side), laplacian);
            lu.factor(VectorLevel::best(), std::iter::repeat(1.0));
            let mut sources: Vec<_> =
                (0..side).flat_map(|row| [7.0, f64::from(row == 0), f64::from(row == 2)]).collect();
            lu.solve(VectorLevel::best(), &mut sources, 1..3);
            let exact: Vec<_> = (0..side).flat_map(|row| [7.0, green(side, row, 0), green(side, row, 2)]).collect();
            assert_close(&sources, &exact, 1e-12);
        }
    }

    /// Its rows are swapped in every panel, and its sizes end at each place in one.
    #[test]
    fn a_full_matrix_gives_back_its_sources() {
        for (level, side) in VectorLevel::available().into_iter().cartesian_product(1..20) {
            let (mut lu, entry) = (<Lu>::default(), |row: usize, column: usize| generic(row, column) - 1.5);
            for (column, own) in lu.columns_mut(side).enumerate() {
                own.iter_mut().enumerate().for_each(|(row, own)| *own = entry(row, column));
            }
            lu.factor(level, std::iter::repeat(1.0));
            let exact = (1..=side).map(|own| own as f64).collect_vec();
            let image = |row: usize| (0..side).map(|column| entry(row, column) * exact[column]).sum();
            let mut sources = (0..side).map(image).collect_vec();
            lu.solve(level, &mut sources, 0..1);
            assert_close(&sources, &exact, 1e-10);
        }
    }

    /// Unscaled, the first row would be the pivot, and the first unknown would come out as 0.
    #[test]
    fn a_large_row_does_not_win_the_pivot() {
        let (matrix, mut sources) = ([10.0, 1.0, 1e21, 1.0], [1e21, 1e21, 2.0, 2.0]);
        factored::<0>(matrix).solve(VectorLevel::best(), &mut sources, 0..1);
        factored::<2>(matrix).solve(VectorLevel::best(), &mut sources, 1..2);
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
