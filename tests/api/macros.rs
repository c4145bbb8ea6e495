//! What `model!` expands to, as a user meets it.

use macrodyn::{
    Schedule,
    diffsol::{NalgebraLU, NalgebraMat, OdeBuilder, OdeSolverMethod},
    runtime::ModelBuilder,
};

use crate::common::{self, assert_close};

macrodyn::model! { struct MmNgd(K = 2); use mm_ngd; }

macrodyn::model! {
    /// Names and numbers that Rust would read otherwise.
    pub(crate) struct Awkward(K = 3);

    size K = 1; index i: K;
    /// A doc comment is a comment.
    param type = .5 in 0..1;
    param self = 1.e-3;
    param follows = 2 * type;
    activation g = erf;
    state w[i]; state None;
    let fn = w[1] ** 2 + None;
    let Function[i] = fn * w[i] + dg(0);
    init w[i] = pos(i);
    d w[i] = Function[i] + Function[1] + self;
    d None = follows;
    output match = fn;
}

#[test]
fn the_macro_and_the_jit_give_the_same_numbers() {
    let by_macro = MmNgd { eta: 0.15, k: 10.0, ..Default::default() }.run().until(100.0).solve().unwrap();
    let model = ModelBuilder::load("mm_ngd").unwrap().set("eta=0.15").set("k=10").compile().unwrap();
    assert_eq!(by_macro.rows(), model.run().until(100.0).solve().unwrap().rows());
    let errors: Vec<_> = by_macro.points().map(|point| point.eps_g()).collect();
    assert!((errors[80] - 0.013_534_7).abs() < 5e-4 && errors[200] < 1e-5, "a plateau and then an escape");
    assert_eq!(by_macro.last().Q(), by_macro.last().Q().transpose());
}

#[test]
fn any_name_of_the_language_works() {
    let model = Awkward::default();
    assert_eq!((model.r#type, model.self_, model.follows), (0.5, 1e-3, None));
    let shift = 2.0 * std::f64::consts::FRAC_2_PI.sqrt() + 1e-3;
    assert_close(&common::rhs(&model.problem()), &[2.0 + shift, 3.0 + shift, 4.0 + shift, 1.0], 1e-15, "rhs");
    let point = common::first_point(&model.problem());
    assert_eq!((point.w().as_slice(), point.None(), point.r#match()), (&[1.0, 2.0, 3.0][..], 0.0, 1.0));
}

#[test]
fn a_parameter_follows_its_expression_unless_it_is_set() {
    assert_eq!(common::rhs(&Awkward { r#type: 4.0, ..Default::default() }.problem())[3], 8.0);
    assert_eq!(common::rhs(&Awkward { follows: Some(3.0), ..Default::default() }.problem())[3], 3.0);
    let scheduled = Awkward::default().problem().schedule("type", Schedule::table([(0.0, 6.0)]).unwrap());
    assert_eq!(common::rhs(&scheduled)[3], 12.0);
}

#[test]
fn a_model_can_be_handed_to_diffsol() {
    let model = MmNgd::default();
    let builder = OdeBuilder::<NalgebraMat<f64>>::new().rtol(1e-9).atol([1e-11]);
    let problem = builder.build_from_eqn(model.problem().ode().unwrap()).unwrap();
    let mut solver = problem.bdf::<NalgebraLU<f64>>().unwrap();
    while solver.state().t < 10.0 {
        solver.step().unwrap();
    }
    let ours = model.run().until(10.0).solve().unwrap().last();
    assert_close(solver.interpolate(10.0).unwrap().batch_as_slice(0), ours.as_ref().state(), 1e-6, "the state");
}

macrodyn::model! {
    struct Short(K = 2);

    size K = 1; index i: K;
    param rate[i] = 0.5;
    param beta = 0.5;
    vector J[i]; vector Omega[i]; vector B;
    update Omega[i] += (beta - 1) * Omega[i] + rate[i] / N * B;
    update J[i] += Omega[i];
    at J_B[i] >= 1 { J[i] = 0; }
    d J_B[i] += 1;
}

#[test]
fn the_short_forms_work_in_the_macro() {
    let curve = Short { rate_2: Some(1.0), ..Default::default() }.run().until(0.9).solve().unwrap();
    assert_close(curve.last().J_B().as_slice(), &[0.8, 0.7], 1e-10, "sawteeth with the slopes 2 and 3");
    assert_eq!(curve.events().len(), 3);
}
