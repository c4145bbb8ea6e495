//! States, rates and times at which floating point is at its worst.

use std::f64::consts::PI;

use serde_json::Value;

use crate::{Folder, column};

const STATES: [(&str, &str); 3] = [
    ("zero.json", r#"{"Q": [[0, 0], [0, 0]], "R": [[0, 0], [0, 0]]}"#),
    ("teacher.json", r#"{"Q": [[1, 0], [0, 1]], "R": [[1, 0], [0, 1]]}"#),
    ("long.json", r#"{"Q": [[1e6]], "R": [[600]]}"#),
];

fn evaluated(line: &str) -> Value {
    serde_json::from_str(&Folder::with(&STATES).succeed(&format!("eval {line}"))).unwrap()
}

#[track_caller]
fn assert_near(value: &Value, expected: f64, tolerance: f64) {
    assert!((value.as_f64().unwrap() - expected).abs() <= tolerance, "{value}, not {expected}");
}

#[test]
fn students_of_length_zero() {
    // With g′(0) = √(2/π): ⟨g(y) y⟩ = 1/√π, and ⟨g(y)²⟩ = 1/3 for each teacher.
    let values = evaluated("gd eta=1 --init zero.json");
    assert_near(&values["outputs"]["eps_g"], 1.0 / 3.0, 1e-15);
    assert_near(&values["rhs"]["R"][0][1], 2_f64.sqrt() / PI, 1e-15);
    assert_near(&values["rhs"]["Q"][0][1], 4.0 / (3.0 * PI), 1e-15);
    Folder::with(&STATES).fail(
        "run ngd --init zero.json",
        1,
        "singular, as it is where two vectors coincide or one is zero",
    );
}

#[test]
fn students_that_equal_their_teachers_stay_there() {
    for model in ["gd", "gd g=relu", "gd g=square eta=0.01", "ngd", "mm_ngd", "mm_newton k=1", "spherical"] {
        let outcome = Folder::with(&STATES).run(&format!("run {model} --init teacher.json --until 1000"));
        assert!(outcome.status == 0 && outcome.stderr.lines().all(|line| line.contains("no digits")), "{model}");
        let curve = outcome.stdout;
        assert!(column(&curve, "eps_g").iter().all(|error| (0.0..1e-9).contains(error)), "{model}");
        assert!(column(&curve, "R_1_1").iter().all(|overlap| (overlap - 1.0).abs() < 1e-7), "{model}");
    }
}

#[test]
fn a_very_long_student() {
    let (q, r) = (1e6_f64, 600.0);
    let values = evaluated("gd eta=1 --init long.json");
    let arcsines = (q / (1.0 + q)).asin() + 0.5_f64.asin() - 2.0 * (r / (2.0 * (1.0 + q)).sqrt()).asin();
    assert_near(&values["outputs"]["eps_g"], arcsines / PI, 1e-12);
    // Biehl and Schwarze's equation for one unit.
    let slope =
        2.0 / PI / (1.0 + q) * ((1.0 + q - r * r) / (2.0 * (1.0 + q) - r * r).sqrt() - r / (1.0 + 2.0 * q).sqrt());
    assert_near(&values["rhs"]["R"][0][0], slope, 1e-9 * slope);
}

#[test]
fn a_teacher_of_length_zero() {
    for model in ["gd K=1", "gd K=1 g=relu", "two_teachers K=1"] {
        let curve = Folder::with(&[]).succeed(&format!("run {model} T0=0 eta=0.5"));
        assert!(column(&curve, "R_1_1").iter().all(|&overlap| overlap == 0.0), "{model}");
        assert!((0.0..1e-9).contains(&column(&curve, "eps_g")[200]), "{model}");
    }
}

#[test]
fn a_rate_that_is_far_too_large() {
    let folder = Folder::with(&[]);
    // A saturated student makes a random walk: dQ/dα = η² ⟨g′(x)² (g(y) − g(x))²⟩ → η² (2/π) (1/3 + ⟨g²⟩) / √(2Q),
    // where the weight g′² leaves x the variance ½, and so ⟨g²⟩ = (2/π) asin(1/3).
    let rate = 2_f64.sqrt() / PI * (1.0 / 3.0 + 2.0 / PI * (1.0_f64 / 3.0).asin());
    let length = column(&folder.succeed("run gd K=1 eta=1e6 --until 1e-3"), "Q_1_1")[200];
    assert!((length / (1.5 * rate * 1e9).powf(2.0 / 3.0) - 1.0).abs() < 1e-4, "{length}");
    folder.fail("run gd g=relu eta=100", 1, "diverges");
    folder.fail("run gd eta=1e300", 1, "the derivative of `Q_1_1` is inf");
}

#[test]
fn an_annealed_tail_to_a_trillion() {
    let curve = Folder::with(&[]).succeed("run ngd sigma2=0.1 eta=1/max(10,alpha-400) --at 1e8,1e10,1e12");
    for (alpha, error) in column(&curve, "alpha").into_iter().zip(column(&curve, "eps_g")) {
        assert!((alpha * error / 0.1 - 1.0).abs() < 1e-4, "{error} at {alpha}");
    }
}

#[test]
fn an_error_below_rounding_is_never_negative() {
    let folder = Folder::with(&[]);
    for model in ["gd eta=1", "ngd", "gd --symmetric K=5 eta=0.3"] {
        let errors = column(&folder.fail(&format!("run {model} --until 1e12 --log"), 0, "no digits").stdout, "eps_g");
        assert!(errors.iter().all(|&error| error >= 0.0) && errors[200] < 1e-28, "{model}");
    }
    folder.fail("run gd eta=1 --until 2000 -o curve.svg", 0, "no digits");
    assert!(!folder.read("curve.svg").contains("NaN"));
    folder.succeed("run gd eta=1 --stop eps_g<1e-20");
    folder.fail("run gd eta=1 --stop eps_g<1e-30", 0, "the time of the stop uncertain");
}

#[test]
fn only_a_mean_square_is_kept_from_going_negative() {
    let model = "use committee; output gap = eps_g - 1; d Q[i,k] = 0; d R[i,n] = kron(i,n); init R[i,n] = 0;";
    let outcome =
        Folder::with(&[("m.eq", model)]).fail("run m.eq --until 1", 0, "`eps_g` is a mean square, but comes out as -");
    assert!(column(&outcome.stdout, "eps_g")[200] == 0.0 && column(&outcome.stdout, "gap")[200] == -1.0);
}
