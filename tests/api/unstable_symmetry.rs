//! The warning of a run that stays on an unstable symmetry, and the start that it proposes.

use macrodyn::{
    Curve, Error, SiteMatrix, Start,
    nalgebra::{self, DMatrix, dmatrix},
    runtime::ModelBuilder,
};

use crate::common::{assert_close, first_point};

/// Each site is drawn to the mean at the rate c, and on its own leaves 0 at the rate 1. The mean itself returns to 0.
const COUPLED: &str = "size K = 3; index i, j: K; param c = 0; state x[i]; let mean = sum(j, x[j]) / K;
    d x[i] = x[i] - x[i]^3 - c * (x[i] - mean) - 2 * mean; init x[i] = 0.5;";

macrodyn::model! { struct Gd; use gd; }

fn with(model: ModelBuilder, settings: &str) -> ModelBuilder {
    settings.split_whitespace().fold(model, ModelBuilder::set)
}

fn gd(settings: &str) -> ModelBuilder {
    with(ModelBuilder::load("gd").unwrap(), settings)
}

fn run(model: &ModelBuilder, until: f64) -> Curve {
    model.compile().unwrap().run().until(until).points(2).solve().unwrap()
}

fn warning(curve: &Curve) -> Option<&str> {
    curve.warnings().iter().map(String::as_str).find(|own| own.starts_with("the run stays"))
}

/// The number that follows some words.
fn number_after(text: &str, words: &str) -> f64 {
    text.split_once(words).unwrap().1.split(['`', ';']).next().unwrap().parse().unwrap()
}

fn error(curve: &Curve) -> f64 {
    curve.last().scalar("eps_g").unwrap()
}

fn equal_students() -> Start {
    Start::default().with("Q", SiteMatrix { diag: 0.25, off: 0.25 }).with("R", 0.01)
}

#[test]
fn the_rate_has_its_closed_form_and_a_stable_symmetry_has_no_warning() {
    for (size, is_reduced) in [(3, false), (30, false), (2, true), (1_000_000, true)] {
        let model = with(ModelBuilder::parse(COUPLED), &format!("K={size}"));
        let problem = if is_reduced { model.symmetric() } else { model }.compile().unwrap().problem();
        let solve = |coupling: f64| problem.clone().set("c", coupling).run().until(50.0).solve().unwrap();
        assert_close(&[number_after(warning(&solve(0.75)).unwrap(), "the rate ")], &[0.25], 1e-5, "1 - c");
        assert_eq!([1.0, 1.25].map(|own| warning(&solve(own)).is_some()), [false; 2], "at {size}");
    }
}

#[test]
fn it_names_the_units_and_the_start_that_it_proposes_leaves() {
    let two_of_three = Start::default()
        .with("Q", dmatrix![0.3, 0.0, 0.3; 0.0, 0.2, 0.0; 0.3, 0.0, 0.3])
        .with("R", dmatrix![0.02, 0.0, 0.01; 0.0, 0.3, 0.0; 0.02, 0.0, 0.01]);
    let teachers_alike = Start::default().with("R", dmatrix![0.01, 0.01; 0.02, 0.02]);
    let blank = Start::default().with("Q", DMatrix::zeros(2, 2)).with("R", 0.0);
    let no_preference = Start::default().with("R", SiteMatrix { diag: 0.01, off: 0.01 });
    let cases = [
        (gd("K=2 M=2"), equal_students(), "units 1 and 2 of K"),
        (gd("K=3 M=3"), two_of_three, "since units 1 and 3 of K started alike"),
        (gd("K=2 M=2"), teachers_alike, "since units 1 and 2 of M started alike"),
        (gd("K=2 M=2"), blank, "units 1 and 2 of K"),
        (with(ModelBuilder::load("two_layer").unwrap(), "K=2 M=2"), equal_students(), "units 1 and 2 of K"),
        (gd("K=3").symmetric(), no_preference, "between `R_diag` and `R_off`"),
    ];
    for (model, start, units) in cases {
        let model = model.set("eta=0.7");
        let stuck = run(&model.clone().start(start.clone()), 3000.0);
        let told = warning(&stuck).unwrap_or_else(|| panic!("no warning for {units}"));
        assert!(told.contains(units) && error(&stuck) > 1e-3, "{told}");
        let freed = run(&model.start(start.perturb(number_after(told, "--perturb "))), 3000.0);
        assert!(error(&freed) < 1e-6 && warning(&freed).is_none(), "{told}: {}", error(&freed));
    }
}

