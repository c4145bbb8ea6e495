//! The order in which the coordinates of a point are integrated over, and what is computed as each takes a value.
//!
//! Bernoulli noises are outermost. Then come the *lines*, which are adaptive. Innermost are the coordinates in which the
//! integrands are polynomials, where a short rule is exact.

use itertools::Itertools;
use macrodyn_program::Function;

use super::{
    code::{Code, Instruction, Operand},
    frame,
    obstacle::Obstacle,
    planes::{self, Plane},
    rules::{self, Nodes},
};
use crate::verify::evaluate::Arithmetic;

/// The degree of what is no polynomial, and the highest that a fixed rule takes.
const UNBOUNDED: u8 = u8::MAX;
const POLYNOMIAL: u8 = 16;
/// The most combinations of the values of Bernoulli noises, and of the nodes of the fixed rules.
const COMBINATIONS: f64 = 4096.0;
/// A function of an argument that rises faster than this may have a peak between any two nodes.
const STEEP: f64 = 100.0;

/// The value of some slots, and its weight.
pub type Combination = (Vec<(usize, f64)>, f64);

/// A step or a δ whose argument is affine.
pub struct Flat {
    pub register: usize,
    pub is_delta: bool,
    pub plane: Plane,
}

/// The planes at one value of the Bernoulli noises.
pub struct Case {
    pub noises: Combination,
    pub flats: Vec<Flat>,
    /// For each line.
    pub breaks: Vec<Vec<Plane>>,
}

#[derive(Default)]
pub struct Line {
    pub slot: usize,
    /// The registers that read it, and nothing further in.
    pub registers: Vec<usize>,
    /// Those of them that are the arguments of steps and not affine, and those that these need.
    pub curves: Vec<usize>,
    pub for_curves: Vec<usize>,
    /// The most that an affine argument of a function rises along it.
    pub slope: f64,
}

pub struct Plan {
    pub code: Code,
    pub cases: Vec<Case>,
    pub lines: Vec<Line>,
    pub fixed_rule: Vec<Combination>,
    /// The registers that read a coordinate of that rule.
    pub innermost: Vec<usize>,
    /// Each of the code's outputs, times each product of the input's components in it.
    pub outputs: Vec<Vec<Operand>>,
    pub is_steep: bool,
}

/// The degree of each register, as a polynomial in some slots.
fn degrees(code: &Code, is_variable: impl Fn(usize) -> bool) -> Vec<u8> {
    let mut degrees = (0..code.slots).map(|slot| u8::from(is_variable(slot))).collect_vec();
    for (instruction, _) in &code.instructions {
        let of = |operand: Operand| operand.register().map_or(0, |register| degrees[register]);
        let is_zero = |operand: Operand| matches!(operand, Operand::Fixed(0.0));
        degrees.push(match *instruction {
            Instruction::Field(ref own) => {
                own.iter().zip(&degrees).any(|(&own, &degree)| own != 0.0 && degree > 0).into()
            }
            Instruction::InputNorm => 2 * u8::from(degrees[..code.dimension].contains(&1)),
            Instruction::Arithmetic(Arithmetic::Add | Arithmetic::Subtract, left, right) => of(left).max(of(right)),
            Instruction::Arithmetic(Arithmetic::Multiply, left, right)
            | Instruction::Call(Function::Times, [left, right, _]) => {
                if is_zero(left) || is_zero(right) {
                    0
                } else {
                    of(left).saturating_add(of(right))
                }
            }
            Instruction::Arithmetic(Arithmetic::Divide, left, right) if of(right) == 0 => of(left),
            Instruction::Blend([weight, then, otherwise]) if of(weight) == 0 => of(then).max(of(otherwise)),
            _ if instruction.operands().into_iter().all(|own| of(own) == 0) => 0,
            _ => UNBOUNDED,
        });
    }
    degrees
}

fn combinations(rules: &[(usize, Nodes)]) -> Result<Vec<Combination>, Obstacle> {
    if rules.iter().map(|own| own.1.len() as f64).product::<f64>() > COMBINATIONS {
        return Err(Obstacle::Points);
    }
    Ok(rules.iter().fold(vec![(Vec::new(), 1.0)], |all, (slot, nodes)| {
        let with = |((values, weight), node): (&Combination, &(f64, f64))| {
            ([&values[..], &[(*slot, node.0)]].concat(), weight * node.1)
        };
        all.iter().cartesian_product(nodes).map(with).filter(|own| own.1 > 0.0).collect()
    }))
}

/// Turns the code to its own axes, and gives [`Plan::outputs`].
fn expand_outputs(code: &mut Code) -> Vec<Vec<Operand>> {
    let inputs = frame::rotate(code).into_iter().filter(|_| code.outputs.iter().any(|own| own.1 > 0)).collect_vec();
    let mut push = |instruction: Instruction| {
        code.instructions.push((instruction, false));
        Operand::Register(code.slots + code.instructions.len() - 1)
    };
    let inputs = inputs.into_iter().map(&mut push).collect_vec();
    let mut raised = |lower: Vec<Operand>, _| {
        let products = lower.into_iter().cartesian_product(&inputs);
        products.map(|(own, &input)| push(Instruction::Arithmetic(Arithmetic::Multiply, own, input))).collect()
    };
    code.outputs.iter().map(|&(node, count)| (0..count).fold(vec![code.operands[node.index()]], &mut raised)).collect()
}

