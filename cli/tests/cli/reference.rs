//! The independently computed values in `tests/data`, through the command line at default settings.

#[path = "../../../tests/data/cases.rs"]
mod cases;

use cases::{CURVES, ESCAPES, assert_relative, numbers};
use serde_json::Value;

use crate::{Folder, column};

fn run(command: &str, case: &Value, options: &str) -> String {
    run_in(&Folder::with(&[]), command, case, options)
}

fn run_in(folder: &Folder, command: &str, case: &Value, options: &str) -> String {
    let settings =
        case["set"].as_object().unwrap().iter().map(|(name, value)| format!("{name}={value} ").replace('"', ""));
    let (model, form) = (case["model"].as_str().unwrap(), if case["symmetric"] == true { "--symmetric" } else { "" });
    let line = format!("{command} {model} {} {form} --init state.json {options}", settings.collect::<String>());
    folder.write("state.json", case["state"].to_string());
    folder.succeed(&line)
}

fn stop(case: &Value) -> String {
    format!("--stop {}", case["stop"].as_str().unwrap().replace(' ', ""))
}

fn scale(value: &mut Value, factor: f64) {
    *value = (value.as_f64().unwrap() * factor).into();
}

#[test]
fn right_hand_sides() {
    for case in [cases::right_hand_sides(), cases::relu_right_hand_sides()].concat() {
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
        let csv = run("run", &case, &stop(&case));
        assert_relative(&[*column(&csv, "alpha").last().unwrap()], &case, "alpha", 1e-4);
    }
}

#[test]
fn plateaus() {
    for mut case in cases::read(include_str!("../../../tests/data/plateaus.jsonl"), 14) {
        scale(&mut case["state"]["Q"]["diag"], 1.02);
        let found: Value = serde_json::from_str(&run("fixed-point", &case, "")).unwrap();
        assert_relative(&numbers(&found["outputs"]["eps_g"]), &case, "eps_g", 1e-6);
        assert_relative(&numbers(&found["escape_rate"]), &case, "escape_rate", 1e-3);

        let settings = case["set"].clone();
        scale(&mut case["set"]["eta"], 0.7);
        let fastest: Value = serde_json::from_str(&run("fixed-point", &case, "--maximise-escape eta")).unwrap();
        assert_relative(&numbers(&fastest["params"]["eta"]), &settings, "eta", 0.01);
    }
}

#[test]
fn schedules() {
    for case in cases::read(include_str!("../../../tests/data/schedules.jsonl"), 6) {
        let folder = Folder::with(&[]);
        let report = run_in(&folder, "optimise", &case, &format!("{} -o best.csv", stop(&case)));
        let replayed = run_in(&folder, "run", &case, &format!("eta=@best.csv {}", stop(&case)));
        let time = *column(&replayed, "alpha").last().unwrap();
        assert!(time <= 1.01 * case["alpha"].as_f64().unwrap(), "{case}: {time}");
        assert_relative(&[time], &serde_json::from_str(&report).unwrap(), "alpha", 1e-6);
    }
}
