//! The limits past which a training is refused. `docs/limits.md` states them.

/// Classes of a target.
pub const CLASSES: usize = 1000;
/// Steps of one run.
pub const STEPS: u64 = 1_000_000_000_000;
/// Runs.
pub const RUNS: usize = 10_000;
/// Rows of a curve.
pub const POINTS: usize = 1_000_000;
/// Numbers in memory, for all runs together.
pub const NUMBERS: usize = 500_000_000;
/// An error above this, in the units of the network's outputs, is a divergence.
pub const ERROR: f64 = 1e6;
