//! Floats and double-doubles, behind one trait.

use std::ops::{Add, Div, Mul, Neg, Sub};

use macrodyn_program::DoubleDouble;

/// The numbers that a run computes with.
pub trait Real:
    Copy
    + Default
    + PartialEq
    + From<f64>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
    + 'static
{
    const EPSILON: f64;

    fn rounded(self) -> f64;
    fn widened(self) -> DoubleDouble;
    fn narrowed(value: DoubleDouble) -> Self;

    /// The same slice, if these numbers are floats.
    fn as_floats(values: &[Self]) -> Option<&[f64]>;
}

impl Real for f64 {
    const EPSILON: f64 = Self::EPSILON;

    #[inline]
    fn rounded(self) -> f64 {
        self
    }

    #[inline]
    fn widened(self) -> DoubleDouble {
        self.into()
    }

    #[inline]
    fn narrowed(value: DoubleDouble) -> Self {
        value.0
    }

    #[inline]
    fn as_floats(values: &[Self]) -> Option<&[f64]> {
        Some(values)
    }
}

impl Real for DoubleDouble {
    const EPSILON: f64 = f64::EPSILON * f64::EPSILON;

    #[inline]
    fn rounded(self) -> f64 {
        self.0
    }

    #[inline]
    fn widened(self) -> DoubleDouble {
        self
    }

    #[inline]
    fn narrowed(value: DoubleDouble) -> Self {
        value
    }

    #[inline]
    fn as_floats(_: &[Self]) -> Option<&[f64]> {
        None
    }
}
