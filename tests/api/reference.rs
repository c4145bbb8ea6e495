//! The independently computed values in `tests/data`, through the macro.

use macrodyn::{Point, Problem};
use macrodyn_runtime::{report, state_file};
use serde_json::Value;

use crate::common::assert_close;

/// Expands each model at each size, and finds the problem for a case.
macro_rules! problems {
    ($($model:ident: $($name:ident($students:literal, $teachers:literal))*;)*) => {
        $($(macrodyn::model! { struct $name(K = $students, M = $teachers); use $model; })*)*

        fn expanded(model: &str, students: u64, teachers: u64) -> Option<Problem> {
            match (model, students, teachers) {
                $($((stringify!($model), $students, $teachers) => Some($name::default().problem().untyped()),)*)*
                _ => None,
            }
        }
    };
}

problems! {
    gd: Gd11(1, 1) Gd22(2, 2) Gd32(3, 2) Gd24(2, 4) Gd66(6, 6);
    mm_ngd: MmNgd11(1, 1) MmNgd22(2, 2) MmNgd32(3, 2) MmNgd24(2, 4) MmNgd66(6, 6);
}

fn cases(lines: &str) -> Vec<(Value, Problem<Point>)> {
    let case = |line| {
        let case: Value = serde_json::from_str(line).unwrap();
        let size = |name| case["set"][name].as_u64().unwrap();
        let problem = expanded(case["model"].as_str().unwrap(), size("K"), size("M"))?;
        let parameters =
            case["set"].as_object().unwrap().iter().filter(|(name, _)| !["K", "M"].contains(&name.as_str()));
        let problem = parameters.fold(problem, |problem, (name, value)| problem.set(name, value.as_f64().unwrap()));
        let start = state_file::parse(&case["state"].to_string()).unwrap();
        Some((case, problem.start(start)))
    };
    lines.lines().filter_map(case).collect()
}

fn numbers(value: &Value) -> Vec<f64> {
    match value {
        Value::Array(items) => items.iter().flat_map(numbers).collect(),
        Value::Object(entries) => entries.values().flat_map(numbers).collect(),
        _ => vec![value.as_f64().unwrap()],
    }
}

#[test]
fn right_hand_sides() {
    let cases = cases(include_str!("../data/rhs.jsonl"));
    assert_eq!(cases.len(), 10);
    for (case, problem) in cases {
        let (report, what) = (
            report::evaluate(&problem, report::Extras::default()).unwrap(),
            format!("{} {}", case["model"], case["set"]),
        );
        assert_close(&numbers(&report["outputs"]["eps_g"]), &numbers(&case["eps_g"]), 1e-10, &what);
        for (name, expected) in case["rhs"].as_object().unwrap() {
            assert_close(&numbers(&report["rhs"][name]), &numbers(expected), 1e-10, &format!("{what} {name}"));
        }
    }
}

#[test]
fn curves() {
    let cases = cases(include_str!("../data/curves.jsonl"));
    assert_eq!(cases.len(), 2);
    for (case, problem) in cases {
        let curve = problem.run().at(numbers(&case["alpha"])).solve().unwrap();
        assert_eq!(curve.column("alpha").unwrap(), numbers(&case["alpha"]));
        for (actual, expected) in curve.column("eps_g").unwrap().into_iter().zip(numbers(&case["eps_g"])) {
            assert_close(&[actual], &[expected], 1e-5, &case["model"].to_string());
        }
    }
}
