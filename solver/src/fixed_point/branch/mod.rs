//! Continuation: a fixed point is followed as a parameter changes, through folds, and its bifurcations are located.

mod corrector;
mod result;
mod segment;
mod walk;

use itertools::Itertools;
use nalgebra::{Complex, DVector};

pub use self::result::{Bifurcation, BifurcationKind, Branch, BranchEnd, Equilibrium};
use self::{
    corrector::{Corrector, Family, Node},
    walk::Walk,
};
use super::newton::{Newton, NoRoot, REPORTED_UNCERTAINTY, Root};
use crate::{
    error::Error,
    format::short,
    limits,
    numerics::{slices::largest, spectrum},
    problem::Problem,
    results::point::Point,
    start::Start,
};

/// A start at which the equations degenerate is moved by this part of the range.
const ASIDE: f64 = 1e-4;
/// On its way to the range, a branch may lead away from it by this many times its width and its distance.
const DETOUR: f64 = 3.0;

/// Refuses what cannot be followed, before any point is sought. Gives the parameter's number.
pub fn check(problem: &Problem, name: &str, [low, high]: [f64; 2]) -> Result<usize, Error> {
    let (refuse, setup) = (|why: String| Err(Error::Setting(why)), &problem.setup);
    let (number, equations) = (problem.parameter(name)?, setup.layout.state_len());
    if !(low < high && (high - low).is_finite()) {
        return refuse(format!("the range of `{name}` must rise between two finite ends, but is {low}..{high}"));
    } else if high - low < 1e-6 * low.abs().max(high.abs()) {
        return refuse(format!("the range of `{name}` must be wider than 1e-6 of its ends, but is {low}..{high}"));
    } else if equations > limits::BRANCH_EQUATIONS {
        return refuse(format!(
            "a branch is followed for up to {} equations, and this model has {equations}; \
             the site-symmetric form takes any K",
            limits::BRANCH_EQUATIONS
        ));
    }
    let (program, tensors) = (setup.system.program(), setup.layout.tensors().collect_vec());
    let inits = program.inits.iter().filter(|own| own.parameters.contains(&number));
    let (given, free): (Vec<_>, Vec<_>) = inits
        .filter(|own| own.tensor >= setup.layout.states.len())
        .map(|own| &tensors[own.tensor].name)
        .partition(|name| setup.start.get(name).is_some());
    let is_shaping = program.spectra.iter().any(|own| own.parameters.contains(&number));
    if setup.layout.parameters[number].read_during_run || is_shaping || !free.is_empty() {
        return Ok(number);
    }
    refuse(match given.first() {
        Some(constant) => {
            format!(
                "`{name}` has no effect: it only sets `{constant}`, which the state gives; take that out of the state"
            )
        }
        None => format!("`{name}` has no effect on the equations, so no fixed point moves with it"),
    })
}

