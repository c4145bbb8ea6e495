//! How the branches change at a crossing.
//!
//! Where the fields on both sides of a surface point at it, the state slides along it (A. F. Filippov, Differential
//! Equations with Discontinuous Righthand Sides, 1988).

use itertools::Itertools;

use crate::{
    integrate::field::{At, Field, SlidingMode, sliding_weights},
    numerics::{
        real::Real,
        slices::{add_multiple, generic, largest, rounded},
    },
};

/// How far past 0 or 1 a weight may be by rounding.
pub const WEIGHT_SLACK: f64 = 1e-9;
/// Within this part of its own scale, a difference is on its surface.
const ON_SURFACE: f64 = 1e-9;
/// Two normals or two fields that agree to this part are the same.
const SAME: f64 = 1e-6;

pub fn is_released(weight: f64) -> bool {
    !(-WEIGHT_SLACK..=1.0 + WEIGHT_SLACK).contains(&weight)
}

/// The surfaces through one state.
struct Surfaces<'s, T> {
    field: &'s mut Field,
    alpha: f64,
    state: &'s mut [T],
    /// The length of a step, which tells how far the state and the time count as moving.
    length: f64,
}

/// Chooses the sides on which a run goes on: after the lock `crossed` has, or after a jump in time or the end of a slide.
/// `before` has the differences before the jump, and `noise` their rounding.
pub fn settle<T: Real>(
    field: &mut Field,
    (alpha, state): (f64, &mut [T]),
    length: f64,
    mut crossed: Option<usize>,
    (before, noise): (&[f64], &[f64]),
) -> Result<(), String> {
    let mut surfaces = Surfaces { field, alpha, state, length };
    if let Some(lock) = crossed {
        surfaces.land_on(lock);
    }
    for _ in 0..100 + 4 * before.len() {
        let differences = surfaces.field.differences((alpha, &*surfaces.state));
        if let Some(lock) = crossed.take().or_else(|| surfaces.field.branches.crossed(&differences, noise)) {
            surfaces.cross(lock, &differences);
        } else if !surfaces.release(&differences, before) {
            return surfaces.require_unique();
        }
    }
    Err("no choice of its branches agrees with their conditions".to_owned())
}

