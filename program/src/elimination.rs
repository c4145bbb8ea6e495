//! Small linear systems, in any kind of number.

use std::ops::{Div, Mul, Sub};

/// Gauss–Jordan elimination with partial pivoting. Each row is that of a square matrix followed
/// by its sources, and becomes a row of the solutions.
pub fn eliminate<T>(mut rows: Vec<Vec<T>>, value: impl Fn(T) -> f64) -> Vec<Vec<T>>
where
    T: Copy + Sub<Output = T> + Mul<Output = T> + Div<Output = T>,
{
    let side = rows.len();
    for column in 0..side {
        let size = |row: &usize| value(rows[*row][column]).abs();
        let best = (column..side).max_by(|left, right| size(left).total_cmp(&size(right))).unwrap_or(column);
        rows.swap(column, best);
        let mut pivot = std::mem::take(&mut rows[column]);
        let divisor = pivot[column];
        pivot[column..].iter_mut().for_each(|entry| *entry = *entry / divisor);
        for row in rows.iter_mut().filter(|row| !row.is_empty()) {
            let multiple = row[column];
            row.iter_mut().zip(&pivot).skip(column).for_each(|(entry, &above)| *entry = *entry - multiple * above);
        }
        rows[column] = pivot;
    }
    rows.into_iter().map(|mut row| row.split_off(side)).collect()
}

#[cfg(test)]
mod tests {
    use super::eliminate;

    /// The first pivot must be passed over, or the first unknown comes out as 0.
    #[test]
    fn it_pivots_and_solves_for_each_source() {
        let rows = vec![vec![1e-20, 1.0, 1.0, 2.0], vec![1.0, 1.0, 2.0, -1.0]];
        assert_eq!(eliminate(rows, |entry| entry), [[1.0, -3.0], [1.0, 2.0]]);
    }
}
