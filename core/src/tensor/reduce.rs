//! The site-symmetric form.
//!
//! A tensor that no permutation of the sites changes has one value for each pattern of equal
//! indices. A sum visits the sites that are named already, and one new site with the weight of
//! all the others. So every tensor becomes a few scalars, and the number of sites a plain number.
//! An index over the levels of a spectrum stays what it is.

use std::{collections::HashMap, rc::Rc};

use indexmap::IndexMap;
use itertools::Itertools;
use macrodyn_program::{Function, Storage, components, patterns};

use super::{
    Factor, Graph, Index, Leaf, LinearSolve, Node, NodeId, Poly, Ref, Rewrite, Term, TooLarge, Var,
    interpreter::component_of,
};
use crate::{limits, stack::deep};

/// The reduced graph has the sizes of the full one, of which this is the number of sites. Further ones count the patterns of each rank.
const SITES: usize = 0;

struct Reduction {
    full: Graph,
    reduced: Graph,
    /// Whether a pattern that needs more sites than there are is kept from spoiling the result.
    is_guarded: bool,
    /// Whether each tensor reads a sum that has been written out. Its parts tell the sites apart, though no result does.
    pinned: Vec<bool>,
    /// By the sites alone. A level keeps the formal index that it has in the full tensor.
    known: HashMap<(NodeId, Vec<usize>), Ref>,
    probes: usize,
}

/// Renumbers sites in the order of their first appearance.
fn pattern_of(at: &[usize]) -> Vec<usize> {
    let order = at.iter().unique().collect_vec();
    at.iter().map(|site| order.iter().position(|&first| first == site).expect("it is among them")).collect()
}

fn sites_in(pattern: &[usize]) -> usize {
    pattern.iter().max().map_or(0, |last| last + 1)
}

/// The graph of scalars. In the place of each root in the lists, it puts one for each of its patterns.
pub fn reduce(full: &Graph, lists: Vec<&mut Vec<NodeId>>, is_guarded: bool) -> Result<Graph, TooLarge> {
    let rank = lists.iter().flat_map(|list| list.iter()).map(|&root| full.tensor(root).shape.len()).max().unwrap_or(0);
    let counts = (0..=rank).map(|rank| patterns(rank).len());
    let mut reduced = Graph::new(full.extents.iter().copied().pad_using(1, |_| 1).chain(counts).collect());
    reduced.levels = full.levels;
    (reduced.integrals, reduced.origins) = (full.integrals.clone(), full.origins.clone());
    reduced.unrolled.extend(full.unrolled.first().map(|_| SITES));
    let mut pinned = Vec::new();
    for node in full.nodes() {
        let is_fixed = |own: &&Ref| own.args.iter().any(|arg| arg.var().is_none());
        pinned.push(
            full.node(node).refs().iter().any(is_fixed) || full.node(node).children().iter().any(|own| pinned[own.0]),
        );
    }
    let mut reduction = Reduction { full: full.clone(), reduced, is_guarded, pinned, known: HashMap::new(), probes: 0 };
    for list in lists {
        *list =
            list.iter().map(|&root| reduction.all_patterns(root, |_| Poly::default())).flatten_ok().try_collect()?;
    }
    reduction.full.within_limits()?;
    Ok(reduction.reduced)
}

impl Reduction {
    /// A tensor's formal indices: those over the sites, and those over the levels.
    fn axes(&self, node: NodeId) -> (Vec<Var>, Vec<Var>) {
        self.full.formals(node).into_iter().partition(|own| Some(own.size) != self.full.levels)
    }

    /// Each pattern of a tensor's sites, with 0 for its levels.
    fn patterns(&self, node: NodeId) -> Vec<Vec<usize>> {
        patterns(self.axes(node).0.len()).iter().map(|pattern| self.spread(node, pattern)).collect()
    }

    fn spread(&self, node: NodeId, sites: &[usize]) -> Vec<usize> {
        let mut at = vec![0; self.full.tensor(node).shape.len()];
        self.axes(node).0.iter().zip(sites).for_each(|(axis, &site)| at[axis.id as usize] = site);
        at
    }

