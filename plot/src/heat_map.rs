//! A value over a grid of two others, as colours.

use kuva::{
    backend::{png::PngBackend, svg::SvgBackend},
    plot::ColorMap,
    render::render::{Primitive, Scene, TextAnchor},
};

use crate::{
    error::Error,
    picture::{PIXELS_PER_POINT, literal},
    scale::Scale,
};

/// In points: the frame's size, its distance from the left, and the colour bar's width and its distance from the frame.
const FRAME: [f64; 2] = [520.0, 420.0];
const LEFT: f64 = 95.0;
const BAR: [f64; 2] = [20.0, 25.0];
const BAR_SLICES: usize = 100;
/// A negative value within this part of the greatest is a zero, but for the error of its run.
const ZERO: f64 = 1e-6;
/// The characters in a line of the title.
const TITLE_WIDTH: usize = 70;
/// For a terminal: from low to high, what stands for a blank, and the most lines.
const SHADES: [char; 5] = ['·', '░', '▒', '▓', '█'];
const BLANK: char = ' ';
const LINES: usize = 16;

/// A heat map with a colour bar. A cell that has no finite value is left blank, and crossed.
#[derive(Clone, Debug)]
#[must_use]
pub struct HeatMap {
    title: String,
    labels: [String; 3],
    logarithmic: [bool; 3],
    points: Vec<(f64, f64, f64)>,
}

/// The cells in their places.
struct Grid {
    scales: [Scale; 3],
    /// Along each axis, from 0 to 1.
    edges: [Vec<f64>; 2],
    /// By rows, from the bottom: the place of each on the colour bar.
    cells: Vec<Option<f64>>,
}

impl HeatMap {
    /// Each point is x, y and the value there. Its cell reaches halfway to the next x and y.
    pub fn new(labels: [impl Into<String>; 3], points: impl IntoIterator<Item = (f64, f64, f64)>) -> Self {
        let (labels, points) = (labels.map(Into::into), points.into_iter().collect());
        Self { title: String::new(), labels, logarithmic: [false; 3], points }
    }

    /// Puts a title above it.
    pub fn title(self, title: impl Into<String>) -> Self {
        Self { title: title.into(), ..self }
    }

    /// Chooses whether x, y and the colours are logarithmic. Zero then has the lowest colour, and a negative value none.
    pub fn log(self, logarithmic: [bool; 3]) -> Self {
        Self { logarithmic, ..self }
    }

    fn grid(&self) -> Result<Grid, Error> {
        let scaled = |value: f64, axis: usize| if self.logarithmic[axis] { value.log10() } else { value + 0.0 };
        let points = self.points.iter().map(|&(x, y, value)| ([scaled(x, 0), scaled(y, 1)], value));
        let points: Vec<_> = points.filter(|own| own.0.iter().all(|at| at.is_finite())).collect();
        let centres = [0, 1].map(|axis| {
            let mut centres: Vec<_> = points.iter().map(|own| own.0[axis]).collect();
            centres.sort_by(f64::total_cmp);
            centres.dedup();
            centres
        });
        if points.is_empty() {
            return Err(Error::Empty);
        } else if centres[0].len() * centres[1].len() > 4 * points.len().max(10_000) {
            return Err(Error::Render("the points do not lie on a grid".to_owned()));
        }
        let edges = centres.each_ref().map(|own| edges(own));
        let [x, y] = [0, 1].map(|axis| Scale::around(edges[axis].iter().copied(), self.logarithmic[axis]));
        let colours = Scale::around(points.iter().map(|own| scaled(own.1, 2)), self.logarithmic[2]);
        let mut cells = vec![None; centres[0].len() * centres[1].len()];
        let greatest = points.iter().map(|own| own.1).filter(|own| own.is_finite()).fold(0.0, f64::max);
        let least = if self.logarithmic[2] { -ZERO * greatest } else { f64::MIN };
        for (place, value) in points.into_iter().filter(|own| (least..=f64::MAX).contains(&own.1)) {
            let [column, row] = [0, 1].map(|axis| centres[axis].partition_point(|&own| own < place[axis]));
            cells[row * centres[0].len() + column] = Some(colours.place(scaled(value, 2)).max(0.0));
        }
        let edges = [(x, 0), (y, 1)].map(|(scale, axis)| edges[axis].iter().map(|&own| scale.place(own)).collect());
        Ok(Grid { scales: [x, y, colours], edges, cells })
    }

