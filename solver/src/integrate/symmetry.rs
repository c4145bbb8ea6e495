//! Components that a symmetry of the equations and of the start keeps equal.
//!
//! Rounding would tell them apart, and on a plateau that difference grows. So each takes the derivative of the first of its kind.

use std::hash::{DefaultHasher, Hash, Hasher};

use itertools::Itertools;
use macrodyn_program::{Exchange, Storage, Tensor};

use crate::exec::evaluator::Evaluator;

/// The classes of sites that are tried one by one, where they are not all symmetric.
const CLASSES: usize = 64;

/// Sites that start alike.
pub struct Class {
    /// The sizes that they belong to.
    pub sizes: Vec<usize>,
    /// Empty if they are all those of the site-symmetric form.
    pub sites: Vec<usize>,
    /// The slots of the state that stay equal for that.
    pub pairs: Vec<(usize, usize)>,
}

/// Those of a state.
pub fn classes(evaluator: &Evaluator, start: &[f64]) -> Vec<Class> {
    let layout = evaluator.layout();
    let values = [start, &evaluator.inputs()[start.len()..layout.time_slot()]].concat();
    let exchanges = evaluator.system().program().exchanges.iter();
    let mut classes = exchanges
        .flat_map(|exchange| Sites { exchange, tensors: layout.tensors().collect(), values: &values }.equalities())
        .collect_vec();
    classes.iter_mut().for_each(|own| own.pairs.retain(|pair| pair.0 < start.len() && pair.0 != pair.1));
    classes.retain(|own| !own.pairs.is_empty());
    classes
}

#[derive(Clone, Default)]
pub struct Symmetry {
    /// Each component that takes the value of another, and that other.
    copies: Vec<(usize, usize)>,
}

impl Symmetry {
    /// That of an evaluator's start.
    pub fn of(evaluator: &Evaluator) -> Self {
        Self::at(evaluator, evaluator.start().1)
    }

    /// That of any state.
    pub fn at(evaluator: &Evaluator, state: &[f64]) -> Self {
        Self::new(state.len(), &classes(evaluator, state))
    }

    /// Each component of a state of this length is a copy of the first that is equal to it.
    pub fn new(len: usize, classes: &[Class]) -> Self {
        let mut firsts = (0..len).collect_vec();
        for &(slot, image) in classes.iter().flat_map(|own| &own.pairs) {
            let roots = [slot, image].map(|own| first_of(&firsts, own));
            firsts[roots[0].max(roots[1])] = roots[0].min(roots[1]);
        }
        let copies = (0..len).map(|slot| (slot, first_of(&firsts, slot)));
        Self { copies: copies.filter(|pair| pair.0 != pair.1).collect() }
    }

    pub fn of_copies(copies: Vec<(usize, usize)>) -> Self {
        Self { copies }
    }

    /// How many components are copies.
    pub fn copies(&self) -> usize {
        self.copies.len()
    }

    pub fn impose<T: Copy>(&self, vector: &mut [T]) {
        self.copies.iter().for_each(|&(copy, first)| vector[copy] = vector[first]);
    }
}

fn first_of(firsts: &[usize], mut slot: usize) -> usize {
    while firsts[slot] != slot {
        slot = firsts[slot];
    }
    slot
}

/// Whether an index is one of a pattern, and so names no site of its own.
fn is_permuted(tensor: &Tensor, axis: usize) -> bool {
    tensor.storage == Storage::Patterns && tensor.sites[axis].group.is_some()
}

/// The sites of one size, with the starting values of the states and the constants.
struct Sites<'s> {
    exchange: &'s Exchange,
    tensors: Vec<&'s Tensor>,
    values: &'s [f64],
}

