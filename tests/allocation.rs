//! A call allocates nothing. The counting allocator makes this a program of its own.

use macrodyn::{Problem, Schedule, runtime::ModelBuilder};

macrodyn::model! { struct Small(K = 2); use mm_ngd; }
macrodyn::model! { struct Large(K = 12, M = 5); use gd; }

#[track_caller]
fn check(problem: &Problem) {
    let mut evaluator = problem.evaluator().unwrap();
    let state = evaluator.start().1.to_vec();
    let mut calls = || {
        evaluator.rhs(1.0, &state).unwrap();
        evaluator.outputs(1.0, &state).unwrap();
        evaluator.jacobian_product(1.0, &state, &state).unwrap();
    };
    calls();
    assert_eq!(allocation_counter::measure(calls).count_total, 0);
}

#[test]
fn after_the_first_call_nothing_is_allocated() {
    assert_eq!(allocation_counter::measure(|| drop(std::hint::black_box(vec![1]))).count_total, 1);
    check(&Small::default().problem().untyped().schedule("eta", Schedule::table([(0.0, 0.1), (2.0, 0.2)]).unwrap()));
    check(&Large::default().problem().untyped());
    check(&ModelBuilder::load("gd").unwrap().set("K=16").compile().unwrap().problem().threads(2));
    for (model, size) in [("mm_ngd", "K=2"), ("mm_ngd", "K=16"), ("ngd", "K=3"), ("ngd", "K=16")] {
        check(&ModelBuilder::load(model).unwrap().set(size).compile().unwrap().problem());
    }
}
