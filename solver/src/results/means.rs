//! The result of a simulation.

use std::fmt;

use macrodyn_program::Layout;

use super::{method::By, stopping::StoppingTimes};

/// The result of a simulation.
#[derive(Clone)]
pub struct Means {
    pub(crate) columns: Vec<String>,
    pub(crate) rows: Vec<Vec<f64>>,
    pub(crate) layout: Layout,
    pub(crate) failure: Option<String>,
    pub(crate) by: By,
    pub(crate) note: Option<String>,
    /// For each run, the time at which it ended, its number, with a stop whether that held, and its values.
    pub(crate) ends: Vec<Vec<f64>>,
    pub(crate) stopping_times: Option<StoppingTimes>,
}

/// Without the rows, which would bury the reason in the message of an `unwrap`.
impl fmt::Debug for Means {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Means")
            .field("columns", &self.columns)
            .field("failure", &self.failure)
            .finish_non_exhaustive()
    }
}

impl Means {
    /// The columns of a run, and then, unless there was one run only, each but `alpha` again with `_se`, for the
    /// standard error of its mean, and with `_sd`, for its spread between runs.
    pub fn columns(&self) -> &[String] {
        &self.columns
    }

    /// The rows, each with a number for every column.
    pub fn rows(&self) -> &[Vec<f64>] {
        &self.rows
    }

    /// The column of this name.
    pub fn column(&self, name: &str) -> Option<Vec<f64>> {
        let position = self.columns.iter().position(|column| column == name)?;
        Some(self.rows.iter().map(|row| row[position]).collect())
    }

    /// The method that ran.
    pub fn by(&self) -> By {
        self.by
    }

    /// Why that was vectors, if they were not asked for.
    pub fn note(&self) -> Option<&str> {
        self.note.as_deref()
    }

    /// When the runs met their stop condition, if there was one.
    pub fn stopping_times(&self) -> Option<&StoppingTimes> {
        self.stopping_times.as_ref()
    }

    /// The same simulation with a row for each run, where that ended. Its columns are `alpha`, `run`, with a stop
    /// condition `stopped`, and the outputs and states.
    #[must_use]
    pub fn last(&self) -> Self {
        let values = self.layout.columns().split_off(1);
        let own = ["alpha", "run"].into_iter().chain(self.stopping_times.as_ref().map(|_| "stopped"));
        let own =
            own.map(|name| if values.iter().any(|own| own == name) { format!("{name}_") } else { name.to_owned() });
        Self { columns: own.chain(values.iter().cloned()).collect(), rows: self.ends.clone(), ..self.clone() }
    }

    /// The outputs and the states as the columns have them.
    #[doc(hidden)]
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// Where and why it ended before its time, if it did.
    #[doc(hidden)]
    pub fn failure(&self) -> Option<&str> {
        self.failure.as_deref()
    }
}
