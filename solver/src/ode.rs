//! A model as diffsol's equations.

use std::{
    cell::{RefCell, RefMut},
    rc::Rc,
};

use diffsol::{
    ConstantOp, NalgebraContext, NalgebraMat, NalgebraVec, NonLinearOp, NonLinearOpJacobian, OdeEquations,
    OdeEquationsRef, Op, UnitCallable, matrix::Matrix as _,
};

use crate::{error::Error, exec::evaluator::Evaluator, problem::Problem, results::point::Point};

type Matrix = NalgebraMat<f64>;
type Vector = NalgebraVec<f64>;

/// A model as diffsol's `OdeEquations`, with an exact dense Jacobian. Its time is α.
#[derive(Clone)]
pub struct Ode {
    evaluator: Rc<RefCell<Evaluator>>,
    len: usize,
    context: NalgebraContext,
}

impl<P: From<Point>> Problem<P> {
    /// The equations as diffsol takes them, for its `OdeBuilder::build_from_eqn`.
    pub fn ode(&self) -> Result<Ode, Error> {
        let evaluator: Evaluator = Evaluator::new(&self.setup)?;
        evaluator.require_no_events()?;
        Ok(Ode { len: evaluator.start().1.len(), evaluator: Rc::new(evaluator.into()), context: Default::default() })
    }
}

impl Ode {
    /// The evaluator behind the equations, for the outputs at a state. Release it before the next step.
    pub fn evaluator(&self) -> RefMut<'_, Evaluator> {
        self.evaluator.borrow_mut()
    }
}

/// diffsol can be told of an error only as NaN.
fn deliver(result: Result<&[f64], Error>, target: &mut Vector) {
    match result {
        Ok(values) => target.batch_as_mut_slice(0).copy_from_slice(values),
        Err(_) => target.batch_as_mut_slice(0).fill(f64::NAN),
    }
}

impl Op for Ode {
    type T = f64;
    type V = Vector;
    type M = Matrix;
    type C = NalgebraContext;

    fn context(&self) -> &Self::C {
        &self.context
    }

    fn nstates(&self) -> usize {
        self.len
    }

    fn nout(&self) -> usize {
        self.len
    }

    fn nparams(&self) -> usize {
        0
    }
}

impl NonLinearOp for Ode {
    fn call_inplace(&self, state: &Vector, alpha: f64, derivative: &mut Vector) {
        deliver(self.evaluator().rhs(alpha, state.batch_as_slice(0)), derivative);
    }
}

impl NonLinearOpJacobian for Ode {
    fn jac_mul_inplace(&self, state: &Vector, alpha: f64, direction: &Vector, product: &mut Vector) {
        deliver(
            self.evaluator().jacobian_product(alpha, state.batch_as_slice(0), direction.batch_as_slice(0)),
            product,
        );
    }

    fn jacobian_inplace(&self, state: &Vector, alpha: f64, jacobian: &mut Matrix) {
        self.evaluator().usable_jacobian(alpha, state.batch_as_slice(0), jacobian.inner_mut().as_mut_slice());
    }
}

impl ConstantOp for Ode {
    fn call_inplace(&self, _alpha: f64, state: &mut Vector) {
        state.batch_as_mut_slice(0).copy_from_slice(self.evaluator().start().1);
    }
}

impl<'a> OdeEquationsRef<'a> for Ode {
    type Mass = &'a UnitCallable<Matrix>;
    type Rhs = &'a Self;
    type Root = &'a UnitCallable<Matrix>;
    type Init = &'a Self;
    type Out = &'a UnitCallable<Matrix>;
    type Reset = &'a UnitCallable<Matrix>;
}

impl OdeEquations for Ode {
    fn rhs(&self) -> &Self {
        self
    }

    fn mass(&self) -> Option<&UnitCallable<Matrix>> {
        None
    }

    fn init(&self) -> &Self {
        self
    }

    /// The model's parameters belong to its `Problem`, so diffsol sees none.
    fn set_params(&mut self, _parameters: &Vector) {}

    fn get_params(&self, _parameters: &mut Vector) {}
}
