//! Stiffness detection: when to switch between the explicit and the implicit method.
//!
//! hρ, the step size times the Jacobian's spectral radius, tells whether stability or accuracy limits the step. The switch
//! to bdf waits until tsit45 has spent as much on stability as bdf would cost to start, so a short stiff interval does not
//! pay for it in vain.

/// tsit45 is stable up to hρ of about 3.5 on the real axis, and to less off it. This is where a stiff problem holds it.
const STABILITY_LIMIT: f64 = 3.0;
const STIFF: f64 = STABILITY_LIMIT / 2.0;
/// At tight tolerances a stiff problem holds it well inside that bound. Steps above this count a tenth, or in full
/// if the motion changes so many times more slowly than the fastest mode.
const MAYBE_STIFF: f64 = 0.2;
const SLOWER: f64 = 30.0;
/// Below this, tsit45 could take several times bdf's step.
const NOT_STIFF: f64 = 0.3;
/// No fewer steps than these decide a switch.
const LEAST_STEPS: f64 = 30.0;

pub struct StiffnessDetector {
    /// The steps that spoke for the other method; under bdf, those in a row.
    evidence: usize,
    /// The stiff explicit steps that are needed for a switch to bdf.
    threshold: f64,
}

impl StiffnessDetector {
    /// `switch_cost` is that of bdf, in stiff explicit steps.
    pub fn new(switch_cost: f64) -> Self {
        Self { evidence: 0, threshold: switch_cost.max(LEAST_STEPS) }
    }

    /// Hysteresis: after a switch to bdf that did not last, the next waits twice as long.
    pub fn back_off(&mut self) {
        (self.evidence, self.threshold) = (0, 2.0 * self.threshold);
    }

    /// Takes in some steps, with hρ of the last and the part by which the velocity changed in it, and says whether to
    /// switch methods.
    pub fn should_switch(&mut self, is_implicit: bool, steps: usize, h_rho: f64, turn: f64) -> bool {
        let weight = match (is_implicit, h_rho) {
            (true, ..NOT_STIFF) | (false, STIFF..) => steps,
            (false, MAYBE_STIFF..) if h_rho > (SLOWER * turn).max(2.5 * MAYBE_STIFF) => steps,
            (false, MAYBE_STIFF..) => steps / 10,
            _ => 0,
        };
        self.evidence = if is_implicit && weight == 0 { 0 } else { self.evidence + weight };
        // bdf starts with small steps of low order, so it gets time to lengthen them.
        let needed = if is_implicit { 4.0 * LEAST_STEPS } else { self.threshold };
        let switches = weight > 0 && self.evidence as f64 >= needed;
        if switches {
            self.evidence = 0;
        }
        switches
    }

    /// The same test in advance: whether tsit45, held at its stability limit, would switch within an interval.
    pub fn would_switch(mut self, length: f64, spectral_radius: f64) -> bool {
        self.should_switch(false, (length * spectral_radius / STABILITY_LIMIT) as usize, STABILITY_LIMIT, 0.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The steps, taken in tens, after which the detector switches.
    fn delay(detector: &mut StiffnessDetector, is_implicit: bool, h_rho: f64, turn: f64) -> Option<usize> {
        (1..1000).find(|_| detector.should_switch(is_implicit, 10, h_rho, turn)).map(|tens| 10 * tens)
    }

    #[test]
    fn the_switch_waits_until_stability_has_cost_as_much() {
        let explicit = |cost, h_rho, turn| delay(&mut StiffnessDetector::new(cost), false, h_rho, turn);
        assert_eq!(explicit(100.0, 3.0, 1.0), Some(100));
        assert_eq!(explicit(1.0, 3.0, 1.0), Some(30));
        assert_eq!([explicit(100.0, 1.0, 1e-3), explicit(100.0, 1.0, 1.0)], [Some(100), Some(1000)]);
        assert_eq!(explicit(100.0, 0.1, 0.0), None);
    }

    #[test]
    fn the_way_back_needs_steps_in_a_row_and_doubles_the_next_wait() {
        let mut detector = StiffnessDetector::new(100.0);
        assert!(!detector.should_switch(true, 110, 0.1, 0.0) && !detector.should_switch(true, 10, 50.0, 0.0));
        assert_eq!(delay(&mut detector, true, 0.1, 0.0), Some(120));
        detector.back_off();
        assert_eq!(delay(&mut detector, false, 3.0, 1.0), Some(200));
    }

    #[test]
    fn an_interval_is_stiff_if_a_run_through_it_would_switch() {
        let is_stiff = |cost, radius| StiffnessDetector::new(cost).would_switch(3.0, radius);
        assert_eq!([99.0, 101.0, 0.0, f64::NAN].map(|radius| is_stiff(100.0, radius)), [false, true, false, false]);
        assert!(!is_stiff(f64::INFINITY, 1e300));
    }
}
