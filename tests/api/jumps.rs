//! Derivatives of steps and kinks: with δ inside an average, and without it for one example.

use std::f64::consts::PI;

use macrodyn::{
    Start,
    runtime::{ModelBuilder, Notation},
};

use crate::common::{assert_close, compile, first_point, rhs};

const VECTORS: &str = "vector J; const vector B; const vector Z; activation h = relu; activation g = erf;
    state Q = dot(J, J); state R = dot(J, B); state U = dot(J, Z);
    const T = dot(B, B); const V = dot(B, Z); const W = dot(Z, Z);
    init Q = 1.3; init R = 0.5; init U = 0.3; init T = 0.9; init V = 0.2; init W = 1;
    let x = dot(J, xi); let y = dot(B, xi); let z = dot(Z, xi); noise flip ~ bernoulli(0.3);";

fn with_outputs(definitions: &str, values: &[&str]) -> ModelBuilder {
    let outputs = values.iter().enumerate().map(|(at, value)| format!("output o{at} = {value};")).collect::<String>();
    ModelBuilder::parse(&format!("{VECTORS} d Q = 0; d R = 0; d U = 0; {definitions} {outputs}"))
}

#[track_caller]
fn values<const COUNT: usize>(definitions: &str, values: [&str; COUNT]) -> [f64; COUNT] {
    let model = with_outputs(definitions, &values).compile().unwrap_or_else(|error| panic!("{definitions}: {error}"));
    let point = first_point(&model.problem());
    std::array::from_fn(|at| point.scalar(&format!("o{at}")).unwrap())
}

#[test]
fn the_gradient_of_a_step_has_its_closed_form() {
    let found = values("", ["dot(B, avg(diff(step(x * y), J)))", "dot(B, avg(diff(diff(max(x, 0), J), J)) * B)"]);
    let rest: f64 = 0.9 - 0.25 / 1.3;
    assert_close(&found, &[(rest / 1.3).sqrt() / PI, rest / (2.0 * PI * 1.3).sqrt()], 1e-14, "closed forms");
}

#[test]
fn diff_and_avg_commute() {
    for value in [
        "sign(x) * y",
        "abs(x - y)",
        "max(x, y, z)",
        "if(x > 0 and y < 0, z, v * x) * z",
        "(sign(x) - sign(y))^2",
        "abs(sign(x) + 0.5) * y",
        "step(abs(x) - abs(y))",
        "h'(x) * h'(x - y)",
        "h(-x * sign(y))",
        "step(v * x - y) * step(z)",
        "step(x * (1 - 2 * flip) * y)",
        "g(x) * sign(x - v * y)",
        "step(x / sqrt(Q) - y) * Q * x",
    ] {
        let definitions = format!("param v = 0.7; let f = {value}; let G = diff(f, J); let F = avg(f);");
        let inside =
            ["dot(B, avg(G))", "dot(Z, avg(diff(G, J)) * B)", "avg(diff(f, v))", "avg(diff(diff(f, v), v))", "1"];
        let outside =
            ["dot(B, diff(F, J))", "dot(Z, diff(diff(F, J), J) * B)", "diff(F, v)", "diff(diff(F, v), v)", "1"];
        assert_close(&values(&definitions, inside), &values(&definitions, outside), 1e-13, value);
    }
}

#[test]
fn a_factor_that_is_zero_does_not_hide_the_slope() {
    for (value, expected) in [
        ("max(v * x, 0) * x", [0.65, 0.0]),
        ("min(0, -v * x) * y", [-0.25, 0.0]),
        ("h(v * x) * y", [0.25, 0.0]),
        ("step(v * x) * v * x * y", [0.25, 0.0]),
        ("if(v * x < 0, 0, v * x) * y", [0.25, 0.0]),
        ("max((v + 1) * x, x) * y", [0.25, 0.0]),
        ("max(v * x, 0)^2", [0.0, 1.3]),
        ("max(v * (x - y), 0) * x", [0.4, 0.0]),
        ("h(v * (x - y)) * x", [0.4, 0.0]),
        ("max(v * x + w * y, 0) * x", [0.65, 0.0]),
        ("abs(v * x + w * y) * x + abs(v * x + w * y)^2", [0.0, 2.6]),
        ("min(v * x + w * y, 0)^2", [0.0, 1.3]),
    ] {
        let definitions = format!("param v = 0; param w = 0; let f = {value};");
        assert_close(&values(&definitions, ["diff(avg(f), v)", "diff(diff(avg(f), v), v)"]), &expected, 1e-15, value);
        assert_close(&values(&definitions, ["avg(diff(f, v))", "avg(diff(diff(f, v), v))"]), &expected, 1e-15, value);
    }
    assert_eq!(values("param v = 0;", ["avg(step(v * x))", "avg(h'(v * x))"]), [1.0, 0.0]);
}

