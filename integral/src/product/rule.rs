//! Gauss–Legendre panels along an axis, as narrow as its functions and those of the other axes need.

use itertools::Itertools;
use macrodyn_program::eliminate;
use macrodyn_special::VectorLevel;

use super::{
    WIDEST,
    axis::{self, Axis, Member},
    curve::Curves,
    residual,
    term::Term,
};
use crate::{
    panel::panel,
    vectors::{density, padded, weigh},
};

const NODES: usize = 16;
/// The standard deviations that a Gaussian reaches each way.
const BLUR: f64 = 7.5;
/// Narrower panels would have no digits in their places.
const NARROWEST: f64 = 1e-14;
/// A derivative at a δ is a central difference of so many points each way, whose spacing is this part of a panel.
const STENCIL: (usize, f64) = (5, 0.012);

/// No panel that meets this interval may be wider than this.
#[derive(Clone, Copy)]
pub struct Limit {
    ends: [f64; 2],
    width: f64,
}

/// A function at some nodes, with weights that have the density in them. All are padded to whole vectors.
#[derive(Default)]
pub struct Samples {
    pub nodes: Vec<f64>,
    pub weights: Vec<f64>,
    pub values: Vec<f64>,
    /// How many come before those of the δs.
    pub regular: usize,
}

impl Limit {
    /// For a feature at an interval, which a Gaussian of this standard deviation blurs.
    fn blurred([low, high]: [f64; 2], blur: f64) -> Self {
        match high - low {
            width if width > WIDEST * blur => Self { ends: [low, high], width },
            _ => Self { ends: [low - BLUR * blur, high + BLUR * blur], width: WIDEST * blur },
        }
    }
}

impl Samples {
    pub fn masses(&self) -> impl Iterator<Item = f64> {
        self.weights.iter().zip(&self.values).map(|(&weight, value)| if weight == 0.0 { 0.0 } else { weight * value })
    }

    /// A power of the function's size, times the density, at the first and the last node together.
    pub fn at_ends(&self, power: i32) -> f64 {
        [0, self.regular - 1].iter().map(|&end| self.values[end].abs().powi(power) * density(self.nodes[end])).sum()
    }
}

/// The limits that one axis sets along another, with which it has this correlation.
pub fn limits_of(axis: &Axis, correlation: f64) -> impl Iterator<Item = Limit> {
    let blur = residual(correlation) / correlation.abs();
    let features = axis.panels.iter().copied().chain(axis.breaks.iter().map(|own| [own.at; 2]));
    let limit = move |ends: [f64; 2]| {
        let [first, second] = ends.map(|end| end / correlation);
        Limit::blurred([first.min(second), first.max(second)], blur)
    };
    // A wider blur still narrows the Gaussian itself a little.
    let overall = Limit { ends: [f64::NEG_INFINITY, f64::INFINITY], width: WIDEST * blur / blur.hypot(1.0).max(1.0) };
    let is_sharp = blur < 0.7;
    let softly = (!is_sharp && blur.is_finite() && axis.frequency > 0.0).then_some(overall);
    features.filter(move |_| is_sharp).map(limit).chain(softly)
}

/// Those of all other axes along one. The features of several meet at a corner, which is sharp where they are nearly
/// dependent: its width is that of their joint density there, as a function of this axis.
pub fn limits_of_others(term: &Term, axes: &[&Axis], outer: usize) -> Vec<Limit> {
    let others = (0..axes.len()).filter(|&other| other != outer).collect_vec();
    let along = |other: usize| term.correlation(outer, other);
    let mut limits = others.iter().flat_map(|&other| limits_of(axes[other], along(other))).collect_vec();
    let features = |&other: &usize| {
        axes[other].breaks.iter().map(|own| [own.at, 0.0]).chain(axes[other].sharpest.iter().copied()).take(8)
    };
    for group in others.into_iter().powerset().filter(|group| group.len() > 1) {
        for corner in group.iter().map(features).multi_cartesian_product() {
            let row = |(&row, &[_, width]): (&usize, &[f64; 2])| {
                let own = |column: usize| if row == column { (width / WIDEST).powi(2) + 1e-15 } else { 0.0 };
                let entries = group
                    .iter()
                    .map(|&column| term.correlation(row, column) - along(row) * along(column) + own(column));
                entries.chain([along(row)]).collect_vec()
            };
            let solution = eliminate(group.iter().zip(&corner).map(row).collect(), |entry| entry).concat();
            let precision: f64 = solution.iter().zip(&group).map(|(own, &other)| own * along(other)).sum();
            let centre = solution.iter().zip(&corner).map(|(own, feature)| own * feature[0]).sum::<f64>() / precision;
            limits.extend((precision.abs() > 1.0).then(|| Limit::blurred([centre; 2], precision.abs().sqrt().recip())));
        }
    }
    limits
}

