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

#[cfg(test)]
mod tests {
    use super::{ERF, RELU, UNITS};
    use crate::{
        average::{Averaging, Memo},
        ensemble::Ensemble,
        fault::{Fallible, Fault},
        language::{
            Source, Span,
            check::{Settings, check},
        },
        tensor::{
            Graph, Leaf, Poly, Ref,
            testing::{assert_close, values},
        },
    };

    const VARIANCE: f64 = 0.7;

    /// The average of some units, each a kind and an order, at one field.
    fn average(factors: &[(usize, usize)]) -> Fallible<f64> {
        let source = Source::new("the model", "vector J; state Q = dot(J, J);");
        let (model, mut graph) = (check(source, &Settings::default(), super::kinds()).unwrap(), Graph::new(Vec::new()));
        let field = Ref::new(graph.leaf(Leaf::Field(0), &[]), &[]);
        let units: Vec<Poly> =
            factors.iter().map(|&(unit, order)| graph.unit(unit, order, field.clone()).into()).collect();
        let (product, ensemble) = (graph.product(units)?, Ensemble::new(&model, Span::default()));
        let closed = Averaging { graph: &mut graph, ensemble, memo: &mut Memo::default() }.close(&product)?;
        Ok(values(&mut graph, &closed, &[], &|_, _| VARIANCE)[0])
    }

    #[test]
    fn each_product_goes_to_its_rule() {
        let (pi, angle) = (std::f64::consts::PI, (VARIANCE / (1.0 + VARIANCE)).sqrt().asin());
        let found = [[(ERF, 0); 2], [(RELU, 0); 2], [(ERF, 0), (RELU, 1)]].map(|own| average(&own).unwrap());
        assert_close(&found, &[2.0 / pi * (VARIANCE / (1.0 + VARIANCE)).asin(), VARIANCE / 2.0, angle / pi], 1e-14);
    }

    #[test]
    fn a_kind_with_no_rule_is_not_taken_for_another() {
        for other in [ERF, RELU, UNITS.len()] {
            assert!(matches!(average(&[(UNITS.len(), 0), (other, 0)]), Err(Fault::NoClosedForm { .. })));
        }
    }
}
