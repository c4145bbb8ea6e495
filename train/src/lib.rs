//! On-line training of a perceptron on real data, by gradient descent, natural gradients or matrix momentum.
//! It follows chapter 4 of S.-J. Farmer's MSc thesis (Aston University, 1998), and knows nothing of the compiler.
//!
//! Internal to macrodyn; depend on the `macrodyn` crate with its `runtime` feature instead.

mod choices;
mod data;
mod error;
mod hyperparameters;
mod initial;
mod learner;
pub mod limits;
mod network;
mod options;
mod predict;
mod runs;
mod setters;
mod split;
mod trained;
mod training;
mod weights;

pub use choices::{Fisher, Method, Outputs, Rate, Scaling};
pub use data::{Data, Targets};
pub use error::Error;
pub use network::{Network, Shape};
pub use options::Options;
pub use predict::Prediction;
pub use trained::Trained;
pub use training::Training;
pub use weights::{Input, Weights};
