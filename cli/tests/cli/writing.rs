//! What writing a result does to what is there already.

use std::{
    fs::{self, Permissions},
    os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink},
};

use crate::Folder;

const MODEL: (&str, &str) = ("m.eq", "state s; d s = 1;");

#[test]
fn an_open_file_is_written_where_its_owner_stands() {
    let folder = Folder::with(&[MODEL]);
    let rows = folder.succeed("run m.eq --at 1 --final state.json");
    let (state, text) = (folder.read("state.json"), folder.succeed("expand m.eq --to eq"));
    symlink("/dev/stdout", folder.path("out.csv")).unwrap();
    let cases = [
        ("$M run m.eq --at 1 --final /dev/stdout >> log", format!("old\n{state}{rows}")),
        ("$M run m.eq --at 1 --final /dev/stdout > log", format!("{state}{rows}")),
        ("$M run m.eq --at 1 --final /dev/stdout | cat >> log", format!("old\n{state}{rows}")),
        ("$M run m.eq --at 1 --final /dev/stderr 2>> log", format!("old\n{state}")),
        ("$M run m.eq --at 1 -o out.csv >> log", format!("old\n{rows}{rows}")),
        ("{ echo a >&3; $M expand m.eq --to eq -o /dev/fd/3; echo b >&3; } 3> log", format!("a\n{text}b\n")),
        ("mkfifo pipe; cat pipe >> log & $M run m.eq --at 1 --final pipe && wait", format!("old\n{state}")),
        ("$M run m.eq --final /dev/stdin < log; test $? = 2", "old\n".to_owned()),
        ("$M run m.eq --final /dev/fd/97; test $? = 2", "old\n".to_owned()),
    ];
    for (script, expected) in cases {
        folder.write("log", "old\n");
        assert!(folder.shell(script).output().unwrap().status.success(), "{script}");
        assert_eq!(folder.read("log"), expected, "{script}");
    }
}

#[test]
fn a_read_only_file_is_kept_and_the_others_are_written() {
    let folder = Folder::with(&[MODEL, ("kept.csv", "old")]);
    fs::set_permissions(folder.path("kept.csv"), Permissions::from_mode(0o444)).unwrap();
    for option in ["-o", "--final"] {
        folder.fail(&format!("run m.eq {option} kept.csv"), 2, "kept.csv: cannot write it: it is read-only");
    }
    let told = folder.fail("expand m.eq --to c -o kept.csv -o none/a.c -o last.c", 2, "read-only").stderr;
    assert!(told.contains("none/a.c: cannot write it: its folder does not exist"), "{told}");
    assert_eq!((folder.read("kept.csv"), folder.read("last.c")), ("old".into(), folder.succeed("expand m.eq --to c")));
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_costs_only_its_own_files() {
    let folder = Folder::with(&[MODEL]);
    ["full.json", "also.json"].iter().for_each(|name| symlink("/dev/full", folder.path(name)).unwrap());
    for command in ["eval m.eq", "run m.eq"] {
        let outcome = folder.fail(&format!("{command} -o full.json -o also.json -o last.json"), 1, "full.json: cannot");
        assert!(outcome.stderr.contains("also.json: cannot") && !outcome.stdout.is_empty(), "{command}");
        fs::remove_file(folder.path("last.json")).unwrap();
    }
}

#[test]
fn a_link_stays_a_link_even_if_it_dangles() {
    let folder = Folder::with(&[MODEL]);
    fs::create_dir(folder.path("store")).unwrap();
    for (link, target) in [("a.csv", "store/b"), ("store/b", "c"), ("lost.csv", "none/a"), ("loop.csv", "loop.csv")] {
        symlink(target, folder.path(link)).unwrap();
    }
    folder.fail("run m.eq -o a.csv --final store/c", 2, "would be lost");
    for end in [1, 2] {
        assert_eq!(folder.succeed(&format!("run m.eq --at {end} -o a.csv")), folder.read("store/c"));
    }
    folder.fail("run m.eq -o lost.csv", 2, "its folder does not exist");
    folder.fail("run m.eq -o loop.csv", 2, "circle");
    assert!(["a.csv", "store/b", "lost.csv", "loop.csv"].iter().all(|link| folder.path(link).is_symlink()));
}

#[test]
fn a_replaced_file_keeps_its_access_and_a_new_one_follows_the_umask() {
    let folder = Folder::with(&[MODEL, ("shared.csv", "old")]);
    // Only some users can give a file away.
    let _ = chown(folder.path("shared.csv"), Some(1234), Some(5678));
    fs::set_permissions(folder.path("shared.csv"), Permissions::from_mode(0o664)).unwrap();
    let access = |name| fs::metadata(folder.path(name)).map(|own| (own.mode() & 0o777, own.uid(), own.gid())).unwrap();
    let before = access("shared.csv");
    assert!(folder.shell("umask 027; $M run m.eq -o shared.csv -o new.csv").output().unwrap().status.success());
    assert_eq!((access("shared.csv"), access("new.csv").0), (before, 0o640));
    assert_eq!(folder.read("shared.csv"), folder.read("new.csv"));
}
