//! Perceptrons on real data: the trainer, with its files and its settings.

mod data_file;
mod header;
mod settings;
pub mod weights_file;

pub use macrodyn_train::*;

pub use self::{
    data_file::{DataFile, Task, targets_of},
    settings::{record, set_rates, title},
};
