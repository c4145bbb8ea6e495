//! Values as the compiler has lowered them, copied onto a tape. Nothing else of the compiler's reaches an evaluation.

use std::{
    cell::RefCell,
    ops::{Add, Div, Mul, Sub},
};

use itertools::Itertools;
use macrodyn_core::{
    Basis, Input, Model, Number, Part, Tables,
    tree::{Equation, Head},
};
use macrodyn_program::{Function, Integral, Variable};

use super::{
    leaf::{Leaf, Vector, levels, width},
    numerical,
    tape::{Arithmetic, Node, Tape},
    value::{Element, Value},
};
use crate::verify::estimate::Estimate;

/// A number whose arithmetic is recorded.
#[derive(Clone, Copy)]
enum Recorded<'t> {
    Constant(Estimate),
    Node(&'t RefCell<&'t mut Tape>, Node),
}

impl<'t> Recorded<'t> {
    fn tape(self) -> Option<&'t RefCell<&'t mut Tape>> {
        if let Self::Node(tape, _) = self { Some(tape) } else { None }
    }

    fn constant(self) -> Estimate {
        if let Self::Constant(number) = self { number } else { f64::NAN.into() }
    }

    fn node(self, tape: &RefCell<&mut Tape>) -> Node {
        match self {
            Self::Constant(number) => tape.borrow_mut().constant(number),
            Self::Node(_, node) => node,
        }
    }

    fn arithmetic(self, operation: Arithmetic, other: Self) -> Self {
        let is = |own: Self, integer: i64| own.tape().is_none() && own.constant().integer() == Some(integer);
        match (self.tape().or(other.tape()), operation) {
            (None, _) => Self::Constant(operation.fold(self.constant(), other.constant())),
            // Every sum starts from 0 and every product from 1, which need not be looked up.
            (_, Arithmetic::Add) if is(self, 0) => other,
            (_, Arithmetic::Multiply) if is(self, 1) => other,
            (_, Arithmetic::Multiply | Arithmetic::Divide) if is(other, 1) => self,
            (Some(tape), _) => {
                let (left, right) = (self.node(tape), other.node(tape));
                Self::Node(tape, tape.borrow_mut().arithmetic(operation, left, right))
            }
        }
    }
}

macro_rules! record {
    ($($trait:ident $method:ident $operation:ident),*) => {$(
        impl $trait for Recorded<'_> {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                self.arithmetic(Arithmetic::$operation, other)
            }
        }
    )*};
}

record!(Add add Add, Sub sub Subtract, Mul mul Multiply, Div div Divide);

impl From<f64> for Recorded<'_> {
    fn from(value: f64) -> Self {
        Self::Constant(value.into())
    }
}

impl Number for Recorded<'_> {
    fn value(self) -> f64 {
        self.constant().value
    }

    fn apply(function: Function, arguments: &[Self]) -> Self {
        let Some(tape) = arguments.iter().find_map(|argument| argument.tape()) else {
            return Self::Constant(Estimate::apply(
                function,
                &arguments.iter().map(|own| own.constant()).collect_vec(),
            ));
        };
        let arguments = arguments.iter().map(|argument| argument.node(tape)).collect_vec();
        Self::Node(tape, tape.borrow_mut().call(function, &arguments))
    }

    fn integral(integral: &Integral, places: &[usize], values: &[Self]) -> Self {
        let Some(tape) = values.iter().find_map(|value| value.tape()) else {
            let values = values.iter().map(|own| own.constant()).collect_vec();
            return Self::Constant(numerical::averages(vec![(integral, places.to_vec())], &values)[0]);
        };
        let arguments = places.iter().map(|&place| values[place].node(tape)).collect_vec();
        Self::Node(tape, tape.borrow_mut().integral(integral, &arguments))
    }

    fn solve(rows: Vec<Vec<Self>>) -> Vec<Vec<Self>> {
        let Some(tape) = rows.iter().flatten().find_map(|entry| entry.tape()) else {
            return macrodyn_program::eliminate(rows, Self::value);
        };
        let entries = rows.iter().flatten().map(|entry| entry.node(tape)).collect_vec();
        let solution = tape.borrow_mut().solve(rows.len(), &entries);
        let recorded = |row: &[Node]| row.iter().map(|&node| Self::Node(tape, node)).collect();
        solution.chunks(solution.len() / rows.len()).map(recorded).collect()
    }
}

