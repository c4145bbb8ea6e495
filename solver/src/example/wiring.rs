//! Where a rule's numbers come from and go to, worked out once for all runs.
//!
//! The declared vectors are numbered first, and those of the inputs after them.

use std::ops::Range;

use itertools::Itertools;
use macrodyn_program::{Along, LawPart, Layout, Target, Variable};
use macrodyn_special::VectorLevel;

use crate::{
    error::Error,
    exec::{
        evaluator::Evaluator,
        setup::Setup,
        system::RulePrograms,
        vector::packets::{PACKET, Packet, components as each, dot},
    },
    gram::{declared, members},
};

/// The `dot` of two vectors, as a state has it.
#[derive(Clone, Copy)]
pub struct Product {
    pub slot: usize,
    pub vectors: [usize; 2],
    /// With a slot for each direction, what the product there is multiplied by.
    pub scale: Option<f64>,
}

/// The place of each coefficient among a program's outputs, with the vector that it multiplies.
pub type Terms = Vec<(usize, usize)>;

/// How one input vector is made of a standard one.
#[derive(Clone, Default)]
pub struct Law {
    /// Unless it is 1, the places of its variance: none, one, or one for each direction.
    pub variance: Option<Range<usize>>,
    pub mean: Terms,
}

pub struct Wiring {
    pub level: VectorLevel,
    pub dimension: usize,
    /// Whether a vector's coefficients differ from one direction to the next.
    pub by_direction: bool,
    /// The packets that a vector takes up.
    pub stride: usize,
    pub vectors: usize,
    pub laws: Vec<Law>,
    pub state_len: usize,
    pub overlaps: Vec<Product>,
    /// The overlaps that the rule reads, and the products of the inputs that it does.
    pub overlaps_read: Vec<Product>,
    pub fields: Vec<Product>,
    pub noises: Vec<usize>,
    pub dimension_slot: Option<usize>,
    /// Each vector that learns, with the terms of its step.
    pub moves: Vec<(usize, Terms)>,
    /// Each slot of a plain state that learns, and the place of its step.
    pub additions: Vec<(usize, usize)>,
}

impl RulePrograms {
    /// One of the two, with a model's settings and start.
    pub(crate) fn evaluator(&self, number: usize, setup: &Setup) -> Result<Evaluator, Error> {
        let mut evaluator =
            Evaluator::new(&Setup { threads: 1, dimension: None, ..setup.with_system(&self.systems[number]) })?;
        // A rule's outputs are none of the model's.
        evaluator.output_prefix = "";
        Ok(evaluator)
    }
}

