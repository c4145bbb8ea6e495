//! Axes for the input's space in which the first field reads one coordinate, the second two, and so on.
//!
//! A Gaussian is the same in any orthonormal axes. In these, each line crosses few kinks, and most units are constant on it.

use itertools::Itertools;
use macrodyn_solver::nalgebra::{DMatrix, DVector};

use super::code::{Code, Instruction};

/// A part of a unit vector that is smaller than this is rounding.
const FLAT: f64 = 1e-13;
/// A vector that is nearer than this sine to the span of the others makes the inner integrals steep.
const SPREAD: f64 = 0.35;

/// The axes as rows, by Gram and Schmidt, and the least sine between a field that gave one and those before it.
fn axes(code: &Code) -> (DMatrix<f64>, f64) {
    let fields = code.instructions.iter().filter_map(|own| match &own.0 {
        Instruction::Field(vector) => DVector::from_column_slice(vector).try_normalize(0.0),
        _ => None,
    });
    let unit = |axis: usize| DVector::from_fn(code.dimension, |own, _| f64::from(own == axis));
    let (mut rests, mut axes, mut spread) =
        ([fields.collect_vec(), (0..code.dimension).map(unit).collect()], Vec::new(), 1.0_f64);
    while axes.len() < code.dimension {
        let longest = |all: &[DVector<f64>]| all.iter().max_by(|a, b| a.norm().total_cmp(&b.norm())).cloned();
        let field = longest(&rests[0]).filter(|own| own.norm() > FLAT.sqrt());
        spread = spread.min(field.as_ref().map_or(1.0, DVector::norm));
        let axis = field.or_else(|| longest(&rests[1])).expect("there is an axis").normalize();
        rests.iter_mut().flatten().for_each(|rest| rest.axpy(-axis.dot(rest), &axis, 1.0));
        axes.push(axis.transpose());
    }
    (DMatrix::from_rows(&axes), spread)
}

/// The first of some draws whose vectors are far from dependent, or else the best. The most nearly orthogonal
/// would hide the terms in their overlaps.
pub fn well_spread<T>(draws: impl Iterator<Item = (Code, T)>) -> (Code, T) {
    let draws = draws.map(|own| (axes(&own.0).1, own)).take_while_inclusive(|own| own.0 < SPREAD);
    draws.max_by(|left, right| left.0.total_cmp(&right.0)).expect("there is a draw").1
}

/// Puts the fields into those axes, and gives each of the input's former components as a field.
pub fn rotate(code: &mut Code) -> Vec<Instruction> {
    let axes = axes(code).0;
    let rotated = |vector: DVector<f64>| {
        let kept = |&own: &f64| if own.abs() <= FLAT * vector.norm() { 0.0 } else { own };
        Instruction::Field((&axes * &vector).iter().map(kept).collect())
    };
    for (instruction, _) in &mut code.instructions {
        if let Instruction::Field(vector) = instruction {
            *instruction = rotated(DVector::from_column_slice(vector));
        }
    }
    axes.column_iter().map(|column| Instruction::Field(column.iter().copied().collect())).collect()
}
