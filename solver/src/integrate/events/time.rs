//! Finds the next time at which the right-hand side jumps or has a kink.
//!
//! A schedule lists its own. For an expression of α, the compiler gives *switches*, functions
//! whose signs change there. They are sampled at distances from the last such change that grow geometrically; a change of
//! sign is bisected, and where a switch comes near zero and turns back, the turn is searched
//! by golden sections, because a short pulse may lie there.

use std::cmp::Ordering;

use crate::{
    exec::evaluator::Evaluator,
    limits,
    numerics::{
        bisection::{Outcome, Resolution, Sample, first_event},
        golden_section::Bracket,
    },
};

/// The first distance, relative to the time, and the ratio of each to the one before.
const FIRST_DISTANCE: f64 = 1e-7;
const GROWTH: f64 = 1.02;
/// The least samples between two breaks of a schedule.
const SAMPLES: f64 = 50.0;
/// A break lies between neighbouring floats.
const RESOLUTION: Resolution = Resolution { relative: 0.0, absolute: 2.0 * limits::UNDERFLOW };

/// The last time of one smooth interval, and the first of the next.
#[derive(Clone, Copy, Debug)]
pub struct Break {
    pub before: f64,
    pub after: f64,
    pub is_scheduled: bool,
}

struct Search<'e> {
    evaluator: &'e mut Evaluator,
    signs: Vec<Option<Ordering>>,
}

/// The first break between `start` and `end`. `origin` is the last that no schedule made, or the start of the run.
pub fn next(evaluator: &mut Evaluator, origin: f64, start: f64, end: f64) -> Option<Break> {
    // A function may take either side's value at the time of its jump.
    let scheduled = evaluator.next_scheduled_break(start).filter(|&time| time <= end);
    let scheduled = scheduled.map(|time| Break { before: time.next_down(), after: time.next_up(), is_scheduled: true });
    let signs: Vec<_> = evaluator.switches(start).iter().map(|value| value.partial_cmp(&0.0)).collect();
    if signs.is_empty() {
        return scheduled;
    }
    Search { evaluator, signs }.scan(origin, start, scheduled.map_or(end, |own| own.before)).or(scheduled)
}

impl Search<'_> {
    fn has_changed(&mut self, alpha: f64) -> bool {
        self.evaluator.switches(alpha).iter().zip(&self.signs).any(|(value, sign)| value.partial_cmp(&0.0) != *sign)
    }

    fn scan(&mut self, origin: f64, start: f64, end: f64) -> Option<Break> {
        // The last three samples: each a time, and how far each switch is from zero.
        let first: Vec<_> = self.evaluator.switches(start).iter().map(|value| value.abs()).collect();
        let mut samples = [(); 3].map(|()| (start, first.clone()));
        let least = FIRST_DISTANCE * start.abs().max(1.0);
        let (mut distance, longest) = (least, ((end - start) / SAMPLES).max(least));
        // One sample past the end shows a turn in the last interval.
        while samples[1].0 < end {
            let alpha = start + distance;
            distance += ((GROWTH - 1.0) * (alpha - origin)).min(longest);
            samples.rotate_left(1);
            samples[2].0 = alpha;
            let mut has_changed = false;
            for (size, value, sign) in itertools::izip!(&mut samples[2].1, self.evaluator.switches(alpha), &self.signs)
            {
                (*size, has_changed) = (value.abs(), has_changed || value.partial_cmp(&0.0) != *sign);
            }
            let mut changed = has_changed.then_some((samples[1].0, alpha));
            for switch in 0..self.signs.len() {
                let [earlier, middle, later] = [0, 1, 2].map(|sample| samples[sample].1[switch]);
                if middle < earlier && middle <= later {
                    let turn = self.turn(switch, Bracket { ends: [samples[0].0, alpha], best: samples[1].0 }, middle);
                    changed = turn
                        .filter(|&turn| changed.is_none_or(|known| turn < known.1))
                        .map(|turn| (samples[0].0, turn))
                        .or(changed);
                }
            }
            if let Some((before, after)) = changed {
                return self.locate([before, after]).filter(|found| found.after <= end);
            }
        }
        None
    }

    /// A time at which a sign has changed, sought where a switch is nearest to zero. `least` is its size at the best point.
    fn turn(&mut self, switch: usize, mut bracket: Bracket, mut least: f64) -> Option<f64> {
        loop {
            let alpha = bracket.trial()?;
            if self.has_changed(alpha) {
                return Some(alpha);
            }
            let size = self.evaluator.switches(alpha)[switch].abs();
            bracket.narrow(alpha, size < least);
            least = least.min(size);
        }
    }

    fn locate(&mut self, ends: [f64; 2]) -> Option<Break> {
        let mut sample = |at: f64| Sample { at, values: Vec::new(), event: self.has_changed(at).then_some(()) };
        match first_event(ends.map(&mut sample), RESOLUTION, |_| 0.0, sample) {
            Outcome::Event { before, after, .. } => Some(Break { before, after, is_scheduled: false }),
            Outcome::Clear(_) | Outcome::Unresolved(_) => None,
        }
    }
}
