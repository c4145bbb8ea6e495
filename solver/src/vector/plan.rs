//! A nest with its loops written out as addresses.
//!
//! The lanes are cut into *strips* of a few vectors, each computed from start to end in a
//! scratch area that stays in cache. An [`Op`] applies one kernel to a chunk of loop points,
//! and reads its operands' addresses from a stream that is the same for every strip. So no
//! index arithmetic is left at run time, and a triangle costs no more than a square.

use std::{collections::HashMap, ops::Range};

use itertools::Itertools;
use macrodyn_program::{Function, Instruction, Nest, Operand, Pass};

use super::{
    Cell,
    strips::{Lanes, Spreads},
};

/// The vectors that one op handles: enough to hide its dispatch, few enough to stay in cache.
const CHUNK: usize = 64;
/// A strip's scratch area should fit the first-level cache.
const STRIP_CELLS: usize = 352;
/// Below this many vector operations, waking other threads costs more than it saves.
const THREADED_WORK: usize = 60_000;

/// A kernel, and the addresses that it takes. Those of cells and slots are in bytes.
#[derive(Clone, Copy, Debug)]
pub enum Kernel {
    /// For each point: the target cell and the first slot.
    Load { spreads: usize },
    /// For each point: the target, `first`, two cells for each product, and the scales.
    Combine { products: usize, scales: usize, subtract: bool, first_is_slot: bool },
    /// For each point: the target and the arguments.
    Apply { function: Function, arguments: usize },
    /// For each vector: the total's cell, and then for each point the term and the weight.
    Sum { arcsine: bool, weight: Weight, is_first_chunk: bool },
    /// A sum of arcsines of (slot − products) × two scales, which is how a correlation under a
    /// tilted measure looks. It takes the addresses of that combination in place of the term's.
    Correlations { products: usize, weight: Weight, is_first_chunk: bool },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Weight {
    None,
    Cell,
    Slot,
}

#[derive(Clone, Debug)]
pub struct Op {
    pub kernel: Kernel,
    /// The vectors of the strip that it works on.
    pub vectors: Range<usize>,
    /// The loop points for each vector.
    pub points: usize,
    /// Where its part of the stream starts, and how long that is for each vector.
    pub start: usize,
    pub stride: usize,
}

/// Only [`Plan::new`] makes one, so its addresses are within `cells` and `reach`.
#[derive(Debug)]
pub struct Plan {
    pub(super) strips: usize,
    pub(super) vectors: usize,
    /// Vectors in a strip. The last may have fewer.
    pub(super) width: usize,
    pub(super) ops: Vec<Op>,
    pub(super) stream: Vec<u32>,
    /// The first cells hold these.
    pub(super) numbers: Vec<f64>,
    pub(super) loads: Vec<Spreads>,
    /// For each vector of a strip, the cell of its result.
    pub(super) results: Vec<u32>,
    pub(super) target: usize,
    pub(super) targets: Vec<Spreads>,
    /// Cells of scratch.
    pub cells: usize,
    /// The highest slot that is read or written.
    pub(super) reach: usize,
    /// Vector operations in all.
    work: usize,
}

/// Where an instruction's values are kept.
#[derive(Clone, Copy)]
enum Home {
    /// From this cell on, for every vector of the strip and each of so many points.
    Row(usize, usize),
    /// From this cell on, for the current chunk.
    Chunk(usize),
    /// Nowhere: it is the same in all lanes, and its readers take it from the workspace.
    Slot,
    /// Nowhere: the sum that reads it computes it in registers.
    Registers,
}

/// A loop point, as the planner visits it.
#[derive(Clone, Copy)]
struct Place {
    vector: usize,
    point: usize,
    indices: [usize; 2],
    in_chunk: usize,
}

struct Planner<'n> {
    plan: Plan,
    code: Vec<(&'n Instruction, usize)>,
    homes: Vec<Home>,
}

fn points(pass: &Pass) -> Vec<[usize; 2]> {
    let extent = |position: usize| pass.loops.get(position).copied().unwrap_or(1);
    let all = (0..extent(0)).cartesian_product(0..extent(1));
    all.filter(|(first, second)| !pass.triangular || first < second).map(Into::into).collect()
}

/// The one operand of an instruction that can be read straight from the workspace.
fn slot_operand(instruction: &Instruction) -> Option<usize> {
    match instruction {
        Instruction::Combine { .. } => Some(0),
        Instruction::Sum { weight: Some(_), .. } => Some(1),
        _ => None,
    }
}

impl Plan {
    pub fn is_worth_threads(&self) -> bool {
        self.work >= THREADED_WORK && self.strips > 1
    }

