//! The root finder: bisection with an exclusion test, which finds the first of any number of roots.
//!
//! An interval is halved, from the left, until each function is seen to keep its sign in it: by five samples, which must
//! lie further from zero than from a straight line. So two roots that leave the signs at the ends alike are found too.

/// The samples after which a search gives up.
const SAMPLES: usize = 20_000;

/// What is seen at one point.
pub struct Sample<E> {
    pub at: f64,
    /// The functions whose roots may be events. With none, this is plain bisection on `event`.
    pub values: Vec<f64>,
    /// What has happened by this point.
    pub event: Option<E>,
}

pub enum Outcome<E> {
    /// There is no event. This is the sample at the end.
    Clear(Sample<E>),
    /// The last point without the event, and the first with it.
    Event { before: f64, after: f64, event: E },
    /// There is none up to this point, and the functions vary too much to go further.
    Unresolved(f64),
}

/// An interval is not halved once it is as short as either of these.
#[derive(Clone, Copy)]
pub struct Resolution {
    pub relative: f64,
    pub absolute: f64,
}

/// The first event after `start`, up to `end`. `noise` gives the rounding of the numbered function.
pub fn first_event<E>(
    [mut start, end]: [Sample<E>; 2],
    resolution: Resolution,
    noise: impl Fn(usize) -> f64,
    mut sample: impl FnMut(f64) -> Sample<E>,
) -> Outcome<E> {
    let (origin, mut samples) = (start.at, 0);
    // The middle and the end of each interval that is still to be searched, the next one last.
    let mut pending = vec![(sample(start.at.midpoint(end.at)), end)];
    while let Some((middle, mut end)) = pending.pop() {
        let shortest = (resolution.relative * end.at.abs()).max(resolution.absolute);
        if end.at - start.at <= shortest || middle.at <= start.at || middle.at >= end.at {
            if let Some(event) = middle.event.filter(|_| middle.at > start.at) {
                return Outcome::Event { before: start.at, after: middle.at, event };
            } else if let Some(event) = end.event.take() {
                return Outcome::Event { before: middle.at, after: end.at, event };
            }
            start = end;
            continue;
        } else if samples > SAMPLES && start.at > origin {
            return Outcome::Unresolved(start.at);
        }
        samples += 2;
        let [early, late] = [start.at, end.at].map(|at| sample(at.midpoint(middle.at)));
        let five = [&start, &early, &middle, &late, &end];
        let is_excluded = |function: usize| {
            keeps_sign(five.map(|own| own.values.get(function).copied().unwrap_or(f64::NAN)), noise(function))
        };
        if five[1..].iter().all(|own| own.event.is_none()) && (0..start.values.len()).all(is_excluded) {
            start = end;
        } else {
            pending.extend([(late, end), (early, middle)]);
        }
    }
    Outcome::Clear(start)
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

#[cfg(test)]
mod tests {
    use super::*;

    /// The event is that the function is negative.
    fn search(function: impl Fn(f64) -> f64, ends: [f64; 2], noise: f64) -> Outcome<()> {
        let sample = |at: f64| Sample { at, values: vec![function(at)], event: (function(at) < 0.0).then_some(()) };
        first_event(ends.map(sample), Resolution { relative: 0.0, absolute: 1e-300 }, |_| noise, sample)
    }

    #[test]
    fn a_root_is_bracketed_by_neighbouring_floats() {
        let Outcome::Event { before, after, .. } = search(f64::cos, [0.0, 3.0], 0.0) else { panic!() };
        assert_eq!([before, after], [std::f64::consts::FRAC_PI_2, before.next_up()]);
    }

    #[test]
    fn the_first_of_two_close_roots_is_found() {
        let Outcome::Event { after, .. } = search(|x| (x - 0.3) * (x - 0.3001), [0.0, 1.0], 0.0) else { panic!() };
        assert_eq!(after, 0.3_f64.next_up());
    }

    #[test]
    fn a_root_at_zero_is_found_to_the_absolute_resolution() {
        let Outcome::Event { before, after, .. } = search(|x| -x, [-1.0, 2.0], 0.0) else { panic!() };
        assert!(before <= 0.0 && after > 0.0 && after - before <= 1e-300);
    }

    #[test]
    fn a_near_miss_is_clear_and_so_is_noise_that_is_known() {
        assert!(matches!(
            search(|x| (x - 0.3).powi(2) + 1e-12, [0.0, 1.0], 0.0),
            Outcome::Clear(Sample { at: 1.0, .. })
        ));
        let ragged = |x: f64| 1e-9 * (1e13 * x * x).sin().powi(2);
        assert!(matches!(search(ragged, [0.0, 1.0], 1e-9), Outcome::Clear(_)));
        assert!(matches!(search(ragged, [0.0, 1.0], 0.0), Outcome::Unresolved(_)));
    }
}
