//! The site-symmetric form where sizes differ or stay in full, against the full form.

use itertools::Itertools;
use macrodyn::{
    Point, SiteMatrix, Start, Values,
    nalgebra::DMatrix,
    runtime::{ModelBuilder, Notation},
};

use macrodyn_runtime::io::state_file;

use crate::{
    common::{self, assert_close, first_point},
    random_models::RandomModel,
    symmetric::{check, spread},
};

const SIZES: [[usize; 2]; 6] = [[5, 2], [1, 2], [2, 1], [2, 3], [3, 6], [4, 1]];

/// Z students for each of M teachers, which lean to their own.
const COPIES: &str = "size M = 2; size Z = 3; index n, m: M; index z, w: Z;
    param eta = 0.3; activation g = erf; vector J[n,z]; const vector B[n];
    state Q[n,z,m,w] = dot(J[n,z], J[m,w]); state R[n,z,m] = dot(J[n,z], B[m]); const T[n,m] = dot(B[n], B[m]);
    let error = sum(n, g(dot(B[n], xi))) - sum(n, z, g(dot(J[n,z], xi))) / Z;
    update J[n,z] += eta / N * g'(dot(J[n,z], xi)) * error * xi;
    output eps_g = avg(error^2) / 2;
    init Q[n,z,m,w] = kron(n,m) * (0.05 + 0.3 * kron(z,w)); init R[n,z,m] = 0.1 * kron(n,m); init T[n,m] = kron(n,m);";

const GRADED: &str = "use gd; init T[n,m] = kron(n,m) * pos(n);";

macrodyn::model! { struct Wide(symmetric, K = 3, M = 2); use gd; }

fn with(model: ModelBuilder, settings: &str) -> ModelBuilder {
    settings.split_whitespace().fold(model, ModelBuilder::set)
}

fn load(name: &str, settings: &str) -> ModelBuilder {
    with(ModelBuilder::load(name).unwrap(), settings)
}

fn start(model: &ModelBuilder) -> Point {
    first_point(&model.compile().unwrap().problem())
}

/// Compares the right-hand sides, J·v along them, and a run.
#[track_caller]
fn check_run(model: &ModelBuilder, until: f64) {
    let reduced = model.clone().symmetric().compile().unwrap_or_else(|error| panic!("{error}")).problem();
    let few = first_point(&reduced);
    let full = model.compile().unwrap().problem().start(&few);
    let many = first_point(&full);
    let [reduced, full] = [(reduced, &few), (full, &many)].map(|(problem, first)| {
        let rhs = common::rhs(&problem);
        let slopes = problem.evaluator().unwrap().jacobian_product(0.0, first.state(), &rhs).unwrap().to_vec();
        [rhs, slopes, problem.run().until(until).points(2).rtol(1e-10).solve().unwrap().last().state().to_vec()]
    });
    for (reduced, full, tolerance) in itertools::izip!(reduced, full, [1e-12, 1e-10, 1e-8]) {
        assert_close(&spread(&reduced, &few, &many), &full, tolerance, &model.title());
    }
}

#[test]
fn students_and_teachers_are_permuted_independently() {
    let overlaps = Start::default()
        .with("Q", SiteMatrix { diag: 0.6, off: 0.1 })
        .with("T", SiteMatrix { diag: 1.1, off: 0.05 })
        .with("R", 0.12);
    for (name, [k, m]) in ["gd", "ngd"].into_iter().cartesian_product(SIZES) {
        check_run(&load(name, &format!("K={k} M={m} sigma2=0.1 eta=0.02")).start(overlaps.clone()), 5.0);
    }
    for name in ["mm_ngd", "two_layer", "two_teachers", "dropout", "drift"] {
        check_run(&load(name, "K=3 M=2"), 5.0);
    }
}

#[test]
fn random_expressions_reduce() {
    for (seed, sizes) in (100..118).zip(SIZES.into_iter().cycle()) {
        // Those that compare the two sizes have no such form.
        let text = RandomModel::new(seed, sizes, 5, true).to_string();
        let crossed = itertools::iproduct!("ijklpq".chars(), "nmrt".chars()).flat_map(|(a, b)| [(a, b), (b, a)]);
        let text = crossed.fold(text, |text, (a, b)| text.replace(&format!("kron({a},{b})"), "0.5"));
        check(&ModelBuilder::parse(&text), &text);
    }
}

#[test]
fn a_million_linear_students_follow_their_closed_form() {
    // Their sum s is one student at the rate K eta, so |s - b|^2 falls at the rate 2 K eta - (K eta)^2.
    let model = load("gd", "K=1000000 M=2 g=linear eta=4e-7").symmetric().compile().unwrap();
    let errors = model.run().at([0.0, 10.0]).solve().unwrap().column("eps_g").unwrap();
    assert_close(&[errors[1] / errors[0]], &[(-10.0 * (0.8 - 0.16_f64)).exp()], 1e-7, "the fall");
}

