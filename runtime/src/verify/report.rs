//! What a verification found.

use std::fmt;

use itertools::Itertools;

/// One statement or average that was checked.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Check {
    /// What it is, such as `d Q[i,k]`.
    pub subject: String,
    /// Its file and line.
    pub place: String,
    /// What it was held against, such as "the rule".
    pub standard: String,
    /// How many numbers were compared.
    pub values: usize,
    /// The component that differs, both values, and the term at fault if one was found.
    pub failure: Option<String>,
}

/// The checks of a model.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Report {
    /// The claims, the equations and the averages, in that order.
    pub checks: Vec<Check>,
    /// Each set of sizes that was tried, such as `K=3 M=2`.
    pub sizes: Vec<String>,
    /// What was not checked, and why.
    pub notes: Vec<String>,
}

impl Report {
    /// Whether something was checked, and nothing failed.
    pub fn passed(&self) -> bool {
        !self.checks.is_empty() && self.failures().next().is_none()
    }

    /// The checks that failed.
    pub fn failures(&self) -> impl Iterator<Item = &Check> {
        self.checks.iter().filter(|check| check.failure.is_some())
    }

    /// The outcome in one line.
    pub fn verdict(&self) -> String {
        let (all, failed) = (self.checks.len(), self.failures().count());
        let sizes = if self.sizes.iter().all(String::is_empty) {
            String::new()
        } else {
            format!(", at {}", self.sizes.join("; "))
        };
        match (all, failed) {
            (0, _) => "there is nothing to verify: no claim, no average, and no equation with a rule or a model to hold it against".to_owned(),
            (1, 0) => format!("the one check holds{sizes}"),
            (_, 0) => format!("all {all} checks hold{sizes}"),
            _ => {
                let named = self.failures().map(|check| format!("{} at {}", check.subject, check.place)).join(", ");
                format!("{failed} of {all} checks failed: {named}")
            }
        }
    }

    /// A line for each check, the notes, and the account of each failure.
    pub fn details(&self) -> String {
        let width = |text: fn(&Check) -> &str| {
            self.checks.iter().map(|check| text(check).chars().count()).max().unwrap_or_default()
        };
        let (place, standard) = (width(|check| &check.place), width(|check| &check.standard));
        let line = |check: &Check| {
            let verdict = if check.failure.is_some() { "FAILED" } else { "ok" };
            format!("{verdict:6}  {:place$}  against {:standard$}  {}\n", check.place, check.standard, check.subject)
        };
        (self.checks.iter().map(line))
            .chain(self.notes.iter().map(|note| format!("note: {note}\n")))
            .chain(self.checks.iter().filter_map(|check| Some(format!("\n{}\n", check.failure.as_ref()?))))
            .collect()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}\n{}", self.verdict(), self.details())
    }
}

/// As it is displayed, so that a test that unwraps a failure shows its account.
impl fmt::Debug for Report {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}
