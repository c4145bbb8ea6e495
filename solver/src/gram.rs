//! The Gram matrix of all of a model's vectors, and coordinates that have it.

use std::ops::Range;

use itertools::Itertools;
use macrodyn_program::{Layout, components};
use nalgebra::DMatrix;

use crate::numerics::spectrum::pseudo_inverse;

/// A part of a squared length that is below this is rounding.
const ROUNDING: f64 = 1e-15;

/// The numbers of a family's vectors, among those of all families.
pub fn members(layout: &Layout, family: usize) -> Range<usize> {
    let first = layout.families[..family].iter().sum();
    first..first + layout.families[family]
}

/// The Gram matrix of all vectors. Where an overlap is not declared, the later family is as near to the
/// earlier ones as the declared overlaps make it, and no nearer.
pub fn gram(layout: &Layout, stored: &[f64]) -> DMatrix<f64> {
    let side = layout.families.iter().sum();
    let mut gram = DMatrix::zeros(side, side);
    for ([row, column], slot) in declared(layout) {
        (gram[(row, column)], gram[(column, row)]) = (stored[slot], stored[slot]);
    }
    for family in 0..layout.families.len() {
        let is_declared = |other: &usize| {
            layout.tensors().any(|tensor| [Some((family, *other)), Some((*other, family))].contains(&tensor.overlap))
        };
        let known = (0..family).filter(is_declared).flat_map(|other| members(layout, other)).collect_vec();
        let own = members(layout, family).collect_vec();
        for other in (0..=family).filter(|other| !is_declared(other)) {
            let others = members(layout, other).collect_vec();
            let block = |rows: &[usize], columns: &[usize]| gram.select_rows(rows).select_columns(columns);
            let mut filled = DMatrix::identity(own.len(), others.len()) * f64::from(other == family);
            if !known.is_empty()
                && let Ok(inverse) = pseudo_inverse(&block(&known, &known), 1e-12 * gram.amax())
            {
                filled += block(&own, &known) * inverse * block(&known, &others);
            }
            gram.view_mut((own[0], others[0]), filled.shape()).copy_from(&filled);
            gram.view_mut((others[0], own[0]), (others.len(), own.len())).copy_from(&filled.transpose());
        }
    }
    gram
}

/// Each pair of vectors whose overlap is declared, with its first slot.
pub fn declared(layout: &Layout) -> impl Iterator<Item = ([usize; 2], usize)> {
    let overlaps = layout.tensors().filter_map(|tensor| Some((tensor, tensor.overlap?)));
    overlaps.flat_map(|(tensor, (rows, columns))| {
        let pairs = members(layout, rows).cartesian_product(members(layout, columns));
        pairs.zip(components(&tensor.shape)).map(|(pair, at)| (pair.into(), tensor.offset + tensor.position(&at)))
    })
}

/// Cholesky's factor, with a row for each vector. The `first` ones take the first coordinates, and within each part the
/// most independent vector comes next. Entries are clamped, so that overlaps that no vectors have become nearby ones with
/// the same lengths.
pub fn coordinates(gram: &DMatrix<f64>, is_first: impl Fn(usize) -> bool, rows: &mut DMatrix<f64>) {
    let side = gram.nrows();
    let mut open = (0..side).map(|vector| (vector, gram[(vector, vector)].max(0.0))).collect_vec();
    rows.fill(0.0);
    for column in 0..side {
        let rank = |&(vector, left): &(usize, f64)| {
            f64::from(is_first(vector)) * 2.0 + left / gram[(vector, vector)].max(f64::MIN_POSITIVE)
        };
        let place =
            open.iter().map(rank).position_min_by(|left, right| right.total_cmp(left)).expect("a vector is left");
        let (pivot, left) = open.remove(place);
        if left <= ROUNDING * gram[(pivot, pivot)].abs() {
            continue;
        }
        rows[(pivot, column)] = left.sqrt();
        for (vector, left) in &mut open {
            let known: f64 = (0..column).map(|earlier| rows[(*vector, earlier)] * rows[(pivot, earlier)]).sum();
            let most = (*left + ROUNDING * gram[(*vector, *vector)].abs()).sqrt();
            let entry = ((gram[(*vector, pivot)] - known) / rows[(pivot, column)]).min(most).max(-most);
            (rows[(*vector, column)], *left) = (entry, (*left - entry * entry).max(0.0));
        }
    }
}
