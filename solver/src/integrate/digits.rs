//! What rounding leaves of a run's results, and the warnings that say so.

use itertools::Itertools;
use macrodyn_program::Layout;

use super::{modes::Growth, pairs::Pair, tolerance::Tolerance};
use crate::{
    format::short,
    numerics::{
        real::Real,
        slices::{largest, rounded},
    },
    results::curve::{Curve, Rounding},
};

/// The relative error within which an output or the time of a stop is right.
const ACCURACY: f64 = 1e-5;
/// A value's own rounding is at most so many times what is measured.
const MARGIN: f64 = 4.0;
/// That of the equations may have a bias, and so adds up over about so many steps at the default tolerance.
const ACCUMULATED: f64 = 40.0;
/// The ratio of a value's rounding to its size may grow as this power of its fall, as an angle's does.
const STEEPEST: i32 = 4;
/// A mode is amplified so many e-folds before its rounding can matter.
pub const E_FOLDS: f64 = 5.0;
/// Errors add up over the steps and the components, to so many tolerances.
const TOLERANCES: f64 = 100.0;

/// The rows in which an output has too few digits.
#[derive(Clone, Copy)]
struct Rows {
    first: f64,
    first_with_none: Option<f64>,
    last: f64,
    uncertainty: f64,
}

/// The mode that grew at the last inspection.
struct GrowingMode {
    alpha: f64,
    /// When it was first seen.
    since: f64,
    rate: f64,
    /// Of unit length.
    direction: Vec<f64>,
    /// Its size over its rounding, and what the rounding along it has grown to.
    ratio: f64,
    rounding: f64,
}

#[derive(Default)]
pub struct Digits {
    /// By the place of the output.
    outputs: Vec<Option<Rows>>,
    /// The uncertainty of the stop's time, if that is too large.
    stop: Option<f64>,
    /// Since the last jump: the time at which the motion was nearest to its rounding, and their ratio.
    slowest: Option<(f64, f64)>,
    /// The same, once a growing mode has amplified that rounding.
    amplified: Option<(f64, f64)>,
    growing: Option<GrowingMode>,
    /// The steps in a row in which a falling value was near its rounding.
    strained_steps: usize,
    /// The number of the last measurement of the rounding, and the size of each observed value then.
    measured: (usize, Vec<f64>),
}

fn uncertainty<T>(tolerance: &Tolerance<T>, observed: usize) -> f64 {
    let steps = ACCUMULATED / tolerance.looseness;
    (MARGIN * tolerance.noise.observed[observed]).max(steps * tolerance.noise.effects[observed])
}

impl Digits {
    pub fn is_doubtful(&self) -> bool {
        self.outputs.iter().any(Option::is_some) || self.stop.is_some() || self.is_amplified()
    }

    pub fn rounding(&self) -> Rounding {
        Rounding { is_doubtful: self.is_doubtful(), stop_uncertainty: self.stop.unwrap_or(0.0) }
    }

    pub fn is_amplified(&self) -> bool {
        self.amplified.is_some()
    }

    /// Whether one of the first `count` observed values has fallen so far that its rounding may have come to matter.
    pub fn needs_measurement<T>(&mut self, tolerance: &Tolerance<T>, count: usize) -> bool {
        let observed = &tolerance.observed[..count];
        if self.measured.0 != tolerance.noise.measurements {
            self.measured = (tolerance.noise.measurements, observed.iter().map(|own| own.size()).collect());
        }
        observed.iter().zip(&self.measured.1).enumerate().any(|(at, (own, then))| {
            let (fall, ratio) = (then / own.size(), uncertainty(tolerance, at) / then);
            own.is_followed && fall > 1.5 && ratio < 1.0 && ratio * fall.powi(STEEPEST) > 0.1 * ACCURACY
        })
    }

    /// Takes in a step, and says whether one of the first `count` observed values is about to run out of digits.
    pub fn is_running_out<T>(&mut self, tolerance: &Tolerance<T>, count: usize) -> bool {
        let is_strained = tolerance.observed[..count].iter().enumerate().any(|(at, own)| {
            own.is_followed
                && own.ends[1].abs() <= own.ends[0].abs()
                && uncertainty(tolerance, at) > 0.1 * ACCURACY * own.size()
        });
        self.strained_steps = if is_strained { self.strained_steps + 1 } else { 0 };
        self.strained_steps > 2
    }

