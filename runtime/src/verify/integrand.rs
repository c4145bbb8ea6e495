//! The compiled integrands of some averages, summed over the input and the noises.

use std::{ops::Range, rc::Rc};

use itertools::Itertools;
use macrodyn_core::{Basis, Input, Model, Part, Tables};
use macrodyn_program::components;
use macrodyn_solver::{self as solver, Evaluator, Start, System, Values};

use super::{
    cones::Cones,
    cubature::{self, GAUSSIAN_NODES, RADIAL_NODES, Rule},
    trial::Trial,
};

/// How closely two rules along one axis must agree for the shorter to be taken, as a part of the largest value.
const AXIS_ACCURACY: f64 = 1e-11;

/// For each part, and in it for each coefficient and each product of the input's components: the weighted sum, and that of the sizes.
pub type Sums = Vec<Vec<[f64; 2]>>;

/// Some of the numbers that are integrated over.
pub struct Axis {
    /// Their places in a point, which has the input, the noises and the values of the steps and δs that are given.
    pub slots: Vec<usize>,
    pub measure: Measure,
}

pub enum Measure {
    /// The integrand is smooth.
    Gaussian,
    /// With this chance.
    Bernoulli(f64),
    Kinked(Cones),
}

impl Axis {
    /// The nodes of each rule in its ladder: for cones, along the radius.
    pub fn ladder(&self) -> &'static [usize] {
        match self.measure {
            Measure::Gaussian => &GAUSSIAN_NODES,
            Measure::Bernoulli(_) => &[2],
            Measure::Kinked(_) => &RADIAL_NODES,
        }
    }

    fn nodes(&self, rung: usize) -> usize {
        self.ladder()[rung.min(self.ladder().len() - 1)]
    }

    /// Cones have `angular` nodes along each edge.
    pub fn points(&self, rung: usize, angular: usize) -> f64 {
        match &self.measure {
            Measure::Kinked(cones) => cones.points(angular, self.nodes(rung)),
            _ => self.nodes(rung) as f64,
        }
    }

    pub fn rule(&self, rung: usize, angular: usize) -> Rule {
        match &self.measure {
            Measure::Gaussian => cubature::gaussian(self.nodes(rung)).into(),
            Measure::Bernoulli(chance) => cubature::bernoulli(*chance).into(),
            Measure::Kinked(cones) => cones.rule(angular, self.nodes(rung)),
        }
    }

    /// Enough points to show how the integrand changes along the other axes.
    fn coarse(&self) -> Rule {
        match self.measure {
            Measure::Gaussian => vec![((self.slots[0] as f64 + 0.7).sin(), 1.0)].into(),
            _ => self.rule(0, 1),
        }
    }
}

pub struct Integrand<'a> {
    trial: &'a Trial<'a>,
    evaluator: Evaluator,
    inputs: Vec<f64>,
    /// Where the fields start among the inputs. The noises follow, then ξ·ξ and N, and then the given steps and δs.
    fields: usize,
    vectors: Vec<Rc<[f64]>>,
    noises: usize,
    /// For each part, the places of its coefficients and how many times it holds the input.
    parts: Vec<(Range<usize>, usize)>,
}

pub fn inputs_in(part: &Part) -> usize {
    part.basis.iter().filter(|&&factor| factor == Basis::Input).count()
}

impl<'a> Integrand<'a> {
    pub fn new(model: &Model, tables: &Tables, system: &System, trial: &'a Trial) -> Result<Self, solver::Error> {
        let layout = system.layout();
        let drawn = layout.tensors().filter(|tensor| model.meaning(&tensor.name).is_some());
        let start = drawn.fold(Start::default().alpha(trial.alpha()), |start, tensor| {
            let values = components(&tensor.shape).map(|at| trial.input(Input::Tensor(&tensor.name), &at));
            start.with(&tensor.name, Values::Full(tensor.shape.clone(), values.collect()))
        });
        let parameters = layout.parameters.iter().map(|parameter| trial.parameter(&parameter.name)).collect_vec();
        let evaluator = solver::problem(system, &parameters, None).start(start).evaluator()?;
        let vectors =
            model.families().flat_map(|(name, shape)| components(&shape).map(move |at| trial.vector(name, &at)));
        Ok(Self {
            trial,
            inputs: evaluator.start().1.to_vec(),
            evaluator,
            fields: layout.states[model.state_count()].offset,
            vectors: vectors.collect(),
            noises: model.noise_views().map(|noise| noise.shape.iter().product::<usize>()).sum(),
            parts: tables
                .parts()
                .zip(&layout.outputs)
                .map(|(part, output)| (output.slots(), inputs_in(part)))
                .collect(),
        })
    }