    fn sites(&self, node: NodeId, at: &[usize]) -> Vec<usize> {
        self.axes(node).0.iter().map(|axis| at[axis.id as usize]).collect()
    }

    /// A view of each pattern's value, or of its `fallback` where there are too few sites for it.
    fn all_patterns(&mut self, node: NodeId, fallback: impl Fn(usize) -> Poly) -> Result<Vec<NodeId>, TooLarge> {
        let (own, levels) = (self.patterns(node), self.axes(node).1);
        let view = |(position, pattern): (usize, Vec<usize>)| {
            let value = Poly::from(self.value(node, &pattern)?);
            let value = self.reduced.poly(value.terms);
            let guarded = self.guard(sites_in(&pattern), 1, value, fallback(position))?;
            Ok(self.reduced.view(&guarded, &levels, Vec::new()))
        };
        own.into_iter().enumerate().map(view).collect()
    }

    /// `value` if there are `needed` sites, of which `certain` are known to exist.
    fn guard(&mut self, needed: usize, certain: usize, value: Poly, otherwise: Poly) -> Result<Poly, TooLarge> {
        if needed <= certain || !self.is_guarded || value == otherwise {
            return Ok(value);
        }
        let sides = [Poly::integer(needed as i64), self.reduced.size(SITES).into()];
        let exists = self.reduced.function(Function::LessOrEqual, &sides);
        self.reduced.select(&exists, &value, &otherwise)
    }

    fn value(&mut self, node: NodeId, at: &[usize]) -> Result<Ref, TooLarge> {
        let levels = self.axes(node).1;
        let keeps_levels =
            |permutation: &&Vec<usize>| levels.iter().all(|own| permutation[own.id as usize] == own.id as usize);
        let symmetry = self.full.tensor(node).symmetry.iter().filter(keeps_levels);
        let mirrored = symmetry.map(|permutation| permutation.iter().map(|&from| at[from]).collect_vec());
        let pattern = |at: &[usize]| self.spread(node, &pattern_of(&self.sites(node, at)));
        let is_pinned = self.is_pinned(node);
        let key = (
            node,
            if is_pinned {
                mirrored.fold(at.to_vec(), Vec::min)
            } else {
                mirrored.map(|at| pattern(&at)).fold(pattern(at), Vec::min)
            },
        );
        if let Some(known) = self.known.get(&key) {
            return Ok(known.clone());
        }
        self.reduced.within_limits()?;
        let value = deep(|| self.find_value(node, &key.1))?;
        let value = self.reduced.intern(&value);
        if let Some((name, order)) = self
            .full
            .names
            .get(&node)
            .filter(|_| !is_pinned && (self.reduced.as_leaf(&value).is_none() || value.args.is_empty()))
        {
            let sites = order.iter().filter(|&&position| levels.iter().all(|own| own.id as usize != position));
            let name = pattern_name(name, &pattern_of(&sites.map(|&position| key.1[position]).collect_vec()));
            self.reduced.name(&value, &name, &levels);
        }
        self.known.insert(key, value.clone());
        Ok(value)
    }

    /// A solution is taken to be as symmetric as the results.
    fn is_pinned(&self, node: NodeId) -> bool {
        self.pinned.get(node.0) == Some(&true) && !matches!(self.full.node(node), Node::Solve(..))
    }

    fn at(&mut self, tensor: &Ref, at: &[usize], dummies: &[usize]) -> Result<Ref, TooLarge> {
        Ok(self.value(tensor.node, &component_of(tensor, at, dummies))?.at(&tensor.args))
    }

