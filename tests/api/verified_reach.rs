//! How far `verify` reaches: in sizes, in the lengths of vectors, and in the integrands of averages.

use itertools::Itertools;
use macrodyn::runtime::{Error, ModelBuilder, Report};

use crate::identities::VECTOR;

#[track_caller]
fn refuted(model: ModelBuilder) -> Report {
    match model.verifier().quickly().verify() {
        Err(Error::Refuted(report)) => *report,
        other => panic!("it is not refuted: {other:?}\n{model:?}"),
    }
}

fn scaled(factor: &str) -> ModelBuilder {
    ModelBuilder::parse(&format!("use gd; override d R[i,n] = eta * avg(delta[i] * y[n]) * {factor};"))
}

#[test]
fn a_line_that_is_wrong_at_some_sizes_or_lengths_fails() {
    for factor in [
        "if(K >= 5, 2, 1)",
        "if(K >= 40, 2, 1)",
        "if(K + M < 3, 2, 1)",
        "if(K > 2 * M + 3, 2, 1)",
        "if(K > 6, if(M > 6, 2, 1), 1)",
        "if(K > 5 and alpha > 100, 2, 1)",
        "if(K^2 > 48 and K^2 < 50, 2, 1)",
        "if(sum(j, 1) > 4, 2, 1)",
        "if(pos(i) - pos(n) > 9, 2, 1)",
        "min(K, 6) / K",
        "(1 + kron(i, 7))",
        "(1 + (K - 1) * (K - 2) * (K - 3) * (K - 4))",
        "(1 + exp(-300 / Q[i,i]))",
        "(1 + exp(-3000 * Q[i,i]))",
    ] {
        assert_eq!(refuted(scaled(factor)).failures().count(), 1, "{factor}");
    }
    refuted(scaled("if(M > 7, 2, 1)").set("M=K"));
    refuted(scaled("if(M > 7, 2, 1)").symmetric());
    scaled("if(K > 7, 2, 1)").set("K=3").verify().unwrap();
    refuted(ModelBuilder::parse("size A = 2; size B = 2; size C = 2; size D = 2; claim A == D;"));
}

#[test]
fn there_are_as_many_sites_as_a_term_has_indices() {
    let each_pair =
        |test: fn(char, char) -> String| "abcef".chars().tuple_combinations().map(|(a, b)| test(a, b)).join(" * ");
    let distinct = each_pair(|a, b| format!("(1 - kron({a}, {b}))"));
    let rising = each_pair(|a, b| format!("if(pos({a}) < pos({b}), 1, 0)"));
    for zero in [format!("sum(a, b, c, e, f, {distinct} * v[a])"), format!("{rising} * v[a]"), "e5".to_owned()] {
        let model = ModelBuilder::parse(&format!("{VECTOR} claim {zero} == 0;"));
        assert_eq!(refuted(model.clone()).failures().count(), 1, "{zero}");
        model.set("K=4").verify().unwrap();
    }
}

#[test]
fn a_branch_at_sizes_too_large_to_evaluate_is_still_looked_at() {
    let report = refuted(scaled("if(K >= 5000, 2, 1)"));
    assert!(report.unchecked().exactly_one().ok().unwrap().unchecked.as_ref().unwrap().contains("K=5000"), "{report}");
    let report = ModelBuilder::load("gd").unwrap().set("eta=if(K >= 5000, 2, 1)").verify().unwrap();
    assert!(report.notes.iter().exactly_one().unwrap().contains("fewer sites stood in"), "{report}");
}

