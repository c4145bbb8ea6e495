//! Averages by quadrature of the integrand as it is written.
//!
//! The compiler's value holds in any dimension, so the vectors are drawn in a space of so few that one can
//! integrate over the input itself. Nothing here knows about fields' covariances, or how averages close.
//!
//! The tolerance is fixed. The rules are refined until they meet that value, or settle on another.
//! They are product rules and cones where those serve, and else adaptive rules along one coordinate after another.

mod axis;
mod batch;
mod code;
mod cones;
mod curves;
mod frame;
mod integrand;
mod nested;
mod obstacle;
mod panel;
mod plan;
mod planes;
mod rules;
#[cfg(test)]
mod tests;

use itertools::Itertools;
use macrodyn_core::tree::{Equation, Kind, Model};
use macrodyn_program::components;

pub use self::obstacle::Obstacle;
use self::{
    axis::{Axis, Measure},
    batch::Integrator,
    code::{Code, Sums},
    integrand::{DIMENSIONS, Integrands},
    nested::{Nested, PASSES},
    plan::Plan,
};
use super::{
    evaluate::{Coefficients, Element, Failure, Formulas, Vector},
    trial::{Length, Setup, Trial, is_in_level, vector_count},
};

/// Long vectors make the integrand so steep that the rules for more dimensions would be too long.
const LONG_DIMENSIONS: usize = 2;
/// How closely the compiler's value must agree, as a part of the largest mean of the integrand's size.
const ACCURACY: f64 = 1e-9;
/// A numerical average is checked only if its stated error is below this part of that size, or of 1.
const STATED: f64 = 1e-6;
/// The rounding of a sum, as a part of its terms.
const ROUNDING: f64 = 1e-14;
/// The nodes along each edge of a cone, at each refinement.
const ANGULAR_NODES: [usize; 8] = [16, 21, 28, 38, 52, 72, 100, 140];
/// Cones are refined alone so many times, since their first rules are not expected to be enough.
const ANGULAR_REFINEMENTS: usize = 1;
/// A value is settled if it is this many times further from the compiler's than from the last rule's.
const SETTLED: f64 = 100.0;
/// A miss by this many tolerances and that many such changes is not put down to the rules, nor tried in fewer dimensions.
const GROSS: f64 = 1e5;
const DOUBTED: f64 = 30.0;
/// Operations in the first quadrature, without kinks and with them, and how many times more a refined one may take.
const BUDGET: f64 = 1e8;
const KINKED_BUDGET: f64 = 1e9;
const REFINED: f64 = 6.0;
/// The same for smooth averages that are numerical. Only in four dimensions do their terms go the way that runs take.
const NUMERICAL_BUDGET: f64 = 3e9;
/// Operations in the first adaptive quadrature, where the vectors are dependent and where they are not, as in a run;
/// and in all passes.
const ADAPTIVE_BUDGETS: [f64; 2] = [1e9, 5e9];
const PASSES_BUDGET: f64 = 1.5e10;
/// An average that is smaller than this is integrated as finely as one of this size.
const SMALL: f64 = 1e-4;
/// Adaptive rules have settled only if they have changed by no more than this many tolerances.
const STEADY: f64 = 1e3;
/// What a function such as erf costs, in operations. The budget with kinks has room for those.
const CALL: f64 = 100.0;
/// What a point costs beside its integrand, and the most points of cones that are kept.
const OVERHEAD: f64 = 50.0;
const STORED_POINTS: f64 = 3e6;
/// Of this many draws of the vectors, that with the fewest cones is taken.
const DRAWS: usize = 12;

/// An average at one value of its free indices, as a number, a vector or a matrix.
#[derive(Clone, Debug)]
pub struct Outcome {
    pub at: Vec<usize>,
    /// The component in the input's space.
    pub component: Vec<usize>,
    pub compiled: f64,
    /// Whether the compiler has taken it numerically.
    pub is_numerical: bool,
    pub integrated: f64,
    tolerance: f64,
    /// What rounding may have done to a closed form, which is much where an inverse is nearly singular.
    rounding: f64,
    /// Whether the compiler's stated error leaves too few digits for agreement to mean something.
    is_coarse: bool,
}

