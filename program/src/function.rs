//! The scalar functions that a program may call, and their one definition.

use crate::{
    double_double::DoubleDouble,
    rectified::{COVARIANCES, Rectified},
    tetrachoric::tetrachoric,
};

/// How far past ±1 rounding may push the argument of an arcsine, which is then clamped.
pub const ARCSINE_SLACK: f64 = 1e-9;

/// A function of a few numbers. A NaN argument gives NaN, unless it is the branch
/// of a [`Select`](Self::Select) that is not taken, or [`Times`](Self::Times) multiplies it by zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[allow(missing_docs, reason = "the usual functions need no description")]
pub enum Function {
    Sqrt,
    /// 1 / √x.
    InverseSqrt,
    Exp,
    /// eˣ − 1.
    Expm1,
    Ln,
    /// ln(1 + x).
    Ln1p,
    /// ln(eˣ + eʸ).
    LogAddExp,
    Sin,
    Cos,
    Tanh,
    /// 1 / cosh x.
    Sech,
    Asin,
    Acos,
    Atan,
    Erf,
    /// 1 − erf x.
    Erfc,
    /// Φ₂(h, k; ρ) − Φ(h) Φ(k), for the normal distribution functions of two variables and of one.
    Tetrachoric,
    Abs,
    /// max(0, x) for an x that only rounding takes below zero. Its derivative is 1, and it has no kink to stop at.
    NotNegative,
    /// The product, which is zero where the first argument is, whatever the second.
    Times,
    Divide,
    Power,
    Min,
    Max,
    /// A truth value is 1 or 0.
    Less,
    LessOrEqual,
    Equal,
    /// The second argument where the first is true, and otherwise the third.
    Select,
    Rectified(Rectified),
}

impl Function {
    /// The most arguments that any takes.
    pub const ARGUMENTS: usize = COVARIANCES;

    /// The value at as many arguments as the function takes.
    #[inline]
    pub fn apply(self, arguments: &[f64]) -> f64 {
        let [x, y, z] = std::array::from_fn(|position| arguments.get(position).copied().unwrap_or(0.0));
        let unless_nan = |value: f64| if x.is_nan() || y.is_nan() { f64::NAN } else { value };
        let clamped = |own: f64| if own.abs() <= 1.0 + ARCSINE_SLACK { own.clamp(-1.0, 1.0) } else { own };
        match self {
            Self::Sqrt => x.sqrt(),
            Self::InverseSqrt => 1.0 / x.sqrt(),
            Self::Exp => x.exp(),
            Self::Expm1 => x.exp_m1(),
            Self::Ln => x.ln(),
            Self::Ln1p => x.ln_1p(),
            // Two infinities have no difference.
            Self::LogAddExp if x == y => x + std::f64::consts::LN_2,
            Self::LogAddExp => x.max(y) + (-(x - y).abs()).exp().ln_1p(),
            Self::Sin => x.sin(),
            Self::Cos => x.cos(),
            Self::Tanh => x.tanh(),
            Self::Sech => 1.0 / x.cosh(),
            Self::Asin => clamped(x).asin(),
            Self::Acos => clamped(x).acos(),
            Self::Atan => x.atan(),
            Self::Erf => libm::erf(x),
            Self::Erfc => libm::erfc(x),
            Self::Tetrachoric => tetrachoric(x, y, clamped(z)),
            Self::Abs => x.abs(),
            Self::NotNegative if x <= 0.0 => 0.0,
            Self::NotNegative => x,
            Self::Times if x == 0.0 => 0.0,
            Self::Times => x * y,
            Self::Divide => x / y,
            Self::Power => unless_nan(x.powf(y)),
            Self::Min => unless_nan(x.min(y)),
            Self::Max => unless_nan(x.max(y)),
            Self::Less => unless_nan(f64::from(x < y)),
            Self::LessOrEqual => unless_nan(f64::from(x <= y)),
            Self::Equal => unless_nan(f64::from(x == y)),
            // A false condition adds zero, and one that is NaN spoils the result.
            Self::Select => {
                if x == 1.0 {
                    y
                } else {
                    z + x
                }
            }
            Self::Rectified(product) => product.average(arguments),
        }
    }

    /// The same, for arguments that are not in memory yet.
    pub fn apply_to(self, arguments: impl IntoIterator<Item = f64>) -> f64 {
        let mut padded = [0.0; Self::ARGUMENTS];
        for (slot, argument) in padded.iter_mut().zip(arguments) {
            *slot = argument;
        }
        self.apply(&padded)
    }
}

