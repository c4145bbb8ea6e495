//! The first form: a model whose names, indices and kinds have been checked.

use std::{collections::BTreeSet, fmt};

use macrodyn_program::{Distribution, Function};
use num_traits::ToPrimitive;

use crate::{Rational, Source, Span};

/// A checked model. Every `usize` in it is a place in one of its lists.
#[derive(Clone, Debug, Default)]
pub struct Model {
    /// The texts that it came from; the model's own is the first.
    pub sources: Vec<Source>,
    pub(crate) sizes: Vec<Size>,
    pub(crate) indices: Vec<IndexName>,
    pub(crate) parameters: Vec<Parameter>,
    pub(crate) activations: Vec<Activation>,
    pub(crate) families: Vec<Family>,
    pub(crate) noises: Vec<Noise>,
    pub(crate) tensors: Vec<Tensor>,
    pub(crate) definitions: Vec<Definition>,
    pub(crate) updates: Vec<(Symbol, Equation)>,
    pub(crate) claims: Vec<Claim>,
    pub(crate) stop: Option<Expr>,
}

/// A name with the indices that it was given on the left of its statement.
#[derive(Clone, Debug)]
pub struct Head {
    pub name: String,
    pub span: Span,
    pub indices: Vec<usize>,
}

#[derive(Clone, Debug)]
pub struct Size {
    pub head: Head,
    pub value: usize,
}

#[derive(Clone, Debug)]
pub struct IndexName {
    pub name: String,
    pub size: usize,
}

#[derive(Clone, Debug)]
pub struct Parameter {
    pub head: Head,
    pub value: Expr,
    pub range: Option<(f64, f64)>,
}

#[derive(Clone, Debug)]
pub struct Activation {
    pub head: Head,
    pub shape: Shape,
}

#[derive(Clone, Debug)]
pub enum Shape {
    Erf,
    Relu,
    /// A polynomial in [`Form::Argument`], with the argument's name if it was written out.
    Polynomial {
        argument: Option<String>,
        value: Expr,
    },
}

/// Vectors that share a name.
#[derive(Clone, Debug)]
pub struct Family {
    pub head: Head,
    pub constant: bool,
}

#[derive(Clone, Debug)]
pub struct Noise {
    pub head: Head,
    pub bernoulli: bool,
    /// The variance, or the chance of a 1.
    pub argument: Expr,
}

/// A `state` or a `const`.
#[derive(Clone, Debug)]
pub struct Tensor {
    pub head: Head,
    pub constant: bool,
    /// Whether exchanging the two halves of its indices changes nothing.
    pub symmetric: bool,
    /// The families that own its first and its last indices.
    pub overlap: Option<(usize, usize)>,
    pub derivative: Option<Equation>,
    pub init: Option<Equation>,
}

/// A `d`, `init` or `update` line.
#[derive(Clone, Debug)]
pub struct Equation {
    pub head: Head,
    pub value: Expr,
}

/// A `let`, an `output` or a `solve`.
#[derive(Clone, Debug)]
pub struct Definition {
    pub head: Head,
    pub role: Role,
    /// For a `solve`, the left side less the right.
    pub value: Expr,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Let,
    Output,
    Solve,
}

#[derive(Clone, Debug)]
#[expect(dead_code, reason = "claims are checked for form, and nothing evaluates them yet")]
pub struct Claim {
    /// Its indices are those that the claim leaves free.
    pub head: Head,
    pub left: Expr,
    pub right: Expr,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Symbol {
    Size(usize),
    Parameter(usize),
    Activation(usize),
    Family(usize),
    Noise(usize),
    Tensor(usize),
    Definition(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subscript {
    Index(usize),
    /// Counted from 0.
    Fixed(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Scalar,
    Vector,
    Operator,
    Condition,
}

#[derive(Clone, Debug)]
pub struct Expr {
    pub form: Form,
    pub kind: Kind,
    /// Whether it depends on the input or a noise.
    pub random: bool,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum Form {
    Number(Rational),
    Time,
    Dimension,
    Input,
    Pi,
    Identity,
    /// The argument of a polynomial activation.
    Argument,
    Symbol(Symbol, Vec<Subscript>),
    /// Each term, and whether it is subtracted.
    Sum(Vec<(bool, Expr)>),
    /// Each factor, and whether it divides.
    Product(Vec<(bool, Expr)>),
    Power(Box<Expr>, Box<Expr>),
    SumOver(Vec<usize>, Box<Expr>),
    Kron(Subscript, Subscript),
    Position(Subscript),
    Dot(Box<Expr>, Box<Expr>),
    Outer(Box<Expr>, Box<Expr>),
    Average(Box<Expr>),
    Limit(Box<Expr>),
    Diff(Box<Expr>, Symbol, Vec<Subscript>),
    Inverse(Symbol, Subscript, Subscript),
    /// Comparisons are functions too. `Min` and `Max` take any number of arguments.
    Function(Function, Vec<Expr>),
    Activation {
        activation: usize,
        order: usize,
        argument: Box<Expr>,
    },
    If(Box<[Expr; 3]>),
    All(Vec<Expr>),
    Any(Vec<Expr>),
    Not(Box<Expr>),
    Draw(Distribution, Box<[Expr; 2]>),
}

/// The functions of numbers, by their names in the language.
pub const FUNCTIONS: [(&str, Function); 13] = [
    ("sqrt", Function::Sqrt),
    ("exp", Function::Exp),
    ("ln", Function::Ln),
    ("sin", Function::Sin),
    ("cos", Function::Cos),
    ("tanh", Function::Tanh),
    ("asin", Function::Asin),
    ("acos", Function::Acos),
    ("atan", Function::Atan),
    ("erf", Function::Erf),
    ("abs", Function::Abs),
    ("min", Function::Min),
    ("max", Function::Max),
];

pub fn to_float(number: &Rational) -> f64 {
    number.to_f64().unwrap_or(f64::NAN)
}

impl fmt::Display for Kind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Scalar => "a scalar",
            Self::Vector => "a vector",
            Self::Operator => "an operator",
            Self::Condition => "a condition",
        })
    }
}

impl Expr {
    /// The value, if it is made of numbers and of the symbols that `known` has a value for.
    pub fn evaluate(&self, known: &dyn Fn(Symbol) -> Option<f64>) -> Option<f64> {
        let value = |expr: &Self| crate::deep(|| expr.evaluate(known));
        match &self.form {
            Form::Number(number) => Some(to_float(number)),
            Form::Pi => Some(std::f64::consts::PI),
            Form::Symbol(symbol, _) => known(*symbol),
            Form::Sum(terms) => terms.iter().try_fold(0.0, |total, (subtract, term)| {
                Some(if *subtract { total - value(term)? } else { total + value(term)? })
            }),
            Form::Product(factors) => factors.iter().try_fold(1.0, |total, (divide, factor)| {
                Some(if *divide { total / value(factor)? } else { total * value(factor)? })
            }),
            Form::Power(base, exponent) => Some(value(base)?.powf(value(exponent)?)),
            Form::Function(function, arguments) => {
                let values = arguments.iter().map(value).collect::<Option<Vec<_>>>()?;
                match values[..] {
                    [only] => Some(function.apply_to([only])),
                    _ => values.into_iter().reduce(|left, right| function.apply_to([left, right])),
                }
            }
            _ => None,
        }
    }

