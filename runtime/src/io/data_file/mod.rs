//! A CSV file of examples, as people save one.

mod header;

use std::{
    path::{Path, PathBuf},
    str::FromStr,
};

use itertools::Itertools;
use macrodyn_train::{Data, Targets, Weights};
use unicode_normalization::UnicodeNormalization;

use super::{
    cell::{is_missing, number},
    table::{Table, read_lines},
};
use crate::error::Error;

/// Whole numbers are classes if there are at most so many, and each is in at least so many rows on average.
const WHOLE_CLASSES: usize = 50;
const ROWS_OF_A_CLASS: usize = 3;

/// The names by which a column of numbers is no input, where no target is given.
const LABELS: [&str; 5] = ["class", "label", "target", "digit", "species"];

/// What a target is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Task {
    /// Classes if it is text or a few whole numbers, and else regression.
    #[default]
    Auto,
    /// Labels, whatever they look like.
    Classes,
    /// Numbers.
    Regression,
}

impl Task {
    #[doc(hidden)]
    pub fn or_that_of(self, weights: &Weights) -> Self {
        match self {
            Self::Auto if weights.labels().is_empty() => Self::Regression,
            Self::Auto if weights.labels().iter().all(|label| number(label).is_some()) => Self::Classes,
            _ => self,
        }
    }
}

impl FromStr for Task {
    type Err = Error;

    fn from_str(word: &str) -> Result<Self, Error> {
        match word {
            "auto" => Ok(Self::Auto),
            "classes" => Ok(Self::Classes),
            "regression" => Ok(Self::Regression),
            _ => Err(Error::Setting(format!("there is no task `{word}`; choose auto, classes or regression"))),
        }
    }
}

/// A file of examples, and how to read it. A column goes by its name, or by its number from 1.
#[derive(Clone, Debug)]
#[must_use]
pub struct DataFile {
    path: PathBuf,
    target: Option<String>,
    ignore: Vec<String>,
    task: Task,
    header: Option<bool>,
}

/// A column of numbers as a task takes it.
pub fn targets_of(numbers: Vec<f64>, task: Task) -> Targets {
    let distinct = numbers.iter().map(|value| value.to_bits()).unique().take(WHOLE_CLASSES + 1).count();
    let are_few = distinct <= 2 || distinct <= WHOLE_CLASSES && distinct * ROWS_OF_A_CLASS <= numbers.len();
    let is_classes =
        task == Task::Classes || task == Task::Auto && are_few && numbers.iter().all(|value| value.fract() == 0.0);
    if is_classes && numbers.iter().all(|value| value.is_finite()) {
        // Adding zero makes -0 into 0.
        Targets::Classes(numbers.iter().map(|value| (value + 0.0).to_string()).collect())
    } else {
        Targets::Numbers(numbers)
    }
}

/// A column of `True` and `False`, as ones and zeros.
fn booleans(table: &Table, position: usize) -> Option<Vec<f64>> {
    let boolean = |cell: &str| ["false", "true"].iter().position(|word| cell.eq_ignore_ascii_case(word));
    table.cells(position).map(|cell| boolean(cell).map(|place| place as f64)).collect()
}

/// Some columns, all of whose numbers are finite.
fn numbers(table: &Table, positions: &[usize]) -> Result<Vec<Vec<f64>>, Error> {
    let booleans = positions.iter().map(|&position| booleans(table, position)).collect_vec();
    let others = positions.iter().zip(&booleans).filter(|(_, parsed)| parsed.is_none()).map(|(position, _)| *position);
    let mut others = table.numbers(&others.collect_vec(), false)?.into_iter();
    let columns = booleans.into_iter().filter_map(|column| column.or_else(|| others.next())).collect_vec();
    for (column, &position) in columns.iter().zip(positions) {
        if let Some(row) = column.iter().position(|value| !value.is_finite()) {
            return Err(table.cell_error(row, position, &format!("the value is {}", column[row])));
        }
    }
    Ok(columns)
}

