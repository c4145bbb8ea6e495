//! `macrodyn fixed-point` and `macrodyn optimise`.

use macrodyn_plot::Figure;
use macrodyn_runtime::{
    check_writable, curve_file,
    drawing::spans_orders,
    record, report,
    solver::{Progress, Times, short},
    state_file,
};
use serde_json::json;

use crate::{
    arguments::{FixedPointArguments, OptimiseArguments},
    exit::Exit,
    output::{self, Format, Outputs},
    progress,
    results::FORMATS,
};

pub fn fixed_point(arguments: &FixedPointArguments) -> Result<(), Exit> {
    let outputs = Outputs::new(&arguments.output, &[Format::Json])?;
    arguments.final_state.iter().try_for_each(|path| check_writable(path))?;
    let builder = arguments.model.builder()?.seed(arguments.seed.seed);
    arguments.model.protect(|| builder.files(), &arguments.output, arguments.final_state.as_ref())?;
    let (problem, _) = arguments.model.problem(&builder.compile()?)?;
    let search = problem.fixed_point().options(arguments.solver.integration(Times::default()));
    let search = arguments.search.after.iter().fold(search, |search, &alpha| search.after(alpha));
    let search = arguments.search.maximise_escape.iter().fold(search, |search, name| search.maximise_escape(name));
    let found = search.watch(progress::watcher(progress::steps)).solve()?;
    output::warn(&found.warnings);
    let report = report::fixed_point(&found);
    let saved = outputs.write(|_, file| report::write_json(file, &report));
    let kept = arguments.final_state.iter().try_for_each(|path| state_file::write(path, &found.state));
    Exit::all([saved, kept.map_err(Exit::from), output::print(|out| report::write_json(out, &report))])
}

pub fn optimise(arguments: &OptimiseArguments) -> Result<(), Exit> {
    let outputs = Outputs::new(&arguments.output, &FORMATS)?;
    arguments.final_state.iter().try_for_each(|path| check_writable(path))?;
    let builder = arguments
        .stop
        .iter()
        .fold(arguments.model.builder()?.seed(arguments.seed.seed), |builder, condition| builder.stop(condition));
    let builder = arguments.controls.applied(builder);
    arguments.model.protect(|| builder.files(), &arguments.output, arguments.final_state.as_ref())?;
    let model = builder.compile()?;
    let (problem, told) = arguments.model.problem(&model)?;
    let integration = arguments.solver.integration(Times { until: arguments.until, ..Times::default() });
    let search = problem.optimise().options(integration.clone());
    let search =
        arguments.controls.bounds().into_iter().fold(search, |own, (name, low, high)| own.within(&name, low..high));
    let describe = |progress: Progress| {
        format!(
            "{} runs{}",
            progress.steps,
            progress.best.map(|best| format!(", best {}", short(best))).unwrap_or_default()
        )
    };
    let best = if arguments.controls.constant { search.constant() } else { search }
        .watch(progress::watcher(describe))
        .solve()?;
    output::warn(best.curve.warnings()[told..].iter().chain(&best.warnings));

    let (columns, rows) = best.table();
    let (end, values) = (best.curve.last(), best.controls.iter().flat_map(|own| own.1.iter().copied()));
    let axes = Figure::new("alpha", if columns.len() == 2 { &columns[1] } else { "" }).title(model.title());
    let figure = best.controls.iter().fold(axes.log_y(spans_orders(values)), |figure, (name, values)| {
        let held = values.last().map(|&last| (end.alpha(), last));
        figure.line(name, best.times.iter().copied().zip(values.iter().copied()).chain(held))
    });
    let report = report::optimum(&best);
    let saved = outputs.write(|format, file| match format {
        Format::Csv => curve_file::write_csv(file, &columns, &rows),
        Format::Json => {
            curve_file::write_json(file, record::optimum(&model, &integration, &best), &columns, json!(rows))
        }
        Format::Svg | Format::Png => format.draw(&figure, file),
    });
    let kept = arguments.final_state.iter().try_for_each(|path| state_file::write(path, &end));
    Exit::all([saved, kept.map_err(Exit::from), output::print(|out| report::write_json(out, &report))])?;
    if best.was_interrupted {
        Err(Exit::Failure("the search was interrupted, so this is only the best so far".to_owned()))
    } else {
        Ok(())
    }
}
