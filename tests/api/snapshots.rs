//! The generated code, headed by its operation counts.

use macrodyn::runtime::{ModelBuilder, Notation};

fn expand(model: &str, settings: &[&str], notation: Notation) -> String {
    settings.iter().copied().fold(ModelBuilder::open(model).unwrap(), ModelBuilder::set).expand(notation).unwrap()
}

#[test]
fn generated_rust() {
    insta::assert_snapshot!("gd_2_2", expand("gd", &["K=2"], Notation::Rust));
    insta::assert_snapshot!("gd_2_3", expand("gd", &["K=2", "M=3"], Notation::Rust));
    insta::assert_snapshot!("gd_16_16", expand("gd", &["K=16"], Notation::Rust));
    insta::assert_snapshot!("mm_ngd_2_2", expand("mm_ngd", &["K=2"], Notation::Rust));
}

#[test]
fn expanded_equations() {
    insta::assert_snapshot!("gd_eq", expand("gd", &["eta=min(0.15, 1/alpha)"], Notation::Eq));
}

#[test]
fn two_compilations_are_identical() {
    for size in ["K=2", "K=9"] {
        assert_eq!(expand("mm_ngd", &[size], Notation::Rust), expand("mm_ngd", &[size], Notation::Rust));
    }
}
