//! The reference values, one JSON case a line, and their tolerances.
//!
//! The right-hand sides were computed apart from this project, in two ways that agree to 1e-13:
//! from explicit weight vectors, and by index sums at 60 digits.

use serde_json::Value;

pub const CURVES: &str = include_str!("curves.jsonl");
pub const ESCAPES: &str = include_str!("escapes.jsonl");

pub fn read(lines: &str, count: usize) -> Vec<Value> {
    let cases: Vec<_> = lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(cases.len(), count);
    cases
}

pub fn right_hand_sides() -> Vec<Value> {
    [read(include_str!("rhs.jsonl"), 25), read(include_str!("rhs_symmetric.jsonl"), 25)].concat()
}

pub fn relu_right_hand_sides() -> Vec<Value> {
    read(include_str!("rhs_relu.jsonl"), 3)
}

pub fn numbers(value: &Value) -> Vec<f64> {
    match value {
        Value::Array(items) => items.iter().flat_map(numbers).collect(),
        Value::Object(_) => [&value["diag"], &value["off"]].into_iter().flat_map(numbers).collect(),
        _ => vec![value.as_f64().unwrap()],
    }
}

/// Compares what `eval` prints, relative to the largest entry of each tensor.
#[track_caller]
pub fn assert_evaluation(case: &Value, report: &Value) {
    let tolerance = case["tolerance"].as_f64().unwrap_or_else(|| match case["set"]["K"].as_u64().unwrap() {
        ..=10 => 1e-10,
        11..=1000 => 1e-7,
        _ => 1e-4,
    });
    let tensors = case["rhs"].as_object().unwrap().iter().map(|(name, expected)| (&report["rhs"][name], expected));
    for (actual, expected) in tensors.chain([(&report["outputs"]["eps_g"], &case["eps_g"])]) {
        let (actual, expected) = (numbers(actual), numbers(expected));
        let scale = expected.iter().fold(0.0, |scale: f64, value| scale.max(value.abs()));
        let agrees =
            actual.iter().zip(&expected).all(|(actual, expected)| (actual - expected).abs() <= tolerance * scale);
        assert!(
            agrees && actual.len() == expected.len(),
            "{} {}: {actual:?} for {expected:?}",
            case["model"],
            case["set"]
        );
    }
}

#[track_caller]
pub fn assert_relative(actual: &[f64], case: &Value, field: &str, tolerance: f64) {
    let expected = numbers(&case[field]);
    let agrees = actual.iter().zip(&expected).all(|(actual, expected)| (actual / expected - 1.0).abs() <= tolerance);
    assert!(agrees && actual.len() == expected.len(), "{} {}: {actual:?} for {expected:?}", case["model"], case["set"]);
}
