//! Forward-mode differentiation. A derivative is recorded on the tape like any value, so it can be taken again.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI, TAU};

use itertools::Itertools;
use macrodyn_core::deep;
use macrodyn_program::Function;

use super::{
    leaf::{Leaf, Vector},
    tape::{Arithmetic, List, Map, Node, Nodes, ONE, Op, Tape, ZERO},
};

/// What a derivative is by.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Direction {
    /// A leaf, or the argument of an activation.
    Node(Node),
    /// A component of the unknown of a `solve`.
    Unknown(Node),
    /// A parameter, whether or not it follows its expression.
    Parameter(usize),
    /// The gradient by the vector `by` is a combination of vectors. This is its coefficient on `along`.
    Gradient { by: Vector, along: Vector },
    /// The part of an integrand that is linear in its δs, each of which becomes an [`Op::Impulse`].
    Impulses,
}

/// The derivatives that have been taken.
#[derive(Default)]
pub struct Derivatives {
    known: Map<Direction, Map<Node, Node>>,
    passed: usize,
}

impl Derivatives {
    pub fn of(&mut self, tape: &mut Tape, node: Node, direction: Direction) -> Node {
        let known = self.known.entry(direction).or_default();
        let before = known.len();
        let derivative = Pass { tape, direction, known }.of(node);
        self.passed += known.len() - before;
        derivative
    }

    /// The nodes that have been differentiated, once for each direction.
    pub fn passed(&self) -> usize {
        self.passed
    }
}

struct Pass<'a> {
    tape: &'a mut Tape,
    direction: Direction,
    known: &'a mut Map<Node, Node>,
}

