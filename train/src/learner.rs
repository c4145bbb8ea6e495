//! One run: its rows, its weights, and the step of each method.

use std::time::{Duration, Instant};

use itertools::{Itertools, izip};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::{
    choices::{Method, Scaling},
    data::Data,
    error::{Error, refuse},
    hyperparameters::Hyperparameters,
    limits,
    network::{Network, Shape},
    options::{HIDDEN, Options},
    split::split,
    weights::Weights,
};

/// Conjugate gradients end in as many iterations as there are weights, and with rounding in a few times that.
const ITERATIONS_PER_WEIGHT: usize = 10;

/// What the draw of one row takes from a stream, so that a training that goes on can pass over the earlier ones.
const WORDS_OF_A_ROW: u128 = 2;

/// Examples, and the outputs that are right for them.
struct Rows {
    examples: Vec<f64>,
    targets: Vec<f64>,
}

/// Each has a stream of its own, so that all methods start alike and see the same examples.
#[derive(Clone, Copy)]
enum Draws {
    Split,
    Weights,
    Examples,
    Batches,
}

/// Why a run cannot go on.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum Cause {
    #[error("it diverged: the training error passed {:e}", limits::ERROR)]
    Diverged,
    #[error("an error is too large for a float; scale the target down")]
    Overflow,
    #[error("the Fisher matrix is too near to singular for its solve; raise the damping or rtol")]
    Singular,
    /// A rate has left its range.
    #[error("{0}")]
    Rate(String),
}

pub struct Learner {
    first: Weights,
    shape: Shape,
    network: Network,
    /// Those that are trained on, and those that are held out.
    rows: [Rows; 2],
    weights: Vec<f64>,
    gradient: Vec<f64>,
    /// The last step.
    velocity: Vec<f64>,
    product: Vec<f64>,
    batch: Vec<f64>,
    examples: ChaCha8Rng,
    batches: ChaCha8Rng,
    pub step: u64,
    spent: Duration,
}

fn dot(left: &[f64], right: &[f64]) -> f64 {
    faer::ColRef::from_slice(left).transpose() * faer::ColRef::from_slice(right)
}

impl Learner {
    /// Run r is the only run of the seed that is r later.
    pub fn new(data: &Data, options: &Options, hyperparameters: &Hyperparameters, run: usize) -> Result<Self, Error> {
        let (seed, step) = (options.seed.wrapping_add(run as u64), options.init.as_ref().map_or(0, |own| own.steps));
        let random = |draws: Draws, drawn: u128| {
            let mut random = ChaCha8Rng::seed_from_u64(seed);
            random.set_stream(draws as u64);
            random.set_word_pos(drawn * WORDS_OF_A_ROW);
            random
        };
        let parts = split(data, options.held_out, &mut random(Draws::Split, 0));
        if options.held_out > 0.0 && parts[1].is_empty() {
            return refuse(format!("{} rows are too few to hold any out; hold out more, or 0", data.rows()));
        }
        let first = options.init.clone().unwrap_or_else(|| {
            let scaled = Weights::scaled_to(data, &parts[0], options.outputs.unwrap_or_default());
            scaled.drawn(options.hidden.unwrap_or(HIDDEN), &mut random(Draws::Weights, 0))
        });
        let (columns, values) = matched(data, &first)?;
        let rows = parts.map(|rows| Rows {
            examples: first.examples(&columns, rows.iter().copied()),
            targets: rows.iter().flat_map(|&row| first.coded(values[row])).collect(),
        });
        let (shape, zeros) = (first.shape(), || vec![0.0; first.shape().weights()]);
        Ok(Self {
            network: Network::new(shape),
            weights: first.flat(),
            gradient: zeros(),
            velocity: if first.momentum.is_empty() { zeros() } else { first.momentum.clone() },
            product: zeros(),
            batch: Vec::new(),
            examples: random(Draws::Examples, step.into()),
            batches: random(
                Draws::Batches,
                u128::from(step) * hyperparameters.batch.map_or(0, |size| size as u128 - 1),
            ),
            spent: Duration::ZERO,
            first,
            shape,
            rows,
            step,
        })
    }

    /// Those of the first run.
    pub fn weights(&self, options: &Options) -> Weights {
        let momentum = if options.method == Method::MmNgd { &self.velocity[..] } else { &[] };
        Weights {
            seed: options.seed,
            held_out: options.held_out,
            ..self.first.with(&self.weights, momentum, self.step)
        }
    }

    pub fn alpha(&self) -> f64 {
        self.step as f64 / self.shape.inputs as f64
    }

    /// The mean of ½ |outputs − targets|² in the target's units, and the part that is classed right, of both kinds of rows.
    /// Then the seconds that the steps have taken.
    pub fn measure(&mut self) -> Result<Vec<f64>, Cause> {
        let width = self.shape.outputs;
        let [training, held_out] = self.rows.each_ref().map(|Rows { examples, targets }| {
            let (outputs, count) =
                (self.network.outputs(&self.weights, examples), (targets.len() / width).max(1) as f64);
            let squares = outputs.iter().zip(targets).map(|(output, target)| (output - target).powi(2));
            let pairs = outputs.chunks(width).zip(targets.chunks(width));
            let right = pairs.filter(|(outputs, targets)| self.first.class(outputs) == self.first.class(targets));
            [squares.sum::<f64>() / 2.0 / count, right.count() as f64 / count]
        });
        if training[0].is_nan() || training[0] > limits::ERROR {
            return Err(Cause::Diverged);
        }
        let measures =
            [training, held_out].map(|[error, accuracy]| [error * self.first.unit() * self.first.unit(), accuracy]);
        if measures.as_flattened().iter().all(|own| own.is_finite()) {
            Ok([measures.as_flattened(), &[self.spent.as_secs_f64()]].concat())
        } else {
            Err(Cause::Overflow)
        }
    }

