//! Loop nests: data for the vector executor.

use crate::Function;

/// The loops that fill one dense tensor. Vector lanes run over the tensor's components.
#[derive(Clone, Debug, PartialEq)]
pub struct Nest {
    /// The tensor's first slot.
    pub target: usize,
    /// The tensor's shape.
    pub shape: Vec<usize>,
    /// Permutations of the indices that leave the tensor unchanged. With the identity they
    /// form a group, and one component of each orbit is computed.
    pub symmetry: Vec<Vec<usize>>,
    /// The work for each lane. Instructions are numbered through all passes.
    pub passes: Vec<Pass>,
    /// The component's value.
    pub result: Operand,
}

/// Instructions that run at every point of up to two inner loops.
#[derive(Clone, Debug, PartialEq)]
pub struct Pass {
    /// The extent of each loop.
    pub loops: Vec<usize>,
    /// Whether only the points whose first index is below their second are visited.
    pub triangular: bool,
    /// The instructions.
    pub code: Vec<Instruction>,
}

/// What an instruction reads.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operand {
    /// A number.
    Number(f64),
    /// The numbered instruction's value: at this point of this pass, or its only one.
    Value(usize),
    /// The value of the numbered instruction, from a pass with one loop, at the current
    /// index of this pass's first (0) or second (1) loop.
    Along(usize, usize),
}

/// One operation on vectors of lanes.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs, reason = "each variant describes its fields")]
pub enum Instruction {
    /// Reads the slot `start` plus each index, of the tensor and of the loops, times its stride.
    Load { start: usize, strides: Vec<usize>, loop_strides: Vec<usize> },
    /// (`first` ± the sum of up to two `products`) × up to two `scales`.
    Combine { first: Operand, subtract: bool, products: Vec<(Operand, Operand)>, scales: Vec<Operand> },
    /// A function of its arguments.
    Apply { function: Function, arguments: Vec<Operand> },
    /// The sum over the pass's points of `weight` × `term`, or of `weight` × asin(`term`).
    Sum { arcsine: bool, term: Operand, weight: Option<Operand> },
}

impl Pass {
    /// How many points the loops visit.
    pub fn points(&self) -> usize {
        match self.loops[..] {
            [extent, _] if self.triangular => extent * (extent - 1) / 2,
            _ => self.loops.iter().product(),
        }
    }
}

impl Nest {
    /// The components that are computed: the first of each orbit.
    pub fn lanes(&self) -> impl Iterator<Item = Vec<usize>> {
        crate::components(&self.shape).filter(|at| {
            self.symmetry.iter().all(|permutation| at.iter().le(permutation.iter().map(|&from| &at[from])))
        })
    }
}

impl Instruction {
    /// Everything that the instruction reads, in the order of its fields.
    pub fn operands_mut(&mut self) -> Vec<&mut Operand> {
        match self {
            Self::Load { .. } => Vec::new(),
            Self::Combine { first, products, scales, .. } => {
                let factors = products.iter_mut().flat_map(|(left, right)| [left, right]);
                std::iter::once(first).chain(factors).chain(scales).collect()
            }
            Self::Apply { arguments, .. } => arguments.iter_mut().collect(),
            Self::Sum { term, weight, .. } => std::iter::once(term).chain(weight).collect(),
        }
    }

    /// Everything that the instruction reads, in the order of its fields.
    pub fn operands(&self) -> Vec<Operand> {
        self.clone().operands_mut().into_iter().map(|operand| *operand).collect()
    }
}

impl Operand {
    /// The instruction that makes this operand, unless it is a number.
    pub fn source(self) -> Option<usize> {
        match self {
            Self::Number(_) => None,
            Self::Value(source) | Self::Along(source, _) => Some(source),
        }
    }
}
