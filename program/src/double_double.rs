//! Double-double numbers, which have about 31 digits, and the elementary functions on them.

use std::{
    f64::consts::TAU,
    ops::{Add, Div, Mul, Neg, Sub},
    sync::LazyLock,
};

use qd::Quad;

/// The tabulated angles are the multiples of 1 / this, up to π.
const ANGLES: f64 = 128.0;
/// Past this, erf and tanh are 1 to all digits.
const SATURATED: (f64, f64) = (9.0, 40.0);
/// From this argument on, so many levels of the continued fraction give erfc to all digits.
const CONTINUED: (f64, u32) = (2.0, 220);

/// The unevaluated sum of two floats, of which the second is below the rounding of the first.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub struct DoubleDouble(pub f64, pub f64);

/// The sine and the cosine of each tabulated angle.
static TABLE: LazyLock<Vec<(DoubleDouble, DoubleDouble)>> = LazyLock::new(|| {
    let entry = |angle: f64| {
        let (angle, square) = (DoubleDouble::from(angle), -DoubleDouble::from(angle * angle));
        let series = |first, power: f64| sum(first, |n| square / ((2.0 * n + power - 1.0) * (2.0 * n + power)).into());
        (series(angle, 1.0), series(1.0.into(), 0.0))
    };
    (0..=(TAU / 2.0 * ANGLES).ceil() as u32).map(|step| entry(f64::from(step) / ANGLES)).collect()
});

/// The coefficients of s³, s⁵ and s⁷ in the arcsine.
static ARCSINE: LazyLock<[DoubleDouble; 3]> =
    LazyLock::new(|| [(1.0, 6.0), (3.0, 40.0), (5.0, 112.0)].map(|(p, q)| DoubleDouble::from(p) / q.into()));

/// A series, from its first term and the ratio of term n to the one before.
fn sum(first: DoubleDouble, ratio: impl Fn(f64) -> DoubleDouble) -> DoubleDouble {
    let (mut total, mut term, mut number) = (first, first, 0.0);
    while term.0.abs() > 1e-34 * total.0.abs() {
        number += 1.0;
        term = term * ratio(number);
        total = total + term;
    }
    total
}

impl From<f64> for DoubleDouble {
    #[inline]
    fn from(value: f64) -> Self {
        Self(value, 0.0)
    }
}

macro_rules! arithmetic {
    ($($name:ident $method:ident $operator:tt $extended:ident)*) => {$(
        impl $name for DoubleDouble {
            type Output = Self;
            #[inline]
            fn $method(self, other: Self) -> Self {
                Self::or_plain(self.quad().$extended(other.quad()), self.0 $operator other.0)
            }
        }
    )*};
}

arithmetic!(Add add + add_accurate Sub sub - sub_accurate Mul mul * mul Div div / div);

impl Neg for DoubleDouble {
    type Output = Self;

    #[inline]
    fn neg(self) -> Self {
        Self(-self.0, -self.1)
    }
}

impl DoubleDouble {
    /// π.
    pub const PI: Self = Self(Quad::PI.0, Quad::PI.1);
    pub(crate) const ONE: Self = Self(1.0, 0.0);

    #[inline]
    fn quad(self) -> Quad {
        Quad(self.0, self.1)
    }

    /// The second part of an infinite result is NaN, so there the float stands.
    #[inline]
    fn or_plain(extended: Quad, plain: f64) -> Self {
        if extended.1.is_finite() { Self(extended.0, extended.1) } else { plain.into() }
    }

    /// The shortest decimal that rounds to a float, which is the number that was typed.
    pub fn from_decimal(value: f64) -> Self {
        if !(1e-200..1e200).contains(&value.abs()) {
            return value.into();
        }
        let text = format!("{:e}", value.abs()).replace('.', "");
        let (digits, exponent) = text.split_once('e').expect("it has an exponent");
        let exponent = exponent.parse::<i32>().expect("it is whole") + 1 - digits.len() as i32;
        let digits =
            digits.bytes().fold(Self::default(), |high, own| high * 10.0.into() + f64::from(own - b'0').into());
        let scale = (0..exponent.abs()).fold(Self::ONE, |scale, _| scale * 10.0.into());
        let size = if exponent < 0 { digits / scale } else { digits * scale };
        Self(value, (size - value.abs().into()).0 * value.signum())
    }

    pub(crate) fn abs(self) -> Self {
        if self.0 < 0.0 { -self } else { self }
    }

    pub(crate) fn with_sign_of(self, other: Self) -> Self {
        if other.0 < 0.0 { -self } else { self }
    }

    /// The square root, by one step of Newton's method from the float's.
    pub fn sqrt(self) -> Self {
        let root = self.0.sqrt();
        if !root.is_normal() {
            return root.into();
        }
        Self::from(root) + ((self - Self::from(root) * root.into()).0 / (2.0 * root)).into()
    }

    pub(crate) fn exp(self) -> Self {
        let plain = self.0.exp();
        if self.0.abs() < 700.0 { Self::or_plain(self.quad().exp(), plain) } else { plain.into() }
    }

