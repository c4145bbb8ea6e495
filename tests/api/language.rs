//! What statements and expressions mean.

use macrodyn::runtime::ModelBuilder;

use crate::common::{self, assert_close};

#[track_caller]
fn outputs(text: &str) -> Vec<f64> {
    let text = format!("size K = 3; size M = 2; index i, j, k: K; index n: M; state s; d s = 0; init s = 2; {text}");
    let [unrolled, nested] = [3000, 0].map(|limit| {
        let model = ModelBuilder::parse(&text).unroll_limit(limit).compile().unwrap_or_else(|error| panic!("{error}"));
        let mut evaluator = model.problem().evaluator().unwrap();
        let state = evaluator.start().1.to_vec();
        evaluator.outputs(0.0, &state).unwrap().to_vec()
    });
    assert_close(&nested, &unrolled, 1e-15, &text);
    unrolled
}

#[track_caller]
fn check(expression: &str, expected: f64) {
    assert_close(&outputs(&format!("output o = {expression};")), &[expected], 1e-15, expression);
}

#[test]
fn precedence_is_that_of_mathematics() {
    for (expression, expected) in [
        ("-s^2", -4.0),
        ("2^3^2", 512.0),
        ("1/2", 0.5),
        ("s^-1", 0.5),
        ("8/s/s", 2.0),
        ("1 - s - s", -3.0),
        ("(-s)^3", -8.0),
        ("s * -s", -4.0),
    ] {
        check(expression, expected);
    }
    check("if(not s < 1 and s <= 2 or s > 5, 1, 0)", 1.0);
    check("if(s >= 3 or not (s > 1 and s < 3), 1, 7)", 7.0);
    check("min(5, s, 3) + max(-s, -3) + abs(1 - s)", 1.0);
}

#[test]
fn text_as_people_type_it() {
    for (expression, expected) in [
        (".5 + 1. + 1.e-3 + 1E2 + 1_000", 1101.501),
        ("s**3", 8.0),
        ("3 −\u{a0}s × 2", -1.0),
        ("1e−1 /* ; */ # ;\n // ;\r\n\t", 0.1),
    ] {
        check(expression, expected);
    }
    assert_eq!(
        outputs("\u{feff}param η = 3 in 0..1; let type = η; let fn = type; let Δ = fn; let exp = Δ; output d = exp;"),
        [3.0]
    );
}

#[test]
fn indices() {
    assert_eq!(outputs("output o[i,n] = kron(i,n) * pos(n) + 10 * kron(i,3);"), [1.0, 0.0, 0.0, 2.0, 10.0, 10.0]);
    assert_eq!(
        outputs("let v[i] = pos(i)^2; output o[n] = v[3] + sum(j, k, 1) + sum(j, kron(j,n) * v[j]);"),
        [19.0, 22.0]
    );
    assert_eq!(outputs("param k = 5; output o[k] = k * pos(k);"), [5.0, 10.0, 15.0]);
    assert_eq!(outputs("output o = sum(n, kron(n,3));"), [0.0]);
    assert_eq!(outputs("size L = 49; index p: L; output o = sum(p, if(pos(p) / L < 1, 1, 0));"), [48.0]);
}

#[test]
fn a_branch_that_is_not_taken_spoils_nothing() {
    check("if(s > 3, ln(-s), 1) + if(s > 3 and ln(-s) < 0, 1, 0)", 1.0);
    check("sum(i, j, if(pos(i) < pos(j), 1 / (pos(j) - pos(i)), 0))", 2.5);
    let model = common::compile("state s; init s = -1; d s = s * if(s > 0, sqrt(s), 2) + sqrt(max(s, 0));");
    assert_eq!(model.problem().evaluator().unwrap().jacobian(0.0, &[-1.0]).unwrap()[0], 2.0);
    let gated = "use gd; output o[i] = avg(if(alpha > 1, ln(-eta) * x[i]^2, 3 * x[i]^2)) / Q[i,i];";
    assert_close(
        common::first_point(&common::compile(gated).problem()).vector("o").unwrap().as_slice(),
        &[3.0; 2],
        1e-15,
        gated,
    );
}

#[test]
fn vectors_and_operators_contract() {
    let text =
        "vector u; const vector v[n]; state q = dot(u, u); state r[n] = dot(v[n], u); const T[n,m] = dot(v[n], v[m]);
        index m: M; d q = 0; d r[n] = 0; init q = 2; init r[n] = pos(n) / 4; init T[n,m] = kron(n,m);
        let P = 2 * identity - outer(u, sum(n, v[n]));
        output o[n] = dot(v[n], P * P * u);";
    // P u = 1.25 u, since Σ v_n·u = 0.75.
    assert_close(&outputs(text), &[1.25 * 1.25 * 0.25, 1.25 * 1.25 * 0.5], 1e-15, "P P u");
}

#[test]
fn a_later_file_replaces_what_it_takes_in() {
    let rhs = |text: &str| common::rhs(&common::compile(text).problem());
    let doubled = rhs("use gd; param eta = 0.2;");
    assert_ne!(doubled, rhs("use gd;"));
    assert_close(
        &rhs("override let delta[j] = 2 * g'(x[j]) * error; index j: K; use gd; use committee; use gd;"),
        &doubled,
        1e-14,
        "override",
    );
    assert_eq!(rhs("use gd; override d R[i,n] = 7; size M = 1;")[3..], [7.0, 7.0]);
}

#[test]
fn files_are_found_beside_the_file_that_uses_them() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join("parts")).unwrap();
    let files = [
        ("main.eq", r#"use "parts/a.eq"; use "parts/../parts/b.eq"; d s = p;"#),
        ("parts/a.eq", r#"use "b.eq"; param p = 5;"#),
        ("parts/b.eq", "state s; param p = 1;"),
    ];
    files.iter().for_each(|(name, text)| std::fs::write(folder.path().join(name), text).unwrap());
    let open = || ModelBuilder::load(folder.path().join("main.eq")).unwrap().compile();
    assert_eq!(common::rhs(&open().unwrap().problem()), [5.0]);
    std::fs::write(folder.path().join("parts/b.eq"), r#"use "../main.eq";"#).unwrap();
    assert!(open().unwrap_err().to_string().contains("use each other in a cycle"));
}

#[test]
fn long_and_deep_models_do_not_overflow_the_stack() {
    let chain: String = (1..=3000).map(|link| format!("let a{link} = a{} * s / 2 + 1;", link - 1)).collect();
    assert_eq!(outputs(&format!("output o = a3000; {chain} let a0 = 0;")), [3000.0]);
    check(&vec!["s"; 20_000].join(" + "), 40_000.0);
    check(&format!("{}s{}", "abs(".repeat(190), ")".repeat(190)), 2.0);
}
