//! The random part of the integrands' tape at one trial, as instructions on some points at a time.

use std::rc::Rc;

use indexmap::IndexSet;
use itertools::Itertools;
use macrodyn_program::Function;

use super::integrand::Integrands;
use crate::verify::{
    evaluate::{Arithmetic, Element, Formulas, Leaf, Node, Op, Value, Vector},
    trial::Trial,
};

/// For each [`Code::output`] and each product of the input's components in its element: the weighted sum, and
/// that of the sizes.
pub type Sums = Vec<Vec<[f64; 2]>>;

#[derive(Clone, Copy)]
pub enum Operand {
    Fixed(f64),
    Register(usize),
}

/// Each writes the next register. The first ones hold the point.
pub enum Instruction {
    Field(Rc<[f64]>),
    InputNorm,
    Arithmetic(Arithmetic, Operand, Operand),
    /// Operands that the function does not take are zero.
    Call(Function, [Operand; 3]),
    Step(Operand),
    /// This derivative of a step, which is zero off its plane.
    Impulse(u8, Operand),
    Blend([Operand; 3]),
}

pub struct Code {
    pub dimension: usize,
    /// The registers that hold the point.
    pub slots: usize,
    /// Each with whether it reads a noise.
    pub instructions: Vec<(Instruction, bool)>,
    /// Each coefficient, with the times that its element holds the input.
    pub outputs: IndexSet<(Node, usize)>,
    /// For each node of the tape.
    pub operands: Vec<Operand>,
    /// The outputs of each average.
    pub groups: Vec<Vec<usize>>,
    /// For each average, how far rounding may move its integrand at a typical point. It counts where terms cancel.
    pub margins: Vec<f64>,
}

fn key((element, node): (Element, Node)) -> (Node, usize) {
    (node, element.vectors().filter_map(Vector::input).count())
}

impl Operand {
    pub fn register(self) -> Option<usize> {
        if let Self::Register(register) = self { Some(register) } else { None }
    }

    pub fn lanes<const LANES: usize>(self, registers: &[[f64; LANES]]) -> [f64; LANES] {
        match self {
            Self::Fixed(value) => [value; LANES],
            Self::Register(register) => registers[register],
        }
    }
}

fn binary<const LANES: usize>(
    result: &mut [f64; LANES],
    registers: &[[f64; LANES]],
    operands: [Operand; 2],
    operation: impl Fn(f64, f64) -> f64,
) {
    use Operand::{Fixed, Register};
    match operands {
        [Register(left), Register(right)] => {
            let pairs = registers[left].iter().zip(&registers[right]);
            result.iter_mut().zip(pairs).for_each(|(own, (&left, &right))| *own = operation(left, right));
        }
        [Register(left), Fixed(right)] => {
            result.iter_mut().zip(&registers[left]).for_each(|(own, &left)| *own = operation(left, right));
        }
        [Fixed(left), Register(right)] => {
            result.iter_mut().zip(&registers[right]).for_each(|(own, &right)| *own = operation(left, right));
        }
        [Fixed(left), Fixed(right)] => result.fill(operation(left, right)),
    }
}

impl Instruction {
    /// All that it reads, but for the input.
    pub fn operands(&self) -> Vec<Operand> {
        match *self {
            Self::Field(_) | Self::InputNorm => Vec::new(),
            Self::Arithmetic(_, left, right) => vec![left, right],
            Self::Step(field) | Self::Impulse(_, field) => vec![field],
            Self::Call(_, operands) | Self::Blend(operands) => operands.into(),
        }
    }

    pub fn run<const LANES: usize>(&self, result: &mut [f64; LANES], registers: &[[f64; LANES]], dimension: usize) {
        match *self {
            Self::Field(ref vector) => {
                result.fill(0.0);
                for (component, input) in vector.iter().zip(registers) {
                    result.iter_mut().zip(input).for_each(|(own, input)| *own += component * input);
                }
            }
            Self::InputNorm => {
                result.fill(0.0);
                for input in &registers[..dimension] {
                    result.iter_mut().zip(input).for_each(|(own, input)| *own += input * input);
                }
            }
            Self::Arithmetic(operation, left, right) => match operation {
                Arithmetic::Add => binary(result, registers, [left, right], |left, right| left + right),
                Arithmetic::Subtract => binary(result, registers, [left, right], |left, right| left - right),
                Arithmetic::Multiply => binary(result, registers, [left, right], |left, right| left * right),
                Arithmetic::Divide => binary(result, registers, [left, right], |left, right| left / right),
            },
            Self::Call(function, operands) => {
                let [x, y, z] = operands.map(|operand| operand.lanes(registers));
                *result = std::array::from_fn(|lane| function.apply(&[x[lane], y[lane], z[lane]]));
            }
            Self::Impulse(..) => result.fill(0.0),
            Self::Step(field) => {
                binary(result, registers, [field, Operand::Fixed(0.0)], |own, zero| f64::from(own > zero))
            }
            Self::Blend(operands) => {
                let lanes = |operand: usize| operands[operand].lanes(registers);
                let (weight, then, otherwise) = (lanes(0), lanes(1), lanes(2));
                // A branch that is not taken spoils nothing.
                let share = |weight: f64, value: f64| if weight == 0.0 { 0.0 } else { weight * value };
                for (lane, own) in result.iter_mut().enumerate() {
                    *own = share(weight[lane], then[lane]) + share(1.0 - weight[lane], otherwise[lane]);
                }
            }
        }
    }
}