#[test]
fn a_site_symmetric_run_has_the_rate_of_the_full_form_which_leaves() {
    for sizes in ["K=3 M=2", "K=2 M=3"] {
        let model = gd(sizes).set("eta=0.7");
        let plateau = run(&model.clone().symmetric(), 3000.0);
        let (told, last) = (warning(&plateau).unwrap(), plateau.last());
        assert!(told.contains("the full form would leave: were unit 1 of K and M unlike"), "{told}");
        let fastest = model.compile().unwrap().problem().start(&last).fixed_point().solve().unwrap().escape_rate;
        assert_close(&[number_after(told, "the rate ")], &[fastest], 1e-4, sizes);
        let freed = run(&model.start(Start::default().perturb(number_after(told, "--perturb "))), 3000.0);
        assert!(error(&freed) < 0.8 * error(&plateau), "{sizes}");
    }
}

#[test]
fn it_is_silent_where_the_symmetry_is_harmless() {
    let mean = || ModelBuilder::parse("use gd; override let error = sum(n, g(y[n])) - sum(j, g(x[j])) / K;");
    let cases = [
        // Equal students share their one teacher, and a lone student lies between two.
        (with(mean(), "K=2 M=1 eta=0.7").start(equal_students()), 3000.0),
        (gd("K=1 M=2 eta=0.7").start(Start::default().with("R", 0.01)), 3000.0),
        (with(mean(), "K=5 M=1 eta=0.3").symmetric(), 3000.0),
        // Linear units have a whole plane of solutions.
        (gd("K=2 M=2 g=linear").start(equal_students()), 3000.0),
        (gd("K=100 M=2 g=linear eta=0.001").symmetric(), 3000.0),
        // One has learnt, one is on its way off the plateau, and one has hardly begun.
        (gd("K=3 eta=0.7").symmetric(), 3000.0),
        (gd("K=3 eta=0.7").symmetric(), 100.0),
        (gd("K=2 M=2").start(equal_students()), 1.0),
    ];
    for (model, until) in cases {
        assert_eq!(warning(&run(&model, until)), None, "{}", model.title());
    }
}

#[test]
fn a_stop_that_never_holds_is_explained_and_the_macro_warns_too() {
    let model = gd("K=2 M=2 eta=0.7").start(equal_students()).stop("eps_g < 1e-6").compile().unwrap();
    let Err(Error::Failed(failure)) = model.run().solve() else { panic!("it stays on the plateau") };
    assert!(warning(&failure.curve).is_some());
    let problem = Gd { eta: 0.7, ..Default::default() }.problem().untyped();
    let solve = |start: Start| problem.clone().start(start).run().until(2000.0).solve().unwrap();
    assert!(warning(&solve(equal_students())).is_some() && error(&solve(equal_students().perturb(1e-3))) < 1e-6);
}

#[test]
fn a_perturbed_start_is_near_and_real_and_keeps_lengths_and_constants() {
    let graded = ModelBuilder::parse("use gd; init T[n,m] = kron(n,m) * pos(n);");
    let spectrum = ModelBuilder::load("power_law").unwrap();
    for model in [gd("K=3 M=3"), gd("K=3 M=2"), with(graded, "K=3 M=2"), with(spectrum, "K=2 M=2")] {
        let full = model.compile().unwrap().problem();
        for problem in [full.clone(), model.clone().symmetric().compile().unwrap().problem()] {
            let [before, after, other] = [(None, 0), (Some(0.01), 0), (Some(0.01), 1)].map(|(size, seed)| {
                let start = size.into_iter().fold(equal_students(), Start::perturb);
                let point = first_point(&full.clone().start(&first_point(&problem.clone().start(start).seed(seed))));
                let [q, r, t] = ["Q", "R", "T"].map(|name| point.matrix(name).unwrap());
                let (students, side) = (q.nrows(), q.nrows() + t.nrows());
                DMatrix::from_fn(side, side, |row, column| match (row.min(column), row.max(column)) {
                    (low, high) if high < students => q[(low, high)],
                    (low, high) if low < students => r[(low, high - students)],
                    (low, high) => t[(low - students, high - students)],
                })
            });
            let (moved, students) = (&after - &before, before.diagonal().iter().filter(|&&own| own == 0.25).count());
            assert!(moved.amax() < 0.05 && moved.diagonal().amax() < 1e-15 && other != after, "{}", model.title());
            assert_eq!(moved.view_range(students.., students..).amax(), 0.0);
            // The equal students had made it singular.
            assert!(after.symmetric_eigenvalues().min() > 1e-6, "{}", model.title());
        }
    }
    for size in [0.0, -0.1, 2.0, f64::NAN] {
        let refusal = Gd::default().problem().start(Start::default().perturb(size)).evaluator().err().unwrap();
        assert!(refusal.to_string().contains("a perturbation must be above 0 and at most 1"));
    }
}
