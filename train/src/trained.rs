//! The result of a training.

use std::fmt;

use itertools::Itertools;

use crate::weights::Weights;

/// An error that ends this many times its least, and above this part of its first, gets a warning.
const RELAPSE: (f64, f64) = (3.0, 0.1);

/// The result of a training.
#[derive(Clone)]
#[non_exhaustive]
pub struct Trained {
    /// `step`, `train_error`, `test_error`, and for classes `train_accuracy` and `test_accuracy`.
    /// With several runs these are means, and each but `step` comes again with `_se`.
    pub columns: Vec<String>,
    /// Each has a number for every column.
    pub rows: Vec<Vec<f64>>,
    /// Those of the first run, at the last row.
    pub weights: Weights,
    /// The name of each rate that the method has, and its value at the start.
    pub rates: Vec<(&'static str, f64)>,
    /// Where and why it ended before its time, if it did.
    pub failure: Option<String>,
    /// Whether that was because the watcher broke it off.
    pub was_interrupted: bool,
    /// What is doubtful, but not wrong enough to refuse.
    pub warnings: Vec<String>,
}

/// Without the rows, which would bury the reason in the message of an `unwrap`.
impl fmt::Debug for Trained {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Trained")
            .field("rates", &self.rates)
            .field("failure", &self.failure)
            .finish_non_exhaustive()
    }
}

impl Trained {
    /// Says so if an error has ended far above its least.
    pub(crate) fn relapse(&self) -> Option<String> {
        ["train_error", "test_error"].into_iter().find_map(|name| {
            let errors = self.column(name)?;
            let (best, last) = (errors.iter().position_min_by(|left, right| left.total_cmp(right))?, errors.last()?);
            let (ratio, step) = (last / errors[best], self.rows[best][0]);
            (ratio > RELAPSE.0 && *last > RELAPSE.1 * errors[0])
                .then(|| format!("{name} has ended at {ratio:.1} times its value at step {step}"))
        })
    }

    /// The column of this name.
    pub fn column(&self, name: &str) -> Option<Vec<f64>> {
        let position = self.columns.iter().position(|column| column == name)?;
        Some(self.rows.iter().map(|row| row[position]).collect())
    }
}
