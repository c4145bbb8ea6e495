//! A curve's files: CSV, and JSON with all that is needed to repeat the run.

use std::{
    io::{self, Write},
    path::Path,
};

use serde::Serialize;
use serde_json::Value;

use super::{
    cell::text,
    columns::TIMES,
    files,
    json::{self, Record},
    table::Table,
};
use crate::error::Error;

/// The version of the JSON format.
const FORMAT: u64 = 1;

/// Writes the header and the rows. Each number is the shortest that reads back the same.
pub fn write_csv(
    file: &mut dyn Write,
    columns: &[String],
    rows: impl IntoIterator<Item = impl Serialize>,
) -> io::Result<()> {
    let mut writer = csv::Writer::from_writer(file);
    // The reader of a closed pipe must see the cause, which the writer's own conversion hides.
    let cause = |error: csv::Error| match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    };
    writer.write_record(columns).map_err(cause)?;
    rows.into_iter().try_for_each(|row| writer.serialize(row)).map_err(cause)?;
    writer.flush()
}

/// Rows of numbers as cells, in which a training's steps are whole.
pub fn cells<'r>(columns: &[String], rows: &'r [Vec<f64>]) -> impl Iterator<Item = Vec<Value>> + use<'r> {
    let is_counted = columns[0] == TIMES[1];
    let cell = move |(place, &value): (usize, &f64)| {
        if is_counted && place == 0 { (value as u64).into() } else { value.into() }
    };
    rows.iter().map(move |row| row.iter().enumerate().map(cell).collect())
}

/// Writes cells of any kind. A text that a spreadsheet would take for a formula gets a `'` before it.
pub fn write_cells(file: &mut dyn Write, columns: &[String], rows: impl Iterator<Item = Vec<Value>>) -> io::Result<()> {
    let cell = |value: &Value| match value {
        Value::String(text) if text.starts_with(['=', '+', '-', '@']) => format!("'{text}"),
        _ => text(value),
    };
    write_csv(file, columns, rows.map(|row| row.iter().map(cell).collect::<Vec<_>>()))
}

/// Writes a table after the format, the version and a record of its making.
pub fn write_json(file: &mut dyn Write, record: Record, columns: &[String], rows: Value) -> io::Result<()> {
    let mut entries = json::header(FORMAT);
    entries.extend(record);
    entries.extend([("columns".to_owned(), columns.into()), ("rows".to_owned(), rows)]);
    json::write(file, &entries.into())
}

/// Reads a curve of either format, as its extension says. A CSV must have one of the columns `keys`.
pub fn read(path: &Path, keys: &[&str]) -> Result<Table, Error> {
    if !path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json")) {
        return Table::read_csv(path, keys);
    }
    let record: Value = serde_json::from_str(&files::read(path)?).map_err(|cause| Error::file(path, cause))?;
    json::check_format(&record, FORMAT).map_err(|reason| Error::file(path, reason))?;
    let names = serde_json::from_value(record["columns"].clone()).ok();
    let rows = record["rows"].as_array().and_then(|rows| {
        rows.iter().map(|row| Some(row.as_array()?.iter().map(text).collect())).collect::<Option<Vec<_>>>()
    });
    let (names, rows) =
        names.zip(rows).ok_or_else(|| Error::file(path, "it is not a curve: it needs \"columns\" and \"rows\""))?;
    Ok(Table::new(path, names, rows))
}
