//! Single values, as text.

use serde_json::Value;

pub(crate) fn is_missing(cell: &str) -> bool {
    ["", "?", "na", "n/a", "#n/a", "nan", "null"].iter().any(|mark| cell.eq_ignore_ascii_case(mark))
}

/// A cell's number, with either decimal mark.
pub(crate) fn number(cell: &str) -> Option<f64> {
    cell.parse().or_else(|_| cell.replace(',', ".").replace('−', "-").parse()).ok()
}

/// A number as it is typed in an option or a list, where a comma separates and is no decimal mark.
pub fn finite_number(text: &str) -> Option<f64> {
    text.trim().replace('−', "-").parse().ok().filter(|value: &f64| value.is_finite())
}

/// A cell of a JSON table as a CSV would have it.
pub(crate) fn text(cell: &Value) -> String {
    match cell {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        _ => cell.to_string(),
    }
}
