//! Equations from rules: the five systems against the reference values, and other rules against hand derivations.

use itertools::Itertools;
use macrodyn::{
    Problem,
    runtime::{ModelBuilder, Notation},
};
use macrodyn_runtime::{io::state_file, report};
use serde_json::Value;

use crate::{
    cases,
    common::{SYSTEMS, assert_close, compile, rhs, rule_alone},
    states::Overlaps,
};

#[track_caller]
fn assert_reference(case: &Value, problem: Problem) {
    let parameters = case["set"].as_object().unwrap().iter().filter(|(name, _)| !["K", "M"].contains(&name.as_str()));
    let problem = parameters.fold(problem, |problem, (name, value)| problem.set(name, value.as_f64().unwrap()));
    let problem = problem.start(state_file::parse(&case["state"].to_string()).unwrap());
    cases::assert_evaluation(case, &report::evaluate(&problem, report::Extras::default()).unwrap());
}

#[test]
fn a_rule_alone_gives_the_reference_values_and_so_does_its_printed_model() {
    for case in cases::right_hand_sides() {
        let rule = rule_alone(case["model"].as_str().unwrap());
        let printed = ModelBuilder::parse(&rule).derive(Notation::Eq).unwrap();
        assert!(!rule.contains("\nd ") && !printed.contains("update"));
        for text in [rule, printed] {
            let sizes = ["K", "M"].into_iter().filter_map(|size| Some(format!("{size}={}", case["set"].get(size)?)));
            let model = sizes.fold(ModelBuilder::parse(&text), ModelBuilder::set);
            let model = if case["symmetric"] == true { model.symmetric() } else { model };
            assert_reference(&case, model.compile().unwrap().problem());
        }
    }
}

macrodyn::model! {
    struct Descent(K = 3, M = 2);
    use committee;
    update J[i] += eta / N * delta[i] * xi;
}

macrodyn::model! {
    struct Natural(symmetric);
    use committee;
    let A[i,j] = avg(dg(x[i]) * dg(x[j]) * outer(xi, xi));
    update J[i] += eta / N * sum(j, inverse(A)[i,j] * delta[j] * xi);
}

#[test]
fn the_macro_derives_too() {
    let mut count = 0;
    for case in cases::right_hand_sides() {
        let [students, teachers] = ["K", "M"].map(|size| case["set"][size].as_u64().unwrap_or_default() as usize);
        let problem = match (case["model"].as_str().unwrap(), case["symmetric"] == true, students, teachers) {
            ("gd", false, 3, 2) => Descent::default().problem().untyped(),
            ("ngd", true, ..) => Natural { K: students, ..Default::default() }.problem().untyped(),
            _ => continue,
        };
        assert_reference(&case, problem);
        count += 1;
    }
    assert_eq!(count, 6);
}

#[test]
fn printed_derivations() {
    for (name, _) in SYSTEMS {
        insta::assert_snapshot!(name, ModelBuilder::parse(&rule_alone(name)).derive(Notation::Eq).unwrap());
    }
    let model = |name| ModelBuilder::load(name).unwrap();
    insta::assert_snapshot!("mm_ngd_latex", model("mm_ngd").derive(Notation::Latex).unwrap());
    insta::assert_snapshot!("gd_steps_latex", model("gd").derive_with_steps(Notation::Latex).unwrap());
    let steps = model("mm_ngd").derive_with_steps(Notation::Eq).unwrap();
    assert!(steps.ends_with(&model("mm_ngd").derive(Notation::Eq).unwrap()));
    insta::assert_snapshot!("mm_ngd_steps", steps.lines().filter(|line| line.starts_with("//")).join("\n"));
}

const GD: &str = "let dQ[i,k] = eta * avg(delta[i] * x[k] + delta[k] * x[i]) + eta^2 * avg(delta[i] * delta[k]);
                  let dR[i,n] = eta * avg(delta[i] * y[n]);";
const SPHERICAL: &str = "d Q[i,k] = dQ[i,k] - Q[i,k] * (dQ[i,i] / Q[i,i] + dQ[k,k] / Q[k,k]) / 2;
                         d R[i,n] = dR[i,n] - R[i,n] * dQ[i,i] / (2 * Q[i,i]);";
const SAME: &str = "d Q[i,k] = dQ[i,k]; d R[i,n] = dR[i,n];";

