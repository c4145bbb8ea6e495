//! The code of one strip: a nest's loops, written out as addresses.
//!
//! An op applies one kernel to a chunk of loop points. So no index arithmetic is left at run
//! time, and a triangle costs no more than a square. Every address is checked here, once.

use std::{ops::Range, sync::Arc};

use itertools::Itertools;
use macrodyn_program::{Instruction, LANES, Nest, Operand, Pass};

use super::{
    Cell,
    buffers::Allocation,
    kernels::{
        Address, Op, arithmetic,
        correlations::{self, Pairs},
        moves::{self, Loads, Moves, Permute, QUARTET},
    },
    pairs,
    strips::{Access, Lanes},
};

/// A loop point, as the writer visits it.
#[derive(Clone, Copy, Default)]
struct Point {
    number: usize,
    indices: [usize; 2],
    in_chunk: usize,
}

pub struct Writer<'n> {
    nest: &'n Nest,
    code: Vec<&'n Instruction>,
    lanes: &'n Lanes,
    allocation: &'n Allocation,
    /// The vectors of the strip, and its lanes without a last half that is spare.
    width: usize,
    used_lanes: usize,
    /// Known if the code is for one strip only.
    first_vector: Option<usize>,
    slots: usize,
    /// Those that have not been made an op yet.
    loads: Loads,
    ops: Vec<Op>,
}

fn points(pass: &Pass) -> Vec<[usize; 2]> {
    let extent = |position: usize| pass.loops.get(position).copied().unwrap_or(1);
    let all = (0..extent(0)).cartesian_product(0..extent(1));
    all.filter(|(first, second)| !pass.triangular || first < second).map(Into::into).collect()
}

/// The moves that are listed under a key.
fn listed<K>(lists: &mut Vec<(K, Moves)>, key: K, is_same: fn(&K, &K) -> bool) -> &mut Moves {
    let position = lists.iter().position(|(known, _)| is_same(known, &key)).unwrap_or_else(|| {
        lists.push((key, Moves::default()));
        lists.len() - 1
    });
    &mut lists[position].1
}

impl<'n> Writer<'n> {
    pub fn new(
        nest: &'n Nest,
        lanes: &'n Lanes,
        allocation: &'n Allocation,
        used_lanes: usize,
        first_vector: Option<usize>,
        slots: usize,
    ) -> Self {
        let code = nest.code().map(|(_, instruction)| instruction).collect();
        let (width, loads) = (used_lanes.div_ceil(LANES), Loads::default());
        Self { nest, code, lanes, allocation, width, used_lanes, first_vector, slots, loads, ops: Vec::new() }
    }

    pub fn write(mut self) -> Vec<Op> {
        self.loads.numbers =
            self.allocation.numbers.iter().enumerate().map(|(at, &own)| (self.cell(at), own)).collect();
        for (pass, order) in self.nest.passes.iter().zip(&self.allocation.order) {
            let all = points(pass);
            let is_chunked = order.iter().any(|&source| self.allocation.buffers[source].is_chunked);
            let chunks = if is_chunked { all.len().div_ceil(self.allocation.chunk).max(1) } else { 1 };
            for chunk in 0..chunks {
                let numbers = chunk * all.len() / chunks..(chunk + 1) * all.len() / chunks;
                let point = |(in_chunk, number)| Point { number, indices: all[number], in_chunk };
                let points = numbers.enumerate().map(point).collect_vec();
                order.iter().for_each(|&source| self.instruction(source, &points, chunk == 0));
                self.flush_loads();
            }
        }
        self.flush_loads();
        if !self.nest.result.source().is_some_and(|source| self.is_in_place(source)) {
            let results = self.vectors().map(|vector| self.address(self.nest.result, vector, Point::default()));
            let images = self.lanes.images(self.nest);
            let reach = images.iter().flat_map(|image| image.iter()).map(Access::reach).fold(0, usize::max);
            self.ops.push(moves::store(results.collect(), self.slot(self.nest.target, reach), images));
        }
        self.ops
    }

