//! The perceptron: its outputs, its gradient, and the product of its Fisher matrix with a vector.
//!
//! With J the Jacobian of an example's outputs by the weights, the gradient is the mean of Jᵀ(outputs − targets), and
//! G v is the mean of Jᵀ(J v). So a forward pass that carries a tangent, and the gradient's backward pass, give G v.

use faer::{Accum, MatMut, MatRef, Par, linalg::matmul::matmul};
use macrodyn_special::{VectorLevel, tanhs};
use rayon::prelude::*;

/// Examples that go through the layers together, and so stay in cache.
const BLOCK: usize = 192;
/// A task has no fewer multiplications than this, and there are no more tasks than that.
const TASK_WORK: usize = 1 << 20;
const TASKS: usize = 16;

/// The units of each layer.
///
/// The weights are those of each hidden unit, and then of each output, each followed by its bias.
/// An example is its inputs, followed by 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each is a layer")]
pub struct Shape {
    pub inputs: usize,
    pub hidden: usize,
    pub outputs: usize,
}

impl Shape {
    /// The number of weights and biases.
    pub fn weights(self) -> usize {
        self.first_layer() + self.outputs * (self.hidden + 1)
    }

    pub(crate) fn first_layer(self) -> usize {
        self.hidden * (self.inputs + 1)
    }

    /// About how many numbers a [`Network`] keeps.
    pub(crate) fn workspace(self) -> f64 {
        (TASKS * (self.weights() + BLOCK * (2 * self.hidden + self.outputs))) as f64
    }

    fn layers(self, weights: &[f64]) -> Layers<'_> {
        let (first, second) = weights.split_at(self.first_layer());
        [columns(first, self.inputs + 1), columns(second, self.hidden + 1)]
    }
}

/// The hidden layer and the output layer, with a column for each unit.
type Layers<'w> = [MatRef<'w, f64>; 2];

fn columns(numbers: &[f64], rows: usize) -> MatRef<'_, f64> {
    MatRef::from_column_major_slice(numbers, rows, numbers.len() / rows)
}

fn columns_mut(numbers: &mut [f64], rows: usize) -> MatMut<'_, f64> {
    let count = numbers.len() / rows;
    MatMut::from_column_major_slice_mut(numbers, rows, count)
}

fn multiply(result: MatMut<'_, f64>, how: Accum, left: MatRef<'_, f64>, right: MatRef<'_, f64>) {
    matmul(result, how, left, right, 1.0, Par::Seq);
}

/// One thread's task in a pass: a column for each example of a block, and the sum over its blocks.
struct Task {
    shape: Shape,
    level: VectorLevel,
    /// The activations, each column followed by 1.
    hidden: Vec<f64>,
    /// What passes through the hidden units, in the same places: the tangent forward, and then the error backward.
    signal: Vec<f64>,
    outputs: Vec<f64>,
    sum: Vec<f64>,
}

impl Task {
    fn new(shape: Shape) -> Self {
        Self {
            shape,
            level: VectorLevel::best(),
            hidden: Vec::new(),
            signal: Vec::new(),
            outputs: Vec::new(),
            sum: vec![0.0; shape.weights()],
        }
    }

    fn resize(&mut self, examples: usize) {
        self.hidden.resize(examples * (self.shape.hidden + 1), 1.0);
        self.signal.resize(self.hidden.len(), 0.0);
        self.outputs.resize(examples * self.shape.outputs, 0.0);
    }

    fn activate(&mut self, [first, _]: Layers, block: MatRef<'_, f64>) {
        let units = self.shape.hidden;
        self.resize(block.ncols());
        multiply(
            columns_mut(&mut self.hidden, units + 1).subrows_mut(0, units),
            Accum::Replace,
            first.transpose(),
            block,
        );
        tanhs(self.level, &mut self.hidden);
        self.hidden.chunks_exact_mut(units + 1).for_each(|column| column[units] = 1.0);
    }

    fn read_out(&mut self, [_, second]: Layers) {
        let hidden = columns(&self.hidden, self.shape.hidden + 1);
        multiply(columns_mut(&mut self.outputs, self.shape.outputs), Accum::Replace, second.transpose(), hidden);
    }

    /// Multiplies the signal by the derivatives of the activations.
    fn through_units(&mut self) {
        self.signal.iter_mut().zip(&self.hidden).for_each(|(signal, unit)| *signal *= 1.0 - unit * unit);
    }

    /// Makes the outputs J v, for the layers of v.
    fn tangent(&mut self, [_, second]: Layers, moved: Layers, block: MatRef<'_, f64>) {
        let Shape { hidden: units, outputs, .. } = self.shape;
        multiply(
            columns_mut(&mut self.signal, units + 1).subrows_mut(0, units),
            Accum::Replace,
            moved[0].transpose(),
            block,
        );
        self.through_units();
        self.read_out(moved);
        let signal = columns(&self.signal, units + 1).subrows(0, units);
        multiply(columns_mut(&mut self.outputs, outputs), Accum::Add, second.subrows(0, units).transpose(), signal);
    }

