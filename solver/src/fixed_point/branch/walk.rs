//! Steps along a branch in one direction, by Keller's pseudo-arclength method.

use itertools::izip;
use nalgebra::DVector;

use super::{
    corrector::{Corrector, Node},
    result::BranchEnd,
    segment::Segment,
};
use crate::{fixed_point::newton::NoRoot, limits, numerics::slices::largest, overlaps};

/// The first, the longest and the shortest step, in the corrector's units.
const FIRST: f64 = 2e-3;
const LONGEST: f64 = 0.02;
const SHORTEST: f64 = 1e-9;
/// The angle by which a step should turn the tangent. One that turns it twice as far may be on another branch.
const TURN: f64 = 0.08;
/// Where the shortest step fails there may be a corner. The new direction is sought this far beyond it, and followed
/// ten times as far. The second clears the difference quotient, for a kink in the parameter.
const HOPS: [f64; 2] = [1e-8, 1e-5];
/// A step goes only this far past where an eigenvalue is due at the axis, so as not to miss one that soon comes back.
/// It need not be shorter than the second for that.
const OVERSHOOT: f64 = 1.2;
const FINEST: f64 = 2e-4;
/// How far inside the range the last point lies if the equations degenerate at its end, as they do where a rate is 0.
const INSIDE: f64 = 1e-9;
/// A state diverges once it is this many times 1 and its first size, and has grown for so many steps with the parameter at rest.
const GROWN: f64 = 1e3;
const GROWING_STEPS: usize = 20;

pub struct Walk<'w, 'c> {
    pub corrector: &'w mut Corrector<'c>,
    pub range: [f64; 2],
    /// The size of the state at the start, and that of the parameter.
    pub scales: [f64; 2],
}

impl Walk<'_, '_> {
    /// Measures each component by the largest that it has been, and the parameter by its range or its own size.
    pub fn rescale(&mut self, node: &Node) {
        let Corrector { sizes, units, .. } = &mut *self.corrector;
        let ([low, high], len) = (self.range, sizes.len());
        izip!(sizes.iter_mut(), &node.place).for_each(|(size, own)| *size = size.max(own.abs()));
        let least = 0.05 * largest(sizes).max(self.scales[0]);
        izip!(units.iter_mut(), sizes.iter())
            .for_each(|(unit, size)| *unit = 2.0 * (len as f64).sqrt() * size.max(least));
        let own = Some(self.scales[1]).filter(|own| own.is_normal()).unwrap_or(f64::INFINITY);
        let floor = if low * high > 0.0 { 0.0 } else { (0.05 * (high - low)).min(own.max(1e-9 * (high - low))) };
        units[len] = (high - low).min(5.0 * node.value().abs().max(floor));
    }

    /// The nodes that follow one along its tangent, and why there are no more.
    pub fn from(&mut self, start: &Node) -> (Vec<Node>, BranchEnd) {
        let mut nodes = Vec::new();
        let end = self.steps(start, &mut nodes).unwrap_or_else(|cause| match cause {
            NoRoot::Interrupted => BranchEnd::Interrupted,
            NoRoot::Failed(reason) => BranchEnd::Lost(reason),
        });
        (nodes, end)
    }

    fn steps(&mut self, start: &Node, nodes: &mut Vec<Node>) -> Result<BranchEnd, NoRoot> {
        let (mut here, mut length, mut growing, mut was_cut) = (start.clone(), FIRST, 0, false);
        let is_rising = start.tangent[start.place.len() - 1] > 0.0;
        if if is_rising { start.value() >= self.range[1] } else { start.value() <= self.range[0] } {
            return Ok(BranchEnd::Range);
        }
        while nodes.len() < limits::BRANCH_STEPS {
            self.rescale(&here);
            let advanced = match self.advance(&here, length) {
                Err(NoRoot::Failed(reason)) if length <= SHORTEST => {
                    Ok((HOPS.into_iter().find_map(|reach| self.hop(&here, reach)).ok_or(reason)?, None))
                }
                outcome => outcome,
            };
            let (passed, next, end) = match advanced.and_then(|next| self.examine(start, &here, next)) {
                Err(NoRoot::Failed(_)) if length > SHORTEST => {
                    (length, was_cut) = (length / 2.0, true);
                    continue;
                }
                outcome => outcome?,
            };
            nodes.extend(passed.into_iter().chain([next.clone()]));
            let [before, size] = [&here, &next].map(|own| largest(own.point.state()));
            growing = if size > 1.001 * before && self.corrector.slope(&next).abs() < 1e-3 { growing + 1 } else { 0 };
            let has_diverged = growing >= GROWING_STEPS && size > GROWN * self.scales[0].max(1.0);
            if let Some(end) = end.or(has_diverged.then_some(BranchEnd::Diverges)) {
                return Ok(end);
            }
            length = length.max(2.0 * SHORTEST);
            let most = if std::mem::take(&mut was_cut) { 1.0 } else { 2.0 };
            length *= (TURN / self.angle(&here.tangent, &next.tangent)).clamp(0.5, most);
            length = length.min(LONGEST).min((OVERSHOOT * self.to_axis(&here, &next)).max(FINEST));
            here = next;
        }
        Err(format!("it has reached the limit of {} steps", limits::BRANCH_STEPS).into())
    }

    fn angle(&self, first: &DVector<f64>, second: &DVector<f64>) -> f64 {
        let corrector = &self.corrector;
        (corrector.dot(first, second) / corrector.length(first) / corrector.length(second)).clamp(-1.0, 1.0).acos()
    }

