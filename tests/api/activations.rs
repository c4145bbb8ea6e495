//! Units other than erf: polynomials, ReLU, and several kinds in one model.

use std::f64::consts::TAU;

use itertools::Itertools;
use macrodyn::{
    SiteMatrix, Start,
    internal::program::Of,
    nalgebra::DMatrix,
    runtime::{ModelBuilder, Notation},
};
use macrodyn_runtime::{io::state_file, report};

use crate::{
    cases::{self, numbers},
    common::{assert_close, compile, first_point, rhs, statements},
    corpus::direction,
    simulation::assert_drift,
    states::Overlaps,
};

macrodyn::model! { struct Relu11(K = 1, M = 1); use gd; activation g = relu; }
macrodyn::model! { struct Relu22(K = 2, M = 2); use gd; activation g = relu; }
macrodyn::model! { struct Relu32(K = 3, M = 2); use gd; activation g = relu; }

/// The student's units, and the teacher's.
const PAIRS: [(&str, &str); 8] = [
    (" = linear", " = linear"),
    (" = square", " = square"),
    (" = relu", " = relu"),
    ("(u) = (15 * u - u^3) / 30", "(u) = 1 + eta * u - u^2 / 2"),
    (" = erf", " = square"),
    (" = square", " = relu"),
    (" = relu", " = erf"),
    (" = erf", " = relu"),
];

fn mismatched((student, teacher): (&str, &str)) -> String {
    format!(
        "use gd; activation g{student}; activation h{teacher};
         override let error = sum(n, h(y[n])) - sum(j, g(x[j]));"
    )
}

fn relu() -> ModelBuilder {
    ModelBuilder::load("gd").unwrap().set("g=relu").set("eta=0.5")
}

#[test]
fn the_macro_matches_the_references() {
    let problems = [
        Relu11::default().problem().untyped(),
        Relu22::default().problem().untyped(),
        Relu32::default().problem().untyped(),
    ];
    for (problem, case) in problems.into_iter().zip_eq(cases::relu_right_hand_sides()) {
        let set = |problem: macrodyn::Problem, name: &str| problem.set(name, case["set"][name].as_f64().unwrap());
        let start = state_file::parse(&case["state"].to_string()).unwrap();
        let problem = ["eta", "sigma2"].into_iter().fold(problem, set).start(start);
        cases::assert_evaluation(&case, &report::evaluate(&problem, report::Extras::default()).unwrap());
    }
}

/// The students are 0.1 to 1e-6 from their teachers, and the references are index sums at 45 digits.
#[test]
fn relu_loses_no_digit_near_the_teacher() {
    let model = relu().compile().unwrap();
    for case in cases::read(include_str!("../data/rhs_relu_late.jsonl"), 6) {
        let problem = model.problem().start(state_file::parse(&case["state"].to_string()).unwrap());
        let found = report::evaluate(&problem, report::Extras::default()).unwrap();
        let actual = [&found["rhs"]["Q"], &found["rhs"]["R"], &found["outputs"]["eps_g"]].map(numbers).concat();
        let expected = [&case["rhs"]["Q"], &case["rhs"]["R"], &case["eps_g"]].map(numbers).concat();
        assert_close(&[actual, vec![1.0]].concat(), &[expected, vec![1.0]].concat(), 1e-15, &case.to_string());
    }
}

#[test]
fn relu_has_values_where_fields_are_equal_opposite_or_zero() {
    // J = c B: only where y > 0 is there an error, (1 − c) y, and a student with c < 0 does not see it.
    for (c, expected) in [(1.0, [0.0, 0.0]), (2.0, [-0.875, -0.25]), (-1.0, [-0.375, 0.25])] {
        let entry = |value| DMatrix::from_element(1, 1, value);
        let start = Start::default().with("Q", entry(c * c)).with("R", entry(c)).with("T", entry(1.0));
        let actual = rhs(&relu().start(start).compile().unwrap().problem());
        assert_close(&[actual, vec![1.0]].concat(), &[expected[0], expected[1], 1.0], 1e-15, &c.to_string());
    }
    let no_teacher = relu().set("K=1").set("T0=0").start(Start::default().with("R", DMatrix::zeros(1, 1)));
    let problem = no_teacher.compile().unwrap().problem();
    assert_close(&rhs(&problem), &[-0.375 * first_point(&problem).state()[0], 0.0], 1e-15, "T = 0");
}

#[test]
fn relu_converges() {
    let correlated = Overlaps::random(2, 2).start(false);
    for model in [relu(), relu().set("K=1"), relu().start(correlated), relu().set("K=3").symmetric()] {
        let curve = model.compile().unwrap().run().until(1e4).points(3).solve().unwrap();
        assert!(curve.last().scalar("eps_g").unwrap().abs() < 1e-10, "{:?}", curve.column("eps_g"));
    }
}

