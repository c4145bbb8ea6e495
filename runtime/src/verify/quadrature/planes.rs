//! Where nested integrals break, if their integrand breaks on planes.
//!
//! The innermost breaks on each plane. The integral over some coordinates breaks where planes meet whose normals are
//! dependent in those coordinates, which eliminating them finds.

use itertools::Itertools;

use super::obstacle::Obstacle;

/// A coefficient of a unit normal that is smaller than this is rounding.
const FLAT: f64 = 1e-11;
/// The most planes along one coordinate.
const PLANES: usize = 300;

/// The zeros of `constant + slopes · point`.
#[derive(Clone)]
pub struct Plane {
    pub constant: f64,
    pub slopes: Vec<f64>,
}

impl Plane {
    /// The same with a unit normal whose last coefficient is positive, and with no zeros after that.
    pub fn normalised(&self) -> Option<Self> {
        let length = self.slopes.iter().map(|own| own * own).sum::<f64>().sqrt();
        let last = self.slopes.iter().rposition(|own| own.abs() > FLAT * length)?;
        let scale = length.copysign(self.slopes[last]);
        let slopes = self.slopes[..=last].iter().map(|own| own / scale).collect();
        Some(Self { constant: self.constant / scale, slopes }).filter(|own| own.constant.is_finite())
    }

    /// Of two that are normalised.
    pub fn coincides(&self, other: &Self) -> bool {
        let pairs = self.slopes.iter().zip(&other.slopes).chain([(&self.constant, &other.constant)]);
        self.slopes.len() == other.slopes.len() && { pairs }.all(|(own, other)| (own - other).abs() < FLAT)
    }

    /// The last coordinate of one that is normalised, from those before it.
    pub fn crossing(&self, point: &[f64]) -> f64 {
        let (last, before) = self.slopes.split_last().expect("it has a normal");
        -before.iter().zip(point).fold(self.constant, |sum, (slope, at)| sum + slope * at) / last
    }

    /// Where two meet that end at the same coordinate, as a plane in those before it.
    fn meeting(&self, other: &Self) -> Option<Self> {
        let last = self.slopes.len() - 1;
        let combined = |own: f64, theirs: f64| own * other.slopes[last] - theirs * self.slopes[last];
        let slopes = (0..last).map(|at| combined(self.slopes[at], other.slopes[at])).collect_vec();
        let are_parallel = slopes.iter().all(|own| own.abs() < FLAT);
        Self { constant: combined(self.constant, other.constant), slopes }.normalised().filter(|_| !are_parallel)
    }
}

/// For each of so many coordinates, the normalised planes at which the integral along it breaks.
pub fn breaks(planes: impl Iterator<Item = Plane>, coordinates: usize) -> Result<Vec<Vec<Plane>>, Obstacle> {
    // Each has the numbers of the planes that meet in it.
    let mut found = vec![Vec::<(Plane, Vec<usize>)>::new(); coordinates];
    let add = |found: &mut [Vec<(Plane, Vec<usize>)>], plane: Plane, sources: Vec<usize>| {
        let known = &mut found[plane.slopes.len() - 1];
        if !known.iter().any(|own| own.0.coincides(&plane)) {
            known.push((plane, sources));
        }
        if known.len() > PLANES { Err(Obstacle::Kinks) } else { Ok(()) }
    };
    for (number, plane) in planes.filter_map(|own| own.normalised()).enumerate() {
        add(&mut found, plane, vec![number])?;
    }
    for coordinate in (1..coordinates).rev() {
        let (outer, own) = found.split_at_mut(coordinate);
        for (first, second) in own[0].iter().tuple_combinations() {
            let sources = first.1.iter().merge(&second.1).dedup().copied().collect_vec();
            // A least dependent set in n coordinates has n + 1 normals at most.
            if let Some(plane) = first.0.meeting(&second.0).filter(|_| sources.len() <= coordinates - coordinate + 1) {
                add(outer, plane, sources)?;
            }
        }
    }
    Ok(found.into_iter().map(|own| own.into_iter().map(|own| own.0).collect()).collect())
}
