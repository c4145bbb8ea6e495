//! Newton's method, damped by Deuflhard's test: the next correction must be shorter than this one.
//!
//! A test on the residual would not see a plateau's slow mode, whose rate is many orders below the
//! others. The correction comes from singular values, so that it can leave out the directions
//! that are neutral, and those in which the residual is only rounding.

use itertools::Itertools;
use nalgebra::{Complex, DMatrix, DVector};

use super::{
    precision::Precision,
    spectrum::{self, Singular},
};
use crate::{Evaluator, short};

const ITERATIONS: usize = 200;
/// No component is measured in less than this part of the largest, unless all terms of its equation are smaller.
const LEAST_UNIT: f64 = 1e-3;
/// A rate below this part of the largest is zero.
const NEUTRAL: f64 = 2e-14;
/// A residual within this many times its rounding error is zero.
const ROUNDING: f64 = 2.0;
const LEAST_DAMPING: f64 = 1e-6;
/// A correction this short ends the search; and one of `NEAR` does if no part of it helps.
const CONVERGED: f64 = 1e-14;
const NEAR: f64 = 1e-9;
/// Where rounding moves the point by more than this part, longer numbers are asked for.
const BLUR: f64 = 1e-9;

/// A fixed point, with the spectrum of the Jacobian there.
#[derive(Clone)]
pub struct Root {
    pub state: Vec<f64>,
    pub eigenvalues: Vec<Complex<f64>>,
    pub neutral_directions: usize,
    /// The part of itself by which rounding in the equations may have moved the state.
    pub blur: f64,
}

/// The equations near one state, with each component in a unit of its own.
struct Linearised {
    /// Each component that exists, and its unit.
    units: Vec<(usize, f64)>,
    jacobian: DMatrix<f64>,
    factors: Singular,
    /// How many singular values are not zero.
    rank: usize,
    /// The rounding of the residual along each left singular vector.
    rounding: DVector<f64>,
    blur: f64,
}

impl Linearised {
    fn new(whole: &DMatrix<f64>, noise: &[f64], units: Vec<(usize, f64)>) -> Result<Self, String> {
        let entry =
            |row: usize, column: usize| whole[(units[row].0, units[column].0)] * (units[column].1 / units[row].1);
        let jacobian = DMatrix::from_fn(units.len(), units.len(), entry);
        let factors = spectrum::singular(&jacobian)?;
        let rank = factors.values.iter().filter(|&&value| value > NEUTRAL * factors.values[0]).count();
        let [of_state, of_equations] = [jacobian.abs().column_sum() * f64::EPSILON, in_units(&units, noise)]
            .map(|each| factors.left.abs().tr_mul(&each));
        let blur = (0..rank).map(|at| of_equations[at] / factors.values[at]).fold(0.0, f64::max);
        Ok(Self { rounding: (of_state + of_equations) * ROUNDING, blur, units, jacobian, factors, rank })
    }

    /// The correction for a residual, and whether a part of the residual is beyond any correction.
    fn correction(&self, residual: &[f64]) -> (DVector<f64>, bool) {
        let Singular { left, values, right } = &self.factors;
        let mut along = left.tr_mul(&in_units(&self.units, residual));
        along.zip_apply(&self.rounding, |part, rounding| *part *= f64::from(part.abs() > rounding));
        let least = NEAR * values[0] * NEUTRAL.sqrt();
        let is_stuck = along.iter().skip(self.rank).any(|part| part.abs() > least);
        let solved = along.rows(0, self.rank).component_div(&values.rows(0, self.rank));
        (self.conserving(-right.columns(0, self.rank) * solved), is_stuck)
    }

    /// Moves a correction along the neutral directions, until it changes nothing that the flow conserves.
    fn conserving(&self, correction: DVector<f64>) -> DVector<f64> {
        let count = correction.len() - self.rank;
        let [conserved, neutral] = [&self.factors.left, &self.factors.right].map(|own| own.columns(self.rank, count));
        match (count > 0).then(|| spectrum::singular(&conserved.tr_mul(&neutral))) {
            Some(Ok(Singular { left, values, right })) => {
                let change = left.tr_mul(&conserved.tr_mul(&correction));
                let shift = change.zip_map(&values, |change, value| if value > 1e-6 { change / value } else { 0.0 });
                correction - neutral * (right * shift)
            }
            _ => correction,
        }
    }

