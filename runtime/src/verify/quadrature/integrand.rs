//! The integrands of some averages, and the axes along which they are integrated.

use itertools::Itertools;
use macrodyn_core::tree::{Equation, Expr, Model};

use super::{
    axis::{Axis, Measure},
    cones::{self, Cones, Unit},
    obstacle::Obstacle,
};
use crate::verify::{
    evaluate::{Failure, Formulas, Leaf, Node, Op, Vector},
    trial::Trial,
};

/// With more than four independent fields, an average neither closes nor has nine digits, so more dimensions would show no more.
pub const DIMENSIONS: usize = 4;
/// The derivatives of a δ may magnify rounding so many times.
const MAGNIFICATION: f64 = 1e7;

/// A point has the components of each of the `inputs`, then the `draws`, and then the values of the `given` nodes.
pub struct Integrands<'m> {
    pub formulas: Formulas<'m>,
    /// Whether they had products of δs, which have been left out.
    pub multiplies_deltas: bool,
    /// Whether they break only on planes through the origin, as [`Self::axes`] needs.
    pub is_conical: bool,
    /// Those that must be evaluated at each point.
    pub nodes: Vec<Node>,
    /// The input vectors that they read, each as an input and a position in it. There is one at least.
    pub inputs: Vec<(u32, u32)>,
    /// The components of noises that they read.
    pub draws: Vec<Node>,
    /// If there is a δ, all steps and δs. On its plane, their values are no functions of the input.
    pub given: Vec<Node>,
    /// The values at whose zeros they break.
    kinks: Vec<Node>,
    /// Their degree in the steps.
    degree: usize,
}

impl<'m> Integrands<'m> {
    pub fn new(model: &'m Model, averages: &[Equation], work: f64) -> Result<Self, Failure> {
        let inner = |own: &Equation| Equation { head: own.head.clone(), value: Expr::clone(own.value.children()[0]) };
        let (mut formulas, multiplies_deltas) =
            Formulas::integrands(model, &averages.iter().map(inner).collect_vec(), work)?;
        let (tape, roots) = (&formulas.tape, formulas.roots().collect_vec());
        let nodes = tape.random_nodes(&roots);
        let those = |is_it: &dyn Fn(Node) -> bool| nodes.iter().copied().filter(|&node| is_it(node)).collect_vec();
        let draws = those(&|node| matches!(tape.as_leaf(node), Some(Leaf::Draw(..))));
        let mut given = those(&|node| matches!(tape.op(node), Op::Step(0, _) | Op::Impulse(..)));
        let kinks = given.iter().map(|&node| tape.operands(tape.op(node))[0]).unique().collect_vec();
        if given.iter().all(|&node| matches!(tape.op(node), Op::Step(..))) {
            given.clear();
        }
        let degree = tape.degree(&roots, |op| matches!(op, Op::Step(0, _) | Op::Impulse(..))).into();
        let fields = nodes.iter().filter_map(|&node| {
            if let Leaf::Dot(left, right) = *tape.as_leaf(node)? { Some([left, right]) } else { None }
        });
        let vectors = formulas.values.iter().flatten().flat_map(|own| own.terms().flat_map(|term| term.0.vectors()));
        let inputs = fields
            .flatten()
            .chain(vectors)
            .filter_map(Vector::input)
            .sorted()
            .dedup()
            .pad_using(1, |_| (0, 0))
            .collect();
        let is_conical = formulas.are_fields(&kinks);
        Ok(Self { formulas, multiplies_deltas, is_conical, nodes, inputs, draws, given, kinks, degree })
    }

    pub fn has_kinks(&self) -> bool {
        !self.kinks.is_empty()
    }

    /// The slots of a point that the inputs take.
    pub fn width(&self, trial: &Trial) -> usize {
        trial.dimension * self.inputs.len()
    }

    /// The first of those of an input.
    pub fn offset(&self, trial: &Trial, input: Vector) -> usize {
        trial.dimension * self.inputs.partition_point(|&own| Some(own) < input.input())
    }

    /// The weight of each of those slots in the field of a vector with an input.
    pub fn field(&self, trial: &Trial, vector: Vector, input: Vector) -> Vec<f64> {
        let mut weights = vec![0.0; self.width(trial)];
        weights[self.offset(trial, input)..][..trial.dimension]
            .copy_from_slice(&trial.components(self.formulas.model, vector));
        weights
    }

