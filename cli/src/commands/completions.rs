//! `macrodyn completions`.

use clap::{Arg, CommandFactory, ValueHint, builder::PossibleValuesParser};
use clap_complete::Shell;
use macrodyn_runtime::models;

use crate::arguments::Command;

pub fn script(shell: Shell) -> Vec<u8> {
    // Bash falls back on files where no word fits. The other shells offer either, and files matter more.
    let offer = |argument: Arg| match argument.get_id().as_str() {
        "model" if shell == Shell::Bash => {
            argument.value_parser(PossibleValuesParser::new(models().map(|(name, _)| name)))
        }
        "model" => argument.value_hint(ValueHint::FilePath),
        _ => argument,
    };
    let mut command = Command::command().mut_subcommands(|subcommand| subcommand.mut_args(offer));
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "macrodyn", &mut script);
    script
}
