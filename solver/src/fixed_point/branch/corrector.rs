//! Newton's method for a point of a branch, with the parameter as a further unknown.
//!
//! The bordered system is solved by blocks, so the Jacobian's own factors serve: they know its rounding and its neutral
//! directions. A residual that is down to its rounding moves nothing, which keeps a point in place at a branch point.

use itertools::{Itertools, izip};
use macrodyn_program::DoubleDouble;
use nalgebra::{Complex, DVector};

use super::result::BifurcationKind;
use crate::{
    error::Error,
    fixed_point::{
        equations::Equations,
        linearised::Linearised,
        newton::{NoRoot, RATE_UNCERTAINTY, UNCERTAINTY},
    },
    numerics::{real::Real, slices::rounded, spectrum},
    problem::Problem,
    results::point::Point,
};

const ITERATIONS: usize = 12;
/// A correction this short ends the iteration, and one of the second length does if it no longer shrinks.
const CONVERGED: f64 = 1e-14;
const NEAR: f64 = 1e-9;
/// The step of the difference quotient by the parameter, in its unit. That quotient only steers.
const DIFFERENCE: f64 = 1e-6;
/// A real part below this much of the imaginary one is rounding, as all along a branch of centres.
const CENTRE: f64 = 1e-12;

/// A point of the branch.
#[derive(Clone)]
pub struct Node {
    /// The state, and then the parameter.
    pub place: DVector<f64>,
    /// Of any length.
    pub tangent: DVector<f64>,
    /// Without those that are zero all along the branch.
    pub eigenvalues: Vec<Complex<f64>>,
    /// Their real parts in falling order, with those too that may be rounding.
    pub real_parts: Vec<f64>,
    /// Whether more are zero.
    pub is_singular: bool,
    /// The part of itself by which rounding may have moved the state, and whether double-doubles would do better.
    pub uncertainty: f64,
    pub is_doubtful: bool,
    pub point: Point,
    /// The bifurcations at this point, each with its multiplicity and its frequency.
    pub crossings: Vec<(BifurcationKind, usize, f64)>,
}

impl Node {
    pub fn value(&self) -> f64 {
        self.place[self.place.len() - 1]
    }

    pub fn unstable(&self) -> usize {
        self.eigenvalues.iter().filter(|own| own.re > 0.0).count()
    }
}

/// The equations at each value of the parameter. Its `init`s run again, so the constants follow it.
pub struct Family {
    pub problem: Problem,
    /// The same from another start, for the values at which the model's own is impossible.
    pub fallback: Problem,
    pub name: String,
    pub alpha: f64,
}

impl Family {
    pub fn at(&self, value: f64) -> Result<Equations, String> {
        let evaluator = |problem: &Problem| problem.clone().set(&self.name, value).evaluator();
        let found = match evaluator(&self.problem) {
            Err(Error::Start(_)) => evaluator(&self.fallback),
            outcome => outcome,
        };
        Ok(Equations::new(found.map_err(|error| error.to_string())?, self.alpha))
    }

    /// The state and the outputs at a place.
    pub fn point(&self, place: &DVector<f64>) -> Option<Point> {
        let (&value, state) = place.as_slice().split_last()?;
        self.at(value).ok()?.evaluator.point(self.alpha, state).ok()
    }
}

/// The equations near a place, which need not be on the branch.
struct Local<T> {
    equations: Equations,
    near: Linearised<T>,
    /// Newton's correction with the parameter held, and whether a part of the residual is beyond any.
    change: DVector<f64>,
    is_stuck: bool,
    tangent: DVector<f64>,
}

pub struct Corrector<'c> {
    pub family: Family,
    /// The directions that are neutral all along the branch.
    pub neutral: usize,
    /// The largest size that each component has had.
    pub sizes: Vec<f64>,
    /// What lengths along the branch measure each entry of a place in.
    pub units: DVector<f64>,
    /// Whether it has gone on in double-doubles.
    pub is_wide: bool,
    /// What the numerical averages have said of their accuracy.
    pub warning: Option<String>,
    pub tick: &'c mut dyn FnMut() -> Result<(), NoRoot>,
}

