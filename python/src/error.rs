//! The runtime's errors as the package's exceptions.

use macrodyn_runtime::{Error, solver};
use pyo3::{import_exception, prelude::*};

import_exception!(macrodyn._errors, InputError);
import_exception!(macrodyn._errors, ModelError);
import_exception!(macrodyn._errors, RunError);
import_exception!(macrodyn._errors, ModelWarning);

pub struct NativeError(pub Error);

pub type NativeResult<T> = Result<T, NativeError>;

pub fn bad_input<T>(reason: String) -> NativeResult<T> {
    Err(Error::Setting(reason).into())
}

impl From<Error> for NativeError {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl From<solver::Error> for NativeError {
    fn from(error: solver::Error) -> Self {
        Self(error.into())
    }
}

impl From<NativeError> for PyErr {
    fn from(NativeError(error): NativeError) -> Self {
        let message = error.message();
        match error {
            Error::Model(_) => ModelError::new_err(message),
            _ if error.is_bad_input() => InputError::new_err(message),
            _ => RunError::new_err(message),
        }
    }
}