    fn vectors(&self) -> Range<usize> {
        0..self.width
    }

    fn flush_loads(&mut self) {
        self.ops.extend(std::mem::take(&mut self.loads).into_op(self.width));
    }

    fn instruction(&mut self, source: usize, points: &[Point], is_first_chunk: bool) {
        let (instruction, own) = (self.code[source], Operand::Value(source));
        let stream = || {
            let operands = std::iter::once(own).chain(instruction.operands()).collect_vec();
            let places = points.iter().cartesian_product(self.vectors()).cartesian_product(operands);
            places.map(|((&point, vector), operand)| self.address(operand, vector, point)).collect()
        };
        let op = match instruction {
            Instruction::Load { strides, .. } => return self.load(source, self.lanes.accesses(strides), points),
            Instruction::Combine { subtract, products, scales, .. } => {
                arithmetic::combine(products.len(), *subtract, scales.len(), stream())
            }
            Instruction::Apply { function, arguments } => arithmetic::apply(*function, arguments.len(), stream()),
            Instruction::Sum { weight, .. } => {
                let mut stream = Vec::new();
                for vector in self.vectors() {
                    let terms = points.iter().cartesian_product(instruction.operands());
                    stream.push(self.address(own, vector, Point::default()));
                    stream.extend(terms.map(|(&point, operand)| self.address(operand, vector, point)));
                }
                arithmetic::sum(weight.is_some(), points.len(), is_first_chunk, stream)
            }
            Instruction::Correlations(sum) => {
                self.address(own, self.width - 1, Point::default());
                let sum = pairs::addressed(sum, self.slots, |operand, extent| self.row(operand, extent));
                correlations::sum(Pairs::new(
                    sum,
                    self.address(own, 0, Point::default()),
                    self.used_lanes,
                    self.width * LANES,
                ))
            }
        };
        self.flush_loads();
        self.ops.push(op);
    }

    fn load(&mut self, source: usize, accesses: Arc<[Access]>, points: &[Point]) {
        let own = Operand::Value(source);
        let slots = points.iter().map(|&point| self.first_slot(source, point)).collect_vec();
        if self.allocation.buffers[source].is_uniform {
            let entries =
                points.iter().zip(slots).map(|(&point, slot)| [self.address(own, 0, point), self.slot(slot, 0)]);
            let entries = entries.collect_vec();
            return self.loads.broadcasts.extend(entries);
        }
        // The first point of each move and how many it takes. The last quartet of a run may overlap the one before.
        let mut moves = Vec::new();
        for run in (0..points.len()).collect_vec().chunk_by(|&point, &next| slots[point] + 1 == slots[next]) {
            match run.len().checked_sub(QUARTET) {
                Some(last) => {
                    moves.extend((0..run.len()).step_by(QUARTET).map(|first| (run[first.min(last)], QUARTET)))
                }
                None => moves.extend(run.iter().map(|&point| (point, 1))),
            }
        }
        let reach = accesses.iter().map(Access::reach).fold(0, usize::max);
        for (first, count) in moves {
            let (span, slot) = (&points[first..][..count], slots[first]);
            let list = |moves: &mut Moves, entry| {
                if count == 1 { &mut moves.singles } else { &mut moves.quartets }.push(entry)
            };
            self.address(own, self.width - 1, span[count - 1]);
            let Some(first_vector) = self.first_vector else {
                let entry = [self.address(own, 0, span[0]), self.slot(slot, reach + count - 1)];
                list(listed(&mut self.loads.by_vector, accesses.clone(), Arc::ptr_eq), entry);
                continue;
            };
            for vector in self.vectors() {
                if self.contiguous_slot(source, vector, span[0]).is_some() {
                    continue;
                }
                let (cell, (offset, access)) =
                    (self.address(own, vector, span[0]), accesses[first_vector + vector].anchored());
                let entry = [cell, self.slot(slot + offset, access.reach() + count - 1)];
                match (count, access, self.permute(cell, access.slots().map(|lane| slot + offset + lane as usize))) {
                    (1, Access::Broadcast(_), _) => self.loads.broadcasts.push(entry),
                    (1, _, Some(permute)) => self.loads.permutes.push(permute),
                    _ => list(listed(&mut self.loads.fixed, access, Access::eq), entry),
                }
            }
        }
    }

