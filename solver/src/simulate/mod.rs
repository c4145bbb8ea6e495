//! A rule at finite N: by real vectors, by the exact chain of their overlaps, or by diffusion.
//!
//! All runs advance together, a stretch at a time, so that a simulation that ends early has whole rows.

mod diffusion;
mod ensemble;
mod examples;
mod group;
mod learner;
mod rows;
mod vectors;

use std::ops::ControlFlow;

use itertools::Itertools;

use self::{ensemble::Ensemble, group::Fault, rows::Driver};
use crate::{
    error::Error,
    example::columns::{Moments, columns},
    exec::{
        evaluator::Evaluator,
        setup::Setup,
        system::{RulePrograms, System},
    },
    format::short,
    integrate::rows::{Rows, Times},
    limits,
    problem::Problem,
    progress::{Progress, Watcher},
    results::{curve::deviation_names, means::Means, method::By, point::Point, stopping::StoppingTimes},
    start::Start,
};

/// A simulation that is being set up. [`Self::solve`] does it. Each row is taken after the nearest whole number of examples.
#[must_use]
pub struct Simulation<'a> {
    /// The start and the outputs, in the full form.
    problem: Problem,
    compiler: Box<dyn Compiler + 'a>,
    /// Gives the start in the site-symmetric form, and asks for the columns of that form.
    symmetric: Option<Problem>,
    /// How many of the last states stand for averages that are estimated.
    estimates: usize,
    /// The same without the rule's fast variables, which a diffusion has no equations for.
    limit: Option<Box<Self>>,
    by: By,
    dimension: usize,
    runs: usize,
    times: Times,
    watcher: Option<Watcher<'a>>,
}

/// What a simulation runs.
#[doc(hidden)]
#[derive(Clone)]
pub struct Programs {
    /// The start and the outputs, in the full form.
    pub start: System,
    pub rule: RulePrograms,
    /// A rule that adds to each estimate the value whose mean it is.
    pub estimates: Option<RulePrograms>,
    /// A rule whose step is the jump at an event.
    pub jumps: Option<RulePrograms>,
}

/// Makes what a simulation turns out to need.
#[doc(hidden)]
pub trait Compiler {
    /// With so many `directions`, each is a level of the spectrum.
    fn programs(&self, directions: Option<usize>) -> Result<Programs, Error>;

    fn equations(&self) -> Result<System, Error>;
}

/// A simulation from the start of `symmetric` if given, and else of `problem`.
pub fn simulation<'a>(
    problem: Problem,
    symmetric: Option<Problem>,
    estimates: usize,
    compiler: impl Compiler + 'a,
) -> Simulation<'a> {
    let (dimension, compiler) = (problem.setup.dimension.unwrap_or(limits::DIMENSION), Box::new(compiler));
    Simulation {
        problem,
        compiler,
        symmetric,
        estimates,
        limit: None,
        by: By::Auto,
        dimension,
        runs: limits::RUNS,
        times: Times::default(),
        watcher: None,
    }
}

impl<'a> Simulation<'a> {
    /// The dimension N of the input, by default 1,000.
    #[doc(alias = "N")]
    pub fn dimension(self, dimension: usize) -> Self {
        Self { dimension, ..self }
    }

    /// Chooses what is followed. The default is the overlaps, where that is exact.
    pub fn by(self, by: By) -> Self {
        Self { by, ..self }
    }

    /// The number of runs, by default 8. They see different examples, and start alike but for random vectors.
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

    #[doc(hidden)]
    pub fn with_limit(self, limit: Self) -> Self {
        Self { limit: Some(limit.into()), ..self }
    }

    /// That of the first run.
    fn setup(&self) -> Result<Setup, Error> {
        let mut setup = Setup { dimension: Some(self.dimension), threads: 1, ..self.problem.setup.clone() };
        if let Some(symmetric) = &self.symmetric {
            let random = setup.random_families();
            let is_drawn = |name: &str| {
                setup.layout.tensors().any(|own| {
                    own.name == name
                        && own.overlap.is_some_and(|own| random.contains(&own.0) || random.contains(&own.1))
                })
            };
            setup.start = Start::from(&symmetric.evaluator()?.start_point()).retained(|name| !is_drawn(name));
        }
        Ok(setup)
    }

    /// The values at the start, and what is doubtful about them.
    #[doc(hidden)]
    pub fn start(&self) -> Result<(Point, Vec<String>), Error> {
        let mut evaluator = Evaluator::<Point>::new(&self.setup()?)?;
        let point = match evaluator.first_point() {
            // An output such as an angle has no value at zero, which matters only if a row is asked for there.
            Err(Error::NotFinite { .. }) => evaluator.start_point(),
            point => point?,
        };
        let symmetric = self.symmetric.as_ref().map(Problem::evaluator).transpose()?;
        let warnings = symmetric.iter().chain([&evaluator]).flat_map(Evaluator::warnings);
        Ok((point, warnings.unique().cloned().collect()))
    }

    /// Holds real vectors at the start, and averages N times the step of each stored component over some examples.
    /// That tends to the right-hand side as N grows. Gives each mean with its standard error.
    pub fn drift(&self, examples: usize) -> Result<Vec<(f64, f64)>, Error> {
        if examples < 2 {
            return Err(Error::Setting("a standard error needs at least 2 examples".to_owned()));
        }
        self.require_dimension()?;
        let (programs, wiring) = self.wiring(1)?;
        let (mut learner, _, start) = self.learner(&programs, &wiring, 0)?;
        let (before, states) = (learner.state().to_vec(), &start.layout().states);
        let mut moments =
            Moments::new(states[..states.len() - self.estimates].iter().map(|own| own.stored_len()).sum());
        for _ in 0..examples {
            learner.learn(start.alpha)?;
            let change =
                learner.state().iter().zip(&before).map(|(after, before)| (after - before) * self.dimension as f64);
            moments.add(start.wholes_of(&change.collect_vec()).into_iter());
            learner.undo(&before);
        }
        Ok(moments.means().zip(moments.standard_errors()).collect())
    }

