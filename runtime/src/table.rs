//! Tables of numbers, as spreadsheets and scripts save them.

use std::path::{Path, PathBuf};

use itertools::Itertools;

use crate::{Error, files, sweep::FAILURE};

pub const SEPARATORS: [u8; 3] = *b",;\t";

/// Named columns of text. A cell is read as a number only if its column is asked for.
#[derive(Clone, Debug)]
pub struct Table {
    path: PathBuf,
    names: Vec<String>,
    /// Each with its line in the file.
    rows: Vec<(u64, csv::StringRecord)>,
    separator: u8,
}

fn reader(text: &str, separator: u8) -> csv::StringRecordsIntoIter<&[u8]> {
    csv::ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .trim(csv::Trim::All)
        .from_reader(text.as_bytes())
        .into_records()
}

/// A line's cells as the names of columns. NumPy starts its header with `#`.
pub fn names(line: &str, separator: u8) -> Vec<String> {
    let record = reader(line.trim_start_matches(['#', ' ']), separator).next().and_then(Result::ok).unwrap_or_default();
    record.iter().map(|name| name.trim_matches('"').to_owned()).collect()
}

/// A spreadsheet's `#N/A` or `#DIV/0!` is a bad cell, and no comment.
fn is_comment(line: &str, separator: u8) -> bool {
    let Some(rest) = line.strip_prefix('#') else { return false };
    let cell = rest.split_once(char::from(separator)).map_or("", |cells| cells.0);
    !cell.starts_with(char::is_uppercase) || cell.contains(char::is_lowercase)
}

/// A file's text, with `\n` for every line end.
pub fn read_lines(path: &Path) -> Result<String, Error> {
    Ok(files::read(path)?.replace("\r\n", "\n").replace('\r', "\n"))
}

/// A cell's number, with either decimal mark.
pub fn number(cell: &str) -> Option<f64> {
    cell.parse().or_else(|_| cell.replace(',', ".").replace('−', "-").parse()).ok()
}

impl Table {
    pub(crate) fn new(path: &Path, names: Vec<String>, rows: impl IntoIterator<Item = csv::StringRecord>) -> Self {
        Self { path: path.to_owned(), names, rows: (1..).zip(rows).collect(), separator: b',' }
    }

    /// Cells that are in memory, as they would be read from a file. Messages call it by `title`.
    pub fn of_cells(title: &str, names: Vec<String>, rows: impl Iterator<Item = Vec<serde_json::Value>>) -> Self {
        Self::new(Path::new(title), names, rows.map(|row| row.iter().map(crate::curve_file::text).collect()))
    }

    /// Reads a CSV file. Its header is the first line that has one of the columns `keys`, which also
    /// shows what separates the cells. Lines above it, empty ones and comments are passed over.
    pub(crate) fn read_csv(path: &Path, keys: &[&str]) -> Result<Self, Error> {
        let text = read_lines(path)?;
        let candidates = text.split_inclusive('\n').enumerate().take(100).cartesian_product(SEPARATORS);
        let mut headers = candidates.map(|((number, line), separator)| (number, separator, names(line, separator)));
        let Some((header, separator, mut names)) = headers.find(|(.., names)| {
            names.len() > 1 && names.iter().any(|name| keys.iter().any(|key| name.eq_ignore_ascii_case(key)))
        }) else {
            let reason = format!(
                "it needs a header that names its columns, `{}` among them, with commas, semicolons or tabs between",
                keys[0]
            );
            return Err(Error::file(path, reason));
        };
        while names.last().is_some_and(String::is_empty) {
            names.pop();
        }
        Self::below(path, &text, header + 1, names, separator, is_comment)
    }

    /// The rows of a text after so many lines.
    pub(crate) fn below(
        path: &Path,
        text: &str,
        skipped: usize,
        names: Vec<String>,
        separator: u8,
        is_comment: fn(&str, u8) -> bool,
    ) -> Result<Self, Error> {
        let mut table = Self { path: path.to_owned(), names, rows: Vec::new(), separator };
        let lines = text.lines().zip(1..).skip(skipped).filter(|(line, _)| !is_comment(line.trim_start(), separator));
        // The reader miscounts empty lines, so it gets none, and the true numbers are kept here.
        let (kept, numbers): (Vec<_>, Vec<u64>) = lines.filter(|(line, _)| !line.is_empty()).unzip();
        for record in reader(&kept.join("\n"), separator) {
            let record = record.map_err(|cause| Error::file(path, cause))?;
            let line = numbers[record.position().map_or(0, |position| position.line() as usize - 1)];
            if record.iter().skip(table.names.len()).any(|cell| !cell.is_empty()) {
                let hint = if separator == b',' { "; between commas, decimals take a point" } else { "" };
                return Err(Error::file(
                    path,
                    format!("line {line} has more cells than the table's {} columns{hint}", table.names.len()),
                ));
            }
            if record.iter().any(|cell| !cell.is_empty()) {
                table.rows.push((line, record));
            }
        }
        Ok(table)
    }

