//! The evaluator against closed forms.

use std::f64::consts::PI;

use itertools::Itertools;

use super::{Formulas, Leaf, Vector};
use crate::{ModelBuilder, verify::statement::Place};

const MODEL: &str = "size K = 2; index i, j, k: K; param p = 1; param q = 2 * p; state v[i]; state S[i,j] symmetric;
    vector J[i]; state Q[i,j] = dot(J[i], J[j]); noise rho ~ variance(p); let x[i] = dot(J[i], xi);
    activation g = erf; activation h = relu; activation c(u) = u^3 - p * u;";

const P: f64 = 0.3;
const V: [f64; 2] = [0.5, -2.0];
const Q: [[f64; 2]; 2] = [[2.0, 0.5], [0.5, 1.0]];
const X: [f64; 2] = [0.7, -1.1];

fn leaf(leaf: &Leaf) -> f64 {
    match *leaf {
        Leaf::Parameter(_) => P,
        Leaf::Plain(0, ref at) => V[at[0]],
        Leaf::Plain(_, ref at) => Q[at[0]][at[1]],
        Leaf::Dot(Vector::Declared(_, row, _), Vector::Declared(_, column, _)) => Q[row as usize][column as usize],
        Leaf::Dot(Vector::Declared(_, row, _), Vector::Input(..)) => X[row as usize],
        Leaf::Draw(..) => 2.0,
        _ => 0.0,
    }
}

/// `expected` has each coefficient that is not zero by its form, in the order of the components and the elements.
#[track_caller]
fn check(definitions: &str, value: &str, expected: &[f64]) {
    let model = ModelBuilder::parse(&format!("{MODEL} {definitions} claim {value} == 0;")).checked().unwrap();
    let formulas = Formulas::new(&model, &[Place::Claim(0, false).value(&model)], f64::INFINITY).unwrap();
    let found = formulas.at(leaf).remove(0).into_values().collect_vec();
    let is_near = found.iter().zip(expected).all(|(own, &expected)| {
        (own.value - expected).abs() <= own.tolerance(expected.into()) && own.error < 1e-12 * expected.abs().max(1.0)
    });
    assert!(is_near && found.len() == expected.len(), "{value} is {found:?}, not {expected:?}");
}

#[test]
fn indices_and_conditions() {
    check("", "sum(j, Q[i,j] * v[j]) + pos(i) / K", &[0.5, -0.75]);
    check("", "kron(i, j) * v[i] + kron(j, 2) * (1 - kron(i, j))", &[0.5, 1.0, -2.0]);
    check("", "if(v[i] > 0 and not p > 1, sqrt(v[i]), max(v[i], -p, -1))", &[0.5_f64.sqrt(), -P]);
    check("", "if(3 * 0.1 <= 0.3, 1, 2)", &[1.0]);
    check("", "1e30 + p - 1e30", &[P]);
}

#[test]
fn vectors_and_operators() {
    check("", "dot(J[1] - xi, 2 * J[2])", &[2.0 * (0.5 + 1.1)]);
    check("", "(p * identity + outer(J[1], xi)) * J[2]", &[X[1], P]);
    check("", "outer(J[1], J[2]) * outer(J[2], xi)", &[1.0]);
}

#[test]
fn the_derivative_of_each_function() {
    let erf = 2.0 / PI.sqrt() * (-P * P).exp();
    for (function, derivatives) in [
        ("sqrt(p)", [0.5 / P.sqrt(), -0.25 / P.powf(1.5)]),
        ("exp(2 * p)", [2.0, 4.0].map(|factor| factor * (2.0 * P).exp())),
        ("expm1(p)", [P.exp(); 2]),
        ("ln(p)", [1.0 / P, -1.0 / (P * P)]),
        ("ln1p(p)", [1.0 / 1.3, -1.0 / 1.69]),
        ("sin(p)", [P.cos(), -P.sin()]),
        ("tanh(p)", [1.0, -2.0 * P.tanh()].map(|factor| factor / P.cosh().powi(2))),
        ("asin(p) - acos(p)", [2.0 / 0.91_f64.sqrt(), 2.0 * P / 0.91_f64.powf(1.5)]),
        ("atan(p)", [1.0 / 1.09, -2.0 * P / 1.09_f64.powi(2)]),
        ("erf(p)", [erf, -2.0 * P * erf]),
        ("p^p", [P.ln() + 1.0, (P.ln() + 1.0).powi(2) + 1.0 / P].map(|factor| factor * P.powf(P))),
        ("abs(-p) / min(p^2, 1)", [-1.0 / (P * P), 2.0 / P.powi(3)]),
        ("times(p, ln(p))", [P.ln() + 1.0, 1.0 / P]),
        ("rectified(1, p)", [0.5 / P.sqrt(), -0.25 / P.powf(1.5)].map(|own| own / (2.0 * PI).sqrt())),
    ] {
        check("", &format!("diff({function}, p)"), &derivatives[..1]);
        check("", &format!("diff(diff({function}, p), p)"), &derivatives[1..]);
    }
}

#[test]
fn what_a_derivative_is_by() {
    check("", "diff(S[1,2] * S[2,1] * Q[1,2], S[2,1])", &[0.5]);
    check("", "diff(q^2, q) + diff(q^2, p)", &[12.0 * P]);
    check("", "diff(p * rho, p)", &[2.0 * P.sqrt()]);
    check("", "diff(Q[1,1] * Q[1,2] + x[1], J[1])", &[1.0, 2.0, 1.0]);
    check("", "diff(x[1] * J[1], J[1])", &[X[0], 1.0]);
}

#[test]
fn units_are_differentiated_by_their_argument_alone() {
    let gaussian = (2.0 / PI).sqrt() * (-X[0] * X[0] / 2.0).exp();
    check("", "g'''(x[1])", &[(X[0] * X[0] - 1.0) * gaussian]);
    check("", "c'(p)", &[3.0 * P * P - P]);
    check("", "diff(c'(p), p)", &[6.0 * P - 1.0]);
    check("", "h'(x[i] - x[j])", &[0.0, 1.0, 0.0, 0.0]);
}

#[test]
fn inverses_and_solutions() {
    check("", "inverse(Q)[i,j]", &[1.0, -0.5, -0.5, 2.0].map(|entry| entry / 1.75));
    check("", "diff(inverse(Q)[1,1], Q[1,1])", &[-1.0 / 1.75_f64.powi(2)]);
    // Sherman and Morrison's formula.
    check("let A = p * identity + outer(J[1], J[2]);", "inverse(A)", &[1.0 / P, -1.0 / (P * (P + 0.5))]);
    let system = "let r[i] = sum(j, Q[i,j] * w[j]); solve w[i]: r[i] = p * v[i];";
    check(system, "w[i]", &[1.5, -4.25].map(|entry| P * entry / 1.75));
    check(system, "diff(r[i], p)", &V);
    check("solve w: avg(w * x[1]^2) = p;", "w", &[P / 2.0]);
}

#[test]
fn a_derivative_passes_through_a_closed_form() {
    check("", "diff(avg(g(x[1])^2), J[1])", &[4.0 / (3.0 * PI * 5_f64.sqrt())]);
    check("", "diff(avg(q * x[1]^2), q)", &[2.0]);
}
