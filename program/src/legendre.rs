//! Gauss–Legendre rules.

use std::{f64::consts::PI, sync::OnceLock};

const LONGEST: usize = 32;

/// Legendre's polynomials of one degree less and of a degree, which is not zero.
pub fn legendre(degree: usize, x: f64) -> (f64, f64) {
    (1..degree).map(|degree| degree as f64).fold((1.0, x), |(lower, own), degree| {
        (own, ((2.0 * degree + 1.0) * x * own - degree * lower) / (degree + 1.0))
    })
}

/// The nodes and weights of a rule of up to 32 nodes on 0..1, by Newton's method on the polynomial. The nodes fall.
pub fn gauss_legendre(count: usize) -> &'static [(f64, f64)] {
    static RULES: [OnceLock<Vec<(f64, f64)>>; LONGEST + 1] = [const { OnceLock::new() }; _];
    let with_derivative = |x: f64| {
        let (lower, own) = legendre(count, x);
        (own, count as f64 * (lower - x * own) / (1.0 - x * x))
    };
    let node = |number: usize| {
        let guess = (PI * (number as f64 + 0.75) / (count as f64 + 0.5)).cos();
        let x = (0..6).fold(guess, |x, _| x - with_derivative(x).0 / with_derivative(x).1);
        ((1.0 + x) / 2.0, 1.0 / ((1.0 - x * x) * with_derivative(x).1.powi(2)))
    };
    RULES[count].get_or_init(|| (0..count).map(node).collect())
}
