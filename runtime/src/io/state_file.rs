//! A state's file: a JSON object of tensors, and `alpha`.

use std::{fmt, path::Path};

use itertools::Itertools;
use macrodyn_program::{Storage, Tensor, patterns};
use macrodyn_solver::{Point, Start, Values};
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::{Map, Value};

use super::{files, json};
use crate::error::Error;

/// Reads an object's entries as a list, because a map would drop a repeated name in silence.
struct Entries;

impl<'de> Visitor<'de> for Entries {
    type Value = Vec<(String, Value)>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an object of tensors")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect()
    }
}

/// Reads a state file.
pub fn read(path: &Path) -> Result<Start, Error> {
    parse(&files::read(path)?).map_err(|reason| Error::file(path, reason))
}

/// Reads the text of a state file, or says what is wrong with it.
pub fn parse(text: &str) -> Result<Start, String> {
    let mut reader = serde_json::Deserializer::from_str(text);
    let entries = reader.deserialize_map(Entries).and_then(|entries| reader.end().map(|()| entries));
    let entries = entries
        .map_err(|cause| format!(r#"{cause}; a state is JSON, such as {{"Q": [[0.3, 0], [0, 0.2]], "alpha": 0}}"#))?;
    if ["columns", "rows", "version"].iter().all(|key| entries.iter().any(|entry| entry.0 == *key)) {
        return Err("this is a curve, not a state; `--final` saves a state".to_owned());
    }
    if let Some(repeated) = entries.iter().map(|entry| &entry.0).duplicates().next() {
        return Err(format!("`{}` is given twice", repeated.escape_debug()));
    }
    entries.iter().try_fold(Start::default(), |start, (name, value)| {
        let shown = name.escape_debug().to_string();
        if name == "alpha" {
            Ok(start.alpha(number(value, &shown, &[])?))
        } else {
            Ok(start.with(name, values(value, &shown)?))
        }
    })
}

fn place(name: &str, at: &[usize]) -> String {
    if at.is_empty() {
        format!("`{name}`")
    } else {
        format!("`{name}[{}]`", at.iter().map(|index| index + 1).join(","))
    }
}

fn number(value: &Value, name: &str, at: &[usize]) -> Result<f64, String> {
    value.as_f64().ok_or_else(|| {
        format!("{} must be a number, not {}", place(name, at), value.to_string().chars().take(40).join(""))
    })
}

fn pattern_names(rank: usize) -> Vec<String> {
    patterns(rank).iter().map(|pattern| Storage::Patterns.suffix(pattern)).collect()
}

fn values(value: &Value, name: &str) -> Result<Values, String> {
    match value {
        Value::Array(_) => {
            let firsts = std::iter::successors(value.as_array(), |list| list.first()?.as_array());
            let shape = firsts.map(Vec::len).collect_vec();
            let mut flat = Vec::new();
            flatten(value, &shape, name, &mut Vec::new(), &mut flat)?;
            if flat.is_empty() { Err(format!("`{name}` is empty")) } else { Ok(Values::Full(shape, flat)) }
        }
        Value::Object(entries) => {
            let fits =
                |keys: &Vec<String>| keys.len() == entries.len() && keys.iter().all(|key| entries.contains_key(key));
            let keys = (2..=macrodyn_core::limits::RANK).map(pattern_names).find(fits);
            let keys = keys.ok_or_else(|| {
                format!("`{name}` must have just the entries \"diag\" and \"off\", or be a list of rows")
            })?;
            Ok(Values::Patterns(
                keys.iter().map(|key| number(&entries[key], &format!("{name}.{key}"), &[])).try_collect()?,
            ))
        }
        _ => Ok(number(value, name, &[])?.into()),
    }
}

fn flatten(value: &Value, shape: &[usize], name: &str, at: &mut Vec<usize>, flat: &mut Vec<f64>) -> Result<(), String> {
    let Some(&extent) = shape.get(at.len()) else { return number(value, name, at).map(|number| flat.push(number)) };
    let list = value.as_array().filter(|list| list.len() == extent);
    for (index, item) in list
        .ok_or_else(|| format!("{} must be a list of {extent}, as the first is", place(name, at)))?
        .iter()
        .enumerate()
    {
        at.push(index);
        flatten(item, shape, name, at, flat)?;
        at.pop();
    }
    Ok(())
}

fn nested(tensor: &Tensor, stored: &[f64], at: &[usize]) -> Value {
    match tensor.shape.get(at.len()) {
        Some(&extent) => (0..extent).map(|index| nested(tensor, stored, &[at, &[index]].concat())).collect(),
        None => stored[tensor.position(at)].into(),
    }
}

/// Tensors as a state file has them. Their slots are positions in `values`.
pub(crate) fn tensors_to_json<'t>(tensors: impl IntoIterator<Item = &'t Tensor>, values: &[f64]) -> Map<String, Value> {
    let entry = |tensor: &Tensor| (tensor.name.clone(), tensor_to_json(tensor, &values[tensor.slots()]));
    tensors.into_iter().map(entry).collect()
}

fn tensor_to_json(tensor: &Tensor, stored: &[f64]) -> Value {
    match (tensor.storage, stored) {
        (Storage::Patterns, &[only]) => only.into(),
        (Storage::Patterns, _) => pattern_names(tensor.shape.len()).into_iter().zip(stored.iter().copied()).collect(),
        _ => nested(tensor, stored, &[]),
    }
}

/// A point's states, constants and time.
pub fn to_json(point: &Point) -> Value {
    let entry = |tensor: &Tensor| Some((tensor.name.clone(), tensor_to_json(tensor, point.tensor(&tensor.name)?.1)));
    point.layout().tensors().filter_map(entry).chain([("alpha".to_owned(), point.alpha().into())]).collect()
}

/// The given part of a start.
pub fn start_to_json(start: &Start) -> Value {
    let entry = |(name, values): &(String, Values)| {
        let (storage, shape, numbers) = match values {
            Values::Full(shape, numbers) => (Storage::Dense, shape.clone(), numbers),
            Values::Patterns(numbers) => {
                let rank = (0..=macrodyn_core::limits::RANK).find(|&rank| patterns(rank).len() == numbers.len())?;
                (Storage::Patterns, vec![1; rank], numbers)
            }
            _ => return None,
        };
        let tensor = Tensor { name: name.clone(), shape, storage, offset: 0, overlap: None };
        (tensor.stored_len() == numbers.len()).then(|| (name.clone(), tensor_to_json(&tensor, numbers)))
    };
    start.tensors().iter().filter_map(entry).chain([("alpha".to_owned(), start.time().into())]).collect()
}

/// Writes a state file, from which a run can go on.
pub fn write(path: &Path, point: &Point) -> Result<(), Error> {
    files::write_atomically(path, |file| json::write(file, &to_json(point)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::assert_error;

    #[test]
    fn a_start_reads_back_as_it_was_written() {
        let state =
            serde_json::json!({ "Q": [[0.5, 0.1], [0.1, 0.2]], "R": { "diag": 1.0, "off": 0.25 }, "alpha": 3.0 });
        assert_eq!(start_to_json(&parse(&state.to_string()).unwrap()), state);
    }

    #[test]
    fn an_error_names_the_entry() {
        assert_error(parse(r#"{"Q": [[1, 2], [3]]}"#), "`Q[2]` must be a list of 2");
        assert_error(parse(r#"{"Q": [[1, null]]}"#), "`Q[1,2]` must be a number");
        assert_error(parse(r#"{"Q": 1, "Q": 2}"#), "`Q` is given twice");
    }
}
