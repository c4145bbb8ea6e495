//! Sums over pairs of fields of the arcsines of their correlations, or of those arcsines' derivatives.
//!
//! This is nearly all the work of a large erf model. What belongs to the first field stays in
//! registers while the second runs, and a few vectors go side by side to share each covariance.

use std::ops::Range;

use fearless_simd::{Simd, f64x8, prelude::*};
use macrodyn_special::{ArcsineSum, Ranges};

use super::{Address, Memory, Op};

/// The most vectors that go side by side.
pub const INTERLEAVED: usize = 3;
/// The second field runs over so many at a time, whose rows stay in the first-level cache.
const TILE: usize = 32;

/// Numbers in the workspace, one for each pair.
#[derive(Clone, Copy, Default)]
pub struct Table {
    pub start: Address,
    pub strides: [usize; 2],
}

#[derive(Clone, Copy, Default)]
pub struct Parts {
    pub covariances: Table,
    /// For each of the two fields, the rows of its norm and its two tilts.
    pub rows: [[Address; 3]; 2],
}

#[derive(Clone, Copy)]
pub struct Pairs {
    /// The first cell of the totals.
    pub target: Address,
    /// The vectors of the strip, and so the cells from one point of a row to the next.
    pub width: usize,
    pub extents: [usize; 2],
    pub symmetric: bool,
    pub value: Parts,
    pub tangent: Option<Parts>,
    pub weights: Option<Table>,
}

pub fn sum(pairs: Pairs) -> Op {
    match (pairs.tangent.is_some(), pairs.weights.is_some()) {
        (false, false) => sum_as::<false, false>(pairs),
        (false, true) => sum_as::<false, true>(pairs),
        (true, false) => sum_as::<true, false>(pairs),
        (true, true) => sum_as::<true, true>(pairs),
    }
}

fn sum_as<const TANGENT: bool, const WEIGHTED: bool>(pairs: Pairs) -> Op {
    op!(|memory| in_groups::<_, TANGENT, WEIGHTED>(memory, &pairs))
}

#[inline(always)]
fn in_groups<S: Simd, const TANGENT: bool, const WEIGHTED: bool>(memory: Memory<S>, pairs: &Pairs) {
    let mut vector = 0;
    while vector < pairs.width {
        // Narrower registers are too few for more than one vector.
        vector += if const { S::f64s::LEN < 8 } {
            group::<S, 1, TANGENT, WEIGHTED>(memory, pairs, vector)
        } else {
            match pairs.width - vector {
                1 => group::<S, 1, TANGENT, WEIGHTED>(memory, pairs, vector),
                2 | 4 => group::<S, 2, TANGENT, WEIGHTED>(memory, pairs, vector),
                _ => group::<S, INTERLEAVED, TANGENT, WEIGHTED>(memory, pairs, vector),
            }
        };
    }
}

/// The totals of `W` vectors from `vector` on. Gives `W`.
#[inline(never)]
fn group<S: Simd, const W: usize, const TANGENT: bool, const WEIGHTED: bool>(
    memory: Memory<S>,
    pairs: &Pairs,
    vector: usize,
) -> usize {
    macrodyn_special::vectorised!(memory.simd, {
        let [firsts, seconds] = pairs.extents;
        let mut group = Group::<S, W, TANGENT, WEIGHTED> {
            memory,
            pairs,
            tangent: pairs.tangent.unwrap_or_default(),
            weights: pairs.weights.unwrap_or_default(),
            vector,
            total: ArcsineSum::new(memory.simd),
        };
        let mut ranges = Ranges::new(firsts * seconds / (1 + usize::from(pairs.symmetric)));
        for tile in (0..seconds).step_by(TILE) {
            let end = seconds.min(tile + TILE);
            for first in 0..if pairs.symmetric { end - 1 } else { firsts } {
                group.add(first, if pairs.symmetric { tile.max(first + 1) } else { tile }..end, &mut ranges);
            }
        }
        if pairs.symmetric {
            group.total.double();
            // A field's correlation with itself is seldom small.
            ranges = Ranges::new(0);
            for both in 0..firsts {
                group.add(both, both..both + 1, &mut ranges);
            }
        }
        for (member, total) in group.total.finish().into_iter().enumerate() {
            memory.set_cell_past(pairs.target, vector + member, total);
        }
    });
    W
}

struct Group<'p, S: Simd, const W: usize, const TANGENT: bool, const WEIGHTED: bool> {
    memory: Memory<S>,
    pairs: &'p Pairs,
    tangent: Parts,
    weights: Table,
    vector: usize,
    total: ArcsineSum<S, W, TANGENT>,
}

impl<S: Simd, const W: usize, const TANGENT: bool, const WEIGHTED: bool> Group<'_, S, W, TANGENT, WEIGHTED> {
    /// The norm and the tilts of one field, for each vector.
    #[inline(always)]
    fn field(&self, rows: [Address; 3], point: usize) -> [[f64x8<S>; 3]; W] {
        let mut field = [[self.memory.splat(0.0); 3]; W];
        for (member, parts) in field.iter_mut().enumerate() {
            for (part, row) in parts.iter_mut().zip(rows) {
                *part = self.memory.cell_past(row, point * self.pairs.width + self.vector + member);
            }
        }
        field
    }

    #[inline(always)]
    fn entry(&self, table: Table, first: usize, second: usize) -> f64x8<S> {
        self.memory.splat(self.memory.read(table.start, first * table.strides[0] + second * table.strides[1]))
    }

    #[inline(always)]
    fn add(&mut self, first: usize, seconds: Range<usize>, ranges: &mut Ranges) {
        let value = self.pairs.value;
        let left = self.field(value.rows[0], first);
        let moved_left = if TANGENT { self.field(self.tangent.rows[0], first) } else { left };
        for second in seconds {
            let right = self.field(value.rows[1], second);
            let covariance = self.entry(value.covariances, first, second);
            let (mut x, mut norms) = ([covariance; W], [covariance; W]);
            for member in 0..W {
                let ([n_a, u_a, v_a], [n_b, u_b, v_b]) = (left[member], right[member]);
                norms[member] = n_a * n_b;
                x[member] = (-v_a).mul_add(v_b, (-u_a).mul_add(u_b, covariance)) * norms[member];
            }
            let mut dx = x;
            if TANGENT {
                let moved_right = self.field(self.tangent.rows[1], second);
                let dc = self.entry(self.tangent.covariances, first, second);
                for member in 0..W {
                    let ([_, u_a, v_a], [_, u_b, v_b]) = (left[member], right[member]);
                    let ([rate_a, du_a, dv_a], [rate_b, du_b, dv_b]) = (moved_left[member], moved_right[member]);
                    let moved = (-u_a).mul_add(du_b, (-du_a).mul_add(u_b, dc));
                    let moved = (-v_a).mul_add(dv_b, (-dv_a).mul_add(v_b, moved));
                    dx[member] = x[member].mul_add(rate_a + rate_b, moved * norms[member]);
                }
            }
            let weight = if WEIGHTED { Some(self.entry(self.weights, first, second)) } else { None };
            self.total.add(x, dx, weight, ranges);
        }
    }
}
