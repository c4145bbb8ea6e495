//! The inputs and the noises of one example, in terms of standard draws. A `diff` takes them as given, whatever their laws read.

use macrodyn_core::tree::Noise;
use macrodyn_program::{Function, NoiseLaw};

use super::{
    leaf::{Leaf, Vector, position},
    tape::{Arithmetic, Node, ONE, Op, ZERO},
    value::{Element, Value},
    walk::{Evaluated, Walk},
};

/// Chances add up to 1 if they do to this much.
const TOTAL: f64 = 1e-9;

impl Walk<'_> {
    /// In an integrand it is made of a standard input. Elsewhere it is any vector, since a claim must hold for each.
    pub(super) fn input(&mut self, input: usize, at: &[usize]) -> Evaluated {
        let (model, declared) = (self.model, &self.model.inputs[input]);
        let vector = Vector::Input(input as u32, position(model, &declared.head, at.iter().copied()) as u32, 0);
        let mut total = Value::sum_of(vector.parts(model).map(Element::Vector));
        if self.steps.is_none() {
            return Ok(total);
        }
        if let Some(line) = &declared.covariance {
            let deviation = self.at(&line.head.indices, at, &line.value)?.map(|variance| {
                let deviation = self.tape.call(Function::Sqrt, &[variance]);
                self.tape.push(Op::Held(deviation))
            });
            total = deviation.times(&mut self.tape, &total);
        }
        if let Some(line) = &declared.mean {
            let mean = self.at(&line.head.indices, at, &line.value)?.map(|own| self.tape.push(Op::Held(own)));
            mean.terms().for_each(|term| total.accumulate(&mut self.tape, Arithmetic::Add, term));
        }
        Ok(total)
    }

    pub(super) fn noise(&mut self, noise: usize, at: &[usize]) -> Evaluated<Node> {
        let Noise { head, law, argument, .. } = &self.model.noises[noise];
        if *law == NoiseLaw::Categorical {
            return self.class(noise, at);
        }
        let (argument, draw) =
            (self.at(&head.indices, at, argument)?.scalar(), self.tape.leaf(Leaf::Draw(noise, at.into())));
        if *law == NoiseLaw::Bernoulli {
            return Ok(self.tape.push(Op::Bernoulli { draw, chance: argument }));
        }
        let deviation = self.tape.call(Function::Sqrt, &[argument]);
        let deviation = self.tape.push(Op::Held(deviation));
        Ok(self.tape.multiply(deviation, draw))
    }

    /// Each class in turn is taken with its share of the chance that is left, if no earlier one was.
    fn class(&mut self, noise: usize, at: &[usize]) -> Evaluated<Node> {
        let (Noise { head, argument, .. }, last) = (&self.model.noises[noise], at.len() - 1);
        let (mut is_open, mut left, mut own) = (ONE, ONE, ZERO);
        let count = self.model.shape(head)[last];
        for class in 0..=at[last] {
            let at = [&at[..last], &[class]].concat();
            let (chance, draw) =
                (self.at(&head.indices, &at, argument)?.scalar(), self.tape.leaf(Leaf::Draw(noise, at.into())));
            let rest = self.tape.subtract(left, chance);
            let chance = if class + 1 < count {
                self.tape.divide(chance, left)
            } else {
                // The last is certain, and has no chance at all unless they add up.
                let sides = [self.tape.call(Function::Abs, &[rest]), self.tape.number(TOTAL)];
                let choices = [self.tape.call(Function::Less, &sides), ONE, self.tape.number(2.0)];
                self.tape.call(Function::Select, &choices)
            };
            let is_taken = self.tape.push(Op::Bernoulli { draw, chance });
            own = self.tape.multiply(is_open, is_taken);
            (is_open, left) = (self.tape.subtract(is_open, own), rest);
        }
        Ok(own)
    }
}
