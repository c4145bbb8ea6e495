//! Every way to evaluate a model gives the same numbers.

use std::{
    ops::{Add, Div, Mul, Sub},
    path::Path,
};

use itertools::Itertools;
use macrodyn::{
    Problem,
    internal::{VectorLevel, program::Function},
    nalgebra::DVector,
    runtime::{ModelBuilder, Notation},
};
use num_dual::Dual64;

use crate::{
    common::{self, assert_close},
    random_models::{self, RandomModel},
    states::Overlaps,
};

pub const EXPRESSIONS: usize = 22;

/// The macro can take only files that exist, so these models are kept in `tests/corpus`.
macro_rules! corpus {
    ($($name:ident $file:literal $students:literal $teachers:literal)*) => {
        $(macrodyn::model! { struct $name; use $file; })*

        pub fn corpus() -> Vec<(&'static str, [usize; 2], Problem)> {
            vec![$(($file, [$students, $teachers], $name::default().problem().untyped())),*]
        }
    };
}

corpus! {
    Random0 "../corpus/0.eq" 1 1
    Random1 "../corpus/1.eq" 1 3
    Random2 "../corpus/2.eq" 2 1
    Random3 "../corpus/3.eq" 2 2
    Random4 "../corpus/4.eq" 2 3
    Random5 "../corpus/5.eq" 3 2
    Random6 "../corpus/6.eq" 3 3
    Random7 "../corpus/7.eq" 5 3
    Random8 "../corpus/8.eq" 4 9
    Random9 "../corpus/9.eq" 11 7
}

/// A dual number for the compiler's interpreter.
#[derive(Clone, Copy)]
struct Dual(Dual64);

macro_rules! arithmetic {
    ($($name:ident $method:ident)*) => {$(
        impl $name for Dual {
            type Output = Self;
            fn $method(self, other: Self) -> Self {
                Self(self.0.$method(other.0))
            }
        }
    )*};
}

arithmetic!(Add add Sub sub Mul mul Div div);

impl From<f64> for Dual {
    fn from(value: f64) -> Self {
        Self(value.into())
    }
}

impl macrodyn_core::Number for Dual {
    fn value(self) -> f64 {
        self.0.re
    }

    fn apply(function: Function, arguments: &[Self]) -> Self {
        Self(random_models::apply(function, &arguments.iter().map(|argument| argument.0).collect_vec()))
    }
}

pub fn direction(len: usize) -> Vec<f64> {
    (0..len).map(|component| (1.7 * component as f64 + 0.3).sin()).collect()
}

/// A problem's right-hand side at its start, with J·v as the dual part.
fn compiled(problem: &Problem) -> Vec<Dual64> {
    let (values, mut evaluator) = (common::rhs(problem), problem.evaluator().unwrap());
    let state = evaluator.start().1.to_vec();
    let slopes = evaluator.jacobian_product(0.0, &state, &direction(state.len())).unwrap();
    values.iter().zip(slopes).map(|(&value, &slope)| Dual64::new(value, slope)).collect()
}

/// The inputs at a problem's start, with a direction as the dual part of the state.
fn dual_inputs(problem: &Problem, direction: &[f64]) -> Vec<Dual64> {
    let slopes = direction.iter().copied().chain(std::iter::repeat(0.0));
    problem.evaluator().unwrap().inputs().iter().zip(slopes).map(|(&value, slope)| Dual64::new(value, slope)).collect()
}

/// The right-hand side and its slope along a direction, by the interpreter on dual numbers.
pub fn interpreted_along(model: &ModelBuilder, problem: &Problem, direction: &[f64]) -> Vec<Dual64> {
    let (model, inputs) =
        (model.checked().unwrap(), dual_inputs(problem, direction).into_iter().map(Dual).collect_vec());
    let (rhs, _) = macrodyn_core::interpret(
        &macrodyn_core::lower(&model).unwrap(),
        problem.evaluator().unwrap().layout(),
        &inputs,
    );
    rhs.into_iter().map(|value| value.0).collect()
}

/// What [`compiled`] should give.
pub fn interpreted(model: &ModelBuilder, problem: &Problem) -> Vec<Dual64> {
    interpreted_along(model, problem, &direction(common::rhs(problem).len()))
}

/// Values agree to 1e-12 and derivatives to 1e-11, of the largest in their tensor or of 1.
#[track_caller]
fn assert_agree(problem: &Problem, actual: &[Dual64], expected: &[Dual64], what: &str) {
    for tensor in &problem.evaluator().unwrap().layout().states {
        let part = |values: &[Dual64], part: fn(&Dual64) -> f64| {
            values[tensor.slots()].iter().map(part).chain([1.0]).collect_vec()
        };
        let what = format!("{what}, {}", tensor.name);
        assert_close(&part(actual, |value| value.re), &part(expected, |value| value.re), 1e-12, &what);
        assert_close(
            &part(actual, |value| value.eps),
            &part(expected, |value| value.eps),
            1e-11,
            &format!("J·v of {what}"),
        );
    }
}

