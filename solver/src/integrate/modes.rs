//! The fastest and the fastest growing mode of the linearised equations, by Arnoldi's iteration.
//!
//! A mode that is too small for an error estimate to see may still end a plateau, so a step must be short beside its rate.

use itertools::{Itertools, izip};
use nalgebra::Complex;

use super::field::{At, Field};
use crate::numerics::{
    arnoldi::Arnoldi,
    slices::{generic, largest},
};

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
    let mut start = motion.iter().enumerate().map(entry).collect_vec();
    field.symmetry.impose(&mut start);
    let from_units = |vector: &[f64]| izip!(vector, units).map(|(own, unit)| own * unit).collect_vec();
    let mut jacobian = |vector: &[f64]| {
        field.tangent(at, &from_units(vector), &mut image);
        in_units(&image)
    };
    let Some(arnoldi) = Arnoldi::new(start, dimension, &mut jacobian) else { return Modes::default() };
    let values = &arnoldi.ritz_values;
    let grows = |value: &Complex<f64>| {
        let is_split =
            value.norm() < SPLIT_ZERO && values.iter().any(|other| (value + other).norm() < 0.1 * value.norm());
        value.re > LEAST_RATE.max(NEUTRAL * value.norm()) && !is_split
    };
    let growth = arnoldi.fastest_growing(|value| grows(value) && !field.branches.is_sliding());
    let growth = growth.map(|(eigenvalue, vector)| Growth { eigenvalue, direction: from_units(vector.as_slice()) });
    Modes { radius: arnoldi.spectral_radius(), growth }
}