impl Wiring {
    pub fn new(layout: &Layout, programs: &RulePrograms, dimension: usize, level: VectorLevel) -> Self {
        let (rule, [steps, law]) = (&programs.rule, programs.systems.each_ref().map(|own| own.layout()));
        let (vectors, depth) = (layout.families.iter().sum::<usize>(), layout.levels().unwrap_or(1));
        let inputs = |input: usize| {
            let first = vectors + rule.inputs[..input].iter().map(|own| own.0).sum::<usize>();
            first..first + rule.inputs[input].0
        };
        let (mut moves, mut additions) = (vec![Vec::new(); vectors], Vec::new());
        for (increment, output) in rule.increments.iter().zip(&steps.outputs) {
            let (family, sources) = match (increment.target, increment.along) {
                (Target::Family(family), Along::Family(along)) => (family, members(layout, along)),
                (Target::Family(family), Along::Input(along)) => (family, inputs(along)),
                (Target::State(state), _) => {
                    let places = layout.states[state]
                        .stored_components()
                        .into_iter()
                        .map(|at| output.offset + output.position(&at));
                    additions.extend(layout.states[state].slots().zip(places));
                    continue;
                }
                (_, Along::Itself) => unreachable!("the step of a vector is a vector"),
            };
            for ((target, source), place) in
                members(layout, family).cartesian_product(sources).zip(output.slots().step_by(depth))
            {
                moves[target].push((place, source));
            }
        }
        let standard = |&(count, is_unit): &(usize, bool)| {
            vec![Law { variance: (!is_unit).then_some(0..0), mean: Vec::new() }; count]
        };
        let mut laws = rule.inputs.iter().flat_map(standard).collect_vec();
        for (&part, output) in rule.law.iter().zip(&law.outputs) {
            match part {
                LawPart::Variance { input } => {
                    let each = output.stored_len() / inputs(input).len();
                    inputs(input)
                        .zip(output.slots().step_by(each))
                        .for_each(|(own, first)| laws[own - vectors].variance = Some(first..first + each));
                }
                LawPart::Mean { input, family } => {
                    let terms =
                        inputs(input).cartesian_product(members(layout, family)).zip(output.slots().step_by(depth));
                    terms.for_each(|((own, source), place)| laws[own - vectors].mean.push((place, source)));
                }
            }
        }
        let (mut fields, mut noises, mut dimension_slot) = (Vec::new(), Vec::new(), None);
        for (variable, slots) in rule.example.iter().cloned() {
            let (left, right, by_level) = match variable {
                Variable::Field { family, input, by_level } => (members(layout, family), inputs(input), by_level),
                Variable::InputProduct { inputs: [left, right], by_level } => (inputs(left), inputs(right), by_level),
                Variable::Noise(_) => {
                    noises.extend(slots);
                    continue;
                }
                Variable::Dimension => {
                    dimension_slot = Some(slots.start);
                    continue;
                }
            };
            let pairs = left.cartesian_product(right).zip(slots.step_by(if by_level { depth } else { 1 }));
            fields.extend(pairs.map(|(pair, slot)| Product {
                slot,
                vectors: pair.into(),
                scale: by_level.then_some(1.0),
            }));
        }
        Self {
            level,
            dimension,
            by_direction: layout.levels().is_some(),
            stride: dimension.div_ceil(PACKET),
            state_len: layout.state_len(),
            overlaps: layout.states.iter().flat_map(|own| overlaps_of(layout, own)).collect(),
            overlaps_read: rule.states_read.iter().flat_map(|&own| overlaps_of(layout, &layout.states[own])).collect(),
            moves: moves.into_iter().enumerate().filter(|(_, terms)| !terms.is_empty()).collect(),
            vectors,
            laws,
            fields,
            noises,
            dimension_slot,
            additions,
        }
    }

    /// Whether all inputs are standard Gaussians.
    pub fn is_standard(&self) -> bool {
        self.laws.iter().all(|own| own.variance.is_none() && own.mean.is_empty())
    }

    /// About how many numbers one example handles.
    pub fn work(&self) -> usize {
        let terms: usize = self.moves.iter().map(|(_, terms)| terms.len()).sum();
        PACKET * self.stride * (10 * self.laws.len() + self.fields.len() + self.overlaps_read.len() + terms)
    }

    pub fn vector<'w>(&self, weights: &'w [Packet], number: usize) -> &'w [Packet] {
        &weights[number * self.stride..][..self.stride]
    }

    pub fn measure(&self, products: &[Product], weights: &[Packet], state: &mut [f64]) {
        for &Product { slot, vectors, scale } in products {
            let [left, right] = vectors.map(|own| self.vector(weights, own));
            let Some(scale) = scale else {
                state[slot] = dot(self.level, left, right);
                continue;
            };
            itertools::izip!(&mut state[slot..][..self.dimension], each(left), each(right))
                .for_each(|(own, left, right)| *own = scale * left * right);
        }
    }
}

/// The stored components of a tensor, if it is an overlap. With a spectrum, a direction has N times its share of each.
pub fn overlaps_of(layout: &Layout, tensor: &macrodyn_program::Tensor) -> Vec<Product> {
    let scale = tensor.levels.map(|own| own as f64);
    let own = declared(layout).filter(|pair| tensor.slots().contains(&pair.1)).unique_by(|pair| pair.1);
    own.map(|(vectors, slot)| Product { slot, vectors, scale }).collect()
}
