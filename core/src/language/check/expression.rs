//! Names and operators: the kind of each value, and whether it is random.

use itertools::Itertools;
use macrodyn_program::Function;

use super::{Checked, Checker, Reported, Scope, Typed, activation, all, call};
use crate::{
    language::{
        Diagnostic, Span,
        syntax::ast::{self, Body, Comparison, Name},
        tree::{Expr, Form, Head, Kind, Symbol},
    },
    limits,
    stack::deep,
};

/// The names that every model has.
pub const BUILT_IN: [(&str, &str, Form, Kind); 5] = [
    ("alpha", "the time", Form::Time, Kind::Scalar),
    ("N", "the input dimension", Form::Dimension, Kind::Scalar),
    ("xi", "the input", Form::Input(0, Vec::new()), Kind::Vector),
    ("pi", "π", Form::Pi, Kind::Scalar),
    ("identity", "the unit operator", Form::Identity, Kind::Operator),
];

/// What people write for a name that is spelt otherwise here.
#[rustfmt::skip]
const OTHER_SPELLINGS: [(&str, &str); 26] = [
    ("ReLU", "relu"), ("swish", "silu"), ("logistic", "sigmoid"),
    ("α", "alpha"), ("t", "alpha"), ("ξ", "xi"), ("π", "pi"), ("η", "eta"), ("δ", "delta"), ("I", "identity"),
    ("log", "ln"), ("arcsin", "asin"), ("arccos", "acos"), ("arctan", "atan"), ("mean", "avg"), ("inv", "inverse"),
    ("Σ", "sum"), ("ρ", "rho"), ("Ω", "Omega"), ("sgn", "sign"), ("theta", "step"), ("Theta", "step"),
    ("θ", "step"), ("Θ", "step"), ("heaviside", "step"), ("log1p", "ln1p"),
];

/// Functions that people look for, and how each is written with the ones that there are.
const WRITTEN_OUT: [(&[&str], &str); 1] = [(&["norm"], "sqrt(dot(u, u))")];

