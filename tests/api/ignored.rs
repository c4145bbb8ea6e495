//! No line of a model is passed over in silence, and no rule is refused for a term that cancels.

use macrodyn::runtime::{Error, ModelBuilder, Notation};

use crate::common::{assert_close, compile, rhs};

const GD: &str = "use committee; update J[i] += eta / N * delta[i] * xi;";

/// `gd` with something after the right side of `d R`.
fn altered(tail: &str, settings: &str) -> ModelBuilder {
    let text = format!("use gd; param p = 1;\noverride d R[i,n] = eta * avg(delta[i] * y[n]) {tail};");
    settings.split_whitespace().fold(ModelBuilder::parse(&text), ModelBuilder::set)
}

#[test]
fn a_simulation_refuses_a_line_that_differs_from_the_rule() {
    let models = [
        altered("- p * R[i,n]", ""),
        altered("* 1.000001", "K=40"),
        altered("* 1.000001", "K=40").symmetric(),
        altered("* if(alpha > 100, 2, 1)", ""),
        altered("* if(K > 11, 2, 1)", "K=12"),
        altered("* if(pos(i) > 50, 2, 1)", "K=60"),
        altered("/ T[n,n]", "T0=2"),
        ModelBuilder::parse("state s; update s += 1 / N^2;\nd s = 1;"),
        ModelBuilder::parse(&format!("{GD} state s; update s += 1 / N;\nd s = 2;")),
    ];
    for model in models {
        let Err(error @ Error::Model(_)) = model.simulation() else { panic!("{model:?}") };
        let error = error.to_string();
        assert!(error.contains("differs from the rule") && error.contains("the model:2"), "{error}");
    }
}

#[test]
fn lines_that_agree_as_the_model_is_set_are_simulated() {
    let written =
        ["ngd", "mm_newton", "appendix_b"].map(|name| ModelBuilder::parse(&format!("use {name};")).set("K=8"));
    let others = [
        altered("- p * R[i,n]", "p=0"),
        altered("* if(K > 11, 2, 1)", "K=3"),
        altered("/ T[n,n]", ""),
        altered("/ T[n,n] * 40 / M", "K=40"),
    ];
    for model in written.into_iter().chain(others) {
        let (_, start) = model.simulation_and_model().unwrap_or_else(|error| panic!("{error}"));
        assert!(start.warnings().is_empty(), "{:?}", start.warnings());
    }
}

#[test]
fn a_derivation_says_which_line_it_replaces() {
    let first_line = |model: ModelBuilder| model.derive(Notation::Eq).unwrap().lines().next().unwrap().to_owned();
    assert!(first_line(altered("* 2", "")).contains("`d R[i,n]` differs from its rule"));
    assert_eq!(first_line(altered("* 1", "")), "size K = 2;");
}

#[test]
fn an_override_is_not_dropped_with_the_equations_of_a_changed_rule() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("a.eq"), "use gd; override d R[i,n] = 0;").unwrap();
    std::fs::write(folder.path().join("b.eq"), "use \"a.eq\"; update J[i] -= J[i] / N;").unwrap();
    let error = ModelBuilder::load(folder.path().join("b.eq")).unwrap().compile().unwrap_err();
    assert!(error.to_string().contains("`override d R` would be lost"), "{error}");
}

#[test]
fn formulas_for_one_activation_are_refused_for_another() {
    let output = "use committee; output power[i] = 2 / pi * asin(Q[i,i] / (1 + Q[i,i]));
        claim avg(g(x[i])^2) == power[i]; update J[i] += xi / N;";
    for model in
        [ModelBuilder::load("ngd").unwrap(), ModelBuilder::load("mm_ngd").unwrap(), ModelBuilder::parse(output)]
    {
        let printed = model.derive(Notation::Eq).unwrap();
        compile(&printed);
        for units in ["g = relu", "g(u) = u"] {
            let error = ModelBuilder::parse(&printed.replace("g = erf", units)).compile().unwrap_err().to_string();
            assert!(error.contains("rest on this claim, which does not hold"), "{error}");
        }
    }
    let closed = "use committee; update J[i] += g(x[i]) * xi / N; d R[i,n] = sqrt(2 / pi) * R[i,n] / sqrt(1 + Q[i,i]);";
    ModelBuilder::parse(closed).set("g=erf").compile().unwrap();
    let error = ModelBuilder::parse(closed).set("g=relu").compile().unwrap_err().to_string();
    assert!(error.contains("`d R` has no activation in it"), "{error}");
}

#[test]
fn a_step_that_vanishes_is_refused_but_can_be_simulated() {
    for (rule, order) in [
        ("use committee; update J[i] += eta / N^1.5 * delta[i] * xi;", "-1.5"),
        ("use committee; let rate = eta / N^2; update J[i] += rate * delta[i] * xi;", "-2"),
        ("use committee; update J[i] += (eta * delta[i] * xi - J[i] / N) / N;", "-2"),
        ("use committee; update J[i] += delta[i] * xi / (N * dot(xi, xi));", "-2"),
        ("use gd; update J[i] -= J[i] / N^3;", "-3"),
        ("use committee; param p = 1; let u[i] = (1 - p / N^2) * J[i] + xi / N; update J[i] += u[i] - J[i];", "-2"),
        ("state s; update s += exp(1 / N^2) - 1;", "-2"),
        ("state s; update s += 1 / N - s / N^1.25;", "-1.25"),
    ] {
        let model = ModelBuilder::parse(rule);
        for error in [model.compile().err(), model.derive(Notation::Eq).err()] {
            assert!(
                error.expect(rule).to_string().contains(&format!("of order N^{order}, so it has no effect")),
                "{rule}"
            );
        }
        assert!(model.simulation().is_ok(), "{rule}");
    }
    compile("use committee; param p = 1; update J[i] += delta[i] * xi / (p + dot(xi, xi));");
    let kick = "k * (eta * delta[i] * xi - Omega[i])";
    compile(&format!("use momentum; update Omega[i] += {kick} / N; update J[i] += Omega[i] / N + {kick} / N^2;"));
}

#[test]
fn the_length_of_the_input_has_no_gradient_and_cancels() {
    let slopes = |step: &str| {
        rhs(&compile(&format!(
            "vector V; const vector W; state P = dot(V, V); state S = dot(W, V); const Q = dot(W, W);
             init P = 1.5; init S = 0.25; init Q = 2; let r = xi - V * dot(W, xi); let A = identity - outer(V, W);
             update V -= {step};"
        ))
        .problem())
    };
    // With h = W·ξ the step is (h ξ − h² V) / N, so dP = 2 S − 2 P Q + Q and dS = Q − S Q.
    for step in [
        "diff(dot(r, r) / 2, V) / N",
        "diff(dot(A * xi, A * xi), V) / (2 * N)",
        "diff(dot(r, r) - dot(xi, xi), V) / (2 * N)",
        "diff(dot(r, r) / dot(xi, xi), V) / 2",
        "diff(sqrt(dot(r, r)), V) / sqrt(N)",
    ] {
        assert_close(&slopes(step), &[-3.5, 1.5], 1e-15, step);
    }
    assert_close(&slopes("diff(avg(dot(r, r)), V) / (2 * N)"), &[-5.5, 1.5], 1e-15, "the mean loss");
    // ⟨r·r − ξ·ξ⟩ = P Q − 2 S.
    assert_close(&slopes("V * (dot(r, r) - dot(xi, xi)) / N"), &[-7.5, -0.625], 1e-15, "a difference");
}
