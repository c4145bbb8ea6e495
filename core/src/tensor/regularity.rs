//! What the form of a tensor shows about where its derivative can be 0 × ∞, and how that product is then meant.

use std::collections::HashMap;

use macrodyn_program::Function;
use num_traits::Signed;

use super::{Factor, Graph, Node, NodeId, Operation, Term};
use crate::rational::to_float;

bitflags::bitflags! {
    #[derive(Clone, Copy, PartialEq, Eq)]
    pub struct Marks: u8 {
        /// Its derivative may not be finite where its value is, as with a root at zero.
        const STEEP = 1;
        /// It may be too large for a float at an argument of moderate size.
        const OVERFLOWS = 1 << 1;
        /// It divides by something that moves.
        const POLE = 1 << 2;
        /// It has the logarithm of something that moves, which can turn an exponential into a power.
        const LOGARITHM = 1 << 3;
        /// It is scaled by inverse roots, as a correlation is.
        const NORMALISED = 1 << 4;
        /// It reads a mean square, which rounding alone can hold at zero.
        const FLOORED = 1 << 5;
    }
}

/// For a step h in what the derivative is by.
#[derive(Clone, Copy)]
pub struct Regularity {
    pub marks: Marks,
    /// Its change is O(h^exponent): Hölder's exponent, which is infinite for a constant.
    exponent: f64,
    /// Wherever it is zero, it is O(h^zero_order).
    pub zero_order: f64,
    is_nonnegative: bool,
}

impl Regularity {
    const SMOOTH: Self = Self { marks: Marks::empty(), exponent: 1.0, zero_order: 1.0, is_nonnegative: false };

    /// A smooth function of some values.
    fn of_all(parts: impl IntoIterator<Item = Self>) -> Self {
        parts.into_iter().fold(Self::SMOOTH, |all, part| {
            let exponent = all.exponent.min(part.exponent);
            Self { marks: all.marks | part.marks, exponent, zero_order: exponent, ..all }
        })
    }

    fn marked(self, marks: Marks) -> Self {
        Self { marks: self.marks | marks, ..self }
    }

    fn unmarked(self, marks: Marks) -> Self {
        Self { marks: self.marks - marks, ..self }
    }

    fn raised(self, power: f64) -> Self {
        if power <= 0.0 {
            return Self { is_nonnegative: self.is_nonnegative, ..Self::of_all([self]).marked(Marks::POLE) };
        }
        let zero_order = self.zero_order * power;
        let steep = if power < 1.0 && zero_order.is_finite() { Marks::STEEP } else { Marks::empty() };
        let is_nonnegative = self.is_nonnegative || power % 2.0 != 1.0;
        Self { exponent: self.exponent.min(zero_order), zero_order, is_nonnegative, ..self.marked(steep) }
    }

    /// Whether, as the argument of a function, it may be infinite where the function's derivative falls faster than its own grows.
    pub fn is_outrun_by(self, function: Function) -> bool {
        match function {
            _ if self.marks.intersects(Marks::STEEP | Marks::LOGARITHM) => false,
            Function::Exp
            | Function::Expm1
            | Function::Tanh
            | Function::Sech
            | Function::Erf
            | Function::Erfc
            | Function::LogAddExp => self.marks.intersects(Marks::OVERFLOWS | Marks::POLE),
            Function::Atan | Function::InverseSqrt | Function::Power | Function::Divide => {
                self.marks.contains(Marks::OVERFLOWS) && !self.marks.contains(Marks::POLE)
            }
            _ => false,
        }
    }
}

/// The regularity of each tensor that has been met. Any other is a smooth variable.
#[derive(Default)]
pub struct Regularities(HashMap<NodeId, Regularity>);

impl Regularities {
    pub fn of(&self, node: NodeId) -> Regularity {
        self.0.get(&node).copied().unwrap_or(Regularity::SMOOTH)
    }

