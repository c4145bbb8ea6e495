//! The whole message for each kind of fault in a model or a setting.

use itertools::Itertools;
use macrodyn::runtime::ModelBuilder;

fn message(model: &ModelBuilder, what: &str) -> String {
    format!("=== {}\n{}\n", what.chars().take(100).join(""), model.compile().expect_err(what))
}

/// Each case is a line that follows `use gd;`.
fn messages(cases: &[&str]) -> String {
    cases.iter().map(|case| message(&ModelBuilder::parse(&format!("use gd;\n{case}")), case)).join("\n")
}

#[test]
fn text() {
    insta::assert_snapshot!(messages(&[
        "let a = 2eta;",
        "let a = J·B; let b = sigma²;",
        "let a[i,k] = Q_ik;",
        "param p = 0,5;",
        "param p = 1e999;",
        "let a = eta\nlet b = 2 a;\noutput c = a + b + missing;",
        "let a = (eta + 1;",
        "let a = <delta>;",
        "dQ[i,k] = 0; parm p = 1;",
        "let a = if(0 < eta < 1, 1, 0);",
        "init Q[1,1] = 1;",
        "input xi ~ uniform;",
        "/* open",
        "use mm_ngb; use \"absent.eq\";",
    ]));
}

#[test]
fn names_and_indices() {
    insta::assert_snapshot!(messages(&[
        "output a = ett + log(eta) + α;",
        "let delta[i] = 0;",
        "param p = 1; param p = 2; index n: K;",
        "override let deltas[i] = 0;",
        "param alpha = 1;",
        "let a[i] = Q[i,j] + Q[i] + Q[ik] + Q(i,i);",
        "let a[i,n] = Q[i,n] + R[3,n] + R[0,n] + i;",
        "let a[i] = sum(i, Q[i,i]); let b[i,i] = 1;",
        "let a = b; let b = a;",
        "param p = q; param q = 2 * p;",
        "init T[n,m] = sum(i, R[i,n] * R[i,m]); init R[i,n] = T[n,n];",
        "size K = 2.5; size L = eta;",
        "d T[n,m] = 0; d J[i] = 0; init eta = 1; update Q[i,k] += 1;",
        "state v[i];",
    ]));
}

#[test]
fn activations_and_noises() {
    insta::assert_snapshot!(messages(&[
        "activation g = gleu;",
        "activation g(u) = a * u; let a = g(1);",
        "activation g = relu; output a[i] = avg(ddg(x[i])^2);",
        "activation g = relu; output a = ddg(eta);",
        "output a = rectified(0.5, 1);",
    ]));
}

#[test]
fn kinds_and_averages() {
    insta::assert_snapshot!(messages(&[
        "override d R[i,n] = eta * delta[i] * y[n];",
        "let a[i] = J[i] * J[i]; let b[i] = J[i] + 1; let c[i] = 1 - outer(J[i], J[i]);",
        "output a[i] = J[i]; output b = eta < 1; output c = uniform(0, 1);",
        "state P[i,k] = dot(J[k], J[i]); const U[i] = 1;",
        "override d Q[i,k] = eta * avg(delta[i] * x[k]);",
        "init Q[i,k] = pos(i);",
        "output a = avg(tanh(dot(xi, xi)));",
        "vector V[i,j,k,l,n]; output a = dot(V[1,1,1,1,1], V[2,1,1,1,1]);",
        "output a = eta / N; output b = eta / (2 - 2);",
        "activation g = cosh; activation h(u) = exp(v); noise z ~ normal(1);",
        "claim J[i] == Q[i,i]; update J[i] += delta[i];",
    ]));
}

