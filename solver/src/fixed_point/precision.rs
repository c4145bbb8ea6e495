//! The residual and the Jacobian, in plain numbers until their rounding hides the point, and then in longer ones.

use nalgebra::DMatrix;

use crate::{Evaluator, Precise, integrate::noise};

#[derive(Default)]
pub struct Precision {
    longer: Option<Precise>,
}

impl Precision {
    /// Changes to longer numbers, and says whether there were any to change to.
    pub fn raise(&mut self, evaluator: &Evaluator) -> bool {
        self.longer.is_none() && {
            self.longer = evaluator.system().precise();
            self.longer.is_some()
        }
    }

    pub fn rhs(&self, evaluator: &mut Evaluator, alpha: f64, state: &[f64]) -> Result<Vec<f64>, String> {
        let plain = evaluator.rhs(alpha, state).map_err(|error| error.to_string())?.to_vec();
        self.longer.as_ref().map_or(Ok(plain), |longer| finite(longer(evaluator.inputs(), None)))
    }

    pub fn jacobian(&self, evaluator: &mut Evaluator, alpha: f64, state: &[f64]) -> Result<DMatrix<f64>, String> {
        let plain = evaluator.jacobian(alpha, state).map_err(|error| error.to_string())?;
        let Some(longer) = &self.longer else { return Ok(plain) };
        let units = DMatrix::<f64>::identity(state.len(), state.len());
        let columns = units.as_slice().chunks(state.len()).flat_map(|unit| longer(evaluator.inputs(), Some(unit)));
        Ok(DMatrix::from_vec(state.len(), state.len(), finite(columns.collect())?))
    }

    /// The rounding error of each component of the residual.
    pub fn noise(&self, evaluator: &mut Evaluator, alpha: f64, state: &[f64]) -> Vec<f64> {
        let gain = if self.longer.is_some() { f64::EPSILON } else { 1.0 };
        let plain = noise(evaluator, alpha, state).unwrap_or_else(|| vec![0.0; state.len()]);
        plain.into_iter().map(|noise| gain * noise).collect()
    }
}

fn finite(values: Vec<f64>) -> Result<Vec<f64>, String> {
    let is_finite = values.iter().all(|value| value.is_finite());
    is_finite.then_some(values).ok_or_else(|| "the equations are not finite there, but for their rounding".to_owned())
}