    fn scene(&self) -> Result<Scene, Error> {
        let Grid { scales, edges, cells } = self.grid()?;
        let title: Vec<_> = self.title.chars().collect();
        let top = 20.0 + 20.0 * title.len().div_ceil(TITLE_WIDTH) as f64;
        let (bar, bottom) = (LEFT + FRAME[0] + BAR[1], top + FRAME[1]);
        let mut canvas = Canvas(Scene::new(bar + BAR[0] + 95.0, bottom + 55.0));
        canvas.0.font_family = Some("DejaVu Sans, Liberation Sans, Arial, sans-serif".to_owned());
        let (across, up) = (|place: f64| LEFT + place * FRAME[0], |place: f64| bottom - place * FRAME[1]);

        for (cells, rows) in cells.chunks(edges[0].len() - 1).zip(edges[1].windows(2)) {
            for (cell, columns) in cells.iter().zip(edges[0].windows(2)) {
                canvas.cell([across(columns[0]), across(columns[1])], [up(rows[1]), up(rows[0])], *cell);
            }
        }
        for slice in 0..BAR_SLICES {
            let [low, middle, high] = [0.0, 0.5, 1.0].map(|part| (slice as f64 + part) / BAR_SLICES as f64);
            canvas.cell([bar, bar + BAR[0]], [up(high), up(low)], Some(middle));
        }
        canvas.rectangle([LEFT, across(1.0)], [top, bottom], None);
        canvas.rectangle([bar, bar + BAR[0]], [top, bottom], None);
        for (place, label) in scales[0].ticks() {
            canvas.line([across(place); 2], [bottom, bottom + 5.0], "black");
            canvas.text([across(place), bottom + 19.0], &label, 12, TextAnchor::Middle, None);
        }
        for (scale, edge, side) in [(scales[1], LEFT, -1.0), (scales[2], bar + BAR[0], 1.0)] {
            for (place, label) in scale.ticks() {
                let anchor = if side < 0.0 { TextAnchor::End } else { TextAnchor::Start };
                canvas.line([edge, edge + 5.0 * side], [up(place); 2], "black");
                canvas.text([edge + 8.0 * side, up(place) + 4.0], &label, 12, anchor, None);
            }
        }
        let places = [[across(0.5), bottom + 43.0], [22.0, up(0.5)], [bar + BAR[0] + 82.0, up(0.5)]];
        for (axis, (label, place)) in self.labels.iter().zip(places).enumerate() {
            canvas.text(place, label, 14, TextAnchor::Middle, (axis > 0).then_some(-90.0));
        }
        for (number, line) in title.chunks(TITLE_WIDTH).enumerate() {
            let place = [across(0.5), 26.0 + 20.0 * number as f64];
            canvas.text(place, &String::from_iter(line), 16, TextAnchor::Middle, None);
        }
        Ok(canvas.0)
    }

    /// The text of an SVG file.
    pub fn svg(&self) -> Result<String, Error> {
        Ok(SvgBackend.render_scene(&self.scene()?))
    }

    /// The bytes of a PNG file.
    pub fn png(&self) -> Result<Vec<u8>, Error> {
        PngBackend::new().with_scale(PIXELS_PER_POINT).render_scene(&self.scene()?).map_err(Error::Render)
    }

