//! The rule on real vectors, as a check of the derived equations.

use itertools::Itertools;
use macrodyn::{By, Error, Means, Start, runtime::ModelBuilder};
use rand::{SeedableRng, seq::IndexedRandom};
use rand_chacha::ChaCha8Rng;

use crate::{
    common::{SYSTEMS, assert_close, first_point, rhs, rule_alone},
    short_forms::assert_simulated,
    states::Overlaps,
};

/// Holds N Δ(u·v) at fixed weights against the derived right-hand side, and gives the largest error that
/// would have passed, as a part of the largest entry.
#[track_caller]
pub fn assert_drift(text: &str, start: Start, dimension: usize, examples: usize) -> f64 {
    assert_model_drifts(
        &ModelBuilder::parse(text).set("eta=0.7").set("sigma2=0.2").start(start),
        text,
        dimension,
        examples,
    )
}

#[track_caller]
pub fn assert_model_drifts(model: &ModelBuilder, text: &str, dimension: usize, examples: usize) -> f64 {
    let problem = model.compile().unwrap_or_else(|error| panic!("{text}\n{error}")).problem();
    let derived = first_point(&problem).wholes_of(&rhs(&problem));
    let sampled = model.simulation().unwrap().dimension(dimension).drift(examples).unwrap();
    let largest = derived.iter().fold(0.0, |largest: f64, value| largest.max(value.abs()));
    let allowed = |((mean, error), derived): (&(f64, f64), &f64)| {
        // The terms that derivation drops have means of order 1/N, which no number of examples removes.
        let allowed = 4.5 * error + 5.0 * largest.max(1.0) / dimension as f64;
        assert!((mean - derived).abs() <= allowed, "{text}\n{mean} ± {error} for {derived}");
        allowed / largest
    };
    sampled.iter().zip_eq(&derived).map(allowed).fold(0.0, f64::max)
}

#[test]
fn the_five_systems_drift_as_derived() {
    for (name, momenta) in SYSTEMS {
        let resolution = assert_drift(&rule_alone(name), Overlaps::random(3, 2).start(momenta), 2000, 50_000);
        assert!(resolution < 0.1, "{name}: {resolution}");
    }
}

/// Each scalar is at `@`, and the square of any product of one from each list has a closed form.
const FIXED: [&str; 6] =
    ["eta", "v[@]", "sqrt(1 + C[@,@])", "if(Q[@,@] < Q[1,1], 0.5, -1)", "1 / (1 + eps_g)", "exp(-E[@,@] - 1 / N)"];
const ODD: [&str; 5] = ["1", "error", "(error + rho)", "g(x[@] - z[@])", "tau[@]"];
const EVEN: [&str; 4] = ["1", "g'(x[@])", "y[1] * g'(z[@] + x[@])", "dot(xi, xi) / (N + 1)"];
const VECTORS: [&str; 9] = [
    "xi / N",
    "xi / dot(xi, xi)",
    "J[@] / N",
    "B[2] / N",
    "Omega[@] / (N + Q[@,@])",
    "outer(xi, xi) * Omega[@] / N",
    "P[@] * xi / N",
    "diff(g(x[@]) + Q[@,@], J[@]) / N",
    "avg(delta[@] * xi) / N",
];

pub fn random_rule(seed: u64) -> String {
    let generator = &mut ChaCha8Rng::seed_from_u64(seed);
    let mut pick = |choices: &[&str]| choices.choose(generator).unwrap().to_string();
    let mut term = |last: &[&str]| {
        let product = [&FIXED[..], &ODD, &EVEN, last].map(&mut pick).join(" * ");
        pick(&["#", "-#", "sum(j, Q[i,j] * $)"])
            .replace('#', &product.replace('@', "i"))
            .replace('$', &product.replace('@', "j"))
    };
    let [first, second, third] = [(); 3].map(|()| term(&VECTORS));
    let plain = term(&["1 / N", "sin(2 / N)", "(sqrt(1 + v[@]^2 / N) - 1)"]);
    let step = [
        "u[i] - J[i]",
        "u[i] * sqrt(Q[i,i] / dot(u[i], u[i])) - J[i]",
        "u[i] * ((1 + Q[i,i]) / (1 + dot(u[i], u[i])))^2 - J[i]",
    ][seed as usize % 3];
    format!(
        "use momentum; state v[i]; init v[i] = uniform(0.5, 1); noise tau[i] ~ variance(0.3 + v[i]);
         let P[i] = (1 + Q[i,i]) * identity - outer(J[i], Omega[i]);
         let u[i] = J[i] + ({first}) + ({second});
         update J[i] += {step}; update Omega[i] += {third}; update v[i] += {plain};"
    )
}

#[test]
pub fn random_rules_drift_as_derived() {
    let seeds = std::env::var("MACRODYN_SEEDS").map_or(30, |seeds| seeds.parse().unwrap());
    let resolutions =
        (0..seeds).map(|seed| assert_drift(&random_rule(seed), Overlaps::random(2, 2).start(true), 2000, 20_000));
    let resolutions = resolutions.sorted_by(f64::total_cmp).collect_vec();
    assert!(resolutions[resolutions.len() / 2] < 0.1, "{resolutions:?}");
}

