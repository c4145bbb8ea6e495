//! What the unit tests share.

use std::fmt::{Debug, Display};

/// Asserts that something has failed, with these words in its message.
#[track_caller]
pub fn assert_error<T: Debug>(outcome: Result<T, impl Display>, words: &str) {
    match outcome {
        Ok(value) => panic!("expected an error with `{words}`, but got {value:?}"),
        Err(error) => assert!(error.to_string().contains(words), "expected `{words}` in: {error}"),
    }
}
