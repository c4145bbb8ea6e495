//! A straight-line program on scalars, which is recorded once at some sizes and run at each trial.
//!
//! Equal operations are one node. Nothing is rearranged: only constants are folded, and zeros and ones dropped.

use std::{collections::HashMap, f64::consts::SQRT_2};

use indexmap::IndexSet;
use macrodyn_program::{Function, Integral, eliminate};
use rustc_hash::FxBuildHasher;
use smallvec::{SmallVec, smallvec};

use super::{
    leaf::{Leaf, Vector},
    numerical,
};
use crate::verify::estimate::Estimate;

pub type Map<K, V> = HashMap<K, V, FxBuildHasher>;
type Set<T> = IndexSet<T, FxBuildHasher>;
pub type Nodes = SmallVec<[Node; 4]>;

/// A place on the tape.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Node(u32);

pub const ZERO: Node = Node(0);
pub const ONE: Node = Node(1);

impl Node {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// One of the tape's lists of nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct List(u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
}

impl Arithmetic {
    pub fn apply(self, left: Estimate, right: Estimate) -> Estimate {
        match self {
            Self::Add => left + right,
            Self::Subtract => left - right,
            Self::Multiply => left * right,
            Self::Divide => left / right,
        }
    }

    /// The same, with no error where integers give an integer.
    pub fn fold(self, left: Estimate, right: Estimate) -> Estimate {
        let result = self.apply(left, right);
        let is_exact = [left, right, result.value.into()].iter().all(|own| own.integer().is_some());
        if is_exact { result.value.into() } else { result }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Constant(u32),
    Leaf(u32),
    Arithmetic(Arithmetic, Node, Node),
    Call(Function, List),
    /// One of the compiler's numerical averages, with its arguments.
    Integral(u32, List),
    /// An entry of the X with A X = B. `rows` has the `side` rows of (A B).
    Solution {
        rows: List,
        side: u32,
        entry: u32,
    },
    /// Its operand, as the argument of an activation: what a prime differentiates by.
    Argument(u32, Node),
    /// Its operand, with no derivative.
    Held(Node),
    /// 1 where Φ of a draw is below a chance.
    Bernoulli {
        draw: Node,
        chance: Node,
    },
    /// θ of a field, with θ(0) = 0, or a derivative of θ. The latter is zero at a single point.
    Step(u8, Node),
    /// A derivative of θ, with the value that quadrature gives it on its plane.
    Impulse(u8, Node),
    /// w a + (1 − w) b, for a polynomial w in steps. It is continuous if a = b wherever w jumps.
    Blend {
        weight: Node,
        branches: [Node; 2],
        is_continuous: bool,
    },
}

/// What a node depends on.
#[derive(Clone, Copy, Default)]
pub struct Marks {
    pub is_random: bool,
    pub has_jump: bool,
    pub reads_unknown: bool,
    /// How many numerical averages lead to it, each through the arguments of the next.
    pub depth: u16,
}

pub struct Tape {
    ops: Vec<Op>,
    marks: Vec<Marks>,
    constants: Set<[u64; 2]>,
    leaves: Set<Leaf>,
    lists: Set<Nodes>,
    integrals: Set<Integral>,
    interned: Map<Op, Node>,
    /// Whether arithmetic is looked up before it is added. That is wasted on a source that repeats nothing.
    pub interns: bool,
}

impl Tape {
    pub fn new() -> Self {
        let (ops, marks, constants, leaves, lists, integrals, interned) = Default::default();
        let mut tape = Self { ops, marks, constants, leaves, lists, integrals, interned, interns: true };
        assert_eq!([0.0, 1.0].map(|value| tape.number(value)), [ZERO, ONE]);
        tape
    }

    pub fn len(&self) -> usize {
        self.ops.len()
    }

    pub fn op(&self, node: Node) -> Op {
        self.ops[node.index()]
    }

    pub fn marks(&self, node: Node) -> Marks {
        self.marks[node.index()]
    }

    pub fn is_random(&self, node: Node) -> bool {
        self.marks(node).is_random
    }

    pub fn list(&self, list: List) -> &Nodes {
        &self.lists[list.0 as usize]
    }

    pub fn integral_of(&self, number: u32) -> &Integral {
        &self.integrals[number as usize]
    }

