//! How a run stands to the constraints, and which of two runs is better.

use macrodyn_program::Relation;

/// The two sides of a constraint at the end of a run.
#[derive(Clone, Copy)]
pub struct Sides {
    pub relation: Relation,
    pub left: f64,
    pub right: f64,
    /// How far their difference moves if each coordinate of the plan moves by 1, as far as that is known.
    pub span: f64,
}

impl Sides {
    /// That of the left side in [`Self::excess`].
    pub fn sign(&self) -> f64 {
        if self.relation == Relation::AtLeast { -1.0 } else { 1.0 }
    }

    /// Their difference, which an inequality wants negative.
    pub fn excess(&self) -> f64 {
        self.sign() * (self.left - self.right)
    }

    /// What the excess is measured by. The span gives `x == 0` a scale.
    pub fn size(&self) -> f64 {
        self.left.abs().max(self.right.abs()).max(self.span).max(f64::MIN_POSITIVE)
    }

    /// The part of some excess that breaks the constraint.
    pub fn violation(&self, excess: f64) -> f64 {
        if self.relation == Relation::Equal { excess.abs() } else { excess.max(0.0) }
    }

    pub fn holds(&self, tolerance: f64) -> bool {
        self.violation(self.excess()) <= tolerance * self.size()
    }
}

/// A run that meets the constraints is better than any that does not.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub struct Score {
    /// 0 if they are met.
    pub violation: f64,
    pub value: f64,
}

impl Score {
    pub fn is_feasible(self) -> bool {
        self.violation == 0.0
    }

    /// Whether it is better than another by more than a part of that.
    pub fn beats(self, other: Self, part: f64) -> bool {
        if self.is_feasible() && other.is_feasible() {
            self.value < other.value - part * other.value.abs()
        } else {
            self.violation < (1.0 - part) * other.violation
        }
    }
}
