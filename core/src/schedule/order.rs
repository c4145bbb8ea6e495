//! The order of the arithmetic: which sums go first, and what is taken out of them.
//!
//! Afterwards a sum is either *elementwise*, with no dummies, or a *reduction*: one term with
//! coefficient 1 and one or two dummies. Powers are 1, 2 or 3, and there are no deltas.

use std::cmp::Reverse;

use itertools::Itertools;
use macrodyn_program::Function;
use num_traits::{One, Signed};

use crate::{
    rational::Rational,
    stack::deep,
    tensor::{
        Depends, Factor, Graph, Leaf, Node, NodeId, Operation, Poly, Ref, Rewrite, Term, TooLarge, Var, variables_of,
    },
};

/// Common factors are sought in sums of at most this many terms.
const FACTORED_TERMS: usize = 200;

pub fn order(graph: &mut Graph, roots: &[NodeId]) -> Result<Rewrite, TooLarge> {
    let nodes = graph.reachable(roots);
    let mut rewrite = Rewrite::default();
    for &node in &nodes {
        if *graph.node(node) == Node::Leaf(Leaf::Kron) {
            let formals = graph.formals(node).into_iter();
            let positions =
                formals.map(|index| Ref::new(graph.leaf(Leaf::Position, &[index.size]), &[index])).collect();
            rewrite.replacements.insert(node, graph.operation(Operation::Function(Function::Equal), positions));
        }
    }
    for node in nodes {
        rewrite.run(graph, &[node], |graph, poly| {
            let terms = poly.terms.iter().map(|term| contract(graph, term)).collect();
            factorise(graph, terms)
        });
        graph.within_limits()?;
    }
    Ok(rewrite)
}

fn interned(graph: &mut Graph, term: Term) -> Factor {
    graph.intern(&term.into()).into()
}

/// Factors with powers from 1 to 3 whose product is `factor`. Reciprocals and squares are shared.
fn low_powers(graph: &mut Graph, factor: Factor) -> Vec<Factor> {
    let Factor { tensor, power } = factor;
    match power {
        ..0 => {
            let reciprocal = match graph.node(tensor.node) {
                Node::Apply(Operation::Function(Function::Sqrt), radicand) => {
                    let radicand = radicand[0].at(&tensor.args);
                    graph.function(Function::InverseSqrt, &[radicand.into()])
                }
                _ => graph.function(Function::Divide, &[Poly::integer(1), tensor.into()]),
            };
            let tensor = graph.intern(&reciprocal);
            low_powers(graph, Factor { tensor, power: -power })
        }
        0..=3 => vec![Factor { tensor, power }],
        _ => {
            let square = interned(graph, Term::product(vec![Factor { tensor: tensor.clone(), power: 2 }])).tensor;
            let mut factors = low_powers(graph, Factor { tensor: square, power: power / 2 });
            factors.extend((power % 2 == 1).then(|| tensor.into()));
            factors
        }
    }
}

/// Does the sums of a term, the one with the smallest loop nest first.
fn contract(graph: &mut Graph, term: &Term) -> Term {
    let (mut term, mut dummies) = graph.open(term);
    term.factors = term.factors.into_iter().flat_map(|factor| low_powers(graph, factor)).collect();
    let scope = |term: &Term, dummy: Var| variables_of(term.factors.iter().filter(|factor| factor.mentions(dummy)));
    while let Some(first) = dummies.iter().copied().min_by_key(|&dummy| {
        let scope = scope(&term, dummy);
        (
            scope.iter().fold(1_usize, |volume, variable| volume.saturating_mul(graph.extents[variable.size])),
            scope.len(),
        )
    }) {
        // Two sums over one large factor are done together, which keeps their symmetry and
        // stores nothing in between.
        let whole = scope(&term, first);
        let is_spanned = whole.len() > 2 && term.factors.iter().any(|factor| variables_of([factor]) == whole);
        let partners =
            dummies.iter().copied().filter(|&other| other != first && is_spanned && scope(&term, other) == whole);
        let partner = partners.min_by_key(|&other| !graph.symmetric_in(&term, first, other));
        let summed = std::iter::once(first).chain(partner).collect_vec();
        dummies.retain(|dummy| !summed.contains(dummy));
        let inside = term.factors.extract_if(.., |factor| summed.iter().any(|&dummy| factor.mentions(dummy))).collect();
        let inside = hoist(graph, inside, &whole, &summed);
        term.factors.push(interned(graph, Term::product(inside).summed(&summed)));
    }
    term
}

