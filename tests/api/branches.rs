//! Branches of fixed points, against normal forms and the stability of single points.

use std::{f64::consts::PI, ops::ControlFlow, ops::Range};

use itertools::Itertools;
use macrodyn::{
    BifurcationKind::{self, BranchPoint, Fold, Hopf},
    Branch, BranchEnd, Error, SiteMatrix, Start,
    runtime::ModelBuilder,
};

use crate::common::{assert_close, compile};

macrodyn::model! { struct Single(K = 1, M = 1); use gd; }

const S_CURVE: &str = "param p = -1; state x; init x = -1; d x = p + x - x^3;";

#[track_caller]
fn follow(text: &str, range: Range<f64>) -> Branch {
    compile(text).fixed_point().continuation("p", range).solve().unwrap()
}

/// Each has its kind, its multiplicity and its place.
#[track_caller]
fn assert_bifurcations<P>(branch: &Branch<P>, expected: &[(BifurcationKind, usize, f64)]) {
    let found = branch.bifurcations.iter().map(|own| (own.kind, own.multiplicity, own.value)).collect_vec();
    let agree = |(found, expected): (&(_, _, f64), &(_, _, f64))| {
        (found.0, found.1) == (expected.0, expected.1) && (found.2 - expected.2).abs() < 1e-10
    };
    assert!(found.len() == expected.len() && found.iter().zip(expected).all(agree), "{found:?}");
}

/// Students that know nothing of any teacher.
fn blank() -> Start {
    Start::default().with("Q", SiteMatrix { diag: 0.25, off: 0.0 }).with("R", SiteMatrix { diag: 0.0, off: 0.0 })
}

fn ends<P>(branch: &Branch<P>) -> [f64; 2] {
    [branch.points[0].value, branch.points[branch.points.len() - 1].value]
}

/// The numbers of unstable directions, one for each stretch.
fn stretches(branch: &Branch) -> Vec<usize> {
    branch.points.iter().map(|own| own.unstable).dedup().collect()
}

#[test]
fn gradient_descent_loses_the_teacher_at_the_known_rate() {
    let branch = Single::default().problem().fixed_point().after(100.0).continuation("eta", 0.1..5.0).solve().unwrap();
    let critical = PI * (5.0_f64 / 3.0).sqrt();
    assert_bifurcations(&branch, &[(BranchPoint, 1, critical)]);
    assert_eq!((ends(&branch), &branch.warnings[..]), ([0.1, 5.0], &[][..]));
    for point in &branch.points {
        assert!(point.state.eps_g().abs() < 1e-12 && (point.unstable > 0) == (point.value > critical + 1e-9));
    }

    // The branch that it meets there has an error, and beyond that point would have a negative one.
    let noisy = Single { eta: 4.5, ..Default::default() }.problem().fixed_point().after(300.0);
    let branch = noisy.continuation("eta", 3.0..4.6).solve().unwrap();
    assert_bifurcations(&branch, &[(BranchPoint, 1, critical)]);
    assert_eq!(branch.ends, [BranchEnd::Overlaps, BranchEnd::Range]);
    assert!(
        (ends(&branch)[0] - critical).abs() < 1e-4 && branch.warnings[0].contains("no vectors"),
        "{:?}",
        branch.warnings
    );
}

#[test]
fn an_s_curve_is_followed_through_both_folds_from_any_start() {
    let fold = 2.0 / 27_f64.sqrt();
    for (value, x) in [(-1.0, -1.0), (0.0, 0.1), (0.7, 1.0), (-30.0, -3.0), (5.0, 2.0)] {
        let problem = compile(S_CURVE).problem().set("p", value).start(Start::default().with("x", x));
        let branch = problem.fixed_point().continuation("p", -1.0..1.0).solve().unwrap();
        assert_bifurcations(&branch, &[(Fold, 1, fold), (Fold, 1, -fold)]);
        assert_eq!((ends(&branch), stretches(&branch)), ([-1.0, 1.0], vec![0, 1, 0]));
        assert_close(branch.points[branch.bifurcations[0].point].state.state(), &[-3_f64.sqrt().recip()], 1e-12, "x");
        for point in &branch.points {
            let x = point.state.state()[0];
            assert!(
                (x.powi(3) - x - point.value).abs() < 1e-13 && (point.escape_rate - 1.0 + 3.0 * x * x).abs() < 1e-12
            );
        }
    }
    // Far narrower than a step.
    let narrow = follow(&S_CURVE.replace("p + x", "p + 0.0003 * x"), -1.0..1.0);
    assert_bifurcations(&narrow, &[(Fold, 1, 2e-6), (Fold, 1, -2e-6)]);
}