    pub fn of_factor(&self, graph: &Graph, factor: &Factor) -> Regularity {
        let (own, power) = (self.of(factor.tensor.node), f64::from(factor.power));
        if own.exponent.is_infinite() && power > 0.0 {
            return Regularity { is_nonnegative: own.is_nonnegative || factor.power % 2 == 0, ..own };
        }
        let (own, power, marks) = match graph.arguments_of(Function::Sqrt, &factor.tensor) {
            Some(radicand) if power < 0.0 => (self.of(radicand[0].node), power, Marks::NORMALISED),
            Some(radicand) => (self.of(radicand[0].node), power / 2.0, Marks::empty()),
            None => (own, power, Marks::empty()),
        };
        let raised = own.raised(power).marked(marks);
        match power < 0.0 {
            true if own.exponent.is_infinite() => own.marked(marks),
            true if !graph.is_exponential(factor) => raised.unmarked(Marks::OVERFLOWS),
            true => raised.unmarked(Marks::POLE),
            false => raised,
        }
    }

    /// Enters a tensor, after those that it reads.
    pub fn enter(&mut self, graph: &Graph, node: NodeId, moves: bool) {
        let own = match graph.node(node) {
            Node::Sum(terms) => self.of_sum(graph, terms),
            Node::View(inner) => self.of(inner.node),
            Node::Apply(Operation::Function(function), arguments) => {
                let exponent = arguments.get(1).and_then(|own| graph.number(own.node)).map(|own| to_float(&own));
                let all = Regularity::of_all(arguments.iter().map(|argument| self.of(argument.node)));
                of_function(*function, self.of(arguments[0].node), all, exponent)
            }
            definition => Regularity::of_all(definition.children().into_iter().map(|child| self.of(child))),
        };
        let fixed = Regularity { exponent: f64::INFINITY, zero_order: f64::INFINITY, ..own };
        self.0.insert(node, if moves { own } else { fixed.unmarked(Marks::STEEP | Marks::POLE | Marks::LOGARITHM) });
    }

    fn of_sum(&self, graph: &Graph, terms: &[Term]) -> Regularity {
        let factors = || terms.iter().flat_map(|term| &term.factors).map(|factor| self.of_factor(graph, factor));
        let is_nonnegative =
            terms.iter().all(|term| term.coefficient.is_positive()) && factors().all(|factor| factor.is_nonnegative);
        let all = Regularity { is_nonnegative, ..Regularity::of_all(factors()) };
        if is_nonnegative && terms.iter().any(|term| term.factors.is_empty()) {
            return Regularity { zero_order: f64::INFINITY, ..all };
        }
        // If no terms can cancel, each is zero where the sum is.
        let cannot_cancel = is_nonnegative || matches!(terms, [only] if only.dummies.is_empty());
        let zero_order = factors().map(|factor| factor.zero_order).fold(f64::INFINITY, f64::min);
        if cannot_cancel { Regularity { zero_order, ..all } } else { all }
    }
}

/// `all` is for a smooth function of the arguments, and `second` is the second argument if that is a number.
fn of_function(function: Function, first: Regularity, all: Regularity, second: Option<f64>) -> Regularity {
    let root = |own: Regularity| Regularity::of_all([own.raised(0.5)]);
    let unknown = Regularity { exponent: 0.0, zero_order: 0.0, ..all }.marked(Marks::STEEP);
    match function {
        Function::Sqrt => first.raised(0.5),
        // Only the compiler writes it, for norms that are never zero.
        Function::InverseSqrt => all.marked(Marks::NORMALISED).unmarked(Marks::OVERFLOWS),
        Function::Power => second.map_or(unknown, |exponent| first.raised(exponent)),
        Function::Abs => Regularity { is_nonnegative: true, ..first },
        Function::NotNegative => Regularity { is_nonnegative: true, ..all.marked(Marks::FLOORED) },
        Function::Divide => all.marked(Marks::POLE),
        Function::Exp | Function::Expm1 => {
            let all = if all.marks.contains(Marks::LOGARITHM) { all } else { all.unmarked(Marks::POLE) };
            Regularity { is_nonnegative: function == Function::Exp, ..all.marked(Marks::OVERFLOWS) }
        }
        Function::Ln | Function::Ln1p => all.marked(Marks::LOGARITHM),
        Function::Tanh | Function::Sech | Function::Erf | Function::Erfc | Function::Atan => {
            all.unmarked(Marks::OVERFLOWS)
        }
        // The correlations in closed averages of erf stay inside ±1.
        Function::Asin if all.marks.contains(Marks::NORMALISED) => all,
        Function::Asin | Function::Acos => root(all),
        Function::Times => unknown,
        _ => all,
    }
}
