//! The matrix of a small linear map, entry by entry. To tabulate the map at run time would multiply mostly by zeros.

use std::{
    collections::{BTreeMap, HashMap},
    rc::Rc,
};

use itertools::Itertools;
use macrodyn_program::components;

use super::{Item, Scheduler, Stage, ValueId, unroll::Products};
use crate::{
    stack::deep,
    tensor::{Depends, LinearSolve, Node, NodeId, Term, interpreter::component_of},
};

/// Past so many, GMRES is faster than elimination.
const UNKNOWNS: usize = 100;
/// A map may take this many times the work of a routine that is unrolled, and its entries as many products.
const WORK: f64 = 6.0;

/// The coefficient of each unknown that has one.
type LinearForm = Rc<Vec<(usize, ValueId)>>;

struct Expansion<'s, 'a> {
    scheduler: &'s mut Scheduler<'a>,
    /// The number of each probe's first unknown.
    probes: HashMap<NodeId, usize>,
    known: HashMap<(NodeId, Vec<usize>), LinearForm>,
    products_left: usize,
}

impl Scheduler<'_> {
    /// The first slot of a map's matrix, by columns, if the map is small and made of sums alone.
    pub(super) fn matrix(&mut self, solve: &LinearSolve, unknowns: usize, stage: Stage) -> Option<usize> {
        let limit = WORK * self.unroll_limit;
        if unknowns > UNKNOWNS || !self.unrolled && super::scalar_work(self.graph, &solve.images).0 > limit {
            return None;
        }
        let firsts =
            solve.probes.iter().scan(0, |next, &own| Some(std::mem::replace(next, *next + self.stored_len(own))));
        let probes = solve.probes.iter().copied().zip(firsts).collect();
        let rows = solve
            .images
            .iter()
            .flat_map(|&image| self.stored_form(image).stored_components().into_iter().map(move |at| (image, at)));
        let (rows, was_unrolled) = (rows.collect_vec(), std::mem::replace(&mut self.unrolled, true));
        let mut expansion = Expansion { scheduler: self, probes, known: HashMap::new(), products_left: limit as usize };
        let rows: Option<Vec<_>> = rows.into_iter().map(|(image, at)| expansion.form(image, &at)).collect();
        self.unrolled = was_unrolled;
        let (rows, start) = (rows?, self.allocate(unknowns * unknowns));
        for (row, form) in rows.iter().enumerate() {
            form.iter()
                .for_each(|&(column, value)| self.push(stage, Item::Store(start + column * unknowns + row, value)));
        }
        Some(start)
    }
}

impl Expansion<'_, '_> {
    fn form(&mut self, node: NodeId, at: &[usize]) -> Option<LinearForm> {
        let graph = self.scheduler.graph;
        let key = (node, graph.first_equal(node, at));
        if let Some(known) = self.known.get(&key) {
            return Some(known.clone());
        }
        let form = deep(|| match graph.node(node) {
            Node::Leaf(_) => {
                let unknown = self.probes.get(&node)? + self.scheduler.stored_form(node).position(at);
                Some(Rc::new(vec![(unknown, self.scheduler.number(1.0))]))
            }
            Node::View(inner) => self.form(inner.node, &component_of(inner, at, &[])),
            Node::Sum(terms) => self.sum(terms, at).map(Rc::new),
            _ => None,
        })?;
        self.known.insert(key, form.clone());
        Some(form)
    }

    fn sum(&mut self, terms: &[Term], at: &[usize]) -> Option<Vec<(usize, ValueId)>> {
        let (graph, mut by_unknown) = (self.scheduler.graph, BTreeMap::<usize, Products>::new());
        for term in terms {
            let is_probed = |node: NodeId| graph.depends(node).contains(Depends::PROBE);
            let place = term.factors.iter().positions(|own| is_probed(own.tensor.node)).exactly_one().ok()?;
            let (probed, fixed) = (Some(&term.factors[place]).filter(|own| own.power == 1)?, term.without(place));
            for dummies in components(&term.dummies.iter().map(|&size| graph.extents[size]).collect_vec()) {
                let product = self.scheduler.product(&fixed, at, &dummies);
                if product.weight == 0.0 {
                    continue;
                }
                let form = self.form(probed.tensor.node, &component_of(&probed.tensor, at, &dummies))?;
                self.products_left = self.products_left.checked_sub(form.len())?;
                for &(unknown, coefficient) in form.iter() {
                    let mut product = product.clone();
                    self.scheduler.multiply(&mut product, coefficient, 1);
                    self.scheduler.count(by_unknown.entry(unknown).or_default(), product);
                }
            }
        }
        Some(by_unknown.into_iter().map(|(unknown, products)| (unknown, self.scheduler.total(products))).collect())
    }
}