fn is_mostly_numbers(table: &Table, position: usize) -> bool {
    let cells = table.cells(position).filter(|cell| !is_missing(cell));
    2 * cells.clone().filter_map(number).count() > cells.count()
}

/// A warning for each input that only counts the rows, and so may give away their order.
fn row_index_warnings(inputs: &[(String, Vec<f64>)]) -> Vec<String> {
    let counts_rows = |column: &[f64]| column.len() > 10 && column.windows(2).all(|pair| pair[1] - pair[0] == 1.0);
    let names = inputs
        .iter()
        .filter(|(_, column)| inputs.len() > 1 && counts_rows(column))
        .map(|(name, _)| name.escape_debug());
    names.map(|name| format!("the input `{name}` only counts the rows; it may be one to ignore")).collect()
}

fn without(columns: &[usize], places: &[usize]) -> Vec<usize> {
    columns.iter().enumerate().filter(|(place, _)| !places.contains(place)).map(|(_, column)| *column).collect()
}

impl DataFile {
    /// With the last column as the target, and all others as inputs.
    pub fn new(path: impl AsRef<Path>) -> Self {
        Self { path: path.as_ref().to_owned(), target: None, ignore: Vec::new(), task: Task::Auto, header: None }
    }

    /// The column that is to be learned.
    pub fn target(self, column: impl Into<String>) -> Self {
        Self { target: Some(column.into()), ..self }
    }

    /// A column that is no input.
    pub fn ignore(mut self, column: impl Into<String>) -> Self {
        self.ignore.push(column.into());
        self
    }

    /// What the target is.
    pub fn task(self, task: Task) -> Self {
        Self { task, ..self }
    }

    /// Whether the file has a header, where that cannot be told from its text.
    pub fn header(self, header: bool) -> Self {
        Self { header: Some(header), ..self }
    }

    /// Takes the target and the task of the weights that a training goes on from, unless they are given.
    pub fn continuing(mut self, weights: Option<&Weights>) -> Self {
        if let Some(weights) = weights {
            self.target.get_or_insert_with(|| weights.target().to_owned());
            self.task = self.task.or_that_of(weights);
        }
        self
    }

    /// `inputs` are those that it must have, if that is known.
    fn table(&self, inputs: &[&str]) -> Result<(Table, bool), Error> {
        let named = self.target.iter().chain(&self.ignore).flat_map(|list| list.split(',')).map(str::trim);
        let (expected, lone) =
            (named.chain(inputs.iter().copied()).collect_vec(), inputs.iter().copied().exactly_one().ok());
        let (table, has_header) = header::table(&self.path, &read_lines(&self.path)?, self.header, &expected, lone)?;
        if table.cells(0).next().is_none() {
            return Err(Error::file(&self.path, "it has no rows below its header"));
        }
        Ok((table, has_header))
    }

    fn position(table: &Table, column: &str) -> Result<usize, Error> {
        let counted = column.parse::<usize>().ok().filter(|number| (1..=table.names().len()).contains(number));
        table.position(column.trim()).or_else(|error| counted.map(|number| number - 1).ok_or(error))
    }

    /// The columns that have something, and the places among them of those that are ignored.
    /// A data frame's index has no name, and is none of them.
    fn filled(&self, table: &Table) -> Result<(Vec<usize>, Vec<usize>), Error> {
        let lists = self.ignore.iter().map(|list| list.split(if table.position(list).is_ok() { "\n" } else { "," }));
        let ignored: Vec<_> = lists.flatten().map(|column| Self::position(table, column)).try_collect()?;
        let named = table.names().iter().positions(|name| !name.is_empty());
        let filled = named.filter(|&position| !table.cells(position).all(str::is_empty)).collect_vec();
        let places = filled.iter().positions(|position| ignored.contains(position)).collect();
        Ok((filled, places))
    }