#[test]
fn derivatives_and_solves() {
    insta::assert_snapshot!(messages(&[
        "solve V: V^2 = 1; output a = V;",
        "solve V: if(V > 0, 1, 2) * V = 1; output a = V;",
        "solve V: eta = 1; output a = V;",
        "solve V: V + W = 1; solve W: V - W = 0; output a = V;",
        "output a = inverse(R)[1,1]; output b = diff(eps_g, x[1]);",
        "let P[i,k] = outer(J[i], J[k]); output a = dot(B[1], inverse(P)[1,1] * B[1]);",
        "state S[i,k] symmetric; d S[i,k] = if(alpha > 10 and alpha < 20, R[i,1], 0);",
        "output Q_1_2 = 1;",
    ]));
}

#[test]
fn a_model_with_no_site_symmetry() {
    let text = "use gd;\nlet first = Q[1,1]; output a = first; init T[n,m] = kron(n,m) * pos(n); size M = 3;";
    let others = [
        "use gd; size K = 9; size M = 40; init T[n,m] = kron(n,m) * pos(n);",
        "use gd; size M = 3; output a = sum(i, n, kron(i,n) * R[i,n]);",
    ];
    let messages = [text].into_iter().chain(others).map(|text| message(&ModelBuilder::parse(text).symmetric(), text));
    insta::assert_snapshot!(messages.collect::<Vec<_>>().join("\n"));
}

#[test]
fn limits() {
    let nested = format!("let a = {}1{};", "(".repeat(5000), ")".repeat(5000));
    assert!(
        ModelBuilder::parse(&nested).compile().unwrap_err().to_string().contains("nested deeper than the limit of 200")
    );
    assert!(ModelBuilder::parse(&" ".repeat(2 << 20)).compile().unwrap_err().to_string().contains("limit of 1 MiB"));
    insta::assert_snapshot!(messages(&[
        "size K = 1e6;",
        "size K = 3000;",
        "size K = 1e10;",
        "size K = 40; output a = avg(abs(error));",
        "output a = avg((error + rho + x[1] + y[1] + x[2] + y[2])^30);"
    ]));
}

#[test]
fn settings() {
    let cases: [&[&str]; 9] = [
        &["etta=1"],
        &["eta=0,15"],
        &["eta"],
        &["eta="],
        &["K=0"],
        &["Q=1"],
        &["eta=1", "eta=2"],
        &["eta=1/0"],
        &["eta=x[1]"],
    ];
    let gd = || ModelBuilder::load("gd").unwrap();
    let settings = cases.map(|case| message(&case.iter().copied().fold(gd(), ModelBuilder::set), &case.join(" ")));
    let stops = ["eps_g", "eps < 1", "eps_g = 0"].map(|condition| message(&gd().stop(condition), condition));
    insta::assert_snapshot!(settings.iter().chain(&stops).join("\n"));
}

#[test]
fn short_forms() {
    insta::assert_snapshot!(messages(&[
        "init dot(J[i], x[k]) = 1; init dot(J[i,k], B[n]) = 1;",
        "d T[n,m] += 1; d Q[i,k] += delta[i]; override d R[i,n] += 1;",
        "update J[i] -= J[i] / N; d Q[i,k] += R[i,1];",
        "update B[n] -= B[n] / N;",
        "override const vector J[i]; override param eta = 1; override vector W;",
        "param rate[i] = [1, 2, 3]; param p = [1, 2];",
        "param rate[i] = x[i];",
        "param rate[i] = 1; param rate_3 = 2;",
    ]));
}

#[test]
fn events() {
    insta::assert_snapshot!(messages(&[
        "at alpha > 1 J[i] = 0;",
        "at alpha > 1 { }",
        "at alpha > 1 { J[i] = 0 J[i] = 0 }",
        "at alpha > 1 { J[i] = 0;",
        "at alpha { J[i] = 0; } at error > 1 { J[i] = 0; }",
        "at alpha > 1 { B[n] = 0; Q[i,k] = 0; eta = 0; }",
        "at alpha > 1 { J[i] = xi; } at alpha > 2 { J[i] = 1; } at alpha > 3 { J[i] = 0; J[k] = 0; }",
        "state count; at Q[i,i] > 1 { count += 1; }",
        "at alpha > 1 { J[i] = J[i] / N; }",
    ]));
}

