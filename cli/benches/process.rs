//! Whole runs of the command, from the start of the process to its end.

#[path = "../tests/cli/refusals.rs"]
mod refusals;

use std::{process::Command, time::Duration};

use criterion::Criterion;

const PLATEAU_START: &str = r#"{"Q": {"diag": 0.25, "off": 0}, "R": {"diag": 0.001, "off": 0}}"#;
const BLANK_START: &str = r#"{"Q": {"diag": 0.25, "off": 0}, "R": {"diag": 0, "off": 0}}"#;

fn main() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("start.json"), PLATEAU_START).unwrap();
    std::fs::write(folder.path().join("blank.json"), BLANK_START).unwrap();
    let mut criterion = Criterion::default()
        .sample_size(20)
        .warm_up_time(Duration::from_millis(500))
        .measurement_time(Duration::from_secs(2))
        .configure_from_args();
    let runs = [
        ("nothing", "list"),
        ("mm_ngd to 100", "run mm_ngd K=2 eta=0.15 k=10 --until 100"),
        ("ngd escape at K = 1000", "run ngd --symmetric K=1000 eta=1.5e-7 --init start.json --stop eps_g<1e-4*K"),
        ("gd at K = 1e6, M = 2", "run gd --symmetric K=1000000 M=2"),
        ("gd plateau at K = 1e6, M = 2", "run gd --symmetric K=1000000 M=2 eta=1e-6 --until 1e14 --log"),
        ("relu to 1e-8", "run gd g=relu eta=0.5 --stop eps_g<1e-8"),
        ("tanh escape at K = 3", "run gd K=3 g=tanh eta=0.5 --stop eps_g<1e-4*K"),
        ("tanh to its first step at K = 16", "run gd K=16 g=tanh --until 1e-9 --points 2"),
        ("gd escape at K = 32", "run gd K=32 eta=0.05 --stop eps_g<1e-4*K"),
        (
            "ngd plateau at K = 10000",
            "fixed-point ngd --symmetric K=10000 eta=3e-10 --init blank.json --maximise-escape eta",
        ),
        ("optimal ngd at K = 10", "optimise ngd --symmetric K=10 --init start.json --stop eps_g<1e-4*K"),
        ("optimal gd at K = 10", "optimise gd --symmetric K=10 --init start.json --stop eps_g<1e-4*K"),
        ("sweep of 1000 runs", "sweep gd K=3 eta=0.1..1:50 --seed 1..20 --last"),
    ];
    let runs = runs.map(|(name, line)| (name.to_owned(), line.to_owned()));
    let models = ["gd", "ngd", "mm_ngd", "mm_newton", "mm_ngd_single"];
    let first_steps = models.iter().flat_map(|model| {
        ["K=2", "K=3", "K=16", "--symmetric"].map(|form| format!("run {model} {form} --until 1e-9 --points 2"))
    });
    let others = first_steps
        .chain(macrodyn_runtime::models().map(|(model, _)| format!("verify {model}")))
        .chain(["gd", "mm_ngd"].map(|model| format!("simulate {model} --by vectors --until 10 --runs 1")));
    let status = |line: &str| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_macrodyn"));
        command.args(line.split(' ')).current_dir(folder.path()).output().unwrap().status.code()
    };
    for (name, line) in runs.into_iter().chain(others.map(|line| (line.clone(), line))) {
        criterion.bench_function(&name, |bencher| bencher.iter(|| assert_eq!(status(&line), Some(0))));
    }
    refusals::write_files(folder.path());
    for (line, _) in refusals::REFUSALS {
        criterion
            .bench_function(&format!("refused: {line}"), |bencher| bencher.iter(|| assert_eq!(status(line), Some(2))));
    }
    for copies in [1, 10, 100] {
        std::fs::write(folder.path().join("copies.eq"), networks(copies)).unwrap();
        let line = "run copies.eq --until 10";
        criterion.bench_function(&format!("{copies} networks"), |bencher| {
            bencher.iter(|| assert_eq!(status(line), Some(0)))
        });
    }
}

/// One model with so many networks, each with its own vectors, overlaps, rule and error.
fn networks(count: usize) -> String {
    let network = "
        vector J#[i]; state Q#[i,k] = dot(J#[i], J#[k]); state R#[i,n] = dot(J#[i], B[n]);
        let error# = sum(n, g(dot(B[n], xi))) - sum(j, g(dot(J#[j], xi)));
        update J#[i] += 0.1 / N * g'(dot(J#[i], xi)) * error# * xi;
        output eps# = avg(error#^2) / 2;
        init Q#[i,k] = kron(i,k) * uniform(0.1, 0.5);";
    let teacher = "size K = 3; index i, j, k, n, m: K; activation g = erf;
        const vector B[n]; const T[n,m] = dot(B[n], B[m]); init T[n,m] = kron(n,m);";
    (0..count).fold(teacher.to_owned(), |text, at| text + &network.replace('#', &at.to_string()))
}
