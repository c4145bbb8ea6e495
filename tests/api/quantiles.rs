//! Medians over seeds, against the order of each seed's own closed form.

use itertools::Itertools;
use macrodyn::runtime::{ModelBuilder, Sweep, SweepTable};

use crate::common::assert_close;

/// With c > 0 it reaches 2 at α = 1 / 2c, and diverges at twice that time.
const BURST: &str = "param shift = 0; const c; init c = uniform(0, 1) + shift; state x; init x = 1; d x = c * x^2;";

fn sweep<'a>(builder: ModelBuilder) -> Sweep<'a> {
    builder.sweep().seeds(1..=9)
}

/// The nine values of c, in rising order.
fn rates(shift: f64) -> Vec<f64> {
    let problem = ModelBuilder::parse(BURST).compile().unwrap().problem().set("shift", shift);
    let rate = |seed| problem.clone().seed(seed).evaluator().unwrap().first_point().unwrap().scalar("c").unwrap();
    (1..=9).map(rate).sorted_by(f64::total_cmp).collect()
}

#[track_caller]
fn assert_cell(table: &SweepTable, name: &str, row: usize, expected: Option<f64>) {
    let found = table.column(name).unwrap()[row];
    assert_close(found.as_slice(), expected.as_slice(), 1e-6, &format!("{name} in row {row}"));
}

#[test]
fn runs_that_never_stop_are_censored() {
    let builder = ModelBuilder::parse(BURST).set("shift=1,-0.3,-0.8").stop("x > 2");
    for horizon in [Some(50.0), None] {
        let sweep = horizon.into_iter().fold(sweep(builder.clone()), Sweep::until);
        let table = sweep.last().quantiles([0.0, 0.3125, 1.0]).solve().unwrap();
        for (row, shift) in [1.0, -0.3, -0.8].into_iter().enumerate() {
            let times = rates(shift).into_iter().rev().map(|rate| 0.5 / rate);
            let times = times.filter(|time| (0.0..horizon.unwrap_or(1e20)).contains(time)).collect_vec();
            assert_eq!((times.len() == 9, times.len() >= 5), (row == 0, row < 2), "the cases differ");
            assert_cell(&table, "stopped", row, Some(times.len() as f64 / 9.0));
            assert_cell(&table, "alpha", row, times.get(4).copied());
            assert_cell(&table, "alpha_q00", row, times.first().copied());
            assert_cell(&table, "alpha_q31.25", row, times.get(3).map(|own| own.midpoint(times[2])));
            assert_cell(&table, "alpha_q100", row, times.get(8).copied());
        }
    }
}

#[test]
fn runs_that_fail_are_censored_from_then_on() {
    let times = [0.5, 1.15, 5.0];
    let table = sweep(ModelBuilder::parse(BURST)).at(times).quantiles([0.875]).solve().unwrap();
    assert_eq!(table.columns(), ["alpha", "failed", "seeds", "x", "x_q87.5", "failure"]);
    for (row, alpha) in times.into_iter().enumerate() {
        let values =
            rates(0.0).into_iter().map(|rate| 1.0 / (1.0 - rate * alpha)).filter(|&own| own > 0.0).collect_vec();
        assert_eq!((values.len() == 9, values.len() >= 5), (row == 0, row < 2), "the cases differ");
        assert_cell(&table, "failed", row, Some((9 - values.len()) as f64 / 9.0));
        assert_cell(&table, "x", row, values.get(4).copied());
        assert_cell(&table, "x_q87.5", row, values.get(7).copied());
    }
    assert!(table.failures()[0].1.contains("of 9 seeds failed"));

    let none = sweep(ModelBuilder::parse(BURST).set("shift=5")).last().median().solve().unwrap();
    assert_eq!(["failed", "x"].map(|name| none.column(name).unwrap()), [[Some(1.0)], [None]]);
}

#[test]
fn a_shard_has_all_the_seeds_of_its_points() {
    let part = |part, count| {
        let table = sweep(ModelBuilder::parse(BURST).set("shift=-5..-1")).last().median().shard(part, count).solve();
        table.unwrap().column("x").unwrap()
    };
    assert_eq!([part(1, 3), part(2, 3), part(3, 3)].concat(), part(1, 1));
    assert_close(&[part(1, 1)[0].unwrap()], &[1.0 / (1.0 - 200.0 * rates(-5.0)[4])], 1e-6, "the median");
}

#[test]
fn what_has_no_median_is_refused() {
    let burst = || ModelBuilder::parse(BURST);
    let cases = [
        (burst().sweep().median(), "several seeds"),
        (sweep(burst()).quantiles([25.0]), "from 0 to 1"),
        (sweep(burst().stop("x > 2")).median(), "the last row"),
        (sweep(burst()).continuation("shift", 0.0..1.0).median(), "no median"),
        (sweep(burst()).simulate(2, Default::default()).median(), "its own runs"),
        (sweep(burst()).columns(["y"]), "no column `y`"),
    ];
    for (sweep, message) in cases {
        let text = sweep.solve().unwrap_err().to_string();
        assert!(text.contains(message), "{text}");
    }
}
