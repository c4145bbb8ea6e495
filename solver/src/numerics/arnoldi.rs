//! Arnoldi's iteration, for the outer eigenvalues of a linear map. Gram–Schmidt is done twice.

use nalgebra::{Complex, DMatrix, DVector};

use super::{
    slices::{generic, is_finite},
    spectrum,
};

/// A Ritz value counts as an eigenvalue if its residual is within this part of it.
const CONVERGED: f64 = 0.1;

pub struct Arnoldi {
    basis: Vec<DVector<f64>>,
    /// The largest entry of the Hessenberg matrix, which is the unit of all that follows.
    pub scale: f64,
    hessenberg: DMatrix<f64>,
    /// The entry below the square part.
    remainder: f64,
    /// With the largest real part first.
    pub ritz_values: Vec<Complex<f64>>,
}

impl Arnoldi {
    /// `None` if the map is zero or not finite on the Krylov space.
    pub fn new(start: Vec<f64>, dimension: usize, map: &mut dyn FnMut(&[f64]) -> Vec<f64>) -> Option<Self> {
        let (mut basis, mut hessenberg) = (Vec::<DVector<f64>>::new(), DMatrix::zeros(dimension + 1, dimension));
        let mut next = DVector::from(start);
        let mut rest = next.norm();
        while basis.len() < dimension && rest > 1e-12 * hessenberg.amax() {
            let column = basis.len();
            basis.push(next / rest);
            next = map(basis[column].as_slice()).into();
            for (row, earlier) in basis.iter().enumerate().chain(basis.iter().enumerate()) {
                let along = earlier.dot(&next);
                next.axpy(-along, earlier, 1.0);
                hessenberg[(row, column)] += along;
            }
            rest = next.norm();
            hessenberg[(column + 1, column)] = rest;
        }
        let (side, scale) = (basis.len(), hessenberg.amax());
        (scale.is_normal() && is_finite(hessenberg.as_slice())).then(|| {
            let hessenberg = hessenberg.view((0, 0), (side, side)) / scale;
            let ritz_values = spectrum::eigenvalues(&hessenberg).unwrap_or_default();
            Self { basis, scale, hessenberg, remainder: rest / scale, ritz_values }
        })
    }

    pub fn spectral_radius(&self) -> f64 {
        self.ritz_values.iter().map(|value| value.norm()).fold(0.0, f64::max) * self.scale
    }

    /// The fastest growing mode that has converged, of the Ritz values that `grows` admits: its eigenvalue and its direction.
    pub fn fastest_growing(&self, grows: impl Fn(&Complex<f64>) -> bool) -> Option<(Complex<f64>, DVector<f64>)> {
        self.ritz_values.iter().filter(|value| grows(value)).find_map(|&value| {
            let (vector, _) = self.ritz_vector(value).filter(|(_, residual)| *residual <= CONVERGED * value.re)?;
            Some((value * self.scale, vector))
        })
    }

    /// The real part of a Ritz value's unit vector, by inverse iteration, and the length of its residual.
    fn ritz_vector(&self, value: Complex<f64>) -> Option<(DVector<f64>, f64)> {
        let side = self.basis.len();
        let factors =
            (self.hessenberg.map(Complex::from) - DMatrix::identity(side, side) * (value * (1.0 + 1e-4))).lu();
        let first = DVector::from_fn(side, |at, _| Complex::from(generic(at, 1)));
        let weights = (0..3).try_fold(first, |vector, _| Some(factors.solve(&vector)?.normalize()))?;
        let terms = self.basis.iter().zip(&weights).map(|(own, weight)| own * weight.re);
        Some((terms.reduce(|total, term| total + term)?, self.remainder * weights[side - 1].norm()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::assert_close;

    /// A rotation at the rate 40, which no power iteration settles on, beside a growing mode and a decaying one.
    #[test]
    fn it_finds_the_fastest_mode_and_the_growing_one() {
        let mut map = |x: &[f64]| vec![-30.0 * x[0] - 40.0 * x[1], 40.0 * x[0] - 30.0 * x[1], 0.5 * x[2], -x[3]];
        let arnoldi = Arnoldi::new(vec![1.0; 4], 6, &mut map).unwrap();
        let (vector, residual) = arnoldi.ritz_vector(arnoldi.ritz_values[0]).unwrap();
        let found = [arnoldi.spectral_radius(), arnoldi.ritz_values[0].re * arnoldi.scale, vector[2].abs()];
        assert_close(&found, &[50.0, 0.5, 1.0], 1e-10);
        assert!(residual < 1e-12);
    }

    #[test]
    fn a_map_that_is_zero_or_not_finite_has_no_modes() {
        for value in [0.0, f64::NAN] {
            assert!(Arnoldi::new(vec![1.0; 2], 2, &mut |_| vec![value; 2]).is_none());
        }
    }
}
