//! One set of real weight vectors, and the step that one example makes.

use std::sync::Arc;

use itertools::izip;
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
use rand_distr::StandardNormal;

use crate::{
    error::Error,
    example::wiring::{Law, Terms, Wiring},
    exec::{
        evaluator::Evaluator,
        vector::packets::{Packet, combine, components, runs_mut},
    },
};

pub struct Learner {
    wiring: Arc<Wiring>,
    rule: Evaluator,
    /// Unless all inputs are standard.
    law: Option<Evaluator>,
    generator: Xoshiro256PlusPlus,
    /// The vectors and then the inputs, now and as they were before the last step.
    weights: [Vec<Packet>; 2],
    /// The states of the rule's programs.
    inputs: Vec<f64>,
    multiples: Vec<(f64, usize)>,
    /// One whose step is the jump at an event, and which borrows the weights for that.
    pub of_events: Option<Box<Self>>,
}

/// Adds some of the `vectors` to another, each times a coefficient, which may be one for each direction.
fn add_terms(wiring: &Wiring, target: &mut [Packet], vectors: &[Packet], terms: &Terms, coefficients: &[f64]) {
    for &(place, source) in terms {
        let pairs = runs_mut(target, wiring.dimension).flatten().zip(components(wiring.vector(vectors, source)));
        match wiring.by_direction {
            true => {
                pairs.zip(&coefficients[place..]).for_each(|((own, source), coefficient)| *own += coefficient * source)
            }
            false => pairs.for_each(|(own, source)| *own += coefficients[place] * source),
        }
    }
}

impl Learner {
    /// `weights` has room for the inputs.
    pub fn new(wiring: Arc<Wiring>, rule: Evaluator, law: Option<Evaluator>, weights: &[Packet], seed: u64) -> Self {
        let mut inputs = rule.start().1.to_vec();
        wiring.dimension_slot.iter().for_each(|&slot| inputs[slot] = wiring.dimension as f64);
        let generator = Xoshiro256PlusPlus::seed_from_u64(seed);
        Self {
            wiring,
            rule,
            law,
            generator,
            weights: [weights.to_vec(), weights.to_vec()],
            inputs,
            multiples: Vec::new(),
            of_events: None,
        }
    }

    fn draw(&mut self, alpha: f64) -> Result<(), Error> {
        let wiring = &*self.wiring;
        wiring.measure(&wiring.overlaps_read, &self.weights[0], &mut self.inputs);
        let (vectors, inputs) = self.weights[0].split_at_mut(wiring.vectors * wiring.stride);
        for input in inputs.chunks_mut(wiring.stride) {
            runs_mut(input, wiring.dimension).flatten().for_each(|own| *own = self.generator.sample(StandardNormal));
        }
        wiring.noises.iter().for_each(|&slot| self.inputs[slot] = self.generator.sample(StandardNormal));
        let Some(law) = &mut self.law else { return Ok(()) };
        let law = law.outputs(alpha, &self.inputs)?;
        for (input, Law { variance, mean }) in izip!(inputs.chunks_mut(wiring.stride), &wiring.laws) {
            match variance.clone().map(|places| &law[places]) {
                None => {}
                Some(variances) if variances.iter().any(|&own| own < 0.0) => {
                    return Err(Error::Setting("the variance of an input is negative".to_owned()));
                }
                Some(variances @ [_, _, ..]) => runs_mut(input, wiring.dimension)
                    .flatten()
                    .zip(variances)
                    .for_each(|(own, variance)| *own *= variance.sqrt()),
                Some(variance) => {
                    let deviation = variance.iter().sum::<f64>().sqrt();
                    runs_mut(input, wiring.dimension).flatten().for_each(|own| *own *= deviation);
                }
            }
            add_terms(wiring, input, vectors, mean, law);
        }
        Ok(())
    }

    /// Draws an example and learns from it.
    pub fn learn(&mut self, alpha: f64) -> Result<(), Error> {
        self.draw(alpha)?;
        let (wiring, [now, next]) = (&*self.wiring, &mut self.weights);
        wiring.measure(&wiring.fields, now, &mut self.inputs);
        let coefficients = self.rule.outputs(alpha, &self.inputs)?;
        for (number, terms) in &wiring.moves {
            let target = &mut next[number * wiring.stride..][..wiring.stride];
            if wiring.by_direction {
                target.copy_from_slice(wiring.vector(now, *number));
                add_terms(wiring, target, now, terms, coefficients);
                continue;
            }
            let terms = terms.iter().map(|&(place, source)| (coefficients[place], source));
            self.multiples.clear();
            self.multiples.extend(terms.filter(|term| term.0 != 0.0).chain([(1.0, *number)]));
            combine(wiring.level, target, now, &self.multiples);
        }
        wiring.additions.iter().for_each(|&(slot, place)| self.inputs[slot] += coefficients[place]);
        self.weights.swap(0, 1);
        Ok(())
    }

    /// Makes the jump of an event on the vectors themselves, and gives the state after it.
    pub fn undergo(&mut self, alpha: f64, input: &[f64]) -> Result<&[f64], Error> {
        let other = self.of_events.as_mut().expect("the model has events");
        other.weights.iter_mut().for_each(|own| own.clone_from(&self.weights[0]));
        other.inputs[..input.len()].copy_from_slice(input);
        other.learn(alpha)?;
        self.weights.iter_mut().for_each(|own| own.clone_from(&other.weights[0]));
        self.inputs[..self.wiring.state_len].copy_from_slice(&other.inputs[..self.wiring.state_len]);
        Ok(self.state())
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