    /// Takes in a row of the last step. An output that passes zero there is judged by its size in that step.
    pub fn check_row<T>(&mut self, layout: &Layout, tolerance: &Tolerance<T>, alpha: f64) {
        self.outputs.resize(layout.outputs.len(), None);
        for (rows, output) in self.outputs.iter_mut().zip(&layout.outputs) {
            for at in output.slots().filter(|&at| tolerance.observed[at].is_followed) {
                let (uncertainty, size) = (uncertainty(tolerance, at), tolerance.observed[at].size());
                if uncertainty > ACCURACY * size {
                    let rows =
                        rows.get_or_insert(Rows { first: alpha, first_with_none: None, last: alpha, uncertainty });
                    (rows.last, rows.uncertainty) = (alpha, rows.uncertainty.max(uncertainty));
                    rows.first_with_none = rows.first_with_none.or((uncertainty > 0.3 * size).then_some(alpha));
                }
            }
        }
    }

    /// Takes in the step that holds the stop, with the places of its switches among the observed values.
    pub fn check_stop<T>(
        &mut self,
        tolerance: &Tolerance<T>,
        switches: std::ops::Range<usize>,
        length: f64,
        span: f64,
    ) {
        let delay = |at: usize| {
            let [before, after] = tolerance.observed[at].ends;
            let is_near = before * after <= 0.0 || after.abs() < uncertainty(tolerance, at);
            is_near.then(|| length * (uncertainty(tolerance, at) / (after - before).abs()).min(1.0))
        };
        let switches = switches.filter(|&at| uncertainty(tolerance, at) > 0.0);
        self.stop = switches.filter_map(delay).reduce(f64::max).filter(|&delay| delay > ACCURACY * span);
    }

    /// After a jump, a motion that was lost in rounding may come back for other reasons.
    pub fn forget_motion(&mut self) {
        self.slowest = None;
    }

    /// Takes in the motion of a step in a model that does not read the time. There it solves the linearised equations, so
    /// if it grows out of its rounding, so does that. Says whether it is near its rounding now.
    pub fn check_motion<T: Real>(&mut self, tolerance: &Tolerance<T>, alpha: f64, length: f64, is_timed: bool) -> bool {
        let motions = tolerance.velocities.iter().map(|velocity| length * velocity.abs());
        let ratios = motions.zip(&tolerance.accumulated).map(|(motion, noise)| motion / (noise + T::EPSILON * motion));
        let Some(ratio) = ratios.filter(|ratio| !ratio.is_nan()).reduce(f64::max) else { return false };
        match self.slowest {
            _ if is_timed => {}
            Some(slowest) if slowest.1 * ACCURACY < 1.0 && ratio > 1e3 * slowest.1.max(10.0) => {
                self.amplified.get_or_insert(slowest);
            }
            slowest if slowest.is_none_or(|own| ratio < own.1) => self.slowest = Some((alpha, ratio)),
            _ => {}
        }
        ratio * ACCURACY < 1.0
    }

