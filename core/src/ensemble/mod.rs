//! One example as the compiler sees it: its variables, their contractions, their moments and their orders in N.

pub mod contraction;
pub mod leaves;
pub mod levels;
mod moments;
pub mod orders;

use itertools::{Itertools, iproduct};
use macrodyn_program::Variable;

pub use self::moments::{Ensemble, Law, TokenProduct};
use crate::language::{
    Span,
    tree::{Head, Model},
};

/// What a program at finite N may read of an example, each with a name and its indices.
pub fn variables(model: &Model) -> Vec<(Variable, Head)> {
    let places = [None].into_iter().chain(model.levels.as_ref().map(|own| Some(own.place)));
    let dot = |left: &Head, right: &Head, place: Option<usize>| Head {
        name: format!("dot({}{}, {})", left.name, if place.is_some() { "(u)" } else { "" }, right.name),
        span: left.span,
        indices: left.indices.iter().chain(&right.indices).copied().chain(place).collect(),
    };
    let inputs = model.inputs.iter().map(|own| &own.head).enumerate();
    let fields = iproduct!(model.families.iter().enumerate(), inputs.clone(), places.clone()).map(
        |((family, own), (input, head), place)| {
            (Variable::Field { family, input, by_level: place.is_some() }, dot(&own.head, head, place))
        },
    );
    let products = inputs.combinations_with_replacement(2).cartesian_product(places).map(|(pair, place)| {
        (
            Variable::InputProduct { inputs: [pair[0].0, pair[1].0], by_level: place.is_some() },
            dot(pair[0].1, pair[1].1, place),
        )
    });
    let noises = model.noises.iter().enumerate().map(|(number, noise)| (Variable::Noise(number), noise.head.clone()));
    let dimension = Head { name: "N".to_owned(), span: Span::default(), indices: Vec::new() };
    fields.chain(noises).chain(products).chain([(Variable::Dimension, dimension)]).collect()
}
