//! Made-up states, times and parameters: some tame, and the others of any size and sign.

use std::hash::{DefaultHasher, Hash, Hasher};

use macrodyn_program::Variable;

use crate::{language::tree::Model, tensor::Leaf};

/// Those of the first trials.
const TIMES: [f64; 4] = [3.0, 0.01, 300.0, 1e7];
/// One trial in so many has positive numbers below 1 and nearly orthonormal vectors, where most models have values.
const KINDS: usize = 5;
/// The components that all vectors share. Each has one of its own too, so that they are independent.
const SHARED: usize = 6;

pub fn digest(key: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    key.hash(&mut hasher);
    hasher.finish()
}

/// A number from 0 to 1 that looks random.
pub fn scatter(key: impl Hash) -> f64 {
    digest(key) as f64 / u64::MAX as f64
}

#[derive(Clone, Copy)]
pub struct State<'a> {
    pub model: &'a Model,
    /// The numbers that stand in conditions.
    pub thresholds: &'a [f64],
    pub trial: usize,
}

impl State<'_> {
    fn uniform(&self, purpose: &str, key: impl Hash) -> f64 {
        scatter((self.trial, purpose, key))
    }

    /// Half of the time just beside a threshold, and otherwise between two powers of ten.
    fn size(&self, key: impl Hash + Copy, [low, high]: [f64; 2]) -> f64 {
        let choice = (2.0 * self.uniform("threshold", key) * self.thresholds.len() as f64) as usize;
        let shift = 10_f64.powf(-1.0 - 6.0 * self.uniform("shift", key)).copysign(self.uniform("side", key) - 0.5);
        let wide = || 10_f64.powf(low + (high - low) * self.uniform("size", key));
        self.thresholds.get(choice).map_or_else(wide, |near| near.abs() * (1.0 + shift))
    }

    fn is_tame(&self) -> bool {
        self.trial.is_multiple_of(KINDS)
    }

    /// The powers of ten that numbers stay within.
    fn range(&self) -> [f64; 2] {
        if matches!(self.trial % KINDS, 1 | 4) { [-1.0, 1.0] } else { [-4.0, 4.0] }
    }

    /// That of two real vectors, each a family and its indices.
    fn overlap(&self, vectors: [(usize, &[usize]); 2]) -> f64 {
        let is_tame = self.is_tame();
        let own = if is_tame { 3.0 } else { 10_f64.powf(0.5 - 2.0 * self.uniform("own", ())) };
        let [left, right] = vectors.map(|vector| {
            let shared: [f64; SHARED] = std::array::from_fn(|axis| self.uniform("axis", (vector, axis)) - 0.5);
            let square = match is_tame {
                true => 0.9 + 0.2 * self.uniform("length", vector),
                false => self.size(vector, self.range().map(|power| power / 2.0)),
            };
            (shared, (square / (own * own + shared.iter().map(|part| part * part).sum::<f64>())).sqrt())
        });
        let shared: f64 = left.0.iter().zip(right.0).map(|(left, right)| left * right).sum();
        left.1 * right.1 * (shared + if vectors[0] == vectors[1] { own * own } else { 0.0 })
    }

    pub fn value(&self, leaf: Leaf, at: &[usize]) -> f64 {
        let tensor = if let Leaf::State(own) | Leaf::Constant(own) = leaf { self.model.tensors.get(own) } else { None };
        if let Some((rows, columns)) = tensor.and_then(|tensor| tensor.overlap) {
            let (row, rest) = at.split_at(self.model.families[rows].head.indices.len());
            let (column, level) = rest.split_at(self.model.families[columns].head.indices.len());
            return self.overlap([(rows, &[row, level].concat()), (columns, &[column, level].concat())]);
        }
        let is_length =
            matches!(tensor.and_then(|own| own.example), Some(Variable::InputProduct { .. } | Variable::Dimension));
        match leaf {
            Leaf::IsSet(_) => self.uniform("is set", leaf).round(),
            Leaf::Time => TIMES.get(self.trial).copied().unwrap_or_else(|| self.size(leaf, [-3.0, 9.0])),
            _ if self.is_tame() || matches!(leaf, Leaf::Constant(own) if self.model.is_of_grid(own)) => {
                0.2 + 0.6 * self.uniform("size", (leaf, at))
            }
            // Some trials keep them positive, for the models that take roots.
            _ if is_length || matches!(self.trial % KINDS, 2 | 4) => self.size((leaf, at), self.range()),
            _ => self.size((leaf, at), self.range()).copysign(self.uniform("sign", (leaf, at)) - 0.5),
        }
    }
}
