//! A training: its runs advance together, so that one that ends early has whole rows.

use std::{fmt, ops::ControlFlow, time::Duration};

use itertools::Itertools;
use rayon::prelude::*;

use crate::{
    Data, Error, Method, Options, Outputs, Shape, Weights,
    learner::{DIVERGED, Learner},
    limits,
    options::{HIDDEN, RATES, Rule},
    refuse,
};

/// About how often the watcher is called.
const HEARTBEAT: Duration = Duration::from_millis(100);

/// A training that is being set up. [`Self::solve`] does it.
#[must_use]
pub struct Training<'a> {
    data: &'a Data,
    options: Options,
    watcher: Box<dyn FnMut(u64, u64) -> ControlFlow<()> + 'a>,
}

/// The result of a training.
#[derive(Clone)]
#[non_exhaustive]
pub struct Trained {
    /// `step`, `train_error`, `test_error`, and for classes `train_accuracy` and `test_accuracy`.
    /// With several runs these are means, and each but `step` comes again with `_se`.
    pub columns: Vec<String>,
    /// Each has a number for every column.
    pub rows: Vec<Vec<f64>>,
    /// Those of the first run, at the last row.
    pub weights: Weights,
    /// The name of each rate that the method has, and its value at the start.
    pub rates: Vec<(&'static str, f64)>,
    /// Where and why it ended before its time, if it did.
    pub failure: Option<String>,
    /// Whether that was because the watcher broke it off.
    pub was_interrupted: bool,
    /// What is doubtful, but not wrong enough to refuse.
    pub warnings: Vec<String>,
}

/// Without the rows, which would bury the reason in the message of an `unwrap`.
impl fmt::Debug for Trained {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Trained")
            .field("rates", &self.rates)
            .field("failure", &self.failure)
            .finish_non_exhaustive()
    }
}

impl Trained {
    /// The column of this name.
    pub fn column(&self, name: &str) -> Option<Vec<f64>> {
        let position = self.columns.iter().position(|column| column == name)?;
        Some(self.rows.iter().map(|row| row[position]).collect())
    }
}

impl Data {
    /// A training on these rows, to be solved.
    pub fn train(&self, options: Options) -> Training<'_> {
        Training { data: self, options, watcher: Box::new(|_, _| ControlFlow::Continue(())) }
    }
}

impl<'a> Training<'a> {
    /// Calls a function now and then with the steps done and those in all. It may break the training off.
    pub fn watch(self, watcher: impl FnMut(u64, u64) -> ControlFlow<()> + 'a) -> Self {
        Self { watcher: Box::new(watcher), ..self }
    }

    fn shape(&self) -> Result<Shape, Error> {
        let Self { data, options, .. } = self;
        if data.labels.is_empty() && options.outputs == Some(Outputs::Each) {
            return refuse("a regression has no classes, and so a single output");
        }
        let Some(weights) = &options.init else {
            let inputs = data.columns.iter().filter(|column| !column.iter().all_equal()).count();
            let outputs = if options.outputs == Some(Outputs::Single) { 1 } else { data.labels.len().max(1) };
            let shape = Shape { inputs, hidden: options.hidden.unwrap_or(HIDDEN), outputs };
            return if inputs > 0 { Ok(shape) } else { refuse("every input is the same in all rows") };
        };
        weights.check()?;
        if options.hidden.is_some_and(|own| own != weights.shape().hidden)
            || options.outputs.is_some_and(|own| own != weights.coding())
        {
            let (hidden, coding) = (weights.shape().hidden, weights.coding());
            return refuse(format!(
                "the weights have {hidden} hidden units and the outputs `{coding}`, which cannot change"
            ));
        }
        if weights.steps > limits::STEPS {
            refuse("the weights are past the limit of steps")
        } else {
            Ok(weights.shape())
        }
    }

    fn require_room(&self, shape: Shape, rule: &Rule) -> Result<(), Error> {
        let (rows, batch) = (self.data.rows() as f64, rule.batch.unwrap_or_default() as f64);
        let held = if rule.method == Method::Ngd { shape.hidden + 1 } else { 0 };
        let each = (rows + batch) * (shape.inputs + 1 + held + 2 * shape.outputs) as f64 + 7.0 * shape.weights() as f64;
        let numbers = self.options.runs as f64 * (each + shape.workspace());
        if numbers > limits::NUMBERS as f64 {
            return refuse(format!(
                "this would hold {numbers:.1e} numbers, and the limit is {:.0e}; lower the hidden units, the batch or the runs",
                limits::NUMBERS as f64
            ));
        }
        Ok(())
    }

    /// The steps of the rows, counted from the start.
    fn row_steps(&self) -> Vec<u64> {
        let Options { steps, points, logarithmic, .. } = self.options;
        let (last, spans) = (steps as f64, (points - 1) as f64);
        let step = |row: usize| match logarithmic {
            _ if row + 1 == points => last,
            true if row > 0 => last.powf((row - 1) as f64 / (spans - 1.0)),
            _ => last * row as f64 / spans,
        };
        (0..points).map(|row| step(row).round() as u64).dedup().collect()
    }

    /// Each column after `step`, with its place among a run's errors, accuracies and time.
    fn measured(&self) -> Vec<(&'static str, usize)> {
        let (has_test, has_classes) = (self.options.held_out > 0.0, !self.data.labels.is_empty());
        let all = [
            (true, "train_error", 0),
            (has_test, "test_error", 2),
            (has_classes, "train_accuracy", 1),
            (has_test && has_classes, "test_accuracy", 3),
            (self.options.time, "seconds", 4),
        ];
        all.into_iter().filter(|own| own.0).map(|own| (own.1, own.2)).collect()
    }

