//! Steps of dS = A S + S Aᵀ + D, which is stiff where the equations are.
//!
//! The method is the L-stable SDIRK of order 4 (E. Hairer and G. Wanner, Solving Ordinary Differential Equations II, IV.6).

use nalgebra::DMatrix;

type Matrix = DMatrix<f64>;

const DIAGONAL: f64 = 0.25;
pub const NODES: [f64; 5] = [0.25, 0.75, 0.55, 0.5, 1.0];
const ROWS: [&[f64]; 5] = [
    &[],
    &[0.5],
    &[17.0 / 50.0, -1.0 / 25.0],
    &[371.0 / 1360.0, -137.0 / 2720.0, 15.0 / 544.0],
    &[25.0 / 24.0, -49.0 / 48.0, 125.0 / 16.0, -85.0 / 12.0],
];
/// The last row less the embedded one.
const ERRORS: [f64; 5] = [-3.0 / 16.0, -27.0 / 32.0, 25.0 / 32.0, 0.0, 0.25];
const DOUBLINGS: usize = 40;

/// Solves X − c (A X + X Aᵀ) = B by Smith's method: with Cayley's transform U of ½ − cA, X is a sum of Uᵏ V Uᵏᵀ.
struct Resolvent {
    scaled_inverse: Matrix,
    /// U, U², U⁴ and so on.
    powers: Vec<Matrix>,
}

impl Resolvent {
    /// `None` if a mode grows too quickly for so long a step.
    fn new(jacobian: &Matrix, c: f64) -> Option<Self> {
        let identity = Matrix::identity(jacobian.nrows(), jacobian.nrows());
        let shift = (0.5 * (0.5 + c * jacobian.amax())).sqrt();
        let inverse = (&identity * (0.5 + shift) - jacobian * c).try_inverse()?;
        let squares = std::iter::successors(Some(identity - &inverse * (2.0 * shift)), |own| Some(own * own));
        let powers: Vec<_> = squares.take_while(|own| !(0.0..1e-8).contains(&own.norm())).take(DOUBLINGS).collect();
        (powers.len() < DOUBLINGS).then(|| Self { scaled_inverse: inverse * (2.0 * shift).sqrt(), powers })
    }

    fn solve(&self, source: &Matrix) -> Matrix {
        let first = &self.scaled_inverse * source * self.scaled_inverse.transpose();
        self.powers.iter().fold(first, |sum, power| power * &sum * power.transpose() + sum)
    }
}

/// The covariance after a step, and the estimate of its error. `at` gives A and D at each of the [`NODES`].
pub fn step(start: &Matrix, length: f64, mut at: impl FnMut(f64) -> [Matrix; 2]) -> Option<[Matrix; 2]> {
    let (mut slopes, mut last) = (Vec::<Matrix>::new(), None);
    for (node, row) in NODES.into_iter().zip(ROWS) {
        let [jacobian, noise] = at(node);
        let known = row.iter().zip(&slopes).fold(start.clone(), |sum, (weight, slope)| sum + slope * *weight);
        let resolvent = Resolvent::new(&jacobian, DIAGONAL * length)?;
        let stage = resolvent.solve(&(noise * (DIAGONAL * length) + &known));
        slopes.push((&stage - known) / DIAGONAL);
        last = Some((stage, resolvent));
    }
    let (end, resolvent) = last?;
    // The embedded method does not damp stiff modes, so its error is filtered.
    let error = resolvent.solve(&slopes.iter().zip(ERRORS).map(|(slope, weight)| slope * weight).sum());
    Some([(&end + end.transpose()) / 2.0, error])
}

#[cfg(test)]
mod tests {
    use super::*;

    /// For A = −λ and D = 1, S tends to 1 / 2λ.
    #[test]
    fn slow_and_stiff_modes_relax_as_they_should() {
        let matrices = [Matrix::from_partial_diagonal(2, 2, &[-0.1, -1e6]), Matrix::identity(2, 2)];
        let end = (0..10).fold(Matrix::zeros(2, 2), |own, _| step(&own, 0.5, |_| matrices.clone()).unwrap()[0].clone());
        assert!((end[(0, 0)] / (5.0 * (1.0 - (-1.0_f64).exp())) - 1.0).abs() < 1e-6, "{end}");
        assert!((end[(1, 1)] * 2e6 - 1.0).abs() < 1e-9, "{end}");
    }
}
