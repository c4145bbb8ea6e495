//! Files and their formats. Nothing here knows how a model is built.

pub mod cell;
pub mod columns;
pub mod curve_file;
pub mod data_file;
pub mod eigenvalue_file;
pub mod files;
pub mod json;
pub mod schedule_file;
pub mod selection;
pub mod state_file;
pub mod table;
pub mod weights_file;
