//! A mean of squares is never negative as other formulas read it.

use macrodyn::{
    Solver,
    runtime::{ModelBuilder, Notation},
};

use crate::common::{assert_close, compile, first_point, rhs};

/// A linear student whose ε_g is (Q − 2R + T) / 2, with the given Q, and R = T = 1.
fn student(length: &str, lines: &str) -> ModelBuilder {
    ModelBuilder::parse(&format!(
        "size K = 1; index i: K; param c = 2; vector J[i]; const vector B; state s; init s = 1;
         state Q[i,k] = dot(J[i], J[k]); state R[i] = dot(J[i], B); const T = dot(B, B); index k: K;
         init Q[i,k] = {length}; init R[i] = 1; init T = 1; d Q[i,k] = 0; d R[i] = 0;
         let error = sum(i, dot(J[i] - B, xi)); output eps_g = avg(error^2) / 2; {lines}"
    ))
}

/// Each reader, with its value at ε_g = 0 and at ε_g = 2.
const READERS: [(&str, f64, f64); 14] = [
    ("sqrt(eps_g * 2)", 0.0, 2.0),
    ("sqrt(c * eps_g)", 0.0, 2.0),
    ("(c * eps_g)^1.5", 0.0, 8.0),
    ("(eps_g / 2)^(c / 7)", 0.0, 1.0),
    ("sqrt(avg(error * error))", 0.0, 2.0),
    ("sqrt(sum(i, dot(J[i] - B, J[i] - B)))", 0.0, 2.0),
    ("sqrt(scaled)", 0.0, 2.0),
    ("sqrt(rate)", 0.0, 2.0),
    ("ln(eps_g / 2 + 1e-20) / ln(10)", -20.0, 0.0),
    ("1e-20 / (1e-20 + eps_g)", 1.0, 5e-21),
    ("if(eps_g < 0, 1, 0)", 0.0, 0.0),
    ("c * eps_g", 0.0, 4.0),
    ("eps_g - (c - 2)", 0.0, 2.0),
    ("diff((c * eps_g)^1.5, Q[1,1])", 0.0, 3.0),
];

#[test]
fn what_reads_a_mean_square_never_finds_it_negative() {
    for (reader, at_zero, at_two) in READERS {
        let lines = format!("let scaled = c * eps_g; param rate = c * eps_g; output o = {reader}; d s = {reader};");
        for (length, expected) in [("1 - 1e-15", at_zero), ("5", at_two)] {
            let model = student(length, &lines);
            let printed = ModelBuilder::parse(&model.expand(Notation::Eq).unwrap());
            for model in [model.clone(), model.unroll_limit(0), printed] {
                let problem = model.compile().unwrap().problem();
                let found = [first_point(&problem).scalar("o").unwrap(), rhs(&problem)[0]];
                assert_close(&found, &[expected; 2], 1e-15, reader);
            }
        }
    }
}

#[test]
fn the_floor_takes_no_slope_away_and_makes_none_infinite() {
    for length in ["1 - 1e-15", "1"] {
        for (value, expected) in [("tanh(eps_g)", 0.5), ("eps_g^(c - 1)", 0.5), ("sqrt(c * eps_g)", 0.0)] {
            let mut evaluator =
                student(length, &format!("d s = {value};")).compile().unwrap().problem().evaluator().unwrap();
            let state = evaluator.start().1.to_vec();
            assert_eq!(evaluator.jacobian_product(0.0, &state, &[0.0, 1.0, 0.0]).unwrap()[0], expected, "{value}");
        }
    }
}

#[test]
fn terms_that_two_mean_squares_share_still_cancel() {
    let lines = "noise rho ~ variance(1e20); d s = 0; output o = sqrt(avg((error + rho)^2) - avg(rho^2));";
    assert_eq!(first_point(&student("5", lines).compile().unwrap().problem()).scalar("o"), Some(2.0));
}

#[test]
fn a_run_goes_on_at_the_teacher() {
    let text = "use gd; size K = 1; param eta = 1; output rms = sqrt(eps_g); state path; d path = eps_g^0.5;";
    for solver in [Solver::Tsit45, Solver::Bdf] {
        let rms = compile(text).run().until(500.0).solver(solver).solve().unwrap().column("rms").unwrap();
        assert!(rms[0] > 0.4 && (0.0..1e-4).contains(&rms[200]), "{rms:?}");
    }
}

#[test]
fn a_claim_is_decided_through_the_floor() {
    let claim = "d s = 0; claim sqrt(2 * eps_g) == sqrt(sum(i, k, Q[i,k] - R[i] - R[k] + T));";
    assert!(student("5", claim).verify().unwrap().checks.iter().any(|check| check.standard != "quadrature"));
}
