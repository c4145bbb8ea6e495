//! The values of the checked tree, with none of the compiler's algebra.
//!
//! A walk of the tree records the arithmetic of each component on a tape. The value of each average, in closed form or
//! numerical, is the one thing that is taken from the compiler. Quadrature checks that against the integrand as it is
//! recorded here.

mod compiled;
mod continuity;
mod derivative;
mod example;
mod inverse;
mod leaf;
mod numerical;
mod steps;
mod substitution;
mod tape;
#[cfg(test)]
mod tests;
mod value;
mod walk;

use std::{collections::BTreeMap, ptr, rc::Rc};

use itertools::Itertools;
use macrodyn_core::{
    Tables,
    tree::{Equation, Expr, Model},
};

use self::{derivative::Direction, walk::Walk};
pub use self::{
    leaf::{Leaf, Vector, levels, sites},
    tape::{Arithmetic, Node, Op, Tape},
    value::{Element, Value},
    walk::Failure,
};
use super::{estimate::Estimate, reads};

/// Averages at all values of their indices may take this many times the operations that a statement is allowed.
const AVERAGES: f64 = 2.0;

/// The coefficients of a value, by the position of the component and the element. Those that it lacks are zero.
pub type Coefficients = BTreeMap<(usize, Element), Estimate>;

/// Some values of one model, as functions of the leaves.
pub struct Formulas<'m> {
    pub model: &'m Model,
    pub tape: Tape,
    /// The components of each.
    pub values: Vec<Vec<Value>>,
    /// The compiler's count of the operations in them, by which sizes are chosen.
    pub work: f64,
}

impl<'m> Formulas<'m> {
    /// Values for one example. They are too large if they take more than `work` operations.
    pub fn new(model: &'m Model, values: &[Equation], work: f64) -> Result<Self, Failure> {
        let (walk, work, _) = start(model, values, Lowering::Vetted, work)?;
        Self::finish(model, walk, values, work)
    }

    /// What stands in some averages, with conditions as steps and their derivatives as δs.
    ///
    /// Products of δs are left out. The second result says whether there were any.
    pub fn integrands(model: &'m Model, values: &[Equation], work: f64) -> Result<(Self, bool), Failure> {
        let (mut walk, work, _) = start(model, values, Lowering::None, work)?;
        walk.steps = Some(Default::default());
        let mut own = Self::finish(model, walk, values, work)?;
        let (roots, mut derivatives) = (own.roots().collect_vec(), derivative::Derivatives::default());
        let deltas = own.tape.degree(&roots, |op| matches!(op, Op::Step(1.., _)));
        for value in own.values.iter_mut().flatten().filter(|_| deltas > 0) {
            *value = std::mem::take(value).map(|smooth| {
                let impulses = derivatives.of(&mut own.tape, smooth, Direction::Impulses);
                own.tape.add(smooth, impulses)
            });
        }
        Ok((own, deltas > 1))
    }

    /// Some fixed values, and after them the same as the compiler lowers them.
    pub fn beside_lowered(model: &'m Model, values: &[Equation], work: f64) -> Result<Self, Failure> {
        let (walk, work, lowered) = start(model, values, Lowering::Recorded, work)?;
        let mut own = Self::finish(model, walk, values, work)?;
        own.values.extend(lowered);
        Ok(own)
    }

    /// The closed forms of some averages.
    pub fn closed_forms(model: &'m Model, averages: &[Equation], work: f64) -> Result<Self, Failure> {
        let (walk, work, _) = start(model, averages, Lowering::None, work / AVERAGES)?;
        Self::finish(model, walk, averages, work)
    }

    fn finish(model: &'m Model, mut walk: Walk, values: &[Equation], work: f64) -> Result<Self, Failure> {
        let values = values.iter().map(|own| walk.components(&own.head, &own.value)).try_collect()?;
        Ok(Self { model, tape: walk.tape, values, work })
    }

    /// Whether the compiler takes a part of one of the values numerically.
    pub fn is_numerical(&self, value: usize) -> bool {
        self.values[value].iter().flat_map(Value::terms).any(|term| self.tape.marks(term.1).depth > 0)
    }

    /// The operations that one evaluation spends on numerical averages that are not separable.
    pub fn joint_work(&self) -> f64 {
        numerical::joint_work(self.tape.integrals().map(|(_, integral, arguments)| (integral, &arguments[..])))
    }

    /// Whether all these nodes are combinations of fields and Gaussian noises, with no constant.
    pub fn are_fields(&mut self, nodes: &[Node]) -> bool {
        let mut steps = steps::Steps::default();
        nodes.iter().all(|&node| steps.is_field(&mut self.tape, node))
    }

    /// All coefficients of all the values.
    pub fn roots(&self) -> impl Iterator<Item = Node> {
        self.values.iter().flatten().flat_map(Value::terms).map(|term| term.1)
    }

    /// Each of the values, at these values of the leaves.
    pub fn at(&self, leaf: impl Fn(&Leaf) -> f64) -> Vec<Coefficients> {
        let numbers = &self.tape.run(leaf);
        let of_value = |components: &Vec<Value>| {
            let terms = components.iter().enumerate().flat_map(|(position, value)| {
                value.terms().map(move |(element, node)| ((position, element), numbers[node.index()]))
            });
            terms.collect()
        };
        self.values.iter().map(of_value).collect()
    }
}

fn within(tables: &Tables, work: f64) -> Result<f64, Failure> {
    Some(tables.work()).filter(|&own| own <= work).ok_or(Failure::TooLarge)
}

/// What is wanted of the compiler's lowering of the values themselves.
#[derive(Clone, Copy, PartialEq)]
enum Lowering {
    None,
    /// Only that it refuse what the language does not allow, and count the operations.
    Vetted,
    Recorded,
}

/// A walk that has the closed forms that some values need; the work in the values; and those that were recorded.
fn start<'m>(
    model: &'m Model,
    values: &[Equation],
    lowering: Lowering,
    work: f64,
) -> Result<(Walk<'m>, f64, Vec<Vec<Value>>), Failure> {
    let parts = reads::parts(model, values.iter().map(|own| &own.value), |part| !reads::is_average(part));
    let uses = parts.into_iter().filter(|part| reads::is_average(part)).collect_vec();
    let averages = reads::distinct(uses.iter().copied()).into_iter().map(reads::equation);
    let own = if lowering == Lowering::None { &[] } else { values };
    let (all, mut walk) = (own.iter().cloned().chain(averages).collect_vec(), Walk::new(model));
    let mut tables = macrodyn_core::tables(model, &all)?;
    let closed = tables.tables.split_off(own.len());
    let needed = within(&tables, work)?;
    let skipped = if lowering == Lowering::Recorded { 0 } else { own.len() };
    tables.tables.drain(..skipped);
    tables.tables.extend(closed);
    within(&tables, AVERAGES * work)?;
    let leaf = |tensor: usize, at: &[usize]| Leaf::of_tensor(model, tensor, at);
    let mut recorded = compiled::record(&mut walk.tape, model, (&all[skipped..], &tables), leaf);
    for (average, closed) in all[own.len()..].iter().zip(recorded.split_off(own.len() - skipped)) {
        let closed = Rc::new((average.head.clone(), closed));
        let addresses = uses.iter().filter(|&&own| *own == average.value).map(|&own| ptr::from_ref::<Expr>(own));
        walk.closed_forms.extend(addresses.map(|address| (address, closed.clone())));
    }
    Ok((walk, needed, recorded))
}
