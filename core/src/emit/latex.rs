//! The closed equations as an `align` environment, which needs only the amsmath package.

use indexmap::IndexMap;
use itertools::Itertools;
use macrodyn_program::NoiseLaw;

use super::listing::{Listing, Style, integral_place, listing};
use crate::{
    language::{
        Errors,
        formula::{Binding, Formula, Line, number, signed},
        tree::{Equation, Event, Model, Noise, Symbol},
        written,
    },
    lower::System,
    rational::to_float,
};

pub(super) const PREAMBLE: &str = "% Needs \\usepackage{amsmath}; \\allowdisplaybreaks lets it run over pages.\n";

/// What is said of a sign that a reader may not know, if it is used.
const LEGEND: [(&str, &str); 2] = [
    (r"\mathcal{I}", "(A prime is a derivative by the first argument, and that of a jump is a Dirac $\\delta$.)\n"),
    (
        r"\mathcal{T}",
        "(Here $\\mathcal{T}(h, k; \\rho) = \\Phi_2(h, k; \\rho) - \\Phi(h) \\Phi(k)$,\n\
         for the normal distribution functions of two variables and of one.)\n",
    ),
];

/// About how many symbols fit a line of one column, and how many a factor may have.
const LINE: usize = 58;
pub(super) const INLINE: usize = 34;

#[rustfmt::skip]
pub(super) const GREEK: [(&str, char); 34] = [
    ("alpha", 'α'), ("beta", 'β'), ("gamma", 'γ'), ("delta", 'δ'), ("epsilon", 'ε'), ("zeta", 'ζ'), ("eta", 'η'),
    ("theta", 'θ'), ("iota", 'ι'), ("kappa", 'κ'), ("lambda", 'λ'), ("mu", 'μ'), ("nu", 'ν'), ("xi", 'ξ'), ("pi", 'π'),
    ("rho", 'ρ'), ("sigma", 'σ'), ("tau", 'τ'), ("upsilon", 'υ'), ("phi", 'φ'), ("chi", 'χ'), ("psi", 'ψ'),
    ("omega", 'ω'), ("Gamma", 'Γ'), ("Delta", 'Δ'), ("Theta", 'Θ'), ("Lambda", 'Λ'), ("Xi", 'Ξ'), ("Pi", 'Π'),
    ("Sigma", 'Σ'), ("Upsilon", 'Υ'), ("Phi", 'Φ'), ("Psi", 'Ψ'), ("Omega", 'Ω'),
];

/// The outputs and the equations of motion, and then what they are written in terms of.
pub fn equations(system: &System, site_symmetric: bool) -> Result<String, Errors> {
    Ok(PREAMBLE.to_owned() + &body(system, site_symmetric)?)
}

pub(super) fn body(system: &System, site_symmetric: bool) -> Result<String, Errors> {
    let style = Style { has_places: true, inline_width: INLINE, states_parameters: true, runs: false };
    let Listing { lines, new_indices, .. } = listing(system, site_symmetric, style, |_| false)?;
    let (main, definitions): (Vec<_>, Vec<_>) =
        lines.iter().partition(|line| matches!(line, Line::Value { keyword: "d" | "output", .. }));
    let mut text = String::new();
    if site_symmetric {
        text += "% A term whose weight, such as K - 1, is zero or follows a zero one is to be left out.\n";
    }
    text += &(with_definitions(&main, &definitions) + &events(system.model));
    Ok(if site_symmetric { text } else { text + &ranges(system.model, &new_indices) })
}

/// Rows of equations, each with its `&`, in one environment.
pub(super) fn environment(name: &str, rows: impl IntoIterator<Item = String>) -> String {
    format!("\\begin{{{name}}}\n{}\n\\end{{{name}}}\n", rows.into_iter().join(" \\\\\n"))
}

pub(super) fn with_definitions(main: &[&Line], definitions: &[&Line]) -> String {
    let parts = [main, definitions].into_iter().filter(|lines| !lines.is_empty());
    let text = parts.map(|lines| environment("align", lines.iter().flat_map(|line| rows(line)))).join("where\n");
    let legend = LEGEND.iter().filter(|own| text.contains(own.0)).map(|own| own.1).join("");
    text + &legend
}

