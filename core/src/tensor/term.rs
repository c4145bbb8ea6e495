//! Indices, references to tensors, and sums of products of them.

use std::hash::{Hash, Hasher};

use itertools::Itertools;
use num_traits::{One, Zero};

use crate::rational::{Rational, integer};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(pub usize);

/// An index variable.
///
/// Ids are in bands, so that none is captured: a node's formal indices count from 0, the
/// model's index names follow, then fresh variables, and a term's dummies come last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Var {
    pub id: u32,
    /// The size that it runs over.
    pub size: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Index {
    /// A component, counted from 0.
    Fixed(usize),
    Var(Var),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Ref {
    pub node: NodeId,
    pub args: Vec<Index>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Factor {
    pub tensor: Ref,
    pub power: i32,
}

/// `coefficient` × the sum over its dummies of the product of its factors.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Term {
    pub factors: Vec<Factor>,
    /// The size that each dummy runs over.
    pub dummies: Vec<usize>,
    pub coefficient: Rational,
}

/// A fraction's own hash runs Euclid's algorithm, which one in lowest terms does not need.
impl Hash for Term {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.factors, &self.dummies, self.coefficient.numer(), self.coefficient.denom()).hash(state);
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Poly {
    pub terms: Vec<Term>,
}

impl Var {
    const FIRST_NAMED: u32 = 1 << 10;
    pub(super) const FIRST_FRESH: u32 = 1 << 21;
    const FIRST_DUMMY: u32 = 1 << 31;

    pub fn formals(shape: &[usize]) -> Vec<Self> {
        shape.iter().zip(0..).map(|(&size, id)| Self { id, size }).collect()
    }

    /// The variable for one of the model's index names.
    pub fn named(index: usize, size: usize) -> Self {
        Self { id: Self::FIRST_NAMED + index as u32, size }
    }

    pub fn dummy(position: usize, size: usize) -> Self {
        Self { id: Self::FIRST_DUMMY + position as u32, size }
    }

    /// Its place among the dummies of its term, if it is one.
    pub fn dummy_position(self) -> Option<usize> {
        self.id.checked_sub(Self::FIRST_DUMMY).map(|position| position as usize)
    }

    /// Its place among the indices of its node, if it is a formal one.
    pub fn formal_position(self) -> Option<usize> {
        (self.id < Self::FIRST_NAMED).then_some(self.id as usize)
    }
}

impl From<Var> for Index {
    fn from(variable: Var) -> Self {
        Self::Var(variable)
    }
}

impl Index {
    pub fn var(self) -> Option<Var> {
        if let Self::Var(variable) = self { Some(variable) } else { None }
    }

    pub fn all(variables: &[Var]) -> Vec<Self> {
        variables.iter().map(|&variable| variable.into()).collect()
    }

    /// The renaming that puts `to` for `from`, all at once.
    pub fn replacing<'a>(from: &'a [Var], to: &'a [Self]) -> impl Fn(Var) -> Self + Copy + 'a {
        move |variable| {
            // Long lists are of variables that were made in a row.
            let guess = from.first().map(|first| variable.id.wrapping_sub(first.id) as usize);
            let at = guess.filter(|&at| from.get(at) == Some(&variable));
            at.or_else(|| from.iter().position(|&old| old == variable)).map_or(variable.into(), |at| to[at])
        }
    }

    /// The renaming that puts `args` for a node's formal indices.
    pub fn binding(args: &[Self]) -> impl Fn(Var) -> Self + Copy {
        move |variable: Var| variable.formal_position().map_or(variable.into(), |at| args[at])
    }
}

impl Ref {
    pub fn new(node: NodeId, variables: &[Var]) -> Self {
        Self { node, args: Index::all(variables) }
    }

    pub fn variables(&self) -> impl Iterator<Item = Var> {
        self.args.iter().filter_map(|arg| arg.var())
    }

    pub fn renamed(&self, rename: impl Fn(Var) -> Index) -> Self {
        Self { node: self.node, args: self.args.iter().map(|&arg| arg.var().map_or(arg, &rename)).collect() }
    }

    /// This reference from a node's definition, with `args` for the node's indices.
    pub fn at(&self, args: &[Index]) -> Self {
        self.renamed(Index::binding(args))
    }
}

impl Factor {
    pub fn mentions(&self, variable: Var) -> bool {
        self.tensor.args.contains(&variable.into())
    }
}

impl From<Ref> for Factor {
    fn from(tensor: Ref) -> Self {
        Self { tensor, power: 1 }
    }
}

impl Term {
    pub fn product(factors: Vec<Factor>) -> Self {
        Self { factors, dummies: Vec::new(), coefficient: Rational::one() }
    }

    pub fn dummy_variables(&self) -> Vec<Var> {
        self.dummies.iter().enumerate().map(|(position, &size)| Var::dummy(position, size)).collect()
    }

    /// For each of its dummies, whether one of some factors has it.
    pub fn dummies_in(&self, factors: &[Factor]) -> Vec<bool> {
        let mut is_used = vec![false; self.dummies.len()];
        let used = factors.iter().flat_map(|factor| factor.tensor.variables()).filter_map(Var::dummy_position);
        used.for_each(|position| is_used[position] = true);
        is_used
    }

    pub fn renamed(&self, rename: impl Fn(Var) -> Index) -> Self {
        let factor = |factor: &Factor| Factor { tensor: factor.tensor.renamed(&rename), power: factor.power };
        Self {
            factors: self.factors.iter().map(factor).collect(),
            dummies: self.dummies.clone(),
            coefficient: self.coefficient.clone(),
        }
    }

    /// The sum of this term over more variables.
    pub fn summed(&self, variables: &[Var]) -> Self {
        let next = variables.iter().zip(self.dummies.len()..);
        let dummies = next.map(|(variable, position)| Var::dummy(position, variable.size).into()).collect_vec();
        let mut term = self.renamed(Index::replacing(variables, &dummies));
        term.dummies.extend(variables.iter().map(|variable| variable.size));
        term
    }

    /// The term with one of its factors taken out once.
    pub fn without(&self, position: usize) -> Self {
        let mut rest = self.clone();
        rest.factors[position].power -= 1;
        rest.factors.retain(|factor| factor.power != 0);
        rest
    }

    pub fn times(&self, other: &Self) -> Self {
        let shift = |variable: Var| match variable.dummy_position() {
            Some(position) => Var::dummy(self.dummies.len() + position, variable.size).into(),
            None => variable.into(),
        };
        Self {
            factors: self.factors.iter().cloned().chain(other.renamed(shift).factors).collect(),
            dummies: [&self.dummies[..], &other.dummies].concat(),
            // Reducing a fraction is slow even where its denominator is 1.
            coefficient: match [&self.coefficient, &other.coefficient] {
                [one, own] | [own, one] if one.is_one() => own.clone(),
                [left, right] if left.is_integer() && right.is_integer() => (left.numer() * right.numer()).into(),
                [left, right] => left * right,
            },
        }
    }
}

/// The distinct variables of some factors, in order.
pub fn variables_of<'a>(factors: impl IntoIterator<Item = &'a Factor>) -> Vec<Var> {
    factors.into_iter().flat_map(|factor| factor.tensor.variables()).sorted().dedup().collect()
}

