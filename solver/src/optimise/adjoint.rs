//! The gradient of a trial's value, from the adjoint equations.
//!
//! λ(α) is the gradient of the value by the state at α. It obeys λ' = −Jᵀλ backwards from the end, and
//! the derivative by a control at a knot is the integral of λ·∂f/∂p under that knot's hat. A time that
//! moves with the controls, as the stop does, or a jump in the time or in the state, adds a term of its own.

use std::cell::RefCell;

use diffsol::{NalgebraLU, NalgebraMat, NalgebraVec, OdeBuilder, OdeEquations, OdeSolverMethod, OdeSolverStopReason};
use itertools::Itertools;
use macrodyn_program::{Of, eliminate};

use super::trial::{Runner, Trial};
use crate::{
    integrate::{
        field::Field,
        methods::{cost::dense_restart_cost, stiffness::StiffnessDetector},
        trajectory::Restart,
    },
    numerics::{
        arnoldi::Arnoldi,
        slices::{add_multiple, dot, generic, is_finite, largest},
    },
    start::Start,
};

type Matrix = NalgebraMat<f64>;

/// The gradient only steers, so it may be this much less exact than a run.
const LOOSER: f64 = 10.0;
/// The dimension of the Krylov space in which the spectral radius is estimated.
const KRYLOV_DIMENSION: usize = 4;

struct Backward<'t> {
    trial: &'t Trial,
    field: Field,
    /// The slot of each control.
    slots: Vec<usize>,
    /// λ, and then the derivatives by the constants if a control moves them.
    adjoint: Vec<f64>,
    /// By each control's value at each knot.
    gradient: Vec<f64>,
    state: Vec<f64>,
    /// The result of the last transposed routine.
    partials: Vec<f64>,
}

/// The derivative of a trial's value by each coordinate of its plan. Those far below `unit` are not resolved.
pub fn gradient(runner: &mut Runner, trial: &Trial, unit: f64) -> Result<Vec<f64>, String> {
    of_sum(runner, trial, 1.0, &[], unit)
}

/// The same for a weighted sum of its value and of its constraints' excesses.
pub fn of_sum(
    runner: &mut Runner,
    trial: &Trial,
    of_value: f64,
    of_excesses: &[f64],
    unit: f64,
) -> Result<Vec<f64>, String> {
    let evaluator =
        trial.plan.applied(&runner.problem).and_then(|own| own.evaluator()).map_err(|error| error.to_string())?;
    let system = evaluator.system().clone();
    let (layout, adjoint) = (system.layout(), &system.program().adjoint);
    let mut backward = Backward {
        trial,
        slots: adjoint.controls.iter().map(|&control| layout.parameter_slot(control)).collect(),
        adjoint: vec![0.0; if adjoint.moves_start() { layout.time_slot() } else { layout.state_len() }],
        gradient: vec![0.0; trial.plan.coordinates.len()],
        state: trial.end.state().to_vec(),
        partials: vec![0.0; evaluator.inputs().len()],
        field: Field::new(evaluator),
    };
    let (mut end, restarts) = (trial.end.alpha, &trial.trajectory.restarts);
    backward.enter(&restarts[restarts.len() - 1]);
    let of_sides = trial
        .sides
        .iter()
        .zip(of_excesses)
        .flat_map(|(own, weight)| [1.0, -1.0].map(|side| side * own.sign() * weight));
    let mut weights = adjoint.has_objective().then_some(of_value).into_iter().chain(of_sides).collect_vec();
    weights.resize(adjoint.objective.len, 0.0);
    backward.transpose(Of::Objective, end, &weights);
    backward.add(end, 1.0);
    if runner.horizon.is_none() {
        backward.stop(end, if adjoint.has_objective() { 0.0 } else { of_value })?;
    }
    for (number, restart) in restarts.iter().enumerate().rev() {
        if restart.after < end {
            backward.interval(runner, restart.after, end, unit)?;
        }
        let earlier = number.checked_sub(1).map(|own| &restarts[own]);
        if !restart.jumps.is_empty() {
            backward.events(earlier, restart)?;
        } else if let Some(earlier) = earlier {
            backward.jump(earlier, restart)?;
        }
        end = restart.before;
    }
    if adjoint.moves_start() {
        backward.start(&runner.problem.setup.start);
    }
    let scalings = trial.plan.scales().zip(&trial.plan.coordinates).map(|(scale, &at)| scale.derivative(at));
    let gradient = backward.gradient.iter().zip(scalings).map(|(by_value, scaling)| by_value * scaling).collect_vec();
    if is_finite(&gradient) { Ok(gradient) } else { Err("it is not finite".to_owned()) }
}

