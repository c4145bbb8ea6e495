//! Backward differentiation of orders 1 to 5, as the numerical differentiation formulas on backward differences
//! (L. F. Shampine and M. W. Reichelt, SIAM J. Sci. Comput. 18, 1 (1997)).

use std::array::from_fn;

use super::{Method, cost::CostModel, newton_matrix::NewtonMatrix};
use crate::{
    integrate::{
        field::{Clock, Field},
        tolerance::Tolerance,
    },
    numerics::{
        real::Real,
        slices::{add_multiple, is_finite},
    },
};

const ORDERS: usize = 5;
/// By order: the paper's κ, and its γ, the harmonic numbers.
const KAPPA: [f64; ORDERS + 2] = [0.0, -0.185, -1.0 / 9.0, -0.0823, -0.0415, 0.0, 0.0];
const GAMMA: [f64; ORDERS + 2] = [0.0, 1.0, 1.5, 11.0 / 6.0, 25.0 / 12.0, 137.0 / 60.0, 2.45];
const ITERATIONS: usize = 4;
/// Newton's method ends where this part of the tolerance is left, or where a later correction is as small as rounding can make it.
const CONVERGED: f64 = 0.1;
/// A longer step is worth a new matrix from this factor on.
const WORTHWHILE: f64 = 1.15;

fn error_constant(order: usize) -> f64 {
    KAPPA[order] * GAMMA[order] + 1.0 / (order + 1) as f64
}

pub struct Bdf<T> {
    /// The backward differences of the state, from the zeroth, at the spacing `length`.
    differences: [Vec<T>; ORDERS + 3],
    length: f64,
    /// That of the last attempt, and of the next.
    order: usize,
    next_order: usize,
    /// The steps since the length or the order changed.
    equal_steps: usize,
    state: Vec<T>,
    next: Vec<T>,
    /// The next state less its prediction.
    correction: Vec<T>,
    /// The predicted increment, the history's part of the formula, the right-hand side, and Newton's correction.
    scratch: [Vec<T>; 4],
    matrix: NewtonMatrix,
    /// The factor by which Newton's corrections last shrank.
    contraction: f64,
}

impl<T: Real> Bdf<T> {
    pub fn new(state: Vec<T>, rhs: Vec<T>, cost: CostModel) -> Self {
        let zeros = vec![T::default(); state.len()];
        let mut differences = from_fn(|_| zeros.clone());
        (differences[0], differences[1]) = (state.clone(), rhs);
        Self {
            differences,
            length: 1.0,
            order: 1,
            next_order: 1,
            equal_steps: 0,
            next: state.clone(),
            state,
            scratch: from_fn(|_| zeros.clone()),
            correction: zeros,
            matrix: NewtonMatrix::new(cost),
            contraction: 1.0,
        }
    }

    /// Takes the differences of the same polynomial at another spacing.
    fn respace(&mut self, length: f64) {
        let (ratio, order) = (length / self.length, self.order);
        let basis = |degree: usize, place: f64| {
            (1..=degree).map(|own| (own as f64 - 1.0 - place) / own as f64).product::<f64>()
        };
        // A new difference reads only the old ones of its own order and above.
        for new in 1..=order {
            let weight = |old: usize| match old == new {
                true => ratio.powi(new as i32),
                false => (1..=new).map(|back| basis(old, back as f64 * ratio) * basis(back, new as f64)).sum(),
            };
            let (own, higher) = self.differences[new..=order].split_first_mut().expect("the range has one");
            let scale = T::from(weight(new));
            own.iter_mut().for_each(|value| *value = *value * scale);
            (new + 1..).zip(higher).for_each(|(old, difference)| add_multiple(own, weight(old).into(), difference));
        }
        (self.length, self.equal_steps) = (length, 0);
    }

