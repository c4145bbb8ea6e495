//! The rows of a run, a simulation or a training, as files and on standard output.

use std::io::{self, IsTerminal, Write};

use macrodyn_plot::Figure;
use macrodyn_runtime::{
    drawing::suits_log_scale,
    io::{
        curve_file,
        json::Record,
        selection::{Selection, picked},
    },
    solver::short,
};
use serde_json::Value;

use crate::{
    exit::Exit,
    output::{self, Format, Outputs},
    terminal,
};

pub const FORMATS: [Format; 4] = [Format::Csv, Format::Json, Format::Svg, Format::Png];
/// The most lines in a run's own figure and summary.
const MAX_SHOWN: usize = 7;

pub struct Results<'a> {
    pub title: String,
    pub columns: &'a [String],
    pub rows: &'a [Vec<f64>],
    /// Those to write, and to show.
    pub selection: &'a Selection,
    /// How many columns after the first are worth showing: the outputs, or the states of a model that has none.
    pub shown: usize,
    /// Why it ended before its time.
    pub failure: Option<String>,
}

impl Results<'_> {
    /// The names and the places of the columns that are drawn.
    pub fn shown_columns(&self) -> impl Iterator<Item = (&str, usize)> {
        let named = Some(self.selection.results(self.columns)).filter(|own| !own.is_empty());
        let places = named.unwrap_or_else(|| (1..self.columns.len()).take(self.shown.min(MAX_SHOWN)).collect());
        places.into_iter().map(|at| (self.columns[at].as_str(), at))
    }

    /// Empty axes that suit the shown columns.
    pub fn axes(&self, log_x: bool) -> Figure {
        self.axes_for(&self.shown_columns().collect::<Vec<_>>(), log_x)
    }

    pub fn axes_for(&self, columns: &[(&str, usize)], log_x: bool) -> Figure {
        let values = self.rows.iter().flat_map(|row| columns.iter().map(|column| row[column.1]));
        Figure::new(&self.columns[0], if let [only] = columns { only.0 } else { "" })
            .title(&self.title)
            .log_x(log_x)
            .log_y(suits_log_scale(values))
    }

    fn cells(&self, places: &[usize]) -> impl Iterator<Item = Vec<Value>> {
        curve_file::cells(self.columns, self.rows).map(|row| picked(&row, places))
    }

    /// Writes the files. `record` describes the run, for JSON.
    pub fn save(&self, outputs: &Outputs, figure: &Figure, record: impl Fn() -> Record) -> Result<(), Exit> {
        let places = self.selection.places(self.columns)?;
        let names = picked(self.columns, &places);
        outputs.write(|format, file| match format {
            Format::Csv => curve_file::write_cells(file, &names, self.cells(&places)),
            Format::Json => curve_file::write_json(file, record(), &names, self.cells(&places).collect()),
            Format::Svg | Format::Png => format.draw(figure, file),
        })
    }

    /// Prints the rows, or on a terminal a summary that ends with `effort`. Then reports what has failed.
    pub fn finish(self, saved: Result<(), Exit>, figure: &Figure, effort: &str) -> Result<(), Exit> {
        let printed = if io::stdout().is_terminal() {
            output::print(|out| self.summarise(out, figure, effort))
        } else {
            let places = self.selection.places(self.columns)?;
            output::print(|out| curve_file::write_cells(out, &picked(self.columns, &places), self.cells(&places)))
        };
        Exit::all([saved, printed, self.failure.map(Exit::Failure).map_or(Ok(()), Err)])
    }

    fn summarise(&self, out: &mut dyn Write, figure: &Figure, effort: &str) -> io::Result<()> {
        let (Some(first), Some(last)) = (self.rows.first(), self.rows.last()) else { return Ok(()) };
        writeln!(out, "{}\n\n{}", self.title, figure.text(terminal::width()).unwrap_or_default())?;
        let lines: Vec<_> = [(self.columns[0].as_str(), 0)].into_iter().chain(self.shown_columns()).collect();
        let width = lines.iter().map(|(name, _)| name.chars().count()).max().unwrap_or_default();
        for (name, column) in lines {
            writeln!(out, "{name:width$}  {} → {}", short(first[column]), short(last[column]))?;
        }
        writeln!(out, "{effort}; {} rows, which -o FILE.csv or a pipe gives", self.rows.len())
    }
}
