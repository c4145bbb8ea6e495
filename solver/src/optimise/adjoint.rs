//! The gradient of a trial's value, from the adjoint equations.
//!
//! λ(α) is the slope of the value by the state at α. It obeys λ' = −Jᵀλ backwards from the end, and
//! the slope by a control at a knot is the integral of λ·∂f/∂p under that knot's hat. A time that
//! moves with the controls, as the stop does, or a jump in the time or in the state, adds a term of its own.

use std::cell::RefCell;

use diffsol::{NalgebraLU, NalgebraMat, NalgebraVec, OdeBuilder, OdeEquations, OdeSolverMethod, OdeSolverStopReason};
use itertools::Itertools;
use macrodyn_program::{Of, eliminate};

use super::trial::{Runner, Trial};
use crate::{
    Start,
    integrate::{
        Gap,
        field::{Field, add_multiple, largest},
    },
    limits,
};

type Matrix = NalgebraMat<f64>;

/// The gradient only steers, so it may be this much less exact than a run.
const LOOSER: f64 = 10.0;
/// The rate times the time that one evaluation covers in tsit45, and the evaluations of a stretch of bdf.
const EXPLICIT_REACH: f64 = 0.5;
const IMPLICIT_EVALUATIONS: f64 = 400.0;
const POWER_ITERATIONS: usize = 5;

struct Backward<'t> {
    trial: &'t Trial,
    field: Field,
    /// The slot of each control.
    slots: Vec<usize>,
    /// λ, and then the slopes by the constants if a control moves them.
    carried: Vec<f64>,
    /// By each control's value at each knot.
    gradient: Vec<f64>,
    state: Vec<f64>,
    /// The result of the last transposed routine.
    slopes: Vec<f64>,
}

/// The slope of a trial's value by each coordinate of its plan. Slopes far below `unit` are not resolved.
pub fn gradient(runner: &mut Runner, trial: &Trial, unit: f64) -> Result<Vec<f64>, String> {
    let evaluator =
        trial.plan.applied(&runner.problem).and_then(|own| own.evaluator()).map_err(|error| error.to_string())?;
    let system = evaluator.system().clone();
    let (layout, adjoint) = (system.layout(), &system.program().adjoint);
    let mut backward = Backward {
        trial,
        slots: adjoint.controls.iter().map(|&control| layout.parameter_slot(control)).collect(),
        carried: vec![0.0; if adjoint.moves_start() { layout.time_slot() } else { layout.state_len() }],
        gradient: vec![0.0; trial.plan.coordinates.len()],
        state: trial.end.state().to_vec(),
        slopes: vec![0.0; evaluator.inputs().len()],
        field: Field::new(evaluator),
    };
    let (mut end, gaps) = (trial.end.alpha, &trial.trajectory.gaps);
    backward.enter(&gaps[gaps.len() - 1]);
    if runner.horizon.is_some() {
        backward.transpose(Of::Objective, end, &[1.0]);
        backward.add(end, 1.0);
    } else {
        backward.stop(end)?;
    }
    for (number, gap) in gaps.iter().enumerate().rev() {
        if gap.after < end {
            backward.stretch(runner, gap.after, end, unit)?;
        }
        if let Some(earlier) = number.checked_sub(1) {
            backward.jump(&gaps[earlier], gap)?;
        }
        end = gap.before;
    }
    if adjoint.moves_start() {
        backward.start(&runner.problem.start);
    }
    let slopes = trial.plan.scales().zip(&trial.plan.coordinates).map(|(scale, &at)| scale.slope(at));
    let gradient = backward.gradient.iter().zip(slopes).map(|(by_value, slope)| by_value * slope).collect_vec();
    if gradient.iter().all(|slope| slope.is_finite()) { Ok(gradient) } else { Err("it is not finite".to_owned()) }
}

fn dot(left: &[f64], right: &[f64]) -> f64 {
    left.iter().zip(right).map(|(left, right)| left * right).sum()
}

