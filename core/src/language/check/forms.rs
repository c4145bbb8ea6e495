//! What a checked model needs in order to run, and to have the site-symmetric form.

use itertools::Itertools;
use macrodyn_program::Sites;

use crate::{
    language::{
        Diagnostic, Errors, Span,
        sites::{singled_out, site_groups},
        tree::Model,
    },
    limits,
};

/// Checks that every state has an equation of motion.
pub fn require_equations(model: &Model) -> Result<(), Errors> {
    let states = model.tensors.iter().filter(|tensor| !tensor.constant).collect_vec();
    let missing = states.iter().filter(|state| state.derivative.is_none()).map(|state| {
        let error =
            Diagnostic::new(state.head.span, format!("the state `{}` has no equation of motion", state.head.name));
        let how = if state.overlap.is_some() { "one of its vectors" } else { "it" };
        error.help(format!("write `d {} = …;`, or give {how} an `update`", model.show(&state.head)))
    });
    let mut errors = missing.collect_vec();
    if states.is_empty() {
        errors.push(Diagnostic::new(None, "the model has no `state`, so there is nothing to integrate"));
    }
    if errors.is_empty() { Ok(()) } else { Err(Errors::new(errors, &model.sources)) }
}

/// Checks that the site-symmetric form has some sites to permute, and few to keep in full. Gives those of each size.
pub fn require_site_symmetry(model: &Model) -> Result<Vec<Sites>, Errors> {
    let sites = site_groups(model);
    let permutes = model.tensors.iter().flat_map(|own| model.ranges(&own.head)).any(|size| sites[size].group.is_some());
    let refusal = |(size, span): (usize, Span)| {
        let (own, most) = (&model.sizes[size], limits::SIZE_IN_FULL);
        let help = match permutes {
            true if own.value <= most => return None,
            _ if ["_diag", "_off"].iter().any(|end| model.text(span).ends_with(end)) => {
                "sizes that differ have no diagonal here; name a component, as in `R_1_1`".to_owned()
            }
            true => format!("such a size stays in full up to {most}, and {} is {}", own.head.name, own.value),
            false => "such a size stays in full, and here none is left to permute; use the full form".to_owned(),
        };
        let message = format!("`{}` tells the sites apart, which the site-symmetric form cannot", model.text(span));
        Some(Diagnostic::new(span, message).help(help))
    };
    let errors = singled_out(model).into_iter().filter_map(refusal).unique_by(|own| own.span).collect_vec();
    if errors.is_empty() { Ok(sites) } else { Err(Errors::new(errors, &model.sources)) }
}