    /// Over all combinations of a point from each axis' rule.
    pub fn integrate(&mut self, axes: &[Axis], rules: &[&Rule]) -> Result<Sums, solver::Error> {
        let (dimension, alpha) = (self.trial.dimension, self.trial.alpha());
        let zeros =
            |(places, inputs): &(Range<usize>, usize)| vec![[0.0; 2]; places.len() * dimension.pow(*inputs as u32)];
        let mut sums = self.parts.iter().map(zeros).collect_vec();
        let mut point = vec![0.0; dimension + self.inputs.len() - self.fields - self.vectors.len() - 2];
        let (mut nodes, mut squares) = (vec![0; axes.len()], vec![0.0; dimension * dimension]);
        loop {
            let mut weight = 1.0;
            for ((axis, rule), &node) in axes.iter().zip(rules).zip(&nodes) {
                weight *= rule.weights[node];
                let coordinates = &rule.coordinates[node * axis.slots.len()..];
                axis.slots.iter().zip(coordinates).for_each(|(&slot, &value)| point[slot] = value);
            }
            let (input, others) = point.split_at(dimension);
            let (noises, units) = others.split_at(self.noises);
            let dot = |vector: &[f64]| vector.iter().zip(input).map(|(left, right)| left * right).sum::<f64>();
            let (fields, later) = self.inputs[self.fields..].split_at_mut(self.vectors.len());
            fields.iter_mut().zip(&self.vectors).for_each(|(field, vector)| *field = dot(vector));
            later[..self.noises].copy_from_slice(noises);
            later[self.noises] = dot(input);
            later[self.noises + 2..].copy_from_slice(units);
            for (row, &left) in squares.chunks_mut(dimension).zip(input) {
                row.iter_mut().zip(input).for_each(|(square, right)| *square = left * right);
            }
            let coefficients = self.evaluator.outputs(alpha, &self.inputs)?;
            for ((places, inputs), sums) in self.parts.iter().zip(&mut sums) {
                let products = [&[1.0], input, &squares][*inputs];
                for (coefficient, sums) in coefficients[places.clone()].iter().zip(sums.chunks_mut(products.len())) {
                    for (product, [sum, size]) in products.iter().zip(sums) {
                        let term = weight * coefficient * product;
                        (*sum, *size) = (*sum + term, *size + term.abs());
                    }
                }
            }
            let Some(next) = (0..axes.len()).rfind(|&axis| nodes[axis] + 1 < rules[axis].weights.len()) else {
                return Ok(sums);
            };
            nodes[next] += 1;
            nodes[next + 1..].fill(0);
        }
    }

    /// For each axis, the first rung of its ladder that agrees with the next two, or else the last.
    pub fn rungs(&mut self, axes: &[Axis], accuracy: f64) -> Result<Vec<usize>, solver::Error> {
        let coarse = axes.iter().map(Axis::coarse).collect_vec();
        let agree = |own: &Sums, longer: &Sums| {
            own.iter().zip(longer).all(|(own, longer)| {
                let largest = longer.iter().map(|sums| sums[1]).fold(0.0, f64::max);
                let tolerance = AXIS_ACCURACY * accuracy * largest + f64::EPSILON / 16.0;
                own.iter().zip(longer).all(|(own, longer)| (own[0] - longer[0]).abs() <= tolerance)
            })
        };
        let mut of_axis = |(number, axis): (usize, &Axis)| {
            let mut found = Vec::new();
            for rung in 0..axis.ladder().len() {
                let (rule, mut rules) = (axis.rule(rung, 1), coarse.iter().collect_vec());
                rules[number] = &rule;
                found.push(self.integrate(axes, &rules)?);
                if let [.., own, next, last] = &found[..]
                    && agree(own, next)
                    && agree(own, last)
                {
                    return Ok(rung - 2);
                }
            }
            Ok(found.len() - 1)
        };
        axes.iter().enumerate().map(&mut of_axis).collect()
    }
}
