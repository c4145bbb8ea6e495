//! When to change between the explicit and the implicit method.
//!
//! The step size times the Jacobian's spectral radius tells whether stability or accuracy
//! limits the step. The change to bdf waits until tsit45 has spent as much on stability as
//! bdf would cost to start, so a short stiff stretch does not pay for it in vain.

use super::prices::Prices;
use crate::Evaluator;

/// tsit45 is stable up to about 3.5 on the real axis, and to less off it.
const STIFF: f64 = 1.5;
/// At tight tolerances a stiff problem holds it well inside that bound. Steps above this count a tenth.
const MAYBE_STIFF: f64 = 0.2;
/// Below this, tsit45 could take several times bdf's step.
const NOT_STIFF: f64 = 0.3;
const STEPS_BETWEEN_TESTS: usize = 30;
const POWER_ITERATIONS: usize = 6;

pub struct Stiffness {
    /// The estimate of the dominant eigenvector, kept from test to test.
    direction: Vec<f64>,
    steps: usize,
    /// The steps that spoke for the other method; under bdf, those in a row.
    evidence: usize,
    /// The stiff explicit steps that cost as much as a stretch of bdf.
    price: f64,
    /// What that is multiplied by, after changes to bdf that did not last.
    reluctance: f64,
}

impl Stiffness {
    pub fn new(equations: usize, prices: Prices) -> Self {
        // Unequal entries, so that modes that break a symmetry are seen too.
        let direction = (1..=equations).map(|component| (component as f64).sin()).collect();
        Self { direction, steps: 0, evidence: 0, price: prices.change, reluctance: 1.0 }
    }

    /// Makes the next change to bdf wait longer, after one that did not last.
    pub fn discourage(&mut self) {
        self.reluctance *= 2.0;
        self.evidence = 0;
    }

    /// Forgets those changes, since the tolerance that defeated them is gone.
    pub fn forgive(&mut self) {
        self.reluctance = 1.0;
    }

    /// Takes in one step, and says whether to change the method.
    pub fn should_change(
        &mut self,
        is_implicit: bool,
        evaluator: &mut Evaluator,
        alpha: f64,
        state: &[f64],
        step: f64,
    ) -> bool {
        self.steps += 1;
        if !self.steps.is_multiple_of(STEPS_BETWEEN_TESTS) {
            return false;
        }
        let Some(radius) = self.spectral_radius(evaluator, alpha, state) else { return false };
        let weight = match (is_implicit, step * radius) {
            (true, ..NOT_STIFF) | (false, STIFF..) => STEPS_BETWEEN_TESTS,
            (false, MAYBE_STIFF..) => STEPS_BETWEEN_TESTS / 10,
            _ => 0,
        };
        self.evidence = if is_implicit && weight == 0 { 0 } else { self.evidence + weight };
        // bdf starts with small steps of low order, so it gets time to lengthen them.
        let needed = if is_implicit {
            4.0 * STEPS_BETWEEN_TESTS as f64
        } else {
            self.reluctance * self.price.max(STEPS_BETWEEN_TESTS as f64)
        };
        let changes = weight > 0 && self.evidence as f64 >= needed;
        if changes {
            self.evidence = 0;
        }
        changes
    }

    /// By power iteration. The mean growth is also right where the largest eigenvalues are a complex pair.
    fn spectral_radius(&mut self, evaluator: &mut Evaluator, alpha: f64, state: &[f64]) -> Option<f64> {
        let norm = |vector: &[f64]| vector.iter().map(|entry| entry * entry).sum::<f64>().sqrt();
        evaluator.linearise(alpha, state);
        let (mut logarithm, mut image) = (0.0, vec![0.0; state.len()]);
        for _ in 0..POWER_ITERATIONS {
            let before = norm(&self.direction);
            evaluator.usable_tangent(alpha, state, &self.direction, &mut image);
            let after = norm(&image);
            if !after.is_normal() {
                return (after == 0.0).then_some(0.0);
            }
            self.direction.iter_mut().zip(&image).for_each(|(entry, image)| *entry = image / after);
            logarithm += (after / before).ln();
        }
        Some((logarithm / POWER_ITERATIONS as f64).exp())
    }
}
