//! A model as diffsol's equations.

use std::{
    cell::{Cell, RefCell, RefMut},
    rc::Rc,
};

use diffsol::{
    ConstantOp, NalgebraMat, NonLinearOp, NonLinearOpJacobian, OdeEquations, OdeEquationsRef, Op, UnitCallable,
    matrix::Matrix,
};

use crate::{Error, Evaluator};

/// The solver's time is α less `origin`, and the model sees α held within `earliest..=latest`.
/// So a stretch between two jumps never sees the other side of either, and keeps its precision.
#[derive(Clone, Copy, Debug)]
pub struct Clock {
    pub origin: f64,
    pub earliest: f64,
    pub latest: f64,
}

impl Clock {
    pub fn alpha(self, time: f64) -> f64 {
        (self.origin + time).max(self.earliest).min(self.latest)
    }
}

struct Shared {
    evaluator: RefCell<Evaluator>,
    start: RefCell<Vec<f64>>,
    clock: Cell<Clock>,
    /// The last error of the right-hand side, which diffsol can only be told of as NaN.
    fault: RefCell<Option<Error>>,
    len: usize,
}

/// One of diffsol's kinds of matrix, and what a model gives it as its Jacobian.
pub trait Form: Matrix<T = f64> {
    fn numbers(vector: &Self::V) -> &[f64];
    fn numbers_mut(vector: &mut Self::V) -> &mut [f64];
    fn pattern(len: usize) -> Option<Self::Sparsity>;
    fn set_jacobian(&mut self, evaluator: &mut Evaluator, alpha: f64, state: &[f64]);
}

impl Form for NalgebraMat<f64> {
    fn numbers(vector: &Self::V) -> &[f64] {
        vector.batch_as_slice(0)
    }

    fn numbers_mut(vector: &mut Self::V) -> &mut [f64] {
        vector.batch_as_mut_slice(0)
    }

    fn pattern(_len: usize) -> Option<Self::Sparsity> {
        None
    }

    fn set_jacobian(&mut self, evaluator: &mut Evaluator, alpha: f64, state: &[f64]) {
        evaluator.usable_jacobian(alpha, state, self.inner_mut().as_mut_slice());
    }
}

/// A model as diffsol's `OdeEquations`, with an exact dense Jacobian. Its time is α.
#[derive(Clone)]
pub struct Ode<M: Form = NalgebraMat<f64>> {
    shared: Rc<Shared>,
    context: M::C,
}

impl Ode {
    pub(crate) fn new(evaluator: Evaluator) -> Self {
        let start = evaluator.start().1.to_vec();
        let shared = Shared {
            len: start.len(),
            start: start.into(),
            evaluator: evaluator.into(),
            clock: Clock { origin: 0.0, earliest: f64::NEG_INFINITY, latest: f64::INFINITY }.into(),
            fault: None.into(),
        };
        Self { shared: shared.into(), context: Default::default() }
    }

    /// The same equations, for another kind of matrix.
    pub(crate) fn in_form<M: Form>(&self) -> Ode<M> {
        Ode { shared: self.shared.clone(), context: Default::default() }
    }

    pub(crate) fn restart(&self, clock: Clock, state: &[f64]) {
        self.shared.clock.set(clock);
        self.shared.start.borrow_mut().copy_from_slice(state);
    }

    pub(crate) fn take_fault(&self) -> Option<Error> {
        self.shared.fault.take()
    }
}

impl<M: Form> Ode<M> {
    /// The evaluator behind the equations, for the outputs at a state. Release it before the next step.
    pub fn evaluator(&self) -> RefMut<'_, Evaluator> {
        self.shared.evaluator.borrow_mut()
    }

    fn alpha(&self, time: f64) -> f64 {
        self.shared.clock.get().alpha(time)
    }

    fn deliver(&self, result: Result<&[f64], Error>, target: &mut M::V) {
        match result {
            Ok(values) => M::numbers_mut(target).copy_from_slice(values),
            Err(error) => {
                M::numbers_mut(target).fill(f64::NAN);
                self.shared.fault.replace(Some(error));
            }
        }
    }
}

impl<M: Form> Op for Ode<M> {
    type T = f64;
    type V = M::V;
    type M = M;
    type C = M::C;

    fn context(&self) -> &Self::C {
        &self.context
    }

    fn nstates(&self) -> usize {
        self.shared.len
    }

    fn nout(&self) -> usize {
        self.shared.len
    }

    fn nparams(&self) -> usize {
        0
    }
}

impl<M: Form> NonLinearOp for Ode<M> {
    fn call_inplace(&self, state: &Self::V, time: f64, derivative: &mut Self::V) {
        let state = M::numbers(state);
        // A NaN from an earlier stage of the step would hide the first cause.
        if state.iter().any(|value| !value.is_finite()) {
            return M::numbers_mut(derivative).fill(f64::NAN);
        }
        self.deliver(self.evaluator().rhs(self.alpha(time), state), derivative);
    }
}

impl<M: Form> NonLinearOpJacobian for Ode<M> {
    fn jac_mul_inplace(&self, state: &Self::V, time: f64, direction: &Self::V, product: &mut Self::V) {
        let (state, direction) = (M::numbers(state), M::numbers(direction));
        self.deliver(self.evaluator().jacobian_product(self.alpha(time), state, direction), product);
    }

    fn jacobian_inplace(&self, state: &Self::V, time: f64, jacobian: &mut M) {
        jacobian.set_jacobian(&mut self.evaluator(), self.alpha(time), M::numbers(state));
    }

    fn jacobian_sparsity(&self) -> Option<M::Sparsity> {
        M::pattern(self.shared.len)
    }
}

impl<M: Form> ConstantOp for Ode<M> {
    fn call_inplace(&self, _time: f64, state: &mut Self::V) {
        M::numbers_mut(state).copy_from_slice(&self.shared.start.borrow());
    }
}

impl<'a, M: Form> OdeEquationsRef<'a> for Ode<M> {
    type Mass = &'a UnitCallable<M>;
    type Rhs = &'a Self;
    type Root = &'a UnitCallable<M>;
    type Init = &'a Self;
    type Out = &'a UnitCallable<M>;
    type Reset = &'a UnitCallable<M>;
}

impl<M: Form> OdeEquations for Ode<M> {
    fn rhs(&self) -> &Self {
        self
    }

    fn mass(&self) -> Option<&UnitCallable<M>> {
        None
    }

    fn init(&self) -> &Self {
        self
    }

    /// The model's parameters belong to its `Problem`, so diffsol sees none.
    fn set_params(&mut self, _parameters: &Self::V) {}

    fn get_params(&self, _parameters: &mut Self::V) {}
}
