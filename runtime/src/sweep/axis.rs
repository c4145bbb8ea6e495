//! The values that a sweep gives one name: a list, whose items may be ranges.

use itertools::Itertools;
use macrodyn_core::Settable;
use macrodyn_solver::limits;
use serde_json::Value;

use crate::{error::Error, io::cell::finite_number};

#[derive(Clone, Debug)]
pub struct Axis {
    pub name: String,
    /// What stands before the `=`, with an activation's argument.
    head: String,
    pub kind: Option<Settable>,
    pub values: Vec<String>,
    /// Whether it was written as a list or a range, and so has a column.
    pub is_swept: bool,
    pub is_logarithmic: bool,
}

/// The parts between the commas that are in no bracket.
fn items(list: &str) -> Vec<&str> {
    let mut depth = 0;
    let is_separator = |character: char| {
        depth += i32::from("([".contains(character)) - i32::from(")]".contains(character));
        character == ',' && depth == 0
    };
    list.split(is_separator).map(str::trim).collect()
}

/// The values of `A..B`, `A..B:COUNT` or `A..B:COUNT:log`.
fn range(item: &str, is_whole: bool) -> Result<Vec<f64>, String> {
    let mut parts = item.split(':').map(str::trim);
    let ends = parts.next().filter(|ends| !ends.contains("...")).and_then(|ends| ends.split_once(".."));
    let (first, last) = ends
        .and_then(|(first, last)| finite_number(first).zip(finite_number(last)))
        .ok_or("a range is two numbers and a count, such as 0.01..1:20 or 2..1000:12:log")?;
    let count = match parts.next() {
        Some(count) => count
            .parse()
            .ok()
            .filter(|&count| count >= 2)
            .ok_or("the count after `:` must be a whole number from 2 up")?,
        None if first.fract() == 0.0 && last.fract() == 0.0 => ((last - first).abs() + 1.0) as usize,
        None => return Err(format!("say how many values it has, as in {item}:20")),
    };
    if count > limits::SWEEP_POINTS {
        return Err(format!("a sweep has at most {} points", limits::SWEEP_POINTS));
    }
    let is_logarithmic = match parts.collect_vec()[..] {
        [] => false,
        ["log"] if first.signum() == last.signum() && first != 0.0 && last != 0.0 => true,
        ["log"] => return Err("a logarithmic range cannot reach or cross zero".to_owned()),
        _ => return Err("only `:log` may follow the count".to_owned()),
    };
    let value = |step: usize| {
        let (done, left, steps) = (step as f64, (count - 1 - step) as f64, (count - 1) as f64);
        let value = match step {
            0 => return first,
            _ if step == count - 1 => return last,
            _ if is_logarithmic => first * (last / first).powf(done / steps),
            _ => (first * left + last * done) / steps,
        };
        let size = if is_logarithmic { 0.0 } else { first.abs().max(last.abs()) };
        match value {
            _ if is_whole => value.round(),
            // Rounding is dropped, so that a table shows 0.3 and 0.
            _ if value.abs() < 1e-14 * size => 0.0,
            _ => format!("{value:.13e}").parse().unwrap_or(value),
        }
    };
    Ok((0..count).map(value).collect())
}

fn is_whole(name: &str, kind: Option<Settable>) -> bool {
    kind == Some(Settable::Size) || name == crate::model::builder::DIMENSION
}

impl Axis {
    /// Reads `NAME=LIST`. Anything else is one value, which the compiler will refuse.
    pub fn parse(assignment: &str, name: &str, kind: Option<Settable>) -> Result<Self, Error> {
        let refuse = |why: String| Error::Setting(format!("in `{}`: {why}", assignment.escape_debug()));
        let (head, list) = assignment
            .split_once('=')
            .ok_or_else(|| refuse("write NAME=VALUE with no spaces, such as k=0.5,1.4,10".to_owned()))?;
        let (items, mut values) = (items(list), Vec::new());
        let is_range = |item: &str| item.contains("..") && !item.starts_with('@');
        for &item in &items {
            if item.is_empty() {
                return Err(refuse("a value is missing".to_owned()));
            } else if items.len() > 1
                && item.len() > 1
                && item.starts_with('0')
                && item.bytes().all(|byte| byte.is_ascii_digit())
            {
                return Err(refuse("a comma separates values, and decimals take a point".to_owned()));
            } else if is_range(item) {
                values.extend(range(item, is_whole(name, kind)).map_err(refuse)?.iter().map(f64::to_string));
            } else {
                values.push(item.to_owned());
            }
        }
        Ok(Self {
            name: name.to_owned(),
            head: head.to_owned(),
            kind,
            values: values
                .into_iter()
                .unique_by(|value| finite_number(value).map(f64::to_bits).ok_or_else(|| value.clone()))
                .collect(),
            is_swept: items.len() > 1 || is_range(items[0]),
            is_logarithmic: items.iter().any(|item| is_range(item) && item.ends_with("log")),
        })
    }

