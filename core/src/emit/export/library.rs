//! The helper functions that an exported file carries: those that it calls.

use std::{cell::RefCell, collections::HashSet};

use itertools::Itertools;

/// The functions that have been called so far.
#[derive(Default)]
pub struct Calls(RefCell<HashSet<String>>);

impl Calls {
    /// Notes a call, and gives the name back to be written.
    pub fn of<'n>(&self, function: &'n str) -> &'n str {
        self.0.borrow_mut().insert(function.to_owned());
        function
    }

    pub fn has(&self, function: &str) -> bool {
        self.0.borrow().contains(function)
    }

    /// A comparison, `and` or `or` as a call of a helper, since those of C and Python take NaN for false.
    pub fn condition(&self, word: &str, [left, right]: [String; 2]) -> String {
        match word {
            "<" => format!("{}({left}, {right})", self.of("is_below")),
            "<=" => format!("{}({left}, {right})", self.of("is_at_most")),
            "and" => format!("{}({left}, {right}, 0.0)", self.of("if_else")),
            "or" => format!("{}({left}, 1.0, {right})", self.of("if_else")),
            _ => unreachable!("a listing has no other conditions"),
        }
    }

    /// The paragraphs of a library that are needed. One that defines a function has `keyword` before its name.
    pub fn needed<'l>(&self, paragraphs: impl Iterator<Item = &'l str>, keyword: &str) -> Vec<&'l str> {
        let name = |paragraph: &'l str| paragraph.split_once(keyword)?.1.split_once('(')?.0.rsplit(' ').next();
        paragraphs.filter(|own| name(own).is_none_or(|name| self.has(name))).map(str::trim).collect()
    }
}

/// A file of helpers with `\n` for every line end, whatever the checkout has.
pub fn library(text: &str) -> String {
    text.lines().join("\n")
}

#[cfg(test)]
mod tests {
    use super::{Calls, library};

    #[test]
    fn a_helper_is_found_by_its_whole_name_in_a_checkout_with_crlf() {
        let (text, calls) =
            (library(&library(include_str!("helpers/helpers.c")).replace('\n', "\r\n")), Calls::default());
        calls.of("unpack");
        let found = calls.needed(text.split("\n\n"), "static ");
        assert!(matches!(found[..], [only] if only.contains("unpack(") && !only.contains('\r')), "{found:?}");
    }
}
