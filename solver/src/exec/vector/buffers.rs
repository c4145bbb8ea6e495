//! Buffer allocation: which cells of the scratch area hold each of a nest's values.

use itertools::Itertools;
use macrodyn_program::{Instruction, Nest, Operand};

/// The vectors that one op handles: enough to hide its dispatch, few enough to stay in cache.
pub const CHUNK: usize = 64;
/// A pass does all its loads in one op if they fill no more cells than this.
const EARLY_LOADS: usize = 256;

/// Cells for each of some points, and within those for each vector of the strip.
#[derive(Clone, Copy, Default)]
pub struct Buffer {
    pub start: usize,
    /// Whether it differs from point to point.
    pub varies: bool,
    /// Whether it holds only the points of the current chunk.
    pub is_chunked: bool,
    /// Whether all lanes are alike, so that one cell serves every vector.
    pub is_uniform: bool,
    /// Whether a kernel walks through its cells, and so must find every one of them.
    pub is_dense: bool,
}

pub struct Allocation {
    /// The first cells hold these.
    pub numbers: Vec<f64>,
    /// For each instruction.
    pub buffers: Vec<Buffer>,
    /// For each pass, its instructions in the order in which they run.
    pub order: Vec<Vec<usize>>,
    /// The points in a chunk.
    pub chunk: usize,
    pub cells: usize,
    /// Those of the cells that are kept through the whole strip.
    pub lasting: usize,
}

impl Allocation {
    /// For strips of `width` vectors.
    pub fn new(nest: &Nest, width: usize) -> Self {
        let code = nest.code().collect_vec();
        let operands = code.iter().flat_map(|(_, instruction)| instruction.operands()).chain([nest.result]);
        let numbers = operands.filter_map(Operand::number).unique_by(|number| number.to_bits()).collect_vec();
        let mut readers = vec![Vec::new(); code.len()];
        for (reader, (_, instruction)) in code.iter().enumerate() {
            instruction.operands().into_iter().filter_map(Operand::source).for_each(|own| readers[own].push(reader));
        }
        let describe = |(source, &(pass, instruction)): (usize, &(usize, &Instruction))| {
            let is_dense = readers[source].iter().any(|&own| matches!(code[own].1, Instruction::Correlations(_)));
            let is_sum = matches!(instruction, Instruction::Sum { .. });
            let is_local =
                nest.result.source() != Some(source) && readers[source].iter().all(|&own| code[own].0 == pass);
            let is_alike =
                matches!(instruction, Instruction::Load { strides, .. } if strides.iter().all(|&own| own == 0));
            let varies = !is_sum && nest.passes[pass].points() > 1;
            Buffer { start: 0, varies, is_chunked: is_local && !is_sum, is_uniform: is_alike && !is_dense, is_dense }
        };
        let buffers = code.iter().enumerate().map(describe).collect_vec();
        let chunk = (CHUNK / width).max(1);
        let mut own = Self { cells: numbers.len(), numbers, buffers, order: Vec::new(), chunk, lasting: 0 };

        let longest = nest.passes.iter().map(|pass| pass.points()).fold(1, usize::max);
        // The odd cell keeps the areas from falling on the same cache sets.
        let area = chunk.min(longest) * width + 1;
        let mut free = Vec::new();
        for (number, pass) in nest.passes.iter().enumerate() {
            let mut order = code.iter().positions(|own| own.0 == number).collect_vec();
            let is_load = |source: usize| matches!(code[source].1, Instruction::Load { .. });
            let loads = order.iter().filter(|&&source| is_load(source) && !own.buffers[source].is_uniform).count();
            if loads * chunk.min(pass.points()) * width <= EARLY_LOADS {
                order.sort_by_key(|&source| !is_load(source));
            }
            let mut unread = readers.iter().map(Vec::len).collect_vec();
            for &source in &order {
                for operand in code[source].1.operands().into_iter().filter_map(Operand::source) {
                    unread[operand] -= 1;
                    let buffer = own.buffers[operand];
                    free.extend((buffer.is_chunked && unread[operand] == 0).then_some(buffer.start));
                }
                let buffer = own.buffers[source];
                own.buffers[source].start = if buffer.is_chunked {
                    // An op overwrites an operand point by point, which is too early for a cell that all vectors share.
                    let is_shared = |start: usize| {
                        let operands = code[source].1.operands().into_iter().filter_map(Operand::source);
                        operands.map(|operand| own.buffers[operand]).any(|own| own.is_uniform && own.start == start)
                    };
                    let reused = free.iter().rposition(|&start| !is_shared(start)).map(|at| free.remove(at));
                    reused.unwrap_or_else(|| own.allocate(area))
                } else {
                    let cells =
                        if buffer.varies { pass.points() } else { 1 } * if buffer.is_uniform { 1 } else { width };
                    own.lasting += cells;
                    own.allocate(cells)
                };
            }
            own.order.push(order);
        }
        own
    }

    fn allocate(&mut self, cells: usize) -> usize {
        self.cells += cells;
        self.cells - cells
    }
}