    /// Steps up to `end`, or for about so long.
    pub fn advance(&mut self, hyperparameters: &Hyperparameters, end: u64, time: Duration) -> Result<(), Cause> {
        let (began, before) = (Instant::now(), self.spent);
        while self.step < end && self.spent - before < time {
            self.take_step(hyperparameters)?;
            self.spent = before + began.elapsed();
        }
        Ok(())
    }

    fn take_step(&mut self, hyperparameters: &Hyperparameters) -> Result<(), Cause> {
        let [eta, k, damping] = hyperparameters.rates_at(self.alpha()).map_err(Cause::Rate)?;
        let Self { network, weights, gradient, velocity, product, rows: [training, _], .. } = self;
        let (width, outputs, inputs) = (self.shape.inputs + 1, self.shape.outputs, self.shape.inputs as f64);
        let (count, example) =
            (training.targets.len() / outputs, |row: usize| &training.examples[row * width..][..width]);
        let row = self.examples.random_range(0..count as u64) as usize;
        network.gradient(weights, example(row), &training.targets[row * outputs..][..outputs], gradient);
        // By an output's bias, the gradient is that output's error.
        let errors =
            gradient[self.shape.first_layer()..].chunks(self.shape.hidden + 1).map(|unit| unit[self.shape.hidden]);
        let error = errors.map(|error| error * error / 2.0).sum::<f64>();
        // One row may have all of an error that is at the limit in the mean.
        if error.is_nan() || error > limits::ERROR * count as f64 {
            return Err(Cause::Diverged);
        }
        if let Some(size) = hyperparameters.batch.filter(|_| hyperparameters.method != Method::Gd) {
            let others = (1..size).map(|_| self.batches.random_range(0..count as u64) as usize);
            self.batch.clear();
            [row].into_iter().chain(others).for_each(|row| self.batch.extend(example(row)));
        }
        let examples = if hyperparameters.batch.is_some() { &self.batch } else { &training.examples };
        match hyperparameters.method {
            Method::Gd => {
                velocity.iter_mut().zip(gradient).for_each(|(step, gradient)| *step = -eta / inputs * *gradient)
            }
            Method::Ngd => {
                solve(network.fisher(weights, examples), damping, hyperparameters.rtol, gradient, velocity, product)?;
                velocity.iter_mut().for_each(|step| *step *= -eta / inputs);
            }
            Method::MmNgd => {
                let friction = if hyperparameters.scaling == Scaling::Kick { k / inputs } else { k / (inputs * eta) };
                network.fisher_product(weights, examples, velocity, product);
                for (step, product, gradient) in izip!(&mut *velocity, &*product, &*gradient) {
                    *step -= friction * (product + damping * *step + eta / inputs * gradient);
                }
            }
        }
        weights.iter_mut().zip(velocity).for_each(|(weight, step)| *weight += *step);
        self.step += 1;
        Ok(())
    }
}

/// The column of each input of some weights, and each row's number or the place of its class among their labels.
fn matched<'d>(data: &'d Data, weights: &Weights) -> Result<(Vec<&'d [f64]>, Vec<f64>), Error> {
    let places: std::collections::HashMap<_, _> = data.names.iter().zip(&data.columns).collect();
    let column = |name: &String| match places.get(name) {
        Some(&column) => Ok(&column[..]),
        None => refuse(format!("the weights have the input `{}`, which the data do not", name.escape_debug())),
    };
    let columns = weights.inputs().iter().map(|input| column(&input.name)).try_collect()?;
    if weights.labels().is_empty() != data.labels.is_empty() {
        return refuse("of the weights and the data, one is for classes and the other for regression");
    }
    let place = |label: &String| match weights.labels().iter().position(|known| known == label) {
        Some(place) => Ok(place as f64),
        None => refuse(format!("the data have the class `{}`, which the weights do not", label.escape_debug())),
    };
    let places: Vec<_> = data.labels.iter().map(place).try_collect()?;
    Ok((
        columns,
        data.values.iter().map(|&value| if places.is_empty() { value } else { places[value as usize] }).collect(),
    ))
}

/// Solves (G + damping) x = `residual` by conjugate gradients, which need only the products of G.
fn solve(
    mut fisher: impl FnMut(&[f64], &mut [f64]),
    damping: f64,
    rtol: f64,
    residual: &mut [f64],
    solution: &mut [f64],
    image: &mut [f64],
) -> Result<(), Cause> {
    let (mut direction, mut square) = (residual.to_vec(), dot(residual, residual));
    let enough = (square * rtol * rtol).max(f64::MIN_POSITIVE);
    solution.fill(0.0);
    for _ in 0..100 + ITERATIONS_PER_WEIGHT * solution.len() {
        if square <= enough {
            return Ok(());
        }
        fisher(&direction, image);
        image.iter_mut().zip(&direction).for_each(|(image, along)| *image += damping * along);
        let length = square / dot(&direction, image);
        if !length.is_finite() {
            break;
        }
        for (solution, residual, along, image) in izip!(&mut *solution, &mut *residual, &direction, &*image) {
            (*solution, *residual) = (*solution + length * along, *residual - length * image);
        }
        let before = std::mem::replace(&mut square, dot(residual, residual));
        direction.iter_mut().zip(&*residual).for_each(|(along, residual)| *along = residual + square / before * *along);
    }
    Err(Cause::Singular)
}
