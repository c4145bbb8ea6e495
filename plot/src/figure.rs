//! What a figure holds, and its place on the axes.

use crate::{axis::Axis, error::Error};

/// One line of a figure.
#[derive(Clone, Debug, Default)]
pub struct Series {
    pub label: String,
    pub points: Vec<(f64, f64)>,
    /// For measurements, the error of each.
    pub errors: Option<Vec<f64>>,
    /// For a line, the lower and the upper edge of its band at each point.
    pub band: Vec<(f64, f64)>,
    /// For a branch of fixed points, whether it is unstable from each point to the next.
    pub unstable: Option<Vec<bool>>,
}

/// Lines on one set of axes.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Figure {
    pub(crate) title: String,
    pub(crate) labels: [String; 2],
    logarithmic: [bool; 2],
    pub(crate) series: Vec<Series>,
    /// Single points of each kind.
    pub(crate) marks: Vec<Series>,
}

/// The unbroken runs of one series, in the coordinates of the axes.
pub type Strokes = Vec<Vec<(f64, f64)>>;

impl Figure {
    /// An empty figure with these labels on its axes.
    pub fn new(x: impl Into<String>, y: impl Into<String>) -> Self {
        Self { labels: [x.into(), y.into()], ..Self::default() }
    }

    /// Puts a title above it.
    pub fn title(self, title: impl Into<String>) -> Self {
        Self { title: title.into(), ..self }
    }

    /// Chooses whether the horizontal axis is logarithmic.
    pub fn log_x(self, log_x: bool) -> Self {
        Self { logarithmic: [log_x, self.logarithmic[1]], ..self }
    }

    /// Chooses whether the vertical axis is logarithmic.
    pub fn log_y(self, log_y: bool) -> Self {
        Self { logarithmic: [self.logarithmic[0], log_y], ..self }
    }

    /// Adds a line. With several, a legend shows their labels.
    pub fn line(mut self, label: impl Into<String>, points: impl IntoIterator<Item = (f64, f64)>) -> Self {
        self.series.push(Series { label: label.into(), points: points.into_iter().collect(), ..Series::default() });
        self
    }

    /// Puts a band about the last line, which reaches so far on either side of each of its points.
    pub fn band(mut self, widths: impl IntoIterator<Item = f64>) -> Self {
        if let Some(series) = self.series.last_mut() {
            series.band = series.points.iter().zip(widths).map(|(own, width)| (own.1 - width, own.1 + width)).collect();
        }
        self
    }

    /// The same, from a lower and an upper edge at each point. One that is NaN is at the frame.
    pub fn between(mut self, edges: impl IntoIterator<Item = (f64, f64)>) -> Self {
        if let Some(series) = self.series.last_mut() {
            series.band = edges.into_iter().collect();
        }
        self
    }

    /// Makes the last line a branch of fixed points, and says of each piece between two points whether it is unstable.
    /// Those are dashed.
    pub fn unstable(mut self, pieces: impl IntoIterator<Item = bool>) -> Self {
        if let Some(series) = self.series.last_mut() {
            series.unstable = Some(pieces.into_iter().collect());
        }
        self
    }

    /// Marks some points on the lines. Each call takes the next shape, and the legend has its label if it has points.
    pub fn marks(mut self, label: impl Into<String>, points: impl IntoIterator<Item = (f64, f64)>) -> Self {
        self.marks.push(Series { label: label.into(), points: points.into_iter().collect(), ..Series::default() });
        self
    }

    /// Adds the outline of a histogram, from the edges of its bins and their counts.
    pub fn histogram(self, label: impl Into<String>, edges: &[f64], counts: &[usize]) -> Self {
        let bars = edges
            .windows(2)
            .zip(counts)
            .flat_map(|(bin, &count)| [(bin[0], 0.0), (bin[0], count as f64), (bin[1], count as f64), (bin[1], 0.0)]);
        self.line(label, bars)
    }

    /// Adds dots with error bars, each from x, y and the error of y.
    pub fn measurements(mut self, label: impl Into<String>, points: impl IntoIterator<Item = (f64, f64, f64)>) -> Self {
        let (points, errors) = points.into_iter().map(|(x, y, error)| ((x, y), error.abs())).unzip();
        self.series.push(Series { label: label.into(), points, errors: Some(errors), ..Series::default() });
        self
    }

    /// A value in the coordinates of an axis.
    pub(crate) fn scaled(&self, value: f64, axis: usize) -> f64 {
        if self.logarithmic[axis] { value.log10() } else { value }
    }

    /// The strokes of each series, and the axes that hold them. A point that cannot be shown leaves a gap.
    pub(crate) fn lay_out(&self) -> Result<(Vec<Strokes>, [Axis; 2]), Error> {
        let strokes = self.series.iter().map(|series| {
            let placed: Vec<_> = series.points.iter().map(|&(x, y)| (self.scaled(x, 0), self.scaled(y, 1))).collect();
            let runs = placed.split(|(x, y)| !x.is_finite() || !y.is_finite());
            runs.filter(|run| !run.is_empty()).map(<[_]>::to_vec).collect()
        });
        let strokes: Vec<Strokes> = strokes.collect();
        let points = || strokes.iter().flatten().flatten();
        let x = Axis::around(points().map(|point| point.0), self.logarithmic[0]).ok_or(Error::Empty)?;
        let y = Axis::around(points().map(|point| point.1), self.logarithmic[1]).ok_or(Error::Empty)?;
        Ok((strokes, [x, y]))
    }
}