/// Each is what both models declare, a rule, and its equations as they were found by hand.
const BY_HAND: [(&str, &str, &str); 19] = [
    (
        "param gamma = 0.3;",
        "update J[i] += eta / N * delta[i] * xi; update J[k] -= gamma / N * J[k];",
        "d Q[i,k] = dQ[i,k] - 2 * gamma * Q[i,k]; d R[i,n] = dR[i,n] - gamma * R[i,n];",
    ),
    (
        "param gamma = 0.3;",
        "update J[i] += (1 - gamma / N)^eta * exp(-1 / N) * (J[i] + eta / N * delta[i] * xi) - J[i];",
        "d Q[i,k] = dQ[i,k] - 2 * (gamma * eta + 1) * Q[i,k]; d R[i,n] = dR[i,n] - (gamma * eta + 1) * R[i,n];",
    ),
    ("", "update J[i] -= eta / N * diff((error + rho)^2 / 2, J[i]);", SAME),
    ("", "update J[i] += eta * delta[i] * xi / (1 + dot(xi, xi));", SAME),
    ("", "update J[i] += eta * N / (N + 3)^2 * outer(xi, delta[i] * xi) * xi / dot(xi, xi);", SAME),
    ("", "let u[i] = J[i] + eta / N * delta[i] * xi; update J[i] += u[i] * sqrt(Q[i,i] / dot(u[i], u[i])) - J[i];", SPHERICAL),
    (
        "",
        "let u[i] = J[i] + eta / N * delta[i] * xi; let length[i] = sqrt(dot(J[i], J[i]));
         update J[i] += length[i] * u[i] / sqrt(dot(u[i], u[i])) - J[i];",
        SPHERICAL,
    ),
    (
        "",
        "update J[i] -= eta / N * diff(eps_g, J[i]);",
        "d Q[i,k] = eta * avg(delta[i] * x[k] + delta[k] * x[i]); d R[i,n] = dR[i,n];",
    ),
    (
        "let a[i] = if(Q[i,i] < T[1,1] and alpha > 1, 2, 0.5);",
        "update J[i] += if(Q[i,i] < T[1,1] and alpha > 1, 2 * xi / N, xi / (2 * N)) * eta * delta[i];",
        "d Q[i,k] = eta * avg(a[i] * delta[i] * x[k] + a[k] * delta[k] * x[i]) + eta^2 * a[i] * a[k] * avg(delta[i] * delta[k]);
         d R[i,n] = a[i] * dR[i,n];",
    ),
    (
        "state v[i]; let e = sum(n, g(y[n])) - sum(j, v[j] * g(x[j])) + rho; let b[i] = v[i] * g'(x[i]) * e;",
        "update J[i] -= eta / N * diff(e^2 / 2, J[i]); update v[i] -= eta / N * diff(e^2 / 2, v[i]);",
        "d Q[i,k] = eta * avg(b[i] * x[k] + b[k] * x[i]) + eta^2 * avg(b[i] * b[k]); d R[i,n] = eta * avg(b[i] * y[n]);
         d v[i] = eta * avg(e * g(x[i]));",
    ),
    (
        "state s; state S[i,k] symmetric; let step[i] = eta / N * delta[i] * xi;",
        "update J[i] += step[i]; update s += sum(i, dot(step[i], step[i])) - tanh(s / N); update S[i,k] += (x[i] * x[k] - S[i,k]) / N;",
        "d Q[i,k] = dQ[i,k]; d R[i,n] = dR[i,n]; d s = eta^2 * sum(i, avg(delta[i]^2)) - s; d S[i,k] = Q[i,k] - S[i,k];",
    ),
    (
        "state s; param p = 0.5 in 0.1..0.8;",
        "let h = p + 1 / N; update J[i] += eta / N * delta[i] * xi;
         update s += sin(h) - sin(p) + ln(h / p) + asin(h) - asin(p) + atan(h) - atan(p) + erf(h) - erf(p) + g(h) - g(p)
             + N * (cos(1 / N) - 1) + max(h, 0.3) - max(p, 0.3) + abs(-3 / N) + acos(h) - acos(p) + tanh(h) - tanh(p);",
        "d Q[i,k] = dQ[i,k]; d R[i,n] = dR[i,n];
         d s = cos(p) + 1 / p + 1 / (1 + p^2) + 2 * exp(-p^2) / sqrt(pi) + g'(p) - 0.5 + if(p > 0.3, 1, 0) + 3 + 1 - tanh(p)^2;",
    ),
    (
        "state s[i]; let step[i] = eta / N * delta[i] * xi;",
        "update J[i] += step[i]; update s[i] += g(dot(J[i] * (1 + 2 / N), xi))^2 - g(x[i])^2;",
        "d Q[i,k] = dQ[i,k]; d R[i,n] = dR[i,n]; d s[i] = 4 * avg(g(x[i]) * g'(x[i]) * x[i]);",
    ),
    (
        "let P[i] = (2 + Q[i,i]) * identity + outer(J[i], J[i]); let c[i] = 2 + Q[i,i];",
        "update J[i] += eta / N * delta[i] * P[i] * xi;",
        "d Q[i,k] = eta * avg(delta[i] * (c[i] * x[k] + Q[i,k] * x[i]) + delta[k] * (c[k] * x[i] + Q[i,k] * x[k]))
             + eta^2 * c[i] * c[k] * avg(delta[i] * delta[k]);
         d R[i,n] = eta * avg(delta[i] * (c[i] * y[n] + R[i,n] * x[i]));",
    ),
    (
        "let H[i] = diff(diff(eps_g, J[i]), J[i]); let c[i] = 2 * diff(eps_g, Q[i,i]); let F[i] = H[i] * avg(delta[i] * xi);",
        "update J[i] += eta / N * delta[i] * H[i] * xi;",
        "d Q[i,k] = eta * (dot(F[i], J[k]) + dot(F[k], J[i])) + eta^2 * c[i] * c[k] * avg(delta[i] * delta[k]);
         d R[i,n] = eta * dot(F[i], B[n]);",
    ),
    (
        "let f[i] = g'(x[i]) * sum(j, g'(x[j]) * x[j]) - g''(x[i]) * error * x[i];",
        "update J[i] += sum(j, diff(diff(error^2 / 2, J[i]), J[j]) * J[j]) / N;",
        "d Q[i,k] = avg(f[i] * x[k] + f[k] * x[i] + f[i] * f[k]); d R[i,n] = avg(f[i] * y[n]);",
    ),
    (
        "let P = 2 * identity + sum(j, outer(J[j], J[j])); let c[i,k] = 2 * kron(i,k) + Q[i,k];
         let F[i] = (avg(delta[i] * xi) - sum(j, l, J[j] * inverse(c)[j,l] * avg(delta[i] * x[l]))) / 2;",
        "update J[i] += eta / N * delta[i] * inverse(P) * xi;",
        "d Q[i,k] = eta * (dot(F[i], J[k]) + dot(F[k], J[i])) + eta^2 / 4 * avg(delta[i] * delta[k]);
         d R[i,n] = eta * dot(F[i], B[n]);",
    ),
    (
        "let s[i,n] = if(R[i,n] < 0, -1, 1);",
        "update J[i] += sum(n, (abs(R[i,n] + 1 / N) - abs(R[i,n])) * B[n]);",
        "d Q[i,k] = sum(n, s[i,n] * R[k,n] + s[k,n] * R[i,n]); d R[i,n] = sum(m, s[i,m] * T[m,n]);",
    ),
    (
        "let step[i] = eta / N * delta[i] * xi; update J[i] += step[i];",
        "",
        "d Q[i,k] = limit(N * avg(dot(J[i] + step[i], J[k] + step[k]) - Q[i,k])); d R[i,n] = avg(dot(limit(N * step[i]), B[n]));",
    ),
];