    /// The examples, and what is doubtful about them.
    pub fn read(&self) -> Result<(Data, Vec<String>), Error> {
        let (table, _) = self.table(&[])?;
        let (filled, ignored) = self.filled(&table)?;
        let mut inputs = without(&filled, &ignored);
        let target =
            self.target.as_ref().map(|column| Self::position(&table, column)).transpose()?.or(inputs.last().copied());
        inputs.retain(|&position| Some(position) != target);
        let Some(target) = target.filter(|_| !inputs.is_empty()) else {
            let reason = "it needs a column of inputs beside the target, with commas, semicolons or tabs between";
            return Err(Error::file(&self.path, reason));
        };
        let is_text =
            |&&at: &&usize| table.cells(at).all(|cell| number(cell).is_none()) && booleans(&table, at).is_none();
        if let Some(&position) = inputs.iter().find(is_text) {
            let cell = table.cells(position).next().unwrap_or_default().escape_debug().take(40).join("");
            return Err(table.cell_error(
                0,
                position,
                &format!("`{cell}` is not a number; make the column the target, or ignore it"),
            ));
        }
        let is_numeric = match self.task {
            Task::Auto => is_mostly_numbers(&table, target),
            Task::Classes => table.cells(target).all(|cell| number(cell).is_some_and(|value| value.fract() == 0.0)),
            Task::Regression => true,
        };
        let mut columns = numbers(&table, &[inputs.clone(), Vec::from_iter(is_numeric.then_some(target))].concat())?;
        let targets = match columns.drain(inputs.len()..).next() {
            Some(values) => targets_of(values, self.task),
            None => Targets::Classes(self.labels(&table, target)?),
        };
        let (place, name) =
            (inputs.partition_point(|&input| input < target), |position: usize| table.names()[position].clone());
        let columns = inputs.into_iter().map(name).zip(columns).collect_vec();
        let mut warnings = row_index_warnings(&columns);
        let data = Data::new(columns, name(target), targets).map_err(|cause| Error::file(&self.path, cause))?;
        let alike = data.labels().iter().duplicates_by(|label| label.to_lowercase()).map(|label| label.escape_debug());
        warnings.extend(alike.map(|label| format!("the class `{label}` differs from another only by capitals")));
        if let count @ 11.. = data.labels().len()
            && is_numeric
            && self.task == Task::Auto
        {
            warnings
                .push(format!("the target is taken for {count} classes; set the task to `regression` or `classes`"));
        }
        if self.target.is_none() && filled.last() != Some(&(table.names().len() - 1)) {
            warnings.push(format!("the last column is empty, so the target is `{}`", name(target).escape_debug()));
        }
        Ok((data.placed(place, ignored), warnings))
    }

    /// The column that has one of some names, or else the only column or row; and the line of each number.
    pub(super) fn column(&self, names: &[&str]) -> Result<(Vec<f64>, Vec<u64>), Error> {
        let text = read_lines(&self.path)?;
        let lone = names
            .iter()
            .copied()
            .find(|name| text.lines().take(100).any(|line| line.trim().trim_matches('"') == *name));
        let (table, has_header) = header::table(&self.path, &text, self.header, names, lone)?;
        let (filled, rows) = (self.filled(&table)?.0, table.cells(0).count());
        let named = names.iter().find_map(|name| table.position(name).ok());
        match named.or(filled.iter().copied().exactly_one().ok()) {
            Some(position) => {
                Ok((table.numbers(&[position], false)?.concat(), (0..rows).map(|row| table.line(row)).collect()))
            }
            None if rows == 1 && !has_header => {
                Ok((table.numbers(&filled, false)?.concat(), vec![table.line(0); filled.len()]))
            }
            None => Err(Error::file(
                &self.path,
                format!("it has {} columns; name one of them `{}` in a header", filled.len(), names[0]),
            )),
        }
    }