impl Pass<'_> {
    fn of(&mut self, node: Node) -> Node {
        if let Some(&known) = self.known.get(&node) {
            return known;
        }
        let derivative = self.seed(node).unwrap_or_else(|| deep(|| self.by_rule(node)));
        self.known.insert(node, derivative);
        derivative
    }

    /// The derivative, where the direction itself gives it.
    fn seed(&mut self, node: Node) -> Option<Node> {
        let is = |node: Node, leaf: Leaf| self.tape.as_leaf(node) == Some(&leaf);
        match (self.direction, self.tape.op(node)) {
            (Direction::Node(by) | Direction::Unknown(by), _) if node == by => Some(ONE),
            (Direction::Unknown(_), _) if !self.tape.marks(node).reads_unknown => Some(ZERO),
            // What was recorded before a node cannot read it.
            (Direction::Node(by), _) if node < by => Some(ZERO),
            (Direction::Parameter(by), Op::Call(Function::Select, parts)) => {
                let parts = self.tape.list(parts);
                (is(parts[0], Leaf::IsSet(by)) && is(parts[1], Leaf::Parameter(by))).then_some(ONE)
            }
            (Direction::Parameter(by), _) => is(node, Leaf::Parameter(by)).then_some(ONE),
            (Direction::Gradient { by, along }, _) if is(node, Leaf::dot(by, along)) => {
                Some(self.tape.number(if by == along { 2.0 } else { 1.0 }))
            }
            (Direction::Impulses, Op::Step(order @ 1.., field)) => Some(self.tape.push(Op::Impulse(order, field))),
            (Direction::Impulses, _) if !self.tape.marks(node).has_jump => Some(ZERO),
            _ => None,
        }
    }

    fn by_rule(&mut self, node: Node) -> Node {
        match self.tape.op(node) {
            Op::Constant(_) | Op::Leaf(_) | Op::Held(_) | Op::Bernoulli { .. } | Op::Impulse(..) => ZERO,
            Op::Argument(_, only) => self.of(only),
            Op::Arithmetic(operation, left, right) => {
                let (d_left, d_right, tape) = (self.of(left), self.of(right), &mut *self.tape);
                match operation {
                    _ if [d_left, d_right] == [ZERO; 2] => ZERO,
                    Arithmetic::Add | Arithmetic::Subtract => tape.arithmetic(operation, d_left, d_right),
                    Arithmetic::Multiply => {
                        let first = tape.multiply(d_left, right);
                        tape.add_product(first, left, d_right)
                    }
                    Arithmetic::Divide => {
                        let second = tape.multiply(node, d_right);
                        let numerator = tape.subtract(d_left, second);
                        tape.divide(numerator, right)
                    }
                }
            }
            Op::Call(function, arguments) => self.of_call(node, function, &self.tape.list(arguments).clone()),
            Op::Integral(number, arguments) => self.of_integral(number, &self.tape.list(arguments).clone()),
            Op::Solution { rows, side, .. } => {
                self.of_solution(rows, side as usize);
                self.known[&node]
            }
            Op::Step(order, field) => {
                let (inner, outer) = (self.of(field), self.tape.push(Op::Step(order.saturating_add(1), field)));
                self.tape.multiply(inner, outer)
            }
            Op::Blend { weight, branches, is_continuous } => {
                let d_branches = branches.map(|branch| self.of(branch));
                let d_weight = if is_continuous { ZERO } else { self.of(weight) };
                let within = self.tape.blend(weight, d_branches, false);
                let jump = self.tape.subtract(branches[0], branches[1]);
                let across = self.tape.call(Function::Times, &[d_weight, jump]);
                self.tape.add(within, across)
            }
        }
    }

    /// By Price's theorem, each partial derivative is an average of the same kind.
    fn of_integral(&mut self, number: u32, arguments: &[Node]) -> Node {
        arguments.iter().enumerate().fold(ZERO, |total, (place, &argument)| {
            let (inner, tape) = (self.of(argument), &mut *self.tape);
            if inner == ZERO {
                return total;
            }
            let (multiple, derivative) = tape.integral_of(number).by_argument(place);
            let (multiple, outer) = (tape.number(multiple), tape.integral(&derivative, arguments));
            let term = tape.call(Function::Times, &[inner, outer]);
            tape.add_product(total, multiple, term)
        })
    }

    /// A dX = dB − dA X, for all entries at once.
    fn of_solution(&mut self, rows: List, side: usize) {
        let mut rows = self.tape.list(rows).to_vec();
        let (solution, width) = (self.tape.solve(side, &rows), rows.len() / side);
        let mut moves = false;
        for row in rows.chunks_mut(width) {
            let d_row = row.iter().map(|&entry| self.of(entry)).collect_vec();
            for (column, source) in row[side..].iter_mut().enumerate() {
                let terms = d_row.iter().zip(solution.iter().skip(column).step_by(width - side));
                let moved = terms.fold(ZERO, |total, (&entry, &own)| self.tape.add_product(total, entry, own));
                *source = self.tape.subtract(d_row[side + column], moved);
                moves |= *source != ZERO;
            }
        }
        let derivatives = if moves { self.tape.solve(side, &rows) } else { vec![ZERO; solution.len()] };
        self.known.extend(solution.into_iter().zip(derivatives));
    }

    fn of_call(&mut self, node: Node, function: Function, arguments: &[Node]) -> Node {
        use Function::{Abs, Equal, Less, LessOrEqual, Max, Min, Select, Times};
        if matches!(function, Less | LessOrEqual | Equal) {
            return ZERO;
        }
        let inner: Nodes = arguments.iter().map(|&argument| self.of(argument)).collect();
        let is_prime = matches!(self.direction, Direction::Node(by) if matches!(self.tape.op(by), Op::Argument(..)));
        let tape = &mut *self.tape;
        let (compared, [then, otherwise]) = match (function, arguments, &inner[..]) {
            _ if inner.iter().all(|&own| own == ZERO) => return ZERO,
            (Select, &[condition, ..], &[_, then, otherwise]) => {
                return tape.call(Select, &[condition, then, otherwise]);
            }
            (Times, &[x, y], &[dx, dy]) => {
                let [first, second] = [[dx, y], [x, dy]].map(|factors| tape.call(Times, &factors));
                return tape.add(first, second);
            }
            // At a tie, a unit's derivative is that of the second argument, so that max(u, 0) has θ(0) = 0.
            (Max, &[x, y], &[dx, dy]) if is_prime => ([y, x], [dx, dy]),
            (Max, &[x, y], &[dx, dy]) => ([x, y], [dy, dx]),
            (Min, &[x, y], &[dx, dy]) => ([x, y], [dx, dy]),
            (Abs, &[x], &[dx]) => ([x, ZERO], [tape.subtract(ZERO, dx), dx]),
            _ => {
                return inner.iter().enumerate().filter(|own| *own.1 != ZERO).fold(ZERO, |total, (by, &inner)| {
                    let outer = partial(tape, node, function, arguments, by);
                    // An argument that does not move adds nothing, even where the function is infinitely steep.
                    let term = if tape.is_random(node) {
                        tape.multiply(inner, outer)
                    } else {
                        tape.call(Times, &[inner, outer])
                    };
                    tape.add(total, term)
                });
            }
        };
        let is_less = tape.call(Less, &compared);
        tape.call(Select, &[is_less, then, otherwise])
    }
}

