//! Components near zero. One that can only decay towards it neither passes it nor lingers among the subnormal floats.

use itertools::{Itertools, izip};

use super::{field::Field, tolerance::Tolerance};
use crate::{limits, numerics::real::Real};

/// A component that has fallen to this part of its peak is zero if the rest would go within this part of α.
const VANISHED: (f64, f64) = (1e-20, 1e-13);

/// Whether a step has taken a component through a zero at which its derivative vanishes, which no solution does. An error
/// estimate misses that where the derivative falls only at the last moment, as s / (1e-9 + s) does.
pub fn leaps_over<T: Real>(field: &mut Field, tolerance: &Tolerance<T>, alpha: f64, [state, next]: [&[T]; 2]) -> bool {
    let passes = |&at: &usize| {
        let (old, new) = (state[at].rounded(), next[at].rounded());
        (old < 0.0) != (new < 0.0) && old != 0.0 && new.abs() > 10.0 * tolerance.floors[at]
    };
    // Overlaps have either sign, so in a large model some pass zero in every step.
    let plain = field.evaluator.layout().states.iter().filter(|tensor| tensor.overlap.is_none());
    let passing = plain.flat_map(|tensor| tensor.slots()).filter(passes).collect_vec();
    if passing.is_empty() {
        return false;
    }
    let mut resting = |zeros: &[usize], among: &[usize]| {
        let (mut state, mut rhs) = (next.to_vec(), Vec::new());
        zeros.iter().for_each(|&component| state[component] = T::default());
        let has_value = field.rhs((alpha, &state), &mut rhs).is_some();
        among.iter().copied().filter(|&component| has_value && rhs[component] == T::default()).collect_vec()
    };
    // One evaluation clears nearly all. A derivative that is zero at the step's end anyway tells nothing.
    let suspects = resting(&passing, &passing);
    suspects.chunks(1).any(|own| !resting(own, own).is_empty() && resting(&[], own).is_empty())
}

/// The components that have decayed to nothing in a step.
pub fn underflows<T: Real>(tolerance: &Tolerance<T>, [state, next]: [&[T]; 2], alpha: f64) -> Vec<usize> {
    let has_vanished = |(old, new, peak, velocity): (&T, &T, &f64, &f64)| {
        let size = new.rounded().abs();
        size < (VANISHED.0 * peak).min(VANISHED.1 * (alpha * velocity).abs()).max(limits::UNDERFLOW)
            && size < old.rounded().abs()
    };
    izip!(state, next, &tolerance.peaks, &tolerance.velocities).positions(has_vanished).collect()
}
