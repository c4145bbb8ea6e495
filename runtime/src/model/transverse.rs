//! The program that tells whether the full form would leave the symmetry of a site-symmetric run.

use std::sync::{Arc, LazyLock};

use macrodyn_core::{self as compiler, Options};
use macrodyn_solver::LazyTransverse;

use crate::jit;

/// The form in which the first site of each group is held apart, once a run has come to rest. A model may be too large for it.
pub(crate) fn lazy_transverse(model: &compiler::Model) -> Arc<LazyTransverse> {
    let model = compiler::Model { events: Vec::new(), origin: Some(model.clone().into()), ..model.clone() };
    let options = Options { site_symmetric: true, ..Options::default() };
    Arc::new(LazyLock::new(Box::new(move || {
        jit::system(compiler::compile(&compiler::lower(&model).ok()?.with_first_sites_apart(), &options).ok()?).ok()
    })))
}
