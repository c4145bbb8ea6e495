//! The vector field that a run follows: the equations with their branches held, blended where the state slides along
//! a surface, and kept symmetric.

use itertools::Itertools;
use macrodyn_program::{DoubleDouble, eliminate};

use super::{events::Branches, symmetry::Symmetry};
use crate::{Error, Evaluator, evaluator::Real, system::Part};

/// A time and a state.
pub type At<'s, T> = (f64, &'s [T]);

/// The time, which is summed exactly so that steps may be shorter than the rounding of α. The model sees it within
/// `earliest..=latest`, so a stretch between two jumps never sees the other side of either.
#[derive(Clone, Copy)]
pub struct Clock {
    pub time: DoubleDouble,
    pub earliest: f64,
    pub latest: f64,
}

impl Clock {
    pub fn after(self, span: f64) -> f64 {
        (self.time.0 + (self.time.1 + span)).max(self.earliest).min(self.latest)
    }

    pub fn until(self, alpha: f64) -> f64 {
        (alpha - self.time.0) - self.time.1
    }
}

/// Filippov's field on the surfaces that attract from both sides: `base` + Σ `shares` × `jumps`, with the shares that keep
/// the state on them.
pub struct Blend<T> {
    pub base: Vec<T>,
    pub jumps: Vec<Vec<T>>,
    /// Row r, column c is how fast jump c moves the state off surface r.
    pub normals: Vec<Vec<T>>,
    pub shares: Vec<T>,
}

/// The multiples of the jumps that cancel a drift off each surface.
pub fn holding_shares<T: Real, D: Iterator<Item = T>>(
    normals: &[Vec<T>],
    drifts: D,
) -> impl Iterator<Item = T> + use<T, D> {
    let rows = normals.iter().zip(drifts).map(|(row, drift)| [&row[..], &[-drift]].concat());
    eliminate(rows.collect(), T::rounded).into_iter().map(|row| row[0])
}

pub struct Field {
    pub evaluator: Evaluator,
    pub symmetry: Symmetry,
    pub branches: Branches,
    /// Why the right-hand side last had no value.
    pub fault: Option<Error>,
}

pub fn rounded<T: Real>(vector: &[T]) -> Vec<f64> {
    vector.iter().map(|value| value.rounded()).collect()
}

/// With no early exit, this is vector code.
pub fn is_finite<T: Real>(vector: &[T]) -> bool {
    vector.iter().fold(true, |all, value| all & value.rounded().is_finite())
}

pub fn add_multiple<T: Real>(total: &mut [T], multiple: T, vector: &[T]) {
    total.iter_mut().zip(vector).for_each(|(total, &value)| *total = *total + multiple * value);
}

impl Field {
    /// The field on the branches of an evaluator's start.
    pub fn new(evaluator: Evaluator) -> Self {
        let (alpha, state) = (evaluator.start().0, evaluator.start().1.to_vec());
        let mut field =
            Self { symmetry: Symmetry::of(&evaluator), evaluator, branches: Branches::default(), fault: None };
        field.branches = Branches::on_sides_of(&field.differences((alpha, &state)));
        field.lock(&[]);
        field
    }

    /// Holds each comparison on its side, but those of the numbered slides on the other.
    pub fn lock(&mut self, turned: &[usize]) {
        self.branches.write(turned, self.evaluator.locks());
    }

    pub fn evaluate<T: Real>(&mut self, part: Part, at: At<T>, direction: &[T]) -> Vec<T> {
        let mut result = Vec::new();
        T::evaluate(&mut self.evaluator, part, at, direction, &mut result);
        result
    }

    /// The difference of each comparison that has a lock.
    pub fn differences<T: Real>(&mut self, at: At<T>) -> Vec<f64> {
        match self.evaluator.system().program().locks {
            0 => Vec::new(),
            locks => rounded(&self.evaluate(Part::Branches, at, &[])[..locks]),
        }
    }

    /// Their derivatives, where the state moves along a direction and α at a speed.
    pub fn rates<T: Real>(&mut self, at: At<T>, direction: &[T], speed: f64) -> Vec<T> {
        self.evaluator.set_time_rate(at.0, speed);
        self.evaluate(Part::BranchRates, at, direction)
    }

    /// Appends a routine's result on the branches that are held. Past its surface a branch may have no value, as √x where
    /// x > 0; there the comparisons decide.
    fn held<T: Real>(&mut self, part: Part, at: At<T>, result: &mut Vec<T>) -> bool {
        let first = result.len();
        T::evaluate(&mut self.evaluator, part, at, &[], result);
        let mut has_value = is_finite(&result[first..]);
        if !has_value && !self.branches.is_empty() {
            let locks = self.evaluator.locks().to_vec();
            self.evaluator.locks().fill(0.0);
            result.truncate(first);
            T::evaluate(&mut self.evaluator, part, at, &[], result);
            self.evaluator.locks().copy_from_slice(&locks);
            has_value = is_finite(&result[first..]);
        }
        has_value
    }