/// The law of each input that is not standard, and of each discrete noise that those read.
pub(super) fn laws(model: &Model) -> String {
    let formula = |line: &Option<Equation>, standard| {
        line.as_ref().map_or(Formula::integer(standard), |own| written::formula(model, &own.value))
    };
    let inputs = model.inputs.iter().filter(|own| !own.is_standard()).map(|own| {
        let (head, law) = (
            own.law().next().map_or(&own.head, |line| &line.head),
            [formula(&own.mean, 0), formula(&own.covariance, 1)],
        );
        format!(
            r"${} \sim \mathcal{{N}}\left({}\right)$",
            show(&written::head(model, head)),
            law.iter().map(show).join(", ")
        )
    });
    let noises = model.symbols_read(model.laws().collect()).unique().filter_map(|symbol| {
        let Symbol::Noise(noise) = symbol else { return None };
        let Noise { head, law, argument, .. } = &model.noises[noise];
        let [head, argument] = [written::head(model, head), written::formula(model, argument)].map(|own| show(&own));
        Some(match law {
            NoiseLaw::Gaussian => format!(r"${head} \sim \mathcal{{N}}\left(0, {argument}\right)$"),
            _ => format!("$P({head} = 1) = {argument}$"),
        })
    });
    let all = inputs.chain(noises).join(", ");
    if all.is_empty() { all } else { format!("for {all},\n") }
}

/// A line for each event.
pub(super) fn events(model: &Model) -> String {
    let line = |event: &Event| {
        let assignment = |line: &Equation| {
            format!(
                r"${} \gets {}$",
                show(&written::head(model, &line.head)),
                show(&written::formula(model, &line.value))
            )
        };
        let condition = show(&written::formula(model, &event.condition.value));
        format!(
            "and {} as ${condition}$ comes to hold,\n",
            event.assignments.iter().map(|own| assignment(&own.1)).join(", ")
        )
    };
    model.events.iter().map(line).join("")
}

/// What each index runs over.
pub(super) fn ranges(model: &Model, new_indices: &IndexMap<String, usize>) -> String {
    let indices = model
        .indices
        .iter()
        .map(|index| (&index.name, index.size))
        .chain(new_indices.iter().map(|(name, size)| (name, *size)));
    let ranges = indices
        .filter(|index| index.1 < model.declared_sizes().len())
        .sorted_by_key(|index| index.1)
        .chunk_by(|index| index.1);
    let mut ranges = ranges.into_iter().map(|(size, names)| {
        format!(
            r"${} = 1, \dots, {}$",
            names.map(|index| symbol(index.0, &[])).join(", "),
            symbol(&model.sizes[size].head.name, &[])
        )
    });
    let ranges = ranges.join(" and ");
    if ranges.is_empty() { ranges } else { format!("with {ranges}.\n") }
}

pub(super) fn rows(line: &Line) -> Vec<String> {
    match line {
        Line::Value { keyword: "d", left, value } => {
            vec![equation(&format!(r"\frac{{d{}}}{{d\alpha}}", show(left)), value)]
        }
        Line::Value { left, value, .. } => vec![equation(&show(left), value)],
        // As one side, so that a long map breaks over lines as any sum does.
        Line::Solve { unknowns, equations } => {
            let each = unknowns.iter().zip(equations).map(|(unknown, [image, source])| {
                let sides = [(false, image.clone()), (true, source.clone())];
                let residual = Formula::sum(sides.into_iter().filter(|side| side.1 != Formula::integer(0)).collect());
                equation(&format!(r"{}:\quad 0", show(unknown)), &residual)
            });
            each.collect()
        }
    }
}

pub(super) fn equation(left: &str, right: &Formula) -> String {
    let Formula::Sum(terms) = right else { return format!("  {left} &= {}", show(right)) };
    let (mut text, mut used) = (format!("  {left} &="), 0);
    for (signed, (_, term)) in signed_terms(terms).zip(terms) {
        if used > 0 && used + term.width() > LINE {
            text += " \\nonumber \\\\\n    &\\quad";
            used = 0;
        }
        text += &format!(" {signed}");
        used += term.width() + 2;
    }
    text
}

fn signed_terms(terms: &[(bool, Formula)]) -> impl Iterator<Item = String> {
    signed(terms, |term| bracketed(term, Binding::Product))
}

/// A word as a symbol. pdfLaTeX knows no other letters in mathematics, so they go by their codes.
fn word(word: &str) -> String {
    let letter = |letter: char| match GREEK.iter().find(|greek| greek.1 == letter) {
        Some((name, _)) => format!(r"{{\{name}}}"),
        None if letter.is_ascii_alphanumeric() => letter.to_string(),
        None => format!("u{:04X}", u32::from(letter)),
    };
    let letters = word.chars().map(letter).join("");
    match word {
        "eps" => r"\epsilon".to_owned(),
        "identity" => r"\mathrm{I}".to_owned(),
        _ if GREEK.iter().any(|greek| greek.0 == word) => format!(r"\{word}"),
        _ if word.chars().count() == 1 || word.chars().all(|digit| digit.is_ascii_digit()) => letters,
        _ => format!(r"\mathrm{{{letters}}}"),
    }
}

