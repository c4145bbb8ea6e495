//! The part of a branch between two of its points, and the bifurcations on it.
//!
//! They are found by counting unstable eigenvalues. A determinant would miss the even number that a symmetry makes
//! cross together.

use nalgebra::DVector;

use super::{
    corrector::{Corrector, Node},
    result::BifurcationKind,
};
use crate::fixed_point::newton::NoRoot;

/// Along the branch: how closely a root is bracketed, and how far apart two must lie to count as two.
const RESOLUTION: f64 = 1e-14;
const APART: f64 = 2e-5;
/// The spacings of the points that a branch point is interpolated from, and how far that may move it.
const SPACINGS: [f64; 4] = [3e-4, 6e-5, 1.2e-5, 2.4e-6];
const MENDED: f64 = 1e-5;
const TRIALS: usize = 100;
/// A branch with a smaller slope in the parameter may seem to turn by rounding.
const UPRIGHT: f64 = 1e-9;

/// A node, after how far along the chord it lies: from 0 to 1.
pub type Placed = (f64, Node);

pub struct Segment {
    origin: DVector<f64>,
    chord: DVector<f64>,
    /// At each end, the derivative of the place by that fraction, less the chord.
    bends: [DVector<f64>; 2],
    length: f64,
}

impl Segment {
    pub fn new(corrector: &Corrector, first: &Node, last: &Node) -> Self {
        let chord = &last.place - &first.place;
        let length = corrector.length(&chord);
        let bends = [first, last].map(|own| {
            let bend = &own.tangent * (length * length / corrector.dot(&own.tangent, &chord)) - &chord;
            // At a corner a tangent says nothing of the way.
            if corrector.length(&bend) < length { bend } else { &chord * 0.0 }
        });
        Self { origin: first.place.clone(), chord, bends, length }
    }

    /// Hermite's cubic.
    fn curve(&self, at: f64) -> DVector<f64> {
        &self.origin + &self.chord * at + (&self.bends[0] * (1.0 - at) - &self.bends[1] * at) * (at * (1.0 - at))
    }

    /// The node between two others. Their errors mend the cubic, so the guess grows exact as they close in.
    pub fn node(&self, corrector: &mut Corrector, [low, high]: [&Placed; 2], at: f64) -> Result<Placed, NoRoot> {
        let [below, above] = [low, high].map(|own| &own.1.place - self.curve(own.0));
        let guess = self.curve(at) + below.lerp(&above, (at - low.0) / (high.0 - low.0));
        Ok((at, corrector.correct(&guess, &self.chord, false)?))
    }

    /// Narrows two nodes, at just one of which a function is positive, by the Illinois method.
    pub fn narrow(
        &self,
        corrector: &mut Corrector,
        mut ends: [Placed; 2],
        function: impl Fn(&Corrector, &Node) -> f64,
    ) -> Result<[Placed; 2], NoRoot> {
        let (mut values, least) = (ends.each_ref().map(|own| function(corrector, &own.1)), RESOLUTION / self.length);
        let (mut last_moved, mut widths) = (None, [f64::INFINITY; 3]);
        for _ in 0..TRIALS {
            let width = ends[1].0 - ends[0].0;
            if width <= 2.0 * least {
                break;
            }
            let part = if width > 0.5 * widths[0] { 0.5 } else { values[0] / (values[0] - values[1]) };
            let (at, middle) = (ends[0].0 + (part * width).clamp(least, width - least), ends[0].0 + 0.5 * width);
            widths = [widths[1], widths[2], width];
            // On the root itself the equations may be too singular to solve.
            let mut trials =
                [at, at + 1e-3 * (middle - at), middle].into_iter().map(|at| self.node(corrector, ends.each_ref(), at));
            let Some(found) = trials.find(|own| !matches!(own, Err(NoRoot::Failed(_)))).transpose()? else { break };
            let value = function(corrector, &found.1);
            let moved = usize::from((value > 0.0) != (values[0] > 0.0));
            if last_moved.replace(moved) == Some(moved) {
                values[1 - moved] /= 2.0;
            }
            (ends[moved], values[moved]) = (found, value);
        }
        Ok(ends)
    }

    /// The place of a branch point, from six nodes that lie well clear of it. Rounding moves a node towards the other
    /// branch by its size over its distance, so a bracket alone may keep only half the digits.
    fn interpolated(&self, corrector: &mut Corrector, root: &Placed, sides: [&Node; 2]) -> Option<DVector<f64>> {
        let (counts, offset) = (sides.map(Node::unstable), &root.1.place - self.curve(root.0));
        let crossed = counts[0].min(counts[1])..counts[0].max(counts[1]);
        let mut sample = |distance: f64| {
            let guess = self.curve(root.0 + distance / self.length) + &offset;
            let node = corrector.correct(&guess, &self.chord, false).ok()?;
            let sum = node.eigenvalues[crossed.clone()].iter().map(|own| own.re).sum();
            let value = if crossed.is_empty() { corrector.slope(&node) } else { sum };
            (node.unstable() == counts[usize::from(distance > 0.0)]).then_some((value, node.place - &root.1.place))
        };
        // Another eigenvalue close by calls for a small spacing, and rounding for a large one. The inner four tell the error.
        let estimates = SPACINGS.map(|spacing| {
            let samples = [-1.0, 1.0, -2.0, 2.0, -3.0, 3.0].into_iter().map(|own| sample(own * spacing));
            let samples: Vec<_> = samples.collect::<Option<_>>()?;
            Some((spacing, at_zero(&samples), at_zero(&samples[..4])))
        });
        let errors = estimates
            .into_iter()
            .flatten()
            .map(|(spacing, fine, coarse)| (corrector.length(&(&fine - coarse)) + 4.0 * f64::EPSILON / spacing, fine));
        let (_, change) = errors.filter(|own| own.0 < MENDED).min_by(|left, right| left.0.total_cmp(&right.0))?;
        (corrector.length(&change) < MENDED).then(|| &root.1.place + change)
    }

