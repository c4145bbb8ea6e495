//! `verify`: what it passes, what it rejects, and what it says.

use itertools::Itertools;
use macrodyn::runtime::{Error, ModelBuilder, Notation, Report, models};

use crate::common::SYSTEMS;

const APPENDIX: &str = include_str!("../../equations/appendix_b.eq");

#[track_caller]
fn refuted(outcome: Result<Report, Error>) -> Report {
    match outcome {
        Err(Error::Refuted(report)) => *report,
        other => panic!("it is not refuted: {other:?}"),
    }
}

#[test]
fn every_built_in_model_passes() {
    for (name, _) in models() {
        let model = ModelBuilder::load(name).unwrap();
        let report = model.verify().unwrap();
        let against = |standard: &str| report.checks.iter().filter(|check| check.standard == standard).count();
        let states = model.compile().map_or(0, |model| model.problem().evaluator().unwrap().layout().states.len());
        // A limit of another model has no rule of its own.
        let has_rule = name != "mm_ngd_limit";
        let has_both = name == "appendix_b" || SYSTEMS.iter().any(|system| system.0 == name);
        assert_eq!(against("the rule"), if has_both { states } else { 0 }, "{name}");
        // These have other sizes than K and M.
        if ["attention", "episodes", "lvq", "oja", "optimal_perceptron", "xor"].contains(&name) {
            assert!(against("quadrature") > 0, "{report}");
            continue;
        }
        assert!(against("quadrature") > 0 && report.notes.is_empty() == (has_rule && name != "power_law"), "{report}");
        assert!(report.checks.iter().all(|check| check.values > 0) && report.sizes.contains(&"K=3 M=2".to_owned()));
    }
}

#[test]
fn no_seed_raises_a_false_alarm() {
    for (name, seed) in SYSTEMS.into_iter().map(|system| system.0).chain(["appendix_b"]).cartesian_product(1..6) {
        ModelBuilder::load(name).unwrap().seed(seed).verifier().quickly().verify().unwrap();
    }
}

/// What is right, and what the thesis prints in its place.
const MISPRINTS: [(&str, &str); 5] = [
    ("- 2 * sum(i, n, asin(", "+ sum(i, n, asin("),
    ("+ k / N * eta * delta[k] * xi);", "+ k / N * eta * delta[i] * xi);"),
    ("+ k * eta * delta[i] * z[k] + k^2", "+ k^2"),
    (
        "(1 + Q[j,j]) * E[i,j] * E[i,k] + (1 + Q[i,i]) * E[j,j] * E[j,k] - Q[i,j] * (E[j,j] * E[i,k] + E[i,j] * E[j,k])",
        "(1 + Q[j,j]) * E[k,j] * E[k,i] + (1 + Q[k,k]) * E[j,j] * E[j,k] - Q[i,j] * (E[j,j] * E[k,i] + E[k,j] * E[j,i])",
    ),
    ("(1 + Q[i,i]) * E[j,j] * E[j,k]\n", "(1 + Q[i,i]) * E[j,j] * E[j,k] + (1 + Q[i,i]) * E[j,j] * E[j,k]\n"),
];

/// The values depend on the processor in their last digits.
fn rounded(text: &str) -> String {
    let word = |word: &str| {
        word.parse::<f64>().ok().filter(|_| word.len() > 12).map_or(word.to_owned(), |value| format!("{value:.6}"))
    };
    text.lines().map(|line| line.split(' ').map(word).join(" ")).join("\n")
}

#[test]
fn each_misprint_of_the_appendix_is_found_on_its_line() {
    let mut accounts = Vec::new();
    for (right, printed) in MISPRINTS {
        assert_eq!(APPENDIX.matches(right).count(), 1, "{right}");
        let before = &APPENDIX[..APPENDIX.find(right).unwrap()];
        let statement = before.rfind("\nclaim").max(before.rfind("\nd ")).unwrap() + 1;
        let [first, line] = [&before[..statement], before].map(|text| text.matches('\n').count() + 1);
        let report = refuted(ModelBuilder::parse(&APPENDIX.replace(right, printed)).verify());
        let failure = report.failures().exactly_one().ok().unwrap();
        assert_eq!(failure.place, format!("the model:{first}"));
        let account = failure.failure.as_ref().unwrap();
        assert!(account.lines().any(|shown| shown.trim_start().starts_with(&format!("{line} |"))), "{account}");
        accounts.push(rounded(account));
    }
    insta::assert_snapshot!(accounts.join("\n\n"));
}

