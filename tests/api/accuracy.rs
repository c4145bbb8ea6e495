//! Small modes and small values at default settings, against closed forms and solutions that were computed apart.

use std::f64::consts::{LN_10, PI};

use macrodyn::{Curve, SiteMatrix, Solver, Start, nalgebra::DMatrix, runtime::ModelBuilder};

use crate::common::{assert_close, compile};

/// What the manual promises of each output.
const ACCURACY: f64 = 1e-5;

fn gd(settings: &[&str]) -> ModelBuilder {
    settings.iter().fold(ModelBuilder::load("gd").unwrap(), |model, setting| model.set(*setting))
}

/// At right angles to its teacher, with these squared lengths.
fn one_student(own: f64, teacher: f64) -> Start {
    let single = |value: f64| DMatrix::repeat(1, 1, value);
    Start::default().with("Q", single(own)).with("R", single(0.0)).with("T", single(teacher))
}

/// Each row of a column within `ACCURACY` of its own value, and with no warning.
#[track_caller]
fn assert_follows(curve: &Curve, column: &str, exact: impl Fn(f64) -> f64) {
    for (alpha, value) in curve.column("alpha").unwrap().into_iter().zip(curve.column(column).unwrap()) {
        assert_close(&[value], &[exact(alpha)], ACCURACY, &format!("{column} at {alpha}"));
    }
    assert_eq!(curve.warnings(), [""; 0]);
}

/// The first of the rows in which a run's one warning says that ε_g has too few digits.
#[track_caller]
fn first_named_row(curve: &Curve) -> f64 {
    let [warning] = curve.warnings() else { panic!("{:?}", curve.warnings()) };
    assert!(warning.contains("`eps_g`"), "{warning}");
    warning.rsplit("rows at alpha = ").next().unwrap().split(' ').next().unwrap().parse().unwrap()
}

/// The solution of x′ = rate · x (1 − x²).
fn pitchfork(start: f64, rate: f64, alpha: f64) -> f64 {
    (1.0 + (start.powi(-2) - 1.0) * (-2.0 * rate * alpha).exp()).sqrt().recip()
}

#[test]
fn a_small_mode_that_grows_is_followed() {
    let logistic = compile("state x; init x = 1e-14; d x = x * (1 - x);");
    let beside_a_fast_one =
        compile("state x; state z; init x = 1e-12; init z = 1; d x = 1e-4 * x * (1 - x^2); d z = -z;");
    for solver in [Solver::Auto, Solver::Bdf] {
        let curve = logistic.run().until(40.0).solver(solver).solve().unwrap();
        assert_follows(&curve, "x", |alpha| 1.0 / (1.0 + (1e14 - 1.0) * (-alpha).exp()));
        let curve = beside_a_fast_one.run().until(1e6).solver(solver).solve().unwrap();
        assert_follows(&curve, "x", |alpha| pitchfork(1e-12, 1e-4, alpha));
    }
}

#[test]
fn so_is_one_that_is_a_difference_of_large_components() {
    for (gap, stiffness) in [(1e-6, 1.0), (1e-10, 1e3), (1e-13, 1e6)] {
        let text = format!(
            "state a; state b; init a = 1; init b = {}; let x = a - b; let pull = {stiffness} * (2 - a - b);
             d a = pull + x * (1 - x^2) / 200; d b = pull - x * (1 - x^2) / 200; output gap = x;",
            1.0 - gap
        );
        let curve = compile(&text).run().until(4000.0).solve().unwrap();
        assert_follows(&curve, "gap", |alpha| pitchfork(gap, 0.01, alpha));
    }
}

#[test]
fn a_plateau_lasts_as_the_logarithm_of_the_first_asymmetry() {
    let model = gd(&["K=100", "eta=0.01"]).symmetric().stop("R_diag > 0.5").compile().unwrap();
    let start = |asymmetry: f64| {
        let lengths = Start::default().with("Q", SiteMatrix { diag: 0.25, off: 0.0 });
        model.problem().start(lengths.with("R", SiteMatrix { diag: asymmetry, off: 0.0 }))
    };
    let rate = start(0.0).fixed_point().solve().unwrap().escape_rate;
    let times = [1e-9, 1e-12, 1e-15].map(|asymmetry| start(asymmetry).run().solve().unwrap().last().alpha());
    assert_close(&[times[1] - times[0], times[2] - times[1]], &[3.0 * LN_10 / rate; 2], 1e-4, "three decades");
    assert_close(&times[1..2], &[2.4e6], 0.03, "the escape by Radau with a capped step");
}

