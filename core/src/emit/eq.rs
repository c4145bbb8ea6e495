//! Formulas and whole models in the equation language.

use std::fmt::{self, Display, Formatter};

use itertools::Itertools;
use macrodyn_program::patterns;

use super::{
    declarations,
    listing::{Listing, Style},
};
use crate::{
    language::{
        Diagnostic, Errors,
        formula::{Binding, Formula, Line, signed},
        tree::{Expr, Form, Model},
        written,
    },
    lower::System,
    rational::to_float,
    tensor::{Graph, Term, reduce::pattern_name, variables_of},
};

/// A line longer than this is broken between its terms.
const WIDTH: usize = 110;

const STYLE: Style = Style { inline_width: usize::MAX, states_parameters: false, runs: true };

/// The shortest text that reads back as the same float.
pub(crate) fn number(value: f64) -> String {
    if value == 0.0 || (1e-4..1e15).contains(&value.abs()) { format!("{value}") } else { format!("{value:e}") }
}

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

/// A term with no dummies, in the user's names, for a message.
pub(crate) fn show_term(model: &Model, graph: &Graph, term: &Term) -> String {
    let nodes = term.factors.iter().map(|factor| factor.tensor.node).collect_vec();
    let mut listing = Listing::new(model, graph, &nodes, STYLE, |_| false);
    let (scope, _) = listing.extended(&Vec::new(), &variables_of(&term.factors));
    listing.term(term, &[], Vec::new(), &scope).1.to_string()
}

/// An expression in the user's names.
pub(crate) fn show_expr(model: &Model, expr: &Expr) -> String {
    written::formula(model, expr).to_string()
}

/// The model with every average closed and every vector contracted, as a model that runs.
pub fn expanded(system: &System, site_symmetric: bool) -> Result<String, Errors> {
    if site_symmetric {
        return reduced(system);
    }
    let model = system.model;
    let kept = model.definitions_read(declarations::as_written(model).collect());
    let listing = system.listing(false, STYLE, |at| kept.contains(&at))?;
    if listing.lines.iter().any(|line| matches!(line, Line::Solve { unknowns, .. } if unknowns.len() > 1)) {
        let message = "the inverse of an operator over several families of vectors cannot be written with `solve`";
        return Err(Errors::new(
            vec![Diagnostic::new(None, message).help("it can be printed as Rust or as LaTeX")],
            &model.sources,
        ));
    }

    let sizes = model.sizes.iter().map(|size| format!("size {} = {};", size.head.name, size.value));
    let definitions = kept.iter().map(|&at| declarations::definition(model, &model.definitions[at]));
    // Closed averages no longer follow their activation, so it must not be left for a setting to change.
    let applied = model.activations_read(declarations::as_written(model).collect());
    Ok(declarations::paragraphs([
        sizes.chain(declarations::indices(model, &listing.new_indices)).collect(),
        declarations::inputs(model, |at| applied.contains(&at) || listing.applied.contains(&at)),
        declarations::tensors(model),
        definitions.chain(declarations::inits(model)).collect(),
        listing.lines.iter().map(Line::to_string).collect(),
    ]))
}

/// The site-symmetric form, as a system of scalar equations.
fn reduced(system: &System) -> Result<String, Errors> {
    let model = system.model;
    let listing = system.listing(true, Style { states_parameters: true, ..STYLE }, |_| false)?;
    let sites = model.sizes.iter().take(1).map(|size| format!("size {} = {};", size.head.name, size.value));
    let parameters = model.parameters.iter().filter(|parameter| parameter.value.constant().is_some());
    let tensors = model.tensors.iter().map(|tensor| {
        let keyword = if tensor.constant { "const" } else { "state" };
        patterns(tensor.head.indices.len())
            .iter()
            .map(|pattern| format!("{keyword} {};", pattern_name(&tensor.head.name, pattern)))
            .join(" ")
    });
    let declarations =
        sites.chain(parameters.map(|parameter| declarations::parameter(model, parameter))).chain(tensors).join("\n");
    let parts = model.tensors.iter().flat_map(|tensor| &tensor.init).flat_map(|init| init.value.parts());
    let note = match parts.into_iter().any(|part| matches!(part.form, Form::Draw(..))) {
        true => {
            "// A draw follows from the name of its state, so a seed gives another start here than in the original.\n"
        }
        false => "",
    };
    Ok(format!("{note}{declarations}\n\n{}\n", listing.lines.iter().join("\n")))
}
