//! Eigenvalues and pseudo-inverses by faer, on one thread so that their bits never vary.

use faer::{
    ColMut, MatMut, MatRef, Par,
    dyn_stack::{MemBuffer, MemStack},
    linalg::{
        evd::{ComputeEigenvectors, evd_real, evd_scratch},
        svd::{ComputeSvdVectors, svd, svd_scratch},
    },
};
use macrodyn_program::eliminate;
use nalgebra::{Complex, DMatrix, DVector};

use super::real::Real;

/// The ratio of each shift to the one before, the most shifts, and the largest matrix that gets any.
const GRADE: f64 = 0.83e-6;
const GRADES: usize = 8;
const REFINED_SIDE: usize = 500;

fn view(matrix: &DMatrix<f64>) -> MatRef<'_, f64> {
    MatRef::from_column_major_slice(matrix.as_slice(), matrix.nrows(), matrix.ncols())
}

/// That of a square matrix, whose singular values up to `negligible` count as zero.
pub fn pseudo_inverse(matrix: &DMatrix<f64>, negligible: f64) -> Result<DMatrix<f64>, String> {
    let (side, all) = (matrix.nrows(), ComputeSvdVectors::Full);
    let (mut left, mut values, mut right) = (matrix.clone(), DVector::zeros(side), matrix.clone());
    let mut scratch = MemBuffer::new(svd_scratch::<f64>(side, side, all, all, Par::Seq, Default::default()));
    let [u, v] =
        [&mut left, &mut right].map(|own| Some(MatMut::from_column_major_slice_mut(own.as_mut_slice(), side, side)));
    let diagonal = ColMut::from_slice_mut(values.as_mut_slice()).as_diagonal_mut();
    svd(view(matrix), diagonal, u, v, Par::Seq, MemStack::new(&mut scratch), Default::default())
        .map_err(|_| "the Jacobian's singular values do not converge")?;
    let inverses = values.map(|value| if value > negligible { value.recip() } else { 0.0 });
    Ok(right * DMatrix::from_diagonal(&inverses) * left.transpose())
}

/// The eigenvalues, with the largest real part first.
pub fn eigenvalues(matrix: &DMatrix<f64>) -> Result<Vec<Complex<f64>>, String> {
    let (side, none) = (matrix.nrows(), ComputeEigenvectors::No);
    let mut parts = [vec![0.0; side], vec![0.0; side]];
    let mut scratch = MemBuffer::new(evd_scratch::<f64>(side, none, none, Par::Seq, Default::default()));
    let [real, imaginary] = parts.each_mut().map(|own| ColMut::from_slice_mut(own).as_diagonal_mut());
    evd_real(view(matrix), real, imaginary, None, None, Par::Seq, MemStack::new(&mut scratch), Default::default())
        .map_err(|_| "the Jacobian's eigenvalues do not converge")?;
    let mut values: Vec<_> =
        parts[0].iter().zip(&parts[1]).map(|(&re, &im)| Complex::new(re + 0.0, im + 0.0)).collect();
    sort(&mut values);
    Ok(values)
}

pub fn sort(values: &mut [Complex<f64>]) {
    values.sort_by(|left, right| right.re.total_cmp(&left.re).then(right.im.total_cmp(&left.im)));
}

/// The `count` eigenvalues of greatest modulus, each to a small part of itself, from a matrix's rows.
///
/// An eigenvalue is known to the rounding of the largest. Those below a shift σ are the largest of (A − σ)⁻¹, which is
/// found in the matrix's own numbers and only then rounded.
pub fn graded_eigenvalues<T: Real>(rows: &[Vec<T>], count: usize) -> Result<Vec<Complex<f64>>, String> {
    let side = rows.len();
    let plain = |rows: &[Vec<T>]| DMatrix::from_fn(side, side, |row, column| rows[row][column].rounded());
    let by_modulus = |mut values: Vec<Complex<f64>>| {
        values.sort_by(|left, right| right.norm().total_cmp(&left.norm()));
        values
    };
    let mut values = by_modulus(eigenvalues(&plain(rows))?);
    let mut shift = values[0].norm();
    for _ in 0..if side <= REFINED_SIDE { GRADES } else { 0 } {
        shift *= GRADE;
        let Some(first) = values[..count].iter().position(|value| value.norm() < shift) else { break };
        let augmented = |(at, row): (usize, &Vec<T>)| {
            let mut row = [&row[..], &vec![T::default(); side]].concat();
            (row[at], row[side + at]) = (row[at] - shift.into(), 1.0.into());
            row
        };
        let inverse = plain(&eliminate(rows.iter().enumerate().map(augmented).collect(), T::rounded)) * shift;
        if !inverse.iter().all(|entry| entry.is_finite()) {
            break;
        }
        let original =
            |value: &Complex<f64>| if value.norm() > 0.0 { (value.inv() + 1.0) * shift } else { f64::INFINITY.into() };
        let refined = by_modulus(eigenvalues(&inverse)?.iter().map(original).collect());
        values[first..].iter_mut().zip(&refined[first..]).for_each(|(value, own)| *value = own + Complex::default());
    }
    values.truncate(count);
    sort(&mut values);
    Ok(values)
}

#[cfg(test)]
mod tests {
    use macrodyn_program::DoubleDouble;

    use super::*;
    use crate::testing::assert_close;

    /// That of u vᵀ is v uᵀ / |u|² |v|².
    #[test]
    fn a_pseudo_inverse_leaves_out_the_null_space() {
        let matrix = DVector::from(vec![1.0, 2.0]) * DVector::from(vec![3.0, 4.0]).transpose();
        assert_close(pseudo_inverse(&matrix, 1e-9).unwrap().as_slice(), (matrix.transpose() / 125.0).as_slice(), 1e-14);
    }

    /// With ε = 1e-20, the eigenvalues of [[1, 1], [1, 1 + ε]] are 2 and ε / 2 to all digits. Floats would give 0.
    #[test]
    fn a_small_eigenvalue_keeps_its_digits() {
        let one = DoubleDouble::from(1.0);
        let values = graded_eigenvalues(&[vec![one, one], vec![one, DoubleDouble(1.0, 1e-20)]], 2).unwrap();
        assert_close(&[values[0].re, values[1].re], &[2.0, 5e-21], 1e-8);
    }
}
