//! The explicit pair of orders 5 and 4 (Ch. Tsitouras, Comput. Math. Appl. 62, 770 (2011)), on diffsol's tableau.

use std::{array::from_fn, sync::LazyLock};

use diffsol::Tableau;

use super::Method;
use crate::{
    integrate::{
        field::{Clock, Field},
        tolerance::Tolerance,
    },
    numerics::real::Real,
};

const STAGES: usize = 7;
/// The least and the greatest factor from one length to the next.
const FACTORS: (f64, f64) = (0.1, 10.0);

struct Coefficients {
    nodes: [f64; STAGES],
    stages: [[f64; STAGES]; STAGES],
    error: [f64; STAGES],
    /// For each stage, those of θ to θ⁴ in its weight at the fraction θ of a step.
    interpolant: [[f64; 4]; STAGES],
}

static TSIT45: LazyLock<Coefficients> = LazyLock::new(|| {
    let tableau = Tableau::<f64>::tsit45();
    let interpolant = tableau.beta_t().expect("the pair has an interpolant");
    Coefficients {
        nodes: from_fn(|stage| tableau.c()[stage]),
        stages: from_fn(|stage| from_fn(|earlier| tableau.a(stage, earlier))),
        error: from_fn(|stage| tableau.d()[stage]),
        interpolant: from_fn(|stage| from_fn(|power| interpolant[(power, stage)])),
    }
});

pub struct RungeKutta<T> {
    state: Vec<T>,
    next: Vec<T>,
    /// The last is at `next`, and so the first of the next step.
    derivatives: [Vec<T>; STAGES],
    error: Vec<T>,
    length: f64,
    last_error: f64,
    was_rejected: bool,
}

impl<T: Real> RungeKutta<T> {
    pub fn new(state: Vec<T>, rhs: Vec<T>) -> Self {
        let (next, error) = (state.clone(), state.clone());
        Self {
            state,
            next,
            derivatives: from_fn(|_| rhs.clone()),
            error,
            length: 0.0,
            last_error: 0.5,
            was_rejected: false,
        }
    }
}

/// The increment is summed apart from the state, so that the state is rounded once.
fn combine<T: Real>(target: &mut [T], length: f64, weights: &[f64], derivatives: &[Vec<T>], state: &[T]) {
    fn of<T: Real, const TERMS: usize>(target: &mut [T], length: f64, weights: &[f64], derivatives: &[Vec<T>]) {
        let terms: [_; TERMS] = from_fn(|term| (T::from(length * weights[term]), &derivatives[term][..target.len()]));
        for (at, total) in target.iter_mut().enumerate() {
            *total = terms[1..].iter().fold(terms[0].0 * terms[0].1[at], |total, term| total + term.0 * term.1[at]);
        }
    }
    // A small model's vectors are so short that a loop for each term would cost more than its arithmetic.
    let sums = [of::<T, 1>, of::<T, 2>, of::<T, 3>, of::<T, 4>, of::<T, 5>, of::<T, 6>, of::<T, 7>];
    sums[weights.len() - 1](target, length, weights, derivatives);
    target.iter_mut().zip(state).for_each(|(total, &value)| *total = *total + value);
}

impl<T: Real> Method<T> for RungeKutta<T> {
    fn attempt(&mut self, field: &mut Field, tolerance: &mut Tolerance<T>, clock: Clock, length: f64) -> Option<f64> {
        let tableau = &*TSIT45;
        self.length = length;
        for stage in 1..STAGES {
            combine(&mut self.next, length, &tableau.stages[stage][..stage], &self.derivatives, &self.state);
            field.rhs((clock.after(tableau.nodes[stage] * length), &self.next), &mut self.derivatives[stage])?;
        }
        combine(&mut self.error, length, &tableau.error, &self.derivatives, &[]);
        tolerance.expect_rounding(length);
        tolerance.set_weights(&self.state, &self.next, length);
        Some(tolerance.error_norm(field, (clock.after(length), &self.next), &self.error))
    }

    fn ends(&self) -> [&[T]; 2] {
        [&self.state, &self.next]
    }

    fn reject(&mut self, error: Option<f64>) -> f64 {
        self.was_rejected = true;
        error.map_or(0.25, |error| (0.85 * error.powf(-0.2)).max(FACTORS.0))
    }

    /// Gustafsson's PI controller, which keeps the length steady at the edge of stability.
    fn accept(&mut self, _tolerance: &Tolerance<T>, error: f64) -> f64 {
        let factor = 0.9 * (0.04 * self.last_error.ln() - 0.17 * error.ln()).exp();
        self.last_error = error.max(1e-4);
        factor.clamp(FACTORS.0, if std::mem::take(&mut self.was_rejected) { 1.0 } else { FACTORS.1 })
    }

    fn interpolate(&self, fraction: f64, state: &mut Vec<T>) {
        let weights =
            TSIT45.interpolant.map(|powers| powers.iter().rev().fold(0.0, |higher, own| (higher + own) * fraction));
        state.resize(self.state.len(), T::default());
        combine(state, self.length, &weights, &self.derivatives, &self.state);
    }

    fn advance(&mut self, field: &mut Field, alpha: f64, zeros: &[usize]) {
        std::mem::swap(&mut self.state, &mut self.next);
        self.derivatives.swap(0, STAGES - 1);
        if !zeros.is_empty() {
            zeros.iter().for_each(|&component| self.state[component] = T::default());
            field.rhs((alpha, &self.state), &mut self.derivatives[0]);
        }
    }
}
