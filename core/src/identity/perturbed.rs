//! Stochastic arithmetic in double-doubles, for identities that rest on what the functions are.
//!
//! The functions themselves are in floats. So beside the value go copies in which each function is perturbed by
//! far more than its rounding, alike for like arguments. Terms that cancel whatever the functions are cancel in all
//! copies, and what the others leave is told from rounding by how far the copies are apart.

use std::ops::{Add, Div, Mul, Sub};

use macrodyn_program::{Function, Integral};
use qd::Quad;

use super::states::scatter;
use crate::{
    rational::{Rational, to_float},
    tensor::interpreter::Number,
};

/// The value, and the perturbed copies.
const LANES: usize = 4;
/// The part by which a function's arguments and its value are perturbed.
const PERTURBATION: f64 = 4e-13;
/// `rectified` has an error that is a part of its fields' sizes, and not of its value.
const RECTIFIED_PERTURBATION: f64 = 1e-10;
/// A numerical average is perturbed by so many times the estimate of its error.
const INTEGRAL_MARGIN: f64 = 30.0;
/// That of a function of several fields, which at a run's tolerance would take seconds.
const JOINT_TOLERANCE: f64 = 1e-5;
/// A generous bound on the rounding of one operation.
const ROUNDING: f64 = 1e-30;

/// With `BLENDS`, the sign of anything but a count is a smooth odd function that takes all values at all scales.
/// A selection then mixes its branches, so that each shows at every state.
#[derive(Clone, Copy)]
pub struct Perturbed<const BLENDS: bool> {
    lanes: [Quad; LANES],
    /// What the arithmetic has lost.
    error: f64,
    is_count: bool,
}

impl<const BLENDS: bool> Perturbed<BLENDS> {
    pub fn drawn(value: f64) -> Self {
        Self { is_count: false, ..value.into() }
    }

    fn joined(self, other: Self, join: impl Fn(Quad, Quad) -> Quad, inherited: f64) -> Self {
        let lanes: [Quad; LANES] = std::array::from_fn(|lane| join(self.lanes[lane], other.lanes[lane]));
        Self { lanes, error: inherited + ROUNDING * lanes[0].0.abs(), is_count: self.is_count && other.is_count }
    }

    fn spread(self) -> f64 {
        self.lanes.iter().map(|lane| lane.sub_accurate(self.lanes[0]).0.abs()).fold(0.0, f64::max)
    }

    pub fn is_finite(self) -> bool {
        (self.value() + self.error + self.spread()).is_finite()
    }

    /// Whether it depends on the value of a function, as far as the arithmetic can tell.
    pub fn is_perturbed(self) -> bool {
        self.spread() > self.error
    }

    /// Whether it is no further from zero than rounding explains, and `slack`.
    pub fn is_within(self, slack: f64) -> bool {
        self.value().abs() <= self.spread() + self.error + slack
    }

    /// A function of single length, with `floor` added to the size of its value where that is perturbed.
    fn through(arguments: &[Self], floor: f64, function: impl Fn(&[f64]) -> f64) -> Self {
        let lane = |lane: usize| {
            let shift = |size: f64, key: f64| match lane {
                0 => 0.0,
                _ => size * (2.0 * scatter((lane, key.abs().to_bits())) - 1.0),
            };
            let mut values = [0.0; Function::ARGUMENTS];
            for (value, argument) in values.iter_mut().zip(arguments).filter(|own| !own.1.is_within(0.0)) {
                let (own, key) = (argument.lanes[lane].0, argument.value());
                let size = if argument.is_count && key.fract() == 0.0 { 0.0 } else { PERTURBATION * own };
                *value = own + shift(size + argument.error.copysign(own), key);
            }
            let value = function(&values[..arguments.len()]);
            Quad::from(value + shift(PERTURBATION * value + floor.copysign(value), value))
        };
        let lanes: [Quad; LANES] = std::array::from_fn(lane);
        Self { lanes, error: ROUNDING * lanes[0].0.abs(), is_count: arguments.iter().all(|own| own.is_count) }
    }

    fn sign(self) -> Self {
        let sign = match () {
            () if self.is_within(0.0) => Self::from(0.0),
            () if BLENDS && !self.is_count => {
                Self::through(&[self], PERTURBATION, |own| own[0].signum() * (7.3 * own[0].abs().ln() + 0.4).sin())
            }
            () => self.value().signum().into(),
        };
        Self { is_count: self.is_count, ..sign }
    }
}

