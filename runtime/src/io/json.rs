//! What all the JSON files share: their indentation, and their format's version.

use std::io::{self, Write};

use serde_json::{Map, Value, json};

/// The entries of an object, in order.
pub type Record = Map<String, Value>;

/// Appends the entries of an object.
pub(crate) fn extended(mut record: Record, entries: Value) -> Record {
    record.extend(if let Value::Object(entries) = entries { entries } else { Map::new() });
    record
}

/// The entries that a file starts with.
pub(super) fn header(format: u64) -> Record {
    extended(Record::new(), json!({ "format": format, "version": env!("CARGO_PKG_VERSION") }))
}

/// Refuses a file whose format is newer than `latest`.
pub(super) fn check_format(file: &Value, latest: u64) -> Result<(), String> {
    match file["format"].as_u64() {
        Some(format) if format > latest => {
            Err(format!("it has format {format}, and this version of macrodyn reads up to {latest}"))
        }
        _ => Ok(()),
    }
}

/// Writes an object with each of its entries on a line, and each row of a long matrix too.
pub fn write(file: &mut dyn Write, object: &Value) -> io::Result<()> {
    write_indented(file, object, 0)?;
    writeln!(file)
}

/// The same, as a text.
pub fn to_text(object: &Value) -> String {
    let mut bytes = Vec::new();
    write(&mut bytes, object).expect("memory can be written to");
    String::from_utf8(bytes).expect("JSON is UTF-8")
}

fn write_indented(file: &mut dyn Write, value: &Value, depth: usize) -> io::Result<()> {
    let is_nested = |item: &Value| item.is_array() || item.is_object();
    let (brackets, items): (_, Vec<_>) = match value {
        Value::Object(entries) if depth == 0 || entries.values().any(is_nested) => {
            (["{", "}"], entries.iter().map(|(key, item)| (format!("{}: ", json!(key)), item)).collect())
        }
        Value::Array(items) if items.iter().any(is_nested) => {
            (["[", "]"], items.iter().map(|item| (String::new(), item)).collect())
        }
        _ => return write!(file, "{value}"),
    };
    write!(file, "{}", brackets[0])?;
    for (position, (key, item)) in items.into_iter().enumerate() {
        write!(file, "{}\n{}{key}", if position > 0 { "," } else { "" }, "  ".repeat(depth + 1))?;
        write_indented(file, item, depth + 1)?;
    }
    write!(file, "\n{}{}", "  ".repeat(depth), brackets[1])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::assert_error;

    #[test]
    fn only_nested_values_are_broken_over_lines() {
        let text = to_text(&json!({ "Q": [[1, 2], [3, 4]], "R": { "diag": 1 } }));
        assert_eq!(text, "{\n  \"Q\": [\n    [1,2],\n    [3,4]\n  ],\n  \"R\": {\"diag\":1}\n}\n");
    }

    #[test]
    fn only_a_later_format_is_refused() {
        assert_eq!(check_format(&header(2).into(), 2), Ok(()));
        assert_eq!(check_format(&json!({}), 2), Ok(()));
        assert_error(check_format(&header(3).into(), 2), "format 3");
    }
}
