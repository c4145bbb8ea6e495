//! A small convex quadratic programme with bounds alone, by an active set.

use itertools::Itertools;
use nalgebra::{DMatrix, DVector};

/// Makes the matrix definite where two of its rows are alike.
const RIDGE: f64 = 1e-12;

/// The x within the `bounds` that makes ½ xᵀAx − bᵀx least. A is positive semidefinite, and the bounds hold 0.
pub fn minimise(matrix: &DMatrix<f64>, source: &DVector<f64>, bounds: &[[f64; 2]]) -> DVector<f64> {
    let (mut matrix, len) = (matrix.clone(), source.len());
    (0..len).for_each(|at| matrix[(at, at)] = (1.0 + RIDGE) * matrix[(at, at)] + 1e-100);
    let (mut point, mut is_held) = (DVector::zeros(len), vec![false; len]);
    for _ in 0..10 * (len + 1) {
        let (free, downhill) = (is_held.iter().positions(|held| !held).collect_vec(), source - &matrix * &point);
        let Some(factors) = matrix.select_rows(&free).select_columns(&free).cholesky() else { break };
        let step = factors.solve(&downhill.select_rows(&free));
        let ahead = |at: usize, change: f64| bounds[at][usize::from(change > 0.0)];
        let parts = free.iter().zip(&step).filter(|own| *own.1 != 0.0);
        let blocked = parts.map(|(&at, &change)| ((ahead(at, change) - point[at]) / change, at, ahead(at, change)));
        let blocked = blocked.filter(|own| own.0 < 1.0).min_by(|left, right| left.0.total_cmp(&right.0));
        free.iter().zip(&step).for_each(|(&at, change)| point[at] += blocked.map_or(1.0, |own| own.0) * change);
        if let Some((_, at, bound)) = blocked {
            (point[at], is_held[at]) = (bound, true);
            continue;
        }
        let downhill = source - &matrix * &point;
        let is_pulled = |&at: &usize| is_held[at] && downhill[at] != 0.0 && ahead(at, downhill[at]) != point[at];
        let Some(released) = (0..len).find(is_pulled) else { break };
        is_held[released] = false;
    }
    point
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::assert_close;

    #[test]
    fn a_bound_holds_only_what_presses_on_it() {
        let (matrix, source) = (DMatrix::from_vec(2, 2, vec![2.0, 1.0, 1.0, 2.0]), DVector::from(vec![3.0, -3.0]));
        let least = |bounds: [[f64; 2]; 2]| minimise(&matrix, &source, &bounds);
        assert_close(least([[-9.0, 9.0]; 2]).as_slice(), &[3.0, -3.0], 1e-10);
        assert_close(least([[0.0, 9.0]; 2]).as_slice(), &[1.5, 0.0], 1e-10);
        assert_close(least([[0.0, 1.0], [-9.0, 9.0]]).as_slice(), &[1.0, -2.0], 1e-10);
    }
}