/// All components of each of some fixed values, whose `tables` those are.
/// `tensor` gives the leaf at a component of one of the model's tensors.
pub fn record(
    tape: &mut Tape,
    model: &Model,
    (values, tables): (&[Equation], &Tables),
    tensor: impl Fn(usize, &[usize]) -> Leaf,
) -> Vec<Vec<Value>> {
    let parameter = |name: &str| place(model.parameters.iter().map(|own| &own.head), name);
    let leaf = |input: Input, at: &[usize]| match input {
        Input::Time => Leaf::Time,
        Input::Parameter(name) => Leaf::Parameter(parameter(name)),
        Input::IsSet(name) => Leaf::IsSet(parameter(name)),

        Input::Tensor(name) => tensor(place(model.tensors.iter().map(|own| &own.head), name), at),
        Input::Example(Variable::Dimension) => Leaf::Dimension,
        Input::Example(_) => unreachable!("only fixed values are recorded"),
    };
    tape.interns = false;
    let nodes = {
        let tape = &RefCell::new(&mut *tape);
        let recorded = tables.values(&|input, at| {
            let (own, width) = (leaf(input, at), |level: usize| Recorded::from(width(model, level as u32)));
            match (&own, model.levels.as_ref()) {
                (&Leaf::Plain(tensor, _), Some(levels)) if tensor == levels.widths => width(at[0]),
                (Leaf::Dot(..), Some(_)) => {
                    let mass = tape.borrow_mut().leaf(own);
                    Recorded::Node(tape, mass) / width(at[at.len() - 1])
                }
                _ => Recorded::Node(tape, tape.borrow_mut().leaf(own)),
            }
        });
        let nodes = |part: &Vec<Recorded>| part.iter().map(|own| own.node(tape)).collect_vec();
        recorded.iter().map(|parts| parts.iter().map(nodes).collect_vec()).collect_vec()
    };
    tape.interns = true;
    let mut all = Vec::new();
    for ((value, table), nodes) in values.iter().zip(&tables.tables).zip(nodes) {
        let mut components = vec![Value::default(); model.shape(&value.head).iter().product()];
        for (part, nodes) in table.parts.iter().zip(nodes) {
            for ((component, element), node) in
                (0..components.len()).cartesian_product(elements(model, part)).zip(nodes)
            {
                components[component].accumulate(tape, Arithmetic::Add, (element, node));
            }
        }
        all.push(components);
    }
    all
}

fn place<'m>(mut heads: impl Iterator<Item = &'m Head>, name: &str) -> usize {
    heads.position(|head| head.name == name).expect("the tables are this model's")
}

/// What the coefficients of a part multiply, in their order.
fn elements(model: &Model, part: &Part) -> Vec<Element> {
    let vectors = |factor: Basis| {
        let (head, number, vector): (_, _, fn(u32, u32, u32) -> Vector) = match factor {
            Basis::Family(family) => (&model.families[family].head, family, Vector::Declared),
            Basis::Input(input) => (&model.inputs[input].head, input, Vector::Input),
            Basis::Identity => unreachable!("it stands alone"),
        };
        let count = model.shape(head).iter().product::<usize>() as u32;
        (0..count).flat_map(|position| vector(number as u32, position, 0).parts(model)).collect_vec()
    };
    match part.basis[..] {
        [] => vec![Element::One],
        [Basis::Identity] => levels(model).map(Element::Identity).collect(),
        [only] => vectors(only).into_iter().map(Element::Vector).collect(),
        [left, right, ..] => vectors(left)
            .into_iter()
            .cartesian_product(vectors(right))
            .map(|own| Element::Outer(own.0, own.1))
            .collect(),
    }
}