    /// Each numerical average: its node, what it is, and its arguments.
    pub fn integrals(&self) -> impl Iterator<Item = (Node, &Integral, &Nodes)> {
        let ops = self.ops.iter().take(if self.integrals.is_empty() { 0 } else { self.len() });
        ops.zip(0..).filter_map(|(&op, node)| match op {
            Op::Integral(number, arguments) => Some((Node(node), self.integral_of(number), self.list(arguments))),
            _ => None,
        })
    }

    pub fn leaves(&self) -> impl Iterator<Item = &Leaf> {
        self.leaves.iter()
    }

    pub fn as_leaf(&self, node: Node) -> Option<&Leaf> {
        if let Op::Leaf(leaf) = self.op(node) { Some(&self.leaves[leaf as usize]) } else { None }
    }

    pub fn as_constant(&self, node: Node) -> Option<Estimate> {
        let Op::Constant(constant) = self.op(node) else { return None };
        let [value, error] = self.constants[constant as usize].map(f64::from_bits);
        Some(Estimate { value, error })
    }

    pub fn operands(&self, op: Op) -> Nodes {
        match op {
            Op::Constant(_) | Op::Leaf(_) => Nodes::new(),
            Op::Arithmetic(_, left, right) | Op::Bernoulli { draw: left, chance: right } => smallvec![left, right],
            Op::Call(_, list) | Op::Integral(_, list) | Op::Solution { rows: list, .. } => self.list(list).clone(),
            Op::Argument(_, only) | Op::Held(only) | Op::Step(_, only) | Op::Impulse(_, only) => smallvec![only],
            Op::Blend { weight, branches: [then, otherwise], .. } => smallvec![weight, then, otherwise],
        }
    }

    fn marks_of(&self, op: Op) -> Marks {
        let joined = |nodes: &[Node]| {
            nodes.iter().map(|&node| self.marks(node)).fold(Marks::default(), |all, own| Marks {
                is_random: all.is_random | own.is_random,
                has_jump: all.has_jump | own.has_jump,
                reads_unknown: all.reads_unknown | own.reads_unknown,
                depth: all.depth.max(own.depth),
            })
        };
        match op {
            Op::Leaf(leaf) => match self.leaves[leaf as usize] {
                Leaf::Dot(_, Vector::Input(..)) | Leaf::Draw(..) => Marks { is_random: true, ..Marks::default() },
                Leaf::Unknown(..) => Marks { reads_unknown: true, ..Marks::default() },
                _ => Marks::default(),
            },
            Op::Arithmetic(_, left, right) => joined(&[left, right]),
            // The language has only fixed systems, and none that reads the unknown of another.
            Op::Solution { rows, entry: 0, .. } => Marks { depth: joined(self.list(rows)).depth, ..Marks::default() },
            // The entries of one system follow each other.
            Op::Solution { .. } => self.marks[self.len() - 1],
            Op::Integral(_, arguments) => {
                let marks = joined(self.list(arguments));
                Marks { depth: marks.depth + 1, ..marks }
            }
            Op::Step(_, field) | Op::Impulse(_, field) => {
                Marks { is_random: true, has_jump: true, reads_unknown: false, ..self.marks(field) }
            }
            Op::Blend { branches, is_continuous: true, .. } => {
                Marks { is_random: true, depth: joined(&self.operands(op)).depth, ..joined(&branches) }
            }
            _ => joined(&self.operands(op)),
        }
    }

    pub fn push(&mut self, op: Op) -> Node {
        let new = Node(self.ops.len() as u32);
        let is_interned = self.interns || !matches!(op, Op::Arithmetic(..));
        let node = if is_interned { *self.interned.entry(op).or_insert(new) } else { new };
        if node == new {
            self.marks.push(self.marks_of(op));
            self.ops.push(op);
        }
        node
    }

    pub fn constant(&mut self, number: Estimate) -> Node {
        // Adding zero takes the sign from −0.
        let constant = self.constants.insert_full([number.value + 0.0, number.error].map(f64::to_bits)).0;
        self.push(Op::Constant(constant as u32))
    }

    pub fn number(&mut self, value: f64) -> Node {
        self.constant(Estimate::literal(value))
    }

    pub fn leaf(&mut self, leaf: Leaf) -> Node {
        let leaf = self.leaves.insert_full(leaf).0;
        self.push(Op::Leaf(leaf as u32))
    }

