//! The vector field that a run follows: the equations with their branches held, blended where the state slides along
//! a surface, and kept symmetric.

use itertools::Itertools;
use macrodyn_program::{DoubleDouble, RoutineId, eliminate};

use super::{branches::Branches, symmetry::Symmetry};
use crate::{
    error::Error,
    exec::evaluator::Evaluator,
    numerics::{
        real::Real,
        slices::{add_multiple, is_finite, largest, rounded},
    },
};

/// A time and a state.
pub type At<'s, T> = (f64, &'s [T]);

/// The time, which is summed exactly so that steps may be shorter than the rounding of α. The model sees it within
/// `earliest..=latest`, so an interval between two jumps never sees the other side of either.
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

/// Filippov's convex combination on the surfaces that attract from both sides: `base` + Σ `weights` × `jumps`, with the weights that keep
/// the state on them.
pub struct SlidingMode<T> {
    pub base: Vec<T>,
    pub jumps: Vec<Vec<T>>,
    /// Row r, column c is how fast jump c moves the state off surface r.
    pub normals: Vec<Vec<T>>,
    pub weights: Vec<T>,
}

/// The multiples of the jumps that cancel a drift off each surface.
pub fn sliding_weights<T: Real, D: Iterator<Item = T>>(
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

impl Field {
    /// The field on the branches of an evaluator's start.
    pub fn new(evaluator: Evaluator) -> Self {
        let (alpha, state) = (evaluator.start().0, evaluator.start().1.to_vec());
        let mut field = Self { symmetry: Symmetry::default(), evaluator, branches: Branches::default(), fault: None };
        field.begin((alpha, &state));
        field
    }

    /// Takes the branches and the symmetry of a state that no step has led to.
    pub fn begin<T: Real>(&mut self, at: At<T>) {
        self.symmetry = Symmetry::at(&self.evaluator, &rounded(at.1));
        self.evaluator.locks().fill(0.0);
        self.branches = Branches::on_sides_of(&self.differences(at));
        self.lock(&[]);
    }

    /// Holds each comparison on its side, but those of the numbered slides on the other.
    pub fn lock(&mut self, turned: &[usize]) {
        self.branches.write(turned, self.evaluator.locks());
    }

    pub fn evaluate<T: Real>(&mut self, id: RoutineId, at: At<T>, direction: &[T]) -> Vec<T> {
        let mut result = Vec::new();
        self.evaluator.evaluate(id, at, direction, &mut result);
        result
    }

    /// The difference of each comparison that has a lock.
    pub fn differences<T: Real>(&mut self, at: At<T>) -> Vec<f64> {
        match self.evaluator.system().program().locks {
            0 => Vec::new(),
            locks => rounded(&self.evaluate(RoutineId::Branches, at, &[])[..locks]),
        }
    }

    /// Their derivatives, where the state moves along a direction and α at a speed.
    pub fn rates<T: Real>(&mut self, at: At<T>, direction: &[T], speed: f64) -> Vec<T> {
        self.evaluator.set_time_rate(at.0, speed);
        self.evaluate(RoutineId::BranchRates, at, direction)
    }

    /// Appends a routine's result on the branches that are held. Past its surface a branch may have no value, as √x where
    /// x > 0; there the comparisons decide.
    fn held<T: Real>(&mut self, id: RoutineId, at: At<T>, result: &mut Vec<T>) -> bool {
        let first = result.len();
        self.evaluator.evaluate(id, at, &[], result);
        let mut has_value = is_finite(&result[first..]);
        if !has_value && !self.branches.is_empty() {
            let locks = self.evaluator.locks().to_vec();
            self.evaluator.locks().fill(0.0);
            result.truncate(first);
            self.evaluator.evaluate(id, at, &[], result);
            self.evaluator.locks().copy_from_slice(&locks);
            has_value = is_finite(&result[first..]);
        }
        has_value
    }

    /// The right-hand side with the present locks.
    pub fn one_side<T: Real>(&mut self, at: At<T>, rhs: &mut Vec<T>) -> Option<()> {
        rhs.clear();
        self.evaluator.statistics.evaluations += 1;
        if self.held(RoutineId::Rhs, at, rhs) {
            self.symmetry.impose(rhs);
            return Some(());
        }
        // A NaN from an earlier stage of a step would hide the first cause.
        if is_finite(at.1) {
            self.fault = self.evaluator.rhs(at.0, &rounded(at.1)).err();
        }
        None
    }

    pub fn sliding_mode<T: Real>(&mut self, at: At<T>) -> Option<SlidingMode<T>> {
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
        // A weight passes 0 or 1, which ends its slide, before it can be infinite.
        let bounded = |own: T| match own.rounded() {
            weight if weight.is_nan() => T::default(),
            weight if !(-9.0..10.0).contains(&weight) => weight.clamp(-9.0, 10.0).into(),
            _ => own,
        };
        let weights = sliding_weights(&normals, leaders.iter().map(|&leader| drift[leader])).map(bounded).collect();
        Some(SlidingMode { base, jumps, normals, weights })
    }

    /// Writes the derivative of the state, if it is finite.
    pub fn rhs<T: Real>(&mut self, at: At<T>, rhs: &mut Vec<T>) -> Option<()> {
        if !self.branches.is_sliding() {
            return self.one_side(at, rhs);
        }
        let sliding = self.sliding_mode(at)?;
        *rhs = sliding.base;
        sliding.weights.iter().zip(&sliding.jumps).for_each(|(&weight, jump)| add_multiple(rhs, weight, jump));
        Some(())
    }

    /// Appends the outputs. While the state slides, they are blended as the equations are.
    pub fn outputs<T: Real>(&mut self, at: At<T>, result: &mut Vec<T>) {
        let first = result.len();
        self.held(RoutineId::Outputs, at, result);
        let Some(sliding) = self.branches.is_sliding().then(|| self.sliding_mode(at)).flatten() else { return };
        let base = result[first..].to_vec();
        for (slide, &weight) in sliding.weights.iter().enumerate() {
            let mut other = Vec::new();
            self.lock(&[slide]);
            self.held(RoutineId::Outputs, at, &mut other);
            add_multiple(&mut other, (-1.0).into(), &base);
            add_multiple(&mut result[first..], weight, &other);
        }
        self.lock(&[]);
    }

    /// Appends the stop condition's routine, and then that of the branches.
    pub fn switches<T: Real>(&mut self, at: At<T>, result: &mut Vec<T>) {
        let program = self.evaluator.system().program();
        for (id, len) in [(RoutineId::Stop, program.stop.len), (RoutineId::Branches, program.branches.len)] {
            if len > 0 {
                self.evaluator.evaluate(id, at, &[], result);
            }
        }
    }

    /// Writes all that a run looks at besides the state: the outputs, and then the switches.
    pub fn observe<T: Real>(&mut self, at: At<T>, result: &mut Vec<T>) {
        result.clear();
        if self.evaluator.output_len > 0 {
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
            itertools::izip!(product, here, there).for_each(|(entry, here, there)| *entry = (there - here) / length);
        }
    }
}
