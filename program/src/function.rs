//! The scalar functions that a program may call, and their one definition.

use crate::rectified::{COVARIANCES, Rectified};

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
    Abs,
    /// max(0, x) for an x that only rounding takes below zero. Its slope is 1, and it has no kink to stop at.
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
        let clamped = || if x.abs() <= 1.0 + ARCSINE_SLACK { x.clamp(-1.0, 1.0) } else { x };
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
            Self::Asin => clamped().asin(),
            Self::Acos => clamped().acos(),
            Self::Atan => x.atan(),
            Self::Erf => libm::erf(x),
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
