//! Contraction over the input dimension, which leaves overlaps and fields.

use super::{
    leaves::{Indices, tensor_leaf},
    levels,
};
use crate::{
    fault::Fallible,
    language::{Diagnostic, Span, tree::Model},
    tensor::{Factor, Graph, Index, Leaf, Poly, Ref, Slot},
};

/// Where the two contracted indices wait while the factors are multiplied.
const LEFT: Slot = 2;
const RIGHT: Slot = 3;

/// Contracts the given slot of `left` with the first of `right`: `dot`, or an operator's action.
pub fn contract(
    model: &Model,
    graph: &mut Graph,
    (left, last): (&Poly, Slot),
    right: &Poly,
    span: Span,
) -> Fallible<Poly> {
    let left = graph.move_slots(left, |slot| if slot == last { LEFT } else { slot });
    let right = graph.move_slots(right, |slot| if slot == 0 { RIGHT } else { slot });
    let product = graph.multiply(&left, &right)?;
    trace(model, graph, &product, [LEFT, RIGHT], span)
}

/// Contracts two slots of one poly.
pub fn trace(model: &Model, graph: &mut Graph, poly: &Poly, slots: [Slot; 2], span: Span) -> Fallible<Poly> {
    let mut terms = poly.terms.clone();
    for term in &mut terms {
        let found = slots.map(|slot| {
            let holds = |factor: &Factor| graph.as_leaf(&factor.tensor).filter(|leaf| leaf.slots().contains(&slot));
            let (position, leaf) = term.factors.iter().enumerate().find_map(|(at, own)| Some((at, holds(own)?)))?;
            Some((leaf, term.factors.swap_remove(position).tensor))
        });
        let factors = match found {
            [Some(left), Some(right)] => meet(model, graph, left, right, slots, span)?,
            // One identity held both.
            [identity, _] => {
                let level = identity.and_then(|own| own.1.args.first().copied());
                let dimension = Ref::new(graph.leaf(Leaf::Dimension, &[]), &[]);
                [dimension.into()].into_iter().chain(level.map(|own| levels::width(model, graph, own, 1))).collect()
            }
        };
        term.factors.extend(factors);
    }
    let traced = graph.poly(terms);
    Ok(levels::closed(model, graph, traced))
}

/// The part of a vector in a level, or all of it.
pub fn part(model: &Model, graph: &mut Graph, vector: Poly, level: Option<Index>, span: Span) -> Fallible<Poly> {
    if level.is_none() {
        return Ok(vector);
    }
    let projector = Indices::default().at(level).leaf(graph, Leaf::Identity(0, 1));
    contract(model, graph, (&projector.into(), 1), &vector, span)
}

fn meet(
    model: &Model,
    graph: &mut Graph,
    left: (Leaf, Ref),
    right: (Leaf, Ref),
    slots: [Slot; 2],
    span: Span,
) -> Fallible<Vec<Factor>> {
    let [left, right] = [left, right].map(|(leaf, tensor)| (leaf, Indices::of(graph, &tensor)));
    // Parts in different levels are orthogonal.
    let levels = graph.levels.zip(left.1.level.zip(right.1.level));
    let same = levels.map(|(size, pair)| Ref { node: graph.kron_leaf([size; 2]), args: vec![pair.0, pair.1] }.into());
    let mut factors = Vec::from_iter(same);
    let met = match (left, right) {
        ((Leaf::Identity(first, second), _), (leaf, indices))
        | ((leaf, indices), (Leaf::Identity(first, second), _)) => {
            let open = if slots.contains(&first) { second } else { first };
            indices.leaf(graph, leaf.with_slots(|slot| if slots.contains(&slot) { open } else { slot }))
        }
        ((Leaf::Vector(_, first), left), (Leaf::Vector(_, second), right)) => {
            factors.extend(left.level.map(|own| levels::width(model, graph, own, 1)));
            overlap(model, graph, (first, &left.args), (second, &right.args), left.level, span)?
        }
        ((Leaf::Vector(_, family), vector), (Leaf::Input(_, input), token))
        | ((Leaf::Input(_, input), token), (Leaf::Vector(_, family), vector)) => {
            vector.joined(&token).leaf(graph, Leaf::Field(family, input))
        }
        ((Leaf::Input(_, first), left), (Leaf::Input(_, second), right)) => {
            let indices = if first <= second { left.joined(&right) } else { right.joined(&left) };
            indices.leaf(graph, Leaf::InputProduct(first.min(second), first.max(second)))
        }
        ((left, _), (right, _)) => unreachable!("{left:?} and {right:?} have no contraction"),
    };
    factors.push(met.into());
    Ok(factors)
}

/// The declared overlap of two vectors, each a family and its indices. In a level, it is the density.
pub fn overlap(
    model: &Model,
    graph: &mut Graph,
    left: (usize, &[Index]),
    right: (usize, &[Index]),
    level: Option<Index>,
    span: Span,
) -> Fallible<Ref> {
    for (rows, columns) in [(left, right), (right, left)] {
        if let Some(tensor) = model.tensors.iter().position(|tensor| tensor.overlap == Some((rows.0, columns.0))) {
            let node = tensor_leaf(model, graph, tensor);
            return Ok(graph.normal_ref(Ref { node, args: [rows.1, columns.1, level.as_slice()].concat() }));
        }
    }
    Err(missing_overlap(model, [left.0.min(right.0), left.0.max(right.0)], span).into())
}

fn missing_overlap(model: &Model, families: [usize; 2], span: Span) -> Diagnostic {
    let [first, second] = families.map(|family| &model.families[family]);
    let mut indices = first.head.indices.clone();
    for &own in &second.head.indices {
        let alike = (0..model.indices.len()).filter(|&other| model.indices[other].size == model.indices[own].size);
        indices.push(std::iter::once(own).chain(alike).find(|index| !indices.contains(index)).unwrap_or(own));
    }
    let keyword = if first.constant && second.constant { "const" } else { "state" };
    let (name, left) = (model.subscripted("NAME", &indices), model.show(&first.head));
    let right = model.subscripted(&second.head.name, &indices[first.head.indices.len()..]);
    let message =
        format!("this needs the overlap of `{}` and `{}`, which is not declared", first.head.name, second.head.name);
    Diagnostic::new(span, message).help(format!("write `{keyword} {name} = dot({left}, {right});`"))
}
