//! A trained perceptron, with what turns a row into its inputs and its outputs into an answer.

use std::collections::HashSet;

use itertools::Itertools;
use rand::Rng;
use rand_distr::{Distribution, StandardNormal};
use serde::{Deserialize, Serialize};

use crate::{Data, Error, Method, Network, Options, Outputs, Shape, data::require_finite, refuse};

/// One input: (its column − `mean`) / `deviation`, or 0 if the deviation is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Input {
    /// The column's name.
    pub name: String,
    /// Its mean over the training rows.
    pub mean: f64,
    /// Its standard deviation over them.
    pub deviation: f64,
}

/// What the outputs stand for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "coding", rename_all = "snake_case")]
enum Target {
    Each { name: String, labels: Vec<String> },
    Single { name: String, labels: Vec<String> },
    Number(Input),
}

/// A perceptron's weights, with the scaling of its inputs and its labels.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Weights {
    /// Those of the data in their order, with the target and any that were constant.
    columns: Vec<String>,
    /// The places that ignored ones had among them, from 0.
    ignored: Vec<usize>,
    inputs: Vec<Input>,
    target: Target,
    /// For each unit, its weights and then its bias.
    hidden: Vec<Vec<f64>>,
    outputs: Vec<Vec<f64>>,
    /// The last step of matrix momentum, in the order of [`Shape`]. The other methods leave none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) momentum: Vec<f64>,
    /// How many it has been trained for, and what chose the held-out rows.
    pub(crate) steps: u64,
    pub(crate) seed: u64,
    pub(crate) held_out: f64,
}

/// What a perceptron makes of one row.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Prediction<'a> {
    /// The class, unless it is a regression.
    pub label: Option<&'a str>,
    /// The outputs; for regression, in the target's units.
    pub outputs: Vec<f64>,
}

impl Input {
    fn of(name: &str, column: &[f64], rows: &[usize]) -> Self {
        // In this unit no square overflows or underflows.
        let unit = rows.iter().fold(f64::MIN_POSITIVE, |most, &row| column[row].abs().max(most));
        let (values, count) = (rows.iter().map(|&row| column[row] / unit), rows.len() as f64);
        let mean = values.clone().sum::<f64>() / count;
        let variance = values.clone().map(|value| (value - mean).powi(2)).sum::<f64>() / count;
        let deviation = if { values }.all_equal() { 0.0 } else { unit * variance.sqrt() };
        Self { name: name.to_owned(), mean: unit * mean, deviation }
    }

    fn standardise(&self, value: f64) -> f64 {
        if self.deviation == 0.0 { 0.0 } else { (value / 2.0 - self.mean / 2.0) / self.deviation * 2.0 }
    }
}

impl Weights {
    /// With no units yet. A column that is the same in all of the data is no input.
    pub(crate) fn scaled_to(data: &Data, rows: &[usize], outputs: Outputs) -> Self {
        let columns = data.names.iter().zip(&data.columns).filter(|own| !own.1.iter().all_equal());
        let (name, labels) = (data.target.clone(), data.labels.clone());
        let target = match outputs {
            _ if labels.is_empty() => Target::Number(Input::of(&name, &data.values, rows)),
            Outputs::Each => Target::Each { name, labels },
            Outputs::Single => Target::Single { name, labels },
        };
        let inputs = columns.map(|(name, column)| Input::of(name, column, rows)).collect();
        let mut columns = data.names.clone();
        columns.insert(data.target_place, data.target.clone());
        Self {
            columns,
            ignored: data.ignored.clone(),
            inputs,
            target,
            hidden: Vec::new(),
            outputs: Vec::new(),
            momentum: Vec::new(),
            steps: 0,
            seed: 0,
            held_out: 0.0,
        }
    }

    /// Each weight and bias is Gaussian, with a variance of one over their number in its unit.
    pub(crate) fn drawn(self, hidden: usize, random: &mut impl Rng) -> Self {
        let mut layer = |units: usize, len: usize| {
            let mut draw = || Distribution::<f64>::sample(&StandardNormal, random) / (len as f64).sqrt();
            (0..units).map(|_| (0..len).map(|_| draw()).collect()).collect()
        };
        Self { hidden: layer(hidden, self.inputs.len() + 1), outputs: layer(self.shape().outputs, hidden + 1), ..self }
    }

    pub(crate) fn with(&self, flat: &[f64], last_step: &[f64], steps: u64, options: &Options) -> Self {
        let &Options { method, seed, held_out, .. } = options;
        let shape = self.shape();
        let (first, second) = flat.split_at(shape.first_layer());
        let units = |layer: &[f64], len: usize| layer.chunks(len + 1).map(<[f64]>::to_vec).collect();
        Self {
            hidden: units(first, shape.inputs),
            outputs: units(second, shape.hidden),
            momentum: if method == Method::MmNgd { last_step.to_vec() } else { Vec::new() },
            steps,
            seed,
            held_out,
            ..self.clone()
        }
    }

