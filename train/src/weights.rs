//! A trained perceptron, with what turns a row into its inputs and its outputs into an answer.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::network::Shape;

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
pub(crate) enum Target {
    Each { name: String, labels: Vec<String> },
    Single { name: String, labels: Vec<String> },
    Number(Input),
}

/// A perceptron's weights, with the scaling of its inputs and its labels.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Weights {
    /// Those of the data in their order, with the target and any that were constant.
    pub(crate) columns: Vec<String>,
    /// The places that ignored ones had among them, from 0.
    pub(crate) ignored: Vec<usize>,
    pub(crate) inputs: Vec<Input>,
    pub(crate) target: Target,
    /// For each unit, its weights and then its bias.
    pub(crate) hidden: Vec<Vec<f64>>,
    pub(crate) outputs: Vec<Vec<f64>>,
    /// The last step of matrix momentum, in the order of [`Shape`]. The other methods leave none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) momentum: Vec<f64>,
    /// How many it has been trained for, and what chose the held-out rows.
    pub(crate) steps: u64,
    pub(crate) seed: u64,
    pub(crate) held_out: f64,
}

impl Input {
    fn standardise(&self, value: f64) -> f64 {
        if self.deviation == 0.0 { 0.0 } else { (value / 2.0 - self.mean / 2.0) / self.deviation * 2.0 }
    }
}

impl Weights {
    pub(crate) fn with(&self, flat: &[f64], momentum: &[f64], steps: u64) -> Self {
        let shape = self.shape();
        let (first, second) = flat.split_at(shape.first_layer());
        let units = |layer: &[f64], len: usize| layer.chunks(len + 1).map(<[f64]>::to_vec).collect();
        Self {
            hidden: units(first, shape.inputs),
            outputs: units(second, shape.hidden),
            momentum: momentum.to_vec(),
            steps,
            ..self.clone()
        }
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
}