    /// A list such as `0,15` is valid, but may have been meant as one number.
    pub fn warning(&self) -> Option<String> {
        let [zero, digits] = &self.values[..] else { return None };
        let is_ambiguous = zero == "0" && digits != "1" && digits.bytes().all(|byte| byte.is_ascii_digit());
        is_ambiguous.then(|| {
            format!("`{}=0,{digits}` is the two values 0 and {digits}; one number is written 0.{digits}", self.name)
        })
    }

    pub fn assignment(&self, choice: usize) -> String {
        format!("{}={}", self.head, self.values[choice])
    }

    /// A value that a compiled model can be given.
    pub fn run_time_value(&self, choice: usize) -> Option<f64> {
        finite_number(&self.values[choice]).filter(|_| self.kind == Some(Settable::Parameter))
    }

    /// A value as a table has it.
    pub fn cell(&self, choice: usize) -> Value {
        match finite_number(&self.values[choice]) {
            Some(size) if is_whole(&self.name, self.kind) && size.fract() == 0.0 => (size as i64).into(),
            Some(value) => value.into(),
            None => self.values[choice].as_str().into(),
        }
    }
}

/// Reads seeds as the command line has them: `7`, `1,2,5` or `1..20`.
pub fn parse_seeds(list: &str) -> Result<Vec<u64>, String> {
    let seed =
        |text: &str| text.trim().parse::<u64>().map_err(|_| "write whole numbers from 0 up, such as 7, 1,2,5 or 1..20");
    let mut seeds = Vec::new();
    for item in list.split(',') {
        let (first, last) = item.split_once("..").unwrap_or((item, item));
        let (first, last) = (seed(first)?, seed(last)?);
        seeds.extend((first.min(last)..=first.max(last)).take(limits::SWEEP_POINTS + 1));
        if seeds.len() > limits::SWEEP_POINTS {
            return Err(format!("a sweep has at most {} points", limits::SWEEP_POINTS));
        }
    }
    Ok(seeds)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::assert_error;

    fn values(list: &str, kind: Settable) -> Result<String, Error> {
        Ok(Axis::parse(&format!("x={list}"), "x", Some(kind))?.values.join(" | "))
    }

    #[test]
    fn ranges_drop_their_rounding_errors() {
        assert_eq!(values("-0.1..0.3:5", Settable::Parameter).unwrap(), "-0.1 | 0 | 0.1 | 0.2 | 0.3");
        assert_eq!(values("1..1000:4:log", Settable::Parameter).unwrap(), "1 | 10 | 100 | 1000");
        assert_eq!(values("3..1", Settable::Parameter).unwrap(), "3 | 2 | 1");
    }

    #[test]
    fn sizes_are_rounded_and_listed_once() {
        assert_eq!(values("1..3:5:log,2.0", Settable::Size).unwrap(), "1 | 2 | 3");
    }

    #[test]
    fn brackets_and_file_names_are_not_taken_apart() {
        assert_eq!(values("min(1,2), @../eta.csv", Settable::Parameter).unwrap(), "min(1,2) | @../eta.csv");
    }

    #[test]
    fn bad_lists_are_refused() {
        for (list, words) in [
            ("1,,2", "missing"),
            ("0,05", "decimals take a point"),
            ("0.1..1", "how many"),
            ("1..2:1", "from 2 up"),
            ("-1..1:3:log", "cross zero"),
            ("1..2:3:lin", "only `:log`"),
            ("1..1e15", "at most"),
        ] {
            assert_error(values(list, Settable::Parameter), words);
        }
    }

    #[test]
    fn seeds_are_lists_of_ranges() {
        assert_eq!(parse_seeds("7, 3..1").unwrap(), [7, 1, 2, 3]);
        assert_error(parse_seeds("-1"), "whole numbers");
        assert_error(parse_seeds(&format!("0..{}", u64::MAX)), "at most");
    }
}
