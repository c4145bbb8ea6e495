//! The `macrodyn` command: arguments and output, and no mathematics.

mod arguments;
mod exit;
mod output;
mod plot;
mod progress;
mod run;

use std::process::ExitCode;

use clap::Parser;
use macrodyn_runtime::{Notation, built_in_models, report};

use crate::{
    arguments::{Command, Target},
    exit::Exit,
    output::{Format, Outputs},
};

fn main() -> ExitCode {
    execute(Command::parse()).map_or_else(Exit::report, |()| ExitCode::SUCCESS)
}

fn execute(command: Command) -> Result<(), Exit> {
    match command {
        Command::List => {
            let width = built_in_models().map(|model| model.0.len()).max().unwrap_or_default();
            output::print(|out| built_in_models().try_for_each(|(name, about)| writeln!(out, "{name:width$}  {about}")))
        }
        Command::Check { model } => {
            let description = model.builder()?.describe().map_err(|error| model.blame(error))?;
            output::print(|out| out.write_all(description.as_bytes()))
        }
        Command::Run(arguments) => run::run(&arguments),
        Command::Eval { model, jacobian, time, output } => {
            let outputs = Outputs::new(&output, &[Format::Json])?;
            let builder = model.builder()?;
            model.protect(&builder, &output, None)?;
            let (problem, _) = model.problem(&builder.compile()?)?;
            let report = report::evaluate(&problem, report::Extras { jacobian, time })?;
            outputs.write(|_, file| report::write_json(file, &report))?;
            output::print(|out| report::write_json(out, &report))
        }
        Command::Expand { model, to, output } => {
            let notation = match to {
                Target::Rust => Notation::Rust,
                Target::Eq => Notation::Eq,
                Target::Latex => Notation::Latex,
            };
            let builder = model.builder()?;
            model.protect(&builder, &output, None)?;
            let text = builder.expand(notation)?;
            output
                .iter()
                .try_for_each(|path| macrodyn_runtime::write_whole(path, |file| file.write_all(text.as_bytes())))?;
            if output.is_empty() { output::print(|out| out.write_all(text.as_bytes())) } else { Ok(()) }
        }
        Command::Plot(arguments) => plot::plot(&arguments),
    }
}
