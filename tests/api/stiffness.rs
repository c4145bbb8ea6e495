//! Stiff runs and long tails, at default settings and by counts of steps.

use macrodyn::{Error, SiteMatrix, Solver, Start, runtime::ModelBuilder};

use crate::common::{assert_close, compile};

#[test]
fn a_fast_momentum_costs_few_more_steps() {
    let problem = ModelBuilder::load("mm_ngd").unwrap().set("eta=0.15").compile().unwrap().problem();
    let solve = |k, method| problem.clone().set("k", k).run().until(100.0).solver(method).solve().unwrap().statistics();
    let (slow, fast) = (solve(10.0, Solver::Bdf), solve(1e4, Solver::Auto));
    assert!(fast.steps() <= 3 * slow.steps() && fast.implicit_steps > 0, "{fast:?} against {slow:?}");
}

#[test]
fn the_method_follows_the_stiffness_both_ways() {
    let model = compile(
        "state s; state u; state v; init u = 1; d s = -1e6 * exp(-alpha) * (s - u); d u = 5 * v; d v = -5 * u;",
    );
    let curve = model.run().until(100.0).solve().unwrap();
    let statistics = curve.statistics();
    assert!(
        statistics.implicit_steps > 100
            && statistics.explicit_steps > 2 * statistics.implicit_steps
            && statistics.steps() < 20_000,
        "{statistics:?}"
    );
    assert_close(&[curve.last().scalar("u").unwrap()], &[500.0_f64.cos()], 1e-4, "the oscillator");
    assert_eq!(compile("use gd; param eta = 1;").run().until(50.0).solve().unwrap().statistics().implicit_steps, 0);
}

#[test]
fn a_point_with_no_slope_does_not_hide_the_stiffness() {
    let curve = compile("state x; state y; d x = 0; d y = -1e5 * (y - 1) + sqrt(x);").run().solve().unwrap();
    assert!(curve.statistics().steps() < 1000);
}

#[test]
fn an_annealed_tail_reaches_the_bound() {
    for (model, settings) in [("ngd", "eta=0.15"), ("mm_ngd", "k=0.3"), ("mm_ngd", "k=10")] {
        let builder = ModelBuilder::load(model).unwrap().set("sigma2=0.01").set("T0=0.5");
        let escaped = builder
            .clone()
            .set(settings)
            .compile()
            .unwrap()
            .problem()
            .set("eta", 0.15)
            .run()
            .until(600.0)
            .solve()
            .unwrap();
        let annealed = ModelBuilder::load(model)
            .unwrap()
            .set("sigma2=0.01")
            .set("eta=min(0.15, 1/alpha)")
            .start(Start::from(&escaped.last()).alpha(0.0));
        let annealed = if model == "ngd" { annealed } else { annealed.set(settings) };
        for point in annealed.compile().unwrap().run().at([1e6, 1e7, 1e8]).solve().unwrap().points() {
            // K σ² / 2, at K = 2.
            assert_close(
                &[point.alpha() * point.scalar("eps_g").unwrap()],
                &[0.01],
                0.01,
                &format!("{model} {settings} at {}", point.alpha()),
            );
        }
    }
}

#[test]
fn a_run_into_a_singular_system_ends_promptly_at_a_valid_state() {
    let twins =
        Start::default().with("T", SiteMatrix { diag: 1.0, off: 1.0 }).with("R", SiteMatrix { diag: 0.01, off: 0.01 });
    let ngd = || ModelBuilder::load("ngd").unwrap();
    for model in [ngd().set("K=3").set("M=1"), ngd().start(twins.clone()), ngd().start(twins).symmetric()] {
        let model = model.compile().unwrap();
        let Err(Error::Failed(failure)) = model.run().until(1e7).solve() else { panic!("it ran on") };
        assert!(failure.reason.contains("singular") && failure.curve.statistics().steps() < 5000, "{failure}");
        assert!(model.problem().start(&failure.curve.last()).evaluator().is_ok());
    }
}

#[test]
fn a_million_sites_are_no_singularity() {
    let start =
        Start::default().with("Q", SiteMatrix { diag: 0.25, off: 0.0 }).with("R", SiteMatrix { diag: 0.001, off: 0.0 });
    let escape = |sites: f64| {
        let model = ModelBuilder::load("ngd").unwrap().symmetric().start(start.clone()).stop("eps_g < 1e-4 * K");
        let model = model.set(format!("K={sites}")).set("eta=5 / K^2.5").compile().unwrap();
        model.run().solve().unwrap().last().alpha() / sites.powf(2.5)
    };
    assert_close(&[escape(1e6)], &[escape(1e4)], 0.03, "the escape time grows as K^2.5");
}

