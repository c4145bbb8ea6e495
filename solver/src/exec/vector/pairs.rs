//! Gives a sum over pairs its addresses, and checks them.

use macrodyn_program::{Correlation, GatheredSum, HALF_LANES, Matrix, PairSum};

use super::kernels::{
    Address, Op,
    correlations::{self, Pairs},
};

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

/// The op of a sum whose rows are in the workspace, which ends where the cells of a plan for one thread begin.
pub fn in_workspace(gathered: &GatheredSum, slots: usize) -> Op {
    let lanes = gathered.lanes.next_multiple_of(HALF_LANES);
    let row = |slot: usize, points: usize| {
        assert!(slot + points * lanes <= slots, "the kernels rely on this");
        -Address::try_from((slots - slot) * size_of::<f64>()).expect("the sizes have a limit")
    };
    let sum = addressed(&gathered.sum, slots, row);
    correlations::sum(Pairs::new(sum, row(gathered.target, 1), lanes, lanes))
}
