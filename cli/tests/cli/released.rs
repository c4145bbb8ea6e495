//! What users have stored with earlier releases, and the options that their scripts use.

use serde_json::Value;

use crate::{Folder, column};

fn release_0_1() -> Folder {
    let folder = Folder::with(&[]);
    for entry in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/released/0.1")).unwrap() {
        let entry = entry.unwrap();
        folder.write(entry.file_name().to_str().unwrap(), std::fs::read(entry.path()).unwrap());
    }
    folder
}

fn json(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

/// Whether `new` has all that `old` has, with numbers that agree to a tolerance.
fn keeps(new: &Value, old: &Value, tolerance: f64) -> bool {
    match (new, old) {
        (_, Value::Object(old)) => old.iter().all(|(key, old)| keeps(&new[key], old, tolerance)),
        (Value::Array(new), Value::Array(old)) => {
            new.len() == old.len() && new.iter().zip(old).all(|(new, old)| keeps(new, old, tolerance))
        }
        _ => new.as_f64().zip(old.as_f64()).map_or(new == old, |(new, old)| (new - old).abs() <= tolerance),
    }
}

#[test]
fn models_and_states() {
    let folder = release_0_1();
    for (model, name) in [("language.eq", "language"), ("built_in.eq --symmetric K=50", "built_in")] {
        let values = json(&folder.succeed(&format!("eval {model} --init {name}_state.json")));
        assert!(keeps(&values, &json(&folder.read(&format!("{name}_values.json"))), 1e-11), "{model}: {values}");
        // The same seed gives the same start, and the same curve.
        folder.succeed(&format!("run {model} --until 2 --final again.json"));
        assert!(
            keeps(&json(&folder.read("again.json")), &json(&folder.read(&format!("{name}_state.json"))), 1e-7),
            "{model}"
        );
    }
}

#[test]
fn schedules() {
    let folder = release_0_1();
    let stored = column(&folder.read("curve.csv"), "eps_g");
    for schedule in ["schedule.csv", "schedule.json"] {
        let replayed = column(&folder.succeed(&format!("run gd eta=@{schedule} --until 5 --points 6")), "eps_g");
        assert!(keeps(&replayed.into(), &stored.clone().into(), 1e-7), "{schedule}");
    }
}

#[test]
fn curves() {
    let folder = release_0_1();
    for name in ["curve", "simulation", "sweep", "training"] {
        let record = json(&folder.read(&format!("{name}.json")));
        let columns = record["columns"].as_array().unwrap().iter().map(|name| name.as_str().unwrap());
        for (place, column) in columns.enumerate().filter(|(_, name)| *name != "failure") {
            let stored: Vec<_> =
                record["rows"].as_array().unwrap().iter().map(|row| row[place].as_f64().unwrap()).collect();
            for format in ["csv", "json"] {
                let table =
                    macrodyn_runtime::io::curve_file::read(&folder.path(&format!("{name}.{format}")), &[column]);
                assert_eq!(
                    table.unwrap().columns_with_gaps(&[column]).unwrap()[0],
                    stored,
                    "{name}.{format}: {column}"
                );
            }
        }
        folder.succeed(&format!("plot {name}.csv {name}.json -o {name}.svg"));
    }
}

#[test]
fn weights() {
    let folder = release_0_1();
    for (name, output) in [("classes", "output_elm"), ("regression", "prediction")] {
        let found = column(&folder.succeed(&format!("predict {name}.json rows.csv")), output);
        assert!(keeps(&found.into(), &column(&folder.read(&format!("{name}.csv")), output).into(), 1e-12), "{name}");
    }
    let further = folder.succeed("train rows.csv --init classes.json --steps 10 --points 2");
    assert_eq!(column(&further, "step"), [200.0, 210.0]);
}

#[test]
fn options() {
    let folder = release_0_1();
    for line in folder.read("options.txt").lines() {
        let (command, options) = line.split_once(' ').unwrap();
        let help = folder.succeed(&format!("{command} --help"));
        let words: Vec<_> = help.split([' ', ',', '\n']).collect();
        options.split(' ').for_each(|option| assert!(words.contains(&option), "{command} {option}"));
    }
}
