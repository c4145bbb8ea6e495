//! Two values that should be equal, at one trial.

use itertools::Itertools;
use macrodyn_core::{Basis, Errors, Model, Place, Table, Tables};

use super::{bounded::Bounded, trial::Trial};

/// The widest tolerance within which two values count as checked, as a part of the larger or of 1.
const COARSEST: f64 = 1e-5;

/// One side of an identity: which of the models, and where in it.
pub type Side = (usize, Place);

/// The coefficients of a value, for each product of families that it has.
#[derive(Clone, Default)]
pub struct Value(Vec<(Vec<Basis>, Vec<usize>, Vec<Bounded>)>);

/// One component of both sides.
pub struct Pair {
    pub basis: Vec<Basis>,
    /// The free indices, then those of the families.
    pub at: Vec<usize>,
    pub sides: [Bounded; 2],
}

impl Pair {
    pub fn difference(&self) -> f64 {
        self.sides[0].value - self.sides[1].value
    }

    pub fn tolerance(&self) -> f64 {
        self.sides[0].tolerance(self.sides[1])
    }

    pub fn is_finite(&self) -> bool {
        self.sides.iter().all(|side| side.is_finite())
    }

    /// Whether rounding has left enough digits for agreement to mean something.
    pub fn is_telling(&self) -> bool {
        let size = self.sides.iter().map(|side| side.value.abs()).fold(1.0, f64::max);
        self.is_finite() && self.tolerance() <= COARSEST * size
    }

    pub fn differs(&self) -> bool {
        self.is_finite() && self.difference().abs() > self.tolerance()
    }
}

pub fn lower(model: &Model, places: &[Place]) -> Result<Tables, Errors> {
    macrodyn_core::tables(model, &places.iter().map(|place| model.value_at(place)).collect_vec())
}

/// The value of each table.
pub fn evaluate(tables: &Tables, trial: &Trial) -> Vec<Value> {
    let values = tables.values(&|input, at| Bounded::from(trial.input(input, at)));
    let value = |(table, values): (&Table, Vec<Vec<Bounded>>)| {
        Value(
            table
                .parts
                .iter()
                .zip(values)
                .map(|(part, values)| (part.basis.clone(), part.shape.clone(), values))
                .collect(),
        )
    };
    tables.tables.iter().zip(values).map(value).collect()
}

/// All components that `frame` has. The declared vectors and the input are independent, so values are
/// equal just if these are.
pub fn pairs_in(frame: [&Value; 2], sides: [&Value; 2]) -> Vec<Pair> {
    let parts = frame.iter().flat_map(|value| &value.0).unique_by(|part| &part.0);
    let of_part = |(basis, shape, _): &(Vec<Basis>, Vec<usize>, Vec<Bounded>)| {
        let values = sides.map(|side| side.0.iter().find(|part| part.0 == *basis).map(|part| &part.2));
        let pair = |(position, at)| Pair {
            basis: basis.clone(),
            at,
            sides: values.map(|values| values.map_or_else(Bounded::default, |values| values[position])),
        };
        macrodyn_program::components(shape).enumerate().map(pair).collect_vec()
    };
    parts.flat_map(of_part).collect()
}

pub fn pairs(sides: [&Value; 2]) -> Vec<Pair> {
    pairs_in(sides, sides)
}