    /// Trains. If a run fails on the way, [`Error::Failed`] holds the rows up to there.
    pub fn solve(mut self) -> Result<Trained, Error> {
        self.options.check()?;
        let shape = self.shape()?;
        let (rule, measured, runs) = (self.options.rule(shape), self.measured(), self.options.runs);
        self.require_room(shape, &rule)?;
        let mut learners: Vec<_> = (0..runs).map(|run| Learner::new(self.data, &self.options, run)).try_collect()?;
        let rates = rule.rates_at(learners[0].alpha()).map_err(Error::Setting)?;
        let has_rate = [true, rule.method == Method::MmNgd, rule.method != Method::Gd];
        let names = measured.iter().map(|own| own.0.to_owned());
        let errors = names.clone().filter(|_| runs > 1).map(|name| name + "_se");
        let mut trained = Trained {
            columns: ["step".to_owned()].into_iter().chain(names).chain(errors).collect(),
            rows: Vec::new(),
            weights: learners[0].weights(),
            rates: RATES.into_iter().zip(rates).zip(has_rate).filter_map(|(rate, has)| has.then_some(rate)).collect(),
            failure: None,
            was_interrupted: false,
            warnings: Vec::new(),
        };
        if self.options.init.as_ref().is_some_and(|own| own.seed != self.options.seed || runs > 1)
            && self.options.held_out > 0.0
        {
            trained.warnings.push(
                "each seed has its own split, so the weights may have been trained on rows that are now held out"
                    .to_owned(),
            );
        }
        if let Err((run, step, mut reason)) = self.advance(&rule, &mut learners, &measured, &mut trained)? {
            if reason.starts_with(DIVERGED) {
                reason += if rule.method == Method::MmNgd { "; lower k or eta, or add damping" } else { "; lower eta" };
            }
            trained.was_interrupted = run.is_none();
            let which = run.filter(|_| runs > 1).map(|run| format!(" of run {}", run + 1)).unwrap_or_default();
            trained.failure = Some(format!("the training failed at step {step}{which}: {reason}"));
            return Err(Error::Failed(trained.into()));
        }
        if trained.rows.last().zip(trained.rows.first()).is_some_and(|(last, first)| last[1] > 2.0 * first[1]) {
            trained.warnings.push("the training error has more than doubled; a lower eta may help".to_owned());
        }
        Ok(trained)
    }

    /// Fills in the rows and the weights, as far as it comes.
    fn advance(
        &mut self,
        rule: &Rule,
        learners: &mut [Learner],
        measured: &[(&str, usize)],
        trained: &mut Trained,
    ) -> Result<Result<(), Fault>, Error> {
        let threads = self.options.threads.clamp(1, std::thread::available_parallelism().map_or(1, usize::from).max(2));
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
        let pool = pool.map_err(|cause| Error::Setting(format!("cannot start {threads} threads: {cause}")))?;
        let (first, slice) = (learners[0].step, HEARTBEAT / learners.len().div_ceil(threads) as u32);
        let steps = self.row_steps();
        let mut record = |end: u64| {
            // A run that fails leaves the others to reach its step, so that the same one is always named.
            let (mut end, mut fault) = (end, None::<Fault>);
            let mut has_failed = vec![false; learners.len()];
            while let Some(done) = learners
                .iter()
                .zip(&has_failed)
                .filter(|own| !own.1)
                .map(|own| own.0.step)
                .min()
                .filter(|&done| done < end)
            {
                if (self.watcher)(done - first, self.options.steps).is_break() {
                    return Err((None, done, "it was interrupted".to_owned()));
                }
                let advance = |(run, (learner, has_failed)): (usize, (&mut Learner, &mut bool))| {
                    let reason = (!*has_failed).then(|| learner.advance(rule, end, slice).err())??;
                    *has_failed = true;
                    Some((Some(run), learner.step, reason))
                };
                let faults: Vec<_> = pool
                    .install(|| learners.par_iter_mut().zip(&mut has_failed).enumerate().filter_map(advance).collect());
                fault = faults.into_iter().chain(fault).min_by_key(|own| (own.1, own.0));
                end = fault.as_ref().map_or(end, |own| own.1 + 1);
            }
            fault.map_or(Ok(()), Err)?;
            let measure = |(run, learner): (usize, &mut Learner)| match learner.measure() {
                Ok(measures) => Ok([measures.as_flattened(), &[learner.spent.as_secs_f64()]].concat()),
                Err(reason) => Err((Some(run), end, reason)),
            };
            let values: Vec<_> = pool.install(|| learners.par_iter_mut().enumerate().map(measure).collect());
            let values: Vec<_> = values.into_iter().try_collect()?;
            let (means, errors): (Vec<_>, Vec<_>) =
                measured.iter().map(|own| mean_and_error(values.iter().map(|run| run[own.1]))).unzip();
            trained.rows.push([end as f64].into_iter().chain(means).chain(errors.into_iter().flatten()).collect());
            trained.weights = learners[0].weights();
            Ok(())
        };
        Ok(steps.into_iter().try_for_each(|step| record(first + step)))
    }
}

/// The run that has failed if one has, the step, and why.
type Fault = (Option<usize>, u64, String);

/// One value has no standard error.
fn mean_and_error(values: impl ExactSizeIterator<Item = f64> + Clone) -> (f64, Option<f64>) {
    let count = values.len() as f64;
    let mean = values.clone().map(|value| value / count).sum::<f64>();
    let spread = values.fold(0.0, |spread: f64, value| spread.hypot(value - mean));
    (mean, (count > 1.0).then(|| spread / (count * (count - 1.0)).sqrt()))
}
