//! The kinds of number that the averages are formed in.

use std::ops::{Add, Div, Mul, Sub};

use qd::Quad;

use crate::double_double::DoubleDouble;

/// A float or a double-double, for the covariances.
pub trait Real:
    Copy + From<f64> + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self>
{
    /// That of the arguments and the result.
    type Value: Value;
    /// A part of a unit variance that is below this is the arguments' rounding.
    const ROUNDING: f64 = 1e-14;
    /// Below this variance, the δs of other fields have made a standard field zero.
    const VANISHED: f64 = 1e-20;
    /// So they have below this multiple of what they magnify rounding by, which is much for two fields that are nearly parallel.
    const MAGNIFIED: f64 = 0.0;

    fn of(value: Self::Value) -> Self;
    fn value(self) -> Self::Value;
    fn plain(self) -> f64;
    fn root(self) -> Self;
}

pub trait Value: Real<Value = Self> {
    const TAU: Self;

    /// The angle of the point (x, y).
    fn angle(x: Self, y: Self) -> Self;
    fn power(self, exponent: i32) -> Self;
}

impl Real for f64 {
    type Value = Self;

    fn of(value: Self) -> Self {
        value
    }

    fn value(self) -> Self {
        self
    }

    fn plain(self) -> f64 {
        self
    }

    fn root(self) -> Self {
        self.sqrt()
    }
}

impl Value for f64 {
    const TAU: Self = std::f64::consts::TAU;

    fn angle(x: Self, y: Self) -> Self {
        y.atan2(x)
    }

    fn power(self, exponent: i32) -> Self {
        self.powi(exponent)
    }
}

/// For floats whose minors would cancel.
impl Real for Quad {
    type Value = f64;
    const MAGNIFIED: f64 = 1e-30;

    fn of(value: f64) -> Self {
        value.into()
    }

    fn value(self) -> f64 {
        self.plain()
    }

    fn plain(self) -> f64 {
        self.0 + self.1
    }

    fn root(self) -> Self {
        self.sqrt()
    }
}

impl Real for DoubleDouble {
    type Value = Self;
    const ROUNDING: f64 = 1e-29;
    const VANISHED: f64 = 5e-30;

    fn of(value: Self) -> Self {
        value
    }

    fn value(self) -> Self {
        self
    }

    fn plain(self) -> f64 {
        self.0
    }

    fn root(self) -> Self {
        self.sqrt()
    }
}

impl Value for DoubleDouble {
    const TAU: Self = Self(2.0 * Self::PI.0, 2.0 * Self::PI.1);

    fn angle(x: Self, y: Self) -> Self {
        y.atan2(x)
    }

    fn power(self, exponent: i32) -> Self {
        (0..exponent.abs()).fold(1.0.into(), |product, _| if exponent > 0 { product * self } else { product / self })
    }
}
