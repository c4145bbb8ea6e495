//! The product of two matrices in the workspace.
//!
//! The tuned crates allocate their packing buffers on every call, and at these sizes that
//! would cost more than the product.

use fearless_simd::{Simd, f64x8, prelude::*};
use macrodyn_program::Matrix;

use super::{Cell, LANES, VectorLevel};

/// Rows that are summed at once, enough to hide the latency of a multiply-add.
const ROWS: usize = 4;

#[derive(Clone, Copy, Debug)]
pub struct Product {
    pub target: usize,
    pub left: Matrix,
    pub right: Matrix,
    pub rows: usize,
    pub inner: usize,
    pub columns: usize,
}

/// Needs a cell of scratch for each value of the inner index.
pub fn multiply(level: VectorLevel, product: &Product, workspace: &mut [f64], scratch: &mut [Cell]) {
    dispatch!(level.0, simd => by_panels(simd, product, workspace, &mut scratch[..product.inner]));
}

#[inline(always)]
fn by_panels<S: Simd>(simd: S, product: &Product, workspace: &mut [f64], panel: &mut [Cell]) {
    let &Product { target, left, right, rows, columns, .. } = product;
    for first_column in (0..columns).step_by(LANES) {
        let width = LANES.min(columns - first_column);
        for (inner, cell) in panel.iter_mut().enumerate() {
            let row = &workspace[right.start + inner * right.row_stride + first_column * right.column_stride..];
            cell.0 = match row.first_chunk() {
                Some(run) if right.column_stride == 1 && width == LANES => *run,
                _ => std::array::from_fn(|lane| row[lane.min(width - 1) * right.column_stride]),
            };
        }
        for first_row in (0..rows).step_by(ROWS) {
            let span = (panel.len() - 1) * left.column_stride + 1;
            let factors: [&[f64]; ROWS] = std::array::from_fn(|row| {
                &workspace[left.start + (first_row + row).min(rows - 1) * left.row_stride..][..span]
            });
            let mut totals = [f64x8::splat(simd, 0.0); ROWS];
            for (inner, cell) in panel.iter().enumerate() {
                let right: f64x8<S> = cell.0.simd_into(simd);
                for row in 0..ROWS {
                    totals[row] = right.mul_add(factors[row][inner * left.column_stride], totals[row]);
                }
            }
            for (row, total) in (first_row..rows).zip(totals) {
                let (values, place): ([f64; LANES], _) =
                    (total.into(), &mut workspace[target + row * columns + first_column..]);
                match place.first_chunk_mut() {
                    Some(run) if width == LANES => *run = values,
                    _ => place.iter_mut().zip(values).take(width).for_each(|(slot, value)| *slot = value),
                }
            }
        }
    }
}
