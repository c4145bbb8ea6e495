//! A coordinate for a parameter, which has no bounds, and in which a step of 1 is a large change.
//!
//! The coordinate folds back at a bound. A best value on the bound is then an ordinary minimum,
//! and one that has reached it too soon can leave again.

use std::ops::{Bound, RangeBounds};

/// How far from a fold a value on its bound is put, since the derivative is zero on the fold itself.
const CLEARANCE: f64 = 0.02;

/// The least and the greatest value of a range, which may be infinite.
pub fn ends(bounds: impl RangeBounds<f64>) -> [f64; 2] {
    let end = |bound: Bound<&f64>, open: f64| match bound {
        Bound::Included(&value) | Bound::Excluded(&value) => value,
        Bound::Unbounded => open,
    };
    [end(bounds.start_bound(), f64::NEG_INFINITY), end(bounds.end_bound(), f64::INFINITY)]
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scale {
    /// Whether a value is `unit` eᵗ, and not `unit` sinh t.
    keeps_sign: bool,
    unit: f64,
    /// The bounds of the value.
    bounds: [f64; 2],
}

impl Scale {
    /// Takes either sign, and is logarithmic far above `unit`.
    pub fn free(unit: f64) -> Self {
        Self { keeps_sign: false, unit, bounds: [f64::NEG_INFINITY, f64::INFINITY] }
    }

    /// Keeps the sign of a value, if it has one.
    pub fn around(value: f64) -> Self {
        let bounds = [if value > 0.0 { 0.0 } else { f64::NEG_INFINITY }, if value < 0.0 { 0.0 } else { f64::INFINITY }];
        Self::within(bounds, value)
    }

    pub fn within(bounds @ [low, high]: [f64; 2], typical: f64) -> Self {
        if low >= 0.0 || high <= 0.0 {
            return Self { keeps_sign: true, unit: if low >= 0.0 { 1.0 } else { -1.0 }, bounds };
        }
        Self { bounds, ..Self::free(if typical == 0.0 { 1.0 } else { typical.abs() }.min(high - low)) }
    }

    /// The sign, if that is the only restriction.
    pub fn only_sign(self) -> Option<f64> {
        (self.keeps_sign && self.ends().iter().all(|end| end.is_infinite())).then_some(self.unit)
    }

    /// The t of a value.
    fn stretched(self, value: f64) -> f64 {
        if self.keeps_sign { (value / self.unit).abs().ln() } else { (value / self.unit).asinh() }
    }

    /// The bounds of t.
    fn ends(self) -> [f64; 2] {
        let [first, second] = self.bounds.map(|bound| self.stretched(bound));
        [first.min(second), first.max(second)]
    }

    /// The t at a coordinate, and its derivative.
    fn folded(self, coordinate: f64) -> (f64, f64) {
        let ([low, high], root) = (self.ends(), coordinate.hypot(1.0));
        match (low.is_finite(), high.is_finite()) {
            (false, false) => (coordinate, 1.0),
            (true, false) => (low + (root - 1.0), coordinate / root),
            (false, true) => (high - (root - 1.0), -coordinate / root),
            (true, true) => {
                let half = (high - low) / 2.0;
                let (sin, cos) = (coordinate / half.max(1.0)).sin_cos();
                (low + half * (1.0 + sin), half.min(1.0) * cos)
            }
        }
    }

    pub fn value(self, coordinate: f64) -> f64 {
        let stretched = self.folded(coordinate).0;
        let value = self.unit * if self.keeps_sign { stretched.exp() } else { stretched.sinh() };
        value.clamp(self.bounds[0], self.bounds[1])
    }

    /// The derivative of [`Self::value`].
    pub fn derivative(self, coordinate: f64) -> f64 {
        let (stretched, derivative) = self.folded(coordinate);
        self.unit * derivative * if self.keeps_sign { stretched.exp() } else { stretched.cosh() }
    }

    /// That of the nearest value that is clear of the bounds. It is not finite for a zero that cannot be reached.
    pub fn coordinate(self, value: f64) -> f64 {
        let ([low, high], stretched) = (self.ends(), self.stretched(value.clamp(self.bounds[0], self.bounds[1])));
        let from_fold = |distance: f64| (distance * (distance + 2.0)).sqrt().max(CLEARANCE);
        match (low.is_finite(), high.is_finite()) {
            (false, false) => stretched,
            (true, false) => from_fold(stretched - low),
            (false, true) => from_fold(high - stretched),
            (true, true) => {
                let half = (high - low) / 2.0;
                let most = (CLEARANCE / half.max(1.0)).cos();
                half.max(1.0) * ((stretched - low) / half - 1.0).clamp(-most, most).asin()
            }
        }
    }
}

#[test]
fn every_scale_inverts_and_has_its_derivative() {
    let open = f64::INFINITY;
    let all = [[0.0, open], [0.1, open], [0.0, 9.0], [1e-6, 9.0], [0.4, 0.6], [-1.0, 5.0], [-1.0, open], [-open, open]];
    for ([low, high], sign) in itertools::iproduct!(all, [1.0, -1.0]) {
        let scale = Scale::within(if sign > 0.0 { [low, high] } else { [-high, -low] }, 0.3);
        let at = scale.coordinate(0.45 * sign);
        let derivative = (scale.value(at + 1e-6) - scale.value(at - 1e-6)) / 2e-6;
        assert!(
            (scale.value(at) - 0.45 * sign).abs() < 1e-12 && (scale.derivative(at) - derivative).abs() < 1e-8,
            "{scale:?}"
        );
    }
}