/// The root mean square of a run's distance from the curve of the equations, over the rows and the states.
fn distance(model: &ModelBuilder, dimension: usize, runs: usize) -> (f64, Means) {
    let curve = model.compile().unwrap().run().until(10.0).points(11).solve().unwrap();
    let means =
        model.simulation().unwrap().dimension(dimension).runs(runs).threads(2).until(10.0).points(11).solve().unwrap();
    let values = curve.columns().len();
    assert_eq!(means.columns()[..values], curve.columns());
    assert_close(&means.rows()[0][..values], &curve.rows()[0], 1e-14, "the start");
    let squares = means.rows().iter().zip(curve.rows()).flat_map(|(row, exact)| {
        (1..values).map(|at| (row[at] - exact[at]).powi(2) + (runs - 1) as f64 * row[values - 1 + at].powi(2))
    });
    ((squares.sum::<f64>() / (11 * values) as f64).sqrt(), means)
}

#[test]
fn runs_approach_the_curve_as_n_grows() {
    for (name, momenta, rate) in [("gd", false, "eta=1"), ("mm_ngd", true, "eta=0.15")] {
        let model =
            ModelBuilder::load(name).unwrap().set(rate).set("sigma2=0.05").start(Overlaps::random(2, 2).start(momenta));
        let distances = [64, 256, 1024, 4096].map(|dimension| distance(&model, dimension, 8).0);
        // Fluctuations fall as 1/√N, so by 8 in all. A wrong equation would leave a floor.
        assert!(
            distances.is_sorted_by(|near, far| near > far) && distances[0] > 5.0 * distances[3],
            "{name}: {distances:?}"
        );
        assert!(distances[3] < 0.015, "{name}: {distances:?}");
    }
}

#[test]
fn seeds_choose_the_examples_and_threads_change_nothing() {
    let model = ModelBuilder::load("ngd").unwrap();
    let rows = |seed, threads| {
        model.simulation().unwrap().dimension(50).seed(seed).threads(threads).at([1.0]).solve().unwrap().rows().to_vec()
    };
    assert_eq!(rows(1, 1), rows(1, 2));
    assert_ne!(rows(1, 1), rows(2, 1));
}

#[test]
fn the_site_symmetric_form_gives_its_start_and_its_columns() {
    let model = ModelBuilder::load("gd").unwrap().set("K=3").set("eta=0.5").symmetric();
    let (distance, means) = distance(&model, 2000, 4);
    assert!(distance < 0.01 && means.column("R_off_se").unwrap()[5] > 0.0, "{distance}");
}

#[test]
fn a_rule_needs_no_closed_form_and_not_every_overlap() {
    let perceptron =
        "vector W; const vector B; const vector unused; state Q = dot(W, W); state R = dot(W, B); const T = dot(B, B);
        state clock; d clock = 2; init Q = 1; init R = 0.6; init T = 1; output error = acos(R / sqrt(Q * T)) / pi;
        let y = dot(B, xi); update W += if(dot(W, xi) * y < 0, if(y > 0, xi, -xi), 0) / N;";
    let simulation = || ModelBuilder::parse(perceptron).simulation().unwrap();
    // With the angle θ between the two, dR = (1 − cos θ) / √(2π) and dQ = θ/π − 2 dR.
    let rate = 0.4 / std::f64::consts::TAU.sqrt();
    let expected = [0.6_f64.acos() / std::f64::consts::PI - 2.0 * rate, rate, 2.0];
    for ((mean, error), expected) in simulation().drift(50_000).unwrap().into_iter().zip(expected) {
        assert!((mean - expected).abs() < 4.0 * error + 1e-3 && error < 0.003, "{mean} ± {error} for {expected}");
    }
    let means = simulation().dimension(200).runs(1).at([0.0, 20.0]).solve().unwrap();
    assert_eq!(means.columns(), ["alpha", "error", "Q", "R", "clock"]);
    assert!(means.rows()[1][1] < 0.7 * means.rows()[0][1] && (means.rows()[1][4] - 40.0).abs() < 1e-9);
}

#[test]
fn a_simulation_that_diverges_keeps_its_rows() {
    let model = ModelBuilder::parse("use committee; update J[i] += 30 / N * x[i] * xi;");
    let Err(Error::Simulation(means)) = model.simulation().unwrap().dimension(50).until(100.0).solve() else {
        panic!()
    };
    assert!((1..100).contains(&means.rows().len()) && means.rows().iter().flatten().all(|value| value.is_finite()));
}

#[test]
fn a_field_gets_the_length_of_its_vector() {
    // ΔR = y² / N, and B has the length 1.
    let rule = "vector W; const vector B; state R = dot(W, B); update W += dot(B, xi) * xi / N;";
    assert_simulated(&ModelBuilder::parse(rule), By::Overlaps, 1000, 1.0, &["R"]);
}
