//! Fixed points: where the state rests, and how fast it leaves.

mod branch;
mod equations;
mod escape;
mod factors;
mod line;
mod linearised;
mod newton;

use std::{
    marker::PhantomData,
    ops::{ControlFlow, RangeBounds},
};

use nalgebra::Complex;

pub use self::branch::{Bifurcation, BifurcationKind, Branch, BranchEnd, Equilibrium};
use self::{
    equations::Equations,
    line::Line,
    newton::{Newton, NoRoot, REPORTED_UNCERTAINTY},
};
use crate::{
    error::Error,
    format::short,
    integrate::{options::Integration, symmetry::Symmetry},
    limits, overlaps,
    problem::Problem,
    progress::{Progress, Watcher},
    results::point::Point,
    scale::{Scale, ends},
};

/// A search for a fixed point that is being set up. [`Self::solve`] does it.
#[must_use]
pub struct Search<'a, P = Point> {
    problem: Problem,
    after: Option<f64>,
    integration: Integration,
    maximised: Option<String>,
    watcher: Watcher<'a>,
    view: PhantomData<fn() -> P>,
}

/// A continuation that is being set up. [`Self::solve`] does it.
#[must_use]
pub struct Continuation<'a, P = Point> {
    search: Search<'a, P>,
    parameter: String,
    range: [f64; 2],
}

/// A state at which every derivative is zero.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FixedPoint<P = Point> {
    /// The state and the outputs.
    pub state: P,
    /// Those of the Jacobian, with the largest real part first.
    pub eigenvalues: Vec<Complex<f64>>,
    /// That largest real part, apart from the zeros along a line of fixed points. It is negative if the point is stable.
    pub escape_rate: f64,
    /// The parameter that was chosen to make the rate highest, if one was, and its value.
    pub params: Vec<(String, f64)>,
    /// Whether the equations read α, so that the point is fixed only at its own time.
    pub is_timed: bool,
    /// What is doubtful about the point, but not wrong enough to refuse.
    pub warnings: Vec<String>,
}

impl<P: From<Point>> Problem<P> {
    /// A search for the fixed point near the start.
    pub fn fixed_point<'a>(self) -> Search<'a, P> {
        let (integration, watcher) = (Integration::default(), Box::new(|_| ControlFlow::Continue(())));
        Search {
            problem: self.without_band().untyped(),
            after: None,
            integration,
            maximised: None,
            watcher,
            view: PhantomData,
        }
    }
}

impl<'a, P: From<Point>> Search<'a, P> {
    /// First integrates up to this absolute time, to come near the point.
    pub fn after(self, alpha: f64) -> Self {
        Self { after: Some(alpha), ..self }
    }

    crate::solver_setters!(integration);

    /// Follows the point to the value of a parameter at which its escape rate is highest.
    pub fn maximise_escape(self, parameter: &str) -> Self {
        Self { maximised: Some(parameter.to_owned()), ..self }
    }

    /// Calls a function after each step and each iteration, which may break the search off.
    pub fn watch(self, watcher: impl FnMut(Progress) -> ControlFlow<()> + 'a) -> Self {
        Self { watcher: Box::new(watcher), ..self }
    }

    /// Follows the point as a parameter goes over a range, from the value that it has now. That may lie outside.
    pub fn continuation(self, parameter: &str, range: impl RangeBounds<f64>) -> Continuation<'a, P> {
        Continuation { search: self, parameter: parameter.to_owned(), range: ends(range) }
    }

    /// Finds the point. If there is none, or no vectors could have it, the error is [`Error::NotFound`].
    pub fn solve(self) -> Result<FixedPoint<P>, Error> {
        let Self { problem, after, integration, maximised, watcher, .. } = self;
        let FixedPoint { state, eigenvalues, escape_rate, params, is_timed, warnings } =
            Search::<Point> { problem, after, integration, maximised, watcher, view: PhantomData }.find()?;
        Ok(FixedPoint { state: state.into(), eigenvalues, escape_rate, params, is_timed, warnings })
    }
}

impl<P: From<Point>> Continuation<'_, P> {
    /// Follows the branch both ways. If there is no point to start from, or its branch does not reach the range, the
    /// error is [`Error::NotFound`].
    pub fn solve(self) -> Result<Branch<P>, Error> {
        let Self { search: Search { problem, after, integration, maximised, mut watcher, .. }, parameter, range } =
            self;
        if maximised.is_some() {
            let why =
                "either follow a branch or maximise the escape rate, not both; a branch has that rate at each point";
            return Err(Error::Setting(why.to_owned()));
        }
        let (mut evaluator, number) = (problem.evaluator()?, branch::check(&problem, &parameter, range)?);
        let (shared, view) = (Box::new(&mut watcher), PhantomData);
        let found = Search::<Point> { problem: problem.clone(), after, integration, maximised, watcher: shared, view }
            .find()?;
        // A parameter that follows an expression is held from here on.
        let (alpha, mut steps) = (found.state.alpha, 0);
        let value = evaluator.parameter(number, alpha, found.state.state());
        let problem = problem.set(&parameter, value);
        let is_timed = problem.evaluator()?.is_timed();
        let mut tick = || {
            steps += 1;
            let flow = watcher(Progress { alpha, fraction: None, steps, best: None });
            if flow.is_break() { Err(NoRoot::Interrupted) } else { Ok(()) }
        };
        let mut branch = branch::follow(problem, (&parameter, value), range, &found.state, &mut tick)?;
        branch.warnings.extend(is_timed.then(|| timing_warning(alpha)));
        Ok(Branch { is_timed, ..branch }.cast())
    }
}

