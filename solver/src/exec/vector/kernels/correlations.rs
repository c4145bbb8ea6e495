//! Sums over pairs of fields of the arcsines of their correlations, or of those arcsines' derivatives.
//!
//! This is nearly all the work of a large erf model. A few vectors go side by side to share each covariance, and a *batch* of
//! correlations is formed before its arcsines are summed: together, the two loops need more registers than AVX2 has.

use std::mem::MaybeUninit;

use fearless_simd::{Fallback, Level, f64x4};
use itertools::Itertools;
use macrodyn_program::{Correlation, HALF_LANES, Matrix, PairSum};
use macrodyn_special::{ArcsineSum, BATCH, Vector};

use super::{Address, Frame, Op};

/// The most vectors that go side by side.
pub const INTERLEAVED: usize = 3;
/// The second field runs over so many at a time, whose rows stay in the first-level cache.
const TILE: usize = 32;

/// A sum whose rows are cells, and whose tables are in the workspace.
pub struct Pairs {
    sum: PairSum<Address>,
    /// The first of the totals.
    target: Address,
    lanes: usize,
    stride: usize,
    /// The step in each table from one second field to the next.
    steps: [usize; 3],
    batches: Vec<Batch>,
}

struct Batch {
    runs: Vec<Run>,
    /// Whether the pairs before it count twice.
    doubles: bool,
}

/// One first field, with some second ones in a row.
struct Run {
    /// The first lane of the first pair's fields in their rows.
    fields: [usize; 2],
    /// The slots of its covariance, of that one's tangent and of its weight.
    entries: [usize; 3],
    len: usize,
}

impl Pairs {
    /// `lanes` are computed, and there are `stride` from one point of a row to the next. Both are multiples of 4.
    pub fn new(sum: PairSum<Address>, target: Address, lanes: usize, stride: usize) -> Self {
        let ((firsts, seconds), symmetric) = (sum.extents, sum.symmetric);
        let tables = [Some(sum.value.covariances), sum.tangent.map(|own| own.covariances), sum.weights];
        let run = |first: usize, second: usize, end: usize| {
            let slot = |own: Matrix| own.start + first * own.row_stride + second * own.column_stride;
            let (fields, entries) = ([first * stride, second * stride], tables.map(|table| table.map_or(0, slot)));
            Run { fields, entries, len: end.saturating_sub(second) }
        };

        let apart = (0..seconds).step_by(TILE).cartesian_product(0..firsts).map(|(start, first)| {
            run(first, if symmetric { start.max(first + 1) } else { start }, seconds.min(start + TILE))
        });
        let diagonal = (0..firsts).filter(|_| symmetric).map(|both| run(both, both, both + 1));
        let mut batches = Vec::new();
        for (runs, is_diagonal) in [(apart.filter(|own| own.len > 0).collect_vec(), false), (diagonal.collect(), true)]
        {
            let mut room = 0;
            for (number, run) in runs.into_iter().enumerate() {
                if run.len > room {
                    batches.push(Batch { runs: Vec::new(), doubles: is_diagonal && number == 0 });
                    room = BATCH;
                }
                room -= run.len;
                batches.last_mut().expect("there is room in one").runs.push(run);
            }
        }
        let steps = tables.map(|table| table.map_or(0, |own| own.column_stride));
        Self { sum, target, lanes, stride, steps, batches }
    }
}

pub fn sum(pairs: Pairs) -> Op {
    match (pairs.sum.tangent.is_some(), pairs.sum.weights.is_some()) {
        (false, false) => sum_as::<false, false>(pairs),
        (false, true) => sum_as::<false, true>(pairs),
        (true, false) => sum_as::<true, false>(pairs),
        (true, true) => sum_as::<true, true>(pairs),
    }
}

fn sum_as<const TANGENT: bool, const WEIGHTED: bool>(pairs: Pairs) -> Op {
    Box::new(move |frame| {
        #[cfg(target_arch = "x86_64")]
        if let Some(token) = frame.level.avx512.filter(|_| pairs.stride.is_multiple_of(macrodyn_program::LANES)) {
            return in_groups::<macrodyn_special::Avx512Vector, TANGENT, WEIGHTED>(token, frame, &pairs, pairs.stride);
        }
        match frame.level.portable {
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            level @ (Level::Avx2(_) | Level::Avx512(_)) => {
                let token = level.as_avx2().expect("both have it");
                in_groups::<f64x4<_>, TANGENT, WEIGHTED>(token, frame, &pairs, pairs.lanes);
            }
            #[cfg(target_arch = "aarch64")]
            Level::Neon(token) => in_groups::<f64x4<_>, TANGENT, WEIGHTED>(token, frame, &pairs, pairs.lanes),
            _ => {
                for lane in (0..pairs.lanes).step_by(HALF_LANES) {
                    group::<f64x4<_>, 1, TANGENT, WEIGHTED>(Fallback::new(), frame, &pairs, lane);
                }
            }
        }
        // Spare lanes repeat the last one.
        for lane in (pairs.lanes..pairs.stride).step_by(HALF_LANES) {
            frame.set_lanes(pairs.target, lane, [frame.lanes::<f64>(pairs.target, pairs.lanes - 1); HALF_LANES]);
        }
    })
}

