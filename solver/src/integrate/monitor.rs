//! What a run measures only now and then: its rounding, its nearly equal components and its modes.

use itertools::{Itertools, izip};

use super::{
    field::{Clock, Field},
    modes::{self, Modes},
    pairs::{self, Pair},
    tolerance::Tolerance,
};
use crate::numerics::{
    real::Real,
    slices::{largest, rounded},
};

/// An inspection is due after so many steps, after so many rejections, or once steps have grown by this factor.
const STEPS: usize = 40;
const REJECTIONS: usize = 8;
const LENGTHENED: f64 = 30.0;
/// Where a component has come to rest, one is also due once α has grown by this factor.
const LATER: f64 = 1.1;
/// The dimension of the Krylov space, and what it is where a slow mode may lie hidden.
const DIMENSIONS: (usize, usize) = (5, 24);
/// At the default tolerance, a step's length times the rate of a growing mode: explicit, and implicit.
const REACH: (f64, f64) = (0.35, 0.1);
/// Where the model reads α, it may change on the scale of α itself. No step is longer than this part of it, or of `EARLY`.
const TIME_SCALE: f64 = 0.3;
const EARLY: f64 = 50.0;
/// A linear system is nearly singular where elimination cancels this many digits.
const NEARLY_SINGULAR: f64 = 1e-5;

#[derive(Default)]
pub struct Monitor {
    /// The length of the last step.
    pub length: f64,
    /// Since the last inspection.
    steps: usize,
    pub rejections: usize,
    /// The length of a step at the last inspection, and the time of the last thorough one.
    inspected: (f64, f64),
    /// The time of the last inspection, and whether there has been a jump since.
    alpha: f64,
    pub has_jumped: bool,
    pub has_inspected: bool,
    radius: f64,
    /// The modulus of the eigenvalue of the mode that grows.
    growth: f64,
    start: Vec<f64>,
    /// The margin of the linear systems at the first inspection.
    first_margin: Option<f64>,
    /// Room for the state in floats.
    pub plain: Vec<f64>,
}

impl Monitor {
    pub fn new(start: &[f64]) -> Self {
        Self { start: start.to_vec(), ..Self::default() }
    }

    /// The longest step. It changes seldom, since bdf needs equal steps to raise its order.
    pub fn longest<T>(&self, field: &Field, tolerance: &Tolerance<T>, alpha: f64, is_implicit: bool) -> f64 {
        let by_growth = tolerance.looseness * if is_implicit { REACH.1 } else { REACH.0 } / self.growth;
        if field.evaluator.is_timed() {
            by_growth.min((TIME_SCALE * alpha.abs().max(EARLY)).log2().floor().exp2())
        } else {
            by_growth
        }
    }

    /// Gives the steps since the last inspection, if another is due. A component that has come to rest holds no step back,
    /// and shows nothing if its mode turns to growth.
    pub fn count_step<T: Real>(&mut self, tolerance: &Tolerance<T>, alpha: f64) -> Option<usize> {
        self.steps += 1;
        let may_have_turned = self.has_jumped || alpha.abs() > LATER * self.alpha;
        let has_lengthened = self.length > LENGTHENED * self.inspected.0 && self.length * self.radius > 1.0;
        (self.steps >= STEPS
            || self.rejections >= REJECTIONS
            || has_lengthened
            || may_have_turned && tolerance.has_slowed())
        .then(|| std::mem::take(&mut self.steps))
    }

    /// Takes in a step that an event has cut short, and says whether an inspection is due.
    pub fn count_event(&mut self) -> bool {
        self.steps += 1;
        self.steps >= STEPS && std::mem::take(&mut self.steps) > 0
    }

    /// Measures at the first of two states that are about a step apart. `is_slow` says that the motion is near its rounding.
    pub fn inspect<T: Real>(
        &mut self,
        field: &mut Field,
        tolerance: &mut Tolerance<T>,
        clock: Clock,
        ends: [&[T]; 2],
        is_slow: bool,
    ) -> Modes {
        let (alpha, state) = (clock.after(0.0), rounded(ends[0]));
        (self.alpha, self.has_jumped, self.has_inspected) = (alpha.abs(), false, true);
        tolerance.noise.measure(field, clock, ends, &tolerance.accumulated);
        tolerance.pairs = pairs::find(ends[0]);
        if !tolerance.pairs.is_empty() && self.length * self.radius > pairs::SLAVED {
            pairs::drop_slaved(&mut tolerance.pairs, field, (alpha, ends[0]), &tolerance.velocities, self.length);
        }
        self.first_margin = self.first_margin.or(field.evaluator.least_margin().map(|own| own.1));
        let is_close = |&Pair { left, right, .. }: &Pair| {
            (ends[0][left] - ends[0][right]).rounded().abs() < 1e7 * T::EPSILON * state[left].abs()
        };
        let is_thorough = (is_slow || tolerance.pairs.iter().any(is_close))
            && (self.growth > 0.0 || alpha.abs() >= 2.0 * self.inspected.1);
        (self.inspected, self.rejections) =
            ((self.length, if is_thorough { alpha.abs() } else { self.inspected.1 }), 0);
        // A component that rests where it started, or at zero, has no mode to hide.
        let mut units = izip!(&state, &self.start, &tolerance.velocities)
            .map(|(&value, &start, &velocity)| f64::from(velocity != 0.0 || value != start && value != 0.0))
            .collect_vec();
        for slots in field.evaluator.layout().states.iter().map(|tensor| tensor.slots()) {
            let size = Some(largest(&tolerance.peaks[slots.clone()])).filter(|size| size.is_normal()).unwrap_or(1.0);
            units[slots].iter_mut().for_each(|unit| *unit *= size.max(1e-4 * largest(&tolerance.peaks)));
        }
        let dimension =
            state.len().min(if is_thorough { DIMENSIONS.1 } else { DIMENSIONS.0 + usize::from(state.len() < 9) * 3 });
        let modes = modes::find(field, (alpha, &state), &units, &tolerance.velocities, dimension);
        (self.radius, self.growth) = (modes.radius, modes.growth.as_ref().map_or(0.0, |own| own.eigenvalue.norm()));
        tolerance.noise.radius = modes.radius;
        modes
    }

    /// The linear system that has become so nearly singular that its rounding is as large as the motion. To go on would
    /// carry the run through the singularity, to states that cannot be.
    pub fn swamped<'f, T: Real>(&self, field: &'f Field, tolerance: &Tolerance<T>) -> Option<&'f str> {
        let (system, margin) = field.evaluator.least_margin()?;
        // The Jacobian is in floats, whatever the run is in.
        let is_noisy =
            largest(&tolerance.noise.rhs) * (f64::EPSILON / T::EPSILON) > 1e-4 * largest(&tolerance.velocities);
        (margin < NEARLY_SINGULAR * self.first_margin? && (is_noisy || margin < 1e-10 * self.first_margin?))
            .then_some(system)
    }
}