    pub(crate) fn exp_m1(self) -> Self {
        if self.0.abs() < 0.3 { sum(self, |n| self / (n + 1.0).into()) } else { self.exp() - Self::ONE }
    }

    /// ln(1 + self), by one step of Newton's method from the float's.
    pub(crate) fn ln_1p(self) -> Self {
        if self.0.abs() > 0.3 {
            return (self + Self::ONE).ln();
        }
        let guess = Self::from(self.0.ln_1p());
        guess - ((guess.exp_m1() - self).0 / (1.0 + self.0)).into()
    }

    pub(crate) fn ln(self) -> Self {
        match self.0.ln() {
            plain if plain.abs() < 0.2 => (self - Self::ONE).ln_1p(),
            plain if plain.abs() < 700.0 => {
                let excess = self * Self::from(-plain).exp() - Self::ONE;
                Self::from(plain) + excess - (excess.0 * excess.0 / 2.0).into()
            }
            plain => plain.into(),
        }
    }

    pub(crate) fn sin_cos(self) -> (Self, Self) {
        let turned = self - Self::PI * (2.0 * (self.0 / TAU).round()).into();
        let step = (turned.0.abs() * ANGLES).round();
        let Some(&(sin, cos)) = TABLE.get(step as usize) else { return (self.0.sin().into(), self.0.cos().into()) };
        let rest = turned.abs() - (step / ANGLES).into();
        let small_sin = sum(rest, |n| -rest * rest / (2.0 * n * (2.0 * n + 1.0)).into());
        let small_cos = (Self::ONE - small_sin * small_sin).sqrt();
        ((sin * small_cos + cos * small_sin).with_sign_of(turned), cos * small_cos - sin * small_sin)
    }

    /// The angle with this sine and cosine: the nearest of the table, and the arcsine of what is left.
    pub(crate) fn angle(sin: Self, cos: Self) -> Self {
        let step = (sin.0.abs().atan2(cos.0) * ANGLES).round();
        let near = TABLE[step as usize];
        let rest = sin.abs() * near.1 - cos * near.0;
        let square = rest * rest;
        let tail = square.0 * (35.0 / 1152.0 + square.0 * (63.0 / 2816.0 + square.0 * 231.0 / 13312.0));
        let series = ARCSINE.iter().rev().fold(Self::from(tail), |higher, &own| (own + higher) * square);
        (Self::from(step / ANGLES) + (rest + rest * series)).with_sign_of(sin)
    }

    /// The angle of the point (x, self).
    pub fn atan2(self, x: Self) -> Self {
        let size = Self::from(self.0.abs().max(x.0.abs()));
        if !size.0.is_normal() {
            return self.0.atan2(x.0).into();
        }
        let (y, x) = (self / size, x / size);
        let radius = (x * x + y * y).sqrt();
        Self::angle(y / radius, x / radius)
    }

    pub(crate) fn erf(self) -> Self {
        if self.0.abs() > SATURATED.0 {
            return Self::ONE.with_sign_of(self);
        }
        let square = self * self;
        sum(self + self, |n| square / (n + 0.5).into()) * (-square).exp() / Self::PI.sqrt()
    }

    /// Far out it is Laplace's continued fraction, since 1 − erf x has lost its digits.
    pub(crate) fn erfc(self) -> Self {
        if self.0 < CONTINUED.0 {
            return Self::ONE - self.erf();
        }
        let fraction =
            (1..=CONTINUED.1).rev().fold(self, |lower, level| self + Self::from(f64::from(level) / 2.0) / lower);
        (-self * self).exp() / (Self::PI.sqrt() * fraction)
    }

    pub(crate) fn tanh(self) -> Self {
        if self.0.abs() > SATURATED.1 {
            return Self::ONE.with_sign_of(self);
        }
        let excess = (self + self).exp_m1();
        excess / (excess + 2.0.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arithmetic_keeps_what_a_float_would_round() {
        let (one, small) = (DoubleDouble::ONE, DoubleDouble::from(2_f64.powi(-40)));
        assert_eq!((one + small) * (one - small), DoubleDouble(1.0, -(2_f64.powi(-80))));
        assert_eq!((one + small * small) - one, small * small);
        assert_eq!((one / 3.0.into()).1, 2_f64.powi(-54) / 3.0);
    }

    #[test]
    fn an_overflow_is_infinite_and_not_nan() {
        let large = DoubleDouble::from(1e308);
        assert_eq!([large * large, large + large, large / 0.0.into()], [f64::INFINITY.into(); 3]);
    }

    #[test]
    fn a_decimal_is_the_number_that_was_typed() {
        for (typed, factor, whole) in [(0.1, 10.0, 1.0), (-2.5e-7, 4e6, -1.0), (0.999999, 1e6, 999999.0)] {
            let excess = DoubleDouble::from_decimal(typed) * factor.into() - whole.into();
            assert!(excess.0.abs() < 1e-30 * f64::abs(whole), "{typed}: {excess:?}");
        }
    }
}
