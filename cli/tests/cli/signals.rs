//! Ctrl-C and SIGTERM. Linux shows when a process has begun to catch them.

use std::{
    os::unix::process::ExitStatusExt,
    process::{Child, Command, Stdio},
    time::Duration,
};

use signal_hook::consts::{SIGINT, SIGTERM};

use crate::{Folder, column};

/// It takes long to reach the limit of steps.
const SLOW: &str = "size K = 150; index i, j: K; state x[i]; state v[i]; init x[i] = pos(i);
    d x[i] = v[i]; d v[i] = -x[i] + sum(j, sin(x[i] - x[j])); output eps_g = x[1];";
const RUN: &str = "run slow.eq --until 1e9 --log --solver tsit45 -o rows.csv";

fn folder() -> Folder {
    Folder::with(&[("slow.eq", SLOW), ("iris.csv", include_str!("../../../examples/data/iris.csv"))])
}

fn has(child: &Child, set: &str, signal: i32) -> bool {
    let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
    let mask = status.lines().find_map(|line| line.strip_prefix(set)).unwrap();
    status.contains("macrodyn") && u64::from_str_radix(mask.trim(), 16).unwrap() >> (signal - 1) & 1 == 1
}

/// The command, once it catches the signal. The tests themselves may have been started with one ignored.
fn begun(folder: &Folder, options: &str, line: &str, signal: i32) -> Child {
    let mut command = folder.shell(&format!("exec env --default-signal {options} $M {line}"));
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    while !has(&child, "SigCgt:", signal) {
        assert!(child.try_wait().unwrap().is_none(), "{line}");
        std::thread::sleep(Duration::from_millis(5));
    }
    child
}

fn send(child: &Child, signal: i32) {
    assert!(Command::new("sh").args(["-c", &format!("kill -{signal} {}", child.id())]).status().unwrap().success());
}

#[test]
fn the_rows_are_kept_and_the_process_ends_by_the_signal() {
    let commands = [
        (RUN, "alpha"),
        ("simulate gd N=100 --until 1e7 -o rows.csv", "alpha"),
        ("train iris.csv --steps 1e11 -o rows.csv --final weights.json", "step"),
    ];
    for signal in [SIGINT, SIGTERM] {
        let folder = folder();
        for (line, time) in commands {
            let child = begun(&folder, "", line, signal);
            send(&child, signal);
            let output = child.wait_with_output().unwrap();
            assert_eq!(output.status.signal(), Some(signal), "{line}");
            assert!(String::from_utf8_lossy(&output.stderr).contains("interrupted"), "{line}");
            assert_eq!(folder.read("rows.csv").as_bytes(), output.stdout, "{line}");
            assert_eq!(column(&folder.read("rows.csv"), time)[0], 0.0, "{line}");
        }
        folder.succeed("predict weights.json iris.csv");
    }
}

#[test]
fn searches_and_sweeps_end_by_the_signal_too() {
    for line in
        ["sweep slow.eq --seed 1..9 --until 1e9", "optimise gd K=8 --until 1000", "fixed-point slow.eq --after 1e9"]
    {
        let folder = folder();
        let child = begun(&folder, "", line, SIGTERM);
        send(&child, SIGTERM);
        let output = child.wait_with_output().unwrap();
        assert_eq!(output.status.signal(), Some(SIGTERM), "{line}");
        assert!(String::from_utf8_lossy(&output.stderr).contains("interrupted"), "{line}");
    }
}

#[test]
fn an_ignored_signal_stays_ignored() {
    for (ignored, caught) in [(SIGINT, SIGTERM), (SIGTERM, SIGINT)] {
        let folder = folder();
        let child = begun(&folder, &format!("--ignore-signal={ignored}"), RUN, caught);
        send(&child, ignored);
        let is_ignored = has(&child, "SigIgn:", ignored);
        send(&child, caught);
        assert_eq!((child.wait_with_output().unwrap().status.signal(), is_ignored), (Some(caught), true));
    }
}