impl Checker<'_> {
    pub(super) fn expression(&mut self, written: &ast::Expr, scope: &mut Scope) -> Checked<Expr> {
        let (form, kind, random) = deep(|| self.form(written, scope))?;
        Ok(Expr { form, kind, random, span: written.span })
    }

    /// Anything but a condition.
    pub(super) fn value(&mut self, written: &ast::Expr, scope: &mut Scope) -> Checked<Expr> {
        let checked = self.expression(written, scope)?;
        self.require(checked.kind != Kind::Condition, || {
            Diagnostic::new(written.span, "a condition is not a value").help("write `if(condition, 1, 0)`")
        })?;
        Ok(checked)
    }

    pub(super) fn of_kind(&mut self, kind: Kind, written: &ast::Expr, scope: &mut Scope, what: &str) -> Checked<Expr> {
        let checked = self.expression(written, scope)?;
        self.require(checked.kind == kind, || {
            Diagnostic::new(written.span, format!("{what} must be {kind}, but this is {}", checked.kind))
        })?;
        Ok(checked)
    }

    pub(super) fn fixed_scalar(&mut self, written: &ast::Expr, scope: &mut Scope, what: &str) -> Checked<Expr> {
        let checked = self.of_kind(Kind::Scalar, written, scope, what)?;
        self.require(!checked.random, || {
            Diagnostic::new(random_part(&checked).span, format!("{what} must be fixed, but this is random"))
                .help("it depends on the input or a noise; average it with `avg(…)`")
        })?;
        Ok(checked)
    }

    fn form(&mut self, written: &ast::Expr, scope: &mut Scope) -> Checked<Typed> {
        match &written.form {
            ast::Form::Number(number) => Ok((Form::Number(number.clone()), Kind::Scalar, false)),
            ast::Form::Name(name, subscripts) => self.name(name, subscripts, written.span, scope),
            ast::Form::Call { name, primes, arguments, subscripts } => {
                self.call(&call::Call { name, primes: *primes, arguments, subscripts, span: written.span }, scope)
            }
            ast::Form::At(inner, places) => self.at(inner, places, scope),
            ast::Form::List(items) => self.list(items, written, scope),
            ast::Form::Sum(terms) => {
                let terms = self.chain(terms, scope)?;
                let kind = self.common_kind(terms.iter().map(|(_, term)| term), "added to")?;
                let random = terms.iter().any(|(_, term)| term.random);
                Ok((Form::Sum(terms), kind, random))
            }
            ast::Form::Product(factors) => {
                let factors = self.chain(factors, scope)?;
                let kind = factors.iter().try_fold(Kind::Scalar, |left, factor| self.product_kind(left, factor))?;
                let random = factors.iter().any(|(_, factor)| factor.random);
                Ok((Form::Product(factors), kind, random))
            }
            ast::Form::Power(base, exponent) => {
                let ([base, exponent], random) =
                    self.operands([base, exponent], Kind::Scalar, scope, "each side of `^`")?;
                Ok((Form::Power(base.into(), exponent.into()), Kind::Scalar, random))
            }
            ast::Form::Compare(comparison, left, right) => {
                let (function, sides) = match comparison {
                    Comparison::Less => (Function::Less, [&**left, right]),
                    Comparison::LessOrEqual => (Function::LessOrEqual, [&**left, right]),
                    Comparison::Greater => (Function::Less, [&**right, left]),
                    Comparison::GreaterOrEqual => (Function::LessOrEqual, [&**right, left]),
                };
                let (sides, random) = self.operands(sides, Kind::Scalar, scope, "each side of a comparison")?;
                Ok((Form::Function(function, sides.into()), Kind::Condition, random))
            }
            ast::Form::All(parts) | ast::Form::Any(parts) => {
                let what = "each side of `and` and `or`";
                let parts = all(parts.iter().map(|part| self.of_kind(Kind::Condition, part, scope, what)))?;
                let random = parts.iter().any(|part| part.random);
                let form = if matches!(written.form, ast::Form::All(_)) { Form::All(parts) } else { Form::Any(parts) };
                Ok((form, Kind::Condition, random))
            }
            ast::Form::Not(inner) => {
                let ([inner], random) = self.operands([inner], Kind::Condition, scope, "what follows `not`")?;
                Ok((Form::Not(inner.into()), Kind::Condition, random))
            }
        }
    }

    /// Several expressions of one kind, and whether any is random.
    pub(super) fn operands<const COUNT: usize>(
        &mut self,
        written: [&ast::Expr; COUNT],
        kind: Kind,
        scope: &mut Scope,
        what: &str,
    ) -> Checked<([Expr; COUNT], bool)> {
        let operands = all(written.map(|operand| self.of_kind(kind, operand, scope, what)))?;
        let random = operands.iter().any(|operand| operand.random);
        Ok((operands.try_into().expect("there is one for each"), random))
    }

    fn chain(&mut self, parts: &[(bool, ast::Expr)], scope: &mut Scope) -> Checked<Vec<(bool, Expr)>> {
        all(parts.iter().map(|(inverted, part)| Ok((*inverted, self.value(part, scope)?))))
    }

    /// The kind that several values share. A plain 0 is of any kind.
    pub(super) fn common_kind<'e>(&mut self, values: impl Iterator<Item = &'e Expr>, verb: &str) -> Checked<Kind> {
        let mut values = values.filter(|value| value.constant() != Some(0.0));
        let Some(first) = values.next() else { return Ok(Kind::Scalar) };
        let Some(other) = values.find(|value| value.kind != first.kind) else { return Ok(first.kind) };
        let error = Diagnostic::new(other.span, format!("{} cannot be {verb} {}", other.kind, first.kind));
        let scalar_and_operator = [first.kind, other.kind].iter().all(|kind| *kind != Kind::Vector);
        self.fail(if scalar_and_operator { error.help("multiply the scalar by `identity`") } else { error })
    }

    fn product_kind(&mut self, left: Kind, (divides, right): &(bool, Expr)) -> Checked<Kind> {
        let error = match (left, right.kind) {
            (kind, Kind::Scalar) => return Ok(kind),
            _ if *divides => Diagnostic::new(right.span, format!("one cannot divide by {}", right.kind)),
            (Kind::Scalar | Kind::Operator, kind) => return Ok(kind),
            (_, Kind::Vector) => Diagnostic::new(right.span, "`*` of two vectors is ambiguous")
                .help("write `dot(u, v)` for a number, or `outer(u, v)` for an operator"),
            _ => Diagnostic::new(right.span, "an operator acts on the vector to its right")
                .help("write `A * v`, or `dot(u, A * v)`"),
        };
        self.fail(error)
    }

    pub(super) fn symbol(&mut self, name: &Name) -> Checked<(Symbol, Head)> {
        match self.names.get(name.text.as_str()) {
            Some(declared) => declared.symbol.clone().ok_or(Reported),
            None => self.fail(self.unknown_name(name)),
        }
    }

    fn name(&mut self, name: &Name, subscripts: &[ast::Expr], span: Span, scope: &mut Scope) -> Checked<Typed> {
        let built_in = BUILT_IN.into_iter().find(|(built_in, ..)| *built_in == name.text);
        let argument = (scope.argument.as_ref() == Some(&name.text)).then_some((Form::Argument, Kind::Scalar));
        if argument.is_none() && name.text == "xi" {
            let subscripts = self.subscripts(&self.model.inputs[0].head.clone(), subscripts, span, scope)?;
            return Ok((Form::Input(0, subscripts), Kind::Vector, true));
        }
        if let Some(position) = self.position(name, scope).filter(|_| subscripts.is_empty()) {
            return Ok((position, Kind::Scalar, false));
        }
        if let Some((form, kind)) = argument.or(built_in.map(|(.., form, kind)| (form, kind))) {
            self.require(subscripts.is_empty(), || Diagnostic::new(span, format!("`{}` takes no indices", name.text)))?;
            return Ok((form, kind, false));
        }
        if let Some(column) = self.column(name).filter(|_| scope.may_name_columns && subscripts.is_empty()) {
            return Ok((column, Kind::Scalar, false));
        }
        let (symbol, head) = self.symbol(name)?;
        let subscripts = self.subscripts(&head, subscripts, span, scope);
        if self.model.site_indices(&head).len() < head.indices.len() {
            let error = Diagnostic::new(span, format!("`{}` needs a place in the spectrum", name.text));
            return self.fail(error.help(format!("it is declared as `{}`", self.model.show(&head))));
        }
        if let Symbol::Input(input) = symbol {
            return Ok((Form::Input(input, subscripts?), Kind::Vector, true));
        }
        let (kind, random) = self.symbol_kind(symbol, name)?;
        Ok((Form::Symbol(symbol, subscripts?), kind, random))
    }

    pub(super) fn symbol_kind(&mut self, symbol: Symbol, name: &Name) -> Checked<(Kind, bool)> {
        match symbol {
            Symbol::Size(size) => self.size_value(size).map(|_| (Kind::Scalar, false)),
            Symbol::Family(_) => Ok((Kind::Vector, false)),
            Symbol::Noise(_) => Ok((Kind::Scalar, true)),
            Symbol::Input(_) => Ok((Kind::Vector, true)),
            // The unknown of a `solve` may be used inside its own equation.
            Symbol::Definition(at) if !matches!(self.definitions[at].0.body, Body::Solve(..)) => {
                self.definition(at, name.span).map(|value| (value.kind, value.random))
            }
            Symbol::Activation(_) => {
                let error = Diagnostic::new(name.span, format!("`{}` is an activation", name.text));
                self.fail(error.help(format!("apply it to a field, as in `{}(x[i])`", name.text)))
            }
            _ => Ok((Kind::Scalar, false)),
        }
    }

    pub(super) fn unknown_name(&self, name: &Name) -> Diagnostic {
        let text = name.text.as_str();
        let error = Diagnostic::new(name.span, format!("`{text}` is not defined"));
        // A hint takes a pass over all names, and this one would hardly be shown.
        if self.errors.len() > limits::ERRORS {
            return error;
        }
        if self.index_names.contains_key(text) {
            return error.help(format!("`{text}` is an index; as a number it is `pos({text})`"));
        }
        if call::function_names().contains(&text) {
            return error.help(format!("`{text}` is a function: write `{text}(…)`"));
        }
        if let Some((_, written)) = WRITTEN_OUT.iter().find(|(names, _)| names.contains(&text)) {
            return error.help(format!("as a function of `u`, it is written `{written}`"));
        }
        if let Some((tensor, tail)) = text.split_once('_').filter(|(tensor, _)| self.names.contains_key(tensor)) {
            let subscripts = tail.chars().filter(|&letter| letter != '_').map(String::from).collect_vec();
            let is_subscript =
                |letter: &String| self.index_names.contains_key(&**letter) || letter.parse::<u8>().is_ok();
            let rank = self.names[tensor].statement.head.indices.len();
            if subscripts.len() == rank && subscripts.iter().all(is_subscript) {
                return error.help(format!("indices go in square brackets: `{tensor}[{}]`", subscripts.join(",")));
            }
        }
        let built_in = BUILT_IN.iter().map(|(built_in, ..)| *built_in).collect_vec();
        let known = self
            .names
            .keys()
            .copied()
            .chain(built_in)
            .chain(call::function_names())
            .chain(activation::CALLABLE)
            .collect_vec();
        let respelt = OTHER_SPELLINGS.iter().find(|(other, here)| *other == text && known.contains(here));
        error.suggest(respelt.map_or(text, |(_, here)| here), known)
    }
}

/// The smallest term or factor that makes an expression random.
fn random_part(expr: &Expr) -> &Expr {
    match &expr.form {
        Form::Sum(parts) | Form::Product(parts) => {
            parts.iter().find(|(_, part)| part.random).map_or(expr, |(_, part)| random_part(part))
        }
        _ => expr,
    }
}
