//! The explicit and the implicit method, and the choice between them.
//!
//! They are not diffsol's own steppers, since those fix the norm, its weights and the kind of number for a whole solve.

pub mod bdf;
pub mod cost;
mod newton_matrix;
pub mod runge_kutta;
pub mod stiffness;

use super::{
    field::{Clock, Field},
    tolerance::Tolerance,
};

pub trait Method<T> {
    /// Tries a step, and gives its error estimate over the tolerance, or `None` if it has no finite result.
    fn attempt(&mut self, field: &mut Field, tolerance: &mut Tolerance<T>, clock: Clock, length: f64) -> Option<f64>;
    /// The state before the attempt, and after it.
    fn ends(&self) -> [&[T]; 2];
    /// The factor for the length of the next attempt, after one that is refused.
    fn reject(&mut self, error: Option<f64>) -> f64;
    /// Keeps the attempt for [`Self::interpolate`], and gives the factor for the length of the next.
    fn accept(&mut self, tolerance: &Tolerance<T>, error: f64) -> f64;
    /// Writes the state at a fraction of the accepted step.
    fn interpolate(&self, fraction: f64, state: &mut Vec<T>);
    /// Moves to the end of the accepted step, at which the listed components have become zero.
    fn advance(&mut self, field: &mut Field, alpha: f64, zeros: &[usize]);
}

/// An accepted step.
pub struct Step<'s, T> {
    pub method: &'s dyn Method<T>,
    /// At its start.
    pub clock: Clock,
    pub length: f64,
    pub end: f64,
}

impl<T: Copy> Step<'_, T> {
    pub fn alpha(&self, fraction: f64) -> f64 {
        if fraction == 1.0 { self.end } else { self.clock.after(fraction * self.length) }
    }

    pub fn fraction(&self, alpha: f64) -> f64 {
        if alpha >= self.end { 1.0 } else { (self.clock.until(alpha) / self.length).clamp(0.0, 1.0) }
    }

    pub fn interpolate(&self, fraction: f64, state: &mut Vec<T>) {
        if fraction == 0.0 || fraction == 1.0 {
            self.method.ends()[fraction as usize].clone_into(state);
        } else {
            self.method.interpolate(fraction, state);
        }
    }
}