impl Outcome {
    fn miss(&self) -> f64 {
        (self.compiled - self.integrated).abs()
    }
}

/// What quadrature says of one average.
#[derive(Clone, Debug)]
pub enum Finding {
    /// In so many numbers, with an input of so many dimensions.
    Agrees(usize, usize),
    /// With the sizes, the time and the parameters.
    Differs(Outcome, String),
    /// The rules missed the compiler's value by far, and could not be refined until they settled.
    Doubted,
    /// They missed it, but had left out products of δs.
    Incomplete,
    Skipped(Obstacle),
}

/// Some averages as the compiler takes them, and their integrands.
pub struct Averages<'a> {
    model: &'a Model,
    averages: &'a [Equation],
    closed: Formulas<'a>,
    integrands: Integrands<'a>,
}

impl<'a> Averages<'a> {
    /// They are too large if the closed forms take more than `work` operations.
    pub fn new(model: &'a Model, averages: &'a [Equation], work: f64) -> Result<Self, Failure> {
        let closed = Formulas::closed_forms(model, averages, work)?;
        Ok(Self { model, averages, closed, integrands: Integrands::new(model, averages, work)? })
    }

    pub fn has_kinks(&self) -> bool {
        self.integrands.has_kinks()
    }

    /// Whether the integrands break only on planes through the origin, if at all.
    pub fn is_conical(&self) -> bool {
        self.integrands.is_conical
    }

    fn is_numerical(&self) -> bool {
        (0..self.averages.len()).any(|average| self.closed.is_numerical(average))
    }

    /// A finding for each average, in as many dimensions as the budget allows.
    pub fn compare(&self, setup: &Setup, length: Length) -> Vec<Finding> {
        let mut findings = vec![Finding::Skipped(Obstacle::Points); self.averages.len()];
        let most = if length == Length::Long { LONG_DIMENSIONS } else { DIMENSIONS } / self.integrands.inputs.len();
        // One more than the vectors leaves a direction that none of them has.
        for dimension in (1..=most.min(vector_count(self.model) + 1)).rev() {
            let new = self.compare_in(setup, dimension, length);
            let new = new.unwrap_or_else(|why| vec![Finding::Skipped(why); self.averages.len()]);
            let open = findings.iter_mut().zip(new).filter(|(known, _)| matches!(known, Finding::Skipped(_)));
            open.for_each(|(known, new)| *known = new);
            if !findings.iter().any(|finding| matches!(finding, Finding::Skipped(_))) {
                break;
            }
        }
        findings
    }

    fn compare_in(&self, setup: &Setup, dimension: usize, length: Length) -> Result<Vec<Finding>, Obstacle> {
        let trial = |draw: usize| Trial::flat(setup, dimension, length, draw);
        let by_fixed_rules = || {
            let draws = (0..if self.has_kinks() && dimension > 2 { DRAWS } else { 1 }).map(trial);
            let draws = draws.map(|trial| Ok((self.integrands.axes(&trial)?, trial)));
            let points = |axes: &[Axis]| axes[0].points(0, ANGULAR_NODES[0]) * magnification(axes);
            let best = draws.min_by_key(|own| own.as_ref().map_or(u64::MAX, |(axes, _)| points(axes) as u64));
            best.expect("there is a draw").and_then(|(axes, trial)| self.refine(&trial, &axes))
        };
        let adaptively = || {
            let draws = (0..DRAWS).map(trial).map(|trial| (Code::new(&self.integrands, &trial, &[]), trial));
            let (code, trial) = frame::well_spread(draws);
            self.adapt(&trial, &Plan::new(code, self.integrands.chances(&trial)?)?)
        };
        let is_open = |finding: &Finding| matches!(finding, Finding::Skipped(_) | Finding::Doubted);
        match (self.is_conical(), self.is_numerical(), self.has_kinks()) {
            (false, ..) => adaptively(),
            (true, false, _) => by_fixed_rules(),
            // Cones suit pieces that are polynomials, but they alone take the derivatives of a δ.
            (true, true, true) => match adaptively() {
                Err(Obstacle::ShiftedDelta | Obstacle::CurvedDelta) => by_fixed_rules(),
                findings => findings,
            },
            (true, true, false) => match by_fixed_rules() {
                Ok(findings) if !findings.iter().any(is_open) => Ok(findings),
                findings if dimension > LONG_DIMENSIONS => findings,
                findings => adaptively().or(findings),
            },
        }
    }

