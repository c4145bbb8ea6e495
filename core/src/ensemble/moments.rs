//! The first two moments of an example's random variables, as tensors.

use std::collections::{BTreeMap, HashMap};

use macrodyn_program::{Function, NoiseLaw};

use super::{contraction::overlap, leaves, leaves::Indices, levels};
use crate::{
    fault::Fallible,
    language::{Span, tree::Model},
    stack::deep,
    tensor::{Factor, Graph, Index, Leaf, Node, Operation, Poly, Ref, Term, TooLarge, Var},
};

/// The law of an input, in the indices of its declaration. It may hold noises, until those are given.
#[derive(Clone, Default)]
pub struct Law {
    pub mean: Poly,
    /// The variance of a component, in the level that the model's first place stands for. `None` is 1.
    pub variance: Option<Poly>,
}

/// What a [`Leaf::Product`] stands for.
#[derive(Clone)]
pub struct TokenProduct {
    pub token: Var,
    /// The leaf's own indices.
    pub variables: Vec<Var>,
    pub factor: Poly,
}

/// The law of one example, as one average sees it. Its leaves are centred: the means are put in before it is used.
pub struct Ensemble<'m> {
    pub model: &'m Model,
    /// The variance or the chance of each noise in the average, in the indices of its declaration.
    pub noise_arguments: HashMap<usize, Poly>,
    /// That of each input in the average.
    pub laws: BTreeMap<usize, Law>,
    pub products: BTreeMap<usize, TokenProduct>,
    /// Where the average stands.
    pub span: Span,
    /// The average as it is written, for a run's messages.
    pub name: String,
}

impl<'m> Ensemble<'m> {
    pub fn new(model: &'m Model, span: Span) -> Self {
        Self {
            model,
            noise_arguments: HashMap::new(),
            laws: BTreeMap::new(),
            products: BTreeMap::new(),
            span,
            name: String::new(),
        }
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
            leaf => matches!(leaf, Some(Leaf::Field(..) | Leaf::Input(..) | Leaf::NoiseDraw(_))),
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

    /// That of two fields of one input, or of the input with one or with itself: in each level, the variance times what it is for a standard input.
    fn input_covariance(&self, graph: &mut Graph, input: usize, sides: [(Leaf, &Ref); 2]) -> Fallible<Poly> {
        let (model, head) = (self.model, &self.model.inputs[input].head);
        let [[left, left_token], [right, right_token]] = sides.map(|(_, tensor)| {
            let indices = Indices::of(graph, tensor);
            indices.split(indices.args.len() - head.indices.len())
        });
        let summed = graph.levels.filter(|_| left.level.or(right.level).is_none()).map(|size| graph.fresh(size));
        let level = left.level.or(right.level).or(summed.map(Index::from));
        let mut factors = vec![match sides.map(|side| side.0) {
            [Leaf::Field(first, _), Leaf::Field(second, _)] => {
                let density = overlap(model, graph, (first, &left.args), (second, &right.args), level, self.span)?;
                levels::weighted(model, graph, density.into(), level, 1)?
            }
            [Leaf::Field(family, _), Leaf::Input(slot, _)] => left.at(level).value(graph, Leaf::Vector(slot, family)),
            [Leaf::Input(slot, _), Leaf::Field(family, _)] => right.at(level).value(graph, Leaf::Vector(slot, family)),
            [first, second] => {
                let [first, second] = [first, second].map(|own| own.slots()[0]);
                left.at(level).value(graph, Leaf::Identity(first.min(second), first.max(second)))
            }
        }];
        if let Some(variance) = self.laws.get(&input).and_then(|own| own.variance.as_ref()) {
            let place = model.levels.as_ref().map(|own| leaves::variable(model, own.place));
            let own: Vec<_> = leaves::variables(model, head).into_iter().chain(place).collect();
            let variance =
                graph.rename(variance, Index::replacing(&own, &[&left_token.args[..], level.as_slice()].concat()));
            factors.push(if variance.terms.len() > 1 { graph.intern(&variance).into() } else { variance });
        }
        factors.extend(left.level.zip(right.level).map(|(first, second)| graph.kron(first, second)));
        let mut covariance = graph.product(factors)?;
        if let Some(level) = summed {
            let total = graph.sum_over(&[level], &covariance);
            covariance = levels::closed(model, graph, total);
        }
        if head.indices.is_empty() {
            return Ok(covariance);
        }
        let same = graph.krons(&left_token.args, &right_token.args);
        Ok(graph.distribute(&covariance, &same)?)
    }

    fn bare_covariance(&self, graph: &mut Graph, left: &Ref, right: &Ref) -> Fallible<Poly> {
        let leaves = [left, right].map(|tensor| graph.as_leaf(tensor).expect("bare factors are leaves"));
        Ok(match leaves {
            [Leaf::Field(_, first) | Leaf::Input(_, first), Leaf::Field(_, second) | Leaf::Input(_, second)]
                if first == second =>
            {
                self.input_covariance(graph, first, [(leaves[0], left), (leaves[1], right)])?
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