#[test]
fn normal_forms_have_their_bifurcations() {
    let cases = [
        ("p - x^2", 1.0, 1.0, -1.0..2.0, Fold, 0.0),
        // On the end of the range, and at the start.
        ("p - x^2", 1.0, 1.0, 0.0..2.0, Fold, 0.0),
        ("p - x^2", 0.0, 0.5, -1.0..2.0, Fold, 0.0),
        ("p * x - x^3", -0.5, 0.1, -1.0..1.0, BranchPoint, 0.0),
        ("p * x - x^3", 0.0, 0.0, -1.0..1.0, BranchPoint, 0.0),
        // Along its arms, on which the eigenvalue only touches zero.
        ("p * x - x^3", 0.5, 1.0, -1.0..1.0, BranchPoint, 0.0),
        ("(p - 0.3) * x - x^2", 1.0, 1.0, -1.0..1.0, BranchPoint, 0.3),
        ("(x - sin(p)) * (exp(p) - 2 - x + sin(p))", -0.5, -0.5, -1.0..1.0, BranchPoint, 2_f64.ln()),
        ("x * exp(-x) - p", 0.1, 0.0, 0.05..1.0, Fold, (-1_f64).exp()),
    ];
    for (rate, value, x, range, kind, place) in cases {
        let branch = follow(&format!("param p = {value}; state x; init x = {x}; d x = {rate};"), range);
        assert_bifurcations(&branch, &[(kind, 1, place)]);
        assert_eq!(branch.ends, [BranchEnd::Range, BranchEnd::Range], "{rate}");
    }
    // An imperfect pitchfork has none on this branch, and is not jumped across.
    let imperfect = follow("param p = -1; state x; d x = 1e-7 + p * x - x^3;", -1.0..1.0);
    assert_bifurcations(&imperfect, &[]);
    assert_close(imperfect.points.last().unwrap().state.state(), &[1.0], 1e-7, "the upper arm");
}

#[test]
fn hopf_points_have_their_frequencies() {
    let brusselator = "param p = 1; state x; state y; init x = 1; init y = 1;
        d x = 1.5 - (p + 1) * x + x^2 * y; d y = p * x - x^2 * y;";
    let branch = follow(brusselator, 0.5..6.0);
    assert_bifurcations(&branch, &[(Hopf, 1, 3.25)]);
    assert_close(&[branch.bifurcations[0].frequency], &[1.5], 1e-10, "the frequency");
    assert_eq!(stretches(&branch), [0, 2]);

    // Both lie within one long step.
    let window = "param p = 0; state x; state y; let m = 1e-5 - (p - 0.37)^2; d x = m * x - y; d y = x + m * y;";
    assert_bifurcations(&follow(window, -1.0..1.0), &[-1.0, 1.0].map(|side| (Hopf, 1, 0.37 + side * 1e-5_f64.sqrt())));

    // Centres lie on the axis all along, and meet the saddles at a fold.
    let swing = "param p = 1; state x; state v; init x = 1; d x = v; d v = p - x^2;";
    assert_bifurcations(&follow(swing, -1.0..2.0), &[(Fold, 1, 0.0)]);
}

#[test]
fn an_isola_closes() {
    let branch = follow("param p = 0.3; state x; init x = 3; d x = 1 - p^2 - (x - 2)^2;", -2.0..2.0);
    assert_bifurcations(&branch, &[(Fold, 1, 1.0), (Fold, 1, -1.0)]);
    assert_eq!((ends(&branch), &branch.ends), ([0.3; 2], &[BranchEnd::Closed, BranchEnd::Closed]));
}

