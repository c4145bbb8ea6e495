//! `derive`, `verify` and `simulate`.

use crate::{Folder, column};

const DECAY: &str = "use gd;\nparam gamma = 0.01;\nupdate J[i] -= gamma / N * J[i];\n";

#[test]
fn a_derived_model_runs_as_its_rule_does() {
    let folder = Folder::with(&[("decay.eq", DECAY)]);
    folder.succeed("derive decay.eq --steps -o derived.eq");
    assert!(folder.read("derived.eq").contains("- gamma * R[i,n];"));
    for options in ["K=3", "K=3 M=1 gamma=0.2", "K=50 --symmetric"] {
        let [own, derived] =
            ["decay.eq", "derived.eq"].map(|model| folder.succeed(&format!("run {model} {options} --at 5")));
        assert!((column(&own, "eps_g")[0] / column(&derived, "eps_g")[0] - 1.0).abs() < 1e-12);
    }
    folder.succeed("verify derived.eq --against decay.eq");
    folder.succeed("derive decay.eq --symmetric -o reduced.eq");
    assert!(folder.succeed("run reduced.eq K=7 --at 1").contains("Q_diag"));
    folder.fail("derive committee", 2, "no rule to derive");
    folder.fail("derive decay.eq -o decay.eq", 2, "would be lost");
}

#[test]
fn verify_exits_1_unless_something_is_checked_and_holds() {
    let wrong = "use gd;\noverride d R[i,n] = 2 * eta * avg(delta[i] * y[n]);\n";
    let folder = Folder::with(&[("decay.eq", DECAY), ("wrong.eq", wrong), ("plain.eq", "state s; d s = s;")]);
    assert!(folder.succeed("verify gd --seed 3 --symmetric").contains("all 7 checks hold"));
    assert!(folder.fail("verify wrong.eq", 1, "d R[i,n] at wrong.eq:2").stdout.contains("multiplied by 0.5"));
    folder.fail("verify plain.eq", 1, "nothing to verify");
    folder.fail("verify decay.eq --against gd", 1, "2 of");
    folder.succeed("verify gd gamma=0 --against decay.eq");
    folder.fail("verify gd gama=0 --against decay.eq", 2, "no size, parameter or activation `gama`");
    folder.fail("verify gd --against plain.eq", 2, "cannot be compared");
}

#[test]
fn a_check_that_could_not_be_made_is_no_success() {
    let steep = "use committee; output o[i] = avg(g(1e9 * x[i]) * x[i]);";
    let folder = Folder::with(&[("steep.eq", steep)]);
    let printed = folder.fail("verify steep.eq -o report.json", 1, "1 of 2 checks could not be made").stdout;
    assert!(printed.contains("UNDONE") && printed.contains("not checked: `avg(g("), "{printed}");
    let report: serde_json::Value = serde_json::from_str(&folder.read("report.json")).unwrap();
    let causes = report["checks"].as_array().unwrap().iter().filter_map(|check| check["unchecked"].as_str());
    assert!(report["passed"] == false && causes.count() == 1, "{report}");
}

#[test]
fn a_line_that_a_simulation_would_ignore_is_refused() {
    let drift = "use gd;\nparam drift = 0.05;\noverride d R[i,n] = eta * avg(delta[i] * y[n]) - drift * R[i,n];";
    let large = "use committee; update J[i] += xi / sqrt(N); update J[i] += J[i] / sqrt(N); d R[i,n] = 0;";
    let folder = Folder::with(&[("drift.eq", drift), ("large.eq", large)]);
    assert_eq!(folder.fail("simulate drift.eq N=50 --at 1", 2, "drift.eq:3").stdout, "");
    folder.succeed("simulate drift.eq drift=0 N=50 --at 1");
    folder.fail("simulate large.eq N=50 --at 1", 0, "warning: `d R[i,n]` plays no part here");
}

#[test]
fn a_simulation_has_the_columns_of_a_run_and_is_drawn_over_it() {
    let folder = Folder::with(&[]);
    let curve = folder.succeed("run gd eta=1 --until 4 --points 5 --seed 2 -o ode.csv");
    let means =
        folder.succeed("simulate gd eta=1 N=1e3 --runs 4 --until 4 --points 5 --seed 2 -o means.json -o means.svg");
    let header = |csv: &str| csv.lines().next().unwrap().to_owned();
    assert!(header(&means).starts_with(&format!("{},eps_g_se,Q_1_1_se,", header(&curve))));
    let [exact, mean, error] =
        [(&curve, "eps_g"), (&means, "eps_g"), (&means, "eps_g_se")].map(|(csv, name)| column(csv, name)[4]);
    assert!((mean - exact).abs() < 0.1 * exact && error > 0.0 && error < 0.1 * exact);
    assert!(folder.read("means.json").contains("\"N\": 1000") && folder.read("means.svg").contains("equations"));
    folder.succeed("plot ode.csv means.json --log-y -o both.svg");
    assert!(folder.read("both.svg").matches("<circle").count() >= 5);
}

#[test]
fn a_simulation_refuses_what_it_cannot_do() {
    let folder = Folder::with(&[("grow.eq", "use committee; update J[i] += 30 / N * x[i] * xi;")]);
    let cases = [
        ("gd N=3", "N must be at least 4"),
        ("gd N=1,000", "thousands no separator"),
        ("gd N=2.5", "a whole number"),
        ("gd N=1e9 --by vectors", "limit of 100000000 weights"),
        ("gd N=1e6 --until 1e6", "the limit is 1e15"),
        ("gd --runs 0", "from 1 to 10000 runs"),
        ("committee", "no rule to simulate"),
    ];
    for (line, message) in cases {
        assert_eq!(folder.fail(&format!("simulate {line}"), 2, message).stdout, "");
    }
    assert!(folder.fail("simulate grow.eq N=50", 1, "the simulation failed at alpha").stdout.lines().count() > 1);
}
