//! A spectrum's file: a column of eigenvalues, one for each equal share of the directions.

use std::{io, path::Path};

use super::{curve_file, data_file::DataFile};
use crate::error::Error;

/// The name of the column that is written. That of the spectrum is read too, and so is a lone column of any name.
const COLUMN: &str = "eigenvalue";
/// A negative eigenvalue that is no more than this part of the largest is the rounding of a zero.
const ROUNDING: f64 = 1e-13;

/// The eigenvalues, in the order of the file.
pub fn read(path: &Path, spectrum: &str) -> Result<Vec<f64>, Error> {
    let (values, lines) = DataFile::new(path).column(&[COLUMN, "eigenvalues", spectrum])?;
    checked(values).map_err(|(row, why)| Error::file(path, format!("line {}: {why}", lines[row])))
}

/// Eigenvalues that a covariance could have, or the place of one that it could not, with the reason.
pub fn checked(mut values: Vec<f64>) -> Result<Vec<f64>, (usize, String)> {
    let least = -ROUNDING * values.iter().copied().filter(|own| own.is_finite()).fold(0.0, f64::max);
    if let Some(row) = values.iter().position(|own| !(least..f64::INFINITY).contains(own)) {
        return Err((row, format!("an eigenvalue must be finite and not negative, but this is {}", values[row])));
    }
    values.iter_mut().for_each(|own| *own = own.max(0.0) + 0.0);
    Ok(values)
}

/// Writes them under their header.
pub fn write(file: &mut dyn io::Write, values: &[f64]) -> io::Result<()> {
    curve_file::write_csv(file, &[COLUMN.to_owned()], values.iter().map(|own| [own]))
}
