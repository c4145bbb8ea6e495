//! How to train.

use std::{fmt, str::FromStr, sync::Arc};

use itertools::Itertools;

use crate::{Error, Shape, Weights, limits, refuse};

macro_rules! choice {
    ($(#[$about:meta])* $name:ident, $what:literal: $($(#[$each:meta])* $variant:ident = $word:literal,)*) => {
        $(#[$about])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum $name { $($(#[$each])* $variant,)* }

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.write_str(match self { $(Self::$variant => $word,)* })
            }
        }

        impl FromStr for $name {
            type Err = Error;

            fn from_str(word: &str) -> Result<Self, Error> {
                match word {
                    $($word => Ok(Self::$variant),)*
                    _ => refuse(format!("there is no {} `{word}`; choose {}", $what, [$($word),*].iter().join(" or "))),
                }
            }
        }
    };
}

choice! {
    /// The step of the weights, for N inputs, an example's gradient g, and the Fisher matrix G with its damping.
    Method, "method":
    /// −(η/N) g.
    Gd = "gd",
    /// −(η/N) G⁻¹ g.
    Ngd = "ngd",
    /// The last step less a friction in G, and a kick along −g. Its mean tends to that of [`Self::Ngd`].
    #[default]
    MmNgd = "mm_ngd",
}

choice! {
    /// Where η enters [`Method::MmNgd`].
    Scaling, "scaling":
    /// The thesis's (4.8): the step v becomes v − (k/N) G v − (kη/N²) g.
    #[default]
    Kick = "4.8",
    /// Its (4.9): v − (k/Nη) G v − (k/N²) g.
    Friction = "4.9",
}

choice! {
    /// The examples that the Fisher matrix is the mean over.
    Fisher, "Fisher matrix":
    /// All training rows.
    #[default]
    Full = "full",
    /// The current one, and others that are drawn for each step.
    Batch = "batch",
    /// The current one.
    Single = "single",
}

choice! {
    /// How classes are coded.
    Outputs, "coding":
    /// An output for each class, which is 1 for it and 0 for the others.
    #[default]
    Each = "each",
    /// One output, on which the classes are in order, one apart and centred on zero.
    Single = "single",
}

/// A number that may follow the time α, which is the step over the number of inputs.
#[derive(Clone)]
pub struct Rate(Arc<dyn Fn(f64) -> f64 + Send + Sync>);

impl Rate {
    /// From a function of α.
    pub fn function(value: impl Fn(f64) -> f64 + Send + Sync + 'static) -> Self {
        Self(Arc::new(value))
    }

    /// The value at a time.
    pub fn at(&self, alpha: f64) -> f64 {
        self.0(alpha)
    }
}

impl From<f64> for Rate {
    fn from(value: f64) -> Self {
        Self::function(move |_| value)
    }
}

impl fmt::Debug for Rate {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Rate").finish_non_exhaustive()
    }
}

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

/// The options of a step, with the defaults filled in.
#[derive(Clone, Debug)]
pub(crate) struct Rule {
    pub method: Method,
    pub scaling: Scaling,
    /// η, k and the damping.
    pub rates: [Rate; 3],
    /// `None` for all training rows.
    pub batch: Option<usize>,
    pub rtol: f64,
}

pub(crate) const HIDDEN: usize = 16;
pub(crate) const RATES: [&str; 3] = ["eta", "k", "damping"];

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

    /// The default rates follow the shape, so that they stay well within what is stable.
    pub(crate) fn rule(&self, shape: Shape, rows: usize) -> Rule {
        let [inputs, hidden] = [shape.inputs, shape.hidden].map(|count| count as f64);
        let batch = match self.fisher {
            Some(Fisher::Single) => Some(1),
            Some(Fisher::Batch) => self.batch.or(Some(32)),
            _ => self.batch,
        };
        // A natural gradient has noise in each direction that the Fisher matrix has, for each output.
        let directions = (shape.weights() as f64 / shape.outputs as f64).min(rows.max(2 * (shape.hidden + 1)) as f64);
        let scaling = self.scaling.unwrap_or_default();
        let (eta, damping) = match self.method {
            Method::Gd => (0.5 * inputs / (inputs + hidden), 0.0),
            Method::Ngd => (inputs / batch.map_or(directions, |size| directions.min(4.0 * size as f64)), 0.3),
            // Undamped, it drifts off on much ordinary data. But whoever gives k has the thesis's formula in mind.
            Method::MmNgd => (0.3 * inputs / directions, if self.k.is_none() { 0.03 } else { 0.0 }),
        };
        let eta = self.eta.clone().unwrap_or(eta.into());
        // The momentum is stable while k λ / N < 2, and the output layer has eigenvalues λ up to its inputs' number.
        // One example's are larger than those of a mean.
        let (k, rate) =
            (if batch.is_some_and(|size| size < 8) { 0.5 } else { 1.0 } * inputs / (hidden + 1.0), eta.clone());
        // (4.9) is (4.8) with k/η in the place of k.
        let k = if scaling == Scaling::Kick { k.into() } else { Rate::function(move |alpha| k * rate.at(alpha)) };
        Rule {
            method: self.method,
            scaling,
            rates: [eta, self.k.clone().unwrap_or(k), self.damping.clone().unwrap_or(damping.into())],
            batch,
            rtol: self.rtol.unwrap_or(1e-12),
        }
    }
}

impl Rule {
    /// η, k and the damping at a time, or why they cannot be used.
    pub fn rates_at(&self, alpha: f64) -> Result<[f64; 3], String> {
        let values = self.rates.each_ref().map(|rate| rate.at(alpha));
        let divides = [self.scaling == Scaling::Friction, false, self.method == Method::Ngd];
        for ((name, value), divides) in RATES.iter().zip(values).zip(divides) {
            if !(0.0..f64::INFINITY).contains(&value) || divides && value == 0.0 {
                return Err(format!(
                    "`{name}` is {value}, and must be {}",
                    if divides { "positive" } else { "a number from 0 up" }
                ));
            }
        }
        Ok(values)
    }
}
