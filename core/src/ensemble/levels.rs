//! Sums over the levels of a spectrum.
//!
//! A vector is the sum of its parts, which are orthogonal. Two parts in a level of the width w have the overlap w Q(u).

use itertools::Itertools;

use super::leaves::{Indices, tensor_leaf};
use crate::{
    language::tree::Model,
    tensor::{Depends, Factor, Graph, Index, Leaf, Poly, Ref, Term, TooLarge, Var},
};

/// A power of a level's share of the directions.
pub fn width(model: &Model, graph: &mut Graph, level: Index, power: i32) -> Factor {
    let widths = model.levels.as_ref().expect("a level is of a spectrum").widths;
    Factor { tensor: Ref { node: tensor_leaf(model, graph, widths), args: vec![level] }, power }
}

/// A value times such a power, if there is a level.
pub fn weighted(
    model: &Model,
    graph: &mut Graph,
    value: Poly,
    level: Option<Index>,
    power: i32,
) -> Result<Poly, TooLarge> {
    let Some(level) = level else { return Ok(value) };
    let width = Term::product(vec![width(model, graph, level, power)]);
    graph.distribute(&value, &width.into())
}

/// The integral of a density over the spectrum.
pub fn integral(model: &Model, graph: &mut Graph, level: Var, density: Poly) -> Result<Poly, TooLarge> {
    let masses = weighted(model, graph, density, Some(level.into()), 1)?;
    let total = graph.sum_over(&[level], &masses);
    Ok(closed(model, graph, total))
}

/// Does each sum over the levels that is of scalars alone: it becomes a shared tensor, or a whole field.
pub fn closed(model: &Model, graph: &mut Graph, poly: Poly) -> Poly {
    let Some(size) = graph.levels else { return poly };
    let mut close = |term: Term| {
        let (mut opened, mut dummies) = graph.open(&term);
        for level in dummies.clone().into_iter().filter(|own| own.size == size) {
            let own = opened.factors.iter().filter(|own| own.mentions(level)).cloned().collect_vec();
            let depends = graph.poly_depends(&Term::product(own.clone()).into());
            let whole = match &own[..] {
                _ if depends.contains(Depends::SLOTS) => continue,
                [only] if *only == width(model, graph, level.into(), 1) => None,
                [Factor { tensor, power: 1 }]
                    if let Some(leaf @ (Leaf::Field(..) | Leaf::InputProduct(..))) = graph.as_leaf(tensor) =>
                {
                    Some(Indices::of(graph, tensor).at(None).leaf(graph, leaf))
                }
                _ if depends.contains(Depends::RANDOM) => continue,
                _ => Some(graph.intern(&Term::product(own).summed(&[level]).into())),
            };
            opened.factors.retain(|own| !own.mentions(level));
            opened.factors.extend(whole.map(Factor::from));
            dummies.retain(|&own| own != level);
        }
        opened.summed(&dummies)
    };
    let terms = poly.terms.into_iter().map(&mut close).collect();
    graph.poly(terms)
}

/// The multiple of the identity in an operator, in a level if there are any; and its outer products.
pub fn eigenvalue(graph: &mut Graph, operator: &Poly, level: Option<Index>) -> Result<(Poly, Poly), TooLarge> {
    let (mut parts, mut others) = (Vec::new(), Poly::default());
    for term in &operator.terms {
        let (opened, dummies) = graph.open(term);
        let Some(identity) =
            opened.factors.iter().position(|own| matches!(graph.as_leaf(&own.tensor), Some(Leaf::Identity(..))))
        else {
            others.terms.push(term.clone());
            continue;
        };
        let same = graph.krons(&opened.factors[identity].tensor.args, level.as_slice());
        let part = graph.distribute(&opened.without(identity).into(), &same)?;
        parts.push(graph.sum_over(&dummies, &part));
    }
    Ok((graph.sum(parts), others))
}

/// The operator with an eigenvalue in each level.
pub fn operator(graph: &mut Graph, level: Var, eigenvalue: &Poly) -> Result<Poly, TooLarge> {
    let projector = Indices::default().at(Some(level.into())).leaf(graph, Leaf::Identity(0, 1));
    let part = graph.distribute(eigenvalue, &projector.into())?;
    Ok(graph.sum_over(&[level], &part))
}
