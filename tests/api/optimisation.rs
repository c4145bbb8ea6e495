//! Optimal controls, against solutions in closed form and what theory expects.

use std::ops::ControlFlow;

use itertools::Itertools;
use macrodyn::{Error, Optimum, SiteMatrix, Start, runtime::ModelBuilder};

use crate::common::assert_close;

fn symmetric(model: &str) -> ModelBuilder {
    of_size(model, "K=2")
}

fn of_size(model: &str, size: &str) -> ModelBuilder {
    let start = Start::default().with("Q", SiteMatrix { diag: 0.25, off: 0.0 });
    let start = start.with("R", SiteMatrix { diag: 1e-3, off: 0.0 });
    ModelBuilder::load(model).unwrap().symmetric().set(size).start(start).control("eta")
}

fn error(best: &Optimum) -> f64 {
    best.curve.last().scalar("eps_g").unwrap()
}

fn sampled(best: &Optimum, control: &str, times: &[f64]) -> Vec<f64> {
    times.iter().map(|&alpha| best.schedule(control).unwrap().at(alpha)).collect()
}

/// A linear perceptron with noise, whose best rate is x / (x + s) at every moment.
#[test]
fn the_linear_perceptron_gets_its_exact_schedule() {
    let text = "param eta = 0.1; state x; init x = 1; d x = -2 * eta * x + eta^2 * (x + 0.1); output eps_g = x;";
    let best = ModelBuilder::parse(text).control("eta").compile().unwrap().optimise().until(50.0).solve().unwrap();
    // x' = −x² / (x + s), so α = −ln x + s (1/x − 1).
    let time_to = |x: f64| -x.ln() + 0.1 * (1.0 / x - 1.0);
    assert_close(&[time_to(error(&best))], &[50.0], 2e-4, "the time that the exact schedule needs");
    for x in [0.5, 0.1, 0.02, 0.003] {
        assert_close(&sampled(&best, "eta", &[time_to(x)]), &[x / (x + 0.1)], 0.03, "the rate");
    }
    assert_eq!(best.warnings, [""; 0]);
}

#[test]
fn several_controls_are_chosen_at_once_within_their_bounds() {
    let text = "param p = 1; param q = 1; state x; init x = 1; d x = (p - 2 - sin(alpha))^2 + (q + alpha - 1)^2;";
    let model = ModelBuilder::parse(text).control("p").control("q").minimise("x").compile().unwrap();
    let times = [0.3, 0.8, 1.5, 2.7];
    let best = model.optimise().until(3.0).within("q", -1.0..5.0).solve().unwrap();
    assert_close(&sampled(&best, "p", &times), &times.map(|alpha| 2.0 + alpha.sin()), 0.01, "p");
    assert_close(&sampled(&best, "q", &times), &times.map(|alpha| (1.0 - alpha).max(-1.0)), 0.03, "q");
    assert_close(best.curve.last().state(), &[4.0 / 3.0], 1e-3, "the least");

    let constant = model.optimise().until(3.0).constant().solve().unwrap();
    let values = constant.controls.iter().flat_map(|own| own.1.clone()).collect_vec();
    assert_close(&values, &[2.0 + (1.0 - 3.0_f64.cos()) / 3.0, -0.5], 1e-4, "the means, one of the other sign");

    let signed = model.optimise().until(1.8).solve().unwrap();
    assert!(signed.warnings.iter().any(|own| own.contains("`q` has kept its sign")), "{:?}", signed.warnings);
}

#[test]
fn a_schedule_beats_the_best_constant_and_that_beats_its_neighbours() {
    for (name, horizon) in [("gd", 150.0), ("ngd", 100.0), ("mm_ngd", 150.0)] {
        let model = symmetric(name).set("sigma2=0.01").compile().unwrap();
        let constant = model.optimise().until(horizon).constant().solve().unwrap();
        for factor in [0.1, 0.5, 0.98, 1.02, 1.5] {
            let run = model.problem().set("eta", factor * constant.controls[0].1[0]).run().until(horizon);
            assert!(run.solve().unwrap().last().scalar("eps_g").unwrap() > error(&constant), "{name} at {factor}");
        }
        let scheduled = model.optimise().until(horizon).solve().unwrap();
        assert!(error(&scheduled) < 0.9 * error(&constant), "{name}: {}, {}", error(&scheduled), error(&constant));
    }
}

#[test]
fn with_noise_the_natural_gradient_anneals_as_one_over_the_time() {
    let best = symmetric("ngd").set("sigma2=0.01").compile().unwrap().optimise().until(1000.0).solve().unwrap();
    let times = [200.0, 400.0, 600.0, 900.0];
    let reciprocals = sampled(&best, "eta", &times).into_iter().map(f64::recip).zip(times).collect_vec();
    // 1/eta rises as alpha does, but for a term in ln alpha from the equations' curvature.
    let excess = reciprocals.iter().tuple_windows().map(|(a, b)| ((b.0 - a.0) / (b.1 - a.1) - 1.0).abs()).collect_vec();
    assert!(excess[0] < 0.02 && excess[2] < 0.006 && excess.is_sorted_by(|a, b| a > b), "{excess:?}");
    let last = sampled(&best, "eta", &[1000.0])[0];
    assert_close(&[error(&best)], &[0.01 * last], 0.01, "eps_g = K sigma2 eta / 2");
}

