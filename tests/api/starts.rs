//! Starting values: draws, given states, and what is refused.

use itertools::Itertools;
use macrodyn::{Start, nalgebra::DMatrix, runtime::ModelBuilder};
use macrodyn_runtime::io::state_file;

use crate::common::{self, first_point};

fn start_of(model: &str, size: &str, seed: u64) -> macrodyn::Point {
    first_point(&ModelBuilder::load(model).unwrap().set(size).compile().unwrap().problem().seed(seed))
}

#[test]
fn a_draw_depends_on_the_seed_the_name_and_the_component_alone() {
    let lengths =
        |model, size, seed| start_of(model, size, seed).matrix("Q").unwrap().diagonal().as_slice()[..2].to_vec();
    assert_eq!(lengths("gd", "K=2", 1), lengths("mm_ngd", "K=40", 1));
    assert_ne!(lengths("gd", "K=2", 1), lengths("gd", "K=2", 2));
    // Stored curves name their seed, so its draws must never change.
    insta::assert_snapshot!(format!("{:?}", lengths("gd", "K=2", 0)), @"[0.3839841864985115, 0.38351862308395335]");
}

#[test]
fn draws_have_their_distributions() {
    let text = "size K = 20000; index i: K; state u[i]; const v[i]; d u[i] = 0; init u[i] = uniform(1, 3) - uniform(1, 3); init v[i] = normal(5, 2);";
    let point = first_point(&common::compile(text).problem());
    let (u, v) = (point.vector("u").unwrap(), point.vector("v").unwrap());
    assert!(u.mean().abs() < 0.03 && (u.variance() - 2.0 / 3.0).abs() < 0.03 && u.amax() < 2.0);
    assert!((v.mean() - 5.0).abs() < 0.06 && (v.variance() - 4.0).abs() < 0.2);
}

#[test]
fn an_init_reads_the_tensors_that_are_given() {
    let model = common::compile("use gd; init Q[i,k] = sum(n, R[i,n] * R[k,n]) + kron(i,k);");
    let problem =
        model.problem().start(Start::default().with("R", DMatrix::from_row_slice(2, 2, &[0.5, 0.0, 0.25, 0.5])));
    assert_eq!(
        first_point(&problem).matrix("Q").unwrap(),
        DMatrix::from_row_slice(2, 2, &[1.25, 0.125, 0.125, 1.3125])
    );
}

fn load(state: &str, settings: &[&str]) -> Result<macrodyn::Evaluator, String> {
    let model = settings
        .iter()
        .copied()
        .fold(ModelBuilder::load("gd").unwrap(), ModelBuilder::set)
        .start(state_file::parse(state)?);
    model.compile().map_err(|error| error.to_string())?.problem().evaluator().map_err(|error| error.to_string())
}

#[test]
fn sizes_follow_from_shapes_and_the_short_form_fills_any() {
    assert_eq!(load(r#"{"R": [[0.1], [0], [0]]}"#, &[]).unwrap().components().len(), 6 + 3);
    let short =
        load(r#"{"Q": {"diag": 0.25, "off": 0.5e-1}, "R": {"off": 0, "diag": 0.1}, "alpha": 3}"#, &["M=1"]).unwrap();
    assert_eq!(short.start(), (3.0, &[0.25, 0.05, 0.25, 0.1, 0.0][..]));
}

#[test]
fn singular_overlaps_are_valid_up_to_rounding() {
    let warnings = |overlap: f64| {
        load(&format!(r#"{{"Q": [[1]], "R": [[{overlap}]]}}"#), &[]).map(|evaluator| evaluator.warnings().len())
    };
    assert_eq!([1.0, 1.0 + 1e-7, 1.0 + 1e-5].map(warnings), [Ok(0), Ok(0), Ok(1)]);
    assert!(warnings(1.001).is_err());
}

#[test]
fn bad_states() {
    let cases: [(&str, &[&str]); 14] = [
        (r#"{"Q": [[1, 0], [0, 1]]}"#, &["K=3"]),
        (r#"{"Q": [[1, 0], [0, 1]], "R": [[0, 0]]}"#, &[]),
        (r#"{"Q": [[1, 0], [0]]}"#, &[]),
        (r#"{"Q": [[1, "0"], [0, 1]]}"#, &[]),
        (r#"{"Q": 1}"#, &[]),
        (r#"{"Q": {"diag": 1}}"#, &[]),
        (r#"{"q": [[1]]}"#, &[]),
        (r#"{"Q": [[1]], "Q": [[2]]}"#, &[]),
        (r#"{"Q": [[1, 0.2], [0.1, 1]]}"#, &[]),
        (r#"{"Q": [[1, 2], [2, 1]]}"#, &[]),
        (r#"{"Q": [[1]], "R": [[2]]}"#, &[]),
        (r#"{"T": [[1]]}"#, &["T0=2"]),
        (r#"{"Q": [[1]],}"#, &[]),
        ("{}", &["T0=-1"]),
    ];
    let message = |(state, settings): (&str, &[&str])| {
        format!("{state} {}\n    {}", settings.join(" "), load(state, settings).err().expect(state))
    };
    insta::assert_snapshot!(cases.map(message).iter().join("\n"));
}