    /// The columns of inputs, where there need be no target, and a warning for each other column that was left out.
    pub fn inputs(&self) -> Result<(Vec<Vec<f64>>, Vec<String>), Error> {
        let (table, _) = self.table(&[])?;
        let (filled, ignored) = self.filled(&table)?;
        let (mut inputs, name) = (without(&filled, &ignored), |position: usize| table.names()[position].clone());
        let target = self.target.as_ref().map(|column| Self::position(&table, column)).transpose()?;
        inputs.retain(|&position| Some(position) != target);
        let is_label = |&mut at: &mut usize| {
            let is_text = table.cells(at).all(|cell| number(cell).is_none()) && booleans(&table, at).is_none();
            is_text || target.is_none() && LABELS.iter().any(|label| name(at).eq_ignore_ascii_case(label))
        };
        let labels = inputs
            .extract_if(.., is_label)
            .map(|at| format!("the column `{}` is taken for a label, and left out", name(at).escape_debug()));
        let mut warnings = labels.collect_vec();
        let columns = inputs.iter().copied().map(name).zip(numbers(&table, &inputs)?).collect_vec();
        warnings.extend(row_index_warnings(&columns));
        Ok((columns.into_iter().map(|own| own.1).collect(), warnings))
    }

    fn labels(&self, table: &Table, position: usize) -> Result<Vec<String>, Error> {
        let label = |(row, cell): (usize, &str)| match cell {
            "" => Err(table.cell_error(row, position, "the value is missing")),
            _ if is_missing(cell) && self.task == Task::Auto => Err(table.cell_error(
                row,
                position,
                &format!("the value is missing; if `{cell}` is a class, set the task to `classes`"),
            )),
            _ if cell.contains('\n') => {
                Err(table.cell_error(row, position, "the label runs over several lines; a quote may be open"))
            }
            _ => Ok(cell.nfc().collect()),
        };
        table.texts_at(position)?.into_iter().enumerate().map(label).collect()
    }

    /// The number of each row's line, and a column for each input of some weights.
    /// They go by their names, or in a file with no header by their order.
    pub fn inputs_of(&self, weights: &Weights) -> Result<(Vec<u64>, Vec<Vec<f64>>), Error> {
        let (inputs, columns) = (weights.inputs(), weights.columns());
        let (table, has_header) = self.table(&inputs.iter().map(|input| input.name.as_str()).collect_vec())?;
        let lines = (0..table.cells(0).count()).map(|row| table.line(row)).collect();
        let by_name = inputs.iter().map(|input| table.position(&input.name)).collect::<Result<Vec<_>, _>>();
        if has_header && (by_name.is_ok() || columns.iter().any(|name| name.parse::<usize>().is_err())) {
            return Ok((lines, numbers(&table, &by_name?)?));
        }
        let (filled, ignored) = self.filled(&table)?;
        let is_as_trained = ignored.is_empty() && filled.len() == columns.len() + weights.ignored().len();
        let kept = without(&filled, if is_as_trained { weights.ignored() } else { &ignored });
        // The target may be left out, but then it could not be told from a column that was ignored.
        let has_target = kept.len() == columns.len() && (is_as_trained || !ignored.is_empty());
        let order = columns.iter().filter(|name| has_target || *name != weights.target()).collect_vec();
        if kept.len() != order.len() {
            let (count, all, least) = (kept.len(), columns.len() + weights.ignored().len(), columns.len() - 1);
            let advice =
                format!("the weights take the {all} that they were trained with, or their {least} inputs alone");
            return Err(Error::file(&self.path, format!("it has {count} columns and no names for them; {advice}")));
        }
        let position =
            |name: &String| order.iter().zip(&kept).find(|(column, _)| **column == name).map(|(_, position)| *position);
        Ok((lines, numbers(&table, &inputs.iter().filter_map(|input| position(&input.name)).collect_vec())?))
    }
}
