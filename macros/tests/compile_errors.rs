//! Compile errors point at the user's tokens. The cases are built apart, so they live where that
//! needs neither the solver nor Cranelift.

#[test]
fn snapshots() {
    trybuild::TestCases::new().compile_fail("tests/ui/*.rs");
}
