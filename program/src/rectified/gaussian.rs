//! A few Gaussian fields with their powers, and their conditional and merged forms.

use std::array::from_fn;

use super::{FIELDS, Rectified, real::Real};

#[derive(Clone, Copy)]
pub struct Gaussian<T> {
    pub count: usize,
    pub powers: [i32; FIELDS],
    pub covariance: [[T; FIELDS]; FIELDS],
    /// Each field's regression on the last two that were held at zero.
    pub regression: [[f64; 2]; FIELDS],
    /// The factor by which holding fields at zero has magnified the rounding of the covariance.
    magnification: f64,
}

impl<T: Real> Gaussian<T> {
    fn new(count: usize, powers: [i32; FIELDS], mut entry: impl FnMut(usize, usize) -> T) -> Self {
        let mut covariance = [[T::from(0.0); FIELDS]; FIELDS];
        for (row, column) in (0..count).flat_map(|row| (row..count).map(move |column| (row, column))) {
            covariance[row][column] = entry(row, column);
            covariance[column][row] = covariance[row][column];
        }
        Self { count, powers, covariance, regression: [[0.0; 2]; FIELDS], magnification: 1.0 }
    }

    /// Whether the δs of other fields have made one zero.
    pub fn has_vanished(&self, field: usize) -> bool {
        self.covariance[field][field].plain() < T::VANISHED.max(T::MAGNIFIED * self.magnification)
    }

    /// The fields over their standard deviations.
    pub fn standardised(count: usize, powers: [i32; FIELDS], covariance: &[[T::Value; FIELDS]; FIELDS]) -> Self {
        let deviations: [T; FIELDS] =
            from_fn(|field| if field < count { T::of(covariance[field][field]).root() } else { T::from(1.0) });
        Self::new(count, powers, |row, column| match row == column {
            true => T::from(1.0),
            false => T::of(covariance[row][column]) / (deviations[row] * deviations[column]),
        })
    }

    /// Makes one of the standard fields that are parallel, with the factor that this gives. `None` if the average is zero.
    pub fn merged(self) -> Option<(T::Value, Self)> {
        let is_along = |row: usize, column: usize, sign: f64| {
            (T::from(1.0) - T::from(sign) * self.covariance[row][column]).plain() < T::ROUNDING / 2.0
        };
        let (mut groups, mut count) = ([0; FIELDS], 0);
        for field in 0..self.count {
            if (0..field).any(|earlier| is_along(earlier, field, -1.0)) {
                return None;
            }
            groups[field] = (0..field).find(|&earlier| is_along(earlier, field, 1.0)).map_or(count, |own| groups[own]);
            count = count.max(groups[field] + 1);
        }
        if count == self.count {
            return Some((1.0.into(), self));
        }
        let members = |group: usize| (0..self.count).filter(move |&field| groups[field] == group);
        let (mut factor, mut powers, mut weights) = (T::Value::from(1.0), [0; FIELDS], [T::from(0.0); FIELDS]);
        for (group, power) in powers.iter_mut().enumerate().take(count) {
            let mut own = [0; FIELDS];
            own.iter_mut().zip(members(group)).for_each(|(power, field)| *power = self.powers[field]);
            let own = &own[..members(group).count()];
            let [above, below] = Rectified::merging(own);
            (factor, *power) = (factor * above.into() / below.into(), own.iter().sum());
            // To first order θ(x) y is θ(y) y, so the group points along the fields that have powers.
            let has_powers = own.iter().any(|&power| power > 0);
            let weight = |field: usize| if has_powers { f64::from(self.powers[field].max(0)) } else { 1.0 };
            let total = T::from(members(group).map(weight).sum());
            members(group).for_each(|field| weights[field] = T::from(weight(field)) / total);
        }
        let between = |row: usize, column: usize| {
            let pairs = members(row).flat_map(|left| members(column).map(move |right| (left, right)));
            let terms = pairs.map(|(left, right)| weights[left] * weights[right] * self.covariance[left][right]);
            if row == column { T::from(1.0) } else { terms.fold(T::from(0.0), T::add) }
        };
        (factor.plain() != 0.0).then(|| (factor, Self::new(count, powers, between)))
    }

    /// The other fields, where one is zero.
    pub fn given(&self, field: usize) -> Self {
        let (old, own) = (|kept: usize| kept + usize::from(kept >= field), &self.covariance[field]);
        let powers = from_fn(|kept| self.powers.get(old(kept)).copied().unwrap_or(0));
        let reciprocal = T::from(1.0) / own[field];
        let mut given = Self::new(self.count - 1, powers, |row, column| {
            self.covariance[old(row)][old(column)] - own[old(row)] * own[old(column)] * reciprocal
        });
        given.magnification = self.magnification * reciprocal.plain();
        for (kept, regression) in given.regression.iter_mut().enumerate().take(self.count - 1) {
            let coefficient = own[old(kept)].plain() * reciprocal.plain();
            *regression = [self.regression[old(kept)][1] - coefficient * self.regression[field][1], coefficient];
        }
        given
    }

    /// Some of the fields, in another order.
    pub fn selected(&self, fields: &[usize]) -> Self {
        let powers = from_fn(|kept| fields.get(kept).map_or(0, |&field| self.powers[field]));
        Self::new(fields.len(), powers, |row, column| self.covariance[fields[row]][fields[column]])
    }

    /// Zero unless the covariance is positive definite.
    pub fn determinant(&self) -> f64 {
        match self.count {
            0 => 1.0,
            _ if self.covariance[0][0].plain() > 0.0 => self.covariance[0][0].plain() * self.given(0).determinant(),
            _ => 0.0,
        }
    }

    /// A positive semidefinite covariance near that of standard fields, from Cholesky's factor with its entries clamped.
    pub fn repaired(&self) -> Self {
        let zero = T::from(0.0);
        let (mut rest, mut factor) = (self.covariance, [[zero; FIELDS]; FIELDS]);
        for column in &mut factor[..self.count] {
            let variance = |field: usize| rest[field][field].plain();
            let pivot = (0..self.count).max_by(|&left, &right| variance(left).total_cmp(&variance(right))).unwrap_or(0);
            if variance(pivot) <= T::ROUNDING {
                break;
            }
            let deviation = rest[pivot][pivot].root();
            for field in (0..self.count).filter(|&field| variance(field) > 0.0) {
                let entry = rest[pivot][field] / deviation;
                let is_possible = (rest[field][field] - entry * entry).plain() >= 0.0;
                column[field] =
                    if is_possible { entry } else { T::from(entry.plain().signum()) * rest[field][field].root() };
            }
            rest = Self::new(self.count, self.powers, |row, other| rest[row][other] - column[row] * column[other])
                .covariance;
        }
        Self::new(self.count, self.powers, |row, other| {
            factor.iter().fold(zero, |total, column| total + column[row] * column[other])
        })
    }
}
