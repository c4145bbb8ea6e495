//! Rules that integrate along one axis, each in a ladder of longer and longer ones.

use std::{
    f64::consts::TAU,
    sync::{LazyLock, OnceLock},
};

use itertools::Itertools;
use macrodyn_solver::nalgebra::DMatrix;

/// The nodes of each rule for a Gaussian. The steep integrands of long vectors need the later ones, which are trapezoid rules.
pub const GAUSSIAN_NODES: [usize; 25] =
    [1, 2, 3, 4, 6, 9, 12, 16, 20, 26, 34, 48, 64, 80, 100, 128, 170, 256, 360, 512, 720, 1024, 2048, 4096, 8192];
const HERMITE_NODES: usize = 34;
/// The nodes of each rule for a radius. The later ones are Gauss–Legendre rules.
pub const RADIAL_NODES: [usize; 13] = [1, 2, 3, 4, 6, 9, 12, 16, 24, 48, 64, 96, 128];
const ADAPTED_NODES: usize = 24;
/// A Gaussian has no weight past the first, nor the radius of one past the second, with the powers that averages have.
const REACH: f64 = 9.0;
const RADIUS: f64 = 13.0;

/// Nodes with their weights.
pub type Nodes = Vec<(f64, f64)>;

/// Points with some coordinates each, and their weights.
#[derive(Default)]
pub struct QuadratureRule {
    pub coordinates: Vec<f64>,
    pub weights: Vec<f64>,
}

impl From<Nodes> for QuadratureRule {
    fn from(nodes: Nodes) -> Self {
        let (coordinates, weights) = nodes.into_iter().unzip();
        Self { coordinates, weights }
    }
}

/// The rule of the orthonormal polynomials with x p_n = b(n+1) p_{n+1} + a(n) p_n + b(n) p_{n−1}: the eigenvalues
/// of their Jacobi matrix, and Christoffel's numbers.
fn gauss(count: usize, a: impl Fn(usize) -> f64, b: impl Fn(usize) -> f64) -> Nodes {
    let entry = |row: usize, column: usize| match row.abs_diff(column) {
        0 => a(row),
        1 => b(row.max(column)),
        _ => 0.0,
    };
    let weight = |node: f64| {
        let next = |&(degree, lower, own): &(usize, f64, f64)| {
            (degree + 1 < count)
                .then(|| (degree + 1, own, ((node - a(degree)) * own - b(degree) * lower) / b(degree + 1)))
        };
        1.0 / std::iter::successors(Some((0, 0.0, 1.0)), next).map(|(.., own)| own * own).sum::<f64>()
    };
    DMatrix::from_fn(count, count, entry).symmetric_eigenvalues().iter().map(|&node| (node, weight(node))).collect()
}

/// For a standard Gaussian.
pub fn gaussian(count: usize) -> Nodes {
    static HERMITE: [OnceLock<Nodes>; HERMITE_NODES + 1] = [const { OnceLock::new() }; _];
    if let Some(known) = HERMITE.get(count) {
        return known.get_or_init(|| gauss(count, |_| 0.0, |degree| (degree as f64).sqrt())).clone();
    }
    let step = 2.0 * REACH / count as f64;
    let nodes = (0..count).map(|node| (node as f64 + 0.5) * step - REACH);
    nodes.map(|node| (node, step * (-node * node / 2.0).exp() / TAU.sqrt())).collect()
}

/// For the interval from 0 to `end`.
pub fn legendre(count: usize, end: f64) -> Nodes {
    let nodes = gauss(count, |_| 0.0, |degree| degree as f64 / (4.0 * (degree as f64).powi(2) - 1.0).abs().sqrt());
    nodes.into_iter().map(|(node, weight)| (end * (1.0 + node) / 2.0, end * weight)).collect()
}

/// The Legendre polynomial of a degree, at a point.
pub fn legendre_polynomial(degree: usize, x: f64) -> f64 {
    let next = |(lower, own): (f64, f64), n: f64| (own, ((2.0 * n + 1.0) * x * own - n * lower) / (n + 1.0));
    (0..degree).map(|n| n as f64).fold((0.0, 1.0), next).1
}

