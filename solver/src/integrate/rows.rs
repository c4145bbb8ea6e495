//! The times at which a run records rows.

use super::limits;

/// Rows for each doubling of the time, when the end is not known.
const OPEN_DENSITY: f64 = 64.0;

pub enum Rows {
    /// The times still to come, the next one last.
    Listed(Vec<f64>),
    /// With no end in sight, the rows get sparser as the run goes on.
    Open { start: f64, logarithmic: bool, count: u32 },
}

impl Rows {
    pub fn listed(mut times: Vec<f64>) -> Self {
        times.sort_by(|left, right| right.total_cmp(left));
        times.dedup();
        Self::Listed(times)
    }

    pub fn spaced(start: f64, end: f64, points: usize, logarithmic: bool) -> Self {
        Self::listed(Self::times(start, end, points, logarithmic))
    }

    pub fn open(start: f64, logarithmic: bool) -> Self {
        Self::Open { start, logarithmic, count: 0 }
    }

    /// `points` times, of which the last is `end` and the first, if there are two, `start`.
    pub fn times(start: f64, end: f64, points: usize, logarithmic: bool) -> Vec<f64> {
        let last = points - 1;
        let time = |row: usize| match (row as f64, last as f64) {
            _ if row == last => end,
            (0.0, _) => start,
            (row, last) if !logarithmic => start + (end - start) * row / last,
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
            Self::Open { start, logarithmic: true, count } => {
                Some(start + 0.01 * 10_f64.powf(f64::from(count - 1) / 25.0))
            }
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
        let (&Self::Open { start, logarithmic: false, .. }, Some(last)) = (self, rows.last()) else { return };
        let spacing = ((last[0] - start) / limits::POINTS as f64).log2().ceil().exp2();
        rows.retain(|row| {
            let steps = (row[0] - start) / spacing;
            steps.is_nan() || (steps - steps.round()).abs() < 1e-9 && (steps > 0.5 || row[0] == start)
        });
    }
}
