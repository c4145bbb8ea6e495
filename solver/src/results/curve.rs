//! The result of a run.

use std::marker::PhantomData;

use super::point::Point;

/// What the integrator did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Statistics {
    /// Accepted steps of tsit45.
    pub explicit_steps: usize,
    /// Accepted steps of bdf.
    pub implicit_steps: usize,
    /// Right-hand sides.
    pub evaluations: usize,
    /// Jacobian products, of which a dense Jacobian takes one for each column.
    pub jacobian_products: usize,
    /// Restarts at a jump or a kink.
    pub restarts: usize,
}

impl Statistics {
    /// Accepted steps of either method.
    pub fn steps(&self) -> usize {
        self.explicit_steps + self.implicit_steps
    }
}

/// The names of the standard deviations of some columns. One that is taken gets a `_`.
#[doc(hidden)]
pub fn deviation_names(columns: &[String], taken: &[String]) -> Vec<String> {
    let taken: std::collections::HashSet<_> = taken.iter().collect();
    let free = |name: &String| {
        std::iter::successors(Some(format!("{name}_sd")), |own| Some(format!("{own}_")))
            .find(|own| !taken.contains(own))
    };
    columns.iter().filter_map(free).collect()
}

/// What rounding has done to a run's results.
#[derive(Clone, Copy, Debug, Default)]
pub struct Rounding {
    /// Whether any of them has too few digits.
    pub is_doubtful: bool,
    /// Of the time of the stop, where that is among them.
    pub stop_uncertainty: f64,
}

/// An event that has happened.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Occurrence {
    /// Its time.
    pub alpha: f64,
    /// Its condition, as that was written.
    pub condition: String,
    /// If that has indices, each set of their values for which it came to hold, counted from 1.
    pub sites: Vec<Vec<usize>>,
}

/// A model's values along a run. `P` is how one row is seen.
#[derive(Clone, Debug)]
pub struct Curve<P = Point> {
    /// Each is α, the outputs and the whole states.
    pub(crate) rows: Vec<Vec<f64>>,
    /// With a spectrum, the integrator's state in each.
    pub(crate) densities: Vec<Vec<f64>>,
    pub(crate) end: Point,
    pub(crate) stopped: bool,
    pub(crate) events: Vec<Occurrence>,
    /// Whether each row goes on with the standard deviation of each value.
    pub(crate) has_band: bool,
    pub(crate) statistics: Statistics,
    pub(crate) warnings: Vec<String>,
    pub(crate) rounding: Rounding,
    pub(crate) view: PhantomData<fn() -> P>,
}

impl<P: From<Point>> Curve<P> {
    pub(crate) fn cast<Q>(self) -> Curve<Q> {
        let Self { rows, densities, end, stopped, events, has_band, statistics, warnings, rounding, .. } = self;
        Curve { rows, densities, end, stopped, events, has_band, statistics, warnings, rounding, view: PhantomData }
    }

    /// The names of the columns: `alpha`, the outputs, and the stored components of the states. At finite N, each but `alpha`
    /// comes again with `_sd`, for its spread between runs.
    pub fn columns(&self) -> Vec<String> {
        let mut names = self.end.layout.columns();
        if self.has_band {
            names.extend(deviation_names(&names[1..], &names));
        }
        names
    }

    /// The rows, each with a number for every column.
    pub fn rows(&self) -> &[Vec<f64>] {
        &self.rows
    }

    /// The column of this name.
    pub fn column(&self, name: &str) -> Option<Vec<f64>> {
        let position = self.columns().iter().position(|column| column == name)?;
        Some(self.rows.iter().map(|row| row[position]).collect())
    }

    /// The rows, with their values by name.
    pub fn points(&self) -> impl DoubleEndedIterator<Item = P> + ExactSizeIterator {
        self.rows.iter().enumerate().map(|(number, row)| {
            let (outputs, state) = row[1..].split_at(self.end.outputs.len());
            let state = &state[..self.end.layout().state_len()];
            let state = self.densities.get(number).map_or(state, Vec::as_slice);
            let (stored, levels) =
                ([state, &self.end.stored[state.len()..]].concat(), self.end.wholes.as_ref().map(|own| &own.0));
            Point::new(self.end.layout.clone(), levels, row[0], stored, outputs.to_vec()).into()
        })
    }

    /// The values where the run ended, from which another can start.
    #[doc(alias = "final")]
    pub fn last(&self) -> P {
        self.end.clone().into()
    }

    /// Whether the stop condition ended the run.
    pub fn stopped(&self) -> bool {
        self.stopped
    }

    /// The model's events, in the order in which they happened.
    pub fn events(&self) -> &[Occurrence] {
        &self.events
    }

    /// What the integrator did.
    pub fn statistics(&self) -> Statistics {
        self.statistics
    }

    /// What was doubtful about the start or the run, but not wrong enough to refuse.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }
}