    /// The right-hand side with the present locks.
    pub fn one_side<T: Real>(&mut self, at: At<T>, rhs: &mut Vec<T>) -> Option<()> {
        rhs.clear();
        self.evaluator.statistics.evaluations += 1;
        if self.held(Part::Rhs, at, rhs) {
            self.symmetry.impose(rhs);
            return Some(());
        }
        // A NaN from an earlier stage of a step would hide the first cause.
        if is_finite(at.1) {
            self.fault = self.evaluator.rhs(at.0, &rounded(at.1)).err();
        }
        None
    }

    pub fn blend<T: Real>(&mut self, at: At<T>) -> Option<Blend<T>> {
        let (mut base, mut jumps, leaders) = (Vec::new(), Vec::new(), self.branches.leaders().collect_vec());
        self.one_side(at, &mut base)?;
        for slide in 0..leaders.len() {
            let mut other = Vec::new();
            self.lock(&[slide]);
            let outcome = self.one_side(at, &mut other);
            self.lock(&[]);
            outcome?;
            add_multiple(&mut other, (-1.0).into(), &base);
            jumps.push(other);
        }
        let (drift, columns) =
            (self.rates(at, &base, 1.0), jumps.iter().map(|jump| self.rates(at, jump, 0.0)).collect_vec());
        let normals =
            leaders.iter().map(|&leader| columns.iter().map(|column| column[leader]).collect_vec()).collect_vec();
        // A share passes 0 or 1, which ends its slide, before it can be infinite.
        let bounded = |own: T| match own.rounded() {
            share if share.is_nan() => T::default(),
            share if !(-9.0..10.0).contains(&share) => share.clamp(-9.0, 10.0).into(),
            _ => own,
        };
        let shares = holding_shares(&normals, leaders.iter().map(|&leader| drift[leader])).map(bounded).collect();
        Some(Blend { base, jumps, normals, shares })
    }

    /// Writes the derivative of the state, if it is finite.
    pub fn rhs<T: Real>(&mut self, at: At<T>, rhs: &mut Vec<T>) -> Option<()> {
        if !self.branches.is_sliding() {
            return self.one_side(at, rhs);
        }
        let blend = self.blend(at)?;
        *rhs = blend.base;
        blend.shares.iter().zip(&blend.jumps).for_each(|(&share, jump)| add_multiple(rhs, share, jump));
        Some(())
    }

    /// Appends the outputs. While the state slides, they are blended as the equations are.
    pub fn outputs<T: Real>(&mut self, at: At<T>, result: &mut Vec<T>) {
        let first = result.len();
        self.held(Part::Outputs, at, result);
        let Some(blend) = self.branches.is_sliding().then(|| self.blend(at)).flatten() else { return };
        let base = result[first..].to_vec();
        for (slide, &share) in blend.shares.iter().enumerate() {
            let mut other = Vec::new();
            self.lock(&[slide]);
            self.held(Part::Outputs, at, &mut other);
            add_multiple(&mut other, (-1.0).into(), &base);
            add_multiple(&mut result[first..], share, &other);
        }
        self.lock(&[]);
    }

    /// Appends the stop condition's routine, and then that of the branches.
    pub fn switches<T: Real>(&mut self, at: At<T>, result: &mut Vec<T>) {
        let program = self.evaluator.system().program();
        for (part, len) in [(Part::Stop, program.stop.len), (Part::Branches, program.branches.len)] {
            if len > 0 {
                T::evaluate(&mut self.evaluator, part, at, &[], result);
            }
        }
    }

    /// Writes all that a run looks at besides the state: the outputs, and then the switches.
    pub fn observe<T: Real>(&mut self, at: At<T>, result: &mut Vec<T>) {
        result.clear();
        if self.evaluator.layout().output_len() > 0 {
            self.outputs(at, result);
        }
        self.switches(at, result);
    }

    /// J·v, to the accuracy that an implicit step needs. On a slide it is a difference quotient.
    pub fn tangent(&mut self, (alpha, state): At<f64>, direction: &[f64], product: &mut [f64]) {
        if !self.branches.is_sliding() {
            self.evaluator.linearise(alpha, state);
            self.evaluator.usable_tangent(alpha, state, direction, product);
            return self.symmetry.impose(product);
        }
        let length = f64::EPSILON.sqrt() * largest(state).max(f64::MIN_POSITIVE.sqrt()) / largest(direction);
        let (mut moved, mut here, mut there) = (state.to_vec(), Vec::new(), Vec::new());
        add_multiple(&mut moved, length, direction);
        product.fill(0.0);
        if self.rhs((alpha, state), &mut here).and(self.rhs((alpha, &moved), &mut there)).is_some() {
            itertools::izip!(product, here, there).for_each(|(slope, here, there)| *slope = (there - here) / length);
        }
    }
}

pub fn largest(vector: &[f64]) -> f64 {
    vector.iter().fold(0.0, |most, value| value.abs().max(most))
}

/// Numbers from 1 to 2 with no pattern, for a direction that nothing is orthogonal to.
pub fn generic(position: usize, draw: usize) -> f64 {
    let mixed = ((position + 1) as u64 * 2 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15 ^ (draw as u64) << 20);
    1.0 + ((mixed ^ mixed >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 11) as f64 / (1_u64 << 53) as f64
}
