//! The derivative of each smooth function of one argument. The graph and the expansion in 1/N both read it here.

use macrodyn_program::Function;

use crate::rational::Rational;

/// A function of the argument x.
#[derive(Clone, Copy)]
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
pub struct Monomial {
    pub coefficient: Rational,
    pub factors: Vec<(Base, Rational)>,
}

/// `None` for a function that has branches, or more arguments.
pub fn derivative(function: Function) -> Option<Monomial> {
    use Base::{Argument, Gaussian, Of, OnePlus, Pi};
    use Function as F;
    let (coefficient, factors): (f64, &[(Base, f64)]) = match function {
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
        _ => return None,
    };
    let exact = |value| Rational::from_float(value).expect("it is finite");
    Some(Monomial {
        coefficient: exact(coefficient),
        factors: factors.iter().map(|own| (own.0, exact(own.1))).collect(),
    })
}