impl<const BLENDS: bool> From<f64> for Perturbed<BLENDS> {
    fn from(value: f64) -> Self {
        Self { lanes: [value.into(); LANES], error: 0.0, is_count: true }
    }
}

impl<const BLENDS: bool> Add for Perturbed<BLENDS> {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.joined(other, Quad::add_accurate, self.error + other.error)
    }
}

#[expect(clippy::suspicious_arithmetic_impl, reason = "errors add up")]
impl<const BLENDS: bool> Sub for Perturbed<BLENDS> {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.joined(other, Quad::sub_accurate, self.error + other.error)
    }
}

impl<const BLENDS: bool> Mul for Perturbed<BLENDS> {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        let inherited = self.error * (other.value().abs() + other.error) + other.error * self.value().abs();
        self.joined(other, Quad::mul, inherited)
    }
}

impl<const BLENDS: bool> Div for Perturbed<BLENDS> {
    type Output = Self;

    fn div(self, other: Self) -> Self {
        let divisor = if other.is_within(0.0) { 0.0 } else { other.value().abs() };
        self.joined(other, Quad::div, (self.error + other.error * self.value().abs() / divisor) / divisor)
    }
}

impl<const BLENDS: bool> Number for Perturbed<BLENDS> {
    fn value(self) -> f64 {
        self.lanes[0].0
    }

    fn ratio(number: &Rational) -> Self {
        let high = to_float(number);
        Self::from(high) + Rational::from_float(high).map_or(0.0, |high| to_float(&(number - high))).into()
    }

    /// It is taken once, and its copies are as far apart as its error.
    fn integral(integral: &Integral, places: &[usize], values: &[Self]) -> Self {
        let plain: Vec<_> = values.iter().map(|own| own.value()).collect();
        let tolerance = if integral.integrand.is_separable() { macrodyn_integral::TOLERANCE } else { JOINT_TOLERANCE };
        let (value, error) = macrodyn_integral::evaluate_within(tolerance, &[(integral, places.to_vec())], &plain)[0];
        let key: Vec<_> = places.iter().map(|&place| plain[place].to_bits()).collect();
        let shift = |lane: usize| if lane == 0 { 0.0 } else { 2.0 * scatter((lane, integral, &key)) - 1.0 };
        let size = INTEGRAL_MARGIN * error + PERTURBATION * value.abs();
        Self { lanes: std::array::from_fn(|lane| (value + size * shift(lane)).into()), error: 0.0, is_count: false }
    }

    fn apply(function: Function, arguments: &[Self]) -> Self {
        let (x, y) = (arguments[0], arguments.get(1).copied().unwrap_or(0.0.into()));
        let [one, two] = [1.0, 2.0].map(Self::from);
        let select = |condition: Self, then: Self, otherwise: Self| {
            let chosen = match condition.value() {
                1.0 => then,
                0.0 => otherwise,
                _ => condition * then + (one - condition) * otherwise,
            };
            Self { is_count: chosen.is_count && condition.is_count, ..chosen }
        };
        let less = || (one + (y - x).sign()) / two;
        match function {
            Function::Select => select(x, y, arguments[2]),
            Function::Less | Function::LessOrEqual | Function::Equal if (x - y).is_within(0.0) => {
                f64::from(function != Function::Less).into()
            }
            Function::Less | Function::LessOrEqual => less(),
            Function::NotNegative => x,
            Function::Abs => x * x.sign(),
            Function::Max => select(less(), y, x),
            Function::Min => select(less(), x, y),
            Function::Times if x.value() == 0.0 => x,
            Function::Times => x * y,
            Function::Divide => x / y,
            Function::Rectified(product) => {
                let variances = product.pairs().zip(arguments).filter(|((row, column), _)| row == column);
                let sizes = variances.map(|((field, _), own)| own.value().sqrt().powi(product.powers[field].into()));
                let floor = Some(RECTIFIED_PERTURBATION * sizes.product::<f64>()).filter(|floor| floor.is_finite());
                Self::through(arguments, floor.unwrap_or(0.0), |values| function.apply(values))
            }
            Function::Tetrachoric => Self::through(arguments, PERTURBATION, |values| function.apply(values)),
            _ => Self::through(arguments, 0.0, |values| function.apply(values)),
        }
    }
}
