//! Arithmetic on cells. Each op reads its operands' addresses from a stream.

use fearless_simd::{Simd, f64x8, prelude::*};
use macrodyn_program::{Function, LANES};
use macrodyn_special::{self as special, Ranges, arcsines, erf, erfc, exp, inverse_sqrt, rectified, tanh, tetrachoric};

use super::{Address, Memory, Op};

/// For each point: the target, `first`, two cells for each product, and the scales.
pub fn combine(products: usize, subtract: bool, scales: usize, stream: Vec<Address>) -> Op {
    fn scaled<const PRODUCTS: usize, const SUBTRACT: bool>(scales: usize) -> fn(Vec<Address>) -> Op {
        [combine_as::<PRODUCTS, SUBTRACT, 0>, combine_as::<PRODUCTS, SUBTRACT, 1>, combine_as::<PRODUCTS, SUBTRACT, 2>]
            [scales]
    }
    let added = [scaled::<0, false>, scaled::<1, false>, scaled::<2, false>];
    let subtracted = [scaled::<0, false>, scaled::<1, true>, scaled::<2, true>];
    (if subtract { subtracted } else { added })[products](scales)(stream)
}

fn combine_as<const PRODUCTS: usize, const SUBTRACT: bool, const SCALES: usize>(stream: Vec<Address>) -> Op {
    op!(|memory| {
        for point in stream.chunks_exact(2 + 2 * PRODUCTS + SCALES) {
            let mut value = memory.cell(point[1]);
            for product in 0..PRODUCTS {
                let (left, right) = (memory.cell(point[2 + 2 * product]), memory.cell(point[3 + 2 * product]));
                value = if SUBTRACT { -left } else { left }.mul_add(right, value);
            }
            for &scale in &point[2 + 2 * PRODUCTS..] {
                value *= memory.cell(scale);
            }
            memory.set_cell(point[0], value);
        }
    })
}

/// For each vector: the total's cell, and then for each of `points` the term and any weight.
pub fn sum(is_weighted: bool, points: usize, is_first_chunk: bool, stream: Vec<Address>) -> Op {
    (if is_weighted { sum_as::<2> } else { sum_as::<1> })(points, is_first_chunk, stream)
}

fn sum_as<const FACTORS: usize>(points: usize, is_first_chunk: bool, stream: Vec<Address>) -> Op {
    op!(|memory| {
        let mut rest = &stream[..];
        while let Some((&target, later)) = rest.split_first() {
            let own;
            (own, rest) = later.split_at(points * FACTORS);
            let (pairs, odd) = own.as_chunks::<FACTORS>().0.as_chunks::<2>();
            // Two totals, because one would be a single chain of dependencies.
            let mut totals = [if is_first_chunk { memory.splat(0.0) } else { memory.cell(target) }, memory.splat(0.0)];
            for pair in pairs {
                totals = [add(memory, totals[0], &pair[0]), add(memory, totals[1], &pair[1])];
            }
            if let Some(last) = odd.first() {
                totals[0] = add(memory, totals[0], last);
            }
            memory.set_cell(target, totals[0] + totals[1]);
        }
    })
}

#[inline(always)]
fn add<S: Simd>(memory: Memory<S>, total: f64x8<S>, factors: &[Address]) -> f64x8<S> {
    match *factors {
        [term, weight] => memory.cell(term).mul_add(memory.cell(weight), total),
        _ => total + memory.cell(factors[0]),
    }
}

/// For each point: the target and the arguments.
pub fn apply(function: Function, arguments: usize, stream: Vec<Address>) -> Op {
    macro_rules! each_point {
        (|$($argument:ident),*| $value:expr) => {
            op!(|memory| {
                for &[target, $($argument),*] in stream.as_chunks().0 {
                    $(let $argument = memory.cell($argument);)*
                    memory.set_cell(target, $value);
                }
            })
        };
    }
    match function {
        Function::Sqrt => each_point!(|x| x.sqrt()),
        Function::InverseSqrt => each_point!(|x| inverse_sqrt(x)),
        Function::Tanh => each_point!(|x| tanh(x)),
        Function::Exp => each_point!(|x| exp(x)),
        Function::Erf => each_point!(|x| erf(x)),
        Function::Erfc => each_point!(|x| erfc(x)),
        Function::Tetrachoric => each_point!(|h, k, correlation| tetrachoric(h, k, correlation)),
        Function::Abs => each_point!(|x| x.abs()),
        Function::Divide => each_point!(|x, y| x / y),
        Function::Times => each_point!(|x, y| x.simd_eq(0.0).select(x, x * y)),
        Function::Select => {
            each_point!(|condition, then, otherwise| condition.simd_eq(1.0).select(then, otherwise + condition))
        }
        Function::Less => each_point!(|x, y| special::apply(Function::Less, [x, y, y])),
        Function::LessOrEqual => each_point!(|x, y| special::apply(Function::LessOrEqual, [x, y, y])),
        Function::Min => each_point!(|x, y| special::apply(Function::Min, [x, y, y])),
        Function::Max => each_point!(|x, y| special::apply(Function::Max, [x, y, y])),
        Function::Asin => op!(|memory| {
            let mut ranges = Ranges::new(stream.len() / 2);
            for &[target, argument] in stream.as_chunks().0 {
                memory.set_cell(target, arcsines([memory.cell(argument)], &mut ranges)[0]);
            }
        }),
        Function::Rectified(product) => Box::new(move |frame| {
            let (frame, width) = (*frame, 1 + arguments);
            let read =
                |point: usize| stream[point * width..][1..width].iter().map(move |&address| frame.lanes(address, 0));
            let write =
                &mut |number: usize, value: f64| frame.set_lanes(stream[number / LANES * width], number % LANES, value);
            rectified(frame.level, product, (0..stream.len() / width).map(read), write);
        }),
        _ => op!(|memory| {
            let mut cells = [[0.0; LANES]; Function::ARGUMENTS];
            for point in stream.chunks_exact(1 + arguments) {
                for (cell, &address) in cells.iter_mut().zip(&point[1..]) {
                    *cell = memory.cell(address).into();
                }
                memory.set_cell(point[0], lane_by_lane(function, &cells[..arguments]).simd_into(memory.simd));
            }
        }),
    }
}

#[inline(never)]
fn lane_by_lane(function: Function, arguments: &[[f64; LANES]]) -> [f64; LANES] {
    std::array::from_fn(|lane| function.apply_to(arguments.iter().map(|argument| argument[lane])))
}
