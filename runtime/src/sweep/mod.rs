//! One task at every point of a grid of settings and seeds.

mod axis;
mod grid;
mod journal;
mod table;
mod task;

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    ops::{ControlFlow, Range},
    path::PathBuf,
    sync::{
        atomic::{AtomicBool, AtomicUsize, Ordering},
        mpsc::{self, RecvTimeoutError},
    },
    time::Duration,
};

use itertools::Itertools;
use macrodyn_program::Tensor;
use macrodyn_solver::{self as solver, Integration, limits};
use serde_json::{Map, Value, json};

pub use self::{
    axis::parse_seeds,
    table::{FAILURE, SweepTable, setting},
    task::Task,
};
use self::{
    grid::Grid,
    journal::Journal,
    table::Header,
    task::{Job, Outcome},
};
use crate::{Error, ModelBuilder, files, state_file};

/// The watcher is called at least so often.
const HEARTBEAT: Duration = Duration::from_millis(100);
/// As much as a main thread has.
const STACK: usize = 8 << 20;

type Watcher<'a> = Box<dyn FnMut(usize, usize) -> ControlFlow<()> + 'a>;

/// A sweep that is being set up. [`Self::solve`] does it.
#[must_use]
pub struct Sweep<'a> {
    builder: ModelBuilder,
    seeds: Vec<u64>,
    job: Job,
    shard: (usize, usize),
    threads: usize,
    journal: Option<PathBuf>,
    watcher: Watcher<'a>,
}

impl ModelBuilder {
    /// A sweep over the settings that are lists or ranges: `k=0.5,1.4,10`, `eta=0.01..1:20`, `K=2..1000:12:log`.
    pub fn sweep<'a>(self) -> Sweep<'a> {
        let (job, watcher) = (
            Job { controls: self.options.controls.clone(), ..Job::default() },
            Box::new(|_, _| ControlFlow::Continue(())),
        );
        let threads = std::thread::available_parallelism().map_or(1, usize::from);
        Sweep { builder: self, seeds: vec![0], job, shard: (1, 1), threads, journal: None, watcher }
    }
}

impl<'a> Sweep<'a> {
    /// Does each point with each of these seeds, and not with 0 alone.
    pub fn seeds(self, seeds: impl IntoIterator<Item = u64>) -> Self {
        Self { seeds: seeds.into_iter().take(limits::SWEEP_POINTS + 1).collect(), ..self }
    }

    /// What is done at each point, by default a run.
    pub fn task(self, task: Task) -> Self {
        Self { job: Job { task, ..self.job }, ..self }
    }

    /// Sets the end, the rows and the tolerances of each run.
    pub fn options(self, integration: Integration) -> Self {
        Self { job: Job { integration, ..self.job }, ..self }
    }

    /// Ends each run at this absolute time.
    pub fn until(mut self, alpha: f64) -> Self {
        self.job.integration.times.until = Some(alpha);
        self
    }

    /// Keeps only the last row of each point.
    pub fn last(self) -> Self {
        Self { job: Job { keeps_last: true, ..self.job }, ..self }
    }

    /// Does only one of `count` consecutive parts of the grid. They are counted from 1, and 0 is the last too.
    pub fn shard(self, part: usize, count: usize) -> Self {
        Self { shard: (part, count), ..self }
    }

