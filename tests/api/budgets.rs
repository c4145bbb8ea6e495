//! Running costs and constraints, against optima in closed form and models that spell their integrals out.

use itertools::Itertools;
use macrodyn::{Error, Optimum, Start, runtime::ModelBuilder};

use crate::common::assert_close;

const DRIFT: &str = "param u = 1; param B = 1; state x; d x = u;";

fn builder(text: &str, objective: &str, constraints: &[&str]) -> ModelBuilder {
    let builder = constraints.iter().copied().fold(ModelBuilder::parse(text).control("u"), ModelBuilder::subject_to);
    if objective.is_empty() { builder } else { builder.minimise(objective) }
}

#[track_caller]
fn best(text: &str, objective: &str, constraints: &[&str], horizon: f64) -> Optimum {
    builder(text, objective, constraints).compile().unwrap().optimise().until(horizon).solve().unwrap()
}

#[track_caller]
fn assert_schedule(best: &Optimum, exact: impl Fn(f64) -> f64, tolerance: f64) {
    let times = [0.1, 0.3, 0.5, 0.7, 0.9].map(|part| part * best.curve.last().alpha());
    assert_close(&times.map(|alpha| best.schedule("u").unwrap().at(alpha)), &times.map(exact), tolerance, "u");
}

fn multipliers(best: &Optimum) -> Vec<f64> {
    best.constraints.iter().map(|own| own.multiplier.unwrap()).collect()
}

#[test]
fn a_budget_is_spent_where_it_is_cheapest() {
    let total = 11_f64.ln();
    for constraint in ["integral(u) == 1", "integral(u) >= 1", "x >= B", "integral(u - 0.1) == 0"] {
        let best = best(DRIFT, "integral((1 + alpha) * u^2)", &[constraint], 10.0);
        assert_close(&[best.objective], &[1.0 / total], 2e-5, constraint);
        assert_close(&multipliers(&best), &[2.0 / total], 1e-3, constraint);
        assert_close(best.curve.last().state(), &[1.0], 1e-6, constraint);
        assert_schedule(&best, |alpha| 1.0 / (total * (1.0 + alpha)), 5e-3);
        assert_eq!((best.curve.columns(), best.warnings), (vec!["alpha".to_owned(), "x".to_owned()], vec![]));
    }
}

#[test]
fn an_inequality_binds_only_if_it_must() {
    let cost = "integral((u - 1 - alpha)^2) + 1";
    let free = best(DRIFT, cost, &["x <= 5"], 2.0);
    assert_close(&[free.objective, free.constraints[0].value], &[1.0, 4.0], 1e-3, "with room to spare");
    assert_eq!(multipliers(&free), [0.0]);

    let tight = best(DRIFT, cost, &["x <= 5", "3 >= integral(u)", "x > 1"], 2.0);
    assert_schedule(&tight, |alpha| 0.5 + alpha, 5e-3);
    assert_close(&[tight.objective], &[1.5], 2e-5, "the least");
    assert_close(&multipliers(&tight), &[0.0, 1.0, 0.0], 1e-3, "the multipliers");
    assert!(tight.constraints[1].bound <= 3.0);
}

#[test]
fn a_schedule_meets_what_no_constant_can() {
    let model = builder(DRIFT, "integral(u^2)", &["integral(u) == 1", "integral(alpha * u) == 0.6"]).compile().unwrap();
    let best = model.optimise().until(1.0).solve().unwrap();
    assert_schedule(&best, |alpha| 0.4 + 1.2 * alpha, 5e-3);
    assert_close(&multipliers(&best), &[0.8, 2.4], 5e-3, "2u = λ + μα");
    let constant = model.optimise().until(1.0).constant().solve();
    assert!(matches!(&constant, Err(Error::NotFound(why)) if why.contains("no constants")), "{constant:?}");
}

