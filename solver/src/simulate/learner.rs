//! One set of real weight vectors, and the step that one example makes.

use std::sync::Arc;

use itertools::Itertools;
use macrodyn_program::{Along, ExampleLayout, InputLaw, Layout, Rule, Target, components};
use macrodyn_special::VectorLevel;
use nalgebra::DMatrix;
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
use rand_distr::StandardNormal;

use super::vectors::members;
use crate::{
    error::Error,
    exec::{
        evaluator::Evaluator,
        vector::packets::{PACKET, Packet, combine, dot, runs_mut},
    },
};

/// A stored overlap: its slot, and its two vectors.
type Overlap = (usize, [usize; 2]);

/// Where a rule's coefficients go, worked out once for all runs.
pub struct Wiring {
    level: VectorLevel,
    pub dimension: usize,
    input: InputLaw,
    example: ExampleLayout,
    /// The packets that a vector takes up.
    stride: usize,
    /// The input is the vector after these.
    vectors: usize,
    state_len: usize,
    overlaps: Vec<Overlap>,
    /// Those that the rule reads, and that must be measured for each example.
    overlaps_read: Vec<Overlap>,
    /// Each vector that learns, with the place of each coefficient of its step and the vector that this multiplies.
    moves: Vec<(usize, Vec<(usize, usize)>)>,
    /// Each slot of a plain state that learns, and the place of its step.
    additions: Vec<(usize, usize)>,
}

impl Wiring {
    /// `steps` is the layout of the rule's program.
    pub fn new(layout: &Layout, rule: &Rule, steps: &Layout, dimension: usize, level: VectorLevel) -> Self {
        let overlaps_of = |state: usize| {
            let tensor = &layout.states[state];
            let pairs =
                tensor.overlap.map(|(rows, columns)| members(layout, rows).cartesian_product(members(layout, columns)));
            let slots = components(&tensor.shape).map(|at| tensor.offset + tensor.position(&at));
            slots.zip(pairs.into_iter().flatten().map(<[usize; 2]>::from)).unique_by(|overlap| overlap.0)
        };
        let vectors = layout.families.iter().sum();
        let (mut moves, mut additions) = (vec![Vec::new(); vectors], Vec::new());
        for (increment, output) in rule.increments.iter().zip(&steps.outputs) {
            match increment.target {
                Target::Family(family) => {
                    let sources = if let Along::Family(along) = increment.along {
                        members(layout, along)
                    } else {
                        vectors..vectors + 1
                    };
                    for ((target, source), place) in
                        members(layout, family).cartesian_product(sources).zip(output.slots())
                    {
                        moves[target].push((place, source));
                    }
                }
                Target::State(state) => {
                    let places = layout.states[state]
                        .stored_components()
                        .into_iter()
                        .map(|at| output.offset + output.position(&at));
                    additions.extend(layout.states[state].slots().zip(places));
                }
            }
        }
        Self {
            level,
            dimension,
            input: rule.input,
            example: rule.example.clone(),
            stride: dimension.div_ceil(PACKET),
            vectors,
            state_len: layout.state_len(),
            overlaps: (0..layout.states.len()).flat_map(overlaps_of).collect(),
            overlaps_read: rule.states_read.iter().copied().flat_map(overlaps_of).collect(),
            moves: moves.into_iter().enumerate().filter(|(_, terms)| !terms.is_empty()).collect(),
            additions,
        }
    }

    /// About how many numbers one example handles.
    pub fn work(&self) -> usize {
        let terms: usize = self.moves.iter().map(|(_, terms)| terms.len()).sum();
        PACKET * self.stride * (10 + self.vectors + self.overlaps_read.len() + terms)
    }

    fn measure(&self, overlaps: &[Overlap], weights: &[Packet], state: &mut [f64]) {
        for &(slot, pair) in overlaps {
            let [left, right] = pair.map(|vector| &weights[vector * self.stride..][..self.stride]);
            state[slot] = dot(self.level, left, right);
        }
    }
}

pub struct Learner {
    wiring: Arc<Wiring>,
    rule: Evaluator,
    generator: Xoshiro256PlusPlus,
    /// The vectors and then the input, now and as they were before the last step.
    weights: [Vec<Packet>; 2],
    /// The states of the rule's program.
    inputs: Vec<f64>,
    multiples: Vec<(f64, usize)>,
}

impl Learner {
    pub fn new(wiring: Arc<Wiring>, rule: Evaluator, vectors: &DMatrix<f64>, seed: u64) -> Self {
        let mut weights = vec![Packet::default(); (wiring.vectors + 1) * wiring.stride];
        for (vector, row) in weights.chunks_mut(wiring.stride).zip(vectors.row_iter()) {
            runs_mut(vector, wiring.dimension).flatten().zip(&row).for_each(|(weight, value)| *weight = *value);
        }
        let mut inputs = rule.start().1.to_vec();
        inputs[wiring.example.dimension] = wiring.dimension as f64;
        let generator = Xoshiro256PlusPlus::seed_from_u64(seed);
        Self { wiring, rule, generator, weights: [weights.clone(), weights], inputs, multiples: Vec::new() }
    }

    /// Draws an example and learns from it.
    pub fn step(&mut self, alpha: f64) -> Result<(), Error> {
        let Wiring { level, dimension, stride, vectors, input: law, ref example, .. } = *self.wiring;
        let [now, next] = &mut self.weights;
        let mut standard = || self.generator.sample(StandardNormal);
        law.draw(runs_mut(&mut now[vectors * stride..], dimension).flatten(), &mut standard);
        example.noises.iter().for_each(|&slot| self.inputs[slot] = standard());
        let input = &now[vectors * stride..];
        self.wiring.measure(&self.wiring.overlaps_read, now, &mut self.inputs);
        for (&slot, vector) in example.fields.iter().zip(now.chunks(stride)) {
            self.inputs[slot] = dot(level, vector, input);
        }
        self.inputs[example.input_norm] = dot(level, input, input);

        let coefficients = self.rule.outputs(alpha, &self.inputs)?;
        for (target, terms) in &self.wiring.moves {
            let terms = terms.iter().map(|&(place, source)| (coefficients[place], source));
            self.multiples.clear();
            self.multiples.extend(terms.filter(|term| term.0 != 0.0).chain([(1.0, *target)]));
            combine(level, &mut next[target * stride..][..stride], now, &self.multiples);
        }
        self.wiring.additions.iter().for_each(|&(slot, place)| self.inputs[slot] += coefficients[place]);
        self.weights.swap(0, 1);
        Ok(())
    }

    /// Goes back to the weights before the last step, which had this state.
    pub fn undo(&mut self, state: &[f64]) {
        self.weights.swap(0, 1);
        self.inputs[..state.len()].copy_from_slice(state);
    }

    /// The overlaps that the vectors have, and the plain states.
    pub fn state(&mut self) -> &[f64] {
        self.wiring.measure(&self.wiring.overlaps, &self.weights[0], &mut self.inputs);
        &self.inputs[..self.wiring.state_len]
    }
}
