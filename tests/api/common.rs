use macrodyn::{
    Point, Problem,
    runtime::{Model, ModelBuilder},
};
use macrodyn_core::{Compiled, Options, Settings, Source};

#[track_caller]
pub fn compile(text: &str) -> Model {
    ModelBuilder::parse(text).compile().unwrap_or_else(|error| panic!("{error}"))
}

#[track_caller]
pub fn check(text: &str, assignments: &[String]) -> macrodyn_core::Model {
    let settings = Settings { assignments: assignments.to_vec(), stop: None };
    macrodyn_core::check(Source::new("test", text), &settings).unwrap_or_else(|error| panic!("{error}"))
}

#[track_caller]
pub fn program(text: &str, students: usize, teachers: usize) -> Compiled {
    let model = check(text, &[format!("K={students}"), format!("M={teachers}")]);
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
    let mut evaluator = problem.evaluator().unwrap();
    let (alpha, state) = (evaluator.start().0, evaluator.start().1.to_vec());
    evaluator.point(alpha, &state).unwrap()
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
