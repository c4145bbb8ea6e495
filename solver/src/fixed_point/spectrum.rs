//! Eigenvalues and singular values by faer, on one thread so that their bits never vary.

use faer::{
    ColMut, MatMut, MatRef, Par,
    dyn_stack::{MemBuffer, MemStack},
    linalg::{
        evd::{ComputeEigenvectors, evd_real, evd_scratch},
        svd::{ComputeSvdVectors, svd, svd_scratch},
    },
};
use nalgebra::{Complex, DMatrix, DVector};

/// A square matrix as `left` · diag(`values`) · `right`ᵀ, with the largest value first.
pub struct Singular {
    pub left: DMatrix<f64>,
    pub values: DVector<f64>,
    pub right: DMatrix<f64>,
}

fn view(matrix: &DMatrix<f64>) -> MatRef<'_, f64> {
    MatRef::from_column_major_slice(matrix.as_slice(), matrix.nrows(), matrix.ncols())
}

pub fn singular(matrix: &DMatrix<f64>) -> Result<Singular, String> {
    let (side, all) = (matrix.nrows(), ComputeSvdVectors::Full);
    let (mut left, mut values, mut right) = (matrix.clone(), DVector::zeros(side), matrix.clone());
    let mut scratch = MemBuffer::new(svd_scratch::<f64>(side, side, all, all, Par::Seq, Default::default()));
    let [u, v] =
        [&mut left, &mut right].map(|own| Some(MatMut::from_column_major_slice_mut(own.as_mut_slice(), side, side)));
    let diagonal = ColMut::from_slice_mut(values.as_mut_slice()).as_diagonal_mut();
    svd(view(matrix), diagonal, u, v, Par::Seq, MemStack::new(&mut scratch), Default::default())
        .map_err(|_| "the Jacobian's singular values do not converge")?;
    Ok(Singular { left, values, right })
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
    values.sort_by(|left, right| right.re.total_cmp(&left.re).then(right.im.total_cmp(&left.im)));
    Ok(values)
}
