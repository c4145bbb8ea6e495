//! Scalars, vectors and operators, as coefficients on the declared vectors, the input and the identity.

use itertools::Itertools;
use macrodyn_core::tree::Model;
use smallvec::SmallVec;

use super::{
    leaf::{Leaf, Vector},
    tape::{Arithmetic, Node, Tape, ZERO},
};

/// What a coefficient multiplies. At large N these are independent, so two values are equal just if their coefficients are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Element {
    One,
    Vector(Vector),
    /// In one level.
    Identity(u32),
    Outer(Vector, Vector),
}

impl Element {
    pub fn vectors(self) -> impl Iterator<Item = Vector> {
        let both = match self {
            Self::One | Self::Identity(_) => [None; 2],
            Self::Vector(only) => [Some(only), None],
            Self::Outer(left, right) => [Some(left), Some(right)],
        };
        both.into_iter().flatten()
    }

    /// In the user's names, such as `outer(J[1], xi)`.
    pub fn show(self, model: &Model) -> String {
        let in_level =
            |level: u32| if model.levels.is_some() { format!(" in level {}", level + 1) } else { String::new() };
        let show = |vector: Vector| match vector.named(model) {
            (name, at) if at.is_empty() => format!("{name}{}", in_level(vector.level())),
            (name, at) => format!("{name}[{}]{}", at.iter().map(|site| site + 1).join(","), in_level(vector.level())),
        };
        match self {
            Self::One => "1".to_owned(),
            Self::Vector(only) => show(only),
            Self::Identity(level) => format!("identity{}", in_level(level)),
            Self::Outer(left, right) => format!("outer({}, {})", show(left), show(right)),
        }
    }
}

/// The coefficients that are not [`ZERO`], in the order of their elements.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Value(SmallVec<[(Element, Node); 1]>);

impl From<Node> for Value {
    fn from(scalar: Node) -> Self {
        Self::of(Element::One, scalar)
    }
}

impl Value {
    pub fn of(element: Element, coefficient: Node) -> Self {
        Self(if coefficient == ZERO { SmallVec::new() } else { [(element, coefficient)].into() })
    }

    /// The sum of some elements, which are in order.
    pub fn sum_of(elements: impl Iterator<Item = Element>) -> Self {
        Self(elements.map(|own| (own, super::tape::ONE)).collect())
    }

    pub fn terms(&self) -> impl Iterator<Item = (Element, Node)> + Clone {
        self.0.iter().copied()
    }

    pub fn is_zero(&self) -> bool {
        self.0.is_empty()
    }

    pub fn coefficient(&self, element: Element) -> Node {
        self.0.binary_search_by_key(&element, |term| term.0).map_or(ZERO, |at| self.0[at].1)
    }

    pub fn scalar(&self) -> Node {
        self.coefficient(Element::One)
    }

    /// Adds or subtracts one term.
    pub fn accumulate(&mut self, tape: &mut Tape, operation: Arithmetic, (element, term): (Element, Node)) {
        let place = self.0.binary_search_by_key(&element, |term| term.0);
        match (place, tape.arithmetic(operation, place.map_or(ZERO, |at| self.0[at].1), term)) {
            (Ok(at), ZERO) => drop(self.0.remove(at)),
            (Ok(at), total) => self.0[at].1 = total,
            (Err(_), ZERO) => {}
            (Err(at), total) => self.0.insert(at, (element, total)),
        }
    }

    pub fn map(mut self, mut change: impl FnMut(Node) -> Node) -> Self {
        self.0.retain(|term| {
            term.1 = change(term.1);
            term.1 != ZERO
        });
        self
    }

    /// A function of the coefficients that two values have on each element.
    pub fn zip(&self, other: &Self, mut join: impl FnMut([Node; 2]) -> Node) -> Self {
        let elements = self.terms().merge(other.terms()).map(|term| term.0).dedup();
        let terms = elements.map(|element| (element, join([self, other].map(|own| own.coefficient(element)))));
        Self(terms.filter(|term| term.1 != ZERO).collect())
    }

    /// The product, with the last index of this contracted with the first of the other: `*`, and `dot`.
    pub fn times(&self, tape: &mut Tape, other: &Self) -> Self {
        use Element::{Identity, One, Outer, Vector};
        // As in IEEE arithmetic, 0 × ∞ is not zero.
        if let ([] | [(One, _)], [] | [(One, _)]) = (&self.0[..], &other.0[..]) {
            return tape.multiply(self.scalar(), other.scalar()).into();
        }
        let dot = |element, left: super::Vector, right: super::Vector| {
            (left.level() == right.level()).then(|| (element, Some(Leaf::dot(left, right))))
        };
        self.bilinear(tape, other, |left, right| match (left, right) {
            (One, own) | (own, One) => Some((own, None)),
            (Identity(level), Identity(other)) => (level == other).then_some((left, None)),
            (Identity(level), Vector(met) | Outer(met, _)) => (level == met.level()).then_some((right, None)),
            (Vector(met) | Outer(_, met), Identity(level)) => (level == met.level()).then_some((left, None)),
            (Vector(left), Vector(right)) => dot(One, left, right),
            (Outer(own, left), Vector(right)) | (Vector(left), Outer(right, own)) => dot(Vector(own), left, right),
            (Outer(first, left), Outer(right, last)) => dot(Outer(first, last), left, right),
        })
    }

    pub fn outer(&self, tape: &mut Tape, other: &Self) -> Self {
        self.bilinear(tape, other, |left, right| match (left, right) {
            (Element::Vector(left), Element::Vector(right)) => Some((Element::Outer(left, right), None)),
            _ => unreachable!("the checker has seen that both are vectors"),
        })
    }

    /// `product` gives that of two elements, as an element and perhaps a factor, unless it is zero.
    fn bilinear(
        &self,
        tape: &mut Tape,
        other: &Self,
        product: impl Fn(Element, Element) -> Option<(Element, Option<Leaf>)>,
    ) -> Self {
        let mut total = Self::default();
        for (left, right) in self.terms().cartesian_product(other.terms()) {
            let Some((element, factor)) = product(left.0, right.0) else { continue };
            let right = factor.map_or(right.1, |factor| {
                let factor = tape.leaf(factor);
                tape.multiply(factor, right.1)
            });
            let term = tape.multiply(left.1, right);
            total.accumulate(tape, Arithmetic::Add, (element, term));
        }
        total
    }
}
