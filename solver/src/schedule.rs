//! A parameter's value as a function of the time.

use std::{fmt, sync::Arc};

use crate::error::Error;

/// A parameter's value as a function of α. A run restarts at each of its jumps and kinks.
#[derive(Clone)]
pub struct Schedule {
    value: Arc<dyn Fn(f64) -> f64 + Send + Sync>,
    /// In ascending order.
    breaks: Arc<[f64]>,
}

impl Schedule {
    /// From rows of α and the value: linear between them and constant outside. A repeated α is a jump.
    pub fn table(rows: impl IntoIterator<Item = (f64, f64)>) -> Result<Self, Error> {
        let rows: Vec<_> = rows.into_iter().collect();
        let refuse = |why: String| Err(Error::Setting(why));
        if rows.is_empty() {
            return refuse("a schedule needs at least one row".to_owned());
        }
        if let Some((alpha, value)) = rows.iter().find(|(alpha, value)| !alpha.is_finite() || !value.is_finite()) {
            return refuse(format!("the schedule's row ({alpha}, {value}) is not finite"));
        }
        if let Some(pair) = rows.windows(2).find(|pair| pair[0].0 > pair[1].0) {
            return refuse(format!(
                "a schedule's times must not decrease, but alpha = {} follows {}",
                pair[1].0, pair[0].0
            ));
        }
        let breaks: Vec<_> = rows.iter().map(|row| row.0).collect();
        let value = move |alpha: f64| match rows.partition_point(|row| row.0 <= alpha) {
            0 => rows[0].1,
            next if next == rows.len() => rows[next - 1].1,
            next => {
                let (before, after) = (rows[next - 1], rows[next]);
                before.1 + (after.1 - before.1) * ((alpha - before.0) / (after.0 - before.0))
            }
        };
        Ok(Self::function(value, breaks))
    }

    /// From a function of α, and the times at which it jumps or has a kink.
    pub fn function(value: impl Fn(f64) -> f64 + Send + Sync + 'static, breaks: impl IntoIterator<Item = f64>) -> Self {
        let mut breaks: Vec<_> = breaks.into_iter().filter(|alpha| alpha.is_finite()).collect();
        breaks.sort_by(f64::total_cmp);
        Self { value: Arc::new(value), breaks: breaks.into() }
    }

    /// The value at a time. At a table's jump it is the later one.
    pub fn at(&self, alpha: f64) -> f64 {
        (self.value)(alpha)
    }

    /// The derivative by α, from values between the nearest jumps or kinks.
    pub(crate) fn derivative(&self, alpha: f64) -> f64 {
        let (next, reach) = (self.breaks.partition_point(|&time| time <= alpha), 1e-5 * alpha.abs().max(1.0));
        let earliest = next.checked_sub(1).map_or(f64::NEG_INFINITY, |last| self.breaks[last].next_up());
        let latest = self.breaks.get(next).map_or(f64::INFINITY, |time| time.next_down());
        let (before, after) = ((alpha - reach).max(earliest), (alpha + reach).min(latest));
        if after > before { (self.at(after) - self.at(before)) / (after - before) } else { 0.0 }
    }

    /// The first jump or kink at `alpha` or later.
    pub(crate) fn next_break(&self, alpha: f64) -> Option<f64> {
        self.breaks.get(self.breaks.partition_point(|&time| time < alpha)).copied()
    }
}

impl fmt::Debug for Schedule {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Schedule").field("breaks", &self.breaks).finish_non_exhaustive()
    }
}
