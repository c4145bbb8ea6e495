//! Examples in memory: rows of inputs, each with its target.

use itertools::Itertools;

use crate::{
    error::{Error, refuse},
    limits,
};

/// What is to be learned, for each row.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Targets {
    /// The label of its class.
    Classes(Vec<String>),
    /// A number, for regression.
    Numbers(Vec<f64>),
}

/// Examples to train on.
#[derive(Clone, Debug, PartialEq)]
pub struct Data {
    pub(crate) names: Vec<String>,
    pub(crate) columns: Vec<Vec<f64>>,
    pub(crate) target: String,
    /// How many inputs come before the target in a file.
    pub(crate) target_place: usize,
    /// The places of that file's ignored columns.
    pub(crate) ignored: Vec<usize>,
    /// Each row's number, or the place of its label in `labels`.
    pub(crate) values: Vec<f64>,
    /// In order, and none for regression.
    pub(crate) labels: Vec<String>,
}

pub(crate) fn require_finite(name: &str, column: &[f64]) -> Result<(), Error> {
    match column.iter().position(|value| !value.is_finite()) {
        Some(row) => refuse(format!("row {}, column `{}`: the value is {}", row + 1, name.escape_debug(), column[row])),
        None => Ok(()),
    }
}

impl Data {
    /// From the name and the column of each input, and of the target.
    pub fn new(inputs: Vec<(String, Vec<f64>)>, target: impl Into<String>, targets: Targets) -> Result<Self, Error> {
        let (target, (names, columns)): (String, (Vec<_>, Vec<_>)) = (target.into(), inputs.into_iter().unzip());
        let (values, labels) = match targets {
            Targets::Numbers(values) => (values, Vec::new()),
            Targets::Classes(of_rows) => classes(&target, &of_rows)?,
        };
        if values.len() < 2 || names.is_empty() {
            return refuse("training needs at least two rows, and an input beside the target");
        }
        if let Some(name) = names.iter().chain([&target]).duplicates().next() {
            return refuse(format!("two columns are named `{}`", name.escape_debug()));
        }
        for (name, column) in names.iter().zip(&columns).chain([(&target, &values)]) {
            if column.len() != values.len() {
                return refuse(format!(
                    "`{}` has {} rows, and the target {}",
                    name.escape_debug(),
                    column.len(),
                    values.len()
                ));
            }
            require_finite(name, column)?;
        }
        if values.iter().all_equal() {
            return refuse(format!(
                "the target `{}` is the same in all rows, so there is nothing to learn",
                target.escape_debug()
            ));
        }
        Ok(Self { target_place: names.len(), ignored: Vec::new(), names, columns, target, values, labels })
    }

    /// Says how many inputs came before the target and which columns were ignored, so
    /// that a file with no header can be predicted from.
    #[doc(hidden)]
    #[must_use]
    pub fn placed(self, place: usize, ignored: Vec<usize>) -> Self {
        Self { target_place: place.min(self.names.len()), ignored, ..self }
    }

    /// A warning of classes that have one row, as a misspelt label has.
    pub(crate) fn lone_classes(&self) -> Option<String> {
        let counts = self.values.iter().counts_by(|&value| value as usize);
        let lone = self.labels.iter().enumerate().filter(|own| counts[&own.0] == 1).collect_vec();
        let named = lone.iter().take(3).map(|own| format!("`{}`", own.1.escape_debug())).join(", ");
        let rest = if lone.len() > 3 { format!(" and {} more", lone.len() - 3) } else { String::new() };
        (!lone.is_empty())
            .then(|| format!("a class with only one row may be misspelt, and cannot be tested: {named}{rest}"))
    }

    /// The names of the inputs.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The labels of the classes, in the order of the outputs; for regression, none.
    pub fn labels(&self) -> &[String] {
        &self.labels
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.values.len()
    }
}

/// Labels that are numbers come first, by their size, and then the others by their letters.
fn classes(target: &str, of_rows: &[String]) -> Result<(Vec<f64>, Vec<String>), Error> {
    let number = |label: &str| label.parse().unwrap_or(f64::NAN);
    let order = |left: &&String, right: &&String| number(left).total_cmp(&number(right)).then(left.cmp(right));
    let labels = of_rows.iter().unique().sorted_by(order).collect_vec();
    if labels.len() > limits::CLASSES {
        let (target, count, limit) = (target.escape_debug(), labels.len(), limits::CLASSES);
        return refuse(format!("the target `{target}` has {count} classes, and the limit is {limit}"));
    }
    let place = |label| labels.partition_point(|known| order(known, &label).is_lt()) as f64;
    Ok((of_rows.iter().map(place).collect(), labels.into_iter().cloned().collect()))
}
