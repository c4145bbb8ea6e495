//! The options of a step, with the defaults filled in.

use crate::{
    choices::{Fisher, Method, Rate, Scaling},
    network::Shape,
    options::Options,
};

pub const RATES: [&str; 3] = ["eta", "k", "damping"];

#[derive(Clone, Debug)]
pub struct Hyperparameters {
    pub method: Method,
    pub scaling: Scaling,
    /// η, k and the damping.
    pub rates: [Rate; 3],
    /// `None` for all training rows.
    pub batch: Option<usize>,
    pub rtol: f64,
}

impl Hyperparameters {
    /// The default rates follow the shape, so that they stay well within what is stable.
    pub fn new(options: &Options, shape: Shape, rows: usize) -> Self {
        let [inputs, hidden] = [shape.inputs, shape.hidden].map(|count| count as f64);
        let batch = match options.fisher {
            Some(Fisher::Single) => Some(1),
            Some(Fisher::Batch) => options.batch.or(Some(32)),
            _ => options.batch,
        };
        // A natural gradient has noise in each direction that the Fisher matrix has, for each output.
        let directions = (shape.weights() as f64 / shape.outputs as f64).min(rows.max(2 * (shape.hidden + 1)) as f64);
        let scaling = options.scaling.unwrap_or_default();
        let (eta, damping) = match options.method {
            Method::Gd => (0.5 * inputs / (inputs + hidden), 0.0),
            Method::Ngd => (inputs / batch.map_or(directions, |size| directions.min(4.0 * size as f64)), 0.3),
            // Undamped, it drifts off on much ordinary data. But whoever gives k has the thesis's formula in mind.
            Method::MmNgd => (0.3 * inputs / directions, if options.k.is_none() { 0.03 } else { 0.0 }),
        };
        let eta = options.eta.clone().unwrap_or(eta.into());
        // The momentum is stable while k λ / N < 2, and the output layer has eigenvalues λ up to its inputs' number.
        // One example's are larger than those of a mean.
        let (k, rate) =
            (if batch.is_some_and(|size| size < 8) { 0.5 } else { 1.0 } * inputs / (hidden + 1.0), eta.clone());
        // (4.9) is (4.8) with k/η in the place of k.
        let k = if scaling == Scaling::Kick { k.into() } else { Rate::function(move |alpha| k * rate.at(alpha)) };
        Self {
            method: options.method,
            scaling,
            rates: [eta, options.k.clone().unwrap_or(k), options.damping.clone().unwrap_or(damping.into())],
            batch,
            rtol: options.rtol.unwrap_or(1e-12),
        }
    }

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