    /// The functions that are evaluated at a point.
    pub fn calls(&self) -> usize {
        self.nodes.iter().filter(|&&node| matches!(self.formulas.tape.op(node), Op::Call(..))).count()
    }

    /// The value of each node at the unit point along a coordinate. That of a field is its derivative there.
    fn along(&self, trial: &Trial, slot: usize) -> Vec<f64> {
        let Formulas { model, tape, .. } = &self.formulas;
        let draw = slot.checked_sub(self.width(trial)).and_then(|draw| tape.as_leaf(self.draws[draw]));
        let values = tape.run(|leaf| match *leaf {
            Leaf::Dot(vector @ Vector::Declared(..), input @ Vector::Input(..)) => {
                self.field(trial, vector, input).get(slot).copied().unwrap_or(0.0)
            }
            Leaf::Draw(..) => f64::from(draw == Some(leaf)),
            _ => trial.leaf(model, leaf),
        });
        // A field has no value only in a branch that is not taken.
        values.iter().map(|own| if own.value.is_finite() { own.value } else { 0.0 }).collect()
    }

    /// The slot of each Bernoulli noise, and its chance. All other slots are standard Gaussians.
    pub fn chances(&self, trial: &Trial) -> Result<Vec<(usize, f64)>, Obstacle> {
        let Formulas { model, tape, .. } = &self.formulas;

        let (mut chances, mut fixed) = (Vec::new(), None);
        for &node in &self.nodes {
            if let Op::Bernoulli { draw, chance } = tape.op(node) {
                let fixed = fixed.get_or_insert_with(|| tape.run(|leaf| trial.leaf(model, leaf)));
                let chance @ 0.0..=1.0 = fixed[chance.index()].value else { return Err(Obstacle::Chance) };
                chances.push((self.width(trial) + self.draws.partition_point(|&own| own < draw), chance));
            }
        }
        Ok(chances)
    }

    /// The cones in the space of the input and of the noises that stand in a kink, if there are kinks; and the other axes.
    pub fn axes(&self, trial: &Trial) -> Result<Vec<Axis>, Obstacle> {
        let chances = self.chances(trial)?;
        let is_gaussian = |slot: &usize| chances.iter().all(|own| own.0 != *slot);
        let gaussians = (0..self.width(trial) + self.draws.len()).filter(is_gaussian);
        let bernoulli =
            |&(slot, chance): &(usize, f64)| Axis { slots: vec![slot], measure: Measure::Bernoulli(chance) };
        let mut axes = chances.iter().map(bernoulli).collect_vec();
        let mut kinked = Vec::new();
        for slot in gaussians {
            let values = self.has_kinks().then(|| self.along(trial, slot));
            let breaks = |values: &Vec<f64>| self.kinks.iter().any(|kink| values[kink.index()] != 0.0);
            match values.filter(|values| slot < self.width(trial) || breaks(values)) {
                Some(values) => kinked.push((slot, values)),
                None => axes.push(Axis { slots: vec![slot], measure: Measure::Gaussian }),
            }
            if kinked.len() > DIMENSIONS {
                return Err(Obstacle::KinkedNoises);
            }
        }
        axes.sort_by_key(|axis| axis.slots[0]);
        if !kinked.is_empty() {
            let (slots, values): (Vec<_>, Vec<_>) = kinked.into_iter().unzip();
            let given = (self.width(trial) + self.draws.len()..).take(self.given.len());
            let measure = Measure::Kinked(self.cones(&values)?);
            axes.insert(0, Axis { slots: slots.into_iter().chain(given).collect(), measure });
        }
        Ok(axes)
    }

    /// `values` are those [`Self::along`] each coordinate of the cones' space.
    fn cones(&self, values: &[Vec<f64>]) -> Result<Cones, Obstacle> {
        let normal = |field: Node| cones::Vector::from_fn(values.len(), |axis, _| values[axis][field.index()]);
        let unit = |&node: &Node| match self.formulas.tape.op(node) {
            Op::Step(order, field) | Op::Impulse(order, field) => Unit { order: order.into(), normal: normal(field) },
            _ => unreachable!("only steps and δs are given"),
        };
        let (kinks, units) = (self.kinks.iter().copied().map(normal).collect_vec(), self.given.iter().map(unit));
        let cones = Cones::new(values.len(), &kinks, units.collect(), self.degree).ok_or(Obstacle::Kinks)?;
        if cones.magnification() > MAGNIFICATION { Err(Obstacle::Magnification) } else { Ok(cones) }
    }
}
