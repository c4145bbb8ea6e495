//! The options of a run, and the methods that set them in each builder that runs.

use std::{fmt, str::FromStr};

use super::rows::Times;
use crate::{error::Error, limits};

/// How to integrate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Solver {
    /// Moves between the other two as the stiffness and their costs require.
    #[default]
    Auto,
    /// Tsitouras's explicit Runge–Kutta pair.
    Tsit45,
    /// Backward differences of variable order, on the exact Jacobian: as a matrix, or for a large model by its products.
    Bdf,
}

impl fmt::Display for Solver {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&format!("{self:?}").to_lowercase())
    }
}

impl FromStr for Solver {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let known = [Self::Auto, Self::Tsit45, Self::Bdf].into_iter().find(|solver| solver.to_string() == name);
        known.ok_or_else(|| Error::Setting(format!("there is no solver `{name}`; choose auto, tsit45 or bdf")))
    }
}

/// The options of a run, as plain data.
#[derive(Clone, Debug, PartialEq)]
pub struct Integration {
    /// The end and the rows.
    pub times: Times,
    /// The relative tolerance of a step.
    pub rtol: f64,
    /// An error that a step may always make.
    pub atol: f64,
    /// The integrator.
    pub solver: Solver,
}

impl Default for Integration {
    fn default() -> Self {
        Self { times: Times::default(), rtol: limits::RTOL, atol: limits::ATOL, solver: Solver::Auto }
    }
}

impl Integration {
    /// The same tolerances, for a run whose only row is at this end.
    pub(crate) fn ending_at(&self, alpha: f64) -> Self {
        Self { times: Times { until: Some(alpha), points: Some(1), ..Times::default() }, ..*self }
    }
}

/// A builder's methods for the tolerances and the solver, given the path to its [`Integration`].
#[macro_export]
macro_rules! solver_setters {
    ($($field:ident).+) => {
        /// The relative tolerance of a step, by default 1e-8.
        pub fn rtol(mut self, rtol: f64) -> Self {
            self.$($field).+.rtol = rtol;
            self
        }

        /// An error that a step may always make, by default 0. Values near it have few digits.
        pub fn atol(mut self, atol: f64) -> Self {
            self.$($field).+.atol = atol;
            self
        }

        /// Chooses the integrator.
        pub fn solver(mut self, solver: $crate::Solver) -> Self {
            self.$($field).+.solver = solver;
            self
        }

        #[doc(hidden)]
        pub fn options(mut self, options: $crate::Integration) -> Self {
            self.$($field).+ = options;
            self
        }
    };
}

/// A builder's methods for the end and the rows, given the path to its [`Times`].
#[macro_export]
macro_rules! time_setters {
    ($($field:ident).+) => {
        /// Ends at this absolute time. With no end of any kind, that is α = 200.
        pub fn until(mut self, alpha: f64) -> Self {
            self.$($field).+.until = Some(alpha);
            self
        }

        /// Records rows at exactly these times.
        pub fn at(mut self, times: impl IntoIterator<Item = f64>) -> Self {
            self.$($field).+.at = Some(times.into_iter().collect());
            self
        }

        /// Records this many rows, from the start to the end. The default is 201.
        pub fn points(mut self, points: usize) -> Self {
            self.$($field).+.points = Some(points);
            self
        }

        /// Spaces the rows after the first logarithmically.
        pub fn log(mut self) -> Self {
            self.$($field).+.log = true;
            self
        }
    };
}