    /// The names of the columns.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    pub(crate) fn line(&self, row: usize) -> u64 {
        self.rows[row].0
    }

    pub(crate) fn position(&self, name: &str) -> Result<usize, Error> {
        let exact = self.names.iter().positions(|known| known == name).collect_vec();
        let found = if exact.is_empty() {
            self.names.iter().positions(|known| known.eq_ignore_ascii_case(name)).collect()
        } else {
            exact
        };
        match found[..] {
            [only] => Ok(only),
            [] => {
                let more = if self.names.len() > 12 { ", …" } else { "" };
                let known = self.names.iter().take(12).map(|known| known.escape_debug()).join(", ");
                Err(Error::file(&self.path, format!("it has no column `{name}`; its columns are {known}{more}")))
            }
            _ => Err(Error::file(&self.path, format!("it has two columns named `{name}`"))),
        }
    }

    /// If this is a sweep's table, the names of what was swept.
    pub fn swept(&self) -> Option<&[String]> {
        let keys = self.position("alpha").ok()?;
        // A data frame's index has no name.
        let first = self.names.iter().take_while(|name| name.is_empty()).count();
        (self.position(FAILURE).ok()? > keys).then(|| &self.names[first..keys])
    }

    /// The cells of a column.
    pub fn texts(&self, name: &str) -> Result<Vec<&str>, Error> {
        Ok(self.cells(self.position(name)?).collect())
    }

    pub(crate) fn cells(&self, position: usize) -> impl Iterator<Item = &str> + Clone {
        self.rows.iter().map(move |(_, row)| row.get(position).unwrap_or_default())
    }

    /// An error in one cell.
    pub(crate) fn fault(&self, row: usize, position: usize, fault: &str) -> Error {
        let name = self.names[position].escape_debug();
        Error::file(&self.path, format!("line {}, column `{name}`: {fault}", self.line(row)))
    }

    /// The numbers of some columns. Decimal commas are read where they cannot be thousands separators.
    pub fn columns(&self, names: &[&str]) -> Result<Vec<Vec<f64>>, Error> {
        self.numbers(&self.positions(names)?, false)
    }

    /// The same, but a sweep's table may have empty cells, which are NaN.
    pub fn columns_with_gaps(&self, names: &[&str]) -> Result<Vec<Vec<f64>>, Error> {
        self.numbers(&self.positions(names)?, self.swept().is_some())
    }

    fn positions(&self, names: &[&str]) -> Result<Vec<usize>, Error> {
        names.iter().map(|name| self.position(name)).collect()
    }

    pub(crate) fn numbers(&self, positions: &[usize], may_have_gaps: bool) -> Result<Vec<Vec<f64>>, Error> {
        if self.rows.is_empty() {
            return Err(Error::file(&self.path, "it has no rows below its header"));
        }
        let cells = || self.rows.iter().flat_map(|(_, row)| positions.iter().filter_map(|&position| row.get(position)));
        let is_grouped = |cell: &str, mark| {
            cell.split_once(mark)
                .is_some_and(|(whole, rest)| rest.len() == 3 && (1..=3).contains(&whole.len()) && whole != "0")
        };
        let shows_decimal = |mark| cells().any(|cell| cell.contains(mark) && !is_grouped(cell, mark));
        let has_decimal_commas = !shows_decimal('.') && (shows_decimal(',') || self.separator == b';');
        let has_commas = cells().any(|cell| cell.contains(','));
        let column = |position: usize| {
            let value = |(row, cell): (usize, &str)| {
                let is_ambiguous =
                    if has_decimal_commas { has_commas && cell.contains('.') } else { cell.contains(',') };
                let fault = match number(cell) {
                    Some(value) if !is_ambiguous => return Ok(value),
                    _ if cell.is_empty() && may_have_gaps => return Ok(f64::NAN),
                    _ if cell.is_empty() => "the value is missing".to_owned(),
                    Some(_) => {
                        format!("`{cell}` is ambiguous; use one decimal mark throughout, and no thousands separator")
                    }
                    None => format!("`{}` is not a number", cell.chars().take(40).collect::<String>().escape_debug()),
                };
                Err(self.fault(row, position, &fault))
            };
            self.cells(position).enumerate().map(value).collect()
        };
        positions.iter().copied().map(column).collect()
    }
}