/// A name's digits and what follows an underscore go below it, or above if indices are there.
fn symbol(name: &str, subscripts: &[String]) -> String {
    let (first, rest) = name.split_once('_').filter(|parts| !parts.0.is_empty()).unwrap_or((name, ""));
    let stem = first.trim_end_matches(|digit: char| digit.is_ascii_digit());
    let marks =
        [&first[stem.len()..]].into_iter().chain(rest.split('_')).filter(|mark| !mark.is_empty()).map(word).join(",");
    let is_short = subscripts.iter().all(|index| index.chars().count() == 1);
    let indices =
        subscripts.iter().map(|index| if index.parse::<usize>().is_ok() { index.clone() } else { symbol(index, &[]) });
    let indices = indices.collect_vec().join(if is_short { " " } else { "," });
    match (word(stem).as_str(), marks.as_str(), indices.as_str()) {
        (stem, "", "") => stem.to_owned(),
        // By universal custom a variance, and not the second of several sigmas.
        (r"\sigma" | r"{\sigma}", "2", "") => r"\sigma^{2}".to_owned(),
        (stem, below, "") | (stem, "", below) => format!("{stem}_{{{below}}}"),
        (stem, above, below) => format!("{stem}^{{({above})}}_{{{below}}}"),
    }
}

fn in_brackets(formula: &Formula) -> String {
    format!(r"\left({}\right)", show(formula))
}

fn bracketed(formula: &Formula, needed: Binding) -> String {
    if formula.binding() >= needed { show(formula) } else { in_brackets(formula) }
}

/// Factors side by side. A sum sign reaches to the right, so all but the last are closed off.
fn product(factors: &[Formula]) -> String {
    let factor = |(position, factor): (usize, &Formula)| match factor {
        Formula::SumOver(..) if position + 1 < factors.len() => in_brackets(factor),
        Formula::Call(name, _) if name == "prod" && position + 1 < factors.len() => in_brackets(factor),
        Formula::Number(_) | Formula::Power(..)
            if position > 0 && show(factor).starts_with(|first: char| first.is_ascii_digit()) =>
        {
            format!(r"\cdot {}", show(factor))
        }
        _ => bracketed(factor, Binding::Power),
    };
    factors.iter().enumerate().map(factor).join(" ")
}

fn fraction(numerator: &[Formula], denominator: &[Formula]) -> String {
    let side = |factors: &[Formula]| {
        if let [only] = factors {
            show(only)
        } else if factors.is_empty() {
            "1".to_owned()
        } else {
            product(factors)
        }
    };
    // Under a number or a constant goes only the number above, and never a sum sign.
    let is_constant = |factor: &Formula| match factor {
        Formula::Power(base, _) => **base == Formula::name("pi"),
        _ => matches!(factor, Formula::Number(_)) || *factor == Formula::name("pi"),
    };
    let is_above = |factor: &&Formula| {
        if denominator.iter().all(is_constant) {
            is_constant(factor)
        } else {
            !matches!(factor, Formula::SumOver(..)) && factor.width() <= INLINE
        }
    };
    let (above, after) = numerator.split_at(numerator.iter().take_while(is_above).count());
    format!(r"\frac{{{}}}{{{}}} {}", side(above), side(denominator), product(after)).trim_end().to_owned()
}

pub(super) fn show(formula: &Formula) -> String {
    match formula {
        Formula::Number(value) => match number(to_float(value)).split_once('e') {
            Some(("1", exponent)) => format!("10^{{{exponent}}}"),
            Some((digits, exponent)) => format!(r"{digits} \times 10^{{{exponent}}}"),
            None => number(to_float(value)),
        },
        Formula::Symbol { name, subscripts } => symbol(name, subscripts),
        Formula::Sum(terms) => signed_terms(terms).join(" "),
        Formula::Product { numerator, denominator } if denominator.is_empty() => product(numerator),
        Formula::Product { numerator, denominator } => fraction(numerator, denominator),
        Formula::Power(base, exponent) => {
            let is_plain = matches!(**base, Formula::Symbol { .. } | Formula::Number(_)) && !show(base).contains('^');
            let base = if is_plain {
                show(base)
            } else if matches!(**base, Formula::Symbol { .. }) {
                format!(r"\bigl({}\bigr)", show(base))
            } else {
                in_brackets(base)
            };
            format!("{base}^{{{}}}", show(exponent))
        }
        Formula::SumOver(indices, term) => {
            format!(
                r"\sum_{{{}}} {}",
                indices.iter().map(|index| symbol(index, &[])).join(","),
                bracketed(term, Binding::Product)
            )
        }
        Formula::Activation { name, order, argument } => {
            let marks = if *order > 3 { format!("^{{({order})}}") } else { "'".repeat(*order) };
            format!("{{{}}}{marks}({})", symbol(name, &[]), show(argument))
        }
        Formula::Inverse { name, subscripts } => {
            format!(r"({{{}}}^{{-1}}){}", symbol(name, &[]), &symbol("x", subscripts)[1..])
        }
        Formula::Call(name, arguments) => call(name, arguments),
        Formula::Infix(operator, sides) => {
            let operator = match *operator {
                "<=" => r"\le",
                "and" => r"\land",
                "or" => r"\lor",
                other => other,
            };
            sides.iter().map(|side| bracketed(side, Binding::Comparison)).join(&format!(" {operator} "))
        }
        Formula::At(inner, places) => {
            format!("{}({})", bracketed(inner, Binding::Atom), places.iter().map(|own| symbol(own, &[])).join(", "))
        }
        Formula::Not(inner) => format!(r"\lnot {}", in_brackets(inner)),
    }
}