    fn new_list(&mut self, nodes: &[Node]) -> List {
        List(self.lists.insert_full(nodes.into()).0 as u32)
    }

    pub fn arithmetic(&mut self, operation: Arithmetic, left: Node, right: Node) -> Node {
        use Arithmetic::{Add, Divide, Multiply, Subtract};
        if let (Some(left), Some(right)) = (self.as_constant(left), self.as_constant(right)) {
            return self.constant(operation.fold(left, right));
        }
        match (operation, left, right) {
            (Add, ZERO, only) | (Add | Subtract, only, ZERO) => only,
            (Multiply, ONE, only) | (Multiply | Divide, only, ONE) => only,
            (Multiply | Divide, ZERO, _) | (Multiply, _, ZERO) => ZERO,
            (Subtract, ..) if left == right => ZERO,
            (Add | Multiply, ..) => self.push(Op::Arithmetic(operation, left.min(right), left.max(right))),
            _ => self.push(Op::Arithmetic(operation, left, right)),
        }
    }

    pub fn add(&mut self, left: Node, right: Node) -> Node {
        self.arithmetic(Arithmetic::Add, left, right)
    }

    pub fn subtract(&mut self, left: Node, right: Node) -> Node {
        self.arithmetic(Arithmetic::Subtract, left, right)
    }

    pub fn multiply(&mut self, left: Node, right: Node) -> Node {
        self.arithmetic(Arithmetic::Multiply, left, right)
    }

    pub fn divide(&mut self, left: Node, right: Node) -> Node {
        self.arithmetic(Arithmetic::Divide, left, right)
    }

    /// `total + left * right`.
    pub fn add_product(&mut self, total: Node, left: Node, right: Node) -> Node {
        let product = self.multiply(left, right);
        self.add(total, product)
    }

    pub fn call(&mut self, function: Function, arguments: &[Node]) -> Node {
        match (function, arguments) {
            (Function::Select, &[ONE, taken, _] | &[ZERO, _, taken] | &[_, ZERO, taken @ ZERO]) => taken,
            (Function::Times, [ZERO, _] | [_, ZERO]) => ZERO,
            (Function::Times, &[ONE, only] | &[only, ONE]) => only,
            (Function::Divide, &[left, right]) => self.divide(left, right),
            (Function::Power, &[base, exponent])
                if let Some(power @ -64..=64) = self.as_constant(exponent).and_then(Estimate::integer) =>
            {
                let product = self.power(base, power.unsigned_abs());
                if power < 0 { self.divide(ONE, product) } else { product }
            }
            _ if let Some(known) = arguments.iter().map(|&own| self.as_constant(own)).collect::<Option<Vec<_>>>() => {
                self.constant(Estimate::apply(function, &known))
            }
            _ => {
                let arguments = self.new_list(arguments);
                self.push(Op::Call(function, arguments))
            }
        }
    }

    pub fn integral(&mut self, integral: &Integral, arguments: &[Node]) -> Node {
        let known = self.integrals.get_index_of(integral);
        let number = known.unwrap_or_else(|| self.integrals.insert_full(integral.clone()).0);
        let arguments = self.new_list(arguments);
        self.push(Op::Integral(number as u32, arguments))
    }

    fn power(&mut self, base: Node, exponent: u64) -> Node {
        if exponent == 0 {
            return ONE;
        }
        let root = self.power(base, exponent / 2);
        let square = self.multiply(root, root);
        if exponent % 2 == 1 { self.multiply(square, base) } else { square }
    }

    pub fn blend(&mut self, weight: Node, branches: [Node; 2], is_continuous: bool) -> Node {
        match branches {
            _ if !self.is_random(weight) => self.call(Function::Select, &[weight, branches[0], branches[1]]),
            [then, otherwise] if then == otherwise => then,
            [ONE, ZERO] => weight,
            _ => self.push(Op::Blend { weight, branches, is_continuous }),
        }
    }

    /// From the `side` rows of (A B), those of the X with A X = B.
    pub fn solve(&mut self, side: usize, rows: &[Node]) -> Vec<Node> {
        let (entries, rows) = ((rows.len() - side * side) as u32, self.new_list(rows));
        (0..entries).map(|entry| self.push(Op::Solution { rows, side: side as u32, entry })).collect()
    }

