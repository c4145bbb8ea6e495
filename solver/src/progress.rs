//! What a watcher is told.

use std::ops::ControlFlow;

/// How far a run, or work that is built on runs, has come.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// The time that it has reached.
    pub alpha: f64,
    /// The part of its span that it has covered, if its end is known.
    pub fraction: Option<f64>,
    /// The steps that it has taken; for a search, its iterations or its trial runs.
    pub steps: usize,
    /// For a search, the best value so far.
    pub best: Option<f64>,
}

pub type Watcher<'a> = Box<dyn FnMut(Progress) -> ControlFlow<()> + 'a>;
