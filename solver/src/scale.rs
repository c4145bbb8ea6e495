//! A coordinate for a parameter, which has no bounds, and in which a step of 1 is a large change.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scale {
    /// `bound` + `sign` eᵘ.
    OneSided { bound: f64, sign: f64 },
    /// The logistic function, from the first bound to the second.
    Between(f64, f64),
    /// `unit` sinh u.
    Free { unit: f64 },
}

impl Scale {
    /// Keeps the sign of a value, if it has one.
    pub fn around(value: f64) -> Self {
        if value == 0.0 { Self::Free { unit: 1.0 } } else { Self::OneSided { bound: 0.0, sign: value.signum() } }
    }

    pub fn within(low: f64, high: f64) -> Self {
        match (low.is_finite(), high.is_finite()) {
            (true, true) => Self::Between(low, high),
            (true, false) => Self::OneSided { bound: low, sign: 1.0 },
            (false, true) => Self::OneSided { bound: high, sign: -1.0 },
            (false, false) => Self::Free { unit: 1.0 },
        }
    }

    pub fn value(self, coordinate: f64) -> f64 {
        match self {
            Self::OneSided { bound, sign } => bound + sign * coordinate.exp(),
            Self::Between(low, high) => (low + (high - low) / (1.0 + (-coordinate).exp())).min(high),
            Self::Free { unit } => unit * coordinate.sinh(),
        }
    }

    /// The derivative of [`Self::value`].
    pub fn slope(self, coordinate: f64) -> f64 {
        match self {
            Self::OneSided { sign, .. } => sign * coordinate.exp(),
            Self::Between(low, high) => (high - low) / (2.0 + 2.0 * coordinate.cosh()),
            Self::Free { unit } => unit * coordinate.cosh(),
        }
    }

    /// It is not finite for a value on a bound or beyond.
    pub fn coordinate(self, value: f64) -> f64 {
        match self {
            Self::OneSided { bound, sign } => (sign * (value - bound)).ln(),
            Self::Between(low, high) => ((value - low) / (high - value)).ln(),
            Self::Free { unit } => (value / unit).asinh(),
        }
    }
}
