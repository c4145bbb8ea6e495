//! `verify` on models whose averages have no closed form.

use itertools::Itertools;
use macrodyn::runtime::{Error, ModelBuilder, Report};

const BIASES: &str = "use committee; state b[i]; const c[n];
    override let x[i] = dot(J[i], xi) + b[i];
    override let y[n] = dot(B[n], xi) + c[n];
    update J[i] += eta / N * delta[i] * xi;
    update b[i] += eta / N * delta[i];";
const CLIPPED: &str = "use committee; update J[i] += eta / N * g'(x[i]) * max(-0.3, min(0.3, error)) * xi;";
const SOFT_LABELS: &str = "use committee;
    let p = 1 / (1 + exp(-sum(n, g(y[n]))));
    let q = 1 / (1 + exp(-sum(j, g(x[j]))));
    update J[i] += eta / N * (p - q) * g'(x[i]) * xi;";
const OPTIMAL: &str = "vector J; const vector B; state Q = dot(J, J); state R = dot(J, B); const T = dot(B, B);
    let label = sign(dot(B, xi));
    let width = sqrt(Q * (Q * T / R^2 - 1));
    let t = label * dot(J, xi) / width;
    update J += label * width * sqrt(2 / pi) * exp(-t^2 / 2) / erfc(-t / sqrt(2)) * xi / N;";

fn one_unit(text: &str) -> ModelBuilder {
    ModelBuilder::parse(text).set("K=1").set("M=1")
}

#[track_caller]
fn refuted(outcome: Result<Report, Error>) -> Report {
    match outcome {
        Err(Error::Refuted(report)) => *report,
        other => panic!("it is not refuted: {other:?}"),
    }
}

#[test]
fn right_models_pass_in_as_many_dimensions_as_a_term_has_fields() {
    let gd = || ModelBuilder::load("gd").unwrap();
    let cases = [
        (gd().set("g(u)=tanh(u)"), 4),
        (gd().set("g(u)=max(-1,min(1,u))").set("K=2").set("M=2"), 4),
        (ModelBuilder::parse(BIASES), 4),
        (one_unit(BIASES).set("g=relu"), 3),
        (one_unit(CLIPPED), 3),
        (ModelBuilder::parse(SOFT_LABELS).set("K=2").set("M=1"), 4),
        (ModelBuilder::parse(OPTIMAL), 3),
    ];
    for (model, dimensions) in cases {
        let report = model.verify().unwrap();
        let averages = report.checks.iter().filter(|check| check.standard == "quadrature").collect_vec();
        assert!(averages.len() >= 3 && averages.iter().all(|check| check.dimensions == dimensions), "{report}");
    }
}

#[test]
fn a_numerical_average_is_held_to_a_part_in_a_hundred_thousand() {
    // Each is Stein's lemma or Price's theorem.
    let claims = [
        ("avg(x[1] * t(y[1]))", "R[1,1] * avg(t'(y[1]))"),
        ("diff(avg(t(x[1]) * t(y[1])), R[1,1])", "avg(t'(x[1]) * t'(y[1]))"),
        ("diff(avg(t(x[1])^2), Q[1,1])", "avg(t'(x[1])^2 + t(x[1]) * t''(x[1]))"),
        ("diff(avg(h(x[1] - eta) * t(y[1])), eta)", "-avg(h'(x[1] - eta) * t(y[1]))"),
        ("diff(avg(min(eta, error)), eta)", "avg(step(error - eta))"),
        ("avg(h'(x[1] - eta) * xi)", "avg(h''(x[1] - eta)) * J[1]"),
        ("diff(avg(t(eta * x[1] * y[1])), eta)", "avg(x[1] * y[1] * t'(eta * x[1] * y[1]))"),
        (
            "diff(avg(t(x[1] + avg(t(eta * y[1])^2))), eta)",
            "avg(t'(x[1] + avg(t(eta * y[1])^2))) * diff(avg(t(eta * y[1])^2), eta)",
        ),
    ];
    for (left, right) in claims {
        let claim = |factor: &str| {
            one_unit(&format!(
                "use committee; activation h = relu; activation t = tanh; claim {left} == {factor} * ({right});"
            ))
        };
        claim("1").verify().unwrap_or_else(|error| panic!("{left}: {error}"));
        assert_eq!(refuted(claim("1.00001").verifier().quickly().verify()).failures().count(), 1, "{left}");
    }
}

#[test]
fn a_line_is_held_as_finely_where_a_run_would_sample_its_average() {
    let model = |factor: &str| {
        let line = format!("d R[i,n] = {factor} * eta * avg(g'(x[i]) * y[n] * (p - q));");
        ModelBuilder::parse(&format!("{SOFT_LABELS} {line}")).set("K=3").set("M=2").verifier().quickly().verify()
    };
    model("1").unwrap();
    assert_eq!(refuted(model("1.00001")).failures().count(), 1);
}

#[test]
fn an_average_that_cannot_be_integrated_has_not_passed() {
    let cases = [
        ("avg(diff(step(error - eta), eta))", "δ on a curved surface"),
        ("avg(h'''(x[1] - eta) * tanh(y[1]))", "derivative of δ"),
    ];
    for (average, cause) in cases {
        let report = refuted(one_unit(&format!("use committee; activation h = relu; output o = {average};")).verify());
        let check = report.unchecked().exactly_one().ok().expect(average);
        assert!(check.unchecked.as_ref().unwrap().contains(cause) && report.failures().count() == 0, "{report}");
    }
}