    fn moved(&self, state: &[f64], correction: &DVector<f64>, damping: f64) -> Vec<f64> {
        let mut moved = state.to_vec();
        self.units.iter().zip(correction).for_each(|(&(at, unit), part)| moved[at] += damping * unit * part);
        moved
    }

    fn root(self, state: Vec<f64>) -> Result<Root, String> {
        let eigenvalues = spectrum::eigenvalues(&self.jacobian)?;
        Ok(Root { state, neutral_directions: eigenvalues.len() - self.rank, eigenvalues, blur: self.blur })
    }
}

fn in_units(units: &[(usize, f64)], values: &[f64]) -> DVector<f64> {
    DVector::from_iterator(units.len(), units.iter().map(|&(at, unit)| values[at] / unit))
}

fn units(components: &[usize], jacobian: &DMatrix<f64>, guess: &[f64], state: &[f64]) -> Vec<(usize, f64)> {
    let sizes = DVector::from_fn(state.len(), |at, _| guess[at].abs().max(state[at].abs()));
    let (least, terms) = (LEAST_UNIT * if sizes.max().is_normal() { sizes.max() } else { 1.0 }, jacobian.abs() * sizes);
    let floor = |at: usize| Some(terms[at] / jacobian[(at, at)].abs()).filter(|own| own.is_normal() && *own < least);
    components.iter().map(|&at| (at, state[at].abs().max(floor(at).unwrap_or(least)))).collect()
}

/// The fixed point near `guess`, or why there is none. `tick` is called in each iteration, and may end the search.
pub fn solve(
    evaluator: &mut Evaluator,
    precision: &mut Precision,
    alpha: f64,
    guess: &[f64],
    tick: &mut dyn FnMut() -> Result<(), String>,
) -> Result<Root, String> {
    // In the site-symmetric form, a pattern that needs more sites than there are is no component.
    let exists = evaluator.layout().states.iter().flat_map(|tensor| {
        let fits = |at: Vec<usize>| at.iter().zip(&tensor.shape).all(|(site, extent)| site < extent);
        tensor.stored_components().into_iter().map(fits)
    });
    let components = exists.positions(|exists| exists).collect_vec();
    let (mut state, mut damping) = (guess.to_vec(), 1.0_f64);
    let mut residual = precision.rhs(evaluator, alpha, &state)?;
    for _ in 0..ITERATIONS {
        tick()?;
        let jacobian = precision.jacobian(evaluator, alpha, &state)?;
        let units = units(&components, &jacobian, guess, &state);
        let near = Linearised::new(&jacobian, &precision.noise(evaluator, alpha, &state), units)?;
        if near.blur > BLUR && precision.raise(evaluator) {
            residual = precision.rhs(evaluator, alpha, &state)?;
            continue;
        }
        let (correction, is_stuck) = near.correction(&residual);
        let length = correction.norm();
        damping = (4.0 * damping).min(1.0);
        while length > CONVERGED && damping >= LEAST_DAMPING {
            let moved = near.moved(&state, &correction, damping);
            match precision.rhs(evaluator, alpha, &moved) {
                Ok(there) if near.correction(&there).0.norm() <= (1.0 - damping / 4.0) * length => {
                    (state, residual) = (moved, there);
                    break;
                }
                _ => damping /= 2.0,
            }
        }
        if length <= CONVERGED || damping < LEAST_DAMPING {
            if length < NEAR && !is_stuck {
                return near.root(state);
            }
            return Err(format!("Newton's method comes to a halt {}", place(evaluator, &state, &residual)));
        }
    }
    Err(format!("after {ITERATIONS} iterations, Newton's method is {}", place(evaluator, &state, &residual)))
}

fn place(evaluator: &Evaluator, state: &[f64], residual: &[f64]) -> String {
    let worst = residual.iter().map(|value| value.abs()).position_max_by(f64::total_cmp).unwrap_or_default();
    let (value, slope) = (short(state[worst]), short(residual[worst]));
    format!("where `{}` is {value} and its derivative is {slope}", evaluator.components()[worst])
}