    fn column_names(&self, values: Vec<String>) -> Result<Vec<String>, Error> {
        let spread = if self.runs > 1 { &values[..] } else { &[] };
        let mut names = ["alpha".to_owned()]
            .into_iter()
            .chain(values.clone())
            .chain(spread.iter().map(|name| format!("{name}_se")))
            .collect_vec();
        if let Some(name) = names.iter().duplicates().next() {
            return Err(Error::Setting(format!(
                "`{name}` is also what a simulation calls a standard error; choose another name"
            )));
        }
        names.extend(deviation_names(spread, &names));
        Ok(names)
    }

    /// Simulates. If a run fails on the way, [`Error::Simulation`] holds the rows up to there.
    pub fn solve(mut self) -> Result<Means, Error> {
        if let Some(limit) = self.limit.take().filter(|_| self.by == By::Diffusion) {
            let Self { problem, compiler, symmetric, estimates, .. } =
                limit.seed(self.problem.setup.seed).threads(self.problem.setup.threads);
            self = Self { problem, compiler, symmetric, estimates, ..self };
        }
        let [full, layout] = [&self.problem, self.symmetric.as_ref().unwrap_or(&self.problem)].map(|own| {
            let mut layout = own.setup.layout.whole();
            layout.states.truncate(layout.states.len() - self.estimates);
            layout
        });
        let (start, columns) = (self.problem.setup.start.alpha, columns(&full, &layout));
        let has_stop = self.problem.setup.system.program().has_stop;
        let end = self.times.checked_end(start, 1 + 3 * columns.len(), has_stop)?;
        let names = self.column_names(columns.iter().map(|column| column.0.clone()).collect())?;
        let Ensemble { groups, by, note } = self.ensemble(end.map(|end| end - start))?;
        let threads = self.problem.setup.threads.clamp(1, groups.len());
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
        let pool = pool.map_err(|cause| Error::Setting(format!("cannot start {threads} threads: {cause}")))?;
        let (dimension, watcher) = (self.dimension as f64, self.watcher.take());
        let mut driver = Driver {
            groups,
            pool,
            watcher,
            columns,
            span: (start, end),
            dimension,
            alpha: start,
            stretch: 1.0 / dimension,
        };
        let mut means = Means {
            columns: names,
            rows: Vec::new(),
            layout,
            failure: None,
            by,
            note,
            ends: Vec::new(),
            stopping_times: None,
        };
        let horizon = end.unwrap_or(start + limits::SIMULATED_HORIZONS[usize::from(by == By::Diffusion)]);
        let outcome = self.record(&mut driver, has_stop, horizon, &mut means);
        let times = driver.members().filter_map(|own| own.stopped).collect();
        means.stopping_times = has_stop.then(|| StoppingTimes::new(times, self.runs));
        let unstopped = means.stopping_times.as_ref().map_or(0, StoppingTimes::unstopped);
        let (alpha, reason) = match outcome {
            Ok(()) if end.is_some() || unstopped == 0 => return Ok(means),
            Ok(()) => (
                horizon,
                format!(
                    "{unstopped} of {} runs have not met the stop condition, and with no other end they go no further",
                    self.runs
                ),
            ),
            Err(fault) => fault,
        };
        means.failure = Some(format!("the simulation failed at alpha = {}: {reason}", short(alpha)));
        Err(Error::Simulation(means.into()))
    }

    fn record(&self, driver: &mut Driver, has_stop: bool, horizon: f64, means: &mut Means) -> Result<(), Fault> {
        let (start, end) = driver.span;
        let open =
            || if self.times.points == Some(1) { Rows::listed(Vec::new()) } else { Rows::open(start, self.times.log) };
        let mut rows = self.times.rows(start, end).unwrap_or_else(open);
        driver.on_all(|(runs, observer)| runs.check(start, observer))?;
        while let Some(alpha) = rows.next().filter(|&own| own <= horizon) {
            driver.advance(alpha)?;
            if driver.last_stop().is_some() {
                break;
            }
            means.rows.push(driver.row(alpha)?);
            rows.advance();
        }
        rows.thin(&mut means.rows);
        if let (None, Some(points)) = (end, self.times.points) {
            let stride = means.rows.len().div_ceil(points.saturating_sub(1).max(1)).max(1);
            means.rows = std::mem::take(&mut means.rows).into_iter().step_by(stride).take(points - 1).collect();
        }
        driver.advance(horizon)?;
        let last = driver.last_stop().unwrap_or(horizon);
        if means.rows.last().is_none_or(|row| row[0] < last) {
            let row = driver.row(last)?;
            means.rows.extend((has_stop).then_some(row));
        }
        let end = |(member, run): (&group::Member, u32)| {
            let stopped = has_stop.then_some(f64::from(member.stopped.is_some()));
            [member.stopped.unwrap_or(last), run.into()]
                .into_iter()
                .chain(stopped)
                .chain(driver.values(member))
                .collect()
        };
        means.ends = driver.members().zip(1..).map(end).collect();
        Ok(())
    }
}
