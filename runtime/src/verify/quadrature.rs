//! Averages by quadrature of the integrand as it is written.
//!
//! A closed form holds in any dimension, so the vectors are drawn in a space of so few that one can
//! integrate over the input itself. Nothing here knows about fields' covariances, or how averages close.

use itertools::Itertools;
use macrodyn_core::{Basis, Equation, Input, Meaning, Model, Part, Tables};
use macrodyn_program::{Layout, components};
use macrodyn_solver::{self as solver, Evaluator, Start, System, Values};

use super::{
    cubature::{self, Rule},
    trial::{Setup, Trial},
};
use crate::{Error, jit};

/// Four fields at most are in an average that closes, so more dimensions would show no more.
const DIMENSIONS: usize = 4;
/// The numbers of nodes that are tried along each axis. The last is the standard for the others.
const NODES: [usize; 12] = [1, 2, 3, 4, 6, 9, 12, 16, 20, 26, 34, 64];
/// How closely one axis is integrated, and how closely a closed form must agree, as parts of the largest value.
const AXIS_ACCURACY: f64 = 1e-11;
const ACCURACY: f64 = 1e-9;
/// Operations in one quadrature.
const BUDGET: f64 = 1e8;
/// With kinks there is no lower dimension to fall back on.
const KINKED_BUDGET: f64 = 1e9;

/// One or two of the numbers that are integrated over.
struct Axis {
    /// Enough points to show how the integrand changes along the other axes.
    coarse: Rule,
    /// `None` if the integrand is smooth in a Gaussian, and its rule is to be found.
    fine: Option<Rule>,
}

/// An average at one value of its free indices, as a number, a vector or a matrix.
pub struct Outcome {
    pub at: Vec<usize>,
    /// The component in the input's space.
    pub component: Vec<usize>,
    pub closed: f64,
    pub integrated: f64,
    pub tolerance: f64,
}

/// The integrands as a function of the input and the noises, which are the axes.
struct Integrand<'a> {
    trial: &'a Trial<'a>,
    evaluator: Evaluator,
    inputs: Vec<f64>,
    /// Where the fields start among the inputs. The noises follow, and then ξ·ξ and N.
    fields: usize,
    vectors: Vec<std::rc::Rc<[f64]>>,
    /// For each part, the places of its coefficients and how many times it holds the input.
    parts: Vec<(std::ops::Range<usize>, usize)>,
}

fn inputs_in(part: &Part) -> usize {
    part.basis.iter().filter(|&&factor| factor == Basis::Input).count()
}

impl<'a> Integrand<'a> {
    fn new(model: &Model, tables: &Tables, system: &System, trial: &'a Trial) -> Result<Self, solver::Error> {
        let layout: &Layout = system.layout();
        let start = layout.tensors().fold(Start::default().alpha(trial.alpha()), |start, tensor| {
            let values = components(&tensor.shape).map(|at| trial.input(Input::Tensor(&tensor.name), &at));
            start.with(&tensor.name, Values::Full(tensor.shape.clone(), values.collect()))
        });
        let parameters = layout.parameters.iter().map(|parameter| trial.parameter(&parameter.name)).collect_vec();
        let evaluator = solver::problem(system, &parameters, None).start(start).evaluator()?;
        let families = (0..layout.families.len()).map(|family| model.family(family));
        let vectors =
            families.flat_map(|(name, shape)| components(&shape).map(move |at| trial.vector(name, &at))).collect();
        let parts =
            tables.parts().zip(&layout.outputs).map(|(part, output)| (output.slots(), inputs_in(part))).collect();
        let fields = layout.states[model.state_count()].offset;
        Ok(Self { trial, inputs: evaluator.start().1.to_vec(), evaluator, fields, vectors, parts })
    }

    /// For each coefficient and each product of the input's components, the weighted sum and that of the sizes.
    fn integrate(&mut self, rules: &[&Rule]) -> Result<Vec<Vec<[f64; 2]>>, solver::Error> {
        let (dimension, alpha) = (self.trial.dimension, self.trial.alpha());
        let mut sums = self
            .parts
            .iter()
            .map(|(places, inputs)| vec![[0.0; 2]; places.len() * dimension.pow(*inputs as u32)])
            .collect_vec();
        for nodes in rules.iter().map(|rule| rule.iter()).multi_cartesian_product() {
            let (weight, point) = (
                nodes.iter().map(|node| node.1).product::<f64>(),
                nodes.iter().flat_map(|node| &node.0).copied().collect_vec(),
            );
            let (input, noises) = point.split_at(dimension);
            let dot = |vector: &[f64]| vector.iter().zip(input).map(|(left, right)| left * right).sum::<f64>();
            let example =
                self.vectors.iter().map(|vector| dot(vector)).chain(noises.iter().copied()).chain([dot(input)]);
            self.inputs[self.fields..].iter_mut().zip(example).for_each(|(slot, value)| *slot = value);
            let coefficients = self.evaluator.outputs(alpha, &self.inputs)?;
            let squares = input.iter().cartesian_product(input).map(|(left, right)| left * right).collect_vec();
            for ((places, inputs), sums) in self.parts.iter().zip(&mut sums) {
                let products = [&[1.0], input, &squares][*inputs];
                for (coefficient, sums) in coefficients[places.clone()].iter().zip(sums.chunks_mut(products.len())) {
                    for (product, [sum, size]) in products.iter().zip(sums) {
                        let term = weight * coefficient * product;
                        (*sum, *size) = (*sum + term, *size + term.abs());
                    }
                }
            }
        }
        Ok(sums)
    }

