//! Rules that integrate over the input and the noises.

use std::f64::consts::{FRAC_PI_2, PI, TAU};

use itertools::Itertools;
use macrodyn_solver::nalgebra::DMatrix;

/// The radius past which a Gaussian in the plane has no weight, and the nodes up to there.
const RADIUS: f64 = 11.0;
const RADIAL_NODES: usize = 56;
/// The nodes of a sector, and the further ones for each radian of it.
const SECTOR_NODES: f64 = 8.0;
const NODES_PER_RADIAN: f64 = 14.0;
/// A standard Gaussian draw this far out decides a Bernoulli noise, whatever its chance.
const CERTAIN: f64 = 40.0;

/// Points along one or two axes, each with its weight.
pub type Rule = Vec<(Vec<f64>, f64)>;

/// The rule of the orthonormal polynomials with x p_n = b(n+1) p_{n+1} + b(n) p_{n−1}: the eigenvalues of their
/// Jacobi matrix, and Christoffel's numbers.
fn gauss(count: usize, b: impl Fn(f64) -> f64) -> Vec<(f64, f64)> {
    let entry = |row: usize, column: usize| if row.abs_diff(column) == 1 { b(row.max(column) as f64) } else { 0.0 };
    let weight = |node: f64| {
        let next = |&(degree, lower, own): &(f64, f64, f64)| {
            Some((degree + 1.0, own, (node * own - b(degree) * lower) / b(degree + 1.0)))
        };
        1.0 / std::iter::successors(Some((0.0, 0.0, 1.0)), next).take(count).map(|(.., own)| own * own).sum::<f64>()
    };
    DMatrix::from_fn(count, count, entry).symmetric_eigenvalues().iter().map(|&node| (node, weight(node))).collect()
}

/// For a standard Gaussian.
pub fn hermite(count: usize) -> Rule {
    gauss(count, f64::sqrt).into_iter().map(|(node, weight)| (vec![node], weight)).collect()
}

fn legendre(count: usize, low: f64, high: f64) -> impl Iterator<Item = (f64, f64)> + Clone {
    let nodes = gauss(count, |degree| degree / (4.0 * degree * degree - 1.0).abs().sqrt());
    nodes.into_iter().map(move |(node, weight)| (low + (high - low) * (1.0 + node) / 2.0, (high - low) * weight))
}

/// For the draw of a noise that is 1 with this chance.
pub fn bernoulli(chance: f64) -> Rule {
    vec![(vec![-CERTAIN], chance), (vec![CERTAIN], 1.0 - chance)]
}

/// For a Gaussian in the plane and an integrand with a kink where it is orthogonal to any of `normals`.
/// The first rule has one point in each smooth sector.
pub fn polar(normals: &[[f64; 2]]) -> [Rule; 2] {
    let lines = normals.iter().map(|[x, y]| (y.atan2(*x) + FRAC_PI_2).rem_euclid(PI)).chain([0.0]);
    let rays = lines.flat_map(|angle| [angle, angle + PI]).chain([TAU]).sorted_by(f64::total_cmp);
    let sectors = rays.dedup_by(|left, right| right - left < 1e-13).tuple_windows().collect_vec();
    let point = |radius: f64, angle: f64| vec![radius * angle.cos(), radius * angle.sin()];
    let coarse = sectors.iter().map(|&(low, high): &(f64, f64)| (point(1.0, low.midpoint(high)), (high - low) / TAU));
    let angles = sectors
        .iter()
        .flat_map(|&(low, high)| legendre((SECTOR_NODES + NODES_PER_RADIAN * (high - low)) as usize, low, high));
    let fine = angles.cartesian_product(legendre(RADIAL_NODES, 0.0, RADIUS)).map(|((angle, arc), (radius, length))| {
        (point(radius, angle), arc * length * radius * (-radius * radius / 2.0).exp() / TAU)
    });
    [coarse.collect(), fine.collect()]
}
