//! Finite N: the spread between runs, random starts, and the three ways to simulate.

use macrodyn::{By, Means, runtime::ModelBuilder};

use crate::{
    cases::{self, numbers},
    common::{assert_close, first_point},
    numerical::{model_of, with},
    simulation::random_rule,
    states::Overlaps,
};

fn simulated(model: &ModelBuilder, by: By, runs: usize, times: &[f64]) -> Means {
    let simulation = model.simulation().unwrap_or_else(|error| panic!("{error}"));
    simulation.by(by).runs(runs).threads(2).at(times.to_vec()).solve().unwrap()
}

/// The means and the spreads in the last row.
fn moments(columns: &[String], rows: &[Vec<f64>]) -> Vec<(String, f64, f64)> {
    let row = rows.last().unwrap();
    let place = |name: &str| columns.iter().position(|own| own == name);
    columns
        .iter()
        .zip(row)
        .filter_map(|(name, &mean)| Some((name.clone(), mean, row[place(&format!("{name}_sd"))?])))
        .collect()
}

/// Within sampling error, and a `bias` in units of the spread for what is of higher order in 1/N.
#[track_caller]
fn assert_alike(found: &Means, expected: &[(String, f64, f64)], runs: f64, bias: f64, what: &str) {
    let found = moments(found.columns(), found.rows());
    assert_eq!(found.len(), expected.len(), "{what}");
    for ((name, mean, spread), (_, other, other_spread)) in found.iter().zip(expected) {
        let allowed = (4.5 / runs.sqrt() + bias) * spread.max(*other_spread) + 1e-6;
        assert!((mean - other).abs() < allowed, "{what}\n{name}: {mean} for {other}, with a spread of {spread}");
        assert!((spread - other_spread).abs() < allowed, "{what}\n{name}: a spread of {spread} for {other_spread}");
    }
}

fn band(model: &ModelBuilder, end: f64) -> Vec<(String, f64, f64)> {
    let curve = model.compile().unwrap().run().at([end]).solve().unwrap_or_else(|error| panic!("{error}"));
    moments(&curve.columns(), curve.rows())
}

#[test]
fn the_reference_spreads_hold() {
    for case in cases::read(include_str!("../data/finite.jsonl"), 3) {
        let (model, times, is_exact) = (model_of(&case), numbers(&case["alpha"]), case["exact"] == true);
        if !is_exact {
            let curve = model.compile().unwrap().run().at(times.clone()).solve().unwrap();
            for name in ["eps_g", "eps_g_sd"] {
                cases::assert_relative(&curve.column(name).unwrap(), &case, name, 1e-5);
            }
        }
        let methods = if is_exact {
            [(By::Overlaps, 10_000), (By::Vectors, 4000)]
        } else {
            [(By::Overlaps, 400), (By::Diffusion, 1000)]
        };
        for (by, runs) in methods {
            let (means, error) = (simulated(&model, by, runs, &times), 4.5 / (runs as f64).sqrt());
            cases::assert_relative(
                &means.column("eps_g").unwrap(),
                &case,
                "eps_g",
                error * if is_exact { 0.6 } else { 0.06 },
            );
            cases::assert_relative(&means.column("eps_g_sd").unwrap(), &case, "eps_g_sd", 1.3 * error);
        }
    }
}

#[test]
fn the_methods_agree_on_random_rules() {
    for seed in 0..6 {
        let text = random_rule(seed);
        let model = ModelBuilder::parse(&text)
            .set("eta=0.7")
            .set("sigma2=0.2")
            .set("N=400")
            .start(Overlaps::random(2, 2).start(true));
        let vectors = simulated(&model, By::Vectors, 300, &[0.05]);
        let expected = moments(vectors.columns(), vectors.rows());
        for by in [By::Overlaps, By::Diffusion] {
            assert_alike(&simulated(&model, by, 900, &[0.05]), &expected, 225.0, 0.2, &format!("{by}: {text}"));
        }
    }
}

/// With equal students, and with as many vectors as directions, the overlaps are singular or nearly so.
#[test]
fn the_chain_of_overlaps_is_exact_at_small_n() {
    let equal = r#"{"Q": [[0.5, 0.5], [0.5, 0.5]], "R": [[0.3, 0.1], [0.3, 0.1]]}"#;
    let models = [
        with("gd", "N=4 eta=1").start(macrodyn_runtime::io::state_file::parse(equal).unwrap()),
        with("gd", "N=10 eta=1 g=tanh sigma2=0.1"),
        with("mm_ngd", "N=10"),
        with("ngd", "N=10 eta=0.01 K=1"),
        with("power_law", "N=12 eta=1").set("Sigma(u)=if(u<0.5,2,0.3)"),
        with("power_law", "N=10 K=1 eta=0.5").set("Sigma(u)=if(u<0.25,4,0.3)"),
        with("batches", "N=6 eta=2"),
        with("langevin", "N=7"),
        with("lvq", "N=5"),
        with("episodes", "N=3"),
        ModelBuilder::parse("use gd; init J[i] = random(pos(i)); init B[n] = random(1);").set("N=6"),
    ];
    for model in models {
        let vectors = simulated(&model, By::Vectors, 1500, &[1.0]);
        let expected = moments(vectors.columns(), vectors.rows());
        assert_alike(&simulated(&model, By::Overlaps, 6000, &[1.0]), &expected, 1200.0, 0.03, &model.title());
    }
}

