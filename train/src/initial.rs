//! The weights that a training starts from.

use itertools::Itertools;
use rand::Rng;
use rand_distr::{Distribution, StandardNormal};

use crate::{
    choices::Outputs,
    data::Data,
    weights::{Input, Target, Weights},
};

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

    pub(crate) fn coding(&self) -> Outputs {
        if matches!(self.target, Target::Each { .. }) { Outputs::Each } else { Outputs::Single }
    }
}
