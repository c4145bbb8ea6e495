//! A state's file: a JSON object of tensors, and `alpha`. With a spectrum it also has a `format`, and the overlaps' parts.

use std::{fmt, path::Path};

use itertools::Itertools;
use macrodyn_integral::levels::{Grid, Level};
use macrodyn_program::{Patterns, Sites, Storage, Tensor};
use macrodyn_solver::{Densities, Point, Start, Values};
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::{Map, Value, json};

use super::{files, json};
use crate::error::Error;

/// The entry of the parts. It has a space, so that no tensor can have its name.
const PARTS: &str = "by level";
/// The version of a file with parts. One with none has no version.
const FORMAT: u64 = 1;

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
    let parts = entries.iter().find(|entry| entry.0 == PARTS).map(|entry| &entry.1);
    // Where a tensor has taken its name, the format stands with the parts.
    let is_format = |name: &str| name == "format" && parts.is_some_and(|own| own.get(name).is_none());
    let format = entries
        .iter()
        .find(|entry| is_format(&entry.0))
        .map(|entry| &entry.1)
        .or(parts.and_then(|own| own.get("format")));
    json::check_format(&json!({ "format": format }), FORMAT)?;
    let start = entries.iter().filter(|entry| entry.0 != PARTS && !is_format(&entry.0)).try_fold(
        Start::default(),
        |start, (name, value)| {
            let shown = name.escape_debug().to_string();
            Ok::<_, String>(if name == "alpha" {
                start.alpha(number(value, &shown, &[])?)
            } else {
                start.with(name, values(value, &shown)?)
            })
        },
    )?;
    Ok(parts.map(densities).transpose()?.into_iter().fold(start, Start::with_densities))
}

fn densities(parts: &Value) -> Result<Densities, String> {
    let damaged = |what: &str| {
        format!(
            "`{}` in \"{PARTS}\" must be a list with an entry for each level; without \"{PARTS}\", the overlaps are spread evenly",
            what.escape_debug()
        )
    };
    let count = parts["u"].as_array().map_or(0, Vec::len);
    let list = |name: &str, value: &Value| {
        value.as_array().filter(|own| own.len() == count && count > 0).cloned().ok_or_else(|| damaged(name))
    };
    let numbers = |name: &str, value: &Value| {
        list(name, value)?.iter().map(|own| own.as_f64().ok_or_else(|| damaged(name))).collect::<Result<Vec<_>, _>>()
    };
    let entries = |key: &str| parts[key].as_object().into_iter().flatten();
    let (places, widths) = (numbers("u", &parts["u"])?, numbers("width", &parts["width"])?);
    if widths.iter().any(|&own| own <= 0.0) || (widths.iter().sum::<f64>() - 1.0).abs() > 1e-9 {
        return Err(format!("the widths in \"{PARTS}\" must be positive, and add up to 1"));
    }
    let eigenvalues = entries("eigenvalues").flat_map(|(name, value)| {
        let components =
            if value[0].is_array() { value.as_array().into_iter().flatten().collect() } else { vec![value] };
        components.into_iter().map(|own| Ok::<_, String>((name.clone(), numbers(name, own)?)))
    });
    let listed: Vec<_> =
        parts["listed"].as_array().into_iter().flatten().map(|own| numbers("listed", own)).try_collect()?;
    let level =
        |at: usize| Level { place: places[at], width: widths[at], listed: listed.iter().map(|own| own[at]).collect() };
    let grid =
        Grid { levels: (0..count).map(level).collect(), eigenvalues: eigenvalues.try_collect()?, ..Grid::default() };
    let overlap = |(name, value): (&String, &Value)| {
        Ok((name.clone(), list(name, value)?.iter().map(|own| values(own, name)).try_collect()?))
    };
    Ok(Densities { grid: grid.into(), overlaps: entries("densities").map(overlap).collect::<Result<_, String>>()? })
}

fn densities_to_json(Densities { grid, overlaps }: &Densities) -> Value {
    let of_levels = |value: &dyn Fn(&Level) -> f64| grid.levels.iter().map(value).collect::<Value>();
    let eigenvalues = grid.eigenvalues.chunk_by(|left, right| left.0 == right.0).map(|own| match own {
        [(name, values)] => (name.clone(), json!(values)),
        _ => (own[0].0.clone(), own.iter().map(|own| json!(own.1)).collect()),
    });
    json!({
        "u": of_levels(&|own| own.place),
        "width": of_levels(&|own| own.width),
        "listed": (0..grid.levels[0].listed.len()).map(|list| of_levels(&|own| own.listed[list])).collect::<Value>(),
        "eigenvalues": eigenvalues.collect::<Value>(),
        "densities": overlaps.iter().map(|(name, own)| (name.clone(), own.iter().map(values_to_json).collect::<Value>())).collect::<Value>(),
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
    let sites = vec![Sites::permuted(0); rank];
    Patterns(&sites).all().map(|pattern| Patterns(&sites).suffix(&pattern)).collect()
}

/// The indices in a key such as `1_1_2`, counted from 0.
fn component(key: &str) -> Option<Vec<usize>> {
    key.split('_').map(|mark| mark.parse::<usize>().ok()?.checked_sub(1)).collect()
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
            let entry = |key: &String| number(&entries[key], &format!("{name}.{key}"), &[]);
            if let Some(keys) = keys {
                return Ok(Values::Patterns(keys.iter().map(entry).try_collect()?));
            }
            let firsts: Option<Vec<_>> = entries.keys().map(|key| component(key)).collect();
            let firsts = firsts.filter(|own| !own.is_empty()).ok_or_else(|| {
                format!(
                    "`{name}` must have just the entries \"diag\" and \"off\", or one such as \"1_1_2\" for each pattern, \
                     or be a list of rows"
                )
            })?;
            let values: Vec<_> = entries.keys().map(entry).try_collect()?;
            Ok(Values::Components(firsts.into_iter().zip(values).collect()))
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
        (Storage::Patterns, _) => {
            tensor.patterns().all().map(|at| tensor.patterns().suffix(&at)).zip(stored.iter().copied()).collect()
        }
        _ => nested(tensor, stored, &[]),
    }
}

/// A point's states, constants and time.
pub fn to_json(point: &Point) -> Value {
    start_to_json(&point.into())
}

fn values_to_json(values: &Values) -> Option<Value> {
    let (tensor, numbers) = match values {
        Values::Full(shape, numbers) => (Tensor::plain(shape.clone(), Storage::Dense), numbers),
        Values::Patterns(numbers) => {
            let rank = (0..=macrodyn_core::limits::RANK).find(|&rank| pattern_names(rank).len() == numbers.len())?;
            (Tensor::plain(vec![1; rank], Storage::Patterns), numbers)
        }
        Values::Components(given) => {
            return Some(given.iter().map(|(at, value)| (at.iter().map(|site| site + 1).join("_"), *value)).collect());
        }
        _ => return None,
    };
    (tensor.stored_len() == numbers.len()).then(|| tensor_to_json(&tensor, numbers))
}

/// The given part of a start.
pub fn start_to_json(start: &Start) -> Value {
    let tensors = start.tensors().iter().filter_map(|(name, values)| Some((name.clone(), values_to_json(values)?)));
    let mut file: Value = tensors.chain([("alpha".to_owned(), start.time().into())]).collect();
    if let Some(densities) = start.densities() {
        file[PARTS] = densities_to_json(densities);
        *if start.get("format").is_some() { &mut file[PARTS]["format"] } else { &mut file["format"] } = FORMAT.into();
    }
    file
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
