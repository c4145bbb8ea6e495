//! An axis that ends where its values do, as those of a heat map and of its colour bar.

use crate::axis::{Axis, plain};

#[derive(Clone, Copy, Debug)]
pub struct Scale {
    /// On a logarithmic scale, values are powers of ten.
    ends: [f64; 2],
    logarithmic: bool,
}

impl Scale {
    /// From the least to the greatest of the finite values. A constant gets a tenth of its size to either side.
    pub fn around(values: impl Iterator<Item = f64> + Clone, logarithmic: bool) -> Self {
        let values = values.filter(|own| own.is_finite());
        let (low, high) = values.clone().reduce(f64::min).zip(values.reduce(f64::max)).unwrap_or((0.0, 1.0));
        let margin = match low.abs().max(high.abs()) {
            ..1e-300 => 1.0,
            size if high - low <= 1e-12 * size => 0.1 * size,
            _ => 0.0,
        };
        Self { ends: [low - margin, high + margin], logarithmic }
    }

    /// Where a value lies, from 0 to 1 if it is between the ends.
    pub fn place(self, value: f64) -> f64 {
        (value / 2.0 - self.ends[0] / 2.0) / (self.ends[1] / 2.0 - self.ends[0] / 2.0)
    }

    fn unscaled(self, value: f64) -> f64 {
        if self.logarithmic { 10_f64.powf(value).min(f64::MAX) } else { value }
    }

    /// The labels of its ends, to three digits.
    pub fn ends(self) -> [String; 2] {
        self.ends.map(|end| plain(format!("{:.2e}", self.unscaled(end)).parse().unwrap_or(end)))
    }

    /// The place and the label of each round value. Over few decades, those are more than the powers of ten.
    pub fn ticks(self) -> Vec<(f64, String)> {
        let scaled = |value: f64| if self.logarithmic { value.log10() } else { value };
        let of_axis = |ends: [f64; 2], logarithmic: bool| {
            let axis = Axis::around(ends.into_iter(), logarithmic).expect("there are values");
            (0..=axis.last_tick as u32).map(|tick| axis.label(tick.into())).collect::<Vec<_>>()
        };
        let mut choices = vec![of_axis(self.ends, self.logarithmic)];
        if self.logarithmic {
            let decades = self.ends[0].floor() as i32..=self.ends[1].ceil() as i32;
            choices
                .push(decades.flat_map(|own| [1.0, 2.0, 5.0].map(|digit| plain(digit * 10_f64.powi(own)))).collect());
            choices.push(of_axis(self.ends.map(|end| self.unscaled(end)), false));
        }
        let placed = |label: String| Some((self.place(scaled(label.parse().ok()?)), label));
        let inside = choices.into_iter().map(|labels| {
            labels
                .into_iter()
                .filter_map(placed)
                .filter(|own| (-1e-9..=1.0 + 1e-9).contains(&own.0))
                .collect::<Vec<_>>()
        });
        inside.reduce(|first, next| if first.len() >= 3 { first } else { next }).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::Scale;

    #[test]
    fn a_short_logarithmic_scale_has_ticks_too() {
        let labels = |ends: [f64; 2]| {
            let ticks = Scale::around(ends.into_iter().map(f64::log10), true).ticks();
            ticks.into_iter().map(|own| own.1).collect::<Vec<_>>().join(" ")
        };
        assert_eq!(labels([0.007, 30.0]), "0.01 0.1 1 10");
        assert_eq!(labels([0.15, 6.0]), "0.2 0.5 1 2 5");
        assert_eq!(labels([2.0, 4.2]), "2 2.5 3 3.5 4");
    }
}
