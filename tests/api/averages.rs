//! Closed forms against numerical quadrature, which shares no code with the closing rule.

use std::{
    f64::consts::{FRAC_2_PI, SQRT_2, TAU},
    sync::LazyLock,
};

use itertools::Itertools;
use macrodyn::{
    Start,
    internal::program::components,
    nalgebra::{DMatrix, Matrix3x4, Vector3},
    runtime::{ModelBuilder, Notation},
};

use crate::common::{self, assert_close};

const FIELDS: &str = "
    size K = 4; index i, j, k, l: K;
    activation g = erf; param beta = 0.7;
    vector J[i]; noise rho ~ variance(0.3); noise own[i] ~ variance(0.2);
    state Q[i,k] = dot(J[i], J[k]);
    let x[i] = dot(J[i], xi);
    d Q[i,k] = 0;";

/// The derivative of erf(u/√2) of an order.
fn g(order: usize, u: f64) -> f64 {
    if order == 0 {
        return libm::erf(u / SQRT_2);
    }
    let slope = FRAC_2_PI.sqrt() * (-u * u / 2.0).exp();
    [slope, -u * slope, (u * u - 1.0) * slope][order - 1]
}

/// Four vectors in three dimensions, so every covariance is singular: generic ones; then with two
/// equal, two opposite and one zero; then all along one line.
fn vector_sets() -> [Matrix3x4<f64>; 3] {
    [
        Matrix3x4::new(0.9, 0.2, -0.5, 0.3, 0.1, 0.8, 0.4, -0.6, -0.3, 0.2, 0.7, 0.5),
        Matrix3x4::new(0.6, 0.6, -0.6, 0.0, -0.7, -0.7, 0.7, 0.0, 0.2, 0.2, -0.2, 0.0),
        Matrix3x4::new(1.0, -0.4, 0.1, 0.8, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0),
    ]
}

/// Nodes and weights for a standard Gaussian in three dimensions. For integrands as smooth as
/// these, the trapezoidal rule converges faster than any power of its step.
fn rule() -> Vec<(Vector3<f64>, f64)> {
    const STEP: f64 = 0.36;
    let nodes = components(&[47; 3]).map(|at| Vector3::from_fn(|axis, _| STEP * (at[axis] as f64 - 23.0)));
    let weighted = nodes.map(|node| (node, (STEP / TAU.sqrt()).powi(3) * (-node.norm_squared() / 2.0).exp()));
    weighted.filter(|point| point.0.norm() < 8.3).collect()
}

fn closed_form(expression: &str, vectors: &Matrix3x4<f64>) -> Vec<f64> {
    let gram = DMatrix::from_column_slice(4, 4, (vectors.transpose() * vectors).as_slice());
    let problem = common::compile(&format!("{FIELDS} output I[i,j,k,l] = {expression};")).problem();
    common::first_point(&problem.start(Start::default().with("Q", gram))).vector("I").unwrap().data.into()
}

/// A field with its activation and that activation's first three derivatives.
#[derive(Clone, Copy)]
struct Field {
    x: f64,
    g: [f64; 4],
}

/// Compares at all 256 index tuples, which hold every pattern of repeated fields.
#[track_caller]
fn check(expression: &str, integrand: impl Fn([&Field; 4]) -> f64) {
    static RULE: LazyLock<Vec<(Vector3<f64>, f64)>> = LazyLock::new(rule);
    for vectors in vector_sets() {
        let mut expected = [0.0; 257];
        for &(node, weight) in RULE.iter() {
            let fields = [0, 1, 2, 3]
                .map(|unit| vectors.column(unit).dot(&node))
                .map(|x| Field { x, g: [0, 1, 2, 3].map(|order| g(order, x)) });
            // The tests are not optimised, so an iterator here would cost more than the integrand.
            let mut tuple = 0;
            while tuple < 256 {
                expected[tuple] += weight
                    * integrand([
                        &fields[tuple >> 6],
                        &fields[tuple >> 4 & 3],
                        &fields[tuple >> 2 & 3],
                        &fields[tuple & 3],
                    ]);
                tuple += 1;
            }
        }
        // The last entry sets a scale, for the averages that vanish.
        expected[256] = 0.1;
        assert_close(&[closed_form(expression, &vectors), vec![0.1]].concat(), &expected, 1e-9, expression);
    }
}

#[test]
fn the_textbook_integrals() {
    check("avg(g(x[i]) * g(x[j]))", |[i, j, ..]| i.g[0] * j.g[0]);
    check("avg(g'(x[i]) * x[j] * g(x[k]))", |[i, j, k, _]| i.g[1] * j.x * k.g[0]);
    check("avg(g'(x[i]) * g'(x[j]) * g(x[k]) * g(x[l]))", |[i, j, k, l]| i.g[1] * j.g[1] * k.g[0] * l.g[0]);
}

