//! Checked expressions.

use std::fmt;

use itertools::Itertools;
use macrodyn_program::{Distribution, Function};

use super::Symbol;
use crate::{
    language::Span,
    rational::{Rational, to_float},
    stack::deep,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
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

#[derive(Debug)]
pub struct Expr {
    pub form: Form,
    pub kind: Kind,
    /// Whether it depends on the input or a noise.
    pub random: bool,
    pub span: Span,
}

impl Clone for Expr {
    fn clone(&self) -> Self {
        Self { form: deep(|| self.form.clone()), ..*self }
    }
}

/// Equal wherever they were written, and whichever way round a `dot` is.
impl PartialEq for Expr {
    fn eq(&self, other: &Self) -> bool {
        deep(|| match (&self.form, &other.form) {
            (Form::Dot(first, second), Form::Dot(left, right)) if first != left => first == right && second == left,
            (Form::Dot(_, second), Form::Dot(_, right)) => second == right,
            (own, other) => own == other,
        })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Form {
    Number(Rational),
    Time,
    Dimension,
    /// One of [`super::Model::inputs`].
    Input(usize, Vec<Subscript>),
    Pi,
    Identity,
    /// The argument in the definition of an activation.
    Argument,
    Symbol(Symbol, Vec<Subscript>),
    /// Each term, and whether it is subtracted.
    Sum(Vec<(bool, Expr)>),
    /// Each factor, and whether it divides.
    Product(Vec<(bool, Expr)>),
    Power(Box<Expr>, Box<Expr>),
    /// Over a place in the spectrum, it is the integral.
    SumOver(Vec<usize>, Box<Expr>),
    /// The product, the greatest or the least over an index.
    Over(Reduction, usize, Box<Expr>),
    /// The operator whose eigenvalue at each place is a scalar.
    Spectral(usize, Box<Expr>),
    /// At a place in the spectrum: the density of an overlap or of a vector, or the eigenvalue of an operator.
    At(Box<Expr>, Subscript),
    /// A size, and a value whose mean is taken over that many examples.
    Batch(Box<Expr>, Box<Expr>),
    Kron(Subscript, Subscript),
    Position(Subscript),
    Dot(Box<Expr>, Box<Expr>),
    Outer(Box<Expr>, Box<Expr>),
    Average(Box<Expr>),
    Limit(Box<Expr>),
    /// The multiple of the identity in a fixed operator. Only derivation makes it.
    Isotropic(Box<Expr>),
    Diff(Box<Expr>, Symbol, Vec<Subscript>),
    /// With a row and a column, or with no subscripts.
    Inverse(Symbol, Vec<Subscript>),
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reduction {
    Product,
    Max,
    Min,
}

/// The functions of numbers, by their names in the language.
pub const FUNCTIONS: [(&str, Function); 18] = [
    ("sqrt", Function::Sqrt),
    ("exp", Function::Exp),
    ("expm1", Function::Expm1),
    ("ln", Function::Ln),
    ("ln1p", Function::Ln1p),
    ("sin", Function::Sin),
    ("cos", Function::Cos),
    ("tanh", Function::Tanh),
    ("asin", Function::Asin),
    ("acos", Function::Acos),
    ("atan", Function::Atan),
    ("erf", Function::Erf),
    ("erfc", Function::Erfc),
    ("tetrachoric", Function::Tetrachoric),
    ("abs", Function::Abs),
    ("min", Function::Min),
    ("max", Function::Max),
    ("times", Function::Times),
];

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

impl Subscript {
    pub fn index(self) -> Option<usize> {
        if let Self::Index(index) = self { Some(index) } else { None }
    }

    pub fn all(indices: &[usize]) -> Vec<Self> {
        indices.iter().copied().map(Self::Index).collect()
    }
}

impl Expr {
    /// An expression that is random if one of its children is, or by itself. A symbol is taken as fixed.
    pub fn new(form: Form, kind: Kind, span: Span) -> Self {
        let mut expr = Self { random: matches!(form, Form::Input(..)), form, kind, span };
        expr.random |= !matches!(expr.form, Form::Average(_)) && expr.children().iter().any(|child| child.random);
        expr
    }

    pub fn scalar(form: Form, span: Span) -> Self {
        Self::new(form, Kind::Scalar, span)
    }

    /// The value, if it is made of numbers and of the symbols that `known` has a value for.
    pub fn evaluate(&self, known: &dyn Fn(Symbol) -> Option<f64>) -> Option<f64> {
        let value = |expr: &Self| deep(|| expr.evaluate(known));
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
                match function {
                    Function::Min | Function::Max => {
                        values.into_iter().reduce(|left, right| function.apply(&[left, right]))
                    }
                    _ => Some(function.apply(&values)),
                }
            }
            _ => None,
        }
    }

    pub fn children(&self) -> Vec<&Self> {
        match &self.form {
            Form::Sum(parts) | Form::Product(parts) => parts.iter().map(|(_, part)| part).collect(),
            Form::Power(left, right) | Form::Dot(left, right) | Form::Outer(left, right) | Form::Batch(left, right) => {
                vec![left, right]
            }
            Form::SumOver(_, only)
            | Form::Over(_, _, only)
            | Form::Spectral(_, only)
            | Form::At(only, _)
            | Form::Average(only)
            | Form::Limit(only)
            | Form::Isotropic(only)
            | Form::Diff(only, ..)
            | Form::Activation { argument: only, .. }
            | Form::Not(only) => vec![only],
            Form::Function(_, parts) | Form::All(parts) | Form::Any(parts) => parts.iter().collect(),
            Form::If(parts) => parts.iter().collect(),
            Form::Draw(_, parts) => parts.iter().collect(),
            _ => Vec::new(),
        }
    }

    pub fn children_mut(&mut self) -> Vec<&mut Self> {
        match &mut self.form {
            Form::Sum(parts) | Form::Product(parts) => parts.iter_mut().map(|(_, part)| part).collect(),
            Form::Power(left, right) | Form::Dot(left, right) | Form::Outer(left, right) | Form::Batch(left, right) => {
                vec![left, right]
            }
            Form::SumOver(_, only)
            | Form::Over(_, _, only)
            | Form::Spectral(_, only)
            | Form::At(only, _)
            | Form::Average(only)
            | Form::Limit(only)
            | Form::Isotropic(only)
            | Form::Diff(only, ..)
            | Form::Activation { argument: only, .. }
            | Form::Not(only) => vec![only],
            Form::Function(_, parts) | Form::All(parts) | Form::Any(parts) => parts.iter_mut().collect(),
            Form::If(parts) => parts.iter_mut().collect(),
            Form::Draw(_, parts) => parts.iter_mut().collect(),
            _ => Vec::new(),
        }
    }

    /// Its own subscripts, without those of its children.
    pub fn subscripts_mut(&mut self) -> Vec<&mut Subscript> {
        match &mut self.form {
            Form::Symbol(_, subscripts)
            | Form::Diff(_, _, subscripts)
            | Form::Inverse(_, subscripts)
            | Form::Input(_, subscripts) => subscripts.iter_mut().collect(),
            Form::Kron(first, second) => vec![first, second],
            Form::Position(only) | Form::At(_, only) => vec![only],
            _ => Vec::new(),
        }
    }

    pub fn subscripts(&self) -> Vec<Subscript> {
        match &self.form {
            Form::Symbol(_, subscripts)
            | Form::Diff(_, _, subscripts)
            | Form::Inverse(_, subscripts)
            | Form::Input(_, subscripts) => subscripts.clone(),
            Form::Kron(first, second) => vec![*first, *second],
            Form::Position(only) | Form::At(_, only) => vec![*only],
            _ => Vec::new(),
        }
    }

    /// The indices that it binds itself.
    pub fn bound_indices(&self) -> &[usize] {
        match &self.form {
            Form::SumOver(indices, _) => indices,
            Form::Over(_, index, _) | Form::Spectral(index, _) => std::slice::from_ref(index),
            _ => &[],
        }
    }

    pub fn bound_indices_mut(&mut self) -> &mut [usize] {
        match &mut self.form {
            Form::SumOver(indices, _) => indices,
            Form::Over(_, index, _) | Form::Spectral(index, _) => std::slice::from_mut(index),
            _ => &mut [],
        }
    }

    pub fn is_input(&self) -> bool {
        matches!(self.form, Form::Input(..))
    }

    /// Itself and all that it is made of, in the order of the text.
    pub fn parts(&self) -> impl Iterator<Item = &Self> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            let part = pending.pop()?;
            pending.extend(part.children().into_iter().rev());
            Some(part)
        })
    }

    /// The indices that none of its own sums binds, in the order of their first use.
    pub fn free_indices(&self) -> Vec<usize> {
        let own = self.subscripts().into_iter().filter_map(Subscript::index);
        let inner = self.children().into_iter().flat_map(|child| deep(|| child.free_indices()));
        let is_free = |index: &usize| !self.bound_indices().contains(index);
        own.chain(inner).filter(is_free).unique().collect()
    }

    /// The value, if it is made of numbers alone.
    pub fn constant(&self) -> Option<f64> {
        self.evaluate(&|_| None)
    }

    /// The number of its parts at each depth.
    pub fn widths(&self) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(vec![self]), |level| Some(level.iter().flat_map(|part| part.children()).collect()))
            .map(|level| level.len())
            .take_while(|&width| width > 0)
    }
}
