//! The outcomes of a sweep so far, wherever they were computed.

use std::ops::{ControlFlow, Range};

use itertools::Itertools;

use super::{
    journal::Journal,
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
    ) -> Self {
        let journaled = |number| journal.as_mut()?.finished.remove(&worker.grid.describe(number));
        let outcomes = numbers.clone().map(journaled).collect_vec();
        let resumed = outcomes.iter().flatten().count();
        Self { worker, header, record, resumed, points: Points { numbers, outcomes, journal } }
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
        let Self { worker: Worker { grid, .. }, header, record, resumed, points } = self;
        let Points { numbers, outcomes, journal } = points;
        let finished = |(number, outcome): (_, Option<_>)| Some((grid.cells(&grid.point(number)), outcome?));
        let points = numbers.clone().zip(outcomes).filter_map(finished).collect_vec();
        SweepTable {
            header,
            unfinished: numbers.len() - points.len(),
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
