//! Recognises (c_ab − Σ u_a u_b) n_a n_b, the form of a correlation in a tilted Gaussian measure.

use itertools::Itertools;
use macrodyn_program::Function;
use num_traits::One;

use super::{Graph, Node, Ref, Term};

/// The tensors in a correlation. A pair is in no particular order.
#[derive(Clone)]
pub struct CorrelationParts {
    pub covariance: Ref,
    /// The norms, and then one or two tilts.
    pub pairs: Vec<[Ref; 2]>,
}

impl CorrelationParts {
    pub fn into_list(self) -> impl Iterator<Item = Ref> {
        std::iter::once(self.covariance).chain(self.pairs.into_iter().flatten())
    }

    pub fn from_list(list: &[Ref]) -> Self {
        Self { covariance: list[0].clone(), pairs: list[1..].as_chunks().0.to_vec() }
    }
}

impl Graph {
    /// The argument of an inverse square root.
    pub fn radicand(&self, norm: &Ref) -> Option<Ref> {
        self.arguments_of(Function::InverseSqrt, norm)?.pop()
    }

    pub fn as_correlation(&self, tensor: &Ref) -> Option<CorrelationParts> {
        let (_, mut factors) = self.products(tensor)?.into_iter().exactly_one().ok().filter(|term| !term.0)?;
        let norms = factors.extract_if(.., |factor| self.radicand(factor).is_some()).collect_array()?;
        let (subtracted, added): (Vec<_>, Vec<_>) =
            self.products(factors.iter().exactly_one().ok()?)?.into_iter().partition(|term| term.0);
        let [covariance] = added.into_iter().exactly_one().ok()?.1.try_into().ok()?;
        let tilts = subtracted.into_iter().map(|term| term.1.try_into().ok());
        let pairs: Vec<_> = std::iter::once(Some(norms)).chain(tilts).collect::<Option<_>>()?;
        (2..=3).contains(&pairs.len()).then_some(CorrelationParts { covariance, pairs })
    }

    /// The terms of a sum of plain products: whether each is subtracted, and its factors one by one.
    fn products(&self, tensor: &Ref) -> Option<Vec<(bool, Vec<Ref>)>> {
        let tensor = self.through_views(tensor);
        let Node::Sum(terms) = self.node(tensor.node) else { return None };
        let product = |term: &Term| {
            let is_subtracted = (-&term.coefficient).is_one();
            let is_plain = (is_subtracted || term.coefficient.is_one())
                && term.dummies.is_empty()
                && term.factors.iter().all(|factor| (1..=2).contains(&factor.power));
            let factors = term.factors.iter().flat_map(|factor| {
                std::iter::repeat_n(self.through_views(&factor.tensor.at(&tensor.args)), factor.power as usize)
            });
            is_plain.then(|| (is_subtracted, factors.collect()))
        };
        terms.iter().map(product).collect()
    }
}