    /// Adds Jᵀ times the outputs to the sum.
    fn backward(&mut self, [_, second]: Layers, block: MatRef<'_, f64>) {
        let Shape { inputs, hidden: units, outputs } = self.shape;
        let signal = columns_mut(&mut self.signal, units + 1).subrows_mut(0, units);
        multiply(signal, Accum::Replace, second.subrows(0, units), columns(&self.outputs, outputs));
        self.through_units();
        let (of_first, of_second) = self.sum.split_at_mut(self.shape.first_layer());
        let (signal, errors) = (columns(&self.signal, units + 1).subrows(0, units), columns(&self.outputs, outputs));
        multiply(columns_mut(of_first, inputs + 1), Accum::Add, block, signal.transpose());
        multiply(columns_mut(of_second, units + 1), Accum::Add, columns(&self.hidden, units + 1), errors.transpose());
    }
}

/// A perceptron with tanh hidden units and linear outputs. It holds room to work in, and no weights.
///
/// Large passes are shared among the threads of rayon's current pool, in a way that does not depend on their number.
pub struct Network {
    shape: Shape,
    tasks: Vec<Task>,
    /// The hidden activations of each example, while they are held.
    held: Vec<f64>,
}

impl Network {
    /// Room for this shape.
    pub fn new(shape: Shape) -> Self {
        Self { shape, tasks: vec![Task::new(shape)], held: Vec::new() }
    }

    /// The outputs of each example in turn.
    pub fn outputs(&mut self, weights: &[f64], examples: &[f64]) -> Vec<f64> {
        let (Shape { inputs, outputs, .. }, layers, task) =
            (self.shape, self.shape.layers(weights), &mut self.tasks[0]);
        let mut values = Vec::with_capacity(examples.len() / (inputs + 1) * outputs);
        for block in examples.chunks(BLOCK * (inputs + 1)).map(|block| columns(block, inputs + 1)) {
            task.activate(layers, block);
            task.read_out(layers);
            values.extend(&task.outputs);
        }
        values
    }

    /// The mean of Jᵀ times the outputs that `forward` leaves. It is given a block, and the number of its first example.
    fn mean(
        &mut self,
        weights: &[f64],
        examples: &[f64],
        mean: &mut [f64],
        forward: impl Fn(&mut Task, MatRef<'_, f64>, usize) + Sync,
    ) {
        let (shape, width) = (self.shape, self.shape.inputs + 1);
        let count = examples.len() / width;
        let each = count.div_ceil((count * shape.weights() / TASK_WORK).clamp(1, TASKS));
        let used = count.div_ceil(each);
        self.tasks.resize_with(used.max(self.tasks.len()), || Task::new(shape));
        let work = |(number, task): (usize, &mut Task)| {
            task.sum.fill(0.0);
            let end = count.min((number + 1) * each);
            for first in (number * each..end).step_by(BLOCK) {
                let block = columns(&examples[first * width..end.min(first + BLOCK) * width], width);
                forward(task, block, first);
                task.backward(shape.layers(weights), block);
            }
        };
        match &mut self.tasks[..used] {
            [only] => work((0, only)),
            tasks => tasks.par_iter_mut().enumerate().for_each(work),
        }
        mean.fill(0.0);
        let weight = 1.0 / count as f64;
        for task in &self.tasks[..used] {
            mean.iter_mut().zip(&task.sum).for_each(|(mean, sum)| *mean += weight * sum);
        }
    }

    /// The gradient of the mean of ½ |outputs − targets|².
    pub fn gradient(&mut self, weights: &[f64], examples: &[f64], targets: &[f64], gradient: &mut [f64]) {
        let (layers, width) = (self.shape.layers(weights), self.shape.outputs);
        self.mean(weights, examples, gradient, |task, block, first| {
            task.activate(layers, block);
            task.read_out(layers);
            task.outputs.iter_mut().zip(&targets[first * width..]).for_each(|(output, target)| *output -= target);
        });
    }

    /// The exact product of the examples' Fisher matrix with a vector, in one pass forward and one backward.
    pub fn fisher_product(&mut self, weights: &[f64], examples: &[f64], vector: &[f64], product: &mut [f64]) {
        let (layers, moved) = (self.shape.layers(weights), self.shape.layers(vector));
        self.mean(weights, examples, product, |task, block, _| {
            task.activate(layers, block);
            task.tangent(layers, moved, block);
        });
    }

    /// The same product, for many vectors. The activations are computed once, and kept.
    pub(crate) fn fisher<'a>(&'a mut self, weights: &'a [f64], examples: &'a [f64]) -> impl FnMut(&[f64], &mut [f64]) {
        let (shape, layers) = (self.shape, self.shape.layers(weights));
        self.held.clear();
        for block in examples.chunks(BLOCK * (shape.inputs + 1)).map(|block| columns(block, shape.inputs + 1)) {
            self.tasks[0].activate(layers, block);
            self.held.extend(&self.tasks[0].hidden);
        }
        move |vector, product| {
            let held = std::mem::take(&mut self.held);
            self.mean(weights, examples, product, |task, block, first| {
                task.resize(block.ncols());
                task.hidden.copy_from_slice(&held[first * (shape.hidden + 1)..][..task.signal.len()]);
                task.tangent(layers, shape.layers(vector), block);
            });
            self.held = held;
        }
    }
}
