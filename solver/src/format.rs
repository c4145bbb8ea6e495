//! Numbers in messages.

/// A number to six digits, for people to read.
pub fn short(value: f64) -> String {
    // The first time after a jump at zero is the least float.
    let value = if value.abs() < 1e-320 { 0.0 } else { value };
    let rounded: f64 = format!("{value:.5e}").parse().unwrap_or(value);
    if rounded == 0.0 || (1e-4..1e7).contains(&rounded.abs()) { format!("{rounded}") } else { format!("{rounded:e}") }
}