#[test]
fn constants_meet_their_constraints_with_either_sign() {
    let text = "param u = 1; param v = 1; state x; d x = u + 2 * v;";
    let model = builder(text, "integral(u^2 + v^2)", &["x == 10"]).control("v").compile().unwrap();
    let best = model.optimise().until(1.0).constant().solve().unwrap();
    assert_close(
        &[best.params()[0].1, best.params()[1].1, multipliers(&best)[0]],
        &[2.0, 4.0, 4.0],
        1e-5,
        "the nearest",
    );

    let model = builder(DRIFT, "integral(u^2)", &["x == -6"]).compile().unwrap();
    assert_close(&[model.optimise().until(2.0).constant().solve().unwrap().params()[0].1], &[-3.0], 1e-8, "u");
}

#[test]
fn a_bounded_control_spends_its_budget_at_the_end() {
    let model = builder(DRIFT, "-integral(alpha * u)", &["integral(u) <= 0.5"]).compile().unwrap();
    let best = model.optimise().until(1.0).within("u", 0.0..1.0).solve().unwrap();
    assert_close(&[best.objective], &[-0.375], 1e-3, "all or nothing");
}

#[test]
fn the_end_may_be_a_stop() {
    let solve = |objective, constraints| {
        builder(DRIFT, objective, constraints).stop("x > 3").compile().unwrap().optimise().solve().unwrap()
    };
    // In x, the time is ∫ dx / u and the cost ∫ (1 + x) u dx. So u ∝ 1 / √(1 + x), and their product is (14/3)².
    let product = (14.0_f64 / 3.0).powi(2);
    let fastest = solve("", &["integral((1 + x) * u^2) <= 2"]);
    assert_close(&[fastest.objective, fastest.curve.last().alpha()], &[product / 2.0; 2], 2e-5, "the least time");
    assert_close(&multipliers(&fastest), &[-product / 4.0], 1e-3, "its derivative");
    let cheapest = solve("integral((1 + x) * u^2)", &["alpha <= 4"]);
    assert_close(&[cheapest.objective], &[product / 4.0], 2e-5, "the least cost");
    let mixed = solve("alpha + 4 * integral((1 + x) * u^2)", &[]);
    assert_close(&[mixed.objective], &[4.0 * product.sqrt()], 2e-5, "their sum");
}

#[test]
fn a_running_cost_is_a_state_that_nothing_shows() {
    let settings = |builder: ModelBuilder| builder.symmetric().set("sigma2=0.01").control("eta");
    let model =
        settings(ModelBuilder::parse("use gd;")).minimise("eps_g + 1e-4 * integral(eta^2 * Q_diag)").compile().unwrap();
    let longer = ModelBuilder::parse("use gd; state cost; d cost = eta^2 * sum(i, Q[i,i]) / K;");
    let longer = settings(longer).minimise("eps_g + 1e-4 * cost").compile().unwrap();
    let [short, long] = [&model, &longer].map(|own| own.optimise().until(20.0).solve().unwrap());
    assert_close(&[short.objective], &[long.objective], 1e-9, "both spellings");

    let plain = ModelBuilder::load("gd").unwrap().symmetric().compile().unwrap().run().until(1.0).solve().unwrap();
    assert_eq!(
        [short.curve.columns(), model.run().until(1.0).solve().unwrap().columns()],
        [plain.columns(), plain.columns()]
    );
    model.problem().start(&short.curve.last()).optimise().until(21.0).constant().solve().unwrap();
}

#[test]
fn the_cheapest_way_to_an_error_is_the_best_use_of_that_cost() {
    let gd = || ModelBuilder::load("gd").unwrap().set("K=1").set("sigma2=0.01").control("eta");
    let solve = |builder: ModelBuilder| builder.compile().unwrap().optimise().until(30.0).solve().unwrap();
    let cheapest = solve(gd().minimise("integral(eta^2)").subject_to("eps_g <= 0.002"));
    assert!((0.001999..=0.002).contains(&cheapest.curve.last().scalar("eps_g").unwrap()));
    let dual = solve(gd().subject_to(format!("integral(eta^2) <= {}", cheapest.objective)));
    assert_close(&[dual.objective], &[0.002], 1e-4, "the error");
    assert_close(&[multipliers(&dual)[0] * multipliers(&cheapest)[0]], &[1.0], 1e-2, "the slopes of one curve");
}

