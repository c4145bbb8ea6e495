//! Grids of runs, fixed points and optimisations.

use std::ops::ControlFlow;

use itertools::Itertools;
use macrodyn::runtime::{ModelBuilder, SweepTable};

use crate::common::assert_close;

fn numbers(table: &SweepTable, column: &str) -> Vec<f64> {
    table.column(column).unwrap().into_iter().flatten().collect()
}

fn csv(table: &SweepTable) -> String {
    let mut bytes = Vec::new();
    table.write_csv(&mut bytes).unwrap();
    String::from_utf8(bytes).unwrap()
}

#[test]
fn each_point_is_its_own_run_and_each_size_is_compiled_once() {
    let gd = || ModelBuilder::load("gd").unwrap();
    let table = gd().set("eta=0.2..0.6:3").set("K=3,2").sweep().seeds([4, 9]).until(7.0).last().solve().unwrap();
    assert_eq!((table.points(), table.compilations()), (12, 2));
    assert_eq!(table.columns()[..5], ["eta", "K", "seed", "alpha", "eps_g"]);
    let alone = itertools::iproduct!([0.2, 0.4, 0.6], [3, 2], [4, 9]).map(|(eta, size, seed)| {
        let problem = gd().set(format!("K={size}")).compile().unwrap().problem().set("eta", eta).seed(seed);
        problem.run().until(7.0).solve().unwrap().last().scalar("eps_g").unwrap()
    });
    assert_eq!(numbers(&table, "eps_g"), alone.collect_vec());
    assert_eq!(
        table.column("Q_3_3").unwrap()[..4].iter().map(Option::is_some).collect_vec(),
        [true, true, false, false]
    );
}

#[test]
fn ranges_and_lists_give_the_values_that_they_say() {
    let model = || ModelBuilder::parse("size K = 1; param p = 1; state x; init x = p * K; d x = 0;");
    let cases: [(&str, &[f64]); 6] = [
        ("p=-0.3..0.3:7", &[-0.3, -0.2, -0.1, 0.0, 0.1, 0.2, 0.3]),
        ("p=100..0.01:5:log", &[100.0, 10.0, 1.0, 0.1, 0.01]),
        ("p= 5, 1..3 ,5.0", &[5.0, 1.0, 2.0, 3.0]),
        ("p=min(3, 4),max(1, 2)", &[3.0, 2.0]),
        ("K=1..10:8:log", &[1.0, 2.0, 3.0, 4.0, 5.0, 7.0, 10.0]),
        ("p=2", &[2.0]),
    ];
    for (setting, values) in cases {
        assert_eq!(numbers(&model().set(setting).sweep().last().solve().unwrap(), "x"), values, "{setting}");
    }
    let mistakes = [
        ("p=0.1..1", "how many"),
        ("p=0..1:5:log", "zero"),
        ("p=1,,2", "missing"),
        ("p=0,05", "decimals take a point"),
        ("p=1..1e12", "at most"),
        ("pp=1,2", "`pp`"),
        ("p=1,nothing", "`nothing`"),
    ];
    for (setting, message) in mistakes {
        let text = model().set(setting).sweep().solve().unwrap_err().to_string();
        assert!(text.contains(message), "{setting}: {text}");
    }
}

#[test]
fn a_point_that_fails_is_recorded_and_the_rest_go_on() {
    let model = ModelBuilder::parse("param p = 1; state x; init x = 1; d x = p * x^2;").set("p=-1,1,0.25");
    let table = model.sweep().until(2.0).last().solve().unwrap();
    assert_eq!(table.failures().iter().map(|own| own.0.as_str()).collect_vec(), ["p=1"]);
    assert_close(&numbers(&table, "x"), &[1.0 / 3.0, 2.0], 1e-6, "the others");
    assert_close(&numbers(&table, "alpha"), &[2.0, 1.0, 2.0], 1e-4, "where each ends");
}

#[test]
fn fixed_points_and_optima_are_swept_too() {
    let text = "param p = 1; param c = 1; state x; init x = 1; d x = p * (2 * c - p) * (x - c); output eps_g = -x;";
    let model = || ModelBuilder::parse(text).set("c=0.6,0.9");
    let points = model().sweep().maximise_escape("p").fixed_point().solve().unwrap();
    assert_close(&numbers(&points, "escape_rate"), &[0.36, 0.81], 1e-8, "the highest rates");
    let best = || model().control("p").sweep().constant().until(1.0).last();
    let (optima, bounded) = (best().solve().unwrap(), best().within("p", ..0.7).optimise().solve().unwrap());
    assert_close(&numbers(&bounded, "p"), &[0.6, 0.7], 1e-3, "the best values within a bound");
    for table in [points, optima] {
        assert_close(&numbers(&table, "p"), &[0.6, 0.9], 1e-4, "the best values");
    }
}

#[test]
fn a_journal_resumes_its_own_sweep_and_no_other() {
    let folder = tempfile::tempdir().unwrap();
    let journal = folder.path().join("journal");
    let sweep = |rates: &str| ModelBuilder::load("gd").unwrap().set(format!("eta={rates}")).sweep().until(5.0);
    assert_eq!(sweep("0.1,0.3").journal(&journal).solve().unwrap().resumed(), 0);
    // As if the process had died in the middle of a line.
    let text = std::fs::read_to_string(&journal).unwrap();
    std::fs::write(&journal, &text[..text.len() - 20]).unwrap();
    let wider = sweep("0.1..0.4:4").journal(&journal).solve().unwrap();
    assert_eq!((wider.resumed(), csv(&wider)), (1, csv(&sweep("0.1..0.4:4").threads(1).solve().unwrap())));
    assert_eq!(sweep("0.1,0.3").until(6.0).journal(&journal).solve().unwrap().resumed(), 0);
    assert_eq!(wider.clear_journal().unwrap(), 2);
    let longer = sweep("0.1,0.3").until(6.0).journal(&journal).solve().unwrap();
    assert_eq!((longer.resumed(), longer.clear_journal().unwrap(), journal.exists()), (2, 0, false));

    let broken_off = sweep("0.1..1:2000").watch(|_, _| ControlFlow::Break(())).solve().unwrap();
    assert!(broken_off.unfinished() > 0 && broken_off.points() + broken_off.unfinished() == 2000);
}

#[test]
fn a_variance_that_is_negative_for_a_while_fails_also_with_the_last_row_alone() {
    let model = ModelBuilder::load("gd").unwrap().set("sigma2=(alpha-5)^2-0.01").set("eta=0.01,0.02");
    let table = csv(&model.sweep().last().solve().unwrap());
    assert_eq!(table.matches("must not be negative").count(), 2, "{table}");
}
