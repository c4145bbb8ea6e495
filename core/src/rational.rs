//! Exact coefficients.

use num_traits::ToPrimitive;

pub type Rational = num_rational::BigRational;

pub fn integer(value: i64) -> Rational {
    Rational::from_integer(value.into())
}

pub fn to_float(number: &Rational) -> f64 {
    number.to_f64().unwrap_or(f64::NAN)
}
