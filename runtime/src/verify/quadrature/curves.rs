//! Where some functions on a line change their signs.

use itertools::Itertools;
use smallvec::SmallVec;

/// The distance from a break at which its two sides are looked at.
const BESIDE: f64 = 1e-10;
/// Two zeros that are closer than this may be missed.
const NARROWEST: f64 = 1e-6;
/// How closely a zero is located.
const PRECISION: f64 = 1e-13;

pub type Values = SmallVec<[f64; 4]>;

/// Adds the zeros of `count` functions from −`reach` to `reach` to the `breaks`. Each function is smooth but for those
/// breaks and the zeros of the functions before it, and turns at most once in a `step`.
pub fn add_zeros(breaks: &mut Vec<f64>, count: usize, [reach, step]: [f64; 2], mut at: impl FnMut(f64) -> Values) {
    let steps = (2.0 * reach / step).ceil();
    let mut samples = Vec::new();
    let mut new = (0..=steps as usize).map(|own| reach * (2.0 * own as f64 / steps - 1.0)).collect_vec();
    let mut sampled = 0;
    for function in 0..count {
        new.extend(breaks[sampled..].iter().flat_map(|own| [own - BESIDE, own + BESIDE]));
        sampled = breaks.len();
        loop {
            samples.extend(new.drain(..).map(|place| (place, at(place))));
            samples.sort_by(|left, right| left.0.total_cmp(&right.0));
            let own = samples.iter().map(|(place, values)| (*place, values[function]));
            new.extend(own.tuple_windows().flat_map(beside_dip));
            if new.is_empty() {
                break;
            }
        }
        for (left, right) in samples.iter().map(|(place, values)| (*place, values[function])).tuple_windows() {
            if (left.1 > 0.0) != (right.1 > 0.0) && right.0 - left.0 > 3.0 * BESIDE {
                breaks.push(zero([left, right], |place| at(place)[function]));
            }
        }
    }
}

/// Where a function dips towards zero by more than is left, it may cross twice between samples. These are further places to look.
fn beside_dip((left, middle, right): ((f64, f64), (f64, f64), (f64, f64))) -> impl Iterator<Item = f64> {
    let rises = [left, right].map(|side| (side.1 - middle.1) * if middle.1 > 0.0 { 1.0 } else { -1.0 });
    let is_dip = rises.iter().all(|&rise| rise > 0.0) && rises[0].max(rises[1]) > middle.1.abs();
    let sides = [left.0, right.0].into_iter().filter(move |side| is_dip && (side - middle.0).abs() > NARROWEST);
    sides.map(move |side| side.midpoint(middle.0))
}

/// The Illinois method, with a bisection whenever three steps have not halved the bracket.
fn zero([mut old, mut new]: [(f64, f64); 2], mut at: impl FnMut(f64) -> f64) -> f64 {
    let mut widths = [f64::INFINITY; 3];
    loop {
        let width = (new.0 - old.0).abs();
        if width <= PRECISION {
            return old.0.midpoint(new.0);
        }
        let (share, least) = (new.1 / (new.1 - old.1), PRECISION / 2.0 / width);
        let share = if share.is_finite() && width <= widths[0] / 2.0 { share.clamp(least, 1.0 - least) } else { 0.5 };
        let place = new.0 + share * (old.0 - new.0);
        let value = at(place);
        old = if (value > 0.0) == (new.1 > 0.0) { (old.0, old.1 / 2.0) } else { new };
        (new, widths) = ((place, value), [widths[1], widths[2], width]);
    }
}

#[test]
fn two_zeros_between_samples_are_found() {
    let mut found = Vec::new();
    add_zeros(&mut found, 1, [3.0, 0.5], |x| Values::from_elem((x - 0.7).cosh() - 1e-4_f64.cosh(), 1));
    assert!(matches!(found[..], [low, high] if (low - 0.6999).abs().max((high - 0.7001).abs()) < 1e-10), "{found:?}");
}