#[test]
fn eigenvalues_that_cross_together_are_one_bifurcation() {
    let coupled =
        "size K = 3; index i, j: K; param p = 0; state x[i]; d x[i] = (p - 1) * x[i] + sum(j, x[j]) / 10 - x[i]^3;";
    assert_bifurcations(&follow(coupled, 0.0..2.0), &[(BranchPoint, 1, 0.7), (BranchPoint, 2, 1.0)]);

    let builder = ModelBuilder::load("gd").unwrap().set("K=3").start(blank());
    let [full, symmetric] = [builder.clone(), builder.symmetric()].map(|own| own.compile().unwrap());
    let [all, some] = [&full, &symmetric].map(|own| own.fixed_point().continuation("eta", 0.1..2.0).solve().unwrap());
    assert!(all.bifurcations.iter().any(|own| own.multiplicity == 2), "{:?}", all.bifurcations);
    // On the teacher, a slow mode lies close beside the one that crosses.
    let unit = SiteMatrix { diag: 1.0, off: 0.0 };
    let teacher = full.problem().start(Start::default().with("Q", unit).with("R", unit));
    let learnt = teacher.clone().fixed_point().continuation("eta", 0.1..8.0).solve().unwrap();
    assert_eq!(learnt.bifurcations.len(), 1);
    // The site-symmetric form does not have the modes that cross there, so it finds the point to all digits.
    let plateau = |eta: f64| {
        let near = &some.points.iter().find(|own| own.value > eta).unwrap().state;
        Start::from(&symmetric.problem().start(near).set("eta", eta).fixed_point().solve().unwrap().state)
    };
    let cases = all.bifurcations.iter().map(|own| (true, own)).chain([(false, &learnt.bifurcations[0])]);
    for (is_plateau, own) in cases {
        let problem = if is_plateau { full.problem().start(plateau(own.value)) } else { teacher.clone() };
        let mut evaluator = problem.set("eta", own.value).evaluator().unwrap();
        let state = evaluator.start().1.to_vec();
        let values = evaluator.jacobian(0.0, &state).unwrap().singular_values();
        assert_eq!(values.iter().filter(|&&value| value < 1e-11).count(), own.multiplicity, "{own:?}: {values}");
    }
    let [whole, part] = [&all, &some].map(|own| own.points.last().unwrap().state.scalar("eps_g").unwrap());
    assert_close(&[whole], &[part], 1e-10, "the plateau, on which the full form stays");
}

#[test]
fn a_conserved_sum_is_kept_and_is_no_instability() {
    let epidemic =
        "param p = 2; state s; state z; init s = 0.6; init z = 0.4; d s = z - p * s * z; d z = p * s * z - z;";
    let branch = follow(epidemic, 0.5..4.0);
    assert_bifurcations(&branch, &[(BranchPoint, 1, 1.0)]);
    assert!(branch.warnings[0].contains("neutral in 1") && stretches(&branch) == [1, 0]);
    for point in &branch.points {
        assert_close(point.state.state(), &[1.0 / point.value, 1.0 - 1.0 / point.value], 1e-9, "the endemic state");
    }
}

#[test]
fn constants_follow_the_parameter_that_their_inits_read() {
    let text = "param p = 2; const c; init c = p^2 - 1; state x; init x = sqrt(p - 1.5); d x = c - x^2;";
    assert_bifurcations(&follow(text, 0.0..3.0), &[(Fold, 1, 1.0)]);
    let held = compile(text).problem().start(Start::default().with("c", 3.0));
    let refusal = held.fixed_point().continuation("p", 0.0..3.0).solve().unwrap_err();
    assert!(refusal.to_string().contains("it only sets `c`"), "{refusal}");
}