#[test]
fn fast_variables() {
    let momentum = |friction: &str, rest: &str| {
        format!(
            "vector V[i]; update V[i] += eta / N * delta[i] * xi - {friction}; override update J[i] += V[i]; {rest}"
        )
    };
    let cases = [
        momentum("0.1 * V[i] + 0.1 * dot(J[i], V[i]) * J[i]", ""),
        momentum("g'(x[i]) * V[i]", ""),
        momentum("0.1 * V[i] - V[i] * dot(V[i], xi) * sqrt(N)", ""),
        "vector V[i]; update V[i] += delta[i] / N * xi - 0.1 * V[i];".to_owned() + "output a = V_V[1,1];",
        "vector P[i]; update P[i] += J[i] - P[i]; update J[i] += 0.5 * (J[i] - P[i]); init P[i] = random(1);".to_owned(),
        momentum("0.1 * V[i]", "at alpha > 1 { V[i] = J[i]; }"),
        momentum("0.1 * V[i]", "output speed = limit(N * dot(V[1], V[1]));"),
        momentum("0.1 * V[i]", "update J[i] -= dot(V[i], V[i]) * J[i];"),
        "state s; update s += 0.1 * (error^2 - s); override update J[i] += eta / N * delta[i] * xi / sqrt(s);"
            .to_owned(),
        "state s; update s += 0.1 * (error^2 - s); output root = sqrt(s);".to_owned(),
        "state a; state b; update a += 0.1 * (2 * b - a); update b += 0.1 * (error - b - a);".to_owned(),
        "vector A[i]; update A[i] += 0.1 * (J[i] - A[i]); update J[i] -= diff(dot(J[i], A[i]), J[i]) / N;".to_owned(),
momentum("0.1 * V[i]", "state b; update b += 0.5 * (error^2 - b); update J[i] += b * V[i];"),
"state b; state c; state z; update b += 0.5 * (error - b); update c += 0.5 * (error - c); update z += b * c / N;".to_owned(),
"state b; state u; state z; update b += 0.5 * (error - b); update u += error / N - 0.5 * u; update z += b * u;".to_owned(),
"vector U; vector V; state z; update U += error * xi - 0.5 * U; update V += error * xi - 0.5 * V; update z += dot(U, V) / N^2;".to_owned(),
momentum("0.1 * V[i]", "output cosine = dot(V[1], V[2]) / sqrt(dot(V[1], V[1]) * dot(V[2], V[2]));"),
momentum("0.1 * V[i]", "output up = step(dot(V[1], J[1]));"),
momentum("0.1 * V[i]", "at dot(V[i], J[i]) < 0 { V[i] = 0; }"),
"vector P[i]; vector A[i]; update P[i] += J[i] - P[i]; at alpha > 1 { J[i] = 0; } at alpha > 1 { A[i] = P[i]; } output a = dot(A[1], B[1]);".to_owned(),
"state v; state p; init v = 1; update p += v - p; update v += 0.5 * (v - p); d v += 1;".to_owned(),
    ];
    let at_run_time = [
        (momentum("2.5 * V[i]", ""), "`V` does not relax: a step multiplies it by -1.5"),
        (momentum("sum(j, (0.5 * kron(i,j) + 1) * V[j])", ""), "a step multiplies it by 1.5"),
        (momentum("V[i] - sum(j, V[j]) / K", ""), "`V` does not relax"),
        (
            "let s[i] = J[i] + delta[i] / N * xi; override update J[i] += s[i] / sqrt(dot(s[i], s[i])) - J[i];"
                .to_owned(),
            "`J` must have the length",
        ),
    ];
    for (case, expected) in at_run_time {
        let refusal = ModelBuilder::parse(&format!("use gd; {case}")).check().unwrap_err().to_string();
        assert!(refusal.contains(expected), "{refusal}");
    }
    insta::assert_snapshot!(messages(&cases.each_ref().map(String::as_str)));
}
