//! Structured inputs: their files, their printed equations and their refusals.

use itertools::Itertools;

use crate::{Folder, column};

const TWO_LEVELS: &str =
    "use gd; param share = 0.25; spectrum Sigma(u) = if(u < share, 3, 0.3); input ~ normal(0, Sigma);";

fn error(folder: &Folder, line: &str) -> f64 {
    *column(&folder.succeed(line), "eps_g").last().unwrap()
}

#[track_caller]
fn assert_near(actual: f64, expected: f64, tolerance: f64) {
    assert!((actual / expected - 1.0).abs() < tolerance, "{actual} for {expected}");
}

#[test]
fn printed_models_run_as_their_rules_do() {
    let folder = Folder::with(&[("two.eq", TWO_LEVELS)]);
    let models = ["two.eq", "power_law", "lvq", "oja", "batches", "langevin", "drift", "episodes", "xor K=2"];
    for (model, command) in models.into_iter().cartesian_product(["derive", "expand --to eq"]) {
        folder.write("printed.eq", folder.succeed(&format!("{command} {model}")));
        assert_near(error(&folder, "run printed.eq --at 3"), error(&folder, &format!("run {model} --at 3")), 1e-7);
    }
    assert!(folder.succeed("derive two.eq").contains("eta^2 * Sigma(u) * avg(delta[i] * delta[k])"));
}

#[test]
fn a_state_keeps_its_levels_or_says_that_it_has_not() {
    let folder = Folder::with(&[("two.eq", TWO_LEVELS)]);
    folder.succeed("run two.eq --at 2 --final state.json");
    assert_near(error(&folder, "run two.eq --init state.json --at 5"), error(&folder, "run two.eq --at 5"), 1e-7);
    assert!(folder.read("state.json").contains(r#""format": 1"#));
    folder.fail("run two.eq share=0.4 --init state.json --at 5", 0, "saved with another spectrum");
    folder.fail("run gd --init state.json --at 5", 0, "this model has none");
}

#[test]
fn a_list_of_eigenvalues_is_its_measure() {
    let long = (0..100_000).map(|at| ((f64::from(at) + 0.5) / 1e5).powi(2)).join("\n");
    let folder = Folder::with(&[
        ("two.eq", TWO_LEVELS),
        ("four.csv", "eigenvalue\r\n0.3\r\n3\r\n0.3\r\n0.3\r\n"),
        ("long.csv", &long),
    ]);
    assert_near(error(&folder, "run power_law Sigma=@four.csv --at 9"), error(&folder, "run two.eq --at 9"), 1e-7);
    assert_near(
        error(&folder, "run power_law Sigma=@long.csv --at 300"),
        error(&folder, "run power_law --at 300"),
        1e-7,
    );
}

/// The points (±2, 0) and (0, ±1), turned and moved, have the variances 2 and ½.
#[test]
fn a_data_set_gives_its_spectrum() {
    let folder = Folder::with(&[("data.csv", "a,b,class\n6.2,1.6,x\n3.8,-1.6,y\n4.2,0.6,x\n5.8,-0.6,y\n")]);
    for (option, expected) in [("", [2.0, 0.5]), ("--normalise", [1.6, 0.4])] {
        let found = column(&folder.succeed(&format!("spectrum data.csv --target class {option}")), "eigenvalue");
        found.into_iter().zip_eq(expected).for_each(|(found, expected)| assert_near(found, expected, 1e-12));
    }
}

#[test]
fn a_curriculum_need_hold_only_while_it_runs() {
    let folder = Folder::with(&[]);
    let [plain, clamped] = ["1-alpha/100", "max(0,1-alpha/100)"]
        .map(|own| error(&folder, &format!("run power_law Sigma(u)={own} --at 2")));
    assert_near(plain, clamped, 1e-7);
    folder.fail("run power_law Sigma(u)=1-alpha/100 --until 101", 1, "must be finite and not negative");
}

#[test]
fn impossible_laws_are_refused() {
    let growing = "use gd; input ~ normal(sqrt(N) * B[1], 1);";
    let limit = "use mm_ngd_limit; spectrum Sigma(u) = 1 + u; input ~ normal(0, Sigma);";
    let folder = Folder::with(&[
        ("growing.eq", growing),
        ("limit.eq", limit),
        ("negative.csv", "1\n-2\n"),
        ("error.csv", "1\n#DIV/0!\n2\n"),
    ]);
    let refusals = [
        ("power_law Sigma(u)=u-0.5", "negative eigenvalue"),
        ("power_law Sigma(u)=ln(u-2)", "not finite"),
        ("power_law Sigma(u)=1/u", "no finite mean"),
        ("power_law Sigma(u)=2+sin(1/u)", "limit of 2000 levels"),
        ("power_law Sigma=@negative.csv", "negative"),
        ("power_law Sigma=@error.csv", "`#DIV/0!` is not a number"),
        ("lvq K=3", "add up to 1.3"),
        ("lvq v_1=-1", "variance of `xi` is negative"),
        ("batches b=0", "must be at least 1"),
        ("langevin temperature=-1", "variance of `z` is negative"),
        ("growing.eq", "must not grow or shrink with N"),
        ("limit.eq", "d R[i,n](u)"),
    ];
    for (model, message) in refusals {
        folder.fail(&format!("run {model}"), 2, message);
    }
}
