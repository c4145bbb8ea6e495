//! Rules for a Gaussian in a few dimensions, and an integrand with kinks, jumps and δs on planes through the origin.
//!
//! The planes cut the space into cones, in each of which the integrand is smooth. A δ takes the integral over the slice at
//! a distance t from its plane, and its derivatives those by t. Each is the mean of the two sides, as t goes to 0.

use std::{
    collections::HashMap,
    f64::consts::{PI, TAU},
};

use itertools::Itertools;
use macrodyn_solver::nalgebra::{DMatrix, DVector};

use super::rules::{self, Nodes, QuadratureRule};

pub type Vector = DVector<f64>;

/// The most cones.
const CONES: usize = 2000;
/// An edge that is wider than this cosine is halved, since the rules converge slowly on it.
const WIDEST: f64 = -0.2;
/// A unit vector that is nearer than this to a plane lies in it.
const FLAT: f64 = 1e-10;
/// The distance of the one slice for a δ. For its derivatives there are more, over a part of the cones' height.
const BESIDE: f64 = 1e-12;
const SLICES: usize = 10;
const REACH: f64 = 0.25;
/// The nodes across a slice where it is as thin as t.
const THIN_NODES: usize = 3;
/// The most nodes for the value of a step in the plane of a δ.
const STEP_NODES: usize = 12;
/// A δ is this much larger in a slice and the weights this much smaller, so that terms with no δ add nothing.
const SPIKE: f64 = 1e40;

/// One component of a step or a δ, whose value the integrand is given.
pub struct Unit {
    /// Which derivative of the step it is.
    pub order: usize,
    /// The gradient of its argument.
    pub normal: Vector,
}

/// One side of the plane of a δ.
struct Side {
    /// The plane's, which is the same for both sides.
    normal: Vector,
    sign: f64,
    /// The distance of each slice, and its weight in each derivative at 0.
    slices: Vec<(f64, Vec<f64>)>,
}

/// A cone, or its slices beside a plane.
struct Piece {
    /// The edges that are followed all the way out.
    long: Vec<Vector>,
    /// The others, each as far as the distance 1 from the plane.
    rising: Vec<Vector>,
    side: Option<usize>,
}

pub struct Cones {
    pieces: Vec<Piece>,
    sides: Vec<Side>,
    units: Vec<Unit>,
    /// The values of a step under a δ, with their weights.
    steps: Nodes,
}

fn is_parallel(left: &Vector, right: &Vector) -> bool {
    let (left, right) = (left.normalize(), right.normalize());
    (&left - &right).norm().min((left + right).norm()) < FLAT
}

fn directions<'v>(normals: impl Iterator<Item = &'v Vector>) -> Vec<Vector> {
    normals.filter(|normal| normal.norm() > 0.0).fold(Vec::new(), |mut found, normal| {
        if !found.iter().any(|known| is_parallel(known, normal)) {
            found.push(normal.normalize());
        }
        found
    })
}

/// The cones between as many of the planes as are well independent.
fn orthants(dimension: usize, normals: &[Vector]) -> Vec<Vec<Vector>> {
    let axes = (0..dimension).map(|axis| Vector::from_fn(dimension, |own, _| f64::from(own == axis))).collect_vec();
    let (mut chosen, mut orthonormal) = (Vec::new(), Vec::<Vector>::new());
    while chosen.len() < dimension {
        let rest = |own: &Vector| orthonormal.iter().fold(own.clone(), |rest, known| &rest - known * known.dot(&rest));
        let best = |all: &[Vector]| all.iter().max_by(|a, b| rest(a).norm().total_cmp(&rest(b).norm())).cloned();
        let normal = best(normals).filter(|own| rest(own).norm() > 0.1);
        let normal = normal.unwrap_or_else(|| rest(&best(&axes).expect("there is an axis")).normalize());
        let new = rest(&normal).normalize();
        orthonormal.push(new);
        chosen.push(normal.transpose());
    }
    let edges = DMatrix::from_rows(&chosen).try_inverse().expect("the normals are independent");
    let both_ways = edges.column_iter().map(|edge| [edge.normalize(), -edge.normalize()]);
    both_ways.multi_cartesian_product().collect()
}

