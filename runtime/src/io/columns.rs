//! The columns that have a meaning of their own in a table of results.

/// What the time of a curve is called: by a model, and by a training.
pub const TIMES: [&str; 2] = ["alpha", "step"];
/// The last column of every sweep, and of nothing else.
pub const FAILURE: &str = "failure";

/// A cell of a swept column as one would type it: `eta=1`.
pub(crate) fn setting(name: &str, cell: &str) -> String {
    let value = cell.trim_start_matches('\'');
    format!("{name}={}", value.strip_suffix(".0").unwrap_or(value))
}
