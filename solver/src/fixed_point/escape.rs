//! The value of a parameter at which a fixed point is left fastest.
//!
//! The point is followed as the parameter changes. The maximum is bracketed, narrowed by golden
//! sections, and placed by a polynomial through rates that lie well apart: the top is flat, and at
//! large K the rates have few digits.

use super::{
    equations::Equations,
    newton::{Newton, NoRoot, Root},
};
use crate::{format::short, numerics::golden_section::Bracket, overlaps, problem::Problem, scale::Scale};

/// In the parameter's coordinate: the longest and the shortest step along the branch.
const STRIDE: f64 = 0.25;
const LEAST_STRIDE: f64 = 1e-3;
/// How far the maximum is sought.
const REACH: f64 = 30.0;
/// The spacing of the polynomial's points.
const SPACING: f64 = 0.02;
/// A rate that gains less than this part of itself in a unit of the coordinate has levelled off.
const LEVEL: f64 = 1e-6;

pub struct Branch<'b> {
    pub problem: &'b Problem,
    pub name: &'b str,
    pub scale: Scale,
    pub alpha: f64,
    pub tick: &'b mut dyn FnMut() -> Result<(), NoRoot>,
    /// The points that have been found, each with its coordinate.
    pub known: Vec<(f64, Root)>,
}

impl Branch<'_> {
    fn solve(&mut self, coordinate: f64, guess: &[f64]) -> Option<Root> {
        let evaluator = self.problem.clone().set(self.name, self.scale.value(coordinate)).evaluator().ok()?;
        let mut newton = Newton { equations: Equations::new(evaluator, self.alpha), tick: self.tick };
        let root = newton.solve(guess).ok()?;
        let point = newton.equations.evaluator.point(self.alpha, &root.state).ok()?;
        overlaps::check(&point.layout, &point.stored).is_ok().then_some(root)
    }

    /// Follows the branch from the nearest known point, unless it ends on the way.
    fn root(&mut self, wanted: f64) -> Option<Root> {
        let distance = |known: &&(f64, Root)| (known.0 - wanted).abs();
        let (mut reached, mut root) =
            self.known.iter().min_by(|left, right| distance(left).total_cmp(&distance(right)))?.clone();
        let mut stride = STRIDE;
        while reached != wanted {
            let next = wanted.clamp(reached - stride, reached + stride);
            match self.solve(next, &root.state) {
                Some(found) => {
                    (reached, root) = (next, found);
                    self.known.push((reached, root.clone()));
                }
                None if stride > LEAST_STRIDE => stride /= 2.0,
                None => return None,
            }
        }
        Some(root)
    }

    fn rate(&mut self, coordinate: f64) -> f64 {
        self.root(coordinate).map_or(f64::NEG_INFINITY, |root| root.escape_rate)
    }

    fn no_maximum(&mut self, how: &str, coordinate: f64) -> String {
        let (name, value, rate) = (self.name, short(self.scale.value(coordinate)), self.rate(coordinate));
        let hint = if rate < 0.0 { "; this point is stable, so the start may be past the plateau" } else { "" };
        format!(
            "the escape rate has no maximum in `{name}`: it {how} {name} = {value}, where it is {}{hint}",
            short(rate)
        )
    }

    /// The best value, and the fixed point there.
    pub fn maximise(&mut self) -> Result<(f64, Root), NoRoot> {
        let found = self.bracket().and_then(|bracket| self.narrow(bracket));
        // An interruption would have passed for the end of the branch.
        (self.tick)()?;
        Ok(found?)
    }

    fn bracket(&mut self) -> Result<Bracket, String> {
        let first = self.known[0].0;
        let mut step = if self.rate(first + STRIDE) > self.rate(first) { STRIDE } else { -STRIDE };
        let (mut behind, mut best) = (first - step, first);
        loop {
            let [before, here, ahead] = [behind, best, best + step].map(|at| self.rate(at));
            if (ahead - here).abs().max((here - before).abs()) <= LEVEL * (step * here).abs() {
                if step > 0.0 || self.scale.only_sign().is_none() {
                    return Err(self.no_maximum("is level at", best));
                }
                // In the logarithm, any rate is level towards zero. It may rise further beyond.
                let (old, free) = (self.scale, Scale::free(self.scale.value(first).abs()));
                self.known.iter_mut().for_each(|known| known.0 = free.coordinate(old.value(known.0)));
                self.scale = free;
                return self.bracket();
            } else if ahead <= here {
                return Ok(Bracket { ends: [behind, best + step], best });
            } else if (best - first).abs() > REACH {
                return Err(self.no_maximum("still rises at", best));
            }
            (behind, best, step) = (best, best + step, (1.5 * step).clamp(-1.0, 1.0));
        }
    }

    fn narrow(&mut self, mut bracket: Bracket) -> Result<(f64, Root), String> {
        // A parameter that starts at zero has no scale, so the top's own width sets the spacing.
        let is_sharp = |own: &mut Self, best, other| own.rate(best) - own.rate(other) > 0.01 * own.rate(best).abs();
        while (bracket.width() > 4.0 * SPACING
            || bracket.width() > 1e-9 && bracket.ends.into_iter().any(|end| is_sharp(self, bracket.best, end)))
            && let Some(trial) = bracket.trial()
        {
            bracket.narrow(trial, self.rate(trial) > self.rate(bracket.best));
        }
        let (mut best, spacing) = (bracket.best, bracket.width() / 2.0);
        for _ in 0..2 {
            let [a, b, c, d, e] = [-2.0, -1.0, 0.0, 1.0, 2.0].map(|step| self.rate(best + step * spacing));
            if !(a + b + d + e).is_finite() {
                return Err(self.no_maximum("rises until the fixed point is lost, just past", best));
            }
            let (derivative, curvature) = (a - e + 8.0 * (d - b), 16.0 * (b + d) - (a + e) - 30.0 * c);
            if curvature < 0.0 {
                best -= spacing * (derivative / curvature).clamp(-2.0, 2.0);
            }
        }
        let root = self.root(best).ok_or("the fixed point is lost at the best value")?;
        Ok((self.scale.value(best), root))
    }
}
