//! The `macrodyn` command.

fn main() -> std::process::ExitCode {
    macrodyn_cli::main(std::env::args_os()).into()
}
