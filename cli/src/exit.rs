//! How a command ends when it does not succeed.

use std::process::ExitCode;

use macrodyn_runtime::{Error, solver};

use crate::output;

pub enum Exit {
    /// A run or a check failed.
    Failure(String),
    BadInput(String),
}

impl Exit {
    pub fn report(self) -> ExitCode {
        let (status, message) = match self {
            Self::Failure(message) => (1, message),
            Self::BadInput(message) => (2, message),
        };
        output::tell(&format!("error: {}", message.strip_prefix("error: ").unwrap_or(&message)));
        ExitCode::from(status)
    }
}

impl From<Error> for Exit {
    fn from(error: Error) -> Self {
        match error {
            Error::Solver(error) => error.into(),
            Error::Jit(_) => Self::Failure(error.to_string()),
            _ => Self::BadInput(error.to_string()),
        }
    }
}

impl From<solver::Error> for Exit {
    fn from(error: solver::Error) -> Self {
        match error {
            solver::Error::Setting(reason) | solver::Error::Start(reason) => Self::BadInput(reason),
            _ => Self::Failure(error.to_string()),
        }
    }
}
