//! A nest's instructions: arithmetic in the executor's fused forms, sorted into passes.

use itertools::Itertools;
use macrodyn_program::{Instruction, Operand, Pass};

/// The inner loops that a value varies in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Loops {
    None,
    /// One, of this extent.
    One(usize),
    /// Both loops of the sum that is being built.
    Two,
}

#[derive(Default)]
pub struct Draft {
    /// Each instruction with its pass, which is `None` while its two loops are still open.
    code: Vec<(Instruction, Option<usize>)>,
    passes: Vec<Pass>,
}

impl Draft {
    pub fn has_one_loop(&self, source: usize) -> bool {
        let (instruction, pass) = &self.code[source];
        !matches!(instruction, Instruction::Sum { .. }) && pass.is_some_and(|pass| self.passes[pass].loops.len() == 1)
    }

    /// Adds an instruction to the last pass with its loops, if its operands are ready by then.
    pub fn push(&mut self, loops: Loops, instruction: Instruction) -> Operand {
        let extents = match loops {
            Loops::None => Some(Vec::new()),
            Loops::One(extent) => Some(vec![extent]),
            Loops::Two => None,
        };
        let pass = extents.map(|extents| {
            let ready = |source: usize| {
                self.code[source]
                    .1
                    .map(|pass| pass + usize::from(matches!(self.code[source].0, Instruction::Sum { .. })))
            };
            let earliest =
                instruction.operands().into_iter().filter_map(|operand| ready(operand.source()?)).max().unwrap_or(0);
            self.passes.iter().rposition(|pass| pass.loops == extents).filter(|&pass| pass >= earliest).unwrap_or_else(
                || {
                    self.passes.push(Pass { loops: extents, triangular: false, code: Vec::new() });
                    self.passes.len() - 1
                },
            )
        });
        self.code.push((instruction, pass));
        let source = self.code.len() - 1;
        if self.has_one_loop(source) { Operand::Along(source, 0) } else { Operand::Value(source) }
    }

    pub fn close_two_loops(&mut self, loops: Vec<usize>, triangular: bool) {
        self.code.iter_mut().for_each(|(_, pass)| *pass = pass.or(Some(self.passes.len())));
        self.passes.push(Pass { loops, triangular, code: Vec::new() });
    }

    pub fn product(&mut self, loops: Loops, factors: Vec<Operand>) -> Operand {
        factors[1..].chunks(2).fold(factors[0], |first, scales| {
            self.push(
                loops,
                Instruction::Combine { first, subtract: false, products: Vec::new(), scales: scales.to_vec() },
            )
        })
    }

    /// The sum of some products, each with whether it is subtracted.
    pub fn sum_of_products(&mut self, loops: Loops, mut terms: Vec<(bool, Vec<Operand>)>) -> Operand {
        // The first operand takes any product but one of two, which is free among the others.
        let start = terms.iter().positions(|term| !term.0).min_by_key(|&position| terms[position].1.len() == 2);
        let mut total = start.map_or(Operand::Number(0.0), |start| self.product(loops, terms.remove(start).1));
        for subtract in [false, true] {
            let mut pairs = Vec::new();
            for (_, factors) in terms.iter().filter(|term| term.0 == subtract) {
                pairs.push(match factors.split_last() {
                    Some((&last, rest @ [_, ..])) => (self.product(loops, rest.to_vec()), last),
                    _ => (factors[0], Operand::Number(1.0)),
                });
            }
            for products in pairs.chunks(2) {
                total = self.push(
                    loops,
                    Instruction::Combine { first: total, subtract, products: products.to_vec(), scales: Vec::new() },
                );
            }
        }
        total
    }

    /// The passes, with each instruction merged into its only reader where one form holds both.
    pub fn finish(mut self, mut result: Operand) -> (Vec<Pass>, Operand) {
        let sources = self.code.iter().flat_map(|(instruction, _)| instruction.operands()).chain([result]);
        let mut readers = sources.filter_map(Operand::source).counts();
        for position in 0..self.code.len() {
            loop {
                let (reader, pass) = &self.code[position];
                let fused = reader.operands().into_iter().find_map(|operand| {
                    let source =
                        operand.source().filter(|source| readers[source] == 1 && self.code[*source].1 == *pass)?;
                    Some((source, fuse(reader, operand, &self.code[source].0)?))
                });
                let Some((source, fused)) = fused else { break };
                self.code[position].0 = fused;
                readers.remove(&source);
            }
        }
        let order = (0..self.code.len())
            .filter(|source| readers.contains_key(source))
            .sorted_by_key(|&source| self.code[source].1)
            .collect_vec();
        let mut numbers = vec![0; self.code.len()];
        order.iter().enumerate().for_each(|(number, &source)| numbers[source] = number);
        let renumber = |operand: &mut Operand| {
            if let Operand::Value(source) | Operand::Along(source, _) = operand {
                *source = numbers[*source];
            }
        };
        for source in order {
            let (mut instruction, pass) = self.code[source].clone();
            instruction.operands_mut().into_iter().for_each(renumber);
            self.passes[pass.expect("every sum has closed its loops")].code.push(instruction);
        }
        renumber(&mut result);
        self.passes.retain(|pass| !pass.code.is_empty());
        (self.passes, result)
    }
}

/// One instruction that does the work of `reader` and of `maker`, which makes its `operand`.
fn fuse(reader: &Instruction, operand: Operand, maker: &Instruction) -> Option<Instruction> {
    let others = || reader.operands().into_iter().filter(move |&other| other != operand);
    match (reader, maker) {
        (Instruction::Combine { products: none, .. }, Instruction::Combine { first, subtract, products, scales })
            if none.is_empty() =>
        {
            let scales = scales.iter().copied().chain(others()).collect_vec();
            (scales.len() <= 2).then(|| Instruction::Combine {
                first: *first,
                subtract: *subtract,
                products: products.clone(),
                scales,
            })
        }
        (Instruction::Sum { weight: None, .. }, Instruction::Combine { first, products, scales, .. }) => {
            (products.is_empty() && scales.len() == 1)
                .then(|| Instruction::Sum { term: *first, weight: Some(scales[0]) })
        }
        _ => None,
    }
}