#[test]
fn integrals_nest_take_indices_and_stand_beside_those_over_a_spectrum() {
    let value = |text: &str, objective: &str| {
        let model = builder(text, objective, &["u == 2"]).compile().unwrap();
        model.optimise().until(3.0).constant().solve().unwrap().objective
    };
    let sites = "size K = 2; index i: K; param u = 1; state x[i]; d x[i] = u * pos(i);";
    let levels = "spectrum S(s) = s^2; param u = 1; state x; d x = u;";
    let found = [
        value(DRIFT, "integral(integral(u))"),
        value(DRIFT, "integral(if(x < 1, 1, 0))"),
        value(sites, "sum(i, integral(x[i])^2) + integral(x_2)"),
        value(levels, "integral(x * integral(s, S(s))) + integral(s, s * x)"),
    ];
    assert_close(&found, &[9.0, 0.5, 81.0 + 324.0 + 18.0, 3.0 + 3.0], 1e-9, "the integrals");

    let perturbed = builder(sites, "sum(i, integral(u * pos(i)))", &["u == 2"]).start(Start::default().perturb(0.1));
    let best = perturbed.compile().unwrap().optimise().until(3.0).constant().solve().unwrap();
    assert_close(&[best.objective], &[18.0], 1e-9, "they start at 0 all the same");
}

#[test]
fn a_sweep_of_the_budget_traces_the_least_cost() {
    let sweep = builder(DRIFT, "integral(u^2)", &["integral(u) == B"]).set("B=1,3").sweep();
    let table = sweep.constant().until(2.0).last().solve().unwrap();
    assert_eq!(table.columns(), ["B", "alpha", "objective", "constraint_1", "u", "x", "failure"]);
    let cells =
        ["objective", "constraint_1"].iter().flat_map(|name| table.column(name).unwrap()).flatten().collect_vec();
    assert_close(&cells, &[0.5, 4.5, 1.0, 3.0], 1e-8, "B² / 2, and B");
}

#[test]
fn what_cannot_be_met_is_told() {
    let cases: [(&[&str], &str); 3] = [
        (&["x >= 2", "integral(u) <= 1"], "no schedules were found"),
        (&["integral(sin(u)) >= 2"], "`integral(sin(u)) >= 2` has 1 against 2"),
        (&["alpha <= 0.5"], "has 1 against 0.5"),
    ];
    for (constraints, message) in cases {
        let outcome = builder(DRIFT, "integral(u^2)", constraints).compile().unwrap().optimise().until(1.0).solve();
        assert!(matches!(&outcome, Err(Error::NotFound(why)) if why.contains(message)), "{outcome:?}");
    }
}

#[test]
fn a_wrong_goal_is_refused() {
    let cases = [
        (builder(DRIFT, "x", &["integral(u) = 1"]), "expected `==`, `<=` or `>=`"),
        (builder(DRIFT, "x", &["x > 0 and x < 1"]), "one comparison"),
        (builder(DRIFT, "x", &["x == 1 == 2"]), "nothing more"),
        (builder(DRIFT, "x", &["integral(y) <= 1"]), "`y`"),
        (builder(DRIFT, "x", &["x <= 1"; 101]), "at most 100"),
        (builder(DRIFT, "integral(u < 1)", &[]), "a running cost"),
        (builder(DRIFT, "x", &[]).stop("integral(u) > 1"), "only in what is minimised"),
        (ModelBuilder::load("gd").unwrap().control("eta").minimise("integral(x[1])"), "must be fixed"),
    ];
    for (builder, message) in cases {
        let text = builder.compile().unwrap_err().to_string();
        assert!(text.contains(message), "{text}");
    }
}

#[test]
fn two_controls_share_a_budget_that_one_meets_alone() {
    let text = "param u = 1; param v = 1; state x; d x = u + v;";
    for constraint in ["x == 1", "x >= 1"] {
        let problem = builder(text, "integral(u^2 + 2 * v^2)", &[constraint]).control("v").compile().unwrap();
        let best = problem.optimise().until(1.0).solve().unwrap();
        assert_close(&[best.objective, multipliers(&best)[0]], &[2.0 / 3.0, 4.0 / 3.0], 1e-3, constraint);
    }
}