/// The JIT, unrolled and all in nests, at every vector level.
#[track_caller]
pub fn assert_machine_code_agrees(model: &ModelBuilder, expected: &[Dual64], what: &str) {
    for limit in [30_000, 0] {
        let problem =
            model.clone().unroll_limit(limit).compile().unwrap_or_else(|error| panic!("{what}: {error}")).problem();
        for level in VectorLevel::available() {
            let problem = problem.clone().vector_level(level);
            assert_agree(&problem, &compiled(&problem), expected, &format!("{what}, unrolled up to {limit}, {level}"));
        }
    }
}

/// The machine code, of the model and of its printed form.
#[track_caller]
fn assert_back_ends_agree(model: &ModelBuilder, expected: &[Dual64], what: &str) {
    assert_machine_code_agrees(model, expected, what);
    let printed = model.expand(Notation::Eq).unwrap();
    let start = common::first_point(&model.compile().unwrap().problem());
    let problem = common::compile(&printed).problem().start(&start);
    assert_agree(&problem, &compiled(&problem), expected, &format!("{what}, printed and parsed"));
}

/// Checks the interpreter and the back ends against direct evaluation, which it returns.
fn check_random(model: &RandomModel, what: &str) -> Vec<Dual64> {
    let text = model.to_string();
    let problem = common::compile(&text).problem();
    let (layout, inputs) =
        (problem.evaluator().unwrap().layout().clone(), dual_inputs(&problem, &direction(common::rhs(&problem).len())));
    let input = |name: &str, at: &[usize]| {
        let tensor = layout.tensors().find(|tensor| tensor.name == name).unwrap();
        inputs[tensor.offset + tensor.position(at)]
    };
    let mut expected = vec![Dual64::from(0.0); layout.states.iter().find(|state| state.name == "X0").unwrap().offset];
    expected.extend(model.derivatives.iter().flat_map(|line| model.evaluate(line, &input)));
    assert_agree(
        &problem,
        &interpreted(&ModelBuilder::parse(&text), &problem),
        &expected,
        &format!("{what}, interpreted"),
    );
    assert_back_ends_agree(&ModelBuilder::parse(&text), &expected, what);
    expected
}

#[test]
fn generated_rust_agrees_with_all_others() {
    let mut stale = Vec::new();
    for (seed, (file, sizes, problem)) in corpus().into_iter().enumerate() {
        let model = RandomModel::new(seed as u64, sizes, EXPRESSIONS, false);
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/api").join(file);
        if std::fs::read_to_string(&path).unwrap().replace('\r', "") != model.to_string() {
            std::fs::write(&path, model.to_string()).unwrap();
            stale.push(file);
            continue;
        }
        let expected = check_random(&model, file);
        for level in VectorLevel::available() {
            assert_agree(
                &problem,
                &compiled(&problem.clone().vector_level(level)),
                &expected,
                &format!("{file}, by macro, {level}"),
            );
        }
    }
    assert!(stale.is_empty(), "{stale:?} were not what their seeds give, and have been written again");
}

/// `MACRODYN_SEEDS=2000` makes this a longer search.
#[test]
fn more_random_models_agree_without_the_macro() {
    let seeds = std::env::var("MACRODYN_SEEDS").map_or(60, |seeds| seeds.parse().unwrap());
    for seed in 100..100 + seeds {
        let sizes = [[1, 2], [2, 2], [3, 4], [4, 1], [8, 3], [3, 17]][seed % 6];
        let model = RandomModel::new(seed as u64, sizes, 4, false);
        check_random(&model, &format!("seed {seed}:\n{model}"));
    }
}

#[test]
fn models_agree_with_the_interpreter() {
    for ((name, momenta), (students, teachers)) in
        common::SYSTEMS.into_iter().cartesian_product([(1, 2), (3, 2), (5, 9)])
    {
        let model = ModelBuilder::load(name)
            .unwrap()
            .set("sigma2=0.1")
            .start(Overlaps::random(students, teachers).start(momenta));
        let problem = model.compile().unwrap().problem();
        let expected = interpreted(&model, &problem);
        assert_back_ends_agree(&model, &expected, &format!("{name} at {students}, {teachers}"));

        let mut evaluator = problem.evaluator().unwrap();
        let state = evaluator.start().1.to_vec();
        let slopes = evaluator.jacobian(0.0, &state).unwrap() * DVector::from(direction(state.len()));
        assert_close(slopes.as_slice(), &expected.iter().map(|value| value.eps).collect_vec(), 1e-11, name);
    }
}