    /// Each pass has finer rules than the last, which reach further and have other nodes.
    fn adapt(&self, trial: &Trial, plan: &Plan) -> Result<Vec<Finding>, Obstacle> {
        if nested::expected_work(plan) > ADAPTIVE_BUDGETS[usize::from(vector_count(self.model) <= trial.dimension)] {
            return Err(Obstacle::Points);
        }
        let (closed, mut budget) = (trial.evaluate(&self.closed), PASSES_BUDGET);
        let largest = |own: &Coefficients| own.values().map(|own| own.value.abs()).fold(SMALL, f64::max);
        let mut scales = closed.iter().map(largest).collect_vec();
        let (mut findings, mut passes) = (vec![None; self.averages.len()], Vec::<Vec<Vec<Outcome>>>::new());
        for pass in PASSES {
            let sums = match Nested::integrate(plan, pass, &scales, &mut budget) {
                Err(_) if !passes.is_empty() => break,
                sums => sums?,
            };
            let outcomes = self.outcomes(trial, &closed, (&plan.code, &sums), 1.0);
            for (number, own) in outcomes.iter().enumerate() {
                let is_steady =
                    |last: &&Vec<Outcome>| own.iter().all(|one| change(own, last) <= STEADY * one.tolerance);
                // Both passes may step over a narrow peak.
                let last = passes.last().map(|last| &last[number]).filter(|last| !plan.is_steep && is_steady(last));
                findings[number] = findings[number].take().or_else(|| self.conclude(own, last, trial));
                let sizes = plan.code.groups[number].iter().flat_map(|&output| &sums[output]);
                scales[number] = sizes.map(|own| own[1]).fold(SMALL, f64::max);
            }
            passes.push(outcomes);
            if findings.iter().all(Option::is_some) {
                break;
            }
        }
        let open = |number: usize| match &passes[..] {
            _ if plan.is_steep => Finding::Skipped(Obstacle::Steepness),
            [.., before, last] => unsettled(&last[number], before.get(number)),
            _ => unsettled(&passes[0][number], None),
        };
        Ok(findings.into_iter().enumerate().map(|(number, own)| own.unwrap_or_else(|| open(number))).collect())
    }

    /// As [`judge`]. With products of δs left out, a gross miss is no fault of the rules, nor of the compiler.
    fn conclude(&self, outcomes: &[Outcome], last: Option<&Vec<Outcome>>, trial: &Trial) -> Option<Finding> {
        let is_far = outcomes.iter().any(|own| own.miss() > GROSS * own.tolerance);
        match judge(outcomes, last, trial) {
            Some(Finding::Differs(..)) if self.integrands.multiplies_deltas => Some(Finding::Incomplete),
            None if self.integrands.multiplies_deltas && is_far => Some(Finding::Incomplete),
            finding => finding,
        }
    }

