//! What a function of one field is like: where it breaks, and on what panels a polynomial resolves it.

use itertools::Itertools;
use macrodyn_special::VectorLevel;

use super::{pieces::Piece, univariate::Univariate};
use crate::{panel::panel, scan::Scan};

const NODES: usize = 16;
/// A panel resolves a function if its last coefficient is this part of its size there, or the second of its usual size.
const RESOLVED: (f64, f64) = (1e-8, 1e-14);
/// A panel that is too narrow to halve holds a pole if it leaves this part of the usual size unresolved.
const POLE: f64 = 1e-5;
const PANELS: usize = 3000;
/// The usual size of a function is that within this of zero.
const CENTRE: f64 = 4.0;
/// A smaller difference across a break, as a part of the values there, is rounding.
const CONTINUOUS: f64 = 1e-11;

/// A point at which a function changes its branch.
pub struct Break {
    pub at: f64,
    /// A point just below it and one just above.
    pub sides: [f64; 2],
    /// The jump of each derivative that is of lower order than the curve.
    pub jumps: Vec<f64>,
}

#[derive(Default)]
pub struct Profile {
    pub breaks: Vec<Break>,
    /// In rising order.
    pub panels: Vec<[f64; 2]>,
    /// The frequency past which its spectrum is below rounding, were it not for its breaks.
    pub frequency: f64,
    /// The panels in which it is not finite.
    pub undefined: Vec<[f64; 2]>,
    pub poles: Vec<f64>,
    /// Its closed form between the breaks, if it has one.
    pub pieces: Option<Vec<Piece>>,
}

impl Profile {
    /// For a derivative of a function, from −`span` to `span`.
    pub fn new(level: VectorLevel, function: &mut Univariate, order: usize, parameters: &[f64], span: f64) -> Self {
        let powers = |ratio: f64, first: f64| {
            std::iter::successors(Some(first), move |own| Some(own * ratio).filter(|&own| own <= span))
        };
        let both_ways = |sizes: Vec<f64>| sizes.into_iter().flat_map(|size| [-size, size]).chain([0.0]);
        let mut scan = Scan::default();
        let points = both_ways(powers(2_f64.powf(0.125), 0.062_4).chain([span]).collect());
        scan.run(&function.watches, points, 1e-15, |points, values| {
            function.watch_code.tabulate(level, points, parameters, values)
        });
        let mut profile = Self::default();
        for crossing in &scan.crossings {
            // A side may be the zero itself, where the branches tie.
            let margin = 1e-15 * (1.0 + crossing.at.abs());
            let sides = [crossing.sides[0] - margin, crossing.sides[1] + margin];
            match profile.breaks.last_mut() {
                Some(last) if last.sides[1] >= sides[0] => last.sides[1] = sides[1],
                _ => profile.breaks.push(Break { at: crossing.at, sides, jumps: Vec::new() }),
            }
        }
        for (own, lower) in (0..profile.breaks.len()).cartesian_product(0..order) {
            let (Break { at, sides, jumps }, mut values) = (&mut profile.breaks[own], [0.0; 2]);
            function.derivative(lower).1.tabulate(level, sides, parameters, &mut values);
            let is_continuous =
                (values[1] - values[0]).abs() <= CONTINUOUS * (1.0 + at.abs()) * (1.0 + values[0].abs());
            jumps.push(if is_continuous { 0.0 } else { values[1] - values[0] });
        }
        let edges =
            both_ways(powers(2.0, 1.0).collect()).chain(scan.knots).chain(profile.breaks.iter().map(|own| own.at));
        let edges = edges.sorted_by(f64::total_cmp).dedup().collect_vec();
        let (root, code) = function.derivative(order);
        let root = *root;
        profile.resolve(&edges, |points, values| code.tabulate(level, points, parameters, values));
        let ends = [-span].into_iter().chain(profile.breaks.iter().map(|own| own.at)).chain([span]);
        let piece =
            |(low, high): (f64, f64)| Piece::of(&function.expressions, root, parameters, 0.6 * low + 0.4 * high);
        profile.pieces = ends.tuple_windows().map(piece).collect();
        profile
    }

    /// Halves the panels between some edges until they resolve the function.
    fn resolve(&mut self, edges: &[f64], mut tabulate: impl FnMut(&[f64], &mut [f64])) {
        let (rule, mut usual) = (panel(NODES), 0.0_f64);
        let mut pending = edges.array_windows().copied().collect_vec();
        while !pending.is_empty() {
            let points = pending
                .iter()
                .flat_map(|&[low, high]| rule.nodes.iter().map(move |node| low + (high - low) * node))
                .collect_vec();
            let mut values = vec![0.0; points.len()];
            tabulate(&points, &mut values);
            let sizes = values
                .chunks(NODES)
                .map(|own| own.iter().map(|value| value.abs()).sum::<f64>() / NODES as f64)
                .collect_vec();
            if usual == 0.0 {
                let within = |reach: f64| {
                    let near = pending
                        .iter()
                        .zip(&sizes)
                        .filter(|(ends, size)| ends[0] < reach && ends[1] > -reach && size.is_finite());
                    near.map(|([low, high], size)| size * (high - low).min(1.0)).fold(0.0, f64::max)
                };
                usual = Some(within(CENTRE)).filter(|&own| own > 0.0).unwrap_or_else(|| within(f64::INFINITY));
            }
            let is_last = self.panels.len() + 2 * pending.len() > PANELS;
            for (([low, high], values), size) in
                std::mem::take(&mut pending).into_iter().zip(values.chunks(NODES)).zip(sizes)
            {
                let ([_, tail, _], width) = (rule.analyse(values), high - low);
                let is_narrowest = is_last || width <= 1e-13 * low.abs().max(1e-12);
                let is_done = match size.is_finite() {
                    true => tail <= RESOLVED.0 * size || tail * width.min(1.0) <= RESOLVED.1 * usual,
                    false => values.iter().all(|own| !own.is_finite()) || width < 1e-2 * low.abs(),
                };
                if !is_done && !is_narrowest {
                    pending.extend([[low, low + width / 2.0], [low + width / 2.0, high]]);
                    continue;
                }
                self.panels.push([low, high]);
                if !size.is_finite() {
                    self.undefined.push([low, high]);
                } else if !is_done && !is_last && tail * width > POLE * usual {
                    self.poles.push(low);
                } else if tail > 1e-14 * size {
                    // The coefficients fall as they would with a pole so far from the axis.
                    let ratio = (tail / size).powf(1.0 / (NODES - 1) as f64).min(0.9);
                    let digits = (size / usual).min(1.0) / RESOLVED.1;
                    self.frequency = self.frequency.max(digits.ln() / (width / 4.0 * (1.0 / ratio - ratio)));
                }
            }
        }
        self.panels.sort_by(|left, right| left[0].total_cmp(&right[0]));
    }
}
