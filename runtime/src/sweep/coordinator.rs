//! The outcomes of a sweep so far, wherever they were computed.

use std::ops::{ControlFlow, Range};

use itertools::Itertools;

use super::{
    journal::Journal,
    quantiles::Quantiles,
    table::{Header, SweepTable},
    task::{Fields, Outcome},
    worker::Worker,
};
use crate::{error::Error, io::json::Record};

/// A sweep that has been checked, and may have some of its points.
pub struct Coordinator {
    worker: Worker,
    header: Header,
    record: Record,
    resumed: usize,
    points: Points,
    quantiles: Option<Quantiles>,
}

struct Points {
    numbers: Range<usize>,
    outcomes: Vec<Option<Outcome>>,
    journal: Option<Journal>,
}

impl Points {
    fn add(&mut self, worker: &Worker, number: usize, outcome: Outcome) -> Result<(), Error> {
        if let Some(journal) = &mut self.journal {
            journal.add(&worker.grid.describe(number), &outcome)?;
        }
        self.outcomes[number - self.numbers.start] = Some(outcome);
        Ok(())
    }
}

impl Coordinator {
    pub(super) fn new(
        worker: Worker,
        numbers: Range<usize>,
        header: Header,
        record: Record,
        mut journal: Option<Journal>,
        quantiles: Option<Quantiles>,
    ) -> Self {
        let journaled = |number| journal.as_mut()?.finished.remove(&worker.grid.describe(number));
        let outcomes = numbers.clone().map(journaled).collect_vec();
        let resumed = outcomes.iter().flatten().count();
        Self { worker, header, record, resumed, quantiles, points: Points { numbers, outcomes, journal } }
    }

    /// The numbers of the points that are not done.
    pub fn missing(&self) -> Vec<usize> {
        self.points.outcomes.iter().positions(Option::is_none).map(|place| self.points.numbers.start + place).collect()
    }

    /// Takes in what [`Worker::perform`] gave for some of those.
    pub fn add_results(&mut self, text: &str) -> Result<(), Error> {
        let done: Vec<(usize, Fields)> = serde_json::from_str(text)
            .map_err(|cause| Error::Setting(format!("a worker's results cannot be read: {cause}")))?;
        done.into_iter().try_for_each(|(number, fields)| self.points.add(&self.worker, number, fields.into()))
    }

    /// Does the rest here. The watcher is given the points done and those in all, and may cancel.
    pub fn complete(
        &mut self,
        threads: usize,
        mut watcher: impl FnMut(usize, usize) -> ControlFlow<()>,
    ) -> Result<(), Error> {
        let (missing, all) = (self.missing(), self.points.numbers.len());
        let mut done = all - missing.len();
        self.worker.work(&missing, threads, |result| {
            if let Some((number, outcome)) = result {
                self.points.add(&self.worker, number, outcome)?;
                done += 1;
            }
            Ok(watcher(done, all))
        })
    }

    /// The table of the points that are done.
    pub fn table(self) -> SweepTable {
        let has_band = !self.worker.endings().is_empty();
        let Self { worker: Worker { grid, .. }, header, record, resumed, points, quantiles } = self;
        let Points { numbers, outcomes, journal } = points;
        let finished = |(number, outcome): (_, Option<_>)| Some((grid.cells(&grid.point(number)), outcome?));
        let mut points = numbers.clone().zip(outcomes).filter_map(finished).collect_vec();
        let unfinished = numbers.len() - points.len();
        if let Some(quantiles) = quantiles {
            // The last key is the seed. A point that lacks some has no median yet.
            let groups = points.into_iter().chunk_by(|(keys, _)| keys[..keys.len() - 1].to_vec());
            let groups = groups.into_iter().map(|(keys, group)| (keys, group.map(|own| own.1).collect_vec()));
            let whole = groups.filter(|own| own.1.len() == quantiles.seeds.len());
            points = whole.map(|(keys, outcomes)| (keys, quantiles.summary(&outcomes, has_band))).collect();
        }
        SweepTable {
            header,
            unfinished,
            points,
            record,
            warnings: grid.axes.iter().filter_map(|axis| axis.warning()).collect(),
            resumed,
            journaled: journal.map(|journal| journal.close(numbers.map(|number| grid.describe(number)).collect())),
            compilations: grid.compilations(),
            logarithmic: grid.axes.iter().filter(|axis| axis.is_logarithmic).map(|axis| axis.name.clone()).collect(),
        }
    }
}
