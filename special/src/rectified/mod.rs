//! Many [`Rectified`] averages at once.
//!
//! In a sum over units, a field often comes twice. So the averages are sorted by which of their fields are the same, and
//! each kind goes through a formula of its own, eight at a time. Fields that depend on each other in any other way are left
//! to the scalar definition.

mod angle;
mod batch;
mod formula;
mod orthant;
mod registers;

use std::cell::RefCell;

use fearless_simd::{Simd, f64x8, prelude::*};
use macrodyn_program::{Function, LANES, Rectified};

use self::{
    batch::{Batch, Merged},
    registers::Registers,
};
use crate::level::VectorLevel;

const FIELDS: usize = 4;
/// The ways for each field to be one of those up to itself.
const KINDS: usize = 24;

type Arguments = [[f64; LANES]; Function::ARGUMENTS];
/// Takes the number of an average, and its value.
type Write<'w> = &'w mut dyn FnMut(usize, f64);
/// For each kind that has been met, what it comes to and the number of its batch.
type Kinds = [Option<(Merged, usize)>; KINDS];

#[derive(Default)]
struct Sorter {
    products: Vec<(Rectified, Kinds)>,
    batches: Vec<Batch>,
    registers: Registers,
}

thread_local! {
    static SORTER: RefCell<Sorter> = RefCell::default();
}

/// The place of the covariance of two of `count` fields.
const fn place(count: usize, first: usize, second: usize) -> usize {
    let (row, column) = if first < second { (first, second) } else { (second, first) };
    row * (2 * count - row - 1) / 2 + column
}

/// The kind of each lane, and as bits the lanes that only repeat the one before, as spare ones do.
#[inline(always)]
fn sort<S: Simd, const COUNT: usize>(simd: S, arguments: &Arguments) -> ([f64; LANES], u64) {
    let mut kinds = f64x8::splat(simd, 0.0);
    macro_rules! entry {
        ($row:expr, $column:expr) => {
            f64x8::simd_from(simd, arguments[place(COUNT, $row, $column)])
        };
    }
    for field in 1..COUNT {
        let mut first = f64x8::splat(simd, field as f64);
        for earlier in (0..field).rev() {
            let mut is_same = entry!(earlier, 0).simd_eq(entry!(field, 0));
            for other in 1..COUNT {
                is_same &= entry!(earlier, other).simd_eq(entry!(field, other));
            }
            first = is_same.select(f64x8::splat(simd, earlier as f64), first);
        }
        kinds = kinds * (field + 1) as f64 + first;
    }
    let mut repeats = !1;
    for &lanes in &arguments[..COUNT * (COUNT + 1) / 2] {
        let lanes = f64x8::simd_from(simd, lanes);
        repeats &= lanes.simd_eq(lanes.rotate_elements_right::<1>()).to_bitmask();
        if repeats == 0 {
            break;
        }
    }
    (kinds.into(), repeats)
}

/// Takes vectors of averages, each as its arguments. Their values come in any order.
pub fn rectified(
    level: VectorLevel,
    product: Rectified,
    vectors: impl Iterator<Item = impl Iterator<Item = [f64; LANES]>>,
    write: Write,
) {
    let (mut arguments, count) = (Arguments::default(), usize::from(product.count));
    SORTER.with_borrow_mut(|sorter| {
        let known = sorter.products.iter().position(|own| own.0 == product).unwrap_or_else(|| {
            sorter.products.push((product, Default::default()));
            sorter.products.len() - 1
        });
        dispatch!(level, simd => for (vector, given) in vectors.enumerate() {
        for (lanes, given) in arguments.iter_mut().zip(given) {
        *lanes = given;
        }
                   let sorted = match count {
                       1 => sort::<_, 1>(simd, &arguments),
                       2 => sort::<_, 2>(simd, &arguments),
                       3 => sort::<_, 3>(simd, &arguments),
                       _ => sort::<_, FIELDS>(simd, &arguments),
                   };
                   sorter.add(level, known, vector * LANES, &arguments, sorted, write);
               });
        sorter.batches.iter_mut().for_each(|batch| batch.flush(level, &mut sorter.registers, write));
    });
}

