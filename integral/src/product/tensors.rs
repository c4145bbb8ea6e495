//! The components of a tensor of averages, as terms. A factor has fewer components than the tensor, and each is looked up once.

use itertools::Itertools;
use macrodyn_program::{IntegralResult, IntegralTensors, Strided};
use smallvec::SmallVec;

use super::{Averaged, Products, REACHES, axis::Member, term::Term};
use crate::{Failure, each_orbit};

/// The numbers that are kept for later terms.
const KEPT: usize = 6_000_000;

/// A factor at one component.
#[derive(Clone, Copy)]
enum Factor {
    /// Its field does not vary.
    Constant(f64),
    /// With the reciprocal of its field's standard deviation.
    Axis(usize, f64),
    /// One of its arguments is not finite, which is no fault of the average.
    Spoilt,
}

/// One factor of a tensor's integrand.
struct Factors<'a> {
    function: usize,
    orders: [usize; 2],
    /// The mean, the variance and the parameters.
    arguments: Vec<&'a Strided>,
    /// The covariance with each earlier field.
    covariances: Vec<&'a Strided>,
    /// The place of a component among those that are `known`.
    place: Strided,
    known: Vec<Option<Factor>>,
}

fn factors<'a>(tensors: &'a IntegralTensors, orders: &[usize], functions: &[usize]) -> Vec<Factors<'a>> {
    let IntegralTensors { integrand, arguments, shape, .. } = tensors;
    let mut parameters = arguments[integrand.parameter_place()..].iter();
    let of_field = |(field, &function): (usize, &usize)| {
        let (factor, covariance) =
            (&integrand.factors[field], |other| &arguments[integrand.covariance_place(other, field)]);
        let own = [&arguments[field], covariance(field)].into_iter().chain(parameters.by_ref().take(factor.parameters));
        let (own, mut count) = (own.collect_vec(), 1);
        let stride = |(index, &extent): (usize, &usize)| match own.iter().all(|own| own.strides[index] == 0) {
            true => 0,
            false => {
                count *= extent;
                count / extent
            }
        };
        Factors {
            function,
            orders: [factor.order, factor.order + orders[field]],
            covariances: (0..field).map(covariance).collect(),
            place: Strided { start: 0, strides: shape.iter().enumerate().map(stride).collect() },
            known: vec![None; count],
            arguments: own,
        }
    };
    functions.iter().enumerate().map(of_field).collect()
}

impl Products {
    /// Fills one result, and gives the first failure.
    pub(super) fn fill(
        &mut self,
        tensors: &IntegralTensors,
        result: &IntegralResult,
        functions: &[usize],
        workspace: &mut [f64],
    ) -> Option<Failure> {
        let (mut factors, mut failure) = (factors(tensors, &result.orders, functions), None);
        each_orbit(&tensors.shape, result, |at, slots| {
            if self.kept > KEPT {
                self.forget();
                factors.iter_mut().for_each(|own| own.known.fill(None));
            }
            let value = self.component(&mut factors, at, workspace);
            failure = failure.or(value.err());
            slots.iter().for_each(|&slot| workspace[slot] = value.unwrap_or(f64::NAN));
        });
        failure
    }

    fn factor(&mut self, own: &Factors, at: &[usize], workspace: &[f64]) -> Averaged<Factor> {
        let arguments: SmallVec<[f64; 8]> = own.arguments.iter().map(|own| workspace[own.slot(at)]).collect();
        if !arguments.iter().all(|own| own.is_finite()) {
            return Ok(Factor::Spoilt);
        }
        let (mean, scale) = (arguments[0], arguments[1].max(0.0).sqrt());
        let curve = self.curves.curve(own.function, own.orders, &arguments[2..], mean.abs() + 2.0 * REACHES[0] * scale);
        if scale == 0.0 {
            return Ok(Factor::Constant(self.curves.at(curve, 0, mean)));
        }
        Ok(Factor::Axis(self.axis(&[Member { curve, mean, scale }][..].into())?, 1.0 / scale))
    }

    fn component(&mut self, factors: &mut [Factors], at: &[usize], workspace: &[f64]) -> Averaged {
        let (mut term, mut constant, mut norms) = (Term::default(), 1.0, SmallVec::<[(usize, f64); 4]>::new());
        for (field, own) in factors.iter_mut().enumerate() {
            let place = own.place.slot(at);
            if own.known[place].is_none() {
                own.known[place] = Some(self.factor(own, at, workspace)?);
            }
            match own.known[place] {
                Some(Factor::Constant(value)) => constant *= value,
                Some(Factor::Axis(axis, norm)) => {
                    for &(earlier, other) in &norms {
                        term.correlations.push(workspace[own.covariances[earlier].slot(at)] * (norm * other));
                    }
                    term.axes.push(axis);
                    norms.push((field, norm));
                }
                _ => return Ok(f64::NAN),
            }
        }
        if !term.correlations.iter().all(|own| own.is_finite()) {
            return Ok(f64::NAN);
        }
        Some(constant * self.average(&term)?).filter(|value| value.is_finite()).ok_or(Failure::Undefined)
    }
}