    fn refine(&self, trial: &Trial, axes: &[Axis]) -> Result<Vec<Finding>, Obstacle> {
        let work = OVERHEAD + (self.integrands.nodes.len() + self.integrands.formulas.roots().count()) as f64;
        let smooth = if self.is_numerical() { NUMERICAL_BUDGET } else { BUDGET };
        let (budget, calls) =
            if self.has_kinks() { (KINKED_BUDGET, 0.0) } else { (smooth, CALL * self.integrands.calls() as f64) };
        let fits = |rungs: &[usize], angular: usize, budget: f64| {
            let points = axes.iter().zip(rungs).map(|(axis, &rung)| axis.points(rung, angular)).collect_vec();
            // The units are evaluated once for each input, whatever the noises.
            let inputs: f64 = points.iter().take(self.integrands.width(trial)).product();
            points[0] <= STORED_POINTS && points.iter().product::<f64>() * work + inputs * calls <= budget
        };
        if !fits(&vec![0; axes.len()], ANGULAR_NODES[0], budget / axes.len() as f64) {
            return Err(Obstacle::Points);
        }
        let code = Code::new(&self.integrands, trial, &self.integrands.given);
        let mut integrator = Integrator::new(&code);
        let magnification = magnification(axes);
        let first = integrator.rungs(axes, magnification.powf(-0.5));
        if axes.iter().zip(&first).any(|(axis, &rung)| rung > 0 && rung + 1 == axis.ladder().len()) {
            return Err(Obstacle::Steepness);
        }
        if !fits(&first, ANGULAR_NODES[0], budget) {
            return Err(Obstacle::Points);
        }
        let closed = trial.evaluate(&self.closed);
        let (mut findings, mut last) = (vec![None; self.averages.len()], Vec::<Vec<Outcome>>::new());
        let mut before = Vec::new();
        for (level, angular) in ANGULAR_NODES.into_iter().enumerate() {
            let raised = level.saturating_sub(if self.has_kinks() { ANGULAR_REFINEMENTS } else { 0 });
            let rungs = first.iter().map(|rung| rung + raised).collect_vec();
            if findings.iter().all(Option::is_some) || !fits(&rungs, angular, REFINED * budget) {
                break;
            }
            // A value has settled only if every rule has been made longer.
            let is_longer = |(axis, &rung): (&Axis, &usize)| rung < axis.ladder().len() || axis.ladder().len() == 1;
            let may_settle = raised > 0 && axes.iter().zip(&rungs).all(is_longer);
            let rules = axes.iter().zip(rungs).map(|(axis, rung)| axis.rule(rung, angular)).collect_vec();
            let sums = integrator.integrate(axes, &rules.iter().collect_vec());
            let outcomes = self.outcomes(trial, &closed, (&code, &sums), magnification);
            for (number, finding) in findings.iter_mut().enumerate().filter(|own| own.1.is_none()) {
                *finding = self.conclude(&outcomes[number], last.get(number).filter(|_| may_settle), trial);
            }
            before = std::mem::replace(&mut last, outcomes);
        }
        let open = |number: usize| unsettled(&last[number], before.get(number));
        Ok(findings.into_iter().enumerate().map(|(number, own)| own.unwrap_or_else(|| open(number))).collect())
    }

    /// Adds a term to the components of a value. `sums` has a number for each product of the input's components in it.
    fn add_term(&self, dense: &mut [f64], space: &[Vec<usize>], trial: &Trial, element: Element, sums: &[f64]) {
        let vectors = element.vectors().map(|vector| (vector, trial.components(self.model, vector))).collect_vec();
        let has = |at: &[usize]| {
            if let Element::Identity(level) = element {
                at[0] == at[1] && is_in_level(self.model, at[0], level)
            } else {
                true
            }
        };
        for (total, at) in dense.iter_mut().zip(space).filter(|(_, at)| has(at)) {
            let (factor, product) = vectors.iter().zip(at).fold(
                (1.0, 0),
                |(factor, product), ((vector, components), &axis)| match vector {
                    Vector::Declared(..) => (factor * components[axis], product),
                    Vector::Input(..) => (
                        factor * f64::from(is_in_level(self.model, axis, vector.level())),
                        product * self.integrands.width(trial) + self.integrands.offset(trial, *vector) + axis,
                    ),
                },
            );
            *total += factor * sums[product];
        }
    }

