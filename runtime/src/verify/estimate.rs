//! A number with a running error estimate, so that two values are told apart no more finely than they are known.

use std::ops::{Add, Div, Mul, Sub};

use macrodyn_program::Function;

/// Values that differ by more than this many times their estimated errors are different.
const MARGIN: f64 = 64.0;
/// A constant that was typed with a dozen digits is taken as exact.
const TYPED: f64 = 1e-12;
/// The sides of a comparison are taken as equal within this many times their errors, so that 3 × 0.1 ≤ 0.3.
const TIE: f64 = 2.0;

/// Errors add in quadrature.
#[derive(Clone, Copy, Debug, Default)]
pub struct Estimate {
    pub value: f64,
    pub error: f64,
}

/// `hypot` is slow, and needed only where the squares leave the range of floats.
fn norm(parts: [f64; 3]) -> f64 {
    let square: f64 = parts.iter().map(|part| part * part).sum();
    if square.is_normal() || parts == [0.0; 3] { square.sqrt() } else { parts[0].hypot(parts[1]).hypot(parts[2]) }
}

impl Estimate {
    fn rounded(value: f64, inherited: [f64; 2]) -> Self {
        Self { value, error: norm([inherited[0], inherited[1], f64::EPSILON * value]) }
    }

    /// A number of the text, which is exact if it is a small integer.
    pub fn literal(value: f64) -> Self {
        if Self::from(value).integer().is_some() { value.into() } else { Self::rounded(value, [0.0; 2]) }
    }

    /// Its value, if that is exactly an integer.
    pub fn integer(self) -> Option<i64> {
        let is_whole = self.value.fract() == 0.0 && self.value.abs() < 1.0 / f64::EPSILON;
        (is_whole && self.error == 0.0).then_some(self.value as i64)
    }

    pub fn apply(function: Function, arguments: &[Self]) -> Self {
        let moved = |position: usize, step: f64| {
            let values = arguments.iter().enumerate();
            function.apply_to(values.map(|(at, own)| own.value + if at == position { step * own.error } else { 0.0 }))
        };
        let value = function.apply_to(arguments.iter().map(|argument| argument.value));
        match (function, arguments) {
            (Function::Less | Function::LessOrEqual | Function::Equal, [left, right]) => {
                let is_tie = (left.value - right.value).abs() < TIE * (left.error + right.error);
                let is_tie = is_tie && left.is_finite() && right.is_finite();
                if is_tie { f64::from(function != Function::Less) } else { value }.into()
            }
            (Function::Select, [condition, then, otherwise]) => {
                Self { value, error: if condition.value == 1.0 { then.error } else { otherwise.error } }
            }
            _ => {
                // One side may lie outside the function's domain, and `max` passes over that NaN.
                let change = |at: usize| match arguments[at].error {
                    0.0 => 0.0,
                    _ => [-1.0, 1.0].map(|step| (moved(at, step) - value).abs()).into_iter().fold(0.0, f64::max),
                };
                Self::rounded(value, [change(0), (1..arguments.len()).map(change).fold(0.0, f64::hypot)])
            }
        }
    }

    pub fn is_finite(self) -> bool {
        self.value.is_finite() && self.error.is_finite()
    }

    /// How far it may be from the true value.
    pub fn margin(self) -> f64 {
        MARGIN * self.error
    }

    /// How far two equal values may be apart.
    pub fn tolerance(self, other: Self) -> f64 {
        self.margin() + other.margin() + TYPED * self.value.abs().max(other.value.abs()) + f64::MIN_POSITIVE
    }
}

impl From<f64> for Estimate {
    fn from(value: f64) -> Self {
        Self { value, error: 0.0 }
    }
}

impl Add for Estimate {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self::rounded(self.value + other.value, [self.error, other.error])
    }
}

impl Sub for Estimate {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self::rounded(self.value - other.value, [self.error, other.error])
    }
}

impl Mul for Estimate {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        Self::rounded(self.value * other.value, [self.error * other.value, other.error * self.value])
    }
}

impl Div for Estimate {
    type Output = Self;

    fn div(self, other: Self) -> Self {
        let value = self.value / other.value;
        Self::rounded(value, [self.error / other.value, other.error * value / other.value])
    }
}