#[test]
fn copies_specialise_on_their_teacher() {
    for sizes in ["M=2 Z=3", "M=2 Z=2", "M=1 Z=2", "M=3 Z=1"] {
        check_run(&with(ModelBuilder::parse(COPIES), sizes), 5.0);
    }
    let model = with(ModelBuilder::parse(COPIES), "M=3 Z=1000").symmetric().stop("R_1_1_1 > 0.9").compile().unwrap();
    let curve = model.run().solve().unwrap();
    assert_eq!(curve.columns()[2..], ["Q_1_1_1_1", "Q_1_1_1_2", "Q_1_1_2_1", "Q_1_1_2_2", "R_1_1_1", "R_1_1_2"]);
    let last = curve.last().row();
    assert!((last[6] - 0.9).abs() < 1e-6 && last[7].abs() < 0.1, "{last:?}");
    // Copies of different teachers have nothing to tell by their numbers.
    assert_close(&[last[4]], &[last[5]], 1e-6, "the wreath product");
}

#[test]
fn three_sizes_make_up_to_three_groups() {
    let text = "size A = 2; size B = 3; size C = 4; index a, e: A; index b, f: B; index c: C;
        state X[a,b,c]; state Y[a,e]; output eps_g = sum(a, b, c, X[a,b,c]^2);
        init X[a,b,c] = uniform(0.1, 0.2); init Y[a,e] = uniform(0.1, 0.2);
        d X[a,b,c] = sum(e, f, Y[a,e] * sin(X[e,f,c]) * (1 + kron(b,f))) - C * X[a,b,c];
        d Y[a,e] = sum(b, c, X[a,b,c] * X[e,b,c]) - B * Y[a,e];";
    for (sizes, patterns) in [("", 1), ("C=2", 2), ("B=4", 2), ("A=1 B=2", 1), ("A=3 C=3", 5)] {
        let model = with(ModelBuilder::parse(text), sizes);
        check_run(&model, 1.0);
        assert_eq!(start(&model.symmetric()).vector("X").unwrap().len(), patterns, "{sizes}");
    }
}

#[test]
fn a_size_whose_sites_are_told_apart_stays_in_full() {
    for sizes in ["K=4 M=3", "K=2 M=3", "K=1 M=2"] {
        check_run(&with(ModelBuilder::parse(GRADED), sizes), 5.0);
    }
    let clusters = "use xor; init R[i,a] = 0.05 * pos(a); init v[i] = 0.3;";
    for sizes in ["K=3", "K=2"] {
        check_run(&with(ModelBuilder::parse(clusters), sizes), 1.0);
    }
    let large = with(ModelBuilder::parse(GRADED), "K=100000 M=2").symmetric();
    assert_eq!(start(&large).layout().columns()[2..], ["Q_diag", "Q_off", "R_1_1", "R_1_2"]);
}

#[test]
fn a_sum_that_is_written_out_leaves_the_other_size_free() {
    let text = "use gd; override let error = g(sum(n, y[n])) - sum(j, g(x[j])); output peak = max(n, T[n,n] + sum(i, R[i,n]));";
    check_run(&with(ModelBuilder::parse(text), "K=3 M=2"), 2.0);
    let point = start(&with(ModelBuilder::parse(text), "K=1000000 M=2").symmetric());
    assert_close(&[point.scalar("peak").unwrap()], &[1.0 + 1e6 * point.scalar("R").unwrap()], 1e-14, "the peak");
}

#[test]
fn a_spectrum_takes_any_sizes() {
    let model = load("power_law", "K=3 M=2");
    let first = start(&model.clone().symmetric());
    let [reduced, full] = [model.clone().symmetric(), model.start(&first)]
        .map(|own| own.compile().unwrap().run().at([3.0, 30.0]).solve().unwrap().column("eps_g").unwrap());
    assert_close(&reduced, &full, 1e-7, "the errors");
}

