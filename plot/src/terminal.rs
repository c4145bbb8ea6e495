//! A figure in Braille dots.

use textplots::{Chart, Plot, Shape};

use crate::{Error, Figure};

/// In dots, of which a character has two by four.
const WIDTH: u32 = 120;
const HEIGHT: u32 = 48;

impl Figure {
    /// A small plot of the first line, for a terminal.
    pub fn text(&self) -> Result<String, Error> {
        let first = Self { series: self.series.iter().take(1).cloned().collect(), ..self.clone() };
        let (strokes, [x, y]) = first.lay_out()?;
        let placed = |stroke: &Vec<(f64, f64)>| {
            stroke.iter().map(|point| (x.place(point.0) as f32, y.place(point.1) as f32)).collect()
        };
        let strokes: Vec<Vec<_>> = strokes[0].iter().map(placed).collect();
        let shapes: Vec<_> = strokes
            .iter()
            .map(|stroke| if stroke.len() > 1 { Shape::Lines(stroke) } else { Shape::Points(stroke) })
            .collect();
        let mut chart = Chart::new_with_y_range(WIDTH, HEIGHT, 0.0, x.last_tick as f32, 0.0, y.last_tick as f32);
        let chart = shapes.iter().fold(&mut chart, |chart, shape| chart.lineplot(shape));
        chart.figures();
        let frame = chart.frame();

        let (top, bottom, last_row) = (y.label(y.last_tick), y.label(0.0), frame.lines().count() - 1);
        let margin = top.len().max(bottom.len());
        let mut text = format!("{:margin$}  {}\n", "", first.series[0].label);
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
        let half = WIDTH as usize / 4;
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