    fn outcomes(
        &self,
        trial: &Trial,
        closed: &[Coefficients],
        (code, sums): (&Code, &Sums),
        magnified: f64,
    ) -> Vec<Vec<Outcome>> {
        let of_average = |(number, average): (usize, &Equation)| {
            let slots = match average.value.kind {
                Kind::Scalar | Kind::Condition => 0,
                Kind::Vector => 1,
                Kind::Operator => 2,
            };
            let (free, space) =
                (self.model.shape(&average.head), components(&vec![trial.dimension; slots]).collect_vec());
            let mut dense = [0, 1].map(|_| vec![0.0; free.iter().product::<usize>() * space.len()]);
            // An integrand may be zero up to rounding.
            let mut rounding = f64::EPSILON.max(code.margins[number]);
            let (is_numerical, mut stated) = (self.closed.is_numerical(number), 0.0_f64);
            for (&(position, element), own) in &closed[number] {
                stated = stated.max(if is_numerical { own.error } else { 0.0 });
                rounding = rounding.max(own.margin());
                self.add_term(&mut dense[0][position * space.len()..], &space, trial, element, &[own.value]);
            }
            let (mut value, mut size) = (0.0_f64, 0.0_f64);
            for (integrand, dense) in
                self.integrands.formulas.values[number].iter().zip(dense[1].chunks_mut(space.len()))
            {
                for term in integrand.terms() {
                    let sums = &sums[code.output(term)];
                    (value, size) =
                        sums.iter().fold((value, size), |most, own| (most.0.max(own[0].abs()), most.1.max(own[1])));
                    self.add_term(dense, &space, trial, term.0, &sums.iter().map(|own| own[0]).collect_vec());
                }
            }
            // The rounding of either side excuses no more than that of numbers near 1.
            let tolerance = ACCURACY * value.max(size / magnified) + ROUNDING * size + rounding.min(100.0 * ROUNDING);
            let outcome = |(position, (at, component))| Outcome {
                at,
                component,
                compiled: dense[0][position],
                is_numerical,
                is_coarse: stated > STATED * size.max(1.0),
                integrated: dense[1][position],
                tolerance: tolerance + stated,
                rounding,
            };
            components(&free).cartesian_product(space).enumerate().map(outcome).collect()
        };
        self.averages.iter().enumerate().map(of_average).collect()
    }
}

fn magnification(axes: &[Axis]) -> f64 {
    if let Measure::Kinked(cones) = &axes[0].measure { cones.magnification() } else { 1.0 }
}

/// `None` if a longer rule is needed. `last` is what a shorter one gave.
fn judge(outcomes: &[Outcome], last: Option<&Vec<Outcome>>, trial: &Trial) -> Option<Finding> {
    if !outcomes.iter().all(|own| (own.miss() + own.tolerance).is_finite()) {
        return Some(Finding::Skipped(Obstacle::NotFinite));
    }
    let worst = outcomes.iter().max_by(|left, right| left.miss().total_cmp(&right.miss()));
    let Some(worst) = worst.filter(|own| own.miss() > own.tolerance) else {
        let is_coarse = outcomes.iter().any(|own| own.is_coarse);
        return Some(if is_coarse {
            Finding::Skipped(Obstacle::Coarse)
        } else {
            Finding::Agrees(outcomes.len(), trial.dimension)
        });
    };
    if !worst.is_numerical && worst.miss() <= worst.rounding {
        return Some(Finding::Skipped(Obstacle::Rounding));
    }
    let is_settled = worst.miss() > worst.tolerance + SETTLED * change(outcomes, last?);
    is_settled.then(|| Finding::Differs(worst.clone(), trial.describe()))
}

/// What is to be said where the longest rule has neither agreed nor settled. `before` is what a shorter one gave.
fn unsettled(last: &[Outcome], before: Option<&Vec<Outcome>>) -> Finding {
    let change = before.map_or(0.0, |before| change(last, before));
    match last.iter().any(|own| own.miss() > GROSS * own.tolerance + DOUBTED * change) {
        true => Finding::Doubted,
        false => Finding::Skipped(Obstacle::Unsettled),
    }
}

fn change(outcomes: &[Outcome], last: &[Outcome]) -> f64 {
    outcomes.iter().zip(last).map(|(own, last)| (own.integrated - last.integrated).abs()).fold(0.0, f64::max)
}