#[test]
fn a_start_that_pairs_the_sites_is_replaced_by_its_mean_and_told() {
    for (base, sizes) in ["use gd;", GRADED].into_iter().cartesian_product(["K=5 M=2", "K=2 M=3"]) {
        let text = format!("{base} init R[i,n] = sqrt(0.0001 + kron(i,n) * 0.01 * T[n,n]);");
        let model = with(ModelBuilder::parse(&text), sizes);
        let (full, reduced) = (start(&model).matrix("R").unwrap(), model.symmetric().compile().unwrap().problem());
        let means = if base == GRADED { full.row_mean().as_slice().to_vec() } else { vec![full.mean()] };
        assert_close(first_point(&reduced).vector("R").unwrap().as_slice(), &means, 1e-14, &text);
        let told = reduced.evaluator().unwrap().warnings().concat();
        assert!(told.contains("its mean: R") && told.contains(&format!("= {:.5}", means[0] - 5e-6)), "{told}");
        assert!(reduced.start(Start::default().with("R", 0.0)).evaluator().unwrap().warnings().is_empty());
    }
}

#[test]
fn overlaps_are_refused_just_where_the_full_gram_matrix_has_a_negative_eigenvalue() {
    let states = itertools::iproduct!([-0.2, 0.0, 0.25, 0.45], [0.0, 0.14], [0.0, 0.17, 0.33]);
    let keyed = |(own, other, r): (f64, f64, f64)| {
        format!(
            r#"{{"Q": {{"1_1_1_1": 0.4, "1_1_1_2": {own}, "1_1_2_1": {other}, "1_1_2_2": 0}}, "R": {{"1_1_1": {r}, "1_1_2": -0.1}}}}"#
        )
    };
    let starts = states.map(|own| state_file::parse(&keyed(own)).unwrap()).collect_vec();
    for sizes in ["M=2 Z=3", "M=4 Z=2", "M=3 Z=3", "M=1 Z=4"] {
        let model = with(ModelBuilder::parse(COPIES), sizes);
        let [reduced, full] = [model.clone().symmetric(), model].map(|own| {
            let problem = own.compile().unwrap().problem();
            let refusal =
                |start: &Start| problem.clone().start(start.clone()).evaluator().err().map(|own| own.to_string());
            starts.iter().map(refusal).collect_vec()
        });
        assert_eq!(reduced, full, "{sizes}");
        assert!(full.iter().any(Option::is_none) && full.iter().flatten().all(|own| own.contains("no vectors could")));
        assert!(full.iter().any(Option::is_some));
    }
    // With Q = T = 1, the bound is K M R^2 = 1.
    let problem = load("gd", "K=1000000 M=4").symmetric().compile().unwrap().problem();
    let is_real = |off: f64, r: f64| {
        let start = Start::default().with("Q", SiteMatrix { diag: 1.0, off }).with("R", r);
        problem.clone().start(start).evaluator().is_ok()
    };
    assert_eq!(
        [is_real(0.0, 4.9e-4), is_real(0.0, 5.1e-4), is_real(1.0, 0.0), is_real(1.01, 0.0)],
        [true, false, true, false]
    );
}

#[test]
fn a_state_reads_back_and_fills_the_other_forms() {
    for model in [load("gd", "K=3 M=2"), ModelBuilder::parse(COPIES), with(ModelBuilder::parse(GRADED), "K=3 M=2")] {
        let last = model.clone().symmetric().compile().unwrap().run().until(2.0).solve().unwrap().last();
        let saved = state_file::parse(&state_file::to_json(&last).to_string()).unwrap();
        assert_eq!(start(&model.clone().symmetric().start(saved.clone())).row(), last.row());
        let full = start(&model.clone().start(saved));
        assert_close(full.outputs(), last.outputs(), 1e-13, "the error");
        assert_eq!(start(&model.symmetric().start(&full)).row(), last.row());
    }
    let error = |model: ModelBuilder, name: &str, values: Values| {
        let model = model.symmetric().start(Start::default().with(name, values)).compile().unwrap();
        model.problem().evaluator().err().unwrap().to_string()
    };
    let leaning = error(load("gd", "K=1000000 M=2"), "R", SiteMatrix { diag: 1e-4, off: 0.0 }.into());
    assert!(leaning.contains("`R` must be site-symmetric, but R[1,1] is 0.0001 and R[1,2] is 0"), "{leaning}");
    let uneven = error(load("gd", "K=2 M=1"), "R", DMatrix::from_vec(2, 1, vec![0.1, 0.2]).into());
    assert!(uneven.contains("R[2,1] is 0.2"), "{uneven}");
    let short = error(ModelBuilder::parse(COPIES), "Q", Values::Components(vec![(vec![0; 4], 1.0)]));
    assert!(short.contains("the patterns 1_1_1_1, and its own are 1_1_1_1, 1_1_1_2, 1_1_2_1"), "{short}");
    let lopsided = (0..4).map(|at| (vec![at / 2, at % 2], [1.0, 0.1, 0.2, 1.0][at])).collect();
    let lopsided = error(with(ModelBuilder::parse(GRADED), "K=3 M=2"), "T", Values::Components(lopsided));
    assert!(lopsided.contains("`T` must be symmetric, but T[1,2] is 0.1 and T[2,1] is 0.2"), "{lopsided}");
    let unsized_model = load("gd", "K=9").symmetric().start(Start::default().with("R", 0.0)).compile().unwrap();
    assert!(unsized_model.warnings()[0].contains("the state does not give M"));
}

