//! A nest, cut into strips and made ready to run.
//!
//! The lanes are cut into *strips* of a few vectors, each computed from start to end in a
//! scratch area that stays in cache. The strips of a large nest share their code. In a small one
//! each has its own, which knows its slots and reads and writes whole vectors where they lie.

use std::collections::HashMap;

use macrodyn_program::{HALF_LANES, Instruction, LANES, Nest, Step};

use super::{
    arena::Arena,
    buffers::{Allocation, CHUNK},
    kernels::{
        correlations::INTERLEAVED,
        plan::{Plan, Strip},
        product::{Product, multiply},
    },
    pairs,
    strips::Lanes,
    writer::Writer,
};

/// What a strip keeps should fit the first-level cache.
const STRIP_CELLS: usize = 352;
/// A chunk should span this many points, so that a sum seldom saves its totals.
const CHUNK_POINTS: usize = 8;
/// Up to this many vector operations are written out for each strip.
const SMALL_NEST: usize = 2048;
/// With fewer vector operations for each thread, sharing costs more than it saves.
const THREAD_WORK: usize = 8000;
/// A correlation and its arcsine, in vector operations.
const PAIR_WORK: usize = 3;

/// The plan of a step that needs one, for a workspace of this length.
pub fn plan(step: &Step, workspace: usize) -> Option<Plan> {
    let slots = Arena::padded(workspace);
    let strips = || vec![Strip { first_vector: 0, code: 0 }];
    let alone = |ops, cells| Plan { strips: strips(), codes: vec![ops], slots, cells, threads: 1 };
    match *step {
        Step::Fill(ref nest) => Some(of_nest(nest, slots)),
        Step::Product { target, left, right, rows, inner, columns } => {
            let product = Product { target, left, right, rows, inner, columns };
            assert!(product.reach() < slots, "the kernels rely on this");
            Some(alone(vec![multiply(product)], inner))
        }
        Step::PairSums(ref sums) => Some(alone(pairs::in_workspace(sums, slots), 0)),
        _ => None,
    }
}

fn of_nest(nest: &Nest, slots: usize) -> Plan {
    let lanes = Lanes::of(nest);
    let vectors = lanes.vectors();
    let streamed = vectors * nest.passes.iter().map(|pass| pass.points() * pass.code.len()).sum::<usize>();
    let pairs = vectors * nest.code().map(|(_, instruction)| Instruction::pairs(instruction)).sum::<usize>();
    let threads = ((streamed + PAIR_WORK * pairs) / THREAD_WORK).clamp(1, vectors);
    let is_small = threads == 1 && streamed <= SMALL_NEST;

    let longest = nest.passes.iter().map(|pass| pass.points()).fold(1, usize::max);
    let widest = (STRIP_CELLS / Allocation::new(nest, 1).lasting.max(1)).clamp(1, CHUNK / longest.min(CHUNK_POINTS));
    let widest = if pairs > 0 { INTERLEAVED * (widest / INTERLEAVED).max(1) } else { widest };
    let count = vectors.div_ceil(widest);
    // An even number is shared evenly by two.
    let count = if threads > 1 { count.next_multiple_of(2).min(vectors) } else { count };

    let mut plan = Plan { strips: Vec::new(), codes: Vec::new(), slots, cells: 0, threads: threads.min(count) };
    let (mut first_vector, mut known) = (0, HashMap::new());
    for strip in 0..count {
        let width = vectors / count + usize::from(strip < vectors % count);
        let own = is_small.then_some(first_vector);
        let used_lanes = (width * LANES).min(lanes.count.next_multiple_of(HALF_LANES) - first_vector * LANES);
        let code = *known.entry((used_lanes, own)).or_insert_with(|| {
            let allocation = Allocation::new(nest, width);
            plan.cells = plan.cells.max(allocation.cells);
            plan.codes.push(Writer::new(nest, &lanes, &allocation, used_lanes, own, slots).write());
            plan.codes.len() - 1
        });
        plan.strips.push(Strip { first_vector, code });
        first_vector += width;
    }
    plan
}
