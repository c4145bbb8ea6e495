//! `macrodyn simulate`.

use macrodyn_plot::Figure;
use macrodyn_runtime::{
    ModelBuilder, analysis, record,
    solver::{Curve, limits},
};

use crate::{
    arguments::{ModelArguments, SimulateArguments, count},
    exit::Exit,
    output::Outputs,
    progress,
    results::{FORMATS, Results},
    terminal,
};

/// The input dimension, and the model's arguments without it.
fn split_dimension(model: &ModelArguments) -> Result<(usize, ModelArguments), Exit> {
    let value = |setting: &String| Some(setting.split_once('=').filter(|parts| parts.0.trim() == "N")?.1.to_owned());
    let mut others = model.clone();
    others.settings.retain(|setting| value(setting).is_none());
    let dimension = match &model.settings.iter().filter_map(value).collect::<Vec<_>>()[..] {
        [] => Ok(limits::DIMENSION),
        [text] => count(text).map(|value| value as usize),
        _ => Err("it is set twice".to_owned()),
    };
    Ok((dimension.map_err(|why| Exit::BadInput(format!("the input dimension `N` cannot be read: {why}")))?, others))
}

pub fn simulate(arguments: &SimulateArguments) -> Result<(), Exit> {
    let outputs = Outputs::new(&arguments.output, &FORMATS)?;
    let (dimension, given) = split_dimension(&arguments.model)?;
    let builder = given.builder()?.seed(arguments.seed.seed);
    given.refuse_overwrite(|| builder.files(), &arguments.output, None)?;
    let (simulation, model) = builder.simulation_and_model()?;
    let simulation = simulation.dimension(dimension).runs(arguments.runs).threads(given.threads());
    let (start, warnings) = simulation.start().map_err(|error| given.locate_error(error.into()))?;
    terminal::warn(model.warnings().iter().chain(&warnings));
    let simulation = simulation.times(arguments.times.times()).watch(progress::watcher(analysis::describe_steps));
    let means = analysis::partial_means(simulation.solve())?;

    let values = (means.columns().len() - 1) / arguments.runs.min(2);
    let results = Results {
        title: format!("{} N={dimension}", model.title()),
        columns: means.columns(),
        rows: means.rows(),
        shown: Some(means.layout().output_len()).filter(|&outputs| outputs > 0).unwrap_or(values),
        failure: means.failure().map(str::to_owned),
    };
    let curve =
        means.rows().last().filter(|_| outputs.has_picture()).and_then(|last| solution(&builder, arguments, last[0]));
    let figure = results.shown_columns().fold(results.axes(arguments.times.log), |figure: Figure, (name, column)| {
        let dots =
            means.rows().iter().map(|row| (row[0], row[column], row.get(column + values).copied().unwrap_or_default()));
        let line = curve.as_ref().map(|curve| curve.rows().iter().map(|row| (row[0], row[column])));
        line.into_iter()
            .fold(figure, |figure, line| figure.line(format!("{name}, equations"), line))
            .measurements(format!("{name}, simulated"), dots)
    });
    let record =
        || record::simulation(&model, &start, &arguments.times.times(), [dimension, arguments.runs], means.failure());
    let saved = results.save(&outputs, &figure, record);
    results.finish(saved, &figure, &format!("the means of {} runs", arguments.runs))
}

/// The curve of the equations from the same start, as far as there is one.
fn solution(builder: &ModelBuilder, arguments: &SimulateArguments, end: f64) -> Option<Curve> {
    let run = builder.compile().ok()?.problem().run().until(end).watch(progress::watcher(analysis::describe_steps));
    Some(analysis::partial_curve(if arguments.times.log { run.log() } else { run }.solve()).ok()?.0)
}
