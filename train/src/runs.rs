//! The runs of a training. They advance together, so that one that ends early has whole rows.

use std::{ops::ControlFlow, time::Duration};

use rayon::{ThreadPool, prelude::*};

use crate::{
    error::Error,
    hyperparameters::Hyperparameters,
    learner::{Cause, Learner},
};

/// About how often the watcher is called.
const HEARTBEAT: Duration = Duration::from_millis(100);

/// Where a run has failed, and why. Of several, the least is told, so that the threads do not matter.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Fault {
    pub step: u64,
    pub run: usize,
    pub cause: Cause,
}

pub struct Runs {
    pub learners: Vec<Learner>,
    hyperparameters: Hyperparameters,
    pool: ThreadPool,
}

impl Runs {
    pub fn new(learners: Vec<Learner>, hyperparameters: Hyperparameters, threads: usize) -> Result<Self, Error> {
        let threads = threads.clamp(1, std::thread::available_parallelism().map_or(1, usize::from).max(2));
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
        let pool = pool.map_err(|cause| Error::Setting(format!("cannot start {threads} threads: {cause}")))?;
        Ok(Self { learners, hyperparameters, pool })
    }

    /// Takes all runs to the step `end`. If the watcher breaks that off, they go only as far as the foremost has come.
    pub fn advance(
        &mut self,
        mut end: u64,
        mut watcher: impl FnMut(u64) -> ControlFlow<()>,
    ) -> Result<ControlFlow<()>, Fault> {
        let Self { learners, hyperparameters, pool } = self;
        let slice = HEARTBEAT / learners.len().div_ceil(pool.current_num_threads()) as u32;
        let (mut flow, mut fault) = (ControlFlow::Continue(()), None::<Fault>);
        let mut going: Vec<_> = learners.iter_mut().enumerate().collect();
        while let Some(done) = going.iter().map(|own| own.1.step).min().filter(|&done| done < end) {
            if flow.is_continue() && watcher(done).is_break() {
                (flow, end) =
                    (ControlFlow::Break(()), going.iter().fold(done, |most, own| most.max(own.1.step)).min(end));
            }
            let advance = |(run, learner): &mut (usize, &mut Learner)| {
                learner.advance(hyperparameters, end, slice).err().map(|cause| Fault {
                    step: learner.step,
                    run: *run,
                    cause,
                })
            };
            let faults: Vec<_> = pool.install(|| going.par_iter_mut().filter_map(advance).collect());
            going.retain(|own| faults.iter().all(|fault| fault.run != own.0));
            fault = faults.into_iter().chain(fault).min();
            end = fault.as_ref().map_or(end, |own| end.min(own.step + 1));
        }
        fault.map_or(Ok(flow), Err)
    }

    /// The mean over the runs of each of [`Learner::measure`] that is wanted, and then their standard errors.
    pub fn measure(&mut self, wanted: impl Iterator<Item = usize>) -> Result<Vec<f64>, Fault> {
        let measure = |(run, learner): (usize, &mut Learner)| {
            learner.measure().map_err(|cause| Fault { step: learner.step, run, cause })
        };
        let values: Vec<_> = self.pool.install(|| self.learners.par_iter_mut().enumerate().map(measure).collect());
        let values = values.into_iter().collect::<Result<Vec<_>, _>>()?;
        let (means, errors): (Vec<_>, Vec<_>) =
            wanted.map(|at| mean_and_error(values.iter().map(|run| run[at]))).unzip();
        Ok(means.into_iter().chain(errors.into_iter().flatten()).collect())
    }
}

/// One value has no standard error.
fn mean_and_error(values: impl ExactSizeIterator<Item = f64> + Clone) -> (f64, Option<f64>) {
    let count = values.len() as f64;
    let mean = values.clone().map(|value| value / count).sum::<f64>();
    let spread = values.fold(0.0, |spread: f64, value| spread.hypot(value - mean));
    (mean, (count > 1.0).then(|| spread / (count * (count - 1.0)).sqrt()))
}
