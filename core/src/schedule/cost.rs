//! Counts of the operations in a routine, which show a regression without a clock.

use std::fmt;

use macrodyn_program::{Function, Instruction, IntegralTensors, Operand, PairSum, Step};

use super::{Compiled, block::Scalar};

/// The work of one run of some steps. The linear maps that a solve applies are not counted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs, reason = "each field counts what it names")]
pub struct Cost {
    pub additions: usize,
    pub multiplications: usize,
    pub arcsines: usize,
    pub other_functions: usize,
    pub integrals: usize,
    pub blocks: usize,
    pub nests: usize,
    pub products: usize,
    pub solves: usize,
}

impl Compiled {
    /// The cost of some of this program's steps.
    pub fn cost(&self, steps: &[Step]) -> Cost {
        let mut cost = Cost::default();
        for step in steps {
            match step {
                Step::Block(block) => {
                    cost.blocks += 1;
                    self.blocks[*block].values.iter().for_each(|(scalar, _)| cost.scalar(scalar));
                }
                Step::Map { function: Function::Asin, len, .. } => cost.arcsines += len,
                Step::Map { len, .. } => cost.other_functions += len,
                Step::PairSums(sums) => sums.iter().for_each(|own| cost.pair_sum(&own.sum, own.lanes)),
                Step::Fill(nest) => {
                    cost.nests += 1;
                    let lanes = nest.lanes().count();
                    for pass in &nest.passes {
                        pass.code.iter().for_each(|instruction| cost.instruction(instruction, lanes * pass.points()));
                    }
                }
                Step::Product { rows, inner, columns, .. } => {
                    cost.products += 1;
                    cost.multiplications += rows * inner * columns;
                    cost.additions += rows * inner * columns;
                }
                Step::Integrate(tensors) => {
                    let count = |own: &IntegralTensors| {
                        own.results
                            .iter()
                            .map(|result| own.shape.iter().product::<usize>() / (1 + result.symmetry.len()))
                            .sum::<usize>()
                    };
                    cost.integrals += tensors.iter().map(count).sum::<usize>();
                }
                Step::Solve { .. } => cost.solves += 1,
                _ => {}
            }
        }
        cost
    }
}

impl Cost {
    fn scalar(&mut self, scalar: &Scalar<usize>) {
        match scalar {
            Scalar::Add(..) | Scalar::Subtract(..) => self.additions += 1,
            Scalar::Multiply(..) => self.multiplications += 1,
            Scalar::Call(..) => self.other_functions += 1,
            _ => {}
        }
    }

    fn instruction(&mut self, instruction: &Instruction, times: usize) {
        match instruction {
            Instruction::Load { .. } => {}
            Instruction::Combine { products, scales, .. } => {
                let real_products = products.iter().filter(|product| product.1 != Operand::Number(1.0)).count();
                self.additions += times * products.len();
                self.multiplications += times * (real_products + scales.len());
            }
            Instruction::Apply { function: Function::Asin, .. } => self.arcsines += times,
            Instruction::Apply { .. } => self.other_functions += times,
            Instruction::Sum { weight, .. } => {
                self.additions += times;
                self.multiplications += times * usize::from(weight.is_some());
            }
            Instruction::Correlations(sum) => self.pair_sum(sum, times),
        }
    }

    fn pair_sum<Row>(&mut self, sum: &PairSum<Row>, times: usize) {
        let pairs = times * sum.pairs();
        let (additions, multiplications) = if sum.tangent.is_some() { (10, 12) } else { (3, 4) };
        self.additions += pairs * additions;
        self.multiplications += pairs * (multiplications + usize::from(sum.weights.is_some()));
        *(if sum.tangent.is_some() { &mut self.other_functions } else { &mut self.arcsines }) += pairs;
    }
}

impl fmt::Display for Cost {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |counts: &[(usize, &str)]| {
            let present = counts.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("{count} {what}"));
            present.collect::<Vec<_>>().join(", ")
        };
        let operations = list(&[
            (self.additions, "add"),
            (self.multiplications, "multiply"),
            (self.arcsines, "asin"),
            (self.other_functions, "other"),
            (self.integrals, "integral"),
        ]);
        let steps = list(&[
            (self.blocks, "block"),
            (self.nests, "nest"),
            (self.products, "matrix product"),
            (self.solves, "solve"),
        ]);
        if operations.is_empty() {
            formatter.write_str("none")
        } else {
            write!(formatter, "{operations} (steps: {steps})")
        }
    }
}
