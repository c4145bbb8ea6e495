//! The columns of a table that are to be written.

use itertools::Itertools;

use super::columns::{self, FAILURE, FLAGS, TIMES};
use crate::error::Error;

/// Columns, or tensors for all their components. With none, a table is written whole.
#[derive(Clone, Debug, Default)]
pub struct Selection(Vec<String>);

impl Selection {
    /// From lists with commas.
    pub fn new(lists: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self(lists.into_iter().flat_map(|list| columns::listed(list.as_ref())).collect())
    }

    /// Whether nothing was chosen.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The places of the results that were named, as far as the table has them.
    pub fn results(&self, names: &[String]) -> Vec<usize> {
        let (keys, named) = (keys(names), columns::expanded(names, &self.0));
        let places = named.into_iter().filter_map(|name| names.iter().position(|own| own == name));
        places.filter(|at| !keys.contains(at) && names[*at] != FAILURE).unique().collect()
    }

    /// The places of the columns that are written: those that say what a row is, so that the table can still be drawn,
    /// and those that were named, each with its spreads and its quantiles.
    pub fn places(&self, names: &[String]) -> Result<Vec<usize>, Error> {
        if self.is_empty() {
            return Ok((0..names.len()).collect());
        }
        if let Some(unknown) =
            columns::expanded(names, &self.0).into_iter().find(|name| names.iter().all(|own| own != name))
        {
            let hint = match macrodyn_core::nearest(unknown, names.iter().map(String::as_str)) {
                Some(near) if !unknown.is_empty() => format!("did you mean `{near}`?"),
                _ => format!(
                    "the columns are {}{}",
                    names.iter().take(12).join(", "),
                    if names.len() > 12 { ", …" } else { "" }
                ),
            };
            return Err(Error::Setting(format!("there is no column `{}` to write; {hint}", unknown.escape_debug())));
        }
        let companions =
            names.iter().enumerate().filter_map(|(at, name)| Some((columns::described(name)?, at))).into_group_map();
        let with_companions =
            |at: usize| [at].into_iter().chain(companions.get(&*names[at]).into_iter().flatten().copied());
        let failure = names.iter().position(|own| own == FAILURE);
        Ok(keys(names)
            .into_iter()
            .chain(self.results(names))
            .flat_map(with_companions)
            .chain(failure)
            .unique()
            .collect())
    }
}

/// The places of what was swept, the time, the flags, and a branch's parameter and stability.
fn keys(names: &[String]) -> Vec<usize> {
    let time = names.iter().position(|own| TIMES.contains(&own.as_str())).map_or(0, |at| at + 1);
    let flags = (time..names.len()).take_while(|&at| {
        time > 0 && (FLAGS.contains(&names[at].as_str()) || columns::described(&names[at]) == Some(&names[time - 1]))
    });
    (0..time).chain(flags).chain(columns::branch(names).into_iter().flatten()).collect()
}

/// The cells of a row at some places.
pub fn picked<T: Clone>(row: &[T], places: &[usize]) -> Vec<T> {
    places.iter().map(|&at| row[at].clone()).collect()
}
