//! Spectra, mixtures, tokens, batches and noise on the weights.

use itertools::Itertools;
use macrodyn::runtime::ModelBuilder;

use crate::{
    common::{assert_close, compile, first_point, program, rhs},
    corpus::direction,
    numerical::with,
    simulation::assert_model_drifts,
    states::Overlaps,
};

const TWO_LEVELS: &str = "spectrum Sigma(u) = if(u < 0.25, 3, 0.3); input ~ normal(0, Sigma);";

fn errors(model: &ModelBuilder, times: &[f64]) -> Vec<f64> {
    let model = model.compile().unwrap_or_else(|error| panic!("{error}"));
    model.run().at(times.to_vec()).solve().unwrap().column("eps_g").unwrap()
}

fn last_row(model: &ModelBuilder, end: f64) -> Vec<f64> {
    model.compile().unwrap_or_else(|error| panic!("{error}")).run().at([end]).solve().unwrap().rows()[0].clone()
}

#[test]
fn the_default_law_and_a_batch_of_one_change_nothing() {
    let rule = "use committee; update J[i] += eta / N * delta[i] * xi;";
    let spellings = [format!("{rule} input ~ normal(0, 1);"), rule.replace("delta[i] * xi", "batch(1, delta[i] * xi)")];
    for text in spellings {
        assert_eq!(rhs(&compile(&text).problem()), rhs(&compile(rule).problem()), "{text}");
        assert_eq!(program(&text, 8, 8).program.rhs, program(rule, 8, 8).program.rhs, "{text}");
    }
}

/// The spectrum is flat only in value, so that it has levels.
#[test]
fn a_flat_spectrum_gives_the_written_equations() {
    let flat = "param high = 1; spectrum Sigma(u) = if(u < 0.3, high, 1); input ~ normal(0, Sigma);";
    for name in ["gd", "ngd", "mm_ngd", "mm_newton", "mm_ngd_single", "heavy_ball", "spherical", "dropout"] {
        let [plain, spread] =
            ["", flat].map(|line| last_row(&ModelBuilder::parse(&format!("use {name}; {line}")), 5.0));
        assert_close(&spread, &plain, 1e-7, name);
    }
}

#[test]
fn each_law_drifts_as_derived() {
    let rule = "update J[i] += eta / N * delta[i] * xi;";
    let texts = [
        format!("use gd; {TWO_LEVELS} init T[n,m](u) = kron(n,m) * 2 * u;"),
        format!("use ngd; {TWO_LEVELS} param eta = 0.1;"),
        format!("use mm_ngd; {TWO_LEVELS}"),
        format!("use committee; {TWO_LEVELS} spectrum P(u) = 1 / Sigma(u); update J[i] += delta[i] / N * (P * xi);"),
        format!("use committee; noise c ~ variance(2); input ~ normal(c * B[1] + J[2], 0.5); {rule}"),
        "use committee; noise c ~ bernoulli(0.3); spectrum A(u) = 0.2 + 2 * u; spectrum C(u) = if(u < 0.5, 2, 0.5);
             input ~ normal((2 * c - 1) * B[1], c * A + (1 - c) * C); noise vector z[i] ~ variance(0.2);
             update J[i] += (batch(3, delta[i] * xi) + z[i]) / N;"
            .to_owned(),
        "size L = 3; index t: L; param eta = 1; vector J; const vector B; input xi[t] ~ normal(pos(t) / 4 * B, pos(t));
         state Q = dot(J, J); state R = dot(J, B); const T = dot(B, B); init Q = 1; init R = 0.5; init T = 1;
         let x[t] = dot(J, xi[t]); update J += max(t, x[t]) / N * sum(t, softmax(t, pos(t)) * xi[t]);"
            .to_owned(),
    ];
    let built_in = ["xor", "lvq", "batches", "langevin", "drift"].map(|name| format!("use {name};"));
    let perceptrons =
        ["oja", "episodes", "attention"].map(|name| format!("use {name}; param eta = 0.7; init Q = 1; init R = 0.5;"));
    for text in texts.into_iter().chain(built_in).chain(perceptrons) {
        let resolution = assert_model_drifts(&ModelBuilder::parse(&text), &text, 400, 20_000);
        assert!(resolution < 0.6, "{text}: {resolution}");
    }
}

