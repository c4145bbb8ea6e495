//! Weighted sums of the integrands at one trial. The random part of the tape is run on a batch of points at a time.

use std::rc::Rc;

use indexmap::IndexSet;
use itertools::Itertools;
use macrodyn_program::Function;

use super::{axis::Axis, integrand::Integrands, rules::QuadratureRule};
use crate::verify::{
    evaluate::{Arithmetic, Element, Formulas, Leaf, Node, Op, Value, Vector},
    trial::Trial,
};

/// The points of a batch: enough to hide the cost of an instruction, and few enough for the registers to stay in cache.
const LANES: usize = 32;
/// How closely two rules along one axis must agree for the shorter to be taken, as a part of the largest value.
const AXIS_ACCURACY: f64 = 1e-11;

type Lanes = [f64; LANES];

/// For each [`Integrator::output`] and each product of the input's components in its element: the weighted sum, and
/// that of the sizes.
pub type Sums = Vec<Vec<[f64; 2]>>;

#[derive(Clone, Copy)]
enum Operand {
    Fixed(f64),
    Register(usize),
}

/// Each writes the next register. The first ones hold the point.
enum Instruction {
    Field(Rc<[f64]>),
    InputNorm,
    Arithmetic(Arithmetic, Operand, Operand),
    Call(Function, [Operand; 2]),
    Step(Operand),
    Blend([Operand; 3]),
}

pub struct Integrator {
    dimension: usize,
    /// Each with whether it reads a noise.
    instructions: Vec<(Instruction, bool)>,
    registers: Vec<Lanes>,
    /// Each coefficient, with the times that its element holds the input.
    outputs: IndexSet<(Node, usize)>,
    most_inputs: usize,
    operands: Vec<Operand>,
    /// The outputs of each average.
    groups: Vec<Vec<usize>>,
    /// For each average, how far rounding may move its integrand at a typical point. It counts where terms cancel.
    pub margins: Vec<f64>,
}

fn key((element, node): (Element, Node)) -> (Node, usize) {
    (node, element.vectors().filter(|&vector| vector == Vector::Input).count())
}

impl Operand {
    fn lanes(self, registers: &[Lanes]) -> Lanes {
        match self {
            Self::Fixed(value) => [value; LANES],
            Self::Register(register) => registers[register],
        }
    }
}

