//! The inverse of a square matrix of scalars or of operators. Matrices are given row by row.

use itertools::{Itertools, iproduct};

use super::{
    tape::{Arithmetic, Node, ONE, Tape, ZERO},
    value::{Element, Value},
};

pub fn of_scalars(tape: &mut Tape, side: usize, matrix: &[Value]) -> Vec<Value> {
    of_coefficients(tape, side, matrix, Element::One).into_iter().map(Value::from).collect()
}

fn of_coefficients(tape: &mut Tape, side: usize, matrix: &[Value], element: Element) -> Vec<Node> {
    let rows = matrix.chunks(side).enumerate().flat_map(|(row, entries)| {
        let unit = (0..side).map(move |column| if column == row { ONE } else { ZERO });
        entries.iter().map(move |entry| entry.coefficient(element)).chain(unit)
    });
    tape.solve(side, &rows.collect_vec())
}

/// For A = a·1 + M with M a sum of outer products u vᵀ, A⁻¹ = a⁻¹·1 + X and A X = −M a⁻¹.
/// X is a sum over the same u and v, and A maps the span of the u into itself.
/// With a spectrum, a is another matrix in each of the `levels`.
pub fn of_operators(tape: &mut Tape, side: usize, matrix: &[Value], levels: std::ops::Range<u32>) -> Vec<Value> {
    let isotropic = levels.map(|level| of_coefficients(tape, side, matrix, Element::Identity(level))).collect_vec();
    let [lefts, rights] = [0, 1].map(|slot| {
        let vectors = matrix.iter().flat_map(Value::terms).filter_map(|term| term.0.vectors().nth(slot));
        vectors.sorted().dedup().collect_vec()
    });
    let mut rows = Vec::new();
    for row in matrix.chunks(side) {
        let images =
            iproduct!(row, &lefts).map(|(entry, &left)| entry.times(tape, &Value::of(Element::Vector(left), ONE)));
        let images = images.collect_vec();
        for &left in &lefts {
            rows.extend(images.iter().map(|image| image.coefficient(Element::Vector(left))));
            for (column, &right) in iproduct!(0..side, &rights) {
                let product = row.iter().zip(isotropic[right.level() as usize].chunks(side)).fold(
                    ZERO,
                    |total, (entry, inverse)| {
                        tape.add_product(total, entry.coefficient(Element::Outer(left, right)), inverse[column])
                    },
                );
                rows.push(tape.subtract(ZERO, product));
            }
        }
    }
    let mut inverse = vec![Value::default(); matrix.len()];
    for (level, entries) in (0..).zip(isotropic) {
        inverse
            .iter_mut()
            .zip(entries)
            .for_each(|(own, entry)| own.accumulate(tape, Arithmetic::Add, (Element::Identity(level), entry)));
    }
    let solution = tape.solve(side * lefts.len(), &rows);
    for ((row, &left, column, &right), entry) in iproduct!(0..side, &lefts, 0..side, &rights).zip(solution) {
        inverse[row * side + column].accumulate(tape, Arithmetic::Add, (Element::Outer(left, right), entry));
    }
    inverse
}
