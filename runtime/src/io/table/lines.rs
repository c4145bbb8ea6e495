//! The lines of a CSV text, where a quoted cell may hold line ends.
//!
//! The `csv` crate lets a quote that is never closed take in the rows below it, so where each record ends is decided here.

use itertools::Itertools;

use crate::io::cell::number;

/// Whether a line is a comment, given what separates the cells.
pub type CommentTest = fn(&str, u8) -> bool;

#[derive(Clone, Copy)]
pub struct Line<'t> {
    /// Where it starts, counted from 1.
    pub number: u64,
    pub text: &'t str,
    pub is_comment: bool,
    /// The line on which it opens a quote that is not closed. It then ends there.
    pub open_quote: Option<u64>,
}

/// The lines of a text that has `\n` for every line end, but for the blank ones.
pub fn lines(text: &str, separator: u8, is_comment: CommentTest) -> impl Iterator<Item = Line<'_>> {
    let (mut rest, mut next) = (text, 1);
    let all = std::iter::from_fn(move || {
        let first = rest.lines().next()?;
        let is_comment = is_comment(first.trim_start(), separator);
        let length = if is_comment || !first.contains('"') { Ok(first.len()) } else { record_length(rest, separator) };
        let (text, number) = (&rest[..length.unwrap_or_else(|quote| line_end(rest, quote))], next);
        next += text.split('\n').count() as u64;
        rest = rest.get(text.len() + 1..).unwrap_or_default();
        Some(Line { number, text, is_comment, open_quote: length.is_err().then_some(next - 1) })
    });
    all.filter(|line| !line.text.trim_start_matches('\u{feff}').trim().is_empty())
}

fn line_end(text: &str, from: usize) -> usize {
    text[from..].find('\n').map_or(text.len(), |length| from + length)
}

/// The length of the record that starts a text, or the place of a quote that it does not close.
fn record_length(text: &str, separator: u8) -> Result<usize, usize> {
    let ends = [char::from(separator), '\n'];
    let mut start = 0;
    loop {
        let is_quoted = text[start..].starts_with('"');
        let closed = if is_quoted { after_closing_quote(text, start).ok_or(start)? } else { start };
        let end = text[closed..].find(ends).map_or(text.len(), |length| closed + length);
        // What seems to close it on a later line may open another cell, or be a mark for inches or for "the same".
        if text[start..closed].contains('\n')
            && (!text[closed..end].trim().is_empty() || has_like_rows(&text[..line_end(text, end)], separator))
        {
            return Err(start);
        }
        if text.as_bytes().get(end) != Some(&separator) {
            return Ok(end);
        }
        start = end + 1;
    }
}

/// Within quotes, two stand for one.
fn after_closing_quote(text: &str, opening: usize) -> Option<usize> {
    let mut place = opening + 1;
    loop {
        place += text[place..].find('"')? + 1;
        if !text[place..].starts_with('"') {
            return Some(place);
        }
        place += 1;
    }
}

/// Whether a later line has its numbers in the same columns as the first, as a row has and the rest of a note has not.
fn has_like_rows(text: &str, separator: u8) -> bool {
    let mut shapes = text.lines().map(|line| {
        let cells = line.split(char::from(separator));
        (cells.clone().positions(|cell| number(cell.trim()).is_some()).collect_vec(), cells.count())
    });
    let (numbers, width) = shapes.next().unwrap_or_default();
    !numbers.is_empty() && shapes.any(|(columns, count)| columns == numbers && (numbers.len() > 1 || count == width))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Where each line starts, and where it leaves a quote open.
    fn starts(text: &str) -> Vec<(u64, Option<u64>)> {
        lines(text, b',', |line, _| line.starts_with('#')).map(|line| (line.number, line.open_quote)).collect()
    }

    #[test]
    fn a_quoted_cell_may_span_lines() {
        assert_eq!(starts("1,\"a \"\"b\"\"\nc\"\n\n2,d\n"), [(1, None), (4, None)]);
    }

    #[test]
    fn an_open_quote_does_not_take_in_the_rows_below() {
        assert_eq!(starts("1,2,\"a\n3,4,b\"\n"), [(1, Some(1)), (2, None)]);
        assert_eq!(starts("# a,\"b\n1,\"c\n"), [(1, None), (2, Some(2))]);
    }
}
