//! Φ₂(h, k; ρ) − Φ(h) Φ(k), which averages of two erf units with biases come to.
//!
//! It is the integral of the bivariate density over the correlation (Z. Drezner and G. O. Wesolowsky, J. Stat. Comput.
//! Simul. 35, 101 (1990)). With that correlation as (1 − v²) / (1 + v²), the integrand needs no sine, and is singular only at
//! v = 0. So panels that shrink towards there take it to full accuracy for every ρ.

use std::f64::consts::PI;

use crate::legendre::gauss_legendre;

/// The nodes of a panel, for |ρ| up to each bound.
pub const NODES: [(f64, usize); 4] = [(0.1, 5), (0.3, 7), (0.55, 10), (f64::INFINITY, 16)];
/// The ratio of a panel's ends.
pub const PANEL: f64 = 3.0;
/// The integrand is below rounding where v is this many times smaller than |h − k|.
pub const NEGLIGIBLE: f64 = 18.0;
/// No panel is cut off below this v.
pub const LEAST: f64 = 1e-16;

pub(crate) fn tetrachoric(h: f64, k: f64, correlation: f64) -> f64 {
    if h.is_nan() || k.is_nan() || correlation.is_nan() || correlation.abs() > 1.0 {
        return f64::NAN;
    } else if h.is_infinite() || k.is_infinite() {
        return 0.0;
    }
    let (size, k) = (correlation.abs().min(1.0), k * correlation.signum());
    let (gap, sum) = ((h - k).powi(2) / 8.0, (h + k).powi(2) / 8.0);
    let rule = gauss_legendre(NODES.iter().find(|own| size <= own.0).map_or(0, |own| own.1));
    let end = ((1.0 - size) / (1.0 + size)).sqrt();
    // The length is 1 − end, without the cancellation.
    let (mut top, mut left, mut total) = (1.0, 2.0 * size / ((1.0 + size) * (1.0 + end)), 0.0);
    while left > 0.0 && top > LEAST.max((h - k).abs() / NEGLIGIBLE) {
        let length = if gap == 0.0 && top < 1.0 { left } else { left.min(top - top / PANEL) };
        let integrand = |v: f64| (-(1.0 + v * v) * (gap / (v * v) + sum)).exp() / (1.0 + v * v);
        total += length * rule.iter().map(|(node, weight)| weight * integrand(top - length * node)).sum::<f64>();
        (top, left) = (top - length, left - length);
    }
    (total / PI).copysign(correlation)
}
