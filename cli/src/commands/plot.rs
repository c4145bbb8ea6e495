//! `macrodyn plot`.

use macrodyn_runtime::{
    drawing::{Drawing, Request},
    heat_map::Cells,
    io::{
        columns::{self, TIMES},
        curve_file,
        table::Table,
    },
};

use crate::{
    arguments::PlotArguments,
    exit::Exit,
    output::{self, Format, Outputs},
    picture::{self, Picture},
    terminal,
};

pub fn plot(arguments: &PlotArguments) -> Result<(), Exit> {
    let outputs = Outputs::new(&arguments.output, &[Format::Svg, Format::Png])?;
    // A branch has no time.
    let (mut tables, keys) =
        (Vec::new(), arguments.x.as_deref().map_or([&TIMES[..], &["unstable"]].concat(), |x| vec![x]));
    for path in &arguments.files {
        let label =
            if arguments.files.len() > 1 { path.with_extension("").display().to_string() } else { String::new() };
        tables.push((label, curve_file::read(path, &keys)?));
    }
    let is_empty_shard =
        |table: &Table| table.swept().is_some() && table.texts("alpha").is_ok_and(|cells| cells.is_empty());
    if !tables.iter().all(|(_, table)| is_empty_shard(table)) {
        tables.retain(|(_, table)| !is_empty_shard(table));
    }
    let y = arguments.y.iter().flat_map(|list| columns::listed(list)).collect();
    let z = arguments.z.as_ref().map(|name| columns::listed(name).join(","));
    let (request, &PlotArguments { log_x, log_y, log_z, .. }) = (Request { x: arguments.x.clone(), y, z }, arguments);
    let figure: Box<dyn Picture> = match Cells::of(&tables, &request)? {
        Some(cells) => Box::new(picture::heat_map(cells, [log_x, log_y, log_z])),
        None if log_z => return Err(Exit::BadInput("--log-z is for a heat map, which --z asks for".to_owned())),
        None => Box::new(picture::figure(&Drawing::of(&tables, &request)?).log_x(log_x).log_y(log_y)),
    };
    let bad_input = |error: macrodyn_plot::Error| Exit::BadInput(error.to_string());
    if arguments.output.is_empty() {
        let text = figure.text(terminal::width()).map_err(bad_input)?;
        return output::print(|out| out.write_all(text.as_bytes()));
    }
    figure.svg().map_err(bad_input)?;
    outputs.write(|format, file| format.draw(&*figure, file))
}