#[test]
fn the_appendix_ends_with_the_equations_of_mm_ngd() {
    let [appendix, short] = ["appendix_b", "mm_ngd"].map(|name| ModelBuilder::load(name).unwrap());
    let report = appendix.verifier().against(short).quickly().verify().unwrap();
    assert_eq!(report.checks.iter().filter(|check| check.standard == "mm_ngd").count(), 6);
}

#[test]
fn failures_name_the_term_at_fault() {
    let cases = [
        "override d Q[i,k] = eta * avg(delta[i] * x[k] + delta[k] * x[i]);",
        "override d Q[i,k] = eta * avg(delta[i] * x[k] + delta[k] * x[i]) + eta * avg(delta[i] * delta[k]);",
        "override d R[i,n] = 1.000001 * eta * avg(delta[i] * y[n]);",
        // Right without noise, which is the default.
        "override d Q[i,k] = eta * avg(delta[i] * x[k] + delta[k] * x[i]) + eta^2 * avg(g'(x[i]) * g'(x[k]) * error^2);",
        // Right if K = M.
        "override d R[i,n] = K / M * eta * avg(delta[i] * y[n]);",
        "param eta2 = eta; override d R[i,n] = eta2 * avg(delta[i] * y[n]);",
        "override d R[i,n] = if(alpha > 5000 and alpha < 5001, 0, eta) * avg(delta[i] * y[n]);",
        "let s[i] = sqrt(1 - Q[i,i] / 100);\nclaim s[i]^4 == (1 + Q[i,i] / 100)^2;",
        "claim avg(g(x[i]) * xi) == sqrt(2 / pi) / sqrt(1 + Q[i,i]) * J[i] + B[1] / 1000;",
        "claim avg(outer(xi, xi)) == 0;",
        "claim sqrt(-1 - eta) == 0;",
        "override d R[i,n] = eta * (1 - exp(-1e4 / alpha)) * avg(delta[i] * y[n]);",
        "claim avg(dot(xi, xi)) == 24;",
        "claim avg(g(y[n])^2) == 1 / 3;",
    ];
    let account = |case: &&str| {
        let report = refuted(ModelBuilder::parse(&format!("use gd;\n{case}")).verify());
        format!("=== {case}\n{}\n", rounded(report.failures().exactly_one().ok().unwrap().failure.as_ref().unwrap()))
    };
    insta::assert_snapshot!(cases.iter().map(account).join("\n"));
}

