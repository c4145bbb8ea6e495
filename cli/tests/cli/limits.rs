//! What is refused, and what is only very large.

use crate::{Folder, column, refusals};

#[test]
fn each_limit_is_refused_by_name() {
    let folder = Folder::with(&[]);
    refusals::write_files(&folder.path(""));
    for (line, message) in refusals::REFUSALS {
        folder.fail(line, 2, message);
    }
}

#[test]
fn a_run_that_takes_too_many_steps_keeps_its_rows() {
    let folder = Folder::with(&[("m.eq", "state x; state v; init x = 1; d x = v; d v = -x;")]);
    let outcome = folder.fail("run m.eq --at 1,1e12", 1, "limit of 2000000 steps");
    assert!((column(&outcome.stdout, "x")[0] - 1_f64.cos()).abs() < 1e-7);
}

#[test]
fn a_large_file_of_faults_gets_a_short_answer() {
    let unknown: String = (0..20_000).map(|at| format!("let a{at} = unknown_{at};")).collect();
    for text in [unknown, "let a = 1;\n".repeat(40_000), "{@".repeat(400_000), "a b;\n".repeat(50_000)] {
        let outcome = Folder::with(&[("m.eq", &text)]).fail("check m.eq", 2, "there are more errors");
        assert!(outcome.stderr.len() < 5000);
    }
}
