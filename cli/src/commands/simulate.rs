//! `macrodyn simulate`.

use std::io::{self, IsTerminal};

use macrodyn_plot::Figure;
use macrodyn_runtime::{
    ModelBuilder, analysis, record,
    solver::{Curve, Means, Point, deviation_names, limits},
};

use crate::{
    arguments::SimulateArguments,
    exit::Exit,
    output::Outputs,
    progress,
    results::{FORMATS, Results},
    terminal,
};

pub fn simulate(arguments: &SimulateArguments) -> Result<(), Exit> {
    let (outputs, given, options) =
        (Outputs::new(&arguments.output, &FORMATS)?, &arguments.model, arguments.runs.options());
    let builder = given.builder()?.seed(arguments.seed.seed);
    let (set, title) = (builder.dimension()?, builder.title());
    let (dimension, title) =
        set.map_or_else(|| (limits::DIMENSION, format!("{title} N={}", limits::DIMENSION)), |own| (own, title.clone()));
    given.refuse_overwrite(|| builder.files(), &arguments.output, None)?;
    let (simulation, model) = arguments.stop.iter().fold(builder.clone(), ModelBuilder::stop).simulation_and_model()?;
    let simulation = simulation.runs(options.runs).by(options.by).threads(given.threads());
    let (start, warnings) = simulation.start().map_err(|error| given.locate_error(error.into()))?;
    terminal::warn(model.warnings().iter().chain(&warnings));
    let selection = arguments.columns.selection();
    selection.places(&expected_columns(&start, arguments, options.runs))?;
    let times = if arguments.last { arguments.times.times().of_end() } else { arguments.times.times() };
    let means =
        analysis::partial_means(simulation.times(times).watch(progress::watcher(analysis::describe_steps)).solve())?;
    means.note().into_iter().for_each(|note| terminal::print_line(&format!("note: {note}")));

    let (ends, values) = (arguments.last.then(|| means.last()), means.layout().columns().len() - 1);
    let shown = Some(means.layout().output_len()).filter(|&outputs| outputs > 0).unwrap_or(values);
    let results_of = |table| Results {
        title: format!("{title}, by {}", means.by()),
        columns: Means::columns(table),
        rows: Means::rows(table),
        selection: &selection,
        shown,
        failure: means.failure().map(str::to_owned),
    };
    let figure = match means.stopping_times() {
        Some(times) => {
            let (edges, counts) = times.histogram();
            Figure::new("alpha at the stop", "runs").title(results_of(&means).title).histogram("runs", &edges, &counts)
        }
        None => {
            let curve = means
                .rows()
                .last()
                .filter(|_| outputs.has_picture())
                .and_then(|last| solution(&builder, dimension, arguments, last[0]));
            over_curve(&results_of(&means), values, curve.as_ref(), arguments.times.log)
        }
    };
    let results = results_of(ends.as_ref().unwrap_or(&means));
    let record = || record::simulation(&model, &start, &arguments.times.times(), [dimension, options.runs], &means);
    let is_blank = means.stopping_times().is_some_and(|own| own.times().is_empty());
    if is_blank && outputs.has_picture() {
        terminal::print_line("note: no picture is saved, since there is no stopping time to draw");
    }
    let saved = results.save(&if is_blank { outputs.without_pictures() } else { outputs }, &figure, record);
    let stops = means.stopping_times().map(analysis::describe_stops);
    stops.iter().filter(|_| !io::stdout().is_terminal()).for_each(|own| terminal::print_line(&format!("note: {own}")));
    let results = if arguments.last && io::stdout().is_terminal() { results_of(&means) } else { results };
    results.finish(saved, &figure, &stops.unwrap_or_else(|| format!("the means of {} runs", options.runs)))
}

/// The columns that the table will have, so that a wrong choice is refused before the work.
fn expected_columns(start: &Point, arguments: &SimulateArguments, runs: usize) -> Vec<String> {
    let mut columns = start.layout().columns();
    columns.retain(|name| !name.starts_with("estimate "));
    let values = columns[1..].to_vec();
    if arguments.last {
        columns.splice(1..1, ["run"].into_iter().chain(arguments.stop.as_ref().map(|_| "stopped")).map(Into::into));
    } else if runs > 1 {
        columns.extend(values.iter().map(|name| format!("{name}_se")));
        columns.extend(deviation_names(&values, &columns));
    }
    columns
}

/// The means as dots, over the curve of the equations.
fn over_curve(results: &Results, values: usize, curve: Option<&Curve>, is_logarithmic: bool) -> Figure {
    results.shown_columns().fold(results.axes(is_logarithmic), |figure, (name, column)| {
        let dots =
            results.rows.iter().map(|row| (row[0], row[column], row.get(column + values).copied().unwrap_or_default()));
        let line = curve.filter(|_| column <= values).map(|curve| curve.rows().iter().map(|row| (row[0], row[column])));
        line.into_iter()
            .fold(figure, |figure, line| figure.line(format!("{name}, equations"), line))
            .measurements(format!("{name}, simulated"), dots)
    })
}

/// The curve of the equations from the first run's start, as far as there is one.
fn solution(builder: &ModelBuilder, dimension: usize, arguments: &SimulateArguments, end: f64) -> Option<Curve> {
    let problem = builder.compile().ok()?.problem().at_dimension(Some(dimension), None);
    let run = problem.run().until(end).watch(progress::watcher(analysis::describe_steps));
    Some(analysis::partial_curve(if arguments.times.log { run.log() } else { run }.solve()).ok()?.0)
}