/// For the interval from −1 to 1, in order and with both ends among its nodes. The others are the zeros of P′ₙ₋₁.
pub fn lobatto(count: usize) -> Nodes {
    let b = |n: usize| ((n * (n + 2)) as f64 / ((2 * n + 1) * (2 * n + 3)) as f64).sqrt();
    let nodes = gauss(count - 2, |_| 0.0, b).into_iter().map(|own| own.0).chain([-1.0, 1.0]);
    let weight = |node: f64| 2.0 / ((count * (count - 1)) as f64 * legendre_polynomial(count - 1, node).powi(2));
    nodes.sorted_by(f64::total_cmp).map(|node| (node, weight(node))).collect()
}

/// For r^(dimension − 1) exp(−r²/2) dr from 0 up. A short rule has that measure's own polynomials, by Stieltjes' procedure.
pub fn radial(count: usize, dimension: usize) -> Nodes {
    static FINE: LazyLock<Nodes> = LazyLock::new(|| legendre(96, RADIUS));
    let weighted = |&(radius, length): &(f64, f64)| {
        (radius, length * radius.powi(dimension as i32 - 1) * (-radius * radius / 2.0).exp())
    };
    if count > ADAPTED_NODES {
        return legendre(count, RADIUS).iter().map(weighted).collect();
    }
    let (radii, weights): (Vec<_>, Vec<_>) = FINE.iter().map(weighted).unzip();
    let mass: f64 = weights.iter().sum();
    let (mut a, mut b) = (Vec::new(), vec![0.0]);
    let (mut lower, mut own) = (vec![0.0; radii.len()], weights.iter().map(|own| (own / mass).sqrt()).collect_vec());
    for degree in 0..count {
        a.push(radii.iter().zip(&own).map(|(radius, own)| radius * own * own).sum());
        let next = (0..radii.len()).map(|at| (radii[at] - a[degree]) * own[at] - b[degree] * lower[at]).collect_vec();
        b.push(next.iter().map(|next| next * next).sum::<f64>().sqrt());
        (lower, own) = (own, next.iter().map(|next| next / b[degree + 1]).collect());
    }
    gauss(count, |degree| a[degree], |degree| b[degree]).into_iter().map(|(node, own)| (node, mass * own)).collect()
}

/// For a noise that is 1 with this chance.
pub fn bernoulli(chance: f64) -> Nodes {
    vec![(1.0, chance), (0.0, 1.0 - chance)]
}

/// The shares of some corners in each point of their simplex, and its weight, with `count` nodes along each edge.
pub fn simplex(corners: usize, count: usize) -> Vec<(Vec<f64>, f64)> {
    let nodes = legendre(count, 1.0);
    (1..corners).fold(vec![(vec![1.0; corners.min(1)], 1.0)], |face, dimension| {
        let raised = |((shares, weight), &(height, length)): (&(Vec<f64>, f64), &(f64, f64))| {
            let shares = shares.iter().map(|share| share * (1.0 - height)).chain([height]);
            (shares.collect(), weight * length * (1.0 - height).powi(dimension as i32 - 1))
        };
        face.iter().cartesian_product(&nodes).map(raised).collect()
    })
}

/// For each node, its weight in the value at 0 of the polynomial through all, and in each derivative there.
pub fn derivatives_at_zero(nodes: &[f64]) -> Vec<Vec<f64>> {
    let of_node = |&own: &f64| {
        let powers = nodes.iter().filter(|&&other| other != own).fold(vec![1.0], |powers: Vec<f64>, other| {
            let padded = [0.0].into_iter().chain(powers).chain([0.0]);
            padded.tuple_windows().map(|(lower, same)| (lower - other * same) / (own - other)).collect()
        });
        let factorial = |order: usize| (1..=order).map(|factor| factor as f64).product::<f64>();
        powers.iter().enumerate().map(|(order, coefficient)| coefficient * factorial(order)).collect()
    };
    nodes.iter().map(of_node).collect()
}