impl Corrector<'_> {
    pub fn dot(&self, left: &DVector<f64>, right: &DVector<f64>) -> f64 {
        izip!(left, right, &self.units).map(|(left, right, unit)| (left / unit) * (right / unit)).sum()
    }

    pub fn length(&self, vector: &DVector<f64>) -> f64 {
        self.dot(vector, vector).sqrt()
    }

    /// The parameter's part of a node's unit tangent.
    pub fn slope(&self, node: &Node) -> f64 {
        let last = self.units.len() - 1;
        node.tangent[last] / self.units[last] / self.length(&node.tangent)
    }

    /// The point in the plane through `guess` that is normal to `direction`, or else that with the guess's parameter.
    /// Its tangent runs along the direction.
    pub fn correct(&mut self, guess: &DVector<f64>, direction: &DVector<f64>, is_held: bool) -> Result<Node, NoRoot> {
        let normal = (!is_held).then_some(direction);
        let iterate = if self.is_wide { Self::iterate::<DoubleDouble> } else { Self::iterate::<f64> };
        let mut node = iterate(self, guess, normal)?;
        if self.dot(&node.tangent, direction) < 0.0 {
            node.tangent.neg_mut();
        }
        Ok(node)
    }

    /// The same, going on in double-doubles for good if floats no longer do.
    pub fn correct_or_widen(
        &mut self,
        guess: &DVector<f64>,
        direction: &DVector<f64>,
        is_held: bool,
    ) -> Result<Node, NoRoot> {
        let node = self.correct(guess, direction, is_held)?;
        if node.is_doubtful && self.widen() { self.correct(guess, direction, is_held) } else { Ok(node) }
    }

    /// Changes to double-doubles, and says whether it could.
    pub fn widen(&mut self) -> bool {
        let can = !self.is_wide && self.family.problem.setup.system.tapes().is_some();
        self.is_wide |= can;
        can
    }

    /// The direction in which the equations do not change at a place.
    pub fn tangent(&self, place: &DVector<f64>) -> Result<DVector<f64>, String> {
        let (&value, state) = place.as_slice().split_last().expect("it has the parameter");
        Ok(self.linearise(state, value)?.tangent)
    }

    fn linearise<T: Real>(&self, state: &[T], value: f64) -> Result<Local<T>, String> {
        let (mut equations, len) = (self.family.at(value)?, state.len());
        let (residual, rank) = (equations.rhs(state)?, equations.unknowns.len() - self.neutral);
        let near = Linearised::new(&mut equations, &self.sizes, state, rank)?;
        let solved = |source: &[T], last: f64| {
            let (correction, is_stuck) = near.correction(source);
            (DVector::from(rounded(&near.moved(&vec![T::default(); len], &correction, 1.0))).push(last), is_stuck)
        };
        let (change, is_stuck) = solved(&residual, 0.0);
        let reach = DIFFERENCE.max(if self.is_wide { 0.0 } else { near.uncertainty.min(1e-6).sqrt() });
        let (tangent, _) = solved(&self.by_parameter(state, value, &residual, reach)?, self.units[len]);
        Ok(Local { equations, near, change, is_stuck, tangent })
    }

    fn iterate<T: Real>(&mut self, guess: &DVector<f64>, normal: Option<&DVector<f64>>) -> Result<Node, NoRoot> {
        let len = guess.len() - 1;
        let (mut state, mut value) = (guess.iter().take(len).map(|&own| T::from(own)).collect_vec(), guess[len]);
        let mut before = f64::INFINITY;
        for _ in 0..ITERATIONS {
            (self.tick)()?;
            let Local { equations, near, mut change, is_stuck, tangent } = self.linearise(&state, value)?;
            let place = DVector::from(rounded(&state)).push(value);
            if let Some(normal) = normal {
                change -= &tangent * (self.dot(normal, &(&place - guess + &change)) / self.dot(normal, &tangent));
            }
            let length = self.length(&change);
            let is_stalled = length > 0.5 * before;
            if length <= CONVERGED || is_stalled && length < near.uncertainty.clamp(NEAR, 1e-4) {
                if is_stuck {
                    break;
                }
                return self.node(equations, &near, place, tangent);
            } else if length.is_nan() || length > before.clamp(1e-6, 1.0) {
                break;
            }
            izip!(&mut state, &change).for_each(|(own, &change)| *own = *own + change.into());
            (value, before) = (value + change[len], length);
        }
        Err("Newton's method finds no fixed point beyond".to_owned().into())
    }

    /// The derivative of the equations by the parameter, in its unit. At an end of its domain it is one-sided.
    fn by_parameter<T: Real>(&self, state: &[T], value: f64, residual: &[T], reach: f64) -> Result<Vec<T>, String> {
        let unit = self.units[state.len()];
        let step = (reach * unit).max(1e-8 * value.abs());
        let side = |at: f64| self.family.at(at).and_then(|mut own| own.rhs(state)).map(|rhs| (at, rhs));
        let ((low, below), (high, above)) = match [value - step, value + step].map(side) {
            [Err(reason), Err(_)] => return Err(reason),
            sides => sides.map(|own| own.unwrap_or_else(|_| (value, residual.to_vec()))).into(),
        };
        Ok(izip!(above, below).map(|(above, below)| (above - below) * (unit / (high - low)).into()).collect())
    }

    fn node<T: Real>(
        &mut self,
        mut equations: Equations,
        near: &Linearised<T>,
        place: DVector<f64>,
        tangent: DVector<f64>,
    ) -> Result<Node, NoRoot> {
        let mut eigenvalues = near.eigenvalues()?;
        eigenvalues.resize(equations.unknowns.len() - self.neutral, Complex::default());
        let real_parts = eigenvalues.iter().map(|own| own.re).sorted_by(|left, right| right.total_cmp(left)).collect();
        eigenvalues.iter_mut().filter(|own| own.re.abs() <= CENTRE * own.im.abs()).for_each(|own| own.re = 0.0);
        spectrum::sort(&mut eigenvalues);
        let state = &place.as_slice()[..place.len() - 1];
        let point = equations.evaluator.point(self.family.alpha, state).map_err(|error| error.to_string())?;
        self.warning = self.warning.take().or_else(|| equations.evaluator.accuracy_warning());
        Ok(Node {
            eigenvalues,
            real_parts,
            is_singular: near.neutral_directions() > self.neutral,
            uncertainty: near.uncertainty,
            is_doubtful: near.uncertainty > UNCERTAINTY || near.factors.worst(|row| row.error) > RATE_UNCERTAINTY,
            point,
            place,
            tangent,
            crossings: Vec::new(),
        })
    }
}
