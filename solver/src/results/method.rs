//! How a simulation is done.

use std::{fmt, str::FromStr};

/// What a simulation follows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum By {
    /// The overlaps where that is exact, and else vectors.
    #[default]
    Auto,
    /// The exact chain of the overlaps, one example at a time. An example's cost does not depend on N.
    Overlaps,
    /// Real weight vectors and inputs.
    Vectors,
    /// The equations with their noise. The whole cost does not depend on N.
    Diffusion,
}

const NAMES: [(&str, By); 4] =
    [("auto", By::Auto), ("overlaps", By::Overlaps), ("vectors", By::Vectors), ("diffusion", By::Diffusion)];

impl fmt::Display for By {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(NAMES.iter().find(|own| own.1 == *self).expect("all are named").0)
    }
}

impl FromStr for By {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let unknown = || format!("a simulation is by overlaps, vectors or diffusion, not by `{name}`");
        NAMES.iter().find(|own| own.0 == name).map(|own| own.1).ok_or_else(unknown)
    }
}