impl<T: Real> Surfaces<'_, T> {
    /// The field, and how fast it changes one difference.
    fn rate(&mut self, lock: usize) -> (Vec<T>, f64) {
        let (at, mut rhs) = ((self.alpha, &*self.state), Vec::new());
        let rate = self.field.rhs(at, &mut rhs).map_or(f64::NAN, |()| self.field.rates(at, &rhs, 1.0)[lock].rounded());
        (rhs, rate)
    }

    /// Takes back the rounding by which the state is past a surface, so that what stops at zero is zero.
    fn land_on(&mut self, lock: usize) {
        let difference = self.field.differences((self.alpha, &*self.state))[lock];
        let (rhs, rate) = self.rate(lock);
        if (difference / rate).abs() < ON_SURFACE * self.length {
            let back = rhs.iter().map(|&own| own / rate.into()).collect_vec();
            add_multiple(self.state, (-difference).into(), &back);
        }
    }

    /// The change of each difference along two generic directions, each about as long as the state and a step's motion.
    /// With a sliding mode, they keep to the surfaces of the slides, on which surfaces that differ elsewhere may be one.
    fn normals(&mut self, rhs: &[T], sliding: Option<&SlidingMode<T>>) -> [Vec<f64>; 2] {
        [0, 1].map(|draw| {
            let entry = |(at, (value, rate)): (usize, (&T, &T))| {
                T::from(generic(at, draw) * (value.rounded().abs() + self.length * rate.rounded().abs()))
            };
            let mut direction = self.state.iter().zip(rhs).enumerate().map(entry).collect_vec();
            self.field.symmetry.impose(&mut direction);
            let (at, speed) = ((self.alpha, &*self.state), generic(rhs.len(), draw) * self.length);
            if let Some(sliding) = sliding {
                let drift = self.field.rates(at, &direction, speed);
                let drifts = self.field.branches.leaders().map(|leader| drift[leader]);
                let weights = sliding_weights(&sliding.normals, drifts);
                weights.zip(&sliding.jumps).for_each(|(weight, jump)| add_multiple(&mut direction, weight, jump));
            }
            rounded(&self.field.rates(at, &direction, speed))
        })
    }

    /// Changes the side of a lock and of all on the same surface, and starts to slide if the field there points back.
    fn cross(&mut self, lock: usize, differences: &[f64]) {
        let (rhs, rate_before) = self.rate(lock);
        let sliding =
            self.field.branches.is_sliding().then(|| self.field.sliding_mode((self.alpha, &*self.state))).flatten();
        let [first, second] = self.normals(&rhs, sliding.as_ref());
        let branches = &mut self.field.branches;
        let (is_below, near) = (!branches.is_below[lock], ON_SURFACE * first[lock].abs().max(second[lock].abs()));
        let is_on_surface = differences[lock].abs() <= near + 2.0 * branches.slack[lock];
        let is_twin = |&other: &usize| {
            let ratio = first[other] / first[lock];
            let is_parallel =
                ratio.is_normal() && (second[other] / ratio - second[lock]).abs() <= SAME * second[lock].abs();
            let is_here = (differences[other] / ratio - differences[lock]).abs() <= 1e-4 * near;
            other != lock && is_on_surface && is_parallel && is_here && !branches.sliding().contains(&other)
        };
        let members = [lock].into_iter().chain((0..differences.len()).filter(is_twin)).collect_vec();
        for &member in &members {
            let is_opposite = member != lock && first[member] / first[lock] < 0.0;
            branches.put(member, is_below != is_opposite, differences[member]);
        }
        self.field.lock(&[]);
        let onwards = if is_below { -1.0 } else { 1.0 };
        if is_on_surface && onwards * rate_before >= 0.0 && onwards * self.rate(lock).1 < 0.0 {
            self.field.branches.slides.push(members);
        }
    }

    /// Ends a slide whose surface has jumped away or no longer attracts, and says whether there was one.
    fn release(&mut self, differences: &[f64], before: &[f64]) -> bool {
        let at = (self.alpha, &*self.state);
        let Some(sliding) = self.field.branches.is_sliding().then(|| self.field.sliding_mode(at)).flatten() else {
            return false;
        };
        let [scales, _] = self.normals(&sliding.base, None);
        let branches = &mut self.field.branches;
        for (slide, leader) in branches.leaders().enumerate().collect_vec() {
            let (weight, normal) = (sliding.weights[slide].rounded(), sliding.normals[slide][slide].rounded());
            let turns = if (differences[leader] - before[leader]).abs() > ON_SURFACE * scales[leader].abs() {
                branches.excess(leader, differences[leader]) > 0.0
            } else if branches.excess(leader, normal) >= 0.0 {
                // The sides now push apart, or alike. The one that is held does if it points at the surface.
                branches.excess(leader, -weight * normal) > 0.0
            } else if is_released(weight) {
                weight > 0.5
            } else {
                continue;
            };
            for member in branches.slides.remove(slide) {
                branches.put(member, branches.is_below[member] != turns, differences[member]);
            }
            self.field.lock(&[]);
            return true;
        }
        self.part(&sliding, differences)
    }

    /// Frees a lock that shared a surface only on a slide that has ended, and says whether there was one.
    fn part(&mut self, sliding: &SlidingMode<T>, differences: &[f64]) -> bool {
        let Some((lock, rate)) = self.leaving(sliding) else { return false };
        let branches = &mut self.field.branches;
        branches.slides.iter_mut().for_each(|slide| slide.retain(|&own| own != lock));
        branches.slides.retain(|slide| !slide.is_empty());
        branches.put(lock, rate < 0.0, differences[lock]);
        self.field.lock(&[]);
        true
    }

    /// A sliding lock that the sliding mode does not hold on its surface, and its rate.
    fn leaving(&mut self, sliding: &SlidingMode<T>) -> Option<(usize, f64)> {
        let (at, mut rhs) = ((self.alpha, &*self.state), sliding.base.clone());
        let mut scales = rounded(&self.field.rates(at, &rhs, 1.0)).into_iter().map(f64::abs).collect_vec();
        for (&weight, jump) in sliding.weights.iter().zip(&sliding.jumps) {
            add_multiple(&mut rhs, weight, jump);
            scales
                .iter_mut()
                .zip(self.field.rates(at, jump, 0.0))
                .for_each(|(scale, own)| *scale += own.rounded().abs());
        }
        let rates = rounded(&self.field.rates(at, &rhs, 1.0));
        let locks = self.field.branches.sliding().filter(|&lock| rates[lock].abs() > SAME * scales[lock]);
        locks.last().map(|lock| (lock, rates[lock]))
    }

    /// On several surfaces at once, Filippov's field is unique only if their jumps add up.
    fn require_unique(&mut self) -> Result<(), String> {
        let (at, slides): (At<T>, _) = ((self.alpha, self.state), (0..self.field.branches.slides.len()).collect_vec());
        let Some(sliding) = (slides.len() > 1).then(|| self.field.sliding_mode(at)).flatten() else { return Ok(()) };
        let mut excess = Vec::new();
        self.field.lock(&slides);
        self.field.one_side(at, &mut excess);
        self.field.lock(&[]);
        sliding.jumps.iter().chain([&sliding.base]).for_each(|part| add_multiple(&mut excess, (-1.0).into(), part));
        let size = sliding.jumps.iter().map(|jump| largest(&rounded(jump))).fold(0.0, f64::max);
        if largest(&rounded(&excess)) > SAME * size {
            return Err(
                "it slides along several conditions that act jointly, where its motion is not unique".to_owned()
            );
        }
        Ok(())
    }
}
