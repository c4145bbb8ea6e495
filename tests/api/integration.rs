//! Runs: rows, schedules, jumps, stop conditions and failures.

use std::ops::ControlFlow;

use macrodyn::{Curve, Error, Run, Schedule, Solver, runtime::ModelBuilder};

use crate::common::{assert_close, compile};

const METHODS: [Solver; 3] = [Solver::Auto, Solver::Tsit45, Solver::Bdf];

fn decay() -> macrodyn::runtime::Model {
    compile("param rate = 1; state s; init s = 1; d s = -rate * s;")
}

fn times(run: Run) -> Vec<f64> {
    run.solve().unwrap().column("alpha").unwrap()
}

fn end(curve: Result<Curve, Error>) -> f64 {
    curve.unwrap().last().scalar("s").unwrap()
}

#[test]
fn rows_are_where_they_are_asked_for() {
    let model = decay();
    assert_eq!(times(model.run()), (0..=200).map(f64::from).collect::<Vec<_>>());
    assert_eq!(times(model.run().until(1.0).points(5)), [0.0, 0.25, 0.5, 0.75, 1.0]);
    assert_eq!(times(model.run().at([2.0, 0.1, 0.0]).until(5.0)), [0.0, 0.1, 2.0]);
    assert_eq!(times(model.run().until(0.0)), [0.0]);
    assert_close(
        &times(model.run().until(1000.0).points(6).log()),
        &[0.0, 0.1, 1.0, 10.0, 100.0, 1000.0],
        1e-15,
        "logarithmic",
    );
    for method in METHODS {
        let curve = model.run().until(5.0).solver(method).solve().unwrap();
        let exact: Vec<_> = curve.points().map(|point| (-point.alpha()).exp()).collect();
        assert_close(&curve.column("s").unwrap(), &exact, 1e-7, "decay");
    }
}

#[test]
fn a_run_goes_on_from_where_another_ended() {
    let model = compile("state s; d s = alpha;");
    let first = model.run().until(3.0).solve().unwrap();
    let second = model.problem().start(&first.last()).run().until(4.0).solve();
    assert_close(&[end(second)], &[8.0], 1e-12, "absolute times");
}

#[test]
fn a_short_pulse_is_never_stepped_over() {
    let pulses = [
        ("if(alpha > 700 and alpha < 700.001, 1000, 0)", 1.0),
        ("if(abs(alpha - 700) <= 0.0005, 1000, 0)", 1.0),
        ("if((alpha - 700)^2 < 0.0005^2, 1000, 0)", 1.0),
        ("max(0, 1000 - 1e6 * abs(alpha - start))", 1.0),
        ("if(alpha < 1e-4, 1e4, 0)", 1.0),
        ("exp(-(alpha - 800)^2) / sqrt(pi)", 1.0),
        ("(tanh(100 * (alpha - 700)) - tanh(100 * (alpha - 701))) / 2", 1.0),
        ("sum(i, if(abs(alpha - 100 * pos(i)) < 0.001, 100, 0))", 1.0),
        ("if(sin(alpha) > cos(0.001), 1, 0)", 159.0 * 0.002),
    ];
    for (pulse, area) in pulses {
        let model =
            compile(&format!("size K = 5; index i: K; param start = 333; param rate = {pulse}; state s; d s = rate;"));
        for method in METHODS {
            assert_close(
                &[end(model.run().until(1000.0).solver(method).solve())],
                &[area],
                1e-6,
                &format!("{pulse} by {method}"),
            );
        }
    }
}

#[test]
fn schedules_are_followed_through_their_jumps_and_kinks() {
    let table = Schedule::table([(1.0, 0.0), (500.0, 0.0), (500.0, 1000.0), (500.002, 0.0)]).unwrap();
    assert_eq!([0.0, 499.0, 500.0, 600.0].map(|alpha| table.at(alpha)), [0.0, 0.0, 1000.0, 0.0]);
    let function = Schedule::function(|alpha| if (70.0..=70.5).contains(&alpha) { 2.0 } else { 0.0 }, [70.0, 70.5]);
    for (schedule, method) in
        [table, function].iter().flat_map(|schedule| METHODS.map(|method| (schedule.clone(), method)))
    {
        let curve = decay().problem().schedule("rate", schedule).run().until(1000.0).solver(method).solve();
        assert_close(&[end(curve)], &[(-1.0_f64).exp()], 1e-6, &method.to_string());
    }
    assert!(Schedule::table([(2.0, 0.0), (1.0, 0.0)]).unwrap_err().to_string().contains("must not decrease"));
}

