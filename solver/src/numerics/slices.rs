//! Vectors as slices.

use super::real::Real;

pub fn rounded<T: Real>(vector: &[T]) -> Vec<f64> {
    vector.iter().map(|value| value.rounded()).collect()
}

/// With no early exit, this is vector code.
#[inline]
pub fn is_finite<T: Real>(vector: &[T]) -> bool {
    vector.iter().fold(true, |all, value| all & value.rounded().is_finite())
}

pub fn add_multiple<T: Real>(total: &mut [T], multiple: T, vector: &[T]) {
    total.iter_mut().zip(vector).for_each(|(total, &value)| *total = *total + multiple * value);
}

pub fn dot<T: Real>(left: &[T], right: &[T]) -> T {
    left.iter().zip(right).fold(T::default(), |total, (&left, &right)| total + left * right)
}

/// One instruction, where `f64::max` is several. It passes over a NaN in its second argument only.
#[inline]
pub fn larger(first: f64, second: f64) -> f64 {
    if second > first { second } else { first }
}

/// As [`larger`].
#[inline]
pub fn lesser(first: f64, second: f64) -> f64 {
    if second < first { second } else { first }
}

#[inline]
pub fn largest(vector: &[f64]) -> f64 {
    vector.iter().fold(0.0, |most, value| larger(most, value.abs()))
}

/// Numbers from 1 to 2 with no pattern, for a direction that nothing is orthogonal to.
pub fn generic(position: usize, draw: usize) -> f64 {
    let mixed = ((position + 1) as u64 * 2 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15 ^ (draw as u64) << 20);
    1.0 + ((mixed ^ mixed >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 11) as f64 / (1_u64 << 53) as f64
}

/// Writes the matrix of a linear map by columns. `unit` is a vector of zeros, and is left so.
pub fn tabulate<'c>(
    unit: &mut [f64],
    columns: impl Iterator<Item = &'c mut [f64]>,
    mut map: impl FnMut(&[f64], &mut [f64]),
) {
    for (position, column) in columns.enumerate() {
        unit[position] = 1.0;
        map(unit, column);
        unit[position] = 0.0;
    }
}
