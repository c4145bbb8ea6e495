//! Gauss–Legendre panels, with the null rules that estimate their errors.

use std::sync::OnceLock;

use macrodyn_program::{gauss_legendre, legendre};

/// A rule on 0..1.
pub struct Panel {
    /// In rising order.
    pub nodes: Vec<f64>,
    /// The weights of the mean, of the two highest Legendre coefficients, and of two of half that degree.
    pub rows: [Vec<f64>; 5],
}

/// For 8, 16 or 32 nodes.
pub fn panel(count: usize) -> &'static Panel {
    static PANELS: [OnceLock<Panel>; 3] = [const { OnceLock::new() }; _];
    PANELS[count / 16].get_or_init(|| {
        let rule = || gauss_legendre(count).iter().rev();
        let row = |degree: usize| {
            let polynomial = |x: f64| if degree == 0 { 1.0 } else { legendre(degree, 2.0 * x - 1.0).1 };
            rule().map(|&(node, weight)| weight * polynomial(node) * ((2 * degree + 1) as f64).sqrt()).collect()
        };
        Panel {
            nodes: rule().map(|own| own.0).collect(),
            rows: [0, count - 1, count - 2, count / 2 - 1, count / 2 - 2].map(row),
        }
    })
}

impl Panel {
    /// The mean of some values at the nodes, and the sizes of their highest and their middle coefficients.
    pub fn analyse(&self, values: &[f64]) -> [f64; 3] {
        let sums =
            self.rows.each_ref().map(|row| row.iter().zip(values).map(|(weight, value)| weight * value).sum::<f64>());
        [sums[0], sums[1].abs() + sums[2].abs(), sums[3].abs() + sums[4].abs()]
    }
}