    pub fn children(&self) -> Vec<&Self> {
        match &self.form {
            Form::Sum(parts) | Form::Product(parts) => parts.iter().map(|(_, part)| part).collect(),
            Form::Power(left, right) | Form::Dot(left, right) | Form::Outer(left, right) => vec![left, right],
            Form::SumOver(_, only)
            | Form::Average(only)
            | Form::Limit(only)
            | Form::Diff(only, ..)
            | Form::Activation { argument: only, .. }
            | Form::Not(only) => vec![only],
            Form::Function(_, parts) | Form::All(parts) | Form::Any(parts) => parts.iter().collect(),
            Form::If(parts) => parts.iter().collect(),
            Form::Draw(_, parts) => parts.iter().collect(),
            _ => Vec::new(),
        }
    }

    /// The value, if it is made of numbers alone.
    pub fn constant(&self) -> Option<f64> {
        self.evaluate(&|_| None)
    }
}

impl Model {
    /// The names of the states that have no `d` line.
    pub fn states_without_equations(&self) -> impl Iterator<Item = &str> {
        self.tensors
            .iter()
            .filter(|tensor| !tensor.constant && tensor.derivative.is_none())
            .map(|tensor| tensor.head.name.as_str())
    }

    /// The name of the size that each index of a state or a constant runs over.
    pub fn sizes_of(&self, tensor: &str) -> Option<Vec<&str>> {
        let head = &self.tensors.iter().find(|known| known.head.name == tensor)?.head;
        Some(self.ranges(head).into_iter().map(|size| self.sizes[size].head.name.as_str()).collect())
    }

    pub(crate) fn head(&self, symbol: Symbol) -> &Head {
        match symbol {
            Symbol::Size(at) => &self.sizes[at].head,
            Symbol::Parameter(at) => &self.parameters[at].head,
            Symbol::Activation(at) => &self.activations[at].head,
            Symbol::Family(at) => &self.families[at].head,
            Symbol::Noise(at) => &self.noises[at].head,
            Symbol::Tensor(at) => &self.tensors[at].head,
            Symbol::Definition(at) => &self.definitions[at].head,
        }
    }

    /// The size that each index of a head runs over.
    pub(crate) fn ranges(&self, head: &Head) -> Vec<usize> {
        head.indices.iter().map(|&index| self.indices[index].size).collect()
    }

    pub(crate) fn shape(&self, head: &Head) -> Vec<usize> {
        self.ranges(head).into_iter().map(|size| self.sizes[size].value).collect()
    }

    /// A name with the names of indices: `Q[i,k]`.
    pub(crate) fn subscripted(&self, name: &str, indices: &[usize]) -> String {
        let names: Vec<_> = indices.iter().map(|&index| self.indices[index].name.as_str()).collect();
        if names.is_empty() { name.to_owned() } else { format!("{name}[{}]", names.join(",")) }
    }

    pub(crate) fn show(&self, head: &Head) -> String {
        self.subscripted(&head.name, &head.indices)
    }

    /// The definitions that some expressions read, directly or not. An output counts as given.
    pub(crate) fn definitions_read<'a>(&'a self, mut pending: Vec<&'a Expr>) -> BTreeSet<usize> {
        let mut found = BTreeSet::new();
        while let Some(expr) = pending.pop() {
            pending.extend(expr.children());
            if let Form::Symbol(Symbol::Definition(at), _) | Form::Inverse(Symbol::Definition(at), ..) = expr.form
                && self.definitions[at].role != Role::Output
                && found.insert(at)
            {
                pending.push(&self.definitions[at].value);
            }
        }
        found
    }

    pub(crate) fn text(&self, span: Span) -> &str {
        &self.sources[span.source].text[span.bytes()]
    }
}