    /// Checks that weights from a file fit one another.
    #[doc(hidden)]
    pub fn check(&self) -> Result<(), Error> {
        let Shape { inputs, hidden, outputs } = self.shape();
        let fit = |layer: &[Vec<f64>], len: usize| layer.iter().all(|unit| unit.len() == len + 1);
        let has_labels = self.labels().len() > 1 || matches!(self.target, Target::Number(_));
        let columns: HashSet<_> = self.columns.iter().map(String::as_str).collect();
        let are_named =
            self.inputs.iter().map(|own| own.name.as_str()).chain([self.target()]).all(|own| columns.contains(own));
        let are_whole = inputs.min(hidden) > 0
            && self.outputs.len() == outputs
            && fit(&self.hidden, inputs)
            && fit(&self.outputs, hidden)
            && [0, self.shape().weights()].contains(&self.momentum.len());
        if has_labels && are_named && are_whole {
            return Ok(());
        }
        refuse("its layers do not fit its inputs, its labels or each other")
    }

    #[doc(hidden)]
    pub fn shape(&self) -> Shape {
        let outputs = if let Target::Each { labels, .. } = &self.target { labels.len() } else { 1 };
        Shape { inputs: self.inputs.len(), hidden: self.hidden.len(), outputs }
    }

    /// All weights, in the order of [`Shape`].
    #[doc(hidden)]
    pub fn flat(&self) -> Vec<f64> {
        [self.hidden.concat(), self.outputs.concat()].concat()
    }

    /// The inputs, in the order that [`Self::predict`] takes their columns.
    pub fn inputs(&self) -> &[Input] {
        &self.inputs
    }

    /// The columns of the data that it was trained on, in their order.
    pub fn columns(&self) -> &[String] {
        &self.columns
    }

    #[doc(hidden)]
    pub fn ignored(&self) -> &[usize] {
        &self.ignored
    }

    /// The name of the target.
    pub fn target(&self) -> &str {
        let (Target::Each { name, .. } | Target::Single { name, .. } | Target::Number(Input { name, .. })) =
            &self.target;
        name
    }

    /// The labels of the classes, in the order of the outputs; for regression, none.
    pub fn labels(&self) -> &[String] {
        if let Target::Each { labels, .. } | Target::Single { labels, .. } = &self.target { labels } else { &[] }
    }

    pub(crate) fn coding(&self) -> Outputs {
        if matches!(self.target, Target::Each { .. }) { Outputs::Each } else { Outputs::Single }
    }

    /// How many of the target's units one of an output is.
    pub(crate) fn unit(&self) -> f64 {
        if let Target::Number(target) = &self.target { target.deviation } else { 1.0 }
    }

    /// Some rows as the network takes them, from a column for each input.
    pub(crate) fn examples(&self, columns: &[&[f64]], rows: impl Iterator<Item = usize>) -> Vec<f64> {
        let example =
            |row: usize| self.inputs.iter().zip(columns).map(move |(own, column)| own.standardise(column[row]));
        rows.flat_map(|row| example(row).chain([1.0])).collect()
    }

    /// The outputs that are right for a number, or for the class at this place among the labels.
    pub(crate) fn coded(&self, value: f64) -> impl Iterator<Item = f64> {
        (0..self.shape().outputs).map(move |output| match &self.target {
            Target::Each { .. } => f64::from(output as f64 == value),
            Target::Single { labels, .. } => value - (labels.len() - 1) as f64 / 2.0,
            Target::Number(target) => target.standardise(value),
        })
    }

    /// The place of the class whose outputs are nearest to these.
    pub(crate) fn class(&self, outputs: &[f64]) -> Option<usize> {
        match &self.target {
            Target::Each { .. } => outputs.iter().position_max_by(|left, right| left.total_cmp(right)),
            Target::Single { labels, .. } => {
                Some(((outputs[0] + labels.len() as f64 / 2.0) as usize).min(labels.len() - 1))
            }
            Target::Number(_) => None,
        }
    }

    /// The answer for each row, from a column for each of [`Self::inputs`] in its own units.
    pub fn predict(&self, columns: &[impl AsRef<[f64]>]) -> Result<Vec<Prediction<'_>>, Error> {
        self.check()?;
        let (columns, shape) = (columns.iter().map(AsRef::as_ref).collect_vec(), self.shape());
        if columns.len() != shape.inputs || !columns.iter().map(|column| column.len()).all_equal() {
            return refuse(format!(
                "the weights take {} columns of one length, and there are {}",
                shape.inputs,
                columns.len()
            ));
        }
        self.inputs.iter().zip(&columns).try_for_each(|(input, column)| require_finite(&input.name, column))?;
        let outputs = Network::new(shape).outputs(&self.flat(), &self.examples(&columns, 0..columns[0].len()));
        let mean = if let Target::Number(target) = &self.target { target.mean } else { 0.0 };
        let prediction = |(row, outputs): (usize, &[f64])| {
            let label = self.class(outputs).map(|class| self.labels()[class].as_str());
            let outputs = outputs.iter().map(|output| mean + self.unit() * output).collect_vec();
            match outputs.iter().all(|output| output.is_finite()) {
                true => Ok(Prediction { label, outputs }),
                false => refuse(format!("row {} is too far from the training rows to have an output", row + 1)),
            }
        };
        outputs.chunks(shape.outputs).enumerate().map(prediction).collect()
    }
}
