//! What a trained perceptron makes of new rows.

use std::collections::HashSet;

use itertools::Itertools;

use crate::{
    data::require_finite,
    error::{Error, refuse},
    network::{Network, Shape},
    weights::{Target, Weights},
};

/// What a perceptron makes of one row.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Prediction<'a> {
    /// The class, unless it is a regression.
    pub label: Option<&'a str>,
    /// The outputs; for regression, in the target's units.
    pub outputs: Vec<f64>,
}

impl Weights {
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