impl DoubleDouble {
    /// What [`Function::apply`] is for floats, with the same values at the edges of each domain. A rectified average
    /// of four different fields, and the tetrachoric function, have only the digits of a float.
    pub fn apply(function: Function, arguments: &[Self]) -> Self {
        let (x, y) = (arguments[0], arguments.get(1).copied().unwrap_or_default());
        let plain = || function.apply_to(arguments.iter().map(|argument| argument.0));
        if function == Function::Select {
            return if x.0 == 1.0 { y } else { arguments[2] + x };
        } else if !arguments.iter().all(|argument| argument.0.is_finite()) {
            return plain().into();
        }
        let complement = || ((Self::ONE - x) * (Self::ONE + x)).sqrt();
        match function {
            Function::Sqrt => x.sqrt(),
            Function::InverseSqrt => Self::ONE / x.sqrt(),
            Function::Exp => x.exp(),
            Function::Expm1 => x.exp_m1(),
            Function::Ln => x.ln(),
            Function::Ln1p => x.ln_1p(),
            Function::LogAddExp => (if x < y { y } else { x }) + (-(x - y).abs()).exp().ln_1p(),
            Function::Sech => Self::from(2.0) / (x.exp() + (-x).exp()),
            Function::Times => x * y,
            Function::Sin => x.sin_cos().0,
            Function::Cos => x.sin_cos().1,
            Function::Tanh => x.tanh(),
            Function::Asin | Function::Acos if x.abs() > Self::ONE && plain().is_nan() => f64::NAN.into(),
            Function::Asin | Function::Acos if x.abs() > Self::ONE => Self::apply(function, &[x.0.signum().into()]),
            Function::Asin => Self::angle(x, complement()),
            Function::Acos => Self::angle(complement(), x),
            Function::Atan => x.atan2(Self::ONE),
            Function::Erf => x.erf(),
            Function::Erfc => x.erfc(),
            Function::Abs => x.abs(),
            Function::NotNegative if x.0 <= 0.0 => Self::default(),
            Function::NotNegative => x,
            Function::Divide => x / y,
            Function::Power => match plain() {
                plain if plain.is_normal() && x.0 != 0.0 => (y * x.abs().ln()).exp().with_sign_of(plain.into()),
                plain => plain.into(),
            },
            Function::Min | Function::Max if (x < y) == (function == Function::Min) => x,
            Function::Min | Function::Max => y,
            Function::Less => f64::from(x < y).into(),
            Function::LessOrEqual => f64::from(x <= y).into(),
            Function::Equal => f64::from(x == y).into(),
            Function::Rectified(product) => product.double_double_average(arguments),
            Function::Select | Function::Tetrachoric => plain().into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The values are mpmath's, at 60 digits.
    #[test]
    fn each_function_has_thirty_digits() {
        let cases: [(_, &[f64], _, _); 17] = [
            (Function::Erfc, &[2.5], 0.0004069520174449589, 2.080297158010754e-20),
            (Function::Sqrt, &[2.0], std::f64::consts::SQRT_2, -9.667293313452913e-17),
            (Function::Exp, &[-20.5], 1.2501528663867426e-09, 6.448235878237776e-26),
            (Function::Expm1, &[9.313225746154785e-10], 9.313225750491594e-10, 1.3463226118906587e-28),
            (Function::Ln, &[1.125], 0.11778303565638346, -1.1971685747593677e-18),
            (Function::Ln, &[300.0], 5.703782474656201, 1.4126959774862874e-16),
            (Function::Ln1p, &[-9.313225746154785e-10], -9.313225750491594e-10, -2.6926452250351778e-28),
            (Function::Sin, &[5.0], -0.9589242746631385, -1.4926316946126356e-17),
            (Function::Cos, &[-2.5], -0.8011436155469337, -1.8674742705085553e-17),
            (Function::Tanh, &[0.125], 0.12435300177159621, -2.1451880813141441e-19),
            (Function::Asin, &[-0.375], -0.3843967744956391, -1.0793527747925466e-18),
            (Function::Acos, &[0.9999999999990905], 1.3486991523487112e-06, 5.989647468060655e-23),
            (Function::Atan, &[30.0], 1.5374753309166493, 8.116858600761242e-17),
            (Function::Erf, &[1.5], 0.9661051464753108, -3.3867031441680696e-17),
            (Function::Power, &[3.0, -1.25], 0.25327856188386416, 2.0746951522079342e-17),
            (Function::LogAddExp, &[1.0, 3.0], 3.1269280110429727, -1.9177224164009852e-16),
            (Function::Sech, &[4.0], 0.03661899347368653, 2.8123770502991497e-18),
        ];
        for (function, arguments, high, low) in cases {
            let found = DoubleDouble::apply(function, &arguments.iter().map(|&own| own.into()).collect::<Vec<_>>());
            assert!(((found.0 - high) + (found.1 - low)).abs() < 2e-30 * f64::abs(high), "{function:?}: {found:?}");
        }
    }
}
