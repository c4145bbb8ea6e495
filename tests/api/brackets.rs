//! A bracketed sum of scalars is computed before it meets a small term.

use macrodyn::runtime::{ModelBuilder, Notation};

use crate::common::{assert_close, program, rhs};

const LARGE: &str = "size K = 3; index i, j: K; state s[i,j]; const a; const b; const p[i]; const q[i]; const X[i,j];
    init a = 1e9; init b = 1e9; init p[i] = 1e9; init q[i] = 1e9; init X[i,j] = 1e9 * kron(i,j);
    let gap = a - b; let excess[i,j] = X[i,j] - a * kron(i,j);";

#[test]
fn a_small_term_survives_beside_a_bracket_that_is_zero() {
    for value in [
        "1e-8 + (a - b)",
        "1e-8 - (b - a)",
        "(a - b) + 1e-8",
        "1e-8 + -(a - b)",
        "1e-8 + 3 * (a - b) / 7",
        "1e-8 - 2 * gap + gap",
        "(a - b) + (1e-8 + (b - a))",
        "1e-8 + (alpha + a - b)",
        "1e-8 + 3 * (sum(l, p[l]) - 3 * a)",
        "1e-8 + sum(l, p[l] - q[l])",
        "sum(l, 1e-8 + (p[l] - a)) / 3",
        "1e-8 + 0.1 * (X[i,j] - kron(i,j) * b)",
        "1e-8 + excess[i,j]",
        "limit(N * (1e-8 + (a - b)) / N)",
    ] {
        let model = ModelBuilder::parse(&format!("{LARGE} index l: K; d s[i,j] = {value};"));
        let printed = |model: &ModelBuilder| ModelBuilder::parse(&model.expand(Notation::Eq).unwrap());
        let symmetric = model.clone().symmetric();
        for model in [printed(&model), printed(&symmetric), model.clone().unroll_limit(0), model, symmetric] {
            let found = rhs(&model.compile().unwrap().problem());
            assert_close(&found, &vec![1e-8; found.len()], 1e-15, value);
        }
    }
}

macrodyn::model! { struct Drift; state s; const a; const b; init a = 1e9; init b = 1e9; d s = 1e-8 - (a - b); }

#[test]
fn the_macro_keeps_brackets() {
    assert_eq!(rhs(&Drift::default().problem()), [1e-8]);
}

#[test]
fn a_sum_still_removes_the_delta_in_a_bracket() {
    let text = "size K = 2; size M = 2; index i, j: K; state v[i]; let A[i,j] = v[i] * (2 + (kron(i,j) * v[j] - 1));
                d v[i] = sum(j, A[i,j] * v[j]) + sum(j, (kron(i,j) + v[j]) * v[j]);";
    assert!(program(text, 2000, 1).program.work < 100 * 2000);
}
