//! The chance that four Gaussian fields are all positive, on Plackett's path (Biometrika 41, 351 (1954)).
//!
//! The covariances of one field with the others are scaled by t, from 0 to 1. The integrand is a function of t², and is
//! singular where t²(1 − ν) = 1, with ν the part of that field's variance that the others leave unexplained.

use std::{f64::consts::TAU, sync::LazyLock};

use fearless_simd::{Simd, f64x8, prelude::*};
use macrodyn_program::{LANES, gauss_legendre};

use super::{FIELDS, angle::angle};
use crate::inverse_sqrt::inverse_sqrt;

/// The error of a rule is about e to minus this, of an integral that adds a few hundredths at most.
const EXPONENT: f64 = 34.0;
const NODES: usize = 16;
/// The length of a panel in u, and enough of them for any ν that counts as more than rounding.
const PANEL: f64 = 2.0;
const PANELS: usize = 8;

/// One of the other fields p, which is followed by q and r.
#[derive(Clone, Copy)]
pub struct Partner<T> {
    pub variance: T,
    pub with_own: T,
    pub with_next: T,
    /// That of the scaled field, given p.
    pub own_variance: T,
    /// That of q given p, and of r given both.
    pub next_variances: [T; 2],
    /// The covariance of q and r given p, and given the scaled field too.
    pub of_others: [T; 2],
}

/// What the path needs, if it scales a certain field.
#[derive(Clone, Copy)]
pub struct Choice<T> {
    /// That field's, and the same given the others.
    pub variances: [T; 2],
    pub partners: [Partner<T>; 3],
}

struct Rule {
    /// The least ν that it is good for.
    least: f64,
    /// t², 1 − t², and the weight.
    nodes: Vec<[f64; 3]>,
}

/// The shortest first.
static RULES: LazyLock<Vec<Rule>> = LazyLock::new(|| {
    // Half of a rule on −1..1. Its error falls as the singularity's Bernstein ellipse, whose logarithm is artanh √ν.
    let even = (1..=NODES).map(|count| {
        let nodes = gauss_legendre(2 * count)[..count].iter().map(|&(place, weight)| (2.0 * place - 1.0, 2.0 * weight));
        let least = (EXPONENT / (4 * count) as f64).tanh().powi(2);
        Rule { least, nodes: nodes.map(|(t, weight)| [t * t, 1.0 - t * t, weight]).collect() }
    });
    // With t = (1 − z²)/(1 + z²) and z = w sinh u, all singularities are π/2 from the axis, if the nearest has |z| ≥ w.
    let graded = (2..=PANELS).map(|panels| {
        let width = (PANEL * panels as f64).sinh().recip();
        let node = |u: f64, weight: f64| {
            let z = width * u.sinh();
            let (t, s) = ((1.0 - z * z) / (1.0 + z * z), 2.0 * z / (1.0 + z * z));
            [t * t, s * s, weight * PANEL * width * u.cosh() * 2.0 * s / (1.0 + z * z)]
        };
        let nodes = (0..panels).flat_map(|panel| {
            gauss_legendre(NODES).iter().map(move |&(place, weight)| node(PANEL * (panel as f64 + place), weight))
        });
        Rule { least: (2.0 * width / (1.0 + width * width)).powi(2), nodes: nodes.collect() }
    });
    even.chain(graded).collect()
});

/// The choices are places in `values`. The lanes that are not `wanted` may have any result.
#[inline(always)]
pub fn orthant<S: Simd>(
    simd: S,
    choices: &[Choice<usize>; FIELDS],
    values: &[[f64; LANES]],
    wanted: <f64x8<S> as SimdBase<S>>::Mask,
) -> f64x8<S> {
    macro_rules! value {
        ($place:expr) => {
            f64x8::simd_from(simd, values[$place])
        };
    }
    // The field that the others explain least has the smoothest integrand.
    let (mut unexplained, mut is_better) = (f64x8::splat(simd, 0.0), [wanted; FIELDS]);
    for (choice, is_better) in choices.iter().zip(&mut is_better) {
        let own = value!(choice.variances[1]) / value!(choice.variances[0]);
        *is_better = own.simd_gt(unexplained);
        unexplained = is_better.select(own, unexplained);
    }
    macro_rules! chosen {
        ($($field:tt)*) => {{
            let mut chosen = value!(choices[0].$($field)*);
            for own in 1..FIELDS {
                chosen = is_better[own].select(value!(choices[own].$($field)*), chosen);
            }
            chosen
        }};
    }
    let least = wanted.select(unexplained, f64x8::splat(simd, 1.0)).reduce_min();
    let rule = RULES.iter().find(|rule| rule.least <= least).unwrap_or(&RULES[RULES.len() - 1]);
    let variance = chosen!(variances[0]);
    let (mut angles, mut integral) = (f64x8::splat(simd, 0.0), f64x8::splat(simd, 0.0));
    for turn in 0..3 {
        let (of_partner, of_next) = (chosen!(partners[turn].variance), chosen!(partners[turn].next_variances[0]));
        angles += angle(chosen!(partners[turn].with_next), (of_partner * of_next).sqrt());
        let (left, area) =
            (chosen!(partners[turn].own_variance) / variance, of_next * chosen!(partners[turn].next_variances[1]));
        let (far, near) = (-chosen!(partners[turn].of_others[0]), -left * chosen!(partners[turn].of_others[1]));
        let mut total = f64x8::splat(simd, 0.0);
        for &[square, complement, weight] in &rule.nodes {
            let pair = left.mul_add(square, complement);
            let height = (area * pair * unexplained.mul_add(square, complement)).sqrt();
            total = angle(near.mul_add(square, far * complement), height).mul_add(inverse_sqrt(pair) * weight, total);
        }
        integral = (chosen!(partners[turn].with_own) * inverse_sqrt(variance * of_partner)).mul_add(total, integral);
    }
    integral.mul_add(1.0 / (TAU * TAU), angles.mul_add(-0.25 / TAU, 0.25))
}
