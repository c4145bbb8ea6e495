//! Two values that should be equal, at one trial.

use itertools::Itertools;

use super::{
    estimate::Estimate,
    evaluate::{Coefficients, Element},
};

/// The widest tolerance within which two values count as checked, as a part of the larger or of 1.
const COARSEST: f64 = 1e-5;

/// One coefficient of both sides.
pub struct Pair {
    /// That of the component, among all values of the free indices.
    pub position: usize,
    pub element: Element,
    pub sides: [Estimate; 2],
}

impl Pair {
    pub fn difference(&self) -> f64 {
        self.sides[0].value - self.sides[1].value
    }

    pub fn tolerance(&self) -> f64 {
        self.sides[0].tolerance(self.sides[1])
    }

    pub fn is_finite(&self) -> bool {
        self.sides.iter().all(|side| side.is_finite())
    }

    /// Whether rounding has left enough digits for agreement to mean something.
    pub fn is_telling(&self) -> bool {
        let size = self.sides.iter().map(|side| side.value.abs()).fold(1.0, f64::max);
        self.is_finite() && self.tolerance() <= COARSEST * size
    }

    pub fn differs(&self) -> bool {
        self.is_finite() && self.difference().abs() > self.tolerance()
    }
}

/// All coefficients that `frame` has.
pub fn pairs_in(frame: [&Coefficients; 2], sides: [&Coefficients; 2]) -> Vec<Pair> {
    let pair = |key @ &(position, element)| Pair {
        position,
        element,
        sides: sides.map(|side| side.get(key).copied().unwrap_or_default()),
    };
    frame[0].keys().merge(frame[1].keys()).dedup().map(pair).collect()
}

pub fn pairs(sides: [&Coefficients; 2]) -> Vec<Pair> {
    pairs_in(sides, sides)
}

/// Of the pairs that differ, that which is furthest apart.
pub fn worst(pairs: &[Pair]) -> Option<&Pair> {
    let differing = pairs.iter().filter(|pair| pair.differs());
    differing.max_by(|left, right| left.difference().abs().total_cmp(&right.difference().abs()))
}
