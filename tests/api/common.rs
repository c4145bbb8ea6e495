use itertools::Itertools;
use macrodyn::{
    Point, Problem,
    runtime::{Model, ModelBuilder},
};
use macrodyn_core::{Compiled, Options};

/// Each runnable built-in model, and whether it has momenta.
pub const SYSTEMS: [(&str, bool); 5] =
    [("gd", false), ("ngd", false), ("mm_ngd", true), ("mm_newton", true), ("mm_ngd_single", true)];

#[track_caller]
pub fn compile(text: &str) -> Model {
    ModelBuilder::parse(text).compile().unwrap_or_else(|error| panic!("{error}"))
}

#[track_caller]
pub fn program(text: &str, students: usize, teachers: usize) -> Compiled {
    let model = ModelBuilder::parse(text).set(format!("K={students}")).set(format!("M={teachers}")).checked().unwrap();
    macrodyn_core::compile(&macrodyn_core::lower(&model).unwrap(), &Options::default()).unwrap()
}

/// The right-hand side at the start.
#[track_caller]
pub fn rhs<P: From<Point>>(problem: &Problem<P>) -> Vec<f64> {
    let mut evaluator = problem.evaluator().unwrap();
    let (alpha, state) = (evaluator.start().0, evaluator.start().1.to_vec());
    evaluator.rhs(alpha, &state).unwrap().to_vec()
}

/// The values at the start.
#[track_caller]
pub fn first_point<P: From<Point>>(problem: &Problem<P>) -> P {
    problem.evaluator().unwrap().first_point().unwrap()
}

/// The statements of a built-in model, without its comments.
pub fn statements(model: &str) -> Vec<String> {
    let text = std::fs::read_to_string(format!("{}/equations/{model}.eq", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let text = text.lines().map(|line| line.split("//").next().unwrap()).join(" ");
    text.split_terminator(';').map(|own| own.split_whitespace().join(" ") + ";").filter(|own| own.len() > 1).collect()
}

/// A built-in model with nothing of its equations of motion.
pub fn rule_alone(model: &str) -> String {
    let is_kept =
        |own: &String| !["d ", "claim ", "solve ", "let W", "let U"].iter().any(|start| own.starts_with(start));
    statements(model).into_iter().filter(is_kept).join("\n")
}

/// Each entry within `tolerance` times the largest that is expected.
#[track_caller]
pub fn assert_close(actual: &[f64], expected: &[f64], tolerance: f64, what: &str) {
    assert_eq!(actual.len(), expected.len(), "{what}");
    let scale = expected.iter().fold(0.0, |scale: f64, value| scale.max(value.abs()));
    for (position, (actual, expected)) in actual.iter().zip(expected).enumerate() {
        assert!((actual - expected).abs() <= tolerance * scale, "{what}, entry {position}: {actual} for {expected}");
    }
}