fn timing_warning(alpha: f64) -> String {
    format!("the equations may depend on the time, and are taken at alpha = {}", short(alpha))
}

impl Search<'_> {
    fn find(mut self) -> Result<FixedPoint, Error> {
        let (equations, limit) = (self.problem.setup.layout.state_len(), limits::FIXED_POINT_EQUATIONS);
        if equations > limit {
            return Err(Error::Setting(format!(
                "a fixed point is sought for up to {limit} equations, and this model has {equations}; \
                 the site-symmetric form takes any K"
            )));
        }
        let maximised = self.maximised.as_deref().map(|name| self.problem.parameter(name)).transpose()?;
        let mut evaluator = self.problem.evaluator()?;
        let (mut alpha, mut guess) = (evaluator.start().0, evaluator.start().1.to_vec());
        if let Some(after) = self.after {
            let run = self.problem.clone().run().options(self.integration.ending_at(after));
            (alpha, guess) = (after, run.watch(&mut self.watcher).solve()?.last().state().to_vec());
        }
        // A parameter that follows an expression is held from here on.
        let maximised = self.maximised.zip(maximised.map(|number| evaluator.parameter(number, alpha, &guess)));
        if let Some((name, value)) = &maximised {
            self.problem = self.problem.set(name, *value);
            evaluator = self.problem.evaluator()?;
        }

        let mut steps = 0;
        let mut tick = || {
            steps += 1;
            let flow = (self.watcher)(Progress { alpha, fraction: None, steps, best: None });
            if flow.is_break() { Err(NoRoot::Interrupted) } else { Ok(()) }
        };
        let advice = "start nearer to one, or integrate first until the curve is flat";
        let mut newton = Newton { equations: Equations::new(evaluator, alpha), tick: &mut tick };
        let not_found = |cause: NoRoot| Error::NotFound(cause.to_string());
        let mut root = newton.solve(&guess).map_err(|cause| match cause {
            NoRoot::Interrupted => not_found(cause),
            NoRoot::Failed(reason) => Error::NotFound(format!("no fixed point was found: {reason}; {advice}")),
        })?;
        if root.is_on_line && !newton.equations.evaluator.is_timed() {
            root = Line { newton: &mut newton, problem: &self.problem, integration: &self.integration }
                .approached(guess, root);
        }
        let mut evaluator = newton.equations.evaluator;
        Symmetry::of(&evaluator).impose(&mut root.state);
        // An interruption would have passed for the end of a run.
        tick().map_err(not_found)?;
        let possible = |point: &Point| {
            overlaps::check(&point.layout, &point.stored)
                .map_err(|reason| Error::NotFound(format!("a fixed point was found, but {reason}; {advice}")))
        };
        possible(&evaluator.last_point(alpha, &root.state))?;

        let mut params = Vec::new();
        if let Some((name, value)) = maximised {
            let scale = Scale::around(value);
            let known = vec![(scale.coordinate(value), root)];
            let mut branch =
                escape::Branch { problem: &self.problem, name: &name, scale, alpha, tick: &mut tick, known };
            let best;
            (best, root) = branch.maximise().map_err(not_found)?;
            evaluator = self.problem.set(&name, best).evaluator()?;
            Symmetry::of(&evaluator).impose(&mut root.state);
            params.push((name, best));
        }
        let point = evaluator.point(alpha, &root.state)?;
        let mut warnings = Vec::from_iter(possible(&point)?.into_iter().chain(evaluator.accuracy_warning()));
        let is_timed = evaluator.is_timed();
        warnings.extend(is_timed.then(|| timing_warning(alpha)));
        if let count @ 1.. = root.neutral_directions {
            let rest = if root.is_on_line {
                "; they lead to other fixed points, and the escape rate leaves them out"
            } else {
                ""
            };
            warnings.push(format!(
                "the point is neutral in {count} of its directions, whose eigenvalues are zero up to rounding{rest}"
            ));
        }
        if root.uncertainty > REPORTED_UNCERTAINTY {
            warnings.push(format!(
                "rounding in the equations may have moved the point by {:.0e} of itself, and its rates by more",
                root.uncertainty
            ));
        }
        Ok(FixedPoint {
            state: point,
            escape_rate: root.escape_rate,
            eigenvalues: root.eigenvalues,
            params,
            is_timed,
            warnings,
        })
    }
}
