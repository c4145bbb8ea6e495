//! The `macrodyn` command: arguments and output, and no mathematics.
//!
//! Internal to macrodyn. It is a library so that the Python package can install the same command.

mod analyse;
mod arguments;
mod completions;
mod exit;
mod output;
mod plot;
mod progress;
mod results;
mod run;
mod signals;
mod simulate;
mod sweep;
mod train;

use std::{ffi::OsString, path::PathBuf};

use clap::Parser;
use macrodyn_runtime::{Error, ModelBuilder, Notation, Verifier, models, report, write_whole};

use crate::{
    arguments::{Command, DerivedTarget, ModelArguments, Target},
    exit::Exit,
    output::{Format, Outputs},
};

/// Does a command line, whose first word is the program, and gives the exit status.
/// After Ctrl-C or SIGTERM, it ends the process by that signal instead.
pub fn main(words: impl IntoIterator<Item = OsString>) -> u8 {
    match Command::try_parse_from(words) {
        Ok(command) => {
            let status = execute(command).map_or_else(Exit::report, |()| 0);
            signals::obey();
            status
        }
        Err(message) => {
            let _ = message.print();
            if message.use_stderr() { 2 } else { 0 }
        }
    }
}

fn execute(command: Command) -> Result<(), Exit> {
    match command {
        Command::List => {
            let width = models().map(|model| model.0.len()).max().unwrap_or_default();
            output::print(|out| models().try_for_each(|(name, about)| writeln!(out, "{name:width$}  {about}")))
        }
        Command::Check { model, .. } => {
            let description = model.builder()?.check().map_err(|error| model.blame(error))?;
            output::print(|out| out.write_all(description.as_bytes()))
        }
        Command::Run(arguments) => run::run(&arguments),
        Command::Eval { model, seed, jacobian, time, output } => {
            let outputs = Outputs::new(&output, &[Format::Json])?;
            let builder = model.builder()?;
            model.protect(|| builder.files(), &output, None)?;
            let (problem, _) = model.problem(&builder.seed(seed.seed).compile()?)?;
            let report = report::evaluate(&problem, report::Extras { jacobian, time })?;
            let saved = outputs.write(|_, file| report::write_json(file, &report));
            Exit::all([saved, output::print(|out| report::write_json(out, &report))])
        }
        Command::Expand { model, seed, to, output } => {
            let notation = match to {
                Target::Rust => Notation::Rust,
                Target::Eq => Notation::Eq,
                Target::Latex => Notation::Latex,
                Target::C => Notation::C,
                Target::Python => Notation::Python,
            };
            print_model(&model, &output, |builder| builder.clone().seed(seed.seed).expand(notation))
        }
        Command::Derive { model, to, steps, output, .. } => {
            let notation = match to {
                DerivedTarget::Eq => Notation::Eq,
                DerivedTarget::Latex => Notation::Latex,
            };
            print_model(&model, &output, |builder| {
                if steps { builder.derive_with_steps(notation) } else { builder.derive(notation) }
            })
        }
        Command::Verify { model, seed, against, output } => {
            let outputs = Outputs::new(&output, &[Format::Json])?;
            let (builder, other) = (model.builder()?, against.map(ModelBuilder::load).transpose()?);
            for own in other.iter().chain([&builder]) {
                model.protect(|| own.files(), &output, None)?;
            }
            let report = match other.into_iter().fold(builder.seed(seed.seed).verifier(), Verifier::against).verify() {
                Err(Error::Refuted(report)) => *report,
                outcome => outcome?,
            };
            let verdict = if report.passed() { report.verdict() + "\n" } else { String::new() };
            output::print(|out| write!(out, "{}{verdict}", report.details()))?;
            outputs.write(|_, file| report::write_json(file, &report.to_json()))?;
            if report.passed() { Ok(()) } else { Err(Exit::Failure(report.verdict())) }
        }
        Command::Simulate(arguments) => simulate::simulate(&arguments),
        Command::FixedPoint(arguments) => analyse::fixed_point(&arguments),
        Command::Optimise(arguments) => analyse::optimise(&arguments),
        Command::Sweep(arguments) => sweep::sweep(&arguments),
        Command::Plot(arguments) => plot::plot(&arguments),
        Command::Train(arguments) => train::train(&arguments),
        Command::Predict(arguments) => train::predict(&arguments),
        Command::Completions { shell } => output::print(|out| out.write_all(&completions::script(shell))),
    }
}

/// Saves a text of the model to some files, or prints it if there are none.
fn print_model(
    model: &ModelArguments,
    files: &[PathBuf],
    text: impl FnOnce(&ModelBuilder) -> Result<String, Error>,
) -> Result<(), Exit> {
    let builder = model.builder()?;
    model.protect(|| builder.files(), files, None)?;
    let text = text(&builder).map_err(|error| model.blame(error))?;
    Exit::all(files.iter().map(|path| Ok(write_whole(path, |file| file.write_all(text.as_bytes()))?)))?;
    if files.is_empty() { output::print(|out| out.write_all(text.as_bytes())) } else { Ok(()) }
}
