//! A figure as SVG or PNG.

use std::sync::Arc;

use kuva::{
    TickFormat,
    plot::{BandPlot, LinePlot, MarkerShape, ScatterPlot},
    render::{layout::Layout, plots::Plot},
};

use crate::{
    axis::Axis,
    error::Error,
    figure::{Figure, Series, Strokes},
};

/// First Okabe and Ito's colours, which stay apart for colour-blind readers.
const COLOURS: [&str; 14] = [
    "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#7f3c8d", "#999933", "#882255",
    "#888888", "#44ddbb", "#332288", "#ff6677",
];
/// The lengths of a dash and of a gap, as parts of the frame.
const DASH: [f64; 2] = [0.013, 0.012];
const SHAPES: [MarkerShape; 4] =
    [MarkerShape::Circle, MarkerShape::Square, MarkerShape::Triangle, MarkerShape::Diamond];
/// A longer legend would not fit beside the frame.
const LEGEND_ENTRIES: usize = 24;
/// In ticks. It keeps a curve that ends at a round value off the frame.
const MARGIN: f64 = 0.1;
pub const PIXELS_PER_POINT: f32 = 2.0;

/// Text that the library shows as it is: `$` would start mathematics, and XML has no control characters.
pub fn literal(text: &str) -> String {
    text.replace('$', r"\$").replace(char::is_control, " ")
}

/// The dashes of a stroke. In a PNG the library starts its own anew at each point, so close points would look solid.
fn dashes(stroke: &[(f64, f64)], [x, y]: [Axis; 2]) -> Strokes {
    let (mut parts, mut left) = (vec![vec![stroke[0]]], DASH[0]);
    for ends in stroke.windows(2) {
        let (across, up) = (ends[1].0 - ends[0].0, ends[1].1 - ends[0].1);
        let length = (across / x.last_tick).hypot(up / y.last_tick);
        while left < length {
            let cut = (ends[0].0 + across * left / length, ends[0].1 + up * left / length);
            parts.last_mut().into_iter().for_each(|own| own.push(cut));
            left += DASH[parts.len() % 2];
            parts.push(vec![cut]);
        }
        parts.last_mut().into_iter().for_each(|own| own.push(ends[1]));
        left -= length;
    }
    parts.into_iter().step_by(2).collect()
}

impl Figure {
    /// A bar ends at the frame, also where a logarithmic axis cannot show its lower end.
    fn dots(&self, points: &[(f64, f64)], errors: &[f64], [x, y]: [Axis; 2]) -> ScatterPlot {
        let height = |value: f64| y.place(self.scaled(value, 1));
        let dot = |(point, error): (&(f64, f64), &f64)| {
            let (across, up) = (x.place(self.scaled(point.0, 0)), height(point.1));
            let ends = [height(point.1 - error).max(-MARGIN), height(point.1 + error).min(y.last_tick + MARGIN)];
            (across.is_finite() && up.is_finite()).then_some(((across, up), (up - ends[0], ends[1] - up)))
        };
        let (places, bars): (Vec<_>, Vec<_>) = points.iter().zip(errors).filter_map(dot).unzip();
        ScatterPlot::new().with_data(places).with_y_err_asymmetric(bars).with_size(2.5)
    }

    /// A band ends at the frame too.
    fn shade(&self, series: &Series, [x, y]: [Axis; 2]) -> Option<BandPlot> {
        let height = |value: f64| y.place(self.scaled(value, 1)).max(-MARGIN).min(y.last_tick + MARGIN);
        let edges =
            series.points.iter().zip(&series.band).filter(|own| !own.0.1.is_nan()).map(|(point, &(low, high))| {
                (
                    x.place(self.scaled(point.0, 0)),
                    height(low),
                    if high.is_nan() { y.last_tick + MARGIN } else { height(high) },
                )
            });
        let (across, low, high): (Vec<_>, Vec<_>, Vec<_>) = edges.filter(|own| own.0.is_finite()).collect();
        (across.len() > 1).then(|| BandPlot::new(across, low, high).with_opacity(0.25))
    }

