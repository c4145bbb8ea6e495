//! The axes of a product rule, each with a ladder of longer and longer rules.

use super::{
    cones::Cones,
    rules::{self, GAUSSIAN_NODES, QuadratureRule, RADIAL_NODES},
};

/// Some of the numbers that are integrated over.
pub struct Axis {
    /// Their places in a point, which has the input, the noises and the values of the steps and δs that are given.
    pub slots: Vec<usize>,
    pub measure: Measure,
}

pub enum Measure {
    /// The integrand is smooth.
    Gaussian,
    /// With this chance.
    Bernoulli(f64),
    Kinked(Cones),
}

impl Axis {
    /// The nodes of each rule in its ladder: for cones, along the radius.
    pub fn ladder(&self) -> &'static [usize] {
        match self.measure {
            Measure::Gaussian => &GAUSSIAN_NODES,
            Measure::Bernoulli(_) => &[2],
            Measure::Kinked(_) => &RADIAL_NODES,
        }
    }

    fn nodes(&self, rung: usize) -> usize {
        self.ladder()[rung.min(self.ladder().len() - 1)]
    }

    /// Cones have `angular` nodes along each edge.
    pub fn points(&self, rung: usize, angular: usize) -> f64 {
        match &self.measure {
            Measure::Kinked(cones) => cones.points(angular, self.nodes(rung)),
            _ => self.nodes(rung) as f64,
        }
    }

    pub fn rule(&self, rung: usize, angular: usize) -> QuadratureRule {
        match &self.measure {
            Measure::Gaussian => rules::gaussian(self.nodes(rung)).into(),
            Measure::Bernoulli(chance) => rules::bernoulli(*chance).into(),
            Measure::Kinked(cones) => cones.rule(angular, self.nodes(rung)),
        }
    }

    /// Enough points to show how the integrand changes along the other axes.
    pub fn coarse(&self) -> QuadratureRule {
        match self.measure {
            Measure::Gaussian => vec![((self.slots[0] as f64 + 0.7).sin(), 1.0)].into(),
            _ => self.rule(0, 1),
        }
    }
}