    /// A node for each bifurcation between two others, in order.
    pub fn bifurcations(&self, corrector: &mut Corrector, ends: [Placed; 2]) -> Result<Vec<Node>, NoRoot> {
        let (mut found, mut pending) = (Vec::new(), vec![ends]);
        while let Some(ends) = pending.pop() {
            let [before, after] = ends.each_ref().map(|own| own.1.unstable());
            if ends[0].0 >= ends[1].0 || before == after && !turns(corrector, &ends[0].1, &ends[1].1) {
                continue;
            }
            let crossing = before - usize::from(after < before);
            let is_centre = || ends.iter().any(|own| own.1.eigenvalues[crossing].re == 0.0);
            let is_clear = before != after && !is_centre();
            let function = |corrector: &Corrector, node: &Node| match before == after {
                true => corrector.slope(node),
                false if is_clear => node.real_parts[crossing],
                false => node.eigenvalues[crossing].re,
            };
            let [low, high] = self.narrow(corrector, ends.clone(), function)?;
            let is_low = function(corrector, &low.1).abs() < function(corrector, &high.1).abs();
            let (root, [first, last]) = (if is_low { low } else { high }, ends);
            let mut beside = |end: &Placed| {
                let at = root.0 + (APART / self.length).copysign(end.0 - root.0);
                let is_inside = (at - root.0).abs() < (end.0 - root.0).abs();
                is_inside.then(|| self.node(corrector, [&root, end], at).ok()).flatten().unwrap_or_else(|| end.clone())
            };
            let (left, right) = (beside(&first), beside(&last));
            let mut node = classified(corrector, root.1.clone(), [&left.1, &right.1]);
            if node.crossings.iter().any(|own| own.0 == BifurcationKind::BranchPoint)
                && let Some(place) = self.interpolated(corrector, &root, [&left.1, &right.1])
                && let Some(point) = corrector.family.point(&place)
            {
                (node.place, node.point) = (place, point);
            }
            found.push((root.0, node));
            pending.extend([[first, left], [right, last]]);
        }
        found.sort_by(|left, right| left.0.total_cmp(&right.0));
        Ok(found.into_iter().map(|own| own.1).filter(|own| !own.crossings.is_empty()).collect())
    }
}

/// The value at 0 of Lagrange's polynomial through some vectors.
fn at_zero(samples: &[(f64, DVector<f64>)]) -> DVector<f64> {
    let term = |(at, (place, vector)): (usize, &(f64, DVector<f64>))| {
        let others = samples.iter().enumerate().filter(|own| own.0 != at);
        vector * others.map(|(_, own)| own.0 / (own.0 - place)).product::<f64>()
    };
    samples.iter().enumerate().map(term).sum()
}

fn turns(corrector: &Corrector, first: &Node, last: &Node) -> bool {
    let [before, after] = [first, last].map(|own| corrector.slope(own));
    (before > 0.0) != (after > 0.0) && (before - after).abs() > UPRIGHT
}

/// A root with its crossings, from the nodes just beside it.
fn classified(corrector: &Corrector, mut root: Node, sides @ [left, right]: [&Node; 2]) -> Node {
    let (counts, is_turning) = (sides.map(Node::unstable), turns(corrector, left, right));
    let crossed = counts[0].min(counts[1])..counts[0].max(counts[1]);
    if crossed.is_empty() && is_turning {
        // On the arms of a pitchfork, eigenvalues touch zero and go back.
        let least = |node: &Node| node.eigenvalues.iter().map(|own| own.norm()).fold(f64::INFINITY, f64::min);
        let small = least(&root).max(0.1 * least(left).min(least(right)));
        let touching = root.eigenvalues.iter_mut().filter(|own| own.norm() <= small);
        let count = touching.map(|own| *own = 0.0.into()).count();
        root.crossings.push((BifurcationKind::BranchPoint, count, 0.0));
        return root;
    }
    // Rounding may split a multiple real eigenvalue into a pair, but by less than it moves between the sides.
    let moves = crossed.clone().map(|at| (left.eigenvalues[at].re - right.eigenvalues[at].re).abs());
    let (split, mut real) = (moves.fold(0.0, f64::max), 0);
    for own in &mut root.eigenvalues[crossed] {
        let is_alike = |known: &&mut (_, usize, f64)| (known.2 - own.im).abs() <= 1e-6 * own.im;
        if own.im.abs() <= split {
            (own.im, real) = (0.0, real + 1);
        } else if let Some(known) = root.crossings.iter_mut().find(is_alike) {
            known.1 += 1;
        } else if own.im > 0.0 {
            root.crossings.push((BifurcationKind::Hopf, 1, own.im));
        }
        own.re = 0.0;
    }
    if real > 0 {
        let kind = if is_turning { BifurcationKind::Fold } else { BifurcationKind::BranchPoint };
        root.crossings.push((kind, real, 0.0));
    }
    root
}