#[test]
fn the_known_laws_hold() {
    // Oja's rule leaves a squared overlap of (ω − η/2) / (ω (1 + η/2)).
    assert_close(&errors(&with("oja", "omega=2 eta=0.5"), &[200.0]), &[1.0 - 1.75 / 2.5], 1e-7, "Oja");
    // A linear unit settles at ηλσ² / (4b − 2ηλ), for the mean eigenvalue λ.
    let noisy = ModelBuilder::parse(&format!("use batches; size K = 1; activation g = linear; {TWO_LEVELS}"));
    let level = 0.975 * 0.1 / (16.0 - 2.0 * 0.975);
    assert_close(&errors(&noisy.set("eta=1").set("sigma2=0.1"), &[200.0]), &[level], 1e-7, "batches");
    // With eigenvalues u², the error falls as α^(−3/2).
    let tail = errors(&with("power_law", "K=1 g=linear eta=0.01"), &[1e6, 1e7]);
    assert_close(&[(tail[1] / tail[0]).log10()], &[-1.5], 1e-3, "a power law");
    // With no examples, noise and decay balance at Q = temperature / gamma.
    assert_close(&last_row(&with("langevin", "K=1 eta=0"), 400.0)[2..3], &[0.2], 1e-7, "Langevin");
    // A student at rest loses its teacher at the rate of the drift.
    let [first, last] = [0.0, 100.0].map(|end| last_row(&with("drift", "K=1 eta=0"), end));
    assert_close(&last[3..], &[first[3] * (-0.5_f64).exp(), 1.0], 1e-7, "drift");
}

/// For a linear unit, the natural gradient whitens the input, so that dε = (η² − 2η) ε.
#[test]
fn the_natural_gradient_has_the_true_fisher_matrix() {
    let model = ModelBuilder::parse(&format!("use ngd; size K = 1; activation g = linear; {TWO_LEVELS}"));
    let found = errors(&model.set("eta=0.5"), &[0.0, 4.0]);
    assert_close(&[found[1] / found[0]], &[(-3.0_f64).exp()], 1e-7, "ngd");
}

/// Lists this short are exact, and the midpoint rule's error falls as the square of their length.
#[test]
fn a_smooth_spectrum_is_resolved_also_for_momentum() {
    let model = ModelBuilder::parse("use heavy_ball; spectrum Sigma(u) = 0.2 + 2 * u; input ~ normal(0, Sigma);");
    let (model, times) = (model.set("eta=1").set("gamma=0.2"), [3.0, 10.0, 30.0]);
    let folder = tempfile::tempdir().unwrap();
    let [coarse, fine] = [60, 120].map(|count| {
        let path = folder.path().join(format!("{count}.csv"));
        std::fs::write(&path, (0..count).map(|at| 0.2 + (2 * at + 1) as f64 / count as f64).join("\n")).unwrap();
        errors(&model.clone().set(format!("Sigma=@{}", path.display())), &times)
    });
    let limit = coarse.iter().zip(fine).map(|(coarse, fine)| (4.0 * fine - coarse) / 3.0).collect_vec();
    assert_close(&errors(&model, &times), &limit, 1e-6, "momentum");
}

#[test]
fn the_site_symmetric_form_takes_a_spectrum() {
    let start = macrodyn_runtime::io::state_file::parse(
        r#"{"Q": {"diag": 0.3, "off": 0.02}, "R": {"diag": 0.2, "off": 0.05}}"#,
    );
    let model = with("power_law", "K=5 eta=0.3").start(start.unwrap());
    assert_close(&errors(&model.clone().symmetric(), &[3.0, 30.0]), &errors(&model, &[3.0, 30.0]), 1e-7, "K = 5");
}

#[test]
fn the_jacobian_is_exact_at_each_level() {
    let problem =
        with("power_law", "K=5 M=3 eta=0.5").start(Overlaps::random(5, 3).start(false)).compile().unwrap().problem();
    let mut evaluator = problem.evaluator().unwrap();
    let state = evaluator.start().1.to_vec();
    let along = direction(state.len());
    let mut at = |step: f64| {
        let moved = state.iter().zip(&along).map(|(own, along)| own + step * along).collect_vec();
        evaluator.rhs(0.0, &moved).unwrap().to_vec()
    };
    let differences = at(1e-6).into_iter().zip(at(-1e-6)).map(|(up, down)| (up - down) / 2e-6).collect_vec();
    assert_close(evaluator.jacobian_product(0.0, &state, &along).unwrap(), &differences, 1e-7, "J v");
}

macrodyn::model! { struct PowerLaw(K = 2); use power_law; }
macrodyn::model! { struct Lvq(K = 2); use lvq; }

#[test]
fn the_macro_takes_structured_inputs() {
    let curve = PowerLaw { a: 1.5, ..Default::default() }.run().at([20.0]).solve().unwrap();
    assert_close(&curve.rows()[0], &last_row(&with("power_law", "a=1.5"), 20.0), 1e-7, "a spectrum");
    let curve = Lvq::default().run().at([20.0]).solve().unwrap();
    assert_close(&curve.rows()[0], &last_row(&with("lvq", ""), 20.0), 1e-12, "a mixture");
}

#[test]
fn an_episode_costs_the_same_at_any_length() {
    let compiled = |length: &str| {
        let model = with("episodes", length).checked().unwrap();
        macrodyn_core::compile(&macrodyn_core::lower(&model).unwrap(), &Default::default()).unwrap().program.workspace
    };
    assert_eq!(compiled("L=50"), compiled("L=5000"));
    let point = first_point(&with("episodes", "L=50").compile().unwrap().problem());
    let right = 1.0 - 0.1_f64.acos() / std::f64::consts::PI;
    assert_close(&point.outputs()[1..], &[right.powi(50)], 1e-12, "the reward");
}
