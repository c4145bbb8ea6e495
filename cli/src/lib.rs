//! The `macrodyn` command: arguments and output, and no mathematics.
//!
//! Internal to macrodyn. It is a library so that the Python package can install the same command.

// Each group of modules uses only the groups above it.
mod signals;
mod terminal;

mod exit;
mod picture;
mod progress;

mod output;

mod arguments;
mod results;

mod commands;

use std::ffi::OsString;

use clap::Parser;

use crate::{arguments::Command, exit::Exit};

/// Does a command line, whose first word is the program, and gives the exit status.
/// After Ctrl-C or SIGTERM, it ends the process by that signal instead.
pub fn main(words: impl IntoIterator<Item = OsString>) -> u8 {
    match Command::try_parse_from(words) {
        Ok(command) => {
            let status = commands::execute(command).map_or_else(Exit::report, |()| 0);
            signals::reraise();
            status
        }
        Err(message) => {
            let _ = message.print();
            if message.use_stderr() { 2 } else { 0 }
        }
    }
}
