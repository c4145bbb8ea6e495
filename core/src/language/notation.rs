//! Formulas in the language's own notation.

use std::fmt::{self, Display, Formatter};

use itertools::Itertools;

use super::formula::{Binding, Formula, Line, number, signed};
use crate::rational::to_float;

/// A line longer than this is broken between its terms.
const WIDTH: usize = 110;

/// A formula in brackets, unless it binds at least as tightly as `needed`.
fn bracketed(formula: &Formula, needed: Binding) -> String {
    if formula.binding() >= needed { formula.to_string() } else { format!("({formula})") }
}

fn signed_terms(terms: &[(bool, Formula)]) -> impl Iterator<Item = String> {
    signed(terms, |term| bracketed(term, Binding::Product))
}

fn subscripted(name: &str, subscripts: &[String]) -> String {
    if subscripts.is_empty() { name.to_owned() } else { format!("{name}[{}]", subscripts.join(",")) }
}

impl Display for Formula {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        let product = |factors: &[Self]| factors.iter().map(|factor| bracketed(factor, Binding::Power)).join(" * ");
        formatter.write_str(&match self {
            Self::Number(value) => number(to_float(value)),
            Self::Symbol { name, subscripts } => subscripted(name, subscripts),
            Self::Sum(terms) => signed_terms(terms).join(" "),
            Self::Product { numerator, denominator } => match denominator.len() {
                0 => product(numerator),
                1 => format!("{} / {}", product(numerator), product(denominator)),
                _ => format!("{} / ({})", product(numerator), product(denominator)),
            },
            Self::Power(base, exponent) => {
                format!("{}^{}", bracketed(base, Binding::Atom), bracketed(exponent, Binding::Atom))
            }
            Self::SumOver(indices, term) => format!("sum({}, {term})", indices.join(", ")),
            Self::Activation { name, order, argument } => format!("{name}{}({argument})", "'".repeat(*order)),
            Self::Inverse { name, subscripts } => subscripted(&format!("inverse({name})"), subscripts),
            Self::Call(name, arguments) => format!("{name}({})", arguments.iter().join(", ")),
            Self::Infix(symbol, sides) => {
                sides.iter().map(|side| bracketed(side, Binding::Comparison)).join(&format!(" {symbol} "))
            }
            Self::At(inner, places) => format!("{}({})", bracketed(inner, Binding::Atom), places.join(", ")),
            Self::Not(inner) => format!("not {}", bracketed(inner, Binding::Comparison)),
        })
    }
}

impl Display for Line {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        let (start, value) = match self {
            Self::Value { keyword, left, value } => (format!("{keyword} {left} = "), value),
            Self::Solve { unknowns, equations } if unknowns.len() == 1 => {
                (format!("solve {}: {} = ", unknowns[0], equations[0][0]), &equations[0][1])
            }
            // Several numbers are one unknown with an index of its own.
            Self::Solve { unknowns, equations } => {
                let (all, count) = (format!("{}_and_rest", unknowns[0]), unknowns.len());
                writeln!(formatter, "size {all}_size = {count}; index {all}: {all}_size;")?;
                unknowns
                    .iter()
                    .zip(1..)
                    .try_for_each(|(unknown, row)| writeln!(formatter, "let {unknown} = {all}[{row}];"))?;
                let mut rows = equations
                    .iter()
                    .zip(1..)
                    .map(|([image, source], row)| format!("kron({all}, {row}) * ({image} - ({source}))"));
                return write!(formatter, "solve {all}[{all}]: {} = 0;", rows.join("\n    + "));
            }
        };
        let whole = value.to_string();
        match value {
            Formula::Sum(terms) if start.len() + whole.len() > WIDTH => {
                write!(formatter, "{start}{};", signed_terms(terms).join("\n    "))
            }
            _ => write!(formatter, "{start}{whole};"),
        }
    }
}