#[test]
fn what_has_no_digits_has_not_passed() {
    let cases = [
        ("claim sqrt(1e30 + eta)^2 - exp(ln(1e30)) == 2 * eta;", "too few digits"),
        ("output o[i] = avg(g(1e9 * x[i]) * x[i]);", "too steep"),
        ("output o[i,k] = avg(dot(B[1], diff(diff(step(x[i]) * step(x[k]), J[i]), J[k]) * B[1]));", "product of δs"),
        ("activation h = relu; output o[i,n] = avg(h'''''(x[i]) * h(y[n]));", "derivative of δ"),
    ];
    for (line, cause) in cases {
        let Err(Error::Refuted(report)) = ModelBuilder::parse(&format!("use committee; {line}")).verify() else {
            panic!("{line}")
        };
        let check = report.unchecked().exactly_one().ok().expect(line);
        assert!(check.unchecked.as_ref().unwrap().contains(cause) && report.failures().count() == 0, "{report}");
    }
}

#[test]
fn relu_is_integrated_in_four_dimensions() {
    let report = ModelBuilder::load("gd").unwrap().set("g=relu").verify().unwrap();
    assert!(report.checks.iter().filter(|check| check.standard == "quadrature").all(|check| check.dimensions == 4));
    assert!(report.notes.is_empty() && report.sizes.contains(&"K=1 M=1".to_owned()), "{report}");
}

#[test]
fn deltas_and_noises_inside_units_are_integrated() {
    let integrands = [
        "h''(x[i]) * h(y[n])",
        "h''(x[i]) * h'(x[k]) * h'(x[j])",
        "h''(2 * x[i] - y[n]) * g(x[k]) * x[i]",
        "h''(x[i]) * sign(y[n]) * x[k]",
        "h'''(x[i]) * h'(y[n]) * h(x[k])",
        "h''''(x[i]) * h(y[n])^2",
        "h''(x[i] + rho) * h(y[n])",
        "h(x[i] + tau[i]) * h(x[k] + tau[k])",
        "step(x[i] * (y[n] + rho)) * x[i] * y[n]",
        "g(x[i] + 3 * rho) * g(y[n])",
        "dot(B[n], diff(step(x[i]) * sign(y[n]), J[k]))",
        "dot(J[j], diff((sum(l, sign(x[l])) - y[n])^2, J[i]))",
        "dot(J[j], diff(diff(abs(x[i] - y[n]) * g(x[k]), J[i]), J[k]) * B[n])",
        "diff(step(x[i] + eta * y[n]) * x[k], eta)",
    ];
    let check = |integrand: &str| {
        let text = format!(
            "use committee; activation h = relu; noise tau[i] ~ variance(0.5); output o[i,j,k,n] = avg({integrand});"
        );
        let report = ModelBuilder::parse(&text).verify().unwrap_or_else(|error| panic!("{integrand}: {error}"));
        assert!(report.notes.is_empty() && report.checks.len() == 2, "{integrand}: {report}");
    };
    // A thread to each, or this test would end after the others, on one core.
    std::thread::scope(|scope| {
        for integrand in integrands {
            scope.spawn(move || check(integrand));
        }
    });
}

#[test]
fn the_derivative_of_an_integrand_is_that_of_its_closed_form() {
    let model = |lines: &str| ModelBuilder::parse(&format!("use committee; {lines}")).set("K=1").set("M=1").verify();
    for value in ["abs(sign(x[1]) + 0.5) * y[1]", "step(x[1])^3 * step(x[1] * y[1] - x[1]^2)", "max(x[1], y[1], 0)^2"] {
        let claim = format!("let f = {value}; claim avg(diff(f, J[1])) == diff(avg(f), J[1]);");
        assert!(model(&claim).unwrap_or_else(|error| panic!("{value}: {error}")).notes.is_empty(), "{value}");
    }
    // The δs in the gradient of a continuous value come to nothing, and so do their products.
    model(
        "let f = x[1] * step(x[1]); claim avg(outer(diff(f, J[1]), diff(f, J[1]))) == avg(step(x[1]) * outer(xi, xi));",
    )
    .unwrap();
    let scaled = "use committee; param v = 1; output o = avg(diff(max(v * x[1], 0) * y[1], v));";
    ModelBuilder::parse(scaled).set("v=0").set("K=1").verify().unwrap();
}
