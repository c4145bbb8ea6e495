//! The compiler's numerical averages, with their errors and their cost.

use std::hash::Hash;

use indexmap::IndexSet;
use itertools::Itertools;
use macrodyn_program::Integral;

use crate::verify::estimate::Estimate;

/// An error below this part of an argument, or of 1, moves an average by less than its own error.
const ROUNDED: f64 = 1e-13;
/// The operations in an average of 0, 1, 2, … fields that is no product of functions of one each. The last are sampled.
const JOINT: [f64; 6] = [1e2, 1e4, 1e6, 3e7, 2e9, 2e7];

/// Some averages, each with the places of its arguments among the `values`.
pub fn averages(mut batch: Vec<(&Integral, Vec<usize>)>, values: &[Estimate]) -> Vec<Estimate> {
    let mut read = IndexSet::new();
    batch.iter_mut().flat_map(|own| &mut own.1).for_each(|place| *place = read.insert_full(*place).0);
    let arguments = read.into_iter().map(|place| values[place]).collect_vec();
    let plain = arguments.iter().map(|own| own.value).collect_vec();
    let mut found = macrodyn_integral::evaluate(&batch, &plain);
    let is_inexact = |own: &Estimate| own.error > ROUNDED * own.value.abs().max(1.0);
    if arguments.iter().any(is_inexact) {
        let moved = arguments.iter().map(|own| own.value + if is_inexact(own) { own.error } else { 0.0 }).collect_vec();
        for ((value, error), (moved, _)) in found.iter_mut().zip(macrodyn_integral::evaluate(&batch, &moved)) {
            // The moved point may lie outside the domain, and `max` passes over that NaN.
            *error = error.hypot((moved - *value).abs().max(0.0));
        }
    }
    found.into_iter().map(|(value, error)| Estimate { value, error }).collect()
}

/// A rough count of the operations in some averages, each with its arguments. Those that are separable are cheap.
pub fn joint_work<'t, Node: Copy + Eq + Hash + 't>(all: impl Iterator<Item = (&'t Integral, &'t [Node])>) -> f64 {
    let of_average = |(Integral { integrand, .. }, arguments): (&Integral, &[Node])| {
        let variances = (0..integrand.fields()).map(|field| arguments[integrand.covariance_place(field, field)]);
        if integrand.is_separable() { 0.0 } else { JOINT[variances.unique().count().min(JOINT.len() - 1)] }
    };
    all.map(of_average).fold(0.0, |total, own| total + own)
}
