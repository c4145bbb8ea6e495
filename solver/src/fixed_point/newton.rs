//! Newton's method, damped by Deuflhard's test: the next correction must be shorter than this one.
//!
//! A test on the residual would not see a plateau's slow mode, whose rate is many orders below the others. The search is in
//! floats, and goes on in double-doubles where their rounding hides the point or cannot tell a slow mode from a neutral one.

use itertools::Itertools;
use nalgebra::Complex;

use super::{
    equations::Equations,
    linearised::{Linearised, ROUNDINGS},
};
use crate::numerics::{real::Real, slices::rounded, spectrum};

const ITERATIONS: usize = 300;
const LEAST_DAMPING: f64 = 1e-6;
/// A correction this short ends the search if no part of it helps.
const NEAR: f64 = 1e-9;
/// Double-doubles are asked for where rounding moves the point by this part, or the slowest rate.
pub const UNCERTAINTY: f64 = 1e-9;
pub const RATE_UNCERTAINTY: f64 = 1e-7;
/// A point that rounding may have moved by more than this part gets a warning.
pub const REPORTED_UNCERTAINTY: f64 = 1e-6;
/// A component that falls to this part of its guess is sought again on its own scale, up to so many times.
const FALLEN: f64 = 1e-9;
const RESCALINGS: usize = 5;
/// How far along a neutral direction a second fixed point is sought.
const ALONG_LINE: f64 = 1e-2;

/// A fixed point, with the spectrum of the Jacobian there.
#[derive(Clone)]
pub struct Root {
    pub state: Vec<f64>,
    pub eigenvalues: Vec<Complex<f64>>,
    pub neutral_directions: usize,
    /// Whether those lead to other fixed points. They are then no part of the escape rate.
    pub is_on_line: bool,
    pub escape_rate: f64,
    /// The part of itself by which rounding in the equations may have moved the state.
    pub uncertainty: f64,
}

/// Why a search has found nothing.
#[derive(Debug, thiserror::Error)]
pub enum NoRoot {
    #[error("the search was interrupted")]
    Interrupted,
    #[error("{0}")]
    Failed(String),
}

impl From<String> for NoRoot {
    fn from(reason: String) -> Self {
        Self::Failed(reason)
    }
}

pub struct Newton<'n> {
    pub equations: Equations,
    /// Called in each iteration, and may end the search.
    pub tick: &'n mut dyn FnMut() -> Result<(), NoRoot>,
}

/// How an iteration ended, with the equations there.
struct Ending<T> {
    near: Linearised<T>,
    /// Why that is no fixed point.
    failure: Option<String>,
}

