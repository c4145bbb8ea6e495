//! The product of two matrices in the workspace.
//!
//! A model's matrices have K rows, where a library's dispatch costs more than the product. On an AMD EPYC with AVX2, faer
//! takes 2.1 to 2.5 times as long up to K = 8, 1.7 at 16 and 1.1 at 64, and a right-hand side of `ngd` 9 to 21% longer from
//! K = 3 to 16. `benches/crates.rs` compares them.

use fearless_simd::{Simd, prelude::*};
use macrodyn_program::{LANES, Matrix};

use super::{
    Address, Memory, Op,
    moves::{QUARTET, transposed},
};

#[derive(Clone, Copy)]
pub struct Product {
    pub target: usize,
    pub left: Matrix,
    pub right: Matrix,
    pub rows: usize,
    pub inner: usize,
    pub columns: usize,
}

impl Product {
    /// The highest slot that is read or written.
    pub fn reach(&self) -> usize {
        let last = |matrix: Matrix, rows: usize, columns: usize| {
            matrix.start + (rows - 1) * matrix.row_stride + (columns - 1) * matrix.column_stride
        };
        let spare = self.columns.next_multiple_of(LANES) - self.columns;
        let spilling = last(self.right, self.inner, self.columns).max(self.target + self.rows * self.columns - 1);
        last(self.left, self.rows, self.inner).max(spilling + spare)
    }
}

/// Needs a cell of scratch for each value of the inner index.
pub fn multiply(product: Product) -> Op {
    op!(|memory| by_panels(memory, product))
}

#[inline(always)]
fn by_panels<S: Simd>(memory: Memory<S>, product: Product) {
    let Product { right, rows, inner, columns, .. } = product;
    // The last panel goes first, because its spare lanes spill into the start of the next row.
    for first_column in (0..columns.div_ceil(LANES)).rev().map(|panel| panel * LANES) {
        let width = LANES.min(columns - first_column);
        let corner = right.start + first_column * right.column_stride;
        let mut done = 0;
        let slot = |row: usize| ((corner + row * right.row_stride) * size_of::<f64>()) as Address;
        let offsets = std::array::from_fn(|lane| (lane.min(width - 1) * right.column_stride) as u32);
        while done < inner {
            done += if right.column_stride == 1 {
                memory.set_cell_past(0, done, memory.read::<[f64; LANES]>(slot(done), 0).simd_into(memory.simd));
                1
            } else if right.row_stride == 1 && done + QUARTET <= inner {
                for (row, values) in (done..).zip(transposed(memory, slot(done), offsets)) {
                    memory.set_cell_past(0, row, values);
                }
                QUARTET
            } else {
                memory.set_cell_past(0, done, memory.gather(slot(done), offsets));
                1
            };
        }
        // Eight wide sums at once hide the latency of a multiply-add, and so do four in halves.
        let mut row = 0;
        while row < rows {
            row += match rows - row {
                8.. if const { S::f64s::LEN == LANES } => some_rows::<S, 8>(memory, &product, row, first_column),
                4.. => some_rows::<S, 4>(memory, &product, row, first_column),
                _ => some_rows::<S, 1>(memory, &product, row, first_column),
            };
        }
    }
}

/// Multiplies `ROWS` rows by the panel. Gives `ROWS`.
#[inline(always)]
fn some_rows<S: Simd, const ROWS: usize>(
    memory: Memory<S>,
    product: &Product,
    first_row: usize,
    first_column: usize,
) -> usize {
    let &Product { target, left, inner, columns, .. } = product;
    let mut totals = [memory.splat(0.0); ROWS];
    for position in 0..inner {
        let right = memory.cell_past(0, position);
        for (row, total) in (first_row..).zip(&mut totals) {
            let factor: f64 = memory.read(0, left.start + row * left.row_stride + position * left.column_stride);
            *total = right.mul_add(factor, *total);
        }
    }
    for (row, total) in (first_row..).zip(totals) {
        memory.write(0, target + row * columns + first_column, <[f64; LANES]>::from(total));
    }
    ROWS
}
