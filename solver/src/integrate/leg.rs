//! Drives diffsol. A *leg* is a stretch with one method and no jump or kink.

use diffsol::{
    Bdf, DiffsolError, NalgebraLU, NalgebraMat, OdeBuilder, OdeSolverMethod, OdeSolverProblem, OdeSolverStopReason,
};

use super::{
    Solver, breaks,
    krylov::{Krylov, MatrixFree},
    limits,
    noise::NoiseFloor,
    prices::{Prices, Struggle},
    recorder::Recorder,
    stiffness::Stiffness,
};
use crate::{
    Ode,
    ode::{Clock, Form},
    short,
};

/// A state beyond this has diverged. Its square is still a float.
const DIVERGED: f64 = 1e100;

/// An annealed tail is far smaller than the tolerance on the state, and changes on the scale of
/// α itself. So where the model reads α, no step is longer than this part of it, or of `FIRST_HALTS`.
const HALT_RATIO: f64 = 0.2;
const FIRST_HALTS: f64 = 50.0;

/// So many steps in a row, each shorter than this part of α, lead nowhere.
const IDLE: f64 = 1e-14;
const IDLE_STEPS: usize = 5000;

/// Why a leg ended.
enum Ending {
    Reached,
    ChangeMethod,
    ChangeTolerances,
    NeedsMatrix,
    /// The method can take no further step.
    Stuck,
}

pub struct Integrator {
    ode: Ode,
    rtol: f64,
    floor: NoiseFloor,
    is_implicit: bool,
    prices: Prices,
    /// Only while bdf is to form no matrix.
    struggle: Option<Struggle>,
    /// Only if the method is to be chosen along the way.
    stiffness: Option<Stiffness>,
}

impl Integrator {
    pub fn new(ode: Ode, solver: Solver, rtol: f64, atol: f64) -> Self {
        let system = ode.evaluator().system().clone();
        let prices = Prices::new(system.layout().state_len(), system.program().work);
        let stiffness = (solver == Solver::Auto).then(|| Stiffness::new(system.layout().state_len(), prices));
        Self {
            ode,
            rtol,
            floor: NoiseFloor::new(system.layout().state_len(), rtol, atol),
            is_implicit: solver == Solver::Bdf,
            prices,
            struggle: prices.is_matrix_free.then(Struggle::default),
            stiffness,
        }
    }

    /// The largest absolute tolerance that any component has had.
    pub fn highest_atol(&self) -> f64 {
        self.floor.highest
    }

    /// Runs to `end` or to the stop condition, or gives the reason why it cannot.
    pub fn integrate(&mut self, recorder: &mut Recorder, end: f64) -> Result<(), String> {
        recorder.hold(recorder.alpha)?;
        while !recorder.stopped && recorder.alpha < end {
            let start = recorder.alpha;
            let next = breaks::next(&mut self.ode.evaluator(), start, end);
            let latest = next.map_or(end, |next| next.before);
            self.stretch(recorder, start, latest)?;
            if let Some(next) = next.filter(|_| !recorder.stopped) {
                self.ode.evaluator().statistics.restarts += usize::from(latest > start);
                self.require_budget(&recorder.state)?;
                recorder.hold(next.after.min(end))?;
            }
        }
        Ok(())
    }

    fn require_budget(&self, state: &[f64]) -> Result<(), String> {
        let statistics = self.ode.evaluator().statistics;
        if statistics.steps() + statistics.restarts < limits::STEPS {
            return Ok(());
        }
        if let Some(growth) = self.runaway(state) {
            return Err(format!("{growth} in the limit of {} steps", limits::STEPS));
        }
        let advice = if self.stiffness.is_none() && !self.is_implicit {
            "; if the model is stiff, let the solver be auto or bdf"
        } else {
            ""
        };
        Err(format!("it has taken the limit of {} steps{advice}", limits::STEPS))
    }