/// Two edges of a cone and a new one between them, if a plane passes through it or it is too wide.
fn cut(cone: &[Vector], normals: &[Vector]) -> Option<([usize; 2], Vector)> {
    let cosine = |&(first, second): &(usize, usize)| cone[first].dot(&cone[second]);
    let pairs = (0..cone.len()).tuple_combinations().sorted_by(|a, b| cosine(a).total_cmp(&cosine(b))).collect_vec();
    let crossing = normals.iter().cartesian_product(&pairs).find_map(|(normal, &(first, second))| {
        let [own, other] = [first, second].map(|edge| normal.dot(&cone[edge]));
        let is_crossed = own * other < 0.0 && own.abs().min(other.abs()) > FLAT;
        is_crossed.then(|| ([first, second], &cone[first] * other.abs() + &cone[second] * own.abs()))
    });
    let widest = pairs.first().filter(|pair| cosine(pair) < WIDEST);
    crossing.or_else(|| widest.map(|&(first, second)| ([first, second], &cone[first] + &cone[second])))
}

impl Cones {
    /// `None` if there would be too many. The integrand has this `degree` in the units.
    pub fn new(dimension: usize, kinks: &[Vector], units: Vec<Unit>, degree: usize) -> Option<Self> {
        let normals = directions(kinks.iter().chain(units.iter().map(|unit| &unit.normal)));
        let (mut pending, mut cones) = (orthants(dimension, &normals), Vec::new());
        while let Some(cone) = pending.pop() {
            match cut(&cone, &normals) {
                Some((ends, between)) => pending.extend(ends.map(|end| {
                    let mut half = cone.clone();
                    half[end] = between.normalize();
                    half
                })),
                None => cones.push(cone),
            }
            if cones.len() + pending.len() > CONES {
                return None;
            }
        }
        let whole = |cone: &Vec<Vector>| Piece { long: cone.clone(), rising: Vec::new(), side: None };
        // A δ is the derivative of a step, which takes all values from 0 to 1 under it.
        let steps = rules::legendre(degree.div_ceil(2).clamp(1, STEP_NODES), 1.0);
        let mut own = Self { pieces: cones.iter().map(whole).collect(), sides: Vec::new(), units, steps };
        let planes = directions(own.units.iter().filter(|unit| unit.order > 0).map(|unit| &unit.normal));
        for (normal, sign) in planes.into_iter().cartesian_product([1.0, -1.0]) {
            own.add_side(&cones, normal, sign);
        }
        Some(own)
    }

    fn add_side(&mut self, cones: &[Vec<Vector>], normal: Vector, sign: f64) {
        let in_plane = self.units.iter().filter(|unit| is_parallel(&unit.normal, &normal));
        let derivatives = in_plane.map(|unit| unit.order.saturating_sub(1)).max().unwrap_or(0);
        let height = |edge: &Vector| sign * normal.dot(edge);
        let mut lowest: f64 = 1.0;
        for cone in cones {
            let (long, rising): (Vec<_>, Vec<_>) = cone.iter().cloned().partition(|edge| height(edge).abs() <= FLAT);
            // With n rising edges, a slice shrinks as tⁿ⁻¹.
            if rising.len() <= derivatives + 1 && rising.iter().all(|edge| height(edge) > 0.0) {
                lowest = rising.iter().map(height).fold(lowest, f64::min);
                let rising = rising.iter().map(|edge| edge / height(edge)).collect();
                self.pieces.push(Piece { long, rising, side: Some(self.sides.len()) });
            }
        }
        let chebyshev = |node: usize| REACH * lowest * (1.0 - (PI * (node as f64 + 0.5) / SLICES as f64).cos()) / 2.0;
        let distances = if derivatives == 0 { vec![BESIDE] } else { (0..SLICES).map(chebyshev).collect() };
        let mut weights = rules::derivatives_at_zero(&distances);
        weights.iter_mut().for_each(|weights| weights.resize(derivatives + 1, f64::INFINITY));
        self.sides.push(Side { normal, sign, slices: distances.into_iter().zip(weights).collect() });
    }

    /// By how much the differences between slices magnify rounding.
    pub fn magnification(&self) -> f64 {
        let of_side = |side: &Side| side.slices.iter().flat_map(|own| own.1.last()).map(|own| own.abs()).sum::<f64>();
        self.sides.iter().map(of_side).fold(1.0, f64::max)
    }

