//! Finds a table of data in a text: what separates its cells, where its rows start, and whether it has a header.

use std::{cmp::Reverse, path::Path};

use itertools::Itertools;

use crate::{
    error::Error,
    io::{
        cell::{is_missing, number},
        table::{
            SEPARATORS, Table,
            lines::lines,
            names,
            units::{are_units, is_unit},
        },
    },
};

/// The lines that are looked at.
const SAMPLE: usize = 300;
/// The cells that the commas of a title may make.
const TITLE_CELLS: usize = 3;

/// A line that is not empty: its number, and its cells up to the last that has anything.
struct Line<'t> {
    number: u64,
    text: &'t str,
    cells: Vec<String>,
    is_comment: bool,
}

impl Line<'_> {
    fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }

    /// The cells that are neither numbers nor missing, with their columns.
    fn words(&self) -> impl Iterator<Item = (usize, &String)> {
        self.cells.iter().enumerate().filter(|(_, cell)| number(cell).is_none() && !is_missing(cell))
    }

    fn has_number(&self, column: usize) -> bool {
        self.cells.get(column).and_then(|cell| number(cell)).is_some()
    }

    /// The percentage of its cells that are units or repeat another, as names do not. Less than half counts for nothing.
    fn unit_share(&self) -> usize {
        let counts = self.cells.iter().filter(|cell| !cell.is_empty()).counts();
        let units =
            counts.iter().filter(|&(cell, &count)| count > 1 || is_unit(cell)).map(|(_, count)| count).sum::<usize>();
        Some(100 * units / self.filled()).filter(|&share| share >= 50).unwrap_or(0)
    }
}

/// A label or a name may start with `#` too, as `#1` does, and so does a spreadsheet's `#N/A` or `#DIV/0!`.
fn is_comment(line: &str, separator: u8) -> bool {
    let is_error = |rest: &str| {
        rest == "N/A" || rest.ends_with(['!', '?']) && !rest.contains(|own: char| own.is_lowercase() || own == ' ')
    };
    let is_text = |rest: &str| !rest.contains(char::from(separator)) && !is_error(rest.trim_end());
    line.strip_prefix('#').is_some_and(|rest| rest.starts_with([' ', '#']) || is_text(rest))
}

fn sample(text: &str, separator: u8) -> Vec<Line<'_>> {
    let kept = lines(text, separator, is_comment).filter_map(|line| {
        let mut cells = names(line.text, separator);
        cells.truncate(cells.iter().rposition(|cell| !cell.is_empty())? + 1);
        Some(Line { number: line.number, text: line.text, cells, is_comment: line.is_comment })
    });
    kept.take(SAMPLE).collect()
}

/// Semicolons and tabs come before commas, which may be decimal ones.
fn separator(text: &str) -> u8 {
    let separates = |&separator: &u8| {
        let lines = text
            .lines()
            .filter(|line| line.contains(|character: char| character.is_ascii_digit()) && !is_comment(line, separator));
        let counts = lines
            .take(SAMPLE)
            .counts_by(|line| line.trim_end().contains(char::from(separator)) && names(line, separator).len() > 1);
        counts.get(&true) >= counts.get(&false)
    };
    SEPARATORS.into_iter().rev().find(separates).unwrap_or(b',')
}

