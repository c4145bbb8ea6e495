//! Records the interpreter's arithmetic as tapes, which a run takes up where floats have too few digits.

use std::{
    cell::RefCell,
    collections::HashMap,
    ops::{Add, Div, Mul, Sub},
};

use itertools::Itertools;
use macrodyn_program::{DoubleDouble, Function, Layout, Operation, Tape, Tapes};

use crate::{
    limits,
    lower::Roots,
    rational::{Rational, to_float},
    schedule,
    tensor::{
        Graph, Leaf, NodeId,
        interpreter::{Interpreter, Number},
    },
};

#[derive(Default)]
struct Recording {
    operations: Vec<Operation>,
    /// The place of each operation's first value.
    places: HashMap<Operation, usize>,
    values: usize,
}

#[derive(Clone, Copy)]
enum Traced<'r> {
    Number(DoubleDouble),
    Value(&'r RefCell<Recording>, usize),
}

impl Recording {
    fn record(&mut self, operation: Operation, values: usize) -> usize {
        *self.places.entry(operation).or_insert_with_key(|operation| {
            self.operations.push(operation.clone());
            self.values += values;
            self.values - values
        })
    }

    fn place(&mut self, traced: Traced) -> usize {
        match traced {
            Traced::Number(number) => self.record(Operation::Number(number.0.to_bits(), number.1.to_bits()), 1),
            Traced::Value(_, place) => place,
        }
    }
}

impl<'r> Traced<'r> {
    fn recording(self) -> Option<&'r RefCell<Recording>> {
        if let Self::Value(recording, _) = self { Some(recording) } else { None }
    }

    fn number(self) -> Option<DoubleDouble> {
        if let Self::Number(number) = self { Some(number) } else { None }
    }

    fn is(self, number: f64) -> bool {
        self.number() == Some(number.into())
    }

    /// Folds an operation on numbers, and records any other.
    fn operate(
        operands: &[Self],
        fold: impl FnOnce(&[DoubleDouble]) -> DoubleDouble,
        operation: impl FnOnce(Vec<usize>) -> Operation,
    ) -> Self {
        let Some(recording) = operands.iter().find_map(|own| own.recording()) else {
            return Self::Number(fold(&operands.iter().filter_map(|own| own.number()).collect_vec()));
        };
        let mut open = recording.borrow_mut();
        let places = operands.iter().map(|&operand| open.place(operand)).collect();
        Self::Value(recording, open.record(operation(places), 1))
    }
}

impl From<f64> for Traced<'_> {
    fn from(value: f64) -> Self {
        Self::Number(if value.fract() == 0.0 && value.abs() < 1e15 {
            value.into()
        } else {
            DoubleDouble::from_decimal(value)
        })
    }
}

impl Add for Traced<'_> {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        match (self, other) {
            (zero, value) | (value, zero) if zero.is(0.0) => value,
            _ => Self::operate(&[self, other], |x| x[0] + x[1], |x| Operation::Add(x[0].min(x[1]), x[0].max(x[1]))),
        }
    }
}

impl Sub for Traced<'_> {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.add(other.mul(Self::from(-1.0)))
    }
}

impl Mul for Traced<'_> {
    type Output = Self;

    /// As in the program, a delta that is zero takes its term away whatever the other factors are.
    fn mul(self, other: Self) -> Self {
        match (self, other) {
            (zero, _) | (_, zero) if zero.is(0.0) => zero,
            (one, value) | (value, one) if one.is(1.0) => value,
            _ => {
                Self::operate(&[self, other], |x| x[0] * x[1], |x| Operation::Multiply(x[0].min(x[1]), x[0].max(x[1])))
            }
        }
    }
}

impl Div for Traced<'_> {
    type Output = Self;

    fn div(self, other: Self) -> Self {
        if other.is(1.0) || self.is(0.0) && other.number().is_some() {
            return self;
        }
        Self::apply(Function::Divide, &[self, other])
    }
}

impl Number for Traced<'_> {
    fn value(self) -> f64 {
        self.number().map_or(f64::NAN, |number| number.0)
    }

    fn apply(function: Function, arguments: &[Self]) -> Self {
        Self::operate(arguments, |x| DoubleDouble::apply(function, x), |x| Operation::Call(function, x))
    }

    fn ratio(number: &Rational) -> Self {
        let high = to_float(number);
        Self::Number(DoubleDouble(high, Rational::from_float(high).map_or(0.0, |high| to_float(&(number - high)))))
    }

    fn pi() -> Self {
        Self::Number(DoubleDouble::PI)
    }

    fn solve(rows: Vec<Vec<Self>>) -> Vec<Vec<Self>> {
        let Some(recording) = rows.iter().flatten().find_map(|own| own.recording()) else {
            return macrodyn_program::eliminate(rows, Self::value);
        };
        let (mut open, side, sources) = (recording.borrow_mut(), rows.len(), rows[0].len() - rows.len());
        let places = rows.iter().map(|row| row.iter().map(|&entry| open.place(entry)).collect()).collect();
        let first = open.record(Operation::Solve(places), side * sources);
        let solution = |row: usize| (0..sources).map(|at| Self::Value(recording, first + row * sources + at)).collect();
        (0..side).map(solution).collect()
    }
}

