//! The side on which each comparison of the state is held during a step, which is known as discontinuity locking.

use itertools::Itertools;

#[derive(Clone, Default)]
pub struct Branches {
    /// For each lock, whether its difference is held below zero.
    pub is_below: Vec<bool>,
    /// How far on the other side it was when it was put there.
    pub slack: Vec<f64>,
    /// For each surface that the state slides along, the locks that change on it. The first is its *leader*.
    pub slides: Vec<Vec<usize>>,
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
    pub fn excess(&self, lock: usize, difference: f64) -> f64 {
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

    pub fn put(&mut self, lock: usize, is_below: bool, difference: f64) {
        self.is_below[lock] = is_below;
        self.slack[lock] = if self.excess(lock, difference) >= 0.0 { 2.0 * difference.abs() } else { 0.0 };
    }
}
