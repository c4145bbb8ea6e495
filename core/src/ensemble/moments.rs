//! The first two moments of an example's random variables, as tensors.

use std::collections::HashMap;

use itertools::Itertools;
use macrodyn_program::{Batch, Covariance, Function, InputLaw, Mean, NoiseLaw};

use super::{contraction::overlap, leaves};
use crate::{
    fault::Fallible,
    language::{Diagnostic, Span, tree::Model},
    stack::deep,
    tensor::{Factor, Graph, Index, Leaf, Node, Operation, Poly, Ref, Term},
};

/// The law of one example, as one average sees it.
pub struct Ensemble<'m> {
    pub model: &'m Model,
    /// The variance or the chance of each noise in the average, in the indices of its declaration.
    pub noise_arguments: HashMap<usize, Poly>,
    /// Where the average stands.
    pub span: Span,
}

impl<'m> Ensemble<'m> {
    pub fn new(model: &'m Model, span: Span) -> Self {
        Self { model, noise_arguments: HashMap::new(), span }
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
            leaf => matches!(leaf, Some(Leaf::Field(_) | Leaf::Input(_))),
        }
    }

    /// The noise, if a tensor is one that is 0 or 1.
    pub fn as_bernoulli(&self, graph: &Graph, tensor: &Ref) -> Option<usize> {
        let Some(Leaf::Noise(noise)) = graph.as_leaf(tensor) else { return None };
        (self.model.noises[noise].law == NoiseLaw::Bernoulli).then_some(noise)
    }

    /// A field as a sum in which each term has one bare factor.
    pub fn field_terms(&self, graph: &mut Graph, field: &Ref) -> Fallible<Poly> {
        let nonlinear = || {
            Diagnostic::new(self.span, "the argument of an activation must be a field")
                .help("a field is a linear combination of Gaussian noises and of `dot(v, xi)` for fixed vectors v")
        };
        match graph.node(field.node).clone() {
            Node::Leaf(_) if self.is_gaussian(graph, &field.clone().into()) => Ok(field.clone().into()),
            Node::Apply(Operation::Function(Function::Select), parts) if !graph.is_random(&parts[0]) => {
                let [condition, then, otherwise] = [0, 1, 2].map(|part| parts[part].at(&field.args));
                let (then, otherwise) = (self.field_terms(graph, &then)?, self.field_terms(graph, &otherwise)?);
                Ok(graph.gated(&condition.into(), &then, &otherwise)?)
            }
            Node::Sum(_) => {
                let mut parts = Vec::new();
                for term in graph.expand(field).terms {
                    let (opened, dummies) = graph.open(&term);
                    let random =
                        opened.factors.iter().positions(|factor| graph.is_random(&factor.tensor)).collect_vec();
                    let inner = match random[..] {
                        [] => return Err(bias(self.span).into()),
                        [only] if opened.factors[only].power == 1 => {
                            deep(|| self.field_terms(graph, &opened.factors[only].tensor))?
                        }
                        _ => return Err(nonlinear().into()),
                    };
                    let part = graph.distribute(&opened.without(random[0]).into(), &inner)?;
                    parts.push(graph.sum_over(&dummies, &part));
                }
                Ok(graph.sum(parts))
            }
            _ if !graph.is_random(field) => Err(bias(self.span).into()),
            _ => Err(nonlinear().into()),
        }
    }

    /// ⟨a b⟩ for fields, noises and the input.
    pub fn covariance(&self, graph: &mut Graph, left: &Ref, right: &Ref) -> Fallible<Poly> {
        let (left, right) = (self.field_terms(graph, left)?, self.field_terms(graph, right)?);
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
            _ => Poly::default(),
        })
    }
}

fn bias(span: Span) -> Diagnostic {
    Diagnostic::new(span, "a bias inside an activation is not supported").help(
        "the argument must be a field with zero mean, such as `beta * x[i] + z[i]`; `simulate` runs a rule with a bias",
    )
}
