//! Takes all runs from one row to the next, and gathers what they show.

use std::time::{Duration, Instant};

use itertools::Itertools;
use rayon::{ThreadPool, prelude::*};

use super::{
    ensemble::Group,
    group::{Fault, Member},
};
use crate::{
    error::Error,
    example::columns::Moments,
    progress::{Progress, Watcher},
};

/// About how long the threads work between two reports of progress.
const STRETCH: Duration = Duration::from_millis(50);

pub struct Driver<'a> {
    pub groups: Vec<Group>,
    pub pool: ThreadPool,
    pub watcher: Option<Watcher<'a>>,
    /// Each column's name, and the places of the values that it is the mean of.
    pub columns: Vec<(String, Vec<usize>)>,
    /// The start, and the end if it is known.
    pub span: (f64, Option<f64>),
    pub dimension: f64,
    pub alpha: f64,
    pub stretch: f64,
}

impl Driver<'_> {
    pub fn members(&self) -> impl Iterator<Item = &Member> {
        self.groups.iter().flat_map(|own| &own.1.members)
    }

    /// The time of the last stop, once all runs have stopped.
    pub fn last_stop(&self) -> Option<f64> {
        self.members().try_fold(self.span.0, |last, own| Some(last.max(own.stopped?)))
    }

    /// Does some work on all groups, and gives the earliest fault.
    pub fn on_all(&mut self, work: impl Fn(&mut Group) -> Result<(), Fault> + Sync) -> Result<(), Fault> {
        let faults: Vec<_> =
            self.pool.install(|| self.groups.par_iter_mut().filter_map(|own| work(own).err()).collect());
        faults.into_iter().min_by(|left, right| left.0.total_cmp(&right.0)).map_or(Ok(()), Err)
    }

    /// Goes on to a time, unless all runs stop before it.
    pub fn advance(&mut self, row: f64) -> Result<(), Fault> {
        while self.alpha < row && self.last_stop().is_none() {
            let (pause, began) = (row.min((self.alpha + self.stretch).max(self.alpha.next_up())), Instant::now());
            self.on_all(|(runs, observer)| runs.advance(row, pause, observer))?;
            let ratio = STRETCH.div_duration_f64(began.elapsed());
            if pause < row || ratio < 1.0 {
                self.stretch = (pause - self.alpha) * ratio.clamp(0.25, 4.0);
            }
            self.alpha = pause;
            let stopped =
                self.members().filter(|own| own.stopped.is_some()).count() as f64 / self.members().count() as f64;
            let fraction =
                Some(self.span.1.map_or(0.0, |end| (pause - self.span.0) / (end - self.span.0)).max(stopped));
            let progress = Progress {
                alpha: pause,
                fraction,
                steps: ((pause - self.span.0) * self.dimension).round() as usize,
                best: None,
            };
            if self.watcher.as_mut().is_some_and(|watcher| watcher(progress).is_break()) {
                return Err((pause, "it was interrupted".to_owned()));
            }
        }
        Ok(())
    }

    /// The columns of one run, as they were last evaluated.
    pub fn values<'d>(&'d self, member: &'d Member) -> impl Iterator<Item = f64> {
        // A pattern that needs more sites than there are has no component.
        let mean =
            |places: &[usize]| places.iter().map(|&at| member.values[at]).sum::<f64>() / places.len().max(1) as f64;
        self.columns.iter().map(move |column| mean(&column.1))
    }

    /// The time, the means, their standard errors and the standard deviations.
    pub fn row(&mut self, alpha: f64) -> Result<Vec<f64>, Fault> {
        self.on_all(|(_, observer)| observer.evaluate(alpha).map_err(|fault| (alpha, fault.to_string())))?;
        let mut moments = Moments::new(self.columns.len());
        self.members().for_each(|member| moments.add(self.values(member)));
        let values = moments.means().chain(moments.standard_errors()).chain(moments.deviations()).collect_vec();
        match values.iter().zip(self.columns.iter().cycle()).find(|(value, _)| !value.is_finite()) {
            Some((&value, (name, _))) => {
                Err((alpha, Error::NotFinite { name: format!("the mean or the error of `{name}`"), value }.to_string()))
            }
            None => Ok([vec![alpha], values].concat()),
        }
    }
}
