//! Fixed points, their escape rates, and the plateaus of matrix momentum.

use itertools::Itertools;
use macrodyn::{Error, FixedPoint, Problem, SiteMatrix, Start, nalgebra::DMatrix, runtime::ModelBuilder};

use crate::common::{assert_close, compile};

macrodyn::model! { struct Gd(symmetric); use gd; }
macrodyn::model! { struct Ngd(symmetric); use ngd; }

fn plateau(problem: Problem) -> FixedPoint {
    problem.set("eta", 0.15).fixed_point().after(25.0).solve().unwrap()
}

/// Students that know nothing of any teacher.
fn blank(length: f64) -> Start {
    Start::default().with("Q", SiteMatrix { diag: length, off: 0.0 }).with("R", SiteMatrix { diag: 0.0, off: 0.0 })
}

fn symmetric(model: &str) -> Problem {
    ModelBuilder::load(model).unwrap().symmetric().compile().unwrap().problem().start(blank(0.25))
}

#[track_caller]
fn assert_height_and_rate(found: &FixedPoint, height: f64, rate: f64) {
    let own = found.state.scalar("eps_g").unwrap();
    assert!((own - height).abs() < 5e-8 && (found.escape_rate - rate).abs() < 5e-6, "{own}, {}", found.escape_rate);
}

#[test]
fn the_plateau_of_matrix_momentum_has_one_height_for_every_k() {
    let momentum = symmetric("mm_ngd");
    for (k, rate) in [(0.5, 0.05188), (1.4, 0.08207), (2.1, 0.09743), (10.0, 0.17476), (1e4, 0.33524)] {
        assert_height_and_rate(&plateau(momentum.clone().set("k", k)), 0.0135347, rate);
    }
    assert_height_and_rate(&plateau(symmetric("mm_ngd_limit")), 0.0135347, 0.33583);
    assert_height_and_rate(&plateau(symmetric("ngd")), 0.0169092, 0.21422);
}

#[test]
fn matrix_momentum_approaches_its_limit_as_one_over_k() {
    let errors = |problem: Problem| problem.run().until(100.0).rtol(1e-10).solve().unwrap().column("eps_g").unwrap();
    let open = |name: &str| ModelBuilder::load(name).unwrap().set("K=3").set("M=2").set("sigma2=0.01");
    let limit = errors(open("mm_ngd_limit").compile().unwrap().problem());
    let momentum = open("mm_ngd").compile().unwrap().problem();
    let gaps = [1e3, 1e4, 1e5].map(|k| {
        let own = errors(momentum.clone().set("k", k));
        own.iter().zip(&limit).map(|(own, limit)| (own / limit - 1.0).abs()).fold(0.0, f64::max)
    });
    assert!(gaps[2] < 5e-3 && gaps.iter().tuple_windows().all(|(a, b)| (8.0..12.0).contains(&(a / b))), "{gaps:?}");
}

#[test]
fn the_full_form_finds_the_plateau_of_the_symmetric_one() {
    let small = Gd { K: 3, eta: 0.5, ..Default::default() }.problem().fixed_point().after(60.0).solve().unwrap();
    let full = ModelBuilder::load("gd").unwrap().set("K=3").set("eta=0.5").start(&small.state).compile().unwrap();
    let full = full.fixed_point().solve().unwrap();
    assert_close(&[full.state.scalar("eps_g").unwrap()], &[small.state.eps_g()], 1e-10, "the height");
    assert_eq!((small.eigenvalues.len(), full.eigenvalues.len()), (4, 15));
    assert!(small.escape_rate > 0.0);
    for own in small.eigenvalues {
        assert!(full.eigenvalues.iter().any(|other| (own - other).norm_sqr() < 1e-16), "{own}");
    }
}

#[test]
fn rounding_is_overcome_or_told() {
    let model = ModelBuilder::load("ngd").unwrap().symmetric().set("K=10000").set("eta=4.93395e-10").compile().unwrap();
    let [first, second] =
        [0.25, 0.01].map(|length| model.problem().start(blank(length)).fixed_point().solve().unwrap());
    assert_close(first.state.state(), second.state.state(), 1e-12, "from two starts");
    assert_close(&[first.escape_rate], &[3.3133600859931374e-10], 1e-9, "the rate at 60 digits");
    assert_eq!(first.warnings, [""; 0]);

    let plain = Ngd { K: 10_000, eta: 4.93395e-10, ..Default::default() }.problem();
    let plain = plain.start(blank(0.25)).fixed_point().solve().unwrap();
    assert!(plain.warnings.concat().contains("rounding in the equations"), "{:?}", plain.warnings);
}

#[test]
fn eigenvalues_may_be_complex_and_directions_neutral() {
    let spiral = compile("state x; state y; init x = 3; init y = 1; d x = 1 - x - 2 * y; d y = 2 * (x - 1) - y;");
    let found = spiral.fixed_point().solve().unwrap();
    let parts = found.eigenvalues.iter().flat_map(|own| [own.re, own.im]).collect_vec();
    assert_close(&[found.state.state(), &parts].concat(), &[1.0, 0.0, -1.0, 2.0, -1.0, -2.0], 1e-12, "a spiral");

    let circle = "state x; state y; init x = 2; init y = 2; d x = x * (1 - x^2 - y^2); d y = y * (1 - x^2 - y^2);";
    let found = compile(circle).fixed_point().solve().unwrap();
    assert_close(found.state.state(), &[0.5_f64.sqrt(); 2], 1e-12, "the nearest point of a circle");
    assert!((found.escape_rate + 2.0).abs() < 1e-12 && found.warnings[0].contains("neutral in 1"), "{found:?}");

    // Newton's method alone would overshoot further each time.
    let flat = compile("state x; init x = 9; d x = atan(x - 1);").fixed_point().solve().unwrap();
    assert_close(&[flat.state.state()[0], flat.escape_rate], &[1.0, 1.0], 1e-12, "an arctangent");

    for rate in ["1e-9 - y", "1e-18 * x - y", "1e-18 - y^2"] {
        let apart = compile(&format!("state x; state y; init x = 1e9; init y = 2e-9; d x = 1e9 - x; d y = {rate};"));
        assert_close(&apart.fixed_point().solve().unwrap().state.state()[1..], &[1e-9], 1e-12, rate);
    }
}

