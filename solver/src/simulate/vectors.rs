//! Vectors that have given overlaps.

use macrodyn_program::Layout;
use nalgebra::DMatrix;

use crate::{error::Error, gram::gram, overlaps::in_level, results::point::Point};

/// As for the start of a run, an eigenvalue down to this much of the largest counts as zero.
const TOLERATED: f64 = 1e-4;

/// A row for each vector, with its first components; the others are zero. The input has no preferred
/// direction, so any other choice of axes would do no better.
pub fn with_overlaps(layout: &Layout, stored: &[f64]) -> Result<DMatrix<f64>, Error> {
    let gram = gram(layout, stored);
    if gram.is_empty() {
        return Ok(gram);
    }
    // Vectors of one length, so that rounding in the long ones does not swamp the short ones.
    let lengths = gram.diagonal().map(|square| square.max(0.0).sqrt());
    let floor = (TOLERATED * lengths.max()).max(f64::MIN_POSITIVE.sqrt());
    let scales = DMatrix::from_diagonal(&lengths.map(|length| 1.0 / length.max(floor)));
    let scaled = (&scales * &gram * &scales).symmetric_eigen();
    let roots = DMatrix::from_diagonal(&scaled.eigenvalues.map(|value| value.max(0.0).sqrt()));
    let vectors = DMatrix::from_diagonal(&lengths) * scaled.eigenvectors * roots;
    if (&vectors * vectors.transpose() - &gram).amax() > 10.0 * TOLERATED * gram.amax() {
        return Err(Error::Start(
            "no vectors were found with the starting overlaps; declare the overlap of each pair of families".to_owned(),
        ));
    }
    Ok(vectors)
}

/// A row for each vector, with all its components, where each direction is a level of the spectrum.
///
/// One direction can hold only one vector's worth of overlaps, so a block of neighbours holds their densities together. In it
/// the vectors lie along Hartley's basis, which is spread evenly. Directions that are alike stay in one block.
pub fn with_densities(start: &Point, eigenvalues: &[(String, Vec<f64>)]) -> DMatrix<f64> {
    let (layout, whole) = (&*start.layout, start.layout());
    let (count, dimension) = (layout.families.iter().sum::<usize>(), layout.levels().unwrap_or_default());
    let densities = |direction: usize| in_level(layout, &start.stored, direction);
    let (mut vectors, mut first) = (DMatrix::zeros(count, dimension), 0);
    while first < dimension && count > 0 {
        let own = densities(first);
        let differs =
            |&other: &usize| eigenvalues.iter().any(|own| own.1[other] != own.1[first]) || densities(other) != own;
        let end = (first + count..dimension).find(differs).filter(|end| end + count <= dimension).unwrap_or(dimension);
        let total = (first..end).map(|own| gram(whole, &densities(own))).sum::<DMatrix<f64>>() / dimension as f64;
        let total = total.symmetric_eigen();
        let root = total.eigenvectors * DMatrix::from_diagonal(&total.eigenvalues.map(|own| own.max(0.0).sqrt()));
        let side = (end - first) as f64;
        let hartley = |row: usize, column: usize| {
            let (sin, cos) = (std::f64::consts::TAU * (row * column) as f64 / side).sin_cos();
            (sin + cos) / side.sqrt()
        };
        vectors.columns_mut(first, end - first).copy_from(&(root * DMatrix::from_fn(count, end - first, hartley)));
        first = end;
    }
    vectors
}
