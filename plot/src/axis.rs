//! An axis with round ticks.
//!
//! The drawing libraries see only tick numbers, from 0 up, because their own ranges, logarithms
//! and labels fail for very small and very large values.

/// About how many intervals an axis has.
const INTERVALS: f64 = 7.0;

#[derive(Clone, Copy, Debug)]
pub struct Axis {
    /// The value at tick 0, in steps. On a logarithmic axis, values are powers of ten.
    first: f64,
    step: f64,
    pub last_tick: f64,
    logarithmic: bool,
}

impl Axis {
    /// The axis that holds some finite values, if there are any.
    pub fn around(values: impl Iterator<Item = f64> + Clone, logarithmic: bool) -> Option<Self> {
        let (low, high) = (values.clone().reduce(f64::min)?, values.reduce(f64::max)?);
        // A constant gets a tenth of its size to either side.
        let size = low.abs().max(high.abs());
        let is_flat = high / 2.0 - low / 2.0 <= 1e-13 * size || size < 1e-300;
        let margin = if !is_flat {
            0.0
        } else if size < 1e-300 {
            1.0
        } else {
            0.1 * size
        };
        let (low, high) = ((low - margin).max(f64::MIN), (high + margin).min(f64::MAX));
        let least = high / INTERVALS - low / INTERVALS;
        let decade = 10_f64.powf(least.log10().floor());
        let step = [1.0, 2.0, 5.0]
            .into_iter()
            .map(|digit| digit * decade)
            .find(|&step| step >= least)
            .unwrap_or(10.0 * decade);
        let step = if logarithmic { least.ceil().max(1.0) } else { step };
        let first = (low / step + 1e-9).floor();
        Some(Self { first, step, last_tick: ((high / step - 1e-9).ceil() - first).max(1.0), logarithmic })
    }

    /// Where a value lies, in ticks.
    pub fn place(self, value: f64) -> f64 {
        (value / self.step - self.first).clamp(0.0, self.last_tick)
    }

    pub fn label(self, tick: f64) -> String {
        let value = (self.first + tick.round()) * self.step;
        if self.logarithmic {
            return if (-2.0..=3.0).contains(&value) {
                format!("{}", 10_f64.powi(value as i32))
            } else {
                format!("1e{value}")
            };
        }
        plain(value)
    }
}

/// A round value as a label.
pub fn plain(value: f64) -> String {
    // Fourteen digits drop the rounding of a product, and adding zero the sign of −0.
    let value = format!("{value:.13e}").parse().unwrap_or(value) + 0.0;
    if value == 0.0 || (1e-4..1e6).contains(&f64::abs(value)) { format!("{value}") } else { format!("{value:e}") }
}

#[cfg(test)]
mod tests {
    use super::Axis;

    fn labels(values: &[f64], logarithmic: bool) -> String {
        let axis = Axis::around(values.iter().copied(), logarithmic).unwrap();
        (0..=axis.last_tick as u32).map(|tick| axis.label(tick.into())).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn ticks_are_round_and_cover_the_values() {
        assert_eq!(labels(&[0.0, 100.0], false), "0 20 40 60 80 100");
        assert_eq!(labels(&[-0.11, 0.31], false), "-0.2 -0.1 0 0.1 0.2 0.3 0.4");
        assert_eq!(labels(&[1e-20, 3e-20], false), "1e-20 1.5e-20 2e-20 2.5e-20 3e-20");
        assert_eq!(labels(&[-13.5, -0.4], true), "1e-14 1e-12 1e-10 1e-8 1e-6 1e-4 0.01 1");
    }

    #[test]
    fn a_constant_gets_a_range() {
        assert_eq!(labels(&[0.0], false), "-1 -0.5 0 0.5 1");
        assert_eq!(labels(&[5.0, 5.0], false), "4.4 4.6 4.8 5 5.2 5.4 5.6");
    }
}