    /// The random nodes that some roots read, in the order of the tape.
    pub fn random_nodes(&self, roots: &[Node]) -> Vec<Node> {
        let mut is_read = vec![false; self.len()];
        roots.iter().for_each(|root| is_read[root.index()] = true);
        let mut found = Vec::new();
        for node in (0..self.len() as u32).rev().map(Node) {
            if is_read[node.index()] && self.is_random(node) {
                self.operands(self.op(node)).iter().for_each(|operand| is_read[operand.index()] = true);
                found.push(node);
            }
        }
        found.reverse();
        found
    }

    /// The highest degree of some roots, as polynomials in the random nodes that are variables.
    pub fn degree(&self, roots: &[Node], is_variable: impl Fn(Op) -> bool) -> u8 {
        let mut degrees = vec![0_u8; self.len()];
        for node in self.random_nodes(roots) {
            let (op, of) = (self.op(node), |node: Node| degrees[node.index()]);
            let operands = self.operands(op).into_iter().map(of);
            degrees[node.index()] = match op {
                _ if is_variable(op) => 1,
                Op::Arithmetic(Arithmetic::Multiply, ..) | Op::Call(Function::Times, _) => {
                    operands.fold(0, u8::saturating_add)
                }
                Op::Blend { weight, branches, .. } => of(weight).saturating_add(of(branches[0]).max(of(branches[1]))),
                _ => operands.max().unwrap_or(0),
            };
        }
        roots.iter().map(|root| degrees[root.index()]).max().unwrap_or(0)
    }

    /// The value of each node. The leaves are taken as exact.
    pub fn run(&self, leaf: impl Fn(&Leaf) -> f64) -> Vec<Estimate> {
        let mut values = vec![Estimate::default(); self.len()];
        self.run_at(0, &leaf, &mut values);
        // Numerical averages share their work, so all of one depth are taken at once.
        for depth in 1.. {
            let batch = self.integrals().filter(|own| self.marks(own.0).depth == depth);
            let (nodes, batch): (Vec<_>, Vec<_>) = batch
                .map(|(node, integral, read)| (node, (integral, read.iter().map(|own| own.index()).collect())))
                .unzip();
            if nodes.is_empty() {
                break;
            }
            let found = numerical::averages(batch, &values);
            nodes.into_iter().zip(found).for_each(|(node, own)| values[node.index()] = own);
            self.run_at(depth, &leaf, &mut values);
        }
        values
    }

    /// Fills in the nodes of one depth, whose numerical averages are known.
    fn run_at(&self, depth: u16, leaf: &impl Fn(&Leaf) -> f64, values: &mut [Estimate]) {
        let mut solution = Vec::new();
        for (number, &op) in self.ops.iter().enumerate().filter(|own| self.marks[own.0].depth == depth) {
            let of = |node: Node| values[node.index()];
            let all = |nodes: &[Node]| nodes.iter().map(|&node| of(node)).collect::<SmallVec<[_; 4]>>();
            values[number] = match op {
                Op::Integral(..) => continue,
                Op::Constant(_) => self.as_constant(Node(number as u32)).unwrap_or_default(),
                Op::Leaf(own) => leaf(&self.leaves[own as usize]).into(),
                Op::Arithmetic(operation, left, right) => operation.apply(of(left), of(right)),
                Op::Call(function, arguments) => Estimate::apply(function, &all(self.list(arguments))),
                Op::Solution { rows, side, entry } => {
                    // The entries of one system follow each other.
                    if entry == 0 {
                        let rows = self.list(rows);
                        let rows = rows.chunks(rows.len() / side as usize).map(|row| all(row).into_vec());
                        solution = eliminate(rows.collect(), |entry| entry.value).concat();
                    }
                    solution[entry as usize]
                }
                Op::Argument(_, only) | Op::Held(only) => of(only),
                Op::Bernoulli { draw, chance } => {
                    let below = (1.0 + Function::Erf.apply(&[of(draw).value / SQRT_2])) / 2.0;
                    Function::Less.apply(&[below, of(chance).value]).into()
                }
                Op::Step(order, field) => f64::from(order == 0 && of(field).value > 0.0).into(),
                Op::Impulse(..) => Estimate::default(),
                Op::Blend { weight, branches, .. } => of(branches[usize::from(of(weight).value == 0.0)]),
            };
        }
    }
}
