//! Gaussian averages that have no closed form.
//!
//! Internal to macrodyn; depend on the `macrodyn` crate instead.
//!
//! An [`Integrator`] takes the averages of one step of a program. A product of functions of one field each goes to
//! `product`, and any other integrand to `joint`. `docs/averages.md` has the methods and their accuracy.

mod cholesky;
mod code;
mod expression;
mod joint;
pub mod levels;
mod panel;
mod product;
mod scan;
#[cfg(test)]
mod tests;
mod vectors;

use itertools::Itertools;
use macrodyn_program::{Integral, IntegralResult, IntegralTensors, Integrand, IntegrandFactor, Strided, strides};
use macrodyn_special::VectorLevel;

use self::{expression::Expressions, joint::Joint, product::Products};
pub use self::{
    expression::Jumps,
    joint::{QUADRATURE_FIELDS, gaussian_points},
};

/// The relative error that is aimed at, unless a run asks for another.
pub const TOLERANCE: f64 = 1e-8;

/// Why an average has no value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// Its integrand outgrows the Gaussian, has a pole, or has the square of a δ.
    Diverges,
    /// Its integrand is NaN where the fields have weight.
    Undefined,
    /// It is the derivative of a jump, across fields that coincide.
    NotDifferentiable,
}

/// What is to be said of some averages. Each number is a place among the tensors.
#[derive(Clone, Copy, Debug, Default)]
pub struct Report {
    /// The first that is NaN.
    pub failure: Option<(usize, Failure)>,
    /// The one with the largest estimate of its relative error, among those that miss the tolerance.
    pub shortfall: Option<Shortfall>,
}

/// An average that is less accurate than was asked for.
#[derive(Clone, Copy, Debug)]
pub struct Shortfall {
    /// Its place among the tensors.
    pub tensors: usize,
    /// The estimate of its error, as a part of the mean size of its integrand.
    pub error: f64,
    /// The number of its independent fields.
    pub fields: usize,
}

/// Takes the averages of one step, and keeps what it can use again.
pub struct Integrator {
    products: Products,
    joint: Vec<Joint>,
}

impl Integrator {
    /// For these tensors alone.
    pub fn new(tensors: &[IntegralTensors]) -> Self {
        Self { products: Products::new(tensors), joint: joint::groups(tensors) }
    }

    /// Fills the tensors that it was made for. The results depend on the workspace alone, and not on earlier calls.
    pub fn run(
        &mut self,
        level: VectorLevel,
        tolerance: f64,
        tensors: &[IntegralTensors],
        workspace: &mut [f64],
    ) -> Report {
        let mut report = Report { failure: self.products.run(level, tolerance, tensors, workspace), shortfall: None };
        self.joint.iter_mut().for_each(|group| group.run(level, tolerance, workspace, &mut report));
        report
    }
}

/// Some averages, each with the places of its arguments among the `values`. Each has its value, or NaN, and an estimate of its error.
pub fn evaluate(integrals: &[(&Integral, Vec<usize>)], values: &[f64]) -> Vec<(f64, f64)> {
    evaluate_within(TOLERANCE, integrals, values)
}

/// The same, with another tolerance.
pub fn evaluate_within(tolerance: f64, integrals: &[(&Integral, Vec<usize>)], values: &[f64]) -> Vec<(f64, f64)> {
    let tensors = |((integral, slots), target): (&(&Integral, Vec<usize>), usize)| IntegralTensors {
        name: String::new(),
        integrand: Integrand::clone(&integral.integrand),
        shape: Vec::new(),
        arguments: slots.iter().map(|&start| Strided { start, strides: Vec::new() }).collect(),
        results: vec![IntegralResult { orders: integral.orders.clone(), symmetry: Vec::new(), target }],
    };
    let tensors = integrals.iter().zip(values.len()..).map(tensors).collect_vec();
    let mut workspace = [values, &vec![0.0; tensors.len()]].concat();
    let mut integrator = Integrator::new(&tensors);
    integrator.run(VectorLevel::best(), tolerance, &tensors, &mut workspace);
    let mut found =
        workspace[values.len()..].iter().map(|&value| (value, product::ERROR * (1.0 + value.abs()))).collect_vec();
    integrator.joint.iter().flat_map(Joint::errors).for_each(|(slot, error)| found[slot - values.len()].1 = error);
    found
}

/// A factor with its own derivatives taken, and then some more by each of its fields and parameters.
pub fn derivative(factor: &IntegrandFactor, orders: &[usize], jumps: Jumps) -> IntegrandFactor {
    let mut expressions = Expressions::default();
    let root = expressions.import_derivative(factor, orders, jumps);
    IntegrandFactor { tape: expressions.export(&[root], factor.fields), order: 0, ..*factor }
}

/// Visits the first component of each orbit of a result, with the slots of all that it stands for.
fn each_orbit(shape: &[usize], result: &IntegralResult, mut visit: impl FnMut(&[usize], &[usize])) {
    let (steps, mut at) = (strides(shape), vec![0; shape.len()]);
    // For each index, how far it moves the component itself and each of its images.
    let moves = |index: usize| {
        let images = result.symmetry.iter().map(|order| order.iter().position(|&from| from == index).unwrap_or(index));
        [index].into_iter().chain(images).map(|place| steps[place]).collect_vec()
    };
    let moves = (0..shape.len()).map(moves).collect_vec();
    let mut slots = vec![result.target; 1 + result.symmetry.len()];
    for _ in 0..shape.iter().product() {
        if slots.iter().all(|&image| image >= slots[0]) {
            visit(&at, &slots);
        }
        for ((site, &extent), moves) in at.iter_mut().zip(shape).zip(&moves).rev() {
            *site += 1;
            slots.iter_mut().zip(moves).for_each(|(slot, step)| *slot += step);
            if *site < extent {
                break;
            }
            *site = 0;
            slots.iter_mut().zip(moves).for_each(|(slot, step)| *slot -= extent * step);
        }
    }
}