    fn find_value(&mut self, node: NodeId, at: &[usize]) -> Result<Poly, TooLarge> {
        let levels = self.axes(node).1;
        Ok(match self.full.node(node).clone() {
            Node::Leaf(Leaf::Kron) if levels.len() == 2 => self.reduced.kron(levels[0].into(), levels[1].into()),
            Node::Leaf(Leaf::Kron) => Poly::integer((at[0] == at[1]).into()),
            Node::Leaf(Leaf::Size(_)) => self.reduced.size(SITES).into(),
            Node::Leaf(leaf) => {
                let (rank, position) =
                    (at.len() - levels.len(), self.patterns(node).iter().position(|pattern| pattern == at));
                let pattern = (self.full.extents.len().max(1) + rank, Index::Fixed(position.expect("it is a pattern")));
                let axes =
                    (rank > 0).then_some(pattern).into_iter().chain(levels.iter().map(|&own| (own.size, own.into())));
                let (shape, args): (Vec<_>, _) = axes.unzip();
                Ref { node: self.reduced.leaf(leaf, &shape), args }.into()
            }
            Node::View(inner) => self.at(&inner, at, &[])?.into(),
            Node::Sum(terms) if self.is_pinned(node) => self.sum_over_all(&terms, at)?,
            Node::Sum(terms) => self.sum(&terms, at, sites_in(&self.sites(node, at)))?,
            Node::Apply(operation, arguments) => {
                let arguments = arguments.iter().map(|argument| self.at(argument, at, &[])).try_collect()?;
                self.reduced.operation(operation, arguments).into()
            }
            Node::Solve(solve, part) => {
                self.solve(
                    &solve,
                    self.full.tensor(node).shape[self.full.tensor(solve.probes[part]).shape.len()..].to_vec(),
                )?;
                self.known[&(node, at.to_vec())].clone().into()
            }
        })
    }

    fn product(&mut self, term: &Term, at: &[usize], dummies: &[usize]) -> Result<Term, TooLarge> {
        let factor =
            |factor: &Factor| self.at(&factor.tensor, at, dummies).map(|tensor| Factor { tensor, power: factor.power });
        let product = Term {
            coefficient: term.coefficient.clone(),
            ..Term::product(term.factors.iter().map(factor).try_collect()?)
        };
        let levels = term.dummy_variables().into_iter().filter(|own| Some(own.size) == self.full.levels);
        Ok(product.summed(&levels.collect_vec()))
    }

    fn sum_over_all(&mut self, terms: &[Term], at: &[usize]) -> Result<Poly, TooLarge> {
        let (sites, levels) = (self.reduced.extents[SITES], self.full.levels);
        let extents =
            |term: &Term| term.dummies.iter().map(|&size| if Some(size) == levels { 1 } else { sites }).collect_vec();
        let visits = terms.iter().flat_map(|term| components(&extents(term)).map(move |visit| (term, visit)));
        let products = visits.map(|(term, visit)| self.product(term, at, &visit)).try_collect()?;
        Ok(self.reduced.poly(products))
    }

    fn sum(&mut self, terms: &[Term], at: &[usize], named: usize) -> Result<Poly, TooLarge> {
        // The products, by how many sites they name.
        let mut by_sites: IndexMap<usize, Vec<Term>> = IndexMap::new();
        for term in terms {
            let (is_site, count) = (|&size: &usize| Some(size) != self.full.levels, term.dummies.len());
            let places = term.dummies.iter().positions(is_site).collect_vec();
            let visits = places.iter().fold(vec![Vec::new()], |shorter: Vec<Vec<usize>>, _| {
                let extend = |visit: Vec<usize>| {
                    (0..=sites_in(&visit).max(named)).map(move |site| [&visit[..], &[site]].concat())
                };
                shorter.into_iter().flat_map(extend).take(limits::TERMS).collect()
            });
            if visits.len() == limits::TERMS {
                return Err(TooLarge);
            }
            for visit in visits {
                let mut dummies = vec![0; count];
                places.iter().zip(&visit).for_each(|(&place, &site)| dummies[place] = site);
                let product = self.product(term, at, &dummies)?;
                by_sites.entry(sites_in(&visit).max(named)).or_default().push(product);
            }
        }
        let mut parts = Vec::new();
        for (sites, products) in by_sites {
            let others =
                |taken: usize| self.reduced.sum([self.reduced.size(SITES).into(), Poly::integer(-(taken as i64))]);
            let mut factors = (named..sites).map(others).collect_vec();
            factors.push(self.reduced.poly(products));
            let weighted = self.reduced.product(factors)?;
            parts.push(self.guard(sites, named.max(1), weighted, Poly::default())?);
        }
        Ok(self.reduced.sum(parts))
    }