    pub fn new(nest: &Nest) -> Self {
        let code = nest
            .passes
            .iter()
            .enumerate()
            .flat_map(|(at, pass)| pass.code.iter().map(move |own| (own, at)))
            .collect_vec();
        let operands = code.iter().flat_map(|(instruction, _)| instruction.operands()).chain([nest.result]);
        let numbers =
            operands.filter_map(|operand| if let Operand::Number(number) = operand { Some(number) } else { None });
        let numbers = numbers.unique_by(|number| number.to_bits()).collect_vec();
        let lanes = Lanes::of(nest);
        let work: usize = nest.passes.iter().map(|pass| pass.points() * pass.code.len()).sum();
        let plan = Self {
            strips: 0,
            vectors: lanes.vectors(),
            width: 1,
            ops: Vec::new(),
            stream: Vec::new(),
            cells: 0,
            numbers,
            loads: Vec::new(),
            results: Vec::new(),
            target: nest.target,
            targets: Vec::new(),
            reach: 0,
            work: work * lanes.vectors(),
        };
        let mut planner = Planner { plan, code, homes: Vec::new() };
        let row_cells = planner.assign_homes(nest);
        let widest = (STRIP_CELLS / row_cells.max(1)).clamp(1, CHUNK.min(lanes.vectors()));
        planner.plan.width = lanes.vectors().div_ceil(lanes.vectors().div_ceil(widest));
        planner.plan.strips = lanes.vectors().div_ceil(planner.plan.width);
        planner.assign_homes(nest);
        planner.write_ops(nest, &lanes);
        planner.plan
    }
}

impl Planner<'_> {
    fn is_slot(&self, source: usize, readers: &[(usize, usize)]) -> bool {
        matches!(self.code[source].0, Instruction::Load { strides, .. } if strides.iter().all(|&stride| stride == 0))
            && readers.iter().all(|&(reader, position)| slot_operand(self.code[reader].0) == Some(position))
    }

    fn is_correlation(&self, source: usize, readers: &[Vec<(usize, usize)>]) -> bool {
        let (Instruction::Combine { first, subtract: true, products, scales }, pass) = self.code[source] else {
            return false;
        };
        matches!(readers[source][..], [(reader, 0)] if matches!(self.code[reader], (Instruction::Sum { arcsine: true, .. }, own) if own == pass))
            && !products.is_empty()
            && scales.len() == 2
            && first.source().is_some_and(|first| self.is_slot(first, &readers[first]))
    }

    /// Gives each value its cells, and returns how many of them are rows.
    fn assign_homes(&mut self, nest: &Nest) -> usize {
        let mut readers = vec![Vec::new(); self.code.len()];
        for (reader, (instruction, _)) in self.code.iter().enumerate() {
            for (position, operand) in instruction.operands().into_iter().enumerate() {
                operand.source().into_iter().for_each(|source| readers[source].push((reader, position)));
            }
        }
        let in_registers = (0..self.code.len()).map(|source| self.is_correlation(source, &readers)).collect_vec();
        let read_at = |&(reader, _): &(usize, usize)| if in_registers[reader] { readers[reader][0].0 } else { reader };
        let (mut cells, mut row_cells) = (self.plan.numbers.len(), 0);
        // The first cell of each chunk area, and the last instruction that reads what it holds.
        let mut chunks: Vec<(usize, usize)> = Vec::new();
        self.homes.clear();
        for (source, &(instruction, pass)) in self.code.iter().enumerate() {
            let (readers, is_result) = (&readers[source], nest.result.source() == Some(source));
            let is_sum = matches!(instruction, Instruction::Sum { .. });
            self.homes.push(if in_registers[source] {
                Home::Registers
            } else if !is_result && self.is_slot(source, readers) {
                Home::Slot
            } else if is_sum || is_result || readers.iter().any(|&(reader, _)| self.code[reader].1 != pass) {
                let points = if is_sum { 1 } else { nest.passes[pass].points() };
                let start = cells;
                cells += points * self.plan.width;
                row_cells += points * self.plan.width;
                Home::Row(start, points)
            } else {
                let free = chunks.iter().position(|&(_, last_reader)| last_reader <= source).unwrap_or_else(|| {
                    chunks.push((cells, 0));
                    // The odd cell keeps the areas from falling on the same cache sets.
                    cells += CHUNK + 1;
                    chunks.len() - 1
                });
                chunks[free].1 = readers.iter().map(read_at).fold(source, usize::max);
                Home::Chunk(chunks[free].0)
            });
        }
        self.plan.cells = cells;
        row_cells
    }

    fn write_ops(&mut self, nest: &Nest, lanes: &Lanes) {
        let width = self.plan.width;
        let mut spreads = HashMap::new();
        for (instruction, _) in &self.code {
            if let Instruction::Load { strides, .. } = instruction {
                spreads.entry(strides.clone()).or_insert_with(|| {
                    self.plan.loads.push(lanes.spreads(strides));
                    self.plan.loads.len() - 1
                });
            }
        }
        for (number, pass) in nest.passes.iter().enumerate() {
            let points = points(pass);
            let count = points.len();
            let sources = self.code.iter().positions(|own| own.1 == number).collect_vec();
            let has_chunks = sources.iter().any(|&source| matches!(self.homes[source], Home::Chunk(_)));
            let chunks = if !has_chunks {
                vec![(0..width, 0..count)]
            } else if count <= CHUNK {
                let together = CHUNK / count.max(1);
                (0..width).step_by(together).map(|first| (first..width.min(first + together), 0..count)).collect_vec()
            } else {
                let each = count.div_ceil(count.div_ceil(CHUNK));
                let parts = (0..width).cartesian_product((0..count).step_by(each));
                parts.map(|(vector, first)| (vector..vector + 1, first..count.min(first + each))).collect_vec()
            };
            for ((vectors, chunk), source) in chunks.into_iter().cartesian_product(sources) {
                self.write_op(source, vectors, chunk, &points, &spreads);
            }
        }
        let place = |vector| Place { vector, point: 0, indices: [0; 2], in_chunk: 0 };
        self.plan.results = (0..width).map(|vector| self.address(nest.result, place(vector))).collect();
        self.plan.targets = lanes.targets(nest);
        self.plan.reach =
            self.plan.targets.iter().fold(self.plan.reach, |reach, own| reach.max(nest.target + own.reach));
    }

