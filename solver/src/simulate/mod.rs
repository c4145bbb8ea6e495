//! A rule on real weight vectors of finite dimension.
//!
//! All runs advance together, a stretch at a time, so that a simulation that ends early has whole rows.

mod learner;
mod means;
mod vectors;
mod wiring;

use std::{ops::ControlFlow, sync::Arc};

use itertools::Itertools;
use macrodyn_program::Rule;
use rayon::prelude::*;

use self::{learner::Learner, means::Moments, wiring::Wiring};
use crate::exec::vector::packets::{Packet, runs_mut};
use crate::{
    error::Error,
    exec::{evaluator::Evaluator, system::System},
    format::short,
    integrate::rows::Times,
    limits,
    problem::Problem,
    progress::{Progress, Watcher},
    results::{means::Means, point::Point},
};

/// About how many numbers each thread handles between two reports of progress.
const STRETCH: usize = 1 << 27;

/// A simulation that is being set up. [`Self::solve`] does it. Each row is taken after the nearest whole number of examples.
#[must_use]
pub struct Simulation<'a> {
    /// The start and the outputs, in the full form.
    problem: Problem,
    programs: Compile<'a>,
    /// Gives the start in the site-symmetric form, and asks for the columns of that form.
    symmetric: Option<Problem>,
    dimension: usize,
    runs: usize,
    times: Times,
    watcher: Option<Watcher<'a>>,
}

/// What a simulation runs. With a spectrum, each direction is a level of it.
#[doc(hidden)]
#[derive(Clone)]
pub struct Programs {
    /// The start and the outputs, in the full form.
    pub start: System,
    /// The coefficients of a step, and the law of its inputs.
    pub steps: System,
    pub law: System,
    pub rule: Rule,
}

/// Gives those for an input dimension.
type Compile<'a> = Box<dyn Fn(usize) -> Result<Programs, Error> + 'a>;

/// The runs of a simulation before their first step.
struct Ready {
    wiring: Arc<Wiring>,
    learners: Vec<Learner>,
    /// The problem of the outputs, from the overlaps that the vectors have.
    problem: Problem,
    start: Point,
}

/// A simulation of some programs, from the start of `symmetric` if given, and else of `problem`.
pub fn simulation<'a>(
    problem: Problem,
    symmetric: Option<Problem>,
    programs: impl Fn(usize) -> Result<Programs, Error> + 'a,
) -> Simulation<'a> {
    let (dimension, runs, programs) = (limits::DIMENSION, limits::RUNS, Box::new(programs));
    Simulation { problem, programs, symmetric, dimension, runs, times: Times::default(), watcher: None }
}

fn with_system(mut problem: Problem, system: System) -> Problem {
    (problem.setup.layout, problem.setup.system) = (Arc::new(system.layout().clone()), system);
    problem
}

fn first_point(evaluator: &mut Evaluator) -> Result<Point, Error> {
    match evaluator.first_point() {
        // An output such as an angle has no value at zero, which matters only if a row is asked for there.
        Err(Error::NotFinite { .. }) => Ok(evaluator.last_point(evaluator.start().0, evaluator.start().1)),
        point => point,
    }
}

impl<'a> Simulation<'a> {
    /// The dimension N of the input, by default 1,000.
    #[doc(alias = "N")]
    pub fn dimension(self, dimension: usize) -> Self {
        Self { dimension, ..self }
    }

    /// The number of runs, by default 8. They start alike, and see different examples.
    pub fn runs(self, runs: usize) -> Self {
        Self { runs, ..self }
    }

    /// Chooses the start, which is that of a run with this seed, and the examples. The default is 0.
    pub fn seed(self, seed: u64) -> Self {
        Self { problem: self.problem.seed(seed), symmetric: self.symmetric.map(|own| own.seed(seed)), ..self }
    }

    /// Shares the runs among up to this many threads, which changes no number. The default is 1.
    pub fn threads(self, threads: usize) -> Self {
        Self { problem: self.problem.threads(threads), ..self }
    }

    crate::time_setters!(times);

    #[doc(hidden)]
    pub fn times(self, times: Times) -> Self {
        Self { times, ..self }
    }

    /// Calls a function now and then, which may break the simulation off. Its steps are the examples of one run.
    pub fn watch(self, watcher: impl FnMut(Progress) -> ControlFlow<()> + 'a) -> Self {
        Self { watcher: Some(Box::new(watcher)), ..self }
    }

