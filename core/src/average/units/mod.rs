//! The kinds of unit. Each file has all that the compiler knows of one: its name, its values, and its averages.

mod erf;
mod relu;

use super::Averaging;
use crate::{
    fault::Fallible,
    language::{Span, tree::UnitKind},
    tensor::{Graph, NodeId, Poly, Term, UnitFactor},
};

/// A kind's number is its place here. Of the rules that close a product, the first is taken.
pub const UNITS: &[&dyn Unit] = &[&erf::Erf, &relu::Relu];
const ERF: usize = 0;
/// Its derivatives are the step and Dirac's δ, which conditions need in any model.
pub const RELU: usize = 1;

/// The indicators of where a value is positive, and of where it is negative.
pub type Signs = [Poly; 2];

/// A product of units, each at a centred Gaussian field.
pub struct Product<'a> {
    /// The tensor that it is, whose symmetries its average has.
    node: NodeId,
    term: &'a Term,
    /// Each as often as its power says.
    factors: Vec<UnitFactor>,
}

pub trait Unit {
    /// What the language knows of it.
    fn kind(&self) -> UnitKind;

    /// Its derivative of some order at a single value.
    fn at(&self, graph: &mut Graph, order: usize, argument: &Poly, span: Span) -> Fallible<Poly>;

    /// Its signs, if they follow from those of its argument.
    fn signs(&self, of_argument: Signs) -> Option<Signs>;

    /// Whether its rule is for products with a factor of this kind.
    fn closes(&self, unit: usize) -> bool;

    /// The average of a product of such factors.
    fn average(&self, averaging: &mut Averaging, product: &Product) -> Fallible<Poly>;
}

pub fn kinds() -> Vec<UnitKind> {
    UNITS.iter().map(|unit| unit.kind()).collect()
}

/// The average of `term`, a product of units that is the definition of `node`.
pub(super) fn average(averaging: &mut Averaging, node: NodeId, term: &Term) -> Fallible<Poly> {
    let repeated = term.factors.iter().flat_map(|factor| std::iter::repeat_n(&factor.tensor, factor.power as usize));
    let product = Product { node, term, factors: repeated.filter_map(|own| averaging.graph.as_unit(own)).collect() };
    match UNITS.iter().find(|rule| product.factors.iter().all(|factor| rule.closes(factor.unit))) {
        Some(rule) => rule.average(averaging, &product),
        None => Err(averaging.no_closed_form(term, "no rule is known for these kinds of unit together")),
    }
}