#[test]
fn other_rules_give_their_hand_derivations() {
    let mut printed = String::new();
    for (shared, rule, equations) in BY_HAND {
        let ruled = ModelBuilder::parse(&format!("use committee; {shared} {rule}"));
        let by_hand = ModelBuilder::parse(&format!("use committee; {shared} {GD} {equations}"));
        let text = ruled.derive(Notation::Eq).unwrap_or_else(|error| panic!("{rule}\n{error}"));
        for model in [ruled, ModelBuilder::parse(&text)] {
            model
                .verifier()
                .against(by_hand.clone())
                .quickly()
                .verify()
                .unwrap_or_else(|error| panic!("{rule}\n{error}"));
        }
        let rule = rule.split_whitespace().join(" ");
        printed += &format!("=== {rule}\n{}\n", text.rsplit_once("\n\n").unwrap().1);
    }
    insta::assert_snapshot!(printed);
}

#[test]
fn a_changed_rule_drops_the_equations_that_came_with_it() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| std::fs::write(folder.path().join(name), text).unwrap();
    write("decay.eq", "use committee; update J[i] -= J[i] / N;");
    write("wrong.eq", "use committee; d Q[i,k] = 1; d R[i,n] = 2;");
    write("timed.eq", "use gd; state t; d t = 3;");
    let values = |text: &str| {
        write("model.eq", text);
        let model =
            ModelBuilder::load(folder.path().join("model.eq")).unwrap().start(Overlaps::random(2, 2).start(false));
        rhs(&model.compile().unwrap_or_else(|error| panic!("{error}")).problem())
    };
    let gd = "use committee; update J[i] += eta / N * delta[i] * xi;";
    let decayed = values(&format!("{gd} update J[i] -= J[i] / N;"));
    assert_close(&values("use gd; update J[i] -= J[i] / N;"), &decayed, 1e-14, "added");
    assert_close(&values("use gd; use \"decay.eq\";"), &decayed, 1e-14, "added by another file");
    assert_close(
        &values("use gd; override update J[i] -= J[i] / N;"),
        &values("use \"decay.eq\";"),
        1e-14,
        "overridden",
    );
    assert_close(
        &values("use \"timed.eq\"; update J[i] -= J[i] / N;"),
        &[&decayed[..], &[3.0]].concat(),
        1e-14,
        "no rule",
    );
    let doubled = "override let x[i] = 2 * dot(J[i], xi);";
    assert_close(&values(&format!("use gd; {doubled}")), &values(&format!("{gd} {doubled}")), 1e-14, "a definition");
    // These equations came with no rule, so they stand, for `verify` to hold against it.
    assert_eq!(values("use \"wrong.eq\"; update J[i] -= J[i] / N;"), [1.0, 1.0, 1.0, 2.0, 2.0, 2.0, 2.0]);
    assert_eq!(values("use gd; update J[i] -= J[i] / N; d Q[i,k] = 5;")[..4], [5.0, 5.0, 5.0, decayed[3]]);
}

