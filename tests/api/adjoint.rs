//! The transposed routines against the forward ones, and the gradients of whole runs against finite differences.

use itertools::Itertools;
use macrodyn::{
    Problem, SiteMatrix, Start,
    internal::program::Of,
    runtime::{Model, ModelBuilder},
};

use crate::{
    common::{self, assert_close},
    corpus::{self, direction},
    random_models::RandomModel,
    states::Overlaps,
};

fn dot(left: &[f64], right: &[f64]) -> f64 {
    left.iter().zip(right).map(|(left, right)| left * right).sum()
}

/// w·(Jv) = v·(Jᵀw) at the start. Given the full form's text, v also moves the control, by the interpreter.
#[track_caller]
fn assert_transposed(problem: &Problem, full_form: Option<&ModelBuilder>, control: &str, what: &str) {
    let mut evaluator = problem.evaluator().unwrap();
    let state = evaluator.start().1.to_vec();
    let (mut along, weights) = (direction(state.len()), direction(state.len() + 5).split_off(5));
    let mut slopes = vec![0.0; evaluator.inputs().len()];
    evaluator.gradient(Of::Rhs, 0.0, &state, &weights, &mut slopes);
    let forward = evaluator.jacobian_product(0.0, &state, &along).unwrap();
    assert_close(&[dot(&along, &slopes)], &[dot(&weights, forward)], 1e-11, what);

    let Some(model) = full_form else { return };
    let layout = evaluator.layout();
    let slot = layout.parameter_slot(layout.parameters.iter().position(|own| own.name == control).unwrap());
    along = (0..=slot).map(|at| f64::from(at == slot)).collect();
    let forward = corpus::interpreted_along(model, problem, &along).iter().map(|own| own.eps).collect_vec();
    assert_close(&[slopes[slot], 1.0], &[dot(&weights, &forward), 1.0], 1e-11, what);
}

#[test]
fn the_corpus_has_exact_transposes() {
    let kept = corpus::corpus().into_iter().enumerate();
    let kept =
        kept.map(|(seed, (_, sizes, _))| (RandomModel::new(seed as u64, sizes, corpus::EXPRESSIONS, false), false));
    let symmetric = (0..12).map(|seed| (RandomModel::new(seed, [7, 7], 4, true), true));
    for (model, is_symmetric) in kept.chain(symmetric) {
        let builder = ModelBuilder::parse(&model.to_string()).control("a").minimise("s");
        let builder = if is_symmetric { builder.symmetric() } else { builder };
        for builder in [builder.clone(), builder.unroll_limit(0)] {
            let full_form = Some(&builder).filter(|_| !is_symmetric);
            assert_transposed(&builder.compile().unwrap().problem(), full_form, "a", &model.to_string());
        }
    }
}

#[test]
fn the_models_have_exact_transposes() {
    for (name, momenta) in common::SYSTEMS.into_iter().chain([("mm_ngd_limit", false)]) {
        let builder = ModelBuilder::load(name).unwrap().set("sigma2=0.1").control("eta");
        for (students, teachers) in [(1, 2), (3, 2), (5, 9)] {
            let model = builder.clone().start(Overlaps::random(students, teachers).start(momenta));
            assert_transposed(
                &model.compile().unwrap().problem(),
                Some(&model),
                "eta",
                &format!("{name} at {students}, {teachers}"),
            );
        }
        let symmetric = builder.symmetric().set("K=7").compile().unwrap();
        let under_way = symmetric.problem().set("eta", 0.01).run().until(5.0).solve().unwrap().last();
        assert_transposed(&symmetric.problem().start(&under_way), None, "eta", &format!("symmetric {name}"));
    }
}

/// Compares the slope by each number of some schedules with a central difference.
#[track_caller]
fn assert_gradient(model: &Model, until: Option<f64>, times: &[f64], values: &[f64]) {
    let search = || until.into_iter().fold(model.optimise().rtol(1e-11).atol(1e-13), |own, end| own.until(end));
    let at = |values: &[f64]| search().gradient(times, values).unwrap();
    let difference = |number: usize| {
        let step = 1e-4 * values[number];
        let [above, below] = [step, -step].map(|step| {
            let mut moved = values.to_vec();
            moved[number] += step;
            at(&moved).0
        });
        (above - below) / (2.0 * step)
    };
    assert_close(&at(values).1, &(0..values.len()).map(difference).collect_vec(), 1e-5, &model.title());
}

