//! Averages of one product that wait for a full vector.

use std::ops::Range;

use itertools::Itertools;
use macrodyn_program::{Function, LANES, Rectified};

use super::{Arguments, Write, formula::Formula, place, registers::Registers};
use crate::level::VectorLevel;

/// What a product comes to where some of its fields are the same.
#[derive(Clone, Copy)]
pub struct Merged {
    pub product: Rectified,
    factor: f64,
    /// The place of each of its covariances among the arguments, and then zeros.
    sources: [u8; Function::ARGUMENTS],
    /// The product as it was given, and the place of each of its arguments among those covariances.
    whole: Rectified,
    arguments: [u8; Function::ARGUMENTS],
}

impl Merged {
    /// The digits of `kind`, in the factorial base, are for each field the first that is the same.
    pub fn new(whole: Rectified, mut kind: usize) -> Self {
        let mut firsts = vec![0; whole.count.into()];
        for (field, first) in firsts.iter_mut().enumerate().rev() {
            (*first, kind) = (kind % (field + 1), kind / (field + 1));
        }
        let (mut factor, mut kept) = (1.0, Vec::new());
        for &first in firsts.iter().unique() {
            let members = firsts.iter().zip(whole.powers()).filter(|own| *own.0 == first);
            let powers = members.map(|(_, &power)| i32::from(power)).collect_vec();
            let [above, below] = Rectified::merging(&powers);
            factor *= above / below;
            kept.push((powers.iter().sum::<i32>(), first));
        }
        // In the order of their powers, so that more kinds share a batch.
        let (powers, kept): (Vec<i32>, Vec<_>) = kept.into_iter().sorted().unzip();
        let product = Rectified::new(&powers).expect("merging adds no field and no degree");
        let [mut sources, mut arguments] = [[0; Function::ARGUMENTS]; 2];
        for (source, (row, column)) in sources.iter_mut().zip(product.pairs()) {
            *source = place(firsts.len(), kept[row], kept[column]) as u8;
        }
        let merged = |field: usize| kept.iter().position(|&own| own == firsts[field]).expect("each first is kept");
        for (argument, (row, column)) in arguments.iter_mut().zip(whole.pairs()) {
            *argument = place(kept.len(), merged(row), merged(column)) as u8;
        }
        Self { product, factor, sources, whole, arguments }
    }
}

pub struct Batch {
    pub product: Rectified,
    formula: Formula,
    covariances: Arguments,
    /// For each lane, the numbers of the averages that it stands for, and what they were.
    owners: Vec<(Range<usize>, Merged)>,
}

impl Batch {
    pub fn new(product: Rectified) -> Self {
        Self {
            product,
            formula: Formula::new(product),
            covariances: Default::default(),
            owners: Vec::with_capacity(LANES),
        }
    }

    /// Takes one lane of some arguments, and says whether the batch is full.
    #[inline]
    pub fn add(&mut self, merged: &Merged, arguments: &Arguments, lane: usize, numbers: Range<usize>) -> bool {
        let own = self.owners.len() % LANES;
        for (lanes, &source) in self.covariances.iter_mut().zip(&merged.sources) {
            lanes[own] = arguments[usize::from(source)][lane];
        }
        self.owners.push((numbers, *merged));
        self.owners.len() == LANES
    }

    pub fn flush(&mut self, level: VectorLevel, registers: &mut Registers, write: Write) {
        if self.owners.is_empty() {
            return;
        }
        let values = registers.run(level, &self.formula, &self.covariances, self.owners.len());
        for (lane, ((numbers, merged), value)) in self.owners.iter().zip(values).enumerate() {
            // With a δ, to merge parallel fields in two turns is not the same as to merge them at once.
            let scalar = || merged.whole.average(&merged.arguments.map(|own| self.covariances[usize::from(own)][lane]));
            // Adding zero keeps a sign off a product that vanishes.
            let value = if value.is_finite() { merged.factor * value + 0.0 } else { scalar() };
            numbers.clone().for_each(|number| write(number, value));
        }
        self.owners.clear();
    }
}