    /// The parts of a branch that are solid or dashed. Alone, it has the meaning of each in the legend.
    fn branch(&self, series: &Series, pieces: &[bool], [x, y]: [Axis; 2]) -> Vec<LinePlot> {
        let place = |point: &(f64, f64)| (self.scaled(point.0, 0), self.scaled(point.1, 1));
        let is_shown = |point: &(f64, f64)| place(point).0.is_finite() && place(point).1.is_finite();
        let kinds = series.points.windows(2).zip(pieces).map(|(ends, &own)| ends.iter().all(is_shown).then_some(own));
        let (kinds, mut first, mut named, mut lines) = (kinds.collect::<Vec<_>>(), 0, Vec::new(), Vec::new());
        for run in kinds.chunk_by(|left, right| left == right) {
            let points = series.points[first..=first + run.len()].iter().map(place);
            first += run.len();
            let Some(is_unstable) = run[0] else { continue };
            let stroke: Vec<_> = points.map(|own| (x.place(own.0), y.place(own.1))).collect();
            let strokes = if is_unstable { dashes(&stroke, [x, y]) } else { vec![stroke] };
            let mut parts = strokes.into_iter().map(|own| LinePlot::new().with_data(own).with_stroke_width(2.0));
            // The legend shows the style of the first.
            let Some(line) = parts.next().map(|own| if is_unstable { own.with_dashed() } else { own }) else {
                continue;
            };
            let label =
                if self.series.len() > 1 { &series.label } else { ["stable", "unstable"][usize::from(is_unstable)] };
            if is_unstable && self.series.len() > 1 && kinds.contains(&Some(false)) {
                // Among several, a branch is named by a solid part if it has one.
                lines.extend([line].into_iter().chain(parts));
                continue;
            }
            let is_new = !named.contains(&label) && self.series.len() <= LEGEND_ENTRIES;
            named.push(label);
            lines.push(if is_new { line.with_legend(literal(label)) } else { line });
            lines.extend(parts);
        }
        lines
    }

    fn plots(&self) -> Result<(Vec<Plot>, Layout), Error> {
        let (strokes, [x, y]) = self.lay_out()?;
        let has_legend = (2..=LEGEND_ENTRIES).contains(&self.series.len());
        // As many sets of dots as lines are taken for their measurements, in the same order.
        let is_paired = 2 * self.series.iter().filter(|series| series.errors.is_some()).count() == self.series.len();
        let mut plots: Vec<Plot> = Vec::new();
        for (number, (series, strokes)) in self.series.iter().zip(strokes).enumerate() {
            let is_alike = |other: &&Series| !is_paired || other.errors.is_some() == series.errors.is_some();
            let colour = COLOURS[self.series[..number].iter().filter(is_alike).count() % COLOURS.len()];
            if let Some(errors) = &series.errors {
                let dots = self.dots(&series.points, errors, [x, y]).with_color(colour);
                let dots = if has_legend { dots.with_legend(literal(&series.label)) } else { dots };
                plots.extend((!strokes.is_empty()).then(|| dots.into()));
                continue;
            }
            if let Some(pieces) = series.unstable.as_ref().filter(|own| !own.is_empty()) {
                plots.extend(self.branch(series, pieces, [x, y]).into_iter().map(|own| own.with_color(colour).into()));
                continue;
            }
            plots.extend(self.shade(series, [x, y]).map(|own| own.with_color(colour).into()));
            for (position, stroke) in strokes.iter().enumerate() {
                let points = stroke.iter().map(|point| (x.place(point.0), y.place(point.1)));
                if stroke.len() == 1 {
                    plots.push(ScatterPlot::new().with_data(points.clone()).with_color(colour).into());
                }
                let line = LinePlot::new().with_data(points).with_color(colour).with_stroke_width(2.0);
                plots.push(
                    if position == 0 && has_legend { line.with_legend(literal(&series.label)) } else { line }.into(),
                );
            }
        }
        for (marks, &shape) in self.marks.iter().zip(SHAPES.iter().cycle()) {
            let points = marks.points.iter().map(|own| (self.scaled(own.0, 0), self.scaled(own.1, 1)));
            let places: Vec<_> =
                points.filter(|own| (own.0 + own.1).is_finite()).map(|own| (x.place(own.0), y.place(own.1))).collect();
            let dots = ScatterPlot::new().with_marker(shape).with_size(4.5).with_color("#000000");
            plots
                .extend((!places.is_empty()).then(|| dots.with_data(places).with_legend(literal(&marks.label)).into()));
        }
        let ticks = |axis: Axis| TickFormat::Custom(Arc::new(move |tick| axis.label(tick)));
        let layout = Layout::auto_from_plots(&plots)
            .with_x_label(literal(&self.labels[0]))
            .with_y_label(literal(&self.labels[1]))
            .with_x_axis_min(0.0)
            .with_y_axis_min(-MARGIN)
            .with_x_axis_max(x.last_tick)
            .with_y_axis_max(y.last_tick + MARGIN)
            .with_x_tick_step(1.0)
            .with_y_tick_step(1.0)
            .with_x_tick_format(ticks(x))
            .with_y_tick_format(ticks(y));
        Ok((
            plots,
            if self.title.is_empty() { layout } else { layout.with_title(literal(&self.title)).with_title_wrap(60) },
        ))
    }

    /// The text of an SVG file.
    pub fn svg(&self) -> Result<String, Error> {
        let (plots, layout) = self.plots()?;
        Ok(kuva::render_to_svg(plots, layout))
    }

    /// The bytes of a PNG file.
    pub fn png(&self) -> Result<Vec<u8>, Error> {
        let (plots, layout) = self.plots()?;
        kuva::render_to_png(plots, layout, PIXELS_PER_POINT).map_err(Error::Render)
    }
}
