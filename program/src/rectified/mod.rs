//! Gaussian averages of products of rectified powers, which all averages of ReLU units come to.
//!
//! h_p(u) = θ(u) uᵖ / p! for p ≥ 0, and h_{p−1} = h_p′ for every p: so h₁ is ReLU, h₀ the step and h₋₁ Dirac's δ.
//! As two fields come together, single terms are 0/0 and only their sum is finite. So the sum is
//! formed here, in one function, and in double-doubles where the covariance is nearly singular.

mod gaussian;
mod orthant;
mod real;
mod stein;

use qd::Quad;

use self::{
    gaussian::Gaussian,
    real::{Real, Value},
};
use crate::double_double::DoubleDouble;

/// The most fields in one average.
pub const FIELDS: usize = 4;
/// The most arguments of one average.
pub const COVARIANCES: usize = FIELDS * (FIELDS + 1) / 2;

/// ⟨Π h_p(f)⟩ for centred Gaussian fields f, as a function of their covariances c₁₁, c₁₂, …, c₂₂, ….
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Rectified {
    /// The number of fields.
    pub count: u8,
    /// The p of each, and then zeros.
    pub powers: [i8; FIELDS],
}

impl Rectified {
    /// The limit of Σ |p|, since the work grows exponentially with it.
    pub const DEGREE: i32 = 12;
    /// Below this determinant of the correlations, plain floats would lose more than three digits.
    pub const WELL_APART: f64 = 1e-3;

    /// `None` past the limits.
    pub fn new(powers: &[i32]) -> Option<Self> {
        let degree = powers.iter().map(|power| u64::from(power.unsigned_abs())).sum::<u64>();
        ((1..=FIELDS).contains(&powers.len()) && degree <= Self::DEGREE as u64).then(|| Self {
            count: powers.len() as u8,
            powers: std::array::from_fn(|field| powers.get(field).map_or(0, |&power| power as i8)),
        })
    }

    /// The p of each field.
    pub fn powers(&self) -> &[i8] {
        &self.powers[..self.count.into()]
    }

    /// The two fields of each argument.
    pub fn pairs(self) -> impl Iterator<Item = (usize, usize)> {
        let count = self.count.into();
        (0..count).flat_map(move |row| (row..count).map(move |column| (row, column)))
    }

    /// By Price's theorem this is the derivative by c_ab, or twice that by c_aa.
    pub fn lowered(mut self, (first, second): (usize, usize)) -> Self {
        self.powers[first] = self.powers[first].saturating_sub(1);
        self.powers[second] = self.powers[second].saturating_sub(1);
        self
    }

    /// For factors of one field, the fraction c with Π h_p = c h_Σp.
    ///
    /// Each factor in turn keeps its step and the others count as polynomials, and c is the mean. So θδ is δ/2,
    /// δδ is 0, and a derivative is the same whether it is taken before or after.
    pub fn merging(powers: &[i32]) -> [f64; 2] {
        let rising = |from: i32, to: i32| (from + 1..=to).map(f64::from).product::<f64>();
        let share = |keeper: usize| {
            let others = powers.iter().enumerate().filter(|(field, _)| *field != keeper).map(|(_, &power)| power);
            let (share, _) = others.fold((1.0, powers[keeper]), |(share, reached), power| {
                (f64::from(power >= 0) * share * rising(reached, reached + power) / rising(0, power), reached + power)
            });
            share
        };
        [(0..powers.len()).map(share).sum(), powers.len() as f64]
    }

    /// A field with no variance gives zero. Covariances that no fields could have count as nearby ones that some could.
    pub fn average(self, covariances: &[f64]) -> f64 {
        self.average_in::<Quad>(covariances)
    }

    /// The same. It has all their digits if no more than three of the fields differ.
    pub(crate) fn double_double_average(self, covariances: &[DoubleDouble]) -> DoubleDouble {
        self.average_in::<DoubleDouble>(covariances)
    }

    fn average_in<Extended: Real>(self, covariances: &[Extended::Value]) -> Extended::Value {
        let zero = Extended::Value::from(0.0);
        let mut full = [[zero; FIELDS]; FIELDS];
        for ((row, column), &covariance) in self.pairs().zip(covariances) {
            (full[row][column], full[column][row]) = (covariance, covariance);
        }
        if !full.as_flattened().iter().all(|covariance| covariance.plain().is_finite()) {
            return f64::NAN.into();
        }
        let (count, powers) = (self.count.into(), self.powers.map(i32::from));
        if (0..count).any(|field| full[field][field].plain() <= 0.0) {
            return zero;
        }
        let scale = (0..count)
            .fold(Extended::Value::from(1.0), |scale, field| scale * full[field][field].root().power(powers[field]));
        let Some((factor, plain)) = Gaussian::<Extended::Value>::standardised(count, powers, &full).merged() else {
            return zero;
        };
        if plain.determinant() > Self::WELL_APART {
            return scale * factor * plain.average();
        }
        let extended = Gaussian::<Extended>::standardised(count, powers, &full).merged();
        extended.map_or(zero, |(factor, extended)| scale * factor * extended.repaired().average())
    }
}
