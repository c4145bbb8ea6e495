//! The independently computed values in `tests/data`, through the macro at default settings.

use macrodyn::Problem;
use macrodyn_runtime::{io::state_file, report, solver::limits};
use serde_json::Value;

use crate::cases::{self, CURVES, ESCAPES, assert_relative, numbers};

/// Expands each model at each size, and in the site-symmetric form.
macro_rules! expansions {
    ($($model:ident)*) => {
        $(mod $model {
            macrodyn::model! { struct At11(K = 1, M = 1); use $model; }
            macrodyn::model! { struct At22(K = 2, M = 2); use $model; }
            macrodyn::model! { struct At32(K = 3, M = 2); use $model; }
            macrodyn::model! { struct At24(K = 2, M = 4); use $model; }
            macrodyn::model! { struct At66(K = 6, M = 6); use $model; }
            macrodyn::model! { struct Reduced(symmetric); use $model; }

            pub fn problem(students: u64, teachers: Option<u64>) -> macrodyn::Problem {
                match (students, teachers) {
                    (sites, None) => Reduced { K: sites as usize, ..Default::default() }.problem().untyped(),
                    (1, Some(1)) => At11::default().problem().untyped(),
                    (2, Some(2)) => At22::default().problem().untyped(),
                    (3, Some(2)) => At32::default().problem().untyped(),
                    (2, Some(4)) => At24::default().problem().untyped(),
                    (6, Some(6)) => At66::default().problem().untyped(),
                    sizes => panic!("no expansion has the sizes {sizes:?}"),
                }
            }
        })*

        fn expanded(model: &str, students: u64, teachers: Option<u64>) -> Problem {
            match model {
                $(stringify!($model) => $model::problem(students, teachers),)*
                _ => panic!("{model} is not expanded"),
            }
        }
    };
}

expansions!(gd ngd mm_newton mm_ngd mm_ngd_single);

fn problem(case: &Value) -> Problem {
    let teachers = case["set"]["M"].as_u64().filter(|_| case["symmetric"] == false);
    let problem = expanded(case["model"].as_str().unwrap(), case["set"]["K"].as_u64().unwrap(), teachers);
    let parameters = case["set"].as_object().unwrap().iter().filter(|(name, _)| !["K", "M"].contains(&name.as_str()));
    let problem = parameters.fold(problem, |problem, (name, value)| problem.set(name, value.as_f64().unwrap()));
    problem.start(state_file::parse(&case["state"].to_string()).unwrap())
}

#[test]
fn right_hand_sides() {
    for case in cases::right_hand_sides() {
        cases::assert_evaluation(&case, &report::evaluate(&problem(&case), report::Extras::default()).unwrap());
    }
}

#[test]
fn curves() {
    for case in cases::read(CURVES, 5) {
        let curve = problem(&case).run().at(numbers(&case["alpha"])).solve().unwrap();
        assert_relative(&curve.column("eps_g").unwrap(), &case, "eps_g", 1e-5);
    }
}

/// The time of the escape, and the steps that it took.
fn escape(case: &Value, rtol: f64, atol: f64) -> (f64, usize) {
    assert_eq!(case["stop"], "eps_g < 1e-4*K");
    let threshold = 1e-4 * case["set"]["K"].as_f64().unwrap();
    let run = problem(case).run().rtol(rtol).atol(atol);
    let curve = run.stop_when(|point| point.scalar("eps_g").unwrap() < threshold).solve().unwrap();
    (curve.last().alpha(), curve.statistics().steps())
}

#[test]
fn escapes() {
    for case in cases::read(ESCAPES, 6) {
        let (alpha, steps) = escape(&case, limits::RTOL, limits::ATOL);
        assert_relative(&[alpha], &case, "alpha", 1e-6);
        assert!(steps < 1500, "{steps} steps for {}", case["set"]);
    }
}

#[test]
fn tighter_tolerances_do_not_stall_an_escape() {
    for case in cases::read(ESCAPES, 6) {
        for (rtol, atol) in [(1e-9, 1e-11), (1e-11, 1e-13), (1e-14, 1e-20)] {
            let (alpha, steps) = escape(&case, rtol, atol);
            assert_relative(&[alpha], &case, "alpha", 1e-6);
            assert!(steps < 30_000, "{steps} steps at {rtol:e} for {}", case["set"]);
        }
    }
}