#[test]
fn a_rule_needs_no_vectors() {
    let model = compile("state m; init m = 2; noise u ~ variance(3); update m += (u^2 - m) / N;");
    assert_eq!(rhs(&model.problem()), [1.0]);
}

#[test]
fn a_tie_in_a_condition_goes_to_the_next_order() {
    let rule = "param c = 0; state s; state t; update s += max(c + 1 / N, 0) - max(c, 0); update t += if(c >= 1 / N, 1 / N, 0);";
    assert_eq!(rhs(&compile(rule).problem()), [1.0, 0.0]);
}

#[test]
fn a_model_that_would_not_read_back_is_not_printed() {
    let error =
        ModelBuilder::parse("use gd; param Q_diag = 1;").symmetric().expand(Notation::Eq).unwrap_err().to_string();
    assert!(error.contains("choose another") && error.contains("Q_diag"), "{error}");
}

#[test]
fn faults_of_a_rule() {
    let cases = [
        "update J[i] += eta * delta[i] * xi;",
        "update J[i] += eta / N * delta[i] * xi;\nupdate J[i] += rho * xi / sqrt(N);",
        "let u[i] = J[i] + eta / N * delta[i] * xi;\nupdate J[i] += u[i] / dot(u[i], u[i]) - J[i];",
        "state v; update J[i] += 0 * xi; update v += rho / sqrt(N);",
        "state v; update J[i] += 0 * xi; update v += (dot(xi, xi) - N)^2 / N^2;",
        "update J[i] += if(alpha > 1e12, J[i], 0) + if(alpha > 1e13, J[i], 0);",
        "update J[i] = J[i] + xi / N;",
        "update J[i] += eta / N * delta[i] * xi - 0.01 * J[i];",
        "update J[i] += exp(-dot(xi, xi)) * xi;",
        "let a[i,j] = kron(i,j) + Q[i,j] / N;\nupdate J[i] += sum(j, inverse(a)[i,j] * J[j]) / N;",
        "state v; update J[i] += xi / N;",
        "use gd; output o = limit(avg(dot(xi, xi)));",
        "use gd; param beta = 1 - 1 / N;",
        "let a[i] = (1 + x[i] + y[1] + rho + eta + sigma2 + 1 / N)^2; let b[i] = a[i] * a[i]; update J[i] += b[i] * b[i] * xi / N;",
    ];
    let message = |case: &&str| {
        let error = ModelBuilder::parse(&format!("use committee;\n{case}")).compile().expect_err(case);
        format!("=== {case}\n{error}\n")
    };
    insta::assert_snapshot!(cases.iter().map(message).join("\n"));
}
