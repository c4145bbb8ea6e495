//! A model's functions of the time and the state.

use std::{marker::PhantomData, sync::Arc};

use macrodyn_program::{Distribution, Layout, Tensor};
use nalgebra::DMatrix;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;

use crate::{
    Error, Point, Problem, Schedule, Statistics, System, machine::Machine, overlaps, problem::Setting, system::Part,
};

/// Evaluates a model's equations. After the first call of each kind, nothing is allocated.
///
/// A state is a slice of the stored components, in the order of [`Self::components`]. The
/// methods panic if a slice has another length.
pub struct Evaluator<P = Point> {
    system: System,
    layout: Arc<Layout>,
    machine: Machine,
    /// Each with the slot that it fills.
    schedules: Vec<(usize, Schedule)>,
    state_len: usize,
    time_slot: usize,
    start: (f64, Vec<f64>),
    warnings: Vec<String>,
    pub(crate) statistics: Statistics,
    view: PhantomData<fn() -> P>,
}

/// FNV-1a, which unlike the standard library's hash is the same in every release.
fn stable_hash(bytes: impl IntoIterator<Item = u8>) -> u64 {
    bytes.into_iter().fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3))
}

/// A number that depends on these arguments alone, so that two models start alike.
fn draw(distribution: Distribution, seed: u64, tensor: &str, ordinal: usize, component: &[usize]) -> f64 {
    let component = stable_hash(component.iter().flat_map(|&index| (index as u64).to_le_bytes()));
    let key = [seed, stable_hash(tensor.bytes()), ordinal as u64, component].map(u64::to_le_bytes);
    let mut generator = ChaCha8Rng::from_seed(key.as_flattened().try_into().expect("four words are 32 bytes"));
    match distribution {
        Distribution::Uniform => generator.random(),
        Distribution::Normal => generator.sample(StandardNormal),
    }
}

/// The error for the first of `values` that is not finite, which are the components of `tensors`.
pub(crate) fn require_finite(what: &str, tensors: &[Tensor], values: &[f64]) -> Result<(), Error> {
    let Some(position) = values.iter().position(|value| !value.is_finite()) else { return Ok(()) };
    let name = tensors.iter().flat_map(Tensor::column_names).nth(position).unwrap_or_default();
    Err(Error::NotFinite { name: format!("{what} `{name}`"), value: values[position] })
}

impl<P: From<Point>> Evaluator<P> {
    pub(crate) fn new<Q>(problem: &Problem<Q>) -> Result<Self, Error> {
        problem.mistake.clone().map_or(Ok(()), Err)?;
        let layout = problem.layout.clone();
        let mut machine = Machine::new(&problem.system, problem.level, problem.threads);
        let mut schedules = Vec::new();
        for (parameter, setting) in problem.settings.iter().enumerate() {
            let slot = layout.parameter_slot(parameter);
            match *setting {
                Setting::Unset => continue,
                Setting::Value(value) if value.is_finite() => machine.workspace[slot] = value,
                Setting::Value(value) => {
                    return Err(Error::Setting(format!(
                        "the parameter `{}` is {value}",
                        layout.parameters[parameter].name
                    )));
                }
                Setting::Scheduled(ref schedule) => schedules.push((slot, schedule.clone())),
            }
            machine.workspace[layout.is_set_slot(parameter)] = 1.0;
        }
        machine.workspace[layout.sites_slot()] = layout.sizes.first().map_or(1.0, |sites| sites.value as f64);
        let mut evaluator = Self {
            system: problem.system.clone(),
            state_len: layout.state_len(),
            time_slot: layout.time_slot(),
            layout,
            machine,
            schedules,
            start: (problem.start.alpha, Vec::new()),
            warnings: Vec::new(),
            statistics: Statistics::default(),
            view: PhantomData,
        };
        evaluator.initialise(problem)?;
        Ok(evaluator)
    }

    fn initialise<Q>(&mut self, problem: &Problem<Q>) -> Result<(), Error> {
        let (layout, start) = (&problem.layout, &problem.start);
        start.check_names(layout)?;
        if !start.alpha.is_finite() {
            return Err(Error::Start(format!("the starting time is {}", start.alpha)));
        }
        self.set_time(start.alpha);
        let tensors: Vec<_> = layout.tensors().collect();
        for (number, init) in problem.system.program().inits.iter().enumerate() {
            let tensor = tensors[init.tensor];
            if let Some(given) = start.get(&tensor.name) {
                self.machine.workspace[tensor.slots()].copy_from_slice(&given.stored(tensor)?);
                continue;
            }
            for (ordinal, own) in init.draws.iter().enumerate() {
                for (slot, component) in self.machine.workspace[own.target..].iter_mut().zip(tensor.stored_components())
                {
                    *slot = draw(own.distribution, problem.seed, &tensor.name, ordinal, &component);
                }
            }
            let outcome = self.machine.run(&self.system, Part::Init(number));
            let outcome = outcome.and_then(|()| {
                require_finite(
                    "the starting value of",
                    std::slice::from_ref(tensor),
                    self.machine.result(&init.routine),
                )
            });
            outcome.map_err(|error| Error::Start(error.to_string()))?;
            self.machine
                .workspace
                .copy_within(init.routine.result..init.routine.result + init.routine.len, tensor.offset);
        }
        self.warnings.extend(overlaps::check(layout, &self.machine.workspace)?);
        self.start.1 = self.machine.workspace[..self.state_len].to_vec();
        self.machine.run(&self.system, Part::Prepare)
    }

    /// The starting time and state.
    pub fn start(&self) -> (f64, &[f64]) {
        (self.start.0, &self.start.1)
    }

