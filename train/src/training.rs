//! A training, from its options to its curve and its weights.

use std::ops::ControlFlow;

use itertools::Itertools;

use crate::{
    choices::{Method, Outputs},
    data::Data,
    error::{Error, refuse},
    hyperparameters::{Hyperparameters, RATES},
    learner::{Cause, Learner},
    limits,
    network::Shape,
    options::{HIDDEN, Options},
    runs::{Fault, Runs},
    trained::Trained,
};

/// A training that is being set up. [`Self::solve`] does it.
#[must_use]
pub struct Training<'a> {
    data: &'a Data,
    pub(crate) options: Options,
    watcher: Box<dyn FnMut(u64, u64) -> ControlFlow<()> + 'a>,
}

impl Data {
    /// A training on these rows, to be given options and solved.
    pub fn train(&self) -> Training<'_> {
        Training { data: self, options: Options::default(), watcher: Box::new(|_, _| ControlFlow::Continue(())) }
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

    fn require_room(&self, shape: Shape, hyperparameters: &Hyperparameters) -> Result<(), Error> {
        let (rows, batch) = (self.data.rows() as f64, hyperparameters.batch.unwrap_or_default() as f64);
        let held = if hyperparameters.method == Method::Ngd { shape.hidden + 1 } else { 0 };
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
        let Options { steps, points, log, .. } = self.options;
        let (last, spans) = (steps as f64, (points - 1) as f64);
        let step = |row: usize| match log {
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
        let (hyperparameters, measured, runs) =
            (Hyperparameters::new(&self.options, shape, self.data.rows()), self.measured(), self.options.runs);
        self.require_room(shape, &hyperparameters)?;
        let learners: Vec<_> =
            (0..runs).map(|run| Learner::new(self.data, &self.options, &hyperparameters, run)).try_collect()?;
        let rates = hyperparameters.rates_at(learners[0].alpha()).map_err(Error::Setting)?;
        let has_rate = [true, hyperparameters.method == Method::MmNgd, hyperparameters.method != Method::Gd];
        let names = measured.iter().map(|own| own.0.to_owned());
        let errors = names.clone().filter(|_| runs > 1).map(|name| name + "_se");
        let mut trained = Trained {
            columns: ["step".to_owned()].into_iter().chain(names).chain(errors).collect(),
            rows: Vec::new(),
            weights: learners[0].weights(&self.options),
            rates: RATES.into_iter().zip(rates).zip(has_rate).filter_map(|(rate, has)| has.then_some(rate)).collect(),
            failure: None,
            was_interrupted: false,
            warnings: self.data.lone_classes().into_iter().collect(),
        };
        let Options { seed, held_out, .. } = self.options;
        if held_out > 0.0
            && self.options.init.as_ref().is_some_and(|own| (own.seed, own.held_out, 1) != (seed, held_out, runs))
        {
            let doubt =
                "with another seed or held-out part, the weights may have been trained on rows that are now held out";
            trained.warnings.push(doubt.to_owned());
        }
        let advice = match hyperparameters.method {
            Method::MmNgd if rates[2] == 0.0 => "lower k or eta, or set damping=0.03",
            Method::MmNgd => "lower k or eta",
            _ => "lower eta",
        };
        let failure = match self.fill(
            &mut Runs::new(learners, hyperparameters, self.options.threads)?,
            &measured,
            &mut trained,
        ) {
            Ok(ControlFlow::Continue(())) => {
                trained
                    .warnings
                    .extend(trained.relapse().map(|relapse| format!("{relapse}; stop sooner, or {advice}")));
                return Ok(trained);
            }
            Ok(ControlFlow::Break(())) => {
                trained.was_interrupted = true;
                format!("the training was interrupted at step {}", trained.weights.steps)
            }
            Err(Fault { step, run, cause }) => {
                let which = if runs > 1 { format!(" of run {}", run + 1) } else { String::new() };
                let advice = if cause == Cause::Diverged { format!("; {advice}") } else { String::new() };
                format!("the training failed at step {step}{which}: {cause}{advice}")
            }
        };
        Err(Error::Failed(Trained { failure: Some(failure), ..trained }.into()))
    }

    /// Fills in the rows and the weights, as far as it comes. An interruption has a row of its own.
    fn fill(
        &mut self,
        runs: &mut Runs,
        measured: &[(&str, usize)],
        trained: &mut Trained,
    ) -> Result<ControlFlow<()>, Fault> {
        let first = trained.weights.steps;
        for step in self.row_steps() {
            let flow = runs.advance(first + step, |done| (self.watcher)(done - first, self.options.steps))?;
            let reached = runs.learners[0].step as f64;
            if trained.rows.last().is_none_or(|last| last[0] < reached) {
                trained.rows.push([vec![reached], runs.measure(measured.iter().map(|own| own.1))?].concat());
                trained.weights = runs.learners[0].weights(&self.options);
            }
            if flow.is_break() {
                return Ok(flow);
            }
        }
        Ok(ControlFlow::Continue(()))
    }
}
