//! Sums of polynomials times exponentials, which is what many functions are between their breaks.

use itertools::Itertools;
use macrodyn_program::{Function, Operation};

use crate::expression::{Expressions, Map, Node, PARAMETERS};

/// The highest degree, and the most exponentials.
const DEGREE: usize = 6;
const RATES: usize = 4;

/// Each term is a rate λ and the coefficients of the polynomial that multiplies exp(λu).
#[derive(Clone, Default)]
pub struct Piece(pub Vec<(f64, Vec<f64>)>);

impl Piece {
    pub fn constant(value: f64) -> Self {
        Self::default().plus(1.0, &Self(vec![(0.0, vec![value])]))
    }

    /// This plus a multiple of another.
    pub fn plus(mut self, factor: f64, other: &Self) -> Self {
        for (rate, added) in &other.0 {
            let place = self.0.iter().position(|own| own.0 == *rate).unwrap_or_else(|| {
                self.0.push((*rate, Vec::new()));
                self.0.len() - 1
            });
            let own = &mut self.0[place].1;
            own.resize(own.len().max(added.len()), 0.0);
            own.iter_mut().zip(added).for_each(|(own, added)| *own += factor * added);
            own.truncate(own.iter().rposition(|&own| own != 0.0).map_or(0, |last| last + 1));
        }
        self.0.retain(|own| !own.1.is_empty());
        self
    }

    pub fn times(&self, other: &Self) -> Self {
        self.0.iter().cartesian_product(&other.0).fold(Self::default(), |total, (left, right)| {
            let mut product = vec![0.0; left.1.len() + right.1.len() - 1];
            for (power, own) in left.1.iter().enumerate() {
                product[power..].iter_mut().zip(&right.1).for_each(|(total, other)| *total += own * other);
            }
            total.plus(1.0, &Self(vec![(left.0 + right.0, product)]))
        })
    }

    /// As a function of v, where u = offset + scale v.
    pub fn composed(&self, offset: f64, scale: f64) -> Self {
        let term = |(rate, coefficients): &(f64, Vec<f64>)| {
            let mut own = coefficients.clone();
            for lowest in 0..own.len() {
                (lowest..own.len() - 1).rev().for_each(|power| own[power] += offset * own[power + 1]);
            }
            own.iter_mut().zip(0..).for_each(|(own, power)| *own *= scale.powi(power) * (rate * offset).exp());
            (rate * scale, own)
        };
        Self(self.0.iter().map(term).collect())
    }

    /// Its offset and its slope, if it is linear.
    fn as_linear(&self) -> Option<[f64; 2]> {
        match &self.0[..] {
            [] => Some([0.0; 2]),
            [(0.0, own)] if own.len() <= 2 => Some([own[0], own.get(1).copied().unwrap_or(0.0)]),
            _ => None,
        }
    }

    /// The form of a function of input 0, in the branch that holds at a point.
    pub fn of(expressions: &Expressions, root: Node, parameters: &[f64], point: f64) -> Option<Self> {
        let mut known = Map::<Node, (f64, Option<Self>)>::default();
        for node in expressions.parts(&[root]) {
            let (value, form) = (|own: &Node| known[own].0, |own: &Node| known[own].1.as_ref());
            let (value, form) = match expressions.operation(node) {
                Operation::Input(0) => (point, Some(Self(vec![(0.0, vec![0.0, 1.0])]))),
                Operation::Input(input) => (parameters[input - PARAMETERS], None),
                Operation::Add(x, y) => {
                    (value(x) + value(y), form(x).zip(form(y)).map(|(x, y)| x.clone().plus(1.0, y)))
                }
                Operation::Multiply(x, y) => (value(x) * value(y), form(x).zip(form(y)).map(|(x, y)| x.times(y))),
                Operation::Call(function, arguments) => {
                    let values = arguments.iter().map(value).collect_vec();
                    (
                        function.apply(&values),
                        Self::of_call(*function, &values, &arguments.iter().map(form).collect_vec()),
                    )
                }
                _ => (expressions.as_number(node)?, None),
            };
            let is_small = |own: &Self| own.0.len() <= RATES && own.0.iter().all(|term| term.1.len() <= DEGREE + 1);
            known.insert(
                node,
                (value, if expressions.reads(node) == 0 { Some(Self::constant(value)) } else { form.filter(is_small) }),
            );
        }
        known.remove(&root)?.1.filter(|own| own.0.iter().flat_map(|term| &term.1).all(|own| own.is_finite()))
    }

    fn of_call(function: Function, values: &[f64], forms: &[Option<&Self>]) -> Option<Self> {
        let exponential = || forms[0]?.as_linear().map(|[offset, rate]| Self(vec![(rate, vec![offset.exp()])]));
        match function {
            Function::Less | Function::LessOrEqual => Some(Self::constant(function.apply(values))),
            Function::Select => forms[if values[0] == 1.0 { 1 } else { 2 }].cloned(),
            Function::Min | Function::Max => forms[usize::from(function.apply(values) != values[0])].cloned(),
            Function::Abs => Some(Self::default().plus(values[0].signum(), forms[0]?)),
            Function::Times => Some(forms[0]?.times(forms[1]?)),
            Function::Exp => exponential(),
            Function::Expm1 => Some(exponential()?.plus(-1.0, &Self::constant(1.0))),
            Function::Divide if let [divisor, 0.0] = forms[1]?.as_linear()? => {
                Some(Self::default().plus(1.0 / divisor, forms[0]?))
            }
            _ => forms
                .iter()
                .all(|own| own.and_then(Self::as_linear).is_some_and(|own| own[1] == 0.0))
                .then(|| Self::constant(function.apply(values))),
        }
    }
}