impl Sites<'_> {
    fn indexed(&self) -> impl Iterator<Item = (&Tensor, &Vec<usize>)> {
        self.tensors.iter().copied().zip(&self.exchange.axes).filter(|own| !own.1.is_empty())
    }

    /// The classes whose slots stay equal.
    fn equalities(&self) -> Vec<Class> {
        let classes = self.classes();
        let of = |classes: &[Vec<usize>]| {
            let merged = (!self.exchange.has_deltas).then(|| self.images(classes, true)).flatten();
            let pairs = merged.or_else(|| self.images(classes, false))?;
            let axes = || self.indexed().flat_map(|(tensor, axes)| axes.iter().map(move |&axis| (tensor, axis)));
            let sizes = axes().map(|(tensor, axis)| tensor.sizes[axis]).unique().collect();
            let sites =
                if axes().any(|(tensor, axis)| is_permuted(tensor, axis)) { Vec::new() } else { classes[0].clone() };
            Some(Class { sizes, sites, pairs })
        };
        let alone = || classes.chunks(1).take(CLASSES).filter_map(of).collect_vec();
        if classes.len() <= CLASSES { alone() } else { of(&classes).map_or_else(alone, |own| vec![own]) }
    }

    /// The sets of two or more sites that may be equal, since they have the same values with every site of other sizes.
    fn classes(&self) -> Vec<Vec<usize>> {
        let Some((tensor, axes)) = self.indexed().next() else { return Vec::new() };
        if self.indexed().any(|(tensor, axes)| axes.iter().any(|&axis| is_permuted(tensor, axis))) {
            // The sites of a size in full cannot be exchanged along with those of a pattern.
            let mut all = self.indexed().flat_map(|(tensor, axes)| axes.iter().map(|&axis| is_permuted(tensor, axis)));
            let rank = self.tensors.iter().map(|own| own.shape.len()).max().unwrap_or(0);
            return Vec::from_iter(all.all_equal().then(|| (0..rank).collect()));
        }
        let mut signatures = vec![0_u64; tensor.shape[axes[0]]];
        for (tensor, axes) in self.indexed() {
            let mut sign = |at: &[usize]| {
                if axes.iter().all(|&axis| at[axis] == at[axes[0]]) {
                    let (site, mut hasher) = (at[axes[0]], DefaultHasher::new());
                    (signatures[site], (self.values[tensor.offset + tensor.position(at)] + 0.0).to_bits())
                        .hash(&mut hasher);
                    signatures[site] = hasher.finish();
                }
            };
            if tensor.storage == Storage::Patterns {
                tensor.patterns().all().for_each(|at| sign(&at));
                continue;
            }
            let strides = macrodyn_program::strides(&tensor.shape);
            let mut at = vec![0; strides.len()];
            for flat in 0..tensor.shape.iter().product() {
                itertools::izip!(&mut at, &strides, &tensor.shape)
                    .for_each(|(at, stride, extent)| *at = flat / stride % extent);
                sign(&at);
            }
        }
        let sorted = (0..signatures.len()).sorted_by_key(|&site| signatures[site]).collect_vec();
        let classes = sorted.chunk_by(|&left, &right| signatures[left] == signatures[right]);
        classes.filter(|class| class.len() > 1).map(<[usize]>::to_vec).collect()
    }

    /// Each slot with the one that it becomes when the sites of each class are renamed in order of appearance, or if
    /// they `merge`, all to the first. `None` if that changes a value.
    fn images(&self, classes: &[Vec<usize>], merge: bool) -> Option<Vec<(usize, usize)>> {
        let mut images = Vec::new();
        for (tensor, axes) in self.indexed() {
            // In a pattern, the new labels are ones that no index of another size has.
            let offset = if is_permuted(tensor, axes[0]) { tensor.shape.len() } else { 0 };
            for (slot, at) in tensor.slots().zip(tensor.stored_components()) {
                let mut image = at.clone();
                for class in classes {
                    let is_inside = |axis: &&usize| class.binary_search(&at[**axis]).is_ok();
                    let order = axes.iter().filter(is_inside).map(|&axis| at[axis]).unique().collect_vec();
                    for &axis in axes.iter().filter(is_inside) {
                        image[axis] = offset + class[order.iter().position(|&site| merge || site == at[axis])?];
                    }
                }
                let image = tensor.offset + tensor.position(&image);
                (self.values[slot] == self.values[image]).then_some(())?;
                images.push((slot, image));
            }
        }
        Some(images)
    }
}
