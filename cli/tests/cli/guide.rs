//! The guide's files and commands, as it prints them.

use crate::Folder;

const GUIDE: &str = include_str!("../../../docs/add-an-algorithm.md");

fn blocks(language: &str) -> impl Iterator<Item = &'static str> {
    GUIDE.split("```").skip(1).step_by(2).filter_map(move |block| block.strip_prefix(language))
}

/// Whether a line has what the guide shows of it, where `…` stands for anything.
fn shows(line: &str, shown: &str) -> bool {
    shown.split('…').try_fold(line, |rest, part| Some(rest.split_once(part)?.1)).is_some()
}

#[test]
fn its_commands_print_what_it_shows() {
    let folder = Folder::with(&[("mine.eq", blocks("eq\n").next().unwrap())]);
    let steps: Vec<_> = blocks("console\n").flat_map(|block| block.split("$ macrodyn ").skip(1)).collect();
    assert_eq!(steps.len(), GUIDE.matches("macrodyn ").count());
    for step in steps {
        let (command, shown) = step.split_once('\n').unwrap();
        // A `Folder` takes no quotes, and so no spaces in an argument.
        let unquoted = |(at, part): (usize, &str)| if at % 2 == 1 { part.replace(' ', "") } else { part.to_owned() };
        let printed = folder.succeed(&command.split('\'').enumerate().map(unquoted).collect::<String>());
        for shown in shown.lines() {
            assert!(printed.lines().any(|line| shows(line, shown)), "{command}: no `{shown}` in\n{printed}");
        }
    }
    assert!(["curve.png", "best.png"].iter().all(|picture| folder.path(picture).exists()));
}
