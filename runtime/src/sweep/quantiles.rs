//! The median and other quantiles over the seeds of each point.
//!
//! A run that fails has no values, and one that never stops has no time. They are censored: each ranks above all others,
//! and a quantile that falls among them is unknown. To drop them would make a hard point look easy.

use itertools::Itertools;

use super::task::{Job, Outcome, Task};
use crate::{
    error::Error,
    io::columns::{FAILED, SEEDS, STOPPED, TIMES, quantile_ending},
};

/// Enough for every percentile.
const MOST: usize = 101;

/// What makes one outcome of those of all seeds.
#[derive(Clone, Debug)]
pub struct Quantiles {
    /// Beside the median.
    chances: Vec<f64>,
    pub seeds: Vec<u64>,
    job: Job,
}

/// It is linear between two values. Those that are not given are censored.
fn quantile(sorted: &[f64], count: usize, chance: f64) -> f64 {
    let place = chance * (count - 1) as f64;
    // A place that is whole but for rounding must not reach for a neighbour, which may be censored.
    let place = if (place - place.round()).abs() < 1e-9 { place.round() } else { place };
    let ends = sorted.get(place.floor() as usize).zip(sorted.get(place.ceil() as usize));
    ends.map_or(f64::NAN, |(low, high)| low + (high - low) * place.fract())
}

impl Quantiles {
    pub fn new(chances: &[f64], seeds: &[u64], job: &Job) -> Result<Self, Error> {
        let refuse = |why: &str| Err(Error::Setting(why.to_owned()));
        if let Some(chance) = chances.iter().find(|own| !(0.0..=1.0).contains(*own)) {
            return refuse(&format!("a quantile is a share from 0 to 1, such as 0.25, and {chance} is none"));
        }
        let chances =
            chances.iter().map(|own| own + 0.0).sorted_by(f64::total_cmp).unique_by(|&own| quantile_ending(own));
        let chances = chances.collect_vec();
        match &job.task {
            _ if chances.len() > MOST => refuse(&format!("a sweep gives at most {MOST} quantiles")),
            Task::Simulate(_) => {
                refuse("a simulation has statistics over its own runs, so it takes no median over seeds")
            }
            Task::FixedPoint(options) if options.continuation.is_some() => {
                refuse("branches have different points for different seeds, so they have no median")
            }
            _ if seeds.len() < 2 => refuse("a median needs several seeds, such as 1..20"),
            _ if job.has_stop && !job.keeps_last => {
                refuse("runs that stop have their rows at different times, so a median needs the last row alone")
            }
            _ => Ok(Self { chances, seeds: seeds.to_vec(), job: job.clone() }),
        }
    }

    /// Those with which a column comes again.
    pub fn endings(&self) -> Vec<String> {
        self.chances.iter().copied().map(quantile_ending).collect()
    }

    /// The place in a row of the first of the task's own results.
    fn first_result(&self) -> usize {
        1 + usize::from(self.reports_stop())
    }

    fn reports_stop(&self) -> bool {
        self.job.reports_stop && matches!(self.job.task, Task::Run)
    }

    /// The columns between `alpha` and the model's.
    pub fn columns(&self) -> Vec<String> {
        let again = |name: &str| self.endings().into_iter().map(|ending| format!("{name}{ending}")).collect_vec();
        let of_stop = self.job.has_stop.then(|| [again(TIMES[0]), vec![STOPPED.to_owned()]].concat());
        let results = self.job.columns().split_off(self.first_result() - 1);
        let results = results.into_iter().flat_map(|name| [vec![name.clone()], again(&name)].concat());
        of_stop.into_iter().flatten().chain([FAILED, SEEDS].map(str::to_owned)).chain(results).collect()
    }

    /// The median and then the quantiles of the values that are not censored.
    fn of(&self, values: impl Iterator<Item = f64>) -> Vec<f64> {
        let sorted = values.sorted_by(f64::total_cmp).collect_vec();
        [0.5].iter().chain(&self.chances).map(|&chance| quantile(&sorted, self.seeds.len(), chance)).collect()
    }

    /// One row, from those of the seeds that have it. The first `plain` of the model's columns get quantiles.
    fn row(&self, rows: &[&Vec<f64>], [columns, plain]: [usize; 2]) -> Vec<f64> {
        let (count, column) = (self.seeds.len() as f64, |at: usize| self.of(rows.iter().map(|row| row[at])));
        let mut row = vec![rows.first().map_or(f64::NAN, |row| row[0])];
        if self.job.has_stop {
            // With no other end, a run that does not stop has failed.
            let has_stopped = |row: &&&Vec<f64>| !self.reports_stop() || row[1] == 1.0;
            let times = rows.iter().filter(has_stopped).map(|row| row[0]).collect_vec();
            row = [self.of(times.iter().copied()), vec![times.len() as f64 / count]].concat();
        }
        row.extend([(count - rows.len() as f64) / count, count]);
        let first = 1 + self.job.columns().len();
        row.extend((self.first_result()..first).flat_map(column));
        let values = (first..first + columns).map(column).collect_vec();
        row.extend(values.iter().map(|own| own[0]));
        row.extend((1..=self.chances.len()).flat_map(|at| values[..plain].iter().map(move |own| own[at])));
        row
    }

    /// The outcome of a point, from that of each seed. `has_band` says whether the columns come again as spreads.
    pub fn summary(&self, outcomes: &[Outcome], has_band: bool) -> Outcome {
        // A row that shows a failure has at most the time.
        let tables = outcomes.iter().map(|own| own.rows.iter().filter(|row| row.len() > 1).collect_vec()).collect_vec();
        let longest =
            (0..tables.len()).max_by_key(|&at| (outcomes[at].failure.is_none(), tables[at].len())).unwrap_or(0);
        let names = &outcomes[longest].columns;
        let plain = names.len() / (1 + usize::from(has_band));
        let row = |number: usize| {
            let is_in_step = |row: &&Vec<f64>| self.job.has_stop || row[0] == tables[longest][number][0];
            let rows = tables.iter().filter_map(|rows| rows.get(number).copied());
            self.row(
                &rows.filter(|row| number < tables[longest].len() && is_in_step(row)).collect_vec(),
                [names.len(), plain],
            )
        };
        let again = self
            .endings()
            .into_iter()
            .flat_map(|ending| names[..plain].iter().map(move |name| format!("{name}{ending}")));
        let failures =
            self.seeds.iter().zip(outcomes).filter_map(|(seed, own)| Some((seed, own.failure.as_ref()?))).collect_vec();
        Outcome {
            columns: names.iter().cloned().chain(again).collect(),
            rows: (0..tables[longest].len().max(1)).map(row).collect(),
            failure: failures.first().map(|(seed, reason)| {
                format!("{} of {} seeds failed; with the seed {seed}, {reason}", failures.len(), outcomes.len())
            }),
            warnings: outcomes.iter().flat_map(|own| &own.warnings).unique().cloned().collect(),
        }
    }
}