    /// The points of [`Self::rule`].
    pub fn points(&self, angular: usize, radial: usize) -> f64 {
        let of_piece = |piece: &Piece| {
            let along = piece.long.len().checked_sub(1).map_or(1, |angles| angular.pow(angles as u32) * radial);
            let across = piece.side.map_or(1, |side| self.sides[side].slices.len() * self.steps.len());
            along * across * THIN_NODES.pow(piece.rising.len().saturating_sub(1) as u32)
        };
        self.pieces.iter().map(of_piece).sum::<usize>() as f64
    }

    /// Each point is followed by the values of the units there.
    pub fn rule(&self, angular: usize, radial: usize) -> QuadratureRule {
        let dimension = self.pieces[0].long.len();
        let by_edges = |edges: usize| {
            let radii = if edges == 0 { vec![(0.0, 1.0)] } else { rules::radial(radial, edges) };
            (rules::simplex(edges, angular), radii)
        };
        let by_edges = self.pieces.iter().map(|piece| piece.long.len()).unique().map(|edges| (edges, by_edges(edges)));
        let by_edges: HashMap<_, _> = by_edges.collect();
        let mut rule = QuadratureRule::default();
        let (mut direction, mut point) = (Vector::zeros(dimension), Vector::zeros(dimension));
        for piece in &self.pieces {
            let volume = DMatrix::from_columns(&[&piece.long[..], &piece.rising].concat()).determinant().abs();
            let (angles, radii) = &by_edges[&piece.long.len()];
            for ((shift, given, across), (shares, angle)) in self.shifts(piece).iter().cartesian_product(angles) {
                direction.fill(0.0);
                piece.long.iter().zip(shares).for_each(|(edge, &share)| direction.axpy(share, edge, 1.0));
                let length = if piece.long.is_empty() { 1.0 } else { direction.norm() };
                let weight = volume * across * angle / length.powi(piece.long.len() as i32);
                for &(radius, along) in radii {
                    point.copy_from(shift);
                    point.axpy(radius / length, &direction, 1.0);
                    let excess = shift.dot(&point) - shift.norm_squared() / 2.0;
                    rule.weights.push(weight * along * (-excess).exp() / TAU.sqrt().powi(dimension as i32));
                    let plain = |unit: &Unit| f64::from(unit.order == 0 && unit.normal.dot(&point) > 0.0);
                    let units = self.units.iter().zip(given).map(|(unit, given)| given.unwrap_or_else(|| plain(unit)));
                    rule.coordinates.extend(point.iter().copied().chain(units));
                }
            }
        }
        rule
    }

    /// Each place that a piece's long edges start from, the values of the units that lie in its plane, and a weight.
    fn shifts(&self, piece: &Piece) -> Vec<(Vector, Vec<Option<f64>>, f64)> {
        let origin = Vector::zeros(piece.long.len() + piece.rising.len());
        let Some(side) = piece.side.map(|side| &self.sides[side]) else {
            return vec![(origin, vec![None; self.units.len()], 1.0)];
        };
        let thin = rules::simplex(piece.rising.len(), THIN_NODES);
        let mut shifts = Vec::new();
        for ((distance, weights), &(step, share), (shares, area)) in
            itertools::iproduct!(&side.slices, &self.steps, &thin)
        {
            let value = |unit: &Unit| match (unit.order.checked_sub(1), unit.normal.dot(&side.normal)) {
                (None, rate) => {
                    if rate > 0.0 {
                        step
                    } else {
                        1.0 - step
                    }
                }
                (Some(order), rate) => SPIKE * weights[order] * (-side.sign / rate).powi(order as i32) / rate.abs(),
            };
            let given = self.units.iter().map(|unit| is_parallel(&unit.normal, &side.normal).then(|| value(unit)));
            let shift = piece.rising.iter().zip(shares).fold(origin.clone(), |sum, (edge, &share)| sum + edge * share);
            let weight = share * area * distance.powi(piece.rising.len() as i32 - 1) / (2.0 * SPIKE);
            shifts.push((shift * *distance, given.collect(), weight));
        }
        shifts
    }
}
