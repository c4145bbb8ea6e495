//! The sums of arcsines of a small model, from one list of all their pairs. Loops over so few fields would cost as much as
//! their arithmetic.

use fearless_simd::f64x4;
use itertools::Itertools;
use macrodyn_program::{HALF_LANES, PairSum};
use macrodyn_special::{Ranges, Vector, arcsines};

use super::{Address, Frame, Op};

/// The most vectors of four lanes, which all go side by side.
pub const WIDTH: usize = 4;

struct Pair {
    /// The points of the two fields in the rows of the norms, and of each tilt.
    points: [[Address; 2]; 3],
    covariance: u32,
}

/// Pairs that all count alike, and what then becomes of the totals: they are stored at an address, or else doubled.
struct Part {
    pairs: Vec<Pair>,
    target: Option<Address>,
}

/// Each sum comes with its target, and has no tangent and no weights. A point of a row has `lanes`, a multiple of 4.
pub fn sums(sums: &[(PairSum<Address>, Address)], lanes: usize) -> Op {
    let mut parts = Vec::new();
    for &(PairSum { extents: (firsts, seconds), symmetric, value, .. }, target) in sums {
        let pair = |(first, second): (usize, usize)| {
            let (point, table) = (|own: usize| (own * lanes * size_of::<f64>()) as Address, value.covariances);
            Pair {
                points: [value.norms, value.tilts.0, value.tilts.1]
                    .map(|rows| [rows.0 + point(first), rows.1 + point(second)]),
                covariance: (table.start + first * table.row_stride + second * table.column_stride) as u32,
            }
        };
        let all = (0..firsts).cartesian_product(0..seconds);
        parts.extend(
            symmetric
                .then(|| Part { pairs: all.clone().filter(|own| own.0 < own.1).map(pair).collect(), target: None }),
        );
        parts.push(Part {
            pairs: all.filter(|own| !symmetric || own.0 == own.1).map(pair).collect(),
            target: Some(target),
        });
    }
    let widths: [_; WIDTH] = [side_by_side::<1>, side_by_side::<2>, side_by_side::<3>, side_by_side::<4>];
    widths[lanes / HALF_LANES - 1](parts)
}

fn side_by_side<const W: usize>(parts: Vec<Part>) -> Op {
    Box::new(move |frame| macrodyn_special::dispatch!(frame.level, simd => add_up::<f64x4<_>, W>(simd, *frame, &parts)))
}

#[inline(always)]
fn add_up<V: Vector, const W: usize>(token: V::Token, frame: Frame, parts: &[Part]) {
    let mut totals = [V::splat(token, 0.0); W];
    for part in parts {
        let mut ranges = Ranges::new(part.pairs.len());
        for &Pair { points: [n, u, v], covariance } in &part.pairs {
            let mut correlations = [V::splat(token, frame.slot(covariance as usize)); W];
            for (member, x) in correlations.iter_mut().enumerate() {
                macro_rules! at {
                    ($point:expr) => {
                        V::load(token, frame.lanes($point, member * V::LANES))
                    };
                }
                *x = (-at!(v[0])).mul_add(at!(v[1]), (-at!(u[0])).mul_add(at!(u[1]), *x)) * (at!(n[0]) * at!(n[1]));
            }
            let angles = arcsines(correlations, &mut ranges);
            for member in 0..W {
                totals[member] = totals[member] + angles[member];
            }
        }
        for (member, total) in totals.iter_mut().enumerate() {
            match part.target {
                Some(target) => {
                    frame.set_lanes(target, member * V::LANES, std::mem::replace(total, V::splat(token, 0.0)).lanes())
                }
                None => *total = *total + *total,
            }
        }
    }
}