    /// Uses up to this many threads, which changes no number. The default is one for each core.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads: threads.clamp(1, 1024), ..self }
    }

    /// Notes each finished point in a file, and does none again that is there. See [`SweepTable::clear_journal`].
    pub fn journal(self, path: impl Into<PathBuf>) -> Self {
        Self { journal: Some(path.into()), ..self }
    }

    /// Calls a function now and then with the points done and those in all. It may break the sweep off.
    pub fn watch(self, watcher: impl FnMut(usize, usize) -> ControlFlow<()> + 'a) -> Self {
        Self { watcher: Box::new(watcher), ..self }
    }

    /// The files that the model and its schedules are read from.
    pub fn files(&self) -> Result<Vec<PathBuf>, Error> {
        Grid::new(&self.builder, &self.seeds)?.files()
    }

    /// Does the points. One that fails is recorded in the table, and the rest go on.
    pub fn solve(mut self) -> Result<SweepTable, Error> {
        self.job.tells_stop = self.builder.stop.is_some() && self.job.integration.times.until.is_some();
        let grid = Grid::new(&self.builder, &self.seeds)?;
        let (files, numbers) = (grid.files()?, self.numbers(grid.len)?);
        let record = self.record(&grid)?;
        let header = self.header(&grid, numbers.len())?;
        self.try_ends(&grid)?;
        let mut journal =
            self.journal.as_ref().map(|path| Journal::open(path, self.mark(&grid, &files)?)).transpose()?;
        let describe = |number| grid.describe(&grid.point(number));
        let noted = |number| journal.as_mut()?.finished.remove(&describe(number));
        let mut outcomes = numbers.clone().map(noted).collect_vec();
        let resumed = outcomes.iter().flatten().count();
        self.work(&grid, numbers.start, &mut outcomes, journal.as_mut())?;

        let points = numbers
            .clone()
            .zip(outcomes)
            .filter_map(|(number, outcome)| Some((grid.cells(&grid.point(number)), outcome?)));
        let points = points.collect_vec();
        Ok(SweepTable {
            header,
            unfinished: numbers.len() - points.len(),
            points,
            record,
            warnings: grid.axes.iter().filter_map(|axis| axis.doubt()).collect(),
            resumed,
            noted: journal.map(|journal| journal.close(numbers.map(describe).collect())),
            compilations: grid.compilations(),
            logarithmic: grid.axes.iter().filter(|axis| axis.is_logarithmic).map(|axis| axis.name.clone()).collect(),
        })
    }

    /// The numbers of this shard's points.
    fn numbers(&self, points: usize) -> Result<Range<usize>, Error> {
        let (part, count) = self.shard;
        if count == 0 || part > count {
            return Err(Error::Setting(format!("there is no shard {part} of {count}")));
        }
        let part = if part == 0 { count } else { part };
        let boundary = |part: usize| (points as u128 * part as u128).div_ceil(count as u128) as usize;
        Ok(boundary(part - 1)..boundary(part))
    }

    /// The columns of the whole grid, so that all shards have the same.
    fn header(&self, grid: &Grid, points: usize) -> Result<Header, Error> {
        let is_too_large = |layout: &macrodyn_program::Layout| {
            let columns = layout.outputs.iter().chain(&layout.states).map(Tensor::stored_len).sum::<usize>() + 2;
            points as f64 * self.job.rows() as f64 * columns as f64 > limits::CURVE_NUMBERS as f64
        };
        let layout = table::widest(grid.layouts().take_while_inclusive(|layout| !is_too_large(layout)));
        if is_too_large(&layout) {
            return Err(Error::Setting(format!(
                "the table would have more than the limit of {} numbers; keep fewer rows of each point, \
                 use the site-symmetric form, or split the sweep into shards",
                limits::CURVE_NUMBERS
            )));
        }
        Ok(Header::new(grid.keys(), self.job.columns(), &layout))
    }

    /// Starts the first and the last point. What neither accepts is a mistake in the sweep, and no failure of a point.
    fn try_ends(&self, grid: &Grid) -> Result<(), Error> {
        let mistake = |number: usize| {
            let point = grid.point(number);
            let problem = grid.model(&point).map(|model| grid.problem(&model, &point));
            match problem.map(|problem| self.job.perform(problem, |_| ControlFlow::Break(()))) {
                Err(reason) => Some(Error::Setting(reason)),
                Ok(Err(error @ (solver::Error::Setting(_) | solver::Error::Start(_)))) => Some(error.into()),
                Ok(_) => None,
            }
        };
        let in_any =
            |first| [grid.len - 1, grid.len / 2].into_iter().all(|number| mistake(number).is_some()).then_some(first);
        mistake(0).and_then(in_any).map_or(Ok(()), Err)
    }

    /// Differs between two sweeps whose equal points might differ.
    fn mark(&self, grid: &Grid, files: &[PathBuf]) -> Result<u64, Error> {
        let mut hasher = DefaultHasher::new();
        let texts: Vec<_> = files.iter().map(|path| files::read(path)).try_collect()?;
        (env!("CARGO_PKG_VERSION"), format!("{:?} {:?}", grid.builder, self.job), texts).hash(&mut hasher);
        Ok(hasher.finish())
    }

    /// Fills in the outcomes that are missing. The first is that of the point numbered `first`.
    fn work(
        &mut self,
        grid: &Grid,
        first: usize,
        outcomes: &mut [Option<Outcome>],
        mut journal: Option<&mut Journal>,
    ) -> Result<(), Error> {
        let missing = outcomes.iter().positions(Option::is_none).collect_vec();
        let (job, workers) = (&self.job, self.threads.min(missing.len()));
        let (next, is_broken_off, threads_each) =
            (AtomicUsize::new(0), AtomicBool::new(false), self.threads / workers.max(1));
        let flow =
            || if is_broken_off.load(Ordering::Relaxed) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
        let worker = |results: mpsc::Sender<(usize, Outcome)>| {
            while let Some(&place) = missing.get(next.fetch_add(1, Ordering::Relaxed)) {
                let point = grid.point(first + place);
                let outcome = grid.model(&point).and_then(|model| {
                    let problem = grid.problem(&model, &point).threads(threads_each);
                    let mut outcome = job.perform(problem, |_| flow()).map_err(|error| error.to_string())?;
                    outcome.warnings.extend_from_slice(model.warnings());
                    Ok(outcome)
                });
                if flow().is_break()
                    || results.send((place, outcome.unwrap_or_else(|reason| Outcome::failed(&reason)))).is_err()
                {
                    return;
                }
            }
        };
        std::thread::scope(|scope| {
            let (sender, results) = mpsc::channel();
            for sender in std::iter::repeat_n(sender, workers) {
                let thread = std::thread::Builder::new().stack_size(STACK).spawn_scoped(scope, || worker(sender));
                thread.map_err(|cause| Error::Setting(format!("cannot start {workers} threads: {cause}")))?;
            }
            let mut done = outcomes.len() - missing.len();
            loop {
                match results.recv_timeout(HEARTBEAT) {
                    Ok((place, outcome)) => {
                        if let Some(journal) = &mut journal {
                            journal.add(&grid.describe(&grid.point(first + place)), &outcome)?;
                        }
                        (outcomes[place], done) = (Some(outcome), done + 1);
                    }
                    Err(RecvTimeoutError::Timeout) => {}
                    Err(RecvTimeoutError::Disconnected) => return Ok(()),
                }
                is_broken_off.fetch_or((self.watcher)(done, outcomes.len()).is_break(), Ordering::Relaxed);
            }
        })
    }

    /// All that went into the sweep, for its JSON file.
    fn record(&self, grid: &Grid) -> Result<Map<String, Value>, Error> {
        let (Job { task, integration, keeps_last, .. }, times) = (&self.job, &self.job.integration.times);
        let mut record = grid.record()?;
        let task = match task {
            Task::Run => json!({ "do": "run" }),
            Task::FixedPoint { after, maximise_escape } => {
                json!({ "do": "fixed-point", "after": after, "maximise_escape": maximise_escape })
            }
            Task::Optimise { constant, bounds } => json!({ "do": "optimise", "constant": constant, "bounds": bounds }),
        };
        let options = json!({
            "settings": self.builder.assignments,
            "seeds": grid.seeds,
            "start": state_file::start_to_json(&self.builder.start),
            "task": task,
            "until": times.until,
            "last": keeps_last,
            "shard": self.shard,
            "solver": integration.method.to_string(),
            "rtol": integration.rtol,
            "atol": integration.atol,
        });
        record.extend(options.as_object().cloned().unwrap_or_default());
        Ok(record)
    }
}