    /// Takes in a mode that grows. It may be lost in the rounding of the motion, or of two components that it parts, or
    /// have grown for so long that it is rounding itself.
    pub fn check_growth<T: Real>(
        &mut self,
        tolerance: &Tolerance<T>,
        state: &[T],
        growth: Option<&Growth>,
        alpha: f64,
        is_timed: bool,
    ) {
        let (earlier, Some(growth)) = (self.growing.take(), growth) else { return };
        // What it seems to have in other components is error, and their motion may be far larger than its own.
        let (rate, size) = (growth.eigenvalue.re, largest(&growth.direction));
        let direction =
            &growth.direction.iter().map(|&own| if own.abs() > 1e-6 * size { own } else { 0.0 }).collect_vec();
        let least = state.iter().map(|own| 0.25 * T::EPSILON * own.rounded().abs() * rate);
        let noise = &least.zip(&tolerance.noise.rhs).map(|(least, own)| own.max(least)).collect_vec();
        let along = |values: &[f64], part: fn(f64) -> f64| {
            direction.iter().zip(values).map(|(own, value)| part(own * value)).sum::<f64>()
        };
        let of_motion = along(&tolerance.velocities, |own| own).abs() / along(noise, f64::abs);
        let of_pair = |&Pair { left: first, right: second, .. }: &Pair| {
            let is_parted = (direction[first] - direction[second]).abs() > 0.1 * size;
            is_parted.then(|| (state[first] - state[second]).rounded().abs() * rate / (noise[first] + noise[second]))
        };
        let ratio = tolerance.pairs.iter().filter_map(of_pair).reduce(f64::max).unwrap_or(of_motion);
        let length = along(direction, |own| own).sqrt();
        // A Jacobian that is mostly rounding has modes too, but not the same twice.
        let earlier = earlier.filter(|own| along(&own.direction, |own| own).abs() > 0.9 * length);
        let (since, grown) = earlier
            .as_ref()
            .map_or((alpha, 0.0), |own| (own.since, own.rounding * (rate.min(own.rate) * (alpha - own.alpha)).exp()));
        let rounding = grown + along(noise, f64::abs) / (rate * length);
        let lost = if is_timed { Some((alpha, ratio)) } else { earlier.map(|own| (own.alpha, own.ratio)) };
        let outgrown = (grown > 0.0).then(|| (since, along(&rounded(state), f64::abs) / (length * grown)));
        let doubts = lost.into_iter().chain(outgrown).filter(|own| own.1 * ACCURACY < ACCUMULATED);
        self.amplified = doubts.chain(self.amplified).min_by(|left, right| left.1.total_cmp(&right.1));
        let direction = direction.iter().map(|own| own / length).collect();
        self.growing = Some(GrowingMode { alpha, since, rate, direction, ratio, rounding });
    }

    pub fn warnings(&self, layout: &Layout) -> Vec<String> {
        let of_output = |(rows, output): (&Option<Rows>, &macrodyn_program::Tensor)| {
            let Rows { first, first_with_none, last, uncertainty } = (*rows)?;
            let extent = match first_with_none {
                Some(none) if none == first => "no digits".to_owned(),
                Some(none) => format!("no digits from alpha = {} on, and fewer than five", short(none)),
                None => "fewer than five digits".to_owned(),
            };
            let rows = [first, last].into_iter().dedup().map(short).join(" to ");
            Some(format!(
                "rounding leaves `{}` uncertain by {uncertainty:.0e}, so it has {extent} in the rows at alpha = {rows}",
                output.name
            ))
        };
        let stop =
            self.stop.map(|delay| format!("rounding leaves the time of the stop uncertain by {delay:.0e} or more"));
        let amplified = self.amplified.filter(|own| own.1 * ACCURACY < 1.0).map(|(alpha, ratio)| {
            let digits = match ratio.log10().floor() {
                digits @ 1.0.. => format!("{digits} digits at most"),
                _ => "no digits".to_owned(),
            };
            format!("at alpha = {}, a mode that grows is so small that rounding leaves it {digits}, and so too the rows in which it has grown", short(alpha))
        });
        self.outputs.iter().zip(&layout.outputs).filter_map(of_output).chain(stop).chain(amplified).collect()
    }
}

/// Makes the negative values of these outputs 0, and warns of what the tolerance does not explain.
pub fn floor_mean_squares(curve: &mut Curve, mean_squares: &[usize], tolerance: f64) {
    let layout = curve.end.layout.clone();
    for output in mean_squares.iter().map(|&output| &layout.outputs[output]) {
        let (mut highest, mut lowest) = (1.0_f64, (0.0, 0.0));
        let rows = curve.rows.iter_mut().map(|row| (row[0], &mut row[1..]));
        for (alpha, outputs) in rows.chain([(curve.end.alpha, &mut curve.end.outputs[..])]) {
            for value in &mut outputs[output.slots()] {
                highest = highest.max(*value);
                lowest = if *value < lowest.0 { (*value, alpha) } else { lowest };
                *value = if *value < 0.0 { 0.0 } else { *value };
            }
        }
        if -lowest.0 > TOLERANCES * tolerance * highest {
            curve.warnings.push(format!(
                "`{}` is a mean square, but comes out as {} at alpha = {}, and is given as 0; no vectors could have those overlaps",
                output.name,
                short(lowest.0),
                short(lowest.1)
            ));
        }
    }
}
