//! The equations near one state, with each unknown in a unit of its own.

use itertools::{Itertools, izip};
use nalgebra::{Complex, DMatrix, DVector};

use super::{
    equations::Equations,
    factors::{Factors, Row},
};
use crate::numerics::{
    real::Real,
    slices::{generic, largest, rounded},
    spectrum,
};

/// No unknown is measured in less than this part of the largest, unless all terms of its equation are smaller.
pub const LEAST_UNIT: f64 = 1e-3;
/// A state is known to so many roundings.
pub const ROUNDINGS: f64 = 45.0;
/// A residual within this many times its rounding error is zero.
const ROUNDING: f64 = 2.0;
/// Where the Jacobian changes faster than so many times its size, it jumps, and that is no uncertainty.
const CURVATURE: f64 = 100.0;

/// The directions in which the residual does not change.
struct Neutral {
    directions: DMatrix<f64>,
    /// Gives the part of a correction, along those, that changes what the flow conserves.
    projection: DMatrix<f64>,
}

pub struct Linearised<T> {
    /// The slot of each unknown, and its unit.
    units: Vec<(usize, f64)>,
    jacobian: Vec<Vec<T>>,
    pub factors: Factors<T>,
    neutral: Option<Neutral>,
    /// The part of itself by which rounding in the equations may move the state.
    pub uncertainty: f64,
}

impl<T: Real> Linearised<T> {
    /// `guess` gives a scale to the unknowns that go to zero. All but the `most` fastest directions count as neutral.
    pub fn new(equations: &mut Equations, guess: &[f64], state: &[T], most: usize) -> Result<Self, String> {
        let (columns, noise) = (equations.jacobian(state)?, equations.noise(state));
        let units = units(&equations.unknowns, &columns, guess, &rounded(state));
        let scaled = |columns: &[Vec<T>]| {
            let row = |&(row, unit): &(usize, f64)| {
                units.iter().map(|&(column, own)| columns[column][row] * own.into() / unit.into()).collect_vec()
            };
            units.iter().map(row).collect_vec()
        };
        let mut moved = state.to_vec();
        for &(slot, unit) in &units {
            moved[slot] = moved[slot] + (ROUNDINGS * T::EPSILON * unit * (generic(slot, 0) - 1.0)).into();
        }
        let (jacobian, nearby) = (scaled(&columns), equations.jacobian(&moved).ok().map(|own| scaled(&own)));
        let sizes = jacobian.iter().map(|row| row.iter().map(|entry| entry.rounded().abs()).sum()).collect_vec();
        let most_change = CURVATURE * ROUNDINGS * T::EPSILON * largest(&sizes);
        let row = |number: usize| {
            let (entries, size, (slot, unit)) = (&jacobian[number], sizes[number], units[number]);
            let changes = nearby.iter().flat_map(|own| izip!(&own[number], entries));
            let change = changes.map(|(&there, &here)| (there - here).rounded().abs()).fold(0.0, f64::max);
            let rounding = ROUNDING * (T::EPSILON * size + noise[slot] / unit);
            Row { entries: entries.clone(), error: 4.0 * (change.min(most_change) + rounding), rounding, number }
        };
        let factors = Factors::new((0..units.len()).map(row).collect(), most);
        let uncertainty = factors.worst(|row| noise[units[row.number].0] / units[row.number].1);
        let neutral = (factors.rank < units.len()).then(|| Neutral::new(factors.null_spaces())).transpose()?;
        Ok(Self { units, jacobian, factors, neutral, uncertainty })
    }

    pub fn neutral_directions(&self) -> usize {
        self.units.len() - self.factors.rank
    }

    /// Newton's correction for a residual, and whether a part of the residual is beyond any correction.
    pub fn correction(&self, residual: &[T]) -> (DVector<f64>, bool) {
        let source = self.units.iter().map(|&(slot, unit)| -residual[slot] / unit.into()).collect_vec();
        let (mut correction, is_stuck) = self.factors.solve(&source);
        if let Some(Neutral { directions, projection }) = &self.neutral {
            correction -= directions * directions.tr_mul(&correction);
            correction -= directions * (projection * &correction);
        }
        (correction, is_stuck)
    }

    /// One with no pattern, of about unit length, if there are any.
    pub fn neutral_direction(&self) -> Option<DVector<f64>> {
        let directions = &self.neutral.as_ref()?.directions;
        Some(directions * DVector::from_fn(directions.ncols(), |at, _| generic(at, 0)).normalize())
    }

    pub fn moved(&self, state: &[T], direction: &DVector<f64>, length: f64) -> Vec<T> {
        let mut moved = state.to_vec();
        for (&(slot, unit), &part) in self.units.iter().zip(direction) {
            moved[slot] = moved[slot] + T::from(length * part) * unit.into();
        }
        moved
    }

    /// Those of the directions that are not neutral.
    pub fn eigenvalues(&self) -> Result<Vec<Complex<f64>>, String> {
        spectrum::graded_eigenvalues(&self.jacobian, self.factors.rank)
    }
}

impl Neutral {
    fn new([conserved, directions]: [DMatrix<f64>; 2]) -> Result<Self, String> {
        // Where the zero eigenvalue is defective, a neutral direction changes nothing that is conserved.
        let inverse = spectrum::pseudo_inverse(&conserved.tr_mul(&directions), 1e-6)?;
        Ok(Self { projection: inverse * conserved.transpose(), directions })
    }
}

fn units<T: Real>(unknowns: &[usize], columns: &[Vec<T>], guess: &[f64], state: &[f64]) -> Vec<(usize, f64)> {
    let sizes = izip!(guess, state).map(|(guess, value)| guess.abs().max(value.abs())).collect_vec();
    let least = LEAST_UNIT * Some(largest(&sizes)).filter(|size| size.is_normal()).unwrap_or(1.0);
    let floor = |slot: usize| {
        let terms: f64 = izip!(columns, &sizes).map(|(column, size)| column[slot].rounded().abs() * size).sum();
        Some(terms / columns[slot][slot].rounded().abs()).filter(|own| own.is_normal() && *own < least)
    };
    unknowns.iter().map(|&slot| (slot, state[slot].abs().max(floor(slot).unwrap_or(least)))).collect()
}