    /// Enters the solution's values. The batch's indices become the unknown's own, since their
    /// sites are among those that the map's sums must tell apart.
    fn solve(&mut self, solve: &Rc<LinearSolve>, batch: Vec<usize>) -> Result<(), TooLarge> {
        let variables = self.full.fresh_like(&batch);
        let mut lift = Rewrite::default();
        let (mut probes, mut unknowns) = (Vec::new(), Vec::new());
        for (part, &probe) in solve.probes.iter().enumerate() {
            let leaf = self.full.as_leaf(&self.full.whole(probe)).expect("a probe is a leaf");
            let lifted = self.full.leaf(leaf, &[&self.full.tensor(probe).shape[..], &batch].concat());
            lift.replacements.insert(probe, Ref::new(lifted, &[self.full.formals(probe), variables.clone()].concat()));
            let levels = self.axes(lifted).1;
            for pattern in self.patterns(lifted) {
                let own = self.known.entry((lifted, pattern.clone())).or_insert_with(|| {
                    self.probes += 1;
                    let shape = levels.iter().map(|own| own.size).collect_vec();
                    Ref::new(self.reduced.leaf(Leaf::Probe { system: self.probes, part: 0 }, &shape), &levels)
                });
                probes.push(own.clone());
                unknowns.push((self.full.solution(solve.clone(), part), pattern));
            }
        }
        let (mut images, mut sources) = (Vec::new(), Vec::new());
        for (&image, &source) in solve.images.iter().zip(&solve.sources) {
            let whole = self.full.whole(image);
            let lifted = lift.fill_probes(&mut self.full, whole.into());
            let lifted = self.full.view(&lifted, &[self.full.formals(image), variables.clone()].concat(), Vec::new());
            // An unknown that needs too many sites gets the equation "it is zero".
            let own = &probes[images.len()..];
            images.extend(self.all_patterns(lifted, |position| own[position].clone().into())?);
            sources.extend(self.all_patterns(source, |_| Poly::default())?);
        }
        let probes = probes.iter().map(|probe| probe.node).collect();
        let reduced = Rc::new(LinearSolve { name: solve.name.clone(), probes, images, sources });
        for (part, unknown) in unknowns.into_iter().enumerate() {
            let levels = self.axes(unknown.0).1;
            let value = Ref::new(self.reduced.solution(reduced.clone(), part), &levels);
            if let Some((name, _)) = self.full.names.get(&unknown.0) {
                self.reduced.name(&value, &pattern_name(name, &self.sites(unknown.0, &unknown.1)), &levels);
            }
            self.known.insert(unknown, value);
        }
        Ok(())
    }
}

/// The name of one pattern of a tensor, as a curve's columns have it.
pub fn pattern_name(name: &str, pattern: &[usize]) -> String {
    match Storage::Patterns.suffix(pattern) {
        suffix if suffix.is_empty() => name.to_owned(),
        suffix => format!("{name}_{suffix}"),
    }
}

#[cfg(test)]
mod tests {
    use super::reduce;
    use crate::tensor::{
        Leaf,
        testing::{assert_close, graph, tensor, values},
    };

    #[test]
    fn the_square_of_a_site_symmetric_matrix_has_its_closed_form() {
        let (mut graph, [i, j, k]) = graph();
        let factors = [[i, j], [j, k]].map(|indices| tensor(&mut graph, Leaf::State(0), &indices));
        let product = graph.product(factors).unwrap();
        let square = graph.sum_over(&[j], &product);
        let mut roots = vec![graph.view(&square, &[i, k], Vec::new())];
        graph.extents[0] = 1000;
        let mut reduced = reduce(&graph, vec![&mut roots], true).unwrap();
        let (diagonal, off) = (0.7, 0.2);
        let value = |&root| {
            let whole = reduced.whole(root).into();
            values(&mut reduced, &whole, &[], &|_, at| [diagonal, off][at[0]])[0]
        };
        let expected = [diagonal * diagonal + 999.0 * off * off, 2.0 * diagonal * off + 998.0 * off * off];
        assert_close(&roots.iter().map(value).collect::<Vec<_>>(), &expected, 1e-14);
    }
}
