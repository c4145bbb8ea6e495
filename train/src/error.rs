//! What can go wrong.

use crate::trained::Trained;

/// Why a perceptron could not be trained or used.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The data, the weights or an option is wrong.
    #[error("{0}")]
    Setting(String),
    /// The training ended before its time, with these rows.
    #[error("{}", .0.failure.as_deref().unwrap_or_default())]
    Failed(Box<Trained>),
}

pub fn refuse<T>(reason: impl Into<String>) -> Result<T, Error> {
    Err(Error::Setting(reason.into()))
}