#[inline(always)]
fn in_groups<V: Vector, const TANGENT: bool, const WEIGHTED: bool>(
    token: V::Token,
    frame: &Frame,
    pairs: &Pairs,
    lanes: usize,
) {
    let mut lane = 0;
    while lane < lanes {
        lane += match (lanes - lane) / V::LANES {
            1 => group::<V, 1, TANGENT, WEIGHTED>(token, frame, pairs, lane),
            2 | 4 => group::<V, 2, TANGENT, WEIGHTED>(token, frame, pairs, lane),
            _ => group::<V, INTERLEAVED, TANGENT, WEIGHTED>(token, frame, pairs, lane),
        };
    }
}

/// The totals of `W` vectors from `lane` on. Gives the number of their lanes.
#[inline(always)]
fn group<V: Vector, const W: usize, const TANGENT: bool, const WEIGHTED: bool>(
    token: V::Token,
    frame: &Frame,
    pairs: &Pairs,
    lane: usize,
) -> usize {
    V::vectorised(
        token,
        #[inline(always)]
        move || {
            let &Pairs { sum: PairSum { value, tangent, .. }, stride, steps, .. } = pairs;
            let parts = [value, if TANGENT { tangent.unwrap_or(value) } else { value }];
            let group = Group::<V, W, TANGENT, WEIGHTED> { token, frame: *frame, parts, lane };
            let mut total = ArcsineSum::<V, W, TANGENT>::new(token);
            let mut terms = [MaybeUninit::<[V; W]>::uninit(); BATCH];
            let mut factors = terms;
            for batch in &pairs.batches {
                let mut len = 0;
                for run in &batch.runs {
                    let left = group.fields(0, run.fields[0]);
                    let (terms, factors) = (&mut terms[len..][..run.len], &mut factors[len..][..run.len]);
                    for step in 0..run.len {
                        let entry = |table: usize| group.frame.slot(run.entries[table] + step * steps[table]);
                        let entries =
                            [entry(0), if TANGENT { entry(1) } else { 0.0 }, if WEIGHTED { entry(2) } else { 0.0 }];
                        let (x, factor) = group.term(&left, &group.fields(1, run.fields[1] + step * stride), entries);
                        terms[step].write(x);
                        if TANGENT || WEIGHTED {
                            factors[step].write(factor);
                        }
                    }
                    len += run.len;
                }
                if batch.doubles {
                    total.double();
                }
                // SAFETY: so many have been written, with their factors if the sum has any.
                let (terms, factors) = unsafe {
                    (terms[..len].assume_init_ref(), (TANGENT || WEIGHTED).then(|| factors[..len].assume_init_ref()))
                };
                total.add(terms, factors);
            }
            for (member, total) in total.finish().into_iter().enumerate() {
                frame.set_lanes(pairs.target, lane + member * V::LANES, total.lanes());
            }
        },
    );
    W * V::LANES
}

/// For each vector, the norm and the tilts of one field, and then any tangents of them.
type Fields<V, const W: usize> = [[[V; 3]; 2]; W];

struct Group<V: Vector, const W: usize, const TANGENT: bool, const WEIGHTED: bool> {
    token: V::Token,
    frame: Frame,
    /// The value, and any tangent.
    parts: [Correlation<Address>; 2],
    lane: usize,
}

impl<V: Vector, const W: usize, const TANGENT: bool, const WEIGHTED: bool> Group<V, W, TANGENT, WEIGHTED> {
    #[inline(always)]
    fn fields(&self, side: usize, first_lane: usize) -> Fields<V, W> {
        let mut fields = [[[V::splat(self.token, 0.0); 3]; 2]; W];
        for (member, field) in fields.iter_mut().enumerate() {
            let lane = first_lane + self.lane + member * V::LANES;
            for (own, of) in field.iter_mut().zip(&self.parts) {
                for (part, rows) in own.iter_mut().zip([of.norms, of.tilts.0, of.tilts.1]) {
                    *part = V::load(self.token, self.frame.lanes([rows.0, rows.1][side], lane));
                }
            }
        }
        fields
    }

    /// The correlations of a pair, and the factors of their terms: any weight, times any tangent.
    #[inline(always)]
    fn term(&self, left: &Fields<V, W>, right: &Fields<V, W>, entries: [f64; 3]) -> ([V; W], [V; W]) {
        let (covariance, dc, weight) =
            (V::splat(self.token, entries[0]), V::splat(self.token, entries[1]), V::splat(self.token, entries[2]));
        let (mut x, mut factors) = ([covariance; W], [weight; W]);
        for member in 0..W {
            let [[n_a, u_a, v_a], [rate_a, du_a, dv_a]] = left[member];
            let [[n_b, u_b, v_b], [rate_b, du_b, dv_b]] = right[member];
            let norms = n_a * n_b;
            x[member] = (-v_b).mul_add(v_a, (-u_b).mul_add(u_a, covariance)) * norms;
            if TANGENT {
                let moved = (-du_b).mul_add(u_a, (-u_b).mul_add(du_a, dc));
                let moved = (-dv_b).mul_add(v_a, (-v_b).mul_add(dv_a, moved));
                let dx = x[member].mul_add(rate_a + rate_b, moved * norms);
                factors[member] = if WEIGHTED { dx * weight } else { dx };
            }
        }
        (x, factors)
    }
}
