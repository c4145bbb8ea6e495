//! Exact coefficients.

use num_traits::{One, ToPrimitive, Zero};

pub type Rational = num_rational::BigRational;

pub fn integer(value: i64) -> Rational {
    Rational::from_integer(value.into())
}

pub fn to_float(number: &Rational) -> f64 {
    number.to_f64().unwrap_or(f64::NAN)
}

/// Past this many bits, arithmetic on a number is left to floating point.
pub const EXACT_BITS: u64 = 4096;

pub fn bits(number: &Rational) -> u64 {
    if number.is_zero() || number.is_one() { 0 } else { number.numer().bits() + number.denom().bits() }
}

/// The value of a finite float.
pub fn exact(value: f64) -> Rational {
    Rational::from_float(value).expect("it is finite")
}
