//! Independent inputs in one example.
//!
//! If each factor of a term reads one token, its average is a sum over the patterns in which those tokens can be equal, of a
//! product of averages over one token each. A `prod` gives its factor to each of them, and its mean to all the others.

use std::collections::HashMap;

use itertools::Itertools;
use macrodyn_program::{Function, NoiseLaw, patterns};

use super::{Averaging, mixture::Classes};
use crate::{
    ensemble::leaves,
    fault::Fallible,
    limits,
    stack::deep,
    tensor::{Factor, Index, Leaf, Node, NodeId, Poly, Ref, Term, TooLarge, Var},
};

/// The most tokens in a term whose patterns are gone through.
const TOKENS: usize = 6;

/// What a random value depends on.
#[derive(Clone, Default)]
struct Sources {
    tokens: Vec<Index>,
    /// A noise that belongs to no token.
    is_shared: bool,
    /// All the tokens.
    is_joint: bool,
}

impl Sources {
    /// The one token that it reads, or `Some(None)` if it reads none.
    fn owner(&self) -> Option<Option<Index>> {
        match self.tokens[..] {
            _ if self.is_joint => None,
            [] => Some(None),
            [only] => (!self.is_shared).then_some(Some(only)),
            _ => None,
        }
    }
}

/// A term's random factors by their tokens, and the rest of it.
struct Sorted {
    fixed: Term,
    dummies: Vec<Var>,
    shared: Vec<Factor>,
    tokens: Vec<(Index, Vec<Factor>)>,
    /// The factor of all its products, at a variable of its own.
    product: Option<(Var, Poly)>,
}

