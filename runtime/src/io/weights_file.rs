//! A perceptron's file: JSON, with its inputs' scaling, its labels and its layers.

use std::path::Path;

use macrodyn_train::Weights;
use serde_json::Value;

use super::{files, json};
use crate::error::Error;

/// The version of the format.
const FORMAT: u64 = 1;

/// Reads a file of weights.
pub fn read(path: &Path) -> Result<Weights, Error> {
    parse(&files::read(path)?).map_err(|reason| Error::file(path, reason))
}

/// Reads the text of such a file, or says what is wrong with it.
pub fn parse(text: &str) -> Result<Weights, String> {
    let not_weights = |cause: &dyn ToString| {
        format!("it does not hold weights, as `train --final` saves them: {}", cause.to_string())
    };
    let record: Value = serde_json::from_str(text).map_err(|cause| not_weights(&cause))?;
    json::check_format(&record, FORMAT)?;
    if record.get("rows").is_some() {
        return Err(not_weights(&"it is a curve"));
    }
    let weights: Weights = serde_json::from_value(record).map_err(|cause| not_weights(&cause))?;
    weights.check().map_err(|cause| not_weights(&cause))?;
    Ok(weights)
}

/// The text of their file.
pub fn to_text(weights: &Weights) -> String {
    json::to_text(&json::extended(json::header(FORMAT), serde_json::json!(weights)).into())
}

/// Writes a file of weights, whose numbers read back exactly.
pub fn write(path: &Path, weights: &Weights) -> Result<(), Error> {
    files::write_text(path, &to_text(weights))
}