/// Multiplies first the factors that lack some of the indices `all`.
fn hoist(graph: &mut Graph, mut factors: Vec<Factor>, all: &[Var], summed: &[Var]) -> Vec<Factor> {
    // A linear map is applied many times, so what it keeps fixed is multiplied once.
    let is_probed = |factor: &Factor| graph.depends(factor.tensor.node).contains(Depends::PROBE);
    let (probed, fixed): (Vec<_>, Vec<_>) = factors.iter().cloned().partition(is_probed);
    let spanned = variables_of(&fixed);
    if !probed.is_empty() && fixed.len() > 1 && fixed.iter().any(|factor| variables_of([factor]) == spanned) {
        let fixed = hoist(graph, fixed, &spanned, &[]);
        factors = [probed, vec![interned(graph, Term::product(fixed))]].concat();
    }
    let subsets = factors.iter().map(|factor| variables_of([factor])).chain([summed.to_vec()]);
    let subsets = subsets.filter(|subset| subset.len() < all.len()).sorted_by_key(|subset| Reverse(subset.len()));
    let mut hoisted = Vec::new();
    for subset in subsets {
        let inside = |factor: &mut Factor| factor.tensor.variables().all(|variable| subset.contains(&variable));
        let group = factors.extract_if(.., inside).collect_vec();
        if group.iter().map(|factor| factor.power).sum::<i32>() > 1 {
            let group = hoist(graph, group, &subset, &[]);
            hoisted.push(interned(graph, Term::product(group)));
        } else {
            hoisted.extend(group);
        }
    }
    factors.extend(hoisted);
    factors
}

/// Horner's scheme: takes out the factor that most terms share, and again in what is left.
fn factorise(graph: &mut Graph, terms: Vec<Term>) -> Poly {
    let mut terms = graph.poly(terms).terms;
    let mut done = Vec::new();
    while terms.len() <= FACTORED_TERMS {
        let tensors =
            terms.iter().flat_map(|term| &term.factors).map(|factor| &factor.tensor).sorted().dedup_with_count();
        let Some((_, common)) =
            tensors.filter(|(count, _)| *count > 1).max_by_key(|(count, tensor)| (*count, tensor.args.len()))
        else {
            break;
        };
        let common = common.clone();
        let position = |term: &Term| term.factors.iter().position(|factor| factor.tensor == common);
        let quotients = terms.iter().filter_map(|term| Some(term.without(position(term)?))).collect_vec();
        terms.retain(|term| position(term).is_none());
        done.push(common_factors(graph, quotients, common));
    }
    terms.extend(done);
    let all = variables_of(terms.iter().flat_map(|term| &term.factors));
    let terms = hoist_sums(graph, terms, &all);
    let terms = terms.into_iter().map(|term| hoist_term(graph, term, &all)).collect();
    graph.poly(terms)
}

/// `common` times the sum of `quotients`, with whatever else they all share taken out too.
fn common_factors(graph: &mut Graph, mut quotients: Vec<Term>, common: Ref) -> Term {
    let mut outside = Term::product(vec![common.into()]);
    let position = |term: &Term, tensor: &Ref| term.factors.iter().position(|factor| factor.tensor == *tensor);
    while let Some(shared) = quotients[0]
        .factors
        .iter()
        .map(|factor| factor.tensor.clone())
        .find(|tensor| quotients.iter().all(|term| position(term, tensor).is_some()))
    {
        quotients = quotients.iter().filter_map(|term| Some(term.without(position(term, &shared)?))).collect();
        outside.factors.push(shared.into());
    }
    outside.coefficient = quotients.iter().map(|term| term.coefficient.abs()).min().expect("two terms share it");
    // Dividing by a coefficient that is not shared would only add rounding.
    if !quotients.iter().all(|term| (&term.coefficient / &outside.coefficient).is_integer()) {
        outside.coefficient = Rational::one();
    }
    let inside = Poly { terms: quotients }.scaled(&outside.coefficient.recip());
    let inside = deep(|| factorise(graph, inside.terms));
    outside.factors.push(graph.intern(&inside).into());
    outside
}

/// Adds first the terms that make a matrix, where the whole sum has more indices.
fn hoist_sums(graph: &mut Graph, mut terms: Vec<Term>, all: &[Var]) -> Vec<Term> {
    let pairs = terms
        .iter()
        .map(|term| variables_of(&term.factors))
        .filter(|own| own.len() == 2 && all.len() > 2)
        .unique()
        .collect_vec();
    let mut hoisted = Vec::new();
    for pair in pairs {
        let group =
            terms.extract_if(.., |term| variables_of(&term.factors).iter().all(|own| pair.contains(own))).collect_vec();
        if group.len() > 1 {
            let sum = factorise(graph, group);
            hoisted.push(Term::product(vec![graph.intern(&sum).into()]));
        } else {
            hoisted.extend(group);
        }
    }
    [terms, hoisted].concat()
}

fn hoist_term(graph: &mut Graph, mut term: Term, all: &[Var]) -> Term {
    if all.is_empty() {
        return term;
    }
    let scalars = term.factors.extract_if(.., |factor| factor.tensor.variables().next().is_none()).collect_vec();
    if !scalars.is_empty() {
        let scalar = Term { coefficient: term.coefficient.abs(), ..Term::product(scalars) };
        term.factors.push(interned(graph, scalar));
        term.coefficient = term.coefficient.signum();
    }
    // A product of two is one fused operation, which is cheaper than loading it.
    if term.factors.iter().map(|factor| factor.power).sum::<i32>() <= 2 {
        return term;
    }
    Term { factors: hoist(graph, term.factors, all, &[]), ..term }
}