    /// The shortest rule that integrates along one axis, and its error as a part of the largest value.
    fn rule_along<'r>(
        &mut self,
        axes: &'r [Axis],
        axis: usize,
        rules: &'r [Rule],
    ) -> Result<(&'r Rule, f64), solver::Error> {
        if let Some(fine) = &axes[axis].fine {
            return Ok((fine, 0.0));
        }
        let mut along = |rule: &Rule| {
            let all = axes.iter().enumerate().map(|(other, own)| if other == axis { rule } else { &own.coarse });
            self.integrate(&all.collect_vec())
        };
        let (standard, shorter) = rules.split_last().expect("there are rules");
        let exact = along(standard)?;
        let mut error = 0.0;
        for rule in shorter {
            let of_part = |(sums, exact): (&Vec<[f64; 2]>, &Vec<[f64; 2]>)| {
                let largest = exact.iter().map(|sums| sums[1]).fold(f64::MIN_POSITIVE, f64::max);
                sums.iter().zip(exact).map(|(sums, exact)| (sums[0] - exact[0]).abs() / largest).fold(0.0, f64::max)
            };
            error = along(rule)?.iter().zip(&exact).map(of_part).fold(0.0, f64::max);
            if error <= AXIS_ACCURACY {
                return Ok((rule, error));
            }
        }
        Ok((standard, error))
    }
}

/// Adds a part to a dense value. `sums` has a number for each coefficient and each product of the input's components.
fn add_part(dense: &mut [f64], model: &Model, trial: &Trial, part: &Part, sums: impl Iterator<Item = f64>) {
    let slots = if part.basis == [Basis::Identity] { 2 } else { part.basis.len() };
    let space = components(&vec![trial.dimension; slots]).collect_vec();
    let inputs = vec![trial.dimension; inputs_in(part)];
    let per_value = part.shape.iter().chain(&inputs).product::<usize>() / (dense.len() / space.len());
    for (position, (at, sum)) in components(&[&part.shape[..], &inputs].concat()).zip(sums).enumerate() {
        for (offset, component) in space.iter().enumerate() {
            let (mut families, mut inputs) = at.split_at(part.shape.len());
            let factors = part.basis.iter().enumerate().rev().map(|(slot, factor)| match *factor {
                Basis::Identity => f64::from(component[0] == component[1]),
                Basis::Input => f64::from(inputs.split_off_last() == Some(&component[slot])),
                Basis::Family(family) => {
                    let (name, shape) = model.family(family);
                    let own = families.split_off(families.len() - shape.len()..).unwrap_or_default();
                    trial.vector(name, own)[component[slot]]
                }
            });
            dense[position / per_value * space.len() + offset] += sum * factors.product::<f64>();
        }
    }
}

/// Closed forms, and the compiled integrands of the same averages.
pub struct Averages<'a> {
    model: &'a Model,
    averages: &'a [[Equation; 2]],
    closed: Tables,
    integrands: Tables,
    /// The arguments of ReLU units and of steps.
    kinks: Tables,
    /// Those of the noises that are 0 or 1.
    chances: Tables,
    system: System,
}

impl<'a> Averages<'a> {
    /// The inner error says why these averages cannot be integrated, as where they take more than `work` operations.
    pub fn new(model: &'a Model, averages: &'a [[Equation; 2]], work: f64) -> Result<Result<Self, String>, Error> {
        let [closed, integrands] = [0, 1].map(|side| averages.iter().map(|pair| pair[side].clone()).collect_vec());
        if model.has_delta(&integrands) {
            return Ok(Err("the second derivative of `relu` has no values to sum".to_owned()));
        }
        let chances = model.noise_views().filter_map(|noise| noise.1).collect_vec();
        let kinks = Tables::kinks(model, &closed);
        let [closed, integrands, chances] = [closed, integrands, chances].map(|own| Tables::new(model, &own));
        let (closed, integrands, kinks, chances) = (closed?, integrands?, kinks?, chances?);
        if closed.work() > work {
            return Ok(Err("the sizes are too large".to_owned()));
        }
        Ok(Ok(Self {
            model,
            averages,
            closed,
            system: jit::system(integrands.compile()?)?,
            integrands,
            kinks,
            chances,
        }))
    }

    /// The arguments of the ReLU units, where the input is a unit vector and there is no noise; or the reverse.
    fn kinks_at(&self, trial: &Trial, unit: Option<usize>) -> Vec<f64> {
        let input = |input: Input, at: &[usize]| {
            let meaning = if let Input::Tensor(name) = input { self.model.meaning(name) } else { None };
            match (meaning, unit) {
                (Some(Meaning::Field(family)), Some(axis)) => trial.vector(family, at)[axis],
                (Some(Meaning::Field(_)), None) | (Some(Meaning::Noise), Some(_)) => 0.0,
                _ => trial.input(input, at),
            }
        };
        self.kinks.values(&input).concat().concat()
    }

