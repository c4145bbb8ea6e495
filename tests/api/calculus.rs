//! `diff`, `solve` and `inverse`: each against another way to write the same thing.

use macrodyn::runtime::ModelBuilder;

use crate::{
    common::{self, assert_close},
    corpus,
    states::Overlaps,
};

/// Both are expressions in the indices `i` and `k`. The first is also checked as a right-hand
/// side, in every back end and with its Jacobian.
#[track_caller]
fn check(definitions: &str, actual: &str, expected: &str) {
    let text = format!(
        "use ngd; {definitions} state X[i,k]; d X[i,k] = {actual}; output actual[i,k] = {actual}; output expected[i,k] = {expected};"
    );
    for (students, teachers) in [(1, 1), (3, 2)] {
        let model = ModelBuilder::parse(&text).start(Overlaps::random(students, teachers).start(false));
        let problem = model.compile().unwrap_or_else(|error| panic!("{error}")).problem();
        let point = common::first_point(&problem);
        assert_close(
            point.vector("actual").unwrap().as_slice(),
            point.vector("expected").unwrap().as_slice(),
            1e-11,
            actual,
        );
        corpus::assert_machine_code_agrees(&model, &corpus::interpreted(&model, &problem), actual);
    }
}

#[test]
fn a_symmetric_overlap_is_one_variable() {
    check("", "diff(sum(j, l, Q[j,l]^2), Q[i,k])", "(4 - 2 * kron(i,k)) * Q[i,k]");
    // Price's theorem.
    let second = "avg(g'(x[i]) * g'(x[k])) * (1 - kron(i,k) / 2) - kron(i,k) * avg(g''(x[i]) * error) / 2";
    check("", "diff(eps_g, Q[i,k])", second);
    check("", "diff(diff(sum(j, Q[j,j])^3, Q[i,i]), Q[k,k])", "6 * sum(j, Q[j,j])");
}

#[test]
fn by_a_parameter_or_a_plain_state() {
    check(
        "param p = 2 * eta; state v[i]; d v[i] = 0; init v[i] = pos(i);",
        "diff(p^2 * v[i], eta) + diff(p^2, p) + diff(v[i]^3, v[k])",
        "8 * eta * v[i] + 2 * p + 3 * kron(i,k) * v[i]^2",
    );
}

#[test]
fn the_gradient_and_the_hessian_by_vectors() {
    check("", "dot(J[k], diff(eps_g, J[i]))", "-avg(delta[i] * x[k])");
    check("", "dot(J[k], avg(diff(error^2 / 2, J[i])))", "-avg(delta[i] * x[k])");
    let hessian = "avg((g'(x[i]) * g'(x[k]) - kron(i,k) * g''(x[i]) * error) * y[1] * x[1])";
    check("", "dot(B[1], diff(diff(eps_g, J[i]), J[k]) * J[1])", hessian);
    check("", "dot(B[1], diff(R[k,1] * J[k], J[i]) * J[1])", "kron(i,k) * R[k,1] * R[1,1] * 2");
}

#[test]
fn inverses_invert() {
    check("let P[i,k] = Q[i,k] + pos(i) * R[k,1];", "sum(j, inverse(P)[i,j] * P[j,k])", "kron(i,k)");
    check("", "sum(j, dot(J[k], inverse(A)[i,j] * F[j]))", "U[k,i]");
    let hessian = "let H[i,k] = diff(diff(eps_g, J[i]), J[k]) + kron(i,k) * identity;";
    check(hessian, "sum(j, dot(B[1], H[i,j] * (inverse(H)[j,k] * J[1])))", "kron(i,k) * R[1,1]");
}

#[test]
fn derivatives_pass_through_solves() {
    check("solve u[i]: sum(j, Q[i,j] * u[j]) = R[i,1];", "diff(u[i], R[k,1])", "inverse(Q)[i,k]");
    check("", "diff(inverse(Q)[i,k], Q[1,1])", "-inverse(Q)[i,1] * inverse(Q)[1,k]");
    check("solve s: Q[1,1] * s = 1;", "dot(J[k], diff(diff(s, J[i]), J[1]) * J[1])", "kron(i,1) * 6 * Q[k,1] * s^2");
}

#[test]
fn iteration_solves_what_elimination_does() {
    let solved = "let residual[i] = sum(j, A[i,j] * W[j]) - F[i]; output worst = sum(i, l, dot(J[l], residual[i])^2) / sum(i, l, dot(J[l], F[i])^2);";
    for students in [5, 12, 24] {
        let model =
            ModelBuilder::parse(&format!("use ngd; {solved}")).start(Overlaps::random(students, 7).start(false));
        let worst = common::first_point(&model.compile().unwrap().problem()).scalar("worst").unwrap();
        assert!(worst.sqrt() < 1e-11, "{worst} at {students}");
    }
}

#[test]
fn a_singular_system_matters_only_where_it_is_used() {
    let text = "state s; d s = 1; solve V: max(s - 1, 0) * V = 1; output o = if(s < 1.5, 0, V);";
    assert_close(
        &[common::compile(text).run().until(3.0).solve().unwrap().last().scalar("o").unwrap()],
        &[0.5],
        1e-12,
        text,
    );
    let error = common::compile(&text.replace("1.5", "0.5")).run().solve().unwrap_err().to_string();
    assert!(error.ends_with("the linear system of `solve V` is singular"), "{error}");
}

#[test]
fn powers_have_their_slopes_at_zero() {
    let model = common::compile(
        "state s; param p = 2; d s = s^1.5 + s^2.5 + 3 * s + diff(s^p, p) * 0; output o = diff(s^p, p);",
    );
    assert_eq!(model.problem().evaluator().unwrap().jacobian(0.0, &[0.0]).unwrap()[0], 3.0);
    assert_eq!(common::first_point(&model.problem()).scalar("o"), Some(0.0));
}