impl Backward<'_> {
    fn transpose(&mut self, of: Of, alpha: f64, weights: &[f64]) {
        self.field.evaluator.gradient(of, alpha, &self.state, weights, &mut self.partials);
    }

    fn rhs(&mut self, alpha: f64) -> Result<Vec<f64>, String> {
        let mut rhs = Vec::new();
        self.field
            .rhs((alpha, &self.state), &mut rhs)
            .map(|()| rhs)
            .ok_or_else(|| "the equations are not finite".to_owned())
    }

    /// Takes up the branches of the interval that follows a restart.
    fn enter(&mut self, restart: &Restart) {
        self.field.branches = restart.branches.clone();
        self.field.lock(&[]);
    }

    /// Takes in the last gradient, times a factor.
    fn add(&mut self, alpha: f64, factor: f64) {
        add_multiple(&mut self.adjoint, factor, &self.partials);
        let ([before, after], place) = self.trial.plan.piece(alpha);
        for (own, &slot) in self.gradient.chunks_mut(self.trial.plan.times.len()).zip(&self.slots) {
            own[before] += factor * self.partials[slot] * (1.0 - place);
            own[after] += factor * self.partials[slot] * place;
        }
    }

    /// Finds the gradient of one of `count` switches, and gives its derivative along the run.
    fn switch_rate(&mut self, of: Of, alpha: f64, switch: usize, count: usize, rhs: &[f64]) -> f64 {
        self.transpose(of, alpha, &(0..count).map(|at| f64::from(at == switch)).collect_vec());
        self.rate(alpha, rhs)
    }

    /// The derivative along the run of what the last gradient is of.
    fn rate(&self, alpha: f64, rhs: &[f64]) -> f64 {
        let rates =
            self.slots.iter().enumerate().map(|(own, &slot)| self.partials[slot] * self.trial.plan.rate(own, alpha));
        dot(&self.partials, rhs) + self.partials[self.field.evaluator.layout().time_slot()] + rates.sum::<f64>()
    }

    /// The run ends where some switch s is zero, so a change of s moves the end by −δs / s'. With the end moves what the
    /// last gradient is of, and the time itself, which has this weight.
    fn stop(&mut self, end: f64, of_time: f64) -> Result<(), String> {
        let values = self.field.evaluator.stop_values(end, &self.state).map_err(|error| error.to_string())?.to_vec();
        let rhs = self.rhs(end)?;
        let gain = of_time + self.rate(end, &rhs);
        let delay =
            |switch: usize| (values[switch] / self.switch_rate(Of::Stop, end, switch, values.len(), &rhs)).abs();
        let nearest = (1..values.len()).map(delay).enumerate().filter(|own| own.1.is_finite());
        let (nearest, _) = nearest.min_by(|left, right| left.1.total_cmp(&right.1)).ok_or("the stop is at a jump")?;
        let rate = self.switch_rate(Of::Stop, end, nearest + 1, values.len(), &rhs);
        self.add(end, -gain / rate);
        Ok(())
    }

    /// A jump that comes later by δα changes the state by δα times the difference of its two sides.
    fn jump(&mut self, earlier: &Restart, restart: &Restart) -> Result<(), String> {
        let (before, signs) = (restart.before, self.field.evaluator.switches(restart.before).to_vec());
        let mut pairs = signs.iter().zip(self.field.evaluator.switches(restart.after));
        let in_time = pairs.position(|(old, new)| old.partial_cmp(&0.0) != new.partial_cmp(&0.0));
        let (of, switch, count) = match (restart.crossed, in_time) {
            _ if self.trial.trajectory.steps.is_empty() => return Ok(()),
            (Some(lock), _) => (Of::Branches, lock, self.field.evaluator.system().program().branches.len),
            (None, Some(switch)) => (Of::Switches, switch, signs.len()),
            (None, None) => {
                self.enter(earlier);
                return Ok(());
            }
        };
        self.trial.trajectory.at(before, &mut self.state);
        let later = self.rhs(restart.after)?;
        self.enter(earlier);
        let rhs = self.rhs(before)?;
        let gain = dot(&rhs, &self.adjoint) - dot(&later, &self.adjoint);
        let factor = -gain / self.switch_rate(of, before, switch, count, &rhs);
        if factor.is_normal() {
            self.add(before, factor);
        }
        Ok(())
    }

    /// The model's own events take λ to Gᵀλ, for the Jacobian G of each jump. If they come later by δα, the state has had
    /// that much more of the right-hand side before them, and less of the one after.
    fn events(&mut self, earlier: Option<&Restart>, restart: &Restart) -> Result<(), String> {
        let (alpha, len) = (restart.after, self.state.len());
        let mut own = self.field.evaluator.jumps.take().expect("the model has events");
        self.state = own.after(alpha, &restart.jumps[restart.jumps.len() - 1])?;
        let mut gain = -dot(&self.rhs(alpha)?, &self.adjoint);
        for input in restart.jumps.iter().rev() {
            gain += dot(&own.time_derivative(alpha, input)?, &self.adjoint);
            self.partials = own.gradient(alpha, input, &self.adjoint[..len]);
            self.adjoint[..len].fill(0.0);
            self.add(alpha, 1.0);
        }
        let truths = usize::from(self.field.evaluator.system().program().has_stop) + own.truths();
        self.field.evaluator.jumps = Some(own);
        let Some(earlier) = earlier else { return Ok(()) };
        self.enter(earlier);
        self.state.copy_from_slice(&restart.jumps[0][..len]);
        let (before, rhs) = (restart.before, self.rhs(restart.before)?);
        gain += dot(&rhs, &self.adjoint);
        let values = self.field.evaluator.stop_values(before, &self.state).map_err(|error| error.to_string())?.to_vec();
        for switch in truths..values.len() {
            let rate = self.switch_rate(Of::Stop, before, switch, values.len(), &rhs);
            if values[switch].abs() < Restart::reach(before) * rate.abs() {
                self.add(before, -gain / rate);
                break;
            }
        }
        Ok(())
    }

    /// Hands the derivatives by the starting values on to what those were computed from.
    fn start(&mut self, given: &Start) {
        let system = self.field.evaluator.system().clone();
        let (alpha, tensors) = (self.field.evaluator.start().0, system.layout().tensors().collect_vec());
        self.state = self.field.evaluator.start().1.to_vec();
        for init in system.program().inits.iter().rev() {
            if given.get(&tensors[init.tensor].name).is_none() {
                let weights = self.adjoint[tensors[init.tensor].slots()].to_vec();
                self.transpose(Of::Init(init.tensor), alpha, &weights);
                self.add(alpha, 1.0);
            }
        }
    }

    /// The derivative, backwards in time, of the adjoint and then of each control's two integrals.
    fn derivative(&mut self, alpha: f64, unknowns: &[f64], derivative: &mut [f64]) {
        self.trial.trajectory.at(alpha, &mut self.state);
        let weights = &unknowns[..self.state.len()];
        let by_rates = if self.field.branches.is_sliding() {
            self.transpose_slide(alpha, weights)
        } else {
            self.transpose(Of::Rhs, alpha, weights);
            Vec::new()
        };
        let (adjoint, integrals) = derivative.split_at_mut(self.adjoint.len());
        adjoint.copy_from_slice(&self.partials[..adjoint.len()]);
        let (knots, place) = self.trial.plan.piece(alpha);
        let width = self.trial.plan.times[knots[1]] - self.trial.plan.times[knots[0]];
        for (pair, &slot) in integrals.chunks_mut(2).zip(&self.slots) {
            let tilt = by_rates.get(slot).filter(|_| width > 0.0).map_or(0.0, |partial| partial / width);
            pair.copy_from_slice(&[(1.0 - place) * self.partials[slot] - tilt, place * self.partials[slot] + tilt]);
        }
    }

    /// The partial derivatives of λ·F for Filippov's field F, whose weights keep each s' at zero. With the multipliers μ for which
    /// (λ + μ∇s)·jump = 0, they are those of the convex combination at fixed weights for λ + μ∇s, plus (∇s)' μ. Gives μ∇s, which
    /// holds those by the controls' rates of change.
    fn transpose_slide(&mut self, alpha: f64, weights: &[f64]) -> Vec<f64> {
        let (Some(sliding), Ok(rhs)) = (self.field.sliding_mode((alpha, &self.state)), self.rhs(alpha)) else {
            self.partials.fill(f64::NAN);
            return Vec::new();
        };
        let row = |(slide, jump): (usize, &Vec<f64>)| {
            sliding.normals.iter().map(|own| own[slide]).chain([-dot(weights, jump)]).collect()
        };
        let mut multipliers = vec![0.0; self.field.evaluator.system().program().branches.len];
        for (leader, solution) in
            self.field.branches.leaders().zip(eliminate(sliding.jumps.iter().enumerate().map(row).collect(), |own| own))
        {
            multipliers[leader] = solution[0];
        }
        let (centre, mut total) = (self.state.clone(), vec![0.0; self.partials.len()]);
        let pace = Some(largest(&centre) / largest(&rhs)).filter(|own| own.is_normal()).unwrap_or(1.0);
        let reach = 1e-5 * pace.min(alpha.abs().max(1.0));
        for span in [reach, -reach] {
            add_multiple(&mut self.state, span, &rhs);
            self.transpose(Of::Branches, alpha + span, &multipliers);
            add_multiple(&mut total, 0.5 / span, &self.partials);
            self.state.clone_from(&centre);
        }
        self.transpose(Of::Branches, alpha, &multipliers);
        let (normal, mut weights) = (self.partials.clone(), weights.to_vec());
        add_multiple(&mut weights, 1.0, &normal);
        let sides = sliding.weights.iter().enumerate().map(|(slide, &weight)| (Some(slide), weight));
        for (turned, weight) in sides.chain([(None, 1.0 - sliding.weights.iter().sum::<f64>())]) {
            self.field.lock(turned.as_slice());
            self.transpose(Of::Rhs, alpha, &weights);
            add_multiple(&mut total, weight, &self.partials);
        }
        self.partials = total;
        normal
    }

    fn spectral_radius(&mut self, alpha: f64) -> f64 {
        let len = self.state.len();
        self.trial.trajectory.at(alpha, &mut self.state);
        let start = (0..len).map(|at| generic(at, 0) - 1.5).collect();
        let arnoldi = Arnoldi::new(start, len.min(KRYLOV_DIMENSION), &mut |vector| {
            self.transpose(Of::Rhs, alpha, vector);
            self.partials[..len].to_vec()
        });
        arnoldi.map_or(0.0, |arnoldi| arnoldi.spectral_radius())
    }

    /// Integrates back over times in which the equations are smooth.
    fn interval(&mut self, runner: &mut Runner, start: f64, end: f64, unit: f64) -> Result<(), String> {
        let size = largest(&self.adjoint);
        if !size.is_normal() {
            return Ok(());
        }
        let (plan, rtol) = (&self.trial.plan, (LOOSER * runner.integration.rtol).min(1e-3));
        let (knots, _) = plan.piece(start.midpoint(end));
        let entries =
            (0..self.slots.len()).flat_map(|own| knots.map(|knot| own * plan.times.len() + knot)).collect_vec();
        let scales = plan.scales().collect_vec();
        let units = entries.iter().map(|&at| unit / scales[at].derivative(plan.coordinates[at]).abs().max(1e-100));
        let atol =
            std::iter::repeat_n(1e-2 * size, self.adjoint.len()).chain(units).map(|unit| rtol * unit).collect_vec();
        let first = [&self.adjoint[..], &vec![0.0; entries.len()]].concat();
        let radius = self.spectral_radius(start.midpoint(end));
        let cost = dense_restart_cost(self.state.len(), self.field.evaluator.work());
        let is_stiff = StiffnessDetector::new(cost).would_switch(end - start, radius);

        // diffsol's first step and its shortest are in the unit of time, so that is the equations' own.
        let tick = Some(radius.recip()).filter(|own| own.is_normal()).map_or(end - start, |own| own.min(end - start));
        let shared = RefCell::new(&mut *self);
        let derivative = |unknowns: &[f64], time: f64, derivative: &mut [f64]| {
            shared.borrow_mut().derivative((end - time * tick).clamp(start, end), unknowns, derivative);
            derivative.iter_mut().for_each(|rate| *rate *= tick);
        };
        let problem = OdeBuilder::<Matrix>::new()
            .rtol(rtol)
            .atol(atol)
            .rhs_implicit(
                |at, _, time, out| derivative(at, time, out),
                |_, _, time, along, out| derivative(along, time, out),
            )
            .init(|_, _, out| out.copy_from_slice(&first), first.len())
            .build();
        let mut problem = problem.map_err(|error| error.to_string())?;
        problem.ode_options.max_number_timesteps = usize::MAX;
        let budget = 1000 + 20 * shared.borrow().trial.trajectory.steps.len();
        let mut go_on =
            |steps: usize, time| steps < budget && (!steps.is_multiple_of(16) || runner.report(end - time * tick));
        let last = if is_stiff {
            finish(problem.bdf::<NalgebraLU<f64>>().ok(), (end - start) / tick, &mut go_on)
        } else {
            finish(problem.tsit45().ok(), (end - start) / tick, &mut go_on)
        };
        let last = last.ok_or("the adjoint equations cannot be integrated")?;
        drop(problem);
        let (adjoint, integrals) = last.split_at(self.adjoint.len());
        self.adjoint.copy_from_slice(adjoint);
        entries.iter().zip(integrals).for_each(|(&at, integral)| self.gradient[at] += integral);
        Ok(())
    }
}

fn finish<'p, E: OdeEquations<T = f64, V = NalgebraVec<f64>> + 'p>(
    solver: Option<impl OdeSolverMethod<'p, E>>,
    length: f64,
    go_on: &mut dyn FnMut(usize, f64) -> bool,
) -> Option<Vec<f64>> {
    let mut solver = solver?;
    // An interval that is shorter than the rounding of one step changes nothing.
    let (mut has_ended, mut steps) = (solver.set_stop_time(length).is_err(), 0);
    while !has_ended {
        steps += 1;
        has_ended = matches!(solver.step().ok()?, OdeSolverStopReason::TstopReached);
        go_on(steps, solver.state().t).then_some(())?;
    }
    Some(solver.state().y.batch_as_slice(0).to_vec())
}