impl Newton<'_> {
    /// The fixed point near `guess`, or why there is none.
    pub fn solve(&mut self, guess: &[f64]) -> Result<Root, NoRoot> {
        let first = self.solve_on_scale(guess)?;
        // What is zero on the scale of the guess may yet be far from a root that is smaller still.
        let mut state = first.state.clone();
        for rescaling in 0..RESCALINGS {
            if !self.is_unresolved(guess, &state) {
                return if rescaling == 0 { Ok(first) } else { self.solve_on_scale(&state).or(Ok(first)) };
            }
            let (scale, all) = (state.clone(), self.equations.unknowns.len());
            if self.iterate(&scale, &mut state, all, false).is_err() || state.contains(&0.0) && !scale.contains(&0.0) {
                break;
            }
        }
        Ok(first)
    }

    /// Whether a component has fallen far below its guess, and its equation is not yet down to its rounding.
    fn is_unresolved(&mut self, guess: &[f64], state: &[f64]) -> bool {
        let fallen =
            (0..state.len()).filter(|&at| state[at] != 0.0 && state[at].abs() < FALLEN * guess[at].abs()).collect_vec();
        if fallen.is_empty() {
            return false;
        }
        let (noise, residual) = (self.equations.noise(state), self.equations.rhs(state));
        residual.is_ok_and(|residual| {
            fallen.iter().any(|&at| residual[at].abs() > 1e6 * noise[at] && residual[at].abs() > 0.0)
        })
    }

    fn solve_on_scale(&mut self, guess: &[f64]) -> Result<Root, NoRoot> {
        let (mut state, all) = (guess.to_vec(), self.equations.unknowns.len());
        let plain = self.iterate(guess, &mut state, all, true)?;
        let Linearised { factors, uncertainty, .. } = &plain.near;
        let is_doubtful =
            *uncertainty > UNCERTAINTY || factors.rank < all || factors.worst(|row| row.error) > RATE_UNCERTAINTY;
        if !(is_doubtful && self.equations.has_double_doubles()) {
            return self.root(plain, &state);
        }
        let mut state = state.iter().map(|own| own.widened()).collect_vec();
        // Near a line of fixed points the Jacobian is regular, and its corrections run along the line.
        if plain.failure.is_none() && factors.rank < all {
            self.iterate(guess, &mut state, factors.rank, false)?;
        }
        let wide = self.iterate(guess, &mut state, all, false)?;
        self.root(wide, &state)
    }

    /// The fixed point that a state near a line of them decays to, to first order in its distance.
    pub fn project(&mut self, guess: &[f64], neutral_directions: usize) -> Result<Vec<f64>, NoRoot> {
        let (mut state, rank) = (guess.to_vec(), self.equations.unknowns.len() - neutral_directions);
        self.iterate(guess, &mut state, rank, false)?.failure.map_or(Ok(state), |reason| Err(reason.into()))
    }

    fn iterate<T: Real>(
        &mut self,
        guess: &[f64],
        state: &mut Vec<T>,
        most_rank: usize,
        may_widen: bool,
    ) -> Result<Ending<T>, NoRoot> {
        let (equations, converged) = (&mut self.equations, ROUNDINGS * T::EPSILON);
        let (mut residual, mut damping) = (equations.rhs(state)?, 1.0_f64);
        for _ in 0..ITERATIONS {
            (self.tick)()?;
            let near = Linearised::new(equations, guess, state, most_rank)?;
            if may_widen && near.uncertainty > UNCERTAINTY && equations.has_double_doubles() {
                return Ok(Ending { near, failure: Some("rounding hides the point".to_owned()) });
            }
            let (correction, is_stuck) = near.correction(&residual);
            let length = correction.norm();
            damping = (4.0 * damping).min(1.0);
            while length > converged && damping >= LEAST_DAMPING {
                let moved = near.moved(state, &correction, damping);
                match equations.rhs(&moved) {
                    Ok(there) if near.correction(&there).0.norm() <= (1.0 - damping / 4.0) * length => {
                        (*state, residual) = (moved, there);
                        break;
                    }
                    _ => damping /= 2.0,
                }
            }
            if length <= converged || damping < LEAST_DAMPING {
                let halt = || format!("Newton's method comes to a halt {}", equations.place(state, &residual));
                return Ok(Ending { near, failure: (length >= NEAR || is_stuck).then(halt) });
            }
        }
        Err(format!("after {ITERATIONS} iterations, Newton's method is {}", equations.place(state, &residual)).into())
    }

    fn root<T: Real>(&mut self, Ending { near, failure }: Ending<T>, state: &[T]) -> Result<Root, NoRoot> {
        failure.map_or(Ok(()), Err)?;
        let neutral_directions = near.neutral_directions();
        let is_on_line = near.neutral_direction().is_some_and(|direction| {
            let guesses = [ALONG_LINE, -ALONG_LINE].map(|length| rounded(&near.moved(state, &direction, length)));
            guesses.iter().any(|guess| self.project(guess, neutral_directions).is_ok())
        });
        let mut eigenvalues = near.eigenvalues()?;
        let across = eigenvalues.first().filter(|_| is_on_line).map(|own| own.re);
        eigenvalues.extend(std::iter::repeat_n(Complex::default(), neutral_directions));
        spectrum::sort(&mut eigenvalues);
        let escape_rate = across.unwrap_or(eigenvalues[0].re);
        Ok(Root {
            state: rounded(state),
            eigenvalues,
            neutral_directions,
            is_on_line,
            escape_rate,
            uncertainty: near.uncertainty,
        })
    }
}