    /// A small map in shades, for a terminal with this many columns.
    pub fn text(&self, columns: usize) -> Result<String, Error> {
        let Grid { scales, edges, cells } = self.grid()?;
        let ([x, y, z], labels) =
            (scales.map(Scale::ends), self.labels.each_ref().map(|own| own.replace(char::is_control, " ")));
        let margin = y[0].len().max(y[1].len());
        let width = columns.saturating_sub(margin + 3).clamp(16, 60);
        let cell = |axis: usize, at: usize, count: usize| {
            edges[axis][1..].partition_point(|&edge| edge < (at as f64 + 0.5) / count as f64)
        };
        let mut text = format!(
            "{:margin$}  {} over {}: {} {} {}\n",
            "",
            labels[2],
            labels[1],
            z[0],
            String::from_iter(SHADES),
            z[1]
        );
        for line in (0..LINES).rev() {
            let row = &cells[cell(1, line, LINES) * (edges[0].len() - 1)..];
            let shade = |place: f64| SHADES[((place * SHADES.len() as f64) as usize).min(SHADES.len() - 1)];
            let shades: String = (0..width).map(|at| row[cell(0, at, width)].map_or(BLANK, shade)).collect();
            let label = [(0, &y[0]), (LINES - 1, &y[1])].into_iter().find(|own| own.0 == line).map_or("", |own| own.1);
            text += &format!("{label:>margin$} │{shades}\n");
        }
        let (end, half) = (format!("{} = {}", labels[0], x[1]), width / 2);
        Ok(text + &format!("{:margin$} └{}\n{:margin$}  {:half$}{end:>half$}\n", "", "─".repeat(width), "", x[0]))
    }
}

/// Those of the cells about some centres, which rise.
fn edges(centres: &[f64]) -> Vec<f64> {
    let inner: Vec<_> = centres.windows(2).map(|pair| pair[0].midpoint(pair[1])).collect();
    let (first, last) = (centres[0], centres[centres.len() - 1]);
    let alone = if first == 0.0 { 1.0 } else { 0.1 * first.abs() };
    let [before, after] = [inner.first().map(|own| own - first), inner.last().map(|own| last - own)];
    [&[first - before.unwrap_or(alone)], &inner[..], &[last + after.unwrap_or(alone)]].concat()
}

/// The library's own heat map has cells of one size, and none that is blank. So this one is made of its shapes.
struct Canvas(Scene);

impl Canvas {
    /// Filled, or else an outline.
    fn rectangle(&mut self, [left, right]: [f64; 2], [top, bottom]: [f64; 2], fill: Option<String>) {
        // An outline in its own colour closes the seams between cells.
        let stroke = Some(fill.as_deref().unwrap_or("black").into());
        let (stroke_width, fill) =
            (Some(if fill.is_some() { 0.5 } else { 1.0 }), fill.as_deref().unwrap_or("none").into());
        let (width, height) = (right - left, bottom - top);
        self.0.add(Primitive::Rect { x: left, y: top, width, height, fill, stroke, stroke_width, opacity: None });
    }

    fn cell(&mut self, xs: [f64; 2], ys @ [top, bottom]: [f64; 2], place: Option<f64>) {
        match place {
            Some(place) => self.rectangle(xs, ys, Some(ColorMap::Viridis.map(place))),
            None => [ys, [bottom, top]].into_iter().for_each(|ys| self.line(xs, ys, "#cccccc")),
        }
    }

    fn line(&mut self, [x1, x2]: [f64; 2], [y1, y2]: [f64; 2], colour: &str) {
        self.0.add(Primitive::Line {
            x1,
            y1,
            x2,
            y2,
            stroke: colour.into(),
            stroke_width: 1.0,
            stroke_dasharray: None,
        });
    }

    fn text(&mut self, [x, y]: [f64; 2], text: &str, size: u32, anchor: TextAnchor, rotate: Option<f64>) {
        self.0.add(Primitive::Text { x, y, content: literal(text), size, anchor, rotate, bold: false, color: None });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cells_reach_halfway_on_their_own_scale() {
        let points = [(1.0, 0.0, 1.0), (10.0, 0.0, 100.0), (1000.0, 0.0, f64::NAN), (1.0, 2.0, 10.0), (10.0, 2.0, 0.0)];
        let points = points.into_iter().chain([(1000.0, 2.0, -0.1)]);
        let grid = HeatMap::new(["x", "y", "z"], points).log([true, false, true]).grid().unwrap();
        assert_eq!(grid.edges, [[0.0, 1.0, 2.5, 4.5].map(|own| own / 4.5).to_vec(), vec![0.0, 0.5, 1.0]]);
        assert_eq!(grid.cells, [Some(0.0), Some(1.0), None, Some(0.5), Some(0.0), None]);
    }
}
