//! What is known of each function of one field, at some values of its parameters.

use indexmap::IndexMap;
use macrodyn_program::IntegrandFactor;
use macrodyn_special::VectorLevel;
use smallvec::SmallVec;

use super::{Cache, profile::Profile, univariate::Univariate};

/// A profile reaches at least this far each way, or further by a power of 4.
const SPAN: f64 = 32.0;
/// The profiles that are kept from one evaluation to the next.
const KEPT: usize = 2000;

/// A derivative of a function, at some parameters.
pub struct Curve {
    pub function: usize,
    parameters: Vec<f64>,
    /// The derivatives that the model has written, and all of them.
    pub orders: [usize; 2],
    pub profile: Profile,
}

pub struct Curves {
    pub level: VectorLevel,
    functions: IndexMap<IntegrandFactor, Univariate>,
    /// By the function, the orders, the span and the parameters.
    curves: Cache<SmallVec<[u64; 6]>, Curve>,
}

impl Default for Curves {
    fn default() -> Self {
        Self { level: VectorLevel::best(), functions: IndexMap::new(), curves: Cache::default() }
    }
}

impl std::ops::Index<usize> for Curves {
    type Output = Curve;

    fn index(&self, curve: usize) -> &Curve {
        &self.curves[curve]
    }
}

impl Curves {
    pub fn function(&mut self, factor: IntegrandFactor) -> usize {
        let entry = self.functions.entry(factor);
        let number = entry.index();
        entry.or_insert_with_key(Univariate::new);
        number
    }

    /// The curve for fields that stay within `extent` of zero.
    pub fn curve(&mut self, function: usize, orders: [usize; 2], parameters: &[f64], extent: f64) -> usize {
        let mut span = SPAN;
        while span < extent {
            span *= 4.0;
        }
        let mut key = SmallVec::from_slice(&[function as u64, orders[0] as u64, orders[1] as u64, span.to_bits()]);
        key.extend(parameters.iter().map(|own| own.to_bits()));
        self.curves.get_index_of(&key).unwrap_or_else(|| {
            let profile = Profile::new(self.level, &mut self.functions[function], orders[1], parameters, span);
            self.curves.insert_full(key, Curve { function, parameters: parameters.to_vec(), orders, profile }).0
        })
    }

    /// Parameters that follow the state make new curves at each evaluation.
    pub fn trim(&mut self) {
        if self.curves.len() > KEPT {
            self.curves.clear();
        }
    }

    /// The values of a curve, or of a further derivative.
    pub fn tabulate(&mut self, curve: usize, further: usize, points: &[f64], values: &mut [f64]) {
        let Curve { function, parameters, orders, .. } = &self.curves[curve];
        self.functions[*function].derivative(orders[1] + further).1.tabulate(self.level, points, parameters, values);
    }

    pub fn at(&mut self, curve: usize, further: usize, point: f64) -> f64 {
        let mut value = [0.0];
        self.tabulate(curve, further, &[point], &mut value);
        value[0]
    }
}
