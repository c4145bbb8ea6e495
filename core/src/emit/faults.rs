//! The faults of lowering, with their terms in the user's names.

use itertools::Itertools;

use super::listing::{Listing, Style};
use crate::{
    fault::Faults,
    language::{Errors, tree::Model},
    tensor::{Graph, Term, variables_of},
};

/// To show a term takes a copy of the graph. After copies of so many tensors, further faults do without.
const SHOWN_TENSORS: usize = 50_000;

pub fn explain(model: &Model, Faults { list, graph }: Faults) -> Errors {
    let shown = SHOWN_TENSORS / graph.nodes().count().max(1);
    let faults = list.iter().sorted_by_cached_key(|fault| fault.brief().span).enumerate();
    let diagnostics = faults
        .map(|(number, fault)| fault.diagnostic(&|term| (number <= shown).then(|| show_term(model, &graph, term))));
    Errors::new(diagnostics.collect(), &model.sources)
}

/// A term with no dummies, in the user's names, for a message.
fn show_term(model: &Model, graph: &Graph, term: &Term) -> String {
    let nodes = term.factors.iter().map(|factor| factor.tensor.node).collect_vec();
    let mut listing = Listing::new(model, graph, &nodes, Style::PLAIN, |_| false);
    let (scope, _) = listing.extended(&Vec::new(), &variables_of(&term.factors));
    listing.term(term, &[], Vec::new(), &scope).1.to_string()
}