/// The derivative of `value`, a smooth function of some arguments, by one of them.
fn partial(tape: &mut Tape, value: Node, function: Function, arguments: &[Node], by: usize) -> Node {
    use Function::*;
    let x = arguments[0];
    let (factor, [above, below]) = match function {
        NotNegative => (1.0, [ONE, ONE]),
        Sqrt => (0.5, [ONE, value]),
        InverseSqrt => (-0.5, [value, x]),
        Exp => (1.0, [value, ONE]),
        Expm1 => (1.0, [tape.call(Exp, &[x]), ONE]),
        Ln => (1.0, [ONE, x]),
        Ln1p => (1.0, [ONE, tape.add(ONE, x)]),
        LogAddExp => {
            let logarithm = tape.subtract(arguments[by], value);
            (1.0, [tape.call(Exp, &[logarithm]), ONE])
        }
        Sin => (1.0, [tape.call(Cos, &[x]), ONE]),
        Cos => (-1.0, [tape.call(Sin, &[x]), ONE]),
        Tanh => {
            let sech = tape.call(Sech, &[x]);
            (1.0, [tape.multiply(sech, sech), ONE])
        }
        Sech => {
            let tanh = tape.call(Tanh, &[x]);
            (-1.0, [tape.multiply(value, tanh), ONE])
        }
        Asin | Acos => {
            let square = tape.multiply(x, x);
            let radicand = tape.subtract(ONE, square);
            (if function == Asin { 1.0 } else { -1.0 }, [ONE, tape.call(Sqrt, &[radicand])])
        }
        Atan => (1.0, [ONE, tape.add_product(ONE, x, x)]),
        Erf | Erfc => {
            let square = tape.multiply(x, x);
            let exponent = tape.subtract(ZERO, square);
            (if function == Erf { FRAC_2_SQRT_PI } else { -FRAC_2_SQRT_PI }, [tape.call(Exp, &[exponent]), ONE])
        }
        Tetrachoric => return of_tetrachoric(tape, arguments, by),
        Power if by == 0 => {
            let lower = tape.subtract(arguments[1], ONE);
            let power = tape.call(Power, &[x, lower]);
            (1.0, [tape.call(Times, &[arguments[1], power]), ONE])
        }
        Power => {
            let logarithm = tape.call(Ln, &[x]);
            (1.0, [tape.call(Times, &[value, logarithm]), ONE])
        }
        // Price's theorem.
        Rectified(product) => {
            let pair = product.pairs().nth(by).expect("each argument is a covariance");
            (if pair.0 == pair.1 { 0.5 } else { 1.0 }, [tape.call(Rectified(product.lowered(pair)), arguments), ONE])
        }
        Abs | Min | Max | Less | LessOrEqual | Equal | Select | Times | Divide => {
            unreachable!("these go by their branches, or as arithmetic")
        }
    };
    let (factor, quotient) = (tape.number(factor), tape.divide(above, below));
    tape.multiply(factor, quotient)
}

/// φ(h) (Φ((k − ρ h) / √(1 − ρ²)) − Φ(k)) by h, the same by k, and the bivariate density by ρ.
fn of_tetrachoric(tape: &mut Tape, arguments: &[Node], by: usize) -> Node {
    let (own, other, correlation) = (arguments[by % 2], arguments[1 - by % 2], arguments[2]);
    let [square, expected] = [correlation, own].map(|factor| tape.multiply(correlation, factor));
    let (variance, gap) = (tape.subtract(ONE, square), tape.subtract(other, expected));
    let deviation = tape.call(Function::Sqrt, &[variance]);
    let given = tape.divide(gap, deviation);
    let [minus_half, height, root_half] = [-0.5, TAU.sqrt().recip(), FRAC_1_SQRT_2].map(|value| tape.number(value));
    let [first, second] = [own, given].map(|point| {
        let square = tape.multiply(point, point);
        let exponent = tape.multiply(minus_half, square);
        let gaussian = tape.call(Function::Exp, &[exponent]);
        tape.multiply(height, gaussian)
    });
    let [lower, upper] = [other, given].map(|point| {
        let scaled = tape.multiply(root_half, point);
        tape.call(Function::Erf, &[scaled])
    });
    let difference = tape.subtract(lower, upper);
    let rest = if by == 2 { tape.divide(second, deviation) } else { tape.multiply(minus_half, difference) };
    tape.multiply(first, rest)
}
