//! What a verification found.

use std::fmt;

use itertools::Itertools;
use serde_json::{Value, json};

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
    /// For an average, the most dimensions of the input in which it was integrated.
    pub dimensions: usize,
    /// The component that differs, both values, and the term at fault if one was found.
    pub failure: Option<String>,
    /// Why it could not be checked, if that is so. It has then neither failed nor passed.
    pub unchecked: Option<String>,
    /// `standard` cannot tell, since another model may have any name.
    pub(crate) is_average: bool,
}

/// The checks of a model.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Report {
    /// The claims, the equations, the averages and the noise, in that order.
    pub checks: Vec<Check>,
    /// Each set of sizes that was tried, such as `K=3 M=2`.
    pub sizes: Vec<String>,
    /// What was not checked, and why.
    pub notes: Vec<String>,
}

impl Report {
    /// Whether there are checks, and each was made and holds.
    pub fn passed(&self) -> bool {
        !self.checks.is_empty() && self.failures().chain(self.unchecked()).next().is_none()
    }

    /// The checks that failed.
    pub fn failures(&self) -> impl Iterator<Item = &Check> {
        self.checks.iter().filter(|check| check.failure.is_some())
    }

    /// The checks that could not be made.
    pub fn unchecked(&self) -> impl Iterator<Item = &Check> {
        self.checks.iter().filter(|check| check.unchecked.is_some())
    }

    /// All of it, as `verify -o` saves it.
    #[doc(hidden)]
    pub fn to_json(&self) -> Value {
        let check = |Check { subject, place, standard, values, dimensions, failure, unchecked, .. }: &Check| {
            json!({
                "subject": subject, "place": place, "standard": standard,
                "values": values, "dimensions": dimensions, "failure": failure, "unchecked": unchecked,
            })
        };
        let checks = self.checks.iter().map(check).collect_vec();
        json!({ "passed": self.passed(), "verdict": self.verdict(), "checks": checks, "sizes": self.sizes, "notes": self.notes })
    }

    /// The outcome in one line.
    pub fn verdict(&self) -> String {
        let (all, failed) = (self.checks.len(), self.failures().chain(self.unchecked()).count());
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
                let groups = [("failed", self.failures().collect_vec()), ("could not be made", self.unchecked().collect())];
                let sentence = |(outcome, checks): &(&str, Vec<&Check>)| {
                    let named = checks.iter().map(|check| format!("{} at {}", check.subject, check.place)).join(", ");
                    format!("{} of {all} checks {outcome}: {named}", checks.len())
                };
                groups.iter().filter(|group| !group.1.is_empty()).map(sentence).join("; ")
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
            let verdict = match (&check.failure, &check.unchecked) {
                (Some(_), _) => "FAILED",
                (_, Some(_)) => "UNDONE",
                _ => "ok",
            };
            format!("{verdict:6}  {:place$}  against {:standard$}  {}\n", check.place, check.standard, check.subject)
        };
        (self.checks.iter().map(line))
            .chain(self.checks.iter().filter_map(|Check { subject, place, unchecked, .. }| {
                Some(format!("not checked: `{subject}` at {place}: {}\n", unchecked.as_ref()?))
            }))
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
