//! The equations at one time, in floats or in double-doubles, and how far rounding moves them.

use itertools::Itertools;
use macrodyn_program::RoutineId;

use crate::{
    error::Error,
    exec::evaluator::Evaluator,
    format::short,
    integrate::noise,
    numerics::{
        real::Real,
        slices::{is_finite, largest, rounded},
    },
};

pub struct Equations {
    pub evaluator: Evaluator,
    pub alpha: f64,
    /// The slots of the unknowns. In the site-symmetric form, a pattern that needs more sites than there are is none.
    pub unknowns: Vec<usize>,
}

impl Equations {
    pub fn new(evaluator: Evaluator, alpha: f64) -> Self {
        let exists = evaluator.layout().states.iter().flat_map(|tensor| {
            let fits = |at: Vec<usize>| at.iter().zip(&tensor.shape).all(|(site, extent)| site < extent);
            tensor.stored_components().into_iter().map(fits)
        });
        Self { unknowns: exists.positions(|exists| exists).collect(), evaluator, alpha }
    }

    pub fn has_double_doubles(&self) -> bool {
        self.evaluator.system().tapes().is_some()
    }

    pub fn rhs<T: Real>(&mut self, state: &[T]) -> Result<Vec<T>, String> {
        let mut rhs = Vec::new();
        self.evaluator.evaluate(RoutineId::Rhs, (self.alpha, state), &[], &mut rhs);
        if is_finite(&rhs) { Ok(rhs) } else { Err(cause(self.evaluator.rhs(self.alpha, &rounded(state)).err())) }
    }

    /// By columns.
    pub fn jacobian<T: Real>(&mut self, state: &[T]) -> Result<Vec<Vec<T>>, String> {
        let column = |slot: usize| {
            let (mut unit, mut column) = (vec![T::default(); state.len()], Vec::new());
            unit[slot] = 1.0.into();
            self.evaluator.evaluate(RoutineId::Tangent, (self.alpha, state), &unit, &mut column);
            is_finite(&column).then_some(column)
        };
        let columns = (0..state.len()).map(column).collect::<Option<_>>();
        columns.ok_or_else(|| cause(self.evaluator.jacobian(self.alpha, &rounded(state)).err()))
    }

    /// The rounding error of each component of the residual, at states that are not rounded themselves.
    pub fn noise<T: Real>(&mut self, state: &[T]) -> Vec<f64> {
        let state = rounded(state);
        let sizes = noise::near(&state, |moved| self.rhs(moved).ok());
        // A jump of the model's own is as large as its values, and is no rounding.
        let size = self.rhs(&state).map_or(1.0, |rhs| largest(&rhs).max(1.0));
        let sizes = sizes.filter(|sizes| largest(sizes) < 1e-4 * size);
        sizes.unwrap_or_else(|| vec![0.0; state.len()]).iter().map(|noise| noise * T::EPSILON / f64::EPSILON).collect()
    }

    /// Names the component that moves fastest.
    pub fn place<T: Real>(&self, state: &[T], residual: &[T]) -> String {
        let speeds = residual.iter().map(|value| value.rounded().abs());
        let worst = speeds.position_max_by(f64::total_cmp).unwrap_or_default();
        let (value, derivative) = (short(state[worst].rounded()), short(residual[worst].rounded()));
        format!("where `{}` is {value} and its derivative is {derivative}", self.evaluator.components()[worst])
    }
}

fn cause(in_floats: Option<Error>) -> String {
    in_floats.map_or("the equations are not finite there, but for their rounding".to_owned(), |error| error.to_string())
}
