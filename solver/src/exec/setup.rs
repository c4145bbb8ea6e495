//! What an evaluator is made from.

use std::sync::Arc;

use macrodyn_program::Layout;
use macrodyn_special::VectorLevel;

use super::system::System;
use crate::{error::Error, schedule::Schedule, start::Start};

/// What a parameter is during a run.
#[derive(Clone, Debug)]
pub enum Setting {
    /// It follows its expression in the model.
    Unset,
    Value(f64),
    Scheduled(Schedule),
}

#[derive(Clone, Debug)]
pub struct Setup {
    pub system: System,
    pub layout: Arc<Layout>,
    pub settings: Vec<Setting>,
    /// The eigenvalues of each spectrum that is given as a list.
    pub lists: Vec<(String, Arc<[f64]>)>,
    pub start: Start,
    pub seed: u64,
    pub threads: usize,
    pub level: VectorLevel,
    /// The relative error that numerical averages aim at.
    pub tolerance: f64,
    /// A mistake in building it, which is reported when it is used.
    pub mistake: Option<Error>,
}
