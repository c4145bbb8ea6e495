//! The unknowns of an optimisation: each control's values at some times, with straight lines between.

use itertools::Itertools;

use crate::{error::Error, integrate::trajectory::Trajectory, problem::Problem, scale::Scale, schedule::Schedule};

/// The shares of the knots that follow the time, the motion of the state, and that of the controls.
const SHARES: [f64; 3] = [0.25, 0.35, 0.4];
/// Stands in for the coordinate of a value that has underflowed to zero.
const FARTHEST: f64 = 700.0;

#[derive(Clone)]
pub struct Control {
    pub name: String,
    pub scale: Scale,
}

#[derive(Clone)]
pub struct Plan {
    pub controls: Vec<Control>,
    /// The knots, in ascending order. With one alone, the controls are constant.
    pub times: Vec<f64>,
    /// For each control, its coordinate at each knot.
    pub coordinates: Vec<f64>,
}

impl Plan {
    pub fn is_constant(&self) -> bool {
        self.times.len() == 1
    }

    /// The scale of each coordinate.
    pub fn scales(&self) -> impl Iterator<Item = Scale> {
        self.controls.iter().flat_map(|control| std::iter::repeat_n(control.scale, self.times.len()))
    }

    pub fn with(&self, coordinates: Vec<f64>) -> Self {
        Self { coordinates, ..self.clone() }
    }

    fn at_knot(&self, control: usize, knot: usize) -> f64 {
        self.controls[control].scale.value(self.coordinates[control * self.times.len() + knot])
    }

    /// The knots around a time, and how far it is from the first to the second.
    pub fn piece(&self, alpha: f64) -> ([usize; 2], f64) {
        let next = self.times.partition_point(|&time| time <= alpha);
        if next == 0 || next == self.times.len() {
            return ([next.saturating_sub(1); 2], 0.0);
        }
        ([next - 1, next], (alpha - self.times[next - 1]) / (self.times[next] - self.times[next - 1]))
    }

    pub fn value(&self, control: usize, alpha: f64) -> f64 {
        let (knots, place) = self.piece(alpha);
        let [before, after] = knots.map(|knot| self.at_knot(control, knot));
        before + (after - before) * place
    }

    /// The derivative of a control by the time.
    pub fn rate(&self, control: usize, alpha: f64) -> f64 {
        match self.piece(alpha).0 {
            [before, after] if before == after => 0.0,
            [before, after] => {
                (self.at_knot(control, after) - self.at_knot(control, before))
                    / (self.times[after] - self.times[before])
            }
        }
    }

    pub fn applied(&self, problem: &Problem) -> Result<Problem, Error> {
        self.controls.iter().enumerate().try_fold(problem.clone(), |problem, (number, Control { name, .. })| {
            if self.is_constant() {
                return Ok(problem.set(name, self.at_knot(number, 0)));
            }
            let rows = self.times.iter().enumerate().map(|(knot, &time)| (time, self.at_knot(number, knot)));
            Ok(problem.schedule(name, Schedule::table(rows)?))
        })
    }

    /// For each coordinate, the part of the whole time that it governs.
    pub fn shares(&self) -> Vec<f64> {
        let (times, last) = (&self.times, self.times.len() - 1);
        let share = |knot: usize| match last {
            0 => 1.0,
            _ => (times[(knot + 1).min(last)] - times[knot.saturating_sub(1)]) / (2.0 * (times[last] - times[0])),
        };
        (0..self.coordinates.len()).map(|at| share(at % times.len())).collect()
    }

    fn coordinate(&self, control: usize, alpha: f64) -> f64 {
        let coordinate = self.controls[control].scale.coordinate(self.value(control, alpha));
        coordinate.clamp(-FARTHEST, FARTHEST)
    }

    /// The same schedule up to a time, with no knots after it.
    pub fn ending_at(&self, end: f64) -> Self {
        if self.times.last().is_some_and(|&last| last <= end) {
            return self.clone();
        }
        let kept = self.times.partition_point(|&time| time < end);
        let of_control = |(control, own): (usize, &[f64])| [&own[..kept], &[self.coordinate(control, end)]].concat();
        let coordinates = self.coordinates.chunks(self.times.len()).enumerate().flat_map(of_control).collect();
        Self { controls: self.controls.clone(), times: [&self.times[..kept], &[end]].concat(), coordinates }
    }

    fn on_knots(&self, times: Vec<f64>) -> Self {
        let coordinates =
            (0..self.controls.len()).cartesian_product(&times).map(|(own, &time)| self.coordinate(own, time));
        Self { controls: self.controls.clone(), coordinates: coordinates.collect(), times }
    }

    /// Nearly the same schedule on new knots, which lie densest where its run has most going on.
    pub fn remeshed(&self, pieces: usize, trajectory: &Trajectory, equations: usize, [start, end]: [f64; 2]) -> Self {
        let inner = trajectory.steps.iter().map(|step| step.1).filter(|&time| time < end);
        let samples = [start].into_iter().chain(inner).chain([end]).collect_vec();
        let state = |&alpha: &f64| {
            let mut state = vec![0.0; equations];
            trajectory.at(alpha, &mut state);
            state
        };
        let controls = |&alpha: &f64| (0..self.controls.len()).map(|own| self.coordinate(own, alpha)).collect();
        let lengths = [
            path_lengths(&samples.iter().map(|&alpha| vec![alpha]).collect_vec()),
            path_lengths(&samples.iter().map(state).collect_vec()),
            path_lengths(&samples.iter().map(controls).collect_vec()),
        ];
        let measure = |at: usize| lengths.iter().zip(SHARES).map(|(own, share)| share * own[at]).sum::<f64>();
        let measures = (0..samples.len()).map(measure).collect_vec();
        let knot = |piece: usize| {
            let wanted = measures[samples.len() - 1] * piece as f64 / pieces as f64;
            let next = measures.partition_point(|&own| own <= wanted);
            let place = (wanted - measures[next - 1]) / (measures[next] - measures[next - 1]);
            samples[next - 1] + place * (samples[next] - samples[next - 1])
        };
        self.on_knots((0..pieces).map(knot).chain([end]).dedup().collect())
    }
}

/// The length of a path up to each of its points, from 0 to 1. Each component is in units of its range.
fn path_lengths(points: &[Vec<f64>]) -> Vec<f64> {
    let range = |at: usize| {
        let (low, high) = points.iter().map(|point| point[at]).minmax().into_option().unwrap_or_default();
        // A component that moves only by rounding counts as still.
        if high - low > 1e-9 * high.abs().max(low.abs()) { high - low } else { f64::INFINITY }
    };
    let ranges = (0..points[0].len()).map(range).collect_vec();
    let mut lengths = vec![0.0];
    for (before, after) in points.iter().tuple_windows() {
        let squares = itertools::izip!(before, after, &ranges).map(|(from, to, range)| ((to - from) / range).powi(2));
        lengths.push(lengths[lengths.len() - 1] + squares.sum::<f64>().sqrt());
    }
    let total = lengths[points.len() - 1].max(f64::MIN_POSITIVE);
    lengths.iter().map(|length| length / total).collect()
}