/// The branch through a fixed point, at which the parameter has this value.
pub fn follow(
    problem: Problem,
    (name, value): (&str, f64),
    range: [f64; 2],
    found: &Point,
    tick: &mut dyn FnMut() -> Result<(), NoRoot>,
) -> Result<Branch, Error> {
    let guess = problem.evaluator()?.start().1.to_vec();
    let family = Family { fallback: fallback(&problem, found)?, problem, name: name.to_owned(), alpha: found.alpha };
    let lost = |cause: NoRoot| {
        Error::NotFound(format!("the fixed point at {name} = {} cannot be followed: {cause}", short(value)))
    };
    let (value, root) = regular_start(&family, (value, found.state()), range, tick).map_err(lost)?;
    let place = DVector::from(root.state.clone()).push(value);
    let scale = Some(largest(&guess).max(largest(&root.state))).filter(|own| own.is_normal()).unwrap_or(1.0);
    let mut corrector = Corrector {
        family,
        neutral: root.neutral_directions,
        sizes: itertools::izip!(&guess, &root.state).map(|(guess, own)| guess.abs().max(own.abs())).collect(),
        units: place.map(|_| scale),
        is_wide: false,
        warning: None,
        tick,
    };
    corrector.units[guess.len()] = (range[1] - range[0]).min(if value == 0.0 { f64::INFINITY } else { value.abs() });
    let upwards = DVector::zeros(guess.len()).push(1.0);
    let start = match corrector.correct_or_widen(&place, &upwards, true) {
        Err(NoRoot::Failed(_)) if corrector.widen() => corrector.correct(&place, &upwards, true),
        outcome => outcome,
    };
    let start = start.map_err(lost)?;
    // A state that starts near zero takes its scale from how fast it moves.
    let speed =
        largest(&start.tangent.as_slice()[..guess.len()]) * (range[1] - range[0]) / corrector.units[guess.len()];
    let mut walk = Walk { corrector: &mut corrector, range, scales: [scale.max(speed.min(1.0)), value.abs()] };
    let (nodes, ends) = match (range[0]..=range[1]).contains(&value) {
        true => both_ways(&mut walk, start),
        false => {
            let entry = approach(&mut walk, start, name)?;
            let (nodes, end) = walk.from(&entry);
            ([vec![entry], nodes].concat(), [BranchEnd::Range, end])
        }
    };
    if let ([_], Some(BranchEnd::Lost(reason))) = (&nodes[..], ends.iter().find(|own| **own != BranchEnd::Range)) {
        return Err(lost(reason.clone().into()));
    }
    Ok(branch(corrector, nodes, ends))
}

/// The problem with a start that any constants allow: vectors of no length, and the point's other states.
fn fallback(problem: &Problem, found: &Point) -> Result<Problem, Error> {
    let (states, mut state) = (&problem.setup.layout.states, found.state().to_vec());
    states.iter().filter(|own| own.overlap.is_some()).for_each(|own| state[own.slots()].fill(0.0));
    let blank = Start::from(&problem.evaluator()?.last_point(found.alpha, &state));
    let given = states.iter().filter_map(|own| Some((&own.name, blank.get(&own.name)?.clone())));
    Ok(problem.clone().start(given.fold(problem.setup.start.clone(), |start, (name, values)| start.with(name, values))))
}

/// The point itself, or one just beside it if that has fewer neutral directions, as it does beside a bifurcation.
fn regular_start(
    family: &Family,
    (value, state): (f64, &[f64]),
    [low, high]: [f64; 2],
    tick: &mut dyn FnMut() -> Result<(), NoRoot>,
) -> Result<(f64, Root), NoRoot> {
    let mut solve = |value: f64, guess: &[f64]| Newton { equations: family.at(value)?, tick }.solve(guess);
    let root = solve(value, state)?;
    let inwards = (ASIDE * (high - low)).copysign(low.midpoint(high) - value);
    let sides = [value + inwards, value - inwards].into_iter().filter(|_| root.neutral_directions > 0);
    let mut beside = sides.filter_map(|at| Some((at, solve(at, state).ok()?)));
    Ok(beside.find(|own| own.1.neutral_directions < root.neutral_directions).unwrap_or((value, root.clone())))
}

fn reversed(node: &Node) -> Node {
    Node { tangent: -&node.tangent, ..node.clone() }
}

fn both_ways(walk: &mut Walk, start: Node) -> (Vec<Node>, [BranchEnd; 2]) {
    let sizes = walk.corrector.sizes.clone();
    let (ahead, last) = walk.from(&start);
    walk.corrector.sizes = sizes;
    let (mut behind, first) = match last {
        BranchEnd::Closed | BranchEnd::Interrupted => (Vec::new(), last.clone()),
        _ => walk.from(&reversed(&start)),
    };
    behind.reverse();
    ([behind, vec![start], ahead].concat(), [first, last])
}