impl Code {
    /// The values of the `given` nodes are part of the point.
    pub fn new(integrands: &Integrands, trial: &Trial, given: &[Node]) -> Self {
        let Integrands { formulas: Formulas { model, tape, values, .. }, nodes, draws, .. } = integrands;
        let (fixed, dimension) = (tape.run(|leaf| trial.leaf(model, leaf)), integrands.width(trial));
        let margin = |value: &Vec<Value>| {
            let terms = value.iter().flat_map(Value::terms).map(|term| fixed[term.1.index()]);
            terms.filter(|own| own.is_finite()).map(|own| own.margin()).fold(0.0, f64::max)
        };
        let margins = values.iter().map(margin).collect();
        let mut operands = fixed.iter().map(|own| Operand::Fixed(own.value)).collect_vec();
        for (node, slot) in draws.iter().chain(given).zip(dimension..) {
            operands[node.index()] = Operand::Register(slot);
        }
        let (slots, mut instructions) = (dimension + draws.len() + given.len(), Vec::new());
        let mut reads_noise = vec![false; tape.len()];
        for &node in nodes {
            let (op, of) = (tape.op(node), |node: Node| operands[node.index()]);
            let read = tape.operands(op);
            reads_noise[node.index()] = draws.contains(&node) || read.iter().any(|own| reads_noise[own.index()]);
            let same = match (op, &read[..]) {
                _ if matches!(of(node), Operand::Register(_)) => Some(of(node)),
                // A point has the value of a Bernoulli noise in the place of its draw.
                (Op::Argument(..) | Op::Held(_) | Op::Bernoulli { .. }, &[same, ..]) => Some(of(same)),
                // A condition on the example has become a blend, so this one is fixed.
                (Op::Call(Function::Select, _), &[condition, then, otherwise]) => Some(match of(condition) {
                    Operand::Fixed(1.0) => of(then),
                    Operand::Fixed(0.0) => of(otherwise),
                    _ => Operand::Fixed(f64::NAN),
                }),
                (Op::Step(1.., _), _) => Some(Operand::Fixed(0.0)),
                // The product of two inputs is integrated only where it is the squared length of the whole point.
                _ if matches!(tape.as_leaf(node), Some(Leaf::Dot(Vector::Input(..), _)))
                    && (model.levels.is_some() || dimension > trial.dimension) =>
                {
                    Some(Operand::Fixed(f64::NAN))
                }
                _ => None,
            };
            operands[node.index()] = same.unwrap_or_else(|| {
                let instruction = match (op, tape.as_leaf(node)) {
                    (_, Some(Leaf::Dot(Vector::Input(..), _))) => Instruction::InputNorm,
                    (_, Some(&Leaf::Dot(vector, input))) => {
                        Instruction::Field(integrands.field(trial, vector, input).into())
                    }
                    (Op::Arithmetic(operation, left, right), _) => {
                        Instruction::Arithmetic(operation, of(left), of(right))
                    }
                    (Op::Call(function, _), _) => Instruction::Call(
                        function,
                        [0, 1, 2].map(|at| read.get(at).map_or(Operand::Fixed(0.0), |&own| of(own))),
                    ),
                    (Op::Impulse(order, field), _) => Instruction::Impulse(order, of(field)),
                    (Op::Step(_, field), _) => Instruction::Step(of(field)),
                    (Op::Blend { .. }, _) => Instruction::Blend([read[0], read[1], read[2]].map(of)),
                    _ => unreachable!("nothing else is random"),
                };
                instructions.push((instruction, reads_noise[node.index()]));
                Operand::Register(slots + instructions.len() - 1)
            });
        }
        let mut outputs = IndexSet::new();
        let group = |value: &Vec<Value>| {
            value.iter().flat_map(Value::terms).map(|term| outputs.insert_full(key(term)).0).collect()
        };
        let groups = values.iter().map(group).collect();
        Self { dimension, slots, instructions, outputs, operands, groups, margins }
    }

    /// The place of a term of an integrand in the sums.
    pub fn output(&self, term: (Element, Node)) -> usize {
        self.outputs.get_index_of(&key(term)).expect("it is a term of these integrands")
    }
}
