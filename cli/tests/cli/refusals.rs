//! A command for each limit, which passes it. The tests check the refusals, and the benchmark times them.

use std::{fs, path::Path};

/// Each command, and a part of its message.
pub const REFUSALS: [(&str, &str); 26] = [
    ("check large.eq", "limit of 1 MiB"),
    ("check file_0.eq", "limit of 256 files"),
    ("check long.eq", "limit of 250000 names, numbers and signs"),
    ("check name.eq", "limit of 200 characters"),
    ("check nested.eq", "nested deeper than the limit of 200"),
    ("check gd K=1e10", "above the limit of 1000000000"),
    ("check rank.eq", "at most 8 indices"),
    ("check terms.eq", "20000 terms in a product"),
    ("check average.eq", "1000000 factors in an average"),
    ("check power.eq", "5000000 in all"),
    ("check tower.eq", "5000000 in all"),
    ("check series.eq", "in 1/N is too large"),
    ("run gd K=1000000", "limit of 50000000 components"),
    ("run gd K=400", "the limit is 1e12"),
    ("run gd --points 1000000000", "rows, not 1000000000"),
    ("eval gd K=100 --jacobian", "limited to 6000 equations"),
    ("fixed-point gd K=60", "up to 3000 equations"),
    ("sweep gd eta=0..1:2000 --seed 1..2000", "1000000 points"),
    ("verify gd K=200", "limit of 2e6 operations"),
    ("verify claims.eq", "limited to 1000"),
    ("simulate gd N=1e9 --by vectors", "limit of 100000000 weights"),
    ("simulate gd --until 1e12", "the limit is 1e15"),
    ("simulate gd --runs 100000", "from 1 to 10000 runs"),
    ("train large.csv", "limit of 1024 MiB"),
    ("run gd --init large.csv", "limit of 1024 MiB"),
    ("train small.csv --steps 10000000000000", "from 1 to 1000000000000"),
];

/// Writes the files that those commands read.
pub fn write_files(folder: &Path) {
    let doubling: String = (0..60).map(|at| format!("let a{} = cos(a{at}) * sin(a{at} + 1);", at + 1)).collect();
    let models = [
        ("large", " ".repeat(2 << 20)),
        ("long", format!("let a = 1{};", "+1".repeat(200_000))),
        ("name", format!("let {} = 1;", "a".repeat(201))),
        ("nested", format!("let a = {}1{};", "(".repeat(100_000), ")".repeat(100_000))),
        ("rank", "size K = 2; index a, b, c, e, f, g, h, i, j: K; state W[a,b,c,e,f,g,h,i,j];".to_owned()),
        ("terms", "use gd; output o = avg(error^40);".to_owned()),
        ("average", "use gd; output o = avg(sum(j, g''''''''(x[j]))^4);".to_owned()),
        ("power", "use gd; output o = avg((sum(j, x[j]) + error)^60);".to_owned()),
        ("tower", "use gd; output o = avg(((sum(j, x[j])^64)^64)^64);".to_owned()),
        ("series", format!("use committee; let a0 = 1 + eta / N; {doubling} update J[i] += a60 * xi / N;")),
        ("claims", "claim 1 == 1;".repeat(501)),
    ];
    let files = (0..300).map(|at| (format!("file_{at}"), format!("use \"file_{}.eq\";", at + 1)));
    for (name, text) in models.map(|(name, text)| (name.to_owned(), text)).into_iter().chain(files) {
        fs::write(folder.join(name + ".eq"), text).unwrap();
    }
    fs::write(folder.join("small.csv"), (0..40).map(|row| format!("{row},{}\n", row % 2)).collect::<String>()).unwrap();
    // Sparse, so that it takes no room.
    fs::File::create(folder.join("large.csv")).unwrap().set_len(2 << 30).unwrap();
}
