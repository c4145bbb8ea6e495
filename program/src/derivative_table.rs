//! The derivative of each smooth function of one argument. The graph, the expansion in 1/N and integrands all read it here.

use crate::function::Function;

/// A function of the argument x.
#[derive(Clone, Copy)]
#[allow(missing_docs, reason = "the plain ones need no description")]
pub enum Base {
    Argument,
    Of(Function),
    /// 1 + sign · x^degree.
    OnePlus {
        sign: i64,
        degree: i32,
    },
    /// exp(−x²).
    Gaussian,
    Pi,
}

/// A coefficient times some bases, each to a power that is whole or −½.
#[allow(missing_docs, reason = "see above")]
pub struct Monomial {
    pub coefficient: f64,
    pub factors: &'static [(Base, f64)],
}

/// `None` for a function that has branches, or more arguments.
pub fn derivative(function: Function) -> Option<Monomial> {
    use Base::{Argument, Gaussian, Of, OnePlus, Pi};
    use Function as F;
    let (coefficient, factors): (f64, &'static [(Base, f64)]) = match function {
        F::Sqrt => (0.5, &[(Of(F::Sqrt), -1.0)]),
        F::InverseSqrt => (-0.5, &[(Of(F::InverseSqrt), 3.0)]),
        F::Exp | F::Expm1 => (1.0, &[(Of(F::Exp), 1.0)]),
        F::Ln => (1.0, &[(Argument, -1.0)]),
        F::Ln1p => (1.0, &[(OnePlus { sign: 1, degree: 1 }, -1.0)]),
        F::Sin => (1.0, &[(Of(F::Cos), 1.0)]),
        F::Cos => (-1.0, &[(Of(F::Sin), 1.0)]),
        // Far out, 1 − tanh² has no digits.
        F::Tanh => (1.0, &[(Of(F::Sech), 2.0)]),
        F::Sech => (-1.0, &[(Of(F::Sech), 1.0), (Of(F::Tanh), 1.0)]),
        F::Asin => (1.0, &[(OnePlus { sign: -1, degree: 2 }, -0.5)]),
        F::Acos => (-1.0, &[(OnePlus { sign: -1, degree: 2 }, -0.5)]),
        F::Atan => (1.0, &[(OnePlus { sign: 1, degree: 2 }, -1.0)]),
        F::Erf => (2.0, &[(Gaussian, 1.0), (Pi, -0.5)]),
        F::Erfc => (-2.0, &[(Gaussian, 1.0), (Pi, -0.5)]),
        _ => return None,
    };
    Some(Monomial { coefficient, factors })
}