    /// The values at the start, and what is doubtful about them.
    #[doc(hidden)]
    pub fn start(&self) -> Result<(Point, Vec<String>), Error> {
        let mut problem = self.problem.clone();
        if let Some(symmetric) = &self.symmetric {
            problem = problem.start(&symmetric.evaluator()?.first_point()?);
        }
        let mut evaluator = problem.evaluator()?;
        Ok((first_point(&mut evaluator)?, evaluator.warnings().to_vec()))
    }

    fn ready(&self, runs: usize) -> Result<Ready, Error> {
        let mut start = self.start()?.0;
        let (layout, dimension) = (&self.problem.setup.layout, self.dimension);
        let vectors: usize = layout.families.iter().sum();
        let refuse = |why: String| Err(Error::Setting(why));
        if !(1..=limits::MOST_RUNS).contains(&runs) {
            return refuse(format!("a simulation has from 1 to {} runs, not {runs}", limits::MOST_RUNS));
        }
        if dimension < vectors.max(1) {
            return refuse(format!(
                "N must be at least {}, to hold the model's vectors, but it is {dimension}",
                vectors.max(1)
            ));
        }
        let within_limit = |inputs: usize| {
            let message = || {
                format!("the runs would hold more than the limit of {} weights; lower N or the runs", limits::WEIGHTS)
            };
            (dimension.saturating_mul(runs).saturating_mul(vectors + inputs) <= limits::WEIGHTS)
                .then_some(())
                .ok_or_else(|| Error::Setting(message()))
        };
        within_limit(1)?;
        let Programs { start: outputs, steps, law, rule } = (self.programs)(dimension)?;
        within_limit(rule.inputs.iter().map(|own| own.0).sum())?;
        let problem = with_system(self.problem.clone(), outputs);
        let layout = problem.setup.layout.clone();
        let wiring =
            Arc::new(Wiring::new(&layout, &rule, [steps.layout(), law.layout()], dimension, problem.setup.level));
        let vectors = if layout.levels().is_some() {
            start =
                first_point(&mut self.symmetric.iter().fold(problem.clone(), |own, _| own.start(&start)).evaluator()?)?;
            vectors::with_densities(&start, &start.wholes.as_ref().expect("it has levels").0.grid.eigenvalues)
        } else {
            vectors::with_overlaps(&layout, &start.stored)?
        };
        let mut weights = vec![Packet::default(); (wiring.vectors + wiring.laws.len()) * wiring.stride];
        for (vector, row) in weights.chunks_mut(wiring.stride).zip(vectors.row_iter()) {
            runs_mut(vector, dimension).flatten().zip(&row).for_each(|(weight, value)| *weight = *value);
        }
        if let Some((levels, _)) = start.wholes.take() {
            layout
                .tensors()
                .for_each(|tensor| wiring.measure(&wiring::overlaps_of(&layout, tensor), &weights, &mut start.stored));
            start = Point::new(layout, Some(&levels), start.alpha, start.stored, start.outputs);
        }
        let problem = problem.start(&start);
        let [steps, law] = [steps, law].map(|system| with_system(problem.clone().threads(1), system));
        let evaluator = |problem: &Problem| {
            let mut evaluator = problem.evaluator()?;
            // A rule's outputs are none of the model's.
            evaluator.output_prefix = "";
            Ok::<_, Error>(evaluator)
        };
        let is_standard = wiring.laws.iter().all(|own| own.variance.is_none() && own.mean.is_empty());
        let learner = |run: usize| {
            let seed = problem.setup.seed.wrapping_mul(limits::MOST_RUNS as u64).wrapping_add(run as u64);
            Ok(Learner::new(
                wiring.clone(),
                evaluator(&steps)?,
                (!is_standard).then(|| evaluator(&law)).transpose()?,
                &weights,
                seed,
            ))
        };
        Ok(Ready { learners: (0..runs).map(learner).collect::<Result<_, Error>>()?, wiring, problem, start })
    }

    /// Holds the weights at the start, and averages N times the step of each stored component over some examples.
    /// That tends to the right-hand side as N grows. Gives each mean with its standard error.
    pub fn drift(&self, examples: usize) -> Result<Vec<(f64, f64)>, Error> {
        if examples < 2 {
            return Err(Error::Setting("a standard error needs at least 2 examples".to_owned()));
        }
        let Ready { mut learners, start, .. } = self.ready(1)?;
        let learner = &mut learners[0];
        let before = learner.state().to_vec();
        let mut moments = Moments::new(start.layout().state_len());
        for _ in 0..examples {
            learner.step(start.alpha)?;
            let change =
                learner.state().iter().zip(&before).map(|(after, before)| (after - before) * self.dimension as f64);
            moments.add(start.wholes_of(&change.collect_vec()).into_iter());
            learner.undo(&before);
        }
        Ok(moments.means().zip(moments.standard_errors()).collect())
    }