    /// Those of the input, and then those of the noises.
    fn axes(&self, trial: &Trial) -> Result<Vec<Axis>, String> {
        let smooth = |number: usize| Axis { coarse: vec![(vec![(number as f64 + 0.7).sin()], 1.0)], fine: None };
        let mut axes = (0..trial.dimension).map(smooth).collect_vec();
        if !self.kinks.tables.is_empty() {
            if self.kinks_at(trial, None).iter().any(|&argument| argument != 0.0) {
                return Err("there is a noise inside `relu` or a condition".to_owned());
            }
            let [x, y] = [0, 1].map(|axis| self.kinks_at(trial, Some(axis)));
            let [coarse, fine] = cubature::polar(&x.into_iter().zip(y).map(<[f64; 2]>::from).collect_vec());
            axes = vec![Axis { coarse, fine: Some(fine) }];
        }
        let mut chances = self.chances.values(&|input, at| trial.input(input, at)).into_iter();
        for (count, chance) in self.model.noise_views() {
            if chance.is_none() {
                axes.extend((axes.len()..axes.len() + count).map(smooth));
                continue;
            }
            for chance in chances.next().unwrap_or_default().concat().into_iter().pad_using(count, |_| 0.0) {
                if !(0.0..=1.0).contains(&chance) {
                    return Err("a chance was drawn that is not from 0 to 1; give its parameters ranges".to_owned());
                }
                axes.push(Axis { coarse: cubature::bernoulli(chance), fine: Some(cubature::bernoulli(chance)) });
            }
        }
        Ok(axes)
    }

    /// For each average its components, in as many dimensions as the budget allows; or why there are none.
    pub fn compare<'s>(&self, setup: &'s Setup) -> Result<(Trial<'s>, Vec<Vec<Outcome>>), String> {
        let rules = NODES.map(cubature::hermite);
        let work = self.integrands.work() + self.system.layout().output_len() as f64;
        let (dimensions, budget) =
            if self.kinks.tables.is_empty() { (1..=DIMENSIONS, BUDGET) } else { (2..=2, KINKED_BUDGET) };
        let is_too_long = |rules: &[&Rule]| rules.iter().map(|rule| rule.len() as f64).product::<f64>() * work > budget;
        for dimension in dimensions.rev() {
            let trial = Trial::flat(setup, dimension);
            let axes = self.axes(&trial)?;
            let attempt = || {
                if is_too_long(&axes.iter().map(|axis| &axis.coarse).chain(rules.last()).collect_vec()) {
                    return Ok(None);
                }
                let mut integrand = Integrand::new(self.model, &self.integrands, &self.system, &trial)?;
                let found = (0..axes.len()).map(|axis| integrand.rule_along(&axes, axis, &rules));
                let (chosen, errors): (Vec<_>, Vec<_>) = found.collect::<Result<_, solver::Error>>()?;
                if is_too_long(&chosen) {
                    return Ok(None);
                }
                let accuracy = ACCURACY.max(10.0 * errors.iter().sum::<f64>());
                Ok::<_, solver::Error>(Some(self.outcomes(&trial, integrand.integrate(&chosen)?, accuracy)))
            };
            if let Some(outcomes) = attempt().map_err(|error| error.to_string())? {
                return Ok((trial, outcomes));
            }
        }
        Err("there are too many noises to integrate over".to_owned())
    }

    fn outcomes(&self, trial: &Trial, sums: Vec<Vec<[f64; 2]>>, accuracy: f64) -> Vec<Vec<Outcome>> {
        let (closed, mut sums) = (self.closed.values(&|input, at| trial.input(input, at)), sums.into_iter());
        let of_average = |(number, [average, _]): (usize, &[Equation; 2])| {
            let (free, space) = (self.model.extents(average), vec![trial.dimension; average.slots()]);
            let mut dense = [0, 1].map(|_| vec![0.0; free.iter().chain(&space).product()]);
            for (part, values) in self.closed.tables[number].parts.iter().zip(&closed[number]) {
                add_part(&mut dense[0], self.model, trial, part, values.iter().copied());
            }
            let mut largest: f64 = 0.0;
            for (part, sums) in self.integrands.tables[number].parts.iter().zip(sums.by_ref()) {
                largest = sums.iter().fold(largest, |largest, sums| largest.max(sums[1]));
                add_part(&mut dense[1], self.model, trial, part, sums.iter().map(|sums| sums[0]));
            }
            // An integrand may be zero up to rounding.
            let tolerance = accuracy * largest + f64::EPSILON;
            let outcome = |(position, (at, component))| Outcome {
                at,
                component,
                closed: dense[0][position],
                integrated: dense[1][position],
                tolerance,
            };
            components(&free).cartesian_product(components(&space).collect_vec()).enumerate().map(outcome).collect()
        };
        self.averages.iter().enumerate().map(of_average).collect()
    }
}
