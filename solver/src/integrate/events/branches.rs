//! The side on which each comparison of the state is held, and how that changes at a crossing.
//!
//! Where the fields on both sides of a surface point at it, the state slides along it (A. F. Filippov, Differential
//! Equations with Discontinuous Righthand Sides, 1988).

use itertools::Itertools;

use crate::{
    evaluator::Real,
    integrate::field::{At, Blend, Field, add_multiple, generic, holding_shares, largest, rounded},
};

/// How far past 0 or 1 a share may be by rounding.
pub const SHARE_SLACK: f64 = 1e-9;
/// Within this part of its own scale, a difference is on its surface.
const ON_SURFACE: f64 = 1e-9;
/// Two normals or two fields that agree to this part are the same.
const SAME: f64 = 1e-6;

#[derive(Clone, Default)]
pub struct Branches {
    /// For each lock, whether its difference is held below zero.
    is_below: Vec<bool>,
    /// How far on the other side it was when it was put there.
    slack: Vec<f64>,
    /// For each surface that the state slides along, the locks that change on it. The first is its *leader*.
    slides: Vec<Vec<usize>>,
}

pub fn is_released(share: f64) -> bool {
    !(-SHARE_SLACK..=1.0 + SHARE_SLACK).contains(&share)
}

impl Branches {
    pub fn on_sides_of(differences: &[f64]) -> Self {
        let is_below = differences.iter().map(|&difference| difference < 0.0).collect();
        Self { is_below, slack: vec![0.0; differences.len()], slides: Vec::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.is_below.is_empty()
    }

    pub fn is_sliding(&self) -> bool {
        !self.slides.is_empty()
    }

    pub fn leaders(&self) -> impl Iterator<Item = usize> {
        self.slides.iter().map(|slide| slide[0])
    }

    pub fn sliding(&self) -> impl Iterator<Item = usize> {
        self.slides.iter().flatten().copied()
    }

    pub fn write(&self, turned: &[usize], locks: &mut [f64]) {
        for (lock, &is_below) in locks.iter_mut().zip(&self.is_below) {
            *lock = if is_below { f64::NEG_INFINITY } else { f64::INFINITY };
        }
        turned.iter().flat_map(|&slide| &self.slides[slide]).for_each(|&lock| locks[lock] *= -1.0);
    }

    /// How far a difference is on the side where it is not held.
    fn excess(&self, lock: usize, difference: f64) -> f64 {
        if self.is_below[lock] { difference } else { -difference }
    }

    /// The first lock that is on the wrong side. A tie belongs to the upper one.
    pub fn crossed(&self, differences: &[f64], noise: &[f64]) -> Option<usize> {
        (0..self.is_below.len()).find(|&lock| {
            let (excess, allowed) = (self.excess(lock, differences[lock]), self.slack[lock] + noise[lock]);
            excess > allowed && !self.sliding().contains(&lock)
        })
    }

    /// Takes the slack from the locks that have come to their own sides.
    pub fn tighten(&mut self, differences: &[f64]) {
        for (lock, &difference) in differences.iter().enumerate().take(self.slack.len()) {
            if self.slack[lock] > 0.0 && self.excess(lock, difference) < -self.slack[lock] {
                self.slack[lock] = 0.0;
            }
        }
    }

    fn put(&mut self, lock: usize, is_below: bool, difference: f64) {
        self.is_below[lock] = is_below;
        self.slack[lock] = if self.excess(lock, difference) >= 0.0 { 2.0 * difference.abs() } else { 0.0 };
    }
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
    /// With a blend, they keep to the surfaces of the slides, on which surfaces that differ elsewhere may be one.
    fn normals(&mut self, rhs: &[T], blend: Option<&Blend<T>>) -> [Vec<f64>; 2] {
        [0, 1].map(|draw| {
            let entry = |(at, (value, rate)): (usize, (&T, &T))| {
                T::from(generic(at, draw) * (value.rounded().abs() + self.length * rate.rounded().abs()))
            };
            let mut direction = self.state.iter().zip(rhs).enumerate().map(entry).collect_vec();
            self.field.symmetry.impose(&mut direction);
            let (at, speed) = ((self.alpha, &*self.state), generic(rhs.len(), draw) * self.length);
            if let Some(blend) = blend {
                let drift = self.field.rates(at, &direction, speed);
                let drifts = self.field.branches.leaders().map(|leader| drift[leader]);
                let shares = holding_shares(&blend.normals, drifts);
                shares.zip(&blend.jumps).for_each(|(share, jump)| add_multiple(&mut direction, share, jump));
            }
            rounded(&self.field.rates(at, &direction, speed))
        })
    }

    /// Changes the side of a lock and of all on the same surface, and starts to slide if the field there points back.
    fn cross(&mut self, lock: usize, differences: &[f64]) {
        let (rhs, rate_before) = self.rate(lock);
        let blend = self.field.branches.is_sliding().then(|| self.field.blend((self.alpha, &*self.state))).flatten();
        let [first, second] = self.normals(&rhs, blend.as_ref());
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
        let Some(blend) = self.field.branches.is_sliding().then(|| self.field.blend(at)).flatten() else {
            return false;
        };
        let [scales, _] = self.normals(&blend.base, None);
        let branches = &mut self.field.branches;
        for (slide, leader) in branches.leaders().enumerate().collect_vec() {
            let (share, normal) = (blend.shares[slide].rounded(), blend.normals[slide][slide].rounded());
            let turns = if (differences[leader] - before[leader]).abs() > ON_SURFACE * scales[leader].abs() {
                branches.excess(leader, differences[leader]) > 0.0
            } else if branches.excess(leader, normal) >= 0.0 {
                // The sides now push apart, or alike. The one that is held does if it points at the surface.
                branches.excess(leader, -share * normal) > 0.0
            } else if is_released(share) {
                share > 0.5
            } else {
                continue;
            };
            for member in branches.slides.remove(slide) {
                branches.put(member, branches.is_below[member] != turns, differences[member]);
            }
            self.field.lock(&[]);
            return true;
        }
        self.part(&blend, differences)
    }

    /// Frees a lock that shared a surface only on a slide that has ended, and says whether there was one.
    fn part(&mut self, blend: &Blend<T>, differences: &[f64]) -> bool {
        let Some((lock, rate)) = self.leaving(blend) else { return false };
        let branches = &mut self.field.branches;
        branches.slides.iter_mut().for_each(|slide| slide.retain(|&own| own != lock));
        branches.slides.retain(|slide| !slide.is_empty());
        branches.put(lock, rate < 0.0, differences[lock]);
        self.field.lock(&[]);
        true
    }

    /// A sliding lock that the blend does not hold on its surface, and its rate.
    fn leaving(&mut self, blend: &Blend<T>) -> Option<(usize, f64)> {
        let (at, mut rhs) = ((self.alpha, &*self.state), blend.base.clone());
        let mut scales = rounded(&self.field.rates(at, &rhs, 1.0)).into_iter().map(f64::abs).collect_vec();
        for (&share, jump) in blend.shares.iter().zip(&blend.jumps) {
            add_multiple(&mut rhs, share, jump);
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
        let Some(blend) = (slides.len() > 1).then(|| self.field.blend(at)).flatten() else { return Ok(()) };
        let mut excess = Vec::new();
        self.field.lock(&slides);
        self.field.one_side(at, &mut excess);
        self.field.lock(&[]);
        blend.jumps.iter().chain([&blend.base]).for_each(|part| add_multiple(&mut excess, (-1.0).into(), part));
        let size = blend.jumps.iter().map(|jump| largest(&rounded(jump))).fold(0.0, f64::max);
        if largest(&rounded(&excess)) > SAME * size {
            return Err(
                "it slides along several conditions that act jointly, where its motion is not unique".to_owned()
            );
        }
        Ok(())
    }
}
