//! Exact arithmetic modulo a prime, at a random point.
//!
//! A rational function of degree d that is not zero vanishes there with a chance of about d in 10¹⁸ (Schwartz and Zippel).
//! The value of any other function, and the sign of anything but a count, is one more unknown. So a sum that
//! is zero here is zero whatever those functions are, and in every branch of its conditions.

use std::{
    hash::Hash,
    ops::{Add, Div, Mul, Sub},
};

use itertools::Itertools;
use macrodyn_program::{Function, Integral, Rectified};
use num_bigint::{BigInt, Sign};
use num_traits::ToPrimitive;

use super::states::digest;
use crate::{rational::Rational, tensor::interpreter::Number};

const PRIME: u64 = (1 << 62) - 57;

#[derive(Clone, Copy)]
pub struct Residue {
    /// For two choices of the unknown functions, at the same point. `None` after a division by zero.
    values: Option<[u64; 2]>,
    /// The real value of a count, and otherwise NaN.
    count: f64,
}

fn product(left: u64, right: u64) -> u64 {
    (u128::from(left) * u128::from(right) % u128::from(PRIME)) as u64
}

/// By Euclid's algorithm.
fn reciprocal(value: u64) -> Option<u64> {
    let (mut remainders, mut multiples) = ([PRIME as i64, value as i64], [0_i64, 1]);
    while remainders[1] != 0 {
        let quotient = remainders[0] / remainders[1];
        [remainders, multiples] = [remainders, multiples].map(|[last, own]| [own, last - quotient * own]);
    }
    (value != 0).then(|| multiples[0].rem_euclid(PRIME as i64) as u64)
}

impl Residue {
    pub fn drawn(key: impl Hash) -> Self {
        Self { values: Some([digest(key) % PRIME; 2]), count: f64::NAN }
    }

    /// `None` if it has no value.
    pub fn is_zero(self) -> Option<bool> {
        self.values.map(|values| values == [0; 2])
    }

    /// Whether all functions and conditions have cancelled from it.
    pub fn is_rational(self) -> bool {
        self.values.is_some_and(|[first, second]| first == second)
    }

    fn joined(self, other: Self, count: f64, join: impl Fn(u64, u64) -> Option<u64>) -> Self {
        let both = |(own, other): ([u64; 2], [u64; 2])| Some([join(own[0], other[0])?, join(own[1], other[1])?]);
        Self { values: self.values.zip(other.values).and_then(both), count }
    }

    fn unknown(name: impl Hash, arguments: &[Self]) -> Self {
        let values: Option<Vec<_>> = arguments.iter().map(|argument| argument.values).collect();
        let choice = |values: &[[u64; 2]], choice: usize| {
            digest((&name, choice, values.iter().map(|own| own[choice]).collect_vec())) % PRIME
        };
        Self { values: values.map(|values| [0, 1].map(|own| choice(&values, own))), count: f64::NAN }
    }

    /// An unknown function that is odd, or else even.
    fn with_parity(self, name: Function, is_odd: bool) -> Self {
        let [own, mirror] = [self, Self::from(0.0) - self].map(|argument| Self::unknown(name, &[argument]));
        if is_odd { own - mirror } else { own + mirror }
    }

    fn sign(self) -> Self {
        match self.is_zero() {
            Some(true) => 0.0.into(),
            _ if self.count.is_nan() => self.with_parity(Function::Abs, true),
            _ => self.count.signum().into(),
        }
    }

    /// An unknown function that does not depend on the order of its fields.
    fn rectified(product: Rectified, covariances: &[Self]) -> Self {
        let pairs = product.pairs().collect_vec();
        let orders = (0..product.powers().len()).permutations(product.powers().len());
        orders.fold(0.0.into(), |total, order| {
            let moved = |&(row, column): &(usize, usize)| {
                let pair = (order[row].min(order[column]), order[row].max(order[column]));
                covariances[pairs.iter().position(|own| *own == pair).expect("each pair has a covariance")]
            };
            let powers = order.iter().map(|&field| product.powers[field]).collect_vec();
            total + Self::unknown(powers, &pairs.iter().map(moved).collect_vec())
        })
    }
}