impl Sorter {
    fn add(
        &mut self,
        level: VectorLevel,
        product: usize,
        first: usize,
        arguments: &Arguments,
        (kinds, repeats): ([f64; LANES], u64),
        write: Write,
    ) {
        let Self { products, batches, registers } = self;
        let (product, known) = &mut products[product];
        for lane in (0..LANES).filter(|lane| repeats >> lane & 1 == 0) {
            let kind = kinds[lane] as u8;
            let (merged, batch) = known[usize::from(kind)].get_or_insert_with(|| {
                let merged = Merged::new(*product, kind.into());
                let batch = batches.iter().position(|own| own.product == merged.product).unwrap_or_else(|| {
                    batches.push(Batch::new(merged.product));
                    batches.len() - 1
                });
                (merged, batch)
            });
            let numbers = first + lane..first + lane + 1 + (repeats >> (lane + 1)).trailing_ones() as usize;
            if batches[*batch].add(merged, arguments, lane, numbers) {
                batches[*batch].flush(level, registers, write);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::array::from_fn;

    use itertools::Itertools;

    use super::*;

    /// Each way to take four of some vectors, two pairs of which are nearly parallel, and one of which is zero.
    fn covariances(product: Rectified, angle: f64) -> Vec<Vec<f64>> {
        let vectors = [
            [0.9, 0.1, -0.2, 0.3, 0.0],
            [0.1, -0.7, 0.05, 0.1, 0.2],
            [1.8, 0.2, -0.4 + angle, 0.6, angle],
            [-0.1 + angle, 0.7, -0.05, -0.1 - angle, -0.2],
            [0.02, 0.03, 1.1, -0.01, 0.04],
            [1.0, -0.6, -0.15, 0.4, 0.2],
            [0.0; 5],
        ];
        let of = |fields: Vec<&[f64; 5]>| {
            let dot = |(row, column): (usize, usize)| fields[row].iter().zip(fields[column]).map(|(x, y)| x * y).sum();
            product.pairs().map(dot).collect()
        };
        (0..product.count).map(|_| &vectors).multi_cartesian_product().map(of).collect()
    }

    #[test]
    fn they_are_the_scalar_averages() {
        let powers: [&[i32]; 9] =
            [&[2], &[0, 0], &[1, 1], &[1, -1], &[0, 1, 1], &[-1, 2, 1], &[0, 0, 1, 1], &[0, 0, 0, 0], &[1, 1, 1, 2]];
        for (powers, angle) in powers.into_iter().cartesian_product([1.0, 0.1, 1e-3, 1e-5]) {
            let product = Rectified::new(powers).unwrap();
            let cases = covariances(product, angle);
            for level in VectorLevel::available() {
                let (mut values, last) = (vec![f64::NAN; cases.len()], cases.len() - 1);
                let read = |first: usize| {
                    let cases = &cases;
                    (0..cases[0].len()).map(move |at| from_fn(|lane| cases[(first + lane).min(last)][at]))
                };
                rectified(level, product, (0..=last).step_by(LANES).map(read), &mut |case, own| {
                    values[case.min(last)] = own
                });
                for (case, value) in cases.iter().zip(values) {
                    let exact = product.average(case);
                    let is_close = (value - exact).abs() < 2e-14 * exact.abs().max(1.0);
                    assert!(is_close, "{level}: {powers:?} at {case:?} is {value}, and not {exact}");
                }
            }
        }
    }

    /// Two fields are the same, and the third is so but for its last bit.
    #[test]
    fn equal_and_parallel_fields_are_merged_at_once() {
        let (product, near) = (Rectified::new(&[0, -1, 1, 0]).unwrap(), 0.7_f64.next_down());
        let case = [0.7, 0.7, near, 0.2, 0.7, near, 0.2, 0.7, 0.2, 1.0];
        let (mut values, vectors) = ([f64::NAN; LANES], [case.map(|own| [own; LANES]).into_iter()].into_iter());
        rectified(VectorLevel::best(), product, vectors, &mut |lane, own| values[lane] = own);
        assert_eq!(values, [product.average(&case); LANES]);
    }

    #[test]
    fn a_covariance_that_is_not_finite_gives_nan() {
        let product = Rectified::new(&[0, 0]).unwrap();
        for case in [[1.0, f64::NAN, 1.0], [f64::INFINITY, 0.5, 1.0], [f64::INFINITY; 3]] {
            let mut values = [0.0; LANES];
            rectified(
                VectorLevel::best(),
                product,
                [case.map(|own| [own; LANES]).into_iter()].into_iter(),
                &mut |lane, own| values[lane] = own,
            );
            assert!(values.iter().all(|value| value.is_nan()), "{case:?}");
        }
    }
}
