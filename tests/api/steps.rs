//! Averages of conditions on fields, against the perceptron's known equations and against quadrature.

use std::f64::consts::PI;

use macrodyn::{Start, runtime::ModelBuilder};

use crate::common::{assert_close, compile, rhs};

const ADATRON: &str = include_str!("../../examples/adatron.eq");
const PERCEPTRON: &str = "vector J; const vector B; state Q = dot(J, J); state R = dot(J, B); const T = dot(B, B);
    init T = 1; activation h = relu; let x = dot(J, xi); let y = dot(B, xi);";

/// dQ and dR for a step of `size` times ξ/N, at Q = 1 and an angle to the teacher.
fn slopes(size: &str, angle: f64) -> Vec<f64> {
    let model = ModelBuilder::parse(&format!("{PERCEPTRON} update J += ({size}) * xi / N;")).compile().unwrap();
    rhs(&model.problem().start(Start::default().with("Q", 1.0).with("R", angle.cos())))
}

#[test]
fn the_classical_rules_however_they_are_spelt() {
    let root = (2.0 / PI).sqrt();
    for angle in [2.0_f64, 0.5, 1e-4] {
        let (sine, cosine) = angle.sin_cos();
        let wedge = (angle - sine * cosine) / PI;
        let rules = [
            (vec!["sign(y)", "if(y >= 0, 1, -1)", "2 * step(3 * y) - 1"], [2.0 * root * cosine + 1.0, root]),
            (
                vec![
                    "step(-x * y) * sign(y)",
                    "h'(-x * (2 * h'(y) - 1)) * sign(y)",
                    "if(x < 0 and y > 0, 1, if(x > 0 and not y > 0, -1, 0))",
                ],
                [root * (cosine - 1.0) + angle / PI, root * (1.0 - cosine) / 2.0],
            ),
            (
                vec![
                    "-x * step(-x * sign(y))",
                    "-x * (h'(y) - h'(x))^2",
                    "max(0, -x * sign(y)) * sign(y)",
                    "abs(x) * (sign(y) - sign(x)) / 2",
                    "abs(x) * step(-x * sign(y)) * sign(y)",
                ],
                [-wedge, (sine - angle * cosine) / PI],
            ),
        ];
        for (spellings, expected) in rules {
            for spelling in spellings {
                let found = slopes(spelling, angle);
                // The angle itself is known only to the rounding of its cosine.
                let is_near = |at: usize| {
                    (found[at] - expected[at]).abs() < 2e-15 + (1e-14 + 1e-15 / angle.powi(2)) * expected[at].abs()
                };
                assert!(is_near(0) && is_near(1), "{spelling} at {angle}: {found:?}, not {expected:?}");
            }
        }
    }
}

#[test]
fn piecewise_averages_agree_with_quadrature() {
    for integrand in [
        "sign(x[i]) * y[n]",
        "abs(x[i] - y[n]) * x[k]",
        "if(x[i] < x[k], y[n], 0) * x[i]",
        "if(x[i] <= x[k], 1, 0)",
        "max(x[i], y[n], 0)",
        "min(x[i], -y[n])^2",
        "step(abs(x[i]) - abs(y[n]))",
        "step(-x[i] * (y[n] + x[k])) * g(y[n])",
        "sign((eta - 0.5) * g(x[i]) * y[n])",
        "sign(x[i]^2 * y[n]) * g'(x[i]) * y[n]",
        "if(x[i] < 0 or y[n] < 0, xi, eta * J[k])",
        "step(x[i] * (1 - 2 * flip) * sign(y[n])) * x[i] * y[n]",
        "abs(if(eta < 0.5, x[i], y[n]))",
        "abs(sum(j, x[j]))",
    ] {
        let value =
            if integrand.contains("xi") { format!("dot(B[n], avg({integrand}))") } else { format!("avg({integrand})") };
        let text = format!("use committee; noise flip ~ bernoulli(0.2); output o[i,k,n] = {value};");
        let report = ModelBuilder::parse(&text).verify().unwrap_or_else(|error| panic!("{integrand}: {error}"));
        assert!(report.notes.is_empty() && report.checks.len() == 2, "{integrand}: {report:?}");
    }
}

#[test]
fn a_threshold_is_averaged() {
    let density = (-0.5_f64).exp() / std::f64::consts::TAU.sqrt();
    let tail = libm::erfc(std::f64::consts::FRAC_1_SQRT_2) / 2.0;
    // At Q = 1, dQ is 2 ⟨F x⟩ + ⟨F²⟩.
    for (size, expected) in [
        ("step(x - 1)", 2.0 * density + tail),
        ("if(abs(x) < 1, y, 0)", 1.0 - 2.0 * tail),
        ("h'(1 - x)", 1.0 - tail - 2.0 * density),
    ] {
        let text = format!("{PERCEPTRON} init Q = 1; update J += {size} * xi / N;");
        let found = rhs(&compile(&text).problem());
        assert_close(&found[..1], &[expected], 1e-11, size);
    }
}

#[test]
fn an_angle_that_is_a_root_of_a_difference_keeps_its_digits() {
    let curve = ModelBuilder::parse(ADATRON).compile().unwrap().run().at([1e6, 1e7, 1e8]).solve().unwrap();
    for point in curve.points() {
        // 3 / (η (3 − η) α), up to terms that are smaller by 1/α.
        let (found, asymptote) = (point.scalar("eps_g").unwrap(), 4.0 / (3.0 * point.alpha()));
        assert_close(&[found], &[asymptote], 1e-5, "the tail");
    }
    assert_eq!(curve.warnings(), [""; 0]);
}

#[test]
fn a_simulation_may_start_where_an_output_has_no_value() {
    let text = format!("{PERCEPTRON} update J += sign(y) * xi / N; output eps_g = acos(R / sqrt(Q)) / pi;");
    let means = ModelBuilder::parse(&text).simulation().unwrap().at([10.0]).solve().unwrap();
    assert!((means.rows()[0][1] - (PI / 20.0).sqrt().atan() / PI).abs() < 0.01);
}

#[test]
fn an_output_that_is_only_scaled_or_that_jumps_gets_no_warning() {
    for output in ["1e4 * (Q[1,1] - Q[2,2])", "alpha * eps_g", "step(Q[1,2])"] {
        let model = ModelBuilder::parse(&format!("use gd; param eta = 1; output o = {output};")).compile().unwrap();
        assert_eq!(model.run().until(600.0).solve().unwrap().warnings(), [""; 0], "{output}");
    }
}

#[test]
fn a_branch_that_a_fixed_condition_rules_out_spoils_nothing() {
    for size in ["if(x * y < 0 and T > 1, y / (T - 1), 0)", "if(not (x > 0 and T > 1) or y < 0, 0, x / (T - 1))"] {
        assert_eq!(slopes(size, 1.0), [0.0, 0.0], "{size}");
    }
}