#[test]
fn a_sweep_in_which_the_sizes_meet_has_the_finer_columns() {
    let table = load("gd", "K=2..4 M=3").symmetric().sweep().until(5.0).last().solve().unwrap();
    assert_eq!(table.columns()[2..], ["eps_g", "Q_diag", "Q_off", "R_diag", "R_off", "failure"]);
    for (row, k) in (2..=4).enumerate() {
        let model = load("gd", &format!("K={k} M=3")).symmetric().compile().unwrap();
        let mut own = model.run().until(5.0).solve().unwrap().last().row();
        own.extend((k != 3).then(|| own[4]));
        let cells = table.columns()[1..7].iter().map(|name| table.column(name).unwrap()[row].unwrap()).collect_vec();
        assert_eq!(cells, own);
    }
    let graded = with(ModelBuilder::parse(GRADED), "K=9 M=1,2").symmetric().sweep().until(1.0).last().solve().unwrap();
    assert_eq!(graded.column("R_1_2").unwrap().iter().map(Option::is_some).collect_vec(), [false, true]);
}

#[test]
fn the_printed_form_and_the_macro_keep_each_size_a_number() {
    let model = load("gd", "K=7 M=4").symmetric();
    let (first, expected) = (start(&model), common::rhs(&model.compile().unwrap().problem()));
    assert_close(&common::rhs(&Wide { K: 7, M: 4, ..Default::default() }.problem()), &expected, 1e-14, "the macro");
    assert_eq!(first_point(&Wide { K: 7, M: 4, ..Default::default() }.problem()).R(), first.scalar("R").unwrap());
    let printed = load("gd", "K=3 M=2").symmetric().expand(Notation::Eq).unwrap();
    let names = ["Q_diag", "Q_off", "R"].into_iter().zip(first.state());
    let given = names.fold(Start::default(), |start, (name, &value)| start.with(name, value));
    let printed = with(ModelBuilder::parse(&printed), "K=7 M=4").start(given).compile().unwrap();
    assert_close(&common::rhs(&printed.problem()), &expected, 1e-13, "the printed model");
}

#[test]
fn it_is_verified_at_states_of_its_own_symmetry() {
    let verify =
        |claim: &str, sizes: &str| ModelBuilder::parse(&format!("use gd; {sizes} claim {claim};")).symmetric().verify();
    assert!(verify("R[i,n] == R[k,m]", "size K = 5; size M = 2;").unwrap().sizes.contains(&"K=3 M=2".to_owned()));
    assert!(verify("R[i,n] == R[k,m]", "").is_err());
    assert!(verify("Q[i,k] == Q[i,i]", "size K = 5; size M = 2;").is_err());
    assert!(verify("R[i,n] == R[k,m]", "size K = 5; size M = 2; output first = T[1,1];").is_err());
    assert!(verify("R[i,n] == R[k,n]", "size K = 5; size M = 2; output first = T[1,1];").is_ok());
}

#[test]
fn a_simulation_and_a_band_have_the_means_of_the_patterns() {
    let model = load("gd", "K=3 M=2 eta=0.5 N=2000").symmetric();
    let curve = model.compile().unwrap().run().at([5.0]).solve().unwrap();
    let means = model.simulation().unwrap().runs(32).at([5.0]).solve().unwrap();
    for name in ["Q_diag", "Q_off", "R"] {
        let [mean, error, spread] = ["", "_se", "_sd"].map(|end| means.column(&format!("{name}{end}")).unwrap()[0]);
        assert!((mean - curve.column(name).unwrap()[0]).abs() < 4.0 * error, "{name}");
        assert!((spread / curve.column(&format!("{name}_sd")).unwrap()[0]).ln().abs() < 0.5, "{name}");
    }
}

#[test]
fn its_plateau_and_its_best_rate_are_those_of_the_full_form() {
    let model = load("gd", "K=3 M=2 eta=0.5");
    let first = start(&model.clone().symmetric());
    let [reduced, full] = [model.clone().symmetric(), model.start(&first)].map(|own| {
        let plateau = own.compile().unwrap().fixed_point().after(500.0).solve().unwrap();
        let best = own.control("eta").compile().unwrap().optimise().constant().until(3.0).solve().unwrap();
        [plateau.state.outputs()[0], best.curve.last().outputs()[0]]
    });
    assert_close(&reduced, &full, 1e-6, "the errors");
}
