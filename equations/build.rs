//! Lists the `.eq` files, so that a new built-in model is a new file and nothing else.

use std::{env, fs, io, path::Path};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=.");
    let mut entries = Vec::new();
    for entry in fs::read_dir(".")? {
        if let Some(name) = entry?.file_name().to_str().and_then(|file| file.strip_suffix(".eq")) {
            entries.push(format!(r#"("{name}", include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/{name}.eq")))"#));
        }
    }
    entries.sort();
    let folder = env::var_os("OUT_DIR").expect("cargo sets OUT_DIR");
    fs::write(Path::new(&folder).join("models.rs"), format!("&[{}]", entries.join(", ")))
}
