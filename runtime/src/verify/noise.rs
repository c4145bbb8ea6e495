//! The derived covariance of a step, held against that of real examples.

use itertools::Itertools;
use macrodyn_core::{Model, Purpose};
use macrodyn_solver::{self as solver, Problem, short};

use crate::{ModelBuilder, model::finite::band_programs, verdict::Check};

/// A difference counts from so many standard errors of independent examples, which Sobol points beat, and this part of the
/// variances, for their tails.
const ERRORS: f64 = 6.0;
const TAILS: f64 = 0.02;
/// The largest relative standard error of a variance that is compared.
const RESOLVED: f64 = 0.04;
/// The most equations that are worth the time.
const EQUATIONS: usize = 60;

/// The check at the model's own sizes, a little way along its curve. There is none if D is not derived there, since a run
/// then takes it from examples too.
pub fn check(builder: &ModelBuilder, model: &Model, notes: &mut Vec<String>) -> Option<Check> {
    let place = model.updates.first()?.1.value.span;
    let problem = builder
        .meant_for(Purpose::Run)
        .compile()
        .ok()
        .filter(|own| !own.code.system.layout().site_symmetric)?
        .problem();
    let model = &builder.meant_for(Purpose::Run).checked().ok()?;
    let names = problem.evaluator().ok()?.components();
    let programs = (names.len() <= EQUATIONS && model.levels.is_none()).then(|| band_programs(model).ok())??;
    programs.noise.as_ref()?;
    let later = problem.clone().run().rtol(1e-4).at([1.0]).solve().ok();
    let problem = later.iter().fold(problem, |own, curve| Problem::start(own, &curve.last()));
    let [derived, sampled, errors] = solver::noise_at_start(&problem, &programs)
        .map_err(|error| notes.push(format!("the noise D is not checked, since examples give none: {error}")))
        .ok()??;
    // Rare events and heavy tails leave the examples no error to judge by.
    let is_resolved = |&own: &usize| errors[(own, own)] < RESOLVED * sampled[(own, own)];
    let resolved = (0..names.len()).filter(is_resolved).collect_vec();
    resolved.first()?;
    let differs = |&(row, column): &(usize, usize)| {
        let scale = (derived[(row, row)] * derived[(column, column)]).abs().sqrt();
        (derived[(row, column)] - sampled[(row, column)]).abs()
            > ERRORS * errors[(row, column)] + TAILS * scale + 1e-7 * derived.amax()
    };
    let failure = resolved.iter().copied().cartesian_product(resolved.clone()).find(differs).map(|at| {
        let [derived, sampled, error] = [&derived, &sampled, &errors].map(|own| short(own[at]));
        format!(
            "the covariance of the steps of {} and {} is derived as {derived}, but examples give {sampled} ± {error}",
            names[at.0], names[at.1]
        )
    });
    Some(Check {
        subject: "the noise D".to_owned(),
        place: super::checks::place(model, place),
        standard: "examples".to_owned(),
        values: resolved.len() * (resolved.len() + 1) / 2,
        dimensions: 0,
        failure,
        unchecked: None,
        is_average: false,
    })
}
