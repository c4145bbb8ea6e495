//! Whether the right side of a symmetric state is symmetric.

use itertools::Itertools;

use super::{Identity, Sizes, Verdict, distinct_indices};
use crate::{
    ensemble::leaves,
    fault::{Fallible, Fault},
    language::{
        Diagnostic, Span,
        tree::{Head, Model},
    },
    tensor::{Graph, Index, NodeId, Ref},
};

/// Enough sites for two indices to differ.
const SITES: usize = 2;

/// Refuses a right side that is not symmetric, for a state that is.
pub fn require_symmetric(model: &Model, graph: &Graph, value: NodeId, head: &Head, span: Span) -> Fallible<()> {
    // Terms that are seen to be symmetric drop out of the difference.
    let (mut graph, variables) = (graph.clone(), leaves::variables(model, head));
    let own = graph.through_views(&Ref::new(value, &variables));
    let (sites, half) = (&variables[..variables.len() / 2 * 2], variables.len() / 2);
    let (own, (rows, columns)) = (graph.expand(&own), sites.split_at(half));
    let mirror = graph.rename(&own, Index::replacing(sites, &Index::all(&[columns, rows].concat())));
    let difference = graph.sum([own, mirror.negated()]);
    let difference = graph.view(&difference, &variables, Vec::new());
    graph.within_limits().map_err(Fault::too_large_at(span))?;
    // A single site excuses nothing.
    model.ranges(head).into_iter().for_each(|size| graph.extents[size] = graph.extents[size].max(SITES));
    let lines = model.tensors.iter().flat_map(|tensor| tensor.derivative.iter().chain(&tensor.init));
    let own = lines.filter(|line| line.head.name == head.name && line.value.span == span);
    let distinct = own.map(|line| distinct_indices(model, line)).max().unwrap_or(usize::MAX);
    let verdict = Identity::new(model, &graph, vec![difference], 0.0).decide(Sizes::Own, distinct);
    let name = &head.name;
    match verdict {
        Verdict::Zero => Ok(()),
        Verdict::Differs(at) => {
            let (rows, columns) = at[..2 * half].split_at(half);
            let [at, mirror] = [[rows, columns], [columns, rows]];
            let [at, mirror] = [at, mirror].map(|at| at.concat().iter().map(|site| site + 1).join(","));
            Err(Diagnostic::new(span, format!("`{name}` is symmetric, but this right side is not"))
                .help(format!("its components [{at}] and [{mirror}] differ"))
                .into())
        }
        Verdict::Undecided(why) => {
            let message = format!("`{name}` is symmetric, and it cannot be decided whether this right side is: {why}");
            Err(Diagnostic::new(span, message)
                .help("name it with `let f[i,k] = …;`, and write `(f[i,k] + f[k,i]) / 2`")
                .into())
        }
    }
}