impl Backward<'_> {
    fn transpose(&mut self, of: Of, alpha: f64, weights: &[f64]) {
        self.field.evaluator.gradient(of, alpha, &self.state, weights, &mut self.slopes);
    }

    fn rhs(&mut self, alpha: f64) -> Result<Vec<f64>, String> {
        let mut rhs = Vec::new();
        self.field
            .rhs((alpha, &self.state), &mut rhs)
            .map(|()| rhs)
            .ok_or_else(|| "the equations are not finite".to_owned())
    }

    /// Takes up the branches of the stretch that follows a gap.
    fn enter(&mut self, gap: &Gap) {
        self.field.branches = gap.branches.clone();
        self.field.lock(&[]);
    }

    /// Takes in the last slopes, times a factor.
    fn add(&mut self, alpha: f64, factor: f64) {
        self.carried.iter_mut().zip(&self.slopes).for_each(|(total, slope)| *total += factor * slope);
        let ([before, after], place) = self.trial.plan.piece(alpha);
        for (own, &slot) in self.gradient.chunks_mut(self.trial.plan.times.len()).zip(&self.slots) {
            own[before] += factor * self.slopes[slot] * (1.0 - place);
            own[after] += factor * self.slopes[slot] * place;
        }
    }

    /// Finds the slopes of one of `count` switches, and gives its derivative along the run.
    fn switch_rate(&mut self, of: Of, alpha: f64, switch: usize, count: usize, rhs: &[f64]) -> f64 {
        self.transpose(of, alpha, &(0..count).map(|at| f64::from(at == switch)).collect_vec());
        let drifts =
            self.slots.iter().enumerate().map(|(own, &slot)| self.slopes[slot] * self.trial.plan.drift(own, alpha));
        dot(&self.slopes, rhs) + self.slopes[self.field.evaluator.layout().time_slot()] + drifts.sum::<f64>()
    }

    /// The run ends where some switch s is zero, so a change of s moves the end by −δs / s'.
    fn stop(&mut self, end: f64) -> Result<(), String> {
        let values = self.field.evaluator.stop_values(end, &self.state).map_err(|error| error.to_string())?.to_vec();
        let rhs = self.rhs(end)?;
        let delay =
            |switch: usize| (values[switch] / self.switch_rate(Of::Stop, end, switch, values.len(), &rhs)).abs();
        let nearest = (1..values.len()).map(delay).enumerate().filter(|own| own.1.is_finite());
        let (nearest, _) = nearest.min_by(|left, right| left.1.total_cmp(&right.1)).ok_or("the stop is at a jump")?;
        let rate = self.switch_rate(Of::Stop, end, nearest + 1, values.len(), &rhs);
        self.add(end, -1.0 / rate);
        Ok(())
    }

    /// A jump that comes later by δα changes the state by δα times the difference of its two sides.
    fn jump(&mut self, earlier: &Gap, gap: &Gap) -> Result<(), String> {
        let (before, signs) = (gap.before, self.field.evaluator.switches(gap.before).to_vec());
        let mut pairs = signs.iter().zip(self.field.evaluator.switches(gap.after));
        let in_time = pairs.position(|(old, new)| old.partial_cmp(&0.0) != new.partial_cmp(&0.0));
        let (of, switch, count) = match (gap.crossed, in_time) {
            _ if self.trial.trajectory.steps.is_empty() => return Ok(()),
            (Some(lock), _) => (Of::Branches, lock, self.field.evaluator.system().program().branches.len),
            (None, Some(switch)) => (Of::Switches, switch, signs.len()),
            (None, None) => {
                self.enter(earlier);
                return Ok(());
            }
        };
        self.trial.trajectory.at(before, &mut self.state);
        let later = self.rhs(gap.after)?;
        self.enter(earlier);
        let rhs = self.rhs(before)?;
        let gain = dot(&rhs, &self.carried) - dot(&later, &self.carried);
        let factor = -gain / self.switch_rate(of, before, switch, count, &rhs);
        if factor.is_normal() {
            self.add(before, factor);
        }
        Ok(())
    }

    /// Hands the slopes by the starting values on to what those were computed from.
    fn start(&mut self, given: &Start) {
        let system = self.field.evaluator.system().clone();
        let (alpha, tensors) = (self.field.evaluator.start().0, system.layout().tensors().collect_vec());
        self.state = self.field.evaluator.start().1.to_vec();
        for init in system.program().inits.iter().rev() {
            if given.get(&tensors[init.tensor].name).is_none() {
                let weights = self.carried[tensors[init.tensor].slots()].to_vec();
                self.transpose(Of::Init(init.tensor), alpha, &weights);
                self.add(alpha, 1.0);
            }
        }
    }

    /// The derivative, backwards in time, of what is carried and then of each control's two integrals.
    fn derivative(&mut self, alpha: f64, unknowns: &[f64], derivative: &mut [f64]) {
        self.trial.trajectory.at(alpha, &mut self.state);
        let weights = &unknowns[..self.state.len()];
        let by_drifts = if self.field.branches.is_sliding() {
            self.transpose_slide(alpha, weights)
        } else {
            self.transpose(Of::Rhs, alpha, weights);
            Vec::new()
        };
        let (carried, integrals) = derivative.split_at_mut(self.carried.len());
        carried.copy_from_slice(&self.slopes[..carried.len()]);
        let (knots, place) = self.trial.plan.piece(alpha);
        let width = self.trial.plan.times[knots[1]] - self.trial.plan.times[knots[0]];
        for (pair, &slot) in integrals.chunks_mut(2).zip(&self.slots) {
            let tilt = by_drifts.get(slot).filter(|_| width > 0.0).map_or(0.0, |slope| slope / width);
            pair.copy_from_slice(&[(1.0 - place) * self.slopes[slot] - tilt, place * self.slopes[slot] + tilt]);
        }
    }

    /// The slopes of λ·F for Filippov's field F, whose shares keep each s' at zero. With the multipliers μ for which
    /// (λ + μ∇s)·jump = 0, they are those of the blend at fixed shares for λ + μ∇s, plus (∇s)' μ. Gives μ∇s, which
    /// holds the slopes by the controls' own derivatives.
    fn transpose_slide(&mut self, alpha: f64, weights: &[f64]) -> Vec<f64> {
        let (Some(blend), Ok(rhs)) = (self.field.blend((alpha, &self.state)), self.rhs(alpha)) else {
            self.slopes.fill(f64::NAN);
            return Vec::new();
        };
        let row = |(slide, jump): (usize, &Vec<f64>)| {
            blend.normals.iter().map(|own| own[slide]).chain([-dot(weights, jump)]).collect()
        };
        let mut multipliers = vec![0.0; self.field.evaluator.system().program().branches.len];
        for (leader, solution) in
            self.field.branches.leaders().zip(eliminate(blend.jumps.iter().enumerate().map(row).collect(), |own| own))
        {
            multipliers[leader] = solution[0];
        }
        let (centre, mut total) = (self.state.clone(), vec![0.0; self.slopes.len()]);
        let pace = Some(largest(&centre) / largest(&rhs)).filter(|own| own.is_normal()).unwrap_or(1.0);
        let reach = 1e-5 * pace.min(alpha.abs().max(1.0));
        for span in [reach, -reach] {
            add_multiple(&mut self.state, span, &rhs);
            self.transpose(Of::Branches, alpha + span, &multipliers);
            add_multiple(&mut total, 0.5 / span, &self.slopes);
            self.state.clone_from(&centre);
        }
        self.transpose(Of::Branches, alpha, &multipliers);
        let (normal, mut weights) = (self.slopes.clone(), weights.to_vec());
        add_multiple(&mut weights, 1.0, &normal);
        let sides = blend.shares.iter().enumerate().map(|(slide, &share)| (Some(slide), share));
        for (turned, share) in sides.chain([(None, 1.0 - blend.shares.iter().sum::<f64>())]) {
            self.field.lock(turned.as_slice());
            self.transpose(Of::Rhs, alpha, &weights);
            add_multiple(&mut total, share, &self.slopes);
        }
        self.slopes = total;
        normal
    }

    /// An estimate, which is NaN where the Jacobian vanishes.
    fn spectral_radius(&mut self, alpha: f64) -> f64 {
        let len = self.state.len();
        self.trial.trajectory.at(alpha, &mut self.state);
        let (mut vector, mut radius) = ((1..=len).map(|at| (at as f64).sin()).collect_vec(), 0.0);
        for _ in 0..POWER_ITERATIONS {
            self.transpose(Of::Rhs, alpha, &vector);
            radius = dot(&self.slopes[..len], &self.slopes).sqrt();
            vector = self.slopes[..len].iter().map(|slope| slope / radius).collect();
        }
        radius
    }

    /// Integrates back over times in which the equations are smooth.
    fn stretch(&mut self, runner: &mut Runner, start: f64, end: f64, unit: f64) -> Result<(), String> {
        let size = self.carried.iter().fold(0.0, |size: f64, value| size.max(value.abs()));
        if !size.is_normal() {
            return Ok(());
        }
        let (plan, rtol) = (&self.trial.plan, (LOOSER * runner.integration.rtol).min(1e-3));
        let (knots, _) = plan.piece(start.midpoint(end));
        let entries =
            (0..self.slots.len()).flat_map(|own| knots.map(|knot| own * plan.times.len() + knot)).collect_vec();
        let scales = plan.scales().collect_vec();
        let units = entries.iter().map(|&at| unit / scales[at].slope(plan.coordinates[at]).abs().max(1e-100));
        let atol =
            std::iter::repeat_n(1e-2 * size, self.carried.len()).chain(units).map(|unit| rtol * unit).collect_vec();
        let first = [&self.carried[..], &vec![0.0; entries.len()]].concat();
        let (radius, len) = (self.spectral_radius(start.midpoint(end)), self.state.len());
        let is_stiff = len <= limits::DENSE_EQUATIONS
            && radius * (end - start) / EXPLICIT_REACH > IMPLICIT_EVALUATIONS + 4.0 * len as f64;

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
        let (carried, integrals) = last.split_at(self.carried.len());
        self.carried.copy_from_slice(carried);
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
    // A stretch that is shorter than the rounding of one step changes nothing.
    let (mut has_ended, mut steps) = (solver.set_stop_time(length).is_err(), 0);
    while !has_ended {
        steps += 1;
        has_ended = matches!(solver.step().ok()?, OdeSolverStopReason::TstopReached);
        go_on(steps, solver.state().t).then_some(())?;
    }
    Some(solver.state().y.batch_as_slice(0).to_vec())
}