#[test]
fn the_band_is_the_spread_of_the_chain() {
    let models = [
        with("gd", "K=3 M=2 eta=1"),
        with("gd", "K=1 g=relu eta=if(alpha<1,1,0.2)"),
        with("gd", "eta=0.4 g=linear").symmetric(),
        with("power_law", "K=1 eta=1").set("Sigma(u)=if(u<0.25,3,0.3)"),
        with("batches", "K=1 eta=2"),
        with("heavy_ball", "K=1"),
        with("oja", ""),
        with("episodes", ""),
    ];
    for model in models.map(|own| own.set("N=1000")) {
        assert_alike(&simulated(&model, By::Overlaps, 600, &[2.0]), &band(&model, 2.0), 600.0, 0.1, &model.title());
    }
}

/// A linear student with no teacher to learn has a length that only decays and diffuses: dS = −4γS + 8 T Q.
#[test]
fn a_stiff_band_settles_at_its_closed_form() {
    let model = with("langevin", "K=1 g=linear eta=0 gamma=1e4 temperature=2e3 N=100");
    let (_, length, spread) = band(&model, 100.0).into_iter().find(|own| own.0 == "Q_1_1").unwrap();
    assert_close(&[length, spread], &[0.2, 0.2 * 0.02_f64.sqrt()], 1e-5, "Langevin");
}

#[test]
fn random_vectors_start_as_real_ones_would() {
    let model = ModelBuilder::parse(
        "use gd; size K = 1; activation g = linear; init J[i] = random(0.5); init B[n] = random(2);",
    );
    assert_eq!(first_point(&model.compile().unwrap().problem()).state(), [0.5, 0.0]);
    let expected =
        [("eps_g", 1.25, 1.25 * 0.02_f64.sqrt()), ("Q_1_1", 0.5, 0.5 * 0.02_f64.sqrt()), ("R_1_1", 0.0, 0.1)];
    let (model, expected) = (model.set("N=100"), expected.map(|own| (own.0.to_owned(), own.1, own.2)));
    for by in [By::Overlaps, By::Vectors, By::Diffusion] {
        assert_alike(&simulated(&model, by, 2000, &[0.0]), &expected, 2000.0, 0.0, &by.to_string());
    }
    let spreads = |list: &[(String, f64, f64)]| list.iter().map(|own| own.2).collect::<Vec<_>>();
    assert_close(&spreads(&band(&model, 0.0)), &spreads(&expected), 1e-12, "the band");
}

/// Fluctuations of order 1/√N grow at the escape rate λ, so the time gains ln N / 2λ.
#[test]
fn the_escape_time_grows_as_ln_n() {
    let model = ModelBuilder::parse("use ngd; param eta = 0.15; init J[i] = random(0.25);");
    let rate = model.compile().unwrap().fixed_point().after(100.0).solve().unwrap().escape_rate;
    let simulation =
        || model.clone().stop("eps_g < 1e-4").simulation().unwrap().by(By::Diffusion).runs(40).threads(2).points(1);
    let [early, late] = [1_000_000, 10_000_000_000].map(|own| simulation().dimension(own).solve().unwrap());
    let gain = late.stopping_times().unwrap().mean().unwrap() - early.stopping_times().unwrap().mean().unwrap();
    assert_close(&[gain], &[1e4_f64.ln() / (2.0 * rate)], 0.1, "the gain");
}

#[test]
fn no_number_depends_on_the_threads_or_the_other_runs() {
    let model = ModelBuilder::parse("use gd; param eta = 1; init J[i] = random(0.25);").stop("eps_g < 0.03");
    for by in [By::Overlaps, By::Vectors, By::Diffusion] {
        let ends = |runs, threads| {
            let simulation = model.simulation().unwrap().dimension(200).by(by).runs(runs).threads(threads);
            simulation.solve().unwrap().last().rows()[..9].to_vec()
        };
        assert_eq!(ends(9, 1), ends(20, 2), "{by}");
    }
}

/// The chance that two linear committees differ in sign is the angle between their sums, over π.
#[test]
fn an_output_with_no_closed_form_is_estimated() {
    let model = ModelBuilder::parse(
        "use gd; size K = 3; activation h(u) = u + tanh(u) / 1e9;
         output wrong = avg(step(-sum(j, h(x[j])) * sum(n, h(y[n]))));
         output angle = acos(sum(i, n, R[i,n]) / sqrt(sum(i, k, Q[i,k]) * K)) / pi;",
    );
    let means = simulated(&model.set("N=50"), By::Auto, 16, &[3.0]);
    assert_close(&means.column("wrong").unwrap(), &means.column("angle").unwrap(), 0.02, "the chance");
}
