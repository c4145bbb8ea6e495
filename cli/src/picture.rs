//! What is drawn of a table: lines, or a heat map.

use macrodyn_plot::{Error, Figure, HeatMap};
use macrodyn_runtime::{drawing::Drawing, heat_map::Cells};

pub trait Picture {
    fn svg(&self) -> Result<String, Error>;
    fn png(&self) -> Result<Vec<u8>, Error>;
    fn text(&self, columns: usize) -> Result<String, Error>;
}

macro_rules! picture {
    ($($kind:ty),*) => {$(
        impl Picture for $kind {
            fn svg(&self) -> Result<String, Error> {
                self.svg()
            }

            fn png(&self) -> Result<Vec<u8>, Error> {
                self.png()
            }

            fn text(&self, columns: usize) -> Result<String, Error> {
                self.text(columns)
            }
        }
    )*};
}

picture!(Figure, HeatMap);

pub fn figure(drawing: &Drawing) -> Figure {
    let axes = Figure::new(&drawing.x, drawing.y().unwrap_or_default());
    let figure = drawing.labelled().fold(axes, |figure, (label, line)| {
        if let Some(errors) = &line.errors {
            return figure.measurements(label, line.points.iter().zip(errors).map(|(&(x, y), &error)| (x, y, error)));
        }
        let figure = figure.line(label, line.points.iter().copied()).between(line.band.iter().flatten().copied());
        line.unstable.iter().fold(figure, |figure, pieces| figure.unstable(pieces.iter().copied()))
    });
    drawing.marks.iter().fold(figure, |figure, (label, points)| figure.marks(*label, points.iter().copied()))
}

/// Each scale is logarithmic if it suits that, or is asked to be.
pub fn heat_map(cells: Cells, asked: [bool; 3]) -> HeatMap {
    HeatMap::new(cells.labels, cells.points).log([0, 1, 2].map(|at| cells.logarithmic[at] || asked[at]))
}