#[test]
fn true_claims_pass_however_they_cancel() {
    let claims = "use gd; state v; d v = 0;
        claim (1e8 + Q[i,k]) - 1e8 - Q[k,i] == 0;
        claim sum(j, inverse(Q)[i,j] * Q[j,k]) == kron(i,k);
        claim 2 / pi == 0.636619772367581;
        claim exp(ln(v)) == v;
        claim avg(dot(xi, xi)^2 * x[i]^2) == (N + 2) * (N + 4) * Q[i,i];
        claim avg(dot(xi, xi) * outer(xi, xi)) == (N + 2) * identity;
        claim g''(x[i]) == -x[i] * g'(x[i]);
        claim avg(g(x[i] + rho) * g'''(y[n]) * x[k]) == avg(g(rho + x[i]) * (y[n]^2 - 1) * g'(y[n]) * x[k]);
        claim outer(J[i], xi) * B[n] == y[n] * J[i];";
    let report = ModelBuilder::parse(claims).verify().unwrap();
    assert_eq!(report.checks.iter().filter(|check| check.subject.starts_with("claim")).count(), 9);
    assert_eq!(report.notes[0], "there is no rule to hold `d v` against");
    assert!(report.notes[1..].iter().exactly_one().unwrap().starts_with("at the model:5, one side alone"));
    ModelBuilder::parse("use gd; claim if(eta < 0, -eta, eta) == eta;").verify().unwrap();
}

#[test]
fn the_site_symmetric_form_is_checked_at_symmetric_states() {
    let model = |claim: &str| ModelBuilder::parse(&format!("use gd; state v[i]; d v[i] = 0; claim {claim};"));
    for claim in ["sum(j, R[j,n]) == sum(m, R[i,m])", "K * Q[i,i] * v[k] == sum(j, Q[j,j] * v[j])"] {
        refuted(model(claim).verify());
        assert!(model(claim).symmetric().verify().unwrap().sizes.contains(&"K=4 M=4".to_owned()));
    }
    refuted(model("Q[i,k] == Q[i,i]").symmetric().verify());
    refuted(model("R[i,n] == kron(i,n) * R[i,n]").symmetric().verify());
}

#[test]
fn checking_nothing_is_no_pass() {
    for text in ["state s; d s = -s;", "state s; update s -= s / N;"] {
        assert!(refuted(ModelBuilder::parse(text).verify()).verdict().contains("nothing to verify"));
    }
    let unreached = ModelBuilder::parse("use gd; override d R[i,n] = if(Q[i,i] < 0, 7, eta * avg(delta[i] * y[n]));");
    assert!(unreached.verify().unwrap().notes[0].contains("`Q[i,i] < 0` at the model:1 was never true"));
}

#[test]
fn settings_are_held() {
    let decayed = ModelBuilder::parse("use gd; param gamma = 0; update J[i] -= gamma / N * J[i];");
    let gd = || ModelBuilder::load("gd").unwrap();
    assert_eq!(refuted(decayed.verifier().against(gd()).verify()).failures().count(), 2);
    decayed.clone().set("gamma=0").verifier().against(gd()).verify().unwrap();
    gd().set("gamma=0").verifier().against(decayed).verify().unwrap();

    let square = ModelBuilder::parse("use gd; claim sum(i, 1) == M;");
    refuted(square.verify());
    assert!(square.set("M=K").verify().unwrap().sizes.contains(&"K=4 M=4".to_owned()));
    let third = ModelBuilder::parse("use gd; size K = 3; claim Q[3,3] == dot(J[3], J[3]);").verify().unwrap();
    assert!(third.sizes.contains(&"K=4 M=1".to_owned()), "{third}");
    assert!(gd().set("K=1000").verify().unwrap_err().to_string().contains("leave the sizes out"));
}

#[test]
fn a_model_with_closed_averages_agrees_with_its_source() {
    let source = ModelBuilder::load("mm_newton").unwrap();
    let expanded = ModelBuilder::parse(&source.expand(Notation::Eq).unwrap());
    assert_eq!(expanded.verifier().against(source).verify().unwrap().checks.len(), 6);
}

macrodyn::model! {
    struct Right(K = 3, M = 2);
    use "../../equations/committee.eq";
    d Q[i,k] = eta * avg(delta[i] * x[k] + delta[k] * x[i]) + eta^2 * avg(delta[i] * delta[k]);
    d R[i,n] = eta * avg(delta[i] * y[n]);
    update J[i] += eta / N * delta[i] * xi;
    claim Q[3,3] == dot(J[3], J[3]);
}

macrodyn::model! {
    struct Wrong(symmetric);
    use gd;
    override d R[i,n] = -eta * avg(delta[i] * y[n]);
}

#[test]
fn a_test_can_verify_the_model_of_a_macro() {
    assert!(ModelBuilder::of::<Right>().verify().unwrap().sizes.len() > 2);
    let shown = format!("{:?}", ModelBuilder::of::<Wrong>().verify().unwrap_err());
    assert!(shown.contains("d R[i,n] at Wrong:2") && shown.contains("has the other sign"), "{shown}");
}