/// A table, and whether it has a header. Without one, the columns are named by their numbers.
/// `expected` are names that the header should have, and `lone` that of a column that may be all of the table.
pub fn table(
    path: &Path,
    text: &str,
    has_header: Option<bool>,
    expected: &[&str],
    lone: Option<&str>,
) -> Result<(Table, bool), Error> {
    let is_lone = text.lines().take(SAMPLE).any(|line| Some(line.trim().trim_matches('"')) == lone);
    let separator = if is_lone { b';' } else { separator(text) };
    let lines = sample(text, separator);
    let numeric = lines.iter().filter(|line| !line.is_comment && (0..line.cells.len()).any(|at| line.has_number(at)));
    let widths = numeric.clone().counts_by(|line| line.cells.len());
    let Some((_, width)) = widths.into_iter().map(|(width, count)| (count, width)).max() else {
        return Err(Error::file(path, "it has no rows of numbers with commas, semicolons or tabs between"));
    };
    let of_numbers = (0..width)
        .filter(|&at| 2 * numeric.clone().filter(|line| line.has_number(at)).count() > numeric.clone().count());
    let of_numbers = of_numbers.collect_vec();
    let numbers = |line: &Line| of_numbers.iter().filter(|&&at| line.has_number(at)).count();
    let has_units = |line: &Line| are_units(of_numbers.iter().filter_map(|&at| line.cells.get(at).map(String::as_str)));
    let is_row = |line: &Line| !line.is_comment && 2 * numbers(line) > of_numbers.len() && !has_units(line);
    let first = lines.iter().position(is_row).unwrap_or_default();

    // Above the first good row, a title has few cells. Of the other lines, the header has the most words.
    let is_full =
        |line: &Line| line.filled() == width || !line.is_comment && line.filled() > 1 && 2 * line.filled() > width;
    let fullest = lines[..first].iter().enumerate().filter(|(_, line)| is_full(line));
    let fullest = fullest.max_by_key(|(_, line)| (line.words().count().min(width), !line.is_comment));
    let is_short_row = |line: &Line| !line.is_comment && numbers(line) == line.filled();
    let top = fullest
        .map(|(at, _)| beside_units(&lines[..first], at, width, expected))
        .or_else(|| lines[..first].iter().position(is_short_row));
    let (line, rest) = lines[top.unwrap_or(first)..].split_first().expect("a row was found");
    let is_header = match has_header {
        Some(given) => given,
        None => looks_like_header(line, rest, &of_numbers)
            .map_err(|reason| Error::file(path, format!("line {}{reason}", line.number)))?,
    };
    let mut names = if is_header { names(line.text, separator) } else { vec![String::new(); width] };
    names.truncate(width.max(line.cells.len()));
    // R gives the names of the rows no place in the header.
    let firsts = || rest.iter().map(|other| number(&other.cells[0]));
    if names.len() + 1 == width
        && (firsts().all(|value| value.is_none()) || (1..).zip(firsts()).all(|(row, value)| value == Some(row.into())))
    {
        names.insert(0, String::new());
    }
    for (at, name) in names.iter_mut().enumerate().skip(is_header.into()).filter(|(_, name)| name.is_empty()) {
        *name = (at + 1).to_string();
    }
    Ok((Table::starting_at(path, text, line.number, is_header, names, separator, is_comment)?, is_header))
}

/// The place of the header. The line with the most words may be its units, which stand under it or above it.
fn beside_units(lines: &[Line], wordiest: usize, width: usize, expected: &[&str]) -> usize {
    // A data frame's index has no name.
    let names_all =
        |line: &Line| line.cells.len() >= width && line.words().filter(|word| word.0 > 0).count() + 1 >= width;
    let rivals = (wordiest.saturating_sub(1)..lines.len().min(wordiest + 2))
        .filter(|&at| at == wordiest || names_all(&lines[at]));
    let merit = |&at: &usize| {
        let line = &lines[at];
        let found =
            line.words().filter(|(_, word)| expected.iter().any(|name| name.eq_ignore_ascii_case(word))).count();
        // Where nothing else tells them apart the units are under the names, unless the upper may be a title.
        let is_no_title = width > TITLE_CELLS || line.unit_share() > 0;
        let heads_next = is_no_title && lines.get(at + 1).is_some_and(|next| next.number == line.number + 1);
        (found, Reverse(line.unit_share()), line.words().count().min(width), !line.is_comment, heads_next)
    };
    rivals.max_by_key(merit).unwrap_or(wordiest)
}

/// If it cannot be told, the error is what follows the line's number.
fn looks_like_header(line: &Line, rest: &[Line], of_numbers: &[usize]) -> Result<bool, String> {
    let values = line.cells.iter().filter_map(|cell| number(cell)).collect_vec();
    let (in_numbers, labels): (Vec<_>, Vec<_>) = line.words().partition(|(at, _)| of_numbers.contains(at));
    let column = |at: usize| rest.iter().filter_map(move |other| other.cells.get(at));
    if labels.iter().any(|&(at, cell)| column(at).contains(cell)) {
        return Ok(false);
    }
    // A data frame with no names of its own counts its columns from 0, and a spectrum's are its wavelengths.
    let is_count = values.len() > 1 && (0..).zip(&values).all(|(count, &value)| value == f64::from(count));
    let is_rising = values.len() > 1
        && values.is_sorted_by(|low, high| low < high)
        && values.iter().all(|value| value.fract() == 0.0);
    let has_fractions =
        |&at: &usize| 2 * column(at).filter(|cell| cell.contains(['.', ','])).count() > rest.len().max(10);
    let is_unlike_rows = values.len() < line.cells.len() || values.len() > 2 && of_numbers.iter().any(has_fractions);
    if line.is_comment || in_numbers.len() > values.len() || is_count && is_unlike_rows {
        return Ok(true);
    }
    if let Some((at, cell)) = in_numbers.first() {
        return Err(format!(
            ", column `{}`: `{}` is not a number; if the line is a header, say `--header yes`",
            at + 1,
            cell.escape_debug()
        ));
    }
    // In a column of names that all differ, one more tells nothing.
    let has_new_label = labels.iter().any(|label| column(label.0).count() > 10 && !column(label.0).all_unique());
    if has_new_label || is_count && values.len() > 2 || is_rising && of_numbers.iter().all(has_fractions) {
        return Err(" may be a header or a row; say which with `--header yes` or `--header no`".to_owned());
    }
    Ok(false)
}