/// All registers at the point where some slots have values, and the others are zero.
pub fn registers_at<'v>(code: &Code, values: impl IntoIterator<Item = &'v (usize, f64)>) -> Vec<[f64; 1]> {
    let mut registers = vec![[0.0]; code.slots];
    values.into_iter().for_each(|&(slot, value)| registers[slot] = [value]);
    for (instruction, _) in &code.instructions {
        let mut result = [0.0];
        instruction.run(&mut result, &registers, code.dimension);
        registers.push(result);
    }
    registers
}

impl Plan {
    /// `chances` has the slot of each Bernoulli noise.
    pub fn new(mut code: Code, chances: Vec<(usize, f64)>) -> Result<Self, Obstacle> {
        let outputs = expand_outputs(&mut code);
        let is_gaussian = |slot: usize| chances.iter().all(|own| own.0 != slot);
        let (mut lines, mut fixed) = (Vec::<Line>::new(), Vec::new());
        // The last line that each register reads, or `usize::MAX` if it reads a coordinate of the fixed rule.
        let mut stages = vec![None; code.slots + code.instructions.len()];
        for slot in (0..code.slots).filter(|&slot| is_gaussian(slot)) {
            let degrees = degrees(&code, |own| own == slot);
            let degree = degrees.iter().copied().max().unwrap_or(0);
            let stage = if degree > POLYNOMIAL || slot == 0 { lines.len() } else { usize::MAX };
            match stage {
                usize::MAX => fixed.push((slot, rules::gaussian(usize::from(degree) / 2 + 1))),
                _ => lines.push(Line { slot, ..Line::default() }),
            }
            stages.iter_mut().zip(degrees).filter(|own| own.1 > 0).for_each(|(own, _)| *own = Some(stage).max(*own));
        }
        let at_stage =
            |stage: usize| (code.slots..stages.len()).filter(|&own| stages[own] == Some(stage)).collect_vec();
        lines.iter_mut().enumerate().for_each(|(stage, line)| line.registers = at_stage(stage));
        let noises = chances.iter().map(|&(slot, chance)| (slot, rules::bernoulli(chance))).collect_vec();
        let (fixed_rule, innermost, total) = (combinations(&fixed)?, at_stage(usize::MAX), degrees(&code, is_gaussian));
        let mut plan = Self { code, cases: Vec::new(), lines, fixed_rule, innermost, outputs, is_steep: false };
        plan.find_curves(&total, &stages)?;
        for noises in combinations(&noises)? {
            plan.add_case(noises, &total)?;
        }
        plan.is_steep = plan.lines.iter().any(|line| line.slope > STEEP);
        Ok(plan)
    }

    pub fn instruction(&self, register: usize) -> &Instruction {
        &self.code.instructions[register - self.code.slots].0
    }

    fn find_curves(&mut self, degrees: &[u8], stages: &[Option<usize>]) -> Result<(), Obstacle> {
        for (instruction, _) in &self.code.instructions {
            match *instruction {
                Instruction::Impulse(_, Operand::Register(own)) if degrees[own] > 1 => {
                    return Err(Obstacle::CurvedDelta);
                }
                Instruction::Impulse(2.., _) => return Err(Obstacle::ShiftedDelta),
                Instruction::Step(Operand::Register(own)) if degrees[own] > 1 => {
                    self.lines[stages[own].expect("it is not constant")].curves.push(own);
                }
                _ => {}
            }
        }
        for line in 0..self.lines.len() {
            let mut is_needed = vec![false; stages.len()];
            self.lines[line].curves.iter().for_each(|&own| is_needed[own] = true);
            for &register in self.lines[line].registers.iter().rev() {
                if is_needed[register] {
                    let read = self.instruction(register).operands().into_iter().filter_map(Operand::register);
                    read.for_each(|own| is_needed[own] = true);
                }
            }
            self.lines[line].for_curves =
                self.lines[line].registers.iter().copied().filter(|&own| is_needed[own]).collect();
        }
        Ok(())
    }

    fn add_case(&mut self, noises: Combination, degrees: &[u8]) -> Result<(), Obstacle> {
        let origin = registers_at(&self.code, &noises.0);
        let along = |line: &Line| registers_at(&self.code, noises.0.iter().chain(&[(line.slot, 1.0)]));
        let along = self.lines.iter().map(along).collect_vec();
        let plane = |register: usize| {
            let [constant] = origin[register];
            Plane { constant, slopes: along.iter().map(|own| own[register][0] - constant).collect() }
        };
        let mut flats = Vec::new();
        for ((instruction, _), register) in self.code.instructions.iter().zip(self.code.slots..) {
            let read = instruction.operands().into_iter().filter_map(Operand::register);
            for plane in read.filter(|&own| degrees[own] == 1 && degrees[register] > 1).map(plane) {
                match instruction {
                    Instruction::Step(_) => flats.push(Flat { register, is_delta: false, plane }),
                    Instruction::Impulse(..) => flats.push(Flat { register, is_delta: true, plane }),
                    _ => self
                        .lines
                        .iter_mut()
                        .zip(plane.slopes)
                        .for_each(|(line, own)| line.slope = line.slope.max(own.abs())),
                }
            }
        }
        let breaks = planes::breaks(flats.iter().map(|own| own.plane.clone()), self.lines.len())?;
        self.cases.push(Case { noises, flats, breaks });
        Ok(())
    }
}
