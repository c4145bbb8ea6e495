//! The times at which a run records rows.

use crate::{error::Error, format::short, limits};

/// Rows for each doubling of the time, when the end is not known.
const OPEN_DENSITY: f64 = 64.0;

/// The end and the rows that are asked of a run or a simulation.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Times {
    /// The absolute time of the end.
    pub until: Option<f64>,
    /// The times of the rows.
    pub at: Option<Vec<f64>>,
    /// Or else their number.
    pub points: Option<usize>,
    /// Whether those are spaced logarithmically.
    pub log: bool,
}

impl Times {
    /// The same end, with no other row.
    #[doc(hidden)]
    #[must_use]
    pub fn of_end(&self) -> Self {
        match &self.at {
            Some(times) => Self { at: Some(Vec::from_iter(times.iter().copied().reduce(f64::max))), ..self.clone() },
            None => Self { points: Some(self.points.unwrap_or(1).min(1)), ..self.clone() },
        }
    }

    /// The end, which is `None` if only a stop condition knows.
    pub(crate) fn checked_end(&self, start: f64, columns: usize, has_condition: bool) -> Result<Option<f64>, Error> {
        let refuse = |why: String| Err(Error::Setting(why));
        let times = self.at.as_deref().unwrap_or_default();
        if let Some(&time) = times.iter().chain(&self.until).find(|time| !(start..f64::INFINITY).contains(time)) {
            return refuse(format!(
                "the time {} is not a finite one from the start on, which is at alpha = {}",
                short(time),
                short(start)
            ));
        }
        let last = times.iter().copied().reduce(f64::max);
        if let Some((last, until)) = last.zip(self.until).filter(|(last, until)| last > until) {
            return refuse(format!(
                "a row is asked for at alpha = {}, but the run ends at {}",
                short(last),
                short(until)
            ));
        }
        if self.at.is_some() && times.is_empty() {
            return refuse("the list of times is empty".to_owned());
        }
        if self.at.is_some() && (self.points.is_some() || self.log) {
            return refuse("give either a list of times, or a number of points and their spacing".to_owned());
        }
        let rows = if self.at.is_some() { times.len() } else { self.points.unwrap_or(limits::POINTS) };
        let most = limits::CURVE_NUMBERS / columns;
        if !(1..=most).contains(&rows) {
            return refuse(format!("a curve of this model has from 1 to {most} rows, not {rows}"));
        }
        match self.until {
            None if has_condition => Ok(None),
            None if last.is_none() && start >= limits::END => refuse(format!(
                "the start is at alpha = {}, so give an end: the default is {}",
                short(start),
                limits::END
            )),
            until => Ok(until.or(last).or(Some(limits::END))),
        }
    }

    /// The rows, if the end is known or they do not depend on it.
    pub(crate) fn rows(&self, start: f64, end: Option<f64>) -> Option<Rows> {
        match (&self.at, end, self.points) {
            (Some(times), ..) => Some(Rows::listed(times.clone())),
            (None, Some(end), points) => {
                Some(Rows::listed(Rows::times(start, end, points.unwrap_or(limits::POINTS), self.log)))
            }
            (None, None, points) => points.is_none().then(|| Rows::open(start, self.log)),
        }
    }
}

#[derive(Clone)]
pub enum Rows {
    /// The times still to come, the next one last.
    Listed(Vec<f64>),
    /// With no end in sight, the rows get sparser as the run goes on.
    Open { start: f64, log: bool, count: u32 },
}

impl Rows {
    pub fn listed(mut times: Vec<f64>) -> Self {
        times.sort_by(|left, right| right.total_cmp(left));
        times.dedup();
        Self::Listed(times)
    }

    pub fn open(start: f64, log: bool) -> Self {
        Self::Open { start, log, count: 0 }
    }

    /// `points` times, of which the last is `end` and the first, if there are two, `start`.
    pub fn times(start: f64, end: f64, points: usize, log: bool) -> Vec<f64> {
        let last = points - 1;
        let time = |row: usize| match (row as f64, last as f64) {
            _ if row == last => end,
            (0.0, _) => start,
            (row, last) if !log => start + (end - start) * row / last,
            (row, last) if start > 0.0 => start * (end / start).powf(row / last),
            // Zero has no logarithm, so the spacing starts at the second row.
            (row, last) => {
                let first = ((end - start) / 1000.0).min(0.1);
                start + first * ((end - start) / first).powf((row - 1.0) / (last - 1.0))
            }
        };
        (0..points).map(time).filter(|time| (start..=end).contains(time)).collect()
    }

    pub fn next(&self) -> Option<f64> {
        match *self {
            Self::Listed(ref times) => times.last().copied(),
            Self::Open { start, count: 0, .. } => Some(start),
            Self::Open { start, log: true, count } => Some(start + 0.01 * 10_f64.powf(f64::from(count - 1) / 25.0)),
            // Even steps of 1/64, which double each time that the span does.
            Self::Open { start, count, .. } => {
                let (doublings, within) =
                    (f64::from(count) / OPEN_DENSITY, f64::from(count) % OPEN_DENSITY / OPEN_DENSITY);
                Some(start + if doublings < 1.0 { within } else { (doublings.floor() - 1.0).exp2() * (1.0 + within) })
            }
        }
    }

    pub fn advance(&mut self) {
        match self {
            Self::Listed(times) => drop(times.pop()),
            Self::Open { count, .. } => *count += 1,
        }
    }

    /// Drops the rows of an open, evenly spaced run that lie closer than its latest spacing.
    pub fn thin(&self, rows: &mut Vec<Vec<f64>>) {
        let (&Self::Open { start, log: false, .. }, Some(last)) = (self, rows.last()) else { return };
        let spacing = ((last[0] - start) / limits::POINTS as f64).log2().ceil().exp2();
        rows.retain(|row| {
            let steps = (row[0] - start) / spacing;
            steps.is_nan() || (steps - steps.round()).abs() < 1e-9 && (steps > 0.5 || row[0] == start)
        });
    }
}