    /// How far on the first eigenvalue would reach the imaginary axis, at the rates of the last step.
    fn to_axis(&self, before: &Node, here: &Node) -> f64 {
        let steps = izip!(&before.eigenvalues, &here.eigenvalues).map(|(old, new)| new.re / (old.re - new.re));
        steps.filter(|&own| own > 0.0).fold(f64::INFINITY, f64::min)
            * self.corrector.length(&(&here.place - &before.place))
    }

    /// The bifurcations on one step, the node after them, and whether the branch ends there.
    fn examine(
        &mut self,
        start: &Node,
        here: &Node,
        (mut next, mut end): (Node, Option<BranchEnd>),
    ) -> Result<(Vec<Node>, Node, Option<BranchEnd>), NoRoot> {
        if self.passes(start, here, &next) {
            (next, end) = (start.clone(), Some(BranchEnd::Closed));
        }
        let (segment, is_strict) = (Segment::new(self.corrector, here, &next), is_possible(start, true));
        let (first, mut last) = ((0.0, here.clone()), (1.0, next));
        if !is_possible(&last.1, is_strict) {
            let side = |_: &Corrector, node: &Node| if is_possible(node, is_strict) { 1.0 } else { -1.0 };
            ([last, _], end) =
                (segment.narrow(self.corrector, [first.clone(), last], side)?, Some(BranchEnd::Overlaps));
        }
        let next = last.1.clone();
        let passed = segment.bifurcations(self.corrector, [first, last])?;
        if passed.iter().any(|own| self.is_outside(own)) {
            return Err(BranchEnd::Range.to_string().into());
        }
        Ok((passed, next, end))
    }

    fn is_outside(&self, node: &Node) -> bool {
        let [low, high] = self.range;
        (node.value() - node.value().clamp(low, high)).abs() > 10.0 * INSIDE * (high - low)
    }

    /// The next node, which is on an end of the range if the step would pass that.
    fn advance(&mut self, here: &Node, length: f64) -> Result<(Node, Option<BranchEnd>), NoRoot> {
        let (step, last) = (&here.tangent * (length / self.corrector.length(&here.tangent)), here.place.len() - 1);
        let is_smooth = |walk: &Self, next: &Node| {
            let chord = &next.place - &here.place;
            let is_straight = walk.corrector.length(&chord) < SHORTEST || walk.angle(&step, &chord) <= 2.0 * TURN;
            is_straight && walk.angle(&step, &next.tangent) <= 2.0 * TURN
        };
        let wanted = here.value() + step[last];
        let edge = wanted.clamp(self.range[0], self.range[1]);
        if edge != wanted {
            let inside = edge - (INSIDE * self.corrector.units[last]).copysign(step[last]);
            for value in [edge, inside] {
                let mut guess = &here.place + &step * ((value - here.value()) / step[last]);
                guess[last] = value;
                match self.corrector.correct(&guess, &step, true) {
                    Ok(next) if (value == inside || !next.is_singular) && is_smooth(self, &next) => {
                        return Ok((next, Some(BranchEnd::Range)));
                    }
                    Err(NoRoot::Interrupted) => return Err(NoRoot::Interrupted),
                    _ => {}
                }
            }
        }
        // The branch may also turn back before that end, or just on it.
        let next = self.corrector.correct_or_widen(&(&here.place + &step), &step, false)?;
        if !(self.range[0]..=self.range[1]).contains(&next.value()) || !is_smooth(self, &next) {
            return Err("the fixed point jumps".to_owned().into());
        }
        Ok((next, None))
    }

    /// The node just past a corner, where the equations have a kink. The branch may even turn back there.
    fn hop(&mut self, here: &Node, reach: f64) -> Option<Node> {
        let beyond = &here.place + &here.tangent * (reach / self.corrector.length(&here.tangent));
        let tangent = self.corrector.tangent(&beyond).ok()?;
        [10.0 * reach, -10.0 * reach].into_iter().find_map(|length| {
            let step = &tangent * (length / self.corrector.length(&tangent));
            let next = self.corrector.correct(&(&here.place + &step), &step, false).ok()?;
            // The wrong way leads back to the piece that has ended.
            let is_back = self.angle(&-&here.tangent, &next.tangent) < self.angle(&step, &next.tangent).max(1e-3);
            let is_near = self.corrector.length(&(&next.place - &here.place)) < 20.0 * reach;
            (is_near && !is_back && self.angle(&step, &next.tangent) < TURN && !self.is_outside(&next)).then_some(next)
        })
    }

    /// Whether a step runs through the start again.
    fn passes(&mut self, start: &Node, here: &Node, next: &Node) -> bool {
        let (chord, offset) = (&next.place - &here.place, &start.place - &here.place);
        let at = self.corrector.dot(&offset, &chord) / self.corrector.dot(&chord, &chord);
        let is_near = self.corrector.length(&offset) <= 1.1 * self.corrector.length(&chord);
        if !(is_near && at > 0.0 && at <= 1.0 && self.angle(&chord, &start.tangent) < 4.0 * TURN) {
            return false;
        }
        let ends = [(0.0, here.clone()), (1.0, next.clone())];
        let there = Segment::new(self.corrector, here, next).node(self.corrector, ends.each_ref(), at);
        there.is_ok_and(|own| {
            self.corrector.length(&(own.1.place - &start.place)) < 1e-3 * self.corrector.length(&chord)
        })
    }
}

/// Whether vectors could have a node's overlaps, with no warning if it is to be strict.
fn is_possible(node: &Node, is_strict: bool) -> bool {
    overlaps::check(&node.point.layout, &node.point.stored).is_ok_and(|warning| !is_strict || warning.is_none())
}
