//! The recursion that takes every power to zero, which leaves an orthant probability.
//!
//! Where fields are linearly dependent, the δs of some make others zero. Such a term is meant as if each field had
//! a small noise, each far smaller than the last, in a random order. A δ of a field that is zero then gives odd
//! powers of those sizes. They cancel in any sum that is finite, and so are left out, with their rounding.

use super::{
    gaussian::Gaussian,
    real::{Real, Value},
};

impl<T: Real> Gaussian<T> {
    fn changed(&self, changes: [(usize, i32); 2]) -> T::Value {
        let mut changed = *self;
        changes.into_iter().for_each(|(field, change)| changed.powers[field] += change);
        changed.average()
    }

    /// Since u h_{p−1} = p h_p, Stein's lemma gives p_a M(p) = Σ_b c_ab M(p − e_a − e_b). That takes a positive power
    /// down, and one below −1 up. At −1 the field is held at zero.
    pub fn average(&self) -> T::Value {
        let (fields, powers, whole) = (0..self.count, &self.powers, |number: i32| T::Value::from(number.into()));
        if let Some(own) = fields.clone().filter(|&field| powers[field] < 0).max_by_key(|&field| powers[field]) {
            let covariance = self.covariance[own].map(T::value);
            if self.has_vanished(own) {
                return whole(0);
            }
            if powers[own] == -1 {
                return self.given(own).average() / (T::Value::TAU * covariance[own]).root();
            }
            let others = fields.filter(|&other| other != own);
            let others =
                others.fold(whole(0), |total, other| total + covariance[other] * self.changed([(own, 1), (other, -1)]));
            let raised =
                if powers[own] == -2 { whole(0) } else { whole(powers[own] + 2) * self.changed([(own, 1); 2]) };
            return (raised - others) / covariance[own];
        }
        let Some(own) = fields.clone().find(|&field| powers[field] > 0) else { return self.orthant() };
        let term = |other: usize| self.covariance[own][other].value() * self.changed([(own, -1), (other, -1)]);
        fields.fold(whole(0), |total, other| total + term(other)) / whole(powers[own])
    }
}