#[test]
fn a_slow_mode_is_resolved() {
    for rate in [1e-15, -1e-15, 1e-40] {
        let text = format!("state x; state y; init x = 0.5; init y = 0.5; d x = 1 - x; d y = {rate:e} * (y - 1);");
        let found = compile(&text).fixed_point().solve().unwrap();
        assert_close(found.state.state(), &[1.0; 2], 1e-12, "the only fixed point");
        assert_close(&[found.escape_rate], &[rate], 1e-9, "its rate");
    }
    // On the plateau of gradient descent, the rate over η falls as 1/K.
    let rate = |sites: f64| {
        let model = ModelBuilder::load("gd").unwrap().symmetric().set(format!("K={sites}")).set("eta=1e-3/K^2");
        let problem = model.compile().unwrap().problem().start(blank(0.25));
        problem.fixed_point().solve().unwrap().escape_rate * sites.powi(3)
    };
    assert_close(&[rate(1e6)], &[rate(1e4)], 1e-3, "a million sites");
}

#[test]
fn a_root_far_below_the_start_has_its_own_digits() {
    for rate in ["-ln(x) - 20 * ln(10)", "1e-40 - x^2"] {
        let found = compile(&format!("state x; init x = 1; d x = {rate};")).fixed_point().solve().unwrap();
        assert_close(found.state.state(), &[1e-20], 1e-12, rate);
    }
}

#[test]
fn equal_students_are_equal_at_their_fixed_point() {
    let start = Start::default().with("Q", SiteMatrix { diag: 0.25, off: 0.25 });
    let problem =
        compile("use gd;").problem().start(start.with("R", DMatrix::from_row_slice(2, 2, &[0.1, 0.05, 0.1, 0.05])));
    let lengths = problem.fixed_point().after(100.0).solve().unwrap().state.matrix("Q").unwrap();
    assert_eq!(lengths, DMatrix::repeat(2, 2, lengths[0]));
}

#[test]
fn on_a_line_of_points_it_is_the_one_that_the_run_approaches() {
    // An epidemic keeps s + i − ln(s) / 2, and ends at any point with i = 0.
    let epidemic = compile("state s; state i; init s = 0.9; init i = 0.1; d s = -2 * s * i; d i = 2 * s * i - i;");
    let found = epidemic.fixed_point().solve().unwrap();
    let left = found.state.scalar("s").unwrap();
    assert_close(&[left - left.ln() / 2.0], &[1.0 - 0.9_f64.ln() / 2.0], 1e-7, "the invariant");
    assert!(left < 0.5);
    assert_close(&[found.escape_rate], &[2.0 * left - 1.0], 1e-7, "the rate across the line");
}

#[test]
fn the_highest_escape_rate_is_found_from_either_side() {
    let model = compile("param p = 1; state x; init x = 1.1 * p; d x = p * exp(-p / 3) * (x - p);");
    for first in [0.01, 3.0, 20.0] {
        let found = model.problem().set("p", first).fixed_point().maximise_escape("p").solve().unwrap();
        let own = [found.params[0].1, found.state.state()[0], found.escape_rate];
        assert_close(&own, &[3.0, 3.0, 3.0 / std::f64::consts::E], 1e-6, "the top");
    }
    let beyond = compile("param p = 1; state x; init x = 1; d x = (5 - (p + 1)^2) * x;");
    let found = beyond.fixed_point().maximise_escape("p").solve().unwrap();
    assert_close(&[found.params[0].1, found.escape_rate], &[-1.0, 5.0], 1e-6, "a top beyond zero");
}

#[test]
fn what_is_not_there_is_not_reported() {
    let overlap = "vector J; state Q = dot(J, J); init Q = 1;";
    let cases = [
        ("state x; init x = 1; d x = 1 + x^2;", None, "no fixed point was found"),
        ("state x; init x = 1; d x = 1;", None, "no fixed point was found"),
        ("state x; init x = 1; d x = exp(-x);", None, "no fixed point was found"),
        ("state x; state y; init x = 1; init y = 1; d x = -x; d y = 1e-6;", None, "no fixed point was found"),
        (&format!("{overlap} d Q = -1 - Q;"), None, "a fixed point was found, but"),
        ("param p = 1; state x; init x = 1; d x = p * x;", Some("p"), "still rises"),
        ("param p = 1; state x; init x = 1; d x = x - p;", Some("p"), "is level"),
        ("param p = 1; state x; init x = -1; d x = x^2 + p - 2;", Some("p"), "until the fixed point is lost"),
    ];
    for (text, maximised, message) in cases {
        let search = maximised.iter().fold(compile(text).fixed_point(), |search, name| search.maximise_escape(name));
        let outcome = search.solve();
        assert!(matches!(&outcome, Err(Error::NotFound(why)) if why.contains(message)), "{text}: {outcome:?}");
    }
}