    /// What is doubtful about the start, but not wrong enough to refuse.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The name of each number of a state, such as `Q_1_2`.
    pub fn components(&self) -> Vec<String> {
        self.layout.states.iter().flat_map(Tensor::column_names).collect()
    }

    #[doc(hidden)]
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// The start of the workspace, with the inputs of the last call.
    #[doc(hidden)]
    pub fn inputs(&self) -> &[f64] {
        &self.machine.workspace[..=self.layout.sites_slot()]
    }

    pub(crate) fn system(&self) -> &System {
        &self.system
    }

    fn set_time(&mut self, alpha: f64) {
        self.machine.workspace[self.time_slot] = alpha;
        for (slot, schedule) in &self.schedules {
            self.machine.workspace[*slot] = schedule.at(alpha);
        }
    }

    fn run(&mut self, part: Part, alpha: f64, state: &[f64]) -> Result<(), Error> {
        self.set_time(alpha);
        self.machine.workspace[..self.state_len].copy_from_slice(state);
        self.machine.run(&self.system, part)
    }

    /// The derivative of the state by α. It may be NaN at a state that no vectors could have.
    pub fn rhs(&mut self, alpha: f64, state: &[f64]) -> Result<&[f64], Error> {
        self.statistics.evaluations += 1;
        self.run(Part::Rhs, alpha, state)?;
        Ok(self.machine.result(&self.system.program().rhs))
    }

    /// The derivative of the state, or an error that names a component that is not finite.
    pub fn finite_rhs(&mut self, alpha: f64, state: &[f64]) -> Result<&[f64], Error> {
        self.rhs(alpha, state)?;
        let rhs = self.machine.result(&self.system.program().rhs);
        require_finite("the derivative of", &self.layout.states, rhs).map(|()| rhs)
    }

    /// The components of the outputs, or an error that names one that is not finite.
    pub fn outputs(&mut self, alpha: f64, state: &[f64]) -> Result<&[f64], Error> {
        self.run(Part::Outputs, alpha, state)?;
        let outputs = self.machine.result(&self.system.program().outputs);
        require_finite("the output", &self.layout.outputs, outputs).map(|()| outputs)
    }

    /// A state and its outputs, with their values by name.
    pub fn point(&mut self, alpha: f64, state: &[f64]) -> Result<P, Error> {
        self.outputs(alpha, state)?;
        Ok(self.last_point(alpha, state).into())
    }

    /// A state with the outputs that were computed last.
    pub(crate) fn last_point(&self, alpha: f64, state: &[f64]) -> Point {
        let stored = [state, &self.machine.workspace[self.state_len..self.time_slot]].concat();
        Point {
            layout: self.layout.clone(),
            alpha,
            stored,
            outputs: self.machine.result(&self.system.program().outputs).to_vec(),
        }
    }

    /// The exact product of the Jacobian with a direction.
    pub fn jacobian_product(&mut self, alpha: f64, state: &[f64], direction: &[f64]) -> Result<&[f64], Error> {
        self.linearise(alpha, state)?;
        self.tangent(|slots| slots.copy_from_slice(direction))
    }

    /// The exact Jacobian: row r, column c is the derivative of component r of the right-hand side by component c.
    pub fn jacobian(&mut self, alpha: f64, state: &[f64]) -> Result<DMatrix<f64>, Error> {
        let mut jacobian = DMatrix::zeros(self.state_len, self.state_len);
        self.jacobian_columns(alpha, state, jacobian.as_mut_slice())?;
        Ok(jacobian)
    }

    pub(crate) fn jacobian_columns(&mut self, alpha: f64, state: &[f64], columns: &mut [f64]) -> Result<(), Error> {
        self.linearise(alpha, state)?;
        for (position, column) in columns.chunks_exact_mut(self.state_len).enumerate() {
            column.copy_from_slice(self.tangent(|slots| {
                slots.fill(0.0);
                slots[position] = 1.0;
            })?);
        }
        Ok(())
    }

    pub(crate) fn linearise(&mut self, alpha: f64, state: &[f64]) -> Result<(), Error> {
        self.run(Part::Linearise, alpha, state)
    }

    /// J·v at the state of the last [`Self::linearise`], for the v that `fill` writes.
    pub(crate) fn tangent(&mut self, fill: impl FnOnce(&mut [f64])) -> Result<&[f64], Error> {
        self.statistics.jacobian_products += 1;
        let program = self.system.program();
        fill(&mut self.machine.workspace[program.direction..][..self.state_len]);
        self.machine.run(&self.system, Part::Tangent)?;
        Ok(self.machine.result(&program.tangent))
    }

    /// Whether the stop condition that was compiled in holds.
    pub(crate) fn stop_holds(&mut self, alpha: f64, state: &[f64]) -> Result<bool, Error> {
        self.run(Part::Stop, alpha, state)?;
        match *self.machine.result(&self.system.program().stop) {
            [value] if value.is_nan() => {
                Err(Error::NotFinite { name: "a side of the stop condition".to_owned(), value })
            }
            ref truth => Ok(truth == [1.0]),
        }
    }

    /// The functions of the time whose signs change at the model's jumps and kinks.
    pub(crate) fn switches(&mut self, alpha: f64) -> Result<&[f64], Error> {
        self.set_time(alpha);
        self.machine.run(&self.system, Part::Switches)?;
        Ok(self.machine.result(&self.system.program().switches))
    }

    /// The first jump or kink of a schedule at `alpha` or later.
    pub(crate) fn next_scheduled_break(&self, alpha: f64) -> Option<f64> {
        self.schedules.iter().filter_map(|(_, schedule)| schedule.next_break(alpha)).reduce(f64::min)
    }
}
