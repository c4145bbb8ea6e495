//! What can go wrong once a model has compiled.

use std::fmt;

use crate::{
    format::short,
    results::{curve::Curve, means::Means},
};

/// Why a model could not be set up, evaluated or integrated.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A parameter, a schedule or an option of the run is wrong.
    #[error("{0}")]
    Setting(String),
    /// The starting state is wrong.
    #[error("{0}")]
    Start(String),
    /// A linear system has no unique solution.
    #[error("{0}")]
    Singular(String),
    /// A value is infinite or NaN.
    #[error("{name} is {value}")]
    #[non_exhaustive]
    NotFinite {
        /// What it is, such as "`d Q_1_2`".
        name: String,
        /// The value.
        value: f64,
    },
    /// A search found no fixed point, or no optimum.
    #[error("{0}")]
    NotFound(String),
    /// A run ended before its time.
    #[error("{0}")]
    Failed(Box<Failure>),
    /// A simulation ended before its time, with these rows.
    #[error("{}", .0.failure().unwrap_or_default())]
    Simulation(Box<Means>),
}

/// A run that ended before its time, with what it had computed.
#[derive(Clone)]
#[non_exhaustive]
pub struct Failure {
    /// How far it came.
    pub alpha: f64,
    /// Why it went no further.
    pub reason: String,
    /// The rows up to there.
    pub curve: Curve,
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "the run failed at alpha = {}: {}", short(self.alpha), self.reason)
    }
}

/// Without the rows, which would bury the reason in the message of an `unwrap`.
impl fmt::Debug for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Failure")
            .field("alpha", &self.alpha)
            .field("reason", &self.reason)
            .finish_non_exhaustive()
    }
}
