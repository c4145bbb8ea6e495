//! `macrodyn eval`, `fixed-point` and `optimise`.

use std::path::PathBuf;

use macrodyn_plot::Figure;
use macrodyn_runtime::{
    ModelBuilder, analysis,
    drawing::suits_log_scale,
    io::{curve_file, files::check_writable, json, state_file},
    record,
    report::{self, Extras},
    solver::Times,
};

use crate::{
    arguments::{FixedPointArguments, ModelArguments, OptimiseArguments},
    exit::Exit,
    output::{self, Format, Outputs},
    progress,
    results::FORMATS,
    terminal,
};

pub fn eval(model: &ModelArguments, seed: u64, extras: Extras, files: &[PathBuf]) -> Result<(), Exit> {
    let outputs = Outputs::new(files, &[Format::Json])?;
    let builder = model.builder()?;
    model.refuse_overwrite(|| builder.files(), files, None)?;
    let (problem, _) = model.problem(&builder.seed(seed).compile()?)?;
    let report = report::evaluate(&problem, extras)?;
    terminal::warn(&Vec::from_iter(report["warning"].as_str().map(str::to_owned)));
    let saved = outputs.write(|_, file| json::write(file, &report));
    Exit::all([saved, output::print(|out| json::write(out, &report))])
}

pub fn fixed_point(arguments: &FixedPointArguments) -> Result<(), Exit> {
    if let Some((parameter, range)) = &arguments.search.continuation {
        return super::branch::follow(arguments, parameter, *range);
    } else if !arguments.columns.columns.is_empty() {
        return Err(Exit::BadInput("--columns needs --continue, since a single point is no table".to_owned()));
    }
    let outputs = Outputs::new(&arguments.output, &[Format::Json])?;
    arguments.final_state.iter().try_for_each(|path| check_writable(path))?;
    let builder = arguments.model.builder()?.seed(arguments.seed.seed);
    arguments.model.refuse_overwrite(|| builder.files(), &arguments.output, arguments.final_state.as_ref())?;
    let (problem, _) = arguments.model.problem(&builder.compile()?)?;
    let search = arguments.search.options().search(problem).options(arguments.solver.integration(Times::default()));
    let found = search.watch(progress::watcher(analysis::describe_steps)).solve()?;
    terminal::warn(&found.warnings);
    let report = report::fixed_point(&found);
    let saved = outputs.write(|_, file| json::write(file, &report));
    let kept = arguments.final_state.iter().try_for_each(|path| state_file::write(path, &found.state));
    Exit::all([saved, kept.map_err(Exit::from), output::print(|out| json::write(out, &report))])
}

pub fn optimise(arguments: &OptimiseArguments) -> Result<(), Exit> {
    let outputs = Outputs::new(&arguments.output, &FORMATS)?;
    arguments.final_state.iter().try_for_each(|path| check_writable(path))?;
    let builder = arguments.stop.iter().fold(arguments.model.builder()?.seed(arguments.seed.seed), ModelBuilder::stop);
    let builder = arguments.controls.apply(builder);
    arguments.model.refuse_overwrite(|| builder.files(), &arguments.output, arguments.final_state.as_ref())?;
    let model = builder.compile()?;
    let (problem, reported) = arguments.model.problem(&model)?;
    let integration = arguments.solver.integration(Times { until: arguments.until, ..Times::default() });
    let search = arguments.controls.options().search(problem).options(integration.clone());
    let best = search.watch(progress::watcher(analysis::describe_runs)).solve()?;
    terminal::warn(best.curve.warnings()[reported..].iter().chain(&best.warnings));

    let (columns, rows) = best.table();
    let (end, values) = (best.curve.last(), best.controls.iter().flat_map(|(_, values)| values.iter().copied()));
    let axes = Figure::new("alpha", if columns.len() == 2 { &columns[1] } else { "" }).title(model.title());
    let figure = best.controls.iter().fold(axes.log_y(suits_log_scale(values)), |figure, (name, values)| {
        let held = values.last().map(|&last| (end.alpha(), last));
        figure.line(name, best.times.iter().copied().zip(values.iter().copied()).chain(held))
    });
    let report = report::optimum(&best);
    let saved = outputs.write(|format, file| match format {
        Format::Csv => curve_file::write_csv(file, &columns, &rows),
        Format::Json => {
            curve_file::write_json(file, record::optimum(&model, &integration, &best), &columns, rows.clone().into())
        }
        Format::Svg | Format::Png => format.draw(&figure, file),
    });
    let kept = arguments.final_state.iter().try_for_each(|path| state_file::write(path, &end));
    Exit::all([saved, kept.map_err(Exit::from), output::print(|out| json::write(out, &report))])?;
    if best.was_interrupted {
        Err(Exit::Failure("the search was interrupted, so this is only the best so far".to_owned()))
    } else {
        Ok(())
    }
}