/// The weights of a derivative at zero, for the whole numbers up to `half` each way.
fn stencil(order: usize, half: i32) -> impl Iterator<Item = (f64, f64)> {
    (-half..=half).map(f64::from).map(move |node| {
        let others = (-half..=half).map(f64::from).filter(|&other| other != node);
        let mut powers = vec![0.0; order + 1];
        powers[0] = (1..=order).map(|factor| factor as f64).product();
        for other in others {
            for power in (0..=order).rev() {
                powers[power] =
                    (if power == 0 { 0.0 } else { powers[power - 1] } - other * powers[power]) / (node - other);
            }
        }
        (node, powers[order])
    })
}

/// An axis within a reach, to be multiplied by polynomials of a degree and by what sets the `limits`.
pub fn samples(
    level: VectorLevel,
    curves: &mut Curves,
    members: &[Member],
    axis: &Axis,
    (reach, degree): (f64, usize),
    limits: &[Limit],
) -> Samples {
    let (rule, widest) = (panel(NODES), 4.0 * WIDEST / ((degree as f64).sqrt() + 4.0));
    let own = axis.panels.iter().map(|&ends| Limit { ends, width: ends[1] - ends[0] });
    let mut open =
        own.chain(limits.iter().copied()).filter(|own| own.width < widest && own.ends[0] < reach).collect_vec();
    let (mut samples, mut low) = (Samples::default(), -reach);
    for cut in axis.breaks.iter().map(|own| own.at).filter(|at| at.abs() < reach).chain([reach]) {
        while low < cut {
            open.retain(|own| own.ends[1] > low);
            let furthest = |stretch: f64| {
                open.iter().map(|own| own.ends[0].max(low + stretch * own.width)).fold(low + stretch * widest, f64::min)
            };
            // A panel may be a little wider, rather than leave a sliver.
            let high = if furthest(1.1) >= cut {
                cut
            } else {
                furthest(1.0).max(low + NARROWEST * (1.0 + low.abs())).min(cut)
            };
            samples.nodes.extend(rule.nodes.iter().map(|node| low + (high - low) * node));
            samples.weights.extend(rule.rows[0].iter().map(|weight| (high - low) * weight));
            low = high;
        }
    }
    (samples.regular, samples.values) = (samples.nodes.len(), axis::values(curves, members, &samples.nodes));
    for own in axis.breaks.iter().filter(|own| own.at.abs() < reach) {
        let near = limits.iter().map(|limit| limit.width.max(limit.ends[0] - own.at).max(own.at - limit.ends[1]));
        let spacing = STENCIL.1 * near.fold(widest, f64::min);
        for (order, strength) in own.strengths.iter().enumerate().filter(|own| *own.1 != 0.0) {
            for (node, weight) in stencil(order, if order == 0 { 0 } else { (STENCIL.0 + order / 2) as i32 }) {
                samples.nodes.push(own.at + spacing * node);
                samples.weights.push(weight / (-spacing).powi(order as i32));
                samples.values.push(*strength);
            }
        }
    }
    let len = padded(samples.nodes.len());
    for own in [&mut samples.nodes, &mut samples.weights, &mut samples.values] {
        own.resize(len, 0.0);
    }
    weigh(level, &samples.nodes, &mut samples.weights);
    samples
}