impl Poly {
    pub fn number(value: Rational) -> Self {
        if value.is_zero() { Self::default() } else { Term { coefficient: value, ..Term::product(Vec::new()) }.into() }
    }

    pub fn integer(value: i64) -> Self {
        Self::number(integer(value))
    }

    pub fn as_number(&self) -> Option<Rational> {
        match &self.terms[..] {
            [] => Some(Rational::zero()),
            [term] if term.factors.is_empty() => Some(term.coefficient.clone()),
            _ => None,
        }
    }

    pub fn is_zero(&self) -> bool {
        self.terms.is_empty()
    }

    /// The poly times a number that is not zero.
    pub fn scaled(mut self, factor: &Rational) -> Self {
        self.terms.iter_mut().for_each(|term| term.coefficient *= factor);
        self
    }

    pub fn negated(self) -> Self {
        self.scaled(&integer(-1))
    }

    pub fn nodes(&self) -> Vec<NodeId> {
        self.terms.iter().flat_map(|term| &term.factors).map(|factor| factor.tensor.node).collect()
    }

    pub fn free_variables(&self) -> Vec<Var> {
        let mut variables = variables_of(self.terms.iter().flat_map(|term| &term.factors));
        variables.retain(|variable| variable.dummy_position().is_none());
        variables
    }
}

impl From<Term> for Poly {
    fn from(term: Term) -> Self {
        Self { terms: vec![term] }
    }
}

impl From<Ref> for Poly {
    fn from(tensor: Ref) -> Self {
        Term::product(vec![tensor.into()]).into()
    }
}
