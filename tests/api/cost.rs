//! The work and the memory of compiled models, by counts.

use macrodyn::runtime::ModelBuilder;
use macrodyn_core::Options;

use crate::{common::program, variants::VARIANTS};

fn models() -> impl Iterator<Item = (&'static str, &'static str)> {
    [("gd", "use gd;"), ("mm_ngd", "use mm_ngd;")].into_iter().chain(VARIANTS)
}

#[test]
fn both_symmetries_of_the_arcsines_are_used() {
    for (name, text) in models() {
        for (students, teachers) in [(1, 1), (2, 2), (2, 3), (5, 3), (16, 16), (7, 40)] {
            let (compiled, fields) = (program(text, students, teachers), students + teachers);
            let expected = students * (students + 1) / 2 * (fields * (fields + 1) / 2);
            assert_eq!(
                compiled.cost(&compiled.program.rhs.steps).arcsines,
                expected,
                "{name} at {students}, {teachers}"
            );
        }
    }
}

#[test]
fn the_teachers_own_arcsines_are_hoisted() {
    let compiled = program("use gd;", 2, 3);
    assert_eq!(compiled.cost(&compiled.program.prepare).arcsines, 6);
    assert_eq!(compiled.cost(&compiled.program.outputs.steps).arcsines, 3 + 6);
}

#[test]
fn the_workspace_grows_no_faster_than_the_cube() {
    for (name, text) in models() {
        let [small, large] = [32, 128].map(|units| program(text, units, units).program.workspace);
        assert!(large <= 64 * small && large <= 128 * 128 * 128 * 2, "{name}: from {small} to {large}");
    }
}

#[test]
fn the_program_does_not_grow_with_large_sizes() {
    let [small, large] = [32, 128].map(|units| program("use mm_ngd;", units, units));
    assert_eq!(small.program.rhs.steps.len(), large.program.rhs.steps.len());
    assert!(large.blocks.len() <= small.blocks.len());
}

#[test]
fn work_on_each_level_of_a_spectrum_is_not_unrolled() {
    let model = ModelBuilder::parse("use power_law;").set("K=1000").checked().unwrap();
    let options = Options { site_symmetric: true, ..Options::default() };
    let compiled = macrodyn_core::compile(&macrodyn_core::lower(&model).unwrap(), &options).unwrap();
    let operations: usize = compiled.blocks.iter().map(|block| block.values.len()).sum();
    assert!(operations < 3 * options.unroll_limit, "{operations}");
}
