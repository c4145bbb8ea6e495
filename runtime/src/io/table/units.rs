//! Tells a row of units from a header, and from a row with bad values.

use crate::io::cell::{is_missing, number};

const PREFIXES: [&str; 14] = ["", "f", "p", "n", "u", "µ", "μ", "m", "c", "d", "h", "k", "M", "G"];
const SYMBOLS: &str = "m g s l L A V W J N K T F C Hz Pa eV Wh Ah mol bar rad Ω ohm lx Sv Gy Bq B";
/// In any case, and perhaps with a plural's `s`.
const WORDS: &str = "% ‰ ° °c °f deg degc degf degree celsius kelvin h hr hour min minute sec second d day week month y yr \
    year in inch inche ft feet mi mile mph lb oz ton gram kilogram metre meter litre liter volt psi atm mmhg rpm bpm ppm \
    ppb db px pixel cal kcal percent pct $ € £ usd eur gbp a.u au arb arbitrary per unit unitless dimensionless none \
    count step example epoch";

/// Such as `cm`, `1/s`, `kg m^-3`, `-`, or anything in brackets.
pub fn is_unit(cell: &str) -> bool {
    let is_known = |part: &str| {
        let word = part.trim_end_matches('.').to_lowercase();
        WORDS.split(' ').any(|known| known == word || known.len() > 1 && Some(known) == word.strip_suffix('s'))
            || PREFIXES
                .iter()
                .filter_map(|prefix| part.strip_prefix(prefix))
                .any(|rest| SYMBOLS.split(' ').any(|symbol| symbol == rest))
    };
    let is_bracketed = [('[', ']'), ('(', ')')].iter().any(|&(open, close)| {
        cell.strip_prefix(open)
            .and_then(|rest| rest.strip_suffix(close))
            .is_some_and(|inner| inner == "1" || is_word(inner))
    });
    let mut parts = cell.split(|character: char| character.is_numeric() || " /*·^()-–—−⁻".contains(character));
    is_bracketed || is_word(cell) && parts.all(|part| part.is_empty() || is_known(part))
}

/// Neither a number, however badly typed, nor a mark for a missing one.
fn is_word(cell: &str) -> bool {
    let has_value =
        cell.trim_start_matches(['+', '-', '−', '.', '<', '>', '~', '$', '€', '£', '(']).starts_with(char::is_numeric);
    let is_reciprocal = cell.strip_prefix("1/").is_some_and(|rest| !rest.starts_with(char::is_numeric));
    (!has_value || is_reciprocal) && !cell.starts_with('#') && !is_missing(cell) && number(cell).is_none()
}

/// Whether these are units, given that they stand above columns of numbers.
/// A lone word may be a slip of the pen, and a `1` a value, so these count only with units that are known.
pub fn are_units<'c>(cells: impl Iterator<Item = &'c str>) -> bool {
    let (ones, words): (Vec<_>, Vec<_>) = cells.filter(|cell| !cell.is_empty()).partition(|cell| *cell == "1");
    if words.iter().all(|cell| is_dash(cell)) {
        return !words.is_empty() && ones.is_empty();
    }
    words.iter().all(|cell| is_unit(cell))
        || words.len() > 1 && ones.is_empty() && words.iter().all(|cell| is_word(cell) || is_unit(cell))
}

/// It stands for no unit.
pub fn is_dash(cell: &str) -> bool {
    cell.chars().all(|character| "-–—−".contains(character))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn units_are_told_from_values_and_names() {
        for cell in ["cm", "1/s", "kg m^-3", "[anything]", "Hours"] {
            assert!(is_unit(cell), "{cell}");
        }
        for cell in ["5 cm", "(3)", "n/a", "#DIV/0!", "width"] {
            assert!(!is_unit(cell), "{cell}");
        }
    }

    #[test]
    fn a_one_or_an_unknown_word_needs_company() {
        assert!(are_units(["1", "cm"].into_iter()) && are_units(["furlong", "stone"].into_iter()));
        assert!(!are_units(["1", "1"].into_iter()) && !are_units(["furlong"].into_iter()));
    }
}
