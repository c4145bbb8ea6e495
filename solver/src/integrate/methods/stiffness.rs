//! When to change between the explicit and the implicit method.
//!
//! The step size times the Jacobian's spectral radius tells whether stability or accuracy
//! limits the step. The change to bdf waits until tsit45 has spent as much on stability as
//! bdf would cost to start, so a short stiff stretch does not pay for it in vain.

use super::CostModel;

/// tsit45 is stable up to about 3.5 on the real axis, and to less off it.
const STIFF: f64 = 1.5;
/// At tight tolerances a stiff problem holds it well inside that bound. Steps above this count a tenth, or in full
/// if the motion changes so many times more slowly than the fastest mode.
const MAYBE_STIFF: f64 = 0.2;
const SLOWER: f64 = 30.0;
/// Below this, tsit45 could take several times bdf's step.
const NOT_STIFF: f64 = 0.3;
/// No fewer steps than these decide a change.
const LEAST_STEPS: f64 = 30.0;

pub struct Stiffness {
    /// The steps that spoke for the other method; under bdf, those in a row.
    evidence: usize,
    /// The stiff explicit steps that cost as much as a stretch of bdf.
    price: f64,
    /// What that is multiplied by, after changes to bdf that did not last.
    reluctance: f64,
}

impl Stiffness {
    pub fn new(cost: CostModel) -> Self {
        Self { evidence: 0, price: cost.change, reluctance: 1.0 }
    }

    /// Makes the next change to bdf wait longer, after one that did not last.
    pub fn discourage(&mut self) {
        self.reluctance *= 2.0;
        self.evidence = 0;
    }

    /// Takes in some steps, with the length of the last times the spectral radius and the part by which the velocity changed
    /// in it, and says whether to change the method.
    pub fn should_change(&mut self, is_implicit: bool, steps: usize, reach: f64, turn: f64) -> bool {
        let weight = match (is_implicit, reach) {
            (true, ..NOT_STIFF) | (false, STIFF..) => steps,
            (false, MAYBE_STIFF..) if reach > (SLOWER * turn).max(2.5 * MAYBE_STIFF) => steps,
            (false, MAYBE_STIFF..) => steps / 10,
            _ => 0,
        };
        self.evidence = if is_implicit && weight == 0 { 0 } else { self.evidence + weight };
        // bdf starts with small steps of low order, so it gets time to lengthen them.
        let needed = if is_implicit { 4.0 * LEAST_STEPS } else { self.reluctance * self.price.max(LEAST_STEPS) };
        let changes = weight > 0 && self.evidence as f64 >= needed;
        if changes {
            self.evidence = 0;
        }
        changes
    }
}
