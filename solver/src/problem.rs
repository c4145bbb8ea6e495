//! A compiled model with its parameters and its start.

use std::{marker::PhantomData, sync::Arc};

use itertools::Itertools;
use macrodyn_program::Layout;

use crate::{Error, Evaluator, Ode, Optimisation, Point, Run, Schedule, Search, Start, System, VectorLevel};

/// What a parameter is during a run.
#[derive(Clone, Debug)]
pub enum Setting {
    /// It follows its expression in the model.
    Unset,
    Value(f64),
    Scheduled(Schedule),
}

/// A model with its parameters and its start: all that defines a solution.
///
/// A mistake in building one is reported when it is used.
#[derive(Clone, Debug)]
pub struct Problem<P = Point> {
    pub(crate) system: System,
    pub(crate) layout: Arc<Layout>,
    pub(crate) settings: Vec<Setting>,
    pub(crate) start: Start,
    pub(crate) seed: u64,
    pub(crate) threads: usize,
    pub(crate) level: VectorLevel,
    pub(crate) mistake: Option<Error>,
    view: PhantomData<fn() -> P>,
}

/// A problem with these parameters, `None` following its expression, and this number of sites.
pub fn problem<P>(system: &System, parameters: &[Option<f64>], sites: Option<usize>) -> Problem<P> {
    let mut layout = system.layout().clone();
    if let Some(sites) = sites {
        layout.sizes.iter_mut().for_each(|size| size.value = sites);
        let tensors = layout.states.iter_mut().chain(&mut layout.constants).chain(&mut layout.outputs);
        tensors.for_each(|tensor| tensor.shape.fill(sites));
    }
    Problem {
        system: system.clone(),
        layout: Arc::new(layout),
        settings: parameters.iter().map(|value| value.map_or(Setting::Unset, Setting::Value)).collect(),
        start: Start::default(),
        seed: 0,
        threads: 1,
        level: VectorLevel::best(),
        mistake: (sites == Some(0)).then(|| Error::Setting("the number of sites must be at least 1".to_owned())),
        view: PhantomData,
    }
}

impl<P: From<Point>> Problem<P> {
    fn with_setting(mut self, name: &str, setting: Setting) -> Self {
        match self.parameter(name) {
            Ok(parameter) => self.settings[parameter] = setting,
            Err(mistake) => self.mistake = Some(mistake),
        }
        self
    }

    /// The number of a parameter.
    pub(crate) fn parameter(&self, name: &str) -> Result<usize, Error> {
        let mut names = self.layout.parameters.iter().map(|parameter| &parameter.name);
        let position = names.clone().position(|known| known == name);
        position
            .ok_or_else(|| Error::Setting(format!("the model has no parameter `{name}`; it has {}", names.join(", "))))
    }

    /// Gives a parameter a value.
    #[must_use]
    pub fn set(self, parameter: &str, value: f64) -> Self {
        self.with_setting(parameter, Setting::Value(value))
    }

    /// Makes a parameter a function of the time.
    #[must_use]
    pub fn schedule(self, parameter: &str, schedule: Schedule) -> Self {
        self.with_setting(parameter, Setting::Scheduled(schedule))
    }

    /// Starts from given values: a [`Start`], or a reference to the point where another run ended.
    #[must_use]
    pub fn start(self, start: impl Into<Start>) -> Self {
        Self { start: start.into(), ..self }
    }

    /// Chooses the draws of the model's `init`s. The default is 0.
    #[must_use]
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Lets large models use up to this many threads, which changes no number. The default is 1.
    #[must_use]
    pub fn threads(self, threads: usize) -> Self {
        Self { threads: threads.min(crate::cores().max(2)), ..self }
    }

    /// Uses other vector instructions than the widest.
    #[doc(hidden)]
    #[must_use]
    pub fn vector_level(self, level: VectorLevel) -> Self {
        Self { level, ..self }
    }

    /// The same problem with plain [`Point`]s, so that those of different models can share a list.
    pub fn untyped(self) -> Problem {
        let Self { system, layout, settings, start, seed, threads, level, mistake, .. } = self;
        Problem { system, layout, settings, start, seed, threads, level, mistake, view: PhantomData }
    }

    /// Evaluates the equations at any state.
    pub fn evaluator(&self) -> Result<Evaluator<P>, Error> {
        Evaluator::new(self)
    }

    /// The equations as diffsol takes them, for its `OdeBuilder::build_from_eqn`.
    pub fn ode(&self) -> Result<Ode, Error> {
        Ok(Ode::new(Evaluator::new(self)?))
    }

    /// An integration, to be given an end and solved.
    pub fn run<'a>(self) -> Run<'a, P> {
        Run::new(self)
    }

    /// A search for the fixed point near the start.
    pub fn fixed_point<'a>(self) -> Search<'a, P> {
        Search::new(self)
    }

    /// A search for the best values of the controls that the model was compiled with.
    pub fn optimise<'a>(self) -> Optimisation<'a> {
        Optimisation::new(self.untyped())
    }
}