    /// Solves correction = c f(prediction + correction) − history by Newton's method, with a matrix that may be old.
    fn correct(&mut self, field: &mut Field, tolerance: &mut Tolerance<T>, alpha: f64) -> Option<()> {
        let leading = (1.0 - KAPPA[self.order]) * GAMMA[self.order];
        let ([increment, history, rhs, change], c) = (&mut self.scratch, self.length / leading);
        [&mut *increment, &mut *history, &mut self.correction].into_iter().for_each(|own| own.fill(T::default()));
        for order in (1..=self.order).rev() {
            increment.iter_mut().zip(&self.differences[order]).for_each(|(total, &own)| *total = *total + own);
            add_multiple(history, (GAMMA[order] / leading).into(), &self.differences[order]);
        }
        let assemble = |next: &mut [T], correction: &[T]| {
            let parts = itertools::izip!(next, &self.state, &*increment, correction);
            parts.for_each(|(next, &state, &increment, &correction)| *next = state + (increment + correction));
        };
        assemble(&mut self.next, &self.correction);
        field.rhs((alpha, &self.next), rhs)?;
        self.contraction =
            if self.matrix.prepare(field, tolerance, (alpha, &self.next), c) { 1.0 } else { 1.2 * self.contraction };
        let mut last = f64::INFINITY;
        for iteration in 0..ITERATIONS {
            let parts = itertools::izip!(&mut *change, &*rhs, &*history, &self.correction);
            parts.for_each(|(change, &rhs, &history, &correction)| *change = T::from(c) * rhs - history - correction);
            self.matrix.solve(field, tolerance, change).filter(|()| is_finite(change))?;
            self.correction.iter_mut().zip(&*change).for_each(|(total, &own)| *total = *total + own);
            assemble(&mut self.next, &self.correction);
            if iteration == 0 {
                tolerance.set_weights(&self.state, &self.next, self.length);
            }
            let size = tolerance.norm(change);
            if iteration > 0 {
                self.contraction = (size / last).max(0.2 * self.contraction.min(1.0)).max(1e-4);
            }
            if size * self.contraction.min(1.0) <= CONVERGED || iteration > 0 && tolerance.is_rounding(change) {
                return Some(());
            }
            (size < last).then_some(())?;
            last = size;
            field.rhs((alpha, &self.next), rhs)?;
        }
        None
    }
}

impl<T: Real> Method<T> for Bdf<T> {
    fn attempt(&mut self, field: &mut Field, tolerance: &mut Tolerance<T>, clock: Clock, length: f64) -> Option<f64> {
        if length != self.length {
            self.respace(length);
        }
        let alpha = clock.after(length);
        while self.correct(field, tolerance, alpha).is_none() {
            self.matrix.renew().then_some(())?;
        }
        let (error, constant) = (&mut self.scratch[3], T::from(error_constant(self.order)));
        error.iter_mut().zip(&self.correction).for_each(|(error, &correction)| *error = constant * correction);
        Some(tolerance.error_norm(field, (alpha, &self.next), error))
    }

    fn ends(&self) -> [&[T]; 2] {
        [&self.state, &self.next]
    }

    fn reject(&mut self, error: Option<f64>) -> f64 {
        error.map_or(0.3, |error| (0.8 * error.powf(-1.0 / (self.order + 1) as f64)).max(0.1))
    }

    fn accept(&mut self, tolerance: &Tolerance<T>, error: f64) -> f64 {
        let order = self.order;
        let [newest, beyond] = self.differences.get_disjoint_mut([order + 1, order + 2]).expect("the orders differ");
        itertools::izip!(beyond, newest, &self.correction)
            .for_each(|(beyond, newest, &own)| (*beyond, *newest) = (own - *newest, own));
        for lower in (1..=order).rev() {
            let [own, higher] = self.differences.get_disjoint_mut([lower, lower + 1]).expect("the orders differ");
            own.iter_mut().zip(&*higher).for_each(|(own, &higher)| *own = *own + higher);
        }
        self.differences[0].clone_from(&self.next);
        self.matrix.count_step();
        self.equal_steps += 1;
        if self.equal_steps <= order {
            return 1.0;
        }
        // The outputs are judged at one order only, and are taken to be as much stricter than the state at the others.
        let of_state = |own: usize| error_constant(own) * tolerance.norm(&self.differences[own + 1]);
        let strictness = Some(error / of_state(order)).filter(|&own| own > 1.0).map_or(1.0, |own| own.min(f64::MAX));
        let factor = |own: usize| {
            let error = if own == order { error } else { 1.2 * strictness * of_state(own) };
            (0.82 * error.powf(-1.0 / (own + 1) as f64), own)
        };
        let candidates = (order.max(2) - 1..=ORDERS.min(order + 1)).map(factor);
        let (factor, best) =
            candidates.max_by(|left, right| left.0.min(10.0).total_cmp(&right.0.min(10.0))).unwrap_or((1.0, order));
        self.next_order = best;
        if best == order && (0.9..WORTHWHILE).contains(&factor) { 1.0 } else { factor.min(10.0) }
    }

    fn interpolate(&self, fraction: f64, state: &mut Vec<T>) {
        state.clear();
        state.resize(self.state.len(), T::default());
        let mut weight = 1.0;
        for order in 1..=self.order {
            weight *= (fraction - 2.0 + order as f64) / order as f64;
            add_multiple(state, weight.into(), &self.differences[order]);
        }
        state.iter_mut().zip(&self.next).for_each(|(total, &value)| *total = *total + value);
    }

    fn advance(&mut self, _field: &mut Field, _alpha: f64, zeros: &[usize]) {
        for difference in &mut self.differences {
            zeros.iter().for_each(|&component| difference[component] = T::default());
        }
        self.state.clone_from(&self.differences[0]);
        if self.next_order != self.order {
            (self.order, self.equal_steps) = (self.next_order, 0);
        }
    }
}
