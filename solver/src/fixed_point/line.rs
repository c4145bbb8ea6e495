//! On a line or a surface of fixed points, the one that a run approaches.
//!
//! Newton's method lands anywhere on it. So the run is followed for as long as it comes closer, and only the rest of the
//! way is Newton's.

use std::ops::ControlFlow;

use itertools::{Itertools, izip};

use super::{
    linearised::LEAST_UNIT,
    newton::{Newton, Root},
};
use crate::{
    error::Error,
    integrate::{options::Integration, rows::Times},
    limits,
    numerics::slices::largest,
    problem::Problem,
};

/// A run lasts so many e-folds of the slowest mode, and is repeated if the rates are lower where it leads.
const E_FOLDS: f64 = 40.0;
const RUNS: usize = 8;
const ROWS: usize = 200;
/// Runs that take more steps in all are held back by rounding.
const STEPS: usize = 5000;
/// From this distance, a projection is exact.
const CLOSE: f64 = 1e-7;

pub struct Line<'l, 'n> {
    pub newton: &'l mut Newton<'n>,
    pub problem: &'l Problem,
    pub integration: &'l Integration,
}

/// The largest difference of two states, as a part of each component.
fn distance(left: &[f64], right: &[f64]) -> f64 {
    let least = LEAST_UNIT * largest(left).max(largest(right)).max(f64::MIN_POSITIVE);
    izip!(left, right)
        .map(|(left, right)| (left - right).abs() / left.abs().max(right.abs()).max(least))
        .fold(0.0, f64::max)
}

impl Line<'_, '_> {
    /// `root` is the point that Newton's method has found from `start`.
    pub fn approached(&mut self, mut start: Vec<f64>, mut root: Root) -> Root {
        let mut steps_left = STEPS;
        for _ in 0..RUNS {
            if distance(&start, &root.state) < CLOSE || steps_left == 0 {
                break;
            }
            let states = self.run(&start, &root, &mut steps_left).unwrap_or_default();
            let Some(last) = states.last() else { break };
            match self.root_near(last, &root).filter(|end| root.escape_rate < 0.0 || self.are_joined(&root, end)) {
                Some(end) => (start, root) = (last.clone(), end),
                // The run passes a line of saddles, and is slowest where it is nearest.
                None => {
                    let to_root = |state: &&Vec<f64>| distance(state, &root.state);
                    let nearest = states.iter().chain([&start]).min_by(|a, b| to_root(a).total_cmp(&to_root(b)));
                    return nearest.and_then(|own| self.root_near(own, &root)).unwrap_or(root);
                }
            }
        }
        root
    }

    /// The states of a run, as far as it comes.
    fn run(&mut self, start: &[f64], root: &Root, steps_left: &mut usize) -> Option<Vec<Vec<f64>>> {
        let rates = root.eigenvalues.iter().map(|own| own.re.abs()).filter(|&rate| rate > 0.0);
        let (slowest, fastest) = rates.minmax().into_option()?;
        let Newton { equations, tick } = &mut *self.newton;
        let (first, last) = (0.1 / fastest, (E_FOLDS / slowest).min(limits::HORIZON));
        let times = (1..=ROWS).map(|row| equations.alpha + first * (last / first).powf(row as f64 / ROWS as f64));
        let times = Times { at: Some(times.dedup().collect()), ..Times::default() };
        let problem = self.problem.clone().start(&equations.evaluator.last_point(equations.alpha, start));
        let run = problem.run().options(Integration { times, ..*self.integration }).watch(|_| {
            *steps_left = steps_left.saturating_sub(1);
            let goes_on = *steps_left > 0 && tick().is_ok();
            if goes_on { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        let curve = match run.solve() {
            Err(Error::Failed(failure)) => failure.curve,
            outcome => outcome.ok()?,
        };
        Some(curve.points().map(|point| point.state().to_vec()).collect())
    }

    /// The point near a state, on a line like that of `root`.
    fn root_near(&mut self, state: &[f64], root: &Root) -> Option<Root> {
        let projected = self.newton.project(state, root.neutral_directions).ok()?;
        self.newton.solve(&projected).ok().filter(|own| own.is_on_line)
    }

    /// Whether two points are on one line: there is then a third about halfway.
    fn are_joined(&mut self, first: &Root, second: &Root) -> bool {
        let middle = izip!(&first.state, &second.state).map(|(first, second)| first.midpoint(*second)).collect_vec();
        let gap = |left: &[f64], right: &[f64]| largest(&izip!(left, right).map(|(a, b)| a - b).collect_vec());
        let third = self.newton.project(&middle, first.neutral_directions);
        third.is_ok_and(|third| {
            gap(&third, &middle) <= 0.2 * gap(&first.state, &second.state) + CLOSE * largest(&middle)
        })
    }
}