fn binary(result: &mut Lanes, registers: &[Lanes], operands: [Operand; 2], operation: impl Fn(f64, f64) -> f64) {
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

/// Goes to the next combination of nodes. After the last, it goes back to the first and gives `false`.
fn advance(nodes: &mut [usize], rules: &[&QuadratureRule]) -> bool {
    nodes.iter_mut().zip(rules).rev().any(|(node, rule)| {
        *node = if *node + 1 < rule.weights.len() { *node + 1 } else { 0 };
        *node > 0
    })
}

impl Instruction {
    fn run(&self, result: &mut Lanes, registers: &[Lanes], dimension: usize) {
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
            Self::Call(function, operands) => binary(result, registers, operands, |x, y| function.apply(&[x, y])),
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

impl Integrator {
    pub fn new(integrands: &Integrands, trial: &Trial) -> Self {
        let Integrands { formulas: Formulas { model, tape, values, .. }, nodes, draws, given, .. } = integrands;
        let fixed = tape.run(|leaf| trial.leaf(model, leaf));
        let margin = |value: &Vec<Value>| {
            let terms = value.iter().flat_map(Value::terms).map(|term| fixed[term.1.index()]);
            terms.filter(|own| own.is_finite()).map(|own| own.margin()).fold(0.0, f64::max)
        };
        let margins = values.iter().map(margin).collect();
        let mut operands = fixed.iter().map(|own| Operand::Fixed(own.value)).collect_vec();
        for (node, slot) in draws.iter().chain(given).zip(trial.dimension..) {
            operands[node.index()] = Operand::Register(slot);
        }
        let (slots, mut instructions) = (trial.dimension + draws.len() + given.len(), Vec::new());
        let mut reads_noise = vec![false; tape.len()];
        for &node in nodes {
            let (op, of) = (tape.op(node), |node: Node| operands[node.index()]);
            let read = tape.operands(op);
            reads_noise[node.index()] = draws.contains(&node) || read.iter().any(|own| reads_noise[own.index()]);
            let same = match (op, &read[..]) {
                _ if matches!(of(node), Operand::Register(_)) => Some(of(node)),
                // A point has the value of a Bernoulli noise in the place of its draw.
                (Op::Argument(..) | Op::Bernoulli { .. }, &[same, ..]) => Some(of(same)),
                // A condition on the example has become a blend, so this one is fixed.
                (Op::Call(Function::Select, _), &[condition, then, otherwise]) => Some(match of(condition) {
                    Operand::Fixed(1.0) => of(then),
                    Operand::Fixed(0.0) => of(otherwise),
                    _ => Operand::Fixed(f64::NAN),
                }),
                (Op::Step(1.., _), _) => Some(Operand::Fixed(0.0)),
                _ => None,
            };
            operands[node.index()] = same.unwrap_or_else(|| {
                let instruction = match (op, tape.as_leaf(node)) {
                    (_, Some(Leaf::Dot(Vector::Input, _))) => Instruction::InputNorm,
                    (_, Some(&Leaf::Dot(vector, _))) => Instruction::Field(trial.components(model, vector)),
                    (Op::Arithmetic(operation, left, right), _) => {
                        Instruction::Arithmetic(operation, of(left), of(right))
                    }
                    (Op::Call(function, _), _) => Instruction::Call(function, [read[0], read[read.len() - 1]].map(of)),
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
        let registers = vec![[0.0; LANES]; slots + instructions.len()];
        let most_inputs = outputs.iter().map(|own| own.1).max().unwrap_or(0);
        Self { dimension: trial.dimension, instructions, registers, outputs, most_inputs, operands, groups, margins }
    }

    /// The place of a term of an integrand in the sums.
    pub fn output(&self, term: (Element, Node)) -> usize {
        self.outputs.get_index_of(&key(term)).expect("it is a term of these integrands")
    }

    /// Over all combinations of a point from each axis' rule. The axes of the input come first.
    pub fn integrate(&mut self, axes: &[Axis], rules: &[&QuadratureRule]) -> Sums {
        let zeros = |&(_, inputs): &(Node, usize)| vec![[0.0; 2]; self.dimension.pow(inputs as u32)];
        let mut sums = self.outputs.iter().map(zeros).collect_vec();
        // The later noises are the same in all lanes, so that the units of a batch are evaluated once for all their values.
        let fills_lanes =
            |count: usize| rules[..count].iter().map(|rule| rule.weights.len()).product::<usize>() >= LANES;
        let is_split = |&count: &usize| axes[count].slots[0] >= self.dimension && fills_lanes(count);
        let split = (1..axes.len()).find(is_split).unwrap_or(axes.len());
        let (mut nodes, mut is_done) = (vec![0; axes.len()], false);
        let (inner, outer) = nodes.split_at_mut(split);
        while !is_done {
            // The lanes past the last point have no weight.
            let mut weights = [1.0; LANES];
            for (lane, weight) in weights.iter_mut().enumerate() {
                for ((axis, rule), &node) in axes.iter().zip(rules).zip(&*inner) {
                    *weight *= if is_done { 0.0 } else { rule.weights[node] };
                    let coordinates = &rule.coordinates[node * axis.slots.len()..];
                    axis.slots.iter().zip(coordinates).for_each(|(&slot, &value)| self.registers[slot][lane] = value);
                }
                is_done = is_done || !advance(inner, rules);
            }
            let (products, mut is_new) = (self.products(weights), true);
            while is_new || advance(outer, &rules[split..]) {
                let mut weight = 1.0;
                for ((axis, rule), &node) in axes[split..].iter().zip(&rules[split..]).zip(&*outer) {
                    weight *= rule.weights[node];
                    self.registers[axis.slots[0]].fill(rule.coordinates[node]);
                }
                self.run(std::mem::take(&mut is_new));
                self.add_batch(weight, &products, &mut sums);
            }
        }
        sums
    }

    /// Unless the batch is new, only noises have changed.
    fn run(&mut self, is_new: bool) {
        let slots = self.registers.len() - self.instructions.len();
        for ((instruction, reads_noise), register) in self.instructions.iter().zip(slots..) {
            if is_new || *reads_noise {
                let (earlier, later) = self.registers.split_at_mut(register);
                instruction.run(&mut later[0], earlier, self.dimension);
            }
        }
    }

    /// The weights times each product of no, one and two components of the input, as far as they are needed.
    fn products(&self, weights: Lanes) -> Vec<Vec<Lanes>> {
        let raised = |lower: &Vec<Lanes>| {
            let product = |(&(mut own), input): (&Lanes, &Lanes)| {
                own.iter_mut().zip(input).for_each(|(own, input)| *own *= input);
                own
            };
            lower.iter().cartesian_product(&self.registers[..self.dimension]).map(product).collect()
        };
        (0..self.most_inputs).fold(vec![vec![weights]], |mut all, lower| {
            all.push(raised(&all[lower]));
            all
        })
    }

    fn add_batch(&self, weight: f64, products: &[Vec<Lanes>], sums: &mut Sums) {
        for (&(node, inputs), sums) in self.outputs.iter().zip(sums) {
            let coefficient = self.operands[node.index()].lanes(&self.registers);
            for (product, [sum, size]) in products[inputs].iter().zip(sums) {
                // Four partial sums, which the processor can keep side by side.
                let (mut sums, mut sizes) = ([0.0; 4], [0.0; 4]);
                for (product, coefficient) in product.as_chunks::<4>().0.iter().zip(coefficient.as_chunks::<4>().0) {
                    for lane in 0..4 {
                        let term = product[lane] * coefficient[lane];
                        (sums[lane], sizes[lane]) = (sums[lane] + term, sizes[lane] + term.abs());
                    }
                }
                *sum += weight * sums.iter().sum::<f64>();
                *size += weight * sizes.iter().sum::<f64>();
            }
        }
    }

    /// For each axis, the first rung of its ladder that agrees with the next two, or else the last.
    pub fn rungs(&mut self, axes: &[Axis], accuracy: f64) -> Vec<usize> {
        let coarse = axes.iter().map(Axis::coarse).collect_vec();
        let groups = self.groups.iter().cloned().zip(self.margins.clone()).collect_vec();
        let agree = |own: &Sums, longer: &Sums| {
            groups.iter().all(|(group, margin)| {
                let mut pairs = group.iter().flat_map(|&output| own[output].iter().zip(&longer[output]));
                let largest = pairs.clone().map(|(_, longer)| longer[1]).fold(0.0, f64::max);
                let tolerance = (AXIS_ACCURACY * accuracy * largest).max(*margin) + f64::EPSILON / 16.0;
                pairs.all(|(own, longer)| (own[0] - longer[0]).abs() <= tolerance)
            })
        };
        let of_axis = |(number, axis): (usize, &Axis)| {
            let mut found = Vec::new();
            for rung in 0..axis.ladder().len() {
                let (rule, mut rules) = (axis.rule(rung, 1), coarse.iter().collect_vec());
                rules[number] = &rule;
                found.push(self.integrate(axes, &rules));
                if let [.., own, next, last] = &found[..]
                    && agree(own, next)
                    && agree(own, last)
                {
                    return rung - 2;
                }
            }
            found.len() - 1
        };
        axes.iter().enumerate().map(of_axis).collect()
    }
}
