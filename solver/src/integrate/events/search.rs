//! The first event in a step.
//!
//! An interval is halved until each switch is seen to keep its sign in it: by five samples, which must lie further from
//! zero than from a straight line. So two crossings in one step, which leave the signs at its ends alike, are found too.

use super::Event;

/// The samples of one step, after which it is cut short.
const SAMPLES: usize = 20_000;
/// No crossing is placed closer to the start of a step than this part of it.
const EARLIEST: f64 = 1e-40;

#[derive(Clone)]
pub struct Sample {
    /// The part of the step that lies before it.
    pub fraction: f64,
    pub values: Vec<f64>,
    pub event: Option<Event>,
}

/// An event, and the first fraction of the step by which it has happened.
pub type Crossing = (f64, Event);

struct Search<'s> {
    noise: &'s [f64],
    sample: &'s mut dyn FnMut(f64) -> Sample,
    samples: usize,
}

pub fn first(start: &Sample, end: &Sample, noise: &[f64], sample: &mut dyn FnMut(f64) -> Sample) -> Option<Crossing> {
    let middle = sample(0.5);
    Search { noise, sample, samples: 0 }.scan([start, &middle, end])
}

impl Search<'_> {
    fn scan(&mut self, [start, middle, end]: [&Sample; 3]) -> Option<Crossing> {
        if end.fraction - start.fraction <= (4.0 * f64::EPSILON * end.fraction).max(EARLIEST) {
            return [middle, end].into_iter().find_map(|own| Some((own.fraction, own.event.clone()?)));
        } else if self.samples > SAMPLES && start.fraction > 0.0 {
            return Some((start.fraction, Event::Unresolved));
        }
        self.samples += 2;
        let [early, late] = [start, end].map(|own| (self.sample)(own.fraction.midpoint(middle.fraction)));
        let samples = [start, &early, middle, &late, end];
        let keeps_sign = |switch: usize| {
            let values = samples.map(|own| own.values.get(switch).copied().unwrap_or(f64::NAN));
            keeps_sign(values, self.noise.get(switch).copied().unwrap_or(super::branches::SHARE_SLACK))
        };
        if samples[1..].iter().all(|own| own.event.is_none()) && (0..start.values.len()).all(keeps_sign) {
            return None;
        }
        self.scan([start, &early, middle]).or_else(|| self.scan([middle, &late, end]))
    }
}

/// From evenly spaced values. Of one that is not finite, nothing can be told.
fn keeps_sign(values: [f64; 5], noise: f64) -> bool {
    let (low, high) =
        values.iter().fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), &own| (own.min(low), own.max(high)));
    if values.iter().any(|value| !value.is_finite()) || high - low <= noise {
        return true;
    }
    let rise = values[4] - values[0];
    let bend = (1..4).map(|at| (values[at] - values[0] - rise * at as f64 / 4.0).abs()).fold(0.0, f64::max);
    let distance = low.max(-high);
    distance > 2.0 * bend || distance >= 0.0 && bend <= 0.05 * rise.abs() + noise
}