impl From<f64> for Residue {
    fn from(value: f64) -> Self {
        if value.fract() == 0.0 && value.abs() < 1e15 {
            return Self { values: Some([(value as i64).rem_euclid(PRIME as i64) as u64; 2]), count: value };
        }
        Rational::from_float(value).map_or(Self { values: None, count: value }, |own| Self::ratio(&own))
    }
}

#[expect(clippy::suspicious_arithmetic_impl, reason = "it is modular")]
impl Add for Residue {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.joined(other, self.count + other.count, |left, right| Some((left + right) % PRIME))
    }
}

#[expect(clippy::suspicious_arithmetic_impl, reason = "it is modular")]
impl Sub for Residue {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.joined(other, self.count - other.count, |left, right| Some((left + PRIME - right) % PRIME))
    }
}

impl Mul for Residue {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        self.joined(other, self.count * other.count, |left, right| Some(product(left, right)))
    }
}

impl Div for Residue {
    type Output = Self;

    fn div(self, other: Self) -> Self {
        self.joined(other, self.count / other.count, |left, right| Some(product(left, reciprocal(right)?)))
    }
}

impl Number for Residue {
    /// Any pivot will do that is not zero.
    fn value(self) -> f64 {
        f64::from(self.is_zero() == Some(false))
    }

    fn ratio(number: &Rational) -> Self {
        let whole = |part: &BigInt| {
            let size = (part.magnitude() % PRIME).to_u64().expect("it is below the prime");
            let value = if part.sign() == Sign::Minus { (PRIME - size) % PRIME } else { size };
            Self { values: Some([value; 2]), count: 1.0 }
        };
        Self { count: crate::rational::to_float(number), ..whole(number.numer()) / whole(number.denom()) }
    }

    fn integral(integral: &Integral, places: &[usize], values: &[Self]) -> Self {
        Self::unknown(integral, &places.iter().map(|&place| values[place]).collect_vec())
    }

    fn apply(function: Function, arguments: &[Self]) -> Self {
        let (x, y) = (arguments[0], arguments.get(1).copied().unwrap_or(0.0.into()));
        let [one, two] = [1.0, 2.0].map(Self::from);
        let is_tie = (x - y).is_zero() == Some(true);
        let exp = |power| Self::unknown(Function::Exp, &[power]);
        let value = match function {
            Function::Select if x.values == one.values => return y,
            Function::Select if x.is_zero() == Some(true) => return arguments[2],
            Function::Select => return x * y + (one - x) * arguments[2],
            Function::Less | Function::LessOrEqual | Function::Equal if is_tie => {
                return f64::from(function != Function::Less).into();
            }
            Function::Less | Function::LessOrEqual => return (one + (y - x).sign()) / two,
            Function::NotNegative => x,
            Function::Abs => x * x.sign(),
            Function::Max => (x + y + (x - y) * (x - y).sign()) / two,
            Function::Min => (x + y - (x - y) * (x - y).sign()) / two,
            Function::Times if x.is_zero() == Some(true) => x,
            Function::Times => x * y,
            Function::Divide => x / y,
            Function::Expm1 => exp(x) - one,
            Function::Ln1p => Self::unknown(Function::Ln, &[one + x]),
            Function::LogAddExp => Self::unknown(Function::Ln, &[exp(x) + exp(y)]),
            Function::InverseSqrt => one / Self::unknown(Function::Sqrt, arguments),
            Function::Sin | Function::Tanh | Function::Asin | Function::Atan | Function::Erf => {
                x.with_parity(function, true)
            }
            Function::Erfc => one - x.with_parity(Function::Erf, true),
            Function::Cos | Function::Sech => x.with_parity(function, false),
            Function::Rectified(product) => Self::rectified(product, arguments),
            _ => Self::unknown(function, arguments),
        };
        Self { count: function.apply_to(arguments.iter().map(|argument| argument.count)), ..value }
    }
}
