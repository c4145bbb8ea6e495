//! `macrodyn plot`.

use macrodyn_plot::Figure;
use macrodyn_runtime::{Table, curve_file};

use crate::{
    arguments::PlotArguments,
    exit::Exit,
    output::{self, Format, Outputs},
};

/// More lines than this cannot be told apart.
const LINES: usize = 200;

pub fn plot(arguments: &PlotArguments) -> Result<(), Exit> {
    let outputs = Outputs::new(&arguments.output, &[Format::Svg, Format::Png])?;
    // Each line: its file, its column, and its points.
    let mut lines = Vec::new();
    for path in &arguments.files {
        let table = curve_file::read(path, &arguments.x)?;
        let wanted = wanted_columns(&table, arguments);
        if lines.len() + wanted.len() > LINES {
            return Err(Exit::BadInput(format!("a plot has at most {LINES} lines; name single columns with --y")));
        }
        let columns = table.columns(&[vec![arguments.x.as_str()], wanted.clone()].concat())?;
        for (name, column) in wanted.into_iter().zip(&columns[1..]) {
            let points: Vec<_> = columns[0].iter().copied().zip(column.iter().copied()).collect();
            lines.push((path, name.to_owned(), points));
        }
    }
    let one_column = lines.first().map(|line| line.1.clone()).filter(|first| lines.iter().all(|line| line.1 == *first));
    let axes =
        Figure::new(&arguments.x, one_column.clone().unwrap_or_default()).logarithmic(arguments.log_x, arguments.log_y);
    let figure = lines.into_iter().fold(axes, |figure, (path, column, points)| {
        let file = path.with_extension("").display().to_string();
        let label = match (arguments.files.len(), &one_column) {
            (1, _) => column,
            (_, Some(_)) => file,
            _ => format!("{file}: {column}"),
        };
        figure.line(label, points)
    });
    let bad_input = |error: macrodyn_plot::Error| Exit::BadInput(error.to_string());
    if arguments.output.is_empty() {
        let text = figure.text().map_err(bad_input)?;
        return output::print(|out| out.write_all(text.as_bytes()));
    }
    figure.svg().map_err(bad_input)?;
    outputs.write(|format, file| format.draw(&figure, file))
}

fn wanted_columns<'t>(table: &'t Table, arguments: &'t PlotArguments) -> Vec<&'t str> {
    let names = || table.names().iter().map(String::as_str);
    if arguments.y.is_empty() {
        let is_value = |name: &&str| {
            !name.is_empty() && ![&arguments.x, "alpha"].iter().any(|axis| name.eq_ignore_ascii_case(axis))
        };
        return names().find(is_value).into_iter().collect();
    }
    let expand = |wanted: &'t String| {
        let components: Vec<_> =
            names().filter(|name| name.strip_prefix(wanted).is_some_and(|rest| rest.starts_with('_'))).collect();
        if components.is_empty() || table.names().contains(wanted) { vec![wanted.as_str()] } else { components }
    };
    arguments.y.iter().flat_map(expand).collect()
}
