//! Crossings of the stop condition and of branches on the state, and motion along a surface.

use macrodyn::{Error, Point, Schedule, Solver, runtime::ModelBuilder};

use crate::common::{assert_close, compile};

const METHODS: [Solver; 2] = [Solver::Tsit45, Solver::Bdf];

fn ends(model: ModelBuilder, until: f64) -> [Point; 2] {
    let model = model.compile().unwrap();
    METHODS.map(|method| model.run().until(until).points(2).solver(method).solve().unwrap().last())
}

#[track_caller]
fn assert_ends_with(text: &str, until: f64, name: &str, expected: f64) {
    assert_close(
        &ends(ModelBuilder::parse(text), until).map(|end| end.scalar(name).unwrap()),
        &[expected; 2],
        1e-6,
        text,
    );
}

#[test]
fn the_first_of_two_crossings_in_one_step_is_the_stop() {
    let flyby = "state x; state y; init x = -50; init y = 0.3; d x = 1; d y = 0; output r = sqrt(x^2 + y^2);";
    // x = (α − 5)(α − 5.1)(α − 9).
    let cubic = "state x; init x = -229.5; d x = 3 * alpha^2 - 38.2 * alpha + 116.4;";
    let cases = [
        (flyby, "r < 2", 50.0 - 3.91_f64.sqrt()),
        (flyby, "r < 0.300001", 50.0 - (0.300001_f64.powi(2) - 0.09).sqrt()),
        (flyby, "x > 7 and x < 7.001", 57.0),
        (cubic, "x > 0", 5.0),
    ];
    for (text, stop, time) in cases {
        assert_close(&ends(ModelBuilder::parse(text).stop(stop), 100.0).map(|end| end.alpha()), &[time; 2], 1e-5, stop);
    }
}

#[test]
fn a_branch_that_is_taken_briefly_is_not_stepped_over() {
    let windows = [
        ("if(x > 50 and x < 60, 1, 0)", 10.0),
        ("if((x - 70)^2 < 1e-6, 500, 0)", 1.0),
        ("max(0, 1 - abs(x - 123))", 1.0),
        ("if(sin(x) > cos(0.01), 1, 0)", 32.0 * 0.02),
    ];
    for (rate, area) in windows {
        assert_ends_with(&format!("state x; state y; d x = 1; d y = {rate};"), 200.0, "y", area);
    }
    let frozen = "use gd; size K = 1; param eta = if(eps_g < 0.01 and eps_g > 0.0099, 0, 0.5);";
    assert_ends_with(frozen, 200.0, "eps_g", 0.01);
}

#[test]
fn nor_is_a_smooth_pulse_in_the_state() {
    let pulses = [
        ("exp(-(x - 120)^2)", std::f64::consts::PI.sqrt()),
        ("(tanh(5 * (x - 50)) - tanh(5 * (x - 52))) / 2", 2.0),
        ("(erf(1e4 * (x - 150)) - erf(1e4 * (x - 150.01))) * 50", 1.0),
        ("tanh(1e8 * sin(x))", 64.0 * std::f64::consts::PI - 200.0),
    ];
    for (rate, area) in pulses {
        assert_ends_with(&format!("state x; state y; init y = 1; d x = 1; d y = {rate};"), 200.0, "y", 1.0 + area);
    }
}

#[test]
fn a_surface_that_attracts_from_both_sides_is_followed() {
    // From α = 1 on, the first branch holds three quarters of the time.
    assert_ends_with("state x; state y; init x = 1; d x = if(x > 0, -1, 3); d y = if(x > 0, 1, 0);", 5.0, "y", 4.0);
    let pinned =
        "use weight_decay; size K = 1; param eta = 1; param gamma = if(Q[1,1] > 0.5, 1, 0); output q = Q[1,1];";
    assert_ends_with(pinned, 50.0, "q", 0.5);
    // On the unit circle, which is reached at once, the angle grows at rate 1.
    let circle =
        "state x; state y; init x = 1; let pull = sign(1 - x^2 - y^2); d x = pull * x - y; d y = pull * y + x;";
    assert_ends_with(circle, 20.0, "y", 20_f64.sin());
}

#[test]
fn a_slide_ends_where_one_side_lets_go() {
    // Dry friction holds x at 0 until the force α/2 passes 1.
    assert_ends_with("state x; d x = alpha / 2 - sign(x);", 6.0, "x", 4.0);
    let several =
        "size K = 3; index i: K; state x[i]; d x[i] = alpha / pos(i) - sign(x[i]); output all = sum(i, x[i]);";
    assert_ends_with(several, 2.5, "all", 1.5_f64.powi(2) / 2.0 + 0.5_f64.powi(2) / 4.0);
}

#[test]
fn a_motion_that_is_not_unique_is_refused() {
    let joint =
        "state x; state y; state z; init x = 1; init y = 2; d x = -sign(x); d y = -sign(y); d z = sign(x) * sign(y);";
    let Err(Error::Failed(failure)) = compile(joint).run().solve() else { panic!("it ran on") };
    assert!(failure.reason.contains("not unique") && (failure.alpha - 2.0).abs() < 1e-9, "{failure}");
}

#[test]
fn surfaces_that_become_one_on_a_slide_are_passed_together() {
    // The gradient flow of Σ |w_i − w_j|, which keeps the mean.
    for (sites, start, mean) in [(4, "pos(i)", 2.5), (4, "pos(i)^2 / K", 1.875), (8, "pos(i)", 4.5)] {
        let text = format!(
            "size K = {sites}; index i, j: K; state w[i]; init w[i] = {start};
             d w[i] = sum(j, (1 - kron(i,j)) * sign(w[j] - w[i])) / K;"
        );
        for end in ends(ModelBuilder::parse(&text), 100.0) {
            assert_close(end.state(), &vec![mean; sites], 1e-7, &text);
        }
    }
}

#[test]
fn crossings_that_accumulate_end_the_run() {
    // Each half turn about the origin shrinks |x| by 3, so they take (4/3) √2 (1 + 1/√3 + 1/3 + …) in all.
    let twisting = compile("state x; state y; init x = 1; d x = y; d y = -2 * sign(x) - sign(y);");
    let Err(Error::Failed(failure)) = twisting.run().solve() else { panic!("it ran on") };
    assert!(failure.reason.contains("ever faster"), "{failure}");
    assert_close(&[failure.alpha], &[2_f64.sqrt() * 4.0 / (3.0 - 3_f64.sqrt())], 1e-6, "the limit of their times");
}

#[test]
fn short_windows_in_time_are_found_between_the_knots_of_a_schedule() {
    let text = "param p = 0; state x; state y; init x = 0; init y = 0;
        d x = if((alpha - 170.3)^2 < 1e-4, 1, 0); d y = if(abs(p - 0.5) < 1e-3, 1, 0);";
    let zigzag = Schedule::table((0..=50).map(|knot| (4.0 * f64::from(knot), f64::from(knot % 2)))).unwrap();
    let end = compile(text).problem().schedule("p", zigzag).run().until(200.0).solve().unwrap().last();
    assert_close(end.state(), &[0.02, 50.0 * 4.0 * 2e-3], 1e-9, "the times within the windows");
}
