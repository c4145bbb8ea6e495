//! A model's functions of the time and the state.

use std::{marker::PhantomData, sync::Arc};

use macrodyn_program::{Layout, Routine, Tensor};
use nalgebra::DMatrix;

use crate::{
    Error, Point, Problem, Schedule, Statistics, System, VectorLevel, draw::draw, linear::Trouble, machine::Machine,
    overlaps, problem::Setting, short, system::Part,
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
    /// A linear system of the constants alone that could not be solved.
    lasting_trouble: Option<(usize, Trouble)>,
    linearised: Linearised,
    warnings: Vec<String>,
    pub(crate) statistics: Statistics,
    view: PhantomData<fn() -> P>,
}

/// Where the work that Jacobian products share was last done. No other routine overwrites it.
#[derive(Default)]
struct Linearised {
    alpha: f64,
    state: Vec<f64>,
    trouble: Option<(usize, Trouble)>,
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
            lasting_trouble: None,
            linearised: Linearised::default(),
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
            self.machine.run(&self.system, Part::Init(number));
            if let Some(fault) = self.fault("the starting value of", std::slice::from_ref(tensor), &init.routine) {
                return Err(Error::Start(fault.to_string()));
            }
            self.machine
                .workspace
                .copy_within(init.routine.result..init.routine.result + init.routine.len, tensor.offset);
        }
        self.warnings.extend(overlaps::check(layout, &self.machine.workspace)?);
        self.start.1 = self.machine.workspace[..self.state_len].to_vec();
        self.machine.trouble = None;
        self.machine.run(&self.system, Part::Prepare);
        self.lasting_trouble = self.machine.trouble;
        self.negative_variance(start.alpha, &self.start.1.clone()).map_or(Ok(()), |reason| Err(Error::Setting(reason)))
    }

    /// Why a routine's result is not finite, if it is not. Its values are the components of `tensors`.
    fn fault(&self, what: &str, tensors: &[Tensor], routine: &Routine) -> Option<Error> {
        let values = self.machine.result(routine);
        // With no early exit, this is vector code.
        if values.iter().fold(true, |all, value| all & value.is_finite()) {
            return None;
        }
        let position = values.iter().position(|value| !value.is_finite())?;
        let Some((number, trouble)) = self.machine.trouble else {
            let name = tensors.iter().flat_map(Tensor::column_names).nth(position).unwrap_or_default();
            return Some(Error::NotFinite { name: format!("{what} `{name}`"), value: values[position] });
        };
        let detail = match trouble {
            Trouble::NoConvergence => " or nearly so: iteration does not converge",
            Trouble::Singular if self.layout.families.is_empty() => "",
            Trouble::Singular => ", as it is where two vectors coincide",
        };
        Some(Error::Singular(format!(
            "the linear system of `{}` is singular{detail}",
            self.system.program().systems[number].name
        )))
    }

    /// The first watched variance, or parameter, with a value that `is_wrong`.
    fn find_watched(&mut self, is_variance: bool, is_wrong: fn(f64) -> bool) -> Option<(String, f64)> {
        let mut watched =
            self.system.program().watched.iter().enumerate().filter(|(_, own)| own.is_variance == is_variance);
        watched.find_map(|(number, own)| {
            self.machine.run(&self.system, Part::Watched(number));
            self.machine
                .result(&own.routine)
                .iter()
                .find(|&&value| is_wrong(value))
                .map(|&value| (own.name.clone(), value))
        })
    }

    /// Puts a value that is not finite down to a parameter, if one is not finite either.
    fn blame(&mut self, fault: Error) -> Error {
        let mut inputs = self
            .layout
            .parameters
            .iter()
            .enumerate()
            .map(|(at, own)| (own.name.clone(), self.machine.workspace[self.layout.parameter_slot(at)]));
        let scheduled = inputs.find(|(_, value)| !value.is_finite());
        match scheduled.or_else(|| self.find_watched(false, |value| !value.is_finite())) {
            Some((name, value)) if matches!(fault, Error::NotFinite { .. }) => {
                Error::NotFinite { name: format!("{fault}, and the parameter `{name}`"), value }
            }
            _ => fault,
        }
    }

    pub(crate) fn negative_variance(&mut self, alpha: f64, state: &[f64]) -> Option<String> {
        self.set_inputs(alpha, state);
        // A variance that follows the state may dip below zero by the integrator's tolerance.
        let (noise, value) = self.find_watched(true, |value| value < -1e-9)?;
        Some(format!("the variance of `{noise}` is {}, and must not be negative", short(value)))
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

    fn set_inputs(&mut self, alpha: f64, state: &[f64]) {
        self.set_time(alpha);
        self.machine.workspace[..self.state_len].copy_from_slice(state);
        self.machine.trouble = self.lasting_trouble;
    }

    fn run(&mut self, part: Part, alpha: f64, state: &[f64]) {
        self.set_inputs(alpha, state);
        self.machine.run(&self.system, part);
    }

    /// The derivative of the state by α, or an error that names a component that is not finite.
    pub fn rhs(&mut self, alpha: f64, state: &[f64]) -> Result<&[f64], Error> {
        self.statistics.evaluations += 1;
        self.run(Part::Rhs, alpha, state);
        if let Some(fault) = self.fault("the derivative of", &self.layout.states, &self.system.program().rhs) {
            return Err(self.blame(fault));
        }
        Ok(self.machine.result(&self.system.program().rhs))
    }

    /// The components of the outputs, or an error that names one that is not finite.
    pub fn outputs(&mut self, alpha: f64, state: &[f64]) -> Result<&[f64], Error> {
        self.run(Part::Outputs, alpha, state);
        if let Some(fault) = self.fault("the output", &self.layout.outputs, &self.system.program().outputs) {
            return Err(self.blame(fault));
        }
        Ok(self.machine.result(&self.system.program().outputs))
    }

    /// A state and its outputs, with their values by name.
    pub fn point(&mut self, alpha: f64, state: &[f64]) -> Result<P, Error> {
        self.outputs(alpha, state)?;
        Ok(self.last_point(alpha, state).into())
    }

    /// The starting state and its outputs.
    pub fn first_point(&mut self) -> Result<P, Error> {
        self.point(self.start.0, &self.start.1.clone())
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

    /// The exact product of the Jacobian with a direction, or an error that names a component that is not finite.
    /// Products in a row at one state share part of their work.
    pub fn jacobian_product(&mut self, alpha: f64, state: &[f64], direction: &[f64]) -> Result<&[f64], Error> {
        self.linearise(alpha, state);
        self.tangent(direction);
        let tangent = &self.system.program().tangent;
        self.fault("the slope of the derivative of", &self.layout.states, tangent)
            .map_or(Ok(self.machine.result(tangent)), Err)
    }

    /// The exact Jacobian: row r, column c is the derivative of component r of the right-hand side by component c.
    pub fn jacobian(&mut self, alpha: f64, state: &[f64]) -> Result<DMatrix<f64>, Error> {
        let (mut jacobian, mut unit) = (DMatrix::zeros(self.state_len, self.state_len), vec![0.0; self.state_len]);
        self.linearise(alpha, state);
        for (position, mut column) in jacobian.column_iter_mut().enumerate() {
            unit[position] = 1.0;
            column.copy_from_slice(self.tangent(&unit));
            unit[position] = 0.0;
            self.fault("the slope of the derivative of", &self.layout.states, &self.system.program().tangent)
                .map_or(Ok(()), Err)?;
        }
        Ok(jacobian)
    }

    pub(crate) fn linearise(&mut self, alpha: f64, state: &[f64]) {
        self.set_inputs(alpha, state);
        let last = &mut self.linearised;
        if (last.alpha, &last.state[..]) != (alpha, state) {
            self.machine.run(&self.system, Part::Linearise);
            (last.alpha, last.trouble) = (alpha, self.machine.trouble);
            state.clone_into(&mut last.state);
        }
        self.machine.trouble = last.trouble;
    }

    /// Returns to the time and the state of the last [`Self::linearise`], and gives them.
    pub(crate) fn linearise_again(&mut self) -> (f64, Vec<f64>) {
        let (alpha, state) = (self.linearised.alpha, self.linearised.state.clone());
        self.linearise(alpha, &state);
        (alpha, state)
    }

    pub(crate) fn vector_level(&self) -> VectorLevel {
        self.machine.level
    }

    /// J·v at the state of the last [`Self::linearise`].
    fn tangent(&mut self, direction: &[f64]) -> &[f64] {
        self.statistics.jacobian_products += 1;
        let program = self.system.program();
        self.machine.workspace[program.direction..][..self.state_len].copy_from_slice(direction);
        self.machine.run(&self.system, Part::Tangent);
        self.machine.result(&program.tangent)
    }

    /// J·v for the integrator, which needs only an estimate. Where there is no slope, as at √0,
    /// a difference quotient stands in, and where there is none of that either, zero.
    pub(crate) fn usable_tangent(&mut self, alpha: f64, state: &[f64], direction: &[f64], product: &mut [f64]) {
        product.copy_from_slice(self.tangent(direction));
        if product.iter().all(|slope| slope.is_finite()) {
            return;
        }
        let length = f64::EPSILON.sqrt() * state.iter().fold(1e-3, |size: f64, value| size.max(value.abs()));
        let moved = [length, -length].into_iter().find_map(|step| {
            let moved: Vec<_> = state.iter().zip(direction).map(|(value, slope)| value + step * slope).collect();
            self.rhs(alpha, &moved).ok().map(|rhs| (step, rhs.to_vec()))
        });
        // Last, so that the workspace holds the state again.
        let centre = self.rhs(alpha, state).ok();
        for (component, slope) in product.iter_mut().enumerate().filter(|(_, slope)| !slope.is_finite()) {
            *slope = moved
                .as_ref()
                .zip(centre)
                .map_or(0.0, |((step, moved), centre)| (moved[component] - centre[component]) / step);
        }
    }

    /// Nothing if no stop condition was compiled in; else its truth value, and the switches of its branches.
    pub(crate) fn stop_values(&mut self, alpha: f64, state: &[f64]) -> Result<&[f64], Error> {
        self.run(Part::Stop, alpha, state);
        match self.machine.result(&self.system.program().stop) {
            &[value, ..] if value.is_nan() => {
                Err(Error::NotFinite { name: "a side of the stop condition".to_owned(), value })
            }
            values => Ok(values),
        }
    }

    /// The functions of the time whose signs change at the model's jumps and kinks.
    pub(crate) fn switches(&mut self, alpha: f64) -> &[f64] {
        self.set_time(alpha);
        self.machine.run(&self.system, Part::Switches);
        self.machine.result(&self.system.program().switches)
    }

    /// The name of the linear system that was last nearest to singular, and how near: from 1 down to 0.
    pub(crate) fn least_margin(&self) -> Option<(&str, f64)> {
        self.machine
            .least_margin()
            .map(|(number, margin)| (self.system.program().systems[number].name.as_str(), margin))
    }

    /// Whether the right-hand side depends on α.
    pub(crate) fn is_timed(&self) -> bool {
        self.system.program().is_timed || !self.schedules.is_empty()
    }

    /// The first jump or kink of a schedule at `alpha` or later.
    pub(crate) fn next_scheduled_break(&self, alpha: f64) -> Option<f64> {
        self.schedules.iter().filter_map(|(_, schedule)| schedule.next_break(alpha)).reduce(f64::min)
    }
}