#[test]
fn the_first_guess_is_its_own() {
    let model = symmetric("gd").stop("eps_g < 1e-4 * K").compile().unwrap();
    let times =
        [1e-7, 50.0].map(|eta| model.problem().set("eta", eta).optimise().solve().unwrap().curve.last().alpha());
    assert_close(&times[..1], &times[1..], 1e-3, "from far below and far above");
}

#[test]
fn a_control_and_its_objective_may_both_cross_zero() {
    let well = ModelBuilder::parse("param u = 1; state x; d x = (u + 50)^2 - 2400;").control("u").minimise("x");
    let best = well.compile().unwrap().optimise().until(1.0).constant().solve().unwrap();
    assert_close(&[best.controls[0].1[0] * 48.0, best.curve.last().state()[0]], &[-2400.0; 2], 1e-4, "the bottom");

    // Only a negative u reaches the stop, at the rate −u exp(u), which is highest at −1.
    let slide = ModelBuilder::parse("param u = 3; state x; init x = 1; d x = u * exp(-abs(u));").control("u");
    let best = slide.stop("x < 0").compile().unwrap().optimise().constant().solve().unwrap();
    assert_close(&[best.controls[0].1[0], best.curve.last().alpha()], &[-1.0, std::f64::consts::E], 1e-3, "the top");
}

#[test]
fn a_control_may_move_a_jump_of_the_state() {
    let cases = [
        // u = 2 until x = 1, where ((u − 1)² + 3) / u is least, and then u = 1.
        ("d x = u; d c = (u - 1)^2 + if(x < 1, 3, 0);", "c", 5.0, 2.0, 0.01),
        // u = 1.5 / (1 + α).
        ("d x = if(x < 1, u, 3 * u); d c = (1 + alpha) * u^2;", "c - x", 2.0, 2.0 - 2.25 * 3_f64.ln(), 1e-3),
    ];
    for (equations, objective, horizon, least, tolerance) in cases {
        let text = format!("param u = 1; state x; state c; {equations} output eps_g = {objective};");
        let best =
            ModelBuilder::parse(&text).control("u").compile().unwrap().optimise().until(horizon).solve().unwrap();
        assert_close(&[error(&best)], &[least], tolerance, equations);
    }
}

#[test]
fn a_variance_as_a_control_goes_to_zero_and_no_further() {
    let least = |builder: ModelBuilder| builder.compile().unwrap().optimise().until(20.0).solve().unwrap();
    let (alone, both) = (least(symmetric("gd")), least(symmetric("gd").control("sigma2")));
    assert_close(&[error(&both)], &[error(&alone)], 1e-3, "as with no noise");
    assert!(both.controls[1].1.iter().all(|&variance| variance >= 0.0));
}

/// At rates some 10⁵ times too large, the norms grow until rounding alone takes ε_g below its target.
#[test]
fn a_stop_that_rounding_makes_is_no_optimum() {
    for size in ["K=150", "K=200"] {
        let model = of_size("ngd", size).stop("eps_g < 1e-4 * K").compile().unwrap();
        let best = model.optimise().constant().solve().unwrap();
        let (rate, alpha) = (best.params()[0].1, best.curve.last().alpha());
        assert!(rate < 1e-3 && alpha > 1e5 && best.warnings.is_empty(), "{rate} {alpha} {:?}", best.warnings);
        for factor in [0.9, 1.1] {
            assert!(model.problem().set("eta", factor * rate).run().solve().unwrap().last().alpha() > alpha);
        }
    }
    // A negative rate does the same, even in double-doubles, and must not be advised.
    let model = of_size("ngd", "K=1000").stop("eps_g < 1e-4 * K").compile().unwrap();
    assert_eq!(model.optimise().solve().unwrap().warnings, [""; 0]);
}

#[test]
fn a_search_that_is_broken_off_gives_the_best_so_far() {
    let model = symmetric("gd").stop("eps_g < 1e-4 * K").compile().unwrap();
    let watcher =
        |own: macrodyn::Progress| if own.steps > 3 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
    let best = model.optimise().watch(watcher).solve().unwrap();
    assert!(best.was_interrupted && best.curve.stopped());
}

#[test]
fn what_cannot_be_optimised_is_refused() {
    let decay = || ModelBuilder::parse("param p = 1; param idle = 1; state x; init x = 1; d x = p^2 - p - x;");
    let cases = [
        (decay(), "nothing is controlled"),
        (decay().control("p"), "no number `eps_g`"),
        (decay().control("pp").minimise("x"), "`pp`"),
        (decay().control("idle").minimise("x"), "has no effect"),
        (decay().control("p").control("p").minimise("x"), "twice"),
        (decay().control("p").stop("x > 0"), "holds at the start"),
    ];
    for (builder, message) in cases {
        let text =
            builder.compile().map_or_else(|own| own.to_string(), |own| own.optimise().solve().unwrap_err().to_string());
        assert!(text.contains(message), "{text}");
    }
    let unreachable = decay().control("p").stop("x < -1").compile().unwrap().optimise().solve();
    assert!(matches!(&unreachable, Err(Error::NotFound(why)) if why.contains("never holds")), "{unreachable:?}");
}