#[test]
fn gradients_of_the_models_agree_with_finite_differences() {
    for (name, _) in common::SYSTEMS {
        let model = ModelBuilder::load(name).unwrap().set("sigma2=0.01").control("eta").compile().unwrap();
        assert_gradient(&model, Some(30.0), &[0.0, 4.0, 11.0, 25.0], &[0.1, 0.2, 0.05, 0.15]);
    }
    let both = ModelBuilder::load("mm_ngd").unwrap().control("eta").control("k").minimise("Q[1,1] - R[1,2]^2");
    assert_gradient(&both.compile().unwrap(), Some(10.0), &[0.0, 6.0], &[0.1, 0.2, 0.5, 2.0]);

    let start = Start::default().with("Q", SiteMatrix { diag: 0.25, off: 0.0 });
    let soonest = ModelBuilder::load("ngd").unwrap().symmetric().set("K=10").start(start).stop("eps_g < 1e-4 * K");
    assert_gradient(&soonest.control("eta").compile().unwrap(), None, &[0.0, 300.0, 1500.0], &[0.02, 0.005, 0.01]);
}

#[test]
fn gradients_follow_a_control_into_starts_jumps_stops_and_stiff_equations() {
    let text = |rest: &str| ModelBuilder::parse(&format!("param p = 1; state x; state y; {rest}")).control("p");
    let (knots, values) = ([0.0, 1.0, 3.0], [0.8, 1.3, 0.6]);
    let at_horizon = [
        "param q = p^2; const c; init c = 2 * p; init x = c + p; init y = 1; d x = -q * c * x; d y = x * y;",
        "init x = 1; init y = 0; d x = if(alpha < 2 * p, -x, 3); d y = x^2;",
        "init x = 1; init y = 0; d x = -1e5 * (x - p * cos(alpha)); d y = x^2;",
        "init x = 0; init y = 0; d x = if(x < 1, p, 3 * p); d y = x + if(x < 2 * p, 3, 0);",
        "init x = 1; init y = 0; d x = if(x > 0, -p, 3); d y = if(x > 0, 1 + y, 0);",
        "init x = 0; init y = 1; d x = p * alpha - sign(x); d y = x * y;",
    ];
    for rest in at_horizon {
        assert_gradient(&text(rest).minimise("y + p * x").compile().unwrap(), Some(2.5), &knots, &values);
    }
    let moving = text("init x = 0; init y = 0; d x = p; d y = x;").stop("x > 50 or y + alpha > 4 * p");
    assert_gradient(&moving.compile().unwrap(), None, &knots, &values);
}

#[test]
fn gradients_pass_through_events() {
    let (knots, values) = ([0.0, 1.0, 3.0], [0.8, 1.3, 0.6]);
    let events = [
        "at alpha > 1.5 { x = p * x^2; }",
        "at alpha > 2 * p { x = alpha * y; y = x; }",
        "at x > 1.4 { x = p + alpha / 4 - 0.5; }",
        "const c; init c = p; at alpha >= 0 { y = c * x; } at x > 1.5 { y = 2 + c; } at y > 2 { x = x * p / 2; }",
    ];
    for event in events {
        let text = format!("param p = 1; state x; state y; init x = 1; d x = p * x / 2; d y = x / 10; {event}");
        let model = ModelBuilder::parse(&text).control("p").minimise("y + p * x");
        assert_gradient(&model.compile().unwrap(), Some(2.5), &knots, &values);
    }
    let shrunk = ModelBuilder::parse("use gd; at eps_g < 0.1 { J[i] = eta * J[i]; }").control("eta");
    assert_gradient(&shrunk.compile().unwrap(), Some(2.5), &knots, &values);
}