#[test]
fn the_linear_perceptron_follows_its_closed_form() {
    let (eta, noise) = (0.7, 0.3);
    let model = ModelBuilder::load("gd").unwrap().set("g=linear").set("K=1").compile().unwrap();
    let problem = model.problem().set("eta", eta).set("sigma2", noise);
    let curve = problem.run().until(10.0).points(21).rtol(1e-12).atol(1e-14).solve().unwrap();
    let [times, errors, overlaps] = ["alpha", "eps_g", "R_1_1"].map(|name| curve.column(name).unwrap());
    let floor = eta * noise / (2.0 * (2.0 - eta));
    let error = |alpha: &f64| floor + (errors[0] - floor) * (-eta * (2.0 - eta) * alpha).exp();
    assert_close(&errors, &times.iter().map(error).collect_vec(), 1e-10, "eps_g");
    let overlap = |alpha: &f64| 1.0 - (1.0 - overlaps[0]) * (-eta * alpha).exp();
    assert_close(&overlaps, &times.iter().map(overlap).collect_vec(), 1e-10, "R");
}

#[test]
fn every_pair_verifies_and_drifts_as_derived() {
    for text in PAIRS.map(mismatched) {
        let report = ModelBuilder::parse(&text).verify().unwrap_or_else(|error| panic!("{text}\n{error}"));
        assert!(report.notes.is_empty() && report.checks.len() >= 4, "{report}");
        let resolution = assert_drift(&text, Overlaps::random(3, 2).start(false), 1000, 30_000);
        assert!(resolution < 0.3, "{text}: {resolution}");
    }
}

#[test]
fn a_high_degree_verifies() {
    let model = ModelBuilder::load("gd").unwrap().set("g(u) = u^5 - 10*u^3 + 15*u");
    assert_eq!(model.verify().unwrap().checks.len(), 7);
}

#[test]
fn printed_equations_run_again() {
    let start = Overlaps::random(3, 2).start(false);
    for text in PAIRS.map(mismatched) {
        let model = ModelBuilder::parse(&text).set("K=3").set("M=2");
        let expected = rhs(&model.compile().unwrap().problem().start(start.clone()));
        for printed in [model.derive(Notation::Eq).unwrap(), model.expand(Notation::Eq).unwrap()] {
            assert_close(&rhs(&compile(&printed).problem().start(start.clone())), &expected, 1e-12, &printed);
        }
    }
}

#[test]
fn jacobians_and_their_transposes_are_exact() {
    for (text, start) in PAIRS.map(mismatched).iter().cartesian_product(&[Overlaps::random(3, 2), Overlaps::late(2)]) {
        let model = ModelBuilder::parse(text).set("eta=0.7").control("eta").start(start.start(false));
        let problem = model.compile().unwrap().problem();
        let mut evaluator = problem.evaluator().unwrap();
        let state = evaluator.start().1.to_vec();
        let along = direction(state.len());
        let [above, below] = [1e-7, -1e-7].map(|step| {
            let moved = state.iter().zip(&along).map(|(value, slope)| value + step * slope).collect_vec();
            evaluator.rhs(0.0, &moved).unwrap().to_vec()
        });
        let forward = evaluator.jacobian_product(0.0, &state, &along).unwrap().to_vec();
        let differences = above.iter().zip(below).map(|(above, below)| (above - below) / 2e-7).collect_vec();
        assert_close(&forward, &differences, 1e-7, text);

        let mut slopes = vec![0.0; evaluator.inputs().len()];
        evaluator.gradient(Of::Rhs, 0.0, &state, &along, &mut slopes);
        let [forward, backward] = [forward, slopes].map(|own| own.iter().zip(&along).map(|(a, b)| a * b).sum());
        assert_close(&[backward], &[forward], 1e-11, text);
    }
}

#[test]
fn the_site_symmetric_form_follows_the_full_one() {
    let values = [("Q", 0.6, 0.1), ("R", 0.3, 0.04), ("T", 1.1, 0.05)];
    let start =
        values.iter().fold(Start::default(), |all, &(name, diag, off)| all.with(name, SiteMatrix { diag, off }));
    for (text, sites) in PAIRS.map(mismatched).iter().cartesian_product(["K=1", "K=4"]) {
        let model = ModelBuilder::parse(text).set(sites).set("eta=0.02").set("sigma2=0.1").start(start.clone());
        let [reduced, full] = [model.clone().symmetric(), model]
            .map(|model| model.compile().unwrap().run().until(1.0).points(3).solve().unwrap().column("eps_g").unwrap());
        assert_close(&reduced, &full, 1e-7, text);
    }
}

#[test]
fn rectified_is_the_average_of_its_units() {
    let text = "state s; d s = 0; output a = rectified(1, 4); output b = rectified(-1, 4);
                output c = rectified(0, 0, 1, 0.5, 1); output e = rectified(2, 0, 9, 0, 1);";
    let point = first_point(&compile(text).problem());
    let expected = [2.0 / TAU.sqrt(), 0.5 / TAU.sqrt(), 1.0 / 3.0, 9.0 / 8.0];
    assert_close(&["a", "b", "c", "e"].map(|name| point.scalar(name).unwrap()), &expected, 1e-15, "values");
}