    fn permute(&self, cell: Address, slots: [usize; LANES]) -> Option<Permute> {
        let (first, last) = slots.iter().map(|slot| slot / LANES).minmax().into_option()?;
        slots.iter().all(|slot| [first, last].contains(&(slot / LANES))).then(|| Permute {
            cell,
            lines: [first, last].map(|line| self.slot(line * LANES, LANES - 1)),
            offsets: slots.map(|slot| (slot - first * LANES) as u32),
            places: slots.map(|slot| (slot % LANES + LANES * usize::from(slot / LANES != first)) as u8),
        })
    }

    fn row(&self, operand: Operand, extent: usize) -> Address {
        assert!(operand.source().is_some_and(|source| self.allocation.buffers[source].is_dense));
        let start = self.allocation.buffers[operand.source().unwrap_or_default()].start;
        self.cell(start + extent * self.width - 1);
        self.cell(start)
    }

    fn first_slot(&self, load: usize, point: Point) -> usize {
        let Instruction::Load { start, loop_strides, .. } = self.code[load] else {
            unreachable!("only loads have slots")
        };
        start + loop_strides.iter().zip(point.indices).map(|(stride, index)| stride * index).sum::<usize>()
    }

    /// Whether an instruction writes the nest's tensor itself. Spare lanes go to its padding.
    fn is_in_place(&self, source: usize) -> bool {
        self.first_vector.is_some()
            && self.nest.target.is_multiple_of(LANES)
            && self.nest.symmetry.is_empty()
            && self.nest.result.source() == Some(source)
            && !matches!(self.code[source], Instruction::Load { .. })
    }

    /// The first of eight slots that hold one vector of a value, if there are such.
    fn contiguous_slot(&self, source: usize, vector: usize, point: Point) -> Option<usize> {
        let vector = self.first_vector? + vector;
        match self.code[source] {
            Instruction::Load { strides, .. } if !self.allocation.buffers[source].is_dense => {
                let Access::Contiguous(offset) = self.lanes.accesses(strides)[vector] else { return None };
                Some(self.first_slot(source, point) + offset as usize)
            }
            _ => self.is_in_place(source).then_some(self.nest.target + vector * LANES),
        }
    }

    fn address(&self, operand: Operand, vector: usize, point: Point) -> Address {
        let (source, point) = match operand {
            Operand::Value(source) => (source, point),
            Operand::Along(source, along) => {
                (source, Point { number: point.indices[along], indices: [point.indices[along], 0], ..point })
            }
            Operand::Number(number) => {
                let cell = self.allocation.numbers.iter().position(|known| known.to_bits() == number.to_bits());
                return self.cell(cell.expect("all numbers were listed"));
            }
        };
        if let Some(slot) = self.contiguous_slot(source, vector, point) {
            return self.slot(slot, LANES - 1) - bytes(self.slots * size_of::<f64>());
        }
        let buffer = self.allocation.buffers[source];
        let position = match (buffer.varies, buffer.is_chunked) {
            (false, _) => 0,
            (true, false) => point.number,
            (true, true) => point.in_chunk,
        };
        self.cell(buffer.start + if buffer.is_uniform { position } else { position * self.width + vector })
    }

    /// The address of a slot, from which a kernel goes up to `reach` further.
    fn slot(&self, slot: usize, reach: usize) -> Address {
        assert!(slot + reach < self.slots, "the kernels rely on this");
        bytes(slot * size_of::<f64>())
    }

    fn cell(&self, cell: usize) -> Address {
        assert!(cell < self.allocation.cells, "the kernels rely on this");
        bytes(cell * size_of::<Cell>())
    }
}

fn bytes(count: usize) -> Address {
    count.try_into().expect("the sizes have a limit")
}
