//! On-line training of a perceptron on real data, by gradient descent, natural gradients or matrix momentum.
//! It follows chapter 4 of S.-J. Farmer's MSc thesis (Aston University, 1998), and knows nothing of the compiler.
//!
//! Internal to macrodyn; depend on the `macrodyn` crate with its `runtime` feature instead.

mod data;
mod learner;
pub mod limits;
mod network;
mod options;
mod runs;
mod setters;
mod split;
mod tanh;
mod training;
mod weights;

pub use data::{Data, Targets};
pub use network::{Network, Shape};
pub use options::{Fisher, Method, Options, Outputs, Rate, Scaling};
pub use training::{Trained, Training};
pub use weights::{Input, Prediction, Weights};

/// Why a perceptron could not be trained or used.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The data, the weights or an option is wrong.
    #[error("{0}")]
    Setting(String),
    /// The training ended before its time, with these rows.
    #[error("{}", .0.failure.as_deref().unwrap_or_default())]
    Failed(Box<Trained>),
}

fn refuse<T>(reason: impl Into<String>) -> Result<T, Error> {
    Err(Error::Setting(reason.into()))
}
