//! Which rows are held out.

use itertools::Itertools;
use rand::{Rng, RngExt, seq::SliceRandom};

use crate::data::Data;

/// For regression, each so many rows of neighbouring targets count as a class.
const STRATUM: usize = 20;

/// The training rows and the held-out ones. Each class has its share of both to within a row, and a training row.
pub fn split(data: &Data, held_out: f64, random: &mut impl Rng) -> [Vec<usize>; 2] {
    let value = |row: &usize| data.values[*row];
    let mut rows = (0..data.rows()).collect_vec();
    rows.shuffle(random);
    rows.sort_by(|left, right| value(left).total_cmp(&value(right)));
    let strata = match data.labels.is_empty() {
        true => rows.chunks_mut(STRATUM).collect_vec(),
        false => rows.chunk_by_mut(|left, right| value(left) == value(right)).collect(),
    };
    // What rounding leaves of one share goes to the next, so that the whole is right too.
    let (mut parts, mut owed) = ([Vec::new(), Vec::new()], random.random::<f64>());
    for stratum in strata {
        stratum.shuffle(random);
        owed = owed.fract() + held_out * stratum.len() as f64;
        let (held, kept) = stratum.split_at((owed as usize).min(stratum.len() - 1));
        parts[0].extend(kept);
        parts[1].extend(held);
    }
    parts
}