/// Where the branch through a start outside the range enters that.
fn approach(walk: &mut Walk, start: Node, name: &str) -> Result<Node, Error> {
    let ([low, high], value) = (walk.range, start.value());
    let edge = value.clamp(low, high);
    let far = value + DETOUR * ((value - edge).abs() + high - low).copysign(value - edge);
    let mut outside = Walk { corrector: walk.corrector, range: [edge.min(far), edge.max(far)], scales: walk.scales };
    let (mut nearest, mut why) = (value, String::new());
    let towards = if value < low { start } else { reversed(&start) };
    for first in [towards.clone(), reversed(&towards)] {
        let (mut nodes, end) = outside.from(&first);
        nearest = nodes
            .iter()
            .map(Node::value)
            .fold(nearest, |best, own| if (own - edge).abs() < (best - edge).abs() { own } else { best });
        match (end, nodes.pop()) {
            (BranchEnd::Range, Some(last)) if (last.value() - edge).abs() < (last.value() - far).abs() => {
                return Ok(last);
            }
            (end @ BranchEnd::Interrupted, _) => return Err(Error::NotFound(end.to_string())),
            (BranchEnd::Range | BranchEnd::Closed, _) if why.is_empty() => why = "it turns back".to_owned(),
            (end, _) if why.is_empty() => why = end.to_string(),
            _ => {}
        }
    }
    Err(Error::NotFound(format!(
        "the branch from {name} = {} does not reach the range {}..{}: it comes no nearer than {}, and {why}; \
         set `{name}` to a value in the range",
        short(value),
        short(low),
        short(high),
        short(nearest)
    )))
}

fn branch(corrector: Corrector, mut nodes: Vec<Node>, mut ends: [BranchEnd; 2]) -> Branch {
    let Corrector { family: Family { name, .. }, neutral, warning, .. } = corrector;
    if nodes[0].value() > nodes[nodes.len() - 1].value() {
        nodes.reverse();
        ends.reverse();
    }
    let mut warnings = Vec::from_iter(warning);
    for (end, node) in ends.iter().zip([&nodes[0], &nodes[nodes.len() - 1]]) {
        if matches!(end, BranchEnd::Overlaps | BranchEnd::Diverges | BranchEnd::Lost(_)) {
            warnings.push(format!("the branch ends at {name} = {}: {end}", short(node.value())));
        }
    }
    if neutral > 0 {
        warnings.push(format!(
            "the points are neutral in {neutral} of their directions, which the stability leaves out; \
             if those lead to other fixed points, this is one path among them"
        ));
    }
    // Any point is uncertain beside a bifurcation, so it is the median that tells of the equations.
    let uncertainty = nodes.iter().map(|own| own.uncertainty).sorted_by(f64::total_cmp).nth(nodes.len() / 2);
    if let Some(part) = uncertainty.filter(|&own| own > REPORTED_UNCERTAINTY) {
        warnings.push(format!(
            "rounding in the equations may have moved the points by {part:.0e} of themselves, and the bifurcations by more"
        ));
    }
    let bifurcations = nodes.iter().enumerate().flat_map(|(point, node)| {
        let value = node.value();
        node.crossings.iter().map(move |&(kind, multiplicity, frequency)| Bifurcation {
            kind,
            value,
            point,
            multiplicity,
            frequency,
        })
    });
    let bifurcations = bifurcations.collect();
    let points = nodes.into_iter().map(|node| {
        let (value, unstable, mut eigenvalues) = (node.value(), node.unstable(), node.eigenvalues);
        let escape_rate = eigenvalues.iter().map(|own| own.re).reduce(f64::max).unwrap_or(0.0);
        eigenvalues.extend(std::iter::repeat_n(Complex::default(), neutral));
        spectrum::sort(&mut eigenvalues);
        Equilibrium { value, state: node.point, eigenvalues, escape_rate, unstable }
    });
    Branch { parameter: name, points: points.collect(), bifurcations, ends, is_timed: false, warnings }
}
