//! Mixtures. Given its discrete noises, an input is one Gaussian, and the mean of that is a bias on each field.

use std::collections::HashMap;

use itertools::Itertools;
use macrodyn_program::{NoiseLaw, components};

use super::Averaging;
use crate::{
    ensemble::{
        contraction::{contract, part},
        leaves::{self, Indices},
    },
    fault::Fallible,
    language::Diagnostic,
    limits,
    stack::deep,
    tensor::{Depends, Factor, Index, Leaf, Node, NodeId, Poly, Ref, Term, Var},
};

/// The most Bernoulli noises in a mean that are given their values here. More stay, as any inside a function do.
const IN_A_MEAN: usize = 5;

/// Which discrete noises are given their values.
#[derive(Clone, Copy)]
pub enum Classes {
    /// Those that all tokens share.
    Shared,
    /// Those of one token, where there is no other.
    OfToken(Index),
    All,
}

/// The value of a noise in its formal indices, and the chance of that. Both may have a variable that runs over the classes.
struct Case {
    value: Poly,
    chance: Poly,
    class: Option<Var>,
}

impl Averaging<'_> {
    /// The random leaves of some values, with those of the products among them.
    pub(super) fn leaves_in(&self, mut roots: Vec<NodeId>) -> Vec<(Leaf, NodeId)> {
        let (mut found, mut seen) = (Vec::new(), Vec::new());
        while !roots.is_empty() {
            for node in self.graph.reachable_with(&std::mem::take(&mut roots), Depends::RANDOM) {
                match *self.graph.node(node) {
                    Node::Leaf(Leaf::Product(product)) if !seen.contains(&product) => {
                        seen.push(product);
                        roots.extend(self.ensemble.products[&product].factor.nodes());
                    }
                    Node::Leaf(leaf) => found.push((leaf, node)),
                    _ => {}
                }
            }
        }
        found
    }

    pub fn inputs_in(&self, value: &Poly) -> Vec<usize> {
        let inputs = |(leaf, _)| match leaf {
            Leaf::Input(_, input) | Leaf::Field(_, input) => vec![input],
            Leaf::InputProduct(first, second) => vec![first, second],
            _ => Vec::new(),
        };
        self.leaves_in(value.nodes()).into_iter().flat_map(inputs).sorted().dedup().collect()
    }

    /// The next noise to be given a value, with its leaf.
    fn next_class(&self, value: &Poly, classes: Classes) -> Option<(usize, NodeId)> {
        let (model, inputs) = (self.ensemble.model, self.inputs_in(value));
        let laws = inputs.iter().filter_map(|own| self.ensemble.laws.get(own));
        let [in_variances, in_means] =
            [laws.clone().flat_map(|own| &own.variance).collect_vec(), laws.map(|own| &own.mean).collect()]
                .map(|own| self.leaves_in(own.into_iter().flat_map(Poly::nodes).collect()));
        let is_few = |node| {
            matches!(classes, Classes::OfToken(_)) || self.graph.dimensions(node).iter().product::<usize>() <= IN_A_MEAN
        };
        [&in_variances[..], &in_means, &self.leaves_in(value.nodes())].concat().into_iter().find_map(|own| {
            let (Leaf::Noise(noise), node) = own else { return None };
            let is_needed = match model.noises[noise].law {
                NoiseLaw::Gaussian => false,
                NoiseLaw::Bernoulli => in_variances.contains(&own) || in_means.contains(&own) && is_few(node),
                NoiseLaw::Categorical => true,
            };
            (is_needed && !(matches!(classes, Classes::Shared) && self.token_axis(noise).is_some()))
                .then_some((noise, node))
        })
    }

    fn cases_of(&mut self, noise: usize, leaf: NodeId, classes: Classes) -> Fallible<Vec<Case>> {
        let (declared, formals) = (&self.ensemble.model.noises[noise], self.graph.formals(leaf));
        let (mut args, class) =
            (Index::all(&formals), formals.last().copied().filter(|_| declared.law == NoiseLaw::Categorical));
        let mut apart = formals[..formals.len() - usize::from(class.is_some())].to_vec();
        if let (Classes::OfToken(token), Some(axis)) = (classes, self.token_axis(noise)) {
            args[axis] = token;
            apart.remove(axis);
        }
        if let Some(formal) = class.filter(|_| apart.is_empty()) {
            let class = self.graph.fresh(formal.size);
            args[formals.len() - 1] = class.into();
            let (value, chance) =
                (self.graph.kron(formal.into(), class.into()), self.ensemble.noise_argument(self.graph, noise, &args));
            return Ok(vec![Case { value, chance, class: Some(class) }]);
        }
        let (extents, values) = (
            apart.iter().map(|own| self.graph.extents[own.size]).collect_vec(),
            class.map_or(2, |own| self.graph.extents[own.size]),
        );
        if (values as f64).powf(extents.iter().map(|&own| own as f64).product()) > limits::CLASSES as f64 {
            let message = format!(
                "this average is over more than the limit of {} values of `{}`",
                limits::CLASSES,
                declared.head.name
            );
            return Err(Diagnostic::new(self.ensemble.span, message)
                .past_limit()
                .help("lower the sizes, or use `simulate`")
                .into());
        }
        self.graph.unrolled.extend(apart.iter().chain(&class).map(|own| own.size));
        let sites = components(&extents).map(|at| at.into_iter().map(Index::Fixed).collect_vec()).collect_vec();
        let mut case = |choices: Vec<usize>| {
            let (mut parts, mut chances) = (Vec::new(), Vec::new());
            for (site, choice) in sites.iter().zip(choices) {
                let (own, at) =
                    ([&apart[..], class.as_slice()].concat(), [&site[..], &[Index::Fixed(choice)]].concat());
                let args = args.iter().map(|&arg| arg.var().map_or(arg, Index::replacing(&own, &at))).collect_vec();
                let (chance, is_one) =
                    (self.ensemble.noise_argument(self.graph, noise, &args), class.is_some() || choice == 1);
                chances.push(if is_one { chance } else { self.graph.not(&chance) });
                parts.extend(is_one.then(|| self.graph.krons(&Index::all(&own), &at)));
            }
            Ok(Case { value: self.graph.sum(parts), chance: self.graph.product(chances)?, class: None })
        };
        components(&vec![values; sites.len()]).map(&mut case).collect()
    }

    /// The mean over some classes of what `then` gives for each.
    pub(super) fn by_classes(
        &mut self,
        value: &Poly,
        classes: Classes,
        then: &mut dyn FnMut(&mut Self, &Poly) -> Fallible<Option<Poly>>,
    ) -> Fallible<Option<Poly>> {
        let Some((noise, leaf)) = self.next_class(value, classes) else { return then(self, value) };
        let (outer, mut parts) = ((self.ensemble.laws.clone(), self.ensemble.products.clone()), Vec::new());
        for Case { value: given, chance, class } in self.cases_of(noise, leaf, classes)? {
            let (known, (mut laws, mut products)) = (&mut HashMap::from([(leaf, given)]), outer.clone());
            let own = laws.values_mut().flat_map(|law| law.variance.iter_mut().chain([&mut law.mean]));
            for poly in own.chain(products.values_mut().map(|own| &mut own.factor)) {
                *poly = self.with_leaves(poly, known)?;
            }
            (self.ensemble.laws, self.ensemble.products) = (laws, products);
            let value = self.with_leaves(value, known)?;
            let Some(average) = deep(|| self.by_classes(&value, classes, then))? else { return Ok(None) };
            let part = self.graph.multiply(&chance, &average)?;
            parts.push(self.graph.sum_over(class.as_slice(), &part));
        }
        (self.ensemble.laws, self.ensemble.products) = outer;
        Ok(Some(self.graph.sum(parts)))
    }

    /// The average of a value that has no products.
    pub(super) fn of_mixture(&mut self, value: &Poly, classes: Classes) -> Fallible<Poly> {
        let mut of_class = |own: &mut Self, value: &Poly| {
            let mut shifted = HashMap::new();
            for (leaf, node) in own.leaves_in(value.nodes()) {
                shifted.extend(own.shifted(leaf, node)?.map(|value| (node, value)));
            }
            let centred = own.with_leaves(value, &mut shifted)?;
            own.of_centred(&centred).map(Some)
        };
        self.by_classes(value, classes, &mut of_class).map(Option::unwrap_or_default)
    }

    /// A leaf in terms of the centred input, if it is of one that has a mean.
    fn shifted(&mut self, leaf: Leaf, node: NodeId) -> Fallible<Option<Poly>> {
        let (model, span) = (self.ensemble.model, self.ensemble.span);
        let (sides, first_rank) = match leaf {
            Leaf::Input(_, input) => (vec![Leaf::Input(0, input)], 0),
            Leaf::Field(family, input) => {
                (vec![Leaf::Vector(0, family), Leaf::Input(0, input)], model.families[family].head.indices.len())
            }
            Leaf::InputProduct(first, second) => {
                (vec![Leaf::Input(0, first), Leaf::Input(0, second)], model.inputs[first].head.indices.len())
            }
            _ => return Ok(None),
        };
        let mean_of = |side: &Leaf| match *side {
            Leaf::Input(_, input) => {
                self.ensemble.laws.get(&input).filter(|own| !own.mean.is_zero()).map(|own| (input, own.mean.clone()))
            }
            _ => None,
        };
        let means = sides.iter().map(mean_of).collect_vec();
        if means.iter().all(Option::is_none) {
            return Ok(None);
        }
        let (indices, mut vectors) = (Indices::of(self.graph, &self.graph.whole(node)).split(first_rank), Vec::new());
        for (&side, mean, indices) in itertools::izip!(&sides, means, &indices[2 - sides.len()..]) {
            let mut terms = vec![indices.value(self.graph, side)];
            if let Some((input, mean)) = mean {
                let mean = self.graph.rename(
                    &mean,
                    Index::replacing(&leaves::variables(model, &model.inputs[input].head), &indices.args),
                );
                terms.push(part(model, self.graph, mean, indices.level, span)?);
            }
            vectors.push(self.graph.sum(terms));
        }
        Ok(Some(match &vectors[..] {
            [left, right] => contract(model, self.graph, (left, 0), right, span)?,
            _ => self.graph.move_slots(&vectors[0], |_| leaf.slots()[0]),
        }))
    }

    /// A value with others in the place of some leaves. `known` has those in their formal indices, and gains what is made of them.
    fn with_leaves(&mut self, value: &Poly, known: &mut HashMap<NodeId, Poly>) -> Fallible<Poly> {
        if known.is_empty() {
            return Ok(value.clone());
        }
        let mut rebuilt = HashMap::new();
        for node in self.graph.reachable_with(&value.nodes(), Depends::RANDOM) {
            let definition = self.graph.node(node).clone();
            if known.contains_key(&node) || !definition.children().iter().any(|own| known.contains_key(own)) {
                continue;
            }
            let mut interned = |own: &mut Self, poly: Poly| {
                let poly = rebuilt.entry(poly).or_insert_with_key(|poly| own.put_in(poly, known)).clone();
                poly.map(|poly| own.graph.intern(&poly))
            };
            let new = match definition {
                Node::Apply(operation, arguments) => {
                    let arguments: Vec<Ref> =
                        arguments.into_iter().map(|own| interned(self, own.into())).try_collect()?;
                    self.applied(operation, arguments)?
                }
                Node::View(inner) => interned(self, inner.into())?,
                Node::Sum(terms) => interned(self, Poly { terms })?,
                Node::Leaf(_) | Node::Solve(..) => unreachable!("they read nothing that is random"),
            };
            if self.memo.joined_deltas.contains(&node) {
                self.memo.joined_deltas.insert(new.node);
            }
            known.insert(node, new.into());
        }
        self.put_in(value, known)
    }

    fn put_in(&mut self, value: &Poly, known: &HashMap<NodeId, Poly>) -> Fallible<Poly> {
        let mut parts = Vec::new();
        for term in &value.terms {
            let (mut opened, dummies) = self.graph.open(term);
            let replaced = opened.factors.extract_if(.., |own| known.contains_key(&own.tensor.node)).collect_vec();
            let mut product = Poly::from(opened);
            for Factor { tensor, power } in replaced {
                let own = self.graph.rename(&known[&tensor.node], Index::binding(&tensor.args));
                // A class that is not the example's may divide by zero.
                let own = match own.is_zero() && power < 0 {
                    true => Term::product(vec![Factor { tensor: self.graph.intern(&own), power }]).into(),
                    false => self.graph.power(&own, power)?,
                };
                product = self.graph.distribute(&product, &own)?;
            }
            parts.push(self.graph.sum_over(&dummies, &product));
        }
        Ok(self.graph.sum(parts))
    }
}
