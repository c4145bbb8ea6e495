//! A perceptron's file: JSON, with its inputs' scaling, its labels and its layers.

use std::{io, path::Path};

use macrodyn_train::Weights;
use serde_json::{Value, json};

use crate::{Error, files, report, write_whole};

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
    if let Some(format) = record["format"].as_u64().filter(|&format| format > FORMAT) {
        return Err(format!("it has format {format}, and this version of macrodyn reads up to {FORMAT}"));
    }
    if record.get("rows").is_some() {
        return Err(not_weights(&"it is a curve"));
    }
    let weights: Weights = serde_json::from_value(record).map_err(|cause| not_weights(&cause))?;
    weights.check().map_err(|cause| not_weights(&cause))?;
    Ok(weights)
}

/// The text of their file.
pub fn to_text(weights: &Weights) -> String {
    let mut record = json!({ "format": FORMAT, "version": env!("CARGO_PKG_VERSION") });
    for (key, value) in json!(weights).as_object_mut().into_iter().flatten() {
        record[key] = value.take();
    }
    report::to_text(&record)
}

/// Writes a file of weights, whose numbers read back exactly.
pub fn write(path: &Path, weights: &Weights) -> Result<(), Error> {
    write_whole(path, |file| io::Write::write_all(file, to_text(weights).as_bytes()))
}
