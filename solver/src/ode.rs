//! A model as diffsol's equations.

use std::{
    cell::{Cell, RefCell, RefMut},
    rc::Rc,
};

use diffsol::{
    ConstantOp, MatrixCommon, NalgebraContext, NalgebraMat, NalgebraVec, NonLinearOp, NonLinearOpJacobian,
    OdeEquations, OdeEquationsRef, Op, UnitCallable, matrix::Matrix,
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
    context: NalgebraContext,
}

/// A model as diffsol's `OdeEquations`, with an exact dense Jacobian. Its time is α.
#[derive(Clone)]
pub struct Ode(Rc<Shared>);

impl Ode {
    pub(crate) fn new(evaluator: Evaluator) -> Self {
        let start = evaluator.start().1.to_vec();
        Self(Rc::new(Shared {
            len: start.len(),
            start: start.into(),
            evaluator: evaluator.into(),
            clock: Clock { origin: 0.0, earliest: f64::NEG_INFINITY, latest: f64::INFINITY }.into(),
            fault: None.into(),
            context: NalgebraContext::default(),
        }))
    }

    /// The evaluator behind the equations, for the outputs at a state. Release it before the next step.
    pub fn evaluator(&self) -> RefMut<'_, Evaluator> {
        self.0.evaluator.borrow_mut()
    }

    pub(crate) fn restart(&self, clock: Clock, state: &[f64]) {
        self.0.clock.set(clock);
        self.0.start.borrow_mut().copy_from_slice(state);
    }

    pub(crate) fn take_fault(&self) -> Option<Error> {
        self.0.fault.take()
    }

    fn deliver(&self, result: Result<&[f64], Error>, target: &mut NalgebraVec<f64>) {
        match result {
            Ok(values) => target.batch_as_mut_slice(0).copy_from_slice(values),
            Err(error) => {
                target.batch_as_mut_slice(0).fill(f64::NAN);
                self.0.fault.replace(Some(error));
            }
        }
    }
}

impl Op for Ode {
    type T = f64;
    type V = NalgebraVec<f64>;
    type M = NalgebraMat<f64>;
    type C = <Self::M as MatrixCommon>::C;

    fn context(&self) -> &Self::C {
        &self.0.context
    }

    fn nstates(&self) -> usize {
        self.0.len
    }

    fn nout(&self) -> usize {
        self.0.len
    }

    fn nparams(&self) -> usize {
        0
    }
}

impl NonLinearOp for Ode {
    fn call_inplace(&self, state: &Self::V, time: f64, derivative: &mut Self::V) {
        let state = state.batch_as_slice(0);
        // A NaN from an earlier stage of the step would hide the first cause.
        if state.iter().any(|value| !value.is_finite()) {
            return derivative.batch_as_mut_slice(0).fill(f64::NAN);
        }
        self.deliver(self.evaluator().rhs(self.0.clock.get().alpha(time), state), derivative);
    }
}

impl NonLinearOpJacobian for Ode {
    fn jac_mul_inplace(&self, state: &Self::V, time: f64, direction: &Self::V, product: &mut Self::V) {
        let alpha = self.0.clock.get().alpha(time);
        self.deliver(
            self.evaluator().jacobian_product(alpha, state.batch_as_slice(0), direction.batch_as_slice(0)),
            product,
        );
    }

    fn jacobian_inplace(&self, state: &Self::V, time: f64, jacobian: &mut Self::M) {
        let (alpha, state) = (self.0.clock.get().alpha(time), state.batch_as_slice(0));
        let (mut evaluator, mut unit) = (self.evaluator(), vec![0.0; state.len()]);
        evaluator.linearise(alpha, state);
        for (position, column) in jacobian.inner_mut().as_mut_slice().chunks_exact_mut(state.len()).enumerate() {
            unit[position] = 1.0;
            evaluator.usable_tangent(alpha, state, &unit, column);
            unit[position] = 0.0;
        }
    }
}

impl ConstantOp for Ode {
    fn call_inplace(&self, _time: f64, state: &mut Self::V) {
        state.batch_as_mut_slice(0).copy_from_slice(&self.0.start.borrow());
    }
}

impl<'a> OdeEquationsRef<'a> for Ode {
    type Mass = &'a UnitCallable<Self::M>;
    type Rhs = &'a Self;
    type Root = &'a UnitCallable<Self::M>;
    type Init = &'a Self;
    type Out = &'a UnitCallable<Self::M>;
    type Reset = &'a UnitCallable<Self::M>;
}

impl OdeEquations for Ode {
    fn rhs(&self) -> &Self {
        self
    }

    fn mass(&self) -> Option<&UnitCallable<Self::M>> {
        None
    }

    fn init(&self) -> &Self {
        self
    }

    /// The model's parameters belong to its `Problem`, so diffsol sees none.
    fn set_params(&mut self, _parameters: &Self::V) {}

    fn get_params(&self, _parameters: &mut Self::V) {}
}
