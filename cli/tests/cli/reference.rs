//! The independently computed values in `tests/data`, through the command line at default settings.

#[path = "../../../tests/data/cases.rs"]
mod cases;

use cases::{CURVES, ESCAPES, assert_relative, numbers};
use serde_json::Value;

use crate::{Folder, column};

fn run(command: &str, case: &Value, options: &str) -> String {
    let settings = case["set"].as_object().unwrap().iter().map(|(name, value)| format!("{name}={value} "));
    let (model, form) = (case["model"].as_str().unwrap(), if case["symmetric"] == true { "--symmetric" } else { "" });
    let line = format!("{command} {model} {} {form} --init state.json {options}", settings.collect::<String>());
    Folder::with(&[("state.json", &case["state"].to_string())]).succeed(&line)
}

#[test]
fn right_hand_sides() {
    for case in cases::right_hand_sides() {
        cases::assert_evaluation(&case, &serde_json::from_str(&run("eval", &case, "")).unwrap());
    }
}

#[test]
fn curves() {
    for case in cases::read(CURVES, 5) {
        let times: Vec<_> = numbers(&case["alpha"]).iter().map(f64::to_string).collect();
        let csv = run("run", &case, &format!("--at {}", times.join(",")));
        assert_eq!(column(&csv, "alpha"), numbers(&case["alpha"]));
        assert_relative(&column(&csv, "eps_g"), &case, "eps_g", 1e-5);
    }
}

#[test]
fn escapes() {
    for case in cases::read(ESCAPES, 6) {
        let csv = run("run", &case, &format!("--stop {}", case["stop"].as_str().unwrap().replace(' ', "")));
        assert_relative(&[*column(&csv, "alpha").last().unwrap()], &case, "alpha", 1e-4);
    }
}