#[test]
fn a_tail_keeps_its_digits_below_the_rounding_of_floats() {
    let curve = gd(&["eta=0.5"]).start(one_student(0.25, 1.0)).compile().unwrap().run().at([200.0]).solve().unwrap();
    assert_follows(&curve, "eps_g", |_| 1.6055928095244526e-13); // By RK4 at 50 digits.

    for scale in [1.0, 1e-8, 1e-12, 1e12] {
        let model = gd(&["g=linear", "eta=1"]).start(one_student(scale, scale)).compile().unwrap();
        assert_follows(&model.run().until(45.0).solve().unwrap(), "eps_g", |alpha| scale * (-alpha).exp());
    }
}

#[test]
fn an_annealed_tail_has_its_asymptote() {
    let (rate, curvature) = (20.0, 2.0 / (PI * 3_f64.sqrt()));
    let height = (rate * curvature).powi(2) * 0.01 / (2.0 * (2.0 * rate * curvature - 1.0));
    let model = gd(&["K=1", "sigma2=0.01", "eta=min(0.5, 20/alpha)"]).compile().unwrap();
    assert_follows(&model.run().at([1e9, 1e12, 1e15]).solve().unwrap(), "eps_g", |alpha| height / alpha);
}

#[test]
fn a_stop_far_down_a_tail_is_on_time() {
    for decades in [14, 100] {
        let model = ModelBuilder::parse("state x; init x = 1; d x = -x;").stop(format!("x < 1e-{decades}"));
        let end = model.compile().unwrap().run().solve().unwrap().last().alpha();
        assert_close(&[end], &[f64::from(decades) * LN_10], 1e-7, "the time");
    }
    let start = one_student(1.0, 1.0);
    let model = gd(&["g=linear", "eta=1"]).start(start).stop("eps_g < 1e-20").compile().unwrap();
    assert_close(&[model.run().solve().unwrap().last().alpha()], &[20.0 * LN_10], 1e-6, "a difference of overlaps");
}

#[test]
fn rows_that_have_no_digits_are_named() {
    let start = one_student(1.0, 1.0);
    let curve = gd(&["g=linear", "eta=0.5"]).start(start).compile().unwrap().run().until(130.0).solve().unwrap();
    let first = first_named_row(&curve);
    assert!(curve.warnings()[0].contains("no digits") && first > 60.0, "{:?}", curve.warnings());
    for point in curve.points().filter(|point| point.alpha() < first) {
        assert_close(
            &[point.scalar("eps_g").unwrap()],
            &[(-0.75 * point.alpha()).exp()],
            ACCURACY,
            "a row that is not named",
        );
    }
}

#[test]
fn a_positive_quantity_that_decays_stays_positive() {
    for solver in [Solver::Auto, Solver::Tsit45, Solver::Bdf] {
        let monod =
            compile("state s; state b; init s = 10; init b = 0.1; let r = b * s / (1e-7 + s); d s = -r; d b = r;");
        let curve = monod.run().until(10.0).solver(solver).solve().unwrap();
        assert!(curve.column("s").unwrap().iter().all(|&substrate| substrate >= 0.0));
        assert_close(&[curve.last().scalar("b").unwrap()], &[10.1], 1e-7, "s + b is conserved");

        let pairs = compile("state a; state b; init a = 1; d a = -1e6 * a^2; d b = 1e6 * a^2;");
        assert_follows(&pairs.run().until(1e5).log().solver(solver).solve().unwrap(), "a", |time| {
            1.0 / (1.0 + 1e6 * time)
        });
    }
}

#[test]
fn a_steep_onset_is_not_taken_for_rounding() {
    for width in [1e-6, 1e-9, 1e-12] {
        let curve = compile(&format!("state x; state y; d x = 1; d y = x / ({width} + x);")).run().until(0.01).solve();
        assert_follows(&curve.unwrap(), "y", |alpha| alpha - width * (alpha / width).ln_1p());
    }
}

