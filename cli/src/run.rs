//! `macrodyn run`.

use std::{
    io::{self, IsTerminal, Write},
    ops::ControlFlow,
    sync::atomic::{AtomicBool, Ordering},
};

use macrodyn_plot::Figure;
use macrodyn_runtime::{
    Model, check_writable, curve_file,
    solver::{self, Curve, Problem, short},
    state_file,
};
use serde_json::{Map, Value, json};

use crate::{
    arguments::RunArguments,
    exit::Exit,
    output::{self, Format, Outputs},
    progress::Bar,
};

/// The most lines in a run's own figure and summary.
const SHOWN: usize = 7;
/// Outputs that span this ratio are drawn on a logarithmic axis.
const LOGARITHMIC_SPAN: f64 = 30.0;

pub fn run(arguments: &RunArguments) -> Result<(), Exit> {
    let outputs = Outputs::new(&arguments.output, &[Format::Csv, Format::Json, Format::Svg, Format::Png])?;
    arguments.final_state.iter().try_for_each(|path| check_writable(path))?;
    let builder = arguments.model.builder()?;
    arguments.model.protect(&builder, &arguments.output, arguments.final_state.as_ref())?;
    let model = arguments.stop.iter().fold(builder, |builder, condition| builder.stop(condition)).compile()?;
    let (problem, told) = arguments.model.problem(&model)?;
    let (curve, failure) = match integrate(problem.clone(), arguments) {
        Ok(curve) => (curve, None),
        Err(solver::Error::Failed(failure)) => (failure.curve.clone(), Some(failure.to_string())),
        Err(error) => return Err(error.into()),
    };

    curve.warnings()[told..].iter().for_each(|warning| output::tell(&format!("warning: {warning}")));

    let figure = figure(&model, &curve, arguments.log);
    let saved = outputs.write(|format, file| match format {
        Format::Csv => curve_file::write_csv(file, &curve),
        Format::Json => curve_file::write_json(file, &model, record(&problem, arguments, failure.as_deref()), &curve),
        Format::Svg | Format::Png => format.draw(&figure, file),
    });
    let final_state = arguments.final_state.as_ref().filter(|_| failure.is_none());
    let saved = saved.and(final_state.map_or(Ok(()), |path| Ok(state_file::write(path, &curve.last())?)));
    if io::stdout().is_terminal() {
        output::print(|out| summarise(out, &model, &curve, &figure))?;
    } else {
        output::print(|out| curve_file::write_csv(out, &curve))?;
    }
    if let Some(failure) = failure {
        if let Err(unsaved) = saved {
            unsaved.report();
        }
        return Err(Exit::Failure(failure));
    }
    if arguments.stop.is_some() && !curve.stopped() {
        output::tell(&format!("note: the stop condition has not held by alpha = {}", short(curve.last().alpha())));
    }
    saved
}

fn integrate(problem: Problem, arguments: &RunArguments) -> Result<Curve, solver::Error> {
    static INTERRUPTED: AtomicBool = AtomicBool::new(false);
    // The first Ctrl-C ends the run and keeps its rows, and a second ends the process. Without the handler the first does.
    let _ = ctrlc::set_handler(|| {
        if INTERRUPTED.swap(true, Ordering::Relaxed) {
            std::process::exit(130);
        }
    });
    let mut bar = Bar::new();
    let mut run = problem.run().rtol(arguments.rtol).atol(arguments.atol).method(arguments.solver).watch(|progress| {
        bar.show(progress);
        if INTERRUPTED.load(Ordering::Relaxed) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    if let Some(until) = arguments.until {
        run = run.until(until);
    }
    if let Some(points) = arguments.points {
        run = run.points(points);
    }
    if !arguments.at.is_empty() {
        run = run.at(arguments.at.iter().copied());
    }
    if arguments.log { run.logarithmic() } else { run }.solve()
}

/// The options of the run, for its JSON file.
fn record(problem: &Problem, arguments: &RunArguments, failure: Option<&str>) -> Map<String, Value> {
    let start = problem.evaluator().and_then(|mut evaluator| {
        let (alpha, state) = (evaluator.start().0, evaluator.start().1.to_vec());
        evaluator.point(alpha, &state)
    });
    let entries = [
        ("seed", json!(arguments.model.seed)),
        ("start", json!(start.ok().map(|start| state_file::to_json(&start)))),
        ("until", json!(arguments.until)),
        ("solver", json!(arguments.solver.to_string())),
        ("rtol", json!(arguments.rtol)),
        ("atol", json!(arguments.atol)),
        ("failure", json!(failure)),
    ];
    entries.into_iter().map(|(key, value)| (key.to_owned(), value)).collect()
}

/// The outputs, or the states of a model that has none: their names and their columns.
fn shown_columns(curve: &Curve) -> Vec<(String, usize)> {
    let outputs = curve.last().layout().output_len();
    curve.columns().into_iter().zip(0..).skip(1).take(if outputs > 0 { outputs.min(SHOWN) } else { SHOWN }).collect()
}

fn figure(model: &Model, curve: &Curve, log_x: bool) -> Figure {
    let shown = shown_columns(curve);
    let values = || curve.rows().iter().flat_map(|row| shown.iter().map(|&(_, column)| row[column]));
    let (least, most) = (values().fold(f64::INFINITY, f64::min), values().fold(0.0, f64::max));
    // An error that has decayed to the tolerance may dip just below zero.
    let is_positive = least > -1e-6 * most
        && curve.rows().first().is_some_and(|row| shown.iter().all(|&(_, column)| row[column] > 0.0));
    let log_y = is_positive && most > LOGARITHMIC_SPAN * least;
    let label = if let [(only, _)] = &shown[..] { only.as_str() } else { "" };
    let figure = Figure::new("alpha", label).title(model.title()).logarithmic(log_x, log_y);
    shown
        .iter()
        .fold(figure, |figure, (name, column)| figure.line(name, curve.rows().iter().map(|row| (row[0], row[*column]))))
}

fn summarise(out: &mut dyn Write, model: &Model, curve: &Curve, figure: &Figure) -> io::Result<()> {
    let (Some(first), Some(last)) = (curve.rows().first(), curve.rows().last()) else { return Ok(()) };
    writeln!(out, "{}\n\n{}", model.title(), figure.text(output::terminal_width()).unwrap_or_default())?;
    let rows = [vec![("alpha".to_owned(), 0)], shown_columns(curve)].concat();
    let width = rows.iter().map(|(name, _)| name.chars().count()).max().unwrap_or_default();
    for (name, column) in rows {
        writeln!(out, "{name:width$}  {} → {}", short(first[column]), short(last[column]))?;
    }
    let (statistics, rows) = (curve.statistics(), curve.rows().len());
    let steps = format!("{} steps of tsit45 and {} of bdf", statistics.explicit_steps, statistics.implicit_steps);
    writeln!(out, "{steps}; {rows} rows, which -o FILE.csv or a pipe gives")
}
