//! How to train.

use crate::{
    choices::{Fisher, Method, Outputs, Rate, Scaling},
    error::{Error, refuse},
    limits,
    weights::Weights,
};

/// The options of a training, as plain data. [`crate::Training`] describes them.
#[derive(Clone, Debug)]
#[allow(missing_docs, reason = "each has a method of its name")]
pub struct Options {
    pub method: Method,
    pub eta: Option<Rate>,
    pub k: Option<Rate>,
    pub damping: Option<Rate>,
    pub scaling: Option<Scaling>,
    pub fisher: Option<Fisher>,
    pub batch: Option<usize>,
    pub rtol: Option<f64>,
    pub hidden: Option<usize>,
    pub outputs: Option<Outputs>,
    pub init: Option<Weights>,
    pub steps: u64,
    pub held_out: f64,
    pub runs: usize,
    pub points: usize,
    pub log: bool,
    pub time: bool,
    pub seed: u64,
    pub threads: usize,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            method: Method::default(),
            eta: None,
            k: None,
            damping: None,
            scaling: None,
            fisher: None,
            batch: None,
            rtol: None,
            hidden: None,
            outputs: None,
            init: None,
            steps: 3000,
            held_out: 0.25,
            runs: 1,
            points: 201,
            log: false,
            time: false,
            seed: 0,
            threads: 1,
        }
    }
}

pub(crate) const HIDDEN: usize = 16;

impl Options {
    pub(crate) fn check(&self) -> Result<(), Error> {
        let (method, is_gd) = (self.method, self.method == Method::Gd);
        let unused = [
            ("k", self.k.is_some() && method != Method::MmNgd),
            ("scaling", self.scaling.is_some() && method != Method::MmNgd),
            ("rtol", self.rtol.is_some() && method != Method::Ngd),
            ("damping", self.damping.is_some() && is_gd),
            ("batch", self.batch.is_some() && is_gd),
        ];
        if let Some((name, _)) = unused.iter().find(|own| own.1) {
            return refuse(format!("`{name}` has no effect with the method {method}"));
        }
        if let Some(fisher) = self.fisher.filter(|&fisher| self.batch.is_some() && fisher != Fisher::Batch) {
            return refuse(format!("`batch` has no effect with the {fisher} Fisher matrix"));
        }
        let counts = [
            ("steps", self.steps, limits::STEPS),
            ("runs", self.runs as u64, limits::RUNS as u64),
            ("points", self.points as u64, limits::POINTS as u64),
            ("hidden", self.hidden.unwrap_or(1) as u64, limits::NUMBERS as u64),
            ("batch", self.batch.unwrap_or(1) as u64, limits::NUMBERS as u64),
        ];
        if let Some((name, count, most)) = counts.iter().find(|own| !(1..=own.2).contains(&own.1)) {
            return refuse(format!("`{name}` must be from 1 to {most}, not {count}"));
        }
        if !(0.0..1.0).contains(&self.held_out) {
            return refuse(format!("the held-out part must be from 0 to below 1, such as 0.25, not {}", self.held_out));
        }
        match self.rtol {
            Some(rtol) if !(1e-14..1.0).contains(&rtol) => {
                refuse(format!("rtol must be from 1e-14 to below 1, not {rtol}"))
            }
            _ => Ok(()),
        }
    }
}
