//! A branch of fixed points, as it is given to the user.

use std::fmt;

use nalgebra::Complex;

use crate::results::point::Point;

/// The fixed points that one becomes as a parameter changes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Branch<P = Point> {
    /// The parameter's name.
    pub parameter: String,
    /// In their order along the branch, with one at each bifurcation.
    pub points: Vec<Equilibrium<P>>,
    /// In the same order.
    pub bifurcations: Vec<Bifurcation>,
    /// Why it goes no further than its first point, and than its last.
    pub ends: [BranchEnd; 2],
    /// Whether the equations read α, so that the points are fixed only at their own time.
    pub is_timed: bool,
    /// What is doubtful about it, but not wrong enough to refuse.
    pub warnings: Vec<String>,
}

/// One fixed point of a branch.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Equilibrium<P = Point> {
    /// The parameter's value.
    pub value: f64,
    /// The state and the outputs.
    pub state: P,
    /// Those of the Jacobian, with the largest real part first.
    pub eigenvalues: Vec<Complex<f64>>,
    /// That largest real part, apart from the directions that are neutral all along the branch.
    pub escape_rate: f64,
    /// How many eigenvalues have a positive real part. A stable point has none.
    pub unstable: usize,
}

/// Where eigenvalues reach the imaginary axis.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Bifurcation {
    /// What happens there.
    pub kind: BifurcationKind,
    /// The parameter's value.
    pub value: f64,
    /// Its place in [`Branch::points`].
    pub point: usize,
    /// How many eigenvalues reach the axis together, or at a Hopf point how many pairs.
    pub multiplicity: usize,
    /// Their imaginary part, which is 0 but at a Hopf point.
    pub frequency: f64,
}

/// What happens at a bifurcation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum BifurcationKind {
    /// A real eigenvalue crosses zero, and the branch turns back.
    Fold,
    /// Another branch meets this one, as at a pitchfork or a transcritical point.
    BranchPoint,
    /// A complex pair crosses the axis, and an oscillation sets in or dies.
    Hopf,
}

impl BifurcationKind {
    /// In the order of their columns.
    #[doc(hidden)]
    pub const ALL: [Self; 3] = [Self::Fold, Self::BranchPoint, Self::Hopf];

    /// What files call it: `fold`, `branch_point` or `hopf`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Fold => "fold",
            Self::BranchPoint => "branch_point",
            Self::Hopf => "hopf",
        }
    }
}

/// Why a branch is followed no further.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum BranchEnd {
    /// The parameter has reached an end of its range.
    Range,
    /// It has come back to its first point: an isola.
    Closed,
    /// No vectors could have the overlaps beyond.
    Overlaps,
    /// The state grows without bound.
    Diverges,
    /// No fixed point was found beyond, for this reason.
    Lost(String),
    /// The watcher has broken the work off.
    Interrupted,
}

impl BranchEnd {
    /// What files call it.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Range => "range",
            Self::Closed => "closed",
            Self::Overlaps => "overlaps",
            Self::Diverges => "diverges",
            Self::Lost(_) => "lost",
            Self::Interrupted => "interrupted",
        }
    }
}

impl fmt::Display for BranchEnd {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Range => "the parameter leaves its range",
            Self::Closed => "it comes back to its start",
            Self::Overlaps => "no vectors could have the overlaps beyond",
            Self::Diverges => "the state grows without bound",
            Self::Lost(reason) => reason,
            Self::Interrupted => "the search was interrupted",
        })
    }
}

impl<P> Branch<P> {
    /// Whether the work was broken off, so that this is only a part of the branch.
    pub fn was_interrupted(&self) -> bool {
        self.ends.contains(&BranchEnd::Interrupted)
    }
}

impl Branch {
    pub(crate) fn cast<P: From<Point>>(self) -> Branch<P> {
        let Self { parameter, points, bifurcations, ends, is_timed, warnings } = self;
        let points = points.into_iter().map(|Equilibrium { value, state, eigenvalues, escape_rate, unstable }| {
            Equilibrium { value, state: state.into(), eigenvalues, escape_rate, unstable }
        });
        Branch { parameter, points: points.collect(), bifurcations, ends, is_timed, warnings }
    }

    /// The columns of a branch's table that come before the outputs and the states.
    #[doc(hidden)]
    pub fn own_columns(parameter: &str) -> Vec<String> {
        let kinds = BifurcationKind::ALL.map(BifurcationKind::name);
        [&[parameter, "escape_rate", "unstable"][..], &kinds, &["frequency"]]
            .concat()
            .into_iter()
            .map(Into::into)
            .collect()
    }

    /// For each point, those columns, the outputs and the states.
    #[doc(hidden)]
    pub fn rows(&self) -> Vec<Vec<f64>> {
        let row = |(at, point): (usize, &Equilibrium)| {
            let here = || self.bifurcations.iter().filter(move |own| own.point == at);
            let count = |kind| here().filter(|own| own.kind == kind).map(|own| own.multiplicity).sum::<usize>() as f64;
            let frequency = here().map(|own| own.frequency).fold(0.0, f64::max);
            let first = [point.value, point.escape_rate, point.unstable as f64];
            [&first[..], &BifurcationKind::ALL.map(count), &[frequency], &point.state.row()[1..]].concat()
        };
        self.points.iter().enumerate().map(row).collect()
    }
}