#[test]
fn the_last_row_is_the_crossing() {
    let builder = ModelBuilder::parse("state s; init s = 1; d s = -s / 1e4;");
    let crossing = 1e4 * 100.0_f64.ln();
    let compiled = builder.clone().stop("s < 0.01").compile().unwrap();
    let by_closure = builder.compile().unwrap().run().stop_when(|point| point.scalar("s").unwrap() < 0.01);
    for (run, rows) in [
        (compiled.run(), 100..=202),
        (by_closure, 100..=202),
        (compiled.run().points(7), 7..=7),
        (compiled.run().until(1e5), 94..=94),
    ] {
        let curve = run.solve().unwrap();
        assert!(curve.stopped() && rows.contains(&curve.rows().len()), "{} rows", curve.rows().len());
        assert_close(curve.rows().last().unwrap(), &[crossing, 0.01], 1e-7, "the crossing");
    }
    assert!(!compiled.run().until(10.0).solve().unwrap().stopped());
    assert_eq!(times(builder.clone().stop("s > 0").compile().unwrap().run()), [0.0]);
    assert_eq!(times(builder.clone().stop("alpha >= 7 and alpha < 7.001").compile().unwrap().run()).last(), Some(&7.0));
    let window = times(builder.clone().stop("abs(s - 0.5) < 1e-9").compile().unwrap().run());
    assert_close(&window[window.len() - 1..], &[1e4 * 2.0_f64.ln()], 1e-7, "a narrow window");
    assert!(builder.stop("s > 2").compile().unwrap().run().solve().unwrap_err().to_string().contains("has not held"));
}

#[test]
fn a_failure_says_where_and_keeps_its_rows() {
    let cases = [
        ("init s = 1; d s = s^2;", 1.0, "`s` diverges"),
        ("init s = 1; d s = 100 * s;", 2.31, "`s` diverges"),
        ("state u; d u = 1; init u = 0.2; d s = acos(u / 1.2);", 1.0, "the derivative of `s` is NaN"),
        ("d s = sqrt(1 - alpha);", 1.0, "the derivative of `s` is NaN"),
        ("d s = 1; output o = ln(0.95 - s);", 1.0, "the output `o` is NaN"),
    ];
    for (text, near, reason) in cases {
        for method in METHODS {
            let run = compile(&format!("state quiet; d quiet = 0; state s; {text}"))
                .run()
                .until(10.0)
                .points(101)
                .solver(method);
            let Err(Error::Failed(failure)) = run.solve() else { panic!("{text} did not fail") };
            assert!(
                failure.reason.contains(reason) && (failure.alpha - near).abs() < 0.01,
                "{text} by {method}: {failure}"
            );
            assert!(
                failure.curve.rows().len() >= 10
                    && failure.curve.rows().iter().flatten().all(|value| value.is_finite())
            );
        }
    }
}

#[test]
fn a_singularity_at_the_start_is_no_jump() {
    for rate in ["1 / alpha", "alpha^-0.25"] {
        let error = compile(&format!("state s; d s = {rate};")).run().solve().unwrap_err().to_string();
        assert!(error.contains("the derivative of `s` is inf"), "{error}");
    }
}

#[test]
fn a_watcher_can_break_a_run_off() {
    let run = decay()
        .run()
        .watch(|progress| if progress.steps < 5 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) });
    let Err(Error::Failed(failure)) = run.solve() else { panic!("it ran on") };
    assert_eq!(failure.curve.statistics().steps(), 5);
}

#[test]
fn bad_options() {
    let model = decay();
    let runs = [
        model.run().until(-1.0),
        model.run().until(f64::NAN),
        model.run().at([5.0]).until(2.0),
        model.run().at([]),
        model.run().points(0),
        model.run().points(usize::MAX),
        model.run().rtol(0.0),
        model.run().atol(-1.0),
        model.run().atol(f64::INFINITY),
        model.problem().set("rat", 1.0).run(),
        model.problem().set("rate", f64::NAN).run(),
    ];
    insta::assert_snapshot!(runs.map(|run| run.solve().unwrap_err().to_string()).join("\n"));
}
