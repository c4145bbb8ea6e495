//! The site-symmetric form.
//!
//! A tensor that no permutation of the sites changes has one value for each pattern of equal
//! indices. A sum visits the sites that are named already, and one new site with the weight of
//! all the others. So every tensor becomes a few scalars, and the number of sites a plain number.

use std::{collections::HashMap, rc::Rc};

use indexmap::IndexMap;
use itertools::Itertools;
use macrodyn_program::{Function, Storage, patterns};

use super::{
    Factor, Graph, Index, Leaf, LinearSolve, Node, NodeId, Poly, Ref, Rewrite, Term, interpreter::component_of,
};
use crate::{
    language::{
        Diagnostic, Errors,
        tree::{Expr, Form, Role, Subscript},
    },
    lower::System,
    pipeline::Roots,
    stack::deep,
};

/// The reduced graph's size 0 is the number of sites, and size 1 + r counts the patterns of rank r.
const SITES: usize = 0;

struct Reduction {
    full: Graph,
    reduced: Graph,
    /// Whether a pattern that needs more sites than there are is kept from spoiling the result.
    is_guarded: bool,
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

impl System<'_> {
    /// Checks that nothing in the model tells one site from another.
    pub(crate) fn require_site_symmetry(&self) -> Result<(), Errors> {
        let model = self.model;
        let mut errors = Vec::new();
        for (first, other) in model
            .sizes
            .iter()
            .take(1)
            .cartesian_product(&model.sizes)
            .filter(|(first, other)| first.value != other.value)
        {
            let values = format!("{} is {} and {} is {}", first.head.name, first.value, other.head.name, other.value);
            errors.push(Diagnostic::new(
                other.head.span,
                format!("the site-symmetric form needs all sizes equal, but {values}"),
            ));
        }
        let lines = model
            .tensors
            .iter()
            .flat_map(|tensor| tensor.derivative.iter().chain(&tensor.init))
            .map(|line| &line.value);
        let outputs =
            model.definitions.iter().filter(|definition| definition.role == Role::Output).map(|output| &output.value);
        let numbers = model
            .parameters
            .iter()
            .map(|parameter| &parameter.value)
            .chain(model.noises.iter().map(|noise| &noise.argument));
        let mut pending: Vec<&Expr> =
            lines.chain(outputs).chain(numbers).chain(&model.stop).chain(&model.objective).collect();
        pending.extend(model.definitions_read(pending.clone()).into_iter().map(|at| &model.definitions[at].value));
        while let Some(expr) = pending.pop() {
            pending.extend(expr.children());
            let is_fixed = |subscript: &Subscript| matches!(subscript, Subscript::Fixed(_));
            let singles_out = expr.subscripts().iter().any(is_fixed) != matches!(expr.form, Form::Position(_));
            if singles_out {
                let message =
                    format!("`{}` tells the sites apart, which the site-symmetric form cannot", model.text(expr.span));
                errors.push(Diagnostic::new(expr.span, message));
            }
        }
        if errors.is_empty() { Ok(()) } else { Err(Errors::new(errors, &model.sources)) }
    }
}

/// The graph of scalars, and in place of each root one for each of its patterns.
pub fn reduce(full: &Graph, roots: &Roots, is_guarded: bool) -> (Graph, Roots) {
    let mut roots = roots.clone();
    let all = roots.lists().flatten().map(|root| *root).collect_vec();
    let rank = all.iter().map(|&root| full.tensor(root).shape.len()).max().unwrap_or(0);
    let counts = (0..=rank).map(|rank| patterns(rank).len());
    let reduced = Graph::new(std::iter::once(full.extents.first().copied().unwrap_or(1)).chain(counts).collect());
    let mut reduction = Reduction { full: full.clone(), reduced, is_guarded, known: HashMap::new(), probes: 0 };
    for list in roots.lists() {
        *list = list.iter().flat_map(|&root| reduction.all_patterns(root, |_| Poly::default())).collect();
    }
    if reduction.full.exhausted() {
        reduction.reduced.exhaust();
    }
    (reduction.reduced, roots)
}

impl Reduction {
    /// A view of each pattern's value, or of its `fallback` where there are too few sites for it.
    fn all_patterns(&mut self, node: NodeId, fallback: impl Fn(usize) -> Poly) -> Vec<NodeId> {
        let own = patterns(self.full.tensor(node).shape.len());
        let view = |(position, pattern): (usize, Vec<usize>)| {
            let value = Poly::from(self.value(node, &pattern));
            let value = self.reduced.poly(value.terms);
            let guarded = self.guard(sites_in(&pattern), 1, value, fallback(position));
            self.reduced.view(&guarded, &[], Vec::new())
        };
        own.into_iter().enumerate().map(view).collect()
    }

    /// `value` if there are `needed` sites, of which `certain` are known to exist.
    fn guard(&mut self, needed: usize, certain: usize, value: Poly, otherwise: Poly) -> Poly {
        if needed <= certain || !self.is_guarded || value == otherwise {
            return value;
        }
        let sides = [Poly::integer(needed as i64), self.reduced.size(SITES).into()];
        let exists = self.reduced.function(Function::LessOrEqual, &sides);
        self.reduced.select(&exists, &value, &otherwise)
    }

