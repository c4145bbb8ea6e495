//! Loop nests: data for the vector executor.

use crate::{function::Function, layout::components};

/// The numbers in a vector. The tensor that a nest or a product fills starts at a multiple of
/// this, and is followed by at least `LANES - 1` slots that may be overwritten.
pub const LANES: usize = 8;
/// What an unrolled routine pads its arrays to: one register of AVX2.
pub const HALF_LANES: usize = LANES / 2;

/// A matrix in the workspace.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Matrix {
    /// The slot of the first entry.
    pub start: usize,
    /// The step from row to row.
    pub row_stride: usize,
    /// The step from column to column.
    pub column_stride: usize,
}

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
#[expect(clippy::large_enum_variant, reason = "a nest has few, and only its planning reads them")]
pub enum Instruction {
    /// Reads the slot `start` plus each index, of the tensor and of the loops, times its stride.
    Load { start: usize, strides: Vec<usize>, loop_strides: Vec<usize> },
    /// (`first` ± the sum of up to two `products`) × up to two `scales`.
    Combine { first: Operand, subtract: bool, products: Vec<(Operand, Operand)>, scales: Vec<Operand> },
    /// A function of its arguments.
    Apply { function: Function, arguments: Vec<Operand> },
    /// The sum over the pass's points of `weight` × `term`.
    Sum { term: Operand, weight: Option<Operand> },
    /// A sum with loops of its own. Each operand is from a pass with one loop.
    Correlations(PairSum<Operand>),
}

/// The sum over pairs (a, b) of `weights` × asin(`value`), or with a `tangent` of `weights` × that arcsine's derivative.
/// A `Row` has a vector of lanes for each a, or for each b.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs, reason = "the type describes its fields")]
pub struct PairSum<Row> {
    pub extents: (usize, usize),
    /// Whether (b, a) is taken to equal (a, b), so that only a ≤ b is read.
    pub symmetric: bool,
    pub value: Correlation<Row>,
    pub tangent: Option<Correlation<Row>>,
    pub weights: Option<Matrix>,
}

/// (c_ab − u_a u_b − v_a v_b) n_a n_b: the correlation of two fields in a tilted Gaussian measure.
///
/// The first of two rows is along a, and the second along b.
/// As a tangent it holds the derivatives of c, u and v, and of the logarithm of n.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Correlation<Row> {
    /// c, which is the same in all lanes.
    pub covariances: Matrix,
    /// n.
    pub norms: (Row, Row),
    /// u and v.
    pub tilts: ((Row, Row), (Row, Row)),
}

impl<Row> PairSum<Row> {
    /// How many pairs its loops visit.
    pub fn pairs(&self) -> usize {
        let (rows, columns) = self.extents;
        if self.symmetric { rows * (rows + 1) / 2 } else { rows * columns }
    }
}

impl Correlation<Operand> {
    fn operands_mut(&mut self) -> impl Iterator<Item = &mut Operand> {
        [&mut self.norms, &mut self.tilts.0, &mut self.tilts.1].into_iter().flat_map(|(left, right)| [left, right])
    }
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
    /// The instructions by their numbers, each with that of its pass.
    pub fn code(&self) -> impl Iterator<Item = (usize, &Instruction)> {
        self.passes.iter().enumerate().flat_map(|(number, pass)| pass.code.iter().map(move |own| (number, own)))
    }

    /// The components that are computed: the first of each orbit.
    pub fn lanes(&self) -> impl Iterator<Item = Vec<usize>> {
        components(&self.shape).filter(|at| {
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
            Self::Sum { term, weight } => std::iter::once(term).chain(weight).collect(),
            Self::Correlations(PairSum { value, tangent, .. }) => {
                std::iter::once(value).chain(tangent).flat_map(Correlation::operands_mut).collect()
            }
        }
    }

    /// How many pairs its own loops visit, if it has any.
    pub fn pairs(&self) -> usize {
        if let Self::Correlations(sum) = self { sum.pairs() } else { 0 }
    }

    /// Everything that the instruction reads, in the order of its fields.
    pub fn operands(&self) -> Vec<Operand> {
        self.clone().operands_mut().into_iter().map(|operand| *operand).collect()
    }
}

impl Operand {
    /// The number that it is, if it is one.
    pub fn number(self) -> Option<f64> {
        if let Self::Number(number) = self { Some(number) } else { None }
    }

    /// The instruction that makes this operand, unless it is a number.
    pub fn source(self) -> Option<usize> {
        match self {
            Self::Number(_) => None,
            Self::Value(source) | Self::Along(source, _) => Some(source),
        }
    }
}