    /// Integrates over times in which the right-hand side is smooth.
    fn stretch(&mut self, recorder: &mut Recorder, earliest: f64, latest: f64) -> Result<(), String> {
        let mut was_stuck_at = None;
        while !recorder.stopped && recorder.alpha < latest {
            let clock = Clock { origin: recorder.alpha, earliest, latest };
            self.ode.evaluator().rhs(clock.origin, &recorder.state).map_err(|error| error.to_string())?;
            match (self.leg(recorder, clock)?, &mut self.stiffness) {
                (Ending::Reached, _) => break,
                (Ending::ChangeTolerances, stiffness) => {
                    stiffness.iter_mut().for_each(Stiffness::forgive);
                    continue;
                }
                (Ending::NeedsMatrix, _) => {
                    self.struggle = None;
                    continue;
                }
                (Ending::ChangeMethod, Some(stiffness)) if self.is_implicit => stiffness.discourage(),
                (Ending::ChangeMethod, _) => {}
                // The other method gets one try, unless the two are stuck at the same place.
                (Ending::Stuck, Some(stiffness))
                    if was_stuck_at.is_none_or(|alpha: f64| recorder.alpha - alpha > 1e-6 * alpha.abs()) =>
                {
                    stiffness.discourage();
                    was_stuck_at = Some(recorder.alpha);
                }
                (Ending::Stuck, _) => return Err(self.diagnosis(recorder.alpha, &recorder.state)),
            }
            self.is_implicit = !self.is_implicit;
        }
        Ok(())
    }

    fn leg(&mut self, recorder: &mut Recorder, clock: Clock) -> Result<Ending, String> {
        self.ode.restart(clock, &recorder.state);
        if self.is_implicit && self.struggle.is_some() {
            let mut problem = self.problem::<MatrixFree>()?;
            // Nothing is factored, so the system can keep up with the step and the state.
            problem.ode_options.threshold_to_update_jacobian = 0.01;
            problem.ode_options.update_rhs_jacobian_after_steps = 10;
            let krylov = Krylov::new(self.ode.clone(), self.rtol, self.floor.atol.clone());
            let solver = problem.bdf_state::<Krylov>().and_then(|state| Bdf::<_, _>::new(&problem, state, krylov));
            return self.steps(solver, recorder, clock);
        }
        let problem = self.problem::<NalgebraMat<f64>>()?;
        if self.is_implicit {
            self.steps(problem.bdf::<NalgebraLU<f64>>(), recorder, clock)
        } else {
            self.steps(problem.tsit45(), recorder, clock)
        }
    }

    fn problem<M: Form>(&self) -> Result<OdeSolverProblem<Ode<M>>, String> {
        let builder = OdeBuilder::<M>::new().rtol(self.rtol).atol(self.floor.atol.clone());
        let mut problem = builder.build_from_eqn(self.ode.in_form()).map_err(|error| error.to_string())?;
        problem.ode_options.max_number_timesteps = usize::MAX;
        problem.ode_options.max_nonlinear_solver_failures = 40;
        problem.ode_options.min_timestep = 1e-100;
        Ok(problem)
    }

