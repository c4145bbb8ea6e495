//! Means over runs, and their standard errors.

use std::fmt;

use macrodyn_program::{Layout, Storage, Tensor, components};

/// The result of a simulation.
#[derive(Clone)]
pub struct Means {
    pub(super) columns: Vec<String>,
    pub(super) rows: Vec<Vec<f64>>,
    pub(super) layout: Layout,
    pub(super) failure: Option<String>,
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

/// Welford's running means and sums of squared deviations.
pub struct Moments {
    count: f64,
    sums: Vec<(f64, f64)>,
}

impl Moments {
    pub fn new(len: usize) -> Self {
        Self { count: 0.0, sums: vec![(0.0, 0.0); len] }
    }

    pub fn add(&mut self, values: impl Iterator<Item = f64>) {
        self.count += 1.0;
        for ((mean, squares), value) in self.sums.iter_mut().zip(values) {
            let deviation = value - *mean;
            *mean += deviation / self.count;
            *squares += deviation * (value - *mean);
        }
    }

    pub fn means(&self) -> impl Iterator<Item = f64> {
        self.sums.iter().map(|sums| sums.0)
    }

    /// None for a single sample.
    pub fn standard_errors(&self) -> impl Iterator<Item = f64> {
        self.sums.iter().filter(|_| self.count > 1.0).map(|sums| (sums.1 / (self.count * (self.count - 1.0))).sqrt())
    }
}

/// The reported columns: each with its name, and the places among the outputs and the state that it is the mean of.
pub fn columns(layout: &Layout, site_symmetric: bool) -> Vec<(String, Vec<usize>)> {
    let states = layout.states.iter().map(|state| (state, layout.output_len()));
    let of_tensor = |(tensor, first): (&Tensor, usize)| {
        let shown =
            Tensor { storage: if site_symmetric { Storage::Patterns } else { tensor.storage }, ..tensor.clone() };
        let mut columns: Vec<_> = shown.column_names().into_iter().map(|name| (name, Vec::new())).collect();
        for at in components(&tensor.shape) {
            columns[shown.position(&at)].1.push(first + tensor.offset + tensor.position(&at));
        }
        columns
    };
    layout.outputs.iter().map(|output| (output, 0)).chain(states).flat_map(of_tensor).collect()
}
