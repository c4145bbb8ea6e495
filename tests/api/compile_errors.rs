//! The macro's errors point at the user's tokens.
//!
//! rustc is given the macro that cargo has built for these tests. trybuild would build it and the compiler again.

use std::{
    env::{self, consts},
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn files(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path())
}

/// Older builds may lie beside it. Cargo has just brought one up to date, so the latest is of the present sources.
fn macro_library() -> PathBuf {
    let prefix = format!("{}macrodyn_macros-", consts::DLL_PREFIX);
    let is_macro = |name: &str| name.starts_with(&prefix) && name.ends_with(consts::DLL_SUFFIX);
    files(env::current_exe().unwrap().parent().unwrap())
        .filter(|path| path.file_name().and_then(OsStr::to_str).is_some_and(is_macro))
        .max_by_key(|path| path.metadata().unwrap().modified().unwrap())
        .expect("cargo builds the macro beside the tests")
}

#[test]
fn snapshots() {
    let (library, output) = (macro_library(), tempfile::tempdir().unwrap());
    for case in files(&Path::new(ROOT).join("tests/ui")) {
        let name = case.file_stem().unwrap().to_str().unwrap();
        let result = Command::new(env::var_os("RUSTC").unwrap_or("rustc".into()))
            .current_dir(ROOT)
            .args([&format!("tests/ui/{name}.rs"), "--edition=2024", "--emit=metadata", "--color=never"])
            .arg(format!("--extern=macrodyn_macros={}", library.display()))
            .arg(format!("--out-dir={}", output.path().display()))
            .output()
            .unwrap();
        assert!(!result.status.success(), "{name} compiles");
        insta::assert_snapshot!(name, String::from_utf8(result.stderr).unwrap(), "rustc's errors");
    }
}
