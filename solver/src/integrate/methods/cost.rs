//! What bdf costs with a matrix and without one, in the operations of a model's right-hand side.

use crate::limits;

/// About how many Jacobians bdf forms, and how often it factors each.
const JACOBIANS: f64 = 6.0;
const FACTORISATIONS: f64 = 10.0;
/// The operations that a step takes, whatever the model.
const STEP_OVERHEAD: f64 = 1000.0;
/// The Jacobian products of a whole interval of bdf with no matrix, and the cost of each in right-hand sides.
const PRODUCTS: f64 = 3000.0;
const PRODUCT: f64 = 2.0;
/// Up to this many equations, the matrix costs little and never fails to give a solution.
const ALWAYS_DENSE: usize = 150;
/// Nothing is paid in advance with no matrix, but bdf needs about this many steps to lengthen its own.
const WARM_UP: f64 = 120.0;
/// What it costs, in stiff explicit steps, to start bdf at first order on each of many intervals.
const RESTART: f64 = 60.0;
/// With so many products a step, GMRES is near the end of its basis, and it is what limits the step.
const PRODUCTS_PER_STEP: usize = 60;

#[derive(Clone, Copy, Default)]
pub struct CostModel {
    /// Whether bdf should start with no matrix.
    pub is_matrix_free: bool,
    /// The cost of a switch to bdf, in stiff explicit steps.
    pub switch_cost: f64,
    /// The products beyond those of `PRODUCTS_PER_STEP` that cost as much as an interval with a matrix, if one fits.
    break_even_products: f64,
}

fn unblocked_lu(side: f64) -> f64 {
    side.powi(3) / 3.0
}

/// A large LU works in blocks, which take fewer cycles for each operation the larger it is.
fn blocked_lu(side: f64) -> f64 {
    (32.0 / side).powf(0.6).clamp(0.3, 1.0) * unblocked_lu(side)
}

fn dense_cost(side: f64, work: f64, lu: fn(f64) -> f64) -> f64 {
    JACOBIANS * (PRODUCT * work * side + FACTORISATIONS * lu(side))
}

fn explicit_step_cost(work: f64) -> f64 {
    6.0 * work + STEP_OVERHEAD
}

/// The cost of bdf on one of many intervals, in stiff explicit steps, for a solver that always forms a matrix.
/// That is diffsol, whose LU is nalgebra's.
pub fn dense_restart_cost(equations: usize, work: usize) -> f64 {
    let steps = RESTART + dense_cost(equations as f64, work as f64, unblocked_lu) / explicit_step_cost(work as f64);
    if equations <= limits::DENSE_EQUATIONS { steps } else { f64::INFINITY }
}

impl CostModel {
    pub fn new(equations: usize, work: usize) -> Self {
        let (side, work) = (equations as f64, work as f64);
        let dense = dense_cost(side, work, blocked_lu);
        let is_matrix_free = equations > ALWAYS_DENSE && PRODUCTS * PRODUCT * work < dense;
        let iteration = PRODUCT * work + 2.0 * PRODUCTS_PER_STEP as f64 * side;
        Self {
            is_matrix_free,
            switch_cost: if is_matrix_free { WARM_UP } else { dense / explicit_step_cost(work) },
            break_even_products: if equations <= limits::DENSE_EQUATIONS { dense / iteration } else { f64::INFINITY },
        }
    }
}

/// Whether so many explicit steps cost more than bdf needs to lengthen its own.
pub fn is_repaid_within(steps: f64) -> bool {
    steps > WARM_UP
}

/// Watches bdf with no matrix for a spectrum that is too wide for GMRES.
#[derive(Default)]
pub struct GmresMonitor {
    /// The products beyond `PRODUCTS_PER_STEP` a step, since the last time that there were none.
    excess: usize,
}

impl GmresMonitor {
    /// Takes in the products of one step, and says whether a matrix would by now have been cheaper.
    pub fn needs_matrix(&mut self, products: usize, cost: CostModel) -> bool {
        self.excess = (self.excess + products).saturating_sub(PRODUCTS_PER_STEP);
        self.excess as f64 > cost.break_even_products
    }
}
