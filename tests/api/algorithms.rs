//! The built-in models that are a rule and nothing else.

use itertools::Itertools;
use macrodyn::{Curve, Start, runtime::ModelBuilder};

use crate::{
    common::{assert_close, compile, first_point, rhs},
    simulation::assert_drift,
};

/// Each model, and parameters at which all its terms count.
const MODELS: [(&str, &str); 8] = [
    ("weight_decay", "param gamma = 0.3;"),
    ("two_layer", "param gamma = 0.2; param eta_v = 0.6; init w[n] = uniform(0.5, 1.5); init v[i] = uniform(0, 1);"),
    ("heavy_ball", "param gamma = 0.8;"),
    ("adaptive_backprop", ""),
    ("spherical", ""),
    ("dropout", "param p = 0.6;"),
    ("two_teachers", ""),
    ("two_teachers", "param switch = 1;"),
];

fn with(name: &str, settings: &str) -> ModelBuilder {
    settings.split_whitespace().fold(ModelBuilder::load(name).unwrap(), ModelBuilder::set)
}

fn curve(model: &ModelBuilder, until: f64) -> Curve {
    model.compile().unwrap().run().until(until).points(11).rtol(1e-11).atol(1e-13).solve().unwrap()
}

#[test]
fn each_drifts_as_derived() {
    for ((name, parameters), units) in MODELS.into_iter().cartesian_product(["erf", "relu"]) {
        let text = format!("use {name}; size K = 3; size M = 2; activation g = {units}; {parameters}");
        let under_way = compile(&text).problem().set("eta", 0.3).run().until(2.0).solve().unwrap().last();
        let resolution = assert_drift(&text, Start::from(&under_way), 1000, 30_000);
        assert!(resolution < 0.3, "{text}: {resolution}");
    }
}

#[test]
fn each_verifies_with_other_units() {
    let names = MODELS.iter().map(|model| model.0).dedup().chain(["mm_newton", "mm_ngd_single"]);
    for (name, units) in names.cartesian_product(["g=relu", "g=square"]) {
        let report = with(name, units).verify().unwrap_or_else(|error| panic!("{name}: {error}"));
        assert!(report.checks.iter().any(|check| check.standard == "quadrature"), "{report}");
    }
}

#[test]
fn each_has_a_site_symmetric_form() {
    for (name, _) in MODELS {
        let reduced = curve(&with(name, "K=3 eta=0.5").symmetric(), 20.0);
        let start = first_point(&with(name, "K=3").symmetric().compile().unwrap().problem());
        let full = curve(&with(name, "K=3 eta=0.5").start(&start), 20.0);
        assert_close(&reduced.column("eps_g").unwrap(), &full.column("eps_g").unwrap(), 1e-9, name);
    }
}

#[test]
fn each_reduces_to_gd() {
    let shared = "K=3 M=2 eta=0.8 sigma2=0.1";
    let plain = curve(&with("gd", shared), 30.0);
    let distance = |name: &str, settings: &str| {
        let own = curve(&with(name, &format!("{shared} {settings}")), 30.0);
        let values = |curve: &Curve| plain.columns().iter().flat_map(|name| curve.column(name).unwrap()).collect_vec();
        values(&own).iter().zip(values(&plain)).map(|(own, plain)| (own - plain).abs()).fold(0.0, f64::max)
    };
    for (name, same, different) in [
        ("weight_decay", "gamma=0", "gamma=0.01"),
        ("two_layer", "eta_v=0", "eta_v=0.1"),
        ("adaptive_backprop", "beta=1", "beta=1.1"),
        ("dropout", "p=1", "p=0.9"),
        ("two_teachers", "switch=40", "switch=10"),
        ("two_teachers", "switch=10 overlap=1", "switch=10 overlap=0.9"),
    ] {
        assert!(distance(name, same) < 1e-9 && distance(name, different) > 1e-3, "{name} {same}");
    }
    let [slow, fast] = ["gamma=100", "gamma=1000"].map(|gamma| distance("heavy_ball", gamma));
    assert!(fast < 1e-3 && (slow / fast - 10.0).abs() < 0.5, "{slow} and {fast}");
}

#[test]
fn phase_retrieval_has_one_equation_on_the_sphere() {
    let (eta, overlap) = (0.03_f64, 0.4_f64);
    let text = format!("use spherical; activation g = square; size K = 1; init R[i,n] = {overlap};");
    // With e = y² − x² and Q = T = 1: ⟨2x e (y − R x)⟩ = 4 R (1 − R²), and ⟨4x² e²⟩ = 48 (1 − R²).
    let expected = (4.0 * eta - 24.0 * eta.powi(2)) * overlap * (1.0 - overlap.powi(2));
    assert_close(&rhs(&compile(&text).problem().set("eta", eta)), &[0.0, expected], 1e-14, "dQ and dR");
}

#[test]
fn the_second_task_is_learnt_and_the_first_forgotten() {
    let curve = curve(&with("two_teachers", "eta=1 overlap=0.3"), 1000.0);
    let [current, first, second] = ["eps_g", "eps_1", "eps_2"].map(|name| curve.column(name).unwrap());
    // A student that is one teacher has this error on the other.
    let across = 4.0 / std::f64::consts::PI * (0.5_f64.asin() - 0.15_f64.asin());
    assert_close(&[first[4], second[4], first[10], second[10]], &[0.0, across, across, 0.0], 1e-4, "the errors");
    assert_close(&current, &[&first[..5], &second[5..]].concat(), 1e-14, "the task in hand");
}

#[test]
fn a_student_that_is_the_first_teacher_starts_at_their_overlap_with_the_second() {
    let text = "use two_teachers; param overlap = 0.9; init Q[i,k] = kron(i,k); init R[i,n] = kron(i,n);";
    let across = 4.0 / std::f64::consts::PI * (0.5_f64.asin() - 0.45_f64.asin());
    assert_close(&[first_point(&compile(text).problem()).scalar("eps_2").unwrap()], &[across], 1e-14, "eps_2");
}

#[test]
fn bernoulli_noises_are_equal_only_at_equal_indices() {
    let text = "size K = 3; index i, j: K; state s; d s = 0;
        let p[i] = pos(i) / 10; noise b[i] ~ bernoulli(p[i]); noise c ~ bernoulli(0.25); noise z ~ variance(2);
        output square = avg(sum(i, b[i])^2); output cube = avg((b[2] - p[2])^3); output mixed = avg((c * z + b[1])^2);";
    let point = first_point(&compile(text).problem());
    let expected = [0.36 + 0.09 + 0.16 + 0.21, 0.2 * 0.8 * 0.6, 0.6];
    assert_close(&["square", "cube", "mixed"].map(|name| point.scalar(name).unwrap()), &expected, 1e-15, "moments");
}

#[test]
fn a_chance_lies_between_zero_and_one() {
    for chance in ["p=1.5", "p=-0.1", "p=0.5+alpha"] {
        let error = with("dropout", chance).compile().unwrap().run().until(5.0).solve().unwrap_err().to_string();
        assert!(error.contains("chance of `keep`"), "{error}");
        let simulated =
            with("dropout", chance).simulation().and_then(|own| Ok(own.dimension(20).until(5.0).solve()?));
        assert!(simulated.unwrap_err().to_string().contains("chance of `keep`"), "{chance}");
    }
}
