//! `macrodyn plot`.

use macrodyn_plot::Figure;
use macrodyn_runtime::{
    drawing::{Drawing, Request},
    io::{columns::TIMES, curve_file, table::Table},
};

use crate::{
    arguments::PlotArguments,
    exit::Exit,
    output::{self, Format, Outputs},
    terminal,
};

pub fn plot(arguments: &PlotArguments) -> Result<(), Exit> {
    let outputs = Outputs::new(&arguments.output, &[Format::Svg, Format::Png])?;
    let (mut tables, keys) = (Vec::new(), arguments.x.as_deref().map_or(TIMES.to_vec(), |x| vec![x]));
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
    let request =
        Request { x: arguments.x.clone(), y: arguments.y.iter().flat_map(|list| column_names(list)).collect() };
    let figure = figure(&Drawing::of(&tables, &request)?).log_x(arguments.log_x).log_y(arguments.log_y);
    let bad_input = |error: macrodyn_plot::Error| Exit::BadInput(error.to_string());
    if arguments.output.is_empty() {
        let text = figure.text(terminal::width()).map_err(bad_input)?;
        return output::print(|out| out.write_all(text.as_bytes()));
    }
    figure.svg().map_err(bad_input)?;
    outputs.write(|format, file| format.draw(&figure, file))
}

pub fn figure(drawing: &Drawing) -> Figure {
    let axes = Figure::new(&drawing.x, drawing.y().unwrap_or_default());
    drawing.labelled().fold(axes, |figure, (label, line)| match &line.errors {
        Some(errors) => {
            figure.measurements(label, line.points.iter().zip(errors).map(|(&(x, y), &error)| (x, y, error)))
        }
        None => figure.line(label, line.points.iter().copied()).band(line.deviations.iter().flatten().copied()),
    })
}

/// The names in a list with commas, where `Q[1,2]` is one name and stands for `Q_1_2`.
fn column_names(list: &str) -> Vec<String> {
    let mut is_inside = false;
    let spell = |character: char| {
        is_inside = character == '[' || is_inside && character != ']';
        match character {
            ']' | ' ' if is_inside || character == ']' => None,
            '[' | ',' if is_inside => Some('_'),
            _ => Some(character),
        }
    };
    list.chars().filter_map(spell).collect::<String>().split(',').map(|name| name.trim().to_owned()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commas_in_brackets_separate_indices() {
        assert_eq!(column_names("eps_g, Q[1, 2],R"), ["eps_g", "Q_1_2", "R"]);
    }
}
