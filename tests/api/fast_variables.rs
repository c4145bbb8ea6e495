//! Rules with variables that relax within a few steps, against their known limits and against the rules themselves.

use macrodyn::By;

use crate::{
    common::assert_close,
    short_forms::{assert_printed, assert_same, assert_simulated, curve, model},
};

const MOMENTUM: &str =
    "vector Omega[i]; update Omega[i] += (beta - 1) * Omega[i] + eta / N * delta[i] * xi; update J[i] += Omega[i];";
const OJA: &str =
    "param eta = 0.5; param omega = 1; vector w; vector B; noise c ~ variance(omega); input ~ normal(c * B, 1);
    let s = w + eta / N * dot(w, xi) * xi; update w += s / sqrt(dot(s, s)) - w; output square = dot(w, B)^2;";

fn committee(rule: &str) -> String {
    format!("use committee; param beta = 0.75; param eta = 0.25; {rule}")
}

#[test]
fn momentum_in_every_spelling_is_gradient_descent_at_a_higher_rate() {
    let spellings = [
        MOMENTUM,
        // From the last two weights, in either order of declaration.
        "vector P[i]; update J[i] += eta / N * delta[i] * xi + beta * (J[i] - P[i]); update P[i] += J[i] - P[i];",
        // With the rate outside.
        "vector V[i]; let u[i] = beta * V[i] + delta[i] * xi; update V[i] += u[i] - V[i]; update J[i] += eta / N * u[i];",
        // Nesterov's, whose gradient is taken ahead.
        "vector V[i]; override let x[i] = dot(J[i] + beta * V[i], xi); let u[i] = beta * V[i] + eta / N * delta[i] * xi;
         update V[i] += u[i] - V[i]; update J[i] += u[i];",
        // Smoothed twice.
        "vector U[i]; vector V[i]; update U[i] += 0.5 * (V[i] - U[i]); update J[i] += U[i];
         update V[i] += (beta - 1) * V[i] + eta / N * delta[i] * xi;",
    ];
    for rule in spellings {
        let own = model(&committee(rule), "sigma2=0.1");
        assert_same(&own, &model("use gd;", "eta=1 sigma2=0.1"));
        assert_simulated(&own, By::Overlaps, 1000, 3.0, &["eps_g", "Q_1_1", "Q_1_2", "R_2_1"]);
        assert_printed(&own);
    }
}

#[test]
fn the_limit_works_as_any_rule() {
    let momentum = model(&committee(MOMENTUM), "");
    assert_same(
        &momentum.clone().set("K=20").set("eta=0.01").symmetric(),
        &model("use gd;", "K=20 eta=0.04").symmetric(),
    );
    assert_same(&momentum.clone().set("beta=0.5+0.4*sin(alpha)"), &model("use gd;", "eta=0.25/(0.5-0.4*sin(alpha))"));
    assert_same(&momentum.clone().set("N=500").set("K=1"), &model("use gd;", "N=500 K=1 eta=1"));
    assert_simulated(&momentum, By::Diffusion, 1000, 3.0, &["eps_g", "Q_1_1"]);
    assert_simulated(&momentum.clone().set("beta=0.5"), By::Vectors, 300, 3.0, &["eps_g", "Q_1_1"]);
    let by_hand = "d R[i,n] = eta / (1 - beta) * avg(delta[i] * y[n]);";
    model(&(committee(MOMENTUM) + by_hand), "").verifier().quickly().verify().unwrap();
    assert!(model(&(committee(MOMENTUM) + &by_hand.replace("1 -", "1 +")), "").verifier().quickly().verify().is_err());

    let each = committee(&MOMENTUM.replace("beta", "b[i]")) + "param b[i] = [0.5, 0.75];";
    assert_same(&model(&each, ""), &model(&committee("update J[i] += 0.5 * pos(i) / N * delta[i] * xi;"), ""));
    let spectrum = "spectrum Sigma(u) = if(u < 0.5, 2, 1); input ~ normal(0, Sigma);";
    assert_same(&model(&(committee(MOMENTUM) + spectrum), ""), &model(&format!("use gd; {spectrum}"), "eta=1"));
}

/// The inverse of a + c 1 1ᵀ is (1 − c 1 1ᵀ / (a + c K)) / a.
#[test]
fn a_rate_may_couple_the_units() {
    let coupled = committee(&MOMENTUM.replace("(beta - 1) * Omega[i]", "-0.25 * Omega[i] - 0.1 * sum(j, Omega[j])"));
    let inverted =
        committee("update J[i] += 4 * eta / N * (delta[i] - 0.1 / (0.25 + 0.1 * K) * sum(j, delta[j])) * xi;");
    assert_same(&model(&coupled, "K=3"), &model(&inverted, "K=3"));
    assert_same(&model(&coupled, "K=10").symmetric(), &model(&inverted, "K=10").symmetric());
    assert_simulated(&model(&coupled, ""), By::Overlaps, 1000, 3.0, &["eps_g", "Q_1_1", "Q_1_2"]);
    assert_printed(&model(&coupled, ""));
}