    fn value(&mut self, node: NodeId, at: &[usize]) -> Ref {
        let mirrored = self
            .full
            .tensor(node)
            .symmetry
            .iter()
            .map(|permutation| permutation.iter().map(|&from| at[from]).collect_vec());
        let key = (node, mirrored.map(|at| pattern_of(&at)).fold(pattern_of(at), Vec::min));
        if let Some(known) = self.known.get(&key) {
            return known.clone();
        }
        let value = if self.reduced.exhausted() { Poly::default() } else { deep(|| self.find_value(node, &key.1)) };
        let value = self.reduced.seal(&value);
        if let Some((name, order)) =
            self.full.names.get(&node).filter(|_| self.reduced.as_leaf(&value).is_none() || value.args.is_empty())
        {
            let name = pattern_name(name, &pattern_of(&order.iter().map(|&position| key.1[position]).collect_vec()));
            self.reduced.name(&value, &name, &[]);
        }
        self.known.insert(key, value.clone());
        value
    }

    fn at(&mut self, tensor: &Ref, at: &[usize], dummies: &[usize]) -> Ref {
        self.value(tensor.node, &component_of(tensor, at, dummies))
    }

    fn find_value(&mut self, node: NodeId, at: &[usize]) -> Poly {
        match self.full.node(node).clone() {
            Node::Leaf(Leaf::Kron) => Poly::integer((at[0] == at[1]).into()),
            Node::Leaf(Leaf::Size(_)) => self.reduced.size(SITES).into(),
            Node::Leaf(leaf) if at.is_empty() => self.reduced.scalar(leaf),
            Node::Leaf(leaf) => {
                let position = patterns(at.len()).iter().position(|pattern| pattern == at).expect("it is a pattern");
                Ref { node: self.reduced.leaf(leaf, &[1 + at.len()]), args: vec![Index::Fixed(position)] }.into()
            }
            Node::View(inner) => self.at(&inner, at, &[]).into(),
            Node::Sum(terms) => self.sum(&terms, at),
            Node::Apply(operation, arguments) => {
                let arguments = arguments.iter().map(|argument| self.at(argument, at, &[])).collect();
                self.reduced.operation(operation, arguments).into()
            }
            Node::Solve(solve, part) => {
                self.solve(
                    &solve,
                    self.full.tensor(node).shape[self.full.tensor(solve.probes[part]).shape.len()..].to_vec(),
                );
                self.known[&(node, at.to_vec())].clone().into()
            }
        }
    }

    fn sum(&mut self, terms: &[Term], at: &[usize]) -> Poly {
        let named = sites_in(at);
        // The products, by how many sites they name.
        let mut by_sites: IndexMap<usize, Vec<Term>> = IndexMap::new();
        for term in terms {
            let visits = term.dummies.iter().fold(vec![Vec::new()], |shorter: Vec<Vec<usize>>, _| {
                let extend = |visit: Vec<usize>| {
                    (0..=sites_in(&visit).max(named)).map(move |site| [&visit[..], &[site]].concat())
                };
                shorter.into_iter().flat_map(extend).take(crate::limits::TERMS).collect()
            });
            if visits.len() == crate::limits::TERMS {
                self.reduced.exhaust();
            }
            for visit in visits {
                let factor =
                    |factor: &Factor| Factor { tensor: self.at(&factor.tensor, at, &visit), power: factor.power };
                let product = Term {
                    coefficient: term.coefficient.clone(),
                    ..Term::product(term.factors.iter().map(factor).collect())
                };
                by_sites.entry(sites_in(&visit).max(named)).or_default().push(product);
            }
        }
        let mut parts = Vec::new();
        for (sites, products) in by_sites {
            let others =
                |taken: usize| self.reduced.sum([self.reduced.size(SITES).into(), Poly::integer(-(taken as i64))]);
            let mut factors = (named..sites).map(others).collect_vec();
            factors.push(self.reduced.poly(products));
            let weighted = self.reduced.product(factors);
            parts.push(self.guard(sites, named.max(1), weighted, Poly::default()));
        }
        self.reduced.sum(parts)
    }

    /// Enters the solution's values. The batch's indices become the unknown's own, since their
    /// sites are among those that the map's sums must tell apart.
    fn solve(&mut self, solve: &Rc<LinearSolve>, batch: Vec<usize>) {
        let variables = self.full.fresh_like(&batch);
        let mut lift = Rewrite::default();
        let (mut probes, mut unknowns) = (Vec::new(), Vec::new());
        for (part, &probe) in solve.probes.iter().enumerate() {
            let leaf = self.full.as_leaf(&self.full.whole(probe)).expect("a probe is a leaf");
            let lifted = self.full.leaf(leaf, &[&self.full.tensor(probe).shape[..], &batch].concat());
            lift.replacements.insert(probe, Ref::new(lifted, &[self.full.formals(probe), variables.clone()].concat()));
            for pattern in patterns(self.full.tensor(lifted).shape.len()) {
                let own = self.known.entry((lifted, pattern.clone())).or_insert_with(|| {
                    self.probes += 1;
                    Ref::new(self.reduced.leaf(Leaf::Probe { system: self.probes, part: 0 }, &[]), &[])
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
            images.extend(self.all_patterns(lifted, |position| own[position].clone().into()));
            sources.extend(self.all_patterns(source, |_| Poly::default()));
        }
        let probes = probes.iter().map(|probe| probe.node).collect();
        let reduced = Rc::new(LinearSolve { name: solve.name.clone(), probes, images, sources });
        for (part, unknown) in unknowns.into_iter().enumerate() {
            let value = Ref::new(self.reduced.solution(reduced.clone(), part), &[]);
            if let Some((name, _)) = self.full.names.get(&unknown.0) {
                self.reduced.name(&value, &pattern_name(name, &unknown.1), &[]);
            }
            self.known.insert(unknown, value);
        }
    }
}

/// The name of one pattern of a tensor, as a curve's columns have it.
pub fn pattern_name(name: &str, pattern: &[usize]) -> String {
    match Storage::Patterns.suffix(pattern) {
        suffix if suffix.is_empty() => name.to_owned(),
        suffix => format!("{name}_{suffix}"),
    }
}