fn small_matrix(mut rows: impl Iterator<Item = String>) -> String {
    format!(r"\left(\begin{{smallmatrix}} {} \end{{smallmatrix}}\right)", rows.join(r" \\ "))
}

/// From the rows of its upper triangle.
fn symmetric_matrix(upper: &[Formula]) -> String {
    let side = (2 * upper.len()).isqrt();
    let entry = |row: usize, column: usize| show(&upper[row * side - row * (row + 1) / 2 + column]);
    small_matrix((0..side).map(|row| (0..side).map(|column| entry(row.min(column), row.max(column))).join(" & ")))
}

fn call(name: &str, arguments: &[Formula]) -> String {
    let listed = arguments.iter().map(show).join(", ");
    let function = match (name, arguments) {
        ("sqrt", _) => return format!(r"\sqrt{{{listed}}}"),
        ("abs", _) => return format!(r"\left|{listed}\right|"),
        ("kron", _) => return format!(r"\delta_{{{}}}", listed.replace(", ", ",")),
        ("times", _) => {
            return format!(
                r"\left({}\right)",
                arguments.iter().map(|own| bracketed(own, Binding::Product)).join(r" \cdot ")
            );
        }
        ("pos", _) => return listed,
        ("avg", _) => return format!(r"\left\langle {listed} \right\rangle"),
        ("gaussian_avg", _) => return format!(r"\left\langle {listed} \right\rangle_{{u \sim \mathcal{{N}}(\mu, C)}}"),
        ("", _) | ("vector", [_]) | ("matrix", [_]) => return listed,
        ("vector", _) => return small_matrix(arguments.iter().map(show)),
        ("matrix", _) => return symmetric_matrix(arguments),
        _ if let Some(place) = integral_place(name) => format!(r"\mathcal{{I}}_{{{}}}", place + 1),
        ("tetrachoric", [h, k, correlation]) => {
            let [h, k, correlation] = [h, k, correlation].map(show);
            return format!(r"\mathcal{{T}}\left({h}, {k}; {correlation}\right)");
        }
        ("integral", [place, term]) => {
            return format!(r"\int_0^1 {} \, d{}", bracketed(term, Binding::Product), show(place));
        }
        ("prod", [index, term]) => return format!(r"\prod_{{{}}} {}", show(index), bracketed(term, Binding::Product)),
        ("limit", _) => r"\lim_{N \to \infty}".to_owned(),
        ("O", _) => name.to_owned(),
        ("dot", [left, right]) => {
            return format!(r"({} \cdot {})", bracketed(left, Binding::Product), bracketed(right, Binding::Product));
        }
        ("outer", [left, right]) => {
            return format!(r"{} {{{}}}^{{\top}}", bracketed(left, Binding::Product), bracketed(right, Binding::Atom));
        }
        ("diff", [function, by]) => {
            let function =
                if matches!(function, Formula::Symbol { .. }) { show(function) } else { in_brackets(function) };
            return format!(r"\frac{{\partial {function}}}{{\partial {}}}", show(by));
        }
        ("if", [condition, then, otherwise]) => {
            let [condition, then, otherwise] = [condition, then, otherwise].map(show);
            return format!(
                r"\begin{{cases}} {then} & \text{{if }} {condition} \\ {otherwise} & \text{{otherwise}} \end{{cases}}"
            );
        }
        ("asin" | "acos" | "atan", _) => format!(r"\arc{}", &name[1..]),
        ("exp" | "ln" | "sin" | "cos" | "cosh" | "tanh" | "min" | "max", _) => format!(r"\{name}"),
        _ => format!(r"\operatorname{{{name}}}"),
    };
    format!(r"{function}\left({listed}\right)")
}
