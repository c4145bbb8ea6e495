//! One set of columns for the site-symmetric forms of a sweep, which differ where two sizes meet.
//!
//! The columns are the finest patterns that any point has. Where K is not M, `R_diag` and `R_off` both have the one `R`.

use itertools::Itertools;
use macrodyn_program::{Layout, Sites, Tensor};

/// Splits the patterns of a tensor until they tell apart all that those of another do.
pub fn refine(sites: &mut [Sites], other: &[Sites]) {
    for (own, other) in sites.iter_mut().zip(other).filter(|(own, other)| own.group.and(other.group).is_none()) {
        *own = Sites::in_full(own.fixed.max(other.fixed));
    }
    for (first, second) in (0..sites.len()).tuple_combinations().filter(|&(a, b)| other[a].goes_with(other[b])) {
        let (kept, merged) = (sites[first], sites[second]);
        sites.iter_mut().filter(|own| kept.group.is_some() && own.goes_with(merged)).for_each(|own| *own = kept);
    }
}

/// The form of some points.
#[derive(Clone, Debug)]
pub struct Form {
    /// Its columns, but for `alpha`.
    pub columns: Vec<String>,
    /// Which of them each of the table's columns takes, if it has that component.
    pub sources: Vec<Option<usize>>,
}

impl Form {
    pub fn new(own: &Layout, table: &Layout) -> Self {
        let tensors = |layout: &Layout| layout.outputs.iter().chain(&layout.states).cloned().collect_vec();
        let mut next = 0;
        let of_tensor = |(own, shown): (Tensor, Tensor)| {
            let first = next;
            next += own.stored_len();
            let exists =
                |at: &[usize]| own.sites.iter().zip(at).all(|(sites, &at)| sites.group.is_some() || at < sites.fixed);
            shown.patterns().all().map(|at| exists(&at).then(|| first + own.position(&at))).collect_vec()
        };
        let sources = tensors(own).into_iter().zip(tensors(table)).flat_map(of_tensor).collect();
        Self { columns: own.columns().split_off(1), sources }
    }
}