#[test]
fn the_overlaps_of_a_fast_vector_are_their_limits() {
    let small = curve(&model(&committee(&format!("{MOMENTUM} state C[i,k] = dot(Omega[i], Omega[k]);")), ""), &[2.0]);
    assert_eq!(small.column("C_1_2").unwrap(), [0.0]);
    let average = "use gd; vector A[i]; update A[i] += 0.1 * (J[i] - A[i]); state S[i,n] = dot(A[i], B[n]);";
    let followed = curve(&model(average, ""), &[2.0]);
    assert_eq!(followed.column("S_1_2"), followed.column("R_1_2"));
}

/// Two vectors that attract each other move as their centre of mass.
#[test]
fn a_vector_that_follows_another_adds_its_inertia() {
    let elastic = model(
        &committee(
            "vector A[i]; update J[i] += eta / N * delta[i] * xi + 0.3 * (A[i] - J[i]); update A[i] += 0.1 * (J[i] - A[i]);",
        ),
        "eta=2",
    );
    assert_same(&elastic, &model("use gd;", "eta=0.5"));
    assert_simulated(&elastic, By::Overlaps, 2000, 2.0, &["eps_g", "Q_1_1", "R_2_1"]);
}

#[test]
fn plain_states_relax_too() {
    let layer = "use two_layer; state m[i]; update m[i] += -0.2 * m[i] + eta_v / N * g(x[i]) * error; override update v[i] += m[i];";
    let [short, long] = [model(layer, ""), model("use two_layer;", "eta_v=0.5")].map(|own| curve(&own, &[5.0]));
    assert_close(&short.column("v_1").unwrap(), &long.column("v_1").unwrap(), 1e-8, "the second layer");

    let tracking = "use committee; state e; update e += 0.5 * (eps_g - e); update J[i] += sqrt(e) / N * delta[i] * xi;";
    let [short, long] = [model(tracking, ""), model("use gd;", "eta=sqrt(eps_g)")].map(|own| curve(&own, &[5.0]));
    assert_close(&short.column("e").unwrap(), &long.column("eps_g").unwrap(), 1e-8, "the error");
}

/// A running mean of the reward r has the variance λ Var(r) / (2 − λ), which adds to the noise of the steps.
#[test]
fn a_baseline_brings_its_own_fluctuation() {
    let text = "vector J; vector B; state b; param lambda = 0.8; let r = step(dot(B, xi));
        update b += lambda * (r - b); update J += (r - b) / N * xi; output Q = dot(J, J); output R = dot(J, B);";
    let (baseline, overlap) = (model(text, ""), 2.0 / std::f64::consts::TAU.sqrt());
    let end = curve(&baseline, &[2.0]);
    let expected = [overlap * overlap + 2.0 * 0.25 * (1.0 + 0.8 / 1.2), overlap, 0.5];
    assert_close(&["Q", "R", "b"].map(|own| end.column(own).unwrap()[0]), &expected, 1e-9, "the closed form");
    assert_simulated(&baseline, By::Overlaps, 2000, 2.0, &["Q", "R"]);
    assert_printed(&baseline);
    let refusal = baseline.set("N=100").compile().unwrap().run().until(1.0).solve().unwrap_err();
    assert!(refusal.to_string().contains("lasts for several steps"), "{refusal}");
}

#[test]
fn ojas_rule_derives_as_it_is_printed() {
    let oja = model(&format!("{OJA} init dot(w, w) = 1; init dot(w, B) = 0.3;"), "");
    // Wang and Lu's (ω − τ/2) / (ω (1 + τ/2)).
    assert_close(&curve(&oja, &[80.0]).column("square").unwrap(), &[0.75 / 1.25], 1e-8, "the squared overlap");
    assert_simulated(&oja, By::Vectors, 400, 3.0, &["square"]);
    assert_printed(&oja);

    let drawn = curve(&model(&format!("{OJA} init w = random(1);"), "N=400"), &[0.0]);
    let values = ["w_w", "w_w_sd", "w_B_sd"].map(|own| drawn.column(own).unwrap()[0]);
    assert_close(&values, &[1.0, 0.0, 0.05], 1e-12, "a random point of the sphere");
}

#[test]
fn any_normalisation_to_a_fixed_length_derives() {
    let stepped = "use committee; let s[i] = J[i] + eta / N * delta[i] * xi; init Q[i,k] = kron(i,k) * T0;";
    let each = model(&format!("{stepped} update J[i] += s[i] * sqrt(T0 / dot(s[i], s[i])) - J[i];"), "T0=2");
    assert_same(&each, &model("use spherical;", "T0=2"));
    let whole = model(&format!("{stepped} update J[i] += s[i] * sqrt(K / sum(j, dot(s[j], s[j]))) - J[i];"), "eta=1");
    assert_simulated(&whole, By::Overlaps, 1000, 3.0, &["eps_g", "Q_1_1", "Q_1_2"]);
}

#[test]
fn a_normalised_vector_starts_with_its_length_in_a_simulation() {
    let rule = "vector w; vector B; let s = w + sign(dot(B, xi)) * xi / N; update w += s / sqrt(dot(s, s)) - w;
        init w = random(1); output square = dot(w, w);";
    let runs = model(rule, "N=100").simulation().unwrap().at([0.0]).runs(8).solve().unwrap();
    assert_close(&runs.column("square").unwrap(), &[1.0], 1e-12, "the length");
}