#[test]
fn no_model_uses_the_fisher_matrix_of_erf_for_other_units() {
    let fisher = "override let A[i,j] = avg(outer(diff(error, J[i]), diff(error, J[j])));";
    for ((name, momenta), units) in
        [("ngd", false), ("mm_ngd", true)].into_iter().cartesian_product(["g=relu", "g(u)=u^3"])
    {
        let model = ModelBuilder::load(name).unwrap().set(units);
        let texts = [
            format!("use {name}; activation {units}; {fisher}"),
            format!("use {name}; activation {units};"),
            model.derive(Notation::Eq).unwrap(),
        ];
        let start = Overlaps::random(2, 2).start(momenta);
        let found = rhs(&model.compile().unwrap().problem().start(start.clone()));
        for text in texts {
            assert_close(&found, &rhs(&compile(&text).problem().start(start.clone())), 1e-10, &text);
        }
    }
    let limit = ModelBuilder::load("mm_ngd_limit").unwrap().set("g=relu");
    assert!(limit.compile().err().unwrap().to_string().contains("does not hold with another activation"));
}

#[test]
fn the_fisher_matrix_of_erf_is_guarded_in_copies_and_in_printed_models() {
    let cubes = "override let error = sum(n, g(y[n])) - sum(j, x[j]^3);
                   override let delta[i] = 3 * x[i]^2 * (error + rho);";
    for name in ["ngd", "mm_ngd", "mm_ngd_limit"] {
        let text = statements(name).join(" ");
        let mut models =
            [format!("{text} activation g = relu;"), format!("use {name}; {cubes}"), format!("{text} {cubes}")]
                .map(|text| ModelBuilder::parse(&text))
                .to_vec();
        let model = ModelBuilder::load(name).unwrap();
        if name != "mm_ngd_limit" {
            models.push(ModelBuilder::parse(&model.derive(Notation::Eq).unwrap()).set("g=relu"));
        }
        // A model that has its rule is derived again, and any other is refused.
        let start = Overlaps::random(2, 2).start(name == "mm_ngd");
        for (route, model) in models.iter().enumerate() {
            match model.compile() {
                Ok(compiled) if name != "mm_ngd_limit" && route < 3 => {
                    let units = if route == 0 { "activation g = relu;" } else { cubes };
                    let fisher = "override let A[i,j] = avg(outer(diff(error, J[i]), diff(error, J[j])));";
                    let expected = compile(&format!("use {name}; {units} {fisher}")).problem().start(start.clone());
                    assert_close(&rhs(&compiled.problem().start(start.clone())), &rhs(&expected), 1e-10, name);
                }
                other => assert!(other.err().unwrap().to_string().contains("rest on this claim"), "{name} {route}"),
            }
        }
        let expanded = ModelBuilder::parse(&model.expand(Notation::Eq).unwrap()).set("g=relu");
        assert!(expanded.compile().err().unwrap().to_string().contains("no size, parameter or activation `g`"));
    }
}

#[test]
fn another_formula_for_the_fisher_matrix_is_the_users_choice() {
    let changed = "use mm_ngd; override let Delta[i,j] = (1 + Q[i,i]) * (1 + Q[j,j]);";
    let start = Overlaps::random(2, 2).start(true);
    let [own, exact] = [changed, "use mm_ngd;"].map(|text| rhs(&compile(text).problem().start(start.clone())));
    assert_ne!(own, exact);
}

#[test]
fn a_run_does_not_leave_the_possible_overlaps_in_silence() {
    let drifting = |rate: &str| {
        let text = format!("use committee; activation g = relu; d Q[i,k] = 0; d R[i,n] = kron(i,n) * {rate};");
        compile(&text).problem().run().until(100.0).solve()
    };
    let failure = drifting("avg(g(x[i]) * g(y[n]))").unwrap_err().to_string();
    assert!(failure.contains("no vectors could have the overlaps"), "{failure}");
    assert!(drifting("0.1").unwrap().warnings().concat().contains("at the end of the run, no vectors could have"));
    assert!(drifting("0.001").unwrap().warnings().is_empty());
}

#[test]
fn the_fisher_matrix_of_erf_serves_any_teacher() {
    let start = Overlaps::random(3, 2).start(false);
    let text = "use ngd; activation g = erf; activation h = relu;
                override let error = sum(n, h(y[n])) - sum(j, g(x[j]));";
    assert!(assert_drift(text, start, 1000, 30_000) < 0.3);
}

#[test]
fn the_fisher_matrix_can_be_derived_anew() {
    let fisher = "override let A[i,j] = avg(outer(diff(error, J[i]), diff(error, J[j])));";
    for (name, momenta) in [("ngd", false), ("mm_ngd", true)] {
        let text = format!("use {name}; activation g = relu; {fisher}");
        assert!(assert_drift(&text, Overlaps::random(2, 2).start(momenta), 1000, 30_000) < 0.3, "{name}");
    }
    // One linear unit has the identity for its Fisher matrix.
    let [natural, plain] = [format!("use ngd; {fisher}"), "use gd;".to_owned()]
        .map(|text| rhs(&ModelBuilder::parse(&text).set("g=linear").set("K=1").compile().unwrap().problem()));
    assert_close(&natural, &plain, 1e-14, "linear");
}
