//! What can go wrong between a model's text and its results.

use std::path::{Path, PathBuf};

use crate::verdict::Report;

/// Why a model could not be loaded or run.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The model or a setting has faults, which are shown with their places.
    #[error(transparent)]
    Model(#[from] macrodyn_core::Errors),
    /// A model's name or a setting is wrong.
    #[error("{0}")]
    Setting(String),
    /// A file cannot be read or written, or holds something else than it should.
    #[error("{}: {reason}", path.display())]
    #[non_exhaustive]
    File {
        /// The file.
        path: PathBuf,
        /// What is wrong, and where in it.
        reason: String,
    },
    /// Machine code cannot be made on this system.
    #[error("cannot compile to machine code: {0}")]
    Jit(String),
    /// A check of `verify` has failed or could not be made, or there was nothing to check.
    #[error("{0}")]
    Refuted(Box<Report>),
    /// The compiled model cannot be set up, evaluated or integrated.
    #[error(transparent)]
    Solver(#[from] macrodyn_solver::Error),
    /// A perceptron cannot be trained or used.
    #[error(transparent)]
    Training(#[from] macrodyn_train::Error),
}

impl Error {
    /// Whether what was given is at fault, and not a run or a check that failed.
    pub fn is_bad_input(&self) -> bool {
        use macrodyn_solver::Error::{Setting, Start};
        matches!(self, Self::Model(_) | Self::Setting(_) | Self::File { .. } | Self::Solver(Setting(_) | Start(_)))
            || matches!(self, Self::Training(macrodyn_train::Error::Setting(_)))
    }

    /// The text without the label `error: ` that a model's diagnostics start with, for a caller that has its own label.
    #[doc(hidden)]
    pub fn message(&self) -> String {
        if let Self::Model(errors) = self { errors.unlabelled() } else { self.to_string() }
    }

    #[doc(hidden)]
    pub fn file(path: &Path, reason: impl ToString) -> Self {
        Self::File { path: path.to_owned(), reason: reason.to_string() }
    }
}
