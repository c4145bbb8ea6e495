//! The columns that runs at finite N report, and their means and spreads.

use macrodyn_program::{Layout, Tensor, components};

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

    /// The standard deviations, of which a single sample has none.
    pub fn deviations(&self) -> impl Iterator<Item = f64> {
        self.standard_errors().map(|own| own * self.count.sqrt())
    }

    /// None for a single sample.
    pub fn standard_errors(&self) -> impl Iterator<Item = f64> {
        self.sums.iter().filter(|_| self.count > 1.0).map(|sums| (sums.1 / (self.count * (self.count - 1.0))).sqrt())
    }
}

/// The reported columns: each with its name, and the places among the outputs and the state that it is the mean of.
/// They are those of the same tensors in `shown`, which may be the site-symmetric form.
pub fn columns(layout: &Layout, shown: &Layout) -> Vec<(String, Vec<usize>)> {
    let states = layout.states.iter().map(|state| (state, layout.output_len()));
    let of_tensor = |(tensor, first): (&Tensor, usize)| {
        let shown =
            shown.outputs.iter().chain(&shown.states).find(|own| own.name == tensor.name).unwrap_or(tensor).whole();
        let mut columns: Vec<_> = shown.column_names().into_iter().map(|name| (name, Vec::new())).collect();
        for at in components(&tensor.shape) {
            columns[shown.position(&at)].1.push(first + tensor.offset + tensor.position(&at));
        }
        columns
    };
    layout.outputs.iter().map(|output| (output, 0)).chain(states).flat_map(of_tensor).collect()
}