    fn write_op(
        &mut self,
        source: usize,
        vectors: Range<usize>,
        chunk: Range<usize>,
        points: &[[usize; 2]],
        spreads: &HashMap<Vec<usize>, usize>,
    ) {
        let instruction = self.code[source].0;
        let mut operands = instruction.operands();
        let is_slot =
            |operand: &Operand| operand.source().is_some_and(|source| matches!(self.homes[source], Home::Slot));
        let kernel = match instruction {
            _ if matches!(self.homes[source], Home::Slot | Home::Registers) => return,
            Instruction::Load { strides, .. } => Kernel::Load { spreads: spreads[strides] },
            Instruction::Combine { first, subtract, products, scales } => Kernel::Combine {
                products: products.len(),
                scales: scales.len(),
                subtract: *subtract,
                first_is_slot: is_slot(first),
            },
            Instruction::Apply { function, arguments } => {
                Kernel::Apply { function: *function, arguments: arguments.len() }
            }
            Instruction::Sum { arcsine, term, weight } => {
                let weight = weight
                    .as_ref()
                    .map_or(Weight::None, |weight| if is_slot(weight) { Weight::Slot } else { Weight::Cell });
                let is_first_chunk = chunk.start == 0;
                match term.source().map(|term| (self.code[term].0, self.homes[term])) {
                    Some((combination @ Instruction::Combine { products, .. }, Home::Registers)) => {
                        operands.splice(..1, combination.operands());
                        Kernel::Correlations { products: products.len(), weight, is_first_chunk }
                    }
                    _ => Kernel::Sum { arcsine: *arcsine, weight, is_first_chunk },
                }
            }
        };
        let mut addresses = Vec::new();
        let is_sum = matches!(instruction, Instruction::Sum { .. });
        for vector in vectors.clone() {
            let place = |point: usize, indices| Place {
                vector,
                point,
                indices,
                in_chunk: (vector - vectors.start) * chunk.len() + point - chunk.start,
            };
            if is_sum {
                addresses.push(self.address(Operand::Value(source), place(chunk.start, [0; 2])));
            }
            for place in chunk.clone().map(|point| place(point, points[point])) {
                if !is_sum {
                    addresses.push(self.address(Operand::Value(source), place));
                }
                if let Kernel::Load { spreads } = kernel {
                    addresses.push(self.slot(source, place.indices, self.plan.loads[spreads].reach));
                }
                addresses.extend(operands.iter().map(|&operand| self.address(operand, place)));
            }
        }
        let (start, stride) = (self.plan.stream.len(), addresses.len() / vectors.len());
        self.plan.stream.extend(addresses);
        self.plan.ops.push(Op { kernel, vectors, points: chunk.len(), start, stride });
    }

    /// The first slot of a load at a loop point, from which its lanes reach `spread` further.
    fn slot(&mut self, source: usize, indices: [usize; 2], spread: usize) -> u32 {
        let Instruction::Load { start, loop_strides, .. } = self.code[source].0 else {
            unreachable!("only loads have slots")
        };
        let slot = start + loop_strides.iter().zip(indices).map(|(stride, index)| stride * index).sum::<usize>();
        self.plan.reach = self.plan.reach.max(slot + spread);
        u32::try_from(slot * size_of::<f64>()).expect("the workspace has a limit")
    }

    fn address(&mut self, operand: Operand, place: Place) -> u32 {
        let (source, point, indices) = match operand {
            Operand::Value(source) => (source, place.point, place.indices),
            Operand::Along(source, along) => (source, place.indices[along], [place.indices[along], 0]),
            Operand::Number(number) => {
                let cell = self.plan.numbers.iter().position(|known| known.to_bits() == number.to_bits());
                return self.cell(cell.expect("all numbers were listed"));
            }
        };
        match self.homes[source] {
            Home::Row(start, 1) => self.cell(start + place.vector),
            Home::Row(start, points) => self.cell(start + place.vector * points + point),
            Home::Chunk(start) => self.cell(start + place.in_chunk),
            Home::Slot => self.slot(source, indices, 0),
            Home::Registers => unreachable!("its reader takes its operands"),
        }
    }

    fn cell(&self, cell: usize) -> u32 {
        assert!(cell < self.plan.cells, "the kernels rely on this");
        u32::try_from(cell * size_of::<Cell>()).expect("the sizes have a limit")
    }
}
