//! bdf's linear systems (I − cJ) x = b by GMRES on Jacobian products, with no matrix.
//!
//! diffsol shows a linear solver only the matrix I − cJ. So it is given a diagonal stand-in for
//! J, from which c can be read, and the products are taken at the state of the last one asked for.

use std::cell::RefCell;

use diffsol::{FaerContext, FaerSparseMat, FaerVec, Matrix, Vector, VectorCommon};
use diffsol_la::{LinearOp, LinearSolver, MatrixSparsity, error::LaError};

use crate::{Evaluator, Ode, linear::Gmres, ode::Form};

/// So large that 1 − c × this keeps all digits of c.
const STAND_IN: f64 = -1e150;
/// The residual that is left, in units of the step's tolerance. Newton's method stops at 0.2.
const RESIDUAL: f64 = 0.01;
/// Whatever the tolerance, the residual falls by a factor in this range: enough for Newton's
/// method to see that it converges, and no more than rounding allows.
const REDUCTION: (f64, f64) = (1e-10, 0.05);

pub type MatrixFree = FaerSparseMat<f64>;

impl Form for MatrixFree {
    fn numbers(vector: &FaerVec<f64>) -> &[f64] {
        vector.inner().col_as_slice(0)
    }

    fn numbers_mut(vector: &mut FaerVec<f64>) -> &mut [f64] {
        vector.inner_mut().col_as_slice_mut(0)
    }

    fn pattern(len: usize) -> Option<Self::Sparsity> {
        Some(MatrixSparsity::<Self>::new_diagonal(len))
    }

    fn set_jacobian(&mut self, evaluator: &mut Evaluator, alpha: f64, state: &[f64]) {
        evaluator.linearise(alpha, state);
        self.inner_mut()[0].val_mut().fill(STAND_IN);
    }
}

/// diffsol wants a default, which solves nothing.
#[derive(Default)]
pub struct Krylov {
    ode: Option<Ode>,
    rtol: f64,
    atol: Vec<f64>,
    c: f64,
    gmres: RefCell<Gmres>,
}

impl Krylov {
    pub fn new(ode: Ode, rtol: f64, atol: Vec<f64>) -> Self {
        Self { ode: Some(ode), rtol, atol, ..Self::default() }
    }
}

impl LinearSolver<MatrixFree> for Krylov {
    fn set_linearisation<C>(&mut self, op: &C)
    where
        C: LinearOp<T = f64, V = FaerVec<f64>, M = MatrixFree, C = FaerContext>,
    {
        let mut matrix = MatrixFree::new_from_sparsity(op.nrows(), op.ncols(), op.sparsity(), *op.context());
        op.matrix_inplace(&mut matrix);
        self.c = (1.0 - matrix.inner_mut()[0].val()[0]) / STAND_IN;
    }

    fn set_sparsity<C: LinearOp>(&mut self, _op: &C) {}

    fn solve_in_place(&self, source: &mut FaerVec<f64>) -> Result<(), LaError> {
        let failure = || LaError::Other("GMRES does not converge".to_owned());
        let evaluator = &mut *self.ode.as_ref().ok_or_else(failure)?.evaluator();
        let (alpha, state) = evaluator.linearise_again();
        // In units of each component's tolerance, the norm is the one that the steps are judged by.
        let units: Vec<_> = state.iter().zip(&self.atol).map(|(value, atol)| atol + self.rtol * value.abs()).collect();
        let (source, mut direction) = (MatrixFree::numbers_mut(source), vec![0.0; state.len()]);
        source.iter_mut().zip(&units).for_each(|(entry, unit)| *entry /= unit);
        let floor = RESIDUAL * (state.len() as f64).sqrt();
        let target = |size: f64| floor.max(REDUCTION.0 * size).min(REDUCTION.1 * size);
        let level = evaluator.vector_level();
        let is_solved = self.gmres.borrow_mut().estimate(level, source, target, &mut |vector, image| {
            direction.iter_mut().zip(vector.iter().zip(&units)).for_each(|(entry, (own, unit))| *entry = own * unit);
            evaluator.usable_tangent(alpha, &state, &direction, image);
            for (image, (own, unit)) in image.iter_mut().zip(vector.iter().zip(&units)) {
                *image = own - self.c * *image / unit;
            }
        });
        source.iter_mut().zip(&units).for_each(|(entry, unit)| *entry *= unit);
        if is_solved { Ok(()) } else { Err(failure()) }
    }

    fn solve_transpose_in_place(&self, _source: &mut FaerVec<f64>) -> Result<(), LaError> {
        Err(LaError::Other("bdf takes no transposed products".to_owned()))
    }
}
