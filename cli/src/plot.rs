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
    // Each line: its file, its column, its points, and their standard errors if it has them.
    let mut lines = Vec::new();
    let asked: Vec<_> = arguments.y.iter().flat_map(|list| column_names(list)).collect();
    for path in &arguments.files {
        let table = curve_file::read(path, &arguments.x)?;
        let wanted = wanted_columns(&table, &arguments.x, &asked);
        if lines.len() + wanted.len() > LINES {
            return Err(Exit::BadInput(format!("a plot has at most {LINES} lines; name single columns with --y")));
        }
        let columns = table.columns(&[vec![arguments.x.as_str()], wanted.clone()].concat())?;
        for (name, column) in wanted.into_iter().zip(&columns[1..]) {
            let points: Vec<_> = columns[0].iter().copied().zip(column.iter().copied()).collect();
            let errors = table.names().iter().find(|other| other.strip_suffix("_se") == Some(name));
            let errors = errors.map(|errors| table.columns(&[errors])).transpose()?.map(|mut only| only.remove(0));
            lines.push((path, name.to_owned(), points, errors));
        }
    }
    let one_column = lines.first().map(|line| line.1.clone()).filter(|first| lines.iter().all(|line| line.1 == *first));
    let axes =
        Figure::new(&arguments.x, one_column.clone().unwrap_or_default()).logarithmic(arguments.log_x, arguments.log_y);
    let figure = lines.into_iter().fold(axes, |figure, (path, column, points, errors)| {
        let file = path.with_extension("").display().to_string();
        let label = match (arguments.files.len(), &one_column) {
            (1, _) => column,
            (_, Some(_)) => file,
            _ => format!("{file}: {column}"),
        };
        match errors {
            Some(errors) => {
                figure.measurements(label, points.into_iter().zip(errors).map(|((x, y), error)| (x, y, error)))
            }
            None => figure.line(label, points),
        }
    });
    let bad_input = |error: macrodyn_plot::Error| Exit::BadInput(error.to_string());
    if arguments.output.is_empty() {
        let text = figure.text(output::terminal_width()).map_err(bad_input)?;
        return output::print(|out| out.write_all(text.as_bytes()));
    }
    figure.svg().map_err(bad_input)?;
    outputs.write(|format, file| format.draw(&figure, file))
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

fn wanted_columns<'t>(table: &'t Table, x: &str, asked: &'t [String]) -> Vec<&'t str> {
    let names = || table.names().iter().map(String::as_str);
    if asked.is_empty() {
        let is_value =
            |name: &&str| !name.is_empty() && ![x, "alpha"].iter().any(|axis| name.eq_ignore_ascii_case(axis));
        return names().find(is_value).into_iter().collect();
    }
    let is_component =
        |marks: &str| marks.split('_').all(|mark| ["diag", "off"].contains(&mark) || mark.parse::<usize>().is_ok());
    let expand = |wanted: &'t String| {
        let components: Vec<_> =
            names().filter(|name| name.strip_prefix(&format!("{wanted}_")).is_some_and(is_component)).collect();
        if components.is_empty() || table.names().contains(wanted) { vec![wanted.as_str()] } else { components }
    };
    asked.iter().flat_map(expand).collect()
}