impl Averaging<'_> {
    /// The index of ξ, if it has just one.
    fn token(&self) -> Option<Var> {
        let model = self.ensemble.model;
        leaves::variables(model, &model.inputs[0].head).into_iter().exactly_one().ok()
    }

    /// The index by which a noise is another one for each token.
    pub(super) fn token_axis(&self, noise: usize) -> Option<usize> {
        let (declared, token) = (&self.ensemble.model.noises[noise], self.token()?);
        let ranges = self.ensemble.model.ranges(&declared.head);
        ranges[..ranges.len() - usize::from(declared.law == NoiseLaw::Categorical)]
            .iter()
            .position(|&size| size == token.size)
    }

    fn sources(&self, tensors: Vec<&Ref>, known: &mut HashMap<NodeId, Sources>) -> Sources {
        let mut all = Sources::default();
        for tensor in tensors.into_iter().filter(|own| self.graph.is_random(own)) {
            if !known.contains_key(&tensor.node) {
                let own = deep(|| self.sources_of(tensor.node, known));
                known.insert(tensor.node, own);
            }
            let own = &known[&tensor.node];
            all.tokens.extend(own.tokens.iter().map(|&token| token.var().map_or(token, Index::binding(&tensor.args))));
            (all.is_shared, all.is_joint) = (all.is_shared || own.is_shared, all.is_joint || own.is_joint);
        }
        all.is_joint |= all.tokens.iter().any(|own| own.var().and_then(Var::dummy_position).is_some());
        Sources { tokens: all.tokens.into_iter().filter(|_| !all.is_joint).unique().collect(), ..all }
    }

    fn sources_of(&self, node: NodeId, known: &mut HashMap<NodeId, Sources>) -> Sources {
        let formals = self.graph.formals(node);
        let (axes, is_shared) = match *self.graph.node(node) {
            Node::Leaf(Leaf::Input(_, 0)) => (vec![0], false),
            Node::Leaf(Leaf::Field(family, 0)) => {
                (vec![self.ensemble.model.families[family].head.indices.len()], false)
            }
            Node::Leaf(Leaf::InputProduct(0, other)) => (if other == 0 { vec![0, 1] } else { vec![0] }, other > 0),
            Node::Leaf(Leaf::Noise(noise)) if let Some(axis) = self.token_axis(noise) => (vec![axis], false),
            Node::Leaf(Leaf::Product(_)) => return Sources { is_joint: true, ..Sources::default() },
            Node::Leaf(_) => (Vec::new(), true),
            ref definition => return self.sources(definition.refs(), known),
        };
        Sources { tokens: axes.into_iter().map(|axis| formals[axis].into()).collect(), is_shared, is_joint: false }
    }

    /// Whether a value reads nothing that is random but one token, or with none, no token.
    fn is_of(&self, value: &Poly, token: Option<Var>, known: &mut HashMap<NodeId, Sources>) -> bool {
        let sources =
            self.sources(value.terms.iter().flat_map(|term| &term.factors).map(|own| &own.tensor).collect(), known);
        sources.owner().is_some_and(|owner| {
            owner.map_or(token.is_none() || !sources.is_shared, |own| own.var() == token && token.is_some())
        })
    }

    /// `None` if a factor reads several tokens.
    fn sorted(
        &mut self,
        term: &Term,
        size: usize,
        known: &mut HashMap<NodeId, Sources>,
    ) -> Result<Option<Sorted>, TooLarge> {
        let (mut fixed, dummies) = self.graph.open(term);
        let (mut shared, mut tokens, mut products, token) =
            (Vec::new(), Vec::new(), Vec::new(), self.graph.fresh(size));
        for factor in fixed.factors.extract_if(.., |own| self.graph.is_random(&own.tensor)).collect_vec() {
            if let (Some(Leaf::Product(number)), 1..) = (self.graph.as_leaf(&factor.tensor), factor.power) {
                let own = &self.ensemble.products[&number];
                let (from, to) =
                    ([&own.variables[..], &[own.token]].concat(), [&factor.tensor.args[..], &[token.into()]].concat());
                let own = self.graph.rename(&own.factor, Index::replacing(&from, &to));
                if !self.is_of(&own, Some(token), known) {
                    return Ok(None);
                }
                products.push(self.graph.power(&own, factor.power)?);
                continue;
            }
            match self.sources(vec![&factor.tensor], known).owner() {
                None => return Ok(None),
                Some(None) => shared.push(factor),
                Some(Some(owner)) => tokens.push((owner, factor)),
            }
        }
        let tokens = tokens.into_iter().into_group_map().into_iter().sorted().collect_vec();
        let product = if products.is_empty() { None } else { Some((token, self.graph.product(products)?)) };
        Ok((tokens.len() <= TOKENS).then_some(Sorted { fixed, dummies, shared, tokens, product }))
    }

    /// `None` if it has a product that must be written out.
    pub(super) fn by_tokens(&mut self, value: &Poly) -> Fallible<Option<Poly>> {
        let known = &mut HashMap::new();
        let are_independent = |token: &Var| {
            let mut laws = self.ensemble.laws.iter();
            laws.all(|(&input, law)| {
                law.variance.iter().chain([&law.mean]).all(|own| self.is_of(own, (input == 0).then_some(*token), known))
            })
        };
        let terms = match self.token().filter(are_independent) {
            Some(token) => value
                .terms
                .iter()
                .map(|term| self.sorted(term, token.size, known))
                .collect::<Result<Option<Vec<_>>, _>>()?,
            None => None,
        };
        let Some(terms) = terms else {
            let has_products = self
                .graph
                .reachable(&value.nodes())
                .into_iter()
                .any(|own| matches!(self.graph.node(own), Node::Leaf(Leaf::Product(_))));
            return if has_products { Ok(None) } else { self.of_mixture(value, Classes::All).map(Some) };
        };
        let parts: Vec<_> = terms.iter().map(|term| self.of_sorted(term)).try_collect()?;
        Ok(Some(self.graph.sum(parts)))
    }

    fn of_sorted(&mut self, term: &Sorted) -> Fallible<Poly> {
        let mean = term
            .product
            .as_ref()
            .map(|(token, factor)| self.of_mixture(factor, Classes::OfToken((*token).into())))
            .transpose()?;
        let mut parts = Vec::new();
        for pattern in patterns(term.tokens.len()) {
            let blocks = pattern
                .into_iter()
                .zip(&term.tokens)
                .into_group_map()
                .into_iter()
                .sorted_by_key(|own| own.0)
                .map(|own| own.1)
                .collect_vec();
            // The tokens are in order, so one that is a fixed component comes first.
            let firsts = blocks.iter().map(|block| block[0].0).collect_vec();
            let mut factors = blocks
                .iter()
                .flatten()
                .zip(blocks.iter().flat_map(|block| vec![block[0].0; block.len()]))
                .map(|(own, first)| self.graph.kron(own.0, first))
                .collect_vec();
            for (&first, &second) in firsts.iter().tuple_combinations() {
                let same = self.graph.kron(first, second);
                factors.push(self.graph.not(&same));
            }
            let weight =
                factors.iter().try_fold(Poly::integer(1), |weight, own| self.graph.distribute(&weight, own))?;
            if weight.is_zero() {
                continue;
            }
            let mut averages = Vec::new();
            for (block, &first) in blocks.iter().zip(&firsts) {
                let variables = block.iter().filter_map(|own| own.0.var()).collect_vec();
                let own = Term::product(block.iter().flat_map(|own| own.1.clone()).collect());
                let mut own =
                    self.graph.rename(&own.into(), Index::replacing(&variables, &vec![first; variables.len()]));
                if let Some((token, factor)) = &term.product {
                    let factor = self.graph.rename(factor, Index::replacing(&[*token], &[first]));
                    own = self.graph.distribute(&own, &factor)?;
                }
                averages.push(self.of_mixture(&own, Classes::OfToken(first))?);
            }
            if let Some(((token, _), mean)) = term.product.as_ref().zip(mean.as_ref()) {
                averages.push(self.over_the_others(*token, mean, &firsts)?);
            }
            let average = self.graph.product(averages)?;
            parts.push(self.graph.multiply(&weight, &average)?);
        }
        let factors =
            [self.graph.sum(parts), self.of_mixture(&Term::product(term.shared.clone()).into(), Classes::All)?];
        let average = self.graph.product(factors)?;
        let whole = self.graph.distribute(&term.fixed.clone().into(), &average)?;
        let whole = self.with_ties_broken(whole);
        Ok(self.graph.sum_over(&term.dummies, &whole))
    }

    /// The product of a mean over all tokens but some, which differ.
    fn over_the_others(&mut self, token: Var, mean: &Poly, taken: &[Index]) -> Result<Poly, TooLarge> {
        let (mean, count) = (self.graph.intern(mean), self.graph.extents[token.size]);
        if !mean.variables().contains(&token) {
            // With too few tokens the pattern has no weight, and must only be finite.
            let others = self.graph.sum([self.graph.size(token.size).into(), Poly::integer(-(taken.len() as i64))]);
            let others = self.graph.function(Function::Max, &[others, Poly::default()]);
            return Ok(self.graph.function(Function::Power, &[mean.into(), others]));
        }
        if count > limits::WRITTEN_OUT {
            return Err(TooLarge);
        }
        self.graph.unrolled.insert(token.size);
        let mut factor = |site: Index| {
            let krons = taken.iter().map(|&own| self.graph.kron(own, site)).collect_vec();
            let (is_taken, own) = (self.graph.sum(krons), mean.renamed(Index::replacing(&[token], &[site])));
            let is_free = self.graph.function(Function::Less, &[is_taken, Poly::integer(1)]);
            self.graph.function(Function::Select, &[is_free, own.into(), Poly::integer(1)])
        };
        let factors = (0..count).map(Index::Fixed).map(&mut factor).collect_vec();
        self.graph.product(factors)
    }
}