/// The tape of some components. `input` numbers those of each leaf, but for a size that is no input.
pub fn of_components(
    graph: &Graph,
    components: impl Iterator<Item = (NodeId, Vec<usize>)>,
    input: &dyn Fn(Leaf, &[usize]) -> Option<usize>,
) -> Tape {
    let recording = RefCell::new(Recording::default());
    let input = |leaf, at: &[usize]| match (input(leaf, at), leaf) {
        (Some(number), _) => Traced::Value(&recording, recording.borrow_mut().record(Operation::Input(number), 1)),
        (None, Leaf::Size(size)) => Traced::from(graph.extents[size] as f64),
        _ => unreachable!("{leaf:?} is an input"),
    };
    let mut interpreter = Interpreter::new(graph, graph.extents.clone(), &input).recording();
    let values = components.map(|(root, at)| interpreter.component(root, &at)).collect_vec();
    let results = values.into_iter().map(|value| recording.borrow_mut().place(value)).collect();
    Tape { operations: recording.take().operations, results }
}

/// The stored components of some tensors, from the inputs in a workspace.
fn of_roots(graph: &Graph, roots: &[NodeId], layout: &Layout, slots: &HashMap<Leaf, usize>) -> Tape {
    let stored = |node: NodeId| super::place::stored_form(graph, node);
    let forms: HashMap<_, _> = graph
        .reachable(roots)
        .into_iter()
        .filter_map(|node| Some((graph.as_leaf(&graph.whole(node))?, stored(node))))
        .collect();
    let slot = |leaf, at: &[usize]| match leaf {
        Leaf::Size(size) => layout.size_slot(size),
        Leaf::Time => Some(layout.time_slot()),
        Leaf::Parameter(parameter) => Some(layout.parameter_slot(parameter)),
        Leaf::IsSet(parameter) => Some(layout.is_set_slot(parameter)),
        _ => Some(slots[&leaf] + forms[&leaf].position(at)),
    };
    let components =
        roots.iter().flat_map(|&root| stored(root).stored_components().into_iter().map(move |at| (root, at)));
    of_components(graph, components, &slot)
}

/// The tape of some outputs, if they are few and plain enough for vector lanes.
pub fn for_lanes(graph: &Graph, outputs: &[NodeId], layout: &Layout, slots: &HashMap<Leaf, usize>) -> Option<Tape> {
    let is_plain = |operation: &Operation| match operation {
        Operation::Call(_, arguments) => arguments.len() <= 3,
        other => !matches!(other, Operation::Solve(_)),
    };
    let is_small = schedule::work(graph, outputs) <= limits::LANE_WORK
        && !graph.reachable(outputs).into_iter().any(|own| graph.is_integral(own));
    is_small.then(|| of_roots(graph, outputs, layout, slots)).filter(|tape| tape.operations.iter().all(is_plain))
}

/// The tapes of a model that is small, and whose functions keep the digits of double-doubles. `slots` has the first slot
/// of each input that is a tensor.
pub fn record(graph: &Graph, roots: &Roots, layout: &Layout, slots: &HashMap<Leaf, usize>) -> Option<Tapes> {
    let lists = [&roots.rhs, &roots.outputs, &roots.stop, &roots.branches, &roots.branch_rates, &roots.tangent];
    let nodes = graph.reachable(&lists.into_iter().flatten().copied().collect_vec());
    let is_small = |list: &&Vec<NodeId>| schedule::work(graph, list) <= limits::DOUBLE_DOUBLE_WORK;
    let has_floats = |&node: &NodeId| {
        graph.is_integral(node) || graph.arguments_of(Function::Tetrachoric, &graph.whole(node)).is_some()
    };
    if nodes.iter().any(has_floats)
        || (!layout.site_symmetric || graph.levels.is_some()) && !lists[..4].iter().all(is_small)
    {
        return None;
    }
    let [rhs, outputs, stop, branches, branch_rates, tangent] = lists.map(|own| of_roots(graph, own, layout, slots));
    let has_digits =
        ![&rhs, &outputs, &stop, &branches].iter().any(|tape| tape.operations.iter().any(needs_quadrature));
    has_digits.then_some(Tapes { rhs, outputs, stop, branches, branch_rates, tangent })
}

/// Whether it is a rectified average of four fields that all differ. Two are the same if their covariance is both variances.
fn needs_quadrature(operation: &Operation) -> bool {
    let Operation::Call(Function::Rectified(product), places) = operation else { return false };
    let covariances: HashMap<_, _> = product.pairs().zip(places).collect();
    let differ =
        |(a, b): (usize, usize)| a == b || ![(a, a), (a, b), (b, b)].iter().map(|own| covariances[own]).all_equal();
    product.count == 4 && product.pairs().all(differ)
}
