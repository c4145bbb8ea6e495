//! The chance that up to four Gaussian fields are all positive.

use std::f64::consts::{FRAC_PI_2, TAU};

use super::{
    gaussian::Gaussian,
    real::{Real, Value},
};
use crate::legendre::gauss_legendre;

const NODES: usize = 16;
/// The longest panel. The integrand's singularities are about π/2 from the axis, so the rule's error is below 1e-15.
const PANEL: f64 = 2.0;

impl<T: Real> Gaussian<T> {
    /// The angle between two fields, which keeps its digits where the cosine is near 1.
    fn angle(&self, first: usize, second: usize) -> T::Value {
        let c = &self.covariance;
        let area = (c[first][first] * c[second][second] - c[first][second] * c[first][second]).value();
        T::Value::angle(c[first][second].value(), if area.plain() > 0.0 { area.root() } else { 0.0.into() })
    }

    /// That of four fields has only the digits of a float.
    pub fn orthant(&self) -> T::Value {
        let (half, turn) = (T::Value::from(0.5), T::Value::TAU);
        let vanished = (0..self.count).filter(|&field| self.has_vanished(field)).count();
        match self.count {
            0 => 1.0.into(),
            1 => half,
            2 if vanished == 1 => 0.25.into(),
            // Both are made of the noises of four fields, and the largest decides unless it is one of their own.
            2 if vanished == 2 => {
                let agreement = |held: usize| (self.regression[0][held] * self.regression[1][held]).signum();
                (0.25 + (agreement(0) + agreement(1)) / 16.0).into()
            }
            2 => half - self.angle(0, 1) / turn,
            3 => half - (self.angle(0, 1) + self.angle(0, 2) + self.angle(1, 2)) / (turn + turn),
            _ => {
                // Plackett's path needs an inverse, and the chance moves only by as much as the variances do.
                let mut definite = *self;
                (0..4).for_each(|own| definite.covariance[own][own] = self.covariance[own][own] + T::from(T::VANISHED));
                definite.plackett().into()
            }
        }
    }

    /// Scales the covariances of one field with the others by cos φ. At φ = π/2 it is independent, and the derivative by c_ab
    /// is ⟨δ_a δ_b θ θ⟩ (R. L. Plackett, Biometrika 41, 351 (1954)). Every minor is linear in cos² φ.
    fn plackett(&self) -> f64 {
        let others = |field: usize| [1, 2, 3].map(|step| (field + step) % 4);
        // The field that the others explain least has the smoothest integrand.
        let minors = [0, 1, 2, 3].map(|field| (self.selected(&others(field)).determinant(), field));
        let (minor, own) = minors.into_iter().min_by(|left, right| left.0.total_cmp(&right.0)).unwrap_or_default();
        let (whole, rest) = (self.determinant(), others(own));

        // For each partner: their covariance; and at φ = 0 and π/2, their minor and the cofactor of the other two.
        let partners = [0, 1, 2].map(|turn| {
            let ordered = self.selected(&[rest[turn], own, rest[(turn + 1) % 3], rest[(turn + 2) % 3]]);
            let (first, c) = (ordered.covariance[0][0].plain(), ordered.given(0).covariance);
            let variance = ordered.covariance[1][1].plain();
            let pair = [c[0][0].plain(), variance].map(|own| first * own);
            let cofactor =
                [(c[1][2] * c[0][0] - c[0][1] * c[0][2]).plain(), c[1][2].plain() * variance].map(|own| first * own);
            (ordered.covariance[0][1].plain(), pair, cofactor)
        });
        let determinant = [whole, minor * self.covariance[own][own].plain()];
        let integrand = |angle: f64| {
            let (sin, cos) = angle.sin_cos();
            let between = |[near, far]: [f64; 2]| cos * cos * near + sin * sin * far;
            let of_partner = |(covariance, pair, cofactor): (f64, _, _)| {
                covariance / between(pair).sqrt()
                    * (between(determinant) * between(pair)).sqrt().atan2(-between(cofactor))
            };
            sin * partners.map(of_partner).iter().sum::<f64>()
        };
        // The integrand changes over angles as small as this, so φ = width sinh u.
        let width = (determinant[0] / determinant[1]).sqrt().max(1e-12);
        let end = (FRAC_PI_2 / width).asinh();
        let panels = (end / PANEL).ceil();
        let nodes = (0..panels as usize).flat_map(|panel| {
            gauss_legendre(NODES).iter().map(move |&(node, weight)| ((panel as f64 + node) * end / panels, weight))
        });
        let integral = nodes.map(|(u, weight)| weight * width * u.cosh() * integrand(width * u.sinh())).sum::<f64>();
        self.selected(&rest).orthant().plain() / 2.0 + integral * end / panels / (TAU * TAU)
    }
}