#[test]
fn a_derivative_that_rounding_makes_a_staircase_is_followed() {
    for variable in ["alpha", "x"] {
        let model = compile(&format!("state x; d x = 1; state y; d y = 1 - cos({variable} / 1e4);"));
        for solver in [Solver::Auto, Solver::Bdf] {
            let curve = model.run().at([1000.0]).solver(solver).solve().unwrap();
            assert_follows(&curve, "y", |alpha| alpha - 1e4 * (alpha / 1e4).sin());
        }
    }
}

#[test]
fn idle_states_cost_the_others_no_accuracy() {
    let error = |idle: usize, solver: Solver| {
        let text = format!(
            "size K = {idle}; index i: K; state w[i]; init w[i] = 1; d w[i] = 0;
             state u; state v; init u = 1; d u = v; d v = -u;"
        );
        let end = compile(&text).run().at([50.0]).solver(solver).solve().unwrap().last();
        (end.scalar("u").unwrap() - 50_f64.cos()).hypot(end.scalar("v").unwrap() + 50_f64.sin())
    };
    for solver in [Solver::Tsit45, Solver::Bdf] {
        let (alone, among_many) = (error(1, solver), error(10_000, solver));
        assert!(alone < ACCURACY && among_many < 1.5 * alone, "{solver}: {among_many} against {alone}");
    }
}

#[test]
fn fast_components_that_follow_one_value_cost_few_steps() {
    let text = "size K = 100; index i: K; state u[i]; d u[i] = -1e4 * pos(i)^2 * (u[i] - cos(alpha)) - sin(alpha);
                init u[i] = 1; output last = u[100];";
    let curve = compile(text).run().until(1.5).solve().unwrap();
    assert_follows(&curve, "last", f64::cos);
    assert!(curve.statistics().implicit_steps < 300, "{:?}", curve.statistics());
}

#[test]
fn a_mode_that_shrinks_and_comes_back_is_followed() {
    // Each returns to x = 2, from as near to 1 as e⁻⁵⁰.
    let cases = [
        ("d x = if(alpha < 20, -1, 1) * (x - 1);", 40.0),
        ("d x = (alpha - 7) * (x - 1);", 14.0),
        ("state t; d t = 1; d x = (t - 10) * (x - 1);", 20.0),
        ("state y; let rate = if(alpha < 12, -1, 1); d x = rate * (x - y); d y = rate * (y - x);", 24.0),
    ];
    let solve =
        |rest: &str, end: f64| compile(&format!("state x; init x = 2; {rest}")).run().at([end]).solve().unwrap();
    for (rest, end) in cases {
        assert_follows(&solve(rest, end), "x", |_| 2.0);
    }
    for rest in ["d x = (alpha - 15) * (x - 1);", "state t; d t = 1; d x = (t - 15) * (x - 1);"] {
        assert!(solve(rest, 30.0).warnings().concat().contains("rounding leaves it no digits"), "{rest}");
    }
}

#[test]
fn rounding_that_an_unstable_direction_amplifies_is_overcome() {
    // The line y = 3x repels, and x goes on along it.
    let text =
        "state x; state y; init x = 0.1; init y = 0.3; d x = 1 + sin(x) / 2; d y = 3 + 1.5 * sin(x) + (y - 3 * x);
                output ratio = y / x;";
    assert_follows(&compile(text).run().until(45.0).solve().unwrap(), "ratio", |_| 3.0);
    assert!(compile(text).run().until(90.0).solve().unwrap().warnings().concat().contains("a mode that grows"));
}

#[test]
fn a_start_that_is_site_symmetric_stays_so() {
    let start = Start::default().with("Q", SiteMatrix { diag: 0.25, off: 0.0 });
    let model = gd(&["K=5", "eta=0.5"]).start(start.with("R", SiteMatrix { diag: 1e-3, off: 0.0 }));
    let end = model.compile().unwrap().run().until(600.0).solve().unwrap().last().matrix("R").unwrap();
    assert_eq!(end, DMatrix::from_fn(5, 5, |row, column| end[(0, usize::from(row != column))]));
}

