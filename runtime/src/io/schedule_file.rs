//! A schedule's file: a table with the columns `alpha` and the parameter's name.

use std::path::Path;

use itertools::Itertools;

use super::curve_file;
use crate::error::Error;

/// The rows, each a time and a value.
pub fn read(path: &Path, parameter: &str) -> Result<Vec<(f64, f64)>, Error> {
    let table = curve_file::read(path, &["alpha", parameter])?;
    let columns = table.columns(&["alpha", parameter])?;
    let rows = columns[0].iter().copied().zip(columns[1].iter().copied()).collect_vec();
    if let Some(row) = rows.iter().position(|(alpha, value)| !alpha.is_finite() || !value.is_finite()) {
        return Err(Error::file(path, format!("line {} has a value that is not finite", table.line(row))));
    }
    if let Some(row) = rows.windows(2).position(|pair| pair[0].0 > pair[1].0) {
        let reason =
            format!("line {}: alpha goes back from {} to {}", table.line(row + 1), rows[row].0, rows[row + 1].0);
        return Err(Error::file(path, reason));
    }
    Ok(rows)
}
