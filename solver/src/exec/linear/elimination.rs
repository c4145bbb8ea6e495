//! Gaussian elimination and substitution, four columns at a time.
//!
//! A matrix is stored by columns, each padded with zeros to whole *quartets* of rows. Where a *panel* of four columns crosses
//! the diagonal, its numbers are handled one by one, and below that as vectors.

use fearless_simd::{Simd, f64x4, prelude::*};

pub const PANEL: usize = 4;
pub type Quartet = [f64; PANEL];

/// Subtracts from the same quartets of some columns a combination of those of a panel.
#[inline(always)]
fn subtract<S: Simd, const COLUMNS: usize, const TERMS: usize>(
    simd: S,
    mut columns: [&mut [Quartet]; COLUMNS],
    mut panel: [&[Quartet]; TERMS],
    multiples: [[f64; TERMS]; COLUMNS],
) {
    let len = panel[0].len();
    panel.iter_mut().for_each(|own| *own = &own[..len]);
    columns.iter_mut().for_each(|own| *own = &mut std::mem::take(own)[..len]);
    for at in 0..len {
        for (column, multiples) in columns.iter_mut().zip(&multiples) {
            let mut rest = f64x4::simd_from(simd, column[at]);
            for (own, &multiple) in panel.iter().zip(multiples) {
                rest = (-f64x4::simd_from(simd, own[at])).mul_add(multiple, rest);
            }
            column[at] = rest.into();
        }
    }
}

#[inline(always)]
fn panel_of(matrix: &[Quartet], height: usize, number: usize) -> [&[Quartet]; PANEL] {
    let column = |own: usize| &matrix[(number * PANEL + own) * height..][..height];
    [column(0), column(1), column(2), column(3)]
}

/// The steps of forward substitution that one panel of L makes, on some columns.
#[inline(always)]
fn forward<S: Simd, const COLUMNS: usize>(
    simd: S,
    [a, b, c, d]: [&[Quartet]; PANEL],
    number: usize,
    mut columns: [&mut [Quartet]; COLUMNS],
) {
    let mut known = [[0.0; PANEL]; COLUMNS];
    for (column, x) in columns.iter_mut().zip(&mut known) {
        let (own, below) = std::mem::take(column)[number..].split_first_mut().expect("the diagonal is there");
        x[0] = own[0];
        x[1] = own[1] - a[number][1] * x[0];
        x[2] = own[2] - a[number][2] * x[0] - b[number][2] * x[1];
        x[3] = own[3] - a[number][3] * x[0] - b[number][3] * x[1] - c[number][3] * x[2];
        (*own, *column) = (*x, below);
    }
    subtract(simd, columns, [&a[number + 1..], &b[number + 1..], &c[number + 1..], &d[number + 1..]], known);
}

/// The row of the largest of a column's numbers from the diagonal down.
#[inline(always)]
fn pivot_row<S: Simd>(simd: S, column: &[Quartet], step: usize, side: usize) -> usize {
    let (entries, below) = (&column.as_flattened()[..side], step / PANEL + 1);
    let mut largest = f64x4::splat(simd, 0.0);
    for &quartet in &column[below..] {
        largest = largest.max(f64x4::simd_from(simd, quartet).abs());
    }
    let larger = |best: usize, row: usize| if entries[row].abs() > entries[best].abs() { row } else { best };
    let best = (step + 1..side.min(below * PANEL)).fold(step, larger);
    if largest.simd_gt(entries[best].abs()).any_true() { (below * PANEL..side).fold(best, larger) } else { best }
}

/// Replaces a square matrix, which has whole panels, by L below the diagonal and U from it on. `rows` gets the row of
/// each pivot.
#[inline(always)]
pub fn eliminate<S: Simd>(simd: S, matrix: &mut [Quartet], rows: &mut [usize]) {
    let (side, height) = (rows.len(), rows.len().div_ceil(PANEL));
    rows.iter_mut().zip(0..).for_each(|(row, number)| *row = number);
    for number in 0..height {
        let end = side.min((number + 1) * PANEL);
        for step in number * PANEL..end {
            let best = pivot_row(simd, &matrix[step * height..][..height], step, side);
            if best != step {
                rows.swap(step, best);
                (0..side).for_each(|own| matrix[own * height..].as_flattened_mut().swap(step, best));
            }
            let (own, later) = matrix[step * height + number..].split_at_mut(height - number);
            let ((crossing, below), lane) = (own.split_first_mut().expect("the diagonal is there"), step % PANEL);
            let pivot = crossing[lane];
            crossing[lane + 1..].iter_mut().for_each(|entry| *entry /= pivot);
            for quartet in &mut *below {
                *quartet = (f64x4::simd_from(simd, *quartet) / pivot).into();
            }
            for column in 0..end - step - 1 {
                let (other, rest) = later[column * height + number..].split_first_mut().expect("so is the row");
                let multiple = other[lane];
                (lane + 1..PANEL).for_each(|row| other[row] -= crossing[row] * multiple);
                subtract(simd, [rest], [below], [[multiple]]);
            }
        }
        let (done, rest) = matrix.split_at_mut((number + 1) * PANEL * height);
        for pair in 0..(side - end).div_ceil(2) {
            let columns = rest[2 * pair * height..][..2 * height].split_at_mut(height);
            forward(simd, panel_of(done, height, number), number, columns.into());
        }
    }
}

/// Forward and back substitution.
#[inline(always)]
pub fn substitute<S: Simd>(simd: S, factors: &[Quartet], side: usize, vector: &mut [Quartet]) {
    let height = vector.len();
    for number in 0..height {
        forward(simd, panel_of(factors, height, number), number, [&mut *vector]);
    }
    for number in (0..height).rev() {
        let (panel, mut x) = (panel_of(factors, height, number), vector[number]);
        for lane in (0..PANEL).rev() {
            let column = &panel[lane][number];
            x[lane] = if number * PANEL + lane < side { x[lane] / column[lane] } else { 0.0 };
            (0..lane).for_each(|row| x[row] -= column[row] * x[lane]);
        }
        vector[number] = x;
        let [a, b, c, d] = panel;
        subtract(
            simd,
            [&mut vector[..number]],
            [&d[..number], &c[..number], &b[..number], &a[..number]],
            [[x[3], x[2], x[1], x[0]]],
        );
    }
}