    fn steps<'p, M: Form + 'p>(
        &mut self,
        solver: Result<impl OdeSolverMethod<'p, Ode<M>>, DiffsolError>,
        recorder: &mut Recorder,
        clock: Clock,
    ) -> Result<Ending, String> {
        let Ok(mut solver) = solver else { return Ok(Ending::Stuck) };
        let (length, is_timed) = (clock.latest - clock.origin, self.ode.evaluator().is_timed());
        let next_halt = |time: f64| {
            let halt = time + HALT_RATIO * (clock.origin + time).abs().max(FIRST_HALTS);
            if is_timed && halt < 0.99 * length { halt } else { length }
        };
        let mut halt = next_halt(0.0);
        if solver.set_stop_time(halt).is_err() {
            // The stretch is shorter than the rounding of one step.
            return recorder.hold(clock.latest).map(|()| Ending::Reached);
        }
        let (mut interpolated, mut idle_steps) = (solver.state().y.clone(), 0);
        loop {
            let (before, products) = (solver.state().t, self.ode.evaluator().statistics.jacobian_products);
            if idle_steps == 0 {
                self.ode.take_fault();
            }
            let Ok(reason) = solver.step() else { return Ok(Ending::Stuck) };
            let (time, state) = (solver.state().t, M::numbers(solver.state().y));
            if time <= before || state.iter().any(|value| !value.is_finite()) {
                return Ok(Ending::Stuck);
            }
            let has_halted = matches!(reason, OdeSolverStopReason::TstopReached);
            let is_last = has_halted && halt == length;
            let alpha = if is_last { clock.latest } else { clock.alpha(time) };
            {
                let statistics = &mut self.ode.evaluator().statistics;
                *(if self.is_implicit { &mut statistics.implicit_steps } else { &mut statistics.explicit_steps }) += 1;
            }
            recorder.advance(alpha, &mut |wanted, target| {
                let is_inside = wanted < alpha
                    && solver
                        .interpolate_inplace((wanted - clock.origin).clamp(before, time), &mut interpolated)
                        .is_ok();
                target.copy_from_slice(if is_inside { M::numbers(&interpolated) } else { state });
            })?;
            if state.iter().any(|value| value.abs() > DIVERGED) {
                return Err(self.diagnosis(alpha, state));
            }
            if is_last || recorder.stopped {
                return Ok(Ending::Reached);
            }
            self.require_budget(&recorder.state)?;
            let (is_implicit, evaluator) = (self.is_implicit, &mut self.ode.evaluator());
            let products = evaluator.statistics.jacobian_products - products;
            if self.struggle.as_mut().is_some_and(|own| own.needs_matrix(products, self.prices)) {
                return Ok(Ending::NeedsMatrix);
            }
            if self
                .stiffness
                .as_mut()
                .is_some_and(|own| own.should_change(is_implicit, evaluator, alpha, state, time - before))
            {
                return Ok(Ending::ChangeMethod);
            }
            if self.floor.adapt(evaluator, alpha, state, time - before)? {
                return Ok(Ending::ChangeTolerances);
            }
            // At the edge of a function's domain, steps too short to change the state succeed for ever.
            idle_steps = if time - before < IDLE * alpha.abs() { idle_steps + 1 } else { 0 };
            if idle_steps > IDLE_STEPS {
                return Ok(Ending::Stuck);
            }
            if has_halted {
                halt = next_halt(time);
                if solver.set_stop_time(halt).is_err() {
                    return Ok(Ending::Stuck);
                }
            }
        }
    }

    /// Names the largest component, if it has grown a millionfold.
    fn runaway(&self, state: &[f64]) -> Option<String> {
        let evaluator = self.ode.evaluator();
        let (largest, value) = state.iter().enumerate().max_by(|left, right| left.1.abs().total_cmp(&right.1.abs()))?;
        let start_size = evaluator.start().1.iter().fold(1.0, |size: f64, value| size.max(value.abs()));
        (value.abs() > 1e6 * start_size)
            .then(|| format!("`{}` diverges: it has reached {}", evaluator.components()[largest], short(*value)))
    }

    /// Why no step can be taken from a state: what failed in the last try, or what changes fastest.
    fn diagnosis(&self, alpha: f64, state: &[f64]) -> String {
        if let Some(growth) = self.runaway(state) {
            return growth;
        }
        let mut evaluator = self.ode.evaluator();
        let names = evaluator.components();
        let rhs = match (self.ode.take_fault(), evaluator.rhs(alpha, state)) {
            (_, Err(error)) => return error.to_string(),
            (Some(error), _) => return format!("just past there, {error}"),
            (None, Ok(rhs)) => rhs,
        };
        let rate = |component: &usize| {
            rhs[*component].abs() / (self.floor.atol[*component] + self.rtol * state[*component].abs())
        };
        let fastest = (0..state.len()).max_by(|left, right| rate(left).total_cmp(&rate(right))).unwrap_or_default();
        let (value, slope) = (short(state[fastest]), short(rhs[fastest]));
        format!("no step is small enough: `{}` is {value} and its derivative is {slope}", names[fastest])
    }
}
