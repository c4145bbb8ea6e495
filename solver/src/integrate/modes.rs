//! The fastest and the fastest growing mode of the linearised equations, by Arnoldi's iteration.
//!
//! A mode that is too small for an error estimate to see may still end a plateau, so a step must be short beside its rate.

use itertools::{Itertools, izip};
use nalgebra::{Complex, DMatrix, DVector};

use super::field::{At, Field, generic, largest};
use crate::spectrum;

/// A Ritz value counts as an eigenvalue if its residual is within this part of it.
const CONVERGED: f64 = 0.1;
/// A rate below this part of the largest is rounding.
const LEAST_RATE: f64 = 1e-11;
/// So is one below this part, if its opposite is a rate too: rounding splits a double zero by its square root.
const SPLIT_ZERO: f64 = 1e-6;
/// An oscillation that grows by less than this part of its frequency is neutral.
const NEUTRAL: f64 = 0.01;

pub struct Growth {
    pub eigenvalue: Complex<f64>,
    /// The real part of its eigenvector.
    pub direction: Vec<f64>,
}

#[derive(Default)]
pub struct Modes {
    /// The spectral radius.
    pub radius: f64,
    pub growth: Option<Growth>,
}

/// Each component is in its unit, and one whose unit is zero is left out. `velocity` is rich in the slow modes.
pub fn find(field: &mut Field, at: At<f64>, units: &[f64], velocity: &[f64], dimension: usize) -> Modes {
    let in_units = |vector: &[f64]| {
        izip!(vector, units).map(|(own, unit)| if *unit > 0.0 { own / unit } else { 0.0 }).collect_vec()
    };
    let (motion, mut image) = (in_units(velocity), vec![0.0; units.len()]);
    let speed = largest(&motion).max(f64::MIN_POSITIVE);
    let entry = |(at, motion): (usize, &f64)| f64::from(units[at] > 0.0) * (generic(at, 0) - 1.5) + motion / speed;
    let mut next = DVector::from_iterator(units.len(), motion.iter().enumerate().map(entry));
    field.symmetry.impose(next.as_mut_slice());
    let (mut basis, mut hessenberg) = (Vec::<DVector<f64>>::new(), DMatrix::zeros(dimension + 1, dimension));
    let mut rest = next.norm();
    while basis.len() < dimension && rest > 1e-12 * hessenberg.amax() {
        let column = basis.len();
        basis.push(next / rest);
        field.tangent(
            at,
            &izip!(basis[column].as_slice(), units).map(|(own, unit)| own * unit).collect_vec(),
            &mut image,
        );
        next = in_units(&image).into();
        for (row, earlier) in basis.iter().enumerate().chain(basis.iter().enumerate()) {
            let along = earlier.dot(&next);
            next.axpy(-along, earlier, 1.0);
            hessenberg[(row, column)] += along;
        }
        rest = next.norm();
        hessenberg[(column + 1, column)] = rest;
    }
    let (side, scale) = (basis.len(), hessenberg.amax());
    if !scale.is_normal() || !hessenberg.iter().all(|entry| entry.is_finite()) {
        return Modes::default();
    }
    let square = hessenberg.view((0, 0), (side, side)) / scale;
    let values = spectrum::eigenvalues(&square).unwrap_or_default();
    let radius = values.iter().map(|value| value.norm()).fold(0.0, f64::max);
    let grows = |value: &&Complex<f64>| {
        let is_split =
            value.norm() < SPLIT_ZERO && values.iter().any(|other| (*value + other).norm() < 0.1 * value.norm());
        value.re > LEAST_RATE.max(NEUTRAL * value.norm()) && !is_split
    };
    let converged = |value: &Complex<f64>| {
        let vector =
            eigenvector(&square, *value).filter(|own| rest / scale * own[side - 1].norm() <= CONVERGED * value.re)?;
        let direction =
            basis.iter().zip(&vector).fold(DVector::zeros(units.len()), |total, (own, weight)| total + own * weight.re);
        Some(Growth {
            eigenvalue: value * scale,
            direction: izip!(&direction, units).map(|(own, unit)| own * unit).collect(),
        })
    };
    let growth = values.iter().filter(grows).filter(|_| !field.branches.is_sliding()).find_map(converged);
    Modes { radius: radius * scale, growth }
}

/// By inverse iteration, with unit length.
fn eigenvector(matrix: &DMatrix<f64>, value: Complex<f64>) -> Option<DVector<Complex<f64>>> {
    let side = matrix.nrows();
    let factors = (matrix.map(Complex::from) - DMatrix::identity(side, side) * (value * (1.0 + 1e-4))).lu();
    (0..3).try_fold(DVector::from_fn(side, |at, _| generic(at, 1).into()), |vector, _| {
        Some(factors.solve(&vector)?.normalize())
    })
}