#[test]
fn a_tolerance_below_the_rounding_does_not_stall_a_run() {
    let model = ModelBuilder::load("mm_ngd").unwrap().set("eta=0.15").set("k=1e4").compile().unwrap();
    let [usual, tight] = [1e-8, 1e-14].map(|rtol| model.run().until(40.0).rtol(rtol).solve().unwrap());
    assert!(usual.warnings().is_empty() && tight.warnings().is_empty() && tight.statistics().steps() < 30_000);
    assert_close(&tight.column("eps_g").unwrap(), &usual.column("eps_g").unwrap(), 1e-6, "the curve");
}

#[test]
fn a_large_stiff_run_forms_no_matrix() {
    let start =
        Start::default().with("Q", SiteMatrix { diag: 0.25, off: 0.0 }).with("R", SiteMatrix { diag: 0.001, off: 0.0 });
    let model = ModelBuilder::load("gd").unwrap().set("K=24").set("eta=0.05").start(start);
    let solve = |model: ModelBuilder| model.stop("eps_g < 1e-4 * K").compile().unwrap().run().solve().unwrap();
    let (full, reduced) = (solve(model.clone()), solve(model.symmetric()));
    assert_close(&[full.last().alpha()], &[reduced.last().alpha()], 1e-5, "the escape time");
    let statistics = full.statistics();
    // One Jacobian would take 876 products.
    assert!(statistics.jacobian_products < 3 * 876 && statistics.steps() < 1000, "{statistics:?}");
}

#[test]
fn bdf_solves_more_equations_than_a_matrix_could_hold() {
    let text = "size K = 20000; index i, j: K; const rate[i]; state u[i];
                init rate[i] = uniform(1e6, 2e6); init u[i] = uniform(0, 1);
                d u[i] = -rate[i] * (u[i] - cos(alpha)) - sin(alpha); output mean = sum(j, u[j]) / K;";
    let curve = compile(text).run().at([3.0]).solve().unwrap();
    assert_close(&curve.column("mean").unwrap(), &[3.0_f64.cos()], 1e-7, "the mean");
    assert!(curve.statistics().steps() < 1500, "{:?}", curve.statistics());
}

#[test]
fn a_spectrum_too_wide_for_iteration_gets_a_matrix() {
    let text = "size K = 200; index i, j: K; const r[i]; state u[i]; init r[i] = uniform(-5, 20); init u[i] = 0;
                d u[i] = -exp(r[i]) * (u[i] - cos(1e-6 * alpha)) - 1e-6 * sin(1e-6 * alpha);
                output mean = sum(j, u[j]) / K;";
    let curve = compile(text).run().at([3e6]).solve().unwrap();
    assert_close(&curve.column("mean").unwrap(), &[3.0_f64.cos()], 1e-7, "the mean");
    // Each of 200 differences is followed down to its rounding.
    assert!(curve.statistics().steps() < 10_000, "{:?}", curve.statistics());
}

/// The run ends on the edge of the possible overlaps, where the averages of ReLU units magnify rounding.
#[test]
fn perfect_relu_students_do_not_stall_a_run() {
    let start = "init Q[i,k] = if(kron(i,k) > 0, 0.25, 0.24999972051165686) + kron(i,2) * kron(k,2) * 5.6e-17;
        param r[i,n] = [[0.009929141988087958, 0.010122175526709866], [0.009978562518390598, 0.009868928271076155]];
        init R[i,n] = r[i,n];";
    let within_steps = |now: macrodyn::Progress| match now.steps < 20_000 {
        true => std::ops::ControlFlow::Continue(()),
        false => std::ops::ControlFlow::Break(()),
    };
    for (start, seed, eta) in [(start, 0, "eta=0.7"), ("", 2, "eta=0.6"), ("", 3, "eta=0.7"), ("", 7, "eta=0.5")] {
        let model =
            ModelBuilder::parse(&format!("use gd; {start}")).set("g=relu").set(eta).seed(seed).compile().unwrap();
        let end = model.run().until(3000.0).watch(within_steps).solve().unwrap().last();
        assert!(end.scalar("eps_g").unwrap() < 1e-12, "{seed}");
    }
}