#[test]
fn a_branch_goes_round_corners() {
    for rate in ["abs(p - 0.3) - x", "p - x - 10 * max(0, x - 0.3)"] {
        let branch = follow(&format!("param p = 1; state x; d x = {rate};"), -1.0..2.0);
        assert_eq!((ends(&branch), branch.bifurcations.len()), ([-1.0, 2.0], 0), "{rate}");
    }
    let wedge = follow("param p = 1; state x; init x = 1; d x = p - abs(x);", -1.0..2.0);
    let [fold] = wedge.bifurcations[..] else { panic!("{:?}", wedge.bifurcations) };
    assert!(fold.kind == Fold && fold.value.abs() < 1e-7 && ends(&wedge) == [2.0; 2], "{fold:?}");
}

#[test]
fn a_branch_says_why_it_ends() {
    let pole = follow("param p = 1; state x; d x = 1 - p * x;", -1.0..2.0);
    assert!(pole.ends[0] == BranchEnd::Diverges && (0.0..1e-3).contains(&ends(&pole)[0]), "{:?}", pole.warnings);
    let edge = follow("param p = 1; state x; d x = sqrt(p - 0.5)^3 - x;", 0.0..2.0);
    assert!(matches!(edge.ends[0], BranchEnd::Lost(_)) && (ends(&edge)[0] - 0.5).abs() < 1e-6, "{:?}", edge.warnings);

    let watcher =
        |own: macrodyn::Progress| if own.steps > 50 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
    let part = compile(S_CURVE).fixed_point().watch(watcher).continuation("p", -1.0..1.0).solve().unwrap();
    assert!(part.was_interrupted() && part.points.len() > 2 && ends(&part)[1] < 1.0);
}

/// At a rate of zero every state is at rest, and at this size floats leave four digits of the equations.
#[test]
fn a_plateau_is_followed_down_to_no_rate_and_through_rounding() {
    for (model, size, rate) in [("gd", "K=5", 0.5), ("ngd", "K=10000", 5e-10)] {
        let builder = ModelBuilder::load(model).unwrap().symmetric().set(size).set(format!("eta={}", rate / 2.0));
        let model = builder.start(blank()).compile().unwrap();
        let branch = model.fixed_point().continuation("eta", 0.0..rate).solve().unwrap();
        assert!(ends(&branch)[0] < 1e-8 * rate && ends(&branch)[1] == rate, "{:?}", branch.warnings);
        for point in branch.points.iter().skip(10).step_by(20) {
            let alone = model.problem().set("eta", point.value).fixed_point().solve().unwrap();
            assert_close(point.state.state(), alone.state.state(), 1e-9, "the state");
            assert_close(&[point.escape_rate], &[alone.escape_rate], 1e-6, "the rate");
        }
    }
}

#[test]
fn a_sweep_has_a_branch_at_each_point() {
    let cusp = ModelBuilder::parse("param p = -3; param a = 1; state x; init x = -2; d x = p + a * x - x^3;");
    let table = cusp.set("a=-1,0.75,3").sweep().continuation("p", -3.0..3.0).solve().unwrap();
    let [a, p, fold] = ["a", "p", "fold"].map(|name| table.column(name).unwrap());
    let folds = (0..a.len()).filter(|&row| fold[row] == Some(1.0)).flat_map(|row| [a[row].unwrap(), p[row].unwrap()]);
    assert_close(&folds.collect_vec(), &[0.75, 0.25, 0.75, -0.25, 3.0, 2.0, 3.0, -2.0], 1e-12, "27 p² = 4 a³");
}

#[test]
fn what_cannot_be_followed_is_refused() {
    let model = compile("param p = 1; param idle = 1; state x; init x = idle; d x = p - x^2;");
    let cases = [
        ("q", 0.0..1.0, "no parameter `q`"),
        ("p", 2.0..1.0, "must rise"),
        ("p", 0.0..f64::INFINITY, "finite"),
        ("p", 1.0..1.0 + 1e-9, "wider"),
        ("idle", 0.0..2.0, "no effect"),
    ];
    for (name, range, message) in cases {
        let outcome = model.fixed_point().continuation(name, range).solve();
        assert!(matches!(&outcome, Err(Error::Setting(why)) if why.contains(message)), "{message}");
    }
    let apart = model.fixed_point().continuation("p", -2.0..-1.0).solve();
    assert!(matches!(&apart, Err(Error::NotFound(why)) if why.contains("turns back")), "{:?}", apart.err());
}
