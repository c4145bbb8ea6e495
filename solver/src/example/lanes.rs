//! The outputs of a program for several examples at once: by its tape in vector lanes, or else one after another.

use fearless_simd::{Simd, f64x8, prelude::*};
use itertools::Itertools;
use macrodyn_program::{Function, LANES, Operation, Tape};
use macrodyn_special::{apply, dispatch};

use super::Lanes;
use crate::{error::Error, exec::evaluator::Evaluator};

#[derive(Clone, Copy)]
enum Kind {
    Input,
    Number(f64),
    Add,
    Multiply,
    Call(Function),
}

#[derive(Clone, Copy)]
struct Instruction {
    kind: Kind,
    target: u32,
    operands: [u32; 3],
}

struct Code {
    /// What is the same for all examples of a run, and the rest.
    instructions: [Vec<Instruction>; 2],
    registers: Vec<Lanes>,
    results: Vec<usize>,
}

pub struct LaneProgram {
    pub evaluator: Evaluator,
    code: Option<Code>,
    pub outputs: Vec<Lanes>,
    scalars: Vec<f64>,
}

impl Code {
    fn new(tape: &Tape, is_varying: impl Fn(usize) -> bool) -> Self {
        let (mut instructions, mut varying) = ([Vec::new(), Vec::new()], Vec::new());
        for (target, operation) in (0..).zip(&tape.operations) {
            let (kind, read) = match *operation {
                Operation::Input(slot) => (Kind::Input, vec![slot]),
                Operation::Number(bits, _) => (Kind::Number(f64::from_bits(bits)), Vec::new()),
                Operation::Add(left, right) => (Kind::Add, vec![left, right]),
                Operation::Multiply(left, right) => (Kind::Multiply, vec![left, right]),
                Operation::Call(function, ref arguments) => (Kind::Call(function), arguments.clone()),
                Operation::Solve(_) => unreachable!("a tape for lanes has no linear system"),
            };
            let varies = read.iter().any(|&own| if let Kind::Input = kind { is_varying(own) } else { varying[own] });
            let operands = std::array::from_fn(|at| read.get(at).map_or(0, |&own| own as u32));
            instructions[usize::from(varies)].push(Instruction { kind, target, operands });
            varying.push(varies);
        }
        Self { instructions, registers: vec![[0.0; LANES]; varying.len()], results: tape.results.clone() }
    }
}

#[inline(always)]
fn execute<S: Simd>(simd: S, instructions: &[Instruction], inputs: &[Lanes], registers: &mut [Lanes]) {
    for &Instruction { kind, target, operands: [x, y, z] } in instructions {
        macro_rules! read {
            ($place:expr) => {
                f64x8::simd_from(simd, registers[$place as usize])
            };
        }
        registers[target as usize] = match kind {
            Kind::Input => inputs[x as usize],
            Kind::Number(value) => [value; LANES],
            Kind::Add => (read!(x) + read!(y)).into(),
            Kind::Multiply => (read!(x) * read!(y)).into(),
            Kind::Call(function) => apply(function, [read!(x), read!(y), read!(z)]).into(),
        };
    }
}

impl LaneProgram {
    /// `is_varying` tells the inputs that may change between two calls of [`Self::prepare`].
    pub fn new(evaluator: Evaluator, tape: Option<&Tape>, is_varying: impl Fn(usize) -> bool) -> Self {
        let outputs = vec![[0.0; LANES]; evaluator.layout().output_len()];
        Self { evaluator, code: tape.map(|tape| Code::new(tape, is_varying)), outputs, scalars: Vec::new() }
    }

    pub fn prepare(&mut self, inputs: &[Lanes]) {
        if let Some(Code { instructions, registers, .. }) = &mut self.code {
            dispatch!(self.evaluator.vector_level(), simd => execute(simd, &instructions[0], inputs, registers));
        }
    }

    /// Fills the outputs of the active lanes, or says why one of those has none.
    pub fn run(&mut self, alpha: f64, inputs: &[Lanes], active: [bool; LANES]) -> Result<(), Error> {
        let mut doubtful = active;
        if let Some(Code { instructions, registers, results }) = &mut self.code {
            let check: Lanes = dispatch!(self.evaluator.vector_level(), simd => {
                execute(simd, &instructions[1], inputs, registers);
                let mut check = f64x8::splat(simd, 0.0);
                for (output, &result) in self.outputs.iter_mut().zip(&*results) {
                    *output = registers[result];
                    check = f64x8::simd_from(simd, *output).mul_add(0.0, check);
                }
                check.into()
            });
            doubtful = std::array::from_fn(|lane| active[lane] && check[lane].is_nan());
        }
        for lane in doubtful.into_iter().positions(|own| own) {
            let (state_len, stored_len) = (self.evaluator.start().1.len(), self.evaluator.layout().time_slot());
            self.scalars.clear();
            self.scalars.extend(inputs[..stored_len].iter().map(|own| own[lane]));
            self.evaluator.set_constants(&self.scalars[state_len..]);
            let values = self.evaluator.outputs(alpha, &self.scalars[..state_len])?;
            self.outputs.iter_mut().zip(values).for_each(|(output, &value)| output[lane] = value);
        }
        Ok(())
    }
}
