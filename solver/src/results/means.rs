//! The result of a simulation.

use std::fmt;

use macrodyn_program::Layout;

/// The result of a simulation.
#[derive(Clone)]
pub struct Means {
    pub(crate) columns: Vec<String>,
    pub(crate) rows: Vec<Vec<f64>>,
    pub(crate) layout: Layout,
    pub(crate) failure: Option<String>,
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
    /// The columns of a run, and then, unless there was one run only, each but `alpha` again with `_se`.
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
