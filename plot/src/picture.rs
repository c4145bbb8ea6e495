//! A figure as SVG or PNG.

use std::sync::Arc;

use kuva::{
    TickFormat,
    plot::{BandPlot, LinePlot, ScatterPlot},
    render::{layout::Layout, plots::Plot},
};

use crate::{
    axis::Axis,
    error::Error,
    figure::{Figure, Series},
};

/// First Okabe and Ito's colours, which stay apart for colour-blind readers.
const COLOURS: [&str; 14] = [
    "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#7f3c8d", "#999933", "#882255",
    "#888888", "#44ddbb", "#332288", "#ff6677",
];
/// A longer legend would not fit beside the frame.
const LEGEND_ENTRIES: usize = 24;
/// In ticks. It keeps a curve that ends at a round value off the frame.
const MARGIN: f64 = 0.1;
const PIXELS_PER_POINT: f32 = 2.0;

/// Text that the library shows as it is: `$` would start mathematics, and XML has no control characters.
fn literal(text: &str) -> String {
    text.replace('$', r"\$").replace(char::is_control, " ")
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
            series.points.iter().zip(&series.band).map(|(point, width)| {
                (x.place(self.scaled(point.0, 0)), height(point.1 - width), height(point.1 + width))
            });
        let (across, low, high): (Vec<_>, Vec<_>, Vec<_>) = edges.filter(|own| own.0.is_finite()).collect();
        (across.len() > 1).then(|| BandPlot::new(across, low, high).with_opacity(0.25))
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
