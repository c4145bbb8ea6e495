//! The equations and the outputs of the full form, to first order about a curve.

use itertools::Itertools;
use macrodyn_program::Layout;
use nalgebra::{DMatrix, DVector};

use crate::{
    error::Error,
    exec::{evaluator::Evaluator, setup::Setup},
    integrate::trajectory::Trajectory,
    results::point::Point,
};

/// The part of its terms' sizes down to which an output's variance is controlled, and that of the largest for a state's.
const CANCELLED: f64 = 1e-7;
const NEGLIGIBLE: f64 = 1e-12;

/// What fluctuates is the states, and after them in no order the constants that start at random.
pub struct Linearisation<'t> {
    trajectory: &'t Trajectory,
    pub evaluator: Evaluator,
    /// The curve's own stored numbers.
    curve: Vec<f64>,
    curve_len: usize,
    /// The place among those of each stored number of the full form, and of each that fluctuates.
    places: [Vec<usize>; 2],
    /// The place among the latter of each state of the full form.
    pub states: Vec<usize>,
}

/// The derivatives of the outputs by what fluctuates, a row each.
pub struct Gradients(pub DMatrix<f64>);

pub struct Derivatives {
    pub jacobian: DMatrix<f64>,
    pub gradients: Gradients,
}

/// For each stored number of some tensors, its slot in a layout that has the same names.
pub fn slots_in<'l>(layout: &Layout, tensors: impl Iterator<Item = &'l macrodyn_program::Tensor>) -> Vec<usize> {
    let pairs = tensors.filter_map(|own| Some((own, layout.tensors().find(|other| other.name == own.name)?)));
    pairs
        .flat_map(|(own, other)| own.stored_components().into_iter().map(|at| other.offset + other.position(&at)))
        .collect()
}

impl<'t> Linearisation<'t> {
    /// `setup` has the model with its sensitivities, and `end` is a point of the curve.
    pub fn new(setup: &Setup, full: &Layout, trajectory: &'t Trajectory, end: &Point) -> Result<Self, Error> {
        let places = [slots_in(&end.layout, full.tensors()), slots_in(&end.layout, setup.layout.states.iter())];
        let (curve, curve_len, states) =
            (end.stored.clone(), end.state().len(), slots_in(&setup.layout, full.states.iter()));
        Ok(Self { trajectory, evaluator: Evaluator::new(setup)?, curve, curve_len, places, states })
    }

    pub fn len(&self) -> usize {
        self.places[1].len()
    }

    fn gathered(&mut self, alpha: f64, list: usize) -> Vec<f64> {
        if !self.trajectory.steps.is_empty() {
            self.trajectory.at(alpha, &mut self.curve[..self.curve_len]);
        }
        self.places[list].iter().map(|&own| self.curve[own]).collect()
    }

    /// The evaluator's state where the curve has the one that some numbers begin with.
    pub fn state_from(&mut self, given: &[f64]) -> Vec<f64> {
        self.curve[..self.curve_len].copy_from_slice(&given[..self.curve_len]);
        self.places[1].iter().map(|&own| self.curve[own]).pad_using(self.evaluator.start().1.len(), |_| 0.0).collect()
    }

    /// The states and the constants of the full form.
    pub fn stored(&mut self, alpha: f64) -> Vec<f64> {
        self.gathered(alpha, 0)
    }

    pub fn at(&mut self, alpha: f64) -> Derivatives {
        let (len, all) = (self.len(), self.evaluator.start().1.len());
        let (mut state, mut columns) = (self.gathered(alpha, 1), DMatrix::zeros(all, all));
        state.resize(all, 0.0);
        self.evaluator.usable_jacobian(alpha, &state, columns.as_mut_slice());
        let gradients = Gradients(columns.view((len, 0), (all - len, len)).into());
        Derivatives { jacobian: columns.view((0, 0), (len, len)).into(), gradients }
    }

    /// A covariance of the states, as one of all that fluctuates.
    pub fn padded(&self, of_states: DMatrix<f64>) -> DMatrix<f64> {
        let mut all = DMatrix::zeros(self.len(), self.len());
        let pairs = self.states.iter().cartesian_product(&self.states);
        pairs.zip(&of_states).for_each(|((&column, &row), &value)| all[(row, column)] = value);
        all
    }
}

/// The variance of each combination, and what it would be if nothing cancelled.
pub fn variances(combinations: &DMatrix<f64>, covariance: &DMatrix<f64>, floor: f64) -> [DVector<f64>; 2] {
    let sizes = combinations.abs() * covariance.diagonal().map(|own| (own.abs() + floor).sqrt());
    [(combinations * covariance).component_mul(combinations).column_sum(), sizes.component_mul(&sizes)]
}

impl Gradients {
    /// The largest error of a covariance, as a part of the variances of the states and the outputs that it belongs to.
    pub fn relative(&self, error: &DMatrix<f64>, covariance: &DMatrix<f64>, floor: f64) -> f64 {
        let floor = floor.max(NEGLIGIBLE * covariance.diagonal().amax()).max(1e-300);
        let scales = covariance.diagonal().map(|own| (own.abs() + floor).sqrt());
        let ([own, sizes], [errors, _]) = (variances(&self.0, covariance, floor), variances(&self.0, error, 0.0));
        let of_outputs = errors.component_div(&(own.abs() + sizes * CANCELLED).add_scalar(f64::MIN_POSITIVE));
        let of_states = error.component_div(&(&scales * scales.transpose()));
        of_states
            .iter()
            .chain(&of_outputs)
            .map(|own| if own.is_nan() { f64::INFINITY } else { own.abs() })
            .fold(0.0, f64::max)
    }
}
