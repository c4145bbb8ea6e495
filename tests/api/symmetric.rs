//! The site-symmetric form against the full one.

use macrodyn::{
    Point, Problem, SiteMatrix, Start,
    runtime::{ModelBuilder, Notation},
};
use num_dual::Dual64;

use crate::{
    common::{self, SYSTEMS, assert_close, first_point},
    corpus,
    random_models::RandomModel,
};

const SITES: [usize; 5] = [1, 2, 3, 5, 8];

macrodyn::model! { struct Reduced(symmetric); use gd; }

/// Valid overlaps for up to eight sites.
fn overlaps(momenta: bool) -> Start {
    let values =
        [("Q", 0.6, 0.1), ("R", 0.3, 0.04), ("T", 1.1, 0.05), ("C", 0.2, 0.01), ("D", 0.05, -0.01), ("E", 0.03, 0.005)];
    values[..if momenta { 6 } else { 3 }]
        .iter()
        .fold(Start::default(), |start, &(name, diag, off)| start.with(name, SiteMatrix { diag, off }))
}

/// The reduced form's numbers, spread over all components of the full form's states.
pub fn spread(values: &[f64], reduced: &Point, full: &Point) -> Vec<f64> {
    let pairs = reduced.layout().states.iter().zip(&full.layout().states);
    pairs
        .flat_map(|(few, many)| many.stored_components().into_iter().map(|at| values[few.offset + few.position(&at)]))
        .collect()
}

/// Compares the right-hand sides and J·v at the reduced model's start, and gives both problems.
#[track_caller]
pub fn check(model: &ModelBuilder, what: &str) -> [Problem; 2] {
    let reduced = model.clone().symmetric().compile().unwrap_or_else(|error| panic!("{what}: {error}")).problem();
    let few = first_point(&reduced);
    let full = model.compile().unwrap().problem().start(&few);
    let many = first_point(&full);
    let with_scale = |values: &[f64]| [values, &[1.0]].concat();
    assert_close(
        &with_scale(&spread(&common::rhs(&reduced), &few, &many)),
        &with_scale(&common::rhs(&full)),
        1e-12,
        what,
    );

    let direction = corpus::direction(few.state().len());
    let slopes =
        spread(reduced.evaluator().unwrap().jacobian_product(0.0, few.state(), &direction).unwrap(), &few, &many);
    // The interpreter on dual numbers, so that neither the reduction nor the linearisation checks itself.
    let expected = corpus::interpreted_along(model, &full, &spread(&direction, &few, &many));
    assert_close(
        &with_scale(&slopes),
        &with_scale(&expected.iter().map(|value: &Dual64| value.eps).collect::<Vec<_>>()),
        1e-10,
        what,
    );
    [reduced, full]
}

#[test]
fn models_reduce() {
    for ((name, momenta), sites) in SYSTEMS.into_iter().flat_map(|system| SITES.map(|sites| (system, sites))) {
        let model = ModelBuilder::load(name)
            .unwrap()
            .set(format!("K={sites}"))
            .set("sigma2=0.1")
            .set("eta=0.02")
            .start(overlaps(momenta));
        let what = format!("{name} at {sites}");
        let [reduced, full] = check(&model, &what)
            .map(|problem| problem.run().until(5.0).points(6).rtol(1e-11).atol(1e-13).solve().unwrap());
        assert_close(&reduced.column("eps_g").unwrap(), &full.column("eps_g").unwrap(), 1e-8, &what);
    }
}

#[test]
fn random_expressions_reduce() {
    for (seed, sites) in (0..40).zip(SITES.into_iter().cycle()) {
        let text = RandomModel::new(seed, [sites; 2], 5, true).to_string();
        let [reduced, _] = check(&ModelBuilder::parse(&text), &text);
        let printed = common::compile(&ModelBuilder::parse(&text).symmetric().expand(Notation::Eq).unwrap());
        assert_eq!(
            printed.problem().evaluator().unwrap().components().len(),
            reduced.evaluator().unwrap().components().len()
        );
    }
}

#[test]
fn derivatives_and_solves_reduce() {
    let text = "use ngd; state X[i,k]; state Y[i];
        d X[i,k] = diff(eps_g, Q[i,k]) + sum(j, dot(J[i], inverse(A)[k,j] * F[j]));
        d Y[i] = sum(j, diff(V[i,j], Q[j,j])) + dot(J[i], diff(sum(j, V[j,j]), J[i]));";
    for sites in [1, 2, 3] {
        check(&ModelBuilder::parse(text).set(format!("K={sites}")).start(overlaps(false)), &format!("at {sites}"));
    }
}

#[test]
fn a_pattern_with_too_many_sites_leaves_no_nan() {
    let text = "size K = 1; index i, j, k: K; state S[i,k]; init S[i,k] = kron(i,k); d S[i,k] = sum(j, 1 / S[i,j]) + ln(S[i,k]);";
    let model = ModelBuilder::parse(text).symmetric().compile().unwrap();
    assert_eq!(common::rhs(&model.problem()), [1.0, 0.0]);
}

#[test]
fn the_number_of_sites_is_a_field_and_no_part_of_the_code() {
    let point = first_point(&Reduced { K: 1_000_000, ..Default::default() }.problem());
    assert!(point.eps_g() > 1e4 && point.Q().diag > 0.1 && point.T() == SiteMatrix { diag: 1.0, off: 0.0 });
    assert!(Reduced { K: 0, ..Default::default() }.run().solve().unwrap_err().to_string().contains("at least 1"));
    let blocks = |sites: &str| {
        let code = ModelBuilder::load("ngd").unwrap().set(sites).symmetric().expand(Notation::Rust).unwrap();
        code.split_once("mod blocks").unwrap().1.to_owned()
    };
    assert_eq!(blocks("K=2"), blocks("K=1e6"));
}
