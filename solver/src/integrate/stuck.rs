//! A run that never leaves the symmetry which random vectors have in the limit of large N.

use macrodyn_program::{Tensor, components};

use crate::{
    exec::{evaluator::Evaluator, setup::Setup},
    numerics::spectrum::eigenvalues,
    results::point::Point,
};

/// The most equations whose stability is looked into.
const EQUATIONS: usize = 300;

/// Whether the vectors of the rows all have the same overlaps, or with just one, none.
fn is_blind(tensor: &Tensor, values: &[f64], rank: usize, vectors: usize) -> bool {
    let few = tensor.shape.iter().map(|&own| own.min(3)).collect::<Vec<_>>();
    components(&few).all(|at| {
        let first = [&vec![0; rank], &at[rank..]].concat();
        let expected = if vectors > 1 { values[tensor.position(&first)] } else { 0.0 };
        (values[tensor.position(&at)] - expected).abs() <= 1e-12 * expected.abs()
    })
}

/// Says so if it has ended there, and any fluctuation would have taken it away.
pub fn warning(setup: &Setup, end: &Point) -> Option<String> {
    let (layout, random) = (end.layout(), setup.random_families());
    let rank = |family: usize| {
        layout.tensors().find(|own| own.overlap == Some((family, family))).map(|own| own.shape.len() / 2)
    };
    let blind = layout.states.iter().find(|tensor| {
        let Some((rows, columns)) = tensor.overlap.filter(|own| own.0 != own.1) else { return false };
        let vectors =
            if layout.site_symmetric { tensor.shape.first().copied().unwrap_or(1) } else { layout.families[rows] };
        (random.contains(&rows) || random.contains(&columns))
            && end
                .tensor(&tensor.name)
                .zip(rank(rows))
                .is_some_and(|((_, values), rank)| is_blind(tensor, values, rank, vectors))
    })?;
    let grows = || {
        let jacobian = Evaluator::<Point>::new(setup).ok()?.jacobian(end.alpha, end.state()).ok()?;
        Some(eigenvalues(&jacobian).ok()?.iter().any(|own| own.re > 1e-10 * jacobian.amax()))
    };
    (end.state().len() > EQUATIONS || grows()?).then(|| {
        format!(
            "the run is stuck on a symmetry: at infinite N, random vectors leave `{}` with no preference; set N, as in N=1000{}",
blind.name,
if layout.site_symmetric { ", in the full form" } else { "" }
        )
    })
}
