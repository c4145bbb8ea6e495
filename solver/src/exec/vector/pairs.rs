//! Gives a sum over pairs its addresses, and checks them.

use itertools::Itertools;
use macrodyn_program::{Correlation, GatheredSum, HALF_LANES, Matrix, PairSum};

use super::kernels::{
    Address, Op,
    correlations::{self, Pairs},
    listed_pairs,
};

/// The most pairs of a sum that are worth a list.
const LISTED: usize = 36;

/// `row` gives the address of a row of so many points.
pub fn addressed<Row: Copy>(sum: &PairSum<Row>, slots: usize, row: impl Fn(Row, usize) -> Address) -> PairSum<Address> {
    let (firsts, seconds) = sum.extents;
    let table = |own: Matrix| {
        let last = own.start + (firsts - 1) * own.row_stride + (seconds - 1) * own.column_stride;
        assert!(last < slots, "the kernels rely on this");
        own
    };
    let rows = |(first, second)| (row(first, firsts), row(second, seconds));
    let parts = |own: &Correlation<Row>| Correlation {
        covariances: table(own.covariances),
        norms: rows(own.norms),
        tilts: (rows(own.tilts.0), rows(own.tilts.1)),
    };
    let (value, tangent, weights) = (parts(&sum.value), sum.tangent.as_ref().map(parts), sum.weights.map(table));
    PairSum { extents: sum.extents, symmetric: sum.symmetric, value, tangent, weights }
}

/// The ops of sums whose rows are in the workspace, which ends where the cells of a plan for one thread begin.
pub fn in_workspace(gathered: &[GatheredSum], slots: usize) -> Vec<Op> {
    let (mut ops, mut listed) = (Vec::new(), Vec::new());
    for GatheredSum { target, lanes, sum } in gathered {
        let lanes = lanes.next_multiple_of(HALF_LANES);
        let row = |slot: usize, points: usize| {
            assert!(slot + points * lanes <= slots, "the kernels rely on this");
            -Address::try_from((slots - slot) * size_of::<f64>()).expect("the sizes have a limit")
        };
        let (sum, target) = (addressed(sum, slots, row), row(*target, 1));
        let is_small = lanes <= listed_pairs::WIDTH * HALF_LANES && sum.pairs() <= LISTED;
        if is_small && sum.tangent.is_none() && sum.weights.is_none() {
            listed.push((lanes, (sum, target)));
        } else {
            ops.push(correlations::sum(Pairs::new(sum, target, lanes, lanes)));
        }
    }
    for (lanes, sums) in &listed.into_iter().chunk_by(|own| own.0) {
        ops.push(listed_pairs::sums(&sums.map(|own| own.1).collect_vec(), lanes));
    }
    ops
}