    /// Simulates. If a run fails on the way, [`Error::Simulation`] holds the rows up to there.
    pub fn solve(mut self) -> Result<Means, Error> {
        let (start, layout) = (self.start()?.0, self.problem.setup.layout.whole());
        let columns = means::columns(&layout, self.symmetric.is_some());
        let end = self.times.checked_end(start.alpha, 1 + 2 * columns.len(), false)?;
        let (mut rows, end) = self.times.rows(start.alpha, end).zip(end).expect("there is no stop condition");
        let Ready { wiring, mut learners, problem, start } = self.ready(self.runs)?;
        let (dimension, threads) = (self.dimension as f64, self.problem.setup.threads.clamp(1, self.runs));
        let work = (end - start.alpha) * dimension * (wiring.work() * self.runs) as f64;
        if work > limits::SIMULATED_WORK {
            let limit = limits::SIMULATED_WORK;
            return Err(Error::Setting(format!(
                "this would take {work:.0e} operations, and the limit is {limit:.0e}; lower N, the end or the runs"
            )));
        }
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
        let pool = pool.map_err(|cause| Error::Setting(format!("cannot start {threads} threads: {cause}")))?;
        let stretch = (STRETCH * threads / (wiring.work() * self.runs)).max(1);
        let time = |step: usize| start.alpha + step as f64 / dimension;

        let names = columns.iter().map(|column| column.0.clone());
        let errors = names.clone().filter(|_| self.runs > 1).map(|name| name + "_se");
        let names = ["alpha".to_owned()].into_iter().chain(names).chain(errors).collect_vec();
        if let Some(name) = names.iter().duplicates().next() {
            return Err(Error::Setting(format!(
                "`{name}` is also what a simulation calls a standard error; choose another name"
            )));
        }
        let shown = self.symmetric.as_ref().unwrap_or(&self.problem).setup.layout.whole();
        let mut means = Means { columns: names, rows: Vec::new(), layout: shown, failure: None };
        let mut evaluator = problem.evaluator()?;
        let mut done = 0;
        let mut advance = || {
            while let Some(alpha) = rows.next() {
                let wanted = ((alpha - start.alpha) * dimension).round() as usize;
                while done < wanted {
                    let steps = done..wanted.min(done + stretch);
                    let run = |learner: &mut Learner| {
                        steps.clone().find_map(|step| Some((step, learner.step(time(step)).err()?)))
                    };
                    let faults: Vec<_> = pool.install(|| learners.par_iter_mut().filter_map(run).collect());
                    if let Some((step, fault)) = faults.into_iter().min_by_key(|fault| fault.0) {
                        return Err((time(step), fault.to_string()));
                    }
                    done = steps.end;
                    let fraction = Some((time(done) - start.alpha) / (end - start.alpha));
                    let progress = Progress { alpha: time(done), fraction, steps: done, best: None };
                    if self.watcher.as_mut().is_some_and(|watcher| watcher(progress).is_break()) {
                        return Err((time(done), "it was interrupted".to_owned()));
                    }
                }
                means.rows.push(
                    row(alpha, &mut learners, &mut evaluator, &columns).map_err(|fault| (alpha, fault.to_string()))?,
                );
                rows.advance();
            }
            Ok(())
        };
        let Err((alpha, reason)) = advance() else { return Ok(means) };
        means.failure = Some(format!("the simulation failed at alpha = {}: {reason}", short(alpha)));
        Err(Error::Simulation(means.into()))
    }
}

fn row(
    alpha: f64,
    learners: &mut [Learner],
    evaluator: &mut Evaluator,
    columns: &[(String, Vec<usize>)],
) -> Result<Vec<f64>, Error> {
    let mut moments = Moments::new(columns.len());
    for learner in learners {
        let state = learner.state();
        evaluator.impossible_noise(alpha, state).map_or(Ok(()), |reason| Err(Error::Setting(reason)))?;
        let values = evaluator.point(alpha, state)?.row().split_off(1);
        // A pattern that needs more sites than there are has no component.
        let mean = |places: &[usize]| places.iter().map(|&at| values[at]).sum::<f64>() / places.len().max(1) as f64;
        moments.add(columns.iter().map(|column| mean(&column.1)));
    }
    let values = moments.means().chain(moments.standard_errors()).collect_vec();
    match values.iter().zip(columns.iter().cycle()).find(|(value, _)| !value.is_finite()) {
        Some((&value, (name, _))) => {
            Err(Error::NotFinite { name: format!("the mean or the error of `{name}`"), value })
        }
        None => Ok([vec![alpha], values].concat()),
    }
}