#[test]
fn nor_does_a_vector_that_is_zero_or_equal_to_another() {
    let parts = ["dot(Z, diff(avg(f), J))", "dot(Z, avg(diff(f, J)))"];
    for (value, [length, along, across]) in [("max(x, 0) * z", [0.0; 3]), ("max(x, y) * z", [0.9, 0.9, 0.2])] {
        let start = Start::default().with("Q", length).with("R", along).with("U", across);
        let point =
            first_point(&with_outputs(&format!("let f = {value};"), &parts).compile().unwrap().problem().start(start));
        assert_eq!([point.scalar("o0"), point.scalar("o1")], [Some(0.5); 2], "{value}");
    }
}

#[test]
fn an_average_in_a_rule_has_its_delta() {
    for step in ["avg(diff(step(x * y), J)) / N", "avg(2 * diff(step(x * y), J) / N - diff(step(x * y), J) / N)"] {
        let found = rhs(&compile(&format!("{VECTORS} update J += {step};")).problem());
        assert_close(&found[..2], &[0.0, ((0.9 - 0.25 / 1.3) / 1.3_f64).sqrt() / PI], 1e-14, step);
    }
}

#[test]
fn dependent_fields_cost_no_digits() {
    // Each has a step that the others imply.
    for (dependent, plain) in [
        ("step(x) * step(y) * step(y - x)", "step(x) * step(y - x)"),
        ("step(x) * step(y) * step(y - x) * step(z)", "step(x) * step(y - x) * step(z)"),
        ("step(x) * step(y) * step(y - x) * step(x + 2 * y)", "step(x) * step(y - x)"),
        ("step(x) * step(y) * step(R * y - x) * step(x + R^2 * y) * z^2", "step(x) * step(R * y - x) * z^2"),
        ("h(x) * h(y) * h(y - x)", "h(x) * y * h(y - x)"),
    ] {
        let orders = ["avg(f)", "diff(avg(f), R)", "diff(diff(avg(f), R), R)", "diff(diff(diff(avg(f), R), Q), R)"];
        let [found, expected] = [dependent, plain].map(|value| values(&format!("let f = {value};"), orders));
        assert_close(&found[..3], &expected[..3], 1e-13, dependent);
        // Its terms are a thousand times larger than a third derivative, where fields are at small angles.
        assert_close(&found, &expected, 1e-11, dependent);
    }
}

#[test]
fn only_the_gradient_of_a_continuous_value_can_be_squared() {
    let square = "dot(B, avg(outer(diff(f, J), diff(f, J))) * B)";
    for value in ["max(x, 0)", "x * step(x)", "if(x < y, y, x)", "(x - V * y) * step(x - V * y)", "x * step(y)"] {
        assert_close(&values(&format!("let f = {value};"), [square]), &[0.45], 1e-14, value);
    }
    for (value, output, cause) in
        [("step(x)", square, "two of Dirac's δs"), ("sign(x * y)", square, "two of Dirac's δs")]
    {
        let error = with_outputs(&format!("let f = {value};"), &[output]).compile().unwrap_err().to_string();
        assert!(error.contains(cause), "{value}: {error}");
    }
    // The δ of a threshold gives ⟨δ(x − 1) y⟩ = R / Q times the density of x at 1.
    let density = (-0.5 / 1.3_f64).exp() / (std::f64::consts::TAU * 1.3).sqrt();
    let found = values("let f = step(x - 1);", ["dot(B, avg(diff(f, J)))"]);
    assert_close(&found, &[0.5 / 1.3 * density], 1e-12, "a threshold");
}

#[test]
fn a_rule_takes_the_gradient_of_the_branch_that_holds() {
    let model = |rule: &str| format!("{VECTORS} state v; init v = 0.7; let loss = step(v * x - y) * v * x; {rule}");
    let by_hand = model("let on = step(v * x - y); update J += on * v * xi / N; update v += on * x / N;");
    for rule in [
        "update J += diff(loss, J) / N; update v += diff(loss, v) / N;",
        "let slope = diff(loss, v); let along = diff(loss, J); update J += along / N; update v += slope / N;
         output with_delta = avg(slope);",
    ] {
        let (text, expected) = (model(rule), rhs(&compile(&by_hand).problem()));
        let printed = ModelBuilder::parse(&text).derive(Notation::Eq).unwrap();
        for text in [&text, &printed] {
            assert_close(&rhs(&compile(text).problem()), &expected, 1e-14, text);
        }
        let [found, expected] = [&text, &by_hand].map(|text| {
            let means =
                ModelBuilder::parse(text).simulation().unwrap().dimension(50).runs(1).at([1.0]).solve().unwrap();
            means.rows()[0][means.columns().iter().position(|name| name == "v").unwrap()]
        });
        assert_close(&[found], &[expected], 1e-12, rule);
    }
}
