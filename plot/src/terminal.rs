//! A figure in Braille dots.

use textplots::{Chart, Plot, Shape};

use crate::{error::Error, figure::Figure};

/// In dots, of which a character has two by four.
const HEIGHT: u32 = 48;
/// More lines than this are only counted.
const NAMED: usize = 8;

impl Figure {
    /// A small plot of all lines alike, for a terminal with this many columns.
    pub fn text(&self, columns: usize) -> Result<String, Error> {
        let (strokes, [x, y]) = self.lay_out()?;
        let (top, bottom) = (y.label(y.last_tick), y.label(0.0));
        let margin = top.len().max(bottom.len());
        let half = (columns.saturating_sub(margin + 3) / 2).clamp(8, 30);
        let placed = |stroke: &Vec<(f64, f64)>| {
            stroke.iter().map(|point| (x.place(point.0) as f32, y.place(point.1) as f32)).collect()
        };
        let strokes: Vec<Vec<_>> = strokes.iter().flatten().map(placed).collect();
        let shapes: Vec<_> = strokes
            .iter()
            .map(|stroke| if stroke.len() > 1 { Shape::Lines(stroke) } else { Shape::Points(stroke) })
            .collect();
        let mut chart =
            Chart::new_with_y_range(4 * half as u32, HEIGHT, 0.0, x.last_tick as f32, 0.0, y.last_tick as f32);
        let chart = shapes.iter().fold(&mut chart, |chart, shape| chart.lineplot(shape));
        chart.figures();
        let frame = chart.frame();

        let last_row = frame.lines().count() - 1;
        let labels: Vec<_> = self.series.iter().map(|series| series.label.replace(char::is_control, " ")).collect();
        let heading = if labels.len() > NAMED { format!("{} lines", labels.len()) } else { labels.join(", ") };
        let mut text = format!("{:margin$}  {heading}\n", "");
        for (row, dots) in frame.lines().enumerate() {
            let label = if row == 0 {
                &top
            } else if row == last_row {
                &bottom
            } else {
                ""
            };
            text += &format!("{label:>margin$} │{dots}\n");
        }

        let end = format!("{} = {}", self.labels[0], x.label(x.last_tick));
        Ok(text
            + &format!(
                "{:margin$} └{}\n{:margin$}  {:half$}{end:>half$}\n",
                "",
                "─".repeat(2 * half),
                "",
                x.label(0.0)
            ))
    }
}
