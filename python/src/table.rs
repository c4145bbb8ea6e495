//! What a result asks for once it is Python's: its tensors' components, its files, and its lines.

use std::{collections::HashMap, path::PathBuf};

use macrodyn_runtime::{
    drawing::{Drawing, Request},
    io::{curve_file, files::write_atomically, table::Table},
    solver::program::components,
};
use numpy::{PyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use serde_json::Value;

use crate::{
    data::stored_as,
    error::{NativeResult, bad_input},
};

/// The column of each component of a tensor, counted from its first, with the last index running fastest.
#[pyfunction]
pub fn positions<'py>(py: Python<'py>, shape: Vec<usize>, storage: &str) -> NativeResult<Bound<'py, PyArray1<isize>>> {
    let Some(tensor) = stored_as(shape, storage) else {
        return bad_input("the result was stored by a later version of macrodyn".to_owned());
    };
    Ok(PyArray1::from_vec(
        py,
        py.detach(|| components(&tensor.shape).map(|at| tensor.position(&at).cast_signed()).collect()),
    ))
}

/// A table's columns, its numbers, and as JSON lists the columns that are not floats.
#[derive(FromPyObject)]
pub struct Cells<'py>(Vec<String>, PyReadonlyArray2<'py, f64>, HashMap<String, String>);

impl Cells<'_> {
    fn rows(&self) -> impl Iterator<Item = Vec<Value>> {
        let Self(columns, numbers, others) = self;
        let others: Vec<Option<Value>> =
            columns.iter().map(|name| serde_json::from_str(others.get(name)?).ok()).collect();
        let numbers = numbers.as_array();
        (0..numbers.nrows()).map(move |row| {
            let cell = |(other, &number): (&Option<Value>, &f64)| {
                other.as_ref().map_or(number.into(), |column| column[row].clone())
            };
            others.iter().zip(numbers.row(row)).map(cell).collect()
        })
    }
}

#[pyfunction]
pub fn save_table(path: PathBuf, cells: Cells<'_>, record: &str) -> NativeResult<()> {
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    if extension != "csv" && extension != "json" {
        return bad_input(format!("{}: the extension picks the format; use .csv or .json", path.display()));
    }
    Ok(write_atomically(&path, |file| match extension == "csv" {
        true => curve_file::write_cells(file, &cells.0, cells.rows()),
        false => curve_file::write_json(file, serde_json::from_str(record)?, &cells.0, cells.rows().collect()),
    })?)
}

/// A label, the points, and their errors or their spreads if they have any.
type Line = (String, Vec<(f64, f64)>, Option<Vec<f64>>, Option<Vec<f64>>);

/// The labels of the axes, whether the values suit a logarithmic one, and the lines.
#[pyfunction]
pub fn drawing(cells: Cells<'_>, x: Option<String>, y: Vec<String>) -> NativeResult<(String, String, bool, Vec<Line>)> {
    let table = Table::of_cells("the table", cells.0.clone(), cells.rows());
    let drawing = Drawing::of(&[(String::new(), table)], &Request { x, y })?;
    let lines = drawing
        .labelled()
        .map(|(label, line)| (label, line.points.clone(), line.errors.clone(), line.deviations.clone()));
    Ok((drawing.x.clone(), drawing.y().unwrap_or_default().to_owned(), drawing.suits_log_scale(), lines.collect()))
}
