//! The first two moments of an example's random variables, as tensors.

use std::collections::HashMap;

use macrodyn_program::{Batch, Covariance, Function, InputLaw, Mean, NoiseLaw};

use super::{contraction::overlap, leaves};
use crate::{
    fault::Fallible,
    language::{Span, tree::Model},
    stack::deep,
    tensor::{Factor, Graph, Index, Leaf, Node, Operation, Poly, Ref, Term, TooLarge},
};

/// The law of one example, as one average sees it.
pub struct Ensemble<'m> {
    pub model: &'m Model,
    /// The variance or the chance of each noise in the average, in the indices of its declaration.
    pub noise_arguments: HashMap<usize, Poly>,
    /// Where the average stands.
    pub span: Span,
    /// The average as it is written, for a run's messages.
    pub name: String,
}

impl<'m> Ensemble<'m> {
    pub fn new(model: &'m Model, span: Span) -> Self {
        Self { model, noise_arguments: HashMap::new(), span, name: String::new() }
    }

    /// The variance of a noise, or its chance.
    pub fn noise_argument(&self, graph: &mut Graph, noise: usize, args: &[Index]) -> Poly {
        let own = leaves::variables(self.model, &self.model.noises[noise].head);
        graph.rename(&self.noise_arguments[&noise], Index::replacing(&own, args))
    }

    /// Whether a factor is a bare field, a Gaussian noise or the input.
    pub fn is_gaussian(&self, graph: &Graph, factor: &Factor) -> bool {
        match graph.as_leaf(&factor.tensor) {
            Some(Leaf::Noise(noise)) => self.model.noises[noise].law == NoiseLaw::Gaussian,
            leaf => matches!(leaf, Some(Leaf::Field(_) | Leaf::Input(_) | Leaf::NoiseDraw(_))),
        }
    }

    /// The noise, if a tensor is one that is 0 or 1.
    pub fn as_bernoulli(&self, graph: &Graph, tensor: &Ref) -> Option<usize> {
        let Some(Leaf::Noise(noise)) = graph.as_leaf(tensor) else { return None };
        (self.model.noises[noise].law == NoiseLaw::Bernoulli).then_some(noise)
    }

    /// A field with its bias, as a sum in which each term has one bare factor or none. `None` for any other random value.
    pub fn affine_terms(&self, graph: &mut Graph, field: &Ref) -> Option<Poly> {
        match graph.node(field.node).clone() {
            _ if !graph.is_random(field) || self.is_gaussian(graph, &field.clone().into()) => {
                Some(field.clone().into())
            }
            Node::Apply(Operation::Function(Function::Select), parts) if !graph.is_random(&parts[0]) => {
                let [condition, then, otherwise] = [0, 1, 2].map(|part| parts[part].at(&field.args));
                let (then, otherwise) = (self.affine_terms(graph, &then)?, self.affine_terms(graph, &otherwise)?);
                graph.gated(&condition.into(), &then, &otherwise).ok()
            }
            Node::Sum(terms) => {
                let degree = |term: &Term| {
                    term.factors
                        .iter()
                        .filter(|own| graph.is_random(&own.tensor))
                        .map(|own| own.power.abs())
                        .sum::<i32>()
                };
                if terms.iter().any(|term| degree(term) > 1) {
                    return None;
                }
                let mut parts = Vec::new();
                for term in graph.expand(field).terms {
                    let (opened, dummies) = graph.open(&term);
                    let Some(random) = opened.factors.iter().position(|factor| graph.is_random(&factor.tensor)) else {
                        parts.push(term.into());
                        continue;
                    };
                    let only = Some(&opened.factors[random]).filter(|own| own.power == 1)?;
                    let inner = deep(|| self.affine_terms(graph, &only.tensor))?;
                    let part = graph.distribute(&opened.without(random).into(), &inner).ok()?;
                    parts.push(graph.sum_over(&dummies, &part));
                }
                Some(graph.sum(parts))
            }
            _ => None,
        }
    }

    /// The random terms of a field, and its bias.
    fn split(&self, graph: &mut Graph, field: &Ref) -> Option<[Poly; 2]> {
        let is_random = |term: &Term, graph: &Graph| term.factors.iter().any(|own| graph.is_random(&own.tensor));
        let (random, fixed) =
            self.affine_terms(graph, field)?.terms.into_iter().partition(|term| is_random(term, graph));
        Some([Poly { terms: random }, Poly { terms: fixed }])
    }

    /// The terms of a field that has no bias.
    pub fn field_terms(&self, graph: &mut Graph, field: &Ref) -> Option<Poly> {
        self.split(graph, field).filter(|own| own[1].is_zero() && graph.is_random(field)).map(|[random, _]| random)
    }

    /// ⟨a⟩ for a field.
    pub fn mean(&self, graph: &mut Graph, field: &Ref) -> Poly {
        let InputLaw { mean: Mean::Zero, covariance: _, batch: Batch::Single } = self.model.input;
        self.split(graph, field).map(|[_, bias]| bias).unwrap_or_default()
    }

    /// ⟨a b⟩ − ⟨a⟩⟨b⟩ for fields, noises and the input.
    pub fn covariance(&self, graph: &mut Graph, left: &Ref, right: &Ref) -> Fallible<Poly> {
        // Of a field, only the algebra's limits can leave no terms.
        let ([left, _], [right, _]) = self.split(graph, left).zip(self.split(graph, right)).ok_or(TooLarge)?;
        let mut parts = Vec::new();
        for term in graph.distribute(&left, &right)?.terms {
            let (opened, dummies) = graph.open(&term);
            let (pair, factors): (Vec<_>, _) =
                opened.factors.into_iter().partition(|factor| self.is_gaussian(graph, factor));
            let bare = self.bare_covariance(graph, &pair[0].tensor, &pair[pair.len() - 1].tensor)?;
            let part = graph.distribute(&Term { factors, ..opened }.into(), &bare)?;
            parts.push(graph.sum_over(&dummies, &part));
        }
        let covariance = graph.sum(parts);
        Ok(graph.compress(&covariance))
    }

    fn bare_covariance(&self, graph: &mut Graph, left: &Ref, right: &Ref) -> Fallible<Poly> {
        let InputLaw { mean: Mean::Zero, covariance: Covariance::Identity, batch: Batch::Single } = self.model.input;
        let leaves = [left, right].map(|tensor| graph.as_leaf(tensor).expect("bare factors are leaves"));
        Ok(match leaves {
            [Leaf::Field(first), Leaf::Field(second)] => {
                overlap(self.model, graph, (first, &left.args), (second, &right.args), self.span)?.into()
            }
            [Leaf::Field(family), Leaf::Input(slot)] => graph.sibling(left, Leaf::Vector(slot, family)).into(),
            [Leaf::Input(slot), Leaf::Field(family)] => graph.sibling(right, Leaf::Vector(slot, family)).into(),
            [Leaf::Input(first), Leaf::Input(second)] => {
                graph.scalar(Leaf::Identity(first.min(second), first.max(second)))
            }
            [Leaf::Noise(first), Leaf::Noise(second)] if first == second => {
                let variance = self.noise_argument(graph, first, &left.args);
                let same = graph.krons(&left.args, &right.args);
                graph.multiply(&variance, &same)?
            }
            [Leaf::NoiseDraw(first), Leaf::NoiseDraw(second)] if first == second => {
                graph.krons(&left.args, &right.args)
            }
            _ => Poly::default(),
        })
    }
}
