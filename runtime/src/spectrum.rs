//! The spectrum of a data set.

use macrodyn_solver::nalgebra::DMatrix;

use crate::error::Error;

/// The most rows or columns, whichever are fewer.
const SIDE: usize = 5000;

/// The eigenvalues of the covariance of some inputs, from the largest down. Each input is a column, with a number for each example.
///
/// The covariance is that of an example drawn from them, so it is the mean over the n examples, and not a sum over n − 1.
/// If they are to be `normalised`, their mean is 1.
pub fn spectrum(columns: &[Vec<f64>], normalised: bool) -> Result<Vec<f64>, Error> {
    let (rows, count) = (columns.first().map_or(0, Vec::len), columns.len());
    let refuse = |why: String| Err(Error::Setting(why));
    if rows < 2 || columns.iter().any(|own| own.len() != rows) {
        return refuse(
            "a spectrum needs a column of inputs or more, all with the same two or more examples".to_owned(),
        );
    } else if rows.min(count) > SIDE {
        return refuse(format!(
            "a spectrum is found for up to {SIDE} inputs or {SIDE} examples, and these are {count} and {rows}"
        ));
    }
    let mut data = DMatrix::from_iterator(rows, count, columns.iter().flatten().copied());
    for mut column in data.column_iter_mut() {
        column.add_scalar_mut(-column.mean());
    }
    // The two products have the same eigenvalues, but for zeros.
    let product = if count <= rows { data.transpose() * &data } else { &data * data.transpose() } / rows as f64;
    if !product.iter().all(|own| own.is_finite()) {
        return refuse("the covariance of the data is not finite".to_owned());
    }
    let found = product.symmetric_eigenvalues();
    let mean = if normalised { found.sum() / count as f64 } else { 1.0 };
    let rounding = found.max() * found.len() as f64 * f64::EPSILON;
    let mut values: Vec<_> = found.iter().map(|&own| if own > rounding { own / mean } else { 0.0 }).collect();
    values.resize(count, 0.0);
    values.sort_by(|left, right| right.total_cmp(left));
    Ok(values)
}