#[test]
fn products_that_no_table_has() {
    check("avg(g'(x[i]))", |[i, ..]| i.g[1]);
    check("avg(x[i] * x[j]^3 * x[k] * x[l])", |[i, j, k, l]| i.x * j.x.powi(3) * k.x * l.x);
    check("avg(g'(x[i]) * g(x[j]) * g(x[k]) * g(x[l]))", |[i, j, k, l]| i.g[1] * j.g[0] * k.g[0] * l.g[0]);
    check("avg(x[i] * g(x[j]) * g(x[k]) * g(x[l]))", |[i, j, k, l]| i.x * j.g[0] * k.g[0] * l.g[0]);
    check("avg(g''(x[i]) * g(x[j]) * g(x[k])^2)", |[i, j, k, _]| i.g[2] * j.g[0] * k.g[0] * k.g[0]);
    check("avg(g'''(x[i]) * ddg(x[j]) * g(x[k]) * x[l]^2)", |[i, j, k, l]| i.g[3] * j.g[2] * k.g[0] * l.x * l.x);
    check("avg(dg(x[i]) * dg(x[j]) * dg(x[k]) * dg(x[l]) * x[k] * x[l])", |[i, j, k, l]| {
        i.g[1] * j.g[1] * k.g[1] * l.g[1] * k.x * l.x
    });
}

#[test]
fn linear_combinations_are_fields() {
    check("avg(g'(beta * x[i] - x[j] / 2) * g(x[k]) * x[l])", |[i, j, k, l]| {
        g(1, 0.7 * i.x - j.x / 2.0) * k.g[0] * l.x
    });
    check("avg(g(x[i] - x[j]) * g(if(beta < 1, x[k], x[l] / (beta - 0.7))))", |[i, j, k, _]| g(0, i.x - j.x) * k.g[0]);
}

#[test]
fn the_fisher_matrix() {
    let average = "dot(J[k], avg(g'(x[i]) * g'(x[j]) * outer(xi, xi)) * J[l])";
    check(average, |[i, j, k, l]| i.g[1] * j.g[1] * k.x * l.x);
    let printed = "2 / (pi * sqrt(D)) * dot(J[k], (identity - ((1 + Q[j,j]) * outer(J[i], J[i]) + (1 + Q[i,i]) * outer(J[j], J[j])
        - Q[i,j] * (outer(J[i], J[j]) + outer(J[j], J[i]))) / D) * J[l])";
    check(&printed.replace('D', "((1 + Q[i,i]) * (1 + Q[j,j]) - Q[i,j]^2)"), |[i, j, k, l]| {
        i.g[1] * j.g[1] * k.x * l.x
    });
}

#[test]
fn noise() {
    check("avg((g(x[i]) + rho)^2 * g'(x[j]) + rho^4 + rho * x[k])", |[i, j, ..]| {
        (i.g[0] * i.g[0] + 0.3) * j.g[1] + 3.0 * 0.09
    });
    // Averaging g(x + ρ) over ρ gives g(x / √(1 + σ²)).
    check("avg(g(x[i] + rho) * g(x[j]))", |[i, j, ..]| g(0, i.x / 1.3_f64.sqrt()) * j.g[0]);
    let expected = (0..256).map(|tuple| if tuple >> 6 == tuple >> 4 & 3 { 0.2 } else { 0.0 }).collect_vec();
    assert_close(&closed_form("avg(own[i] * own[j])", &vector_sets()[0]), &expected, 1e-15, "independent noises");
}

#[test]
fn closed_forms_as_printed() {
    let forms = [
        ("g_g", "output I2[i,n] = avg(g(x[i]) * g(y[n]));"),
        ("dg_y_g", "output I3[i,n,j] = avg(g'(x[i]) * y[n] * g(x[j]));"),
        ("dg_dg_g_g", "output I4[i,k,j,n] = avg(g'(x[i]) * g'(x[k]) * g(x[j]) * g(y[n]));"),
        ("fisher_matrix", "output BAB[i,j,n,m] = dot(B[n], avg(g'(x[i]) * g'(x[j]) * outer(xi, xi)) * B[m]);"),
    ];
    for (name, output) in forms {
        let printed = ModelBuilder::parse(&format!("use committee; override let eps_g = 0; {output}"))
            .expand(Notation::Eq)
            .unwrap();
        insta::assert_snapshot!(name, printed.rsplit("\n\n").next().unwrap(), output);
    }
}

#[test]
fn a_variance_that_averages_other_noises_is_found_once() {
    let noise = |at: usize| format!("noise r{} ~ variance(avg(r{at}^2 + r{}^2) / 2);", at + 1, at.saturating_sub(1));
    let noises: String = (0..60).map(noise).collect();
    let text = format!("state v; init v = 0.3; noise r0 ~ variance(v); {noises} d v = avg(r60^2);");
    crate::common::assert_close(
        &crate::common::rhs(&crate::common::compile(&text).problem()),
        &[0.3],
        1e-14,
        "the last",
    );
}