#[test]
fn equal_students_stay_equal() {
    let start = Start::default()
        .with("Q", DMatrix::repeat(2, 2, 0.25))
        .with("R", DMatrix::from_row_slice(2, 2, &[0.1, 0.05, 0.1, 0.05]));
    let end = |model: ModelBuilder| model.start(start.clone()).compile().unwrap().run().at([2000.0]).solve().unwrap();
    let rectified = end(gd(&["g=relu", "eta=0.2"])).last().matrix("Q").unwrap();
    // That of one student with the output 2 g(x).
    assert_close(rectified.as_slice(), &[0.5808957431078411; 4], 1e-6, "the lengths");
    for model in [gd(&["eta=1"]), ModelBuilder::load("mm_ngd").unwrap(), ModelBuilder::load("spherical").unwrap()] {
        let overlaps = end(model).last().matrix("R").unwrap();
        assert_eq!(overlaps.row(0), overlaps.row(1));
    }
}

/// Robertson, HIRES, the Oregonator and Van der Pol (E. Hairer and G. Wanner, Solving Ordinary Differential Equations II,
/// section IV.10), with their last states by SciPy's Radau at rtol = 1e-13.
const STIFF_PROBLEMS: [(&str, f64, &[f64]); 4] = [
    (
        "state a; state b; state c; init a = 1;
         d a = -0.04 * a + 1e4 * b * c; d b = 0.04 * a - 1e4 * b * c - 3e7 * b^2; d c = 3e7 * b^2;",
        1e11,
        &[2.083340150e-8, 8.333360770e-14, 0.9999999792],
    ),
    (
        "state a; state b; state c; state e; state f; state h; state p; state q; init a = 1; init q = 0.0057;
         d a = -1.71 * a + 0.43 * b + 8.32 * c + 0.0007; d b = 1.71 * a - 8.75 * b;
         d c = -10.03 * c + 0.43 * e + 0.035 * f; d e = 8.32 * b + 1.71 * c - 1.12 * e;
         d f = -1.745 * f + 0.43 * h + 0.43 * p; d h = -280 * h * q + 0.69 * e + 1.71 * f - 0.43 * h + 0.69 * p;
         d p = 280 * h * q - 1.81 * p; d q = -280 * h * q + 1.81 * p;",
        321.8122,
        &[
            7.371312573e-4,
            1.442485726e-4,
            5.888729741e-5,
            1.175651343e-3,
            2.386356199e-3,
            6.238968253e-3,
            2.849998395e-3,
            2.850001605e-3,
        ],
    ),
    (
        "state a; state b; state c; init a = 1; init b = 2; init c = 3;
         d a = 77.27 * (b + a * (1 - 8.375e-6 * a - b)); d b = (c - (1 + a) * b) / 77.27; d c = 0.161 * (a - c);",
        360.0,
        &[1.000814870, 1228.178522, 132.0554943],
    ),
    ("state x; state v; init x = 2; d x = v; d v = 1000 * (1 - x^2) * v - x;", 2000.0, &[1.706167732, -8.928097010e-4]),
];

#[test]
fn the_classical_stiff_problems_keep_their_digits() {
    for (text, end, expected) in STIFF_PROBLEMS {
        let curve = compile(text).run().at([end]).solve().unwrap();
        for (&found, &expected) in curve.last().state().iter().zip(expected) {
            assert_close(&[found], &[expected], 2e-6, text);
        }
        assert!(curve.statistics().steps() < 10_000, "{:?}", curve.statistics());
    }
}

#[test]
fn a_large_model_in_floats_names_every_row_that_is_not_right() {
    let start = Start::default().with("Q", SiteMatrix { diag: 0.25, off: 0.0 });
    let start = start.with("R", SiteMatrix { diag: 1e-3, off: 0.0 });
    for (settings, until) in [(["K=6", "eta=0.5"], 2000.0), (["K=4", "g=relu"], 1200.0)] {
        let solve = |model: ModelBuilder| model.compile().unwrap().run().until(until).solve().unwrap();
        let model = gd(&settings).start(start.clone());
        let (full, in_long_numbers) = (solve(model.clone()), solve(model.symmetric()));
        let first = first_named_row(&full);
        for (own, exact) in full.points().zip(in_long_numbers.points()) {
            let [own, exact] = [own, exact].map(|point| (point.alpha(), point.scalar("eps_g").unwrap()));
            assert!(
                if own.0 < first { (own.1 / exact.1 - 1.0).abs() < ACCURACY } else { exact.1 < 1e-7 },
                "{own:?}, {exact:?}"
            );
        }
    }
}
