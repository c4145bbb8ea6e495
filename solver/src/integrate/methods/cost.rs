//! What bdf costs with a matrix and without one, in the operations of a model's right-hand side.

use crate::limits;

/// About how many Jacobians bdf forms, and how often it factors each.
const JACOBIANS: f64 = 6.0;
const FACTORISATIONS: f64 = 10.0;
/// The operations that a step takes, whatever the model.
const STEP_OVERHEAD: f64 = 1000.0;
/// The Jacobian products of a whole stretch of bdf with no matrix, and the cost of each in right-hand sides.
const PRODUCTS: f64 = 3000.0;
const PRODUCT: f64 = 2.0;
/// Up to this many equations, the matrix costs little and never fails to give a solution.
const ALWAYS_DENSE: usize = 150;
/// Nothing is paid in advance with no matrix, but bdf needs about this many steps to lengthen its own.
const WARM_UP: f64 = 120.0;
/// With so many products a step, GMRES is near the end of its basis, and it is what limits the step.
const STRUGGLING: usize = 60;

#[derive(Clone, Copy)]
pub struct CostModel {
    /// Whether bdf should start with no matrix.
    pub is_matrix_free: bool,
    /// The cost of a change to bdf, in stiff explicit steps.
    pub change: f64,
    /// The products of a struggling GMRES that cost as much as a stretch with a matrix, if one fits.
    patience: f64,
}

impl CostModel {
    pub fn new(equations: usize, work: usize) -> Self {
        let (side, work) = (equations as f64, work as f64);
        let dense = JACOBIANS * (PRODUCT * work * side + FACTORISATIONS * side.powi(3) / 3.0);
        let is_matrix_free = equations > ALWAYS_DENSE && PRODUCTS * PRODUCT * work < dense;
        let iteration = PRODUCT * work + 2.0 * STRUGGLING as f64 * side;
        Self {
            is_matrix_free,
            change: if is_matrix_free { WARM_UP } else { dense / (6.0 * work + STEP_OVERHEAD) },
            patience: if equations <= limits::DENSE_EQUATIONS { dense / iteration } else { f64::INFINITY },
        }
    }
}

/// Watches bdf with no matrix for a spectrum that is too wide for GMRES.
#[derive(Default)]
pub struct Struggle {
    /// The products beyond `STRUGGLING` a step, since the last time that there were none.
    excess: usize,
}

impl Struggle {
    /// Takes in the products of one step, and says whether a matrix would by now have been cheaper.
    pub fn needs_matrix(&mut self, products: usize, cost: CostModel) -> bool {
        self.excess = (self.excess + products).saturating_sub(STRUGGLING);
        self.excess as f64 > cost.patience
    }
}
